"""The energy of Sung et al. 2015:  E = E_pnt + E_smooth + E_SMD + E_pair + E_symm.

As a function of the labels, a term is an (n, PART_COUNT) table of the cost of each label at each point. As a function
of the pose vector, which has every part's two box corners and then the x of the mirror plane, it is a
`LeastSquaresTerm`. Arrays of boxes have the shape (PART_COUNT, 2, 3).
"""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.part_boxes import MIRROR_PART_INDICES, PART_COUNT, compute_part_type_mask
from ladis_core.assembly.completion.relations import PART_PAIRS, RELATION_MATRIX, PartRelations

_POSE_SIZE = 6 * PART_COUNT + 1
# Rows that select, from the pose vector: the box corners, the plane offset, and the corners relative to the plane.
_IDENTITY = np.eye(_POSE_SIZE)
_BOX_ROWS = _IDENTITY[:-1].reshape(PART_COUNT, 2, 3, -1)
_PLANE_ROW = _IDENTITY[-1]
_CENTERED_BOX_ROWS = _BOX_ROWS - np.eye(3)[0, :, None] * _PLANE_ROW

_POTTS_WEIGHT = 2.5  # the cost of a label that differs from all of its neighbors
_SMD_SIGMA = 0.03
_MAX_SMD_COST = 3
_CONSTRAINT_SIGMA = 0.002  # the standard deviation of a nearly hard constraint
_RIDGE_WEIGHT = 1e-3
_SYMMETRIC_PART_MASK = ~compute_part_type_mask("fittings")  # A lever has no mirror image.


class LeastSquaresTerm(NamedTuple):
    """The energy |matrix @ pose_vector - targets|²."""

    matrix: FloatArray
    targets: FloatArray


def compute_point_energy(probabilities: FloatArray) -> FloatArray:
    """Compute E_pnt, the negative log of the per-point classifier's (n, PART_COUNT) `probabilities`."""
    return -np.log(probabilities + 1e-9)


def compute_smoothness_energy(labels: IntArray, neighbor_indices: IntArray) -> FloatArray:
    """Compute E_smooth, the Potts cost against the (n,) `labels` at each point's (n, k) `neighbor_indices`."""
    return _POTTS_WEIGHT * (1 - np.eye(PART_COUNT)[labels][neighbor_indices].mean(axis=1))


def compute_smd_label_energy(points: FloatArray, boxes: FloatArray) -> FloatArray:
    """Compute E_SMD, the truncated squared sample-to-model distance from (n, 3) `points` to each of `boxes`."""
    offsets = np.maximum(boxes[:, 0] - points[:, None], points[:, None] - boxes[:, 1]).clip(0)
    return np.minimum((offsets**2).sum(axis=2) / _SMD_SIGMA**2, _MAX_SMD_COST)


def build_smd_term(observed_boxes: FloatArray, current_boxes: FloatArray, sigmas: FloatArray) -> LeastSquaresTerm:
    """Build E_SMD for the pose vector: each box contains the samples of its part, and ends near them.

    A box that is too small meets a nearly hard constraint. One that is too large meets a Cauchy loss, because a part
    may be truncated.

    Args:
        observed_boxes: The boxes of the samples, with NaN for parts that have none.
        current_boxes: The estimate about which the loss is reweighted.
        sigmas: The scale of the Cauchy loss for each box coordinate.
    """
    is_observed = np.isfinite(observed_boxes)
    outward_offsets = ((current_boxes - observed_boxes) * [[-1], [1]])[is_observed]
    cauchy_sigmas = np.hypot(sigmas[is_observed], outward_offsets / 2)
    row_sigmas = np.where(outward_offsets < -_CONSTRAINT_SIGMA / 2, _CONSTRAINT_SIGMA, cauchy_sigmas)
    return LeastSquaresTerm(_BOX_ROWS[is_observed] / row_sigmas[:, None], observed_boxes[is_observed] / row_sigmas)


def build_pairwise_term(relations: PartRelations, presence_mask: BoolArray) -> LeastSquaresTerm:
    """Build E_pair, the Mahalanobis distances under `relations` of all pairs of parts in `presence_mask`.

    The sum is divided by the number of pairs per part, so that a part's weight does not depend on the part count.
    """
    pair_mask = presence_mask[PART_PAIRS].all(axis=1)
    whiteners = relations.whiteners.cpu().numpy()[pair_mask] / np.sqrt(max(presence_mask.sum() - 1, 1))
    pair_rows = _CENTERED_BOX_ROWS[PART_PAIRS[pair_mask]].reshape(pair_mask.sum(), 12, _POSE_SIZE)
    matrix = whiteners @ RELATION_MATRIX @ pair_rows
    targets = whiteners @ relations.means.cpu().numpy()[pair_mask, :, None]
    return LeastSquaresTerm(matrix.reshape(-1, _POSE_SIZE), targets.ravel())


def build_symmetry_term(presence_mask: BoolArray, plane_sigma: float) -> LeastSquaresTerm:
    """Build E_symm: each box in `presence_mask` mirrors its counterpart, and the plane is within `plane_sigma` of 0."""
    mirrored_rows = _CENTERED_BOX_ROWS[MIRROR_PART_INDICES].copy()
    mirrored_rows[:, :, 0] = -mirrored_rows[:, ::-1, 0]
    residual_rows = (_CENTERED_BOX_ROWS - mirrored_rows)[presence_mask & _SYMMETRIC_PART_MASK].reshape(-1, _POSE_SIZE)
    matrix = np.vstack([residual_rows / _CONSTRAINT_SIGMA, _PLANE_ROW / plane_sigma])
    return LeastSquaresTerm(matrix, np.zeros(len(matrix)))


def minimize_energy(*terms: LeastSquaresTerm) -> tuple[FloatArray, float]:
    """Minimize the sum of `terms` plus a small ridge term. Return the boxes and the x of the mirror plane."""
    matrix, targets = map(np.concatenate, zip(*terms, strict=True))
    pose_vector = np.linalg.solve(matrix.T @ matrix + _RIDGE_WEIGHT * _IDENTITY, matrix.T @ targets)
    return pose_vector[:-1].reshape(PART_COUNT, 2, 3), float(pose_vector[-1])
