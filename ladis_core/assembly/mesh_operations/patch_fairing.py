"""Replaces a cap in a smooth surface by a patch that continues that surface.

The patch also replaces a band around the cap, which holds the fillet that blended into the removed part. Its vertices
minimize the thin-plate energy ∫ |Δx|² dA with all others fixed, so it meets them with a continuous tangent plane.
Lengths are relative to the object's longest side.
"""

from dataclasses import replace

import igl
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.submesh import (
    EDGE_CORNERS,
    find_coincident_vertices,
    select_near_faces,
    select_new_faces,
)
from ladis_core.geometry.connectivity import compute_boundary_mask, label_face_components
from ladis_core.geometry.face_partition import find_adjacent_faces
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors

_MIN_CAP_WIDTH = 0.012
_MAX_CAP_ELONGATION = 40  # perimeter over width; the edge of a thin shell would shrink, so it keeps its rounded cap
_BAND_WIDTH_RANGE = (0.025, 0.055)
_COLLAPSED_AREA_RATIO = 0.15  # of a face of the band after the solve to before it
_MAX_COLLAPSED_FRACTION = 0.07  # of the band; more is a neck that has pinched off
_MAX_EDGE_LENGTH = 0.06  # Moving an end of a longer edge would tilt a large face.
_MAX_SMOOTH_ANGLE = np.radians(50)
_MIN_SMOOTH_RADIUS = 0.005
_MAX_SHARP_FRACTION = 0.5
_CAP_EDGE_LENGTH_RANGE = (0.012, 0.04)
_MAX_REFINEMENT_COUNT = 6
_SOLVE_COUNT = 2  # Each solve takes its Laplacian from the previous result, which flattens the fillet further.
_MOLLIFICATION = 1e-6  # is added to every edge length, so that no triangle is degenerate


def fair_caps(graft: Graft, source_faces: IntArray) -> Graft:
    """Return the removal `graft` with a faired patch for each cap that lies in a smooth, finely tessellated surface."""
    cap_faces = graft.faces[~graft.is_copy]
    if not len(cap_faces):
        return graft
    labels = label_face_components(cap_faces)
    for label in np.unique(labels):
        graft = _fair_cap(graft, source_faces, cap_faces[labels == label])
    return graft


def _fair_cap(graft: Graft, source_faces: IntArray, cap_faces: IntArray) -> Graft:
    """Return `graft` with its (k, 3) `cap_faces` faired, or unchanged if the surface around them is not smooth."""
    perimeter = igl.edge_lengths(graft.vertices, cap_faces)[:, [2, 0, 1]][compute_boundary_mask(cap_faces)].sum()
    cap_width = compute_norms(compute_area_vectors(graft.vertices, cap_faces)).sum() / max(perimeter, 1e-9)
    if cap_width < max(_MIN_CAP_WIDTH, perimeter / _MAX_CAP_ELONGATION):
        return graft
    band_width = float(np.clip(cap_width, *_BAND_WIDTH_RANGE))
    result_faces, kept_count = graft.get_result_faces(source_faces), graft.kept.sum()
    margin = band_width + 2 * _MAX_EDGE_LENGTH
    face_indices = np.flatnonzero(
        select_near_faces(graft.vertices, result_faces, graft.vertices[cap_faces.ravel()], margin)
    )
    vertex_indices, faces = np.unique(result_faces[face_indices], return_inverse=True)
    vertices, faces = graft.vertices[vertex_indices], faces.reshape(-1, 3)
    is_generated = np.append(np.zeros(kept_count, bool), ~graft.is_copy)[face_indices]
    is_cap = is_generated & np.isin(vertex_indices, cap_faces)[faces].all(axis=1)
    faces = find_coincident_vertices(vertices)[faces]

    is_free = _select_free_vertices(vertices, faces, is_cap, band_width)
    if not is_free.any() or not igl.is_edge_manifold(faces[is_cap])[0]:  # libigl's flips need a manifold.
        return graft
    is_patch = is_cap | is_free[faces].any(axis=1)
    band_faces = faces[is_patch & ~is_cap]
    edge_length = np.clip(1.5 * igl.edge_lengths(vertices, band_faces).mean(), *_CAP_EDGE_LENGTH_RANGE)
    vertices, refined_faces = _refine_cap(vertices, faces[is_cap], float(edge_length))
    is_free = np.append(is_free, np.ones(len(vertices) - len(is_free), bool))
    patch_faces = np.concatenate([band_faces, refined_faces])
    support_faces = faces[~is_patch & np.isin(faces, patch_faces).any(axis=1)]
    band_areas = igl.doublearea(vertices, band_faces)
    vertices = _minimize_bending(vertices, np.concatenate([patch_faces, support_faces]), is_free)
    is_intact = igl.doublearea(vertices, band_faces) > _COLLAPSED_AREA_RATIO * band_areas
    if not np.isfinite(vertices).all() or band_areas @ ~is_intact > _MAX_COLLAPSED_FRACTION * band_areas.sum():
        return graft

    graft_indices = np.append(vertex_indices, np.zeros(len(vertices) - len(vertex_indices), int))
    graft_indices[faces[~is_patch]] = result_faces[face_indices[~is_patch]]
    graft_indices[is_free] = len(graft.vertices) + np.arange(is_free.sum())
    cap_row = np.full(len(patch_faces), face_indices[is_cap][0] - kept_count)
    is_retained = ~np.isin(np.arange(len(result_faces)), face_indices[is_patch])
    kept = graft.kept.copy()
    kept[graft.kept] = is_retained[:kept_count]
    rows = np.append(np.flatnonzero(is_retained[kept_count:]), cap_row)
    return replace(
        select_new_faces(graft, rows),
        vertices=np.concatenate([graft.vertices, vertices[is_free]]),
        kept=kept,
        faces=np.concatenate([graft.faces[is_retained[kept_count:]], graft_indices[patch_faces]]),
    )


def _select_free_vertices(vertices: FloatArray, faces: IntArray, is_cap: BoolArray, band_width: float) -> BoolArray:
    """Select the vertices of the cap, and those within `band_width` of it. None if its rim is not smooth."""
    count, wall_faces = len(vertices), faces[~is_cap]
    edges = wall_faces[:, EDGE_CORNERS].reshape(-1, 2)
    lengths = compute_norms(np.subtract(*vertices[edges.T]))
    is_fixed = np.zeros(count, bool)
    is_fixed[edges[lengths > _MAX_EDGE_LENGTH]] = True
    is_fixed[faces[compute_boundary_mask(faces)]] = True
    rim_indices = np.intersect1d(faces[is_cap], wall_faces)
    if not len(rim_indices) or is_fixed[rim_indices].any():  # A fixed vertex on the rim would become a spike.
        return np.zeros(count, bool)
    graph = csr_array((lengths, edges.T), (count, count))
    is_free = dijkstra(graph, directed=False, indices=rim_indices, limit=band_width, min_only=True) < np.inf
    is_free[faces[is_cap]] = True
    return np.asarray(is_free & ~is_fixed & _is_smooth(vertices, wall_faces[is_free[wall_faces].all(axis=1)]))


def _is_smooth(vertices: FloatArray, faces: IntArray) -> bool:
    """Return whether little of the total curvature of `faces` is in creases or tight bevels."""
    face_pairs, edges = find_adjacent_faces(faces, len(vertices))
    normals = normalize_vectors(compute_area_vectors(vertices, faces))
    angles = np.arccos(np.abs(compute_dot_products(*normals[face_pairs.T])).clip(max=1))
    spacings = compute_norms(np.subtract(*vertices[faces].mean(axis=1)[face_pairs.T]))
    curvatures = angles * compute_norms(np.subtract(*vertices[edges.T]))
    is_sharp = (angles > _MAX_SMOOTH_ANGLE) | (spacings < _MIN_SMOOTH_RADIUS * angles)
    return bool(curvatures @ is_sharp < _MAX_SHARP_FRACTION * curvatures.sum())


def _refine_cap(vertices: FloatArray, faces: IntArray, edge_length: float) -> tuple[FloatArray, IntArray]:
    """Refine the cap `faces` to about `edge_length`, by centroid splits and Delaunay flips (Liepa, 2003)."""
    for _ in range(_MAX_REFINEMENT_COUNT):
        is_large = igl.doublearea(vertices, faces) > 1.5 * edge_length**2
        centroid_indices = len(vertices) + np.arange(is_large.sum())
        fans = np.column_stack([faces[is_large][:, EDGE_CORNERS].reshape(-1, 2), centroid_indices.repeat(3)])
        vertices = np.concatenate([vertices, vertices[faces[is_large]].mean(axis=1)])
        faces = np.concatenate([faces[~is_large], fans])
        flipped = igl.intrinsic_delaunay_triangulation(igl.edge_lengths(vertices, faces) + _MOLLIFICATION, faces)[1]
        # On a curved cap, an intrinsic flip may connect a vertex to itself, or duplicate an edge.
        if np.diff(np.sort(flipped)).all() and igl.is_edge_manifold(flipped)[0]:
            faces = flipped
        if not is_large.any():
            break
    return vertices, faces


def _minimize_bending(vertices: FloatArray, faces: IntArray, is_free: BoolArray) -> FloatArray:
    """Return `vertices`, with those of the mask `is_free` at the solution of Δ²x = 0 on `faces`."""
    indices, faces = np.unique(faces, return_inverse=True)
    faces, is_free, points = faces.reshape(-1, 3), is_free[indices], vertices[indices]
    for _ in range(_SOLVE_COUNT):
        lengths = igl.edge_lengths(points, faces) + _MOLLIFICATION
        laplacian = igl.cotmatrix_intrinsic(lengths, faces)
        masses = igl.massmatrix_intrinsic(lengths, faces, igl.MASSMATRIX_TYPE_BARYCENTRIC)
        rows = csr_array(igl.harmonic_integrated_from_laplacian_and_mass(laplacian, masses, 2))[is_free]
        points[is_free] = spsolve(rows[:, is_free], -rows[:, ~is_free] @ points[~is_free])
    result = vertices.copy()
    result[indices] = points
    return result
