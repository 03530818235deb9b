"""The dimension that measures each attribute of a chair."""

from functools import partial

import numpy as np

from ladis_core.categories.chair.seat_outline import Seat
from ladis_core.categories.clearance import create_clearance_dimension
from ladis_core.categories.dimension import Dimension
from ladis_core.categories.panel_dimensions import Panel
from ladis_core.categories.platform_dimensions import measure_foot_spread
from ladis_core.categories.shaft_dimensions import ShaftGroup
from ladis_core.geometry.plane_sections import UPWARD
from ladis_core.geometry.regression import fit_robust_regression
from ladis_core.geometry.sample_regions import DeformedSamples, SampleRegion, X, Y, Z, cache_by_source
from ladis_core.geometry.surface_probes import Probes, probe_section_extremes

_ARM_POSITIONS = np.linspace(-0.3, 0.3, 5)

_SEAT = Seat("seat", fallback_selector="all seat")
_BACK = Panel("all back", _SEAT.measure_height)


def _measure_seat_rim(shape: DeformedSamples, *axes: int) -> float:
    """Measure how far the seat's edges at the ends of `axes` are above its center."""
    top = _SEAT.select_top(shape)
    x, y = top.normalize_coordinates(X), top.normalize_coordinates(Y)
    return float(np.mean(fit_robust_regression(top.points[:, Z], x**2, y**2, y)[1:][list(axes)]))


def _measure_back_height(shape: DeformedSamples) -> float:
    return _BACK.measure_top_height(shape) - _SEAT.measure_height(shape)


def _measure_back_size(shape: DeformedSamples) -> float:
    return (_measure_back_height(shape) + _BACK.measure_width(shape)) / 2


def _measure_back_flare(shape: DeformedSamples) -> float:
    return _BACK.measure_width(shape, 0.75) - _BACK.measure_width(shape, 0, 0.4)


def _measure_slat_thickness(shape: DeformedSamples) -> float:
    return shape.select_slots("slat", "rung", "brace").filter_by_normal(Y).measure_thickness()


def _list_armrest_slots(shape: DeformedSamples) -> tuple[str, ...]:
    return ("armrest", "arm_panel") if shape.has_slots("armrest", "arm_panel") else ("all arms",)


def _select_armrests(shape: DeformedSamples) -> SampleRegion:
    return shape.select_slots(*_list_armrest_slots(shape))


@cache_by_source
def _probe_arm_top(shape: DeformedSamples) -> Probes:
    """Probe the highest point of each of a few cross-sections through the middle of the armrests."""
    front, rear = _select_armrests(shape).measure_bounds(Y)
    return probe_section_extremes(shape, _list_armrest_slots(shape), Y, front, rear, _ARM_POSITIONS, UPWARD)[0]


def _measure_arm_top(shape: DeformedSamples) -> float:
    return np.median(_probe_arm_top(shape).compute_positions(shape)[..., Z]) - shape.floor_height


def _measure_arm_peak(shape: DeformedSamples) -> float:
    return _select_armrests(shape).measure_support((0, 0, 1)) - shape.floor_height


def _measure_arm_height(shape: DeformedSamples) -> float:
    return _measure_arm_top(shape) - _SEAT.measure_height(shape)


def _measure_arm_width(shape: DeformedSamples) -> float:
    return _select_armrests(shape).filter_by_normal(X).measure_thickness()


def _measure_arm_thickness(shape: DeformedSamples) -> float:
    if shape.has_slots("arm_panel") or not shape.has_slots("armrest"):
        return _measure_arm_width(shape)
    return shape.select_slots("armrest").filter_by_normal(Z).measure_thickness()


def _measure_arm_curve(shape: DeformedSamples) -> float:
    top = _select_armrests(shape).select_exposed_top()
    y = top.normalize_coordinates(Y)
    return abs(fit_robust_regression(top.points[:, Z], y, 1 - y**2)[2])


def _measure_arm_slope(shape: DeformedSamples) -> float:
    return _select_armrests(shape).select_exposed_top().measure_slope()


def _measure_arm_spread(shape: DeformedSamples) -> float:
    return 2 * np.abs(_select_armrests(shape).select_exposed_top().points[:, X]).mean()


def _measure_member_thickness(shape: DeformedSamples) -> float:
    return shape.select_slots("all base", "all seat", "all back", "all arms").measure_thickness()


_LEGS = ShaftGroup(("front_leg", "rear_leg"), fallback_slot="column")
_FRONT_LEGS, _REAR_LEGS = ShaftGroup(("front_leg",)), ShaftGroup(("rear_leg",))
_of_seat = partial(Dimension, requirement="a seat")
_of_back = partial(Dimension, requirement="a back")
_of_arms = partial(Dimension, requirement="arms")

DIMENSIONS = {
    **_LEGS.build_dimensions("leg", _SEAT.measure_leg_length),
    **_FRONT_LEGS.build_dimensions("front leg", _FRONT_LEGS.measure_top_height, is_derived=True),
    **_REAR_LEGS.build_dimensions("rear leg", _REAR_LEGS.measure_top_height, is_derived=True),
    "foot spread": Dimension("size", "foot {} across", measure_foot_spread, "a star or pedestal foot"),
    "seat thickness": _of_seat("size", "seat {} thick", _SEAT.measure_thickness),
    "seat roundness": _of_seat("fraction", "seat {} round", _SEAT.measure_roundness),
    "seat dish": _of_seat("offset", "seat dish {}", lambda shape: _measure_seat_rim(shape, X)),
    "seat width": _of_seat("size", "seat {} wide", partial(_SEAT.measure_extent, axis=X)),
    "seat padding": _of_seat("offset", "seat crown {}", lambda shape: -_measure_seat_rim(shape, X, Y)),
    "seat size": _of_seat("size", "seat {} across", _SEAT.measure_mean_extent, is_derived=True),
    "seat depth": _of_seat("size", "seat {} deep", partial(_SEAT.measure_extent, axis=Y)),
    "seat height": _of_seat("size", "seat {} high", _SEAT.measure_height),
    "seat tilt": _of_seat("angle", "seat tilt {}", _SEAT.measure_tilt),
    "back wrap": _of_back("offset", "back curve {}", _BACK.measure_wrap),
    "back height": _of_back("size", "back {} above the seat", _measure_back_height, floor_dimension="back top"),
    "back top": _of_back("size", "back {} from the floor", _BACK.measure_top_height, is_derived=True),
    "back thickness": Dimension("size", "back {} thick", _BACK.measure_thickness, "a back with some thickness"),
    "back roundness": _of_back("offset", "arch of the back {}", _BACK.measure_arch),
    "back width": _of_back("size", "back {} wide", _BACK.measure_width),
    "back recline": _of_back("angle", "back recline {}", _BACK.measure_recline, accepts_obtuse_angle=True),
    "back size": _of_back("size", "back {} across", _measure_back_size, is_derived=True),
    "back profile": _of_back("offset", "lumbar curve {}", lambda shape: -_BACK.fit_surface(shape)[2]),
    "back flare": _of_back("offset", "back flare {}", _measure_back_flare),
    "slat thickness": Dimension("size", "slats {} thick", _measure_slat_thickness, "slats"),
    "arm curve": _of_arms("offset", "arm curve {}", _measure_arm_curve),
    "arm thickness": _of_arms("size", "arms {} thick", _measure_arm_thickness),
    "arm height": _of_arms("size", "arms {} above the seat", _measure_arm_height, floor_dimension="arm top"),
    "arm top": _of_arms("size", "arms {} from the floor", _measure_arm_top, is_derived=True),
    "arm peak": _of_arms("size", "top of the arms {} from the floor", _measure_arm_peak, is_derived=True),
    "arm length": _of_arms("size", "arms {} long", lambda shape: _select_armrests(shape).measure_extent(Y)),
    "arm width": _of_arms("size", "arms {} wide", _measure_arm_width),
    "arm slope": _of_arms("angle", "arm slope {}", _measure_arm_slope),
    "arm spread": _of_arms("size", "arms {} apart", _measure_arm_spread),
    "chair height": _of_seat("size", "chair {} high", lambda shape: shape.measure_extent(Z)),
    "chair width": _of_seat("size", "chair {} wide", lambda shape: shape.measure_extent(X)),
    "chair depth": _of_seat("size", "chair {} deep", lambda shape: shape.measure_extent(Y)),
    "clearance": create_clearance_dimension("all seat"),
    "chair bulk": Dimension("size", "members {} thick", _measure_member_thickness, "solid members", is_derived=True),
}
