"""Per-face vector arithmetic. It operates on coordinate columns, where numpy is several times faster than on rows."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray

_CHUNK_FACE_COUNT = 8192  # fits in the CPU cache


def compute_cross_product(first: FloatArray, second: FloatArray) -> FloatArray:
    """Compute `np.cross(first, second)` for (3,) or (n, 3) arrays, without its overhead."""
    ux, uy, uz = first.T
    vx, vy, vz = second.T
    return np.array([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx]).T


def compute_area_vectors(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Compute the (m, 3) normals of the (m, 3) `faces`, each with a length of twice the face's area."""
    columns = np.ascontiguousarray(vertices.T)
    area_vectors = np.empty((3, len(faces)), columns.dtype)
    for start in range(0, len(faces), _CHUNK_FACE_COUNT):
        chunk = slice(start, start + _CHUNK_FACE_COUNT)
        a, b, c = (columns.take(corner_indices, axis=1) for corner_indices in np.ascontiguousarray(faces[chunk].T))
        area_vectors[:, chunk] = compute_cross_product((b - a).T, (c - a).T).T
    return area_vectors.T


def compute_norms(vectors: FloatArray) -> FloatArray:
    """Compute the (n,) lengths of (n, 3) `vectors`, without a temporary array of squares."""
    return np.sqrt(np.einsum("nd,nd->n", vectors, vectors))


def compute_gradient_coefficients(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Compute the (m, 3, 3) derivatives along x, y and z of each corner's linear basis function; 0 without area."""
    corners, area_vectors = vertices[faces], compute_area_vectors(vertices, faces)
    opposite_edges = np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)
    gradients = [compute_cross_product(area_vectors, edges) for edges in opposite_edges.swapaxes(0, 1)]
    return np.stack(gradients, axis=2) / (compute_norms(area_vectors)[:, None, None] ** 2 + 1e-30)


def find_used_vertices(faces: IntArray) -> IntArray:
    """Return the vertex indices that `faces` references, in ascending order."""
    return np.flatnonzero(np.bincount(faces.ravel()))


def compact_faces(faces: IntArray) -> tuple[IntArray, IntArray]:
    """Return `find_used_vertices`, and `faces` as indices into those. The cost depends on their range of indices."""
    first_index = faces.min(initial=faces.max(initial=0))
    offsets = faces - first_index
    is_used = np.bincount(offsets.ravel()) > 0
    local_faces = offsets if is_used.all() else (is_used.cumsum() - 1).take(offsets)
    return first_index + np.flatnonzero(is_used), local_faces
