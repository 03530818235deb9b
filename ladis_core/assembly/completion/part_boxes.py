"""The parts of the probabilistic shape model. Each is an axis-aligned box, and its index is its label.

They are finer than the parts of `CHAIR`. A paired type has two parts, one at -x and one at +x.
"""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.categories.chair import CHAIR

_OUTLIER_FRACTION = 0.01  # of a part's points, beyond each face of its box


@dataclass(frozen=True)
class PartType:
    """A group of slots that one box, or a mirrored pair of boxes, encloses."""

    name: str
    slots: tuple[str, ...]  # selectors for `Category.compute_slot_mask`
    is_paired: bool = False


# The order is stored in the weights.
PART_TYPES = (
    PartType("seat", ("seat", "side_rail", "front_rail", "rear_rail")),
    PartType("back", ("all back",)),
    PartType("arm", ("all arms",), is_paired=True),
    PartType("fittings", ("mount",)),
    PartType("front leg", ("front_leg",), is_paired=True),
    PartType("rear leg", ("rear_leg",), is_paired=True),
    PartType("side stretcher", ("side_stretcher",), is_paired=True),
    PartType("runner", ("runner",), is_paired=True),
    PartType("front stretcher", ("front_stretcher",)),
    PartType("rear stretcher", ("rear_stretcher",)),
    PartType("plinth", ("plinth",)),
    PartType("column", ("column",)),
    PartType("foot", ("disc", "spoke", "wheel")),
)
BASE_TYPE_NAMES = tuple(part_type.name for part_type in PART_TYPES[4:])

# For each part, the index of its type and the sign of its x, which is 0 if the type is not paired.
PART_TYPE_INDICES, PART_SIDES = np.array(
    [
        (type_index, side)
        for type_index, part_type in enumerate(PART_TYPES)
        for side in ((-1, 1) if part_type.is_paired else (0,))
    ]
).T
PART_COUNT = len(PART_TYPE_INDICES)
MIRROR_PART_INDICES = np.arange(PART_COUNT) - PART_SIDES  # the counterpart of each part, or the part itself
PART_SLOT_MASK = np.array(
    [CHAIR.compute_slot_mask(np.arange(len(CHAIR.slots)), *PART_TYPES[index].slots) for index in PART_TYPE_INDICES]
)  # (PART_COUNT, slot_count)


def compute_part_type_mask(*type_names: str) -> BoolArray:
    """Return the (PART_COUNT,) mask of the parts whose type is one of `type_names`."""
    return np.array([part_type.name in type_names for part_type in PART_TYPES])[PART_TYPE_INDICES]


def compute_part_probabilities(slot_probabilities: FloatArray, points: FloatArray) -> FloatArray:
    """Convert (n, slot_count) `slot_probabilities` to (n, PART_COUNT). The x of `points` decides within a pair."""
    is_on_side = np.where(points[:, :1] < 0, -1, 1) * PART_SIDES >= 0
    return slot_probabilities @ PART_SLOT_MASK.T * is_on_side


def compute_part_boxes(points: FloatArray, labels: IntArray) -> FloatArray:
    """Return the (PART_COUNT, 2, 3) robust bounding boxes of `points` by `labels`, with NaN for absent parts."""
    boxes = np.full((PART_COUNT, 2, 3), np.nan)
    for label in np.unique(labels):
        boxes[label] = np.quantile(points[labels == label], (_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION), axis=0)
    return boxes
