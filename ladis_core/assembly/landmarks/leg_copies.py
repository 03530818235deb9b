"""Builds a straight member from a stretch of the artist's front leg, with its ornament, polygons and UVs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.triangles import points_to_barycentric

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.landmarks.leg_style import LegProfile
from ladis_core.assembly.landmarks.object_landmarks import Landmarks
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh
from ladis_core.assembly.mesh_operations.submesh import Submesh, label_mesh_components, select_near_faces
from ladis_core.geometry.graft import Graft

_MAX_COMPRESSION = 1.3  # of the copied area; the texel density rises by its square root
_MIN_LENGTH_FRACTION = 0.35  # of the stretch that would have that compression
_MAX_RADIAL_SCALE = 1.3
_MAX_REACH = 2.2  # of a vertex from the axis, over the largest radius; a welded stretcher reaches further
_MAX_FACE_COUNT = 3000
_END_TOLERANCE = 1e-3
_MIN_CORNER_RATIO = 0.2  # of a turning angle to a typical corner's


class Spindle(NamedTuple):
    """A straight member in the style of the legs."""

    ends: FloatArray  # (2, 3) the first corresponds to the lower end of the leg
    radius: float
    is_symmetric: bool = False  # whether its two halves mirror each other, as on a stretcher

    def create_mirror_image(self) -> "Spindle":
        """Return the image in the plane x = 0."""
        return self._replace(ends=self.ends * (-1, 1, 1))


def add_spindles(landmarks: Landmarks, graft: Graft, reference_mask: BoolArray, *spindles: Spindle) -> Graft:
    """Return `graft` with a copy of the leg for each of `spindles`, or else a sweep textured like `reference_mask`."""
    for spindle in spindles:
        if copy := copy_leg(landmarks, spindle):
            graft = copy.add_to_graft(graft)
        else:
            graft = landmarks.add_solids(graft, reference_mask, landmarks.leg_style.create_member(*spindle))
    return graft


def copy_leg(landmarks: Landmarks, spindle: Spindle) -> Submesh | None:
    """Return `spindle` as a closed copy from the front leg on its side, or None if that leg has no suitable stretch."""
    style, (start, end) = landmarks.leg_style, spindle.ends
    if not style.profile or (scale := spindle.radius / style.profile.nominal_radius) > _MAX_RADIAL_SCALE:
        return None
    length = float(np.linalg.norm(end - start)) / (2 if spindle.is_symmetric else 1)
    axis = _select_stretch(style.profile, _MAX_COMPRESSION * scale * length)
    if axis is None:
        return None
    if axis[0, 0] * (start[0] + end[0]) < 0:
        axis = axis * (-1, 1, 1)
    if not (leg := _extract_stretch(landmarks, axis, _MAX_REACH * style.profile.radii.max())):
        return None
    leg = replace(leg, vertices=(leg.vertices - (0, 0, 1)) * (scale, scale, length))
    if spindle.is_symmetric:
        leg = leg.append_faces(leg.mirror_along_axis(2))
    leg = cap_submesh(leg.weld_vertices())
    rotation = Rotation.align_vectors(end - start, (0, 0, 1))[0]
    vertices = start + rotation.apply(leg.vertices + np.array([0, 0, length]))
    vertices[:, 2] = vertices[:, 2].clip(0)  # A slanted leg ends in the floor.
    return replace(leg, vertices=vertices)


def _select_stretch(profile: LegProfile, max_length: float) -> FloatArray | None:
    """Return (k, 3) points of the axis along the most ornate run of regular levels, or the highest on a plain leg."""
    max_count = int(max_length / (profile.axis[1, 2] - profile.axis[0, 2])) + 1
    runs = np.split(profile.regular_levels, np.flatnonzero(np.diff(profile.regular_levels) > 1) + 1)
    run = max(runs, key=len)
    if (count := min(len(run), max_count)) < max(_MIN_LENGTH_FRACTION * max_count, 2):
        return None
    windows = np.lib.stride_tricks.sliding_window_view(run, count)[::-1]
    variations = np.abs(np.diff(profile.radii[windows])).sum(axis=1) / profile.nominal_radius
    return np.asarray(profile.axis[windows[variations.round(1).argmax()]])


def _extract_stretch(landmarks: Landmarks, axis: FloatArray, max_reach: float) -> Submesh | None:
    """Return the open tube around the (k, 3) `axis`, with its ends centered on (0, 0, 0) and (0, 0, 1).

    It is None unless one connected surface spans the axis and stays within `max_reach` of it.
    """
    vertices, faces = landmarks.encoding.vertices, landmarks.encoding.faces
    bottom, top = axis[[0, -1], 2]
    mesh = Submesh.from_mesh(vertices, faces).select_faces(select_near_faces(vertices, faces, axis, max_reach))
    mesh = mesh.slice_at_height(bottom).slice_at_height(top)
    heights = mesh.vertices[mesh.faces, 2].mean(axis=1)
    if not (is_between := (bottom < heights) & (heights < top)).any():
        return None
    mesh = mesh.select_faces(is_between)
    labels = label_mesh_components(mesh.vertices, mesh.faces)
    for label in np.unique(labels):
        tube = mesh.select_faces(labels == label).weld_vertices()
        t = (tube.vertices[:, 2:] - bottom) / (top - bottom)
        rings = [np.flatnonzero(np.abs(t - value) < _END_TOLERANCE) for value in (0, 1)]
        reaches = np.linalg.norm(tube.vertices - (axis[0] + t * (axis[-1] - axis[0])), axis=1)
        if min(map(len, rings)) > 2 and reaches.max() < max_reach and len(tube.faces) <= _MAX_FACE_COUNT:
            for ring in rings:
                tube = _collapse_collinear_vertices(tube, ring, vertices[faces[tube.source_face_indices]])
            xy = tube.vertices[:, :2]
            lower, upper = ((xy[ring].min(axis=0) + xy[ring].max(axis=0)) / 2 for ring in rings)
            return replace(tube, vertices=np.hstack([xy - (lower + t * (upper - lower)), t]))
    return None


def _collapse_collinear_vertices(tube: Submesh, ring: IntArray, source_triangles: FloatArray) -> Submesh:
    """Move the vertices of the horizontal `ring` that lie on a quad's diagonal onto the nearest corner of the ring.

    Welding then leaves one vertex for each of the artist's edges. `source_triangles` is (m, 3, 3), for each face.
    """
    points = tube.vertices[ring] @ (1, 1j, 0)
    order = np.argsort(np.angle(points - points.mean()))
    ring, points = ring[order], points[order]
    edges = np.roll(points, -1) - points
    angles = np.abs(np.angle(edges * np.roll(edges, 1).conjugate()))
    is_corner = angles >= _MIN_CORNER_RATIO * np.quantile(angles, 0.75)
    vertices = tube.vertices.copy()
    vertices[ring] = vertices[ring[is_corner][np.abs(points[:, None] - points[is_corner]).argmin(axis=1)]]
    weights = tube.barycentric_weights.copy()
    is_moved = np.isin(tube.faces, ring[~is_corner])
    weights[is_moved] = points_to_barycentric(source_triangles[is_moved.nonzero()[0]], vertices[tube.faces[is_moved]])
    return replace(tube, vertices=vertices, barycentric_weights=np.where(np.isfinite(weights), weights, 1 / 3))
