"""Conforming subdivision of selected edges at their midpoints."""

import numpy as np
from scipy import sparse

from ladis_core.array_types import BoolArray, IntArray

# The child triangles for each pattern of split edges. Index i < 3 is a corner, and i + 3 is the midpoint of the edge
# that starts at it.
_SPLIT_TEMPLATES = {
    (0, 0, 0): [(0, 1, 2)],
    (1, 0, 0): [(0, 3, 2), (3, 1, 2)],
    (1, 1, 0): [(3, 1, 4), (0, 3, 4), (0, 4, 2)],
    (1, 1, 1): [(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)],
}


def split_edges(
    faces: IntArray, split_mask: BoolArray, vertex_count: int
) -> tuple[sparse.csr_array, IntArray, IntArray]:
    """Insert a vertex at the midpoint of each selected edge.

    Args:
        faces: (m, 3) vertex indices.
        split_mask: (m, 3) selects the edge from each corner to the next.
        vertex_count: The number of vertices before the split.

    Returns:
        The (vertex_count + k, vertex_count) matrix that interpolates the new vertices, of which the old are a prefix;
        the new faces; and the ascending index into `faces` of each one's parent.
    """
    half_edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=2)[split_mask]
    edges, edge_indices = np.unique(np.sort(half_edges, axis=1), axis=0, return_inverse=True)
    midpoint_indices = np.zeros_like(faces)
    midpoint_indices[split_mask] = vertex_count + edge_indices.ravel()
    midpoint_matrix = sparse.csr_array(
        (np.full(edges.size, 0.5), edges.ravel(), np.arange(0, edges.size + 1, 2)), (len(edges), vertex_count)
    )
    interpolation_matrix = sparse.vstack([sparse.eye_array(vertex_count), midpoint_matrix], format="csr")

    child_faces = []
    parent_indices = []
    for pattern, template in _SPLIT_TEMPLATES.items():
        for shift in range(3 if len(set(pattern)) > 1 else 1):
            face_indices = np.flatnonzero((np.roll(split_mask, -shift, axis=1) == pattern).all(axis=1))
            nodes = np.hstack([np.roll(table[face_indices], -shift, axis=1) for table in (faces, midpoint_indices)])
            child_faces.append(nodes[:, template].reshape(-1, 3))
            parent_indices.append(face_indices.repeat(len(template)))
    order = np.argsort(np.concatenate(parent_indices), kind="stable")
    return interpolation_matrix, np.concatenate(child_faces)[order], np.concatenate(parent_indices)[order]
