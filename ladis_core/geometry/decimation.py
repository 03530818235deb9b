"""Mesh decimation by half-edge collapses under the quadric error metric. Lengths are fractions of the longest side.

Each round collapses an independent set of vertices at once. The mesh need not be manifold, and the result's vertices
are a subset of the source's, so planes stay exactly planar and sharp edges stay sharp.
"""

from itertools import chain

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import compute_boundary_mask
from ladis_core.geometry.triangles import compact_faces, compute_area_vectors, compute_cross_product, compute_norms
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors

MAX_ERROR = 0.0006  # RMS distance of a vertex from the planes of the faces that it replaces
MAX_COLLAPSE_LENGTH = 0.035  # Flat regions keep this resolution, so that they can still bend.
_MAX_UNCLUSTERED_FACE_COUNT = 300_000
_CLUSTER_CELL_SIZE = 0.004
_MIN_NORMAL_COSINE = 0.7  # between a face's normals before and after a collapse
_ALIGNED_COSINE = 0.99999  # A face that is this close to an axis must stay so, since a resize relies on that.
_MIN_COLLAPSE_FRACTION = 0.015  # of the faces; a round that removes fewer is the last
_LUBY_ROUND_COUNT = 2
_CHUNK_SIZE = 8192  # points that fit the processor's cache
_ROWS, _COLUMNS = np.triu_indices(4)  # A quadric is stored as these entries of its matrix, and then its area.


def decimate_mesh(vertices: FloatArray, faces: IntArray, vertex_components: IntArray) -> IntArray:
    """Return the (k, 3) faces of a coarser mesh, as indices into `vertices`. Every component keeps at least one face.

    Args:
        vertices: (n, 3) positions.
        faces: (m, 3) welded vertex indices.
        vertex_components: (n,) consecutive labels of the connected components, which are never merged.
    """
    coarse_faces = _remove_degenerate_faces(faces)
    if len(faces) > _MAX_UNCLUSTERED_FACE_COUNT:
        coarse_faces = _remove_degenerate_faces(_cluster_vertices(vertices, faces, vertex_components)[faces])
    used_indices, local_faces = compact_faces(coarse_faces)
    coarse_faces = used_indices[_collapse_edges(vertices[used_indices], local_faces)]

    face_components = vertex_components[faces[:, 0]]
    is_lost = np.isin(face_components, vertex_components[coarse_faces[:, 0]], invert=True, kind="table")
    lost_indices = np.flatnonzero(is_lost)[np.argsort(-compute_norms(compute_area_vectors(vertices, faces[is_lost])))]
    largest_indices = lost_indices[np.unique(face_components[lost_indices], return_index=True)[1]]
    return np.concatenate([coarse_faces, faces[largest_indices]])


def _cluster_vertices(vertices: FloatArray, faces: IntArray, vertex_components: IntArray) -> IntArray:
    """Return (n,) the vertex of least error in each vertex's grid cell and component. This bounds the later work."""
    cells = np.floor(vertices.clip(-2, 2) / _CLUSTER_CELL_SIZE).astype(np.int64)
    labels = np.unique(vertex_components * 2**33 + cells @ (2**22, 2**11, 1), return_inverse=True)[1]
    # The faces that survive the clustering surround each cell, so their planes suffice to find its edges and corners.
    rows = faces.compress(_compute_distinct_mask(labels.take(faces)), axis=0)
    quadrics = _sum_quadrics(
        vertices[rows[:, 0]], compute_area_vectors(vertices, rows), labels[rows.T], labels.max() + 1
    )
    is_used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return _find_minima(np.where(is_used, _measure_errors(quadrics, labels, vertices), np.inf), labels)[labels]


def _collapse_edges(vertices: FloatArray, faces: IntArray) -> IntArray:
    """Collapse edges until few remain that are within MAX_ERROR and MAX_COLLAPSE_LENGTH, and return the faces."""
    quadrics, rng = _compute_vertex_quadrics(vertices, faces), np.random.default_rng(0)
    is_movable = np.ones(len(vertices), bool)
    while len(faces):
        is_selected = _select_independent_vertices(faces, rng.random(len(vertices), np.float32) * is_movable)
        face_indices, corners = np.divmod(np.flatnonzero(is_selected.take(faces)), 3)
        # Each face around a selected vertex, starting from that vertex, offers its first edge as a collapse.
        fans = faces.take(3 * face_indices + (corners + np.arange(3)[:, None]) % 3).T
        starts, ends, _ = fans.T
        end_points = vertices.take(ends, axis=0)
        lengths = compute_norms(vertices.take(starts, axis=0) - end_points)
        costs = np.maximum(_measure_errors(quadrics, starts, end_points) / MAX_ERROR, lengths / MAX_COLLAPSE_LENGTH)
        # The noise gives a vertex another candidate after its collapse was rejected.
        best_edges = _find_minima(costs * rng.uniform(0.5, 1, len(costs)) + (costs > 1), starts)
        best_edges = best_edges[best_edges >= 0]
        is_movable[starts[best_edges]] = is_cheap = costs[best_edges] <= 1

        destinations = np.arange(len(vertices))
        destinations[starts[best_edges[is_cheap]]] = ends[best_edges[is_cheap]]
        rejected_indices = _find_tilting_vertices(vertices, fans, destinations)
        destinations[rejected_indices] = rejected_indices
        collapsed_indices = np.flatnonzero(destinations != np.arange(len(vertices)))
        for entries in quadrics:
            np.add.at(entries, destinations[collapsed_indices], entries[collapsed_indices])
        is_movable[collapsed_indices] = False
        face_count, faces = len(faces), _remove_degenerate_faces(destinations.take(faces))
        if face_count - len(faces) < _MIN_COLLAPSE_FRACTION * face_count:
            break
    return faces


def _select_independent_vertices(faces: IntArray, priorities: FloatArray) -> BoolArray:
    """Select vertices of positive priority, no two on one face, by rounds of Luby's algorithm."""
    corners, is_selected = np.ascontiguousarray(faces.T), np.zeros(len(priorities), bool)
    for _ in range(_LUBY_ROUND_COUNT):
        corner_priorities = priorities.take(corners)
        is_selected |= priorities > 0
        a, b, c = corner_priorities
        is_beaten = np.array([a <= np.maximum(b, c), b <= np.maximum(c, a), c <= np.maximum(a, b)])
        is_selected[corners[is_beaten & (corner_priorities > 0)]] = False
        priorities[corners.compress(is_selected.take(corners).any(axis=0), axis=1)] = 0
        corners = corners.compress(priorities.take(corners).any(axis=0), axis=1)
    return is_selected


def _find_tilting_vertices(vertices: FloatArray, fans: IntArray, destinations: IntArray) -> IntArray:
    """Return the first corner of each of the (k, 3) faces `fans` that a move to `destinations` turns too far."""
    moved_fans = destinations.take(fans)
    fans = fans.compress(_compute_distinct_mask(moved_fans) & (moved_fans[:, 0] != fans[:, 0]), axis=0)
    first, second, third, moved = (vertices.take(indices, axis=0) for indices in (*fans.T, destinations[fans[:, 0]]))
    before, after = (normalize_vectors(compute_cross_product(second - apex, third - apex)) for apex in (first, moved))
    min_cosines = np.where(np.abs(before).max(axis=1) > _ALIGNED_COSINE, _ALIGNED_COSINE, _MIN_NORMAL_COSINE)
    return fans[(compute_dot_products(before, after) < min_cosines) & before.any(axis=1), 0]


def _compute_vertex_quadrics(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Sum the planes of each vertex's faces, and planes perpendicular to its open edges, which keep the boundary."""
    area_vectors = compute_area_vectors(vertices, faces)
    face_indices, corners = np.nonzero(compute_boundary_mask(faces))
    edges = faces[face_indices, np.stack([corners, (corners + 1) % 3])]
    directions = vertices[edges[1]] - vertices[edges[0]]
    edge_vectors = compute_cross_product(directions / compute_norms(directions)[:, None], area_vectors[face_indices])
    face_quadrics = _sum_quadrics(vertices[faces[:, 0]], area_vectors, faces.T, len(vertices))
    return face_quadrics + _sum_quadrics(vertices[edges[0]], edge_vectors, edges, len(vertices))


def _sum_quadrics(points: FloatArray, area_vectors: FloatArray, labels: IntArray, label_count: int) -> FloatArray:
    """Sum the planes through (k, 3) `points` into (11, label_count) quadrics, each into its (j, k) `labels`."""
    areas = compute_norms(area_vectors) + 1e-30
    planes = [*area_vectors.T, -compute_dot_products(area_vectors, points)]
    entries = (planes[row] * planes[column] / areas for row, column in zip(_ROWS, _COLUMNS, strict=True))
    return np.array([sum(np.bincount(row, entry, label_count) for row in labels) for entry in chain(entries, [areas])])


def _measure_errors(quadrics: FloatArray, indices: IntArray, points: FloatArray) -> FloatArray:
    """Measure the (k,) RMS distances of (k, 3) `points` from the planes of the `quadrics` at (k,) `indices`."""
    squares = np.empty(len(points))
    for start in range(0, len(points), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        coordinates = [*np.ascontiguousarray(points[chunk].T), 1]
        squares[chunk] = sum(
            entries * coordinates[row] * (coordinates[column] * (1 + (row != column)))
            for entries, row, column in zip(quadrics.take(indices[chunk], axis=1), _ROWS, _COLUMNS, strict=False)
        )
    return np.sqrt(np.abs(squares) / (quadrics[-1, indices] + 1e-30))


def _find_minima(values: FloatArray, labels: IntArray) -> IntArray:
    """Return the index of the least of `values` for each label, or -1 for a label without values."""
    minima = np.full(labels.max(initial=-1) + 1, np.inf)
    np.minimum.at(minima, labels, values)
    indices, minimum_indices = np.full(len(minima), -1), np.flatnonzero(values == minima[labels])
    indices[labels[minimum_indices]] = minimum_indices
    return indices


def _compute_distinct_mask(faces: IntArray) -> BoolArray:
    first, second, third = faces.T
    return (first != second) & (second != third) & (third != first)


def _remove_degenerate_faces(faces: IntArray) -> IntArray:
    return faces.compress(_compute_distinct_mask(faces), axis=0)
