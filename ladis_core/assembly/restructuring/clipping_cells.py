"""Fits the convex cells that clip a part out of a molded or upholstered body. A cell is (k, 4) inward-facing planes."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, ChairLandmarks
from ladis_core.assembly.mesh_operations.submesh import create_plane
from ladis_core.geometry.regression import fit_robust_regression

_CUSHION_REVEAL = 0.03  # meters by which a separate seat cushion rises above the cut
_MAX_SHELL_THICKNESS = 0.045  # meters
_MAX_SHELL_SLOPE = 0.45  # the sine of the angle at which a shell's seat ends


def fit_arm_cells(landmarks: ChairLandmarks, arms_mask: BoolArray) -> list[FloatArray]:
    """Return the space above the seat, and in front of the back if that is one surface with the arms.

    Those planes would sever a thin shell where it curves, so a shell loses both of its sides instead.
    """
    if _is_thin_shell(landmarks, arms_mask):
        half_width = _measure_level_extent(landmarks, axis=0)
        return [create_plane((sign * half_width, 0, 0), (sign, 0, 0))[None] for sign in (-1, 1)]
    deck = _fit_deck_plane(landmarks, arms_mask)
    x, y, z = landmarks.points.T
    is_back_front = part_masks.compute_back_mask(landmarks) & (landmarks.normals[:, 1] < -0.6)
    is_back_front &= (np.abs(x) < 0.8 * landmarks.half_width) & (z > landmarks.platform_top)
    is_back_front &= z < np.quantile(z[arms_mask], 0.98) + 0.03
    is_joined = landmarks.select_components(arms_mask, 0.05) & part_masks.compute_back_mask(landmarks)
    if min(is_back_front.sum(), (is_joined & (np.abs(x) < 0.5 * landmarks.half_width)).sum()) < MIN_SAMPLE_COUNT:
        return [deck[None]]
    # The front of the arms' own body counts, even where a cushion hides it.
    origins = landmarks.points[is_back_front] * (1, 0, 1)
    hits = _intersect_components(landmarks, arms_mask, origins, (0, 1, 0))
    _, y, z = (hits if len(hits) > 0.5 * len(origins) else landmarks.points[is_back_front]).T
    slope = float(np.clip(fit_robust_regression(y, z)[1], 0, 0.6))
    return [np.array([deck, create_plane((0, np.quantile(y - slope * z, 0.05), 0), (0, -1, slope))])]


def fit_back_cells(landmarks: ChairLandmarks, back_mask: BoolArray) -> list[FloatArray]:
    """Return the space above the seat and between the arms, and the space above the arms."""
    if _is_thin_shell(landmarks, back_mask):
        return fit_shell_back_cells(landmarks)
    deck = _fit_deck_plane(landmarks, back_mask)
    x, _, z = landmarks.points.T
    arms_mask = part_masks.compute_arms_mask(landmarks) & ~back_mask & landmarks.select_components(back_mask, 0.05)
    is_inner_side = arms_mask & (landmarks.normals[:, 0] * np.sign(x) < -0.6) & (z > landmarks.platform_top)
    if is_inner_side.sum() < MIN_SAMPLE_COUNT or landmarks.has_slots("column"):  # Office arms stand apart.
        return [deck[None]]
    inner_x = np.quantile(np.abs(x[is_inner_side]), 0.02)
    sides = [create_plane((sign * inner_x, 0, 0), (-sign, 0, 0)) for sign in (-1, 1)]
    return [np.array([deck, *sides]), create_plane((0, 0, z[arms_mask].max()), (0, 0, 1))[None]]


def fit_shell_back_cells(landmarks: ChairLandmarks) -> list[FloatArray]:
    """Return the space behind the line at which a shell curves up from its seat."""
    rear_y = _measure_level_extent(landmarks, axis=1)
    return [create_plane((0, rear_y, float(landmarks.compute_seat_height(0, rear_y))), (0, 1, 0.4))[None]]


def _is_thin_shell(landmarks: ChairLandmarks, part_mask: BoolArray) -> bool:
    """Return whether the part and the seat are one thin-walled surface."""
    seat_mask = landmarks.seating_mask & landmarks.select_components(part_mask, 0.05)
    if seat_mask.sum() < landmarks.seating_mask.sum() / 2:
        return False
    thicknesses = (np.median(landmarks.thicknesses[mask]) for mask in (seat_mask, part_mask))
    return bool(max(thicknesses) < _MAX_SHELL_THICKNESS * landmarks.units_per_meter)


def _measure_level_extent(landmarks: ChairLandmarks, axis: int) -> float:
    """Return the coordinate on the horizontal `axis` beyond which the middle of a shell's seat curves up."""
    half_size = landmarks.half_width, landmarks.half_depth
    is_level = landmarks.seating_mask & (np.abs(landmarks.points[:, 1 - axis]) < 0.5 * half_size[1 - axis])
    is_level &= np.abs(landmarks.normals[:, axis]) < _MAX_SHELL_SLOPE
    return float(landmarks.points[is_level, axis].max(initial=0.5 * half_size[axis]))


def _fit_deck_plane(landmarks: ChairLandmarks, part_mask: BoolArray) -> FloatArray:
    """Return the plane just above a seat that is one surface with the part, or just below the top of a separate one.

    It is no lower, because the hidden sides of a cushion may lack faces or have a baked shadow.
    """
    seat_points = landmarks.points[landmarks.seating_mask]
    is_central = np.abs(seat_points[:, :2]) < 0.8 * np.abs(seat_points[:, :2]).max(axis=0)
    _, y, z = seat_points[is_central.all(axis=1)].T
    slope = float(np.clip(fit_robust_regression(z, y)[1], -0.25, 0.1))
    if landmarks.select_components(part_mask, 0.05)[landmarks.seating_mask].mean() > 0.5:
        height = np.quantile(z - slope * y, 0.98)
    else:
        height = np.quantile(z - slope * y, 0.1) - _CUSHION_REVEAL * landmarks.units_per_meter
    return create_plane((0, 0, height), (0, -slope, 1))


def _intersect_components(
    landmarks: ChairLandmarks, part_mask: BoolArray, origins: FloatArray, direction: tuple[int, int, int]
) -> FloatArray:
    """Return the (k, 3) hits of parallel rays on the components that make up the part, omitting the misses."""
    counts = np.bincount(landmarks.sample_component_indices, part_mask)
    face_mask = np.isin(landmarks.face_component_indices, np.flatnonzero(counts > 0.3 * counts.max()))
    ray_caster = landmarks.create_ray_caster(replace(landmarks.identity_graft, kept=face_mask))
    hits = landmarks.intersect_rays(origins, direction, ray_caster)
    return hits[np.isfinite(hits[:, 0])]
