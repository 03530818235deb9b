"""Pairwise part relations: a Gaussian over the relative position, sizes and height of every pair of parts."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.part_boxes import PART_COUNT, PART_TYPE_INDICES, PART_TYPES

PART_PAIRS = np.array(list(combinations(range(PART_COUNT), 2)))
PART_TYPE_BITS = 1 << np.arange(len(PART_TYPES))
_MIN_CHAIR_COUNT = 25  # A pair that fewer chairs have gets no relation.
_REGULARIZATION_SIGMA = 0.008  # Real chairs vary more than generated ones.

_BOX_CENTER = np.kron([0.5, 0.5], np.eye(3))
_BOX_EXTENT = np.kron([-1, 1], np.eye(3))
_ZEROS = np.zeros((3, 6))
# Maps the 12 corner coordinates of two boxes to 11 features. It is linear, so fitting the boxes is least squares.
RELATION_MATRIX = np.block(
    [
        [-_BOX_CENTER, _BOX_CENTER],  # relative position
        [_BOX_EXTENT, _ZEROS],
        [_ZEROS, _BOX_EXTENT],
        [_BOX_CENTER[::2], _ZEROS[:2]],  # the first box's distance from the mirror plane, and its height
    ]
)


class PartRelations(nn.Module):
    """The statistics of part boxes over complete chairs. The buffers' names are stored in the weights."""

    means: Tensor  # (pair_count, 11)
    whiteners: Tensor  # (pair_count, 11, 11) W, such that |W (features - mean)| is the Mahalanobis distance
    counts: Tensor  # the number of chairs with each set of part types, indexed by the sum of its `PART_TYPE_BITS`

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(len(PART_PAIRS), len(RELATION_MATRIX)))
        self.register_buffer("whiteners", torch.zeros(len(PART_PAIRS), len(RELATION_MATRIX), len(RELATION_MATRIX)))
        self.register_buffer("counts", torch.zeros(2 ** len(PART_TYPES)))

    def fit_boxes(self, boxes: FloatArray) -> None:
        """Fit the buffers to the (chair_count, PART_COUNT, 2, 3) `boxes`, which are NaN for absent parts."""
        presence_mask = np.isfinite(boxes[..., 0, 0])
        type_sets = np.bitwise_or.reduce(presence_mask * PART_TYPE_BITS[PART_TYPE_INDICES], axis=1)
        self.counts[:] = torch.from_numpy(np.bincount(type_sets, minlength=len(self.counts)))
        for pair_index, pair in enumerate(PART_PAIRS):
            features = boxes[presence_mask[:, pair].all(axis=1)][:, pair].reshape(-1, 12) @ RELATION_MATRIX.T
            if len(features) >= _MIN_CHAIR_COUNT:
                covariance = np.cov(features.T) + _REGULARIZATION_SIGMA**2 * np.eye(len(RELATION_MATRIX))
                self.means[pair_index] = torch.from_numpy(features.mean(axis=0))
                self.whiteners[pair_index] = torch.from_numpy(np.linalg.inv(np.linalg.cholesky(covariance)))
