"""Partial shapes as fuzzy sets in dual embedding spaces (Sung, Dubrovina, Kim and Guibas, 2018).

A shape x has two membership vectors, f(x) and g(x). y complements x if f(x) is included in g(y) and f(y) in g(x).
Unlike a distance, inclusion lets one shape have many complements that are dissimilar to each other.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from ladis_core.assembly.library.complement_me import compute_contrastive_loss
from ladis_core.assembly.library.pointnet import SHAPE_CODE_SIZE, create_mlp

FUZZY_SET_SIZE = 48
ENERGY_LOGIT_SCALE = 40.0  # converts energies, which lie between 0 and 2, to logits


class DualEmbedding(nn.Module):
    """Maps a shape to its fuzzy sets f and g."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = create_mlp(SHAPE_CODE_SIZE, 2 * FUZZY_SET_SIZE)

    def forward(self, shape_codes: Tensor) -> Tensor:
        """Map (n, SHAPE_CODE_SIZE) `shape_codes` to (n, 2, FUZZY_SET_SIZE) non-negative unit vectors f and g."""
        return normalize(softplus(self.layers(shape_codes)).unflatten(-1, (2, FUZZY_SET_SIZE)), dim=-1)


def compute_inclusion_energy(subset: Tensor, superset: Tensor) -> Tensor:
    """Compute |max(0, `subset` - `superset`)|², which is zero if and only if the inclusion holds."""
    return (subset - superset).relu().square().sum(dim=-1)


def compute_complementarity_energy(x: Tensor, y: Tensor) -> Tensor:
    """Compute E_c(x, y), which is low if the shapes form one complete chair.

    `x` and `y` are (..., 2, FUZZY_SET_SIZE) dual embeddings, and broadcast.
    """
    f_x, g_x = x.unbind(-2)
    f_y, g_y = y.unbind(-2)
    return compute_inclusion_energy(f_x, g_y) + compute_inclusion_energy(f_y, g_x)


def compute_interchangeability_energy(x: Tensor, y: Tensor) -> Tensor:
    """Compute E_r(x, y) = |f(x) or f(y)|² - |g(x) and g(y)|², which is low if the shapes have the same complements.

    A complement of both must include the fuzzy union and be included in the fuzzy intersection. No loss uses this
    energy. `x` and `y` are (..., 2, FUZZY_SET_SIZE) dual embeddings, and broadcast.
    """
    f_x, g_x = x.unbind(-2)
    f_y, g_y = y.unbind(-2)
    union = torch.maximum(f_x, f_y)
    intersection = torch.minimum(g_x, g_y)
    return union.square().sum(dim=-1) - intersection.square().sum(dim=-1)


def compute_ranking_loss(partial_embeddings: Tensor, complement_embeddings: Tensor) -> Tensor:
    """Compute the symmetric contrastive loss of E_c for a batch of chairs that are each split in two.

    Args:
        partial_embeddings: (n, 2, FUZZY_SET_SIZE) dual embeddings of one subset of each chair's parts.
        complement_embeddings: Those of the remaining parts, in the same order.
    """
    energies = ENERGY_LOGIT_SCALE * compute_complementarity_energy(partial_embeddings[:, None], complement_embeddings)
    return (compute_contrastive_loss(energies) + compute_contrastive_loss(energies.T)) / 2
