"""The joints at which a base meets the underside of a chair."""

from functools import cached_property

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.design import Construction
from ladis_core.assembly.suggestions.designs.site import Section, Site
from ladis_core.geometry.regression import fit_robust_regression

_INSERTION_DEPTH = 0.004
_STEP_HEIGHT = 0.02
_MIN_STANCE = 0.45  # of the seat's half width; legs that meet further inside are not followed
_MIN_RADII = {Construction.UPHOLSTERY: 0.024, Construction.SWIVEL: 0.016, Construction.TUBE: 0.01}


class BaseSite(Site):
    """The floor is at z = 0."""

    @cached_property
    def leg_joints(self) -> tuple[Section, Section]:
        """The tops of the front and the rear leg on the +X side: those of the removed legs, or the seat's corners."""
        seat = self.seat
        front, rear = self._find_removed_leg("front_leg"), self._find_removed_leg("rear_leg")
        front = front if front and front.center[1] < seat.center_y - 0.15 * seat.depth else None
        rear = rear if rear and rear.center[1] > seat.center_y + 0.15 * seat.depth else None
        # A leg that continues no stump is as thick as one that does.
        half_size = next((joint.half_size for joint in (front, rear) if joint), np.full(2, self._min_radius))
        return front or self._find_corner(seat.front, half_size), rear or self._find_corner(seat.rear, half_size)

    @property
    def height(self) -> float:
        """The free height under the lower of the two joints."""
        return float(min(joint.center[2] for joint in self.leg_joints))

    @property
    def has_stumps(self) -> bool:
        """Whether the tops of the removed legs remain in a frame, so that new legs must continue them."""
        has_frame = len(self.get_points("side_rail", "front_rail", "post")) > 40
        return has_frame and self.region.is_replacement and self.construction is Construction.JOINERY

    @property
    def _min_radius(self) -> float:
        return max(_MIN_RADII.get(self.construction, 0), self.style.radius)

    def _find_removed_leg(self, slot: str) -> Section | None:
        points = self.get_medial_points(slot)
        points = points[(points[:, 0] > _MIN_STANCE * self.seat.half_width) & (points[:, 2] < self.seat.underside)]
        if not self.region.is_replacement or len(points) < 8:
            return None
        x, y, z = points[points[:, 2] >= np.quantile(points[:, 2], 0.4)].T
        axis = np.array([fit_robust_regression(values, z, ridge=1e-5) for values in (x, y)])
        direction = np.append(axis[:, 1], 1.0)
        section, point = None, np.append(axis @ (1, z.min()), z.min())
        # Follow the leg, which may curve, up to the chair. A rail or a stretcher hides its section at some heights.
        while point[2] < self.seat.top:
            if measured := self.measure_section(point):
                section, point = measured, measured.center
            top = self.cast_rays(point, direction / np.linalg.norm(direction))[0]
            if top[2] < point[2] + _STEP_HEIGHT:
                center = top + _INSERTION_DEPTH * direction
                min_radius = 0 if self.has_stumps else 0.9 * self._min_radius
                return section and Section(center, np.maximum(section.half_size, min_radius))
            point = point + 0.8 * _STEP_HEIGHT * direction
        return None

    def _find_corner(self, y: float, half_size: FloatArray) -> Section:
        underside, top = self.find_seat_column(self.seat.half_width, y, 1.4 * half_size.max() + 0.025)
        return Section(underside + (0, 0, min(0.008, (top[2] - underside[2]) / 2)), half_size)
