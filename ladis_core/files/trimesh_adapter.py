"""Convert between trimesh objects and `MeshData`."""

from copy import copy
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
from trimesh import PointCloud, Scene, Trimesh
from trimesh.visual import ColorVisuals, TextureVisuals
from trimesh.visual.color import to_float
from trimesh.visual.material import MultiMaterial, PBRMaterial

from ladis_core.errors import LadisError
from ladis_core.files.colors import convert_to_rgba
from ladis_core.files.corner_attributes import AttributeInterpolation
from ladis_core.files.formats import FORMATS_BY_SUFFIX, GLB, IN_MEMORY, MeshFormat
from ladis_core.files.mesh_data import MeshData, concatenate_mesh_data
from ladis_core.files.polygons import check_geometry


def detect_source_format(source: Trimesh | PointCloud | Scene) -> MeshFormat:
    """Return the format that trimesh loaded `source` from.

    Flattening a scene discards its file type, but the metadata may retain a glTF flag or the file name.
    """
    if "from_gltf_primitive" in source.metadata:
        return GLB
    name = f"file.{source.source.file_type}" if source.source.file_type else str(source.metadata.get("name"))
    return FORMATS_BY_SUFFIX.get(PurePath(name).suffix.lower(), IN_MEMORY)


def convert_from_trimesh(mesh: Trimesh | PointCloud, has_linear_colors: bool) -> MeshData:
    """Copy the geometry and attributes of `mesh`, whose colors are sRGB unless `has_linear_colors`."""
    vertices = np.array(mesh.vertices)
    faces = np.array(getattr(mesh, "faces", ()), np.int64).reshape(-1, 3)
    check_geometry(vertices, faces)
    visual: Any = mesh.visual
    fields: dict[str, Any] = {}
    if visual.kind == "vertex" and len(visual.vertex_colors):
        fields["colors"] = visual.vertex_colors / 255
    elif visual.kind == "face":
        fields["face_colors"] = visual.face_colors / 255
    elif visual.kind == "texture":
        materials = getattr(visual.material, "materials", [visual.material])
        fields["materials"] = [_convert_to_pbr(material) for material in materials]
        if visual.face_materials is not None:
            fields["face_material_indices"] = np.array(visual.face_materials)
        if np.shape(visual.uv) == (len(vertices), 2):
            fields["uv"] = np.array(visual.uv)
        if "color" in visual.vertex_attributes:
            fields["colors"] = convert_to_rgba(to_float(visual.vertex_attributes["color"]))
    if isinstance(mesh, Trimesh) and "vertex_normals" in mesh._cache:  # trimesh stores loaded normals in its cache.
        fields["normals"] = np.array(mesh.vertex_normals)
    return MeshData(vertices, faces, has_linear_colors=has_linear_colors, **fields)


def convert_from_scene(scene: Scene, has_linear_colors: bool) -> MeshData:
    """Concatenate the meshes of `scene` in world coordinates or, if it has none, its point clouds."""
    instances = []
    for node in scene.graph.nodes_geometry:
        matrix, geometry_name = scene.graph[node]
        geometry = scene.geometry[geometry_name]
        if isinstance(geometry, Trimesh | PointCloud) and len(geometry.vertices):
            local_mesh = replace(convert_from_trimesh(geometry, has_linear_colors), object_names=[str(node)])
            instances.append(local_mesh.apply_transform(matrix))
    if not instances:
        raise LadisError("it has no faces")
    return concatenate_mesh_data([instance for instance in instances if len(instance.faces)] or instances)


def convert_to_trimesh(surface: MeshData) -> Trimesh:
    """Create a Trimesh with the geometry, UVs, colors and materials of `surface`."""
    visual: ColorVisuals | TextureVisuals
    if surface.get_features() & {"UVs", "materials"}:
        if len(surface.materials) == 1:
            visual = TextureVisuals(surface.uv, surface.materials[0])
        else:
            material_indices = surface.broadcast_to_faces(surface.face_material_indices)
            visual = TextureVisuals(surface.uv, MultiMaterial(list(surface.materials)), face_materials=material_indices)
        if surface.colors is not None:
            visual.vertex_attributes["color"] = surface.colors.astype(np.float32)
    else:
        visual = ColorVisuals(vertex_colors=surface.colors, face_colors=surface.face_colors)
    return Trimesh(surface.vertices, surface.faces, visual=visual, process=False)


def copy_with_vertices(mesh: Trimesh, vertices: np.ndarray) -> Trimesh:
    """Copy `mesh` with the (n, 3) positions `vertices`. Materials are shared, because textures can be very large."""
    source_visual: Any = mesh.visual
    visual: ColorVisuals | TextureVisuals
    if isinstance(source_visual, TextureVisuals):
        visual = TextureVisuals(material=source_visual.material, face_materials=copy(source_visual.face_materials))
        visual.vertex_attributes.update(_copy_attributes(source_visual.vertex_attributes))
    elif source_visual.kind:
        color_attribute = f"{source_visual.kind}_colors"
        visual = ColorVisuals(**{color_attribute: getattr(source_visual, color_attribute).copy()})
    else:
        visual = ColorVisuals()
    result = Trimesh(np.array(vertices), np.array(mesh.faces), visual=visual, process=False)
    result.metadata.update(mesh.metadata)
    result.vertex_attributes.update(_copy_attributes(mesh.vertex_attributes))
    result.face_attributes.update(_copy_attributes(mesh.face_attributes))
    result.source.file_type = mesh.source.file_type  # A later edit infers the up axis from it.
    return result


def build_patched_trimesh(
    mesh: Trimesh, surface: MeshData, interpolation: AttributeInterpolation, source_face_indices: np.ndarray
) -> Trimesh:
    """Convert a patched surface to a Trimesh that has the materials and custom attributes of its source.

    Args:
        mesh: The mesh before the graft.
        surface: The mesh after the graft.
        interpolation: The map from the vertices of `mesh` to those of `surface`.
        source_face_indices: For each face of `surface`, the face of `mesh` that supplies its attributes.
    """
    result = convert_to_trimesh(surface)
    if isinstance(result.visual, TextureVisuals) and isinstance(mesh.visual, TextureVisuals):
        result.visual.material = mesh.visual.material
    for name, values in mesh.vertex_attributes.items():
        if (values := np.asarray(values)).shape[:1] == (len(mesh.vertices),):
            if values.dtype.kind == "f":
                result.vertex_attributes[name] = interpolation.interpolate_values(values)
            else:
                result.vertex_attributes[name] = values[interpolation.dominant_indices]
    for name, values in mesh.face_attributes.items():
        if (values := np.asarray(values)).shape[:1] == (len(mesh.faces),):
            result.face_attributes[name] = values[source_face_indices]
    return result


def _copy_attributes(attributes: Any) -> dict[str, Any]:
    return {name: copy(values) for name, values in attributes.items()}


def _convert_to_pbr(material: Any) -> PBRMaterial:
    if isinstance(material, PBRMaterial):
        return material
    pbr_material = material.to_pbr()
    pbr_material.name = material.name
    pbr_material.metallicFactor = 0.0
    return pbr_material
