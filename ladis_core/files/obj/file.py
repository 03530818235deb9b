"""Read an OBJ file, and serialize it again with different geometry."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ladis_core.files.colors import convert_to_rgba, normalize_float_colors
from ladis_core.files.followers import is_follower_name
from ladis_core.files.formats import OBJ, MeshFormat
from ladis_core.files.line_records import LineRecords, get_line_ending, replace_numbers
from ladis_core.files.mesh_data import DEFAULT_MATERIAL, MeshData, select_present_features
from ladis_core.files.normals import estimate_seamless_jacobians, transform_normals
from ladis_core.files.obj.faces import parse_faces, renumber_normals
from ladis_core.files.obj.materials import MaterialLibraries
from ladis_core.files.obj.patch_application import serialize_patched_obj
from ladis_core.files.obj.polypaint import read_polypaint
from ladis_core.files.obj.vertex_colors import has_vertex_colors, read_vertex_colors
from ladis_core.files.output import OutputFile
from ladis_core.files.polygons import split_seams, triangulate_polygons
from ladis_core.files.size_limits import check_limit
from ladis_core.geometry.graft import Graft

# A comment is matched first and kept, because its final backslash, as in a Windows path, is no continuation.
_COMMENT_OR_CONTINUATION_PATTERN = re.compile(rb"(#[^\r\n]*)|\\(?<=[\d \t]\\)\r?\n")
_NORMAL_MATCH_DECIMALS = 5


class ObjFile:
    """An OBJ file, as a `MeshFile`. Its surface has the `v` lines in order, then the duplicates at UV seams."""

    formats: tuple[MeshFormat, ...] = (OBJ,)

    def __init__(self, data: bytes, directory: Path) -> None:
        # These counts are lower bounds. They are checked first, because parsing that many lines would take minutes.
        check_limit(data.count(b"\nv "), "vertices")
        check_limit(data.count(b"\nf "), "faces")
        self._text = text = LineRecords(_join_continued_lines(data))
        if not text.count_lines(b"v"):
            raise ValueError("no vertex statements")
        check_limit(text.count_lines(b"v"), "vertices")
        check_limit(text.count_lines(b"o"), "objects")
        self._positions = text.parse_numbers(b"v", (1, 2, 3))
        self._normals = text.parse_numbers(b"vn", (1, 2, 3))
        self._faces = parse_faces(text)
        self._polygons = triangulate_polygons(self._positions, self._faces.vertex_indices, self._faces.sizes)
        self._libraries = MaterialLibraries(text, directory)
        self.references = self._libraries.references
        self.surface = self._assign_objects_and_materials(self._build_surface())

    def serialize_deformed(self, vertices: np.ndarray, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the (n, 3) positions `vertices`, and with transformed normals."""
        lines = self._text.lines.copy()
        positions = vertices[: len(self._positions)]
        replace_numbers(lines, self._text.get_line_indices(b"v"), self._positions, positions)
        if (self._faces.normal_indices >= 0).any():
            self._rewrite_normals(lines, positions)
        self._libraries.relink_libraries(lines, output)
        return b"".join(lines)

    def serialize_patched(self, graft: Graft, result: MeshData, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the triangles of `graft`, and the normals and UVs of `result`."""
        lines = self._text.lines.copy()
        self._libraries.relink_libraries(lines, output)
        return serialize_patched_obj(self._text, lines, self._faces, self._polygons, self.surface, graft, result)

    def _build_surface(self) -> MeshData:
        text = self._text
        faces = self._polygons.faces
        triangle_corners = self._polygons.triangle_corners
        source_indices = np.arange(len(self._positions))
        uv = colors = None
        # The appended rows of zeros below are selected by the index -1, which means "absent".
        if (self._faces.uv_indices >= 0).any():
            corner_uv_indices = self._faces.uv_indices[triangle_corners]
            faces, source_indices, uv_indices = split_seams(faces, corner_uv_indices, len(source_indices))
            uv = np.vstack([text.parse_numbers(b"vt", (1, 2)), [0, 0]])[uv_indices]
        if has_vertex_colors(text):
            colors = normalize_float_colors(read_vertex_colors(text))[source_indices]
        elif (polypaint := read_polypaint(text)) is not None:
            colors = convert_to_rgba(polypaint[source_indices, 1:] / 255)
        surface = MeshData(self._positions[source_indices], faces, uv, colors)
        if not (self._faces.normal_indices >= 0).any():
            return surface
        corner_pair_indices, normal_indices = self._pair_normals_with_vertices()
        normals = np.vstack([self._normals, [0, 0, 0]])[normal_indices]
        return replace(surface, normals=normals, corner_normal_indices=corner_pair_indices[triangle_corners])

    def _assign_objects_and_materials(self, surface: MeshData) -> MeshData:
        text = self._text
        face_lines = text.get_line_indices(b"f")[self._polygons.triangle_polygon_indices]
        material_names, material_indices = _resolve_state(text, b"usemtl", face_lines)
        object_names, object_indices = _resolve_state(text, b"o" if text.count_lines(b"o") else b"g", face_lines)
        name_paths: Sequence[tuple[str, ...]] = [(name.decode(errors="replace"),) for name in object_names]
        has_objects_and_groups = text.count_lines(b"o") and text.count_lines(b"g")
        if has_objects_and_groups:
            name_paths, object_indices = _separate_follower_groups(text, face_lines, name_paths, object_indices)
        presence = {
            "curves and surfaces": text.count_lines(b"curv") + text.count_lines(b"surf"),
            "quads and n-gons": self._faces.sizes.max(initial=0) > 3,
            "lines and points": text.count_lines(b"l") + text.count_lines(b"p"),
            "groups": has_objects_and_groups,
            "smoothing groups": surface.normals is None and set(text.get_arguments(b"s")) - {b"off", b"0"},
        }
        return replace(
            surface,
            materials=[self._libraries.load_material(name) if name else DEFAULT_MATERIAL for name in material_names],
            face_material_indices=material_indices,
            object_names=[name_path[-1] for name_path in name_paths],
            name_paths=name_paths,
            face_object_indices=object_indices,
            native_only_features=select_present_features(presence) | self._libraries.native_only_features,
        )

    def _pair_normals_with_vertices(self) -> tuple[np.ndarray, np.ndarray]:
        """Enumerate the distinct (normal, vertex) pairs, because vertices that share a `vn` can rotate differently.

        Returns:
            The pair index of each corner, and the `vn` index of each pair, which is ascending and -1 if absent.
        """
        vertex_count = len(self._positions)
        corner_keys = self._faces.normal_indices * vertex_count + self._faces.vertex_indices
        pair_keys, corner_pair_indices = np.unique(corner_keys, return_inverse=True)
        return corner_pair_indices, pair_keys // vertex_count

    def _rewrite_normals(self, lines: list[bytes], positions: np.ndarray) -> None:
        """Replace each `vn` line with one line per distinct transformed normal, and renumber the faces to match."""
        corner_pair_indices, normal_indices = self._pair_normals_with_vertices()
        old_normals = self._normals[normal_indices]
        triangle_pair_indices = corner_pair_indices[self._polygons.triangle_corners]
        jacobians = estimate_seamless_jacobians(
            self._positions, positions, self._polygons.faces, triangle_pair_indices, old_normals
        )
        authored_mask = normal_indices >= 0
        normal_indices = normal_indices[authored_mask]
        new_normals = transform_normals(old_normals, jacobians)[authored_mask]

        # A variant is one distinct transformed value of one `vn` line.
        changed_mask = (new_normals != old_normals[authored_mask]).any(axis=1)
        keys = np.c_[normal_indices, changed_mask, new_normals.round(_NORMAL_MATCH_DECIMALS)]
        _, first_pairs, variant_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        source_indices = normal_indices[first_pairs]
        normal_lines = self._text.get_line_indices(b"vn")
        variants = [_terminate_line(lines[line_index]) for line_index in normal_lines[source_indices].tolist()]
        replace_numbers(variants, np.arange(len(variants)), self._normals[source_indices], new_normals[first_pairs])
        used_indices, starts, counts = np.unique(source_indices, return_index=True, return_counts=True)
        used_lines = normal_lines[used_indices]
        for line_index, start, count in zip(used_lines.tolist(), starts.tolist(), counts.tolist(), strict=True):
            lines[line_index] = b"".join(variants[start : start + count])
        if counts.max() > 1:
            preceding_unused_counts = source_indices - np.searchsorted(used_indices, source_indices)
            new_indices = (np.arange(len(variants)) + preceding_unused_counts)[variant_indices.ravel()]
            authored_pairs = corner_pair_indices[self._faces.normal_indices >= 0] - np.count_nonzero(~authored_mask)
            renumber_normals(lines, self._text.get_line_indices(b"f"), new_indices[authored_pairs])


def _join_continued_lines(data: bytes) -> bytes:
    if b"\\" not in data:
        return data
    return _COMMENT_OR_CONTINUATION_PATTERN.sub(lambda match: match[1] or b" ", data)


def _resolve_state(text: LineRecords, keyword: bytes, face_lines: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    """Return the distinct arguments of a state statement such as `usemtl`, and the index of each face's argument."""
    latest_statements = np.searchsorted(text.get_line_indices(keyword), face_lines)
    used_statements, face_statements = np.unique(latest_statements, return_inverse=True)
    arguments = [b"", *text.get_arguments(keyword)]
    indices_by_name: dict[bytes, int] = {}
    name_indices = [indices_by_name.setdefault(arguments[index], len(indices_by_name)) for index in used_statements]
    return list(indices_by_name) or [b""], np.array(name_indices, int)[face_statements]


def _separate_follower_groups(
    text: LineRecords, face_lines: np.ndarray, name_paths: Sequence[tuple[str, ...]], object_indices: np.ndarray
) -> tuple[Sequence[tuple[str, ...]], np.ndarray]:
    """Split the objects by group if any group is a collision hull or a level of detail.

    Returns:
        The group name and the object name of each resulting object, and each face's index into them.
    """
    raw_names, group_indices = _resolve_state(text, b"g", face_lines)
    group_names = [name.decode(errors="replace") for name in raw_names]
    if not any(map(is_follower_name, group_names)):
        return name_paths, object_indices
    group_lines, object_lines = (np.r_[-1, text.get_line_indices(keyword)] for keyword in (b"g", b"o"))
    group_starts = group_lines[np.searchsorted(group_lines, face_lines) - 1]
    object_starts = object_lines[np.searchsorted(object_lines, face_lines) - 1]
    group_indices = np.where(group_starts > object_starts, group_indices, len(group_names))  # An `o` ends a group.
    group_names.append("")
    group_count = len(group_names)
    keys, face_key_indices = np.unique(object_indices * group_count + group_indices, return_inverse=True)
    return [
        (group_names[key % group_count], *name_paths[key // group_count]) for key in keys.tolist()
    ], face_key_indices


def _terminate_line(line: bytes) -> bytes:
    return line if get_line_ending(line) else line + b"\n"
