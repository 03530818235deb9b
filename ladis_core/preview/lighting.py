"""Shading by an ambient light with occlusion and one key light with soft shadows.

Lengths are fractions of the diagonal of the framed box.
"""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.stats.qmc import Halton

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.vectors import normalize_vectors

_AMBIENT_INTENSITY = 0.7
_KEY_INTENSITY = 0.75
_KEY_ANGULAR_RADIUS = 0.22  # In radians.
_SPECULAR_INTENSITY = 0.05
_SPECULAR_EXPONENT = 24
_AMBIENT_REFLECTANCE = 0.15  # At normal incidence. The Fresnel term is added to it.
# The ambient light is proportional to (floor + range * visibility) * (range + floor * normal_z).
_AMBIENT_FLOOR = 0.18
_AMBIENT_RANGE = 0.82

_TILE_SIZE = 4  # Interleaved sampling: the pixels of a tile use different directions, and are then averaged.
_AMBIENT_RAYS_PER_PIXEL = 2
_AMBIENT_CONE_RADIUS = 0.98  # It is below 1, so that no direction is tangent to the face.
_RAY_OFFSET = 4e-4  # It prevents a ray from hitting its own face or a coincident one.
_MIN_NEIGHBOR_COSINE = 0.6
_MAX_NEIGHBOR_PLANE_DISTANCE = 0.006

_FLOOR_RAYS_PER_CELL = 48
_FLOOR_KEY_RAYS_PER_CELL = 12
_FLOOR_PATTERN_COUNT = 7  # Consecutive cells cycle through this many sets of directions.
_FLOOR_CONE_CENTER = np.array([0, 0, 1.02])  # It is above 1, so that no direction is horizontal.
_FLOOR_SHADOW_RADIUS = 0.3  # The distance from the box at which the shadow vanishes.
_FLOOR_SHADOW_OPACITY = 0.85
_FLOOR_BLUR_SIGMA = 1.2  # In cells.


def compute_shading(
    ray_caster: RayCaster,
    pixels: IntArray,
    points: FloatArray,
    face_normals: FloatArray,
    shading_normals: FloatArray,
    ray_directions: FloatArray,
    light_direction: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Compute Lambertian and Blinn-Phong lighting at the visible points.

    Args:
        ray_caster: The scene.
        pixels: (k, 2) row and column of each point.
        points: (k, 3) positions.
        face_normals: (k, 3) geometric normals, oriented toward the camera.
        shading_normals: (k, 3) interpolated normals, oriented likewise.
        ray_directions: (k, 3) unit vectors from the camera.
        light_direction: (3,) unit vector toward the key light.

    Returns:
        The (k, 1) diffuse and (k, 1) specular intensities.
    """
    sample_indices = (pixels % _TILE_SIZE) @ [_TILE_SIZE, 1]
    origins = points + _RAY_OFFSET * face_normals
    ambient_samples = _sample_sphere(_AMBIENT_RAYS_PER_PIXEL * _TILE_SIZE**2).reshape(_AMBIENT_RAYS_PER_PIXEL, -1, 3)
    ambient_masks = []
    for samples in ambient_samples:
        directions = normalize_vectors(face_normals + _AMBIENT_CONE_RADIUS * samples[sample_indices])
        ambient_masks.append(ray_caster.compute_visibility_mask(origins, directions))
    key_directions = normalize_vectors(light_direction + _KEY_ANGULAR_RADIUS * _sample_sphere(_TILE_SIZE**2))
    key_mask = ray_caster.compute_visibility_mask(origins, key_directions[sample_indices])
    visibilities = np.column_stack([np.mean(ambient_masks, axis=0), key_mask])
    ambient_visibility, key_visibility = _filter_samples(visibilities, pixels, points, face_normals).T

    ambient = _AMBIENT_INTENSITY * (_AMBIENT_FLOOR + _AMBIENT_RANGE * ambient_visibility)
    ambient = ambient * (_AMBIENT_RANGE + _AMBIENT_FLOOR * shading_normals[:, 2])
    diffuse = ambient + _KEY_INTENSITY * key_visibility * (shading_normals @ light_direction).clip(0)
    half_cosines = (shading_normals * normalize_vectors(light_direction - ray_directions)).sum(axis=1)
    highlight = key_visibility * half_cosines.clip(0) ** _SPECULAR_EXPONENT
    fresnel = (1 + (shading_normals * ray_directions).sum(axis=1)).clip(0, 1) ** 4
    specular = _SPECULAR_INTENSITY * (highlight + ambient_visibility * (_AMBIENT_REFLECTANCE + fresnel))
    return diffuse[:, None], specular[:, None]


def compute_floor_shadow(
    ray_caster: RayCaster, extents: FloatArray, points: FloatArray, light_direction: FloatArray, cell_count: int
) -> FloatArray:
    """Compute the shadow on the floor. It is soft, so it is sampled on a coarse grid and interpolated.

    Args:
        ray_caster: The scene.
        extents: (3,) side lengths of the box, whose bottom is the floor.
        points: (k, 2) x and y coordinates on the floor.
        light_direction: (3,) unit vector toward the key light.
        cell_count: The resolution of the grid along each axis.

    Returns:
        (k,) opacities in [0, 1].
    """
    half_sizes = extents[:2] / 2 + _FLOOR_SHADOW_RADIUS
    x, y = np.meshgrid(*(np.linspace(-half_size, half_size, cell_count) for half_size in half_sizes), indexing="ij")
    z = np.full_like(x, _RAY_OFFSET - extents[2] / 2)
    origins = np.stack([x, y, z], axis=-1).reshape(-1, 3).repeat(_FLOOR_RAYS_PER_CELL, axis=0)
    ray_indices = np.arange(len(origins))
    sample_count = _FLOOR_RAYS_PER_CELL * _FLOOR_PATTERN_COUNT
    samples = _sample_sphere(sample_count)[ray_indices % sample_count]
    key_mask = (ray_indices % _FLOOR_RAYS_PER_CELL < _FLOOR_KEY_RAYS_PER_CELL)[:, None]
    directions = np.where(key_mask, light_direction + _KEY_ANGULAR_RADIUS * samples, samples + _FLOOR_CONE_CENTER)
    visibility_mask = ray_caster.compute_visibility_mask(origins, normalize_vectors(directions))
    shadow = gaussian_filter(1 - visibility_mask.reshape(cell_count, cell_count, -1).mean(axis=2), _FLOOR_BLUR_SIGMA)
    box_distances = np.hypot((abs(x) - extents[0] / 2).clip(0), (abs(y) - extents[1] / 2).clip(0))
    shadow *= np.cos(np.pi / 2 * (box_distances / _FLOOR_SHADOW_RADIUS).clip(0, 1)) ** 2
    grid_coordinates = (points / half_sizes + 1) * (cell_count - 1) / 2
    return _FLOOR_SHADOW_OPACITY * map_coordinates(shadow, grid_coordinates.T, order=1)


def _sample_sphere(count: int) -> FloatArray:
    """Return (count, 3) low-discrepancy unit vectors. Adding them to a normal gives cosine-weighted directions."""
    u, v = Halton(2, scramble=False).random(count + 1)[1:].T
    z = 2 * u - 1
    angles = 2 * np.pi * v
    radii = np.sqrt(1 - z**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z])


def _filter_samples(values: FloatArray, pixels: IntArray, points: FloatArray, normals: FloatArray) -> FloatArray:
    """Average (k, c) `values` over a tile-sized window, excluding pixels across a depth or normal discontinuity."""
    rows, columns = (pixels + _TILE_SIZE).T
    index_image = np.full((rows.max() + _TILE_SIZE, columns.max() + _TILE_SIZE), -1)
    index_image[rows, columns] = np.arange(len(pixels))
    values, points, normals = (array.astype(np.float32) for array in (values, points, normals))
    sums = values.copy()
    counts = np.ones(len(values))
    for row_offset, column_offset in product(range(-_TILE_SIZE // 2, _TILE_SIZE // 2), repeat=2):
        if row_offset or column_offset:
            neighbor_indices = index_image[rows + row_offset, columns + column_offset]
            cosines = np.einsum("ij,ij->i", normals, normals[neighbor_indices])
            plane_distances = abs(np.einsum("ij,ij->i", normals, points[neighbor_indices] - points))
            valid_mask = (neighbor_indices >= 0) & (cosines > _MIN_NEIGHBOR_COSINE)
            valid_mask &= plane_distances < _MAX_NEIGHBOR_PLANE_DISTANCE
            sums += values[neighbor_indices] * valid_mask[:, None]
            counts += valid_mask
    return sums / counts[:, None]
