"""Evidence for the mirror plane from a mesh's tessellation. Artists model one side and mirror it exactly."""

from collections.abc import Callable

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.completion.cut_continuity import find_cut_offsets
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE, WeldedMesh

_MAX_PROBE_COUNT = 150
_MAX_EDGE_COUNT = 1000
_ALIGNED_CANDIDATE_COUNT = 25
_DIAGONAL_CANDIDATE_COUNT = 6
_OFFSET_TOLERANCE = 2 * EXACT_MATCH_TOLERANCE
_CUT_PLANE_TOLERANCE = EXACT_MATCH_TOLERANCE / 10
_YZ_TO_COMPLEX = np.array([0, 1, 1j])


class TessellationAnalyzer:
    """Proposes and describes mirror planes for the mesh `shape`. An offset is the x of a plane.

    Vertices on a planar cut are ignored, because the cut created them.
    """

    def __init__(self, shape: PartialShape) -> None:
        mesh = shape.welded_mesh
        corner_x = mesh.compute_triangles()[..., 0]
        self._vertex_tree = shape.vertex_tree
        self._vertex_range = corner_x.min(), corner_x.max()
        self._centroid_range = np.quantile(corner_x.mean(axis=1), (0, 1))  # Faces are deleted by their centroids.
        self._cut_offsets = find_cut_offsets(mesh)
        # The remaining arrays are sorted.
        self._boundary_x = np.sort(mesh.boundary_samples.points[:, 0])
        self._diagonal_votes = np.sort(np.concatenate([_compute_diagonal_votes(mesh, x) for x in self._vertex_range]))
        is_informative = (np.ptp(corner_x, axis=1) > 4 * _OFFSET_TOLERANCE) & ~self._is_on_cut(corner_x).any(axis=1)
        min_x = corner_x[is_informative].min(axis=1)
        max_x = corner_x[is_informative].max(axis=1)
        self._face_min_x, self._face_max_x, self._face_mid_x = np.sort([min_x, max_x, (min_x + max_x) / 2])

    def propose_plane_offsets(self, evaluate_log_prior: Callable[[FloatArray], FloatArray]) -> FloatArray:
        """Return the offsets that align best with the faces, those with the most diagonal votes, and the two extremes.

        Args:
            evaluate_log_prior: Maps offsets to log priors, which break near ties in alignment.
        """
        face_offsets = _remove_duplicates(np.concatenate([self._face_mid_x, self._face_min_x, self._face_max_x]))
        face_order = np.argsort(-self._compute_face_alignment(face_offsets) - 0.03 * evaluate_log_prior(face_offsets))
        vote_offsets = _remove_duplicates(self._diagonal_votes)
        vote_order = np.argsort(-_count_near_offsets(self._diagonal_votes, vote_offsets))
        return np.r_[
            face_offsets[face_order[:_ALIGNED_CANDIDATE_COUNT]],
            vote_offsets[vote_order[:_DIAGONAL_CANDIDATE_COUNT]],
            self._centroid_range,
        ]

    def compute_plane_features(self, offsets: FloatArray) -> FloatArray:
        """Return (k, 12) features of about unit scale for (k,) `offsets`. Their order is fixed by the weights."""
        matched_counts, unmatched_counts, match_extents = np.array([self._match_vertices(x) for x in offsets]).T
        vote_counts = _count_near_offsets(self._diagonal_votes, offsets)
        boundary_counts = _count_near_offsets(self._boundary_x, offsets)
        jaggedness = abs(self._centroid_range - self._vertex_range).max()
        columns = [
            self._compute_face_alignment(offsets),
            np.log1p(_count_near_offsets(self._face_mid_x, offsets)) / 3,
            matched_counts / (matched_counts + unmatched_counts + 3),
            unmatched_counts / (matched_counts + unmatched_counts + 3),
            np.log1p(matched_counts) / 3,
            3 * match_extents,
            vote_counts / (len(self._diagonal_votes) + 4),
            np.log1p(vote_counts) / 2,
            np.sqrt(boundary_counts / (len(self._boundary_x) + 20)),
            np.exp(-abs(offsets[:, None] - self._centroid_range).min(axis=1) / 0.005),
            np.full(len(offsets), 3 * jaggedness),
            np.full(len(offsets), len(self._cut_offsets) > 0),
        ]
        return np.column_stack(columns)

    def _is_on_cut(self, x: FloatArray) -> BoolArray:
        return (abs(x[..., None] - self._cut_offsets) < _CUT_PLANE_TOLERANCE).any(axis=-1)

    def _compute_face_alignment(self, offsets: FloatArray) -> FloatArray:
        """Return the fraction of the faces touching each plane that end on it or that it bisects."""
        started_counts = np.searchsorted(self._face_min_x, offsets + _OFFSET_TOLERANCE)
        ended_counts = np.searchsorted(self._face_max_x, offsets - _OFFSET_TOLERANCE)
        aligned_counts = sum(
            _count_near_offsets(face_x, offsets) for face_x in (self._face_min_x, self._face_max_x, self._face_mid_x)
        )
        return aligned_counts / (started_counts - ended_counts + 4)

    def _match_vertices(self, offset: float) -> tuple[int, int, float]:
        """Mirror a subset of the vertices about `offset`.

        Returns:
            The number that match a vertex, the number that do not although their image is in the uncut range, and the
            largest distance of a match from the plane.
        """
        vertices = self._vertex_tree.data
        image_x = 2 * offset - vertices[:, 0]
        min_x, max_x = self._vertex_range
        is_in_range = (min_x - _OFFSET_TOLERANCE < image_x) & (image_x < max_x + _OFFSET_TOLERANCE)
        probe_indices = np.flatnonzero(is_in_range & (abs(vertices[:, 0] - offset) > _OFFSET_TOLERANCE))
        probe_indices = probe_indices[:: 1 + len(probe_indices) // _MAX_PROBE_COUNT]
        probe_indices = probe_indices[~self._is_on_cut(vertices[probe_indices, 0])]
        image_x = image_x[probe_indices]
        images = np.column_stack([image_x, vertices[probe_indices, 1:]])
        is_matched = np.isfinite(self._vertex_tree.query(images, distance_upper_bound=3 * _OFFSET_TOLERANCE)[0])
        is_unmatched = ~is_matched & (self._centroid_range[0] < image_x) & (image_x < self._centroid_range[1])
        return is_matched.sum(), is_unmatched.sum(), abs(image_x[is_matched] - offset).max(initial=0)


def _compute_diagonal_votes(mesh: WeldedMesh, cut_offset: float) -> FloatArray:
    """Return plane offsets that are implied by the quads that the cut at `cut_offset` severed.

    A severed quad keeps part of its diagonal, which points to a removed corner. The plane lies halfway between that
    corner and the remaining corner with the same y and z.
    """
    is_on_cut = abs(mesh.vertices[:, 0] - cut_offset) < _CUT_PLANE_TOLERANCE
    cut_faces = mesh.welded_faces[is_on_cut[mesh.welded_faces].any(axis=1)]
    edges = cut_faces[:, [0, 1, 1, 2, 2, 0, 1, 0, 2, 1, 0, 2]].reshape(-1, 2)  # in both directions
    edges = np.unique(edges[~is_on_cut[edges[:, 0]] & is_on_cut[edges[:, 1]]], axis=0)[:_MAX_EDGE_COUNT]
    starts = mesh.vertices[edges[:, 0]]
    edge_vectors = mesh.vertices[edges[:, 1]] - starts
    is_diagonal = np.linalg.norm(edge_vectors[:, 1:], axis=1) > EXACT_MATCH_TOLERANCE
    corners = np.unique(starts[~is_diagonal], axis=0)
    starts = starts[is_diagonal]
    diagonals = edge_vectors[is_diagonal]
    # In the yz plane, a diagonal points at a corner if this complex ratio is real.
    ratios = (corners @ _YZ_TO_COMPLEX - (starts @ _YZ_TO_COMPLEX)[:, None]) / (diagonals @ _YZ_TO_COMPLEX)[:, None]
    is_same_quad = abs(corners[:, 0] - starts[:, :1]) < 0.05
    is_match = (abs(ratios.imag) < 2e-3) & (ratios.real > 1.02) & (ratios.real < 2.1) & is_same_quad
    diagonal_indices, corner_indices = np.nonzero(is_match)
    removed_x = starts[diagonal_indices, 0] + ratios.real[is_match] * diagonals[diagonal_indices, 0]
    return (removed_x + corners[corner_indices, 0]) / 2


def _remove_duplicates(offsets: FloatArray) -> FloatArray:
    return offsets[np.unique(np.round(offsets / _OFFSET_TOLERANCE), return_index=True)[1]]


def _count_near_offsets(sorted_values: FloatArray, offsets: FloatArray) -> FloatArray:
    upper_indices = np.searchsorted(sorted_values, offsets + _OFFSET_TOLERANCE)
    return upper_indices - np.searchsorted(sorted_values, offsets - _OFFSET_TOLERANCE)
