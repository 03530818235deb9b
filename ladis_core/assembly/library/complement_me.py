"""ComplementMe (Sung, Su, Kim, Chaudhuri and Guibas, 2017): which component Y to add to a partial shape X, and where.

The input of each network is a shape code from the shared PointNet.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from ladis_core.assembly.library.pointnet import SHAPE_CODE_SIZE, compute_cloud_boxes, create_mlp

EMBEDDING_DIMENSION = 32
MODE_COUNT = 6


class GaussianMixture(NamedTuple):
    """P(Y | X) = sum_k phi_k N(f(Y); mu_k, sigma_k^2). It is multimodal because a seat can lack legs or a back."""

    log_phi: Tensor  # (shape_count, MODE_COUNT)
    mu: Tensor  # (shape_count, MODE_COUNT, EMBEDDING_DIMENSION)
    log_sigma: Tensor  # (shape_count, MODE_COUNT, EMBEDDING_DIMENSION)


class EmbeddingNetwork(nn.Module):
    """f(Y): maps a component to a point of the embedding space."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = create_mlp(SHAPE_CODE_SIZE, EMBEDDING_DIMENSION)

    def forward(self, component_codes: Tensor) -> Tensor:
        """Map (n, SHAPE_CODE_SIZE) `component_codes` to (n, EMBEDDING_DIMENSION) embeddings."""
        return self.layers(component_codes)


class RetrievalNetwork(nn.Module):
    """g(X): maps a partial shape to the distribution of its complements in the embedding space."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = create_mlp(SHAPE_CODE_SIZE, MODE_COUNT * (1 + 2 * EMBEDDING_DIMENSION))

    def forward(self, partial_codes: Tensor) -> GaussianMixture:
        """Predict a mixture for each of (n, SHAPE_CODE_SIZE) `partial_codes`, with log sigma bounded to (-2, 2)."""
        mode_parameters = self.layers(partial_codes).unflatten(-1, (MODE_COUNT, -1))
        phi, mu, sigma = mode_parameters.split([1, EMBEDDING_DIMENSION, EMBEDDING_DIMENSION], dim=-1)
        return GaussianMixture(phi[..., 0].log_softmax(dim=-1), mu, 2 * (sigma / 8).tanh())


class PlacementNetwork(nn.Module):
    """h(X, Y): predicts the position of Y. Unlike the paper's it also predicts a size, since inputs have any scale."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2 * SHAPE_CODE_SIZE, 192), nn.GELU(), create_mlp(192, 5))

    def forward(self, partial_codes: Tensor, complement_codes: Tensor) -> Tensor:
        """Map two (n, SHAPE_CODE_SIZE) codes to (n, 5) placements, as defined by `compute_placement`."""
        return self.layers(torch.cat([partial_codes, complement_codes], dim=-1))


def compute_mixture_energy(mixture: GaussianMixture, embeddings: Tensor) -> Tensor:
    """Compute E(X, Y) = -log P(Y | X).

    Args:
        mixture: g(X) for n partial shapes.
        embeddings: (k, EMBEDDING_DIMENSION) f(Y) for k components.

    Returns:
        (n, k) energies.
    """
    log_phi, mu, log_sigma = mixture
    precision = (-2 * log_sigma).exp()
    quadratic_term = precision @ embeddings.square().T - 2 * (precision * mu) @ embeddings.T
    constant_term = (precision * mu.square() + 2 * log_sigma + math.log(2 * math.pi)).sum(dim=-1, keepdim=True)
    return -(log_phi[..., None] - (quadratic_term + constant_term) / 2).logsumexp(dim=1)


def compute_contrastive_loss(energies: Tensor) -> Tensor:
    """Compute the cross-entropy of softmax(-E) for (n, n) `energies` with the true complements on the diagonal.

    The paper's loss is max(m + E(X, Y) - E(X, Z), 0) for one negative Z. This is its smooth form over all negatives
    in the batch, which makes a softmax of -E over a library a probability.
    """
    return cross_entropy(-energies, torch.arange(len(energies), device=energies.device))


def compute_placement(partial_clouds: Tensor, complement_clouds: Tensor) -> Tensor:
    """Encode each complement's bounding box relative to that of its partial shape.

    Args:
        partial_clouds: (n, point_count, 3 or more) samples.
        complement_clouds: Likewise, in the same frame.

    Returns:
        (n, 5) the y and z offsets of the center, then half the log of the three extents. Lengths are fractions of the
        partial shape's longest side.
    """
    partial_centers, partial_extents = compute_cloud_boxes(partial_clouds)
    centers, extents = compute_cloud_boxes(complement_clouds)
    sizes = partial_extents.amax(dim=1, keepdim=True)
    return torch.cat([((centers - partial_centers) / sizes)[:, 1:], (extents / sizes).log() / 2], dim=1)


def decode_placement_box(partial_clouds: Tensor, placements: Tensor) -> Tensor:
    """Invert `compute_placement`: return (n, 2, 3) box corners in the frame of `partial_clouds`."""
    partial_centers, partial_extents = compute_cloud_boxes(partial_clouds)
    sizes = partial_extents.amax(dim=1, keepdim=True)
    centers = partial_centers + sizes * nn.functional.pad(placements[:, :2], (1, 0))
    half_extents = sizes * (2 * placements[:, 2:]).exp() / 2
    return torch.stack([centers - half_extents, centers + half_extents], dim=1)


def compute_placement_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute the smooth L1 loss between (n, 5) `predicted` and `target` placements."""
    return smooth_l1_loss(predicted, target, beta=0.02)
