"""Evidence for the mirror plane from a planar cut: the correct plane closes the cut without a gap or a crease."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE, WeldedMesh
from ladis_core.geometry.vectors import compute_dot_products

_MAX_PROBE_COUNT = 100
_CUT_TOLERANCE = 2 * EXACT_MATCH_TOLERANCE
_MIN_CUT_FRACTION = 0.1  # of the boundary samples
# Distances between two unit normals.
_CREASE_THRESHOLD = 0.2
_COPLANAR_TOLERANCE = 0.004


def find_cut_offsets(mesh: WeldedMesh) -> list[float]:
    """Return those of the minimum and maximum x of `mesh` at which a significant part of its boundary lies."""
    corner_x = mesh.compute_triangles()[..., 0]
    boundary_x = mesh.boundary_samples.points[:, 0]
    return [
        offset
        for offset in (corner_x.min(), corner_x.max())
        if (abs(boundary_x - offset) < _CUT_TOLERANCE).sum() > _MIN_CUT_FRACTION * len(boundary_x)
    ]


def has_cut_evidence(mesh: WeldedMesh) -> bool:
    """Return whether `mesh` has a planar cap at its minimum or maximum x, or an exposed boundary."""
    corner_x = mesh.compute_triangles()[..., 0]
    has_cap = any(
        (abs(corner_x - offset) < EXACT_MATCH_TOLERANCE).all(axis=1).any()
        for offset in (corner_x.min(), corner_x.max())
    )
    return has_cap or mesh.has_exposed_boundary()


def score_cut_continuity(mesh: WeldedMesh, plane_offsets: FloatArray) -> FloatArray:
    """Score each of (k,) `plane_offsets`: from -1 if mirroring leaves the cut of `mesh` open or creased, to 0.5.

    All scores are 0 if there is no planar cut.
    """
    cut_offsets = find_cut_offsets(mesh)
    if not cut_offsets:
        return np.zeros(len(plane_offsets))
    boundary = mesh.boundary_samples
    probe_indices = np.flatnonzero(abs(boundary.points[:, 0] - cut_offsets[0]) < _CUT_TOLERANCE)
    probe_indices = probe_indices[:: 1 + len(probe_indices) // _MAX_PROBE_COUNT]
    edge_indices = boundary.edge_indices[probe_indices]
    points = boundary.points[probe_indices] - _CUT_TOLERANCE * mesh.boundary_normals[edge_indices]
    normals = mesh.normals[mesh.boundary_face_indices[edge_indices]]

    mirrored_points = points * (-1, 1, 1) + np.outer(2 * plane_offsets, (1, 0, 0))[:, None]
    mirrored_normals = np.tile(normals * (-1, 1, 1), (len(plane_offsets), 1))
    signed_distances, hit_faces = mesh.project_along_normals(mirrored_points.reshape(-1, 3), mirrored_normals)
    hit_normals = mesh.normals[hit_faces]
    hit_normals = hit_normals * np.sign(compute_dot_products(hit_normals, mirrored_normals))[:, None]
    normal_errors = np.linalg.norm(hit_normals - mirrored_normals, axis=1).reshape(len(plane_offsets), -1)
    distances = abs(signed_distances).reshape(len(plane_offsets), -1)
    # A mirror in the plane of the cut joins each face to its own image.
    is_at_cut = abs(plane_offsets - cut_offsets[0]) < 2 * _CUT_TOLERANCE
    distances[is_at_cut] = 0
    normal_errors[is_at_cut] = 2 * abs(normals[:, 0])

    is_exact = (distances < EXACT_MATCH_TOLERANCE) & (normal_errors < _COPLANAR_TOLERANCE)
    penalties = np.where(np.isinf(distances), 1, np.minimum(normal_errors / _CREASE_THRESHOLD, 1))
    return (is_exact / 2 - penalties).mean(axis=1)
