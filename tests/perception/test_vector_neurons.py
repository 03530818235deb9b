"""Equivariance of the Vector Neurons layers and networks, and device independence of the pose networks."""

import pytest
import torch
from scipy.spatial.transform import Rotation

from ladis_core.evaluation.paper.vn_dgcnn import VNDGCNN, VNEdgeConv, VNMaxPool
from ladis_core.perception.orientation_networks import VNPointNet
from ladis_core.perception.pose_classifier import PoseClassifier
from ladis_core.perception.pose_estimator import PoseEstimator
from ladis_core.perception.vector_neurons import VNInvariant, VNLayerNorm, VNLinear, VNMeanPool, VNReLU
from ladis_core.training.pose import train_pose

ROTATION = torch.from_numpy(Rotation.from_rotvec([0.7, -1.9, 0.4]).as_matrix())


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(2, 20, 3, 8, dtype=torch.float64)


@pytest.mark.parametrize(
    ("module_class", "sizes"),
    [(VNLinear, (8, 5)), (VNReLU, (8, 5)), (VNMeanPool, ()), (VNMaxPool, (8,)), (VNLayerNorm, (8,))],
)
def test_layer_is_equivariant(features, module_class, sizes):
    layer = module_class(*sizes).double()
    torch.testing.assert_close(layer(ROTATION @ features), ROTATION @ layer(features))
    assert not torch.allclose(layer(ROTATION @ features), layer(features))


def test_edge_convolution_is_equivariant(features):
    layer = VNEdgeConv(8, 5).double()
    neighbor_indices = torch.randint(20, (2, 20, 4))
    torch.testing.assert_close(
        layer(ROTATION @ features, neighbor_indices), ROTATION @ layer(features, neighbor_indices)
    )
    torch.testing.assert_close(layer(features[1:], neighbor_indices[1:]), layer(features, neighbor_indices)[1:])


def test_invariant_layer_ignores_only_rotation(features):
    layer = VNInvariant(8).double()
    torch.testing.assert_close(layer(ROTATION @ features), layer(features))
    assert not torch.allclose(layer(features * features.new_tensor([[2], [1], [1]])), layer(features))


def test_relu_projects_to_half_space(features):
    layer = VNReLU(8, 5).double()
    before, after = ((vectors * layer.k(features)).sum(-2) for vectors in (layer.q(features), layer(features)))
    assert (before < -0.1).any()
    torch.testing.assert_close(after, before.relu(), atol=1e-3, rtol=0)


def test_max_pool_selects_an_input(features):
    assert (VNMaxPool(8).double()(features)[:, None] == features).all(2).any(1).all()


@pytest.mark.parametrize("module_class", [VNPointNet, VNDGCNN])
def test_network_is_equivariant_and_invariant_to_translation_scale_and_order(module_class):
    torch.manual_seed(0)
    network = module_class().double()
    points, normals = torch.randn(2, 2, 40, 3, dtype=torch.float64)
    transformed_cloud = torch.cat([7 * points @ ROTATION.T + 3, normals @ ROTATION.T], dim=-1)[:, torch.randperm(40)]
    torch.testing.assert_close(network(transformed_cloud), network(torch.cat([points, normals], dim=-1)) @ ROTATION.T)


@pytest.mark.parametrize(("module_class", "shape"), [(VNPointNet, (2, 3)), (VNDGCNN, (2, 3)), (PoseClassifier, (4,))])
def test_network_runs_on_meta_device(module_class, shape):
    network = module_class().to("meta")
    output = network(torch.empty(5, 64, 6, device="meta"))
    output = output[0] if module_class is PoseClassifier else output
    output.sum().backward()
    assert output.shape == (5, *shape)
    assert next(network.parameters()).grad.is_meta


def test_training_is_deterministic_and_loadable(tmp_path):
    for run in "ab":
        train_pose(tmp_path / run, tmp_path / run / "work", torch.device("cpu"), scale=2e-4)
    first, second = (PoseEstimator(tmp_path / run) for run in "ab")
    torch.testing.assert_close(first.orientation_network.state_dict(), second.orientation_network.state_dict())
    torch.testing.assert_close(first.pose_classifier.state_dict(), second.pose_classifier.state_dict())
