"""Contacts between meshes, found by casting a ray along each edge."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.vectors import normalize_vectors

_CONTACT_TOLERANCE = 0.003  # Edges are extended by this at both ends, so that touching surfaces intersect.


def find_edge_intersections(triangles: FloatArray, ray_caster: RayCaster) -> tuple[IntArray, IntArray, FloatArray]:
    """Find the first intersection of each edge with another mesh.

    Args:
        triangles: (m, 3, 3) corner positions.
        ray_caster: The other mesh.

    Returns:
        For the k edges that intersect: (k,) indices into `triangles`, (k,) faces of the other mesh, and (k, 3) points.
    """
    starts = triangles.reshape(-1, 3)
    ends = np.roll(triangles, -1, axis=1).reshape(-1, 3)
    directions = normalize_vectors(ends - starts) + 1e-9
    edge_indices, hit_faces, _, points = ray_caster.find_first_hits(
        starts - _CONTACT_TOLERANCE * directions, directions
    )
    is_on_edge = np.einsum("nd,nd->n", points - ends[edge_indices], directions[edge_indices]) < _CONTACT_TOLERANCE
    return edge_indices[is_on_edge] // 3, hit_faces[is_on_edge], points[is_on_edge]


def select_enclosed_points(ray_caster: RayCaster, points: FloatArray) -> BoolArray:
    """Select the (k, 3) `points` from which at most one of the six axis-aligned rays hits nothing."""
    directions = np.vstack([np.eye(3), -np.eye(3)]).repeat(len(points), axis=0)
    return np.asarray(ray_caster.compute_visibility_mask(np.tile(points, (6, 1)), directions).reshape(6, -1).sum(0) < 2)
