"""Reflections and rotations, their agreement with a partial shape, and their alignment to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE

_MATCH_SIGMA = 0.007  # of the Gaussian on the distance from a sample's image to the surface
_PROBE_COUNT = 600
# The scale of the robust loss in each iteration of the alignment.
_SURFACE_LOSS_SCALES = (0.015, 0.008, 0.004, 0.002)
_TILTED_SURFACE_LOSS_SCALES = (0.02, 0.015, 0.01, 0.006, 0.004, 0.002)
_VERTEX_LOSS_SCALES = (0.003, 0.001, 3e-4, EXACT_MATCH_TOLERANCE)
_MIN_EXACT_MATCH_FRACTION = 0.15
_DAMPING = 1e-3
_MIN_RADIUS_FRACTION = 0.4  # Samples that are nearer to the axis match under any rotation.
_MIN_ROTATION_SAMPLE_COUNT = 20
_MIN_ROTATION_SCORE = 0.35
_MIN_ROTATION_CONTRAST = 1.3  # the score of a rotation over that of half its angle
_CENTER_Y_OFFSETS = (0, -0.03, 0.03, -0.06, 0.06)


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The isometry p -> linear @ p + translation."""

    linear: FloatArray  # (3, 3) orthogonal
    translation: FloatArray  # (3,)

    @classmethod
    def from_reflection(cls, axis: int, offset: float = 0.0) -> "Symmetry":
        """Create the reflection in the plane on which coordinate `axis` equals `offset`."""
        normal = np.eye(3)[axis]
        return cls(np.diag(1 - 2 * normal), 2 * offset * normal)

    @classmethod
    def from_rotation(cls, center: FloatArray, revolutions: float) -> "Symmetry":
        """Create the rotation by 2π times `revolutions` about the vertical axis through `center`."""
        linear = Rotation.from_euler("z", 2 * np.pi * revolutions).as_matrix()
        return cls(linear, center - linear @ center)

    def __call__(self, points: FloatArray) -> FloatArray:
        """Transform (..., 3) `points`."""
        return points @ self.linear.T + self.translation

    def compose_with(self, other: "Symmetry") -> "Symmetry":
        """Return the isometry that applies this one and then `other`."""
        return Symmetry(other.linear @ self.linear, other(self.translation))

    @property
    def inverse(self) -> "Symmetry":
        """The inverse isometry."""
        return Symmetry(self.linear.T, -self.translation @ self.linear)

    @property
    def fixed_point(self) -> FloatArray:
        """The point of the plane or axis that is nearest to the origin."""
        return np.linalg.lstsq(np.eye(3) - self.linear, self.translation, rcond=1e-6)[0]

    def score_samples(self, shape: PartialShape, samples: FloatArray) -> FloatArray:
        """Return, from 0 to 1, how close the image of each of (n, 6 or more) `samples` is to the surface of `shape`."""
        distances, _, is_matched = self._match_samples(shape, samples)
        return is_matched * np.exp(-((distances / _MATCH_SIGMA) ** 2))

    def refine_alignment(
        self, shape: PartialShape, sample_mask: BoolArray | slice = slice(None), allow_tilt: bool = False
    ) -> "Symmetry":
        """Move the plane or axis to minimize a Geman-McClure loss, by iterative closest points.

        Point-to-plane distances are minimized first. Vertex-to-vertex distances follow, and their result is kept if
        the mesh has exactly mirrored vertices.

        Args:
            shape: The shape to align to.
            sample_mask: The samples of `shape` to use.
            allow_tilt: Whether the plane or axis may rotate as well as translate.
        """
        samples = shape.samples[sample_mask][: 2 * _PROBE_COUNT]
        surface_fit = self
        for loss_scale in _TILTED_SURFACE_LOSS_SCALES if allow_tilt else _SURFACE_LOSS_SCALES:
            residuals, normals, is_matched = surface_fit._match_samples(shape, samples)
            weights = is_matched / (1 + (residuals / loss_scale) ** 2) ** 2
            surface_fit = surface_fit._apply_gauss_newton_step(samples[:, :3], normals, residuals, weights, allow_tilt)
        if not shape.is_mesh:
            return surface_fit

        vertices = shape.vertex_tree.data
        probes = vertices[shape.vertex_tree.query(samples[:_PROBE_COUNT, :3])[1]]
        # A point-to-point residual is three point-to-plane residuals.
        points = probes.repeat(3, axis=0)
        normals = np.tile(np.eye(3), (len(probes), 1))
        vertex_fit = surface_fit
        for loss_scale in _VERTEX_LOSS_SCALES:
            images = vertex_fit(probes)
            distances, match_indices = shape.vertex_tree.query(images)
            residuals = (images - vertices[match_indices]).ravel()
            weights = 1 / (1 + (distances / loss_scale) ** 2) ** 2
            vertex_fit = vertex_fit._apply_gauss_newton_step(points, normals, residuals, weights.repeat(3), allow_tilt)
        return vertex_fit if (distances < EXACT_MATCH_TOLERANCE).mean() > _MIN_EXACT_MATCH_FRACTION else surface_fit

    def _match_samples(self, shape: PartialShape, samples: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        return shape.match_points(self(samples[:, :3]), samples[:, 3:6] @ self.linear.T)

    def _apply_gauss_newton_step(
        self, points: FloatArray, normals: FloatArray, residuals: FloatArray, weights: FloatArray, allow_tilt: bool
    ) -> "Symmetry":
        """Conjugate by the rigid motion that reduces the weighted `residuals` of the images along `normals`."""
        preimage_normals = normals @ self.linear
        rotation_jacobian = np.cross(self(points), normals) - np.cross(points, preimage_normals)
        jacobian = np.column_stack([rotation_jacobian * allow_tilt, normals - preimage_normals])
        weighted_transpose = jacobian.T * weights
        hessian = weighted_transpose @ jacobian + (_DAMPING * weights.sum() + 1e-9) * np.eye(6)
        step = np.linalg.solve(hessian, -weighted_transpose @ residuals)
        motion = Symmetry(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:])
        return motion.inverse.compose_with(self).compose_with(motion)


class RotationalSymmetry(NamedTuple):
    """A rotation by 2π / `order`, and its mean match `score` from 0 to 1."""

    rotation: Symmetry
    order: int
    score: float


def find_rotational_symmetry(
    shape: PartialShape, sample_mask: BoolArray, center: FloatArray, orders: tuple[int, ...]
) -> RotationalSymmetry | None:
    """Find the best discrete rotational symmetry about a vertical axis, if there is one.

    Args:
        shape: The partial chair.
        sample_mask: Its samples that should be symmetric.
        center: (3,) an estimate of a point on the axis.
        orders: The orders to try.
    """
    radii = np.linalg.norm((shape.points - center)[:, :2], axis=1)
    sample_mask = sample_mask & (radii > _MIN_RADIUS_FRACTION * radii[sample_mask].max(initial=0))
    samples = shape.samples[sample_mask][:_PROBE_COUNT]
    if len(samples) < _MIN_ROTATION_SAMPLE_COUNT:
        return None

    def score_rotation(rotation: Symmetry) -> float:
        # A sample may match in either direction, because one of its neighbors can be missing.
        scores = np.maximum(rotation.score_samples(shape, samples), rotation.inverse.score_samples(shape, samples))
        return float(scores.mean())

    trial_centers = center + np.outer(_CENTER_Y_OFFSETS, (0, 1, 0))
    candidates = []
    for order in orders:
        rotation = max((Symmetry.from_rotation(point, 1 / order) for point in trial_centers), key=score_rotation)
        rotation = rotation.refine_alignment(shape, sample_mask)
        candidates.append(RotationalSymmetry(rotation, order, score_rotation(rotation)))
    best = max(candidates, key=lambda candidate: candidate.score)
    # A ring or a disc matches every angle, which is no evidence for a discrete symmetry.
    half_angle_score = score_rotation(Symmetry.from_rotation(best.rotation.fixed_point, 0.5 / best.order))
    return best if best.score > max(_MIN_ROTATION_SCORE, _MIN_ROTATION_CONTRAST * half_angle_score) else None
