"""Wavefront OBJ. The text is patched directly, because mesh libraries triangulate, regroup and drop statements."""

from ladis_core.files.obj.file import ObjFile

__all__ = ["ObjFile"]
