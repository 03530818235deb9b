"""The front direction of a stool or a bench, which is a matter of convention."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.directions import (
    build_frame,
    build_planar_directions,
    is_axis_aligned,
    is_within_angle,
    orthogonalize_direction,
    snap_to_axis,
)
from ladis_core.geometry.symmetry_planes import SymmetryDetector, SymmetryPlane

_SEAT_HEIGHT_FRACTION = 0.1  # The points in this top fraction of the height are the seat.
_MAX_ROUND_RATIO = 1.2  # between the bounding rectangles of a round seat; an octagon's differ in area by 17%
_MAX_SQUARE_RATIO = 1.1  # between the sides of a square seat
_MAX_FOOTPRINT_RATIO = 1.05  # between equivalent bounding rectangles of the whole object
_RESIDUAL_TOLERANCE = 0.05  # between equivalent symmetry planes
_AXIS_TOLERANCE_DEGREES = 3


def estimate_backless_front(
    points: FloatArray,
    up: FloatArray,
    detector: SymmetryDetector,
    planes: list[SymmetryPlane],
    default_front: FloatArray,
) -> FloatArray:
    """Return a front direction that is orthogonal to the long side of the seat's outline.

    Args:
        points: (n, 3) samples and vertices of the normalized mesh.
        up: (3,) unit vector.
        detector: Symmetry detector of the mesh.
        planes: Its vertical symmetry planes, by increasing residual.
        default_front: (3,) unit vector. Of equivalent directions, the nearest to it is returned.
    """
    heights = points @ up
    seat_points = points[heights >= heights.max() - _SEAT_HEIGHT_FRACTION * np.ptp(heights)]
    directions = build_planar_directions(np.radians(np.arange(0, 180, 0.5)), up)
    widths = np.ptp(seat_points @ directions.T, axis=0)
    areas = widths * np.roll(widths, len(directions) // 2)
    max_residual = planes[0].residual + _RESIDUAL_TOLERANCE

    def is_symmetric_along(axis: FloatArray) -> bool:
        plane = detector.find_plane_near(axis)
        return is_within_angle(plane.normal, axis, _AXIS_TOLERANCE_DEGREES) and plane.residual < max_residual

    horizontal_axes = np.delete(np.eye(3), np.abs(up).argmax(), axis=0)
    if (
        is_axis_aligned(snap_to_axis(up, _AXIS_TOLERANCE_DEGREES))
        and _measure_extents(seat_points, up, horizontal_axes[0]).prod() < _MAX_ROUND_RATIO * areas.min()
        and any(map(is_symmetric_along, horizontal_axes))
    ):
        fronts = _find_short_axes(seat_points, up, horizontal_axes[0])
    elif areas.max() > _MAX_ROUND_RATIO * areas.min() or widths.max() > _MAX_ROUND_RATIO * widths.min():
        fronts = _find_short_axes(seat_points, up, directions[areas.argmin()])
    else:
        # For a round seat, use the symmetry planes that put the legs at the corners of the bounding rectangle.
        normals = [plane.normal for plane in planes if plane.residual < max_residual]
        fronts = np.array([orthogonalize_direction(np.cross(normal, up), up) for normal in normals])
        footprint_areas = np.array([_measure_extents(points, up, front).prod() for front in fronts])
        fronts = fronts[footprint_areas <= _MAX_FOOTPRINT_RATIO * footprint_areas.min()]
    signed_fronts = np.concatenate([fronts, -fronts])
    return signed_fronts[(signed_fronts @ default_front).argmax()]


def _find_short_axes(points: FloatArray, up: FloatArray, front: FloatArray) -> FloatArray:
    """Return the horizontal axis of the frame along which `points` is shorter, or both for a square."""
    extents = _measure_extents(points, up, front)
    return build_frame(up, front)[:2][extents <= _MAX_SQUARE_RATIO * extents.min()]


def _measure_extents(points: FloatArray, up: FloatArray, front: FloatArray) -> FloatArray:
    return np.ptp(points @ build_frame(up, front)[:2].T, axis=0)
