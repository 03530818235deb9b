"""Mesh connectivity: vertex welding, boundary edges and connected components."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray


def weld_on_grid(points: FloatArray, cell_size: float, grid_offset: float) -> IntArray:
    """Merge the points that fall in the same cell of a regular grid.

    Args:
        points: (n, 3) positions that span fewer than 2**21 cells on each axis.
        cell_size: Side of a cell, in the units of `points`.
        grid_offset: Shift of the grid, in cells. It keeps round coordinates off the cell boundaries.

    Returns:
        (n,) index of the first point in each point's cell.
    """
    cells = np.floor(points / cell_size + grid_offset).astype(np.int64)
    _, first_indices, cell_indices = np.unique(cells @ (1 << 42, 1 << 21, 1), return_index=True, return_inverse=True)
    return first_indices[cell_indices]


def compute_boundary_mask(faces: IntArray) -> BoolArray:
    """Return the (m, 3) mask of the edges of `faces` that an odd number of faces use. Edge i starts at corner i."""
    next_corners = np.roll(faces, -1, axis=1)
    edge_keys = np.minimum(faces, next_corners) * (faces.max(initial=0) + 1) + np.maximum(faces, next_corners)
    _, edge_indices, face_counts = np.unique(edge_keys.ravel(), return_inverse=True, return_counts=True)
    return (face_counts[edge_indices] % 2 == 1).reshape(-1, 3)


def compute_boundary_vertex_mask(faces: IntArray, vertex_count: int) -> BoolArray:
    """Return the (vertex_count,) mask of the vertices around which `faces` do not form a closed, oriented fan.

    A closed fan has each neighbor once after the vertex and once before it, so their random values cancel exactly.
    """
    values = np.random.default_rng(0).integers(2**32, size=vertex_count).astype(float)
    sums = np.zeros(vertex_count)
    for corner in range(3):
        differences = values.take(faces[:, corner - 1]) - values.take(faces[:, corner - 2])
        sums += np.bincount(faces[:, corner], differences, vertex_count)
    return sums != 0


def label_connected_components(start_nodes: IntArray, end_nodes: IntArray, node_count: int) -> IntArray:
    """Return the (node_count,) component labels of the undirected graph with edges `start_nodes` to `end_nodes`."""
    edge_weights = np.ones(len(start_nodes), bool)
    graph = sparse.coo_array((edge_weights, (start_nodes, end_nodes)), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def label_face_components(faces: IntArray) -> IntArray:
    """Return (m,) consecutive labels from 0 that are equal for `faces` connected through shared vertex indices."""
    vertex_labels = label_connected_components(faces[:, :2].ravel(), faces[:, 1:].ravel(), faces.max(initial=0) + 1)
    return np.unique(vertex_labels[faces[:, 0]], return_inverse=True)[1]


def label_coincident_components(vertices: FloatArray, faces: IntArray) -> IntArray:
    """Return each face's connected component. Equal vertices are welded by a hash, which sorts faster than rows."""
    hashes = np.zeros(len(vertices), np.uint64)
    for column in np.ascontiguousarray(vertices.T + 0.0, float).view(np.uint64):
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    # Each position is represented by the index of one of its vertices, which preserves memory locality.
    _, position_indices = np.unique(hashes, return_inverse=True)
    representatives = np.empty(len(vertices), np.int32)
    representatives[position_indices] = np.arange(len(vertices))
    a, b, c = representatives[position_indices].take(faces.T)
    return label_connected_components(np.concatenate([a, a]), np.concatenate([b, c]), len(vertices))[a]


def weld_unit_mesh(vertices: FloatArray) -> IntArray:
    """Return (n,) the first vertex at the position of each of `vertices`, for a mesh whose longest side is 1."""
    return weld_on_grid(vertices.clip(-2, 2), cell_size=1e-5, grid_offset=0.318)  # An unused vertex can be anywhere.


def label_welded_components(vertices: FloatArray, faces: IntArray) -> IntArray:
    """Return (m,) labels as `label_face_components` does, after `weld_unit_mesh`."""
    return label_face_components(weld_unit_mesh(vertices)[faces])


def label_point_clusters(points: FloatArray, max_gap: float) -> IntArray:
    """Label (n, 3) `points` so that those within `max_gap` of each other share a label."""
    pairs = KDTree(points, balanced_tree=False).query_pairs(max_gap, output_type="ndarray")
    return label_connected_components(pairs[:, 0], pairs[:, 1], len(points))


def compute_label_bounds(points: FloatArray, labels: IntArray, label_count: int = 0) -> FloatArray:
    """Compute the (2, label_count, 3) minima and maxima of (n, 3) `points` by (n,) `labels`; ±inf if unused."""
    bounds = np.full((2, 3, max(label_count, labels.max() + 1)), np.inf) * np.array([1, -1])[:, None, None]
    for low, high, coordinates in zip(*bounds, np.ascontiguousarray(points.T, float), strict=True):
        np.minimum.at(low, labels, coordinates)
        np.maximum.at(high, labels, coordinates)
    return bounds.swapaxes(1, 2)
