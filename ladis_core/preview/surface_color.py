"""Sample the base color of a mesh at points on its faces."""

import math

import numpy as np
from PIL.Image import Image
from scipy.ndimage import map_coordinates

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.colors import convert_color_space
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.references import decode_rgb_image

_CLAY_COLOR = (0.58, 0.5, 0.42)  # It replaces the color of an all-white mesh, which would match the background.
_WHITE_THRESHOLD = 0.99
_MAX_TEXTURE_SIZE = 1024  # Larger textures are downsampled, because they would alias in a preview.


def sample_surface_colors(surface: MeshData, face_indices: IntArray, barycentric: FloatArray) -> FloatArray:
    """Sample the product of the base color factor, texture, vertex color and face color.

    Args:
        surface: The mesh to sample.
        face_indices: (k,) face of each point.
        barycentric: (k, 3) coordinates of each point within its face.

    Returns:
        (k, 4) linear colors. Alpha comes only from the textures of masked and blended materials.
    """
    colors = np.ones((len(face_indices), 4))
    faces = surface.faces[face_indices]
    material_indices = surface.broadcast_to_faces(surface.face_material_indices)[face_indices]
    for material_index in np.unique(material_indices):
        material = surface.materials[material_index]
        material_mask = material_indices == material_index
        if material.baseColorFactor is not None:
            colors[material_mask, :3] = material.baseColorFactor[:3] / 255
        if surface.uv is not None and (texture := decode_rgb_image(material.baseColorTexture)):
            uv = interpolate_barycentric(surface.uv[faces[material_mask]], barycentric[material_mask])
            channel_count = 4 if material.alphaMode in ("MASK", "BLEND") else 3
            colors[material_mask, :channel_count] *= _sample_texture(texture, uv)[:, :channel_count]
    if surface.colors is not None:
        vertex_colors = interpolate_barycentric(surface.colors[faces], barycentric)
        colors[:, :3] *= convert_color_space(vertex_colors, surface.has_linear_colors, is_target_linear=True)[:, :3]
    if surface.face_colors is not None:
        face_colors = surface.face_colors[face_indices]
        colors[:, :3] *= convert_color_space(face_colors, surface.has_linear_colors, is_target_linear=True)[:, :3]
    if (colors[:, :3] > _WHITE_THRESHOLD).all():
        colors[:, :3] = _CLAY_COLOR
    return np.nan_to_num(colors)


def interpolate_barycentric(corner_values: FloatArray, barycentric: FloatArray) -> FloatArray:
    """Interpolate (k, 3, c) `corner_values` at (k, 3) `barycentric` coordinates, giving (k, c) values."""
    return np.einsum("kic,ki->kc", corner_values, barycentric)


def _sample_texture(texture: Image, uv: FloatArray) -> FloatArray:
    """Sample (k, 4) linear colors at (k, 2) `uv`, with bilinear filtering and repeat wrapping."""
    texels = np.asarray(texture.convert("RGBA").reduce(math.ceil(max(texture.size) / _MAX_TEXTURE_SIZE)))
    u, v = (np.nan_to_num(uv) % 1).T
    coordinates = [(1 - v) * texels.shape[0] - 0.5, u * texels.shape[1] - 0.5]
    channels = [
        map_coordinates(texels[..., channel], coordinates, float, order=1, mode="grid-wrap") for channel in range(4)
    ]
    return convert_color_space(np.column_stack(channels) / 255, is_source_linear=False, is_target_linear=True)
