"""Mesh data as NumPy arrays, read and written only through the paths that Blender copies in bulk."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The property name, component count and dtype of each attribute type that a user can paint or set.
ATTRIBUTE_LAYOUTS: dict[str, tuple[str, int, type]] = {
    "BOOLEAN": ("value", 1, bool),
    "INT": ("value", 1, np.int32),
    "FLOAT": ("value", 1, np.float32),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color_srgb", 4, np.float32),
}


def read_array(collection: Any, property_name: str, width: int = 1, dtype: type = np.float32) -> Array:
    """Returns `property_name` of the n items of `collection`, with shape (n, width), or (n,) if `width` is 1."""
    values: Array = np.empty(len(collection) * width, dtype)
    collection.foreach_get(property_name, values)
    return values.reshape(-1, width) if width > 1 else values


def write_array(collection: Any, property_name: str, values: Array, dtype: type = np.float32) -> None:
    """Sets `property_name` of each item of `collection` to its row of `values`, converted to `dtype`."""
    collection.foreach_set(property_name, np.ascontiguousarray(values, dtype).ravel())


def read_positions(mesh: Any) -> Array:
    """Returns the (n, 3) float32 vertex positions of `mesh`, in object space."""
    return read_array(mesh.attributes["position"].data, "vector", 3) if mesh.vertices else np.empty((0, 3), np.float32)


def read_edge_vertices(mesh: Any) -> Array:
    """Returns the (e, 2) vertex indices of the edges of `mesh`, which must have an edge."""
    return read_array(mesh.attributes[".edge_verts"].data, "value", 2, np.int32)


def read_corner_vertices(mesh: Any) -> Array:
    """Returns the (c,) vertex index of each face corner of `mesh`, which must have a face."""
    return read_array(mesh.attributes[".corner_vert"].data, "value", dtype=np.int32)


def read_triangle_corners(mesh: Any) -> Array:
    """Returns the (t, 3) corner indices of the triangulation of `mesh`."""
    # `loops` and `loop_start` are unsigned, and reading them into a signed array is 100 times slower.
    return read_array(mesh.loop_triangles, "loops", 3, np.uint32).view(np.int32)


def read_face_starts(mesh: Any) -> Array:
    """Returns the (f,) index of the first corner of each face of `mesh`."""
    return read_array(mesh.polygons, "loop_start", dtype=np.uint32).view(np.int32)


def read_triangle_faces(mesh: Any) -> Array:
    """Returns the (t,) face index of each triangle of `mesh`."""
    return read_array(mesh.loop_triangle_polygons, "value", dtype=np.int32)


def read_face_values(mesh: Any, name: str, dtype: type = np.int32) -> Array:
    """Returns the (f,) face attribute `name`, or zeros if it is absent: Blender omits an all-zero attribute."""
    if (attribute := mesh.attributes.get(name)) and attribute.domain == "FACE":
        return read_array(attribute.data, "value", dtype=dtype)
    return np.zeros(len(mesh.polygons), dtype)


def read_public_attributes(mesh: Any) -> list[Array]:
    """Returns the user-visible attributes of `mesh` other than positions (UVs, colors, creases), sorted by name."""
    names = [name for name in sorted(mesh.attributes.keys()) if name[0] != "." and name != "position"]
    return [
        read_array(attribute.data, *ATTRIBUTE_LAYOUTS[attribute.data_type])
        for attribute in (mesh.attributes[name] for name in names)
        if attribute.data_type in ATTRIBUTE_LAYOUTS
    ]


def read_uvs(layer: Any) -> Array:
    """Returns the (c, 2) coordinates of the UV map `layer`."""
    return read_array(layer.uv, "vector", 2)


def write_uvs(mesh: Any, name: str, values: Array) -> None:
    """Writes (c, 2) `values` to the UV map `name` of `mesh`."""
    # A write through `uv_layers` would also change the copies and undo steps that share the array.
    write_array(mesh.attributes[name].data, "vector", values)


def get_render_uv_layer(mesh: Any) -> Any:
    """Returns the UV map of `mesh` that is used for rendering, or None."""
    return next((layer for layer in mesh.uv_layers if layer.active_render), None)


def get_key_blocks(mesh: Any) -> Any:
    """Returns the shape keys of `mesh`, or an empty list."""
    return mesh.shape_keys.key_blocks if mesh.shape_keys else []


def list_rows(matrix: Any) -> list[tuple[float, ...]]:
    """Returns the rows of a `mathutils.Matrix`, which NumPy converts much faster than the matrix itself."""
    return [row.to_tuple() for row in matrix]


def transform_points(matrix: Array, points: Array) -> Array:
    """Applies the (4, 4) affine `matrix` to (..., 3) `points`."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def normalize_vectors(vectors: Array) -> Array:
    """Scales `vectors` to unit length along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
