"""The radial cage: a central column with a disc or evenly spaced spokes, sized independently of the platform."""

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.autoencoder.cages.parameters import CageParameters, Estimates

_SPOKE_COUNTS = np.arange(3, 7)
_MIN_SPREAD = 0.02


def estimate_parameters(points: FloatArray, is_hub: BoolArray) -> Estimates:
    """Estimate the hub's position, the radius, and the count and phase of the spokes.

    Args:
        points: (n, 3) samples of the cage's slots.
        is_hub: (n,) mask of those on the central column.
    """
    hub = np.quantile(points[is_hub if is_hub.any() else ~is_hub, 1], [0.05, 0.95]).mean()
    offsets = points[:, 1] - hub + 1j * points[:, 0]
    harmonics = (np.abs(offsets) * np.exp(1j * _SPOKE_COUNTS[:, None] * np.angle(offsets))).sum(axis=1)
    # The exponent favors the fundamental, since three spokes also excite the sixth harmonic.
    best_index = (np.abs(harmonics) / _SPOKE_COUNTS**0.1).argmax()
    return {
        "radial.hub": hub,
        "radial.spread": max(np.quantile(np.abs(offsets), 0.9), _MIN_SPREAD),
        "radial.spokes": _SPOKE_COUNTS[best_index],
        "radial.phase": np.angle(harmonics[best_index]) / _SPOKE_COUNTS[best_index],
    }


def find_nearest_spoke(cage: CageParameters, x: Tensor, y: Tensor) -> Tensor:
    """Return the angle in radians, from +y toward +x, of the spoke nearest to each point."""
    sector = 2 * torch.pi / cage["radial.spokes"].round().clamp_min(1)
    return ((x.atan2(y) - cage["radial.phase"]) / sector).round() * sector + cage["radial.phase"]
