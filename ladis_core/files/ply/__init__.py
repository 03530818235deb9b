"""Stanford PLY, ASCII or binary. Values are patched in place, which preserves every other property."""

from ladis_core.files.ply.file import PlyFile

__all__ = ["PlyFile"]
