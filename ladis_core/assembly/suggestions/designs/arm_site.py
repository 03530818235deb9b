"""The joints at which an arm meets the seat and the back."""

from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.site import Section, Site

_DEFAULT_RISE = 0.21  # of an armrest above the seat
_RISE_RANGE = (0.14, 0.27)
_MAX_BACK_FRACTION = 0.62  # of the back's height, at which an arm may join it
_MIN_BACK_WIDTH_RATIO = 0.75  # of the seat's half width; an arm does not reach a narrower back
_SCAN_RAY_COUNT = 64


class ArmSite(Site):
    """Positions are those of the arm on the +X side."""

    @cached_property
    def height(self) -> float:
        """The z of the armrest's centerline."""
        rise = _DEFAULT_RISE
        if len(back_points := self.get_points("all back")) > 20:
            rise = min(rise, _MAX_BACK_FRACTION * (back_points[:, 2].max() - self.seat.top))
        return self.seat.top + float(np.clip(rise, *_RISE_RANGE))

    @property
    def radius(self) -> float:
        """The half thickness of a post."""
        return float(np.clip(0.9 * self.style.radius, 0.008, 0.19 * self.seat.half_width))

    @property
    def back_joint(self) -> FloatArray | None:
        """A (3,) point inside the outer edge of the back at `height`, or None if the back is too narrow there."""
        return self._back_section.center if self._back_section else None

    @property
    def rear_half_width(self) -> float:
        """The half width of an armrest whose end is hidden in the back."""
        return min(0.85 * self.radius, 0.9 * self._back_section.half_size[0] if self._back_section else np.inf)

    @cached_property
    def _back_section(self) -> Section | None:
        seat = self.seat
        x = np.linspace(0.6, 1.4, _SCAN_RAY_COUNT) * seat.half_width
        front_y, rear_y = (
            self.cast_rays(np.column_stack(np.broadcast_arrays(x, y, self.height)), (0, sign, 0))[:, 1]
            for y, sign in ((seat.center_y, 1), (seat.rear + 0.4, -1))
        )
        hit_indices = np.flatnonzero(front_y <= rear_y + 1e-4)
        if not len(hit_indices) or x[hit_indices[-1]] < _MIN_BACK_WIDTH_RATIO * seat.half_width:
            return None
        edge_indices = np.split(hit_indices, np.flatnonzero(np.diff(hit_indices) > 1) + 1)[-1]
        joint_x = max(x[edge_indices].mean(), x[edge_indices[-1]] - 1.3 * self.radius)
        index = edge_indices[abs(x[edge_indices] - joint_x).argmin()]
        joint_y = min((front_y[index] + rear_y[index]) / 2, front_y[index] + 0.03)
        half_size = np.array([x[edge_indices[-1]] + (x[1] - x[0]) / 2 - joint_x, joint_y - front_y[index]])
        is_behind = joint_y > seat.center_y + 0.2 * seat.depth
        return Section(np.array([joint_x, joint_y, self.height]), half_size) if is_behind else None

    def find_socket(self, depth_fraction: float) -> FloatArray:
        """Return the (3,) start of a post in the seat's side, at `depth_fraction` from its front to its rear."""
        seat = self.seat
        return self.find_seat_socket(seat.half_width, seat.front + depth_fraction * seat.depth, self.radius + 0.008)

    @cached_property
    def front_socket(self) -> FloatArray:
        """The (3,) start of the front post, which continues the stump of a removed one."""
        points = self.get_medial_points("arm_post")
        points = points[abs(points[:, 2] - self.seat.top - 0.04) < 0.04]
        stump = self.find_stump(np.median(points, axis=0)) if len(points) else None
        if stump and stump.center[1] < self.seat.center_y:
            return stump.center
        return self.find_socket(0.14)

    @cached_property
    def rear_end(self) -> FloatArray:
        """The (3,) point at which the armrest meets the back, or else the top of a rear post."""
        return np.append(self.find_socket(0.84)[:2], self.height) if self.back_joint is None else self.back_joint

    @cached_property
    def rest_x(self) -> Polynomial:
        """The x of the armrest's centerline as a function of y. It bows outward to follow a round seat."""
        (front_x, front_y, _), (rear_x, rear_y, _) = self.front_socket, self.rear_end
        chord = front_x + (rear_x - front_x) * Polynomial([-front_y, 1]) / max(rear_y - front_y, 1e-3)
        arch = Polynomial.fromroots([front_y, rear_y])
        middle_x, middle_y, _ = self.find_socket(0.5)
        bow = middle_x - chord(middle_y)
        return chord + arch * (bow * (bow > 0.008) / min(arch(middle_y), -1e-3))
