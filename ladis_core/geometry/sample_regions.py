"""Regions of a labeled surface, and the operators that measure them.

A region is selected on the undeformed surface, so that the same material is measured before and after an edit.
Lengths are fractions of the source's longest side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.centerlines import compute_squareness, fit_centerline, mirror_to_positive_x
from ladis_core.geometry.components import LabeledComponents
from ladis_core.geometry.connectivity import weld_on_grid
from ladis_core.geometry.plane_sections import MeshPoints
from ladis_core.geometry.regression import fit_robust_regression
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.geometry.triangles import compute_cross_product, compute_norms

X, Y, Z = range(3)
MIN_SAMPLE_COUNT = 5
SNAP_DISTANCE = 0.015  # how far beyond a region's outermost sample its boundary vertex may be
_MIN_CLEARANCE = 0.06  # of free space above a sample on an exposed top surface
_BOUNDS_MARGIN = 0.06  # a vertex further than this outside a region's bounds belongs to another part
_MEMBER_SNAP_DISTANCE = 0.06  # replaces a smaller `snap_distance` on a component that lies wholly in the region
_MIN_MEMBER_FRACTION = 0.9  # of such a component's samples
# A region omits the components of which it has less than this fraction, if they are less than this fraction of it.
_MAX_STRAY_FRACTION = 0.2
_MIN_MAJORITY = 0.7
_QUERY_CELL_SIZE = 0.015

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class MissingRegionError(Exception):
    """A region has fewer than `MIN_SAMPLE_COUNT` samples."""


class LabeledSurface(Protocol):
    """An undeformed mesh in the canonical frame, with a slot for each surface sample."""

    @property
    def vertices(self) -> FloatArray:
        """(vertex_count, 3) positions."""

    @property
    def faces(self) -> IntArray:
        """(face_count, 3) vertex indices."""

    @property
    def used_vertex_indices(self) -> IntArray:
        """The vertices that some face references."""

    @property
    def samples(self) -> SurfaceSamples:
        """The samples."""

    @property
    def components(self) -> LabeledComponents:
        """The connected components."""

    @property
    def proxied_encoding(self) -> "LabeledSurface | None":
        """The surface that has the real mesh, if this one is a proxy with a small face for each sample."""

    @property
    def measurement_cache(self) -> dict[object, Any]:
        """The results of the functions that `cache_by_source` decorates."""

    def compute_slot_mask(self, *selectors: str) -> BoolArray:
        """Return the (sample_count,) mask of the named slots."""


def cache_by_source(
    function: Callable[Concatenate["DeformedSamples", Arguments], Result],
) -> Callable[Concatenate["DeformedSamples", Arguments], Result]:
    """Call `function` on the undeformed shape, once for all deformations. Its result must not reference the shape."""

    @wraps(function)
    def get_result(shape: "DeformedSamples", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        cache, key = shape.source.measurement_cache, (function, *arguments, *keywords.items())
        if key not in cache:
            try:
                cache[key] = function(shape.rest_shape, *arguments, **keywords)
            except MissingRegionError:
                cache[key] = MissingRegionError
        if cache[key] is MissingRegionError:
            raise MissingRegionError
        return cache[key]

    return get_result


def cache_by_shape(
    function: Callable[Concatenate["DeformedSamples", Arguments], Result],
) -> Callable[Concatenate["DeformedSamples", Arguments], Result]:
    """Share the result of `function` among the dimensions of one deformed shape."""

    @wraps(function)
    def get_result(shape: "DeformedSamples", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if (key := (function, *arguments, *keywords.items())) not in shape.cached_results:
            shape.cached_results[key] = function(shape, *arguments, **keywords)
        return shape.cached_results[key]

    return get_result


def find_nearest_samples(surface: LabeledSurface, points: MeshPoints) -> IntArray:
    """Return the (n,) nearest sample to each of `points`, on the same connected component if that has any."""
    components, samples, cache = surface.components.face_components, surface.samples, surface.measurement_cache
    if KDTree not in cache:
        cache[KDTree] = KDTree(np.column_stack([samples.points, components[samples.face_indices]]), balanced_tree=False)
    return cache[KDTree].query(np.column_stack([points.positions, components[points.face_indices]]))[1]


@cache_by_source
def _find_slot_samples(shape: "DeformedSamples", *selectors: str) -> IntArray:
    """Return the samples of the named slots, less those that are scattered over other members."""
    indices = np.flatnonzero(shape.source.compute_slot_mask(*selectors))
    is_stray = _compute_sample_fractions(shape.source, indices) < _MAX_STRAY_FRACTION
    return indices[~is_stray] if is_stray.sum() < _MAX_STRAY_FRACTION * len(indices) else indices


def _compute_sample_fractions(surface: LabeledSurface, sample_indices: IntArray) -> FloatArray:
    """Return `_compute_component_fractions` for the component of each of `sample_indices`."""
    surface = surface.proxied_encoding or surface
    components = surface.components.face_components[surface.samples.face_indices[sample_indices]]
    return _compute_component_fractions(surface, sample_indices)[components]


def _compute_component_fractions(surface: LabeledSurface, sample_indices: IntArray) -> FloatArray:
    """Compute the (component_count,) fraction of each component's samples that are in `sample_indices`."""
    components = surface.components.face_components[surface.samples.face_indices]
    counts = np.bincount(components, minlength=surface.components.face_components.max() + 1)
    return np.bincount(components[sample_indices], minlength=len(counts)) / np.maximum(counts, 1)


class DeformedSamples:
    """The samples of `source`, carried by its faces to new (vertex_count, 3) `vertices`."""

    def __init__(self, source: LabeledSurface, vertices: FloatArray) -> None:
        self.source, self.vertices = source, vertices
        self.cached_results: dict[object, Any] = {}

    def select_slots(self, *selectors: str) -> "SampleRegion":
        """Select the samples of the named slots, as in `Category.compute_slot_mask`."""
        if not self.has_slots(*selectors):
            raise MissingRegionError
        return SampleRegion(self, _find_slot_samples(self, *selectors))

    def has_slots(self, *selectors: str) -> bool:
        """Return whether the named slots have enough samples to be measured."""
        return len(_find_slot_samples(self, *selectors)) >= MIN_SAMPLE_COUNT

    @property
    def rest_shape(self) -> "DeformedSamples":
        """The undeformed samples."""
        return self if self.vertices is self.source.vertices else DeformedSamples(self.source, self.source.vertices)

    def measure_extent(self, axis: int) -> float:
        """Measure the size of the whole mesh along `axis`."""
        return np.ptp(self.bounds[:, axis])

    @cached_property
    def bounds(self) -> FloatArray:
        """(2, 3) minimum and maximum of the referenced vertices."""
        columns = self.vertices.T.take(self.source.used_vertex_indices, axis=1)
        return np.array([columns.min(axis=1), columns.max(axis=1)])

    @property
    def floor_height(self) -> float:
        """The z coordinate of the lowest referenced vertex."""
        return self.bounds[0, Z]


@dataclass(frozen=True)
class SampleRegion:
    """A subset of the samples of `shape`. A selection that is too small raises MissingRegionError."""

    shape: DeformedSamples
    sample_indices: IntArray

    def filter_samples(self, mask: BoolArray) -> "SampleRegion":
        """Select the samples for which the (n,) `mask` is True."""
        if mask.sum() < MIN_SAMPLE_COUNT:
            raise MissingRegionError
        return SampleRegion(self.shape, self.sample_indices[mask])

    def prefer_samples(self, mask: BoolArray) -> "SampleRegion":
        """Select by the (n,) `mask`, or return the whole region if too few samples remain."""
        return self.filter_samples(mask) if mask.sum() >= MIN_SAMPLE_COUNT else self

    def filter_by_normal(self, axis: int, sign: int = 0, min_cosine: float = 0.69) -> "SampleRegion":
        """Select the samples whose undeformed normal is along `axis`, in the direction `sign` or both if it is 0."""
        cosines = self.rest_normals[:, axis]
        return self.filter_samples((sign * cosines if sign else np.abs(cosines)) > min_cosine)

    def prefer_whole_members(self) -> "SampleRegion":
        """Select the components that lie mostly in the region, if they make up most of it."""
        return SampleRegion(self.shape, _find_member_samples(self.shape, self.sample_indices.tobytes()))

    def select_exposed_top(self) -> "SampleRegion":
        """Select the upward-facing samples that have free space above them."""
        clearances = self.shape.source.samples.ray_distances[self.sample_indices, 2]
        return self.filter_samples(clearances > _MIN_CLEARANCE).filter_by_normal(Z, 1, 0.5)

    def contains_points(self, points: MeshPoints) -> BoolArray:
        """Return the (k,) mask of the undeformed `points` whose component or nearest sample is in the region."""
        surface = self.shape.source.proxied_encoding or self.shape.source
        components = surface.components.face_components[points.face_indices]
        fractions = _compute_component_fractions(surface, self.sample_indices)[components]
        is_inside, is_mixed = fractions == 1, (fractions > 0) & (fractions < 1)
        if is_mixed.any():
            # The cross-sections of a dense mesh have many points for each sample, so close ones share a query.
            points = points.select_points(is_mixed)
            first_indices, indices = np.unique(weld_on_grid(points.positions, _QUERY_CELL_SIZE, 0), return_inverse=True)
            nearest_indices = find_nearest_samples(surface, points.select_points(first_indices))
            is_inside[is_mixed] = np.isin(nearest_indices, self.sample_indices)[indices]
        return is_inside

    def compute_rest_bounds(self) -> FloatArray:
        """Compute the (2, 3) bounding box of the undeformed samples, without the outermost 1% on each side."""
        return _compute_sample_bounds(self.shape, self.sample_indices.tobytes())

    def normalize_coordinates(self, axis: int) -> FloatArray:
        """Return the (n,) undeformed coordinates along `axis`, scaled to [-1, 1] over the region."""
        low, high = self.compute_rest_bounds()[:, axis]
        return (2 * self._rest_points[:, axis] - low - high) / (high - low + 1e-9)

    @property
    def rest_normals(self) -> FloatArray:
        """(n, 3) outward unit normals before the deformation."""
        return self.shape.source.samples.normals.take(self.sample_indices, axis=0)

    @cached_property
    def points(self) -> FloatArray:
        """(n, 3) deformed positions."""
        return (self.shape.source.samples.barycentric_weights[self.sample_indices, None] @ self._corners)[:, 0]

    @cached_property
    def normals(self) -> FloatArray:
        """(n, 3) deformed unit normals, which may point inward or outward."""
        first, second, third = self._corners.swapaxes(0, 1)
        areas = compute_cross_product(second - first, third - first)
        return areas / (compute_norms(areas)[:, None] + 1e-30)

    @cached_property
    def medial_points(self) -> FloatArray:
        """(n, 3) deformed points halfway through the material under each sample."""
        samples = self.shape.source.samples
        opposite_corners = self._gather_corners(samples.opposite_face_indices)
        return (self.points + (samples.opposite_weights[self.sample_indices, None] @ opposite_corners)[:, 0]) / 2

    def measure_thickness(self) -> float:
        """Measure the interquartile mean of the material's thickness under the samples."""
        solid = self.filter_samples(self.shape.source.samples.ray_distances[self.sample_indices, 0] > 0)
        thicknesses = np.sort(2 * np.abs(((solid.medial_points - solid.points) * solid.normals).sum(axis=1)))
        return float(thicknesses[len(thicknesses) // 4 : -(len(thicknesses) // 4)].mean())

    def measure_support(self, direction: FloatArray | tuple[float, ...], snap_distance: float = SNAP_DISTANCE) -> float:
        """Measure the support function: the largest projection of the region onto the (3,) `direction`.

        The result is the 98th percentile of the samples, or the furthest vertex within `snap_distance` beyond it.
        That distance doubles if there is none, as at the corner of a trapezoid.
        """
        for distance in (snap_distance, 2 * snap_distance) if snap_distance else ():
            key = self.sample_indices.tobytes(), tuple(direction), distance
            vertex_indices, is_exact = _find_support_vertices(self.shape, *key)
            if is_exact:
                return (self.shape.vertices.take(vertex_indices, axis=0) @ direction).max()
        return np.quantile(self.points @ direction, 0.98)

    def measure_bounds(self, axis: int, snap_distance: float = SNAP_DISTANCE) -> tuple[float, float]:
        """Measure the region's lowest and highest coordinate along `axis`."""
        direction = np.eye(3)[axis]
        return -self.measure_support(-direction, snap_distance), self.measure_support(direction, snap_distance)

    def measure_extent(self, axis: int, snap_distance: float = SNAP_DISTANCE) -> float:
        """Measure the region's size along `axis`."""
        low, high = self.measure_bounds(axis, snap_distance)
        return high - low

    def measure_slope(self) -> float:
        """Measure the angle in degrees at which a horizontal region rises toward +y."""
        y_offsets = self.points[:, Y] - self.points[:, Y].mean()
        gradient = fit_robust_regression(self.points[:, Z], y_offsets, self.normalize_coordinates(X) ** 2, ridge=1e-7)[
            1
        ]
        return np.degrees(np.arctan(gradient))

    def measure_roundness(self) -> float:
        """Measure the cross-section of mirrored vertical members: 0 is square and 1 is round."""
        return 1 - abs(compute_squareness(mirror_to_positive_x(self.normals, self._rest_points)))

    def fit_centerline(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Fit a parabola to mirrored vertical members: its (2,) xy position at half height, slope and sagitta."""
        points, normals = (
            mirror_to_positive_x(self.medial_points, self._rest_points),
            mirror_to_positive_x(self.normals, self._rest_points),
        )
        basis = np.ones(len(points)), points[:, Z] - points[:, Z].mean(), 1 - self.normalize_coordinates(Z) ** 2
        chord_midpoint, slope, sagitta = fit_centerline(points, normals, np.column_stack(basis))
        return chord_midpoint + sagitta, slope, sagitta

    @cached_property
    def _corners(self) -> FloatArray:
        return self._gather_corners(self.shape.source.samples.face_indices)

    def _gather_corners(self, sample_faces: IntArray) -> FloatArray:
        faces = self.shape.source.faces.take(sample_faces.take(self.sample_indices), axis=0)
        return self.shape.vertices.take(faces, axis=0)

    @cached_property
    def _rest_points(self) -> FloatArray:
        return self.shape.source.samples.points.take(self.sample_indices, axis=0)


@cache_by_source
def _find_member_samples(shape: DeformedSamples, index_bytes: bytes) -> IntArray:
    indices = np.frombuffer(index_bytes, np.intp)
    is_member = _compute_sample_fractions(shape.source, indices) > _MIN_MAJORITY
    return indices[is_member] if is_member.mean() > _MIN_MAJORITY else indices


@cache_by_source
def _compute_sample_bounds(shape: DeformedSamples, index_bytes: bytes) -> FloatArray:
    return np.quantile(shape.source.samples.points[np.frombuffer(index_bytes, np.intp)], [0.01, 0.99], axis=0)


@cache_by_source
def _find_support_vertices(
    shape: DeformedSamples, index_bytes: bytes, direction: tuple[float, ...], snap_distance: float
) -> tuple[IntArray, bool]:
    """Return the vertices to which `measure_support` may snap, and whether they reach as far as the samples do."""
    source, indices = shape.source, np.frombuffer(index_bytes, np.intp)
    sampled_support = np.quantile(source.samples.points[indices] @ direction, 0.98)
    vertex_indices = source.faces[source.samples.face_indices[indices]].ravel()
    limits = np.full(len(vertex_indices), snap_distance)
    if not source.proxied_encoding:
        is_member = _compute_component_fractions(source, indices) > _MIN_MEMBER_FRACTION
        member_indices = source.used_vertex_indices
        member_indices = member_indices[is_member[source.components.vertex_components[member_indices]]]
        vertex_indices = np.append(vertex_indices, member_indices)
        limits = np.append(limits, np.full(len(member_indices), max(snap_distance, _MEMBER_SNAP_DISTANCE)))
    low, high = _compute_sample_bounds(shape, index_bytes)
    points = source.vertices.take(vertex_indices, axis=0)
    distances = points @ direction - sampled_support
    is_near = (distances > -_BOUNDS_MARGIN) & (distances < limits)
    is_near[is_near] = (np.abs(points[is_near] - (low + high) / 2) < (high - low) / 2 + _BOUNDS_MARGIN).all(axis=1)
    return np.unique(vertex_indices[is_near]), bool((distances[is_near] > -1e-6).any())
