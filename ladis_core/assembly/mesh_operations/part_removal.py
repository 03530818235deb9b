"""Removes a part from a mesh and caps the holes. Lengths are relative to the object's longest side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.mesh_operations.contacts import select_enclosed_points
from ladis_core.assembly.mesh_operations.cut_quality import is_cut_jagged
from ladis_core.assembly.mesh_operations.graph_cut import select_part_faces
from ladis_core.assembly.mesh_operations.hole_filling import compute_cap_weights, find_holes
from ladis_core.assembly.mesh_operations.mesh_cut import MeshCut
from ladis_core.assembly.mesh_operations.patch_fairing import fair_caps
from ladis_core.assembly.mesh_operations.polygon_triangulation import triangulate_polygon
from ladis_core.assembly.mesh_operations.section_caps import create_section_cap
from ladis_core.assembly.mesh_operations.stub_trimming import trim_stubs
from ladis_core.assembly.mesh_operations.submesh import Submesh, compute_plane_distances, create_plane
from ladis_core.assembly.mesh_operations.support_graph import SupportGraph
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.geometry.vectors import compute_dot_products

_NEUTRAL_VOTE = -0.03
_MIN_END_FRACTION = 0.8  # of the samples of a region beyond the slicing plane that belong to the part
_MIN_END_MARGIN = 1  # in samples above that fraction
_MIN_CLIPPED_SAMPLE_COUNT = 3  # of the part, on a connected component that is clipped
_MIN_CLIPPED_FRACTION = 0.3  # of the samples of a region inside the planes that belong to the part
_MIN_WHOLE_FRACTION = 0.75  # of the samples of a component, such as a cushion, that is removed instead of clipped
_MAX_FRAGMENT_FRACTION = 0.04  # of the samples; a smaller fragment that the removal detaches is removed too
_MAX_TRIM_FRACTION = 0.012  # of the samples
_MAX_BRACKET_FRACTION = 0.025  # of the samples
_REMNANT_MARGIN = 1  # in samples; what remains of a cut member may be too small to have any
_MAX_COVERED_DISTANCE = 0.014


@dataclass(frozen=True, eq=False)
class PartRemoval:
    """The result of a removal, in the object's canonical frame."""

    graft: Graft
    removed_submesh: Submesh
    removed_mask: BoolArray  # (n,) the samples on removed faces
    unsupported_mask: BoolArray  # (n,) the retained samples that are no longer connected to the object
    is_jagged: bool  # whether the cut leaves a jagged rim


def remove_part(
    encoding: Encoding,
    removal_mask: BoolArray,
    cut_height: float | None = None,
    neutral_mask: BoolArray | None = None,
    keep_above: bool = False,
) -> PartRemoval:
    """Remove a part that another will replace, so that its joints stay. `cut_along_creases` has the arguments."""
    return apply_cut(encoding, cut_along_creases(encoding, removal_mask, cut_height, neutral_mask, keep_above))


def remove_faces(encoding: Encoding, face_mask: BoolArray) -> PartRemoval:
    """Remove the faces of the (m,) `face_mask`, and the small fragments that only they supported."""
    return apply_cut(encoding, MeshCut.from_mesh(encoding.vertices, encoding.faces).remove_faces(face_mask))


def cut_along_creases(
    encoding: Encoding,
    removal_mask: BoolArray,
    cut_height: float | None = None,
    neutral_mask: BoolArray | None = None,
    keep_above: bool = False,
) -> MeshCut:
    """Separate a part by a minimum cut.

    Args:
        encoding: The mesh and its n samples.
        removal_mask: (n,) mask of the part's samples.
        cut_height: Height of a plane along which faces may be sliced. Otherwise cuts follow existing edges.
        neutral_mask: (n,) mask of samples that are removed or retained with the surface that they are joined to.
        keep_above: Retain the faces above `cut_height`.
    """
    cut = MeshCut.from_mesh(encoding.vertices, encoding.faces)
    if cut_height is not None:
        is_part_above = (encoding.samples.points[removal_mask, 2] - cut_height).sum() > 0
        cut, _ = cut.slice_by_plane(create_plane((0, 0, cut_height), (0, 0, 1 if is_part_above else -1)))
    retention_votes = -1.0 if neutral_mask is None else np.where(neutral_mask, _NEUTRAL_VOTE, -1.0)
    votes = np.where(removal_mask, 1.0, retention_votes)
    sample_faces = cut.find_sample_faces(encoding.samples)
    is_removed = select_part_faces(cut.mesh, encoding.samples, sample_faces, votes)
    if cut_height is None:
        return cut.remove_faces(is_removed)
    # The minimum cut spares a component of which little belongs to the part, such as the short end of a long tube.
    is_beyond = compute_plane_distances(cut.mesh.vertices, cut.planes[0])[cut.mesh.faces].sum(axis=1) > 0
    regions = cut.label_components(is_beyond & ~is_removed)
    margins = np.bincount(regions[sample_faces], removal_mask - _MIN_END_FRACTION, regions.max() + 1)
    is_removed |= (regions > 0) & (margins[regions] > _MIN_END_MARGIN)
    if keep_above:
        is_removed &= cut.mesh.vertices[cut.mesh.faces, 2].mean(axis=1) <= cut_height
    return cut.remove_faces(is_removed)


def cut_along_planes(encoding: Encoding, removal_mask: BoolArray, cells: Sequence[FloatArray]) -> MeshCut:
    """Separate a part that has no creases around it, by subtracting a union of convex cells from its components.

    Args:
        encoding: The mesh and its n samples.
        removal_mask: (n,) mask of the part's samples. Surfaces inside the cells that have few of them are retained.
        cells: The (k, 4) planes of each cell, with normals that point into it.
    """
    cut = MeshCut.from_mesh(encoding.vertices, encoding.faces)
    sample_pieces, piece_count = cut.piece_indices[encoding.samples.face_indices], cut.piece_indices.max() + 1
    is_clipped = (np.bincount(sample_pieces, removal_mask, piece_count) >= _MIN_CLIPPED_SAMPLE_COUNT)[cut.piece_indices]
    inside_masks = (removal_mask & compute_cell_mask(encoding.samples.points, [cell]) for cell in cells)
    margins = np.max([np.bincount(sample_pieces, mask - _MIN_WHOLE_FRACTION, piece_count) for mask in inside_masks], 0)
    is_whole = (margins > 0)[cut.piece_indices]
    cut, is_clipped = cut.remove_faces(is_whole), is_clipped & ~is_whole
    for plane in np.concatenate(cells):
        cut, parents = cut.slice_by_plane(plane, is_clipped)
        is_clipped = is_clipped[parents]
    corner_distances = (compute_plane_distances(cut.mesh.vertices, cell)[cut.mesh.faces] for cell in cells)
    is_inside = np.any([(distances.sum(axis=1) > 0).all(axis=1) for distances in corner_distances], axis=0)
    regions = cut.label_components(is_clipped & is_inside)
    margins = np.bincount(
        regions[cut.find_sample_faces(encoding.samples)], removal_mask - _MIN_CLIPPED_FRACTION, regions.max() + 1
    )
    cut = cut.remove_faces((regions > 0) & (margins[regions] >= 0))
    return cut.remove_faces(_select_trim_faces(cut, encoding.samples, cells))


def _select_trim_faces(cut: MeshCut, samples: SurfaceSamples, cells: Sequence[FloatArray]) -> BoolArray:
    """Select the small pieces, such as piping, that lie mostly inside `cells` and nearest to the removed faces."""
    sample_pieces, piece_count = cut.piece_indices[cut.find_sample_faces(samples)], cut.piece_indices.max() + 1
    is_small = np.bincount(sample_pieces, minlength=piece_count) < _MAX_TRIM_FRACTION * len(sample_pieces)
    is_small[0] = False
    is_candidate, is_anchor = is_small[cut.piece_indices], ~is_small[sample_pieces]
    if not is_anchor.any():
        return np.zeros_like(is_candidate)
    centers = cut.mesh.vertices[cut.mesh.faces[is_candidate]].mean(axis=1)
    nearest_pieces = sample_pieces[is_anchor][KDTree(samples.points[is_anchor]).query(centers)[1]]
    votes = (nearest_pieces == 0) * compute_cell_mask(centers, cells) - 0.5
    return np.asarray(np.bincount(cut.piece_indices[is_candidate], votes, piece_count)[cut.piece_indices] > 0)


def cut_below(encoding: Encoding, height: float) -> MeshCut:
    """Separate everything under the plane z = `height`."""
    cell = create_plane((0, 0, height), (0, 0, -1))[None]
    return cut_along_planes(encoding, np.ones(len(encoding.slot_indices), bool), [cell])


def compute_cell_mask(points: FloatArray, cells: Sequence[FloatArray]) -> BoolArray:
    """Select the (n, 3) `points` that are inside any of the `cells` of `cut_along_planes`."""
    return np.any([(compute_plane_distances(points, cell) > 0).all(axis=1) for cell in cells], axis=0)


def apply_cut(encoding: Encoding, cut: MeshCut, bracket_mask: BoolArray | None = None) -> PartRemoval:
    """Remove the marked faces of `cut` and the small fragments that only they supported, and cap the holes.

    Args:
        encoding: The source mesh and its n samples.
        cut: The part to remove.
        bracket_mask: Given if nothing will replace the part: (n,) mask of the samples that may belong to its brackets.
            The brackets are then removed, stubs are trimmed, and caps are rounded or faired.
    """
    graph, is_jagged = SupportGraph(cut), is_cut_jagged(cut)
    sample_pieces = cut.piece_indices[cut.find_sample_faces(encoding.samples)]
    fractions = np.bincount(sample_pieces, minlength=len(graph.areas)) / len(sample_pieces)
    is_absent = np.arange(len(fractions)) == 0
    if bracket_mask is not None:
        is_candidate = graph.touches_removed & (fractions < _MAX_BRACKET_FRACTION)
        margins = np.bincount(sample_pieces, bracket_mask - 0.5, len(fractions))
        margins[cut.piece_indices[cut.rim_edges[1][:, 1]]] += _REMNANT_MARGIN
        is_candidate &= margins > 0
        is_absent = _remove_brackets(graph, fractions, is_absent, is_candidate)
    fragments = graph.label_detached_pieces(is_absent)
    is_absent |= (fragments > 0) & (np.bincount(fragments, fractions) < _MAX_FRAGMENT_FRACTION)[fragments]
    cut = cut.remove_faces(is_absent[cut.piece_indices])
    if bracket_mask is not None:
        cut = trim_stubs(cut)
    rim_points = cut.mesh.vertices[cut.rim_edges[0]].mean(axis=1)
    removed_points = np.concatenate([graph.points[is_absent[graph.point_pieces]], rim_points])
    return PartRemoval(
        graft=_create_removal_graft(encoding, cut, removed_points, is_rounded=bracket_mask is not None),
        removed_submesh=cut.mesh.select_faces(cut.is_removed),
        removed_mask=cut.is_removed[cut.find_sample_faces(encoding.samples)],
        unsupported_mask=((fragments > 0) & ~is_absent)[sample_pieces],
        is_jagged=is_jagged,
    )


def _remove_brackets(
    graph: SupportGraph, fractions: FloatArray, is_absent: BoolArray, is_candidate: BoolArray
) -> BoolArray:
    """Extend the mask `is_absent` by each piece of `is_candidate` that supports nothing larger than a bracket."""
    max_detached_fraction = fractions @ (graph.label_detached_pieces(is_absent) > 0) + _MAX_BRACKET_FRACTION
    for index in np.flatnonzero(is_candidate & ~is_absent):
        trial_mask = is_absent | (np.arange(len(is_absent)) == index)
        if fractions @ (graph.label_detached_pieces(trial_mask) > 0) < max_detached_fraction:
            is_absent = trial_mask
    return is_absent


def _compute_covered_mask(triangles: FloatArray, surface_points: FloatArray, points: FloatArray) -> BoolArray:
    """Select the `points` that are enclosed by `triangles`, or near their `surface_points`."""
    if not len(triangles) or not len(points):
        return np.zeros(len(points), bool)
    low, high = points.min(axis=0) - _MAX_COVERED_DISTANCE, points.max(axis=0) + _MAX_COVERED_DISTANCE
    tree = KDTree(surface_points[((low < surface_points) & (surface_points < high)).all(axis=1)], balanced_tree=False)
    is_covered = np.isfinite(tree.query(points, distance_upper_bound=_MAX_COVERED_DISTANCE)[0])
    is_candidate = ~is_covered & (points == points.clip(surface_points.min(axis=0), surface_points.max(axis=0))).all(
        axis=1
    )
    if len(origins := points[is_candidate]):
        ray_caster = RayCaster.from_mesh(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
        is_covered[is_candidate] = select_enclosed_points(ray_caster, origins)
    return np.asarray(is_covered)


def _find_unchanged_faces(encoding: Encoding, cut: MeshCut) -> BoolArray:
    """Return the mask of the source faces that the result retains unsliced.

    A plane slices rings of faces throughout the mesh. A ring stays sliced only if it loses a face, and then all of
    it does, which prevents T-junctions.
    """
    mesh, is_removed, face_count = cut.mesh, cut.is_removed, len(encoding.faces)
    has_removed_part, has_retained_part = (
        np.bincount(mesh.source_face_indices, mask, face_count) > 0 for mask in (is_removed, ~is_removed)
    )
    # The graph's nodes are the source faces followed by the vertices, and each face is linked to its new vertices.
    face_indices, corner_indices = np.nonzero(mesh.faces >= len(encoding.vertices))
    vertex_nodes = face_count + cut.welded_faces[face_indices, corner_indices]
    node_count = face_count + len(mesh.vertices)
    ring_labels = label_connected_components(mesh.source_face_indices[face_indices], vertex_nodes, node_count)[
        :face_count
    ]
    return has_retained_part & ~np.isin(ring_labels, ring_labels[has_removed_part])


def _create_removal_graft(encoding: Encoding, cut: MeshCut, removed_points: FloatArray, is_rounded: bool) -> Graft:
    """Create the patch whose new faces are the retained parts of sliced faces, followed by the caps."""
    mesh, retained_indices = cut.mesh, np.flatnonzero(~cut.is_removed)
    unchanged_mask = _find_unchanged_faces(encoding, cut)
    parents = retained_indices[~unchanged_mask[mesh.source_face_indices[retained_indices]]]
    vertices, faces, trimmed_count = mesh.vertices, mesh.faces[parents], len(parents)

    # A cap takes the texture of the outermost face on its rim, because an inner face may have a baked shadow.
    samples = encoding.samples
    outwardness = compute_dot_products(samples.normals, samples.points - samples.points.mean(axis=0)).clip(0)
    exposures = np.bincount(samples.face_indices, outwardness * samples.ray_distances[:, 1], len(encoding.faces))
    compute_covered_mask = partial(_compute_covered_mask, vertices[mesh.faces[cut.is_removed]], removed_points)
    for loop, rim_faces in find_holes(mesh.vertices, mesh.faces[retained_indices], compute_covered_mask):
        rim = vertices[loop]
        cap_vertices, cap_faces = create_section_cap(rim, cut.planes, is_rounded) or (rim, triangulate_polygon(rim))
        cap_indices = np.append(loop, len(vertices) + np.arange(len(cap_vertices) - len(loop)))
        vertices = np.concatenate([vertices, cap_vertices[len(loop) :]])
        faces = np.concatenate([faces, cap_indices[cap_faces]])
        rim_faces = retained_indices[rim_faces]
        donor = rim_faces[exposures[mesh.source_face_indices[rim_faces]].argmax()]
        parents = np.append(parents, np.full(len(cap_faces), donor))

    weights = mesh.barycentric_weights[parents]
    weights[trimmed_count:] = compute_cap_weights(weights[trimmed_count:])
    is_copy = np.arange(len(faces)) < trimmed_count
    graft = Graft(vertices, unchanged_mask, faces, mesh.source_face_indices[parents], weights, is_copy)
    if is_rounded:
        graft = fair_caps(graft, encoding.faces)
    vertex_indices = np.union1d(np.arange(len(encoding.vertices)), graft.faces)
    return replace(graft, vertices=graft.vertices[vertex_indices], faces=np.searchsorted(vertex_indices, graft.faces))
