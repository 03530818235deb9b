"""A loaded mesh, with the source data that is needed to save it without loss."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from trimesh import Trimesh

from ladis_core.errors import LadisError
from ladis_core.files.blender_bridge import BlenderFile, write_with_blender
from ladis_core.files.colors import compute_face_colors
from ladis_core.files.convert import convert_format
from ladis_core.files.followers import Attachment, find_followers
from ladis_core.files.formats import MeshFormat, requires_blender
from ladis_core.files.gltf import GltfFile
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.output import OutputFile
from ladis_core.files.patch_application import apply_graft
from ladis_core.files.patched_file import MeshFile, PatchedFile
from ladis_core.files.rescaling import estimate_scale, is_rescaling_required, rescale_to_meters
from ladis_core.files.trimesh_adapter import build_patched_trimesh, copy_with_vertices
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.units import Scale

ScaleSource = Scale | Callable[[], Scale | None] | None

_UV_TOLERANCE = 1e-8  # Smaller differences are solver round-off, and the original bits are kept.


@dataclass(frozen=True, eq=False)
class Document:
    """An immutable mesh that was opened from a file or a trimesh object.

    Attributes:
        mesh: All of the source's geometry as one mesh, in its world frame and units.
        surface: The same geometry with its attributes and materials.
        format: The format of the source, which determines the default axes.
        file: The parsed source file, or None for a mesh in memory.
        host_corner_uvs: (m, 3, 2) UVs that a host application keeps and interpolates itself. They guide changes of
            topology, and are neither saved nor inherited by derived documents.
    """

    mesh: Trimesh
    surface: MeshData
    format: MeshFormat
    file: MeshFile | PatchedFile | None = None
    _followers: dict[int, tuple[int, ...]] | None = None  # Inherited through a graft, which changes object bounds.
    _attachment_points: Sequence[np.ndarray] = ()  # After a deformation. `file` has the original positions.
    host_corner_uvs: np.ndarray | None = None

    @cached_property
    def corner_uvs(self) -> np.ndarray | None:
        """(m, 3, 2) the UVs of each face, or None if they are unknown."""
        return self.host_corner_uvs if self.surface.uv is None else self.surface.uv[self.surface.faces]

    @cached_property
    def followers(self) -> dict[int, tuple[int, ...]]:
        """The leaders of each collision hull and lower level of detail, as indices into `surface.object_names`."""
        return find_followers(self.surface) if self._followers is None else self._followers

    @property
    def attachments(self) -> Sequence[Attachment]:
        """The geometry that the file stores outside `surface`: glTF marker nodes and `MSFT_lod` levels."""
        original = self.file.original if isinstance(self.file, PatchedFile) else self.file
        attachments = original.attachments if isinstance(original, GltfFile) else ()
        moved_pairs = zip(attachments, self._attachment_points, strict=False)
        return [replace(attachment, points=points) for attachment, points in moved_pairs] or attachments

    def move_attachments(self, points: Sequence[np.ndarray]) -> "Document":
        """Return a document that is saved with the corresponding (k, 3) `points` for each of `attachments`."""
        file = self.file
        if not self._attachment_points and all(map(np.array_equal, points, (item.points for item in self.attachments))):
            return self
        if isinstance(file, GltfFile):
            file = file.move_attachments(points)
        elif isinstance(file, PatchedFile) and isinstance(file.original, GltfFile):
            file = replace(file, original=file.original.move_attachments(points))
        return replace(self, file=file)

    def apply_deformation(self, vertices: np.ndarray, attachment_points: Sequence[np.ndarray]) -> "Document":
        """Return a document with the (n, 3) positions `vertices`, and the (k, 3) points of each of `attachments`."""
        surface = self.surface.deformed(self._validate_vertices(vertices))
        return Document(self.moved(vertices), surface, self.format, self.file, self.followers, attachment_points)

    def grafted(self, graft: Graft) -> "Document":
        """Return a document with the triangles of `graft`, in order, without vertices that only removed faces used."""
        surface, graft_vertex_indices, interpolation = apply_graft(self.surface, graft)
        mesh = build_patched_trimesh(self.mesh, surface, interpolation, graft.source_face_indices)
        file = None
        if self.file:
            file = PatchedFile.from_file(self.file).append_graft(graft, surface, graft_vertex_indices)
        return self._derive_document(mesh, surface, file)

    def with_uv(self, uv: np.ndarray) -> "Document":
        """Return a document whose UVs are replaced by (n, 2) `uv`.

        Raises:
            LadisError: The mesh has no UVs, or `uv` has a different shape.
        """
        if (old_uv := self.surface.uv) is None:
            raise LadisError("Cannot set uv: the mesh has no UVs to replace.")
        if np.shape(uv) != old_uv.shape:
            raise LadisError(f"uv has shape {np.shape(uv)}, but must have one row for each vertex: {old_uv.shape}.")
        uv = np.where(np.abs(uv - old_uv) > _UV_TOLERANCE, uv, old_uv)
        surface = replace(self.surface, uv=uv)
        mesh = copy_with_vertices(self.mesh, self.surface.vertices)
        mesh.visual.uv = np.array(uv)  # type: ignore[union-attr]  # A mesh with UVs has TextureVisuals.
        file = replace(PatchedFile.from_file(self.file), surface=surface) if self.file else None
        return self._derive_document(mesh, surface, file)

    def tag_mesh_format(self, mesh: Trimesh) -> Trimesh:
        """Copy the source's metadata and file type to `mesh`, so that a later edit infers the same up axis."""
        mesh.metadata.update(self.mesh.metadata)
        mesh.source.file_type = self.mesh.source.file_type
        return mesh

    def moved(self, vertices: np.ndarray) -> Trimesh:
        """Return a copy of `mesh` with the (n, 3) positions `vertices`."""
        vertices = self._validate_vertices(vertices)
        mesh = copy_with_vertices(self.mesh, vertices)
        if self._has_vertex_normals:
            mesh.vertex_normals = self.surface.deformed(vertices).normals  # type: ignore[method-assign]  # It is cached.
        return mesh

    def save(
        self, vertices: np.ndarray, path: str | os.PathLike[str], overwrite: bool = False, scale: ScaleSource = None
    ) -> list[str]:
        """Write the source with new positions.

        Args:
            vertices: (n, 3) positions in the source's frame and units.
            path: The output file, whose suffix selects the format.
            overwrite: Whether an existing file may be replaced.
            scale: The length of the source's unit, or a function that is called for it if a conversion to glTF needs
                it. By default it is estimated from the bounds of a file, and is one meter for a mesh in memory.

        Returns:
            Notes on rescaling and on the features that the output does not keep.
        """
        vertices = self._validate_vertices(vertices)
        output = OutputFile.from_path(path, overwrite)
        if requires_blender(output.path):
            convert_original = (
                partial(self.file.convert_deformed, vertices) if isinstance(self.file, BlenderFile) else None
            )
            return write_with_blender(output, partial(self.save, vertices, scale=scale), convert_original)
        subject = f"The {output.format.name} file"
        if (file := self.file) and output.format in file.formats:
            output.write(lambda: file.serialize_deformed(vertices, output))
            return describe_lost_features(subject, set(self.surface.dropped_features))
        notes = self._write_converted(self.surface.deformed(vertices), output, scale)
        return notes + describe_lost_features(subject, self.surface.get_features() - output.format.supported_features)

    def save_new(
        self,
        mesh: Trimesh,
        source_faces: np.ndarray,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        scale: Scale | None = None,
        textured: MeshData | None = None,
    ) -> list[str]:
        """Write a mesh of unrelated topology, colored like the source.

        Args:
            mesh: The mesh to write, in the source's frame and units.
            source_faces: For each face of `mesh`, the index of the source face that supplies its color.
            path: The output file, whose suffix selects the format.
            overwrite: Whether an existing file may be replaced.
            scale: As in `save`.
            textured: `mesh` with UVs and materials, which is written instead if the format has materials.

        Returns:
            Notes on rescaling and on the features that the output does not keep.
        """
        output = OutputFile.from_path(path, overwrite)
        if requires_blender(output.path):
            return write_with_blender(
                output, partial(self.save_new, mesh, source_faces, scale=scale, textured=textured)
            )
        if textured is None or "materials" not in output.format.supported_features:
            textured = self.transfer_colors(mesh, np.asarray(source_faces))
        notes = self._write_converted(textured, output, scale)
        retained_features = {"normals"} | (output.format.supported_features & textured.get_features())
        return notes + describe_lost_features("The decoded mesh", self.surface.get_features() - retained_features)

    def transfer_colors(self, mesh: Trimesh, source_faces: np.ndarray) -> MeshData:
        """Return `mesh` with vertex colors averaged from `source_faces`, the source face index of each face."""
        colors = None
        if self.surface.get_features() & {"materials", "colours"}:
            color_sums = mesh.faces_sparse @ compute_face_colors(self.surface, source_faces)
            face_counts = color_sums[:, 3:]  # Alpha is 1 on every face.
            colors = color_sums / np.maximum(face_counts, 1)
        return MeshData(
            np.array(mesh.vertices),
            np.array(mesh.faces),
            colors=colors,
            has_linear_colors=True,
            normals=np.array(mesh.vertex_normals),
        )

    def _write_converted(self, surface: MeshData, output: OutputFile, scale: ScaleSource) -> list[str]:
        """Write `surface`, which is in the source's frame and units, and return a note if it was rescaled."""
        notes: list[str] = []
        if is_rescaling_required(self.format, output.format):
            scale = scale() if callable(scale) else scale
            scale = scale or (estimate_scale(self.surface) if self.file else Scale(1.0))
            surface, notes = rescale_to_meters(surface, scale)
        output.write(lambda: convert_format(surface, self.format, output))
        return notes

    def _derive_document(self, mesh: Trimesh, surface: MeshData, file: PatchedFile | None) -> "Document":
        if self._has_vertex_normals:
            mesh.vertex_normals = surface.normals  # type: ignore[method-assign]  # It is a cached property.
        return Document(self.tag_mesh_format(mesh), surface, self.format, file, self.followers, self._attachment_points)

    @property
    def _has_vertex_normals(self) -> bool:
        """Whether the source is a mesh in memory with vertex normals, which derived meshes must also have."""
        return self.file is None and self.surface.normals is not None and self.surface.corner_normal_indices is None

    def _validate_vertices(self, vertices: np.ndarray) -> np.ndarray:
        vertices = np.asarray(vertices, dtype=np.float64)
        source_vertices = self.surface.vertices
        if vertices.shape != source_vertices.shape:
            raise LadisError(f"vertices has shape {vertices.shape}, but must have shape {source_vertices.shape}.")
        if invalid_count := np.count_nonzero(~np.isfinite(vertices).all(axis=1)):
            raise LadisError(f"The edited mesh has NaN or infinite positions at {invalid_count:,} vertices.")
        return np.where(vertices == source_vertices, source_vertices, vertices)  # This preserves the sign of -0.0.


def describe_lost_features(subject: str, features: set[str]) -> list[str]:
    """Return a note that `subject` does not keep `features`, or no note if there are none."""
    return [f"{subject} does not keep the source's {', '.join(sorted(features, key=str.lower))}."] if features else []
