"""Procedural meshes: sweeps, surfaces of revolution, rounded boxes, and the paths that they follow.

Consecutive triangles of a `SolidMesh` form quads. Lengths are in the caller's unit, and Z is up.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from ladis_core.array_types import FloatArray, IntArray

PointsLike = FloatArray | Sequence[ArrayLike]
SolidMesh = tuple[FloatArray, IntArray]  # (n, 3) vertices and (m, 3) faces

MAX_FILLET_FRACTION = 0.45  # of a segment's length, so that the fillets at its two ends cannot overlap
_FILLET_POINT_COUNT = 6
_STRAIGHT_TOLERANCE = 1e-8  # between unit tangents
_MIN_VERTICAL_COSINE = 0.7  # a steeper path has no stable horizontal normal
_SQUARE_SECTION = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)], float)


def create_swept_mesh(
    path: PointsLike,
    half_size: ArrayLike,
    is_round: bool,
    scale_profile: ArrayLike = 1.0,
    initial_normal: ArrayLike | None = None,
    side_count: int = 12,
) -> SolidMesh:
    """Sweep an ellipse or a rectangle along a polyline, and cap both ends.

    Args:
        path: (k, 3) centerline.
        half_size: Scalar or (2,) half extents of the section along the normal and the binormal.
        is_round: Whether the section is an ellipse.
        scale_profile: Scalar or (k,) scale of the section at each point.
        initial_normal: (3,) normal at the first point. By default it is horizontal.
        side_count: Even number of sides of an elliptical section.
    """
    section = (create_unit_circle(side_count) if is_round else _SQUARE_SECTION) * half_size
    return create_lofted_mesh(path, section, scale_profile, initial_normal)


def create_lofted_mesh(
    path: PointsLike, sections: FloatArray, scale_profile: ArrayLike = 1.0, initial_normal: ArrayLike | None = None
) -> SolidMesh:
    """Like `create_swept_mesh`, for (s, 2) or (k, s, 2) convex, counterclockwise `sections` with an even s."""
    path = np.asarray(path, float)
    directions = compute_unit_vectors(np.diff(path, axis=0))
    tangents = compute_unit_vectors(np.concatenate([directions[:1], directions[:-1] + directions[1:], directions[-1:]]))
    if initial_normal is None:
        is_vertical = abs(directions[0, 2]) > _MIN_VERTICAL_COSINE
        initial_normal = np.eye(3)[0] if is_vertical else np.cross(directions[0], (0, 0, 1))
    if np.ptp(tangents, axis=0).max() < _STRAIGHT_TOLERANCE:
        normals = np.tile(_transport_normal(np.asarray(initial_normal), tangents[0]), (len(path), 1))
    else:
        normals = np.array([*accumulate(tangents, _transport_normal, initial=np.asarray(initial_normal))][1:])
    return _create_capped_mesh(sweep_section(sections, path, tangents, normals, scale_profile))


def create_revolved_mesh(profile: ArrayLike, center: ArrayLike, side_count: int = 24) -> SolidMesh:
    """Revolve a (k, 2) `profile` of radii and ascending heights about the vertical through `center`, and cap it."""
    radii, heights = np.asarray(profile, float).T
    return _create_capped_mesh(revolve_profile(radii, heights, _divide_circle(side_count)) + center)


def create_rounded_box(half_size: ArrayLike, radius: float = 0.0, segment_counts: ArrayLike = 1) -> SolidMesh:
    """Create a box that is centered on the origin.

    Args:
        half_size: (3,) half extents.
        radius: Fillet radius of the edges, which is clamped to fit the box.
        segment_counts: Scalar or (3,) number of quads along each axis, between the fillets.
    """
    half_size = np.asarray(half_size, float)
    radius = min(radius, 0.95 * half_size.min())
    fillet_offsets = np.array([0.5, 1.0]) * radius if radius else np.zeros(0)
    coordinates = [
        np.concatenate(
            [-extent - fillet_offsets[::-1], np.linspace(-extent, extent, count + 1), extent + fillet_offsets]
        )
        for extent, count in zip(half_size - radius, np.broadcast_to(segment_counts, 3), strict=True)
    ]
    points = np.stack(np.meshgrid(*coordinates, indexing="ij"), axis=-1)
    indices = np.arange(points[..., 0].size).reshape(points.shape[:3])
    slices_by_axis = [np.transpose(indices, (np.arange(3) + axis) % 3) for axis in range(3)]
    faces = np.concatenate([triangulate_grid(grid) for slices in slices_by_axis for grid in (slices[0].T, slices[-1])])
    surface_indices, faces = np.unique(faces, return_inverse=True)
    points = points.reshape(-1, 3)[surface_indices]
    inner_points = points.clip(radius - half_size, half_size - radius)
    return inner_points + radius * compute_unit_vectors(points - inner_points), faces.reshape(-1, 3)


def mirror_solid(solid: SolidMesh) -> SolidMesh:
    """Reflect `solid` in the plane x = 0, and reverse its winding so that its normals still point outward."""
    vertices, faces = solid
    return vertices * (-1, 1, 1), faces[:, ::-1]


def sweep_section(
    section: FloatArray, path: FloatArray, tangents: FloatArray, normals: FloatArray, scale_profile: ArrayLike
) -> FloatArray:
    """Position a planar section at each point of a path.

    Args:
        section: (s, 2) coordinates along the normal and the binormal.
        path: (k, 3) centerline.
        tangents: (k, 3) unit tangents.
        normals: (k, 3) unit normals.
        scale_profile: Scalar or (k,) scale of the section at each point.

    Returns:
        (k, s, 3) vertex rings.
    """
    frames = np.stack([normals, np.cross(tangents, normals)], axis=1)
    return path[:, None] + section @ frames * np.reshape(scale_profile, (-1, 1, 1))


def revolve_profile(radii: ArrayLike, heights: ArrayLike, angles: FloatArray) -> FloatArray:
    """Return the (k, s, 3) vertex rings of (k,) `radii` and `heights` at (s,) `angles` in radians about the Z axis."""
    radii = np.asarray(radii)[:, None]
    heights = np.asarray(heights)[:, None]
    return np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1)


def triangulate_grid(indices: IntArray, is_flipped: bool = False) -> IntArray:
    """Split each cell of a (rows, columns) grid of vertex `indices` into two triangles, in row-major order.

    The normal is the row direction crossed with the column direction, or its opposite if `is_flipped`.
    """
    first, second, third, fourth = indices[:-1, :-1], indices[1:, :-1], indices[1:, 1:], indices[:-1, 1:]
    if is_flipped:
        second, fourth = fourth, second
    return np.stack([first, second, third, first, third, fourth], axis=-1).reshape(-1, 3)


def create_unit_circle(point_count: int) -> FloatArray:
    """Return (point_count, 2) evenly spaced points, counterclockwise from (1, 0)."""
    angles = _divide_circle(point_count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def create_sphere_grid(row_count: int, opening_angle: float = 0.0) -> FloatArray:
    """Return (row_count, 2 row_count - 1, 3) points of the unit sphere, omitting `opening_angle` radians around +Z."""
    polar, azimuth = np.meshgrid(
        np.linspace(opening_angle, np.pi, row_count), np.linspace(0, 2 * np.pi, 2 * row_count - 1), indexing="ij"
    )
    return np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)


def fillet_path(corners: PointsLike, radius: float) -> FloatArray:
    """Replace each interior point of the (k, 3) `corners` by a quadratic Bézier arc that starts `radius` before it."""
    points = np.asarray(corners, float)
    t = np.linspace(0, 1, _FILLET_POINT_COUNT)[:, None]
    arcs = []
    for (previous, corner), (_, following) in pairwise(pairwise(points)):
        start_offset, end_offset = (
            edge * min(radius / np.linalg.norm(edge), MAX_FILLET_FRACTION)
            for edge in (previous - corner, following - corner)
        )
        arcs.append(corner + (1 - t) ** 2 * start_offset + t**2 * end_offset)
    return np.concatenate([points[:1], *arcs, points[-1:]])


def chamfer_path(path: FloatArray, fraction: float) -> FloatArray:
    """Apply one step of Chaikin's corner cutting to a (k, d) `path`, at `fraction` of each segment from either end."""
    cut_points = np.stack([path[:-1] + t * np.diff(path, axis=0) for t in (fraction, 1 - fraction)], axis=1)
    return np.concatenate([path[:1], cut_points.reshape(-1, path.shape[1]), path[-1:]])


def compute_unit_vectors(vectors: FloatArray) -> FloatArray:
    """Normalize (..., d) `vectors`. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def _divide_circle(count: int) -> FloatArray:
    return np.arange(count) * 2 * np.pi / count


def _transport_normal(normal: FloatArray, tangent: FloatArray) -> FloatArray:
    """Project the previous `normal` onto the plane normal to `tangent`, which minimizes the sweep's twist."""
    return compute_unit_vectors(normal - normal @ tangent * tangent)


def _create_capped_mesh(rings: FloatArray) -> SolidMesh:
    """Connect (k, s, 3) `rings` with quads, and close the first and the last ring with a strip of quads."""
    ring_count, side_count = rings.shape[:2]
    indices = np.arange(ring_count * side_count).reshape(ring_count, side_count)
    cap_grid = np.stack([np.arange(side_count // 2), side_count - 1 - np.arange(side_count // 2)])
    grids = np.column_stack([indices, indices[:, 0]]).T, indices[0][cap_grid], indices[-1][cap_grid].T
    return rings.reshape(-1, 3), np.concatenate([triangulate_grid(grid) for grid in grids])
