"""The centerline and cross-section of a mirrored pair of upright members, from samples of their sides."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.regression import fit_reweighted_least_squares

_POINT_WEIGHT = 0.05


def mirror_to_positive_x(vectors: FloatArray, points: FloatArray) -> FloatArray:
    """Negate the x component of the (n, 3) `vectors` whose `points` have x < 0."""
    return np.where(points[:, :1] < 0, vectors * (-1, 1, 1), vectors)


def fit_centerline(medial_points: FloatArray, normals: FloatArray, basis_values: FloatArray) -> FloatArray:
    """Fit a centerline by robust point-to-plane regression.

    A sample constrains the line only along its normal. A weak point-to-point term covers members that are sheets.

    Args:
        medial_points: (n, 3) midpoints of the material, mirrored to positive x.
        normals: (n, 3) sample normals, mirrored likewise.
        basis_values: (n, k) basis functions evaluated at each sample.

    Returns:
        (k, 2) coefficients of the basis functions for x and y.
    """
    directions = np.concatenate([normals[:, :2], np.repeat(_POINT_WEIGHT * np.eye(2), len(basis_values), axis=0)])
    design = (np.tile(basis_values, (3, 1))[:, :, None] * directions[:, None]).reshape(len(directions), -1)
    values = (np.tile(medial_points[:, :2], (3, 1)) * directions).sum(axis=1)
    return fit_reweighted_least_squares(design, values, np.full(design.shape[1], 1e-9)).reshape(-1, 2)


def compute_squareness(normals: FloatArray) -> complex:
    """Compute the fourth circular moment of the xy components of (n, 3) `normals`, mirrored to positive x.

    Its magnitude is 1 for a square cross-section and 0 for a round one. Its phase is four times the square's rotation.
    """
    planar_normals = normals[:, 0] + 1j * normals[:, 1]
    return complex((planar_normals**4).sum() / ((np.abs(planar_normals) ** 4).sum() + 1e-9))
