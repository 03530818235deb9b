"""The dimension that measures each attribute of a bed."""

from dataclasses import replace
from functools import partial

import numpy as np

from ladis_core.categories.clearance import create_clearance_dimension
from ladis_core.categories.dimension import Dimension
from ladis_core.categories.panel_dimensions import Panel
from ladis_core.categories.platform_dimensions import Platform, measure_bottom_height
from ladis_core.categories.shaft_dimensions import ShaftGroup
from ladis_core.geometry.plane_sections import UPWARD
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, X, Y, Z, cache_by_source
from ladis_core.geometry.surface_probes import Probes, probe_section_extremes

_FRAME_SLOTS = "side_rail", "foot_rail", "head_rail", "deck"
_FRAME_POSITIONS = np.linspace(-0.6, 0.6, 9)
_MIN_MATTRESS_THICKNESS = 0.018  # Anything thinner is the deck of a bare frame.
_MIN_MATTRESS_FRACTION = 0.6  # of the bed's width or length

_MATTRESS = Platform("mattress", fallback_selector="mattress")
_HEADBOARD, _FOOTBOARD = (Panel(selector, _MATTRESS.measure_height) for selector in ("all headboard", "all footboard"))


def _measure_leg_length(shape: DeformedSamples) -> float:
    if not shape.has_slots("all base"):
        raise MissingRegionError
    return measure_bottom_height(shape, "mattress", *_FRAME_SLOTS)


def _measure_frame_height(shape: DeformedSamples) -> float:
    """Measure from the floor to the frame's upper edge, or to the mattress if it hides the frame."""
    if not shape.has_slots(*_FRAME_SLOTS):
        return _measure_leg_length(shape)
    return np.median(_probe_frame_top(shape).compute_positions(shape)[..., Z]) - shape.floor_height


@cache_by_source
def _probe_frame_top(shape: DeformedSamples) -> Probes:
    """Probe the highest point of each of a few cross-sections. The frame's ends merge with the end boards."""
    front, rear = shape.bounds[:, Y]
    return probe_section_extremes(shape, _FRAME_SLOTS, Y, front, rear, _FRAME_POSITIONS, UPWARD)[0]


def _measure_mattress_thickness(shape: DeformedSamples) -> float:
    """Measure the part above the frame, since covers hang lower and a frame may hide the rest."""

    def measure_thickness(shape: DeformedSamples) -> float:
        has_frame = shape.has_slots(*_FRAME_SLOTS)
        bottom = _measure_frame_height(shape) if has_frame else measure_bottom_height(shape, "mattress")
        return _MATTRESS.measure_height(shape) - bottom

    if measure_thickness(shape.rest_shape) < _MIN_MATTRESS_THICKNESS:
        raise MissingRegionError
    return measure_thickness(shape)


def _measure_mattress(shape: DeformedSamples, axis: int) -> float:
    """Measure the mattress and its pillows along `axis`, or the whole bed if too little of them was found."""
    rest_shape = shape.rest_shape
    rest_extent = rest_shape.select_slots("mattress", "pillow").measure_extent(axis)
    if rest_extent < _MIN_MATTRESS_FRACTION * rest_shape.measure_extent(axis):
        return shape.measure_extent(axis)
    return shape.select_slots("mattress", "pillow").measure_extent(axis)


def _measure_rail_thickness(shape: DeformedSamples) -> float:
    return shape.select_slots("side_rail").filter_by_normal(X).measure_thickness()


_of_mattress = partial(Dimension, requirement="a mattress")
_of_headboard = partial(Dimension, requirement="a headboard")
_LEG_DIMENSIONS = ShaftGroup(("front_leg", "rear_leg")).build_dimensions("leg", _measure_leg_length)

DIMENSIONS = {
    **{name: _LEG_DIMENSIONS[name] for name in _LEG_DIMENSIONS if name not in ("leg curve", "leg stance")},
    "leg taper": replace(_LEG_DIMENSIONS["leg taper"], requirement="legs that are long enough to taper"),
    "frame height": Dimension("size", "frame {} from the floor", _measure_frame_height, "a frame"),
    "rail thickness": Dimension("size", "rails {} thick", _measure_rail_thickness, "side rails"),
    "mattress thickness": _of_mattress("size", "mattress {} thick", _measure_mattress_thickness),
    "mattress width": _of_mattress("size", "mattress {} wide", partial(_measure_mattress, axis=X), is_derived=True),
    "mattress length": _of_mattress("size", "mattress {} long", partial(_measure_mattress, axis=Y), is_derived=True),
    "clearance": create_clearance_dimension("mattress", *_FRAME_SLOTS),
    "mattress height": _of_mattress("size", "mattress {} from the floor", _MATTRESS.measure_height),
    "headboard height": _of_headboard("size", "headboard {} from the floor", _HEADBOARD.measure_top_height),
    "headboard thickness": _of_headboard("size", "headboard {} thick", _HEADBOARD.measure_thickness),
    "headboard recline": _of_headboard(
        "angle", "headboard recline {}", _HEADBOARD.measure_recline, accepts_obtuse_angle=True
    ),
    "headboard roundness": _of_headboard("offset", "arch of the headboard {}", _HEADBOARD.measure_arch),
    "footboard height": Dimension("size", "footboard {} from the floor", _FOOTBOARD.measure_top_height, "a footboard"),
    "bed height": _of_mattress("size", "bed {} high", lambda shape: shape.measure_extent(Z)),
    "bed width": _of_mattress("size", "bed {} wide", lambda shape: shape.measure_extent(X)),
    "bed length": _of_mattress("size", "bed {} long", lambda shape: shape.measure_extent(Y)),
}
