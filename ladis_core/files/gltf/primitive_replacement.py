"""Replace the arrays of glTF primitives with arrays of different lengths."""

import numpy as np

from ladis_core.files.gltf.accessors import add_accessor_like, add_index_accessor, read_accessor
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.gltf.extensions import check_renumbering
from ladis_core.files.gltf.instances import PrimitiveArrays, get_accessor_references
from ladis_core.files.gltf.scene import has_faces

# New values of these attributes may exceed the range or precision of a quantized type, so they are stored as floats.
_FLOAT_ATTRIBUTE_PREFIXES = ("POSITION", "NORMAL", "TANGENT", "TEXCOORD", "WEIGHTS")


def replace_arrays(gltf: GltfContainer, arrays_by_mesh: dict[int, PrimitiveArrays]) -> None:
    """Store `arrays_by_mesh` in new accessors of `gltf`, and remove the primitives that have no indices left.

    Primitives that shared an accessor and have equal new values also share its replacement.
    """
    replacements: dict[tuple[int, bytes], int] = {}
    empty_meshes = set()
    for mesh_index, arrays in arrays_by_mesh.items():
        mesh = gltf.tree["meshes"][mesh_index]
        retained_primitives = {
            index: primitive
            for index, primitive in enumerate(mesh["primitives"])
            if (index, "indices") not in arrays or len(arrays[index, "indices"])
        }
        if not retained_primitives:
            empty_meshes.add(mesh_index)
            continue
        mesh["primitives"] = list(retained_primitives.values())
        for primitive_index, primitive in retained_primitives.items():
            if (primitive_index, "indices") in arrays:
                check_renumbering(primitive)
                primitive["indices"] = add_index_accessor(gltf, arrays[primitive_index, "indices"])
                if has_faces(primitive):
                    primitive.pop("mode", None)  # Strips and fans become triangle lists, which is the default.
            for name, (attributes, key) in get_accessor_references(primitive).items():
                values = arrays.get((primitive_index, name))
                if values is None or np.array_equal(values, read_accessor(gltf, attributes[key])):
                    continue
                replacement_key = (attributes[key], values.tobytes())
                if replacement_key not in replacements:
                    as_float = key.startswith(_FLOAT_ATTRIBUTE_PREFIXES)
                    replacements[replacement_key] = add_accessor_like(gltf, attributes[key], values, as_float)
                attributes[key] = replacements[replacement_key]
    empty_nodes = {index for index, node in enumerate(gltf.tree["nodes"]) if node.get("mesh") in empty_meshes}
    _remove_node_meshes(gltf.tree, empty_nodes)


def _remove_node_meshes(tree: Json, node_indices: set[int]) -> None:
    """Remove the meshes, skins, morph weights and morph animations of nodes, but keep the nodes and their children."""
    for node_index in node_indices:
        for key in ("mesh", "skin", "weights"):
            tree["nodes"][node_index].pop(key, None)

    def is_orphaned(channel: Json) -> bool:
        target = channel["target"]
        pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
        segments = pointer.split("/")[1:4] or ["nodes", str(target.get("node")), target["path"]]
        return segments[::2] == ["nodes", "weights"] and segments[1] in map(str, node_indices)

    for animation in tree.get("animations", ()):
        channels = [channel for channel in animation["channels"] if not is_orphaned(channel)]
        if len(channels) < len(animation["channels"]):
            used_samplers = sorted({channel["sampler"] for channel in channels})
            animation["samplers"] = [animation["samplers"][index] for index in used_samplers]
            animation["channels"] = [
                {**channel, "sampler": used_samplers.index(channel["sampler"])} for channel in channels
            ]
    if animations := [animation for animation in tree.pop("animations", ()) if animation["channels"]]:
        tree["animations"] = animations
