"""The section, edge rounding, turning and polygon density of a chair, and the solids that share them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BPoly

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.leg_copies import Spindle
from ladis_core.assembly.landmarks.leg_style import LegStyle
from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, MIN_SAMPLE_COUNT, ChairLandmarks
from ladis_core.assembly.suggestions.designs.design import Member
from ladis_core.geometry.primitives import (
    PointsLike,
    SolidMesh,
    create_lofted_mesh,
    create_revolved_mesh,
    create_rounded_box,
    create_unit_circle,
)

_DETAIL_FACE_COUNTS = (450, 1500, 6000)  # A chair's detail level is the number of these that its face count exceeds.
_SIDE_COUNTS = (8, 8, 12, 16)  # of a round member, by detail level
_MIN_FILLET_RATIOS = (0.0, 0.0, 0.15, 0.2)  # by detail level
_DEFAULT_RADIUS = 0.018
_RADIUS_RANGE = (0.007, 0.07)
_MIN_WIDTH_RATIO = 0.028  # of a square member to the seat
_MAX_OBLONG_RATIO = 3  # of the sides of a section
_VISIBLE_FILLET_RATIO = 0.08
_ROUND_STYLE_FILLET_RATIO = 0.7  # of the boards of a chair whose legs are round


@dataclass(frozen=True, eq=False)
class MemberStyle:
    """Creates closed solids of quads in the style of one chair.

    Attributes:
        legs: The section and the turning of its legs.
        radius: The half thickness of its frame members.
        is_round: Whether they are of round rod or tube. Turned legs under an apron belong to a square frame.
        detail_level: From 0 for a low-polygon asset to 3 for a dense mesh.
    """

    legs: LegStyle
    radius: float
    is_round: bool
    detail_level: int

    @classmethod
    def from_landmarks(cls, landmarks: ChairLandmarks, units_per_meter: float) -> Self:
        """Measure the chair of `landmarks`."""
        detail_level = int(np.searchsorted(_DETAIL_FACE_COUNTS, len(landmarks.encoding.faces)))
        is_side = abs(landmarks.normals[:, 2]) < 0.6
        masks = (is_side & landmarks.get_slot_mask(*slots) for slots in (LEG_SLOTS, ("post", "arm_post"), ("spoke",)))
        thicknesses = next((landmarks.thicknesses[mask] for mask in masks if mask.sum() >= MIN_SAMPLE_COUNT), None)
        legs, radius = landmarks.leg_style, _DEFAULT_RADIUS
        if thicknesses is not None:  # A square of the same area stands for the section of a plank.
            thin, thick = np.quantile(thicknesses, [0.45, 0.85]) / 2 / units_per_meter
            radius = np.sqrt(thin * min(thick, _MAX_OBLONG_RATIO * thin))
        if not legs.is_round:  # The thin boards of a bench are no measure for its posts.
            radius = max(radius, _MIN_WIDTH_RATIO * landmarks.half_width / units_per_meter)
        has_square_stock = legs.turning is not None and landmarks.has_slots("side_rail", "front_rail")
        return cls(legs, float(np.clip(radius, *_RADIUS_RANGE)), legs.is_round and not has_square_stock, detail_level)

    @property
    def tube_radius(self) -> float:
        """The radius of a bent metal tube that suits the chair."""
        return float(np.clip(self.radius, 0.009, 0.018))

    def divide_interval(self, start: float, end: float, segment_count: int) -> FloatArray:
        """Divide a curve's parameter range into about `segment_count` segments, fewer on a coarse mesh. It is even."""
        return np.linspace(start, end, 2 * max(round(segment_count * (3 + self.detail_level) / 9), 1) + 1)

    def evaluate_bezier(self, control_points: PointsLike, segment_count: int = 8) -> FloatArray:
        """Return (k, 3) points of the Bézier curve with `control_points`, divided as by `divide_interval`."""
        curve = BPoly(np.asarray(control_points, float)[:, None], [0, 1])
        return np.asarray(curve(self.divide_interval(0, 1, segment_count)))

    def create_rod(self, path: PointsLike, half_sizes: ArrayLike, normal: ArrayLike | None = None) -> SolidMesh:
        """Sweep the chair's own section. The arguments are those of `create_board`."""
        return (self.create_tube if self.is_round else self.create_board)(path, half_sizes, normal)

    def create_tube(self, path: PointsLike, half_sizes: ArrayLike, normal: ArrayLike | None = None) -> SolidMesh:
        """Sweep an ellipse. The arguments are those of `create_board`."""
        return create_lofted_mesh(path, self._compute_sections(half_sizes, len(path), True), initial_normal=normal)

    def create_board(self, path: PointsLike, half_sizes: ArrayLike, normal: ArrayLike | None = None) -> SolidMesh:
        """Sweep a rectangle with the chair's edge rounding, and bevel its ends to match.

        Args:
            path: (k, 3) centerline.
            half_sizes: Scalar, (2,), (k, 1) or (k, 2) half extents along the normal and the binormal.
            normal: (3,) normal at the first point. By default it is horizontal.
        """
        points = np.array(path, float)
        sizes = np.broadcast_to(half_sizes, (len(points), 2))
        sections = self._compute_sections(sizes, len(points), False)
        if bevel := 0.6 * self._compute_fillet_radius(sizes):
            end_vectors = points[[0, -1]] - points[[1, -2]]
            lengths = np.linalg.norm(end_vectors, axis=1, keepdims=True)
            ends = points[[0, -1]]
            points[[0, -1]] -= end_vectors * np.minimum(bevel / lengths, 0.4)
            end_sections = sections[[0, -1]] * (1 - bevel / sizes[[0, -1], None])
            points = np.concatenate([ends[:1], points, ends[1:]])
            sections = np.concatenate([end_sections[:1], sections, end_sections[1:]])
        return create_lofted_mesh(points, sections, initial_normal=normal)

    def create_upright(self, path: PointsLike, half_sizes: ArrayLike, is_round: bool | None = None) -> SolidMesh:
        """Loft horizontal sections along an ascending `path`, so that the ends lie flat on a floor or under a seat."""
        points = np.asarray(path, float)
        sections = self._compute_sections(half_sizes, len(points), self.is_round if is_round is None else is_round)
        vertices, faces = create_lofted_mesh(points * (0, 0, 1), sections)
        return vertices + np.repeat(points * (1, 1, 0), sections.shape[1], axis=0), faces

    def create_spindle(self, slot: str, ends: PointsLike, radius: float, is_symmetric: bool = False) -> Member:
        """Create a straight member between two `ends` that repeats the leg. `Spindle` describes the arguments."""
        spindle = Spindle(np.asarray(ends, float), radius, is_symmetric)
        solid = self.create_rod(ends, radius) if self.legs.turning is None else self.legs.create_member(*spindle)
        return Member(slot, solid, spindle)

    def create_bolster(self, ends: PointsLike, radius: float) -> SolidMesh:
        """Create an upholstered cylinder between two `ends`, with rounded rims."""
        start, end = np.asarray(ends, float)
        angles = self.divide_interval(0, np.pi / 2, 2)[:, None]
        offsets = 0.2 * radius * (1 - np.cos(angles)) * (end - start) / np.linalg.norm(end - start)
        radii = radius * (0.8 + 0.2 * np.sin(angles))
        sections = np.vstack([radii, radii[::-1]])[:, None] * create_unit_circle(2 * _SIDE_COUNTS[self.detail_level])
        return create_lofted_mesh(np.vstack([start + offsets, end - offsets[::-1]]), sections)

    def create_disc(self, profile: ArrayLike, center: ArrayLike) -> SolidMesh:
        """Revolve a (k, 2) `profile` of radii and ascending heights about the vertical through `center`."""
        return create_revolved_mesh(profile, center, 2 * _SIDE_COUNTS[self.detail_level])

    def create_pad(
        self, half_size: ArrayLike, edge_radius: float, normal_axis: int, bulge: float = 0.0, roundness: float = 0.0
    ) -> SolidMesh:
        """Create an upholstered pad or a molded panel that is centered on the origin.

        Args:
            half_size: (3,) half extents.
            edge_radius: The radius of its edges.
            normal_axis: The axis along which it is thin.
            bulge: The relative increase of its thickness at the center.
            roundness: Of its outline, from 0 for a rectangle to 1 for an ellipse.
        """
        half_size = np.asarray(half_size, float)
        face_axes = np.arange(3) != normal_axis
        segment_counts = [
            len(self.divide_interval(0, 1, min(int(extent / 0.03), 10))) - 1 if is_face_axis else 1
            for extent, is_face_axis in zip(half_size, face_axes, strict=True)
        ]
        vertices, faces = create_rounded_box(half_size, edge_radius, segment_counts)
        squares = (vertices / half_size)[:, face_axes] ** 2
        vertices[:, normal_axis] *= 1 + bulge * (1 - squares).prod(axis=1)
        vertices[:, face_axes] *= np.sqrt(1 - roundness * squares[:, ::-1] / 2)
        return vertices, faces

    @cached_property
    def _fillet_ratio(self) -> float:
        return max(self.legs.fillet_ratio, _MIN_FILLET_RATIOS[self.detail_level])

    def _compute_fillet_radius(self, half_sizes: FloatArray) -> float:
        if self.is_round and self.detail_level:
            return float(_ROUND_STYLE_FILLET_RATIO * half_sizes.min())
        ratio = self._fillet_ratio
        return float(min(ratio * self.radius, 0.7 * half_sizes.min())) if ratio > _VISIBLE_FILLET_RATIO else 0.0

    def _compute_sections(self, half_sizes: ArrayLike, count: int, is_round: bool) -> FloatArray:
        """Return (count, s, 2) ellipses, or rectangles whose corners are rounded like the chair's edges."""
        sizes = np.broadcast_to(half_sizes, (count, 2))
        if is_round:
            return sizes[:, None] * create_unit_circle(_SIDE_COUNTS[self.detail_level])
        radius = self._compute_fillet_radius(sizes)
        arc = np.linspace(0, 1, max(self.detail_level + 1, 2)) if radius else np.array([0.5])
        angles = np.pi / 2 * (np.arange(4)[:, None] + arc).ravel()
        corner_signs = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], len(arc), axis=0)
        return (sizes[:, None] - radius) * corner_signs + radius * np.column_stack([np.cos(angles), np.sin(angles)])
