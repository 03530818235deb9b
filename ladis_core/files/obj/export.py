"""Serialize a mesh as a new OBJ file. trimesh's exporter would disconnect it at each material and hard edge."""

import os
import re
from io import BytesIO

import numpy as np
from trimesh.util import unique_name
from trimesh.visual.material import PBRMaterial

from ladis_core.files.line_records import choose_number_format
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.output import OutputFile
from ladis_core.files.references import decode_rgb_image

_MAX_NAME_LENGTH = 80


def export_obj(surface: MeshData, output: OutputFile) -> bytes:
    """Serialize `surface`, and add its material library and textures to `output` as sidecars."""
    chunks = []
    material_names: list[str] = []
    if "materials" in surface.get_features():
        definitions = []
        for material in surface.materials:
            material_names.append(unique_name(_sanitize_name(material.name or "material"), set(material_names)))
            definitions.append(_format_material(material_names[-1], material, output))
        library_name = output.add_sidecar(f"{_sanitize_name(output.path.stem)}.mtl", "\n".join(definitions).encode())
        chunks.append(b"mtllib %s\n" % os.fsencode(library_name))

    vertex_template = b"v" + (b" " + choose_number_format(surface.vertices)) * 3
    if surface.colors is None:
        chunks.append(_format_lines(vertex_template, surface.vertices))
    else:
        chunks.append(
            _format_lines(vertex_template + b" %.4f %.4f %.4f", np.c_[surface.vertices, surface.colors[:, :3]])
        )
    corner_template = b" %d"
    index_arrays = [surface.faces]
    if surface.uv is not None:
        chunks.append(_format_lines(b"vt %.7f %.7f", surface.uv))
        corner_template += b"/%d"
        index_arrays.append(surface.faces)
    if surface.normals is not None:
        chunks.append(_format_lines(b"vn %.5f %.5f %.5f", surface.normals))
        corner_template += b"//%d" if surface.uv is None else b"/%d"
        index_arrays.append(surface.normal_indices)

    face_rows = np.stack(index_arrays, axis=2).reshape(len(surface.faces), -1) + 1
    object_indices = surface.broadcast_to_faces(surface.face_object_indices)
    material_indices = surface.broadcast_to_faces(surface.face_material_indices)
    run_starts = np.flatnonzero(np.diff(object_indices, prepend=-1) | np.diff(material_indices, prepend=-1))
    for start, run_rows in zip(run_starts, np.split(face_rows, run_starts[1:]), strict=True):
        object_name = surface.object_names[object_indices[start]]
        if object_name and (start == 0 or object_indices[start] != object_indices[start - 1]):
            chunks.append(f"o {' '.join(object_name.split())}\n".encode())
        if material_names:
            chunks.append(f"usemtl {material_names[material_indices[start]]}\n".encode())
        chunks.append(_format_lines(b"f" + corner_template * 3, run_rows))
    return b"".join(chunks)


def _format_material(name: str, material: PBRMaterial, output: OutputFile) -> str:
    red, green, blue, alpha = np.ones(4) if material.baseColorFactor is None else material.baseColorFactor / 255
    roughness = 1.0 if material.roughnessFactor is None else material.roughnessFactor
    metalness = 1.0 if material.metallicFactor is None else material.metallicFactor
    text = f"newmtl {name}\nKd {red:.4f} {green:.4f} {blue:.4f}\nNs {1000 * (1 - roughness) ** 2:.1f}\n"
    # A factor that multiplies a texture is omitted with that texture, because it would be wrong without it.
    if material.metallicRoughnessTexture is None:
        text += f"Pr {roughness:.4f}\nPm {metalness:.4f}\n"
    if material.emissiveTexture is None and np.any(material.emissiveFactor):
        text += "Ke {:.4f} {:.4f} {:.4f}\n".format(*material.emissiveFactor)
    if material.alphaMode == "BLEND":
        text += f"d {alpha:.4f}\n"
    if image := decode_rgb_image(material.baseColorTexture):
        buffer = BytesIO()
        image.save(buffer, "PNG")
        texture_name = output.add_sidecar(f"{_sanitize_name(output.path.stem)}_{name}.png", buffer.getvalue())
        text += f"map_Kd {texture_name}\n"
    return text


def _format_lines(template: bytes, rows: np.ndarray) -> bytes:
    return (template + b"\n") * len(rows) % tuple(rows.ravel().tolist())


def _sanitize_name(name: str) -> str:
    """Make `name` valid both as an OBJ argument and as a file name."""
    return re.sub(r"[^\w.-]", "_", name)[:_MAX_NAME_LENGTH]
