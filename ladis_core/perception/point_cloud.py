"""The input of the pose networks: oriented samples of a normalized mesh."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.errors import LadisError
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RayCaster
from ladis_core.geometry.visible_points import draw_visible_points

CLOUD_POINT_COUNT = 1024


def normalize_mesh(vertices: FloatArray, faces: IntArray) -> tuple[FloatArray, IntArray]:
    """Remove unreferenced `vertices`, center the bounding box and scale its longest side to 1."""
    return normalize_mesh_with_bounds(vertices, faces)[:2]


def normalize_mesh_with_bounds(vertices: FloatArray, faces: IntArray) -> tuple[FloatArray, IntArray, FloatArray, float]:
    """Return the result of `normalize_mesh`, then the original bounding box's (3,) center and longest side."""
    is_used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    columns = np.asarray(vertices, float).T.compress(is_used, axis=1)
    if not is_used.any() or not (size := np.ptp(columns, axis=1).max()):
        raise LadisError("The faces of this mesh have no area.")
    center = (columns.min(axis=1) + columns.max(axis=1)) / 2
    if not is_used.all():
        faces = (np.cumsum(is_used) - 1)[faces]
    return (columns.T - center) / size, faces, center, size


def sample_point_cloud(vertices: FloatArray, faces: IntArray, ray_caster: RayCaster | None = None) -> FloatArray:
    """Sample (CLOUD_POINT_COUNT, 6) visible points and outward normals of a normalized mesh, in random order."""
    visible = draw_visible_points(
        vertices, faces, ray_caster or RayCaster.from_mesh(vertices, faces), CLOUD_POINT_COUNT
    )
    # Both sides of a sheet are outside, so every second normal on a sheet is flipped.
    is_flipped = (visible.inward_distances == MAX_RAY_DISTANCE) & (np.arange(len(visible.points)) % 2 == 1)
    normals = np.where(is_flipped[:, None], -visible.normals, visible.normals)
    return np.resize(np.column_stack([visible.points, normals]), (CLOUD_POINT_COUNT, 6))
