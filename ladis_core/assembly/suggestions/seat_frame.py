"""The seat's bounding box, which is the reference frame for fitting, and the attachment points relative to it."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.vectors import fold_points

SIDE_ZONE_THRESHOLD = 0.4  # on x, as a fraction of the seat's half-width
_DEPTH_ZONE_BOUNDARIES = (-0.18, 0.18)  # from the seat's center, as fractions of its depth
_ZONE_COUNT = 6
_MIN_EXTENT = 0.004


@dataclass(frozen=True)
class SeatFrame:
    """An axis-aligned box that is symmetric about x = 0. `front` and `rear` are y; `underside` and `top` are z."""

    half_width: float
    front: float
    rear: float
    underside: float
    top: float

    @classmethod
    def from_samples(cls, points: FloatArray, slot_indices: IntArray, excluded_part: str) -> "SeatFrame":
        """Estimate the box from quantiles. It includes upholstered arms and backs that reach down beside the seat.

        Args:
            points: (n, 3) uniform surface samples.
            slot_indices: (n,) their slots.
            excluded_part: The part being fitted, which does not extend the box. For "seat", no other part does.
        """
        seat_mask = CHAIR.compute_slot_mask(slot_indices, "seat")
        underside, top = np.quantile(points[seat_mask, 2], [0.03, 0.97])
        is_beside_seat = (
            (points[:, 2] < (underside + top) / 2)
            & ~CHAIR.compute_slot_mask(slot_indices, f"all {excluded_part}")
            & (excluded_part != "seat")
        )
        width_mask = seat_mask | is_beside_seat & CHAIR.compute_slot_mask(slot_indices, "arm_panel")
        depth_mask = seat_mask | is_beside_seat & CHAIR.compute_slot_mask(slot_indices, "panel")
        front, rear = np.quantile(points[depth_mask, 1], [0.005, 0.995])
        half_width = max(np.quantile(abs(points[width_mask, 0]), 0.99), _MIN_EXTENT)
        return cls(half_width, front, max(rear, front + _MIN_EXTENT), underside, max(top, underside + _MIN_EXTENT))

    @property
    def depth(self) -> float:
        """The extent along y."""
        return self.rear - self.front

    @property
    def center_y(self) -> float:
        """The midpoint of `front` and `rear`."""
        return (self.front + self.rear) / 2


@dataclass(frozen=True)
class AttachmentPoints:
    """The joints between a part and the rest of its chair, in the half-space x >= 0."""

    points: FloatArray  # (k, 3)
    support_part_indices: IntArray  # (k,) the other part at each joint, as an index into `CHAIR.parts`

    @classmethod
    def from_contacts(cls, contacts: FloatArray, slot_indices: IntArray, seat_frame: SeatFrame) -> "AttachmentPoints":
        """Cluster contact points into one joint for each part and zone.

        Args:
            contacts: (n, 3) points.
            slot_indices: (n,) the slot that is touched at each.
            seat_frame: Defines six zones: center or side in x, by front, middle or rear in y.
        """
        contacts = fold_points(contacts)
        part_indices = np.take(CHAIR.slot_part_indices, slot_indices)
        depth_zones = np.digitize((contacts[:, 1] - seat_frame.center_y) / seat_frame.depth, _DEPTH_ZONE_BOUNDARIES)
        is_at_side = contacts[:, 0] > SIDE_ZONE_THRESHOLD * seat_frame.half_width
        cluster_keys = _ZONE_COUNT * part_indices + 2 * depth_zones + is_at_side
        unique_keys = np.unique(cluster_keys)
        clusters = (contacts[cluster_keys == key] for key in unique_keys)
        boxes = [(cluster.min(axis=0), cluster.max(axis=0)) for cluster in clusters]
        return cls(np.reshape(boxes, (-1, 2, 3)).mean(axis=1), unique_keys // _ZONE_COUNT)

    def select_by_support(self, *part_names: str) -> FloatArray:
        """Return the joints at which the other part is one of `part_names`."""
        return self.points[np.isin(self.support_part_indices, [CHAIR.parts.index(name) for name in part_names])]
