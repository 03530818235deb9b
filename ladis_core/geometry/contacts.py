"""Find where the regions of a mesh touch, and measure the gaps between them after a deformation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import closest_point, points_to_barycentric

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms

CLOUD_POINT_COUNT = 60_000
SEARCH_RADIUS = 0.009  # lengths are fractions of the longest side
MAX_CONTACT_GAP = 0.005
MAX_MEASURED_GAP = 4 * SEARCH_RADIUS
MIN_REGION_POINT_COUNT = 24
_MAX_QUERY_COUNT = 60


@dataclass(frozen=True, eq=False)
class BarycentricSamples:
    """Points that are attached to triangles, so that they can be evaluated on any deformation of the mesh."""

    face_indices: IntArray  # (k,)
    corners: IntArray  # (k, 3) vertex indices
    weights: FloatArray  # (k, 3)

    @classmethod
    def from_faces(
        cls, faces: IntArray, face_indices: IntArray, densities: FloatArray, count: int
    ) -> "BarycentricSamples":
        """Draw `count` stratified samples on `faces[face_indices]`, in proportion to their `densities`."""
        totals = np.cumsum(densities)
        sampled_faces = face_indices[np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])]
        # The R2 sequence, folded into the triangle, covers a large face more evenly than random points do.
        pairs = np.arange(count)[:, None] * (0.7548776662, 0.5698402910) % 1
        pairs = np.where(pairs.sum(axis=1, keepdims=True) > 1, 1 - pairs, pairs)
        return cls(sampled_faces, faces[sampled_faces], np.column_stack([pairs, 1 - pairs.sum(axis=1)]))

    def __getitem__(self, indices: IntArray) -> "BarycentricSamples":
        return BarycentricSamples(self.face_indices[indices], self.corners[indices], self.weights[indices])

    def interpolate_values(self, vertex_values: FloatArray) -> FloatArray:
        """Return (k, 3) the (n, 3) `vertex_values` at the samples."""
        return np.einsum("nk,nkd->nd", self.weights, vertex_values[self.corners])

    def compute_normals(self, vertices: FloatArray) -> FloatArray:
        """Return (k, 3) the unit normals of the sampled faces, by their winding."""
        vectors = compute_area_vectors(
            vertices[self.corners].reshape(-1, 3), np.arange(self.corners.size).reshape(-1, 3)
        )
        return vectors / (compute_norms(vectors)[:, None] + 1e-30)

    def find_closest_points(
        self, vertices: FloatArray, points: FloatArray, tree: KDTree | None = None, candidate_count: int = 4
    ) -> tuple[IntArray, FloatArray]:
        """Project each of (p, 3) `points` on the faces of its `candidate_count` nearest samples.

        `tree` indexes the samples at `vertices`, and is built if None.

        Returns:
            (p,) a sample on the closest face, and (p, 3) the closest point of that face.
        """
        tree = tree or KDTree(self.interpolate_values(vertices))
        candidates = tree.query(points, list(range(1, min(candidate_count, len(self.weights)) + 1)))[1]
        with np.errstate(all="ignore"):  # A degenerate triangle gives NaN.
            projections = closest_point(
                vertices[self.corners[candidates.ravel()]], points.repeat(candidates.shape[1], axis=0)
            ).reshape(*candidates.shape, 3)
        projections = np.where(np.isfinite(projections), projections, tree.data[candidates])
        best = np.arange(len(points)), np.linalg.norm(projections - points[:, None], axis=2).argmin(axis=1)
        return candidates[best], projections[best]


class ContactCloud:
    """A fixed number of samples on all faces, including hidden ones, with the pairs that are on different regions.

    Attributes:
        samples: The samples.
        points: (k, 3) their positions.
        pairs: (p, 2) samples that are within `SEARCH_RADIUS` and on different regions. Each pair is in both orders.
    """

    def __init__(self, vertices: FloatArray, faces: IntArray, face_areas: FloatArray, face_regions: IntArray) -> None:
        region_areas = np.bincount(face_regions, face_areas) + 1e-30
        min_area = face_areas.sum() * min(MIN_REGION_POINT_COUNT / CLOUD_POINT_COUNT, 0.5 / len(region_areas))
        densities = face_areas * np.maximum(1, min_area / region_areas)[face_regions]
        order = np.argsort(face_regions, kind="stable")
        self.samples = BarycentricSamples.from_faces(faces, order, densities[order], CLOUD_POINT_COUNT)
        self.points = self.samples.interpolate_values(vertices)
        self.tree = KDTree(self.points)
        pairs = self.tree.query_pairs(SEARCH_RADIUS, output_type="ndarray")
        first, second = face_regions[self.samples.face_indices][pairs].T
        pairs = pairs[first != second]
        self.pairs = np.concatenate([pairs, pairs[:, ::-1]])

    def project_points(self, vertices: FloatArray, points: FloatArray) -> BarycentricSamples:
        """Return the closest surface point to each of (p, 3) `points`. `vertices` are those of the constructor."""
        sample_indices, projections = self.samples.find_closest_points(vertices, points, self.tree)
        samples = self.samples[sample_indices]
        with np.errstate(all="ignore"):
            weights = points_to_barycentric(vertices[samples.corners], projections)
        is_valid = (np.abs(weights - 0.5) < 0.501).all(axis=1, keepdims=True)
        return replace(samples, weights=np.where(is_valid, weights, samples.weights))


def measure_gap(vertices: FloatArray, first: BarycentricSamples, second: BarycentricSamples) -> float:
    """Return the smallest distance between two sampled surfaces, which is about 0 if they intersect."""
    points = find_closest_pair(vertices, first, second)
    return MAX_MEASURED_GAP if points is None else float(np.linalg.norm(points[1] - points[0]))


def find_closest_pair(vertices: FloatArray, first: BarycentricSamples, second: BarycentricSamples) -> FloatArray | None:
    """Return (2, 3) the closest points of two sampled surfaces, or None if they are over `MAX_MEASURED_GAP` apart."""
    if len(first.weights) > len(second.weights):
        pair = find_closest_pair(vertices, second, first)
        return None if pair is None else pair[::-1]
    points, other_points = first.interpolate_values(vertices), second.interpolate_values(vertices)
    tree = KDTree(other_points, balanced_tree=False, compact_nodes=False)
    distances = tree.query(points, distance_upper_bound=MAX_MEASURED_GAP)[0]
    if np.isinf(distances.min()):
        return None
    sample_indices = np.argsort(distances)[:_MAX_QUERY_COUNT]
    projections = second.find_closest_points(vertices, points[sample_indices], tree)[1]
    with np.errstate(all="ignore"):  # A degenerate triangle gives NaN.
        returned = closest_point(vertices[first.corners[sample_indices]], projections)
    pairs = np.stack([np.vstack([points[sample_indices], returned]), np.tile(projections, (2, 1))])
    return pairs[:, np.nanargmin(compute_norms(pairs[1] - pairs[0]))]


def measure_pair_gaps(vertices: FloatArray, first: BarycentricSamples, second: BarycentricSamples) -> FloatArray:
    """Return (k,) upper bounds on the distances between the faces of k pairs of samples, by two projections."""
    points = first.interpolate_values(vertices)
    distances = compute_norms(points - second.interpolate_values(vertices))
    with np.errstate(all="ignore"):  # A degenerate triangle gives NaN.
        projections = closest_point(vertices[second.corners], points)
        return np.fmin(distances, compute_norms(projections - closest_point(vertices[first.corners], projections)))
