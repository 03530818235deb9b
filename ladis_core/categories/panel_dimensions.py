"""The dimensions of an upright panel that faces along y, such as a chair's back or a headboard."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.plane_sections import (
    UPWARD,
    MeshPoints,
    PlaneSections,
    find_group_maxima,
)
from ladis_core.geometry.regression import (
    compute_interquartile_mean,
    compute_window_weights,
    fit_robust_regression,
)
from ladis_core.geometry.sample_regions import (
    DeformedSamples,
    MissingRegionError,
    X,
    Y,
    Z,
    cache_by_shape,
    cache_by_source,
)
from ladis_core.geometry.surface_probes import Probes, probe_section_extremes, slice_slots

_WINDOW_CENTER, _WINDOW_RADIUS = 0.54, 0.44  # of the panel's height, from its bottom
_POSITIONS = np.linspace(-0.96, 0.96, 25)  # of the horizontal cross-sections in that window
# Left and right, and then three toward the front and the rear: a deformation may bring either corner of a post out.
_DIRECTIONS = np.array([(-1, 0, 0), (1, 0, 0), *((x, y, 0) for y in (-1, 1) for x in (0, -0.5, 0.5))])
_WIDTH_HEIGHT_COUNT = 12
_MIN_RELATIVE_WIDTH = 0.5  # of the widest section; a narrower one cuts a bracket or a crest
_MIN_SLAB_WIDTH = 0.25  # of the panel's; a narrower member is a post or a slat
_MIN_POST_SECTION_COUNT = 5  # without a slab; a panel with fewer is solid
_MAX_RELATIVE_POST_WIDTH = 1.5  # of the median; a wider section includes a welded rail
_WRAP_POSITION = 0.7  # of the half width, where the sides are compared with the center
_ARCH_POSITIONS = np.array([-0.98, -0.92, -0.86, -0.4, 0, 0.4, 0.86, 0.92, 0.98])  # likewise
_MAX_SLOPE = 0.7  # dy/dz; a steeper one is a step between layers
_MIN_THICKNESS = 1e-4


class _Profile(NamedTuple):
    """The n cross-sections of a panel: through the right post of an open one, and otherwise the slab's center."""

    probes: Probes  # (2, n, 3) points of the front and the rear: an extreme, and then two corners
    positions: FloatArray  # (n,) values of `_POSITIONS`
    pair_indices: IntArray  # (2, p) a lower and an upper section that are both of a slab or both of a post
    thickness_mask: BoolArray  # (n,) the posts, or the slab of a solid panel. All False for a sheet.


@dataclass(frozen=True)
class Panel:
    """The slots that `selector` names, above the height that `measure_bottom_height` gives."""

    selector: str
    measure_bottom_height: Callable[[DeformedSamples], float]

    def measure_top_height(self, shape: DeformedSamples) -> float:
        """Measure the height of the panel's highest point above the floor."""
        return shape.select_slots(self.selector).measure_support((0, 0, 1), snap_distance=0.1) - shape.floor_height

    def measure_width(self, shape: DeformedSamples, min_height: float = 0.55, max_height: float = 0.92) -> float:
        """Measure the widest cross-section between two fractions of the panel's height."""
        left, right = _probe_widths(shape, self).compute_positions(shape)
        positions = _normalize_heights(shape, self, (left + right)[:, Z] / 2)
        heights = np.linspace(min_height, max_height, _WIDTH_HEIGHT_COUNT)
        return np.interp((heights - _WINDOW_CENTER) / _WINDOW_RADIUS, positions, (right - left)[:, X]).max()

    def measure_recline(self, shape: DeformedSamples) -> float:
        """Measure the degrees from the vertical toward +y."""
        try:
            return np.degrees(_fit_recline(shape, self))
        except MissingRegionError:  # The sections show neither a slab nor a post.
            return np.degrees(np.arctan(self.fit_surface(shape)[0]))

    def measure_thickness(self, shape: DeformedSamples) -> float:
        """Measure the typical thickness of the slab along its center if the panel is solid, and else of a post."""
        with suppress(MissingRegionError):
            if _probe_profile(shape, self).thickness_mask.sum() > 1:
                return _measure_profile_depth(shape, self) * np.cos(_fit_recline(shape, self))
        return shape.select_slots(self.selector).filter_by_normal(Y).measure_thickness()

    def measure_wrap(self, shape: DeformedSamples) -> float:
        """Measure the horizontal sagitta: how far the center is behind the edges."""
        try:
            left, center, right = _probe_wrap(shape, self).compute_positions(shape).mean(axis=0).swapaxes(0, 1)
        except MissingRegionError:  # No section spans the panel.
            return self.fit_surface(shape)[1]
        slope = np.tan(np.radians(self.measure_recline(shape)))
        return np.median((center - (left + right) / 2) @ (0, 1, -slope)) / _WRAP_POSITION**2

    def fit_surface(self, shape: DeformedSamples) -> FloatArray:
        """Fit the medial surface to the samples: dy/dz, its horizontal sagitta and its vertical sagitta."""
        panel = shape.select_slots(self.selector).filter_by_normal(Y, min_cosine=0.5)
        panel = panel.filter_samples(panel.normalize_coordinates(Z) > -0.85)
        _, y, z = panel.medial_points.T
        parabolas = (1 - panel.normalize_coordinates(axis) ** 2 for axis in (X, Z))
        return fit_robust_regression(y, z - z.mean(), *parabolas, ridge=1e-6)[1:]

    def measure_arch(self, shape: DeformedSamples) -> float:
        """Measure how far the center of the upper edge is above its ends."""
        probes, is_central = _probe_upper_edge(shape, self)
        heights = probes.compute_positions(shape)[:, 0, Z]
        return heights[is_central].max() - heights[~is_central].max()


@cache_by_shape
def _measure_window(shape: DeformedSamples, panel: Panel) -> tuple[float, float]:
    """Measure the z of the center of the window in which the panel is sliced, and its radius."""
    bottom, top = panel.measure_bottom_height(shape), panel.measure_top_height(shape)
    if bottom >= top:
        bottom = shape.select_slots(panel.selector).points[:, Z].min() - shape.floor_height
    return shape.floor_height + bottom + _WINDOW_CENTER * (top - bottom), _WINDOW_RADIUS * (top - bottom) + 1e-9


def _normalize_heights(shape: DeformedSamples, panel: Panel, heights: FloatArray) -> FloatArray:
    """Map the z coordinates `heights` to positions from -1 to 1 in the panel's window."""
    center, radius = _measure_window(shape, panel)
    return (heights - center) / radius


@cache_by_shape
def _measure_profile(shape: DeformedSamples, panel: Panel) -> tuple[FloatArray, FloatArray]:
    """Measure the (2, n, 3, 3) points of `_probe_profile`, and their (n,) weights in the window."""
    profile = _probe_profile(shape, panel)
    points = profile.probes.compute_positions(shape)
    positions = _normalize_heights(shape, panel, points[..., Z].mean(axis=(0, 2)))
    return points, compute_window_weights(profile.positions, positions)


@cache_by_shape
def _fit_recline(shape: DeformedSamples, panel: Panel) -> float:
    """Average the angles between pairs of sections, as the Theil-Sen estimator does, on the front and on the rear."""
    (points, weights), (lower, upper) = _measure_profile(shape, panel), _probe_profile(shape, panel).pair_indices
    centers = points[:, :, 1:].mean(axis=2)
    steps = centers[:, upper] - centers[:, lower]
    weights = weights[lower] * weights[upper]
    return sum(compute_interquartile_mean(row, weights) for row in np.arctan2(steps[..., Y], steps[..., Z])) / 2


def _measure_profile_depth(shape: DeformedSamples, panel: Panel) -> float:
    """Measure the typical size of the sections along y. A deformation tilts them, so they are first leveled."""
    (points, weights), mask = _measure_profile(shape, panel), _probe_profile(shape, panel).thickness_mask
    _, y, z = np.moveaxis(points[:, mask], -1, 0)
    slopes = np.gradient(y[0, :, 1:].mean(axis=1)) / (np.gradient(z[0, :, 1:].mean(axis=1)) + 1e-30)
    fronts, rears = y - slopes.clip(-_MAX_SLOPE, _MAX_SLOPE)[:, None] * z
    return compute_interquartile_mean(rears.max(axis=1) - fronts.min(axis=1), weights[mask])


@cache_by_source
def _probe_upper_edge(shape: DeformedSamples, panel: Panel) -> tuple[Probes, BoolArray]:
    """Probe the highest points of n vertical sections, and return the (n,) mask of the central ones."""
    region = shape.select_slots(panel.selector)
    left, right = region.measure_bounds(X)
    probes, positions = probe_section_extremes(shape, (panel.selector,), X, left, right, _ARCH_POSITIONS, UPWARD)
    distances = np.abs(positions)
    is_central = distances < 0.5 * distances.max()
    if is_central.all() or not is_central.any():
        raise MissingRegionError
    return probes, is_central


@cache_by_source
def _slice_panel(shape: DeformedSamples, panel: Panel) -> tuple[PlaneSections, IntArray, MeshPoints, IntArray]:
    """Return the segments, their contours, and each contour's (c, 8) extremes along `_DIRECTIONS` and (c,) plane."""
    center, radius = _measure_window(shape, panel)
    sections, contours = slice_slots(shape, (panel.selector,), Z, center + radius * _POSITIONS)
    plane_indices = sections.plane_indices[np.unique(contours, return_index=True)[1]]
    return sections, contours, sections.find_support_points(contours, _DIRECTIONS), plane_indices


@cache_by_source
def _probe_widths(shape: DeformedSamples, panel: Panel) -> Probes:
    """Probe the (2, n) left and right ends of n sections."""
    _, _, ends, plane_indices = _slice_panel(shape, panel)
    left, right = ends.positions[:, :2, X].T
    indices = np.array([find_group_maxima(-left, plane_indices), find_group_maxima(right, plane_indices)])
    widths = right[indices[1]] - left[indices[0]]
    indices = indices[:, widths >= _MIN_RELATIVE_WIDTH * widths.max()]
    return Probes.from_points(shape, ends.select_points((indices, [[0], [1]])))


def _select_members(left: FloatArray, right: FloatArray, plane_indices: IntArray) -> tuple[float, BoolArray, IntArray]:
    """Return the central x, the (c,) mask of the slabs, and the right posts, among c contours with these x bounds."""
    middle, half_width = (right.max() + left.min()) / 2, (right.max() - left.min()) / 2
    is_slab = np.minimum(right - middle, middle - left) > _MIN_SLAB_WIDTH * half_width
    posts = find_group_maxima(right, plane_indices)
    if len(posts := posts[(right[posts] - middle > _MIN_RELATIVE_WIDTH * half_width) & ~is_slab[posts]]):
        widths = (right - left)[posts]
        posts = posts[widths <= _MAX_RELATIVE_POST_WIDTH * np.median(widths)]
    return middle, is_slab, posts


@cache_by_source
def _probe_profile(shape: DeformedSamples, panel: Panel) -> _Profile:
    sections, contours, ends, plane_indices = _slice_panel(shape, panel)
    middle, is_slab, posts = _select_members(ends.positions[:, 0, X], ends.positions[:, 1, X], plane_indices)
    columns = np.full((len(_POSITIONS), 1), middle)
    slab_points, slab_planes = _find_front_and_rear(sections.select_segments(is_slab[contours]), columns)
    is_open = ~np.isin(plane_indices[posts], slab_planes)
    is_solid = bool(is_open.sum() < min(_MIN_POST_SECTION_COUNT, len(slab_planes)))
    posts = posts[is_open] if is_solid else posts

    post_points = ends.select_points((posts[:, None], np.arange(2, 8).reshape(2, 1, 3)))
    slab_points = slab_points.select_points(np.s_[:, np.arange(len(slab_planes))[:, None].repeat(3, axis=1)])
    planes, order = np.unique(np.append(plane_indices[posts], slab_planes), return_index=True)
    points = MeshPoints.concatenate_points([post_points, slab_points], axis=1).select_points(np.s_[:, order])
    is_post = order < len(posts)

    pair_indices = np.array(np.nonzero(np.triu(is_post[:, None] == is_post, 1)))
    if not pair_indices.size:
        raise MissingRegionError
    is_main = is_post != is_solid
    mask = is_main & (np.diff(points.positions[:, :, 0, Y], axis=0)[0] > _MIN_THICKNESS)
    mask &= 2 * mask.sum() > is_main.sum()
    return _Profile(Probes.from_points(shape, points), _POSITIONS[planes], pair_indices, mask)


@cache_by_source
def _probe_wrap(shape: DeformedSamples, panel: Panel) -> Probes:
    """Probe the (2, n, 3) front and rear at the left, center and right of the sections that have all three."""
    sections, _, extremes, _ = _slice_panel(shape, panel)
    left, right = extremes.positions[:, 0, X].min(), extremes.positions[:, 1, X].max()
    columns = (left + right) / 2 + (right - left) / 2 * _WRAP_POSITION * np.array([-1, 0, 1])
    points, query_indices = _find_front_and_rear(sections, np.tile(columns, (len(_POSITIONS), 1)))
    is_complete = np.bincount(query_indices // 3)[query_indices // 3] == 3
    if not is_complete.any():
        raise MissingRegionError
    indices = np.flatnonzero(is_complete).reshape(-1, 3)
    return Probes.from_points(shape, points.select_points(np.s_[:, indices]))


def _find_front_and_rear(sections: PlaneSections, coordinates: FloatArray) -> tuple[MeshPoints, IntArray]:
    """Return the (2, n) first and last points along y at n of the x `coordinates`, and their (n,) flat indices."""
    points, query_indices = sections.find_crossings(X, coordinates)
    indices = np.array([find_group_maxima(sign * points.positions[:, Y], query_indices) for sign in (-1, 1)])
    return points.select_points(indices), query_indices[indices[0]]
