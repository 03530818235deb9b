"""VN-PointNet, which regresses approximate up and front directions from a point cloud in any pose.

The names of submodules are keys in the weight files.
"""

import torch
from torch import Tensor, nn

from ladis_core.perception.vector_neurons import VNInvariant, VNLayerNorm, VNMeanPool, VNReLU

CHANNEL_COUNT = 32
INPUT_CHANNEL_COUNT = 5
_NEIGHBOR_COUNT = 6
_HEAD_HIDDEN_SIZE = 128


class VNPointNet(nn.Module):
    """A per-point perceptron followed by `OrientationHead`."""

    def __init__(self) -> None:
        super().__init__()
        self.point = nn.Sequential(VNReLU(INPUT_CHANNEL_COUNT, CHANNEL_COUNT), VNReLU(CHANNEL_COUNT, CHANNEL_COUNT))
        self.head = OrientationHead()

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (batch, n, 6) points and normals to (batch, 2, 3) up and front vectors, whose lengths are confidences."""
        return self.head(self.point(compute_input_vectors(clouds)))


class OrientationHead(nn.Module):
    """Pools the points twice, the second time with global context, and mixes the result with invariant weights."""

    def __init__(self) -> None:
        super().__init__()
        width = CHANNEL_COUNT
        self.pool = VNMeanPool()
        self.whole = nn.Sequential(VNLayerNorm(width), VNReLU(width, width // 2))
        self.point = nn.Sequential(VNReLU(width + width // 2, width), VNReLU(width, width))
        self.mix = nn.Sequential(VNLayerNorm(2 * width), VNReLU(2 * width, 2 * width), VNLayerNorm(2 * width))
        self.weigh = nn.Sequential(
            VNInvariant(2 * width),
            nn.Linear(6 * width, _HEAD_HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(_HEAD_HIDDEN_SIZE, 4 * width),
        )

    def forward(self, features: Tensor) -> Tensor:
        """Map (batch, n, 3, CHANNEL_COUNT) `features` to (batch, 2, 3) up and front vectors."""
        mean_features = self.pool(features)
        global_features = self.whole(mean_features)[:, None].expand(-1, features.shape[1], -1, -1)
        context_features = self.pool(self.point(torch.cat([features, global_features], dim=-1)))
        pooled_features = self.mix(torch.cat([mean_features, context_features], dim=-1))
        return self.weigh(pooled_features).unflatten(-1, (2, -1)) @ pooled_features.mT


def compute_input_vectors(clouds: Tensor) -> Tensor:
    """Map (batch, n, 6) points and normals to (batch, n, 3, INPUT_CHANNEL_COUNT) equivariant features.

    Products with the second moments of the points and of the normals relate each point to the principal axes.
    """
    points, normals = clouds.split(3, dim=-1)
    points = points - points.mean(1, keepdim=True)
    points = points * (points.square().sum(-1, keepdim=True).mean(1, keepdim=True) + 1e-12).rsqrt()
    point_moments, normal_moments = (3 * vectors.mT @ vectors / clouds.shape[1] for vectors in (points, normals))
    products = [points @ point_moments - points, points @ normal_moments - points, normals @ point_moments]
    return torch.stack([points, normals, *products], dim=-1)


def find_nearest_neighbors(features: Tensor) -> Tensor:
    """Return the (batch, n, 6) indices of the rows nearest to each row of (batch, n, d) `features`, itself included."""
    return torch.cdist(features.detach(), features.detach()).topk(_NEIGHBOR_COUNT, largest=False).indices
