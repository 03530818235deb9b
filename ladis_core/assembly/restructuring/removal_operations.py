"""Operations that remove an optional part. Each raises `UnsupportedChangeError` if the result would be damaged."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import (
    LEG_SLOTS,
    MIN_SAMPLE_COUNT,
    ChairLandmarks,
    Landmarks,
    UnsupportedChangeError,
)
from ladis_core.assembly.mesh_operations.crossbars import shorten_crossbars
from ladis_core.assembly.mesh_operations.cut_quality import needs_clipping
from ladis_core.assembly.mesh_operations.graft_validation import MAX_OPENING_AREA, GraftValidator, find_graft_defect
from ladis_core.assembly.mesh_operations.part_removal import (
    PartRemoval,
    apply_cut,
    compute_cell_mask,
    cut_along_creases,
    cut_along_planes,
    cut_below,
    remove_part,
)
from ladis_core.assembly.restructuring import clipping_cells
from ladis_core.assembly.restructuring.back_supports import move_rear_legs_under_seat, support_detached_back
from ladis_core.assembly.restructuring.panel_arms import remove_panel_arms
from ladis_core.geometry.graft import Graft

MAX_UNSUPPORTED_FRACTION = 0.04  # of all samples
MIN_REMOVED_FRACTION = 0.6  # of the part's samples
_MAX_LOST_LEG_FRACTION = 0.2
_MAX_IMBALANCE = 0.25  # the difference between the removed samples of the two sides, over their sum
_MAX_JOINT_DISTANCE = 0.03
_POST_EXTENSION = 0.015  # above an armrest that the post holds
_MIRROR_TOLERANCE = 0.03
_CUT_DEPTH = 0.002  # below the seat's surface, so that no stump protrudes


def remove_arms(landmarks: ChairLandmarks, side_sign: int = 0) -> Graft:
    """Remove the arms and their brackets. `side_sign` is the sign of x on the arm's side, or 0 for both sides.

    An arm that continues a leg is cut at its joint with the seat. One that is molded or upholstered with the body, or
    that carries the legs, is clipped. A back that only the arms held gets supports.
    """
    x, _, z = landmarks.points.T
    is_on_side = side_sign * x >= 0
    cut_height = float(landmarks.compute_seat_height(0, -0.6 * landmarks.half_depth)) - _CUT_DEPTH
    arms_mask, mask = (samples & is_on_side for samples in _select_arm_samples(landmarks, z < cut_height))
    if not side_sign and (graft := remove_panel_arms(landmarks, arms_mask)):
        if not find_graft_defect(landmarks.encoding.vertices, landmarks.encoding.faces, graft):
            return graft
        return _validate_removal(*_clip_part(landmarks, arms_mask, clipping_cells.fit_arm_cells(landmarks, arms_mask)))
    mount_mask = landmarks.get_slot_mask("mount") & is_on_side
    if landmarks.has_slots("column"):
        cut = cut_along_creases(landmarks.encoding, mask, neutral_mask=mount_mask)
    else:
        cut = cut_along_creases(landmarks.encoding, mask, cut_height)

    bracket_mask = (landmarks.select_components(mask, 0.5) & ~landmarks.get_slot_mask("all base")) | arms_mask
    removal = None if needs_clipping(cut) else apply_cut(landmarks.encoding, cut, bracket_mask | mount_mask)
    if not removal or _is_unbalanced(landmarks, removal.removed_mask, side_sign) or _is_left_open(landmarks, removal):
        removal, mask = _clip_part(landmarks, arms_mask, clipping_cells.fit_arm_cells(landmarks, arms_mask))
    graft = _validate_removal(support_detached_back(landmarks, removal), mask)
    return graft if side_sign else shorten_crossbars(landmarks.encoding, graft, removal.removed_mask)


def _select_arm_samples(landmarks: ChairLandmarks, is_below: BoolArray) -> tuple[BoolArray, BoolArray]:
    """Return the samples of the arms, and those to remove, which differ where `is_below` the seat's surface."""
    arms_mask = part_masks.compute_arms_mask(landmarks)
    # One arm may be mislabeled, so whatever mirrors an arm is an arm too.
    distances, mirror_indices = KDTree(landmarks.points).query(landmarks.points * (-1, 1, 1))
    arms_mask |= arms_mask[mirror_indices] & (distances < _MIRROR_TOLERANCE) & ~is_below
    structural_mask = landmarks.seating_mask | part_masks.compute_back_mask(landmarks)
    structural_mask |= landmarks.get_slot_mask("all base", "front_rail", "rear_rail")
    component_mask = landmarks.select_components(~structural_mask, 0.93) & landmarks.select_components(arms_mask, 0.4)
    if not landmarks.has_slots("column"):
        return arms_mask, component_mask | (arms_mask & (~is_below | landmarks.select_components(arms_mask, 0.8)))
    relative_x = np.abs(landmarks.points[:, 0]) / landmarks.half_width
    bracket_mask = landmarks.get_slot_mask("mount", "side_rail") & (relative_x > 0.5)
    bracket_mask |= landmarks.get_slot_mask("all seat") & (relative_x > 1.04)
    bracket_mask &= is_below & landmarks.select_components(arms_mask, 0.03)
    return arms_mask, arms_mask | component_mask | bracket_mask


def _is_unbalanced(landmarks: ChairLandmarks, removed_mask: BoolArray, side_sign: int) -> bool:
    """Return whether `removed_mask` includes legs, or much more of one side if both were to lose their arm."""
    x, _, z = landmarks.points.T
    leg_mask = landmarks.get_slot_mask(*LEG_SLOTS) & (z < 0.5 * landmarks.clearance)
    if removed_mask[leg_mask].sum() > max(MIN_SAMPLE_COUNT / 2, _MAX_LOST_LEG_FRACTION * leg_mask.sum()):
        return True
    return not side_sign and abs(np.sign(x[removed_mask]).sum()) > _MAX_IMBALANCE * removed_mask.sum()


def _is_left_open(landmarks: Landmarks, removal: PartRemoval) -> bool:
    validator = GraftValidator(landmarks.encoding.vertices, landmarks.encoding.faces, removal.graft)
    return validator.measure_opening() > MAX_OPENING_AREA


def remove_back(landmarks: ChairLandmarks) -> Graft:
    """Remove the back. Posts that continue the legs end at the seat or the arms, and a shell where it curves up."""
    half_depth = landmarks.half_depth
    x, y, z = landmarks.points.T
    _, normal_y, normal_z = landmarks.normals.T
    cut_height = float(landmarks.compute_seat_height(0, 0.8 * half_depth)) - _CUT_DEPTH
    # The posts of an armless chair may be labeled as arms, and a back that is level with the arms as anything.
    arms_mask = part_masks.compute_arms_mask(landmarks)
    back_mask = part_masks.compute_back_mask(landmarks) | (landmarks.get_slot_mask("all arms") & ~arms_mask)
    back_mask |= (np.abs(x) < 0.7 * landmarks.half_width) & (y > 0.5 * half_depth) & (z > cut_height + 0.05)

    seating_mask = landmarks.seating_mask
    is_joined_to_seat = (landmarks.select_components(back_mask, 0.2) & seating_mask).sum() > seating_mask.sum() / 2
    has_posts = landmarks.has_slots("post")
    fillet_mask = (y > 0.5 * half_depth) & (np.abs(z - cut_height) < 0.05) & (normal_y < -0.35) & (normal_z > 0.4)
    is_shell = is_joined_to_seat and not has_posts and fillet_mask.sum() >= MIN_SAMPLE_COUNT
    if is_shell and not landmarks.is_upholstered and not arms_mask.any():
        back_mask |= landmarks.get_slot_mask("seat") & (y > 0.6 * half_depth)
        return _validate_removal(*_clip_part(landmarks, back_mask, clipping_cells.fit_shell_back_cells(landmarks)))

    mask = back_mask & ((z > cut_height) | (landmarks.has_slots("column") and not is_joined_to_seat))
    mask |= landmarks.select_components(back_mask, 0.9)
    if arm_height := _find_arm_joint_height(landmarks, arms_mask):
        cut_height = arm_height
        back_mask &= ~landmarks.get_slot_mask("post") | (z > cut_height)
        mask &= back_mask
    neutral_mask = landmarks.get_slot_mask("mount") | (back_mask & ~mask & (not has_posts and not is_joined_to_seat))
    cut = cut_along_creases(landmarks.encoding, mask, cut_height, neutral_mask)
    removal = None if needs_clipping(cut) else apply_cut(landmarks.encoding, cut, back_mask | neutral_mask)
    if not removal or _is_left_open(landmarks, removal):
        removal, mask = _clip_part(landmarks, back_mask, clipping_cells.fit_back_cells(landmarks, back_mask))
    return _validate_removal(move_rear_legs_under_seat(landmarks, removal), mask)


def _find_arm_joint_height(landmarks: ChairLandmarks, arms_mask: BoolArray) -> float | None:
    """Return the height just above the armrests where they end in the back's posts, or None if they do not."""
    rests = landmarks.points[arms_mask & landmarks.get_slot_mask("armrest")]
    if not len(rests) or not landmarks.has_slots("post") or landmarks.has_slots("column"):
        return None
    is_at_post = KDTree(landmarks.points[landmarks.get_slot_mask("post")]).query(rests)[0] < _MAX_JOINT_DISTANCE
    return float(rests[is_at_post, 2].max() + _POST_EXTENSION) if is_at_post.sum() > 1 else None


def remove_stretchers(landmarks: Landmarks) -> Graft:
    """Remove the bars between the legs."""
    return remove_samples(landmarks, part_masks.compute_stretchers_mask(landmarks))


def remove_footrest(landmarks: ChairLandmarks) -> Graft:
    """Remove the foot ring or the bar between the front legs."""
    return remove_samples(landmarks, part_masks.compute_footrest_mask(landmarks))


def remove_headrest(landmarks: ChairLandmarks) -> Graft:
    """Remove the headrest and its rods."""
    return remove_samples(landmarks, part_masks.compute_headrest_mask(landmarks))


def remove_cushion(landmarks: ChairLandmarks) -> Graft:
    """Remove the seat cushions that are separate components."""
    return remove_samples(landmarks, part_masks.compute_cushion_mask(landmarks))


def remove_wheels(landmarks: Landmarks) -> Graft:
    """Remove the wheels, and lower the object to the floor."""
    mask = part_masks.compute_wheels_mask(landmarks)
    graft = _validate_removal(remove_part(landmarks.encoding, mask), mask)  # Spokes are not trimmed as stubs.
    return translate_vertically(graft, -landmarks.compute_min_height(graft))


def translate_vertically(graft: Graft, offset: float) -> Graft:
    """Return `graft` with `offset` added to the z of every vertex, including the source's."""
    return replace(graft, vertices=graft.vertices + np.array([0, 0, offset]))


def validate_support(removal: PartRemoval) -> None:
    """Raise `UnsupportedChangeError` if `removal` disconnects more than `MAX_UNSUPPORTED_FRACTION` of the samples."""
    if (fraction := removal.unsupported_mask.mean()) > MAX_UNSUPPORTED_FRACTION:
        raise UnsupportedChangeError(
            f"would disconnect {fraction:.1%} of the surface (limit {MAX_UNSUPPORTED_FRACTION:.0%}), because "
            "the removed part supports other parts"
        )


def remove_samples(landmarks: Landmarks, mask: BoolArray, cut_height: float | None = None) -> Graft:
    """Remove the part of the sample `mask` along its creases, or along the plane at `cut_height`."""
    cut = cut_along_creases(landmarks.encoding, mask, cut_height)
    return _validate_removal(apply_cut(landmarks.encoding, cut, mask), mask)


def remove_below(landmarks: Landmarks, height: float) -> Graft:
    """Remove everything under the plane z = `height`, and cap the cut flat."""
    cut = cut_below(landmarks.encoding, height)
    return _validate_removal(apply_cut(landmarks.encoding, cut), landmarks.points[:, 2] < height)


def _clip_part(
    landmarks: ChairLandmarks, part_mask: BoolArray, cells: list[FloatArray]
) -> tuple[PartRemoval, BoolArray]:
    """Remove what the convex `cells` contain of the samples of `part_mask`. Return the result and those samples."""
    cut = cut_along_planes(landmarks.encoding, part_mask, cells)
    components = landmarks.sample_component_indices
    body_mask = components == np.bincount(components, landmarks.seating_mask).argmax()
    piece_sizes = np.bincount(cut.piece_indices[cut.find_sample_faces(landmarks.encoding.samples)], body_mask)[1:]
    if (piece_sizes > MAX_UNSUPPORTED_FRACTION * len(body_mask)).sum() > 1:
        raise UnsupportedChangeError("would cut the body in two, because that part and the rest are one surface")
    removal = apply_cut(landmarks.encoding, cut, np.zeros_like(part_mask))
    return removal, part_mask & compute_cell_mask(landmarks.points, cells)


def _validate_removal(removal: PartRemoval, mask: BoolArray) -> Graft:
    """Return the graft of `removal` if it removes the samples of `mask` and damages nothing."""
    if (fraction := removal.removed_mask[mask].sum() / max(mask.sum(), 1)) < MIN_REMOVED_FRACTION:
        raise UnsupportedChangeError(
            f"would remove only {fraction:.1%} of that part (minimum {MIN_REMOVED_FRACTION:.0%}), because the mesh has "
            "no edges along which to separate it"
        )
    validate_support(removal)
    if removal.is_jagged:
        raise UnsupportedChangeError(
            "would leave a jagged edge, because that part and the rest are one continuous surface"
        )
    return removal.graft
