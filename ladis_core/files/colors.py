"""Color space conversion and per-face base colors."""

import numpy as np
from trimesh.visual.color import uv_to_color

from ladis_core.files.mesh_data import MeshData
from ladis_core.files.references import decode_rgb_image

_BYTE_RANGE_THRESHOLD = 2  # If any channel exceeds it, a file's colors range from 0 to 255.


def convert_to_rgba(channels: np.ndarray) -> np.ndarray:
    """Convert (n, 3) or (n, 4) `channels` to (n, 4) colors in [0, 1]. A missing alpha is 1."""
    return np.pad(channels, ((0, 0), (0, 4 - channels.shape[1])), constant_values=1).clip(0, 1)


def normalize_float_colors(channels: np.ndarray) -> np.ndarray:
    """Do as `convert_to_rgba` does, for `channels` that range up to either 1 or 255. NaN becomes 1."""
    color_range = 255 if (channels > _BYTE_RANGE_THRESHOLD).any() else 1
    return convert_to_rgba(np.nan_to_num(channels / color_range, nan=1))


def convert_color_space(colors: np.ndarray, is_source_linear: bool, is_target_linear: bool) -> np.ndarray:
    """Convert (n, 4) `colors` between sRGB and linear RGB, as IEC 61966-2-1 defines. Alpha is unchanged."""
    if is_source_linear == is_target_linear:
        return colors
    rgb = colors[:, :3]
    if is_target_linear:
        rgb = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    else:
        rgb = np.where(rgb <= 0.0031308, rgb * 12.92, 1.055 * rgb ** (1 / 2.4) - 0.055)
    return np.column_stack([rgb, colors[:, 3]])


def compute_face_colors(surface: MeshData, face_indices: np.ndarray) -> np.ndarray:
    """Compute the product of the base color factor, texture, vertex color and face color at face centroids.

    Args:
        surface: The mesh to sample.
        face_indices: (k,) indices into `surface.faces`.

    Returns:
        (k, 4) linear colors with an alpha of 1.
    """
    faces = surface.faces[face_indices]
    material_indices = surface.broadcast_to_faces(surface.face_material_indices)[face_indices]
    colors = np.ones((len(face_indices), 4))
    for material_index in np.unique(material_indices):
        material = surface.materials[material_index]
        material_mask = material_indices == material_index
        if material.baseColorFactor is not None:
            colors[material_mask] *= material.baseColorFactor / 255
        if surface.uv is not None and (texture := decode_rgb_image(material.baseColorTexture)):
            centroid_uv = np.nan_to_num(surface.uv[faces[material_mask]].mean(axis=1)) % 1
            texels = np.asarray(uv_to_color(centroid_uv, texture)) / 255
            colors[material_mask] *= convert_color_space(texels, is_source_linear=False, is_target_linear=True)
    if surface.colors is not None:
        centroid_colors = surface.colors[faces].mean(axis=1)
        colors *= convert_color_space(centroid_colors, surface.has_linear_colors, is_target_linear=True)
    if surface.face_colors is not None:
        face_colors = surface.face_colors[face_indices]
        colors *= convert_color_space(face_colors, surface.has_linear_colors, is_target_linear=True)
    colors[:, 3] = 1
    return colors
