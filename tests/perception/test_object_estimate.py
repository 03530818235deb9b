"""The up direction of furniture other than seats, in poses that no coordinate axis reveals."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ladis_core.categories.unlabeled_builder import UnlabeledMeshBuilder
from ladis_core.perception.normalized_mesh import NormalizedMesh
from ladis_core.perception.object_estimate import ObjectEstimate
from ladis_core.perception.pose_estimator import Z_UP, PoseEstimator
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

# The centers and half sizes of boxes. The wardrobe's knobs resemble those of two drawers when it lies on its side.
WARDROBE = [
    ((0, 0, 0.85), (0.5, 0.25, 0.85)),
    *(((x, -0.258, 0.89), (0.247, 0.008, 0.8)) for x in (-0.25, 0.25)),
    *(((x, -0.28, 0.85), (0.015, 0.015, 0.015)) for x in (-0.05, 0.05)),
]
# The largest facet of the bed's convex hull is tilted, since it runs from the pillow to the foot end.
BED = [
    ((0, 0, 0.2), (0.7, 0.95, 0.08)),
    ((0, 0, 0.36), (0.69, 0.94, 0.08)),
    ((0, 0.75, 0.48), (0.65, 0.17, 0.04)),
    *(((x, y, 0.06), (0.03, 0.03, 0.06)) for x in (-0.5, 0.5) for y in (-0.75, 0.75)),
]


@pytest.mark.parametrize("rotation", Rotation.random(3, 0).as_matrix())
@pytest.mark.parametrize(("category_name", "boxes"), [("storage", WARDROBE), ("bed", BED)])
def test_estimates_up_direction_of_rotated_furniture(category_name, boxes, rotation):
    builder = UnlabeledMeshBuilder()
    for center, half_size in boxes:
        builder.add_box(center, half_size)
    vertices, faces = builder.build_mesh()
    mesh = NormalizedMesh(vertices @ rotation.T, faces)
    estimate = ObjectEstimate(PoseEstimator(DEFAULT_WEIGHTS_DIRECTORY), mesh, None, None, np.array(Z_UP))
    np.testing.assert_allclose(estimate.find_axes(category_name)[2], rotation[:, 2], atol=0.01)
