"""The two space deformations that fit a library part: a map between seat frames, and a correction of the joints."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.seat_frame import SeatFrame
from ladis_core.assembly.suggestions.source_part import SourcePart
from ladis_core.categories.chair import CHAIR

_RADIAL_SLOTS = ("disc", "spoke", "wheel")
_MAX_ASPECT_CHANGE = 1.25  # beyond this ratio of x scale to y scale, x no longer affects the uniform scale
_MAX_HEIGHT_STRETCH = 1.3  # of a back or arms, relative to the uniform scale
_MIN_HEIGHT = 1e-3
_RIDGE_WEIGHT = 0.002
# The mobility of a part along x, y and z (rows), for a term that is constant, linear in y and linear in z (columns).
_MOBILITY_BY_PART = {
    "base": ((1, 0.6, 0), (1, 1, 0), (1, 0.6, 0)),
    "seat": ((0.5, 0.1, 0), (0.5, 0.5, 0), (1, 0.2, 0)),
    "back": ((1, 0, 0.3), (1, 0, 0.5), (0.5, 0, 0)),
    "arms": ((1, 0.5, 0.15), (0.5, 1, 0.15), (0.5, 0, 0.15)),
}
_RADIAL_MOBILITY = ((0, 0, 0), (0.3, 0, 0), (1, 0, 0))


class FrameTransform:
    """Maps the source's seat frame to the target's, and the floor to the floor, piecewise linearly on each axis.

    Args:
        source: The library part and its chair.
        target_frame: The seat frame of the chair that receives the part.
        top_height: The height that the part should reach, if that is constrained.

    Attributes:
        scale: The uniform scale, which applies to cross-sections and outside the outermost knots.
        is_radial: Whether the part has rotational symmetry, and therefore has equal scales in x and y.
        penalty: The sum of |log(s / `scale`)| over the scales s of the axes.
    """

    def __init__(self, source: SourcePart, target_frame: SeatFrame, top_height: float | None) -> None:
        part = source.part
        source_frame = source.seat_frame
        x_scale = target_frame.half_width / source_frame.half_width
        y_scale = target_frame.depth / source_frame.depth
        bounded_x_scale = np.clip(x_scale, y_scale / _MAX_ASPECT_CHANGE, y_scale * _MAX_ASPECT_CHANGE)
        self.scale = float(np.sqrt(y_scale * bounded_x_scale))
        radial_faces = part.faces[CHAIR.compute_slot_mask(part.slot_indices, *_RADIAL_SLOTS)]
        foot_height = part.vertices[radial_faces, 2].max(initial=0)
        self.is_radial = bool(foot_height) or part.title == "three legs"
        if self.is_radial:
            x_scale = y_scale = self.scale
        if part.name == "seat":
            thickness = self.scale * (source_frame.top - source_frame.underside)
            target_frame = replace(target_frame, top=target_frame.underside + thickness)

        axis_scales = [x_scale, y_scale]
        self._x_scale = x_scale
        self._y_knots = [
            (
                source_frame.center_y + sign * source_frame.depth / 2,
                target_frame.center_y + sign * y_scale * source_frame.depth / 2,
            )
            for sign in (-1, 1)
        ]
        self._z_knots = [(source_frame.underside, target_frame.underside), (source_frame.top, target_frame.top)]
        if part.name == "base":  # The feet are scaled uniformly, and only the legs above them stretch.
            knot_height = min(
                max(foot_height, 0.08 * source_frame.underside),
                0.7 * source_frame.underside,
                0.7 * target_frame.underside / self.scale,
            )
            self._z_knots.insert(0, (knot_height, knot_height * self.scale))
            axis_scales.append(max(target_frame.underside, _MIN_HEIGHT) / max(source_frame.underside, _MIN_HEIGHT))
        height_above_seat = part.bounds[1, 2] - source_frame.top
        if top_height and height_above_seat > 0.05 * source_frame.depth:
            z_scale = max(top_height - target_frame.top, _MIN_HEIGHT) / height_above_seat
            bounded_z_scale = np.clip(z_scale, self.scale / _MAX_HEIGHT_STRETCH, self.scale * _MAX_HEIGHT_STRETCH)
            self._z_knots.append(
                (source_frame.top + height_above_seat, target_frame.top + height_above_seat * bounded_z_scale)
            )
            axis_scales.append(z_scale)
        self.penalty = float(abs(np.log(np.array(axis_scales) / self.scale)).sum())

    def __call__(self, points: FloatArray) -> FloatArray:
        """Transform (n, 3) `points`."""
        x, y, z = points.T
        return np.column_stack(
            [x * self._x_scale, self._interpolate_knots(self._y_knots, y), self._interpolate_knots(self._z_knots, z)]
        )

    def _interpolate_knots(self, knots: list[tuple[float, float]], values: FloatArray) -> FloatArray:
        source_knots, target_knots = np.transpose(knots)
        overshoot = values - values.clip(source_knots[0], source_knots[-1])
        return np.interp(values, source_knots, target_knots) + self.scale * overshoot


class JointDeformation:
    """A mirror-symmetric displacement that moves the joints toward their targets.

    On each axis it minimizes |B a - (targets - joints)|² + λ|a|² over three coefficients a. The basis B is nearly
    affine, so straight members stay straight.

    Args:
        part_name: Selects the basis.
        is_radial: Whether the part must keep its rotational symmetry.
        seat_frame: That of the receiving chair.
        joints: (k, 3) points with x >= 0.
        targets: (k, 3) positions that they should reach.
    """

    def __init__(
        self, part_name: str, is_radial: bool, seat_frame: SeatFrame, joints: FloatArray, targets: FloatArray
    ) -> None:
        self._part_name = part_name
        self._seat_frame = seat_frame
        self._mobility = np.array(_RADIAL_MOBILITY if is_radial else _MOBILITY_BY_PART[part_name])
        self._reference_height = joints[:, 2].min()
        basis = self._evaluate_basis(joints).swapaxes(0, 1)
        normal_matrices = basis.swapaxes(1, 2) @ basis + _RIDGE_WEIGHT * np.eye(3)
        right_hand_sides = basis.swapaxes(1, 2) @ (targets - joints).T[..., None]
        self._coefficients = np.linalg.solve(normal_matrices, right_hand_sides)[..., 0]

    def __call__(self, points: FloatArray) -> FloatArray:
        """Displace (n, 3) `points`."""
        return points + (self._evaluate_basis(points) * self._coefficients).sum(axis=-1)

    def _evaluate_basis(self, points: FloatArray) -> FloatArray:
        """Return the (n, 3, 3) displacement of each point, along each axis, per unit of each coefficient."""
        frame = self._seat_frame
        x, y, z = points.T
        ones = np.ones(len(points))
        terms = np.column_stack([ones, (y - frame.center_y) / frame.depth, (z - self._reference_height) / frame.depth])
        x_weights = (x / frame.half_width).clip(-1, 1) if self._part_name == "arms" else x / frame.half_width
        z_weights = (z / max(frame.underside, _MIN_HEIGHT)).clip(0, 1) if self._part_name == "base" else ones
        return np.column_stack([x_weights, ones, z_weights])[..., None] * terms[:, None] * self._mobility
