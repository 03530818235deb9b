"""The side panel cage: a mirrored pair that rises from the platform's sides. Heights are relative to its top."""

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.cages.parameters import CageParameters, Coordinates, Estimates
from ladis_core.autoencoder.cages.skyline import compute_skyline
from ladis_core.geometry.regression import fit_robust_regression

_RIGID_HEIGHT = 0.75  # above this fraction of the height, the slope displaces all points equally
_MIN_HEIGHT = 0.03
_MAX_SPREAD = 0.05


def estimate_parameters(points: FloatArray, estimates: Estimates) -> Estimates:
    """Estimate the height, slope and outward lean from (n, 3) `points` and the platform's `estimates`."""
    depth = estimates["platform.depth"]
    distances, skyline = compute_skyline(depth - points[:, 1], points[:, 2])
    height = max(np.quantile(points[:, 2], 0.95), _MIN_HEIGHT)
    slope = np.clip(-fit_robust_regression(skyline, distances)[1], -0.1 * height / depth, 0.2 * height / depth)
    height = max(np.quantile(points[:, 2] + slope * (depth - points[:, 1]), 0.95), _MIN_HEIGHT)
    spread = fit_robust_regression(np.abs(points[:, 0]), np.clip(points[:, 2] / height, 0, 1))[1]
    return {
        "side_panel.height": height,
        "side_panel.slope": 2 * depth * slope,
        "side_panel.spread": np.clip(spread, -_MAX_SPREAD, _MAX_SPREAD),
    }


def apply_transform(cage: CageParameters, x: Tensor, y: Tensor, height: Tensor) -> Coordinates:
    """Lean the panels outward, and lower their tops toward the front."""
    fraction = (height / (_RIGID_HEIGHT * cage["side_panel.height"])).clamp(0, 1)
    return x + x.sign() * _compute_spread(cage, height), y, height - fraction * _compute_drop(cage, y)


def invert_transform(cage: CageParameters, x: Tensor, y: Tensor, height: Tensor) -> Coordinates:
    """Invert `apply_transform`."""
    drop = _compute_drop(cage, y)
    height = height + drop * (height / (_RIGID_HEIGHT * cage["side_panel.height"] - drop)).clamp(0, 1)
    return x - x.sign() * _compute_spread(cage, height), y, height


def _compute_spread(cage: CageParameters, height: Tensor) -> Tensor:
    return cage["side_panel.spread"] * (height / cage["side_panel.height"]).clamp(0, 1.3)


def _compute_drop(cage: CageParameters, y: Tensor) -> Tensor:
    """The slope is the total drop over the platform's depth, so that a deeper platform lowers no panel."""
    drop = cage["side_panel.slope"] * (1 - y / cage["platform.depth"]) / 2
    return drop.minimum(0.85 * _RIGID_HEIGHT * cage["side_panel.height"])
