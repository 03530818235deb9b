"""Measurements of a chair that all designs need."""

from dataclasses import astuple
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, ChairLandmarks
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.designs.design import Construction
from ladis_core.assembly.suggestions.designs.member_style import MemberStyle
from ladis_core.assembly.suggestions.seat_frame import SeatFrame
from ladis_core.geometry.vectors import fold_points

_TYPICAL_SEAT_SIZE = 0.46  # the geometric mean of depth and height, which is similar for stools, chairs and sofas
_MAX_TUBE_RADIUS = 0.0128
_MAX_SQUARE_TUBE_RADIUS = 0.01
_MIN_UPHOLSTERED_THICKNESS = 0.13
_MIN_STYLIZED_RADIUS = 0.042  # of the legs of a cartoon chair, whose thick boards are not upholstery
_MAX_SECTION_RADIUS = 0.085
_MAX_SLAB_SKEW = 0.2  # the sine of the angle between a side of a slab and an axis
_MAX_SKEWED_FRACTION = 0.3
_STUMP_OVERLAP = 0.004
_HORIZONTAL_DIRECTIONS = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)], float)


class Section(NamedTuple):
    """A horizontal cross-section of a leg or a post."""

    center: FloatArray  # (3,)
    half_size: FloatArray  # (2,) along x and y


class Site:
    """The chair that receives a design, in meters and folded into the half-space x >= 0.

    Args:
        region: The chair without the part.
        landmarks: The input chair, including any part that was removed.

    Attributes:
        units_per_meter: The canonical length of a meter.
        seat: The seat's bounding box.
    """

    def __init__(self, region: AttachmentRegion, landmarks: ChairLandmarks) -> None:
        self.region = region
        self.landmarks = landmarks
        frame = region.seat_frame
        self.units_per_meter = float(np.sqrt(frame.depth * max(frame.top, 0.4 * frame.depth))) / _TYPICAL_SEAT_SIZE
        self.seat = SeatFrame(*np.divide(astuple(frame), self.units_per_meter))
        self.style = MemberStyle.from_landmarks(landmarks, self.units_per_meter)

    @property
    def is_usable(self) -> bool:
        """Whether any design can be built here. A flat slab cannot replace the side or the back of a round body."""
        is_slab = self.construction is Construction.UPHOLSTERY and self.region.part_name in ("arms", "back")
        if not is_slab or not self.region.is_replacement:
            return True
        x, y, z = abs(self.region.removed_surface[1]).T
        return bool((np.minimum(x, y) > _MAX_SLAB_SKEW)[z < 0.7].mean() < _MAX_SKEWED_FRACTION)

    @cached_property
    def construction(self) -> Construction:
        """How the input chair is made."""
        landmarks, seat = self.landmarks, self.seat
        if landmarks.has_slots("column") and landmarks.has_slots("spoke", "disc"):
            return Construction.SWIVEL
        panel_count = landmarks.count_samples("panel", "arm_panel")
        has_panels = panel_count > 3 * (landmarks.count_samples("all back", "all arms") - panel_count)
        is_low = seat.underside < (0.66 if has_panels else 0.3) * seat.top
        is_stylized = self.style.radius > _MIN_STYLIZED_RADIUS and not landmarks.has_slots("arm_panel")
        if is_low and not is_stylized and seat.top - seat.underside > _MIN_UPHOLSTERED_THICKNESS:
            return Construction.UPHOLSTERY
        max_radius = _MAX_TUBE_RADIUS if self.style.is_round else _MAX_SQUARE_TUBE_RADIUS
        return Construction.TUBE if self.style.radius < max_radius else Construction.JOINERY

    @property
    def seat_roundness(self) -> float:
        """The roundness of the input's seat, from 0 for a rectangle, or for no seat, to 1 for an ellipse."""
        return self.landmarks.seat_roundness if self.landmarks.has_slots("seat") else 0.0

    @cached_property
    def removed_points(self) -> FloatArray:
        """(n, 3) samples of the part that the design replaces, or none."""
        if not self.region.is_replacement:
            return np.zeros((0, 3))
        return fold_points(self.region.removed_surface[0]) / self.units_per_meter

    def get_points(self, *slots: str) -> FloatArray:
        """Return the (n, 3) samples of `slots` on the chair without the part."""
        state = self.region.state
        return fold_points(state.points[state.compute_slot_mask(*slots)].astype(float)) / self.units_per_meter

    def get_medial_points(self, *slots: str) -> FloatArray:
        """Return (n, 3) points on the centerlines of the input's uprights in `slots`, or none if there are few."""
        mask = self.landmarks.get_slot_mask(*slots) & (abs(self.landmarks.normals[:, 2]) < 0.7)
        mask &= mask.sum() >= MIN_SAMPLE_COUNT
        return fold_points(self.landmarks.medial_points[mask]) / self.units_per_meter

    def cast_rays(self, origins: ArrayLike, direction: ArrayLike, is_on_input: bool = False) -> FloatArray:
        """Return the (k, 3) first hits on the chair without the part, or on the input. They are NaN for a miss."""
        ray_caster = None if is_on_input else self.region.ray_caster
        hits = self.landmarks.intersect_rays(np.multiply(origins, self.units_per_meter), direction, ray_caster)
        return hits / self.units_per_meter

    def measure_section(self, point: FloatArray) -> Section | None:
        """Measure the upright of the input that contains `point`. None if `point` is not inside a slender one."""
        center = point
        for _ in range(2):  # The second pass starts from the center, where a round section is widest.
            origins = np.tile(center * self.units_per_meter, (4, 1))
            distances = self.landmarks.ray_caster.compute_hit_distances(origins, _HORIZONTAL_DIRECTIONS)
            forward, backward = distances.reshape(2, 2).astype(float) / self.units_per_meter
            if (forward + backward).max() > 2 * _MAX_SECTION_RADIUS:
                return None
            center = center + np.append((forward - backward) / 2, 0)
        half_size = (forward + backward) / 2
        return Section(center, half_size) if half_size.min() > max(0.003, 0.18 * half_size.max()) else None

    def find_stump(self, point: FloatArray, slope: ArrayLike = (0, 0)) -> Section | None:
        """Return the top of what remains of the removed upright through `point`, or None if it ends in mid-air.

        `slope` is the (2,) derivative of its x and y with respect to z.
        """
        if not (section := self.measure_section(point)):
            return None
        direction = -np.append(slope, 1)
        top = self.cast_rays(section.center, direction / np.linalg.norm(direction))[0]
        return Section(top + _STUMP_OVERLAP * direction, section.half_size) if top[2] > self.seat.underside else None

    def find_seat_column(self, x: float, y: float, inset: float) -> tuple[FloatArray, FloatArray]:
        """Return the (3,) points of the seat's underside and top nearest to (`x`, `y`), `inset` inside its outline."""
        scale = self.units_per_meter
        position, underside, top = self.region.height_map.find_nearest_solid_point(
            scale * np.array([x, y]), scale * inset, 0.012 * scale
        )
        return np.append(position, underside) / scale, np.append(position, top) / scale

    def find_seat_socket(self, x: float, y: float, inset: float) -> FloatArray:
        """Return the (3,) point inside the seat at which an upright starts. The arguments are as for the column."""
        underside, top = self.find_seat_column(x, y, inset)
        return top - (0, 0, min(0.7 * (top[2] - underside[2]), 0.022))
