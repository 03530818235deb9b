"""The format-independent representation of a triangle mesh with its attributes and materials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from trimesh.visual.material import PBRMaterial

from ladis_core.files.normals import estimate_seamless_jacobians, transform_normals
from ladis_core.geometry.vectors import apply_matrices

NON_COLOR_TEXTURES = ("normalTexture", "metallicRoughnessTexture", "occlusionTexture", "emissiveTexture")
DEFAULT_MATERIAL = PBRMaterial(
    name="default", baseColorFactor=[1.0, 1.0, 1.0, 1.0], metallicFactor=0.0, roughnessFactor=0.6, doubleSided=True
)


@dataclass(frozen=True)
class MeshData:
    """A triangle mesh with n vertices and m faces.

    Attributes:
        vertices: (n, 3) positions.
        faces: (m, 3) indices into `vertices`.
        uv: (n, 2) texture coordinates, with v upward.
        colors: (n, 4) vertex colors in [0, 1].
        face_colors: (m, 4) face colors in [0, 1].
        has_linear_colors: Whether the colors are linear, as in glTF, or sRGB, as in the other formats.
        normals: (k, 3) normals, which are zero where none was authored.
        corner_normal_indices: (m, 3) indices into `normals`, or None if there is one normal per vertex.
        materials: The materials that faces refer to.
        face_material_indices: (m,) indices into `materials`, or one index for all faces.
        object_names: The name of each object.
        face_object_indices: (m,) indices into `object_names`, or one index for all faces.
        native_only_features: Features of the source that only a save in its own format preserves.
        dropped_features: Features of the source that no save preserves.
        name_paths: For each object, its name followed by the names of its ancestor nodes.
    """

    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray | None = None
    colors: np.ndarray | None = None
    face_colors: np.ndarray | None = None
    has_linear_colors: bool = False
    normals: np.ndarray | None = None
    corner_normal_indices: np.ndarray | None = None
    materials: Sequence[PBRMaterial] = (DEFAULT_MATERIAL,)
    face_material_indices: np.ndarray | int = 0
    object_names: Sequence[str] = ("",)
    face_object_indices: np.ndarray | int = 0
    native_only_features: frozenset[str] = frozenset()
    dropped_features: frozenset[str] = frozenset()
    name_paths: Sequence[Sequence[str]] = ()

    @property
    def normal_indices(self) -> np.ndarray:
        """(m, 3) index into `normals` of each corner."""
        return self.faces if self.corner_normal_indices is None else self.corner_normal_indices

    def broadcast_to_faces(self, labels: np.ndarray | int) -> np.ndarray:
        """Return scalar or per-face `labels` as a read-only (m,) array."""
        return np.broadcast_to(labels, len(self.faces))

    def get_name_paths(self) -> Sequence[Sequence[str]]:
        """Return `name_paths`, or paths of one name if the source has no hierarchy."""
        return self.name_paths or [(name,) for name in self.object_names]

    def get_features(self) -> set[str]:
        """Return the user-facing names of the features that a conversion could lose."""
        materials = [material for material in self.materials if material is not DEFAULT_MATERIAL]
        presence = {
            "UVs": self.uv is not None,
            "colours": self.colors is not None or self.face_colors is not None,
            "normals": self.normals is not None,
            "object names": any(self.object_names),
            "materials": bool(materials),
            "colour textures": any(material.baseColorTexture for material in materials),
            "textures other than colour": any(
                getattr(material, texture_slot) for material in materials for texture_slot in NON_COLOR_TEXTURES
            ),
            "emission": any(np.any(material.emissiveFactor) for material in materials),
            "metalness": any(material.metallicFactor for material in materials),
        }
        return {*select_present_features(presence), *self.native_only_features, *self.dropped_features}

    def deformed(self, vertices: np.ndarray) -> Self:
        """Return a copy with the (n, 3) positions `vertices`, and with normals transformed by that deformation."""
        if self.normals is None:
            return replace(self, vertices=vertices)
        jacobians = estimate_seamless_jacobians(self.vertices, vertices, self.faces, self.normal_indices, self.normals)
        return replace(self, vertices=vertices, normals=transform_normals(self.normals, jacobians))

    def apply_transform(self, matrix: np.ndarray) -> Self:
        """Return a copy transformed by a (4, 4) or (n, 4, 4) `matrix`. A reflection also reverses the winding."""
        linear_part = matrix[..., :3, :3]
        winding = -1 if is_mirroring(matrix) else 1
        corner_indices = self.corner_normal_indices
        return replace(
            self,
            vertices=apply_matrices(linear_part, self.vertices) + matrix[..., :3, 3],
            faces=self.faces[:, ::winding],
            normals=None if self.normals is None else winding * transform_normals(self.normals, linear_part),
            corner_normal_indices=None if corner_indices is None else corner_indices[:, ::winding],
        )


def select_present_features(presence: Mapping[str, object]) -> frozenset[str]:
    """Return the feature names whose values in `presence` are true."""
    return frozenset(feature for feature, is_present in presence.items() if is_present)


def is_mirroring(matrix: np.ndarray) -> bool:
    """Return whether the determinant of a (4, 4) `matrix`, or the sum over (n, 4, 4) matrices, is negative."""
    return bool(np.linalg.det(matrix[..., :3, :3]).sum() < 0)


def concatenate_mesh_data(meshes: Sequence[MeshData]) -> MeshData:
    """Concatenate `meshes`, each of which is one object and has per-vertex normals or none."""

    def concatenate_attribute(name: str, default: list[float], domain: str = "vertices") -> np.ndarray | None:
        arrays = [getattr(mesh, name) for mesh in meshes]
        if all(array is None for array in arrays):
            return None
        shapes = [(len(getattr(mesh, domain)), len(default)) for mesh in meshes]
        pairs = zip(arrays, shapes, strict=True)
        return np.concatenate([np.broadcast_to(default, shape) if array is None else array for array, shape in pairs])

    vertex_offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    # Materials are compared by identity, because hashing one decodes its images.
    materials_by_id = {id(material): material for mesh in meshes for material in mesh.materials}
    indices_by_id = {material_id: index for index, material_id in enumerate(materials_by_id)}
    face_material_indices = []
    for mesh in meshes:
        material_indices = np.array([indices_by_id[id(material)] for material in mesh.materials])
        face_material_indices.append(material_indices[mesh.broadcast_to_faces(mesh.face_material_indices)])
    return MeshData(
        vertices=np.concatenate([mesh.vertices for mesh in meshes]),
        faces=np.concatenate([mesh.faces + offset for mesh, offset in zip(meshes, vertex_offsets, strict=True)]),
        uv=concatenate_attribute("uv", [0, 0]),
        colors=concatenate_attribute("colors", [1, 1, 1, 1]),
        face_colors=concatenate_attribute("face_colors", [1, 1, 1, 1], domain="faces"),
        has_linear_colors=meshes[0].has_linear_colors,
        normals=concatenate_attribute("normals", [0, 0, 0]),
        materials=list(materials_by_id.values()),
        face_material_indices=np.concatenate(face_material_indices),
        object_names=[mesh.object_names[0] for mesh in meshes],
        face_object_indices=np.repeat(np.arange(len(meshes)), [len(mesh.faces) for mesh in meshes]),
        native_only_features=frozenset().union(*(mesh.native_only_features for mesh in meshes)),
    )
