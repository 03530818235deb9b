"""Selects the generated parts that the shipped library offers.

The generator also produces implausible parts, which make the networks robust but must not be suggested.
"""

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import cross

from ladis_core.array_types import BoolArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.mesh_operations.contacts import find_edge_intersections
from ladis_core.assembly.suggestions.source_part import SourcePart
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.geometry.ray_casting import RAY_OFFSET, RayCaster
from ladis_core.geometry.vectors import normalize_vectors

MAX_FACE_COUNT = 1400
_SHAFT_SLOTS = ("front_leg", "rear_leg", "post", "column")
_MIN_SILHOUETTE_COVERAGE = 0.3  # of a back's bounding rectangle, seen from the front
_MAX_DEFLECTION_RATIO = 0.025  # of a leg's length
_RADIUS_CHANGE_THRESHOLD = 0.04  # of a shaft's maximum radius

# In meters.
_SYMMETRY_TOLERANCE = 0.001
_MIN_MEMBER_RADIUS = 0.003
_MIN_ARM_PANEL_RADIUS = 0.009
_BASE_CONTACT_TOLERANCE = 0.02
_SEAT_CONTACT_TOLERANCE = 0.002


def is_suitable_for_library(source: SourcePart) -> bool:
    """Return whether the part of `source` is small, symmetric and connected, and has no thin or irregular member."""
    part = source.part
    members = [part.select_faces(part.member_indices == index) for index in np.unique(part.member_indices)]
    shafts = (member for member in members if CHAIR.compute_slot_mask(member.slot_indices, *_SHAFT_SLOTS).all())
    return (
        len(part.faces) <= MAX_FACE_COUNT
        and KDTree(part.vertices).query(part.vertices * (-1, 1, 1))[0].max() < _SYMMETRY_TOLERANCE
        and (part.name != "back" or _compute_silhouette_coverage(part) > _MIN_SILHOUETTE_COVERAGE)
        and not any(map(_is_too_thin, members))
        and not any(map(_is_irregular, shafts))
        and _is_connected(source)
    )


def _is_too_thin(member: LibraryPart) -> bool:
    is_arm_panel = CHAIR.compute_slot_mask(member.slot_indices, "arm_panel").all()
    min_radius = _MIN_ARM_PANEL_RADIUS if is_arm_panel else _MIN_MEMBER_RADIUS
    return bool(np.linalg.norm(member.vertices - member.medial_points, axis=1).max() < min_radius)


def _compute_silhouette_coverage(back: LibraryPart) -> float:
    width, _, height = np.ptp(back.vertices, axis=0)
    # A cross product is twice the triangle's area, and a closed surface covers its silhouette twice.
    return float(abs(cross(back.vertices[back.faces])[:, 1]).sum() / 4 / (width * height))


def _is_irregular(shaft: LibraryPart) -> bool:
    """Return whether the radius of `shaft` is not monotonic or, in a base, its medial axis is bowed."""
    axis_points, ring_indices = np.unique(shaft.medial_points.round(6)[:, ::-1], axis=0, return_inverse=True)
    radii = np.zeros(len(axis_points))
    np.maximum.at(radii, ring_indices.ravel(), np.linalg.norm(shaft.vertices - shaft.medial_points, axis=1))
    radius_changes = np.diff(radii)
    significant_changes = radius_changes[abs(radius_changes) > _RADIUS_CHANGE_THRESHOLD * radii.max()]
    reversal_count = np.count_nonzero(np.diff(np.sign(significant_changes)))
    chord = axis_points[-1] - axis_points[0]
    deflection = np.linalg.norm(np.cross(axis_points - axis_points[0], chord), axis=1).max() / (chord @ chord + 1e-12)
    return reversal_count > 0 or (len(axis_points) > 4 and shaft.name == "base" and deflection > _MAX_DEFLECTION_RATIO)


def _is_connected(source: SourcePart) -> bool:
    """Return whether each member reaches the seat, directly or through other members."""
    part = source.part
    corner_heights = part.vertices[part.faces, 2]
    if part.name == "base":
        return _is_connected_to_support(part, corner_heights.max(axis=1) > part.bounds[1, 2] - _BASE_CONTACT_TOLERANCE)
    contact_mask = corner_heights.min(axis=1) < source.seat_frame.top + _SEAT_CONTACT_TOLERANCE
    return part.name == "seat" or _is_connected_to_support(part, contact_mask)


def _is_connected_to_support(part: LibraryPart, supported_face_mask: BoolArray) -> bool:
    """Return whether a chain of contacts joins every member of `part` to a face in `supported_face_mask`."""
    triangles = part.vertices[part.faces]
    offset_triangles = triangles + RAY_OFFSET / 2 * normalize_vectors(cross(triangles))[:, None]
    face_indices, hit_faces, _ = find_edge_intersections(
        offset_triangles, RayCaster.from_mesh(part.vertices, part.faces)
    )
    members = part.member_indices
    face_labels = label_connected_components(members[face_indices], members[hit_faces], members.max() + 1)[members]
    return bool(np.isin(face_labels, face_labels[supported_face_mask]).all())
