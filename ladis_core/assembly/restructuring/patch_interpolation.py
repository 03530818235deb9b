"""Interpolates a graft for the intermediate steps of an edit."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.mesh_operations.submesh import Submesh, find_coincident_vertices
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.geometry.graft import Graft


class PatchInterpolation:
    """Scales added components up from their centroids, and removed components down to theirs.

    `graft` is the complete change to the mesh of `vertices` and `faces`. Every interpolated graft has the same faces:
    the added ones, and copies of the removed ones.
    """

    def __init__(self, vertices: FloatArray, faces: IntArray, graft: Graft) -> None:
        source_count = len(vertices)
        self._graft = Submesh.from_mesh(vertices, faces).select_faces(~graft.kept).add_to_graft(graft)
        points, new_faces = self._graft.vertices, self._graft.faces
        is_removed = np.arange(len(points)) >= len(graft.vertices)

        # A graft may translate the whole chair, as when it adds wheels. New vertices move with their source faces.
        translations = np.zeros_like(points)
        translations[new_faces] = self._graft.weights @ (points[:source_count] - vertices)[faces[self._graft.donors]]
        self._start_vertices = np.concatenate([vertices, (points - translations * ~is_removed[:, None])[source_count:]])
        self._end_vertices = points + translations * is_removed[:, None]

        welded_indices = np.arange(len(points))
        size = np.ptp(vertices, axis=0).max()
        welded_indices[is_removed] = len(graft.vertices) + find_coincident_vertices(points[is_removed] / size)
        corners = welded_indices[new_faces]
        labels = label_connected_components(corners[:, :2].ravel(), corners[:, 1:].ravel(), len(points))[welded_indices]
        sums = np.column_stack([np.bincount(labels, coordinates) for coordinates in points.T])
        centroids = sums / np.bincount(labels).clip(1)[:, None]
        is_scaled = ~np.isin(labels, labels[:source_count])  # a cap shares vertices with the source, and is not scaled
        offsets = (points - centroids[labels]) * is_scaled[:, None]
        self._start_vertices -= offsets * ~is_removed[:, None]
        self._end_vertices -= offsets * is_removed[:, None]

    def interpolate_graft(self, progress: float) -> Graft:
        """Return the graft at `progress`, from 0 for the source to 1 for the result."""
        vertices = self._start_vertices + progress * (self._end_vertices - self._start_vertices)
        return replace(self._graft, vertices=vertices)
