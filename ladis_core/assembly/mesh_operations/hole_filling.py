"""Caps the holes that a part's removal exposes. Lengths are relative to the chair's longest side."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.polygon_triangulation import compute_polygon_area_vector, triangulate_polygon
from ladis_core.assembly.mesh_operations.submesh import EDGE_CORNERS, Submesh, find_coincident_vertices
from ladis_core.geometry.triangles import compute_area_vectors
from ladis_core.geometry.vectors import normalize_vectors

# A boundary loop is capped if the part covered this fraction of it. The boundary of a one-sided sheet is no hole.
_MIN_COVERED_FRACTION = 0.55
# A loop that is short, or flat and at right angles to its faces, is the open end of a member, and needs less.
_MAX_SHORT_LOOP_LENGTH = 0.25
_MAX_FLAT_LOOP_DEPTH = 0.02
_MIN_END_COVERED_FRACTION = 0.1
_MAX_CHORD_RATIO = 0.5  # to the length of the stretch of a loop that it closes


class Hole(NamedTuple):
    """A boundary loop, in the winding order of its cap."""

    vertex_indices: IntArray  # (k,)
    face_indices: IntArray  # (k,) the faces on its edges, from the longest edge to the shortest


def find_holes(
    vertices: FloatArray, faces: IntArray, compute_covered_mask: Callable[[FloatArray], BoolArray]
) -> Iterator[Hole]:
    """Yield the boundary loops that a removed part touched or enclosed. Artists often omit such hidden faces.

    Args:
        vertices: (n, 3) positions. Coincident vertices are treated as one.
        faces: (m, 3) retained faces.
        compute_covered_mask: Maps (k, 3) points to a mask of those that lay on or inside the removed part.
    """
    welded_indices = find_coincident_vertices(vertices)
    face_indices, corner_indices = _find_boundary_edges(welded_indices[faces], len(vertices))
    # A cap traverses each boundary edge in the direction opposite to that of its face.
    starts = faces[face_indices, (corner_indices + 1) % 3]
    ends = faces[face_indices, corner_indices]
    is_covered = compute_covered_mask((vertices[starts] + vertices[ends]) / 2)
    lengths = np.linalg.norm(vertices[starts] - vertices[ends], axis=1)
    for loop in _iterate_loops(welded_indices[starts], welded_indices[ends], np.flatnonzero(is_covered)):
        length, rim = lengths[loop].sum(), vertices[starts[loop]]
        normal = normalize_vectors(compute_polygon_area_vector(rim))
        cosines = np.abs(normalize_vectors(compute_area_vectors(vertices, faces[face_indices[loop]])) @ normal)
        is_flat = np.ptp(rim @ normal) < _MAX_FLAT_LOOP_DEPTH
        is_open_end = length < _MAX_SHORT_LOOP_LENGTH or (is_flat and lengths[loop] @ cosines < 0.3 * length)
        min_fraction = _MIN_END_COVERED_FRACTION if is_open_end else _MIN_COVERED_FRACTION
        runs = [] if is_open_end or is_flat else _find_covered_runs(loop, is_covered[loop], lengths[loop])
        for run in runs:
            chord_length = np.linalg.norm(vertices[starts[run[0]]] - vertices[ends[run[-1]]])
            if chord_length < _MAX_CHORD_RATIO * lengths[run].sum():
                yield Hole(np.append(starts[run], ends[run[-1]]), face_indices[run[np.argsort(-lengths[run])]])
        if not runs and len(loop) > 2 and lengths[loop] @ is_covered[loop] > min_fraction * length:
            yield Hole(starts[loop], face_indices[loop[np.argsort(-lengths[loop], kind="stable")]])


def _find_covered_runs(loop: IntArray, is_covered: BoolArray, lengths: FloatArray) -> list[IntArray]:
    """Return the long stretches of the edges `loop` between its long uncovered ones, if there are several of those.

    They are the two open sides of a body that also lacks its underside.
    """
    order = np.roll(np.arange(len(loop)), -np.argmax(is_covered != np.roll(is_covered, 1)))
    stretches = np.split(order, np.flatnonzero(np.diff(is_covered[order])) + 1)
    is_gap = np.zeros(len(loop), bool)
    for stretch in stretches:
        is_gap[stretch] = not is_covered[stretch[0]] and lengths[stretch].sum() > _MAX_SHORT_LOOP_LENGTH
    order = np.roll(np.arange(len(loop)), -is_gap.argmax())
    runs = [run for run in np.split(order, np.flatnonzero(np.diff(is_gap[order])) + 1) if not is_gap[run[0]]]
    return [loop[run] for run in runs if len(runs) > 1 and lengths[run].sum() > _MAX_SHORT_LOOP_LENGTH]


def fill_holes(
    vertices: FloatArray, faces: IntArray, compute_covered_mask: Callable[[FloatArray], BoolArray]
) -> tuple[IntArray, IntArray]:
    """Cap the loops of `find_holes`, which describes the arguments.

    Returns:
        The (c, 3) cap faces, and for each the (c,) index into `faces` of a face on its boundary.
    """
    cap_faces, adjacent_face_indices = [np.zeros((0, 3), int)], [np.zeros(0, int)]
    for loop, face_indices in find_holes(vertices, faces, compute_covered_mask):
        cap_faces.append(loop[triangulate_polygon(vertices[loop])])
        adjacent_face_indices.append(np.full(len(loop) - 2, face_indices[0]))
    return np.concatenate(cap_faces), np.concatenate(adjacent_face_indices)


def cap_submesh(mesh: Submesh) -> Submesh:
    """Return `mesh` with every boundary loop capped."""
    cap_faces, adjacent_indices = fill_holes(mesh.vertices, mesh.faces, lambda points: np.ones(len(points), bool))
    cap_weights = compute_cap_weights(mesh.barycentric_weights[adjacent_indices])
    return Submesh(
        mesh.vertices,
        np.concatenate([mesh.faces, cap_faces]),
        np.concatenate([mesh.source_face_indices, mesh.source_face_indices[adjacent_indices]]),
        np.concatenate([mesh.barycentric_weights, cap_weights]),
        cap_count=len(cap_faces),
    )


def compute_cap_weights(adjacent_weights: FloatArray) -> FloatArray:
    """Map each cap face to a small triangle at the centroid of its adjacent face, given (c, 3, 3) weights."""
    return (0.3 + 0.1 * np.eye(3)) @ adjacent_weights


def _find_boundary_edges(faces: IntArray, vertex_count: int) -> tuple[IntArray, IntArray]:
    """Return the face and the starting corner of each edge that one face uses, ignoring duplicate and empty faces."""
    sorted_faces = np.sort(faces)
    face_indices = np.unique(sorted_faces @ np.array([2**42, 2**21, 1]), return_index=True)[1]
    face_indices = face_indices[np.diff(sorted_faces[face_indices]).all(axis=1)]
    edge_keys = np.sort(faces[face_indices][:, EDGE_CORNERS].reshape(-1, 2)) @ (vertex_count, 1)
    _, edge_indices, face_counts = np.unique(edge_keys, return_index=True, return_counts=True)
    rows, corner_indices = np.divmod(edge_indices[face_counts == 1], 3)
    return face_indices[rows], corner_indices


def _iterate_loops(starts: IntArray, ends: IntArray, seed_edge_indices: IntArray) -> Iterator[IntArray]:
    """Yield the edge indices of edge-disjoint simple cycles that are reachable from the seed edges."""
    unvisited_edges = defaultdict(list)
    for edge_index, start in enumerate(starts.tolist()):
        unvisited_edges[start].append(edge_index)
    for vertex in starts[seed_edge_indices].tolist():
        path: list[int] = []
        path_indices = {vertex: 0}
        while unvisited_edges[vertex]:
            path.append(unvisited_edges[vertex].pop())
            vertex = int(ends[path[-1]])
            if vertex in path_indices:
                loop = path[path_indices[vertex] :]
                del path[path_indices[vertex] :]
                for edge_index in loop[1:]:
                    del path_indices[int(starts[edge_index])]
                yield np.array(loop)
            path_indices[vertex] = len(path)
