"""The surface on which a back is built."""

from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.design import Construction, Member
from ladis_core.assembly.suggestions.designs.site import Section, Site
from ladis_core.geometry.primitives import SolidMesh
from ladis_core.geometry.regression import fit_robust_regression

_DEFAULT_HEIGHT = 0.42
_BAR_STOOL_HEIGHT = 0.3  # of a back on a seat that is higher than `_MAX_CHAIR_SEAT_HEIGHT`
_MAX_CHAIR_SEAT_HEIGHT = 0.6
_HEIGHT_RANGE = (0.26, 0.8)
_DEFAULT_RECLINE = 0.17  # as a slope
_MIN_POST_SAMPLE_COUNT = 40
_MAX_LOAD_CORRECTION = 0.07
_SECTION_HEIGHT = 0.02  # above the seat


class BackSite(Site):
    """A back is modeled flat, with x between the posts, y = 0 on its mid-surface, and z = 0 on the seat's top."""

    @cached_property
    def has_posts(self) -> bool:
        """Whether the chair keeps its own posts."""
        heights = self.get_points("all back")[:, 2] - self.seat.top
        return bool((heights > 0.5 * _HEIGHT_RANGE[0]).sum() > _MIN_POST_SAMPLE_COUNT / 4)

    @property
    def is_usable(self) -> bool:
        """False if posts remain that cannot frame a back, because they stand too close together or end too low."""
        min_height = 0.8 * (self.removed_points[:, 2].max(initial=0) - self.seat.top)
        has_frame = not self.has_posts or (self._input_posts is not None and self.height > min_height)
        return has_frame and super().is_usable

    @cached_property
    def height(self) -> float:
        """The height of the back above the seat."""
        if self.has_posts:
            return float(np.quantile(self.get_points("all back")[:, 2], 0.985)) - self.seat.top
        if len(self.removed_points):
            return float(np.clip(self.removed_points[:, 2].max() - self.seat.top, *_HEIGHT_RANGE))
        return _BAR_STOOL_HEIGHT if self.seat.top > _MAX_CHAIR_SEAT_HEIGHT else _DEFAULT_HEIGHT

    @cached_property
    def recline(self) -> float:
        """The slope of the removed back, or a typical one."""
        _, y, z = self.removed_points[self.removed_points[:, 2] > self.seat.top + 0.05].T
        return float(np.clip(fit_robust_regression(y, z)[1], 0, 0.4)) if len(z) > 20 else _DEFAULT_RECLINE

    @cached_property
    def foot(self) -> Section:
        """The lower end of the post: the stump of the removed one, or else a socket in the seat's rear corner."""
        if self._input_posts:
            post_x, post_y = self._input_posts
            center = np.array([post_x(_SECTION_HEIGHT), post_y(_SECTION_HEIGHT), self.seat.top + _SECTION_HEIGHT])
            slope = [post.deriv()(0) for post in self._input_posts]
            if section := self.measure_section(center) if self.has_posts else self.find_stump(center, slope):
                return section
            if self.has_posts:
                return Section(center, np.full(2, self.style.radius))
        radius = min(self.style.radius, 0.17 * self.seat.half_width)
        y = self.seat.rear - 0.17 * self.seat.depth * self.seat_roundness
        socket = self.find_seat_socket(self.seat.half_width, y, 1.25 * radius + 0.006)
        return Section(socket, np.full(2, radius))

    @property
    def half_width(self) -> float:
        """The x of the post's centerline, in the flat frame."""
        return float(self._posts[0](self.height / 2))

    @property
    def foot_height(self) -> float:
        """The z of the post's lower end, in the flat frame."""
        return float(self.foot.center[2] - self.seat.top)

    @property
    def rail_half_thickness(self) -> float:
        """The half thickness of a rail whose ends stay inside the posts."""
        fraction = 0.85 if self.construction is Construction.TUBE else 0.62
        return float(max(fraction * min(self.foot.half_size[1], 1.2 * self.style.radius), 0.005))

    def bend_member(self, slot: str, solid: SolidMesh) -> Member:
        """Map a flat `solid` onto the surface that spans the posts."""
        return Member(slot, (self.bend_points(solid[0]), solid[1]))

    def bend_points(self, points: FloatArray) -> FloatArray:
        """Map (k, 3) `points` from the flat frame onto the surface that spans the posts."""
        x, y, z = points.T
        post_x, post_y = self._posts
        u = x / self.half_width
        surface_y = post_y(z) + self._bow_depth * (1 - u**2)
        return np.column_stack([u * post_x(z), surface_y + y, self.seat.top + z])

    @cached_property
    def _bow_depth(self) -> float:
        """The rearward offset of the middle, which follows a round seat. A bench and a low-polygon chair are flat."""
        if self.half_width > 0.4:
            return 0.0
        rear_y = self.find_seat_column(0, self.seat.rear, 1.25 * self.foot.half_size[1] + 0.006)[1][1]
        min_depth = 0.12 * self.half_width * (self.style.detail_level > 0)
        return float(np.clip(rear_y - self.foot.center[1], min_depth, 0.36 * self.half_width))

    @cached_property
    def _input_posts(self) -> tuple[Polynomial, Polynomial] | None:
        """The x and y of the centerline of the input's posts as functions of z, if they rise from the seat."""
        x, y, z = (self.get_medial_points("post") - (0, 0, self.seat.top)).T
        x, y, z = (values[z > 0] for values in (x, y, z))
        counts, _ = np.histogram(z, 4, (0, _HEIGHT_RANGE[0]))
        if len(z) < _MIN_POST_SAMPLE_COUNT or counts.min() < 2 or self.construction is Construction.UPHOLSTERY:
            return None
        post_x, post_y = (Polynomial(fit_robust_regression(values, z, z**2, ridge=2e-6)) for values in (x, y))
        return (post_x, post_y) if post_x(0) > 0.62 * self.seat.half_width else None

    @cached_property
    def _posts(self) -> tuple[Polynomial, Polynomial]:
        """The x and y of the post's centerline. It passes through the foot, and through the joint of an arm."""
        foot_x, foot_y, _ = self.foot.center
        rise = Polynomial([-self.foot_height, 1])
        if self._input_posts and self.has_posts:
            return self._input_posts
        if self._input_posts:
            # Where the removed posts curve into a hoop or end low, a quadratic does not extrapolate.
            slope_x, slope_y = ((post(0.25) - post(0)) / 0.25 for post in self._input_posts)
            post_x, post_y = foot_x + np.clip(slope_x, 0, 0.1) * rise, foot_y + np.clip(slope_y, 0, 0.45) * rise
        else:
            flare = 0.1 * (self.style.detail_level > 0 and foot_x < 0.8 * self.seat.half_width)
            post_x, post_y = foot_x + flare * rise, foot_y + self.recline * rise
        loads = self.region.load_points / self.units_per_meter - (0, 0, self.seat.top)
        if len(loads := loads[loads[:, 2] > 0.1]):
            x, y, z = loads[loads[:, 0].argmax()]
            x_error, y_error = np.clip([x - post_x(z), y - post_y(z)], -_MAX_LOAD_CORRECTION, _MAX_LOAD_CORRECTION)
            x_error -= np.clip(x_error, -self.foot.half_size[0], self.foot.half_size[0])
            y_error -= np.clip(y_error, -self.foot.half_size[1], self.foot.half_size[1])
            post_x, post_y = post_x + x_error * rise / rise(z), post_y + y_error * rise / rise(z)
        return post_x, post_y
