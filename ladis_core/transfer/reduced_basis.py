"""The unknowns of the lattice's fit, and its smoothness term."""

import numpy as np
from scipy import sparse

from ladis_core.array_types import BoolArray, IntArray
from ladis_core.transfer.lattice import CELL_SIZE, Lattice
from ladis_core.transfer.sparse_rows import build_rows

SMOOTHNESS_WEIGHT = 0.02
_RIDGE = 1e-6


class ReducedBasis:
    """One unknown for each active node, or for each mirrored pair. x is odd across the mirror, and z is 0 on the floor.

    Attributes:
        matrices: For each axis, the (node_count, unknown_count) map from the unknowns to the nodes.
        nearest_active_nodes: (node_count,) index of the nearest node that has an unknown.
    """

    def __init__(self, lattice: Lattice, active_node_mask: BoolArray, is_mirrored: bool) -> None:
        nodes = lattice.node_indices.ravel()
        mirror_nodes = lattice.node_indices[::-1].ravel() if is_mirrored else nodes
        is_active = active_node_mask | active_node_mask[mirror_nodes]
        self.nearest_active_nodes = lattice.find_nearest_active_nodes(is_active)

        is_primary = is_active & (nodes <= mirror_nodes)
        is_off_mirror = (nodes != mirror_nodes) | (not is_mirrored)
        is_above_floor = nodes % lattice.shape[2] > 0
        free_masks = is_primary & is_off_mirror, is_primary, is_primary & is_above_floor
        self.matrices = [
            _build_basis(nodes[is_free], mirror_nodes[is_free], sign * is_mirrored, nodes.size)
            for sign, is_free in zip((-1, 1, 1), free_masks, strict=True)
        ]
        self._differences = lattice.build_difference_matrix(is_active)

    def build_smoothness_matrix(self, axis: int) -> sparse.csr_array:
        """Build the Hessian of the smoothness term in the unknowns of `axis`."""
        differences = self._differences @ self.matrices[axis]
        ridge = _RIDGE * sparse.eye_array(differences.shape[1], format="csr")
        return SMOOTHNESS_WEIGHT / CELL_SIZE**2 * (differences.T.tocsr() @ differences) + ridge


def _build_basis(nodes: IntArray, mirror_nodes: IntArray, mirror_sign: int, node_count: int) -> sparse.csr_array:
    """Build the (`node_count`, n) map from one unknown for each of (n,) `nodes` to it and its mirror image."""
    return build_rows(np.column_stack([nodes, mirror_nodes]), np.array([1, mirror_sign]), node_count).T.tocsr()
