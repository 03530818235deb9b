"""The dimensions of a horizontal slab that other members carry, such as a seat, a tabletop or a mattress."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.plane_sections import MeshPoints, find_group_maxima
from ladis_core.geometry.regression import compute_robust_estimator
from ladis_core.geometry.sample_regions import (
    SNAP_DISTANCE,
    DeformedSamples,
    MissingRegionError,
    SampleRegion,
    X,
    Y,
    Z,
    cache_by_shape,
    cache_by_source,
)
from ladis_core.geometry.surface_probes import Probes, slice_surface

_GRID = np.linspace(-0.45, 0.45, 6)  # the positions of a face's probes along x and y, in half extents of the slab
_MIN_PROBE_COUNT = 14
_MAX_SAMPLE_OFFSETS = (0.06, 0.06, 0.008)  # from a probe to a sample of its face
_MIN_CENTRAL_SAMPLE_COUNT = 40
_FOOT_SNAP_DISTANCE = 0.06  # A foot has few samples at its tips.


@dataclass(frozen=True)
class Platform:
    """The slab in `slot`. Where its underside is hidden, the lowest point of `fallback_selector` stands for it."""

    slot: str
    fallback_selector: str
    snap_distance: float = SNAP_DISTANCE  # A round slab has few samples near its extremes, and needs more.

    def select_top(self, shape: DeformedSamples) -> SampleRegion:
        """Select the upper face, where nothing covers it."""
        return shape.select_slots(self.slot).select_exposed_top()

    def measure_height(self, shape: DeformedSamples) -> float:
        """Measure the height of the upper face above the floor."""
        return _fit_face(shape, self, 1)[0] - shape.floor_height

    def measure_underside_height(self, shape: DeformedSamples) -> float:
        """Measure the height of the lower face above the floor."""
        try:
            return _fit_face(shape, self, -1)[0] - shape.floor_height
        except MissingRegionError:
            return measure_bottom_height(shape, self.fallback_selector)

    def measure_thickness(self, shape: DeformedSamples) -> float:
        """Measure the distance between the upper and the lower face."""
        return self.measure_height(shape) - self.measure_underside_height(shape)

    def measure_tilt(self, shape: DeformedSamples) -> float:
        """Measure the angle in degrees at which the upper face falls toward +y, at its center."""
        return -np.degrees(np.arctan(_fit_face(shape, self, 1)[1]))

    def measure_leg_length(self, shape: DeformedSamples) -> float:
        """Measure the height to which the part "base" raises the slab."""
        if not shape.has_slots("all base"):
            raise MissingRegionError
        return self.measure_underside_height(shape)

    def measure_bounds(self, shape: DeformedSamples, axis: int) -> tuple[float, float]:
        """Measure the slab's lowest and highest coordinate along `axis`."""
        return shape.select_slots(self.slot).prefer_whole_members().measure_bounds(axis, self.snap_distance)

    def measure_top_bounds(self, shape: DeformedSamples, axis: int) -> tuple[float, float]:
        """Measure the bounds along `axis` at whose center the heights of the faces are taken."""
        return self.measure_bounds(shape, axis)

    def measure_extent(self, shape: DeformedSamples, axis: int) -> float:
        """Measure the slab's size along `axis`."""
        low, high = self.measure_bounds(shape, axis)
        return high - low

    def measure_mean_extent(self, shape: DeformedSamples) -> float:
        """Average the slab's sizes along x and y."""
        return (self.measure_extent(shape, X) + self.measure_extent(shape, Y)) / 2

    def measure_outline(self, shape: DeformedSamples) -> FloatArray:
        """Measure the (2, 2) center and half extents of the slab along x and y."""
        low, high = np.transpose([self.measure_bounds(shape, axis) for axis in (X, Y)])
        return np.array([low + high, high - low + 1e-9]) / 2

    def measure_roundness(self, shape: DeformedSamples) -> float:
        """Compare the front corners with those of a rectangle (0) and of an ellipse (1)."""
        slab = shape.select_slots(self.slot).prefer_whole_members()
        center, half_extents = self.measure_outline(shape)
        directions = [np.append((x, -1) / half_extents, 0) for x in (-1, 1)]
        supports = [slab.measure_support(direction, 0.7) - direction[:2] @ center for direction in directions]
        return np.clip((2 - np.mean(supports)) / (2 - 2**0.5), 0, 1)


@cache_by_shape
def _fit_face(shape: DeformedSamples, platform: Platform, sign: int) -> tuple[float, float]:
    """Fit the center of the upper (`sign` 1) or the lower face (-1), and return its z and dz/dy.

    The rim is left out, and the curvature is fitted, so that neither rounded edges nor a dish affect the result.
    """
    probes, matrix = _probe_face(shape, platform, sign)
    center, gradient = matrix @ probes.compute_positions(shape)
    return center[Z], gradient[Z] / gradient[Y]


@cache_by_source
def _probe_face(shape: DeformedSamples, platform: Platform, sign: int) -> tuple[Probes, FloatArray]:
    """Return n probes on a face of the slab, and the (2, n) matrix that fits a value and its derivative along y."""
    slab = shape.select_slots(platform.slot)
    face = platform.select_top(shape) if sign > 0 else slab.filter_by_normal(Z, -1)
    points, query_indices, grid_points = _intersect_grid(shape, platform)
    scales = np.array(_MAX_SAMPLE_OFFSETS)
    distances, _ = KDTree(face.points / scales).query(points.positions / scales, distance_upper_bound=1)
    indices = find_group_maxima(-distances, query_indices)
    if len(indices := indices[distances[indices] < 1]) >= _MIN_PROBE_COUNT:
        points, (x, y) = points.select_points(indices), grid_points[indices].T
    else:  # The center is open, as in a corner desk, or is covered.
        x, y = face.normalize_coordinates(X), face.normalize_coordinates(Y)
        central = np.argsort(x**2 + y**2)[: max(len(x) // 4, _MIN_CENTRAL_SAMPLE_COUNT)]
        face_indices = (shape.source.proxied_encoding or shape.source).samples.face_indices[face.sample_indices]
        x, y, points = x[central], y[central], MeshPoints(face.points, face_indices).select_points(central)
    design = np.column_stack([np.ones(len(x)), y, x**2, y**2])
    matrix = compute_robust_estimator(design, points.positions[:, Z], np.array([0, 1e-9, 1e-5, 1e-5]))
    return Probes.from_points(shape, points), matrix[:2]


@cache_by_source
def _intersect_grid(shape: DeformedSamples, platform: Platform) -> tuple[MeshPoints, IntArray, FloatArray]:
    """Return `find_crossings` for vertical lines through the slab, and the points' (c, 2) values of `_GRID`."""
    low, high = np.transpose([platform.measure_top_bounds(shape, axis) for axis in (X, Y)])
    center, half_extents = (low + high) / 2, (high - low) / 2 + 1e-9
    x, y = (center + _GRID[:, None] * half_extents).T
    points, query_indices = slice_surface(shape, X, x).find_crossings(Y, np.tile(y, (len(x), 1)))
    return points, query_indices, (points.positions[:, :2] - center) / half_extents


def measure_bottom_height(shape: DeformedSamples, *selectors: str) -> float:
    """Measure the height above the floor of the lowest point of the slots that `selectors` name."""
    return -shape.select_slots(*selectors).measure_support((0, 0, -1)) - shape.floor_height


def measure_foot_spread(shape: DeformedSamples) -> float:
    """Measure the diameter of a pedestal's foot."""
    foot = shape.select_slots("disc", "spoke", "wheel")
    return max(
        foot.measure_support(direction, _FOOT_SNAP_DISTANCE) + foot.measure_support(-direction, _FOOT_SNAP_DISTANCE)
        for direction in np.array([(1, 0, 0), (0, 1, 0), (0.5**0.5, 0.5**0.5, 0), (0.5**0.5, -(0.5**0.5), 0)])
    )
