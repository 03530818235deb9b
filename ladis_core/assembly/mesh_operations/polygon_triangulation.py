"""Triangulates a closed polygon in space. Lengths are relative to the object's longest side."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.directions import build_plane_basis
from ladis_core.geometry.vectors import normalize_vectors

_MAX_SKEW_POLYGON_SIZE = 64  # vertices; a larger polygon is projected, because minimizing the area takes cubic time
_PLANE_TOLERANCE = 1e-3
_CHORD_WEIGHT = 0.02  # without it, all triangulations of a convex planar polygon tie, including those of slivers
_DEGENERATE_PENALTY = 1e-2
_MIN_EAR_SINE = 1e-3


def triangulate_polygon(points: FloatArray) -> IntArray:
    """Return (k - 2, 3) indices into the (k, 3) `points`, with the polygon's winding."""
    area_vector = compute_polygon_area_vector(points)
    normal = normalize_vectors(area_vector) if area_vector.any() else np.eye(3)[2]
    if len(points) <= _MAX_SKEW_POLYGON_SIZE and np.ptp(points @ normal) > _PLANE_TOLERANCE:
        return _minimize_area(points)
    return _clip_ears(points @ build_plane_basis(normal).T @ (1, 1j))


def compute_polygon_area_vector(points: FloatArray) -> FloatArray:
    """Return the (3,) normal of the polygon of (k, 3) `points`, whose length is its projected area."""
    return np.asarray(np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0) / 2)


def _clip_ears(points: FloatArray) -> IntArray:
    """Triangulate the counterclockwise polygon of (k,) complex `points`, clipping the shortest diagonal first.

    A polygon that intersects itself runs out of ears, and then loses its other corners in the same order.
    """
    count = len(points)
    previous, following = np.roll(np.arange(count), 1), np.roll(np.arange(count), -1)

    def compute_ear_cost(index: int) -> float:
        corners = points[[previous[index], index, following[index]]]
        edges = corners[[1, 2, 0]] - corners
        is_convex = (edges[0].conjugate() * edges[1]).imag > _MIN_EAR_SINE * abs(edges[0] * edges[1])
        offsets = points[np.isfinite(costs), None] - corners
        is_inside = ((edges.conjugate() * offsets).imag > -1e-12) & (np.abs(offsets) > 1e-9)
        return float(abs(edges[2]) + (0 if is_convex and not is_inside.all(axis=1).any() else 10))

    costs = np.zeros(count)
    costs[:] = [compute_ear_cost(index) for index in range(count)]
    triangles = []
    for _ in range(count - 2):
        index = costs.argmin()
        first, last = previous[index], following[index]
        triangles.append((first, index, last))
        following[first], previous[last], costs[index] = last, first, np.inf
        costs[first], costs[last] = compute_ear_cost(first), compute_ear_cost(last)
    return np.array(triangles)


def _minimize_area(points: FloatArray) -> IntArray:
    """Triangulate (k, 3) `points` by dynamic programming (Barequet and Sharir, 1995).

    Minimizes the sum over the triangles of 2 area + `_CHORD_WEIGHT` chord², with a penalty for degenerate ones.
    """
    count = len(points)
    costs = np.zeros((count, count))
    best_apexes = np.zeros((count, count), int)
    for span in range(2, count):
        first = np.arange(count - span)[:, None]
        last = first + span
        apexes = first + np.arange(1, span)
        chords = points[last] - points[first]
        areas = np.linalg.norm(np.cross(points[apexes] - points[first], chords), axis=2)
        totals = costs[first, apexes] + costs[apexes, last] + areas + _CHORD_WEIGHT * np.square(chords).sum(axis=2)
        totals += (areas < 1e-12) * _DEGENERATE_PENALTY
        costs[first, last] = totals.min(axis=1, keepdims=True)
        best_apexes[first, last] = first + 1 + totals.argmin(axis=1, keepdims=True)

    triangles = []
    queue = [(0, count - 1)]
    for start, end in queue:
        if end - start > 1:
            apex = best_apexes[start, end]
            triangles.append((start, apex, end))
            queue += [(start, apex), (apex, end)]
    return np.array(triangles)
