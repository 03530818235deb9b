"""The dimension that measures each attribute of a lamp."""

from contextlib import suppress
from functools import partial

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.categories.dimension import Dimension
from ladis_core.geometry.plane_sections import HORIZONTAL_DIRECTIONS
from ladis_core.geometry.regression import fit_robust_regression
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, X, Y, Z, cache_by_source
from ladis_core.geometry.shaft_probes import fit_shafts
from ladis_core.geometry.surface_probes import Probes, probe_section_extremes

_RIM_SNAP_DISTANCE = 0.06  # A cone has few samples near its wide rim, and a foot few at its tip.
_MAX_STEM_DEVIATION = 0.015  # of its medial points from a vertical line
_SHADE_POSITIONS = np.linspace(-0.85, 0.85, 12)  # of its cross-sections, from -1 at its bottom to 1 at its top


def _measure_diameter(shape: DeformedSamples, selector: str) -> float:
    region = shape.select_slots(selector)
    return max(region.measure_extent(axis, _RIM_SNAP_DISTANCE) for axis in (X, Y))


def _measure_shade_taper(shape: DeformedSamples) -> float:
    """Measure the fraction by which the narrow end of the shade's outer wall is smaller than the wide end."""
    probes, positions = _probe_shade(shape)
    left, right, front, rear = probes.compute_positions(shape).swapaxes(0, 1)
    diameter, slope = np.abs(fit_robust_regression((right - left)[:, X] + (rear - front)[:, Y], positions, ridge=1e-9))
    return 2 * slope / (diameter + slope)


@cache_by_source
def _probe_shade(shape: DeformedSamples) -> tuple[Probes, FloatArray]:
    """Probe the (n, 4) horizontal extremes of the shade at (n,) of `_SHADE_POSITIONS`."""
    bottom, top = shape.select_slots("shade").measure_bounds(Z)
    return probe_section_extremes(shape, ("shade",), Z, bottom, top, _SHADE_POSITIONS, HORIZONTAL_DIRECTIONS)


def _measure_shade_bottom(shape: DeformedSamples) -> float:
    return -shape.select_slots("shade").measure_support((0, 0, -1)) - shape.floor_height


@cache_by_source
def _has_upright_stem(shape: DeformedSamples) -> bool:
    stem = shape.select_slots("stem")
    return bool(np.std(stem.medial_points[:, :2], axis=0).max() < _MAX_STEM_DEVIATION)


def _measure_stem_thickness(shape: DeformedSamples) -> float:
    """Measure an upright stem on its cross-sections, and a jointed or curved one on its samples."""
    with suppress(MissingRegionError):
        if _has_upright_stem(shape):
            return fit_shafts(shape, ("stem",), _measure_shade_bottom).thickness
    stem = shape.select_slots("stem")
    return stem.prefer_samples(np.abs(stem.rest_normals[:, Z]) < 0.5).measure_thickness()


def _measure_base_thickness(shape: DeformedSamples) -> float:
    return shape.select_slots("disc").measure_support((0, 0, 1)) - shape.floor_height


def _measure_stem_length(shape: DeformedSamples) -> float:
    """Measure from the disc, or else the floor, to the shade. A vase or a tripod lengthens with the stem."""
    shade_bottom = _measure_shade_bottom(shape)
    if not shape.has_slots("stem", "body", "leg"):
        raise MissingRegionError
    return shade_bottom - (_measure_base_thickness(shape) if shape.has_slots("disc") else 0)


_of_shade = partial(Dimension, requirement="a shade")

DIMENSIONS = {
    "shade diameter": _of_shade("size", "shade {} across", partial(_measure_diameter, selector="shade")),
    "shade height": _of_shade("size", "shade {} tall", lambda shape: shape.select_slots("shade").measure_extent(Z)),
    "shade taper": _of_shade("fraction", "shade taper {}", _measure_shade_taper),
    "stem thickness": Dimension("size", "stem {} thick", _measure_stem_thickness, "a stem"),
    "stem length": Dimension("size", "stem {} long", _measure_stem_length, "a stem"),
    "base diameter": Dimension("size", "base {} across", partial(_measure_diameter, selector="all base"), "a base"),
    "base thickness": Dimension("size", "base {} thick", _measure_base_thickness, "a flat base"),
    "lamp height": _of_shade("size", "lamp {} high", lambda shape: shape.measure_extent(Z)),
}
