"""A perspective camera that frames a box. The box is centered on the origin, with Z up and a diagonal of 1."""

from itertools import product

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.files.mesh_data import MeshData
from ladis_core.geometry.vectors import normalize_vectors

_CAMERA_DISTANCE = 3.2  # It gives a narrow field of view, in which parallel edges barely converge.
_FRAME_MARGIN = 1.1


def compute_bounds(surface: MeshData, axes: FloatArray) -> FloatArray:
    """Compute the (2, 3) minimum and maximum of the faces of `surface` along the rows of (3, 3) `axes`."""
    coordinates = surface.vertices[np.unique(surface.faces)] @ np.transpose(axes)
    return np.array([coordinates.min(axis=0), coordinates.max(axis=0)])


def compute_view_direction(azimuth: float, elevation: float) -> FloatArray:
    """Compute the (3,) unit vector at `azimuth` degrees from -Y toward +X, and `elevation` degrees toward +Z."""
    phi, theta = np.radians([azimuth, elevation])
    return np.array([np.sin(phi) * np.cos(theta), -np.cos(phi) * np.cos(theta), np.sin(theta)])


def compute_camera_rays(
    extents: FloatArray, view_direction: FloatArray, width: int, height: int
) -> tuple[FloatArray, FloatArray]:
    """Compute the primary rays of an image that frames the box.

    Args:
        extents: (3,) side lengths of the box.
        view_direction: (3,) unit vector from the origin toward the camera.
        width: The image width in pixels.
        height: The image height in pixels.

    Returns:
        The (3,) camera position, and (height * width, 3) unit directions in row-major order from the top.
    """
    right = normalize_vectors(np.cross([0, 0, 1], view_direction))
    basis = np.array([right, np.cross(view_direction, right), -view_direction])
    camera_position = _CAMERA_DISTANCE * view_direction
    box_corners = (np.array(list(product((-0.5, 0.5), repeat=3))) * extents - camera_position) @ basis.T
    projected_corners = box_corners[:, :2] / box_corners[:, 2:]
    center = (projected_corners.min(axis=0) + projected_corners.max(axis=0)) / 2
    pixel_size = _FRAME_MARGIN * (np.ptp(projected_corners, axis=0) / (width, height)).max()
    x = center[0] + pixel_size * (np.arange(width) - (width - 1) / 2)
    y = center[1] - pixel_size * (np.arange(height) - (height - 1) / 2)
    directions = x[None, :, None] * basis[0] + y[:, None, None] * basis[1] + basis[2]
    return camera_position, normalize_vectors(directions.reshape(-1, 3)).astype(np.float32)
