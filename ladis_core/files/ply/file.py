"""Read a PLY file, and serialize it again with different geometry."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from trimesh.visual.material import PBRMaterial

from ladis_core.errors import LadisError
from ladis_core.files.colors import convert_to_rgba, normalize_float_colors
from ladis_core.files.formats import PLY, MeshFormat
from ladis_core.files.line_records import choose_number_format, get_line_ending, strip_bom
from ladis_core.files.mesh_data import MeshData, select_present_features
from ladis_core.files.normals import estimate_jacobians, estimate_seamless_jacobians, transform_normals
from ladis_core.files.output import OutputFile
from ladis_core.files.ply.layout import PlyElement, compute_property_offsets, parse_header
from ladis_core.files.ply.patch_application import compute_patched_records
from ladis_core.files.ply.property_names import (
    COLOR_PROPERTIES,
    FACE_INDEX_PROPERTIES,
    KNOWN_PROPERTIES,
    NORMAL_PROPERTIES,
    POSITION_PROPERTIES,
    UV_PROPERTIES,
)
from ladis_core.files.ply.records import read_corner_uvs, serialize_element
from ladis_core.files.polygons import Polygons, split_seams, triangulate_polygons
from ladis_core.files.references import (
    decode_reference,
    encode_reference,
    open_image,
    read_reference,
    resolve_references,
)
from ladis_core.geometry.graft import Graft

_END_HEADER_PATTERN = re.compile(rb"(\r\n|\r|\n)[ \t]*end_header[ \t]*(?:\1|\n)")
_TEXTURE_PATTERN = re.compile(rb"(?i)(comment\s+TextureFile[ \t]+)([^\r\n]*\S)")
_ELEMENT_COUNT_PATTERN = re.compile(rb"(element[ \t]+(vertex|face)[ \t]+)\d+")

# The element name, the property names, and the old and new (record_count, 3) values.
_PropertyUpdate = tuple[str, Sequence[str], np.ndarray, np.ndarray]


class PlyFile:
    """A PLY file, as a `MeshFile`. Its surface has the file's vertices in order, then the duplicates at UV seams."""

    formats: tuple[MeshFormat, ...] = (PLY,)

    def __init__(self, data: bytes, directory: Path) -> None:
        data = strip_bom(data)
        if not (end_header := _END_HEADER_PATTERN.search(data)):
            raise ValueError("no end_header line")
        self._directory = directory
        self._header = data[: end_header.end()]
        self._raw_body = data[end_header.end() :]
        self._is_ascii, self._elements = parse_header(self._header)
        self._texture_names = [decode_reference(name) for _, name in _TEXTURE_PATTERN.findall(self._header)]
        self.references = resolve_references(self._texture_names, directory)
        self._body = _parse_ascii_body(self._raw_body) if self._is_ascii else self._raw_body
        if compute_property_offsets(self._elements, self._body) < len(self._body) and self._is_ascii:
            raise LadisError("it holds more numbers than its header declares")

        if "tristrips" in self._elements and self._elements["tristrips"].count:
            raise LadisError("its faces are triangle strips, so export it again with ordinary faces")
        self._elements.setdefault("face", PlyElement(0))
        self._polygons = self._read_polygons()
        self._faces = self._polygons.faces
        presence = {
            "quads and n-gons": self._polygons.sizes.max(initial=0) > 3,
            "links to missing textures": len(self.references) < len(self._texture_names),
            "custom properties": any(set(element.properties) - KNOWN_PROPERTIES for element in self._elements.values()),
        }
        self.surface = replace(self._build_surface(), native_only_features=select_present_features(presence))

    def serialize_deformed(self, vertices: np.ndarray, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the (n, 3) positions `vertices`, and with transformed normals."""
        old_positions = self._polygons.positions
        positions = vertices[: len(old_positions)]
        updates: list[_PropertyUpdate] = [("vertex", POSITION_PROPERTIES, old_positions, positions)]
        if (normals := self.surface.normals) is not None:
            jacobians = estimate_seamless_jacobians(old_positions, positions, self._faces, self._faces, normals)
            updates.append(("vertex", NORMAL_PROPERTIES, normals, transform_normals(normals, jacobians)))
        if (normals := self._read_properties("face", NORMAL_PROPERTIES)) is not None:
            corner_polygons = np.repeat(self._polygons.triangle_polygon_indices, 3)
            jacobians = estimate_jacobians(old_positions, positions, self._faces, corner_polygons, len(normals))
            updates.append(("face", NORMAL_PROPERTIES, normals, transform_normals(normals, jacobians)))
        header = self._prepare_header(output)
        return header + (self._update_ascii_body(updates) if self._is_ascii else self._update_binary_body(updates))

    def serialize_patched(self, graft: Graft, result: MeshData, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the triangles of `graft`, and the normals and UVs of `result`."""
        header = self._prepare_header(output)
        records = compute_patched_records(self._elements, self._body, self._polygons, self.surface, graft, result)
        counts = {name.encode(): len(next(iter(records[name].values())).sizes) for name in ("vertex", "face")}
        header = _ELEMENT_COUNT_PATTERN.sub(lambda match: b"%s%d" % (match[1], counts[match[2]]), header)
        line_ending = get_line_ending(header) if self._is_ascii else None
        return header + b"".join(
            serialize_element(self._elements[name], columns, line_ending)
            for name, columns in records.items()
            if columns
        )

    def _update_ascii_body(self, updates: Sequence[_PropertyUpdate]) -> bytes:
        tokens = re.split(rb"(\S+)", self._raw_body)  # The value at byte 8i of the parsed body is token 2i + 1.
        for element_name, property_names, old_values, new_values in updates:
            number_format = choose_number_format(np.nan_to_num(new_values))
            for name, old_column, new_column in zip(property_names, old_values.T, new_values.T, strict=True):
                changed_mask = old_column != new_column
                token_indices = self._elements[element_name].properties[name].byte_offsets[changed_mask] // 4 + 1
                for token_index, value in zip(token_indices.tolist(), new_column[changed_mask].tolist(), strict=True):
                    tokens[token_index] = number_format % value
        return b"".join(tokens)

    def _update_binary_body(self, updates: Sequence[_PropertyUpdate]) -> bytearray:
        body = bytearray(self._body)
        for element_name, property_names, _, new_values in updates:
            for name, column in zip(property_names, new_values.T, strict=True):
                self._elements[element_name].properties[name].write_values(body, column)
        return body

    def _prepare_header(self, output: OutputFile) -> bytes:
        """Add the textures to `output` as sidecars, and return the header with updated references."""
        if any(self._elements["vertex"].properties[axis].declared_dtype.kind != "f" for axis in POSITION_PROPERTIES):
            raise LadisError("the source stores positions as integers, so choose another format")

        def relink_texture(match: re.Match[bytes]) -> bytes:
            return match[1] + encode_reference(output.copy_reference(decode_reference(match[2]), self._directory))

        return _TEXTURE_PATTERN.sub(relink_texture, self._header)

    def _read_polygons(self) -> Polygons:
        corner_vertex_indices, sizes = np.zeros((2, 0), int)
        for name, ply_property in self._elements["face"].properties.items():
            if name in FACE_INDEX_PROPERTIES:
                corner_vertex_indices = ply_property.read_values(self._body).astype(np.int64)
                sizes = ply_property.sizes
                break
        if (positions := self._read_properties("vertex", POSITION_PROPERTIES)) is None:
            raise LadisError("its vertex element has no x, y and z properties")
        return triangulate_polygons(positions, corner_vertex_indices, sizes)

    def _build_surface(self) -> MeshData:
        triangle_corners = self._polygons.triangle_corners
        polygon_indices = self._polygons.triangle_polygon_indices
        faces = self._faces
        source_indices = np.arange(len(self._polygons.positions))
        uv_candidates = (self._read_properties("vertex", names) for names in UV_PROPERTIES)
        uv = next((candidate for candidate in uv_candidates if candidate is not None), None)
        if (corner_uv := read_corner_uvs(self._elements["face"], self._body, self._polygons.sizes)) is not None:
            unique_uv, corner_labels = np.unique(corner_uv, axis=0, return_inverse=True)
            corner_labels = corner_labels.ravel()[triangle_corners]
            faces, source_indices, uv_indices = split_seams(faces, corner_labels, len(source_indices))
            uv = unique_uv[uv_indices]
        colors = self._read_colors("vertex")
        face_colors = self._read_colors("face")
        surface = MeshData(
            self._polygons.positions[source_indices],
            faces,
            uv,
            colors=None if colors is None else colors[source_indices],
            face_colors=None if face_colors is None else face_colors[polygon_indices],
            normals=self._read_properties("vertex", NORMAL_PROPERTIES),
            corner_normal_indices=self._faces,
        )
        if not self._texture_names:
            return surface
        images = [open_image(read_reference(name, self._directory)) for name in self._texture_names]
        surface = replace(
            surface, materials=[PBRMaterial(baseColorTexture=image, metallicFactor=0.0) for image in images]
        )
        if (texture_indices := self._read_properties("face", ["texnumber"])) is None:
            return surface
        material_indices = texture_indices[polygon_indices, 0].astype(int).clip(0, len(images) - 1)
        return replace(surface, face_material_indices=material_indices)

    def _read_colors(self, element_name: str) -> np.ndarray | None:
        properties = self._elements[element_name].properties
        names = (*COLOR_PROPERTIES, "alpha") if "alpha" in properties else COLOR_PROPERTIES
        if (colors := self._read_properties(element_name, names)) is None:
            return None
        dtype = properties["red"].declared_dtype
        if dtype.kind == "f":
            return normalize_float_colors(colors)
        return convert_to_rgba(colors / (65535 if dtype == np.uint16 else 255))

    def _read_properties(self, element_name: str, names: Sequence[str]) -> np.ndarray | None:
        """Return a column for each of `names`, or None if the element lacks any of them."""
        properties = self._elements[element_name].properties
        if not all(name in properties for name in names):
            return None
        return np.column_stack([properties[name].read_values(self._body) for name in names])


def _parse_ascii_body(text: bytes) -> bytes:
    """Convert the numbers of `text` to packed float64 values, which can be read like a binary body."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # NumPy 1 only warns when it stops at a token that is not a number.
        try:
            return np.fromstring(text.strip(), sep=" ").tobytes()
        except (ValueError, DeprecationWarning) as error:
            raise LadisError("it holds something other than numbers after its header") from error
