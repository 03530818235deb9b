"""Predicates on which parts a mesh has, by rays and cross-sections.

In each function, `chair` is the unedited source, which supplies the seat's position, and `mesh` is the mesh to test.
"""

from __future__ import annotations

import numpy as np
import trimesh
from damage import distances
from gauge import X, Y, Z, grid
from scipy import ndimage
from trimesh import Trimesh

from .benchmark_mesh import BenchmarkMesh
from .mesh_integrity import SURFACE_TOLERANCE, voxelize_points

SILHOUETTE_WIDTH = 240
SILHOUETTE_HEIGHT = 90
SECTION_PIXEL_SIZE = 0.006


def measure_height_change(chair: BenchmarkMesh, mesh: Trimesh) -> float:
    """Return how far the top of `mesh` is above the top of `chair`."""
    return float(mesh.bounds[1, Z] - chair.mesh.bounds[1, Z])


def has_source_area(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` has the surface area of `chair`, to within 0.3%."""
    return abs(mesh.area / chair.mesh.area - 1) < 0.003


def has_stretchers(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` crosses either vertical center plane well below the seat."""
    ray_height = 0.03
    positions = np.linspace(-0.6, 0.6, 300)
    center_y = chair.gauge.seat[:, Y].mean()
    origins = np.concatenate([grid(positions, [center_y], [ray_height]), grid([0], positions, [ray_height])])
    hit_heights = _compute_hit_distances(mesh, origins, (0, 0, 1)) + ray_height
    return bool((hit_heights < 0.8 * chair.measures["leg_length"]).any())


def has_added_footrest(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` has new surface in front of the seat's center, between the floor and the seat."""
    points = trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0]
    new_points = points[distances(points, chair.mesh.vertices, chair.mesh.faces) > SURFACE_TOLERANCE]
    front_mask = (np.abs(new_points[:, X]) < 0.05) & (new_points[:, Y] < chair.gauge.seat[:, Y].mean() - 0.04)
    return bool(front_mask.any() and 0.03 < new_points[front_mask, Z].mean() < 0.75 * chair.gauge.seat_z)


def has_wheels(mesh: Trimesh) -> bool:
    """Return whether the faces near the floor are oblique, as a wheel's are. A foot's are horizontal or vertical."""
    points, face_indices = trimesh.sample.sample_surface(mesh, 40_000, seed=0)
    floor_mask = points[:, Z] < mesh.bounds[0, Z] + 0.012
    normal_z = np.abs(mesh.face_normals[face_indices[floor_mask], Z])
    return bool(((normal_z > 0.5) & (normal_z < 0.96)).mean() > 0.15)


def has_added_wheels(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` is raised onto three or more wheels."""
    is_raised = 0.015 < measure_height_change(chair, mesh) < 0.2
    return is_raised and has_wheels(mesh) and count_section_components(mesh, 0.006) >= 3


def has_removed_wheels(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` is lowered and has no wheels."""
    return -0.15 < measure_height_change(chair, mesh) < -0.015 and not has_wheels(mesh)


def has_added_cushion(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether most of the seat's surface is higher in `mesh`."""
    ray_height = 0.15
    thicknesses = ray_height - _compute_hit_distances(mesh, chair.gauge.seat + (0, 0, ray_height), (0, 0, -1))
    return bool(((thicknesses > 0.008) & (thicknesses < 0.12)).mean() > 0.8)


def has_added_headrest(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether `mesh` has a part above the top of `chair` that is narrower than the chair."""
    new_vertices = mesh.vertices[mesh.vertices[:, Z] > chair.mesh.bounds[1, Z] + 0.01]
    is_taller = 0.05 < measure_height_change(chair, mesh) < 0.35
    return is_taller and 0.08 < np.ptp(new_vertices[:, X]) < chair.mesh.extents[X]


def has_back(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the silhouette above the seat has the coverage of a framed back."""
    return 0.25 < compute_back_silhouette(chair, mesh).mean() < 0.9


def is_backless(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether nothing except the arms is above the seat."""
    max_x = 0.5 * chair.gauge.half_width if chair.has_arms else 1
    central_vertices = mesh.vertices[np.abs(mesh.vertices[:, X]) < max_x]
    return bool(central_vertices[:, Z].max(initial=0) < chair.gauge.seat[:, Z].max() + 0.06)


def has_solid_back(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the center of the back is filled."""
    return _compute_center_coverage(compute_back_silhouette(chair, mesh)) > 0.95


def has_open_back(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the back is a frame with an empty center."""
    silhouette = compute_back_silhouette(chair, mesh)
    return _compute_center_coverage(silhouette) < 0.05 and silhouette.mean() > 0.08


def has_vertical_slats(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the back has at least two slats between its two posts."""
    return count_back_members(chair, mesh, X) >= 4


def has_ladder_back(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the back has at least three rails and no vertical slats."""
    return count_back_members(chair, mesh, Z) >= 3 and count_back_members(chair, mesh, X) <= 2


def has_changed_slat_count(axis: int, sign: int, chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the number of back members along `axis` has changed in the direction of `sign`."""
    return sign * (count_back_members(chair, mesh, axis) - count_back_members(chair, chair.mesh, axis)) > 0


def has_supports(column_count: int, contact_count: int, chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    """Return whether the base has `column_count` members below the seat and `contact_count` floor contacts."""
    return (
        count_section_components(mesh, 0.62 * chair.measures["leg_length"]) == column_count
        and count_section_components(mesh, 0.004) == contact_count
    )


def compute_back_silhouette(chair: BenchmarkMesh, mesh: Trimesh) -> np.ndarray:
    """Return the front silhouette of `mesh` above the seat: a (width, height) mask, cropped to the back's width."""
    seat_top = chair.gauge.seat[:, Z].max()
    back_top = mesh.bounds[1, Z]
    xs = np.linspace(-1.3, 1.3, SILHOUETTE_WIDTH) * chair.gauge.half_width
    zs = np.linspace(seat_top + 0.1 * (back_top - seat_top), back_top, SILHOUETTE_HEIGHT)
    origins = grid(xs, [chair.gauge.seat[:, Y].mean()], zs)
    silhouette = np.isfinite(_compute_hit_distances(mesh, origins, (0, 1, 0))).reshape(SILHOUETTE_WIDTH, -1)
    column_indices = np.flatnonzero(silhouette[:, 25:60].any(axis=1))
    center = SILHOUETTE_WIDTH // 2
    return silhouette[column_indices.min(initial=center - 1) : column_indices.max(initial=center) + 1]


def count_back_members(chair: BenchmarkMesh, mesh: Trimesh, axis: int) -> int:
    """Count the members, the frame's included, that a line along `axis` through the back's center crosses."""
    silhouette = compute_back_silhouette(chair, mesh)
    width = len(silhouette)
    scanlines = silhouette[:, 30:60].T if axis == X else silhouette[width // 4 : -width // 4]
    return int(np.median([ndimage.label(scanline)[1] for scanline in scanlines]))


def count_section_components(mesh: Trimesh, height: float) -> int:
    """Count the connected regions in the horizontal cross-section of `mesh` at `height`."""
    segments = trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, height))[..., :2]
    weights = np.linspace(0, 1, 120)[:, None, None]
    points = (weights * segments[:, 0] + (1 - weights) * segments[:, 1]).reshape(-1, 2)
    regions = ndimage.binary_fill_holes(voxelize_points(points, SECTION_PIXEL_SIZE))
    return ndimage.label(regions, np.ones((3, 3)))[1]


def _compute_center_coverage(silhouette: np.ndarray) -> float:
    width = len(silhouette)
    return float(silhouette[3 * width // 8 : -3 * width // 8, 8:56].mean())


def _compute_hit_distances(mesh: Trimesh, origins: np.ndarray, direction: tuple[int, int, int]) -> np.ndarray:
    """Return the distance from each of (n, 3) `origins` to `mesh` along `direction`, or infinity for a miss."""
    directions = np.tile(direction, (len(origins), 1))
    points, ray_indices, _ = mesh.ray.intersects_location(origins, directions, multiple_hits=False)
    ray_indices = ray_indices.astype(int)
    hit_distances = np.full(len(origins), np.inf)
    hit_distances[ray_indices] = np.linalg.norm(points.reshape(-1, 3) - origins[ray_indices], axis=1)
    return hit_distances
