"""VN-DGCNN and the Vector Neurons layers that only the experiments use."""

import torch
from torch import Tensor, nn

from ladis_core.perception.orientation_networks import (
    CHANNEL_COUNT,
    INPUT_CHANNEL_COUNT,
    OrientationHead,
    compute_input_vectors,
    find_nearest_neighbors,
)
from ladis_core.perception.vector_neurons import VNLinear, VNMeanPool, VNReLU, compute_channel_dots


class VNMaxPool(nn.Module):
    """Selects in each channel the vector with the largest component along a learned direction."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.direction = VNLinear(channel_count, channel_count)

    def forward(self, features: Tensor) -> Tensor:
        """Map (..., n, 3, channel_count) `features` to (..., 3, channel_count)."""
        indices = compute_channel_dots(features, self.direction(features)).argmax(-3, keepdim=True)
        return features.take_along_dim(indices, -3).squeeze(-3)


class VNEdgeConv(nn.Module):
    """V'ₙ is the mean over the neighbors m of VN-ReLU(Θ (Vₘ - Vₙ) + Φ Vₙ)."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.edge = VNReLU(2 * in_channels, out_channels)
        self.pool = VNMeanPool()

    def forward(self, features: Tensor, neighbor_indices: Tensor) -> Tensor:
        """Convolve (batch, n, 3, in_channels) `features` over the graph of (batch, n, k) `neighbor_indices`."""
        batch_offsets = features.shape[1] * torch.arange(len(features), device=features.device)[:, None, None]
        flat_indices = (neighbor_indices + batch_offsets).flatten()
        neighbors = features.flatten(0, 1).index_select(0, flat_indices).unflatten(0, neighbor_indices.shape)
        centers = features[:, :, None].expand_as(neighbors)
        return self.pool(self.edge(torch.cat([neighbors - centers, centers], dim=-1)))


class VNDGCNN(nn.Module):
    """Edge convolutions over neighbors in space and then in feature space, followed by `OrientationHead`."""

    def __init__(self) -> None:
        super().__init__()
        self.near = VNEdgeConv(INPUT_CHANNEL_COUNT, CHANNEL_COUNT // 2)
        self.alike = VNEdgeConv(CHANNEL_COUNT // 2, CHANNEL_COUNT // 2)
        self.head = OrientationHead()

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (batch, n, 6) points and normals to (batch, 2, 3) up and front vectors."""
        spatial_features = self.near(compute_input_vectors(clouds), find_nearest_neighbors(clouds[..., :3]))
        semantic_features = self.alike(spatial_features, find_nearest_neighbors(spatial_features.flatten(2)))
        return self.head(torch.cat([spatial_features, semantic_features], dim=-1))
