"""The nonstandard `v x y z r g b` vertex colors of OBJ files."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.files.line_records import LineRecords


def has_vertex_colors(text: LineRecords) -> bool:
    """Return whether any `v` line of `text` has a color."""
    return any(len(line.partition(b"#")[0].split()) >= 7 for line in text.get_lines(b"v"))


def read_vertex_colors(text: LineRecords) -> FloatArray:
    """Read (n, 3) unscaled colors from `text`. They are NaN where absent, as for Blender's uncolored objects."""
    channels = (line.partition(b"#")[0].split()[4:7] for line in text.get_lines(b"v"))
    return np.array([rgb if len(rgb) == 3 else [b"nan"] * 3 for rgb in channels], dtype=float)
