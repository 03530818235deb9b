"""Separates missing surface from intended asymmetry, such as a lever or a pillow, among symmetry images."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.part_boxes import compute_part_type_mask
from ladis_core.assembly.completion.structure_inference import FLOOR_CONTACT_THRESHOLD
from ladis_core.assembly.completion.symmetry_transforms import SymmetryTransform

_MIN_AREA_FRACTION = 0.002  # A smaller patch does not make a chair incomplete.
_CONTACT_DISTANCE = 0.02
_CLEARANCE_DISTANCE = 0.035
_LARGE_PATCH_SEPARATION = 0.028  # A large patch that is nearer than this to the surface is an inexact mirror image.
_SMALL_PATCH_SEPARATION = 0.012
_MIN_ELONGATION = 6  # of a bar: the ratio of its two largest principal variances
_PROPAGATION_STEP_COUNT = 3
_FITTINGS_MASK = compute_part_type_mask("fittings")
_BRACKET_CARRIER_MASK = compute_part_type_mask("arm", "back")


@dataclass(frozen=True, eq=False)
class FillCandidate:
    """Uniform samples of the symmetry images that have no counterpart in the input, grouped in connected patches."""

    points: FloatArray  # (n, 3)
    labels: IntArray  # (n,) the part of each point's preimage
    patch_indices: IntArray  # (n,) consecutive from 0
    area_fractions: FloatArray  # (patch_count,) visible area, as a fraction of the input's area
    sealed_mask: BoolArray  # (patch_count,) the patches that close a hole

    def compute_patch_fractions(self, point_mask: BoolArray) -> FloatArray:
        """Return the (patch_count,) fraction of each patch's points that are in `point_mask`."""
        return np.bincount(self.patch_indices, point_mask) / np.bincount(self.patch_indices)


def find_missing_patches(candidate: FillCandidate, transform: SymmetryTransform, surface_tree: KDTree) -> BoolArray:
    """Select the patches that supply a missing part or side, close a hole or span a gap, and those attached to them.

    Args:
        candidate: The patches.
        transform: The transform that produced them.
        surface_tree: Samples of the existing surface.

    Returns:
        (patch_count,) mask of the patches to add.
    """
    compute_fractions = candidate.compute_patch_fractions
    distances = surface_tree.query(candidate.points)[0]
    is_large = candidate.area_fractions > 5 * _MIN_AREA_FRACTION
    min_separations = np.where(is_large, _LARGE_PATCH_SEPARATION, _SMALL_PATCH_SEPARATION)
    is_separate = compute_fractions(distances > min_separations[candidate.patch_indices]) > 0.35
    is_significant = candidate.area_fractions > _MIN_AREA_FRACTION
    is_fitting = compute_fractions(_FITTINGS_MASK[candidate.labels]) > 0.5
    clear_fractions = compute_fractions(distances > _CLEARANCE_DISTANCE)

    is_missing_part = compute_fractions(transform.missing_part_mask[candidate.labels]) > 0.5
    is_on_missing_side = compute_fractions(candidate.points[:, 0] * transform.missing_side > 0) > 0.5
    closes_hole = candidate.sealed_mask & (compute_fractions(distances > _CONTACT_DISTANCE) > 0.1)
    selected_mask = is_significant & (
        is_missing_part & (clear_fractions > 0.4) | is_on_missing_side & is_separate & ~is_fitting | closes_hole
    )

    is_incomplete_part = compute_fractions(transform.incomplete_part_mask[candidate.labels]) > 0.5
    may_span_gap = is_significant & is_incomplete_part & ~is_fitting & (clear_fractions > 0.35)
    for patch_index in np.flatnonzero(may_span_gap & ~selected_mask):
        point_mask = candidate.patch_indices == patch_index
        selected_mask[patch_index] = _is_spanning_member(candidate.points[point_mask], distances[point_mask])
    if not selected_mask.any():
        return selected_mask
    return _add_attached_patches(candidate, selected_mask | candidate.sealed_mask, is_separate, is_fitting)


def _add_attached_patches(
    candidate: FillCandidate, selected_mask: BoolArray, is_separate: BoolArray, is_fitting: BoolArray
) -> BoolArray:
    """Fittings are added only with an arm or a back, which carry brackets. The seat's levers are not mirrored."""
    for _ in range(_PROPAGATION_STEP_COUNT):
        point_mask = selected_mask[candidate.patch_indices]
        carrier_point_mask = point_mask & _BRACKET_CARRIER_MASK[candidate.labels]
        for support_mask, is_eligible in ((point_mask, ~is_fitting), (carrier_point_mask, is_fitting)):
            support_tree = KDTree(candidate.points[support_mask])
            distances = support_tree.query(candidate.points, distance_upper_bound=_CONTACT_DISTANCE)[0]
            is_attached = candidate.compute_patch_fractions(np.isfinite(distances)) > 0
            selected_mask = selected_mask | is_eligible & is_separate & is_attached
    return selected_mask


def _is_spanning_member(points: FloatArray, surface_distances: FloatArray) -> bool:
    """Return whether `points` form a bar, such as a slat, whose two ends touch the surface or the floor."""
    variances, principal_axes = np.linalg.eigh(np.cov(points.T, bias=True))
    positions = points @ principal_axes[:, -1]
    is_supported = (surface_distances < _CONTACT_DISTANCE) | (points[:, 2] < FLOOR_CONTACT_THRESHOLD / 2)
    end_masks = positions < positions.min() + _CLEARANCE_DISTANCE, positions > positions.max() - _CLEARANCE_DISTANCE
    is_elongated = bool(variances[-1] > _MIN_ELONGATION * variances[-2])
    return is_elongated and all(is_supported[end_mask].any() for end_mask in end_masks)
