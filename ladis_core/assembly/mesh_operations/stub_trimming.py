"""Shortens the members that a removal leaves with a free end. Lengths are relative to the object's longest side.

A stub is followed from its cut end with a fan of rays, which needs no particular tessellation. It is cut again just
before its first joint, where its section widens or it touches another component.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import igl
import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.mesh_cut import MeshCut
from ladis_core.assembly.mesh_operations.submesh import (
    compute_crossing_mask,
    compute_plane_distances,
    create_plane,
    select_near_faces,
)
from ladis_core.geometry.directions import build_plane_basis
from ladis_core.geometry.primitives import create_unit_circle
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.triangles import compute_area_vectors
from ladis_core.geometry.vectors import normalize_vectors

_MAX_SECTION_SIZE = 0.12
_STEP_LENGTH = 0.003
_MAX_STEP_COUNT = 100
_MAX_STUB_LENGTH = _STEP_LENGTH * _MAX_STEP_COUNT
_MIN_STEP_COUNT = 3  # A shorter stub is left as it is.
_MIN_JOINT_HEIGHT = 0.05  # A member that is free down to the floor is a leg.
_MAX_WIDENING = 1.35  # of the section from one step to the next
_MAX_CONTACT_GAP = 0.003
_MAX_JOINT_GAP = 0.015  # Some models leave a gap between a leg and the seat that it carries.
_BOUNDS_MARGIN = 0.02
_RAY_DIRECTIONS = create_unit_circle(24)
_AXIS_INERTIA = 0.05  # keeps the axis of a flat bar, whose normals hardly determine it


class _Section(NamedTuple):
    """A cross-section of a member."""

    points: FloatArray  # (k, 3) on its surface
    axis: FloatArray  # (3,) away from the cut end
    face_index: int  # the face under the first point


def trim_stubs(cut: MeshCut) -> MeshCut:
    """Return `cut` with each cut member removed up to its first joint."""
    edges, face_pairs = cut.rim_edges
    vertices, faces = cut.mesh.vertices, cut.mesh.faces
    joints = []
    for rim_mask in cut.iterate_rim_masks():
        rim, rim_faces = vertices[edges[rim_mask].ravel()], face_pairs[rim_mask]
        if np.ptp(rim, axis=0).max() > _MAX_SECTION_SIZE:
            continue
        is_own = cut.piece_indices == cut.piece_indices[rim_faces[0, 1]]
        # The removed faces around the rim stop the rays that would leave through a slanted cut.
        is_bounding = is_own | (cut.is_removed & select_near_faces(vertices, faces, rim, np.ptp(rim, axis=0).max()))
        face_indices = np.flatnonzero(is_bounding & select_near_faces(vertices, faces, rim, _MAX_STUB_LENGTH))
        other_faces = faces[~is_own & ~cut.is_removed]
        other_faces = other_faces[select_near_faces(vertices, other_faces, rim, _MAX_STUB_LENGTH + _MAX_SECTION_SIZE)]
        remaining_sections = _follow_member(vertices, faces[face_indices], rim, faces[rim_faces[:, 1]])
        # Most stubs touch another component at once, so the rest is followed only if the first sections are free.
        sections = list(islice(remaining_sections, _MIN_STEP_COUNT))
        if _count_free_sections(sections, vertices, other_faces) < _MIN_STEP_COUNT:
            continue
        sections += remaining_sections
        count = _count_free_sections(sections, vertices, other_faces)
        if 0 < count < _MAX_STEP_COUNT and sections[count - 1].points[:, 2].min() > _MIN_JOINT_HEIGHT:
            joint = sections[count - 1]._replace(face_index=face_indices[sections[count - 1].face_index])
            joints.append((joint, np.vstack([rim, *(section.points for section in sections[:count])])))

    original_indices = np.arange(len(faces))
    for joint, stub_points in joints:
        cut, parents = _cut_at_section(cut, joint, original_indices == joint.face_index, stub_points)
        original_indices = original_indices[parents]
    return cut


def _follow_member(vertices: FloatArray, faces: IntArray, rim: FloatArray, rim_faces: IntArray) -> Iterator[_Section]:
    """Yield the sections from the (k, 3) `rim` with its retained `rim_faces` to where the member widens or ends."""
    center = rim.mean(axis=0)
    axis = np.linalg.eigh(np.cov(rim.T))[1][:, 0]
    axis = _fit_axis(vertices, rim_faces, axis * np.sign((vertices[rim_faces].mean(axis=(0, 1)) - center) @ axis))
    ray_caster = RayCaster.from_mesh(vertices, faces)
    max_radius = np.linalg.norm(rim - center, axis=1).max()
    for _ in range(_MAX_STEP_COUNT):
        center = center + _STEP_LENGTH * axis
        directions = _RAY_DIRECTIONS @ build_plane_basis(axis)
        _, face_indices, _, points = ray_caster.find_first_hits(center, directions)
        radius = np.linalg.norm(points - center, axis=1).max(initial=0)
        if len(points) < len(directions) or radius > _MAX_WIDENING * max_radius:
            break
        yield _Section(points, axis, face_indices[0])
        center, axis = points.mean(axis=0), _fit_axis(vertices, faces[face_indices], axis)
        max_radius = max(radius, 0.9 * max_radius)


def _fit_axis(vertices: FloatArray, faces: IntArray, previous_axis: FloatArray) -> FloatArray:
    """Return the unit vector near `previous_axis` that is most nearly parallel to all `faces`."""
    normals = normalize_vectors(compute_area_vectors(vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3)))
    moments = normals.T @ normals / len(normals) - _AXIS_INERTIA * np.outer(previous_axis, previous_axis)
    axis = np.linalg.eigh(moments)[1][:, 0]
    return np.asarray(axis if axis @ previous_axis > 0 else -axis)


def _count_free_sections(sections: list[_Section], vertices: FloatArray, other_faces: IntArray) -> int:
    """Count the `sections` before the first that touches a component of `other_faces`, or passes closely by one."""
    if len(sections) < _MIN_STEP_COUNT:
        return 0
    points = np.concatenate([section.points for section in sections])
    near_faces = other_faces[select_near_faces(vertices, other_faces, points, _MAX_JOINT_GAP)]
    if not len(near_faces):
        return len(sections)
    squared_gaps = igl.point_mesh_squared_distance(points, vertices, near_faces)[0].reshape(len(sections), -1)
    gaps = np.sqrt(squared_gaps.min(axis=1))
    count = int(np.append(gaps < _MAX_CONTACT_GAP, True).argmax())
    departures = np.flatnonzero(np.diff(1 * (gaps[:count] > _MAX_JOINT_GAP)) > 0)
    return int(gaps[: departures[0] + 1].argmin()) if len(departures) else count


def _cut_at_section(
    cut: MeshCut, section: _Section, is_seed: BoolArray, stub_points: FloatArray
) -> tuple[MeshCut, IntArray]:
    """Remove the stub that ends at `section`, whose surface contains the faces of `is_seed`.

    Returns:
        The cut, and the parent of each of its faces. It is unchanged if the section separates nothing, or
        more than the surroundings of the (k, 3) `stub_points`.
    """
    plane = create_plane(section.points.mean(axis=0), -section.axis)
    is_crossing = compute_crossing_mask(compute_plane_distances(cut.mesh.vertices, plane), cut.mesh.faces)
    ring_indices = cut.label_components(is_crossing & ~cut.is_removed)
    is_in_ring = np.isin(ring_indices, ring_indices[is_seed]) & (ring_indices > 0)
    sliced, parents = cut.slice_by_plane(plane, is_in_ring)
    is_beyond = compute_plane_distances(sliced.mesh.vertices, plane)[sliced.mesh.faces].sum(axis=1) > 0
    is_barrier = is_in_ring[parents] & ~is_beyond
    labels = sliced.label_components(~sliced.is_removed & ~is_barrier)
    is_stub = np.isin(labels, labels[is_in_ring[parents] & is_beyond])
    corners = sliced.mesh.vertices[sliced.mesh.faces[is_stub]]
    bounds = stub_points.min(axis=0) - _BOUNDS_MARGIN, stub_points.max(axis=0) + _BOUNDS_MARGIN
    is_leaking = np.isin(sliced.welded_faces[is_stub & ~is_beyond], sliced.welded_faces[is_barrier]).any()
    if is_leaking or (corners != corners.clip(*bounds)).any():
        return cut, np.arange(len(is_seed))
    return sliced.remove_faces(is_stub), parents
