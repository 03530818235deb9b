"""Apply a graft to the lines of an OBJ file, preserving every statement that it does not affect."""

from itertools import pairwise

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import find_first_duplicates
from ladis_core.files.line_records import LineRecords, format_records, pad_texture_coordinate, replace_numbers
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.obj.faces import ObjFaces
from ladis_core.files.obj.line_editor import ObjLineEditor
from ladis_core.files.obj.polypaint import POLYPAINT_KEYWORD, format_polypaint, read_polypaint
from ladis_core.files.obj.vertex_colors import read_vertex_colors
from ladis_core.files.patched_polygons import PatchedPolygons
from ladis_core.files.polygons import Polygons
from ladis_core.geometry.graft import Graft

_STATE_KEYWORDS = (b"o", b"g", b"usemtl", b"s")
_VALUE_MATCH_DECIMALS = 6


def serialize_patched_obj(
    text: LineRecords,
    lines: list[bytes],
    faces: ObjFaces,
    polygons: Polygons,
    source: MeshData,
    graft: Graft,
    result: MeshData,
) -> bytes:
    """Serialize an OBJ file after a graft.

    A run is a sequence of faces with no state statement between them. A new polygon is appended to its donor's run,
    and so has the same object, group, material and smoothing group.

    Args:
        text: The parsed file.
        lines: A copy of its lines, with updated `mtllib` statements.
        faces: Its `f` statements.
        polygons: Its polygons.
        source: Its triangle mesh.
        graft: A graft of `source`.
        result: `source` after the graft, which supplies the normals and UVs.
    """
    face_lines = text.get_line_indices(b"f")
    state_lines = np.sort(np.concatenate([text.get_line_indices(keyword) for keyword in _STATE_KEYWORDS]))
    run_indices = np.searchsorted(state_lines, face_lines)
    patched = PatchedPolygons(polygons, source, graft, result, polygon_labels=run_indices)
    intact_count = len(patched.intact_polygon_indices)
    last_faces = np.searchsorted(run_indices, run_indices[patched.source_polygon_indices], side="right") - 1
    anchor_lines = face_lines[last_faces]
    anchor_lines[:intact_count] = face_lines[patched.intact_polygon_indices]
    corner_lines = anchor_lines.repeat(patched.sizes)

    editor = ObjLineEditor(text, lines)
    corner_numbers = np.zeros((len(patched.corners), 3), int)
    new_indices, added_records, polypaint = _update_vertex_records(text, editor.lines, polygons, patched, result)
    corner_numbers[:, 0] = editor.renumber_records(b"v", faces.vertex_indices, new_indices, added_records, corner_lines)
    if polypaint is not None:
        editor.replace_vertex_comments(POLYPAINT_KEYWORD, polypaint, format_polypaint)
    for column, keyword, old_indices, values, value_indices in (
        (1, b"vt", faces.uv_indices, result.uv, result.faces),
        (2, b"vn", faces.normal_indices, result.normals, result.normal_indices),
    ):
        if values is not None:
            new_indices, added_records = _update_attribute_records(
                text, editor.lines, keyword, old_indices, patched, values[value_indices]
            )
            corner_numbers[:, column] = editor.renumber_records(
                keyword, old_indices, new_indices, added_records, corner_lines
            )

    corner_offsets = np.r_[0, patched.sizes.cumsum()]
    # Without explicit normals, a smoothing group would also smooth the sharp edges of generated geometry.
    flat_mask = patched.generated_mask & (corner_numbers[corner_offsets[:-1], 2] == 0)
    return editor.serialize_with_faces(
        _format_faces(corner_numbers, corner_offsets), anchor_lines, intact_count, flat_mask
    )


def _format_faces(corner_numbers: IntArray, corner_offsets: IntArray) -> list[bytes]:
    """Format `f` statements from the (c, 3) `v`, `vt` and `vn` numbers of their corners, omitting zeros."""
    data = b"%d/%d/%d " * len(corner_numbers) % tuple(corner_numbers.ravel().tolist())
    # The replacements remove an absent normal, an absent UV that is then last, and an absent UV before a normal.
    corners = data.replace(b"/0 ", b" ").replace(b"/0 ", b" ").replace(b"/0/", b"//").split()
    return [b"f " + b" ".join(corners[start:end]) for start, end in pairwise(corner_offsets.tolist())]


def _update_vertex_records(
    text: LineRecords, lines: list[bytes], polygons: Polygons, patched: PatchedPolygons, result: MeshData
) -> tuple[IntArray, list[bytes], FloatArray | None]:
    """Update the `v` entries of `lines` in place.

    Returns:
        The record index of each output corner, the records to add, and the polypaint of all records, if any.
    """
    old_count = len(polygons.positions)
    replace_numbers(lines, text.get_line_indices(b"v"), polygons.positions, patched.positions[:old_count])

    # There is one row for each of the file's vertices, followed by one for each used corner.
    used_corners, corner_rows = np.unique(patched.corners, return_inverse=True)
    position_indices = patched.corner_vertex_indices[used_corners]
    interpolation = patched.vertex_interpolation[used_corners]
    colors = None
    if result.colors is not None and not np.isnan(old_colors := read_vertex_colors(text)).all():
        colors = np.r_[old_colors, interpolation.interpolate_values(old_colors).clip(0, np.nanmax(old_colors))]
    if (polypaint := read_polypaint(text)) is not None:
        polypaint = np.r_[polypaint, interpolation.interpolate_values(polypaint).clip(0, 255).round()]
    record_indices = find_first_duplicates(np.r_[np.arange(old_count), position_indices], colors, polypaint)[old_count:]
    added_mask = record_indices >= old_count
    added_rows, added_indices = np.unique(record_indices[added_mask], return_inverse=True)
    record_indices[added_mask] = old_count + added_indices

    added_records = format_records(b"v", patched.positions[position_indices[added_rows - old_count]])
    if colors is not None:
        suffixes = [b"" if np.isnan(rgb).any() else b" %.6g %.6g %.6g" % tuple(rgb) for rgb in colors[added_rows]]
        added_records = [record + suffix for record, suffix in zip(added_records, suffixes, strict=True)]
    if polypaint is not None:
        polypaint = polypaint[np.r_[np.arange(old_count), added_rows]]
    return record_indices[corner_rows], added_records, polypaint


def _update_attribute_records(
    text: LineRecords,
    lines: list[bytes],
    keyword: bytes,
    old_indices: IntArray,
    patched: PatchedPolygons,
    result_values: FloatArray,
) -> tuple[IntArray, list[bytes]]:
    """Update the `vt` or `vn` entries of `lines` in place.

    Args:
        text: The parsed file.
        lines: The lines to modify.
        keyword: `vt` or `vn`.
        old_indices: The record index of each of the file's corners, or -1 for none.
        patched: The output polygons.
        result_values: (m, 3, k) values at the corners of the patched triangles.

    Returns:
        The record index of each output corner, or -1 for none, and the records to add.
    """
    old_values = text.parse_numbers(keyword, range(1, 1 + result_values.shape[2]))
    used_corners, corner_rows = np.unique(patched.corners, return_inverse=True)
    values = patched.gather_corner_values(old_values[old_indices], result_values)[used_corners]
    source_indices = old_indices[patched.corner_interpolation[used_corners].dominant_indices]
    old_corner_mask = used_corners < len(old_indices)
    present_mask = source_indices >= 0

    # A new corner shares the record of an equal corner at its vertex. An old record is split if its corners differ.
    first_duplicates = find_first_duplicates(2 * patched.corner_vertex_indices[used_corners] + present_mask, values)
    representative_rows = np.where(old_corner_mask, np.arange(len(used_corners)), first_duplicates)
    changed_mask = (values != old_values[source_indices]).any(axis=1)
    record_keys = np.where(old_corner_mask, source_indices, len(old_values) + representative_rows)
    keys = np.c_[record_keys, changed_mask, np.nan_to_num(values).round(_VALUE_MATCH_DECIMALS)]
    present_rows = representative_rows[present_mask]
    _, first_indices, variant_indices = np.unique(keys[present_rows], axis=0, return_index=True, return_inverse=True)
    variant_rows = present_rows[first_indices]

    # The first variant of an old record reuses its line.
    reuse_mask = old_corner_mask[variant_rows] & (np.diff(keys[variant_rows, 0], prepend=-1) != 0)
    reused_rows = variant_rows[reuse_mask]
    reused_lines = text.get_line_indices(keyword)[source_indices[reused_rows]]
    if keyword == b"vt":
        for line_index in reused_lines[changed_mask[reused_rows]].tolist():
            lines[line_index] = pad_texture_coordinate(lines[line_index])
    replace_numbers(lines, reused_lines, old_values[source_indices[reused_rows]], values[reused_rows])

    variant_records = np.where(reuse_mask, source_indices[variant_rows], len(old_values) + (~reuse_mask).cumsum() - 1)
    record_indices = np.full(len(used_corners), -1)
    record_indices[present_mask] = variant_records[variant_indices.ravel()]
    return record_indices[corner_rows], format_records(keyword, values[variant_rows[~reuse_mask]])
