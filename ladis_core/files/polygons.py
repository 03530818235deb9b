"""Convert polygons with per-corner attributes to triangles with per-vertex attributes."""

from dataclasses import dataclass

import numpy as np
from mapbox_earcut import triangulate_float64

from ladis_core.errors import LadisError
from ladis_core.files.size_limits import check_limit


@dataclass(frozen=True, eq=False)
class Polygons:
    """The p polygons of a file, with c corners in total, and their m triangles.

    Attributes:
        positions: (n, 3) vertex positions.
        corner_vertex_indices: (c,) vertex index of each corner, in polygon order.
        sizes: (p,) corner count of each polygon.
        triangle_corners: (m, 3) corner indices of each triangle.
        triangle_polygon_indices: (m,) polygon index of each triangle.
    """

    positions: np.ndarray
    corner_vertex_indices: np.ndarray
    sizes: np.ndarray
    triangle_corners: np.ndarray
    triangle_polygon_indices: np.ndarray

    @property
    def faces(self) -> np.ndarray:
        """(m, 3) vertex indices of the triangles."""
        return self.corner_vertex_indices[self.triangle_corners]


def check_geometry(vertices: np.ndarray, indices: np.ndarray) -> None:
    """Raise a LadisError if (n, 3) `vertices` are empty, too many or not finite, or `indices` are out of range."""
    check_limit(len(vertices), "vertices")
    if not len(vertices) and not indices.size:
        raise LadisError("it has no faces")
    if not np.isfinite(vertices).all():
        raise LadisError(f"vertex {np.isfinite(vertices).all(axis=1).argmin() + 1:,} has a NaN or infinite position")
    check_indices(indices, len(vertices), "vertex")


def check_indices(indices: np.ndarray, count: int, element_name: str) -> None:
    """Raise a LadisError that names `element_name` unless all `indices` are in [0, `count`)."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise LadisError(f"a face refers to a {element_name} that does not exist (there are {count:,})")


def compute_local_indices(sizes: np.ndarray) -> np.ndarray:
    """Concatenate `range(size)` for each of `sizes`: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def triangulate_polygons(vertices: np.ndarray, corner_vertex_indices: np.ndarray, sizes: np.ndarray) -> Polygons:
    """Triangulate each polygon as a fan, or by ear clipping if its fan has an inverted triangle.

    Args:
        vertices: (n, 3) positions.
        corner_vertex_indices: (c,) vertex index of each corner, in polygon order.
        sizes: (p,) corner count of each polygon.
    """
    check_geometry(vertices, corner_vertex_indices)
    first_corners = np.cumsum(sizes) - sizes
    triangle_counts = np.maximum(sizes - 2, 0)
    check_limit(triangle_counts.sum(), "faces")
    polygon_indices = np.repeat(np.arange(len(sizes)), triangle_counts)
    apex_corners = first_corners[polygon_indices]
    fan_offsets = compute_local_indices(triangle_counts)
    triangles = np.column_stack([apex_corners, apex_corners + fan_offsets + 1, apex_corners + fan_offsets + 2])

    fan_triangles = np.flatnonzero(sizes[polygon_indices] > 3)
    fan_polygons = polygon_indices[fan_triangles]
    a, b, c = (vertices[corner_vertex_indices[triangles[fan_triangles, corner]]] for corner in range(3))
    area_vectors = np.cross(b - a, c - a)
    polygon_normals = np.zeros((len(sizes), 3))
    np.add.at(polygon_normals, fan_polygons, area_vectors)
    inverted_mask = np.einsum("ij,ij->i", area_vectors, polygon_normals[fan_polygons]) < 0
    for polygon_index in np.unique(fan_polygons[inverted_mask]):
        first_corner = first_corners[polygon_index]
        outline = vertices[corner_vertex_indices[first_corner : first_corner + sizes[polygon_index]]]
        ears = _clip_ears(outline, polygon_normals[polygon_index])
        first_triangle = np.searchsorted(polygon_indices, polygon_index)
        triangles[first_triangle : first_triangle + len(ears)] = first_corner + ears
    valid_mask = triangles[:, 0] != triangles[:, 1]
    return Polygons(vertices, corner_vertex_indices, sizes, triangles[valid_mask], polygon_indices[valid_mask])


def split_seams(
    faces: np.ndarray, corner_labels: np.ndarray, vertex_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Duplicate each vertex once for every additional label on its corners. Original vertices keep their indices.

    Args:
        faces: (m, 3) vertex indices.
        corner_labels: (m, 3) integers of at least -1.
        vertex_count: The number of original vertices.

    Returns:
        The new (m, 3) faces, the original index of each output vertex, and its label, which is -1 if it is unused.
    """
    vertex_labels = np.full(vertex_count, -1)
    vertex_labels[faces] = corner_labels
    seam_mask = vertex_labels[faces] != corner_labels
    label_count = corner_labels.max() + 2
    corner_keys = faces[seam_mask] * label_count + corner_labels[seam_mask] + 1
    duplicate_keys, duplicate_indices = np.unique(corner_keys, return_inverse=True)
    faces = faces.copy()
    faces[seam_mask] = vertex_count + duplicate_indices
    source_indices = np.r_[np.arange(vertex_count), duplicate_keys // label_count]
    return faces, source_indices, np.r_[vertex_labels, duplicate_keys % label_count - 1]


def _clip_ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Triangulate a (k, 3) `outline`. The (k - 2, 3) result is padded with zeros if corners repeat or are collinear."""
    axis = np.abs(normal).argmax()
    projected_outline = np.ascontiguousarray(outline[:, [(axis + 1) % 3, (axis + 2) % 3]])
    ring_ends = np.array([len(outline)], dtype=np.uint32)
    triangles = triangulate_float64(projected_outline, ring_ends).reshape(-1, 3).astype(np.int64)
    a, b, c = outline[triangles.T]
    if np.cross(b - a, c - a).sum(axis=0) @ normal < 0:
        triangles = triangles[:, ::-1]
    return np.pad(triangles, ((0, len(outline) - 2 - len(triangles)), (0, 0)))
