"""The interface of a parsed mesh file, and a wrapper that defers grafts until the file is serialized."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.formats import MeshFormat
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.output import OutputFile
from ladis_core.geometry.graft import Graft


class MeshFile(Protocol):
    """A parsed file that can be serialized again with different geometry.

    Attributes:
        formats: The formats in which it can be written without loss.
        surface: Its geometry in world coordinates.
        references: The existing buffers, material libraries and textures that it refers to.
    """

    formats: tuple[MeshFormat, ...]
    surface: MeshData
    references: list[Path]

    def serialize_deformed(self, vertices: FloatArray, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the (n, 3) positions `vertices`."""

    def serialize_patched(self, graft: Graft, result: MeshData, output: OutputFile) -> bytes:
        """Serialize the file for `output` with the triangles of `graft`, and the normals and UVs of `result`."""


@dataclass(frozen=True, eq=False)
class PatchedFile:
    """A mesh file with a pending change of topology or UVs.

    Attributes:
        original: The unmodified file.
        graft: The composition of every graft since `original.surface`.
        surface: The current mesh.
        graft_vertex_indices: (n,) index into `graft.vertices` of each vertex of `surface`.
    """

    original: MeshFile
    graft: Graft
    surface: MeshData
    graft_vertex_indices: IntArray

    @staticmethod
    def from_file(file: "MeshFile | PatchedFile") -> "PatchedFile":
        """Wrap `file` with an identity graft, unless it is already wrapped."""
        if isinstance(file, PatchedFile):
            return file
        surface = file.surface
        graft = Graft.from_unchanged_mesh(surface.vertices, surface.faces)
        return PatchedFile(file, graft, surface, np.arange(len(surface.vertices)))

    @property
    def formats(self) -> tuple[MeshFormat, ...]:
        """The formats in which the file can be written without loss."""
        return self.original.formats

    @property
    def references(self) -> list[Path]:
        """The existing files that the original refers to."""
        return self.original.references

    def append_graft(self, graft: Graft, surface: MeshData, graft_vertex_indices: IntArray) -> Self:
        """Compose a `graft` of the current mesh. `surface` and `graft_vertex_indices` are from `apply_graft`."""
        existing_vertices, added_vertices = np.split(graft.vertices, [len(self.graft_vertex_indices)])
        index_map = np.r_[self.graft_vertex_indices, len(self.graft.vertices) + np.arange(len(added_vertices))]
        vertices = np.r_[self._scatter_to_graft(existing_vertices), added_vertices]
        composed_graft = self.graft.compose_with(replace(graft, vertices=vertices, faces=index_map[graft.faces]))
        return replace(
            self, graft=composed_graft, surface=surface, graft_vertex_indices=index_map[graft_vertex_indices]
        )

    def serialize_deformed(self, vertices: FloatArray, output: OutputFile) -> bytes:
        """Serialize the patched file for `output` with the (n, 3) positions `vertices`."""
        graft = replace(self.graft, vertices=self._scatter_to_graft(vertices))
        return self.original.serialize_patched(graft, self.surface.deformed(vertices), output)

    def _scatter_to_graft(self, vertices: FloatArray) -> FloatArray:
        """Map positions of `surface` to those of `graft`. Of the duplicates along a seam, the first is used."""
        graft_vertices = self.graft.vertices.copy()
        graft_indices, first_indices = np.unique(self.graft_vertex_indices, return_index=True)
        graft_vertices[graft_indices] = vertices[first_indices]
        return graft_vertices
