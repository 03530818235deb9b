"""Evaluate a glTF scene: its node hierarchy, instances, default morph weights and skins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from trimesh.transformations import quaternion_matrix
from trimesh.visual.material import PBRMaterial

from ladis_core.files.colors import convert_to_rgba
from ladis_core.files.gltf.accessors import read_accessor
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.gltf.materials import read_materials, read_uv
from ladis_core.files.gltf.skins import compute_skin_matrices
from ladis_core.files.mesh_data import DEFAULT_MATERIAL, MeshData, concatenate_mesh_data, is_mirroring
from ladis_core.files.polygons import check_indices
from ladis_core.files.size_limits import check_limit

TRIANGLES_MODE = 4
_STRIP_MODE = 5
_FAN_MODE = 6
_ATTRIBUTE_TYPES = {"POSITION": "VEC3", "NORMAL": "VEC3", "TANGENT": "VEC4", "TEXCOORD_0": "VEC2"}


@dataclass(frozen=True)
class PrimitiveInstance:
    """One node's instance of a group of primitives that share n vertices.

    Attributes:
        node: The node index.
        primitives: Indices into the primitives of the node's mesh.
        local_mesh: The geometry in the node's frame, with default morph weights and one material per primitive.
        matrix: The (4, 4) local-to-world matrix, or (n, 4, 4) matrices if the mesh is skinned.
        joint_matrices: The (joint_count, 4, 4) matrices of the skin, if any.
    """

    node: int
    primitives: list[int]
    local_mesh: MeshData
    matrix: np.ndarray
    joint_matrices: np.ndarray | None

    @property
    def is_mirrored(self) -> bool:
        """Whether `matrix` reverses the winding."""
        return is_mirroring(self.matrix)


class NodeHierarchy:
    """The nodes of a glTF tree. Each dictionary of matrices has (4, 4) world matrices by node index.

    Attributes:
        parents: The parent of each node that has one.
        world_matrices: The matrices of all nodes.
        scene_matrices: The matrices of the default scene's nodes.
        lod_levels: For each scene node with `MSFT_lod`, the matrices of the subtrees that replace it.
    """

    def __init__(self, tree: Json) -> None:
        self._tree = tree
        nodes = tree.get("nodes", [])
        self.parents = {child: index for index, node in enumerate(nodes) for child in node.get("children", ())}
        self.world_matrices = _compute_world_matrices(nodes, sorted(set(range(len(nodes))) - self.parents.keys()))
        self.scene_matrices = self.world_matrices
        if tree.get("scenes"):
            self.scene_matrices = _compute_world_matrices(nodes, tree["scenes"][tree.get("scene", 0)].get("nodes", []))
        self.lod_levels: dict[int, dict[int, np.ndarray]] = {}
        for node_index in self.scene_matrices:
            if root_indices := nodes[node_index].get("extensions", {}).get("MSFT_lod", {}).get("ids"):
                parent_matrix = self.get_matrix(self.parents[node_index]) if node_index in self.parents else np.eye(4)
                self.lod_levels[node_index] = {
                    index: parent_matrix @ matrix
                    for index, matrix in _compute_world_matrices(nodes, root_indices).items()
                    if index not in self.scene_matrices
                }

    def get_matrix(self, node_index: int) -> np.ndarray:
        """Return the (4, 4) world matrix of node `node_index`."""
        return self.scene_matrices[node_index] if node_index in self.scene_matrices else self.world_matrices[node_index]

    def list_ancestors(self, node_index: int) -> list[int]:
        """Return the ancestors of node `node_index`, from its parent to its root."""
        ancestors: dict[int, None] = {}
        while node_index in self.parents:
            node_index = self.parents[node_index]
            if node_index in ancestors:
                raise ValueError(f"node {node_index} is its own ancestor")
            ancestors[node_index] = None
        return list(ancestors)

    def list_names(self, node_index: int) -> tuple[str, ...]:
        """Return the name of mesh node `node_index`, or else that of its mesh, and then the names of its ancestors."""
        nodes = self._tree["nodes"]
        names = [nodes[node_index].get("name") or self._tree["meshes"][nodes[node_index]["mesh"]].get("name")]
        names += [nodes[ancestor].get("name") for ancestor in self.list_ancestors(node_index)]
        return tuple(str(name or "") for name in names)


def has_faces(primitive: Json) -> bool:
    """Return whether `primitive` consists of triangles, and not of lines or points."""
    return primitive.get("mode", TRIANGLES_MODE) in (TRIANGLES_MODE, _STRIP_MODE, _FAN_MODE)


def read_indices(gltf: GltfContainer, primitive: Json, vertex_count: int) -> np.ndarray:
    """Read the flat vertex indices of `primitive`, which are `range(vertex_count)` if it is not indexed."""
    if "indices" not in primitive:
        return np.arange(vertex_count)
    return read_accessor(gltf, primitive["indices"])[:, 0].astype(np.int64)


def instantiate_primitives(
    gltf: GltfContainer, node_matrices: dict[int, np.ndarray], world_matrices: dict[int, np.ndarray]
) -> list[PrimitiveInstance]:
    """Instantiate the meshes of the nodes in `node_matrices`, with joints posed by `world_matrices`."""
    tree = gltf.tree
    nodes = tree.get("nodes", [])
    groups = [
        (node_index, group)
        for node_index in node_matrices
        if "mesh" in nodes[node_index]
        for group in _group_primitives(tree["meshes"][nodes[node_index]["mesh"]])
    ]
    _check_scene_size(tree, [list(group.values()) for _, group in groups])
    materials = read_materials(gltf)
    instances = []
    for node_index, group in groups:
        node = nodes[node_index]
        primitives = list(group.values())
        attributes = primitives[0]["attributes"]
        matrix = node_matrices[node_index]
        joint_matrices = None
        if "skin" in node and "JOINTS_0" in attributes:  # A skin overrides the transform of its node.
            joint_matrices = _compute_joint_matrices(gltf, tree["skins"][node["skin"]], world_matrices)
            arrays = {name: read_accessor(gltf, accessor_index) for name, accessor_index in attributes.items()}
            matrix = compute_skin_matrices(joint_matrices, arrays)
        local_mesh = _read_local_mesh(gltf, node, primitives, materials)
        instances.append(PrimitiveInstance(node_index, list(group), local_mesh, matrix, joint_matrices))
    return instances


def concatenate_instances(instances: Sequence[PrimitiveInstance]) -> MeshData:
    """Return one surface in world coordinates, with an object for each of `instances`."""
    return concatenate_mesh_data([instance.local_mesh.apply_transform(instance.matrix) for instance in instances])


def compute_vertex_slices(instances: Sequence[PrimitiveInstance]) -> list[slice]:
    """Return the vertex range of each of `instances` within the result of `concatenate_instances`."""
    offsets = accumulate((len(instance.local_mesh.vertices) for instance in instances), initial=0)
    return [slice(start, end) for start, end in pairwise(offsets)]


def _group_primitives(mesh: Json) -> list[dict[int, Json]]:
    """Group the primitives of `mesh` that have the same attributes and morph targets, keeping their indices."""
    groups: dict[str, dict[int, Json]] = defaultdict(dict)
    for index, primitive in enumerate(mesh["primitives"]):
        if "POSITION" in primitive["attributes"]:
            groups[repr((sorted(primitive["attributes"].items()), primitive.get("targets")))][index] = primitive
    return list(groups.values())


def _check_scene_size(tree: Json, groups: list[list[Json]]) -> None:
    """Check the limits before reading any data, because instancing lets a small file describe a very large scene."""
    counts = [accessor["count"] for accessor in tree.get("accessors", ())]
    check_limit(len(groups), "objects")
    check_limit(sum(counts[group[0]["attributes"]["POSITION"]] for group in groups), "vertices")
    primitives = (primitive for group in groups for primitive in group)
    index_count = sum(counts[primitive.get("indices", primitive["attributes"]["POSITION"])] for primitive in primitives)
    check_limit(index_count // 3, "faces")


def _compute_world_matrices(nodes: list[Json], root_indices: list[int]) -> dict[int, np.ndarray]:
    """Compute the matrices of the subtrees at `root_indices`, in depth-first order."""
    matrices = {}
    stack = [(root_index, np.eye(4)) for root_index in reversed(root_indices)]
    while stack:
        node_index, parent_matrix = stack.pop()
        if node_index in matrices:
            raise ValueError(f"node {node_index} has two parents")
        matrices[node_index] = parent_matrix @ _compute_local_matrix(nodes[node_index])
        stack += [(child, matrices[node_index]) for child in reversed(nodes[node_index].get("children", []))]
    return matrices


def _compute_local_matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], dtype=float).reshape(4, 4).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    matrix = quaternion_matrix([w, x, y, z]) * [*node.get("scale", (1, 1, 1)), 1]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _compute_joint_matrices(gltf: GltfContainer, skin: Json, world_matrices: dict[int, np.ndarray]) -> np.ndarray:
    matrices = np.array([world_matrices[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return matrices
    inverse_bind_matrices = read_accessor(gltf, skin["inverseBindMatrices"])[: len(matrices)]
    return matrices @ inverse_bind_matrices.reshape(-1, 4, 4).swapaxes(1, 2)


def _read_local_mesh(gltf: GltfContainer, node: Json, primitives: list[Json], materials: list[PBRMaterial]) -> MeshData:
    mesh = gltf.tree["meshes"][node["mesh"]]
    attributes = primitives[0]["attributes"]
    targets = primitives[0].get("targets", ())
    vertices = read_accessor(gltf, attributes["POSITION"])
    for weight, target in zip(node.get("weights", mesh.get("weights", ())), targets, strict=False):
        if weight and "POSITION" in target:
            vertices += weight * read_accessor(gltf, target["POSITION"])
    accessors = gltf.tree["accessors"]
    accessor_indices = [index for attribute_set in (attributes, *targets) for index in attribute_set.values()]
    if any(index < 0 or accessors[index]["count"] != len(vertices) for index in accessor_indices):
        raise ValueError("the attributes of a primitive have different lengths")
    for name in _ATTRIBUTE_TYPES.keys() & attributes:
        if accessors[attributes[name]]["type"] != _ATTRIBUTE_TYPES[name]:
            raise ValueError(f"{name} is not of type {_ATTRIBUTE_TYPES[name]}")
    face_arrays = [_read_faces(gltf, primitive, len(vertices)) for primitive in primitives]
    return MeshData(
        vertices,
        np.concatenate(face_arrays),
        uv=read_uv(gltf, primitives[0]),
        colors=convert_to_rgba(read_accessor(gltf, attributes["COLOR_0"])) if "COLOR_0" in attributes else None,
        has_linear_colors=True,
        normals=read_accessor(gltf, attributes["NORMAL"]) if "NORMAL" in attributes else None,
        materials=[
            materials[primitive["material"]] if "material" in primitive else DEFAULT_MATERIAL
            for primitive in primitives
        ],
        face_material_indices=np.repeat(np.arange(len(primitives)), [len(faces) for faces in face_arrays]),
        object_names=[str(node.get("name") or mesh.get("name") or "")],
    )


def _read_faces(gltf: GltfContainer, primitive: Json, vertex_count: int) -> np.ndarray:
    """Read the (m, 3) triangles of `primitive`. Lines and points have none, but their vertices are still deformed."""
    indices = read_indices(gltf, primitive, vertex_count)
    check_indices(indices, vertex_count, "vertex")
    mode = primitive.get("mode", TRIANGLES_MODE)
    if mode == TRIANGLES_MODE:
        return indices.reshape(-1, 3)
    starts = np.arange(len(indices) - 2 if has_faces(primitive) else 0)
    if mode == _STRIP_MODE:
        return indices[np.c_[starts, starts + 1 + starts % 2, starts + 2 - starts % 2]]
    return indices[np.c_[starts + 1, starts + 2, np.zeros_like(starts)]]
