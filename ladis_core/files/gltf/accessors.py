"""Read, update and create the accessors of a glTF file."""

from copy import deepcopy

import numpy as np

from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.size_limits import check_limit

_UNSIGNED_SHORT = 5123
_UNSIGNED_INT = 5125
_FLOAT = 5126
_ARRAY_BUFFER = 34962
_ELEMENT_ARRAY_BUFFER = 34963
_COMPONENT_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", _UNSIGNED_SHORT: "<u2", _UNSIGNED_INT: "<u4", _FLOAT: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}


def read_accessor(gltf: GltfContainer, index: int) -> np.ndarray:
    """Read accessor `index` as (count, component_count) float64, decoding sparse and normalized storage."""
    accessor = gltf.tree["accessors"][index]
    dtype = _COMPONENT_DTYPES[accessor["componentType"]]
    if "bufferView" in accessor:
        values = _view_accessor(gltf, accessor).astype(float)
    else:
        check_limit(accessor["count"], "vertices")
        values = np.zeros((accessor["count"], _COMPONENT_COUNTS[accessor["type"]]))
    if sparse := accessor.get("sparse"):
        defaults = {"count": sparse["count"], "byteOffset": 0}
        row_indices = _view_accessor(gltf, {"type": "SCALAR", **defaults, **sparse["indices"]})[:, 0]
        values[row_indices] = _view_accessor(gltf, {**accessor, **defaults, **sparse["values"]})
    if accessor.get("normalized"):
        values = np.maximum(values / np.iinfo(dtype).max, -1)
    return values


def check_accessors(gltf: GltfContainer) -> None:
    """Read every accessor of `gltf`, so that a corrupt one fails before the edit instead of during the save."""
    accessors = gltf.tree.get("accessors", ())
    # Accessors can overlap or be sparse, so the size of the file does not bound that of the data.
    value_count = sum(max(accessor["count"], 0) * _COMPONENT_COUNTS[accessor["type"]] for accessor in accessors)
    check_limit(value_count, "numbers")
    for index in range(len(accessors)):
        read_accessor(gltf, index)


def write_accessors(gltf: GltfContainer, original: GltfContainer, updates: dict[int, np.ndarray]) -> None:
    """Update accessors in place where possible, so that a file does not grow with each edit.

    Accessors can alias the same bytes. One that no longer reads back correctly is moved to a new buffer view.

    Args:
        gltf: The container to modify.
        original: An unmodified copy of it.
        updates: New (count, component_count) values by accessor index.
    """
    accessors = gltf.tree["accessors"]
    float_indices = {
        index
        for index, accessor in enumerate(accessors)
        if accessor["componentType"] == _FLOAT and "bufferView" in accessor
    }
    for index in float_indices & updates.keys():
        _view_accessor(gltf, accessors[index])[:] = updates[index]
    for index in sorted(float_indices | updates.keys()):
        accessor = accessors[index]
        expected = (updates[index] if index in updates else read_accessor(original, index)).astype("<f4")
        if index not in float_indices or not np.array_equal(read_accessor(gltf, index), expected, equal_nan=True):
            for key in ("byteOffset", "normalized", "sparse"):
                accessor.pop(key, None)
            accessor.update(componentType=_FLOAT, bufferView=gltf.add_view(expected.tobytes(), target=_ARRAY_BUFFER))
        if index in updates and "min" in accessor:
            accessor.update(_compute_bounds(expected))


def add_accessor(gltf: GltfContainer, values: np.ndarray, is_vertex_data: bool = True) -> int:
    """Add a float accessor with bounds for (count, 3) or (count, 1) `values`, and return its index."""
    values = values.astype("<f4")
    view_fields = {"target": _ARRAY_BUFFER} if is_vertex_data else {}
    accessor = {
        "bufferView": gltf.add_view(values.tobytes(), **view_fields),
        "componentType": _FLOAT,
        "type": "VEC3" if values.shape[1] == 3 else "SCALAR",
        "count": len(values),
    }
    return _append_accessor(gltf, accessor | _compute_bounds(values))


def add_array_accessor(gltf: GltfContainer, values: np.ndarray, accessor_type: str) -> int:
    """Add a float accessor of `accessor_type` for `values` that are not vertex data, and return its index."""
    view_index = gltf.add_view(values.astype("<f4").tobytes())
    accessor = {"bufferView": view_index, "componentType": _FLOAT, "type": accessor_type, "count": len(values)}
    return _append_accessor(gltf, accessor)


def add_accessor_like(gltf: GltfContainer, template_index: int, values: np.ndarray, as_float: bool) -> int:
    """Add an accessor for vertex data with the name, extras and types of another, and return its index.

    Args:
        gltf: The container to modify.
        template_index: The accessor whose properties are copied.
        values: (count, component_count) decoded values.
        as_float: Whether to store floats instead of the template's component type.
    """
    accessor = deepcopy(gltf.tree["accessors"][template_index])
    accessor.pop("byteOffset", None)
    accessor.pop("sparse", None)
    accessor["count"] = len(values)
    if as_float:
        accessor.pop("normalized", None)
        accessor["componentType"] = _FLOAT
    dtype = np.dtype(_COMPONENT_DTYPES[accessor["componentType"]])
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        values = (values * (limits.max if accessor.get("normalized") else 1)).round().clip(limits.min, limits.max)
    values = values.astype(dtype)
    accessor |= {key: getattr(values, key)(axis=0).tolist() for key in ("min", "max") if key in accessor}
    accessor["bufferView"] = _add_vertex_view(gltf, values)
    return _append_accessor(gltf, accessor)


def add_index_accessor(gltf: GltfContainer, indices: np.ndarray) -> int:
    """Add an accessor for the vertex `indices` of a primitive, and return its index."""
    # glTF reserves the maximum value of each type for primitive restart.
    component_type = _UNSIGNED_SHORT if indices.max() < 2**16 - 1 else _UNSIGNED_INT
    view_index = gltf.add_view(
        indices.astype(_COMPONENT_DTYPES[component_type]).tobytes(), target=_ELEMENT_ARRAY_BUFFER
    )
    accessor = {"bufferView": view_index, "componentType": component_type, "type": "SCALAR", "count": indices.size}
    return _append_accessor(gltf, accessor)


def detach_buffer_view(gltf: GltfContainer, accessor: Json) -> None:
    """Copy the data of `accessor` to a buffer view that no other accessor uses."""
    view = gltf.tree["bufferViews"][accessor["bufferView"]]
    values = _view_accessor(gltf, accessor).copy()
    accessor.pop("byteOffset", None)
    if "byteStride" in view:
        accessor["bufferView"] = _add_vertex_view(gltf, values)
    else:
        view_fields = {"target": view["target"]} if "target" in view else {}
        accessor["bufferView"] = gltf.add_view(values.tobytes(), **view_fields)


def _append_accessor(gltf: GltfContainer, accessor: Json) -> int:
    gltf.tree["accessors"].append(accessor)
    return len(gltf.tree["accessors"]) - 1


def _compute_bounds(values: np.ndarray) -> Json:
    return {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}


def _add_vertex_view(gltf: GltfContainer, values: np.ndarray) -> int:
    """Add a buffer view in which each row of `values` is aligned to four bytes, as glTF requires of vertex data."""
    padding_count = -values.shape[1] * values.itemsize % 4 // values.itemsize
    padded_values = np.pad(values, ((0, 0), (0, padding_count)))
    view_fields = {"byteStride": padded_values[0].nbytes} if padding_count else {}
    return gltf.add_view(padded_values.tobytes(), target=_ARRAY_BUFFER, **view_fields)


def _view_accessor(gltf: GltfContainer, accessor: Json) -> np.ndarray:
    """Return a writable (count, component_count) view of the stored values of `accessor`."""
    dtype = np.dtype(_COMPONENT_DTYPES[accessor["componentType"]])
    component_count = _COMPONENT_COUNTS[accessor["type"]]
    stride = gltf.tree["bufferViews"][accessor["bufferView"]].get("byteStride") or component_count * dtype.itemsize
    view = gltf.get_view(accessor["bufferView"])
    offset = accessor.get("byteOffset", 0)
    if min(offset, stride, accessor["count"], accessor["bufferView"]) < 0 or not len(view):
        raise ValueError("an accessor is outside its buffer view")
    return np.ndarray((accessor["count"], component_count), dtype, view, offset, (stride, dtype.itemsize))
