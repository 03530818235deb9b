"""A change of a mesh's topology, with the correspondence that transfers its UVs, weights and materials."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.pose import Pose


@dataclass(frozen=True, eq=False)
class Graft:
    """A patch to a source mesh of n vertices and m triangles.

    The result consists of the kept triangles, in order, followed by j new ones. Each new triangle has a donor in the
    source, whose object and material it takes. Each of its corners interpolates the donor's UVs, color, vertex weights
    and shape-key offsets.
    """

    vertices: FloatArray  # (n + k, 3) the source's vertices at their new positions, then k new vertices
    kept: BoolArray  # (m,) mask of the source triangles that remain
    faces: IntArray  # (j, 3) indices into `vertices`
    donors: IntArray  # (j,) indices into the source's triangles
    weights: FloatArray  # (j, 3, 3) barycentric coordinates of each corner in the donor
    is_copy: BoolArray  # (j,) the triangle also takes its donor's normals; otherwise they are recomputed

    @classmethod
    def from_unchanged_mesh(cls, vertices: FloatArray, faces: IntArray) -> Self:
        """Create the identity patch of a mesh."""
        kept = np.ones(len(faces), bool)
        return cls(vertices, kept, faces[:0], np.zeros(0, int), np.zeros((0, 3, 3)), np.zeros(0, bool))

    @property
    def source_face_indices(self) -> IntArray:
        """For each triangle of the result, its index in the source if it is kept, or else its donor."""
        return np.concatenate([np.flatnonzero(self.kept), self.donors])

    @property
    def clamped_weights(self) -> FloatArray:
        """`weights`, with the corners of generated triangles moved into their donors. Only UVs may be extrapolated."""
        weights = self.weights.clip(0)
        return np.where(self.is_copy[:, None, None], self.weights, weights / weights.sum(axis=2, keepdims=True))

    def get_result_faces(self, source_faces: IntArray) -> IntArray:
        """Return the triangles of the result as indices into `vertices`, given the (m, 3) `source_faces`."""
        return np.concatenate([source_faces[self.kept], self.faces])

    def add_submesh(
        self,
        vertices: FloatArray,
        faces: IntArray,
        donors: IntArray,
        weights: FloatArray,
        is_copy: BoolArray | bool = False,
    ) -> Self:
        """Return the patch with a submesh appended. Its `faces` index its own `vertices`."""
        return replace(
            self,
            vertices=np.concatenate([self.vertices, vertices]),
            faces=np.concatenate([self.faces, faces + len(self.vertices)]),
            donors=np.concatenate([self.donors, donors]),
            weights=np.concatenate([self.weights, weights]),
            is_copy=np.concatenate([self.is_copy, np.full(len(faces), is_copy)]),
        )

    def merge_graft(self, other: Self, vertex_indices: IntArray, face_indices: IntArray) -> Self:
        """Return the union of this patch and a patch to a submesh of the same source.

        Args:
            other: The patch, in the submesh's indices.
            vertex_indices: The source index of each vertex of the submesh.
            face_indices: The source index of each triangle of the submesh.
        """
        new_vertices = other.vertices[len(vertex_indices) :]
        merged_indices = np.append(vertex_indices, len(self.vertices) + np.arange(len(new_vertices)))
        vertices = np.concatenate([self.vertices, new_vertices])
        vertices[merged_indices] = other.vertices
        kept = self.kept.copy()
        kept[face_indices] = other.kept
        return replace(
            self,
            vertices=vertices,
            kept=kept,
            faces=np.concatenate([self.faces, merged_indices[other.faces]]),
            donors=np.concatenate([self.donors, face_indices[other.donors]]),
            weights=np.concatenate([self.weights, other.weights]),
            is_copy=np.concatenate([self.is_copy, other.is_copy]),
        )

    def compose_with(self, other: Self) -> Self:
        """Return the patch that applies this one and then `other`, whose source is the result of this one."""
        kept_indices = np.flatnonzero(self.kept)
        kept_count = len(kept_indices)
        kept = self.kept.copy()
        kept[kept_indices] = other.kept[:kept_count]
        is_retained = other.kept[kept_count:]

        # A donor that this patch added is replaced by its own donor.
        has_new_donor = other.donors >= kept_count
        new_donor_indices = other.donors[has_new_donor] - kept_count
        weights = other.weights.copy()
        weights[has_new_donor] = weights[has_new_donor] @ self.weights[new_donor_indices]
        is_copy = other.is_copy.copy()
        is_copy[has_new_donor] &= self.is_copy[new_donor_indices]
        return replace(
            self,
            vertices=other.vertices,
            kept=kept,
            faces=np.concatenate([self.faces[is_retained], other.faces]),
            donors=np.concatenate([self.donors[is_retained], self.source_face_indices[other.donors]]),
            weights=np.concatenate([self.weights[is_retained], weights]),
            is_copy=np.concatenate([self.is_copy[is_retained], is_copy]),
        )

    def to_world_frame(self, pose: Pose, canonical_vertices: FloatArray, world_vertices: FloatArray) -> Self:
        """Transform the patch out of the canonical frame. An unmoved vertex keeps its exact world position.

        Args:
            pose: The canonical frame.
            canonical_vertices: (n, 3) source vertices in that frame.
            world_vertices: (n, 3) source vertices in the world frame.
        """
        source_count = len(world_vertices)
        displacements = pose.to_world_vectors(self.vertices[:source_count] - canonical_vertices)
        new_vertices = pose.to_world_points(self.vertices[source_count:])
        return replace(self, vertices=np.concatenate([world_vertices + displacements, new_vertices]))
