"""The upper silhouette of a set of samples."""

import numpy as np

from ladis_core.array_types import FloatArray

_BIN_COUNT = 8


def compute_skyline(positions: FloatArray, heights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Bin (n,) `positions` evenly, and return the position and height of the highest sample in each bin."""
    bin_indices = (_BIN_COUNT * (positions - positions.min()) / (np.ptp(positions) + 1e-6)).astype(int)
    order = np.argsort(-heights)
    highest = order[np.unique(bin_indices[order], return_index=True)[1]]
    return positions[highest], heights[highest]
