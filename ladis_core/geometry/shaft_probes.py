"""The thickness, taper and splay of upright members, from their horizontal cross-sections."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.plane_sections import PlaneSections, find_group_maxima
from ladis_core.geometry.regression import compute_line_weights, compute_window_weights, fit_lines
from ladis_core.geometry.sample_regions import (
    DeformedSamples,
    MissingRegionError,
    X,
    Y,
    Z,
    cache_by_shape,
    cache_by_source,
)
from ladis_core.geometry.surface_probes import Probes, slice_slots

_WINDOW_CENTER, _WINDOW_RADIUS = 0.43, 0.38  # of the length; the feet are below, and the rails above
_POSITIONS = np.linspace(-0.95, 0.95, 20)  # of the cross-sections in that window
_TAPER_POSITION = 0.71  # the taper compares the thicknesses at minus and plus this
_MIN_SECTION_COUNT = 6
_ALIGNMENT_BIAS = 0.1  # toward the axes x and y, which decides the axes of a round section
# In a section's axes. The diagonals find the corners of a rectangle, of which any may be outermost after a deformation.
_DIRECTIONS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_MAX_ASPECT_RATIO = 2.2  # A flatter section is that of a plank, whose thickness is its smaller side.
_MAX_RELATIVE_WIDTH = 1.7  # of a shaft's median; a wider section includes a welded stretcher
_MIN_THICKNESS = 1e-4


class ShaftFit(NamedTuple):
    """The dimensions of a group of shafts, averaged over them."""

    thickness: float
    taper: float  # the fraction by which the lower part is thinner than the upper part
    splay: float  # the outward angle from the vertical, in degrees
    stance: float  # the distance between mirrored shafts


class _ShaftProbes(NamedTuple):
    """The n cross-sections of each of t shafts."""

    probes: Probes  # (t, n, 8) the points of each section that are furthest along `_DIRECTIONS`
    axes: FloatArray  # (t, n, 2, 2) the xy components of each section's two axes
    axis_weights: FloatArray  # (t, n, 2) their contributions to the thickness
    weights: FloatArray  # (t, n) near 0 for an outlier, and 0 for a missing section


@cache_by_shape
def fit_shafts(
    shape: DeformedSamples, slots: tuple[str, ...], measure_length: Callable[[DeformedSamples], float]
) -> ShaftFit:
    """Fit the outermost shaft of each of `slots` on each side, between the floor and the height `measure_length`."""
    shafts, is_on_floor = _probe_shafts(shape, slots, measure_length)
    points, axes = shafts.probes.compute_positions(shape), shafts.axes
    heights = points[..., Z].mean(axis=2)
    center, radius = _measure_window(shape, slots, measure_length if is_on_floor else None)
    positions, weights = (heights - center) / radius, shafts.weights.copy()
    for shaft_weights, shaft_positions, is_valid in zip(weights, positions, weights > 0, strict=True):
        shaft_weights[is_valid] *= compute_window_weights(_POSITIONS[is_valid], shaft_positions[is_valid])
    middles, gradients = fit_lines(positions, _measure_sections(points[..., :2], axes)[0], weights)
    slopes = gradients / radius
    # A deformation tilts the sections, and a horizontal section of a slanted shaft is wider than the shaft.
    offsets = (points[..., Z] - heights[..., None])[..., None] * slopes[:, None, None]
    _, widths = _measure_sections(points[..., :2] - offsets, axes)
    widths /= np.hypot(1, np.einsum("tnad,td->tna", axes, slopes))
    thicknesses = (widths * shafts.axis_weights).sum(axis=2, keepdims=True)
    thickness, gradient = np.mean(fit_lines(positions, thicknesses, weights), axis=(1, 2))
    lower, upper = thickness - _TAPER_POSITION * gradient, thickness + _TAPER_POSITION * gradient

    is_one_row = np.ptp(middles[:, Y]) < 2 * thickness  # such as the front legs alone
    outward = middles[:, :2] - (0, 0 if is_one_row else (middles[:, Y].min() + middles[:, Y].max()) / 2)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-30
    splay = np.degrees(np.arctan(-(slopes * outward).sum(axis=1))).mean()
    return ShaftFit(thickness, 1 - lower / max(upper, _MIN_THICKNESS), splay, 2 * np.abs(middles[:, X]).mean())


def _measure_sections(points: FloatArray, axes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Measure the (..., 2) centers of sections and their widths along (..., 2, 2) `axes`, from (..., k, 2) `points`."""
    coordinates = axes @ points.swapaxes(-1, -2)
    low, high = coordinates.min(axis=-1), coordinates.max(axis=-1)
    return np.einsum("...a,...ad->...d", (high + low) / 2, axes), high - low


def _measure_window(
    shape: DeformedSamples, slots: tuple[str, ...], measure_length: Callable[[DeformedSamples], float] | None
) -> tuple[float, float]:
    """Measure the z of the window's center, and its radius. Without `measure_length`, the samples give the length."""
    if measure_length:
        bottom, length = shape.floor_height, measure_length(shape)
    else:
        bottom, top = np.quantile(shape.select_slots(*slots).points[:, Z], [0.01, 0.99])
        length = top - bottom
    return bottom + _WINDOW_CENTER * length, max(_WINDOW_RADIUS * length, _MIN_THICKNESS)


@cache_by_source
def _probe_shafts(
    shape: DeformedSamples, slots: tuple[str, ...], measure_length: Callable[[DeformedSamples], float]
) -> tuple[_ShaftProbes, bool]:
    """Return the probes, and whether the shafts reach from the floor to the height `measure_length`."""
    try:
        return _probe_window(shape, slots, *_measure_window(shape, slots, measure_length)), True
    except MissingRegionError:  # The shafts stand on something else, or the length is that of another member.
        return _probe_window(shape, slots, *_measure_window(shape, slots, None)), False


def _find_section_axes(sections: PlaneSections, contours: IntArray) -> FloatArray:
    """Find the (c, 2, 3) horizontal axes along which most of each contour runs, by averaging modulo 90°."""
    lengths, (x, y, _) = sections.lengths, (sections.endpoints[:, 1] - sections.endpoints[:, 0]).T
    angles = 4 * np.arctan2(y, x)
    sines, cosines = (
        np.bincount(contours, lengths * term) for term in (np.sin(angles), np.cos(angles) + _ALIGNMENT_BIAS)
    )
    angles = np.arctan2(sines, cosines)[:, None] / 4 + (0, np.pi / 2)
    return np.dstack([np.cos(angles), np.sin(angles), 0 * angles])


def _probe_window(shape: DeformedSamples, slots: tuple[str, ...], center: float, radius: float) -> _ShaftProbes:
    """Probe the shafts that have enough sections within `radius` of the height `center`."""
    sections, contours = slice_slots(shape, slots, Z, center + radius * _POSITIONS)
    lengths, midpoints, axes = sections.lengths, sections.midpoints, _find_section_axes(sections, contours)
    plane_indices = sections.plane_indices[np.unique(contours, return_index=True)[1]]
    ends = sections.find_support_points(contours, _DIRECTIONS @ axes)
    axes = axes[..., :2]
    centers, widths = _measure_sections(ends.positions[..., :2], axes)

    # Each slot has a shaft on each side, and each shaft takes the contour that is nearest to a corner in each plane.
    votes = [np.bincount(contours, lengths * shape.select_slots(slot).contains_points(midpoints)) for slot in slots[1:]]
    slot_indices = np.argmax([np.bincount(contours, lengths) / 2, *votes], axis=0)
    cells = (2 * slot_indices + (centers[:, X] > widths.min(axis=1) / 4)) * len(_POSITIONS) + plane_indices
    ranks = np.where(widths.min(axis=1) > _MIN_THICKNESS, np.abs(centers).sum(axis=1) + widths.sum(axis=1), -1)
    selected = find_group_maxima(ranks, cells)
    indices = np.full((2 * len(slots), len(_POSITIONS)), -1)
    indices.flat[cells[selected]] = np.where(ranks[selected] > 0, selected, -1)
    indices = indices[(indices >= 0).sum(axis=1) >= _MIN_SECTION_COUNT]
    if not len(indices):
        raise MissingRegionError

    is_valid, sides = indices >= 0, np.sort(widths[indices], axis=2)
    medians = np.array([np.median(row[mask], axis=0) for row, mask in zip(sides, is_valid, strict=True)])
    is_valid &= sides[..., 1] < _MAX_RELATIVE_WIDTH * medians[:, 1:]
    is_plank: BoolArray = medians[:, 1] > _MAX_ASPECT_RATIO * medians[:, 0]
    axis_weights = np.where(is_plank[:, None, None], np.eye(2)[widths[indices].argmin(axis=2)], 0.5)
    positions = np.broadcast_to(_POSITIONS, indices.shape)
    weights = compute_line_weights(positions, np.dstack([centers[indices], sides]), is_valid)
    return _ShaftProbes(Probes.from_points(shape, ends.select_points(indices)), axes[indices], axis_weights, weights)
