"""Read a glTF or GLB file, and serialize it again with different geometry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from ladis_core.errors import LadisError
from ladis_core.files.formats import GLB, GLTF, PARSE_ERRORS, MeshFormat
from ladis_core.files.gltf.accessors import check_accessors, read_accessor, write_accessors
from ladis_core.files.gltf.compression import remove_compression
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.gltf.features import find_native_only_features
from ladis_core.files.gltf.instances import PrimitiveArrays, split_diverging_accessors, split_diverging_instances
from ladis_core.files.gltf.lod import find_lod_chains, merge_shared_levels
from ladis_core.files.gltf.markers import find_markers, translate_nodes
from ladis_core.files.gltf.materials import describe_lost_textures
from ladis_core.files.gltf.patch_application import compute_patched_arrays
from ladis_core.files.gltf.primitive_replacement import replace_arrays
from ladis_core.files.gltf.pruning import prune_unused_data
from ladis_core.files.gltf.scene import (
    NodeHierarchy,
    PrimitiveInstance,
    compute_vertex_slices,
    concatenate_instances,
    instantiate_primitives,
)
from ladis_core.files.gltf.targets import append_targets
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.normals import estimate_seamless_jacobians, transform_normals, transform_tangents
from ladis_core.files.output import OutputFile
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import apply_matrices

_DIRECTION_TRANSFORMS = {"NORMAL": transform_normals, "TANGENT": transform_tangents}


class GltfFile:
    """A glTF or GLB file, as a `MeshFile`. Its surface has one object for each `PrimitiveInstance`.

    Attributes:
        attachments: The marker nodes, followed by the `MSFT_lod` chains.
        marker_names: The name of each marker node.
    """

    formats: tuple[MeshFormat, ...] = (GLB, GLTF)

    def __init__(self, data: bytes, directory: Path) -> None:
        self._gltf = gltf = GltfContainer(data, directory)
        self.references = gltf.references
        removed_compression = remove_compression(gltf)
        check_accessors(gltf)
        self._hierarchy = hierarchy = NodeHierarchy(gltf.tree)
        self._instances = instantiate_primitives(gltf, hierarchy.scene_matrices, hierarchy.world_matrices)
        if not self._instances:
            raise LadisError("it has no faces")
        self._markers = find_markers(gltf.tree, hierarchy, self._instances)
        self.marker_names = [str(gltf.tree["nodes"][index].get("name", "")) for index in self._markers]
        self._lod_chains = find_lod_chains(gltf, hierarchy, self._instances)
        self.attachments = [*self._markers.values(), *(chain.attachment for chain in self._lod_chains)]
        native_only_features = find_native_only_features(gltf.tree) | describe_lost_textures(gltf)
        if self._markers.keys() - hierarchy.parents.values():
            native_only_features |= {"marker nodes"}
        self.surface = replace(
            concatenate_instances(self._instances),
            name_paths=[hierarchy.list_names(instance.node) for instance in self._instances],
            native_only_features=native_only_features,
            dropped_features=removed_compression,
        )

    def move_attachments(self, points: Sequence[np.ndarray]) -> Self:
        """Return a copy in which each of `attachments` has the corresponding (k, 3) `points`."""
        result = copy(self)
        result._gltf = self._gltf.copy()
        marker_count = len(self._markers)
        for chain, vertices in merge_shared_levels(self._lod_chains, points[marker_count:]):
            result._gltf = result._move_vertices(chain.instances, chain.surface, vertices)
        offsets = {
            node_index: (position - marker.points)[0]
            for (node_index, marker), position in zip(self._markers.items(), points[:marker_count], strict=True)
            if (position != marker.points).any()
        }
        try:  # This reads animations, which loading does not validate.
            previous_tree = deepcopy(result._gltf.tree)
            translate_nodes(result._gltf, self._hierarchy, offsets)
            if len(result._gltf.tree["accessors"]) > len(previous_tree["accessors"]):
                prune_unused_data(result._gltf, previous_tree)
        except PARSE_ERRORS as error:
            raise LadisError("The source has a damaged animation or skin, so choose another format.") from error
        return result

    def serialize_deformed(self, vertices: np.ndarray, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the (n, 3) positions `vertices`, transforming normals and tangents."""
        return self._move_vertices(self._instances, self.surface, vertices).to_bytes(output)

    def serialize_patched(self, graft: Graft, result: MeshData, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the triangles of `graft`, and the normals and UVs of `result`."""
        arrays_by_node = compute_patched_arrays(self._gltf, self._instances, self.surface, graft, result)
        gltf = self._gltf.copy()
        try:  # This reads animations and buffer views that loading does not validate.
            replace_arrays(gltf, split_diverging_instances(gltf.tree, arrays_by_node))
            prune_unused_data(gltf, self._gltf.tree)
        except PARSE_ERRORS as error:
            raise LadisError("the source is damaged, so choose another format") from error
        return gltf.to_bytes(output)

    def serialize_with_targets(self, targets: Mapping[str, np.ndarray], extras: Json, output: OutputFile) -> bytes:
        """Serialize the file with a morph target for each of the named (n, 3) displacements, and `extras` on meshes."""
        tree = self._gltf.tree
        offsets_by_node: dict[int, PrimitiveArrays] = defaultdict(dict)
        for target_index, displacements in enumerate(targets.values()):
            vertices = self.surface.vertices + displacements
            for node_index, arrays in self._deform_instances(self._instances, self.surface, vertices).items():
                primitives = tree["meshes"][tree["nodes"][node_index]["mesh"]]["primitives"]
                offsets: dict[int, np.ndarray] = {}  # by the identity of an array, which primitives may share
                for (index, name), values in arrays.items():
                    if name != "TANGENT":
                        rest_values = read_accessor(self._gltf, primitives[index]["attributes"][name])
                        offset = offsets.setdefault(id(values), values - rest_values)
                        offsets_by_node[node_index][index, f"{target_index}/{name}"] = offset
        gltf = self._gltf.copy()
        try:  # This reads animations, which loading does not validate.
            append_targets(gltf, list(targets), offsets_by_node, extras)
        except PARSE_ERRORS as error:
            raise LadisError("the source has a damaged animation or morph target") from error
        return gltf.to_bytes(output)

    def _move_vertices(
        self, instances: list[PrimitiveInstance], surface: MeshData, vertices: np.ndarray
    ) -> GltfContainer:
        """Return a copy of the container in which `instances`, concatenated as `surface`, have (n, 3) `vertices`."""
        gltf = self._gltf.copy()
        arrays_by_mesh = split_diverging_instances(gltf.tree, self._deform_instances(instances, surface, vertices))
        write_accessors(gltf, self._gltf, split_diverging_accessors(gltf, arrays_by_mesh))
        return gltf

    def _deform_instances(
        self, instances: list[PrimitiveInstance], surface: MeshData, vertices: np.ndarray
    ) -> dict[int, PrimitiveArrays]:
        """Return the local arrays, by node, at which `instances`, concatenated as `surface`, have (n, 3) `vertices`."""
        jacobians = None
        if surface.normals is not None:  # They are estimated jointly, because a smooth surface can span primitives.
            faces = surface.faces
            jacobians = estimate_seamless_jacobians(surface.vertices, vertices, faces, faces, surface.normals)
        arrays_by_node: dict[int, PrimitiveArrays] = defaultdict(dict)
        for instance, rows in zip(instances, compute_vertex_slices(instances), strict=True):
            displacements = vertices[rows] - surface.vertices[rows]
            instance_jacobians = None if jacobians is None else jacobians[rows]
            arrays_by_node[instance.node] |= self._compute_deformed_arrays(instance, displacements, instance_jacobians)
        return arrays_by_node

    def _compute_deformed_arrays(
        self, instance: PrimitiveInstance, displacements: np.ndarray, jacobians: np.ndarray | None
    ) -> PrimitiveArrays:
        """Apply world-space (n, 3) `displacements` and (n, 3, 3) `jacobians` to the local arrays of `instance`.

        Displacements are transformed instead of positions, so that stationary vertices remain bit-identical.
        """
        if not displacements.any():
            return {}
        tree = self._gltf.tree
        mesh = tree["meshes"][tree["nodes"][instance.node]["mesh"]]
        attributes = mesh["primitives"][instance.primitives[0]]["attributes"]
        to_world = instance.matrix[..., :3, :3]
        to_local = np.linalg.pinv(to_world)
        positions = read_accessor(self._gltf, attributes["POSITION"])
        local_displacements = apply_matrices(to_local, displacements)
        arrays = {"POSITION": np.where(local_displacements == 0, positions, positions + local_displacements)}
        if jacobians is not None:
            local_jacobians = np.eye(3) + to_local @ (jacobians - np.eye(3)) @ to_world
            for name, transform in _DIRECTION_TRANSFORMS.items():
                if name in attributes:
                    arrays[name] = transform(read_accessor(self._gltf, attributes[name]), local_jacobians)
        return {(index, name): values for index in instance.primitives for name, values in arrays.items()}
