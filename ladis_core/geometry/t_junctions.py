"""Keep T-junctions closed. A vertex that lies on another face's edge would leave it when the surface bends."""

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.connectivity import compute_boundary_vertex_mask
from ladis_core.geometry.triangles import compute_norms

MIN_EDGE_LENGTH = 0.02  # a shorter edge follows the deformation too closely to open a visible crack
_POSITION_DECIMALS = 6
_ON_EDGE_TOLERANCE = 2e-5
_PROJECTION_COUNT = 4  # The end of an edge may itself be a T-junction.
_CHUNK_SIZE = 8192  # faces that fit the processor's cache


class TJunctions:
    """The boundary vertices that lie in the interior of an open edge, for (n, 3) `vertices` and (m, 3) `faces`."""

    def __init__(self, vertices: FloatArray, faces: IntArray) -> None:
        self._vertices = vertices
        is_boundary = compute_boundary_vertex_mask(faces, len(vertices))
        first, second, third = is_boundary.take(faces.T)
        edges = _find_long_open_edges(vertices, faces.compress(first & (second | third) | second & third, axis=0))
        edges = edges[is_boundary[edges].all(axis=1)]
        self._vertex_indices, self._edges = edges[:, 0], edges
        if len(edges):
            self._vertex_indices, self._edges = _find_vertices_on_edges(vertices, np.flatnonzero(is_boundary), edges)

    def close_gaps(self, displacements: FloatArray) -> FloatArray:
        """Adjust (n, 3) `displacements` in place, by projecting each junction onto its deformed edge."""
        rest_points, rest_ends = self._vertices[self._vertex_indices], self._vertices[self._edges]
        rest_offsets = rest_points - _project_onto_lines(rest_points, rest_ends)[0]
        for _ in range(_PROJECTION_COUNT):
            points = rest_points + displacements[self._vertex_indices]
            projections, _ = _project_onto_lines(points, rest_ends + displacements[self._edges])
            displacements[self._vertex_indices] += projections + rest_offsets - points
        return displacements


def _find_long_open_edges(vertices: FloatArray, faces: IntArray) -> IntArray:
    """Return the (k, 2) long edges whose end points no other edge shares, by position."""
    columns, long_edges = np.ascontiguousarray(vertices.T, np.float32), []
    for chunk in np.array_split(faces, 1 + len(faces) // _CHUNK_SIZE):
        corners = columns.take(np.ascontiguousarray(chunk.T), axis=1)  # (coordinate, corner, face)
        is_long = np.square(corners - corners[:, [1, 2, 0]]).sum(axis=0) > MIN_EDGE_LENGTH**2
        corner_indices, face_indices = np.nonzero(is_long)
        long_edges.append(chunk[face_indices[:, None], (corner_indices[:, None] + (0, 1)) % 3])
    edges = np.concatenate(long_edges)
    # The key is a symmetric function of the two end points.
    point_keys = np.rint(vertices[edges] * 10**_POSITION_DECIMALS).astype(np.int64) @ (1 << 42, 1 << 21, 1)
    edge_keys = (point_keys * (point_keys | 1) ^ point_keys >> 29).sum(axis=1)
    _, first_indices, counts = np.unique(edge_keys, return_index=True, return_counts=True)
    return edges[first_indices[counts == 1]]


def _find_vertices_on_edges(vertices: FloatArray, candidates: IntArray, edges: IntArray) -> tuple[IntArray, IntArray]:
    """Return the (j,) vertices among `candidates` in the interior of any of `edges`, and the (j, 2) edge of each."""
    starts, ends = vertices[edges].swapaxes(0, 1)
    probe_counts = np.ceil(compute_norms(ends - starts) / MIN_EDGE_LENGTH).astype(int)
    edge_indices = np.arange(len(edges)).repeat(probe_counts)
    ranks = np.arange(len(edge_indices)) - (np.cumsum(probe_counts) - probe_counts)[edge_indices]
    probes = (
        starts[edge_indices] + (ends - starts)[edge_indices] * ((ranks + 0.5) / probe_counts[edge_indices])[:, None]
    )
    trees = (KDTree(points, balanced_tree=False, compact_nodes=False) for points in (probes, vertices[candidates]))
    pairs = KDTree.sparse_distance_matrix(*trees, MIN_EDGE_LENGTH / 2 + _ON_EDGE_TOLERANCE, output_type="ndarray")

    indices, nearby_edges = candidates[pairs["j"]], edges[edge_indices[pairs["i"]]]
    projections, fractions = _project_onto_lines(vertices[indices], vertices[nearby_edges])
    is_on_line = compute_norms(projections - vertices[indices]) < _ON_EDGE_TOLERANCE
    is_junction = is_on_line & (np.abs(fractions - 0.5) < 0.499)
    vertex_indices, first_indices = np.unique(indices[is_junction], return_index=True)
    return vertex_indices, nearby_edges[is_junction][first_indices]


def _project_onto_lines(points: FloatArray, ends: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the projections of (n, 3) `points` onto the lines through (n, 2, 3) `ends`, and their (n,) parameters."""
    directions = ends[:, 1] - ends[:, 0]
    fractions = np.einsum("nd,nd->n", points - ends[:, 0], directions) / (compute_norms(directions) ** 2 + 1e-30)
    return ends[:, 0] + fractions[:, None] * directions, fractions
