"""One unknown for each node of a lattice, so that the size of the system does not depend on the mesh's density."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.transfer.lattice import Lattice
from ladis_core.transfer.resizing.constraints import MIN_DOUBLE_AREA, SAMPLE_AREA
from ladis_core.transfer.sparse_rows import build_rows

# A member keeps its thickness only if the displacement can vary quickly along its own axis.
AXIAL_SPACING, TRANSVERSE_SPACING = 0.014, 0.07
TWIST_WEIGHT = 10.0
_SMOOTHNESS_WEIGHT = 2e-3


class _AxisLattice(NamedTuple):
    lattice: Lattice
    is_active: BoolArray  # (node_count,)
    unknown_indices: IntArray  # (node_count,) an inactive node copies the nearest active one


class LatticeBasis:
    """A trilinear lattice for each axis, mirrored in x if `is_symmetric`. Its continuity keeps seams and contacts.

    Attributes:
        face_indices: The faces under the samples, on which the face terms are integrated.
        face_areas: The area that each of them represents.
        component_indices: (vertex_count,) zeros, since the lattice does not distinguish components.
    """

    def __init__(
        self, vertices: FloatArray, faces: IntArray, sample_face_indices: IntArray, is_symmetric: bool
    ) -> None:
        self._vertices, self._is_symmetric = vertices, is_symmetric
        face_indices, counts = np.unique(sample_face_indices, return_counts=True)
        has_area = compute_norms(compute_area_vectors(vertices, faces[face_indices])) > MIN_DOUBLE_AREA
        self.face_indices, self.face_areas = face_indices[has_area], SAMPLE_AREA * counts[has_area]
        self.component_indices = np.zeros(len(vertices), np.int8)
        self._corners = self._fold_points(vertices[np.unique(faces[face_indices])])
        self._get_lattice = cache(self._build_lattice)

    def build_matrix(self, axis: int) -> sparse.csr_array:
        """Build the (vertex_count, unknown_count) map from the unknowns to the displacement along `axis`."""
        return self._build_interpolation(self._vertices, axis)

    def build_interpolations(self, points: FloatArray, axes: Iterable[int]) -> dict[int, sparse.csr_array]:
        """Build each axis's (n, unknown_count) map to (n, 3) `points`."""
        return {axis: self._build_interpolation(points, axis) for axis in axes}

    def build_regularizer(self, axis: int) -> sparse.csr_array:
        """Build the (unknown_count, unknown_count) Hessian of ∫ |∇d|² and of the mixed second derivatives.

        The mixed derivatives twist faces. They vanish when every cross-section of the shape translates as a whole.
        """
        lattice, is_active, unknown_indices = self._get_lattice(axis)
        differences = lattice.build_difference_matrix(is_active)[:, is_active]
        hessian = _SMOOTHNESS_WEIGHT * (differences.T @ differences)
        for transverse_axis in {0, 1, 2} - {axis}:
            nodes = np.moveaxis(lattice.node_indices, (axis, transverse_axis), (0, 1))
            quads = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, :-1], nodes[1:, 1:]], axis=-1).reshape(-1, 4)
            quads = unknown_indices[quads[is_active[quads].all(axis=1)]]
            twists = build_rows(quads, np.array([1, -1, -1, 1]), is_active.sum())
            hessian += TWIST_WEIGHT / AXIAL_SPACING * (twists.T @ twists)
        return hessian

    def _build_interpolation(self, points: FloatArray, axis: int) -> sparse.csr_array:
        lattice, is_active, unknown_indices = self._get_lattice(axis)
        matrix = lattice.build_interpolation_matrix(self._fold_points(points))
        if axis == 0 and self._is_symmetric:  # The displacement is odd in x, so it is 0 on the first plane of nodes.
            matrix.data *= np.sign(points[:, 0]).repeat(8) * (matrix.indices >= lattice.node_indices[0].size)
        entries = matrix.data, unknown_indices[matrix.indices], matrix.indptr
        return sparse.csr_array(entries, (len(points), is_active.sum()))

    def _build_lattice(self, axis: int) -> _AxisLattice:
        low, high = self._corners.min(axis=0), self._corners.max(axis=0) + 1e-3
        low[0] *= not self._is_symmetric
        counts = np.ceil((high - low) / np.where(np.arange(3) == axis, AXIAL_SPACING, TRANSVERSE_SPACING)).astype(int)
        lattice = Lattice(tuple(map(np.linspace, low, high, counts + 1)))
        corner_nodes = lattice.build_interpolation_matrix(self._corners).indices
        is_active = np.bincount(corner_nodes, minlength=lattice.node_indices.size) > 0
        unknown_indices = np.cumsum(is_active, dtype=np.int32) - 1
        return _AxisLattice(lattice, is_active, unknown_indices[lattice.find_nearest_active_nodes(is_active)])

    def _fold_points(self, points: FloatArray) -> FloatArray:
        return np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) if self._is_symmetric else points
