"""Sparse linear maps from the lattice, factored so that their normal equations are cheap to assemble.

A sample on a long face depends on the face's three corners, and each corner on eight nodes. It is several times cheaper
to sum over the face's samples first, so the corners are intermediate variables.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from ladis_core.array_types import FloatArray


class LeastSquaresTerms:
    """The matrix A = `rows` @ `interpolation`, from the lattice's nodes to the fit's residuals.

    Attributes:
        active_node_mask: (node_count,) the nodes that some row references.
    """

    def __init__(self, rows: sparse.csr_array, interpolation: sparse.csr_array) -> None:
        used_variables = np.flatnonzero(np.bincount(rows.indices))
        # Placing rows with the same variables next to each other halves the time of a sparse product.
        self._row_order = np.argsort(rows.indices.take(rows.indptr[:-1], mode="clip"))
        self._transposed_rows = rows[self._row_order].T.tocsr()[used_variables]
        self._rows = self._transposed_rows.T.tocsr()
        self._interpolation = interpolation[used_variables]
        self.active_node_mask = abs(self._interpolation).sum(axis=0) > 0

    def build_normal_matrix(self, weights: FloatArray, basis: sparse.csr_array) -> sparse.csr_array:
        """Build (A B)ᵀ diag(`weights`) (A B), for the (node_count, unknown_count) `basis` B."""
        transposed = self._transposed_rows
        values = transposed.data * weights.take(self._row_order).take(transposed.indices)
        weighted = sparse.csr_array((values, transposed.indices, transposed.indptr), transposed.shape)
        interpolation = self._interpolation @ basis
        return interpolation.T.tocsr() @ (weighted @ self._rows @ interpolation)

    def compute_right_hand_side(self, weighted_targets: FloatArray) -> FloatArray:
        """Compute Aᵀ times the (row_count, 3) `weighted_targets`."""
        return self._interpolation.T @ (self._transposed_rows @ weighted_targets.take(self._row_order, axis=0))


def factorize_matrix(matrix: sparse.csr_array) -> SuperLU:
    """Factorize a symmetric positive definite `matrix`. SciPy leaks the result if another thread frees it."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
