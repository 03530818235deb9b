"""Marker nodes of a glTF scene: empties, lights, cameras, joints and animated pivots."""

from collections.abc import Mapping, Sequence

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.files.followers import Attachment, NameIndex
from ladis_core.files.gltf.accessors import add_array_accessor, read_accessor
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.gltf.scene import NodeHierarchy, PrimitiveInstance


def find_markers(tree: Json, hierarchy: NodeHierarchy, instances: Sequence[PrimitiveInstance]) -> dict[int, Attachment]:
    """Return an attachment for the origin of each marker node, by node index.

    A node that only groups meshes is not a marker. Leaders are indices into `instances`.
    """
    nodes = tree["nodes"]
    objects_by_node: dict[int, list[int]] = {}
    objects_by_joint: dict[int, list[int]] = {}
    for object_index, instance in enumerate(instances):
        objects_by_node.setdefault(instance.node, []).append(object_index)
        if instance.joint_matrices is not None:
            for joint in tree["skins"][nodes[instance.node]["skin"]]["joints"]:
                objects_by_joint.setdefault(joint, []).append(object_index)
    group_nodes = {
        ancestor for index in (*objects_by_node, *objects_by_joint) for ancestor in hierarchy.list_ancestors(index)
    }
    pivot_nodes = {index for _, _, index in _list_channels(tree, "rotation") if index in hierarchy.parents}
    name_index = NameIndex([hierarchy.list_names(instance.node) for instance in instances])

    markers = {}
    for node_index in dict.fromkeys([*hierarchy.scene_matrices, *objects_by_joint]):
        is_group = node_index in group_nodes and node_index not in objects_by_joint and node_index not in pivot_nodes
        if "mesh" in nodes[node_index] or is_group:
            continue
        ancestor_objects = map(objects_by_node.get, hierarchy.list_ancestors(node_index))
        leaders = (
            objects_by_joint.get(node_index)
            or next(filter(None, ancestor_objects), None)
            or name_index.find_leaders(str(nodes[node_index].get("name", "")))
        )
        origin = hierarchy.get_matrix(node_index)[None, :3, 3]
        if np.isfinite(origin).all():
            markers[node_index] = Attachment(origin, tuple(leaders))
    return markers


def translate_nodes(gltf: GltfContainer, hierarchy: NodeHierarchy, offsets: Mapping[int, FloatArray]) -> None:
    """Translate nodes in place. All other nodes and all skinned vertices keep their world positions.

    Args:
        gltf: The container to modify.
        hierarchy: Its hierarchy before the change.
        offsets: A (3,) offset in world coordinates, by node index.
    """
    nodes = gltf.tree["nodes"]
    zero_offset = np.zeros(3)
    local_offsets = {}
    for node_index in {*offsets, *(child for index in offsets for child in nodes[index].get("children", ()))}:
        node = nodes[node_index]
        offset = offsets.get(node_index, zero_offset)
        to_world = np.eye(3)
        if (parent_index := hierarchy.parents.get(node_index)) is not None:
            offset = offset - offsets.get(parent_index, zero_offset)
            to_world = hierarchy.get_matrix(parent_index)[:3, :3]
        local_offsets[node_index] = local_offset = np.linalg.pinv(to_world) @ offset
        if "matrix" in node:
            node["matrix"][12:15] = (node["matrix"][12:15] + local_offset).tolist()
        else:
            node["translation"] = (node.get("translation", zero_offset) + local_offset).tolist()
    _offset_keyframes(gltf, local_offsets)
    for skin in gltf.tree.get("skins", ()):
        if offsets.keys() & set(skin["joints"]):
            _rebind_skin(gltf, skin, hierarchy, offsets)


def _list_channels(tree: Json, path: str) -> list[tuple[Json, Json, int]]:
    """Return the animation, the channel and the node index of each channel that animates a node's `path`."""
    channels = []
    for animation in tree.get("animations", ()):
        for channel in animation["channels"]:
            target = channel["target"]
            pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
            segments = pointer.split("/")[1:] or ["nodes", target.get("node"), target["path"]]
            collection, node_index, property_name = [*segments, "", ""][:3]
            if collection == "nodes" and property_name == path and node_index is not None:
                channels.append((animation, channel, int(node_index)))
    return channels


def _offset_keyframes(gltf: GltfContainer, local_offsets: Mapping[int, FloatArray]) -> None:
    """Add `local_offsets` to translation keyframes, which override the translation of their node."""
    for animation, channel, node_index in _list_channels(gltf.tree, "translation"):
        if node_index in local_offsets:
            sampler = animation["samplers"][channel["sampler"]]
            values = read_accessor(gltf, sampler["output"])
            is_spline = sampler.get("interpolation") == "CUBICSPLINE"  # Its rows are in-tangent, value, out-tangent.
            values[slice(1, None, 3) if is_spline else slice(None)] += local_offsets[node_index]
            user_count = sum(other["sampler"] == channel["sampler"] for other in animation["channels"])
            if user_count > 1:
                sampler = dict(sampler)
                channel["sampler"] = len(animation["samplers"])
                animation["samplers"].append(sampler)
            sampler["output"] = add_array_accessor(gltf, values, "VEC3")


def _rebind_skin(gltf: GltfContainer, skin: Json, hierarchy: NodeHierarchy, offsets: Mapping[int, FloatArray]) -> None:
    """Update the inverse bind matrices so that each one's product with its joint's world matrix is unchanged."""
    matrices = np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
    if "inverseBindMatrices" in skin:
        matrices = read_accessor(gltf, skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
    for index, joint in enumerate(skin["joints"]):
        if joint in offsets:
            matrices[index, :3, 3] -= np.linalg.pinv(hierarchy.get_matrix(joint)[:3, :3]) @ offsets[joint]
    skin["inverseBindMatrices"] = add_array_accessor(gltf, matrices.swapaxes(1, 2).reshape(-1, 16), "MAT4")
