"""Neighborhood simplex editing (section 3.3.1): an edit stays in the span of the offsets to similar shapes."""

import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.schema import Category

NEIGHBOR_COUNT = 64
_RIDGE = 1e-6
_MISSING_COORDINATE_PENALTY = 2  # A coordinate that both shapes have adds at most 1 to their squared distance.


def build_neighborhood_simplex(category: Category, source: Tensor, reference_latents: Tensor) -> Tensor:
    """Build the paper's matrix Q of offsets from `source` to its nearest neighbors.

    Each part has its own neighbors, because 64 whole shapes do not span an edit that changes only one part.

    Args:
        category: Schema of the latents.
        source: (latent_size,) latent to edit.
        reference_latents: (n, latent_size) candidate neighbors.

    Returns:
        (part_count * min(NEIGHBOR_COUNT, n), latent_size) offsets, each nonzero on one part.
    """
    layout = get_latent_layout(category)
    part_indices = torch.tensor(layout.part_indices, device=source.device)
    part_masks = part_indices == torch.arange(len(category.parts), device=source.device)[:, None]
    is_editable = layout.compute_editable_mask(source)
    shared_mask = (layout.compute_active_mask(reference_latents) & is_editable).float()
    offsets = (reference_latents - source) * shared_mask
    penalties = _MISSING_COORDINATE_PENALTY * (is_editable.float() - shared_mask)
    part_distances = (offsets.square().clamp_max(1) + penalties) @ part_masks.T.float()
    neighbor_indices = part_distances.topk(min(NEIGHBOR_COUNT, len(reference_latents)), dim=0, largest=False).indices
    return (offsets[neighbor_indices] * part_masks).flatten(0, 1)


def build_simplex_projector(simplex: Tensor) -> Tensor:
    """Compute P = (QᵀQ + λI)⁻¹ QᵀQ, the regularized projection onto the row space of Q.

    The paper's gradient with respect to ε corresponds to QᵀQ, which favors the directions of greatest variance.

    Args:
        simplex: (k, latent_size) matrix Q.

    Returns:
        (latent_size, latent_size) float32 matrix on the device of `simplex`.
    """
    offsets = simplex.cpu().double()  # The MPS backend does not support float64.
    indices = offsets.any(0).nonzero()[:, 0]  # Over half of the coordinates belong to absent slots.
    gram_matrix = offsets[:, indices].T @ offsets[:, indices]
    regularized_matrix = gram_matrix + _RIDGE * torch.eye(len(indices))
    projector = torch.zeros(simplex.shape[1], simplex.shape[1])
    projector[indices[:, None], indices] = torch.linalg.solve(regularized_matrix, gram_matrix).float()
    return projector.to(simplex.device)
