"""Evenly spaced points on a mesh's visible surface.

Artists' meshes have buried faces, inverted shells and one-sided sheets. Ray casting determines the outside, so none
of these affects the points. Lengths are fractions of the mesh's longest side.
"""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.errors import LadisError
from ladis_core.geometry.connectivity import compute_label_bounds, label_welded_components
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RAY_OFFSET, RayCaster
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import compute_tangent_basis

_OVERSAMPLING_FACTOR = 5
_CELL_SIZE = 1 / 56
_CELL_KEY_STRIDES = (2**22, 2**12, 4)  # the two lowest bits hold the dominant axis of the normal
_MAX_DETAIL_EXTENTS = (0.08, 0.3)  # the second largest and the largest
_MIN_DETAIL_AREA = 2e-4  # a smaller component, such as a nail, gets a smaller share
# The tangential components of the oblique visibility rays, whose normal component is 1.
_OBLIQUE_RAY_SLOPES = np.array([(1.5, 0), (-1.5, 0), (0, 1.5), (0, -1.5), (0.6, 0.6), (-0.6, -0.6)])


class VisiblePoints(NamedTuple):
    """Points in random order, so that any prefix covers the whole surface."""

    points: FloatArray  # (n, 3)
    normals: FloatArray  # (n, 3) outward unit normals
    face_indices: IntArray  # (n,)
    barycentric_weights: FloatArray  # (n, 3)
    inward_distances: FloatArray  # (n,) to the next surface, or MAX_RAY_DISTANCE
    outward_distances: FloatArray  # (n,) likewise
    visible_fraction: float  # of the points that were drawn; the others were buried


def draw_visible_points(
    vertices: FloatArray, faces: IntArray, ray_caster: RayCaster, count: int, detail_count: int = 0
) -> VisiblePoints:
    """Draw up to `count` points deterministically. The arguments are those of `sample_surface`."""
    vertices = vertices.astype(np.float32)
    area_vectors = compute_area_vectors(vertices, faces)
    if not area_vectors.any():
        raise LadisError("The faces of this mesh have no area.")
    face_indices, weights, points = _draw_samples(vertices, faces, area_vectors, count, _CELL_SIZE)
    if detail_count and (densities := _compute_detail_densities(vertices, faces, area_vectors)).any():
        details = _draw_samples(vertices, faces, area_vectors * densities[:, None], detail_count, _CELL_SIZE / 2)
        order = np.random.default_rng(0).permutation(len(points) + len(details[0]))
        face_indices, weights, points = (
            np.concatenate(arrays)[order] for arrays in zip((face_indices, weights, points), details, strict=True)
        )
    normals = area_vectors[face_indices]
    normals /= compute_norms(normals)[:, None]
    front, back = (
        ray_caster.compute_hit_distances(points + RAY_OFFSET * directions, directions)
        for directions in (normals, -normals)
    )
    signs = _find_visible_sides(ray_caster, points, normals, front, back)
    inward, outward = np.where(signs > 0, (back, front), (front, back))
    arrays = points, normals * signs[:, None], face_indices, weights, inward, outward
    visible_indices = np.flatnonzero(signs)[:count]
    return VisiblePoints._make([*(array.take(visible_indices, axis=0) for array in arrays), np.mean(signs != 0)])


def draw_stratified_indices(cumulative_weights: FloatArray, count: int) -> IntArray:
    """Return `count` ascending indices, each in proportion to its increment in `cumulative_weights`."""
    return np.searchsorted(cumulative_weights, (np.arange(count) + 0.5) / count * cumulative_weights[-1])


def _draw_samples(
    vertices: FloatArray, faces: IntArray, area_vectors: FloatArray, count: int, cell_size: float
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Sample by area, then keep one sample for each grid cell and dominant normal axis.

    Returns:
        Face indices, barycentric coordinates and points. There are up to 25% more than `count`, as some are buried.
    """
    rng = np.random.default_rng(0)
    draw_count = _OVERSAMPLING_FACTOR * count
    cumulative_areas = np.cumsum(compute_norms(area_vectors), dtype=np.float64)
    face_indices = rng.permutation(draw_stratified_indices(cumulative_areas, draw_count))
    weights = rng.dirichlet(np.ones(3), draw_count).astype(np.float32)
    points = np.einsum("nk,nkd->nd", weights, vertices.take(faces.take(face_indices, axis=0), axis=0))
    dominant_axes = np.abs(area_vectors.T.take(face_indices, axis=1)).argmax(axis=0)
    cell_keys = np.floor(points / cell_size).astype(np.int64) @ _CELL_KEY_STRIDES + dominant_axes
    # This finds the first sample of each cell several times faster than the stable sort in `np.unique` does.
    sorted_keys, indices = np.divmod(np.sort(cell_keys * draw_count + np.arange(draw_count)), draw_count)
    indices = rng.permutation(indices[np.append(True, np.diff(sorted_keys) > 0)])[: count * 5 // 4]
    return face_indices[indices], weights[indices], points[indices]


def _compute_detail_densities(vertices: FloatArray, faces: IntArray, area_vectors: FloatArray) -> FloatArray:
    """Return (m,) sample densities that give each small component an equal share, and the other faces none."""
    components = label_welded_components(vertices, faces)
    vertex_components = np.full(len(vertices), -1)
    vertex_components[faces] = components[:, None]
    low, high = compute_label_bounds(vertices[vertex_components >= 0], vertex_components[vertex_components >= 0])
    is_detail = (np.sort(high - low, axis=1)[:, 1:] < _MAX_DETAIL_EXTENTS).all(axis=1)
    return (is_detail / (np.bincount(components, compute_norms(area_vectors)) + _MIN_DETAIL_AREA))[components]


def _find_visible_sides(
    ray_caster: RayCaster,
    points: FloatArray,
    normals: FloatArray,
    front_distances: FloatArray,
    back_distances: FloatArray,
) -> IntArray:
    """Return +1 where a ray escapes on the normal's side, -1 on the other side, and 0 for a buried sample."""
    signs = np.where(front_distances == MAX_RAY_DISTANCE, 1, np.where(back_distances == MAX_RAY_DISTANCE, -1, 0))
    indices = np.flatnonzero(signs == 0)
    tangents = np.stack(compute_tangent_basis(normals[indices]))
    for slope in _OBLIQUE_RAY_SLOPES:
        side_normals = np.stack([normals[indices], -normals[indices]])
        origins = points[indices] + RAY_OFFSET * side_normals
        directions = side_normals + np.tensordot(slope, tangents, 1)
        is_visible = ray_caster.compute_visibility_mask(origins.reshape(-1, 3), directions.reshape(-1, 3))
        is_front_visible, is_back_visible = np.split(is_visible, 2)
        signs[indices] = np.where(is_front_visible, 1, -1 * is_back_visible)
        is_unresolved = signs[indices] == 0
        indices, tangents = indices[is_unresolved], tangents[:, is_unresolved]
    return signs
