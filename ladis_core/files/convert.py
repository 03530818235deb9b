"""Serialize a mesh in a format other than that of its source."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from trimesh import Scene, Trimesh
from trimesh.exchange.gltf import export_glb
from trimesh.exchange.ply import export_ply
from trimesh.exchange.stl import export_stl
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from ladis_core.files.colors import convert_color_space
from ladis_core.files.formats import GLB, GLTF, OBJ, PLY, MeshFormat, compute_format_rotation
from ladis_core.files.gltf.container import GltfContainer
from ladis_core.files.mesh_data import NON_COLOR_TEXTURES, MeshData
from ladis_core.files.obj.export import export_obj
from ladis_core.files.output import OutputFile
from ladis_core.files.ply.layout import parse_header
from ladis_core.files.polygons import split_seams
from ladis_core.files.precision import check_single_precision, choose_origin, is_double_precision_required
from ladis_core.files.references import decode_rgb_image
from ladis_core.geometry.vectors import normalize_vectors

_DEFAULT_OBJECT_NAME = "Model"  # Not the output's stem, which in a batch contains the prompt.
_PLY_POSITION_BYTES = 12  # Each of trimesh's vertex records starts with three float32 coordinates.


def convert_format(surface: MeshData, source_format: MeshFormat, output: OutputFile) -> bytes:
    """Serialize `surface` in the format of `output`, rotated from the up axis of `source_format`."""
    target_format = output.format
    if source_format.up != target_format.up:
        surface = surface.apply_transform(block_diag(compute_format_rotation(source_format, target_format), 1))
    if target_format in (GLB, GLTF):
        gltf, _ = build_gltf([split_vertices_by_attributes(surface)], output)
        return gltf.to_bytes(output)
    if target_format == OBJ:
        return export_obj(_convert_to_vertex_colors(surface, is_linear=False), output)
    if target_format == PLY:
        return _export_ply(_convert_to_vertex_normals(surface))
    check_single_precision(surface)
    return export_stl(Trimesh(surface.vertices, surface.faces, process=False))


def _export_ply(surface: MeshData) -> bytes:
    mesh = Trimesh(surface.vertices, surface.faces, vertex_normals=surface.normals, process=False)
    for attribute, colors in (("face_colors", surface.face_colors), ("vertex_colors", surface.colors)):
        if colors is not None:
            srgb_colors = convert_color_space(colors, surface.has_linear_colors, is_target_linear=False)
            setattr(mesh.visual, attribute, srgb_colors)
    if surface.uv is not None:
        mesh.vertex_attributes.update(zip("st", surface.uv.astype(np.float32).T, strict=True))
    data = export_ply(mesh, vertex_normal=surface.normals is not None)
    return widen_ply_positions(data, surface.vertices) if is_double_precision_required(surface) else data


def widen_ply_positions(data: bytes, positions: np.ndarray) -> bytes:
    """Replace the float32 positions of trimesh's binary PLY `data` with (n, 3) float64 `positions`."""
    header, terminator, body = data.partition(b"end_header\n")
    _, elements = parse_header(header + terminator)
    record_size = sum(ply_property.declared_dtype.itemsize for ply_property in elements["vertex"].properties.values())
    byte_count = len(positions) * record_size
    records = np.frombuffer(body, np.uint8, byte_count).reshape(len(positions), -1)
    records = np.c_[np.ascontiguousarray(positions, "<f8").view(np.uint8), records[:, _PLY_POSITION_BYTES:]]
    header = re.sub(rb"property float ([xyz])\n", rb"property double \1\n", header)
    return header + terminator + records.tobytes() + body[byte_count:]


def split_vertices_by_attributes(surface: MeshData) -> MeshData:
    """Duplicate vertices until each has one normal and one color, as glTF requires. Faces keep their order."""
    return _convert_to_vertex_normals(_convert_to_vertex_colors(surface, is_linear=True))


def build_gltf(surfaces: Sequence[MeshData], output: OutputFile) -> tuple[GltfContainer, list[tuple[int, np.ndarray]]]:
    """Build a glTF scene with one mesh for each combination of surface, object and material.

    Args:
        surfaces: Results of `split_vertices_by_attributes`.
        output: The destination.

    Returns:
        The container and, for each of its meshes, an index into `surfaces` and the indices of that surface's
        vertices that the mesh contains.
    """
    scene = Scene()
    mesh_sources = []
    origin = choose_origin(surfaces[0])
    for surface_index, surface in enumerate(surfaces):
        for name, mesh, vertex_indices in _split_into_primitives(replace(surface, vertices=surface.vertices - origin)):
            scene.add_geometry(mesh, geom_name=name or _DEFAULT_OBJECT_NAME)
            mesh_sources.append((surface_index, vertex_indices))
    gltf = GltfContainer(export_glb(scene), output.path.parent)
    if origin.any():
        for node in gltf.tree["nodes"]:
            if "mesh" in node:
                node["translation"] = origin.tolist()
    return gltf, mesh_sources


def _decode_textures(material: PBRMaterial) -> PBRMaterial:
    """Copy `material` with decoded textures, which trimesh writes as PNG instead of recompressing them as JPEG."""
    material = copy(material)
    material._data = dict(material._data)
    for texture_slot in ("baseColorTexture", *NON_COLOR_TEXTURES):
        setattr(material, texture_slot, decode_rgb_image(getattr(material, texture_slot)))
    return material


def _split_into_primitives(surface: MeshData) -> Iterator[tuple[str, Trimesh, np.ndarray]]:
    """Yield the object name, mesh and source vertex indices of each combination of object and material."""
    materials = [_decode_textures(material) for material in surface.materials]
    keys = surface.broadcast_to_faces(surface.face_object_indices) * len(materials) + surface.face_material_indices
    order = np.argsort(keys, kind="stable")
    face_groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    for face_indices in face_groups:
        object_index, material_index = divmod(keys[face_indices[0]], len(materials))
        faces = surface.faces[face_indices]
        vertex_indices = np.unique(faces) if len(face_groups) > 1 else np.arange(len(surface.vertices))
        visual = TextureVisuals(None if surface.uv is None else surface.uv[vertex_indices], materials[material_index])
        if surface.colors is not None:
            visual.vertex_attributes["color"] = surface.colors[vertex_indices].astype(np.float32)
        mesh = Trimesh(
            surface.vertices[vertex_indices],
            np.searchsorted(vertex_indices, faces),
            vertex_normals=None if surface.normals is None else surface.normals[vertex_indices],
            visual=visual,
            process=False,
        )
        yield surface.object_names[object_index], mesh, vertex_indices


def _convert_to_vertex_colors(surface: MeshData, is_linear: bool) -> MeshData:
    if surface.face_colors is not None and surface.colors is None:
        palette, face_labels = np.unique(surface.face_colors, axis=0, return_inverse=True)
        corner_labels = np.broadcast_to(face_labels.reshape(-1, 1), surface.faces.shape)
        surface, vertex_labels = _split_vertices(surface, corner_labels)
        surface = replace(surface, colors=palette[vertex_labels])
    if surface.colors is None:
        return surface
    colors = convert_color_space(surface.colors, surface.has_linear_colors, is_linear)
    return replace(surface, colors=colors, has_linear_colors=is_linear)


def _convert_to_vertex_normals(surface: MeshData) -> MeshData:
    """Give each vertex one unit normal. A normal that was not authored is computed from the adjacent faces."""
    if (normals := surface.normals) is None:
        return surface
    surface, normal_indices = _split_vertices(surface, surface.normal_indices)
    normals = normalize_vectors(normals[normal_indices])
    missing_mask = ~(np.abs(normals).sum(axis=1) > 0)  # The negated comparison includes NaN.
    if missing_mask.any():
        computed_normals = Trimesh(surface.vertices, surface.faces, process=False).vertex_normals[missing_mask]
        normals[missing_mask] = np.where(computed_normals.any(axis=1, keepdims=True), computed_normals, [0, 0, 1])
    return replace(surface, normals=normals, corner_normal_indices=None)


def _split_vertices(surface: MeshData, corner_labels: np.ndarray) -> tuple[MeshData, np.ndarray]:
    """Split the vertices by (m, 3) `corner_labels`, and return the mesh and the label of each of its vertices."""
    faces, source_indices, vertex_labels = split_seams(surface.faces, corner_labels, len(surface.vertices))
    split_surface = replace(
        surface,
        vertices=surface.vertices[source_indices],
        faces=faces,
        uv=None if surface.uv is None else surface.uv[source_indices],
        colors=None if surface.colors is None else surface.colors[source_indices],
        corner_normal_indices=surface.normal_indices,
    )
    return split_surface, vertex_labels
