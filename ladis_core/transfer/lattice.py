"""A rectilinear lattice of trilinear cells, which interpolates a field on its nodes at any point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.transfer.sparse_rows import build_rows

CELL_SIZE = 0.033  # as a fraction of the shape's longest side
_BLUR_ITERATION_COUNT = 6
_CHUNK_SIZE = 8192  # points that fit the processor's cache


@dataclass(frozen=True)
class Lattice:
    """`grid_coordinates` holds the increasing positions of the node planes along x, y and z."""

    grid_coordinates: tuple[FloatArray, ...]

    @classmethod
    def from_planes(cls, planes: Sequence[FloatArray]) -> "Lattice":
        """Create cells of about `CELL_SIZE`, with nodes on each axis's `planes`, where a field may then have a kink."""

        def subdivide_intervals(positions: FloatArray) -> FloatArray:
            positions = np.unique(positions.round(4))
            intervals = [
                np.linspace(start, end, max(1, round((end - start) / CELL_SIZE)), endpoint=False)
                for start, end in pairwise(positions)
            ]
            return np.concatenate([*intervals, positions[-1:]])

        return cls(tuple(subdivide_intervals(np.asarray(positions)) for positions in planes))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of nodes along each axis."""
        return tuple(len(coordinates) for coordinates in self.grid_coordinates)

    @cached_property
    def node_indices(self) -> IntArray:
        """The flat index of each node, as an array of `shape`."""
        return np.arange(np.prod(self.shape), dtype=np.int32).reshape(self.shape)

    def build_interpolation_matrix(self, points: FloatArray) -> sparse.csr_array:
        """Build the (n, node_count) trilinear weights of (n, 3) `points`, which are clamped to the bounds."""
        columns, weights = np.empty((len(points), 8), np.int32), np.empty((len(points), 8))
        for start in range(0, len(points), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            cell_indices, axis_weights = zip(*map(_locate_cells, self.grid_coordinates, points[chunk].T), strict=True)
            columns[chunk], weights[chunk] = self._get_cell_nodes(cell_indices), _multiply_weights(*axis_weights).T
        return build_rows(columns, weights, self.node_indices.size)

    def evaluate_basis(self, points: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the (n, 8) nodes around (n, 3) `points`, and (4, 8, n) their weights and the weights' gradients."""
        cell_indices, (x, y, z) = zip(*map(_locate_cells, self.grid_coordinates, points.T), strict=True)
        dx, dy, dz = (
            np.array([[-1], [1]]) / np.diff(coordinates)[indices]
            for coordinates, indices in zip(self.grid_coordinates, cell_indices, strict=True)
        )
        factors = (x, y, z), (dx, y, z), (x, dy, z), (x, y, dz)
        return self._get_cell_nodes(cell_indices), np.array([_multiply_weights(*weights) for weights in factors])

    def build_difference_matrix(self, is_active: BoolArray) -> sparse.csr_array:
        """Build the (edge_count, node_count) differences along the edges between nodes where `is_active`."""
        nodes = np.flatnonzero(is_active)
        has_neighbors = np.unravel_index(nodes, self.shape) < np.array(self.shape)[:, None] - 1
        axes, indices = np.nonzero(has_neighbors)
        strides = np.array(self.node_indices.strides) // self.node_indices.itemsize
        edges = np.column_stack([nodes[indices], nodes[indices] + strides[axes]])
        edges = edges[is_active[edges[:, 1]]]
        return build_rows(edges, np.array([-1, 1]), len(is_active))

    def find_nearest_active_nodes(self, is_active: BoolArray) -> IntArray:
        """Return the (node_count,) index of the nearest node where `is_active`."""
        is_inactive = ~is_active.reshape(self.shape)
        nearest = ndimage.distance_transform_edt(is_inactive, return_distances=False, return_indices=True)
        return self.node_indices[tuple(nearest)].ravel()

    def extrapolate_field(self, field: FloatArray, nearest_active_nodes: IntArray) -> FloatArray:
        """Extend a (node_count, 3) `field` smoothly from the active nodes to the others, which buried faces use."""
        is_active = (nearest_active_nodes == self.node_indices.ravel()).reshape(self.shape)
        nearest_values = values = field.T.take(nearest_active_nodes, axis=1).reshape(3, *self.shape)
        x, y, z = (ndimage.uniform_filter1d(np.eye(count), 3, axis=0, mode="nearest") for count in self.shape)
        for _ in range(_BLUR_ITERATION_COUNT):
            blurred = x @ (y @ (values @ z.T)).reshape(3, len(x), -1)
            values = np.where(is_active, nearest_values, blurred.reshape(values.shape))
        return np.ascontiguousarray(values.reshape(3, -1).T)

    def _get_cell_nodes(self, cell_indices: Sequence[IntArray]) -> IntArray:
        return self.node_indices[*cell_indices, None] + self.node_indices[:2, :2, :2].ravel()


def _multiply_weights(x: FloatArray, y: FloatArray, z: FloatArray) -> FloatArray:
    """Return the (8, n) tensor product of three (2, n) arrays."""
    return (x[:, None, None] * y[:, None] * z).reshape(8, -1)


def _locate_cells(coordinates: FloatArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the (n,) cell index of each value, and the (2, n) linear weights of the cell's ends."""
    positions = np.interp(values, coordinates, np.arange(len(coordinates)))
    cell_indices = np.minimum(positions.astype(int), len(coordinates) - 2)
    fractions = positions - cell_indices
    return cell_indices, np.array([1 - fractions, fractions])
