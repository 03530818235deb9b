"""Distinguishes a floor, a rug or a wall from a board that is part of a piece of furniture, in any pose.

Points in the plane of a board are complex numbers.
"""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.triangles import compute_norms


class _BoardLimits(NamedTuple):
    max_thickness: float  # relative to the board's shorter side
    max_coverage: float  # the fraction of the board's area that the objects on it cover
    max_group_height: float  # of a wide group of objects, relative to the board's shorter side


# A thicker board must satisfy stricter limits: the top of an inverted stool is thick, well covered and has tall legs.
_BOARD_LIMITS = (_BoardLimits(0.002, 0.7, 0.55), _BoardLimits(0.035, 0.45, 0.5), _BoardLimits(0.1, 0.2, 0.3))
_MIN_FLATNESS = 0.8
_ROTATIONS = np.exp(1j * np.radians(np.arange(0, 90, 5)))


def is_flat(area_vectors: FloatArray) -> bool:
    """Return whether most of the (m, 3) `area_vectors` are parallel to one line."""
    eigenvalues = np.linalg.eigvalsh(_compute_normal_moments(area_vectors))
    return bool(eigenvalues[2] > _MIN_FLATNESS * eigenvalues.sum())


def is_background_plane(
    points: FloatArray, area_vectors: FloatArray, other_points: FloatArray, other_area_vectors: FloatArray
) -> bool:
    """Return whether a component is a board that has all other geometry on one side, and is too large to belong to it.

    Args:
        points: (n, 3) vertices of the component.
        area_vectors: (m, 3) its face normals, scaled by area.
        other_points: (k, 3) vertices of the other components.
        other_area_vectors: (j, 3) their face normals, scaled by area.
    """
    axes = np.linalg.eigh(_compute_normal_moments(area_vectors))[1]
    board_heights = points @ axes[:, 2]
    other_heights = other_points @ axes[:, 2]
    if other_heights.mean() < board_heights.mean():
        board_heights, other_heights = -board_heights, -other_heights
    height = other_heights.max() - board_heights.max()
    if not board_heights.min() - 0.03 * height < other_heights.min() < board_heights.max() + 0.1 * height:
        return False

    board_outline, other_outline = (vertices @ axes[:, :2] @ (1, 1j) for vertices in (points, other_points))
    rotation = _ROTATIONS[_compute_box_areas(board_outline).argmin()]
    board_box, other_box = (_compute_boxes(outline, rotation)[0] for outline in (board_outline, other_outline))
    board_extents = np.ptp(board_box, axis=0)
    other_extents = np.ptp(other_box, axis=0)
    board_width = board_extents.min()
    thickness = np.ptp(board_heights)
    covered_area = _compute_box_areas(other_outline).min()
    # Furniture touches a floor at spread-out points, whereas a pedestal touches its table top at one.
    contact_area = _compute_box_areas(other_outline[other_heights < board_heights.max() + 0.15 * height]).min()
    if contact_area < 0.1 * covered_area and thickness > _BOARD_LIMITS[0].max_thickness * board_width:
        return False
    # Furniture has a horizontal surface of its own, which bare legs lack.
    projected_areas = np.abs(other_area_vectors @ axes[:, 2])
    horizontal_area = projected_areas[projected_areas > 0.7 * compute_norms(other_area_vectors)].sum()
    if horizontal_area < 0.3 * min(covered_area, height**2):
        return False
    # A board that is part of an object is flush with the panels attached to it.
    margins = np.array([other_box[0] - board_box[0], board_box[1] - other_box[1]])
    has_margin = (margins > 0.03 * board_extents).all() or (other_extents < 0.6 * board_extents).all()
    is_wide_group = other_extents.min() > 1.5 * height and (other_extents < 1.3 * board_extents).all()
    return any(
        (has_margin and covered_area < limits.max_coverage * board_extents.prod())
        or (is_wide_group and height < limits.max_group_height * board_width)
        for limits in _BOARD_LIMITS
        if thickness <= limits.max_thickness * board_width
    )


def _compute_normal_moments(area_vectors: FloatArray) -> FloatArray:
    """Compute the (3, 3) area-weighted second moment of the unit normals."""
    return area_vectors.T @ (area_vectors / (compute_norms(area_vectors)[:, None] + 1e-300))


def _compute_box_areas(points: FloatArray) -> FloatArray:
    """Compute the area of the bounding box of complex `points` for each of `_ROTATIONS`."""
    return np.ptp(_compute_boxes(points, _ROTATIONS), axis=1).prod(axis=1)


def _compute_boxes(points: FloatArray, rotations: FloatArray) -> FloatArray:
    """Compute the (rotation_count, 2, 2) lower and upper corners of the bounding box of rotated complex `points`."""
    rotated_points = np.outer(rotations, points)
    coordinates = np.stack([rotated_points.real, rotated_points.imag], axis=1)
    return np.stack([coordinates.min(axis=2), coordinates.max(axis=2)], axis=1)
