"""Copy shared meshes and accessors when an edit gives their users different geometry."""

from collections import defaultdict
from copy import deepcopy

import numpy as np

from ladis_core.files.gltf.accessors import read_accessor
from ladis_core.files.gltf.container import GltfContainer, Json

# The new arrays of a mesh, by primitive index and array name. The name is that of an attribute, "indices", or
# "2/NORMAL" for an attribute of morph target 2.
PrimitiveArrays = dict[tuple[int, str], np.ndarray]

_POSITION_TOLERANCE = 1e-6  # As a fraction of the primitive's extent.
_ATTRIBUTE_TOLERANCE = 1e-4
_SORT_DIRECTION = (1, np.e, np.pi)  # Irrational components make ties between regularly spaced points unlikely.


def get_accessor_references(primitive: Json) -> dict[str, tuple[Json, str]]:
    """Return the dictionary and key that hold the accessor index of each vertex array of `primitive`, by array name."""
    attribute_sets = {"": primitive["attributes"]}
    attribute_sets |= {f"{index}/": target for index, target in enumerate(primitive.get("targets", ()))}
    return {prefix + name: (attributes, name) for prefix, attributes in attribute_sets.items() for name in attributes}


def split_diverging_instances(tree: Json, arrays_by_node: dict[int, PrimitiveArrays]) -> dict[int, PrimitiveArrays]:
    """Copy each mesh of `tree` once for every additional shape in `arrays_by_node`, and return the arrays by mesh."""
    arrays_by_mesh: dict[int, PrimitiveArrays] = {}
    variants_by_mesh: dict[int, list[int]] = defaultdict(list)
    # Unchanged nodes are processed first, so that they keep the original mesh.
    for node_index, node in sorted(enumerate(tree["nodes"]), key=lambda item: bool(arrays_by_node.get(item[0]))):
        if "mesh" not in node:
            continue
        arrays = arrays_by_node.get(node_index, {})
        variants = variants_by_mesh[node["mesh"]]
        mesh_index = next((index for index in variants if _are_arrays_close(arrays_by_mesh[index], arrays)), None)
        if mesh_index is None:
            mesh_index = _duplicate_item(tree["meshes"], node["mesh"]) if variants else node["mesh"]
            variants.append(mesh_index)
            arrays_by_mesh[mesh_index] = arrays
        node["mesh"] = mesh_index
    return arrays_by_mesh


def split_diverging_accessors(gltf: GltfContainer, arrays_by_mesh: dict[int, PrimitiveArrays]) -> dict[int, np.ndarray]:
    """Copy each accessor of `gltf` once for every additional value in `arrays_by_mesh`.

    Returns:
        The new values of the accessors that change, by index.
    """
    changed_references = []
    reserved_indices = set()
    for mesh_index, mesh in enumerate(gltf.tree["meshes"]):
        for primitive_index, primitive in enumerate(mesh["primitives"]):
            for name, accessor_index in primitive["attributes"].items():
                values = arrays_by_mesh.get(mesh_index, {}).get((primitive_index, name))
                # A copy with unchanged values would alias the original's bytes, which glTF allows only with a stride.
                if values is None or np.array_equal(read_accessor(gltf, accessor_index), values.astype("<f4")):
                    reserved_indices.add(accessor_index)
                else:
                    changed_references.append((primitive["attributes"], name, values))
    updates: dict[int, np.ndarray] = {}
    new_indices: dict[tuple[int, bytes], int] = {}
    for attributes, name, values in changed_references:
        old_index = attributes[name]
        key = (old_index, values.astype("<f4").tobytes())
        if key not in new_indices:
            is_reserved = old_index in reserved_indices
            new_indices[key] = _duplicate_item(gltf.tree["accessors"], old_index) if is_reserved else old_index
            updates[new_indices[key]] = values
            reserved_indices.add(old_index)
        attributes[name] = new_indices[key]
    return updates


def _duplicate_item(items: list[Json], index: int) -> int:
    items.append(deepcopy(items[index]))
    return len(items) - 1


def _are_arrays_close(first: PrimitiveArrays, second: PrimitiveArrays) -> bool:
    """Compare the arrays of two instances, allowing for the round-off of their different transforms."""
    if first.keys() != second.keys() or any(first[key].shape != second[key].shape for key in first):
        return False
    return all(
        np.allclose(
            _canonicalize_array(first, primitive_index, name),
            _canonicalize_array(second, primitive_index, name),
            rtol=0,
            atol=_POSITION_TOLERANCE * np.ptp(values, axis=0).max() if name == "POSITION" else _ATTRIBUTE_TOLERANCE,
        )
        for (primitive_index, name), values in first.items()
        if name not in ("indices", "NORMAL", "TANGENT")
    )


def _canonicalize_array(arrays: PrimitiveArrays, primitive_index: int, name: str) -> np.ndarray:
    """Return per-face means sorted by centroid if the topology changed, because mirroring reorders new faces."""
    values = arrays[primitive_index, name]
    if (indices := arrays.get((primitive_index, "indices"))) is None:
        return values
    elements = indices if indices.ndim == 2 else indices[:, None]
    centroids = arrays[primitive_index, "POSITION"][elements].mean(axis=1)
    return values[elements[np.argsort(centroids @ _SORT_DIRECTION)]].mean(axis=1)
