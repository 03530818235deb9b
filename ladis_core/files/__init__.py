"""Mesh file input and output that preserves everything but the edited geometry. It does not import torch."""

from ladis_core.files.document import Document
from ladis_core.files.loader import MeshSource, open_mesh, open_points
from ladis_core.files.output import OutputFile, validate_output_path

__all__ = ["Document", "MeshSource", "OutputFile", "open_mesh", "open_points", "validate_output_path"]
