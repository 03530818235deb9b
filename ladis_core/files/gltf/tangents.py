"""Compute tangents for triangles whose UVs are interpolated within donor triangles."""

import numpy as np
from trimesh.triangles import area

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.normals import estimate_jacobians, transform_tangents
from ladis_core.geometry.vectors import normalize_vectors

_MIN_TANGENT_LENGTH = 1e-6  # Below this, a unit tangent is treated as parallel to its normal.


def compute_patched_tangents(
    donor_tangents: FloatArray,
    donor_points: FloatArray,
    vertices: FloatArray,
    faces: IntArray,
    normals: FloatArray | None,
) -> FloatArray:
    """Transform the donors' tangents to the patched faces, and average them at each vertex by area.

    Args:
        donor_tangents: (3m, 4) tangent of each corner within its donor face.
        donor_points: (3m, 3) position of each corner within its donor face.
        vertices: (n, 3) patched positions.
        faces: (m, 3) patched faces.
        normals: (n, 3) vertex normals, if any.

    Returns:
        (n, 3) unit tangents that are perpendicular to `normals`.
    """
    corner_indices = np.arange(faces.size).reshape(-1, 3)
    corner_faces = np.arange(len(faces)).repeat(3)
    jacobians = estimate_jacobians(donor_points, vertices[faces.ravel()], corner_indices, corner_faces, len(faces))
    corner_tangents = transform_tangents(donor_tangents, jacobians[corner_faces])[:, :3]
    tangent_sums = np.zeros_like(vertices)
    np.add.at(tangent_sums, faces.ravel(), corner_tangents * area(vertices[faces])[corner_faces, None])
    normals = np.zeros_like(vertices) if normals is None else normalize_vectors(normals)
    tangents = _project_to_tangent_planes(normalize_vectors(tangent_sums), normals)
    fallback_tangents = _project_to_tangent_planes(np.eye(3)[np.abs(normals).argmin(axis=1)], normals)
    valid_mask = np.linalg.norm(tangents, axis=1, keepdims=True) > _MIN_TANGENT_LENGTH
    return normalize_vectors(np.where(valid_mask, tangents, fallback_tangents))


def _project_to_tangent_planes(vectors: FloatArray, normals: FloatArray) -> FloatArray:
    return vectors - normals * (vectors * normals).sum(axis=1, keepdims=True)
