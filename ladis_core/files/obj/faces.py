"""Vectorized parsing of the `f` statements of an OBJ file."""

import re
from dataclasses import dataclass

import numpy as np

from ladis_core.files.line_records import LineRecords
from ladis_core.files.polygons import check_indices, compute_local_indices

_INVALID_CHARACTER_PATTERN = re.compile(rb"[^fF0-9/\s-]|-(?!\d)|\d-")
_NORMAL_INDEX_PATTERN = re.compile(rb"(\s[-\d]+/[-\d]*/)-?0*[1-9]\d*")


@dataclass(frozen=True)
class ObjFaces:
    """The p polygons of an OBJ file, with c corners in total. All indices start at 0.

    Attributes:
        sizes: (p,) corner count of each polygon.
        vertex_indices: (c,) indices of `v` lines.
        uv_indices: (c,) indices of `vt` lines, or -1 for a corner without one.
        normal_indices: (c,) indices of `vn` lines, or -1 for a corner without one.
    """

    sizes: np.ndarray
    vertex_indices: np.ndarray
    uv_indices: np.ndarray
    normal_indices: np.ndarray


def parse_faces(text: LineRecords) -> ObjFaces:
    """Parse the `f` statements of `text`, or raise a LadisError if one is malformed or has an invalid index."""
    face_lines = text.get_line_indices(b"f")
    data = re.sub(rb"#[^\r\n]*", b"", b"".join(text.get_lines(b"f"))).replace(b"//", b"/0/")
    # `translate` is much faster than the pattern, which therefore runs only if it could match.
    if data.translate(None, b"fF0123456789/ \t\r\n") and (match := _INVALID_CHARACTER_PATTERN.search(data)):
        face_index = len(data[: match.end()].splitlines()) - 1
        raise text.create_line_error(face_lines[face_index], "is not a list of indices")
    numbers = np.fromstring(data.translate(bytes.maketrans(b"fF/", b"   ")).strip(), dtype=np.int64, sep=" ")

    # A number starts a corner unless a slash precedes it, and each letter starts a polygon.
    characters = np.frombuffer(data, np.uint8)
    numeric_mask = ((characters >= ord("0")) & (characters <= ord("9"))) | (characters == ord("-"))
    separator_offsets = np.flatnonzero(numeric_mask[1:] & ~numeric_mask[:-1])
    corner_starts = np.flatnonzero(characters[separator_offsets] != ord("/"))
    field_counts = np.diff(corner_starts, append=len(numbers))
    polygon_starts = np.searchsorted(separator_offsets[corner_starts], np.flatnonzero(characters > ord("9")))
    sizes = np.diff(polygon_starts, append=len(corner_starts))
    if len(sizes) != len(face_lines):
        raise ValueError("an f statement has a letter among its indices")
    is_unterminated = len(face_lines) and not data.endswith((b"\n", b"\r"))
    if is_unterminated and (sizes[-1] < 3 or field_counts[-1] != field_counts[-2]):
        raise text.create_line_error(face_lines[-1], "is truncated")

    corner_fields = np.zeros((len(field_counts), 3), dtype=np.int64)
    corner_fields[np.repeat(np.arange(len(field_counts)), field_counts), compute_local_indices(field_counts)] = numbers

    def resolve_indices(column: int, keyword: bytes, element_name: str) -> np.ndarray:
        raw_indices = corner_fields[:, column]
        record_lines = text.get_line_indices(keyword)
        is_optional = column > 0
        if is_optional and not len(record_lines):  # Some exporters write indices of UVs and normals that they omit.
            return np.full(len(raw_indices), -1)
        # A negative index is relative to the number of records above its statement.
        preceding_counts = np.repeat(np.searchsorted(record_lines, face_lines), sizes)
        indices = raw_indices + np.where(raw_indices < 0, preceding_counts, -1)
        check_indices(indices[raw_indices != 0] if is_optional else indices, len(record_lines), element_name)
        return indices

    return ObjFaces(
        sizes, resolve_indices(0, b"v", "vertex"), resolve_indices(1, b"vt", "UV"), resolve_indices(2, b"vn", "normal")
    )


def renumber_normals(lines: list[bytes], face_lines: np.ndarray, normal_indices: np.ndarray) -> None:
    """Assign `normal_indices` in order to the corners that have a normal, modifying `lines` at `face_lines`."""
    numbers = iter((normal_indices + 1).tolist())
    for line_index in face_lines.tolist():
        statement, separator, comment = lines[line_index].partition(b"#")
        statement = _NORMAL_INDEX_PATTERN.sub(lambda match: b"%s%d" % (match[1], next(numbers)), statement)
        lines[line_index] = statement + separator + comment
