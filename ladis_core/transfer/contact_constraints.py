"""Keep parts in contact when their targets would separate them, by leaning one of them toward the other.

The lattice alone would resolve the conflict within a few cells, as a kink. Here a low-order polynomial is fitted to the
gap at the joint and spread linearly over the whole yielding part, so that straight members stay straight.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.schema import ContactRule

CONTACT_DISTANCE = 0.022
_MIN_CONTACT_COUNT = 4
_GAP_TOLERANCE = 1e-6
_MIN_FALLOFF_LENGTH = 0.03
_CONSTANT_RIDGE, _POLYNOMIAL_RIDGE = 1e-6, 0.01


class _Contact(NamedTuple):
    rule: ContactRule
    yielding_indices: IntArray  # samples of `rule.cages`
    anchor_indices: IntArray  # the samples of `rule.attached_to` that they touch


class ContactConstraints:
    """The contacts of one shape, for (k, sample_count, 3) `points` as in `SampleBinding`.

    Attributes:
        sample_indices: The samples to bind in addition. Each contact occurs twice, once for each part.
        slot_indices: The slot to bind each of them to.
    """

    def __init__(self, encoding: Encoding, points: FloatArray) -> None:
        self._encoding, self._points = encoding, points
        contacts = (_find_contact(encoding, rule) for rule in encoding.category.contact_rules)
        self._contacts = [contact for contact in contacts if len(contact.yielding_indices) >= _MIN_CONTACT_COUNT]
        # The leading 0 keeps the arrays non-empty.
        yielding_indices = np.concatenate([[0], *(contact.yielding_indices for contact in self._contacts)])
        anchor_indices = np.concatenate([[0], *(contact.anchor_indices for contact in self._contacts)])
        self.sample_indices = np.tile(yielding_indices, 2)
        self.slot_indices = encoding.slot_indices[np.concatenate([yielding_indices, anchor_indices])]

    def compute_corrections(self, contact_displacements: FloatArray, frozen_parts: Collection[str]) -> FloatArray:
        """Compute the (k, sample_count, 3) displacements that close the joints.

        Args:
            contact_displacements: (len(sample_indices), 3) displacements of the additional samples.
            frozen_parts: Names of the parts that must not yield.
        """
        yielding_displacements, anchor_displacements = np.split(contact_displacements, 2)
        boundaries = np.cumsum([1, *(len(contact.yielding_indices) for contact in self._contacts)])
        contact_gaps = np.split(anchor_displacements - yielding_displacements, boundaries)[1:]
        corrections = np.zeros_like(self._points)
        for (rule, yielding, anchors), gaps in zip(self._contacts, contact_gaps, strict=False):
            if not _is_active(rule, self._encoding, frozen_parts):
                continue
            gaps = (gaps + corrections[0, anchors] - corrections[0, yielding]) * rule.constrained_axes
            if np.abs(gaps).max() > _GAP_TOLERANCE:
                indices = _find_cage_samples(self._encoding, rule.cages)
                weights = self._encoding.samples.normals[anchors] ** 2 if rule.sliding_radius else np.ones_like(gaps)
                points = self._points.take(indices, axis=1)
                corrections[:, indices] += _distribute_gaps(rule, gaps, weights, self._points[0, yielding], points)
        return corrections


def _is_active(rule: ContactRule, encoding: Encoding, frozen_parts: Collection[str]) -> bool:
    if rule.if_frozen:
        return rule.if_frozen in frozen_parts
    return encoding.category.cages[rule.cages[0]].part not in frozen_parts


def _find_cage_samples(encoding: Encoding, cage_names: Collection[str]) -> IntArray:
    in_cages = np.array([slot.cage.name in cage_names for slot in encoding.category.slots])
    return np.flatnonzero(in_cages[encoding.slot_indices])


def _find_contact(encoding: Encoding, rule: ContactRule) -> _Contact:
    yielding, anchors = (_find_cage_samples(encoding, cages) for cages in (rule.cages, rule.attached_to))
    points, radius = encoding.samples.points, max(CONTACT_DISTANCE, rule.sliding_radius)
    anchors = _select_nearby_samples(points, anchors, yielding, radius)
    yielding = _select_nearby_samples(points, yielding, anchors, radius)
    tree = KDTree(points[yielding], balanced_tree=False)
    distances, nearest = tree.query(points[anchors], distance_upper_bound=radius)
    return _Contact(rule, yielding[nearest[distances < np.inf]], anchors[distances < np.inf])


def _select_nearby_samples(points: FloatArray, indices: IntArray, other_indices: IntArray, margin: float) -> IntArray:
    """Return those of `indices` within `margin` of the bounding box of `points[other_indices]`."""
    for values in points.T:
        other_values, values = values[other_indices], values[indices]
        low, high = other_values.min(initial=np.inf), other_values.max(initial=-np.inf)
        indices = indices[(values > low - margin) & (values < high + margin)]
    return indices


def _distribute_gaps(
    rule: ContactRule, gaps: FloatArray, weights: FloatArray, contact_points: FloatArray, points: FloatArray
) -> FloatArray:
    """Fit the (n, 3) `gaps` at `contact_points`, and evaluate the fit at `points` with a linear falloff."""
    positions = rule.falloff_sign * points[..., rule.falloff_axis]
    start = np.median(rule.falloff_sign * contact_points[:, rule.falloff_axis])
    falloff = np.clip(1 - (positions - start) / max(np.quantile(positions, 0.97) - start, _MIN_FALLOFF_LENGTH), 0, 1)
    displacements = np.zeros_like(points)
    for axis in np.flatnonzero(rule.constrained_axes):
        basis = _evaluate_basis(rule, contact_points, contact_points, axis)
        axis_weights = (weights[:, axis] + 1e-6) / (weights[:, axis] + 1e-6).sum()
        ridge = np.diag([_CONSTANT_RIDGE, *np.full(basis.shape[1] - 1, _POLYNOMIAL_RIDGE)])
        coefficients = np.linalg.solve(
            (basis.T * axis_weights) @ basis + ridge, basis.T @ (axis_weights * gaps[:, axis])
        )
        fitted = _evaluate_basis(rule, points, contact_points, axis) @ coefficients
        translation = gaps[:, axis].mean() * (rule.translates and axis > 0)
        strength = np.clip(20 * weights[:, axis].mean() - 0.5, 0, 1)  # 0 where the contact slides along `axis`
        displacements[..., axis] = (translation + (fitted - translation) * falloff) * strength
    return displacements


def _evaluate_basis(rule: ContactRule, points: FloatArray, contact_points: FloatArray, axis: int) -> FloatArray:
    """Evaluate polynomials in x and y that are odd in x for `axis` 0, and even for the other axes."""
    half_width = max(np.abs(contact_points[:, 0]).max(), 0.1)
    half_depth = max(np.ptp(contact_points[:, 1]) / 2, 0.15)
    x = np.clip(points[..., 0] / half_width, -1, 1)
    y = np.clip((points[..., 1] - contact_points[:, 1].mean()) / half_depth, -1.2, 1.2) * (not rule.is_thin)
    mean_square = np.mean((contact_points[:, 0] / half_width) ** 2)
    return np.stack([x, x * y] if axis == 0 else [x**0, y, x**2 - mean_square, y**2], axis=-1)
