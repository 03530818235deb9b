"""The orientation of a chair that may lack whole parts, which the pose estimator was not trained on."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.library.retrieval_model import OUTLIER_CLASS, RetrievalModel
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.files import Document
from ladis_core.geometry.directions import CUBE_ROTATIONS
from ladis_core.geometry.pose import parse_direction
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception.point_cloud import normalize_mesh
from ladis_core.perception.pose_estimator import PoseEstimator

_MIN_PARALLEL_COSINE = 0.999
_SAMPLE_COUNT = 1024
# Terms of the log prior of a frame.
_DEFAULT_UP_WEIGHT = 2
_DEFAULT_FRONT_WEIGHT = 1
_ESTIMATOR_WEIGHT = 2


def estimate_query_axes(
    pose_estimator: PoseEstimator, model: RetrievalModel, document: Document, constraints: InputConstraints
) -> tuple[FloatArray, FloatArray]:
    """Find the frame that maximizes the log prior plus log(1 - P(outlier)).

    The candidates are the 24 cube rotations of the estimated axes and of the file's axes.

    Args:
        pose_estimator: Gives the estimated axes.
        model: Gives P(outlier).
        document: The input mesh.
        constraints: The faces to use, and the up and front that the frame must have if they are given.

    Returns:
        The (3, 3) axes as rows, and the (n, 7) sample features of the normalized mesh in that frame.
    """
    mesh = normalize_mesh(document.surface.vertices, document.surface.faces[constraints.face_indices])
    default_up = parse_direction(document.format.up)
    default_front = parse_direction(document.format.front)
    estimate = pose_estimator.estimate_pose(*mesh, constraints.up, constraints.front, (default_up, default_front))
    frames = np.concatenate([CUBE_ROTATIONS @ estimate.axes, CUBE_ROTATIONS])
    up_vectors = frames[:, 2]
    front_vectors = -frames[:, 1]
    log_priors = (
        _DEFAULT_UP_WEIGHT * (up_vectors @ default_up > _MIN_PARALLEL_COSINE)
        + _DEFAULT_FRONT_WEIGHT * (front_vectors @ default_front > _MIN_PARALLEL_COSINE)
        + _ESTIMATOR_WEIGHT * estimate.seat_probability * np.isclose(frames, estimate.axes).all(axis=(1, 2))
    )
    is_allowed = np.ones(len(frames), bool)
    for required_direction, directions in ((constraints.up, up_vectors), (constraints.front, front_vectors)):
        if required_direction is not None:
            is_allowed &= directions @ required_direction > 1 - 1e-6

    samples = extract_sample_features(sample_surface(*mesh, _SAMPLE_COUNT))
    best_axes = frames[0]
    best_score = -np.inf
    for index in sorted(np.flatnonzero(is_allowed), key=lambda index: -log_priors[index]):
        if log_priors[index] <= best_score:  # The log likelihood is at most about 0, so no later frame scores higher.
            break
        outlier_probability = model.classify_completeness(_rotate_samples(samples, frames[index]))[OUTLIER_CLASS]
        score = log_priors[index] + np.log(1.001 - outlier_probability)
        if score > best_score:
            best_axes = frames[index]
            best_score = score
    return best_axes, _rotate_samples(samples, best_axes)


def _rotate_samples(samples: FloatArray, axes: FloatArray) -> FloatArray:
    """Express `samples` in the frame `axes`, centered on their bounding box."""
    points = samples[:, :3] @ axes.T
    center = (points.min(0) + points.max(0)) / 2
    return np.column_stack([points - center, samples[:, 3:6] @ axes.T, samples[:, 6]])
