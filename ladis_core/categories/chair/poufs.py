"""Geometric recognition of a legless pouf, which the seat classifier cannot distinguish from a crate."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.ray_casting import RayCaster

MIN_HEIGHT = 0.3  # relative to the longer horizontal side; a mattress is lower
MAX_HEIGHT = 1.6  # relative to the shorter horizontal side
MAX_SIDE_DEPTH = 0.25  # from the bounding box to the surface, relative to the box's extent
MAX_TOP_DEPTH = 0.14  # relative to the shorter horizontal side; a sphere has 0.18
MAX_ASYMMETRY = 0.015  # between opposite side_depths, likewise; drawers and handles exceed it
_GRID_SIZE = 13
_RAY_CLEARANCE = 0.1  # from the bounding box to the ray origins, relative to the box's extent
_RAY_GRID = np.stack(np.meshgrid(*2 * [np.linspace(-0.27, 0.27, _GRID_SIZE)]), axis=-1).reshape(-1, 2)


def is_pouf(vertices: FloatArray, ray_caster: RayCaster, axes: FloatArray) -> bool:
    """Test for a solid block or drum with a seat's proportions, a level top and matching opposite side_depths.

    Args:
        vertices: (n, 3) vertices of the object.
        ray_caster: Ray caster of the object, in the frame of `vertices`.
        axes: (3, 3) candidate x, y and up axes, as rows.
    """
    coordinates = axes @ vertices.T
    center = (coordinates.min(axis=1) + coordinates.max(axis=1)) / 2
    extents = np.ptp(coordinates, axis=1)
    width, length = np.sort(extents[:2])
    if not MIN_HEIGHT * length < extents[2] < MAX_HEIGHT * width:
        return False

    def measure_depths(axis: int, sign: int) -> FloatArray:
        origins = np.insert(_RAY_GRID, axis, sign * (0.5 + _RAY_CLEARANCE), axis=1) * extents + center
        directions = np.broadcast_to(-sign * extents[axis] * axes[axis], origins.shape)
        return ray_caster.compute_hit_distances(origins @ axes, directions) - _RAY_CLEARANCE

    if measure_depths(2, 1).max() * extents[2] > MAX_TOP_DEPTH * width:
        return False
    side_depths = np.array([[measure_depths(axis, sign) for sign in (1, -1)] for axis in (0, 1)])
    asymmetry = np.quantile(np.abs(side_depths[:, 0] - side_depths[:, 1]), 0.98, axis=1).max()
    # Sculpted fabric is irregular on every side, and a cabinet on its front only.
    irregularity = np.abs(side_depths - side_depths[..., ::-1]).mean(axis=2).min()
    return bool(side_depths.max() < MAX_SIDE_DEPTH and asymmetry < MAX_ASYMMETRY + 4 * irregularity)
