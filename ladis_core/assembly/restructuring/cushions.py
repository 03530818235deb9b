"""Operations that add a seat cushion or a headrest."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import (
    compute_unit_vectors,
    create_revolved_mesh,
    create_rounded_box,
    create_swept_mesh,
    create_unit_circle,
    mirror_solid,
)

CUSHION_THICKNESS = 0.05  # meters
HEADREST_HALF_SIZE = (0.135, 0.03, 0.062)  # meters
HEADREST_GAP = 0.035  # meters above the back
MAX_HEADREST_SEAT_RATIO = 1.8  # of the seat's width to its depth
_SEAT_GRID_SIZE = 80
_MIN_SEAT_COVERAGE = 0.05  # of the grid
_OUTLINE_POINT_COUNT = 48
_OUTLINE_SMOOTHING = 0.7  # in outline points
# The rings from the bottom to the top: a fraction of the outline, and an inset and a height in thicknesses.
_CUSHION_PROFILE = np.array(
    [
        (0.1, 0.5, -0.1),
        (0.6, 0.5, -0.1),
        (1, 0.5, -0.1),
        (1, 0.15, 0.05),
        (1, 0, 0.38),
        (1, 0.15, 0.72),
        (1, 0.5, 0.92),
        (0.8, 0.5, 1.05),
        (0.5, 0.5, 1.14),
        (0.1, 0.5, 1.18),
    ]
)


def add_cushion(landmarks: ChairLandmarks) -> Graft:
    """Add a cushion that follows the seat's outline and surface."""
    thickness = CUSHION_THICKNESS * landmarks.units_per_meter
    corners = _find_free_seat_points(landmarks, thickness)
    center, half_extents = (corners.min(axis=0) + corners.max(axis=0)) / 2, np.ptp(corners, axis=0) / 2
    hull_planes = ConvexHull(corners - center, qhull_options="QJ").equations
    directions = create_unit_circle(_OUTLINE_POINT_COUNT) * half_extents
    scales = 1 / (directions @ hull_planes[:, :2].T / -hull_planes[:, 2]).max(axis=1)
    outline = gaussian_filter1d(directions * scales[:, None], _OUTLINE_SMOOTHING, axis=0, mode="wrap")

    fractions, insets, heights = _CUSHION_PROFILE.T[..., None, None]
    xy = center + fractions * (outline - insets * thickness * compute_unit_vectors(outline))
    z = landmarks.compute_seat_height(xy[..., :1], xy[..., 1:]) + heights * thickness
    _, faces = create_revolved_mesh(np.ones((len(xy), 2)), 0, _OUTLINE_POINT_COUNT)
    vertices = np.concatenate([xy, z], axis=2).reshape(-1, 3)
    return landmarks.add_solids(landmarks.identity_graft, landmarks.seating_mask, (vertices, faces))


def _find_free_seat_points(landmarks: ChairLandmarks, thickness: float) -> FloatArray:
    """Return (k, 2) points of the seat's top, in front of the back and between the arms. They are symmetric in x."""
    seat_points = landmarks.points[landmarks.get_slot_mask("seat"), :2]
    x, y = np.linspace(seat_points.min(axis=0), seat_points.max(axis=0), _SEAT_GRID_SIZE).T
    x, y = (grid.ravel() for grid in np.meshgrid(x, y))
    seat_heights = landmarks.compute_seat_height(x, y)
    hits = landmarks.intersect_rays(np.column_stack([x, y, seat_heights + thickness]), (0, 0, -1))
    points = hits[np.abs(hits[:, 2] - seat_heights) < 0.4 * thickness, :2]

    heights = landmarks.compute_heights_above_seat(landmarks.points[:, 0])
    obstacle_mask = (heights > 0.2 * thickness) & (heights < 1.5 * thickness)
    back_points = landmarks.points[obstacle_mask & part_masks.compute_back_mask(landmarks), :2]
    arm_x = landmarks.points[obstacle_mask & part_masks.compute_arms_mask(landmarks), 0]
    if len(back_points):
        # A parabola follows a back that wraps around the seat. Two posts alone do not determine one.
        squares, back_y = back_points[:, 0] ** 2, back_points[:, 1]
        has_middle = squares.min() < 0.25 * squares.max()
        curvature = min(np.polyfit(squares, back_y, 1)[0], 0) if has_middle else 0
        points = points[points[:, 1] - curvature * points[:, 0] ** 2 < np.quantile(back_y - curvature * squares, 0.2)]
    if len(arm_x):
        points = points[np.abs(points[:, 0]) < np.quantile(np.abs(arm_x), 0.1)]
    if len(points) < _MIN_SEAT_COVERAGE * len(x):
        raise UnsupportedChangeError("needs a level seat to lie on, and too little of this one is level and free")
    return np.concatenate([points, points * (-1, 1)])


def add_headrest(landmarks: ChairLandmarks) -> Graft:
    """Add a pad on two rods that continue the back's recline."""
    meter = landmarks.units_per_meter
    back_mask = part_masks.compute_back_mask(landmarks)
    if not back_mask.any():
        raise UnsupportedChangeError("needs a back to attach to, and this chair has none")
    landmarks.validate_seat_ratio(MAX_HEADREST_SEAT_RATIO, "needs a seat for one person")
    back_points = landmarks.points[back_mask]
    half_size = np.array(HEADREST_HALF_SIZE) * meter
    half_size[0] = min(half_size[0], 0.72 * np.abs(back_points[:, 0]).max())
    rod_x, rail_top, rod_base = _find_rod_base(landmarks, back_points, half_size[0])

    angle = 0.6 * float(landmarks.layout["upright_panel.recline"])
    axes = np.array([(1, 0, 0), (0, np.cos(angle), -np.sin(angle)), (0, np.sin(angle), np.cos(angle))])
    crest_height = back_points[np.abs(back_points[:, 0]) < half_size[0], 2].max() - rod_base[2]
    center = rod_base * (0, 1, 1) + (crest_height + HEADREST_GAP * meter + half_size[2]) * axes[2]

    is_padded = not landmarks.has_slots("post") or landmarks.has_slots("column")
    if not is_padded:
        half_size[1] = 0.7 * landmarks.member_radius
    vertices, faces = create_rounded_box(half_size, half_size[1] * (0.95 if is_padded else 0.3), (6, 1, 1))
    vertices[:, 1] -= 0.1 * half_size[0] * ((vertices[:, 0] ** 2 - rod_x**2) / half_size[0] ** 2)
    rod_path = [rod_base - 0.012 * axes[2], center + (rod_x, 0, 0)]
    if is_padded:
        rod = create_swept_mesh(rod_path, 0.007 * meter, is_round=True, side_count=8)
    else:
        rod = landmarks.leg_style.create_bar(rod_path, 0.7 * half_size[1])
    graft = landmarks.add_solids(landmarks.identity_graft, landmarks.frame_mask, rod, mirror_solid(rod))

    upper_front_mask = back_mask & (landmarks.normals[:, 1] < -0.5)
    upper_front_mask &= landmarks.points[:, 2] > (landmarks.platform_top + rail_top) / 2
    reference_mask = upper_front_mask if upper_front_mask.any() else back_mask
    return landmarks.add_solids(graft, reference_mask, (vertices @ axes + center, faces))


def _find_rod_base(
    landmarks: ChairLandmarks, back_points: FloatArray, pad_half_width: float
) -> tuple[float, float, FloatArray]:
    """Find the top of the back under the pad, and return its x, its maximum z and a (3,) point centered on it."""
    back_top = back_points[:, 2].max()
    y = np.linspace(back_points[:, 1].min(), back_points[:, 1].max(), 120)
    for x in pad_half_width * np.array([0.45, 0.3, 0.6, 0.75]):
        hits = landmarks.intersect_rays(np.column_stack(np.broadcast_arrays(x, y, back_top + 0.05)), (0, 0, -1))
        max_z = np.nanmax(hits[:, 2], initial=0)
        if max_z > (landmarks.platform_top + back_top) / 2:
            return x, max_z, np.median(hits[hits[:, 2] > max_z - 0.012], axis=0)
    raise UnsupportedChangeError("needs a top rail to attach to, and this back has none")
