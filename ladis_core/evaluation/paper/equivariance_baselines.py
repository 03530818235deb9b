"""The networks that are compared with the Tensor Field Network. All have the same input vectors at each point."""

import torch
from torch import Tensor, nn

from ladis_core.perception.orientation_networks import INPUT_CHANNEL_COUNT, compute_input_vectors
from ladis_core.perception.vector_neurons import VNLayerNorm, VNLinear, VNReLU

_HIDDEN_SIZE = 64
_VECTOR_CHANNEL_COUNT = 32
_FRAME_VECTOR_COUNT = 4


class PointNetBaseline(nn.Module):
    """A PointNet without equivariance, which must learn rotations from augmented examples."""

    def __init__(self, label_count: int = 0) -> None:
        super().__init__()
        self.label_count = label_count
        self.first = _create_mlp(3 * INPUT_CHANNEL_COUNT)
        self.whole = _create_mlp(_HIDDEN_SIZE)
        self.second = _create_mlp(2 * _HIDDEN_SIZE)
        head_size = _HIDDEN_SIZE if label_count else 4 * _HIDDEN_SIZE
        self.head = nn.Sequential(
            nn.LayerNorm(_HIDDEN_SIZE), _create_mlp(_HIDDEN_SIZE, head_size), nn.Linear(head_size, label_count or 6)
        )

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (batch, n, 6) `clouds` to (batch, n, label_count) logits, or else to (batch, 2, 3) up and front."""
        features = self.first(compute_input_vectors(clouds).flatten(2))
        global_features = self.whole(features.amax(1, keepdim=True)).expand_as(features)
        features = self.second(torch.cat([features, global_features], dim=-1))
        return self.head(features) if self.label_count else self.head(features.amax(1)).unflatten(-1, (2, 3))


class VNSegmenter(nn.Module):
    """A rotation-invariant segmenter, which projects each point's vectors onto an equivariant global frame."""

    def __init__(self, label_count: int) -> None:
        super().__init__()
        channels = _VECTOR_CHANNEL_COUNT
        self.point = nn.Sequential(VNReLU(INPUT_CHANNEL_COUNT, channels), VNReLU(channels, channels))
        self.frame = nn.Sequential(
            VNLayerNorm(channels),
            VNReLU(channels, channels),
            VNLayerNorm(channels),
            VNLinear(channels, _FRAME_VECTOR_COUNT),
        )
        self.first = _create_mlp(_FRAME_VECTOR_COUNT * INPUT_CHANNEL_COUNT)
        self.whole = _create_mlp(_HIDDEN_SIZE)
        self.second = _create_mlp(2 * _HIDDEN_SIZE)
        self.head = nn.Linear(_HIDDEN_SIZE, label_count)

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (batch, n, 6) points and normals to (batch, n, label_count) logits."""
        vectors = compute_input_vectors(clouds)
        frame = self.frame(self.point(vectors).mean(1, keepdim=True))
        features = self.first((frame.mT @ vectors).flatten(2))
        global_features = self.whole(nn.functional.layer_norm(features.mean(1, keepdim=True), (_HIDDEN_SIZE,)))
        return self.head(self.second(torch.cat([features, global_features.expand_as(features)], dim=-1)))


def _create_mlp(input_size: int, width: int = _HIDDEN_SIZE) -> nn.Module:
    return nn.Sequential(nn.Linear(input_size, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
