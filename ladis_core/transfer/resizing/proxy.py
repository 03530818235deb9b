"""A decimated mesh on which a dense mesh's displacement is solved, and the interpolation from it to the dense mesh."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from trimesh.triangles import points_to_barycentric

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.triangles import (
    compact_faces,
    compute_area_vectors,
    compute_gradient_coefficients,
    compute_norms,
)
from ladis_core.transfer.sparse_rows import build_rows

_COMPONENT_SPACING = 4.0  # exceeds the diameter of any component
_GRADIENT_DAMPING = 0.003  # On a flat surface, the derivative along the normal is undetermined and becomes 0.
_CHUNK_SIZE = 100_000


class DecimatedProxy:
    """The decimation of `source`, with the same components and the same samples.

    Attributes:
        encoding: `source` with the decimated mesh, to whose faces the samples are bound.
        vertex_indices: The vertex of `source` that each decimated vertex is.
    """

    def __init__(self, source: Encoding) -> None:
        import igl  # Only dense meshes need it.

        self._source = source
        face_components, self._vertex_components = source.topology.face_components, source.topology.vertex_components
        self.vertex_indices, self._faces = compact_faces(source.topology.decimated_faces)
        self._vertices = source.vertices[self.vertex_indices]

        # Moving the components apart lets one tree serve all of them.
        side = int(np.cbrt(self._vertex_components.max())) + 2
        self._component_shifts = _COMPONENT_SPACING * np.indices((side, side, side)).reshape(3, -1).T
        self._shifted_vertices = self._vertices + self._component_shifts[self._vertex_components[self.vertex_indices]]
        self._tree = igl.AABB()
        self._tree.init(self._shifted_vertices, self._faces)

        samples = source.samples
        opposite_corners = source.vertices[source.faces[samples.opposite_face_indices]]
        opposite_points = np.einsum("nk,nkd->nd", samples.opposite_weights, opposite_corners)
        face_indices, weights = self._project_points(samples.points, face_components[samples.face_indices])
        opposite_indices, opposite_weights = self._project_points(
            opposite_points, face_components[samples.opposite_face_indices]
        )
        samples = replace(
            samples,
            face_indices=face_indices,
            barycentric_weights=weights,
            opposite_face_indices=opposite_indices,
            opposite_weights=opposite_weights,
        )
        used_indices = np.arange(len(self._vertices))
        self.encoding = replace(
            source, vertices=self._vertices, faces=self._faces, used_vertex_indices=used_indices, samples=samples
        )

    def interpolate_displacements(self, displacements: FloatArray) -> FloatArray:
        """Map (k, 3) `displacements` of the decimated vertices to (vertex_count, 3) ones of the source's.

        A vertex follows its closest point. Its offset from that point follows the local Jacobian, since a curved
        surface would otherwise show the decimated facets.
        """
        interpolation, offsets = self._binding
        result = interpolation @ displacements
        for axis in np.flatnonzero(displacements.any(axis=0)):
            gradients = (self._gradient_rows @ displacements[:, axis]).reshape(-1, 3)
            result[:, axis] += np.einsum("nd,nd->n", interpolation @ gradients, offsets)
        return result

    @cached_property
    def _binding(self) -> tuple[sparse.csr_array, FloatArray]:
        """The (vertex_count, k) weights of each source vertex's closest point, and its (vertex_count, 3) offset."""
        vertices = self._source.vertices.clip(-2, 2)  # An unused vertex can be anywhere.
        face_indices, weights = self._project_points(vertices, self._vertex_components)
        interpolation = build_rows(self._faces[face_indices], weights, len(self._vertices))
        return interpolation, vertices - interpolation @ self._vertices

    @cached_property
    def _gradient_rows(self) -> sparse.csr_array:
        """(3 k, k) the gradient at each decimated vertex, fitted to the tangential gradients of its faces."""
        count, area_vectors = len(self._vertices), compute_area_vectors(self._vertices, self._faces)
        areas = compute_norms(area_vectors) + 1e-30
        normals = area_vectors / areas[:, None]
        face_sums = build_rows(self._faces, areas[:, None], count).T
        projectors = (1 + _GRADIENT_DAMPING) * np.eye(3) - normals[:, :, None] * normals[:, None]
        inverses = np.linalg.inv((face_sums @ projectors.reshape(-1, 9)).reshape(-1, 3, 3))
        coefficients = compute_gradient_coefficients(self._vertices, self._faces).reshape(-1, 3)
        face_rows = build_rows(self._faces.repeat(3, axis=0), coefficients, count)
        block_inverses = sparse.bsr_array((inverses, np.arange(count), np.arange(count + 1)))
        return sparse.csr_array(block_inverses @ sparse.kron(face_sums, sparse.eye_array(3)) @ face_rows)

    def _project_points(self, points: FloatArray, components: IntArray) -> tuple[IntArray, FloatArray]:
        """Return the (n,) faces and (n, 3) barycentric weights closest to (n, 3) `points` on their `components`."""
        vertices, shifted_points = self._shifted_vertices, points + self._component_shifts[components]
        _, face_indices, closest = self._tree.squared_distance(vertices, self._faces, shifted_points)
        weights = np.empty(points.shape)
        for start in range(0, len(points), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            with np.errstate(divide="ignore", invalid="ignore"):  # A degenerate face gets equal weights.
                weights[chunk] = points_to_barycentric(
                    vertices[self._faces[face_indices[chunk]]], closest[chunk], "cross"
                )
        weights = np.nan_to_num(weights, nan=1).clip(1e-12, 1)
        return face_indices, weights / weights.sum(axis=1, keepdims=True)
