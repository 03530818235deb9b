"""The dimension that measures each attribute of a storage unit."""

from functools import partial

import numpy as np

from ladis_core.categories.dimension import Dimension
from ladis_core.categories.shaft_dimensions import ShaftGroup
from ladis_core.geometry.boards import find_boards
from ladis_core.geometry.connectivity import compute_label_bounds
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, SampleRegion, X, Y, Z

_BOARD_SLOTS = {X: ("side", "divider"), Z: ("top", "bottom", "shelf", "partition")}
_MIN_UNDERSIDE_SAMPLE_COUNT = 20
_MAX_SIDE_RISE = 0.012  # A top with more side panel above it lies between the sides, and cannot overhang them.


def _select_boards(shape: DeformedSamples, axis: int, *slots: str) -> list[SampleRegion]:
    """Select the two large faces of each board, in ascending order along `axis`."""
    boards = find_boards(shape.source.samples, shape.source.compute_slot_mask(*slots), axis)
    return [SampleRegion(shape, board.sample_indices) for board in boards]


def _measure_board_thickness(shape: DeformedSamples) -> float:
    """Measure the sides, or the horizontal boards if the sides are the faces of a solid or closed carcass."""
    for axis, slots in _BOARD_SLOTS.items():
        if boards := _select_boards(shape, axis, *slots):
            return SampleRegion(shape, np.concatenate([board.sample_indices for board in boards])).measure_thickness()
    raise MissingRegionError


def _measure_top_overhang(shape: DeformedSamples) -> float:
    rest_shape = shape.rest_shape
    side_height, top_height = (rest_shape.select_slots(slot).measure_support((0, 0, 1), 0) for slot in ("side", "top"))
    if side_height > top_height + _MAX_SIDE_RISE:
        raise MissingRegionError
    sides = shape.select_slots("side")
    sides = sides.prefer_samples(sides.normalize_coordinates(Z) > 0)
    return max((shape.select_slots("top").measure_extent(X) - sides.measure_extent(X, snap_distance=0)) / 2, 0)


def _measure_shelf_height(shape: DeformedSamples) -> float:
    """Measure from the floor to the upper face of the lowest shelf."""
    if not (shelves := _select_boards(shape, Z, "shelf")):
        raise MissingRegionError
    return np.median(shelves[0].medial_points[:, Z]) + shelves[0].measure_thickness() / 2 - shape.floor_height


def _measure_handle_size(shape: DeformedSamples) -> float:
    """Measure the longest side of a typical handle."""
    labels = shape.source.components.label_fittings(shape.source.compute_slot_mask("handle"))
    if not (mask := labels >= 0).any():
        raise MissingRegionError
    low, high = compute_label_bounds(shape.vertices[mask], labels[mask])[:, np.unique(labels[mask])]
    return np.quantile((high - low)[:, [X, Z]].max(axis=1), 0.5, method="higher")


def _measure_base_height(shape: DeformedSamples) -> float:
    """Measure to the carcass's underside, since a leg may be one face with a post, or else to the top of the base."""
    base, samples = shape.select_slots("front_leg", "rear_leg", "plinth"), shape.source.samples
    rest_height = samples.points[base.sample_indices, Z].max()
    is_underside = (samples.normals[:, Z] < -0.9) & (np.abs(samples.points[:, Z] / rest_height - 1) < 0.5)
    indices = np.flatnonzero(is_underside & shape.source.compute_slot_mask("bottom"))
    if len(indices) >= _MIN_UNDERSIDE_SAMPLE_COUNT:
        return np.median(SampleRegion(shape, indices).points[:, Z]) - shape.floor_height
    return base.measure_support((0, 0, 1)) - shape.floor_height


def _measure_clearance(shape: DeformedSamples) -> float:
    """Measure the free height between the legs. A plinth leaves none."""
    if not shape.has_slots("front_leg", "rear_leg"):
        raise MissingRegionError
    return _measure_base_height(shape)


_LEG_DIMENSIONS = ShaftGroup(("front_leg", "rear_leg")).build_dimensions("leg", _measure_base_height)
_of_carcass = partial(Dimension, requirement="a carcass")

DIMENSIONS = {
    "leg thickness": _LEG_DIMENSIONS["leg thickness"],
    "leg length": Dimension("size", "legs or plinth {} high", _measure_base_height, "legs or a plinth"),
    "clearance": Dimension("size", "clearance {}", _measure_clearance, "legs", is_derived=True),
    "board thickness": Dimension(
        "size", "boards {} thick", _measure_board_thickness, "boards with a visible thickness"
    ),
    "top overhang": Dimension("offset", "top overhang {}", _measure_top_overhang, "a top that covers the sides"),
    "shelf height": Dimension("size", "lowest shelf {} high", _measure_shelf_height, "an open shelf"),
    "handle size": Dimension("size", "handles {} across", _measure_handle_size, "handles"),
    "storage height": _of_carcass("size", "storage unit {} high", lambda shape: shape.measure_extent(Z)),
    "storage width": _of_carcass("size", "storage unit {} wide", lambda shape: shape.measure_extent(X)),
    "storage depth": _of_carcass("size", "storage unit {} deep", lambda shape: shape.measure_extent(Y)),
}
