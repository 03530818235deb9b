"""Samples the surfaces of many primitive latents at once, without meshing them."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.primitives import PrimitiveSet
from ladis_core.autoencoder.slot_table import get_slot_table
from ladis_core.categories.chair import CHAIR


def sample_surface_points(shapes: Tensor, point_count: int) -> tuple[Tensor, Tensor]:
    """Sample the primitives' faces in proportion to the areas of their boxes, with a fixed seed.

    Args:
        shapes: (n, latent_size) primitive latents.
        point_count: Number of samples for each shape.

    Returns:
        The (n, point_count, 3) points in the canonical frame, and their (n, point_count) part indices.
    """
    layout, primitives = get_latent_layout(CHAIR).decode_latent(shapes)
    slot_table = get_slot_table(CHAIR, shapes.device)
    uniforms = torch.rand(point_count, 5, generator=torch.Generator().manual_seed(0)).to(shapes.device)
    face_quantiles = uniforms[:, 0]
    local_points = 2 * uniforms[:, 1:4] - 1
    copy_quantiles = uniforms[:, 4]

    # Select a slot and one of its three pairs of opposite faces, and project the point onto that pair.
    spoke_counts = layout["radial.spokes"].round().clamp_min(1)
    row_counts = primitives["copies"].round().clamp_min(1)
    copy_counts = row_counts * (1 + slot_table.is_mirrored) * torch.where(slot_table.is_radial, spoke_counts, 1)
    face_areas = primitives.half_size.prod(-1, keepdim=True) / primitives.half_size
    total_areas = face_areas * (copy_counts * (primitives["presence"] > 0.5))[..., None]
    cumulative_areas = total_areas.flatten(1).cumsum(1)
    face_indices = torch.searchsorted(cumulative_areas, face_quantiles * cumulative_areas[:, -1:])
    slot_indices = face_indices // 3
    local_points = torch.where(one_hot(face_indices % 3, 3) > 0, local_points.sign(), local_points)

    # Move the point to one copy of its primitive: along the row, across the mirror plane, or around the hub.
    point_slots = slot_table.select_rows(slot_indices)
    point_primitives = PrimitiveSet(primitives.values.take_along_dim(slot_indices[..., None], 1), point_slots.is_plate)
    points = point_primitives.evaluate_point(*local_points.unbind(-1))
    gap_counts = (point_primitives["copies"].round() - 1).relu()
    copy_indices = (copy_quantiles * (gap_counts + 1)).floor()
    points[..., 0] += point_primitives["row"] * (2 * copy_indices - gap_counts) / gap_counts.clamp_min(1)
    x, y, z = point_slots.permute_axes(points).unbind(-1)
    x = torch.where(point_slots.is_mirrored & (copy_quantiles < 0.5), -x, x)
    spoke_angles = 2 * torch.pi * (copy_quantiles * spoke_counts).floor() / spoke_counts + layout["radial.phase"]
    angles = point_slots.is_radial * spoke_angles
    cage_points = torch.stack([x * angles.cos() + y * angles.sin(), y * angles.cos() - x * angles.sin(), z], dim=-1)
    return layout.apply_posture(cage_points, point_slots.cage_type), point_slots.part_index
