"""Measures the cross-section and the turning of an object's legs, and builds members that share them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import median_filter
from scipy.spatial import ConvexHull
from trimesh.bounds import oriented_bounds_2D

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.landmarks.cross_sections import find_contours
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.primitives import PointsLike, SolidMesh, create_lofted_mesh, create_unit_circle
from ladis_core.geometry.ray_casting import RayCaster

_LEVEL_COUNT = 72
_RAY_COUNT = 16
_MAX_LEG_RADIUS = 0.12  # relative to the object's longest side
_MAX_ROUND_SPREAD = 0.16  # of the radii of one section, relative to their median
_MAX_SECTION_SPREAD = 1.7  # between the radii of a section that is neither oblong nor at a joint
_MIN_ROUND_FRACTION = 0.3  # of the levels
_MIN_TURNING_DEPTH = 0.35  # the sum of the rises, and of the falls, of the radius, relative to its median
_MIN_TAPER_RATIO = 1.12  # between the radii of a leg's thick and thin levels
_PROFILE_TOLERANCE = 0.01  # A level whose second difference is smaller gets no ring.
_MIN_SECTION_AREA = 2.5  # in the square from -1 to 1, of which a hexagon covers 3
_MIN_CORNER_AREA = 1e-3
_MAX_FILLET_RATIO = 0.6
_MAX_SIDE_COUNT = 20
_CIRCLE = create_unit_circle(12)
_SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)], float)


class LegProfile(NamedTuple):
    """A leg at k evenly spaced levels."""

    axis: FloatArray  # (k, 3)
    radii: FloatArray  # (k,) half thicknesses
    regular_levels: IntArray  # those that are neither a joint nor oblong, nor a square block of a turned leg

    @property
    def nominal_radius(self) -> float:
        """The half thickness that a copy's radius refers to."""
        return float(np.quantile(self.radii[self.regular_levels], 0.7))


@dataclass(frozen=True, eq=False)
class LegStyle:
    """The style of the frontmost leg.

    Attributes:
        is_round: Whether its section is an ellipse.
        section: (s, 2) the corners of its section, with the artist's bevels and side count, scaled to span -1 to 1.
        turning: (k,) its radii from the floor upward, over their maximum, or None if it is not turned.
        is_uniform: Whether it is equally thick at all heights, like a tube.
        radius: Its median half thickness, or 0 if the object has no separate legs.
        top: (3,) the upper end of its axis, or None if the object has no separate legs.
        profile: Its levels, or None if none of them is regular.
    """

    is_round: bool
    section: FloatArray
    turning: FloatArray | None = None
    is_uniform: bool = True
    radius: float = 0.0
    top: FloatArray | None = None
    profile: LegProfile | None = None

    @classmethod
    def create_plain(cls, is_round: bool) -> Self:
        """Create the style of an object without separate legs."""
        return cls(is_round, _CIRCLE if is_round else _SQUARE)

    @classmethod
    def from_leg(
        cls, encoding: Encoding, ray_caster: RayCaster, foot: FloatArray, height: float, is_round: bool
    ) -> Self:
        """Measure the leg from the (3,) `foot` up to `height`. `is_round` describes its fitted primitive."""
        centers, radii = _measure_leg_sections(ray_caster, foot, height)
        if len(radii) < _LEVEL_COUNT / 2:
            return cls.create_plain(is_round)
        low, medians, high = np.quantile(radii, [0.15, 0.5, 0.85], axis=1)
        round_levels = np.flatnonzero(median_filter(high - low < _MAX_ROUND_SPREAD * medians, 5))
        turning = None
        if len(round_levels) > _MIN_ROUND_FRACTION * len(radii):
            # The square blocks into which rails are joined are not part of the turning.
            profile = median_filter(medians[round_levels], 3, mode="nearest")
            steps = np.diff(profile[2:]) / np.median(profile)
            if min(steps.clip(0).sum(), -steps.clip(max=0).sum()) > _MIN_TURNING_DEPTH:
                turning = profile / profile.max()
        levels = np.arange(len(radii)) if turning is None else round_levels
        level = levels[np.argsort(radii[levels].max(axis=1))[len(levels) // 3]]  # clear of joints
        section = _measure_outline(encoding, centers[level], radii[level].max())
        is_round |= turning is not None
        if section is None:
            section = _CIRCLE if is_round else _SQUARE
        thin, thick = np.quantile(medians, [0.15, 0.85])
        regular_levels = levels[high[levels] < _MAX_SECTION_SPREAD * low[levels]]
        leg_profile = LegProfile(centers, low, regular_levels) if len(regular_levels) else None
        is_uniform = thick < _MIN_TAPER_RATIO * thin
        return cls(is_round, section, turning, is_uniform, float(np.median(low)), centers[-1], leg_profile)

    @property
    def fillet_ratio(self) -> float:
        """The radius of the edges over the half thickness, from the area that `section` lacks. It is 0 if round."""
        missing_area = 0 if self.is_round else 4 - ConvexHull(self.section).volume
        return float(np.sqrt(np.clip(missing_area / (4 - np.pi), 0, _MAX_FILLET_RATIO**2)))

    def create_bar(
        self, path: PointsLike, half_size: ArrayLike, scales: ArrayLike = 1.0, initial_normal: ArrayLike | None = None
    ) -> SolidMesh:
        """Sweep `section` as `create_swept_mesh` does. An oblong bar has longer sides, and the same edges."""
        half_size = np.broadcast_to(half_size, 2)
        section = half_size.min() * self.section + np.sign(self.section.round(1)) * (half_size - half_size.min())
        return create_lofted_mesh(path, section, scales, initial_normal)

    def create_member(self, ends: ArrayLike, half_size: ArrayLike, is_symmetric: bool = False) -> SolidMesh:
        """Create a straight member, which is turned if the leg is.

        Args:
            ends: (2, 3) its ends. The first corresponds to the leg's foot.
            half_size: Scalar or (2,) half extents of its section, of which the first is horizontal.
            is_symmetric: Whether the turning is mirrored about the middle, with the leg's foot at both ends.
        """
        start, end = np.asarray(ends, float)
        if self.turning is None:
            return self.create_bar([start, end], half_size)
        profile = np.r_[self.turning[::2], self.turning[::2][::-1]] if is_symmetric else self.turning
        has_ring = np.r_[True, np.abs(np.diff(profile, 2)) > _PROFILE_TOLERANCE, True]
        path = np.linspace(start, end, len(profile))[has_ring]
        return self.create_bar(path, half_size, profile[has_ring] / np.quantile(profile, 0.7))


def _measure_outline(encoding: Encoding, center: FloatArray, radius: float) -> FloatArray | None:
    """Return `LegStyle.section` for the contour within `radius` of `center`, or None if it is not a plain solid."""
    points = find_contours(encoding.vertices, encoding.faces, center[2])[0].reshape(-1, 2) - center[:2]
    points = points[np.linalg.norm(points, axis=1) < 1.3 * radius]
    if len(points) < 6 or np.linalg.matrix_rank(points - points[0], tol=0.1 * radius) < 2:
        return None
    transform, extents = oriented_bounds_2D(points)
    hull = ConvexHull(2 * (points @ transform[:2, :2].T + transform[:2, 2]) / extents)
    if hull.volume < _MIN_SECTION_AREA:
        return None
    corners = hull.points[hull.vertices] @ (1, 1j)
    while True:  # Visvalingam's simplification removes the flattest corner, until only distinct ones remain.
        areas = ((corners - np.roll(corners, 1)).conjugate() * (np.roll(corners, -1) - corners)).imag
        if len(corners) <= _MAX_SIDE_COUNT and areas.min() > _MIN_CORNER_AREA:
            break
        corners = np.delete(corners, areas.argmin())
    if len(corners) % 2:  # A sweep is capped with quads.
        corners = np.append(corners, (corners[0] + corners[-1]) / 2)
    return np.column_stack([corners.real, corners.imag])


def _measure_leg_sections(ray_caster: RayCaster, foot: FloatArray, leg_height: float) -> tuple[FloatArray, FloatArray]:
    """Follow the leg upward from `foot`. Return (k, 3) points of its axis, and (k, _RAY_COUNT) radii around them."""
    center = foot.copy()
    directions = np.pad(create_unit_circle(_RAY_COUNT), ((0, 0), (0, 1)))
    centers, sections = [], []
    for height in np.linspace(0.03, 0.97, _LEVEL_COUNT) * leg_height:
        center[2] = height
        radii = ray_caster.compute_hit_distances(np.tile(center, (_RAY_COUNT, 1)), directions)
        if np.median(radii) > _MAX_LEG_RADIUS:
            break
        centers.append(center.copy())
        sections.append(radii)
        if radii.max() < 2.2 * radii.min():  # Otherwise a stretcher joins here, and would displace the axis.
            center = center + 2 * radii @ directions / _RAY_COUNT
    return np.reshape(centers, (-1, 3)), np.reshape(sections, (-1, _RAY_COUNT))
