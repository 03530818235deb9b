"""One unknown for each welded vertex. This resolves every member, at a cost that grows with the vertex count."""

from collections.abc import Collection, Iterable
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.closest_points import SurfaceProjector
from ladis_core.geometry.connectivity import label_connected_components, label_point_clusters
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.transfer.resizing.constraints import MIN_DOUBLE_AREA, Constraint, stack_constraints
from ladis_core.transfer.resizing.contacts import build_contact_constraint
from ladis_core.transfer.resizing.hinges import build_hinge_constraint
from ladis_core.transfer.sparse_rows import build_rows

WELD_TOLERANCE = 5e-5
MIRROR_WEIGHT = 3.0
_MIRROR_PAIR_COUNT = 300
_MAX_MIRROR_GAP = 0.003
_MIRROR_PROBE_COUNT = 500


class VertexBasis:
    """Vertices that coincide, or are mirror images in a mesh that `is_symmetric`, share an unknown.

    Attributes:
        face_indices: The faces with nonzero area, on which the face terms are integrated.
        face_areas: The area of each of them.
        component_indices: (vertex_count,) connected component of each vertex.
    """

    def __init__(
        self,
        vertices: FloatArray,
        faces: IntArray,
        is_symmetric: bool,
        span_axes: Collection[int],
        dead_zones: FloatArray,
    ) -> None:
        self._dead_zones = dead_zones
        self._vertices, self._is_symmetric, self._span_axes = vertices, is_symmetric, span_axes
        welded_indices = label_point_clusters(vertices, WELD_TOLERANCE)
        representatives = np.unique(welded_indices, return_index=True)[1][welded_indices]
        welded_faces = representatives[faces]
        double_areas = compute_norms(compute_area_vectors(vertices, faces))
        has_area = (
            np.minimum(double_areas, compute_norms(compute_area_vectors(vertices, welded_faces))) > MIN_DOUBLE_AREA
        )
        self.face_indices, self.face_areas = np.flatnonzero(has_area), double_areas[has_area] / 2
        self._faces = welded_faces[has_area]
        self._get_constraint = cache(self._build_constraint)
        self._projector = SurfaceProjector(vertices, self._faces)
        edges = welded_faces[:, [0, 0]].ravel(), welded_faces[:, 1:].ravel()
        self.component_indices = label_connected_components(*edges, len(vertices))[representatives]

        if not is_symmetric:
            self._mirror_signs, self._unknown_indices = np.ones(len(vertices)), welded_indices
            return
        self._mirror_x = _estimate_mirror_plane(vertices[np.unique(self._faces)])
        x = vertices[representatives, 0] - self._mirror_x
        self._mirror_signs = np.sign(x) * (np.abs(x) > WELD_TOLERANCE)
        folded_points = np.column_stack([np.abs(x), vertices[representatives, 1:]])
        self._unknown_indices = label_point_clusters(folded_points, WELD_TOLERANCE)

    def build_matrix(self, axis: int) -> sparse.csr_array:
        """Build the (vertex_count, unknown_count) map from the unknowns to the displacement along `axis`."""
        signs = self._mirror_signs[:, None] if axis == 0 else np.ones(1)
        return build_rows(self._unknown_indices[:, None], signs, self._unknown_indices.max() + 1)

    def build_interpolations(self, points: FloatArray, axes: Iterable[int]) -> dict[int, sparse.csr_array]:
        """Build each axis's (n, unknown_count) map to (n, 3) `points`, which follow their closest surface points."""
        projection, _ = self._project_points(points)
        return {axis: projection @ self.build_matrix(axis) for axis in axes}

    def build_regularizer(self, axis: int, is_correction: bool = False) -> sparse.csr_array:
        """Build the (unknown_count, unknown_count) Hessian of the hinge, contact and mirror energies for `axis`.

        With `is_correction`, the unknowns are added to another displacement. They may then bend a plane, to undo that
        displacement's bend, and slide a component past the edge of another.
        """
        constraint = self._get_constraint(is_correction)
        if self._is_symmetric:
            rows, mirrored_rows = self._mirror_pairs
            differences = rows + mirrored_rows if axis == 0 else rows - mirrored_rows
            symmetry = Constraint(differences, np.full((rows.shape[0], 3), MIRROR_WEIGHT))
            constraint = stack_constraints([constraint, symmetry])
        rows = constraint.matrix @ self.build_matrix(axis)
        return rows.T @ (rows * constraint.weights[:, axis, None])

    def _build_constraint(self, is_correction: bool) -> Constraint:
        hinges = build_hinge_constraint(self._vertices, self._faces, not is_correction, self._dead_zones)
        contacts = build_contact_constraint(self._projector, self.component_indices, self._span_axes, is_correction)
        return stack_constraints([hinges, contacts])

    @cached_property
    def _mirror_pairs(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Rows for surface points and their mirror images, for a surface that is more symmetric than its vertices."""
        points = self._projector.sample_tree.data
        points = np.random.default_rng(0).permutation(points[points[:, 0] > self._mirror_x])[:_MIRROR_PAIR_COUNT]
        rows, _ = self._project_points(points)
        mirrored_rows, gaps = self._project_points(points * (-1, 1, 1) + (2 * self._mirror_x, 0, 0))
        return rows[gaps < _MAX_MIRROR_GAP], mirrored_rows[gaps < _MAX_MIRROR_GAP]

    def _project_points(self, points: FloatArray) -> tuple[sparse.csr_array, FloatArray]:
        face_indices, coordinates, distances = self._projector.find_closest_points(points)
        return build_rows(self._faces[face_indices], coordinates, len(self._vertices)), distances


def _estimate_mirror_plane(points: FloatArray) -> float:
    """Refine x = 0 from the vertices that have a mirror image. A lever on one side would bias the bounds."""
    probes = points[:: 1 + len(points) // _MIRROR_PROBE_COUNT]
    offsets = probes - points[KDTree(points, balanced_tree=False).query(probes * (-1, 1, 1))[1]] * (-1, 1, 1)
    residuals = np.abs(offsets[:, 1:]).max(axis=1)
    return float(np.median(offsets[residuals <= max(WELD_TOLERANCE, np.quantile(residuals, 0.2)), 0])) / 2
