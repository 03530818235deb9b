"""Finds the members that a horizontal plane intersects."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.mesh_operations.submesh import EDGE_CORNERS, Submesh, find_coincident_vertices
from ladis_core.geometry.connectivity import label_connected_components

_PLANE_TOLERANCE = 3e-4
_MERGE_DISTANCE = 0.008  # closer contours belong to one member


def find_cross_sections(vertices: FloatArray, faces: IntArray, height: float) -> tuple[FloatArray, FloatArray]:
    """Return the (k, 3) centers and (k, 2) half extents of the members that the plane z = `height` intersects."""
    boxes = _compute_group_bounds(*find_contours(vertices, faces, height))
    minima, maxima = boxes.swapaxes(0, 1)
    is_close = (minima[:, None] < maxima + _MERGE_DISTANCE) & (maxima[:, None] > minima - _MERGE_DISTANCE)
    rows, columns = np.nonzero(is_close.all(axis=2))
    minima, maxima = _compute_group_bounds(boxes, label_connected_components(rows, columns, len(boxes))).swapaxes(0, 1)
    return np.column_stack([(minima + maxima) / 2, np.full(len(minima), height)]), (maxima - minima) / 2


def find_contours(vertices: FloatArray, faces: IntArray, height: float) -> tuple[FloatArray, IntArray]:
    """Return the (k, 2, 2) segments in which the plane z = `height` cuts the mesh, and the (k,) contour of each."""
    heights = vertices[faces.T, 2] - height
    is_near = (heights.min(axis=0) < _PLANE_TOLERANCE) & (heights.max(axis=0) > -_PLANE_TOLERANCE)
    mesh = Submesh.from_mesh(vertices, faces).select_faces(is_near).slice_at_height(height)
    is_on_plane = np.abs(mesh.vertices[:, 2] - height) < _PLANE_TOLERANCE
    edges = find_coincident_vertices(mesh.vertices)[mesh.faces][:, EDGE_CORNERS].reshape(-1, 2)
    edges = edges[is_on_plane[edges].all(axis=1)]
    return mesh.vertices[edges, :2], label_connected_components(edges[:, 0], edges[:, 1], len(mesh.vertices))[
        edges[:, 0]
    ]


def _compute_group_bounds(point_pairs: FloatArray, labels: IntArray) -> FloatArray:
    """Return the (k, 2, 2) minimum and maximum of the (n, 2, 2) `point_pairs` for each distinct value of `labels`."""
    groups = (point_pairs[labels == label].reshape(-1, 2) for label in np.unique(labels))
    return np.array([(points.min(axis=0), points.max(axis=0)) for points in groups]).reshape(-1, 2, 2)
