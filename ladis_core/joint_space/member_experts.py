"""Experts that read one member's coordinates at a time, so that an attribute means the same on every member.

    f(s) = Σ_c (w · a_c) x_c m_c  +  Σ_c x_c r_c  +  Σ_(c, d) (w · b_cd) x_c x_d q_cd

x is the latent less its mean, c and d are its coordinates, and w holds the utterance's expert weights. In the first
term, the experts' attention a_c depends only on the member that owns c, and the embedding m_c only on the field that c
stores, such as a half-width. Training shares both across slots and categories. The residual r_c learns the exceptions.
The quadratic term makes the gradient depend on the source, as "round legs" requires. Its attention b_cd
switches it off for "rounder legs".

The names of parameters and buffers are keys in the weight files.
"""

from collections.abc import Callable
from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ladis_core.autoencoder.latent import LatentLayout
from ladis_core.joint_space.dense_experts import create_weights

FORM_FIELDS = ("bow_u", "bow_v", "taper", "cup", "dome", "section", "outline")  # those that have a natural limit


class MemberExperts(nn.Module):
    """The experts of the category of `layout`. `SharedEmbeddings` computes their buffers during training."""

    def __init__(self, count: int, layout: LatentLayout, embedding_size: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(layout.size))
        self.attention = nn.Buffer(torch.zeros(count, layout.size))
        self.fields = nn.Buffer(torch.zeros(layout.size, embedding_size))
        self.factor_indices = nn.Buffer(torch.tensor(_list_products(layout)).T.contiguous())
        # It sums gradients by coordinate, which a scatter would do in a different order in each run on CUDA.
        self.factor_matrix = nn.Buffer(torch.eye(layout.size)[self.factor_indices.flatten()], persistent=False)
        self.residual = nn.Parameter(torch.zeros(layout.size, embedding_size))
        self.quadratic = nn.Parameter(torch.zeros(self.factor_indices.shape[1], embedding_size))
        self.product_attention = nn.Parameter(torch.randn(count, self.factor_indices.shape[1]))
        self.structure = create_weights(count, len(layout.category.structure_features), embedding_size, gain=0.1)

    def forward(self, latents: Tensor, expert_weights: Tensor) -> Tensor:
        """Compute f for (n, latent_size) `latents` and (n, count) `expert_weights`, as (n, embedding_size)."""
        return self.linearize_embedding(latents, expert_weights)[0]

    def linearize_embedding(self, latents: Tensor, expert_weights: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return f as `forward` does, and its vector-Jacobian product, which takes a third of autograd's time."""
        offsets = latents - self.mean
        attention = expert_weights @ self.attention
        indices = self.factor_indices.flatten().expand(len(offsets), -1)
        first, second = offsets.gather(1, indices).chunk(2, dim=1)
        gates = expert_weights @ self.product_attention
        linear_terms = ((attention * offsets) @ self.fields).addmm(offsets, self.residual)

        def backpropagate_gradient(gradient: Tensor) -> Tensor:
            linear_gradient = linear(gradient, self.residual).addcmul(attention, linear(gradient, self.fields))
            product_gradient = gates * linear(gradient, self.quadratic)
            factor_gradients = torch.cat([product_gradient * second, product_gradient * first], dim=1)
            return linear_gradient.addmm(factor_gradients, self.factor_matrix)

        return linear_terms.addmm(gates * first * second, self.quadratic), backpropagate_gradient


def _list_products(layout: LatentLayout) -> list[tuple[int, int]]:
    """List the squares of the cage parameters and form fields, and the products of two cage sizes."""
    cage_indices = [index for index in layout.parameter_indices.values() if not layout.is_structural[index]]
    form_indices = [index for index, name in enumerate(layout.names) if name.rpartition(".")[2] in FORM_FIELDS]
    size_indices = [index for index in cage_indices if layout.is_logarithmic[index]]
    return [*((index, index) for index in cage_indices + form_indices), *combinations(size_indices, 2)]
