"""The networks that completion uses."""

from typing import NamedTuple

from ladis_core.assembly.completion.shape_model import ShapeModel
from ladis_core.perception.pose_estimator import PoseEstimator


class CompletionModels(NamedTuple):
    """The estimator for complete shapes, and the model of partial ones."""

    pose_estimator: PoseEstimator
    shape_model: ShapeModel
