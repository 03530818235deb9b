"""Validation of the input of completion, and its separation into objects."""

import numpy as np
from trimesh import PointCloud

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.editing.object_detection import MAX_INSTANCE_COUNT
from ladis_core.errors import LadisError
from ladis_core.files import Document, MeshSource, open_points
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.perception.instance_segmentation import segment_instances

PartialShapeSource = MeshSource | PointCloud | FloatArray
MIN_POINT_COUNT = 200
_MAX_CHECKED_POINT_COUNT = 20_000
_MAX_FRAGMENT_GAP = 0.03  # between the boxes of two fragments of one chair, as a fraction of the larger one's size
_MAX_GROUND_THICKNESS = 0.02  # as a fraction of its size


def open_partial_shape(source: PartialShapeSource) -> Document:
    """Open `source`, which is a mesh, a point cloud, a file of either, or an (n, 3) array.

    Raises:
        LadisError: `source` is malformed, or is a point cloud with fewer than `MIN_POINT_COUNT` distinct points.
    """
    if isinstance(source, np.ndarray):
        if source.ndim != 2 or source.shape[1] != 3 or source.dtype.kind not in "iuf":
            raise LadisError(f"A point cloud must be an (n, 3) array of numbers, not {source.shape} of {source.dtype}.")
        source = PointCloud(source)
    document = open_points(source)
    if not len(document.surface.faces):
        points = document.surface.vertices
        distinct_count = len(np.unique(points[:: 1 + len(points) // _MAX_CHECKED_POINT_COUNT], axis=0))
        if distinct_count < MIN_POINT_COUNT:
            raise LadisError(f"A point cloud needs at least {MIN_POINT_COUNT} different points, not {distinct_count}.")
    return document


def separate_objects(document: Document, constraints: InputConstraints) -> list[IntArray]:
    """Return the face indices of each object among the faces of `document` that `constraints` selects.

    A damaged chair can be in several fragments, so instances whose bounding boxes overlap or nearly touch are merged.
    """
    vertices = document.surface.vertices
    faces = document.surface.faces[constraints.face_indices]
    if constraints.any_shape or len(instances := segment_instances(vertices, faces)) < 2:
        return [constraints.face_indices]
    if len(instances) > MAX_INSTANCE_COUNT:
        raise LadisError(
            f"This mesh has {len(instances)} separate objects (limit {MAX_INSTANCE_COUNT}). Choose some with `objects`."
        )
    min_corners = np.array([vertices[faces[instance].ravel()].min(axis=0) for instance in instances])
    max_corners = np.array([vertices[faces[instance].ravel()].max(axis=0) for instance in instances])
    extents = max_corners - min_corners
    sizes = extents.max(axis=1)
    is_ground = (extents.min(axis=1) < _MAX_GROUND_THICKNESS * sizes) & (sizes == sizes.max())
    box_gaps = np.maximum(min_corners - max_corners[:, None], min_corners[:, None] - max_corners).max(axis=2)
    is_adjacent = (box_gaps <= _MAX_FRAGMENT_GAP * np.maximum.outer(sizes, sizes)) & ~is_ground & ~is_ground[:, None]
    first_instances, second_instances = np.nonzero(is_adjacent)
    object_labels = label_connected_components(first_instances, second_instances, len(instances))
    objects = [
        np.concatenate([instances[index] for index in np.flatnonzero(object_labels == label)])
        for label in np.unique(object_labels)
    ]
    return [constraints.face_indices[np.sort(face_indices)] for face_indices in objects]
