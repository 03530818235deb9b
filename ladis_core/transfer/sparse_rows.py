"""Sparse matrices with the same number of entries in each row."""

import numpy as np
from scipy import sparse

from ladis_core.array_types import FloatArray, IntArray


def build_rows(indices: IntArray, coefficients: FloatArray, column_count: int) -> sparse.csr_array:
    """Build the (n, column_count) matrix whose rows have (n, k) `coefficients` in the (n, k) columns `indices`."""
    row_starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=np.int32)
    values = np.broadcast_to(coefficients, indices.shape).astype(float, order="C").ravel()
    return sparse.csr_array(
        (values, indices.ravel().astype(np.int32, copy=False), row_starts), (len(indices), column_count)
    )
