"""A triangle mesh with welded vertices, and the boundary edges at which it may have been cut."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import cross

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.files.polygons import compute_local_indices
from ladis_core.geometry.connectivity import compute_boundary_mask, label_face_components, weld_on_grid
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors, project_onto_segments

MAX_SYMMETRY_TOLERANCE = 0.012  # the largest distance between matching surfaces on the two sides of a sculpted chair
EXACT_MATCH_TOLERANCE = 1e-4
_WELD_CELL_SIZE = 4e-6
_WELD_GRID_OFFSET = 0.318
_MAX_WELD_COORDINATE = 4  # keeps the cell indices in range
_BOUNDARY_SAMPLE_SPACING = 0.004
_MAX_BOUNDARY_RAY_COUNT = 500
_MIN_CUT_LENGTH = 0.25  # of the exposed boundary of a halved chair
_MIN_PARALLEL_COSINE = 0.7


class BoundarySamples(NamedTuple):
    """Evenly spaced points on the boundary edges of a mesh."""

    points: FloatArray  # (n, 3)
    edge_indices: IntArray  # (n,) into `WeldedMesh.boundary_edges`


class WeldedMesh:
    """The connectivity of a mesh after coincident vertices are merged.

    Args:
        vertices: (n, 3) positions.
        faces: (m, 3) vertex indices.
        face_mask: (m,) the faces to consider. By default, all.

    Attributes:
        welded_faces: (m, 3) `faces`, with each vertex replaced by the first one at its position.
        valid_face_indices: The faces of `face_mask` that have three distinct vertices and repeat no earlier face.
        boundary_edges: (k, 2) welded vertex indices of the edges that an odd number of valid faces use.
        boundary_face_indices: (k,) the face of each boundary edge.
        boundary_segments: (k, 2, 3) their endpoints.
        boundary_normals: (k, 3) unit vectors in the plane of the face that point outward across the edge.
    """

    def __init__(self, vertices: FloatArray, faces: IntArray, face_mask: BoolArray | bool = True) -> None:
        self.vertices = vertices
        self.faces = faces
        self.welded_faces = weld_vertices(vertices)[faces]
        area_vectors = cross(vertices[faces])
        self.normals = normalize_vectors(area_vectors)
        self.areas = np.linalg.norm(area_vectors, axis=1) / 2
        self.valid_face_indices = _find_valid_faces(self.welded_faces, face_mask, len(vertices))

        rows, corners = np.nonzero(compute_boundary_mask(self.welded_faces[self.valid_face_indices]))
        self.boundary_face_indices = self.valid_face_indices[rows]
        self.boundary_edges = self.welded_faces[self.boundary_face_indices[:, None], (corners[:, None] + (0, 1)) % 3]
        self.boundary_segments = vertices[self.boundary_edges]
        edge_vectors = self.boundary_segments[:, 1] - self.boundary_segments[:, 0]
        self.boundary_normals = normalize_vectors(np.cross(edge_vectors, self.normals[self.boundary_face_indices]))

    def compute_triangles(self) -> FloatArray:
        """Return the (valid_face_count, 3, 3) corner positions of the valid faces."""
        return self.vertices[self.faces[self.valid_face_indices]]

    @cached_property
    def component_indices(self) -> IntArray:
        """(m,) the connected component of each face."""
        return label_face_components(self.welded_faces)

    @cached_property
    def boundary_samples(self) -> BoundarySamples:
        """At least two samples of each boundary edge."""
        starts, ends = self.boundary_segments.swapaxes(0, 1)
        counts = 2 + (np.linalg.norm(ends - starts, axis=1) / _BOUNDARY_SAMPLE_SPACING).astype(int)
        edge_indices = np.arange(len(counts)).repeat(counts)
        parameters = ((compute_local_indices(counts) + 0.5) / counts[edge_indices])[:, None]
        return BoundarySamples((1 - parameters) * starts[edge_indices] + parameters * ends[edge_indices], edge_indices)

    @cached_property
    def ray_caster(self) -> RayCaster:
        """The ray caster of the valid faces. Its face indices are indices into `valid_face_indices`."""
        return RayCaster.from_mesh(self.vertices, self.faces[self.valid_face_indices])

    def has_exposed_boundary(self) -> bool:
        """Return whether enough boundary faces empty space to be a cut. An artist's open edges face other members."""
        return self.exposed_boundary_length > _MIN_CUT_LENGTH

    @cached_property
    def exposed_boundary_length(self) -> float:
        """The approximate length of the boundary edges that face empty space."""
        points, edge_indices = self.boundary_samples
        if not len(points):
            return 0.0
        stride = 1 + len(points) // _MAX_BOUNDARY_RAY_COUNT
        directions = self.boundary_normals[edge_indices[::stride]]
        origins = points[::stride] + EXACT_MATCH_TOLERANCE * directions
        exposed_count = self.ray_caster.compute_visibility_mask(origins, directions).sum()
        return float(exposed_count * stride * _BOUNDARY_SAMPLE_SPACING)

    def find_nearest_boundary_edges(self, points: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return the distance from each of (n, 3) `points` to the boundary, or inf, and the nearest edge's index."""
        if not len(self.boundary_edges) or not len(points):
            return np.full(len(points), np.inf), np.zeros(len(points), int)
        sample_edges = self.boundary_samples.edge_indices
        candidate_edges = sample_edges[self._boundary_tree.query(points, 4)[1] % len(sample_edges)]
        distances = project_onto_segments(points[:, None], self.boundary_segments[candidate_edges])[0]
        return distances.min(axis=1), candidate_edges[np.arange(len(points)), distances.argmin(axis=1)]

    def project_along_normals(self, points: FloatArray, normals: FloatArray) -> tuple[FloatArray, IntArray]:
        """Find the nearest roughly parallel face on the line through each of (n, 3) `points` along `normals`.

        Returns:
            The (n,) signed distances, which are inf beyond `MAX_SYMMETRY_TOLERANCE`, and the (n,) face indices.
        """
        distances = np.full(len(points), np.inf)
        face_indices = np.zeros(len(points), int)
        for sign in (1, -1):
            pending_indices = np.flatnonzero(abs(distances) > EXACT_MATCH_TOLERANCE)
            origins = points[pending_indices] - sign * EXACT_MATCH_TOLERANCE * normals[pending_indices]
            ray_indices, hit_faces, _, hits = self.ray_caster.find_first_hits(origins, sign * normals[pending_indices])
            point_indices = pending_indices[ray_indices]
            hit_faces = self.valid_face_indices[hit_faces]
            hit_distances = compute_dot_products(hits - points[point_indices], normals[point_indices])
            is_nearer = abs(hit_distances) < np.minimum(abs(distances[point_indices]), MAX_SYMMETRY_TOLERANCE)
            cosines = compute_dot_products(self.normals[hit_faces], normals[point_indices])
            is_accepted = is_nearer & (abs(cosines) > _MIN_PARALLEL_COSINE)
            distances[point_indices[is_accepted]] = hit_distances[is_accepted]
            face_indices[point_indices[is_accepted]] = hit_faces[is_accepted]
        return distances, face_indices

    @cached_property
    def _boundary_tree(self) -> KDTree:
        return KDTree(self.boundary_samples.points)


def weld_vertices(points: FloatArray) -> IntArray:
    """Return, for each of (n, 3) `points` in the canonical frame, the index of the first point at its position."""
    return weld_on_grid(points.clip(-_MAX_WELD_COORDINATE, _MAX_WELD_COORDINATE), _WELD_CELL_SIZE, _WELD_GRID_OFFSET)


def sample_triangles(triangles: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
    """Return `count` deterministic points on (m, 3, 3) `triangles`, stratified by area, and their triangle indices."""
    cumulative_areas = np.cumsum(np.linalg.norm(cross(triangles), axis=1))
    triangle_indices = np.searchsorted(cumulative_areas, (np.arange(count) + 0.5) / count * cumulative_areas[-1])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
    return np.einsum("nk,nkd->nd", weights, triangles[triangle_indices]), triangle_indices


def _find_valid_faces(faces: IntArray, face_mask: BoolArray | bool, vertex_count: int) -> IntArray:
    first, second, third = np.sort(faces, axis=1).T
    indices = np.flatnonzero((first < second) & (second < third) & face_mask)
    # The key of a face is built in two steps, because three vertex indices can overflow 64 bits.
    edge_ids = np.unique(first[indices] * vertex_count + second[indices], return_inverse=True)[1]
    return indices[np.sort(np.unique(edge_ids * vertex_count + third[indices], return_index=True)[1])]
