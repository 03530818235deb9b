"""ZBrush's polypaint: `#MRGB` comments with a mask byte and an RGB color, in hexadecimal, for each vertex."""

import re

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.files.line_records import LineRecords

POLYPAINT_KEYWORD = b"#mrgb"
_VALUES_PATTERN = re.compile(rb"(?:[0-9a-fA-F]{8})*")
_VERTICES_PER_LINE = 64


def read_polypaint(text: LineRecords) -> FloatArray | None:
    """Read (vertex_count, 4) mask, red, green and blue values from 0 to 255, or None if `text` has no polypaint.

    Each block of comments describes the vertices that directly precede it. Other vertices are unmasked and white.
    """
    vertex_lines = text.get_line_indices(b"v")
    preceding_counts = np.searchsorted(vertex_lines, text.get_line_indices(POLYPAINT_KEYWORD))
    blocks_by_end: dict[int, bytearray] = {}
    for end, argument in zip(preceding_counts, text.get_arguments(POLYPAINT_KEYWORD), strict=True):
        if _VALUES_PATTERN.fullmatch(argument):
            blocks_by_end.setdefault(end, bytearray()).extend(bytes.fromhex(argument.decode()))
    if not (data := b"".join(blocks_by_end.values())):
        return None
    if len(data) == 4 * len(vertex_lines):
        blocks_by_end = {len(vertex_lines): bytearray(data)}
    values = np.full((len(vertex_lines), 4), 255.0)
    for end, block in blocks_by_end.items():
        block_values = np.frombuffer(block, np.uint8).reshape(-1, 4)[:end]
        values[end - len(block_values) : end] = block_values
    return values


def format_polypaint(values: FloatArray) -> list[bytes]:
    """Format the comment lines for (vertex_count, 4) `values` from 0 to 255."""
    chunks = np.split(values.round().astype(np.uint8), range(_VERTICES_PER_LINE, len(values), _VERTICES_PER_LINE))
    return [b"#MRGB " + chunk.tobytes().hex().encode() for chunk in chunks]
