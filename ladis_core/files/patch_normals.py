"""Normals after a graft: transformed for retained and copied faces, and computed for generated faces."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from trimesh.triangles import cross

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import (
    AttributeInterpolation,
    find_shared_edges,
    get_next_corners,
    number_new_corners,
)
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.normals import estimate_seamless_jacobians, transform_normals
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import normalize_vectors

SHARP_ANGLE_THRESHOLD = np.radians(40)  # A ten-sided cylinder is smooth, and a 45° chamfer is sharp.
_WELD_DECIMALS = 9  # Of positions divided by the mesh's extent.
_DETERMINANT_TOLERANCE = 1e-12


def compute_patched_normals(source: MeshData, normals: FloatArray, graft: Graft) -> FloatArray:
    """Compute the normals of a patched mesh.

    Args:
        source: The mesh before the graft.
        normals: (k, 3) normals of `source`.
        graft: A graft with j new faces.

    Returns:
        (k + 3j, 3) array of the transformed `normals`, followed by the normal of each new corner.
    """
    interpolation = AttributeInterpolation.from_graft(graft, source.normal_indices)
    donor_lengths = interpolation.interpolate_values(np.linalg.norm(normals, axis=1, keepdims=True))
    donor_normals = normalize_vectors(interpolation.interpolate_values(normals)) * donor_lengths
    donor_points = AttributeInterpolation.from_graft(graft, source.faces).interpolate_values(source.vertices)
    corner_vertex_indices = number_new_corners(len(source.vertices), graft)
    corner_normal_indices = number_new_corners(len(normals), graft)

    # A copy is a deformation of its donor. Negating the donor of a mirrored copy makes that a proper rotation.
    signs = compute_winding_signs(graft).repeat(3)[:, None]
    old_vertices = np.r_[source.vertices, signs * donor_points]
    new_vertices = np.r_[graft.vertices[: len(source.vertices)], graft.vertices[graft.faces.ravel()]]
    faces = np.r_[source.faces[graft.kept], corner_vertex_indices[graft.is_copy]]
    normal_indices = np.r_[source.normal_indices[graft.kept], corner_normal_indices[graft.is_copy]]
    normals = np.r_[normals, signs * donor_normals]
    weld_positions = (new_vertices / (np.ptp(new_vertices, axis=0).max() or 1)).round(_WELD_DECIMALS)
    jacobians = estimate_seamless_jacobians(old_vertices, new_vertices, faces, normal_indices, normals, weld_positions)
    normals = transform_normals(normals, jacobians)

    generated_indices = corner_normal_indices[~graft.is_copy].ravel()
    if len(generated_indices):
        smooth_normals = compute_smooth_normals(graft.vertices, graft.faces[~graft.is_copy])
        # A zero normal means that the face is degenerate, or that its donor has no authored normals.
        valid_mask = smooth_normals.any(axis=1) & normals[generated_indices].any(axis=1)
        normals[generated_indices[valid_mask]] = smooth_normals[valid_mask]
    return normals


def compute_winding_signs(graft: Graft) -> FloatArray:
    """Return (j,) signs that are -1 for the new faces of `graft` whose winding is opposite to their donor's."""
    return np.where(np.linalg.det(graft.weights) < -_DETERMINANT_TOLERANCE, -1.0, 1.0)


def compute_smooth_normals(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Average face normals, weighted by area and corner angle, over each fan of corners between sharp edges.

    Args:
        vertices: (n, 3) positions.
        faces: (m, 3) vertex indices.

    Returns:
        (3m, 3) unit normals, one for each corner.
    """
    triangles = vertices[faces]
    area_vectors = cross(triangles)
    face_normals = normalize_vectors(area_vectors)
    half_edges, twins = find_shared_edges(faces)
    dihedral_cosines = (face_normals[half_edges // 3] * face_normals[twins // 3]).sum(axis=1)
    smooth_mask = dihedral_cosines > np.cos(SHARP_ANGLE_THRESHOLD)
    half_edges = half_edges[smooth_mask]
    twins = twins[smooth_mask]
    corner_pairs = np.r_[half_edges, get_next_corners(half_edges)], np.r_[get_next_corners(twins), twins]
    adjacency = sparse.csr_matrix((np.ones(2 * len(half_edges)), corner_pairs), (faces.size, faces.size))
    fan_count, fan_indices = connected_components(adjacency)

    next_directions = normalize_vectors(np.roll(triangles, -1, axis=1) - triangles)
    previous_directions = normalize_vectors(np.roll(triangles, 1, axis=1) - triangles)
    corner_angles = np.arccos((next_directions * previous_directions).sum(axis=2).clip(-1, 1))
    normal_sums = np.zeros((fan_count, 3))
    np.add.at(normal_sums, fan_indices, (corner_angles[..., None] * area_vectors[:, None]).reshape(-1, 3))
    return normalize_vectors(normal_sums)[fan_indices]
