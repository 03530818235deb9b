"""Bridges boundary edges across the mirror plane, where surface is missing on both sides and cannot be copied."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.symmetry_copies import CopyBoundary, SymmetryCopies
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE, WeldedMesh, weld_vertices
from ladis_core.geometry.connectivity import label_face_components
from ladis_core.geometry.vectors import normalize_vectors

_NEAR_PLANE_DISTANCE = 0.04
_SURFACE_OFFSET = 0.002
_MIN_INWARD_COSINE = 0.02
_MIN_CROSSBAR_COSINE = 0.95  # between an edge of a face and the x axis
_MIN_OPENING_COSINE = 0.8  # the mean over a boundary loop that opens toward the plane
_MAX_JOINED_FRACTION = 0.25  # of the mirrored boundary's length, for two halves that count as disconnected


def bridge_open_edges(copies: SymmetryCopies, is_side_missing: bool) -> tuple[FloatArray, IntArray]:
    """Connect unmatched boundary edges of mirrored copies to their preimages, with a quad each.

    Args:
        copies: The faces that were mirrored about x = 0.
        is_side_missing: Whether the input lacks a whole side. Otherwise only faces that cross the plane are extended.

    Returns:
        The (k, 3, 3) new triangles, and the (k,) source face of each.
    """
    mesh = copies.welded_mesh
    boundary = copies.boundary
    segments = boundary.segments
    source_faces = copies.source_face_indices[boundary.triangle_indices]
    source_normals = mesh.normals[source_faces]
    edge_x = segments[..., 0].mean(axis=1)
    edge_vectors = segments[:, 1] - segments[:, 0]
    # The copies still have the winding of their sources, which the reflection has inverted.
    inward_cosines = normalize_vectors(np.cross(edge_vectors, source_normals * (-1, 1, 1)))[:, 0] * np.sign(edge_x)
    triangles = mesh.vertices[mesh.faces[source_faces]]
    crosses_plane = np.ptp(np.sign(triangles[..., 0].round(3)), axis=1) == 2
    # A long bridge from a diagonal member, such as a cross brace, would fill the space between it and its image.
    edge_cosines = abs(normalize_vectors(triangles - np.roll(triangles, 1, axis=1))[..., 0])
    crosses_plane &= (edge_cosines.max(axis=1) > _MIN_CROSSBAR_COSINE) | (abs(edge_x) < _NEAR_PLANE_DISTANCE)

    is_open = boundary.is_boundary_image & ~boundary.is_joined
    is_on_one_side = segments[:, 0, 0] * segments[:, 1, 0] > -EXACT_MATCH_TOLERANCE
    faces_other_half = (abs(edge_x) < _NEAR_PLANE_DISTANCE) | _compute_opening_mask(boundary, inward_cosines)
    bridge_mask = is_open & is_on_one_side & (abs(edge_x) > EXACT_MATCH_TOLERANCE)
    bridge_mask &= (inward_cosines > _MIN_INWARD_COSINE) & (crosses_plane | is_side_missing & faces_other_half)

    preimages = segments.mean(axis=1) * (-1, 1, 1)
    toward_plane = np.outer(np.sign(edge_x), (1, 0, 0))
    is_long_bridge = bridge_mask & ~crosses_plane & (abs(edge_x) > _NEAR_PLANE_DISTANCE)
    bridge_mask[is_long_bridge] = ~_compute_obstruction_mask(
        mesh, preimages[is_long_bridge], source_normals[is_long_bridge], toward_plane[is_long_bridge]
    )
    continuation_distances = mesh.project_along_normals(preimages + _SURFACE_OFFSET * toward_plane, source_normals)[0]
    bridge_mask &= np.isinf(continuation_distances) | crosses_plane

    starts, ends = segments[bridge_mask].swapaxes(0, 1)
    mirrored_starts = starts * (-1, 1, 1)
    mirrored_ends = ends * (-1, 1, 1)
    triangles = np.concatenate(
        [np.stack([ends, starts, mirrored_starts], axis=1), np.stack([ends, mirrored_starts, mirrored_ends], axis=1)]
    )
    return triangles, np.tile(source_faces[bridge_mask], 2)


def _compute_opening_mask(boundary: CopyBoundary, inward_cosines: FloatArray) -> BoolArray:
    """Mark the edges of loops that open toward the plane, if the two halves are otherwise disconnected."""
    edges = weld_vertices(boundary.segments.reshape(-1, 3)).reshape(-1, 2)
    loop_indices = label_face_components(edges[:, [0, 1, 1]])
    lengths = boundary.lengths
    inward_lengths = np.bincount(loop_indices, lengths * inward_cosines)
    is_opening = inward_lengths > _MIN_OPENING_COSINE * np.bincount(loop_indices, lengths)
    is_disconnected = lengths @ boundary.is_joined < _MAX_JOINED_FRACTION * lengths @ boundary.is_boundary_image
    return is_opening[loop_indices] & is_disconnected


def _compute_obstruction_mask(
    mesh: WeldedMesh, points: FloatArray, normals: FloatArray, directions: FloatArray
) -> BoolArray:
    """Mark the `points` whose ray to the plane is blocked on either side of the surface.

    Such a boundary is one that the artist left open because it is hidden.
    """
    is_obstructed = np.zeros(len(points), bool)
    for offset in (_SURFACE_OFFSET, -_SURFACE_OFFSET):
        ray_indices, _, _, hit_points = mesh.ray_caster.find_first_hits(points + offset * normals, directions)
        is_obstructed[ray_indices[hit_points[:, 0] * directions[ray_indices, 0] < 0]] = True
    return is_obstructed
