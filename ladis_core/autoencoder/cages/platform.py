"""The platform cage: the horizontal slab from which the other cages are measured, and which may tilt."""

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.cages.parameters import CageParameters, Coordinates, Estimates
from ladis_core.geometry.regression import fit_robust_regression

_MIN_SAMPLE_COUNT = 9
_MIN_THICKNESS = 0.004
_MIN_HALF_SIZE = 0.02
_TILT_RANGE = (-0.2, 0.35)


def estimate_tilt(points: FloatArray, normals: FloatArray) -> float:
    """Estimate -dz/dy of the top surface, from the reference slot's (n, 3) `points` and `normals`."""
    top = points[normals[:, 2] > 0.7]
    if len(top) < _MIN_SAMPLE_COUNT:
        return 0.0
    return float(np.clip(-fit_robust_regression(top[:, 2], top[:, 1], top[:, 0] ** 2)[1], *_TILT_RANGE))


def estimate_parameters(reference_points: FloatArray, cage_points: FloatArray) -> Estimates:
    """Estimate the platform's size and height.

    Args:
        reference_points: (n, 3) samples of the reference slot, with the tilt removed.
        cage_points: (m, 3) samples of every slot in the cage, likewise.
    """
    width, depth = np.maximum(np.quantile(np.abs(reference_points[:, :2]), 0.98, axis=0), _MIN_HALF_SIZE)
    underside = max(np.quantile(cage_points[:, 2], 0.02), _MIN_THICKNESS)
    thickness = max(np.quantile(reference_points[:, 2], 0.98) - underside, _MIN_THICKNESS)
    return {
        "platform.width": width,
        "platform.depth": depth,
        "platform.thickness": thickness,
        "support.length": underside,
    }


def apply_transform(cage: CageParameters, x: Tensor, y: Tensor, z: Tensor, is_tilted: Tensor) -> Coordinates:
    """Tilt the points where `is_tilted`. Below the platform the displacement decays linearly to 0 at the floor."""
    return x, y, z - _compute_drop(cage, y, is_tilted) * (z / cage.platform_top).clamp(0, 1)


def invert_transform(cage: CageParameters, x: Tensor, y: Tensor, z: Tensor, is_tilted: Tensor) -> Coordinates:
    """Invert `apply_transform`."""
    drop = _compute_drop(cage, y, is_tilted)
    return x, y, z + drop * (z / (cage.platform_top - drop)).clamp(0, 1)


def _compute_drop(cage: CageParameters, y: Tensor, is_tilted: Tensor) -> Tensor:
    return (cage["platform.tilt"] * y * is_tilted).minimum(0.8 * cage.platform_top)
