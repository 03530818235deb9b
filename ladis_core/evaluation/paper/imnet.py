"""The decoder of IM-NET (Chen and Zhang 2019), which the paper uses. It is the baseline for speed and locality."""

from itertools import pairwise

import torch
from torch import Tensor, nn

LAYER_WIDTHS = (256 + 3, 1024, 1024, 1024, 512, 256, 128, 1)  # The input is a latent and a point.
NEGATIVE_SLOPE = 0.02


class ImNetDecoder(nn.Module):
    """An occupancy MLP whose hidden layers have `width_factor` times their published width."""

    def __init__(self, width_factor: float = 1.0) -> None:
        super().__init__()
        widths = (*(max(4, round(width_factor * width)) for width in LAYER_WIDTHS[1:-1]), 1)
        layers = [layer for shape in pairwise(widths) for layer in (nn.LeakyReLU(NEGATIVE_SLOPE), nn.Linear(*shape))]
        self.first = nn.Linear(LAYER_WIDTHS[0], widths[0])
        self.rest = nn.Sequential(*layers)

    def forward(self, latent: Tensor, points: Tensor) -> Tensor:
        """Return the (n,) occupancies of one (256,) `latent` at (n, 3) `points`."""
        inputs = torch.cat([latent.expand(len(points), -1), points], dim=-1)
        return self.rest(self.first(inputs))[:, 0].sigmoid()
