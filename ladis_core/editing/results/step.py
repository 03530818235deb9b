"""One iterate of an edit."""

import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor
from trimesh import Trimesh

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.editing.follower_assignment import include_followers
from ladis_core.editing.options import EditOptions
from ladis_core.editing.results.decoded_mesh import build_decoded_document, locate_subdivided_faces
from ladis_core.editing.scene import Scene
from ladis_core.files import Document
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.remeshing import RemeshedSurface, remesh_surface
from ladis_core.transfer.uvs import compute_extended_uvs


class Step(ABC):
    """The state of `scene` after iteration `index`. Geometry is computed on demand, in the caller's frame and units."""

    def __init__(self, index: int, scene: Scene, options: EditOptions) -> None:
        self.index = index
        self._scene = include_followers(scene)
        self._source = scene.document
        self._options = options

    @property
    @abstractmethod
    def score(self) -> float:
        """The joint space's score h(s, t, u), from -1 to 1."""

    @property
    @abstractmethod
    def latent(self) -> Tensor:
        """(latent_size,) the latent of the edited shape."""

    @property
    @abstractmethod
    def vertices(self) -> FloatArray:
        """(n, 3) the positions of the source's vertices."""

    @abstractmethod
    def move(self, points: FloatArray) -> FloatArray:
        """Return the deformed positions of (k, 3) `points`, which lie on or near the source."""

    @property
    def graft(self) -> Graft | None:
        """The faces that were added and removed, or None if the topology is unchanged."""
        return None

    @property
    def moves_members(self) -> bool:
        """Whether it changes single members, and so need not be symmetric."""
        return False

    @cached_property
    def mesh(self) -> Trimesh:
        """The deformed source or, with `result="decoded"`, its watertight isosurface, split at UV seams."""
        if self._options.result == "decoded":
            return self._decoded_document.mesh
        document, vertices = self._build_result()
        return document.moved(vertices)

    @cached_property
    def remeshed(self) -> RemeshedSurface:
        """The isosurface of the first object, whose source faces are the result faces of `graft`."""
        scene_object, faces, graft = self._scene.objects[0], self._source.surface.faces, self.graft
        vertices, faces = (graft.vertices, graft.get_result_faces(faces)) if graft else (self.vertices, faces)
        face_mask = np.isin(graft.source_face_indices if graft else np.arange(len(faces)), scene_object.face_indices)
        return remesh_surface(vertices, faces, face_mask, scene_object.pose.axes, self._options.resolution)

    @property
    def source_faces(self) -> IntArray:
        """For each face of a decoded mesh, the index of the nearest source face, which supplies its material."""
        donors = self.remeshed.donors
        return graft.source_face_indices[donors] if (graft := self.graft) else donors

    def trace_decoded_faces(self, mesh: Trimesh, corner_uvs: FloatArray) -> tuple[IntArray, FloatArray]:
        """Map the faces of `remeshed` to the edit's input `mesh`, for a caller that holds its attributes.

        Args:
            mesh: The input, before any edge loops were added.
            corner_uvs: (m, 3, 2) the UVs of its face corners.

        Returns:
            The (k,) face of `mesh` that supplies each material, and the (k, 3, 2) UVs of the corners.
        """
        parents, weights = locate_subdivided_faces(mesh, self._source.surface)
        corner_uvs = weights @ corner_uvs[parents]
        if graft := self.graft:
            corner_uvs = np.concatenate([corner_uvs[graft.kept], graft.weights @ corner_uvs[graft.donors]])
        return parents[self.source_faces], self.remeshed.transfer_uvs(corner_uvs)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
        """Write this step to a mesh file.

        Args:
            path: The output file, whose suffix selects the format.
            overwrite: Whether to replace an existing file.

        Returns:
            One sentence for each kind of data that the file could not keep, and for any rescaling.
        """
        if self._options.result == "decoded":
            mesh = Trimesh(self.remeshed.vertices, self.remeshed.faces, process=False)
            surface = self._decoded_document.surface
            return self._source.save_new(mesh, self.source_faces, path, overwrite, self._options.scale, surface)
        document, vertices = self._build_result()
        document = document.move_attachments(self._compute_attachment_points())
        notices = document.save(vertices, path, overwrite, self._options.scale)
        return notices + self._describe_unchanged_topology()

    def build_document(self) -> Document:
        """Return this step as the source of another edit, which can still be saved without loss."""
        if self._options.result == "decoded":
            return self._decoded_document
        document, vertices = self._build_result()
        return document.apply_deformation(vertices, self._compute_attachment_points())

    @cached_property
    def _decoded_document(self) -> Document:
        graft = self.graft
        return build_decoded_document(self._source.grafted(graft) if graft else self._source, self.remeshed)

    def _build_result(self) -> tuple[Document, FloatArray]:
        """Return the document with this step's UVs and topology, and the positions of its vertices."""
        document = self._source
        surface = document.surface
        vertices = self.vertices
        if self._options.extend_uvs and surface.uv is not None:
            document = document.with_uv(compute_extended_uvs(surface.vertices, vertices, surface.faces, surface.uv))
        if (graft := self.graft) is not None:
            graft = replace(graft, vertices=self._move_followers(graft.vertices))
            document = document.grafted(self._scene.patch_followers(graft, self.move))
            vertices = document.surface.vertices
        return document, vertices

    def _move_floor_and_followers(self, vertices: FloatArray) -> FloatArray:
        """Move a fused floor in the (n, 3) edited `vertices` in place, and return them with the followers moved."""
        for joint in self._scene.floor_joints:
            joint.move_floor(self._source.surface.vertices, vertices)
        return self._move_followers(vertices)

    def _move_followers(self, vertices: FloatArray) -> FloatArray:
        """Return `vertices`, whose first rows are the source's, with those of the followers moved by this step."""
        vertex_indices = self._find_moving_follower_vertices()
        if len(vertex_indices):
            vertices = vertices.copy()
            vertices[vertex_indices] = self.move(self._source.surface.vertices[vertex_indices])
        return vertices

    def _find_moving_follower_vertices(self) -> IntArray:
        vertex_indices, object_indices = self._scene.follower_vertices
        return vertex_indices[object_indices >= 0]

    def _find_moving_attachments(self) -> list[int]:
        return [index for index, object_index in enumerate(self._scene.attachment_object_indices) if object_index >= 0]

    def _compute_attachment_points(self) -> list[FloatArray]:
        """Return the (k, 3) points of each attachment, with those of the edited objects moved by this step."""
        point_groups = [attachment.points for attachment in self._source.attachments]
        if not (attachment_indices := self._find_moving_attachments()):
            return point_groups
        moving_groups = [point_groups[index] for index in attachment_indices]
        offsets = np.cumsum([len(points) for points in moving_groups])[:-1]
        moved_groups = np.split(self.move(np.concatenate(moving_groups)), offsets)
        for index, points in zip(attachment_indices, moved_groups, strict=True):
            point_groups[index] = points
        return point_groups

    def _describe_unchanged_topology(self) -> list[str]:
        """Return a sentence if `MSFT_lod` levels follow a restructuring, because they gain and lose no parts."""
        attachments = (self._source.attachments[index] for index in self._find_moving_attachments())
        if self.graft is None or all(len(attachment.points) <= 1 for attachment in attachments):
            return []
        return [f"The MSFT_lod levels follow the {self._scene.category.noun}, but gain and lose no parts."]
