"""Recover the rotation or reflection of the geometry that a graft copied."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.patch_normals import compute_winding_signs
from ladis_core.geometry.graft import Graft


def fit_copy_rotations(graft: Graft, donor_points: FloatArray, source_vertex_count: int) -> tuple[IntArray, FloatArray]:
    """Fit an orthogonal matrix R to each connected component of copied faces (orthogonal Procrustes).

    R minimizes Σ ‖R p - q‖² over the corners of the component, where p and q are the offsets of a corner from its
    face's centroid in the donor and in the copy. det R is -1 for a mirrored component and 1 otherwise.

    Args:
        graft: A graft with j new faces.
        donor_points: (3j, 3) position of each new corner within its donor face.
        source_vertex_count: The number of vertices in the graft's source.

    Returns:
        The (j,) component index of each new face, and (component_count, 3, 3) matrices. Component 0 has the identity.
        It contains the generated faces, and unmirrored copies that share a vertex with the source, as subdivisions do.
    """
    mirrored_mask = compute_winding_signs(graft) < 0
    # Two graph nodes per vertex keep a mirrored copy separate from the geometry that it is welded to.
    node_count = 2 * len(graft.vertices)
    corner_nodes = 2 * graft.faces + mirrored_mask[:, None]
    edges = corner_nodes[graft.is_copy][:, [0, 1, 0, 2]].reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(node_count, node_count))
    _, node_labels = connected_components(graph, directed=False)
    face_labels = node_labels[corner_nodes[:, 0]]
    rotated_mask = graft.is_copy & ~np.isin(face_labels, node_labels[: 2 * source_vertex_count : 2])
    component_indices = np.unique(np.r_[-1, np.where(rotated_mask, face_labels, -1)], return_inverse=True)[1][1:]
    component_count = component_indices.max(initial=0) + 1

    donor_offsets = _center_triangles(donor_points.reshape(-1, 3, 3))
    copy_offsets = _center_triangles(graft.vertices[graft.faces])
    covariances = np.zeros((component_count, 3, 3))
    np.add.at(covariances, component_indices, copy_offsets.swapaxes(1, 2) @ donor_offsets)
    determinants = np.ones(component_count)
    determinants[component_indices[mirrored_mask]] = -1
    left_vectors, _, right_vectors = np.linalg.svd(covariances)
    left_vectors[:, :, 2] *= (determinants * np.sign(np.linalg.det(left_vectors @ right_vectors)))[:, None]
    rotations = left_vectors @ right_vectors
    rotations[0] = np.eye(3)
    return component_indices, rotations


def _center_triangles(triangles: FloatArray) -> FloatArray:
    return triangles - triangles.mean(axis=1, keepdims=True)
