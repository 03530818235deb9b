"""Render one mesh on a floor."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from trimesh.triangles import cross

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files import Document
from ladis_core.files.colors import convert_color_space, convert_to_rgba
from ladis_core.files.mesh_data import MeshData
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.preview.camera import compute_bounds, compute_camera_rays, compute_view_direction
from ladis_core.preview.lighting import compute_floor_shadow, compute_shading
from ladis_core.preview.surface_color import interpolate_barycentric, sample_surface_colors

BACKGROUND_COLOR = (250, 250, 250)
_SUPERSAMPLING = 2  # The number of rays along each side of a pixel.
_MIN_EXTENT = 0.01  # As a fraction of the diagonal.
_LIGHT_AZIMUTH_OFFSET = -55  # In degrees from the camera.
_LIGHT_ELEVATION = 52  # In degrees.
_DISPLAY_GAMMA = 2.2
_ALBEDO_COMPRESSION = 0.5  # It darkens white materials, which would otherwise match the background.
_MIN_SHADING_NORMAL_COSINE = 0.2  # An authored normal that is further from its face's normal is ignored.
_MAX_TRANSPARENT_LAYERS = 4
_ALPHA_THRESHOLD = 0.5
_RAY_RESTART_OFFSET = 1e-4
_PIXELS_PER_SHADOW_CELL = 10
_SHADOW_CELL_COUNT_RANGE = (32, 128)
_EDGE_FADE_FRACTION = 0.1


class _Hits(NamedTuple):
    """The opaque hits of k primary rays, with (k, 3) barycentric coordinates and points, and (k, 4) linear colors."""

    ray_indices: IntArray
    face_indices: IntArray
    barycentric: FloatArray
    points: FloatArray
    colors: FloatArray


def render(
    shape: MeshData | Document,
    axes: FloatArray,
    bounds: FloatArray | None = None,
    size: int | tuple[int, int] = 512,
    azimuth: float = 35,
    elevation: float = 18,
) -> Image.Image:
    """Render a mesh on a floor, with its base colors and textures.

    Args:
        shape: The mesh.
        axes: (3, 3) right-handed canonical x, y and z axes in the mesh's frame, as rows. Z is up and -Y is the front.
        bounds: (2, 3) box to frame, along `axes`; see `compute_bounds`. Equal bounds give the same camera.
        size: The side length in pixels, or the width and height.
        azimuth: The camera's angle from the front toward +X, in degrees.
        elevation: The camera's angle above the floor, in degrees.

    Returns:
        An RGB image.
    """
    surface = shape.surface if isinstance(shape, Document) else shape
    axes = np.asarray(axes, float)
    minimum, maximum = compute_bounds(surface, axes) if bounds is None else np.asarray(bounds, float)
    diagonal = np.linalg.norm(maximum - minimum) or 1.0
    vertices = (surface.vertices @ axes.T - (minimum + maximum) / 2) / diagonal
    extents = np.maximum((maximum - minimum) / diagonal, _MIN_EXTENT)
    width, height = _SUPERSAMPLING * np.broadcast_to(size, 2)
    camera_position, directions = compute_camera_rays(
        extents, compute_view_direction(azimuth, elevation), width, height
    )
    light_direction = compute_view_direction(azimuth + _LIGHT_AZIMUTH_OFFSET, _LIGHT_ELEVATION)
    ray_caster = RayCaster.from_mesh(vertices, surface.faces)

    # Rays that do not descend are treated as hitting the floor very far away.
    floor_distances = (-extents[2] / 2 - camera_position[2]) / np.minimum(directions[:, 2:], -1e-6)
    floor_points = camera_position[:2] + directions[:, :2] * floor_distances
    cell_count = int(np.clip(width // _PIXELS_PER_SHADOW_CELL, *_SHADOW_CELL_COUNT_RANGE))
    shadow = compute_floor_shadow(ray_caster, extents, floor_points, light_direction, cell_count)
    shadow *= np.outer(_compute_edge_fade(height), _compute_edge_fade(width)).ravel()
    pixel_colors = (1 - shadow[:, None]) ** (1 / _DISPLAY_GAMMA) * BACKGROUND_COLOR

    hits = _find_opaque_hits(surface, ray_caster, camera_position, directions)
    if len(hits.ray_indices):
        hit_directions = directions[hits.ray_indices]
        face_normals = normalize_vectors(cross(vertices[surface.faces]))[hits.face_indices]
        backface_mask = (face_normals * hit_directions).sum(axis=1, keepdims=True) > 0
        face_normals *= np.where(backface_mask, -1, 1)
        shading_normals = _compute_shading_normals(surface, axes, hits, face_normals)
        pixels = np.column_stack(divmod(hits.ray_indices, width))
        diffuse, specular = compute_shading(
            ray_caster, pixels, hits.points, face_normals, shading_normals, hit_directions, light_direction
        )
        albedo = hits.colors[:, :3] / (1 + _ALBEDO_COMPRESSION * hits.colors[:, :3].max(axis=1, keepdims=True))
        radiance = convert_to_rgba(albedo * diffuse + specular)
        srgb_colors = convert_color_space(radiance, is_source_linear=True, is_target_linear=False)
        pixel_colors[hits.ray_indices] = 255 * srgb_colors[:, :3]
    return Image.fromarray(pixel_colors.round().astype(np.uint8).reshape(height, width, 3)).reduce(_SUPERSAMPLING)


def _find_opaque_hits(
    surface: MeshData, ray_caster: RayCaster, camera_position: FloatArray, directions: FloatArray
) -> _Hits:
    """Cast the primary rays, continuing those that hit a transparent texel."""
    layers = []
    active_indices = np.arange(len(directions))
    origins = camera_position
    for _ in range(_MAX_TRANSPARENT_LAYERS):
        hit_indices, face_indices, barycentric, points = ray_caster.find_first_hits(origins, directions[active_indices])
        active_indices = active_indices[hit_indices]
        colors = sample_surface_colors(surface, face_indices, barycentric)
        opaque_mask = colors[:, 3] >= _ALPHA_THRESHOLD
        layers.append([array[opaque_mask] for array in (active_indices, face_indices, barycentric, points, colors)])
        active_indices = active_indices[~opaque_mask]
        origins = points[~opaque_mask] + _RAY_RESTART_OFFSET * directions[active_indices]
        if not len(active_indices):
            break
    return _Hits(*map(np.concatenate, zip(*layers, strict=True)))


def _compute_shading_normals(surface: MeshData, axes: FloatArray, hits: _Hits, face_normals: FloatArray) -> FloatArray:
    """Interpolate the authored normals at `hits`, in the canonical frame and on the same side as `face_normals`."""
    if surface.normals is None:
        return face_normals
    corner_normals = surface.normals[surface.normal_indices[hits.face_indices]]
    normals = normalize_vectors(np.nan_to_num(interpolate_barycentric(corner_normals, hits.barycentric))) @ axes.T
    cosines = (normals * face_normals).sum(axis=1, keepdims=True)
    return np.where(abs(cosines) > _MIN_SHADING_NORMAL_COSINE, normals * np.sign(cosines), face_normals)


def _compute_edge_fade(pixel_count: int) -> FloatArray:
    """Compute (pixel_count,) weights that fall to 0 at both ends, so that adjacent images have no visible seam."""
    edge_distances = np.minimum(np.arange(pixel_count), np.arange(pixel_count)[::-1])
    return np.sin(np.pi / 2 * (edge_distances / (_EDGE_FADE_FRACTION * pixel_count)).clip(0, 1))
