"""Vector Neurons (Deng et al., 2021): rotation-equivariant layers.

A feature tensor is (..., 3, channel_count). Each channel is a vector, and a rotation acts on the axis of length 3.
"""

import torch
from torch import Tensor, nn

_EPSILON = 1e-6


class VNLinear(nn.Linear):
    """V' = W V. There is no bias, which would break equivariance."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, bias=False)


class VNReLU(nn.Module):
    """Projects a learned vector q onto the half-space <q, k> ≥ 0 of a learned direction k."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.q = VNLinear(in_channels, out_channels)
        self.k = VNLinear(in_channels, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        """Map (..., 3, in_channels) `features` to (..., 3, out_channels)."""
        q = self.q(features)
        k = self.k(features)
        return q - k * (compute_channel_dots(q, k).clamp_max(0) / (compute_channel_dots(k, k) + _EPSILON))


class VNMeanPool(nn.Module):
    """The mean over points."""

    def forward(self, features: Tensor) -> Tensor:
        """Map (..., n, 3, channel_count) `features` to (..., 3, channel_count)."""
        return features.mean(-3)


class VNLayerNorm(nn.Module):
    """RMS normalization of the vectors' lengths. Their directions are unchanged."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(channel_count))

    def forward(self, features: Tensor) -> Tensor:
        """Normalize (..., 3, channel_count) `features` over the channels."""
        mean_squares = compute_channel_dots(features, features).mean(-1, keepdim=True)
        return features * (self.gain * (mean_squares + _EPSILON).rsqrt())


class VNInvariant(nn.Module):
    """Expresses the features in a learned equivariant frame, which makes them rotation-invariant."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.frame = VNLinear(channel_count, 3)

    def forward(self, features: Tensor) -> Tensor:
        """Map (..., 3, channel_count) `features` to (..., 3 * channel_count) scalars."""
        return (self.frame(features).mT @ features).flatten(-2)


def compute_channel_dots(first: Tensor, second: Tensor) -> Tensor:
    """Compute the (..., 1, channel_count) dot products of the vectors in `first` and `second`."""
    return (first * second).sum(-2, keepdim=True)
