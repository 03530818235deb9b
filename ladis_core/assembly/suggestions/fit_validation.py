"""Checks and penalties for a fitted part."""

import numpy as np

from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.vectors import fold_points

MAX_RESIDUE = 0.35
_UNDERSIDE_VISIBILITY = 0.15
_STUMP_VISIBILITY = 0.6
_COVER_TOLERANCE = 0.01
_PENETRATION_TOLERANCE = 0.001
_ADDED_PART_EXTENT_RATIO = 1.3  # the extent that an added part may have without penalty, over the seat's
_OVERHANG_TOLERANCE = 0.08  # as a fraction of the seat's depth
_OVERHANG_WEIGHT = 4


def is_penetrating_seat(part: LibraryPart, region: AttachmentRegion) -> bool:
    """Return whether the base protrudes through the top of the seat, if `part` is one of those two."""
    if part.name == "seat":
        points = region.state.points
        is_front_of_base = region.state.compute_slot_mask("all base") & (points[:, 1] < region.seat_frame.center_y)
        return bool(points[is_front_of_base, 2].max(initial=0) > np.quantile(part.sample_points[:, 2], 0.9))
    if part.name != "base":
        return False
    points = np.vstack([part.vertices, part.sample_points])
    seat_heights = region.height_map.sample_top_heights(fold_points(points))
    return bool((points[:, 2] > seat_heights + _PENETRATION_TOLERANCE).any())


def compute_overhang_penalty(part: LibraryPart, region: AttachmentRegion) -> float:
    """Penalize `part` for extending further in x and y than the seat and the removed part of `region`."""
    frame = region.seat_frame
    center = (0, frame.center_y)
    seat_half_extents = np.array([frame.half_width, frame.depth / 2])
    if region.is_replacement:
        limits = np.maximum(seat_half_extents, abs(region.removed_samples[:, :2] - center).max(axis=0))
    else:
        limits = seat_half_extents * _ADDED_PART_EXTENT_RATIO
    half_extents = abs(part.vertices[:, :2] - center).max(axis=0)
    return float(_OVERHANG_WEIGHT * np.maximum((half_extents - limits) / frame.depth - _OVERHANG_TOLERANCE, 0).sum())


def compute_exposure_penalty(part: LibraryPart, region: AttachmentRegion) -> float:
    """Return the fraction of the contact points of `region` that a seat `part` leaves uncovered. 0 for other parts."""
    if part.name != "seat" or not len(region.contact_points):
        return 0.0
    origins = region.contact_points * (1, 1, 0)
    directions = np.tile([0.0, 0, 1], (len(origins), 1))
    return float(RayCaster.from_mesh(part.vertices, part.faces).compute_visibility_mask(origins, directions).mean())


def measure_residue(part: LibraryPart, region: AttachmentRegion) -> float:
    """Return the fraction of the points at which the removed part was cut that `part` leaves exposed, or 0."""
    points, normals = region.cut_samples
    if not len(points):
        return 0.0
    origins = points - _COVER_TOLERANCE * normals
    is_exposed = RayCaster.from_mesh(part.vertices, part.faces).compute_visibility_mask(origins, normals)
    is_under_seat = (normals[:, 2] < -0.7) & (np.abs(points[:, 0]) < region.seat_frame.half_width)
    is_stump = points[:, 2] < region.seat_frame.underside - _COVER_TOLERANCE
    visibilities = np.where(is_under_seat, np.where(is_stump, _STUMP_VISIBILITY, _UNDERSIDE_VISIBILITY), 1)
    return float(np.mean(is_exposed * visibilities))
