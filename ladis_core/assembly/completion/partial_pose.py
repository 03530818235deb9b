"""The orientation of a partial chair.

The pose estimator relies on symmetry and balance, which half a chair lacks, so `PartialPoseNetwork` ranks the frames.
"""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.models import CompletionModels
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.symmetry import Symmetry
from ladis_core.geometry.directions import CUBE_ROTATIONS, build_frame, normalize_vector, orthogonalize_direction
from ladis_core.perception.support_planes import find_support_planes

_MIN_PARALLEL_COSINE = np.cos(np.radians(1.5))
_MIN_SYMMETRY_SCORE = 0.8
_CANDIDATE_PLANE_COUNT = 3
# Terms that are added to the network's logit for a frame.
_AXIS_ALIGNED_WEIGHT = 2.0
_DEFAULT_UP_WEIGHT = 2.5
_DEFAULT_FRONT_WEIGHT = 1.5
_ESTIMATED_FRAME_WEIGHT = 2.0
_COMPLETE_SEAT_WEIGHT = 8.0  # for the estimated up, times the probability of a symmetric seat
_ALIGNED_FACES_WEIGHT = 6.0  # times the fraction of normals that are parallel to an axis


def estimate_partial_axes(
    models: CompletionModels,
    shape: PartialShape,
    up: FloatArray | None,
    front: FloatArray | None,
    default_directions: FloatArray,
) -> FloatArray:
    """Estimate the canonical axes of a partial chair.

    Args:
        models: The pose estimator and the shape model.
        shape: The chair, in the caller's axes.
        up: The required up direction, if any.
        front: The required front direction, if any.
        default_directions: (2, 3) the file format's up and front.

    Returns:
        (3, 3) the chair's x, y and z axes, as rows.
    """
    default_up, default_front = default_directions
    bases = [np.eye(3)]
    complete_seat_weight = 0.0
    if shape.is_mesh:
        estimate = models.pose_estimator.estimate_pose(
            shape.vertices, shape.faces, up, front, (default_up, default_front)
        )
        bases.append(estimate.axes)
        # On a complete seat, the pose estimator is more accurate than the network.
        is_symmetric = _is_symmetric(shape, estimate.axes[0])
        complete_seat_weight = _COMPLETE_SEAT_WEIGHT * estimate.seat_probability * is_symmetric
    estimated_axes = bases[-1]

    frames = _generate_candidate_frames(shape, bases, up, front)
    matches_estimate = (frames * estimated_axes).sum(axis=2).min(axis=1) > _MIN_PARALLEL_COSINE
    scores = (
        models.shape_model.predict_pose(shape.samples, frames)[0]
        + _AXIS_ALIGNED_WEIGHT * (abs(frames).max(axis=2).min(axis=1) == 1)
        + _DEFAULT_UP_WEIGHT * (frames[:, 2] @ default_up > _MIN_PARALLEL_COSINE)
        + _DEFAULT_FRONT_WEIGHT * (-frames[:, 1] @ default_front > _MIN_PARALLEL_COSINE)
        + _ESTIMATED_FRAME_WEIGHT * shape.is_mesh * matches_estimate
        + complete_seat_weight * (frames[:, 2] @ estimated_axes[2] > _MIN_PARALLEL_COSINE)
        + _ALIGNED_FACES_WEIGHT * (abs(frames @ shape.normals.T).max(axis=1) > _MIN_PARALLEL_COSINE).mean(axis=1)
    )
    if (
        complete_seat_weight > _COMPLETE_SEAT_WEIGHT / 2
        and not shape.welded_mesh.has_exposed_boundary()
        and not _is_symmetric(shape, frames[scores.argmax(), 0])
    ):
        # Without evidence of a cut, a complete seat must not be read as half of a wider one.
        scores = np.where(abs(frames[:, 0] @ estimated_axes[0]) > _MIN_PARALLEL_COSINE, scores, -np.inf)

    axes = frames[scores.argmax()] + 0.0  # The addition removes negative zeros.
    if front is not None or abs(axes[0]).max() == 1:
        return axes
    x_axis = _refine_x_axis(axes[0], shape)
    if up is None:
        up = orthogonalize_direction(axes[2], x_axis)
    return build_frame(up, np.cross(x_axis, up))


def _generate_candidate_frames(
    shape: PartialShape, initial_bases: list[FloatArray], up: FloatArray | None, front: FloatArray | None
) -> FloatArray:
    """Return the (k, 3, 3) cube rotations of `initial_bases` and of bases from `shape` that agree with the caller."""
    bases = list(initial_bases)
    required_axes = [axis for axis in (up, front) if axis is not None]
    for axis in required_axes or _propose_axes(shape):
        basis = _fit_manhattan_frame(axis, shape.normals)
        is_distinct = all(abs(basis @ other.T).max(axis=1).min() < _MIN_PARALLEL_COSINE for other in bases)
        if required_axes or is_distinct:
            bases.append(basis)
    frames = (CUBE_ROTATIONS @ np.array(bases)[:, None]).reshape(-1, 3, 3)
    if up is not None:
        frames = frames[frames[:, 2] @ up > 1 - 1e-9]
    if front is not None:
        frames = frames[-frames[:, 1] @ front > 1 - 1e-9]
    return frames


def _is_symmetric(shape: PartialShape, plane_normal: FloatArray) -> bool:
    offsets = shape.vertices @ plane_normal
    translation = (offsets.min() + offsets.max()) * plane_normal
    reflection = Symmetry(np.eye(3) - 2 * np.outer(plane_normal, plane_normal), translation)
    return bool(reflection.score_samples(shape, shape.samples).mean() > _MIN_SYMMETRY_SCORE)


def _propose_axes(shape: PartialShape) -> list[FloatArray]:
    """Return the normals of a planar cut, of the largest flat areas and of the largest support planes."""
    axes = list(find_support_planes(shape.points, shape.points, _CANDIDATE_PLANE_COUNT)[0])
    normals = shape.normals
    for _ in range(_CANDIDATE_PLANE_COUNT):
        if not len(normals):
            break
        cosine_matrix = normals @ normals.T
        cosines = cosine_matrix[(abs(cosine_matrix) > _MIN_PARALLEL_COSINE).sum(axis=1).argmax()]
        axes.insert(0, normalize_vector(cosines * (abs(cosines) > _MIN_PARALLEL_COSINE) @ normals))
        normals = normals[abs(cosines) < 0.97]
    if shape.is_mesh and len(shape.welded_mesh.boundary_edges):
        axes.insert(0, np.linalg.eigh(np.cov(shape.welded_mesh.boundary_samples.points.T))[1][:, 0])
    return axes


def _refine_x_axis(x_axis: FloatArray, shape: PartialShape) -> FloatArray:
    """Make `x_axis` perpendicular to most face normals and boundary edges, with an annealed Geman-McClure loss."""
    directions = shape.normals
    if shape.is_mesh:
        edge_indices = shape.welded_mesh.boundary_samples.edge_indices
        segments = shape.welded_mesh.boundary_segments[edge_indices[:: 1 + len(edge_indices) // 1000]]
        edge_vectors = segments[:, 1] - segments[:, 0]
        directions = np.concatenate([directions, edge_vectors / np.linalg.norm(edge_vectors, axis=1, keepdims=True)])
    for loss_scale in np.geomspace(0.03, 0.001 if shape.is_mesh else 0.02, 8):
        weighted_directions = directions.T / (1 + (directions @ x_axis / loss_scale) ** 2) ** 2
        x_axis = normalize_vector(np.linalg.solve(weighted_directions @ directions + np.eye(3), x_axis))
    return x_axis


def _fit_manhattan_frame(axis: FloatArray, normals: FloatArray) -> FloatArray:
    """Return the frame with the z axis `axis` whose x and y axes are parallel to the most `normals`."""
    tangents = build_frame(axis, np.roll(axis, 1) * (1, -1, 1))[:2]
    # The fourth power of a complex number identifies directions that differ by quarter turns.
    phasors = (normals @ tangents.T @ (1, 1j)) ** 4
    phases = np.angle(phasors)
    kernel_weights = np.exp(100 * (np.cos(phases[:256, None] - phases) - 1)) * abs(phasors)
    angle = np.angle(kernel_weights[kernel_weights.sum(axis=1).argmax()] @ phasors) / 4
    return build_frame(axis, np.array([np.cos(angle), np.sin(angle)]) @ tangents)
