"""Operations that replace the base of a chair."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, ChairLandmarks, Landmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.part_removal import apply_cut, cut_along_creases, cut_below
from ladis_core.assembly.restructuring.removal_operations import translate_vertically, validate_support
from ladis_core.assembly.suggestions.assembly_state import RAIL_SLOTS
from ladis_core.assembly.suggestions.designs.column_bases import PEDESTAL_PROFILE
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import (
    SolidMesh,
    create_revolved_mesh,
    create_rounded_box,
    create_swept_mesh,
    fillet_path,
    mirror_solid,
)
from ladis_core.geometry.ray_casting import RayCaster

MIN_BASE_HEIGHT = 0.13  # meters; a lower chair is raised
MAX_COLUMN_SEAT_RATIO = 1.7  # of the seat's width to its depth
_SPOKE_COUNT = 5
_MAX_COARSE_FACE_COUNT = 1000  # of a model whose round members have visible facets
_ANGULAR_FOOT_RATIO = 0.85  # of the half width of a square foot to the radius of a round one


class Underside(NamedTuple):
    """The surface to which a new base is attached."""

    ray_caster: RayCaster  # for the object without its base
    max_height: float  # an upward ray that hits above this has missed the seat


LandmarksType = TypeVar("LandmarksType", bound=Landmarks)


def replace_base(landmarks: LandmarksType, create_base: Callable[[LandmarksType, Underside], list[SolidMesh]]) -> Graft:
    """Remove the base and add the result of `create_base`. A closed apron is kept, with the tops of its legs."""
    graft = _remove_base(landmarks)
    z_offset = max(MIN_BASE_HEIGHT * landmarks.units_per_meter - landmarks.compute_min_height(graft), 0)
    graft = translate_vertically(graft, z_offset)
    underside = Underside(landmarks.create_ray_caster(graft), landmarks.platform_top + z_offset + 0.02)
    reference_mask = landmarks.get_first_present_mask(LEG_SLOTS, ("spoke", "disc"), ("column",), ("all base",))
    return landmarks.add_solids(graft, reference_mask, *create_base(landmarks, underside))


def _remove_base(landmarks: Landmarks) -> Graft:
    underside_height, has_apron = _measure_apron(landmarks)
    base_mask, height = landmarks.get_slot_mask("all base"), landmarks.clearance + 0.002
    if isinstance(landmarks, ChairLandmarks):
        has_rails = landmarks.has_slots(*RAIL_SLOTS)
        if has_rails and not has_apron and not landmarks.is_upholstered:  # Such rails only braced the legs.
            height = max(height, underside_height)
            base_mask = base_mask | (landmarks.get_slot_mask(*RAIL_SLOTS) & (landmarks.points[:, 2] < height))
        has_apron &= has_rails and not landmarks.has_slots("column")
    if not isinstance(landmarks, ChairLandmarks) and not has_apron:
        cut = cut_below(landmarks.encoding, underside_height)
    elif base_mask.any():
        cut = cut_along_creases(landmarks.encoding, base_mask, height, keep_above=has_apron)
    else:
        return landmarks.identity_graft
    bracket_mask = landmarks.select_components(base_mask | landmarks.get_slot_mask("mount"), 0.7) & (not has_apron)
    removal = apply_cut(landmarks.encoding, cut, bracket_mask)
    validate_support(removal)
    return removal.graft


def _measure_apron(landmarks: Landmarks) -> tuple[float, bool]:
    """Return the height of the platform's underside, and whether something below that encloses it on all sides."""
    offsets = np.linspace(-0.6, 0.6, 15)[:, None] * (landmarks.half_width, landmarks.half_depth, 0)
    heights = landmarks.intersect_rays(offsets + np.array([0, 0, 0.95 * landmarks.clearance]), (0, 0, 1))[:, 2]
    underside_height = float(np.median(np.nan_to_num(heights, nan=landmarks.clearance))) - 0.001
    is_blocked = []
    for direction in np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]):
        origins = offsets * (direction == 0) - direction + (0, 0, 0.7 * underside_height + 0.3 * landmarks.clearance)
        is_blocked.append(landmarks.intersect_rays(origins, direction) @ direction < 0)
    return underside_height, bool(underside_height > landmarks.clearance and np.mean(is_blocked) > 0.9)


def create_four_leg_base(landmarks: ChairLandmarks, underside: Underside) -> list[SolidMesh]:
    """Create four tapered, splayed legs under the corners of `underside`."""
    meter = landmarks.units_per_meter
    radius = float(np.clip(landmarks.member_radius, 0.018 * meter, 0.05 * meter))
    style, legs = landmarks.leg_style, []
    for top in find_corner_joints(landmarks, underside, radius):
        foot = (*(top[:2] + 0.1 * top[2] * np.sign(top[:2])), 0)
        vertices, faces = style.create_bar([foot, top], radius, scales=(0.68, 1))
        vertices[:, 2] = np.repeat([0, top[2]], len(vertices) // 2)  # Both ends are level.
        legs.append((vertices, faces))
    return [*legs, *map(mirror_solid, legs)]


def create_sled_base(landmarks: ChairLandmarks, underside: Underside) -> list[SolidMesh]:
    """Create a U-shaped bar under each side of `underside`, and a crossbar between the rear legs."""
    meter = landmarks.units_per_meter
    radius = float(np.clip(0.7 * landmarks.member_radius, 0.009 * meter, 0.032 * meter))
    front, rear = find_corner_joints(landmarks, underside, 1.5 * radius)
    runner_x = max(front[0], rear[0]) + 0.06 * front[2]
    rake = 0.14 * front[2]
    front_foot = (runner_x, front[1] - rake, radius)
    rear_foot = (runner_x, rear[1] + 1.4 * rake, radius)
    path = fillet_path([front, front_foot, rear_foot, rear], 0.06 * meter)
    style = landmarks.leg_style
    side = style.create_bar(path, radius, initial_normal=(1, 0, 0))
    joint = rear + 0.62 * (rear_foot - rear)
    return [side, mirror_solid(side), style.create_bar([joint * (-1, 1, 1), joint], 0.8 * radius)]


def create_pedestal_base(landmarks: ChairLandmarks, underside: Underside) -> list[SolidMesh]:
    """Create a column that flares into a foot, and its mounting plate on `underside`."""
    height, plate = _create_seat_plate(landmarks, underside)
    column_radius = _compute_column_radius(landmarks)
    foot_radius = 0.95 * (landmarks.half_width + landmarks.half_depth) / 2
    return [create_flared_column(landmarks, 0, foot_radius, column_radius, height), plate]


def create_flared_column(
    landmarks: Landmarks, center_x: float, foot_radius: float, column_radius: float, height: float
) -> SolidMesh:
    """Create a pedestal at `center_x`. It has the section of the legs if they are angular, and is otherwise round."""
    style = landmarks.leg_style
    is_coarse = len(landmarks.encoding.faces) < _MAX_COARSE_FACE_COUNT
    is_angular = style.top is not None and not style.is_round
    foot_radius *= _ANGULAR_FOOT_RATIO if is_angular else 1
    profile = PEDESTAL_PROFILE * (foot_radius - column_radius, height) + (column_radius, 0)
    if not is_angular:
        return create_revolved_mesh(profile, (center_x, 0, 0), side_count=8 if is_coarse else 32)
    radii, heights = profile.T
    return style.create_bar(np.outer(heights, (0, 0, 1)) + (center_x, 0, 0), 1, radii)


def create_star_base(landmarks: ChairLandmarks, underside: Underside) -> list[SolidMesh]:
    """Create a column under `underside` with five spokes. One points rearward, so the base is symmetric in x."""
    meter = landmarks.units_per_meter
    height, plate = _create_seat_plate(landmarks, underside)
    column_radius = _compute_column_radius(landmarks)
    spoke_length = 1.3 * (landmarks.half_width + landmarks.half_depth) / 2
    half_width, half_height = column_radius * np.array([0.72, 0.62])
    hub_z = min(0.115 * meter, 0.45 * height)
    tip_z = min(0.04 * meter, 0.25 * height)
    sleeve_top = (hub_z + height) / 2
    column_profile = [
        (1.3, hub_z - 1.5 * half_height),
        (1.3, hub_z + 1.5 * half_height),
        (1, hub_z + 1.8 * half_height),
        (1, sleeve_top),
        (0.72, sleeve_top + 0.004),
        (0.72, height),
    ]
    glide_profile = np.array([(0.7, 0), (0.7, 0.25), (0.4, 0.4), (0.4, 1)]) * (half_width, tip_z)
    solids = [create_revolved_mesh(np.array(column_profile) * (column_radius, 1), (0, 0, 0), side_count=16), plate]
    for angle in np.arange(_SPOKE_COUNT) * 2 * np.pi / _SPOKE_COUNT:
        spoke_vector = spoke_length * np.array([np.sin(angle), np.cos(angle), 0])
        path = [t * spoke_vector + (0, 0, hub_z + (tip_z - hub_z) * t**1.5) for t in (0, 0.35, 0.7, 1)]
        solids.append(create_swept_mesh(path, (half_width, half_height), landmarks.is_round, (1, 0.92, 0.82, 0.72)))
        solids.append(create_revolved_mesh(glide_profile, 0.94 * spoke_vector, side_count=12))
    return solids


def _compute_column_radius(landmarks: ChairLandmarks) -> float:
    meter = landmarks.units_per_meter
    return float(np.clip(1.5 * landmarks.member_radius, 0.028 * meter, 0.08 * meter))


def find_corner_joints(landmarks: Landmarks, underside: Underside, radius: float) -> list[FloatArray]:
    """Return the front and rear points inside `underside` on the +X side that best cover a leg of this `radius`."""
    if isinstance(landmarks, ChairLandmarks) and landmarks.is_upholstered:
        body_mask = landmarks.get_slot_mask("all seat", "all back", "all arms")
        x, y, _ = landmarks.points[body_mask & (landmarks.points[:, 2] < landmarks.platform_top)].T
        corner_x, rear_y = np.quantile(np.abs(x), 0.98), np.quantile(y, 0.98)
    else:
        corner_x, rear_y = landmarks.half_width, landmarks.half_depth
    probe_offsets = radius * np.array([(0, 0, 0), (1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])
    joints = []
    for corner_y in (-landmarks.half_depth, rear_y):
        corner = np.array([corner_x, corner_y, 0]) - 1.6 * radius * np.sign([1, corner_y, 0])
        candidates = corner * np.linspace(0.94, 0.4, 28)[:, None]  # from the outermost inward
        origins = (candidates[:, None] + probe_offsets).reshape(-1, 3) - (0, 0, 0.01)
        hit_heights = landmarks.intersect_rays(origins, (0, 0, 1), underside.ray_caster)[:, 2].reshape(
            len(candidates), -1
        )
        is_covered = hit_heights < underside.max_height
        if not is_covered.any():
            raise UnsupportedChangeError(f"needs a surface under the corners, and this {landmarks.noun} has none")
        # The seat of an office chair has a rounded edge, which would not hide a leg's top.
        is_level = (np.ptp(hit_heights, axis=1) < 1.5 * radius) & landmarks.has_slots("column")
        best_index = (is_covered.sum(axis=1) + is_level).argmax()
        points = (candidates[best_index] + probe_offsets + np.outer(hit_heights[best_index], (0, 0, 1)))[
            is_covered[best_index]
        ]
        tops = landmarks.intersect_rays(points + (0, 0, 0.0005), (0, 0, 1), underside.ray_caster)[:, 2]
        # It reaches the highest point of the underside, as far as that stays inside the platform.
        height = min(points[:, 2].max() + 0.002, np.median(np.fmax(tops - 0.001, points[:, 2])))
        joints.append(np.append(candidates[best_index, :2], height))
    return joints


def _create_seat_plate(landmarks: ChairLandmarks, underside: Underside) -> tuple[float, SolidMesh]:
    landmarks.validate_seat_ratio(MAX_COLUMN_SEAT_RATIO, "needs a seat that one column can support")
    return create_mounting_plate(landmarks, underside)


def create_mounting_plate(landmarks: Landmarks, underside: Underside, center_x: float = 0) -> tuple[float, SolidMesh]:
    """Return the height at which a column at `center_x` ends, and the plate that joins it to `underside`."""
    half_width = 0.42 * min(landmarks.half_width, landmarks.half_depth)
    x, y = half_width * np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1)
    heights = landmarks.intersect_rays(np.column_stack([x + center_x, y, 0 * x]), (0, 0, 1), underside.ray_caster)[:, 2]
    heights = heights[heights < underside.max_height]
    if not len(heights):
        raise UnsupportedChangeError(f"needs a surface under the center, and this {landmarks.noun} has none")
    overlap = 0.003
    top = float(np.median(heights)) + overlap
    bottom = min(top - 0.014 * landmarks.units_per_meter, heights.min() + overlap)
    vertices, faces = create_rounded_box((half_width, half_width, (top - bottom) / 2))
    return bottom + overlap, (vertices + (center_x, 0, (top + bottom) / 2), faces)
