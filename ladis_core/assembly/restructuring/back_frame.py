"""A parametric surface that spans the posts and the top rail of a back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.landmarks.leg_style import LegStyle
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, ChairLandmarks, UnsupportedChangeError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh, mirror_solid
from ladis_core.geometry.regression import fit_robust_regression

_STRAIGHT_RAIL_TOLERANCE = 0.004
_SEAT_TOLERANCE = 0.04  # between the seat's surface and its quadratic fit


@dataclass(frozen=True)
class BackFrame:
    """The back's mid-surface. u runs from -1 to 1 between the posts, and v from 0 at the seat to 1 at the top rail."""

    post_x: Polynomial  # the centerline of the +X post, as a function of z
    post_y: Polynomial
    bottom_height: float  # z at v = 0
    top_rail_height: float  # z of the top rail's centerline at the posts
    arch_height: float  # the top rail's offset along z at u = 0
    bow_depth: float  # the surface's offset along y at u = 0
    style: LegStyle
    member_radius: float  # the largest half thickness of an infill whose ends stay inside the frame
    has_rail: bool = False  # whether the mesh already has the top rail
    post_depth: float = 0.0  # how far new posts extend into the seat

    @classmethod
    def from_existing_posts(cls, landmarks: ChairLandmarks, retained_mask: BoolArray) -> Self | None:
        """Fit the posts and top rail in the samples of `retained_mask`, or return None if the posts are too short."""
        points, normals = landmarks.points, landmarks.normals
        radius = landmarks.member_radius
        bottom = float(landmarks.compute_seat_height(0, landmarks.half_depth))
        back_height = points[landmarks.get_slot_mask("all back"), 2].max() - bottom

        post_mask = landmarks.get_slot_mask("post") & retained_mask
        x, y, z = landmarks.medial_points[post_mask & (points[:, 2] > bottom) & (abs(normals[:, 2]) < 0.7)].T
        counts_by_height, _ = np.histogram(z, 5, (bottom, bottom + 0.6 * back_height))
        if len(z) < 4 * MIN_SAMPLE_COUNT or counts_by_height.min() < 3:
            return None
        post_x, post_y = _fit_quadratic(z, np.abs(x)), _fit_quadratic(z, y)

        style = landmarks.leg_style
        rail_mask = landmarks.get_slot_mask("top_rail") & retained_mask
        x, y, z = landmarks.medial_points[rail_mask].T
        if len(z) < 2 * MIN_SAMPLE_COUNT or (np.abs(x) < 0.3 * np.abs(x).max()).sum() < 3:
            rail_height = float(np.quantile(points[post_mask, 2], 0.99)) - 2.2 * radius
            return cls(
                post_x, post_y, bottom, rail_height, arch_height=0.0, bow_depth=0.0, style=style, member_radius=radius
            )
        parabola = 1 - (x / post_x(np.median(z))) ** 2
        rail_height, arch_height = fit_robust_regression(z, parabola)
        is_central = parabola > np.median(parabola)
        bow_depth = float(np.median((y - post_y(z))[is_central] / parabola[is_central]))
        rail_thicknesses = landmarks.thicknesses[rail_mask & (np.abs(normals[:, 1]) > 0.7)]
        if len(rail_thicknesses):
            radius = float(min(radius, np.median(rail_thicknesses) / 2))
        return cls(
            post_x, post_y, bottom, rail_height, arch_height, bow_depth, style, max(radius, 0.003), has_rail=True
        )

    @classmethod
    def from_dimensions(cls, landmarks: ChairLandmarks, graft: Graft, height: float, recline: float) -> Self:
        """Create a frame on the rear corners of the seat that `graft` leaves. `recline` is in radians."""
        radius = landmarks.member_radius
        y = (landmarks.half_depth - 1.3 * radius) * (1 - 0.36 * landmarks.seat_roundness)
        x = landmarks.compute_seat_half_width(y + radius) - 1.5 * radius
        (x, y, bottom), post_depth = _find_post_socket(landmarks, graft, np.array([x, y]), radius)
        height_above_seat = Polynomial([-float(bottom), 1])
        return cls(
            post_x=Polynomial([x]),
            post_y=y + np.tan(recline) * height_above_seat * (0.5 + 0.5 * height_above_seat / height),
            bottom_height=bottom,
            top_rail_height=bottom + height - 0.04 * landmarks.units_per_meter,
            arch_height=0.0,
            bow_depth=min(x, landmarks.half_depth) * (0.14 + 0.3 * landmarks.seat_roundness),
            style=landmarks.leg_style,
            member_radius=0.75 * radius,
            post_depth=post_depth,
        )

    @property
    def half_width(self) -> float:
        """The x of the post at v = 0.5."""
        return float(self.post_x((self.bottom_height + self.top_rail_height) / 2))

    @property
    def height(self) -> float:
        """The distance along z from v = 0 to v = 1 at the posts."""
        return self.top_rail_height - self.bottom_height

    def evaluate_points(self, u: FloatArray | float, v: FloatArray | float) -> FloatArray:
        """Return the (..., 3) points of the surface at `u` and `v`, which broadcast."""
        parabola = 1 - np.square(u)
        post_z = self.bottom_height + self.height * v
        z = post_z + self.arch_height * parabola * np.square(v)
        y = self.post_y(z) + self.bow_depth * parabola
        return np.stack(np.broadcast_arrays(u * self.post_x(post_z), y, z), axis=-1)

    def create_rail(self, v: float, half_height: float, half_thickness: float) -> SolidMesh:
        """Create a bar from post to post at `v`."""
        is_curved = abs(self.bow_depth) + abs(self.arch_height) > _STRAIGHT_RAIL_TOLERANCE
        path = self.evaluate_points(np.linspace(-1, 1, 9 if is_curved else 2), v)
        v_direction = self.evaluate_points(0, v + 0.01) - self.evaluate_points(0, v)
        return self.style.create_bar(path, (half_height, half_thickness), initial_normal=v_direction)

    def create_posts(self, landmarks: ChairLandmarks) -> list[SolidMesh]:
        """Create both posts, from inside the seat to above the top rail."""
        v = np.linspace(-self.post_depth / self.height, 1 + 0.045 * landmarks.units_per_meter / self.height, 7)
        post = self.style.create_bar(self.evaluate_points(1, v), landmarks.member_radius)
        return [post, mirror_solid(post)]


def _find_post_socket(
    landmarks: ChairLandmarks, graft: Graft, corner: FloatArray, radius: float
) -> tuple[FloatArray, float]:
    """Move a post inward from the (2,) `corner` until it is on the seat. Return its (3,) foot and its depth."""
    ray_caster = landmarks.create_ray_caster(graft)
    probes = np.linspace(corner, 0.5 * corner, 30)[:, None] + radius * np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    x, y = probes.reshape(-1, 2).T
    seat_heights = landmarks.compute_seat_height(x, y)
    hits = landmarks.intersect_rays(np.column_stack([x, y, seat_heights + _SEAT_TOLERANCE]), (0, 0, -1), ray_caster)
    is_on_seat = (hits[:, 2] > seat_heights - _SEAT_TOLERANCE).reshape(len(probes), -1)
    if not is_on_seat[:, 0].any():
        raise UnsupportedChangeError("needs a seat whose rear corners can carry posts, and this chair has none")
    foot = hits.reshape(len(probes), -1, 3)[(is_on_seat[:, 0] * is_on_seat.sum(axis=1)).argmax(), 0]
    underside = landmarks.intersect_rays(foot - (0, 0, 0.001), (0, 0, -1), ray_caster)[0, 2]
    return foot, float(np.clip(0.7 * np.nan_to_num(foot[2] - underside), 0.002, 0.035))


def _fit_quadratic(z: FloatArray, values: FloatArray) -> Polynomial:
    mean = z.mean()
    coefficients = fit_robust_regression(values, z - mean, (z - mean) ** 2, ridge=1e-6)
    return Polynomial(coefficients)(Polynomial([-mean, 1]))
