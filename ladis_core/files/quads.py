"""Greedily pair triangles into convex quads."""

import numpy as np
from trimesh.triangles import cross

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import find_shared_edges, get_next_corners
from ladis_core.geometry.vectors import normalize_vectors

_MIN_EXTERIOR_ANGLE_SINE = np.sin(np.radians(2))  # Below this, three of the quad's corners are nearly collinear.


def pair_triangles(
    triangles: FloatArray, wedge_labels: IntArray, group_labels: IntArray, max_fold_angles: FloatArray
) -> IntArray:
    """Select disjoint pairs of adjacent triangles that form convex quads, the most rectangular first.

    Args:
        triangles: (m, 3, 3) corner positions.
        wedge_labels: (m, 3) labels that are equal for corners that can be merged.
        group_labels: (m,) labels that must be equal within a pair.
        max_fold_angles: (m,) limit on the angle between the normals of a pair, in radians.

    Returns:
        (q, 4) corner indices 3t + c. Each quad starts on its diagonal, so fan triangulation restores the pair.
    """
    half_edges, twins = find_shared_edges(wedge_labels)
    first_faces = half_edges // 3
    second_faces = twins // 3
    quads = np.c_[get_next_corners(half_edges), get_next_corners(half_edges, 2), half_edges, get_next_corners(twins, 2)]
    outlines = triangles.reshape(-1, 3)[quads]
    face_normals = normalize_vectors(cross(triangles))
    quad_normals = normalize_vectors(face_normals[first_faces] + face_normals[second_faces])
    edge_directions = normalize_vectors(np.roll(outlines, -1, axis=1) - outlines)
    corner_normals = np.cross(edge_directions, np.roll(edge_directions, -1, axis=1))
    exterior_sines = (corner_normals * quad_normals[:, None]).sum(axis=2)
    fold_cosines = (face_normals[first_faces] * face_normals[second_faces]).sum(axis=1)
    candidates = np.flatnonzero(
        (fold_cosines > np.cos(max_fold_angles[first_faces]))
        & (exterior_sines > _MIN_EXTERIOR_ANGLE_SINE).all(axis=1)
        & (group_labels[first_faces] == group_labels[second_faces])
    )
    candidates = candidates[np.argsort(-exterior_sines[candidates].sum(axis=1), kind="stable")]

    selected_indices = []
    paired_faces: set[int] = set()
    face_pairs = np.c_[first_faces, second_faces][candidates]
    for quad_index, face_pair in zip(candidates.tolist(), face_pairs.tolist(), strict=True):
        if paired_faces.isdisjoint(face_pair):
            paired_faces.update(face_pair)
            selected_indices.append(quad_index)
    return quads[sorted(selected_indices)]
