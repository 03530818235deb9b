"""Rejects inputs that are not seats. A mesh is tested after completion, because the pose estimator needs it whole."""

import numpy as np

from ladis_core.assembly.completion.fill_state import FillState, MeshFillState
from ladis_core.assembly.completion.models import CompletionModels
from ladis_core.assembly.completion.part_boxes import compute_part_type_mask
from ladis_core.assembly.completion.structure_inference import PartConfiguration
from ladis_core.errors import LadisError
from ladis_core.geometry.pose import CANONICAL_AXES
from ladis_core.perception.pose_estimator import MIN_SEAT_PROBABILITY

_MIN_THICKNESS = 0.01  # the standard deviation of the samples along their thinnest principal axis
_MIN_POSE_LOGIT = -7  # of `PartialPoseNetwork`, for a point cloud


def validate_completed_seat(models: CompletionModels, state: FillState, structure: PartConfiguration) -> None:
    """Raise `LadisError` unless the completed `state`, whose input has `structure`, is a seat."""
    if not _is_seat(models, state, structure):
        raise LadisError(
            "This does not look like a seat or part of one. If it is, state `up` and `front`, or enable `any_shape`."
        )


def _is_seat(models: CompletionModels, state: FillState, structure: PartConfiguration) -> bool:
    shape = state.partial_shape
    has_seat_samples = structure.sample_counts @ compute_part_type_mask("seat") > 0
    if not (has_seat_samples and np.linalg.eigvalsh(np.cov(shape.points.T))[0] > _MIN_THICKNESS**2):
        return False
    if isinstance(state, MeshFillState):
        mesh = state.welded_mesh
        estimate = models.pose_estimator.estimate_pose(mesh.vertices, mesh.faces, CANONICAL_AXES[2], -CANONICAL_AXES[1])
        return estimate.seat_probability >= MIN_SEAT_PROBABILITY
    (pose_logit,), _, _ = models.shape_model.predict_pose(shape.samples, CANONICAL_AXES[None])
    return pose_logit > _MIN_POSE_LOGIT
