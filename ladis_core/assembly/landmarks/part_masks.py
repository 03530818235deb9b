"""Detects the optional parts of a chair. Each function returns an (n,) sample mask, which is empty if it is absent."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray
from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, MIN_SAMPLE_COUNT, ChairLandmarks, Landmarks

_STRETCHER_SLOTS = ("side_stretcher", "front_stretcher", "rear_stretcher")
_WHEEL_SLOTS = ("wheel", "front_wheel", "rear_wheel")
_MIN_ARMREST_SAMPLE_COUNT = 6
_RING_SECTOR_COUNT = 10  # a foot ring has samples in every sector around its center
_MAX_NECK_RATIO = 0.62  # of the back's width below a headrest to the headrest's width


def compute_arms_mask(landmarks: ChairLandmarks) -> BoolArray:
    """Select the arms if they have a raised, upward-facing rest, which the sides of a bucket seat lack."""
    mask = landmarks.get_slot_mask("all arms")
    rest_mask = mask & (landmarks.compute_heights_above_seat(0) > 0.05) & (landmarks.normals[:, 2] > 0.6)
    rest_mask &= landmarks.points[:, 1] < 0.3 * landmarks.half_depth
    return mask & (rest_mask.sum() >= _MIN_ARMREST_SAMPLE_COUNT)


def compute_back_mask(landmarks: ChairLandmarks) -> BoolArray:
    """Select the back if it extends above the seat."""
    mask = landmarks.get_slot_mask("all back")
    raised_mask = mask & (landmarks.points[:, 2] > landmarks.platform_top + 0.04)
    return mask & (raised_mask.sum() >= 2 * MIN_SAMPLE_COUNT)


def compute_stretchers_mask(landmarks: Landmarks) -> BoolArray:
    """Select the stretchers, except for a sled's bars on the floor and the bars on a column."""
    min_height = 0.05 if landmarks.has_slots("runner") else 0
    mask = landmarks.get_slot_mask(*_STRETCHER_SLOTS) & (landmarks.points[:, 2] > min_height)
    mask &= not landmarks.has_slots("column")
    # A ring near the seat is partly labeled as rails, so whole components are included.
    other_mask = ~(landmarks.reference_mask | landmarks.get_slot_mask(*LEG_SLOTS))
    mask |= landmarks.select_components(mask, 0.25) & landmarks.select_components(other_mask, 0.9)
    # The bent ends of a bar are labeled as the legs along which they run.
    is_suspended = (landmarks.points[:, 2] > 0.05) & (landmarks.points[:, 2] < 0.85 * landmarks.clearance)
    mask |= landmarks.select_components(mask, 0.4) & landmarks.select_components(is_suspended)
    return mask & (mask.sum() >= 2 * MIN_SAMPLE_COUNT)


def compute_footrest_mask(landmarks: ChairLandmarks) -> BoolArray:
    """Select a ring or bar on the column, or the bar between the front legs."""
    if landmarks.has_slots("column"):
        ring_mask = _find_foot_ring(landmarks)
        mask = landmarks.get_slot_mask(*_STRETCHER_SLOTS) if ring_mask is None else ring_mask
    else:
        mask = landmarks.get_slot_mask("front_stretcher")
        mask &= mask.any() and np.median(landmarks.points[mask, 1]) < -0.5 * landmarks.half_depth
        # The ends of the bar may be labeled as other stretchers.
        is_front_bar = landmarks.get_slot_mask(*_STRETCHER_SLOTS) & (
            landmarks.points[:, 1] < -0.5 * landmarks.half_depth
        )
        mask |= landmarks.select_components(mask, 0.1) & landmarks.select_components(is_front_bar, 0.7)
    return mask & (mask.sum() >= MIN_SAMPLE_COUNT)


def _find_foot_ring(landmarks: ChairLandmarks) -> BoolArray | None:
    """Select a horizontal ring-shaped component under the seat, and the components within its height range."""
    x, y, z = landmarks.points.T
    candidate_mask = landmarks.select_components((z > 0.07) & (z < landmarks.platform_top - 0.08))
    for component_index in np.unique(landmarks.sample_component_indices[candidate_mask]):
        mask = landmarks.sample_component_indices == component_index
        offsets = x[mask] + 1j * (y[mask] - (np.ptp(y[mask]) / 2 + y[mask].min()))
        radii = np.abs(offsets)
        sectors = np.unique(np.angle(offsets) // (2 * np.pi / _RING_SECTOR_COUNT))
        is_ring = len(sectors) == _RING_SECTOR_COUNT and radii.min() > 0.6 * radii.max()
        height = np.ptp(z[mask])
        if is_ring and radii.max() > 0.5 * landmarks.half_depth and height < 0.05:
            return landmarks.select_components(np.abs(z - z[mask].mean()) < 0.6 * height + 0.002)
    return None


def compute_wheels_mask(landmarks: Landmarks) -> BoolArray:
    """Select the wheel slot, or small components under the legs with a round rim and, unlike bun feet, flat sides."""
    if landmarks.has_slots(*_WHEEL_SLOTS):
        return landmarks.get_slot_mask(*_WHEEL_SLOTS)
    mask = landmarks.select_components(landmarks.points[:, 2] < 0.22 * landmarks.platform_top)
    mask &= landmarks.select_components(landmarks.get_slot_mask(*LEG_SLOTS), 0.6)
    if mask.sum() <= 3 * MIN_SAMPLE_COUNT:
        return np.zeros_like(mask)
    normal_x, _, normal_z = np.abs(landmarks.normals[mask]).T
    has_round_rim = ((normal_z > 0.35) & (normal_z < 0.93)).mean() > 0.25
    has_flat_sides = (normal_x > 0.95).mean() > 0.1
    return mask & has_round_rim & has_flat_sides


def compute_headrest_mask(landmarks: ChairLandmarks) -> BoolArray:
    """Select the region above a constriction in the back's outline, or a narrow separate pad near its top."""
    back_mask = compute_back_mask(landmarks)
    if not back_mask.any():
        return back_mask
    x = np.abs(landmarks.points[:, 0])
    z = landmarks.points[:, 2]
    heights = (z - landmarks.platform_top) / (z[back_mask].max() - landmarks.platform_top)
    back_half_width = np.quantile(x[back_mask], 0.98)
    for neck_height in np.arange(0.5, 0.93, 0.02):
        head_mask = back_mask & (heights > neck_height)
        neck_mask = back_mask & (np.abs(heights - neck_height) < 0.012)
        head_half_width = np.quantile(x[head_mask], 0.95)
        max_neck_x = _MAX_NECK_RATIO * head_half_width
        has_neck = x[neck_mask].max(initial=0) < max_neck_x
        if has_neck and head_mask.sum() > 3 * MIN_SAMPLE_COUNT and head_half_width < 0.97 * back_half_width:
            rod_mask = landmarks.select_components(back_mask & (heights > neck_height - 0.15) & (x < max_neck_x))
            return head_mask | rod_mask
    pad_mask = landmarks.select_components(back_mask & (heights > 0.62) & (x < 0.75 * back_half_width))
    pad_mask &= landmarks.has_slots("panel")
    front_center_mask = pad_mask & (x < 0.2 * back_half_width) & (landmarks.normals[:, 1] < -0.6)
    return pad_mask & (front_center_mask.sum() >= 4 and pad_mask.sum() > 3 * MIN_SAMPLE_COUNT)


def compute_cushion_mask(landmarks: ChairLandmarks) -> BoolArray:
    """Select the components that form most of the seating surface, if other geometry lies directly under them."""
    component_indices = landmarks.sample_component_indices
    seating_mask = landmarks.seating_mask
    seating_counts = np.bincount(component_indices, seating_mask)
    mask = landmarks.select_components(landmarks.get_slot_mask("seat"), 0.7)
    mask &= (seating_counts > 0.45 * seating_counts.max())[component_indices]
    mask &= ~landmarks.select_components(landmarks.normals[:, 2] > 0.6, 0.93)  # an upholstery sheet has no sides
    other_face_mask = ~np.isin(landmarks.face_component_indices, component_indices[mask])
    if (mask & seating_mask).sum() < 0.5 * seating_mask.sum():
        return np.zeros_like(mask)
    min_height = landmarks.points[mask, 2].min() - 0.05 * landmarks.units_per_meter
    heights = landmarks.encoding.vertices[landmarks.encoding.faces.T, 2]
    other_face_mask &= (heights.max(axis=0) > min_height) & (heights.min(axis=0) < landmarks.points[mask, 2].max())
    if not other_face_mask.any():
        return np.zeros_like(mask)
    ray_caster = landmarks.create_ray_caster(replace(landmarks.identity_graft, kept=other_face_mask))
    hits = landmarks.intersect_rays(landmarks.points[mask & seating_mask], (0, 0, -1), ray_caster)
    is_supported = hits[:, 2] > min_height
    return mask & (is_supported.mean() > 0.8)


# The detector for each of `OPTIONAL_PARTS`.
PART_MASK_FUNCTIONS = {
    "arms": compute_arms_mask,
    "stretchers": compute_stretchers_mask,
    "wheels": compute_wheels_mask,
    "headrest": compute_headrest_mask,
    "footrest": compute_footrest_mask,
    "cushion": compute_cushion_mask,
    "back": compute_back_mask,
}
