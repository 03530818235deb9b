"""Stitches copied faces to the boundary of a mesh, so that the two share their vertices."""

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import points_to_barycentric

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.symmetry_copies import SymmetryCopies
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE, WeldedMesh, weld_vertices
from ladis_core.geometry.connectivity import compute_boundary_mask
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import project_onto_segments

_MIN_BARYCENTRIC_WEIGHT = -1.2  # Attributes are extrapolated as far as the other triangle of a quad.


def stitch_copies(copies: SymmetryCopies, bridge_triangles: FloatArray, bridge_source_faces: IntArray) -> Graft:
    """Weld new triangles to each other and to the boundary, and remove the T-junctions.

    Args:
        copies: The copied faces and their mesh.
        bridge_triangles: (k, 3, 3) further triangles, with the winding of the copies.
        bridge_source_faces: (k,) the faces that supply their attributes.

    Returns:
        A graft on the mesh of `copies` that keeps all of its faces.
    """
    mesh = copies.welded_mesh
    tolerance = copies.symmetry_tolerance
    corners = np.concatenate([copies.triangles, bridge_triangles]).reshape(-1, 3)
    source_faces = np.r_[copies.source_face_indices, bridge_source_faces]
    is_vertex_copy = np.r_[
        copies.barycentric_weights.max(axis=2).ravel() == 1, np.zeros(3 * len(bridge_triangles), bool)
    ]
    faces = weld_vertices(corners).reshape(-1, 3)

    vertices = np.concatenate([mesh.vertices, corners])
    vertex_indices = len(mesh.vertices) + np.arange(len(corners))
    if len(mesh.boundary_edges):
        edge_mask = compute_boundary_mask(faces)
        border_corners = np.unique(np.r_[faces[edge_mask], np.roll(faces, -1, axis=1)[edge_mask]])
        snap_targets = _find_snap_targets(mesh, corners[border_corners], is_vertex_copy[border_corners], tolerance)
        vertex_indices[border_corners] = np.where(snap_targets < 0, vertex_indices[border_corners], snap_targets)
    faces = vertex_indices[faces]
    has_distinct_corners = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    faces = faces[has_distinct_corners]
    source_faces = source_faces[has_distinct_corners]

    for _ in range(3):  # Each edge of a face becomes its first edge once.
        faces, parent_indices = _split_t_junctions(mesh, vertices, np.roll(faces, 1, axis=1), tolerance)
        source_faces = source_faces[parent_indices]
    if np.linalg.det(copies.symmetry.linear) < 0:
        faces = faces[:, ::-1]

    preimages = copies.symmetry.inverse(vertices[faces])
    weights = _compute_barycentric_weights(mesh.vertices[mesh.faces[source_faces]], preimages)
    used_indices = np.union1d(np.arange(len(mesh.vertices)), faces)
    return Graft(
        vertices=vertices[used_indices],
        kept=np.ones(len(mesh.faces), bool),
        faces=np.searchsorted(used_indices, faces),
        donors=source_faces,
        weights=weights,
        is_copy=np.ones(len(faces), bool),
    )


def _find_snap_targets(mesh: WeldedMesh, points: FloatArray, is_vertex_copy: BoolArray, tolerance: float) -> IntArray:
    """Return the boundary vertex to which each point snaps, or -1. A point from a split face may slide any distance."""
    edge_distances, edge_indices = mesh.find_nearest_boundary_edges(points)
    endpoint_distances = np.linalg.norm(mesh.boundary_segments[edge_indices] - points[:, None], axis=2)
    can_snap = (edge_distances < tolerance) & (~is_vertex_copy | (endpoint_distances.min(axis=1) < 2 * tolerance))
    return np.where(can_snap, mesh.boundary_edges[edge_indices, endpoint_distances.argmin(axis=1)], -1)


def _split_t_junctions(
    mesh: WeldedMesh, vertices: FloatArray, faces: IntArray, tolerance: float
) -> tuple[IntArray, IntArray]:
    """Split each face into a fan at the boundary vertices on its first edge. Return the faces and their parents."""
    edge_key_weights = (len(vertices), 1)
    first_edges = faces[:, :2]
    is_matched = np.isin(
        np.sort(first_edges, axis=1) @ edge_key_weights, np.sort(mesh.boundary_edges, axis=1) @ edge_key_weights
    )
    is_snapped = (first_edges < len(mesh.vertices)).all(axis=1)
    open_indices = np.flatnonzero(is_snapped & compute_boundary_mask(faces)[:, 0] & ~is_matched)
    segments = vertices[first_edges[open_indices]]
    half_lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) / 2
    boundary_vertices = np.unique(mesh.boundary_edges)
    neighbor_lists = KDTree(vertices[boundary_vertices]).query_ball_point(segments.mean(axis=1), half_lengths)

    fans = []
    for index, (start, end, apex) in enumerate(faces[open_indices]):
        nearby_vertices = np.setdiff1d(boundary_vertices[neighbor_lists[index]], (start, end, apex))
        distances, parameters = project_onto_segments(vertices[nearby_vertices], segments[index])
        is_on_edge = distances < max(EXACT_MATCH_TOLERANCE, min(tolerance, half_lengths[index] / 3))
        path = [start, *nearby_vertices[is_on_edge][np.argsort(parameters[is_on_edge])], end]
        fans.append(np.column_stack([path[:-1], path[1:], np.full(len(path) - 1, apex)]))
    fan_sizes = np.array([len(fan) for fan in fans], int)
    unsplit_indices = np.delete(np.arange(len(faces)), open_indices)
    return np.concatenate([faces[unsplit_indices], *fans]), np.r_[unsplit_indices, open_indices.repeat(fan_sizes)]


def _compute_barycentric_weights(triangles: FloatArray, corners: FloatArray) -> FloatArray:
    """Return the (k, 3, 3) coordinates of (k, 3, 3) `corners` in `triangles`. Distant ones are clamped to an edge."""
    with np.errstate(all="ignore"):
        weights = points_to_barycentric(triangles.repeat(3, axis=0), corners.reshape(-1, 3), "cross")
    weights = np.nan_to_num(weights, nan=1 / 3, posinf=1, neginf=0)
    is_distant = weights.min(axis=1) < _MIN_BARYCENTRIC_WEIGHT
    weights[is_distant] = weights[is_distant].clip(1e-9, 1)
    return (weights / weights.sum(axis=1, keepdims=True)).reshape(-1, 3, 3)
