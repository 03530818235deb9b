"""The dimension that measures each attribute of a table."""

from functools import partial

import numpy as np

from ladis_core.categories.clearance import create_clearance_dimension
from ladis_core.categories.dimension import Dimension
from ladis_core.categories.platform_dimensions import Platform, measure_bottom_height, measure_foot_spread
from ladis_core.categories.rims import compute_rim_mask
from ladis_core.categories.shaft_dimensions import ShaftGroup
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, X, Y, Z

_APRON_SLOTS = "side_apron", "front_apron", "rear_apron"
_LABEL_MARGIN = 0.01  # below the top, within which samples of its edge may be labeled as the base
_MIN_CIRCLE_ROUNDNESS = 0.7  # An octagon passes.
_MAX_CIRCLE_ASPECT_RATIO = 1.08

_TOP = Platform("top", fallback_selector="top", snap_distance=0.1)
_LEGS = ShaftGroup(("front_leg", "rear_leg", "upright"), fallback_slot="column")
_FRONT_LEGS, _REAR_LEGS = ShaftGroup(("front_leg",)), ShaftGroup(("rear_leg",))


def _measure_diameter(shape: DeformedSamples) -> float:
    rest_shape = shape.rest_shape
    depth, length = sorted(_TOP.measure_extent(rest_shape, axis) for axis in (X, Y))
    if length > _MAX_CIRCLE_ASPECT_RATIO * depth or _TOP.measure_roundness(rest_shape) < _MIN_CIRCLE_ROUNDNESS:
        raise MissingRegionError
    return _TOP.measure_mean_extent(shape)


def _measure_overhang(shape: DeformedSamples) -> float:
    """Average, over the four edges, how far the top extends beyond the upper part of what carries it."""
    base = shape.select_slots("all base", *_APRON_SLOTS)
    source = shape.source
    is_top = source.compute_slot_mask("top")
    is_rim = compute_rim_mask(source, source.compute_slot_mask(*_APRON_SLOTS), is_top)
    heights = source.samples.points[:, Z]
    is_below = heights < np.quantile(heights[is_top | is_rim], 0.05) - _LABEL_MARGIN
    base = base.prefer_samples((is_below & ~is_rim)[base.sample_indices])
    base = base.prefer_samples(base.normalize_coordinates(Z) > 0.4)
    return (_TOP.measure_mean_extent(shape) - (base.measure_extent(X) + base.measure_extent(Y)) / 2) / 2


def _measure_corner_radius(shape: DeformedSamples) -> float:
    """A corner of radius r is (2 - √2) r short of the bounding rectangle's, in the L1 norm."""
    top = shape.select_slots("top")
    supports = [top.measure_support((x, y, 0), snap_distance=0.3) for x in (-1, 1) for y in (-1, 1)]
    return max(_TOP.measure_mean_extent(shape) - float(np.mean(supports)), 0) / (2 - 2**0.5)


def _measure_apron_height(shape: DeformedSamples) -> float:
    return _TOP.measure_underside_height(shape) - measure_bottom_height(shape, *_APRON_SLOTS)


def _measure_drawer_unit_width(shape: DeformedSamples) -> float:
    return np.ptp(np.quantile(np.abs(shape.select_slots("drawer_unit").points[:, X]), [0.03, 0.97]))


def _measure_shelf_height(shape: DeformedSamples) -> float:
    """Measure the upper face of the lowest shelf."""
    return np.quantile(shape.select_slots("shelf").filter_by_normal(Z, 1).points[:, Z], 0.15) - shape.floor_height


_of_top = partial(Dimension, requirement="a top")

DIMENSIONS = {
    **_LEGS.build_dimensions("leg", _TOP.measure_leg_length),
    **_FRONT_LEGS.build_dimensions("front leg", _FRONT_LEGS.measure_top_height, is_derived=True),
    **_REAR_LEGS.build_dimensions("rear leg", _REAR_LEGS.measure_top_height, is_derived=True),
    "foot spread": Dimension("size", "foot {} across", measure_foot_spread, "a pedestal foot"),
    "drawer unit width": Dimension("size", "drawer unit {} wide", _measure_drawer_unit_width, "a drawer unit"),
    "shelf height": Dimension("size", "shelf {} from the floor", _measure_shelf_height, "a lower shelf"),
    "apron height": Dimension("size", "apron {} high", _measure_apron_height, "an apron"),
    "top thickness": _of_top("size", "top {} thick", _TOP.measure_thickness),
    "top overhang": Dimension(
        "offset",
        "overhang {}",
        _measure_overhang,
        "a base",
        precondition="a top that rests on the base, neither set into it nor welded flush with it",
    ),
    "corner radius": _of_top("offset", "corner radius {}", _measure_corner_radius, is_derived=True),
    "top roundness": _of_top("fraction", "top {} round", _TOP.measure_roundness),
    "top height": _of_top("size", "top {} from the floor", _TOP.measure_height, is_derived=True),
    "clearance": create_clearance_dimension("all top"),
    "table diameter": Dimension("size", "table {} across", _measure_diameter, "a round top", is_derived=True),
    "table height": _of_top("size", "table {} high", lambda shape: shape.measure_extent(Z)),
    "table length": _of_top(
        "size", "table {} long", lambda shape: shape.measure_extent(X), superseded_by="table diameter"
    ),
    "table depth": _of_top(
        "size", "table {} deep", lambda shape: shape.measure_extent(Y), superseded_by="table diameter"
    ),
}
