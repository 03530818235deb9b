"""Compares two surfaces that need not have the same topology."""

from typing import Any

import numpy as np
from mathutils.bvhtree import BVHTree

from ..scene import arrays
from ..scene.arrays import Array

SAMPLE_COUNT = 1000


def get_triangles(mesh: Any, matrix: Array) -> Array:
    """Returns the (n, 3, 3) triangles of `mesh`, transformed by the (4, 4) `matrix`."""
    if not mesh.polygons:
        return np.zeros((0, 3, 3))
    faces = arrays.read_corner_vertices(mesh)[arrays.read_triangle_corners(mesh)]
    return arrays.transform_points(matrix, arrays.read_positions(mesh))[faces]


def is_on_surface(triangles: Array, surface: Array, tolerance: float) -> bool:
    """Returns whether sampled centroids of (n, 3, 3) `triangles` are within `tolerance` of (m, 3, 3) `surface`.

    New faces and instances come last in a mesh, so the last `SAMPLE_COUNT` triangles are always tested.
    """
    faces = np.arange(3 * len(surface)).reshape(-1, 3)
    tree: Any = BVHTree.FromPolygons(surface.reshape(-1, 3).tolist(), faces.tolist())
    samples = np.concatenate([triangles[:: 1 + len(triangles) // SAMPLE_COUNT], triangles[-SAMPLE_COUNT:]])
    centroids = samples.mean(axis=1)
    return all(tree.find_nearest(point, tolerance)[0] is not None for point in centroids.tolist())
