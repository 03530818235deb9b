"""Minimizes the energy of `energy.py` by alternating between labels, part presence, and boxes with the mirror plane."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.energy import (
    build_pairwise_term,
    build_smd_term,
    build_symmetry_term,
    compute_point_energy,
    compute_smd_label_energy,
    compute_smoothness_energy,
    minimize_energy,
)
from ladis_core.assembly.completion.part_boxes import (
    BASE_TYPE_NAMES,
    PART_COUNT,
    PART_TYPE_INDICES,
    compute_part_boxes,
    compute_part_type_mask,
)
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.relations import PART_TYPE_BITS, PartRelations
from ladis_core.assembly.completion.shape_model import ShapeModel
from ladis_core.errors import LadisError

FLOOR_CONTACT_THRESHOLD = 0.04  # A point below this height is on the floor.
_ITERATION_COUNT = 3
_REWEIGHTING_COUNT = 4
_NEIGHBOR_COUNT = 8
_MIN_PART_SAMPLE_COUNT = 8  # A part with fewer samples is a misclassification.
_UNOBSERVED_TYPE_COST = 2.0  # in log odds
_UNSUPPORTED_CHAIR_COST = 100
_REQUIRED_PART_SAMPLE_COUNT = 1000  # the evidence that is credited to a required part
_SUPPORT_PART_MASK = compute_part_type_mask("front leg", "rear leg", "plinth", "foot")
# Standard deviations of the mirror plane's x. That of other shapes was aligned before, and is in effect fixed.
_SCAN_PLANE_SIGMA = 0.002
_FIXED_PLANE_SIGMA = 1e-6
# Expected distances from a box face to the samples.
_OBSERVED_FACE_SIGMA = 0.004
_OCCLUDED_FACE_SIGMA = 0.02
_TRUNCATED_FACE_SIGMA = 1.0


@dataclass(frozen=True, eq=False)
class PartConfiguration:
    """The structure of the complete chair, as inferred from a partial one."""

    labels: IntArray  # (sample_count,)
    presence_mask: BoolArray  # (PART_COUNT,) observed or predicted
    boxes: FloatArray  # (PART_COUNT, 2, 3) minimum and maximum corners
    observed_boxes: FloatArray  # (PART_COUNT, 2, 3) those of the samples, or NaN
    plane_offset: float  # the x of the mirror plane

    @property
    def sample_counts(self) -> IntArray:
        """(PART_COUNT,) the number of samples with each label."""
        return np.bincount(self.labels, minlength=PART_COUNT)

    def get_box(self, type_name: str) -> FloatArray:
        """Return the (2, 3) box of the first part of type `type_name`."""
        return self.boxes[compute_part_type_mask(type_name).argmax()]


def estimate_structure(
    model: ShapeModel, shape: PartialShape, truncated_mask: BoolArray | bool = False
) -> PartConfiguration:
    """Infer the structure of a partial chair.

    Args:
        model: The classifier and the part relations.
        shape: The chair, in the canonical frame.
        truncated_mask: (PART_COUNT,) parts that must be present, and whose boxes may extend far beyond their samples.

    Raises:
        LadisError: No part has enough samples.
    """
    points = shape.points
    point_energy = compute_point_energy(model.classify_samples(shape.samples))
    neighbor_indices = shape.kd_tree.query(points, range(2, 2 + _NEIGHBOR_COUNT))[1] % len(points)
    is_floating = points[:, 2].min() > FLOOR_CONTACT_THRESHOLD
    face_sigmas = _compute_face_sigmas(shape, compute_part_type_mask(*BASE_TYPE_NAMES) & is_floating | truncated_mask)
    plane_sigma = _SCAN_PLANE_SIGMA if shape.viewpoint else _FIXED_PLANE_SIGMA

    labels = point_energy.argmin(axis=1)
    smd_energy = np.zeros_like(point_energy)
    for _ in range(_ITERATION_COUNT):
        labels = _assign_labels(point_energy + compute_smoothness_energy(labels, neighbor_indices) + smd_energy)
        sample_counts = np.bincount(labels, minlength=PART_COUNT)
        presence_mask = predict_part_presence(model.relations, sample_counts, is_floating, truncated_mask)

        boxes = observed_boxes = compute_part_boxes(points, labels)
        priors = build_pairwise_term(model.relations, presence_mask), build_symmetry_term(presence_mask, plane_sigma)
        for _ in range(_REWEIGHTING_COUNT):
            boxes, plane_offset = minimize_energy(build_smd_term(observed_boxes, boxes, face_sigmas), *priors)
        smd_energy = compute_smd_label_energy(points, boxes)
    return PartConfiguration(labels, presence_mask, boxes, observed_boxes, plane_offset)


def predict_part_presence(
    relations: PartRelations, sample_counts: IntArray, is_floating: bool, required_mask: BoolArray | bool
) -> BoolArray:
    """Predict the parts of the complete chair: the observed types, and those of the most probable training chair.

    Args:
        relations: Gives the frequency of each set of part types.
        sample_counts: (PART_COUNT,) observed samples.
        is_floating: Whether the shape does not reach the floor, so that it needs a support.
        required_mask: (PART_COUNT,) parts that are present even without samples.

    Returns:
        (PART_COUNT,) mask.
    """
    chair_counts = relations.counts.cpu().numpy()
    type_sets = np.flatnonzero(chair_counts)
    type_masks = type_sets[:, None] & PART_TYPE_BITS > 0
    evidence = np.bincount(PART_TYPE_INDICES, sample_counts + _REQUIRED_PART_SAMPLE_COUNT * np.asarray(required_mask))
    unobserved_costs = _UNOBSERVED_TYPE_COST * type_masks @ (evidence == 0)
    unexplained_costs = ~type_masks @ np.sqrt(evidence)
    lacks_support = ~type_masks[:, PART_TYPE_INDICES[_SUPPORT_PART_MASK]].any(axis=1)
    costs = -np.log(chair_counts[type_sets]) + unobserved_costs + unexplained_costs
    costs += _UNSUPPORTED_CHAIR_COST * (is_floating & lacks_support)
    return (type_masks[costs.argmin()] | (evidence > 0))[PART_TYPE_INDICES]


def _assign_labels(costs: FloatArray) -> IntArray:
    """Give each point its cheapest label in (n, PART_COUNT) `costs`, among the labels that enough points prefer."""
    is_supported = np.bincount(costs.argmin(axis=1), minlength=PART_COUNT) >= _MIN_PART_SAMPLE_COUNT
    if not is_supported.any():
        raise LadisError(
            f"Too little of this chair remains to segment it: no part has {_MIN_PART_SAMPLE_COUNT} surface samples."
        )
    return np.where(is_supported, costs, np.inf).argmin(axis=1)


def _compute_face_sigmas(shape: PartialShape, truncated_mask: BoolArray) -> FloatArray:
    """Return the (PART_COUNT, 2, 3) sigmas of the box faces. They are larger on the sides that a scan does not see."""
    occlusion = np.outer([1, -1], shape.viewpoint.direction).clip(0) if shape.viewpoint else np.zeros((2, 3))
    sigmas = _OBSERVED_FACE_SIGMA + _OCCLUDED_FACE_SIGMA * occlusion
    return np.where(truncated_mask[:, None, None], _TRUNCATED_FACE_SIGMA, sigmas)
