"""The planes on which a mesh could rest: the large facets of its convex hull. Meshes have a longest side of 1."""

import numpy as np
from scipy.spatial import ConvexHull

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.geometry.vectors import compute_tangent_basis

_MAX_VERTEX_COUNT = 12_000
_MAX_FACET_COUNT = 300
_COPLANAR_COSINE = np.cos(np.radians(3))
_CONTACT_HEIGHT = 0.03
_BALANCE_TOLERANCE = 0.02  # how far outside the support polygon the centroid may be
_SUPPORT_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)[:, None]


def find_support_planes(vertices: FloatArray, cloud: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Greedily cluster the hull's facets by normal, and return the clusters of largest area.

    Args:
        vertices: (n, 3) mesh vertices.
        cloud: (m, 3) or (m, 6) surface samples, positions first.
        count: The maximum number of planes.

    Returns:
        (k, 3) inward unit normals, which are the candidate up directions, and (k,) areas.
    """
    normals, areas = _compute_hull_facets(np.concatenate([_subsample_points(vertices), cloud[:, :3]]))
    largest_indices = np.argsort(-areas, kind="stable")[:_MAX_FACET_COUNT]
    normals = normals[largest_indices]
    areas = areas[largest_indices]
    is_coplanar = normals @ normals.T > _COPLANAR_COSINE
    plane_normals: list[FloatArray] = []
    plane_areas = []
    while len(plane_normals) < count and areas.any():
        cluster_mask = is_coplanar[(is_coplanar @ areas).argmax()]
        plane_normals.append(normals[(areas * cluster_mask).argmax()])
        plane_areas.append(areas @ cluster_mask)
        areas = areas * ~cluster_mask
    return np.array(plane_normals), np.array(plane_areas)


def compute_balance_mask(vertices: FloatArray, cloud: FloatArray, up_directions: FloatArray) -> BoolArray:
    """Return for each of (k, 3) `up_directions` whether the centroid of `cloud` is above the support polygon."""
    points = np.concatenate([_subsample_points(vertices), cloud[:, :3]]) - cloud[:, :3].mean(axis=0)
    contact_sets = [points[heights < heights.min() + _CONTACT_HEIGHT / 2] for heights in up_directions @ points.T]
    tangents, bitangents = compute_tangent_basis(up_directions)
    direction_sets = np.cos(_SUPPORT_ANGLES) * tangents[:, None] + np.sin(_SUPPORT_ANGLES) * bitangents[:, None]
    margins = [
        (directions @ contacts.T).max(axis=1).min()
        for contacts, directions in zip(contact_sets, direction_sets, strict=True)
    ]
    return np.array(margins) > -_BALANCE_TOLERANCE


def refine_up_direction(vertices: FloatArray, up: FloatArray) -> FloatArray:
    """Recompute `up` from the lowest of the (n, 3) `vertices`, if `find_support_planes` had to subsample them."""
    if len(vertices) <= _MAX_VERTEX_COUNT:
        return up
    for max_height in (_CONTACT_HEIGHT, _CONTACT_HEIGHT / 5):
        heights = vertices @ up
        contacts = _subsample_points(vertices[heights < heights.min() + max_height])
        normals, areas = _compute_hull_facets(np.concatenate([contacts, contacts[:1] + up]))
        areas = areas * (normals @ up > _COPLANAR_COSINE)
        up = normals[areas.argmax()] if areas.any() else up
    return up


def _subsample_points(points: FloatArray) -> FloatArray:
    if len(points) <= _MAX_VERTEX_COUNT:
        return points
    return points[np.random.default_rng(0).integers(len(points), size=_MAX_VERTEX_COUNT)]


def _compute_hull_facets(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the inward normals and the areas of the hull's facets. Joggling handles degenerate point sets."""
    hull = ConvexHull(np.resize(points, (max(len(points), 4), 3)), qhull_options="QJ1e-8 Pp")
    a, b, c = hull.points[hull.simplices.T]
    return -hull.equations[:, :3], np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
