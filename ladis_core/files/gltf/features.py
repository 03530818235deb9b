"""Detect the features of a glTF file that a conversion to another format loses."""

from ladis_core.files.gltf.container import Json
from ladis_core.files.gltf.extensions import list_primitives
from ladis_core.files.gltf.materials import has_texture_options
from ladis_core.files.gltf.scene import TRIANGLES_MODE
from ladis_core.files.mesh_data import select_present_features


def find_native_only_features(tree: Json) -> frozenset[str]:
    """Return the user-facing names of the features of `tree` that `MeshData` does not represent."""
    primitives = list_primitives(tree)
    attribute_names = {name for primitive in primitives for name in primitive["attributes"]}
    mesh_indices = [node["mesh"] for node in tree["nodes"] if "mesh" in node]
    extras = (item.get("extras") for key in ("scenes", "nodes", "meshes", "materials") for item in tree.get(key, ()))
    presence = {
        **{key: tree.get(key) for key in ("animations", "skins", "cameras")},
        "hierarchy": any(node.get("children") for node in tree["nodes"]),
        "instances": len(set(mesh_indices)) < len(mesh_indices),
        "morph targets": any("targets" in primitive for primitive in primitives),
        "lines and points": any(primitive.get("mode", TRIANGLES_MODE) < TRIANGLES_MODE for primitive in primitives),
        "tangents": "TANGENT" in attribute_names,
        "further UV and colour sets": attribute_names & {"TEXCOORD_1", "COLOR_1"},
        "custom properties": any(name.startswith("_") for name in attribute_names) or any(extras),
        "credits": tree["asset"].keys() & {"copyright", "extras"},
        "object origins": any(node.keys() & {"matrix", "translation", "rotation", "scale"} for node in tree["nodes"]),
        "texture options": has_texture_options(tree),
        "other scenes": len(tree.get("scenes", ())) > 1,
        "extensions": tree.get("extensionsUsed"),
    }
    return select_present_features(presence)
