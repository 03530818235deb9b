"""Which pieces of a cut mesh hold which others. Lengths are relative to the object's longest side."""

from itertools import product

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.mesh_cut import MeshCut
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms

_VOXEL_SIZE = 0.009  # surfaces in adjacent voxels are in contact
_POINT_SPACING = 0.75 * _VOXEL_SIZE
_VOXEL_STRIDES = (2**20, 2**10, 1)
_NEIGHBOR_OFFSETS = np.array(list(product((-1, 0, 1), repeat=3)))[13:] @ _VOXEL_STRIDES  # one of each opposite pair


class SupportGraph:
    """The contacts between the pieces of `cut`. Node i is the piece with that label, and node 0 is what is removed.

    Attributes:
        areas: (piece_count,) the surface area of each piece.
        touches_removed: (piece_count,) mask of the pieces in contact with the removed faces.
        points: (k, 3) dense points on all faces.
        point_pieces: (k,) the piece of each.
    """

    def __init__(self, cut: MeshCut) -> None:
        face_areas = compute_norms(compute_area_vectors(cut.mesh.vertices, cut.mesh.faces)) / 2
        self.areas = np.bincount(cut.piece_indices, face_areas)
        face_indices, self.points = _sample_faces_densely(cut.mesh.vertices, cut.mesh.faces, face_areas)
        self.point_pieces = cut.piece_indices[face_indices]
        self._pairs = _find_contacts(self.points, self.point_pieces, len(self.areas))
        self.touches_removed = np.isin(np.arange(len(self.areas)), self._pairs[(self._pairs == 0).any(axis=1)])

    def label_detached_pieces(self, is_absent: BoolArray, is_new: BoolArray | bool = False) -> IntArray:
        """Label the groups of pieces that lose their contact with the largest group without those of `is_absent`.

        Returns:
            (piece_count,) labels, which are 0 for absent and attached pieces, and for those that never were attached
            and are not in the mask `is_new`.
        """
        was_attached = self._label_minor_groups(np.zeros_like(is_absent)) == 0
        return np.asarray(self._label_minor_groups(is_absent) * ((was_attached | is_new) & ~is_absent))

    def _label_minor_groups(self, is_absent: BoolArray) -> IntArray:
        first, second = self._pairs[~is_absent[self._pairs].any(axis=1)].T
        labels = 1 + label_connected_components(first, second, len(self.areas))
        return np.asarray(labels * (labels != np.bincount(labels, self.areas * ~is_absent).argmax()))


def _sample_faces_densely(vertices: FloatArray, faces: IntArray, areas: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return (k,) face indices and (k, 3) points, at least one for each face, and about `_POINT_SPACING` apart."""
    first, second, third = vertices[faces.T]
    lengths = np.maximum(compute_norms(second - first), compute_norms(third - first))
    counts = 1 + (lengths / (2 * _POINT_SPACING) + areas / _POINT_SPACING**2).astype(int)
    face_indices = np.arange(len(faces)).repeat(counts)
    u, v = np.random.default_rng(0).random((2, len(face_indices), 1))
    u, v = np.where(u + v > 1, (1 - u, 1 - v), (u, v))
    return face_indices, first[face_indices] + u * (second - first)[face_indices] + v * (third - first)[face_indices]


def _find_contacts(points: FloatArray, labels: IntArray, label_count: int) -> IntArray:
    """Return (k, 2) pairs of the (n,) `labels` that occur in the same or in adjacent voxels."""
    cells = ((points - points.min(axis=0)) / _VOXEL_SIZE + 1).astype(np.int64)
    voxels, labels = np.divmod(np.unique(cells @ _VOXEL_STRIDES * label_count + labels), label_count)
    pairs = []
    for offset in _NEIGHBOR_OFFSETS:
        # A voxel is represented by its last label, which is a retained piece if it has any.
        neighbors = np.searchsorted(voxels, voxels + offset, side="right") - 1
        is_contact = (voxels[neighbors] == voxels + offset) & (labels[neighbors] != labels)
        pairs.append(labels[is_contact] * label_count + labels[neighbors[is_contact]])
    return np.column_stack(np.divmod(np.unique(np.concatenate(pairs)), label_count))
