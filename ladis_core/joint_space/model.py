"""The joint space of section 3.2: the text embedding g, the shape embedding f, and the score h that compares them.

The names of parameters and submodules are keys in the weight files.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.latent_bounds import remove_bend_signs, split_bend_signs
from ladis_core.categories.schema import Category
from ladis_core.joint_space.dense_experts import DenseExperts
from ladis_core.joint_space.member_experts import MemberExperts
from ladis_core.runtime.weight_files import load_weights, restore_network

EMBEDDING_SIZE = 128
EXPERT_COUNT = 14
SENTENCE_FEATURE_SIZE = 384
_PROJECTION_HIDDEN_SIZE = 384
_HIDDEN_VOTE_GAIN = 0.125


class TextEmbedding(NamedTuple):
    """The embeddings of n utterances."""

    direction: Tensor  # (n, EMBEDDING_SIZE) unit vectors g(u)
    expert_weights: Tensor  # (n, expert_count) weights w(u), each row summing to 1


class JointSpace(nn.Module):
    """A text projection, and a mixture of shape experts that the text gates.

    Args:
        category: Determines the size of the latents and of the structure features.
        expert_count: The number of experts.
        preprocess: Applied to each latent before dense experts. The default removes the signs of curvatures.
        has_dense_experts: Whether the experts are `DenseExperts`, and not `MemberExperts`.
    """

    def __init__(
        self,
        category: Category,
        expert_count: int = EXPERT_COUNT,
        preprocess: Callable[[Tensor], Tensor] | None = None,
        has_dense_experts: bool = False,
    ) -> None:
        super().__init__()
        self.category = category
        self.preprocess = preprocess or partial(remove_bend_signs, category)
        self.project = nn.Sequential(
            nn.Linear(SENTENCE_FEATURE_SIZE, _PROJECTION_HIDDEN_SIZE),
            nn.GELU(),
            nn.Linear(_PROJECTION_HIDDEN_SIZE, EMBEDDING_SIZE),
        )
        self.vote = nn.Linear(EMBEDDING_SIZE, expert_count)
        # The purity loss gives "round legs" and "rounder legs" almost one direction, so member experts also get a vote
        # from the hidden layer of the projection. The paper's dense experts do not.
        self.hidden_vote = (
            None if has_dense_experts else nn.Parameter(torch.zeros(_PROJECTION_HIDDEN_SIZE, expert_count))
        )
        self.log_temperature = nn.Parameter(torch.zeros(()))
        layout = get_latent_layout(category)
        self.experts = (
            DenseExperts(expert_count, layout.size, len(category.structure_features), EMBEDDING_SIZE)
            if has_dense_experts
            else MemberExperts(expert_count, layout, EMBEDDING_SIZE)
        )

    def embed_text(self, sentence_features: Tensor) -> TextEmbedding:
        """Compute g(u) and w(u) from the text encoder's (n, SENTENCE_FEATURE_SIZE) `sentence_features`."""
        scaled_features = normalize(sentence_features, dim=-1) * SENTENCE_FEATURE_SIZE**0.5
        input_layer, activation, output_layer = self.project
        hidden = activation(input_layer(scaled_features))
        direction = normalize(output_layer(hidden), dim=-1)
        votes = self.vote(direction)
        if self.hidden_vote is not None:
            votes = votes + _HIDDEN_VOTE_GAIN * hidden @ self.hidden_vote
        return TextEmbedding(direction, (votes / self.log_temperature.exp()).softmax(-1))

    def embed_shape(self, latents: Tensor, text_embedding: TextEmbedding) -> Tensor:
        """Compute equation 1, f(s) = Σᵢ wᵢ(u) fᵢ(s), for (n, latent_size) `latents`, as (n, EMBEDDING_SIZE)."""
        return self.experts(self.preprocess(latents), text_embedding.expert_weights)

    def compute_score(self, source: Tensor, target: Tensor, text_embedding: TextEmbedding) -> Tensor:
        """Compute equation 2, h = cos(f(target) - f(source), g(u)), for (n, latent_size) latents, as (n,)."""
        change = self.embed_shape(target, text_embedding) - self.embed_shape(source, text_embedding)
        return cosine_similarity(change, text_embedding.direction, dim=-1)

    def linearize_shape(
        self, latents: Tensor, text_embedding: TextEmbedding
    ) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return `embed_shape`, and the map from a gradient with respect to it to one with respect to `latents`."""
        if isinstance(self.experts, DenseExperts):
            return _linearize_with_autograd(partial(self.embed_shape, text_embedding=text_embedding), latents)
        unsigned_latents, polarity = split_bend_signs(self.category, latents)
        embeddings, backpropagate_gradient = self.experts.linearize_embedding(
            unsigned_latents, text_embedding.expert_weights
        )
        return embeddings, lambda gradient: polarity * backpropagate_gradient(gradient)

    @torch.no_grad()
    def predict_offsets(self, latents: Tensor, text_embedding: TextEmbedding) -> Tensor:
        """Compute the gradient of g(u) · f(s) at (n, latent_size) `latents`, which training makes the edit's offset."""
        return self.linearize_shape(latents, text_embedding)[1](text_embedding.direction)

    def embed_structure(self, structure_features: Tensor, text_embedding: TextEmbedding) -> Tensor:
        """Compute the linear term that (n, feature_count) `structure_features` add to f, as (n, EMBEDDING_SIZE)."""
        return (text_embedding.expert_weights.T[..., None] * (structure_features @ self.experts.structure)).sum(0)

    def compute_structure_score(self, source: Tensor, target: Tensor, text_embedding: TextEmbedding) -> Tensor:
        """Compute equation 2 for shapes that differ only in their (n, feature_count) structure features."""
        change = self.embed_structure(target - source, text_embedding)
        return cosine_similarity(change, text_embedding.direction, dim=-1)


def load_joint_space(category: Category, path: Path) -> JointSpace:
    """Load the frozen joint space of `category` from `path`. One in format 1 has dense experts."""
    tensors = load_weights(path)
    has_dense_experts = "experts.first" in tensors
    if not has_dense_experts:  # The first weights in format 2 have no such vote.
        tensors.setdefault("hidden_vote", torch.zeros(_PROJECTION_HIDDEN_SIZE, EXPERT_COUNT))
    return restore_network(partial(JointSpace, category, has_dense_experts=has_dense_experts), tensors, path)


@torch.enable_grad()
def _linearize_with_autograd(
    function: Callable[[Tensor], Tensor], inputs: Tensor
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    inputs = inputs.detach().requires_grad_()
    outputs = function(inputs)

    @torch.enable_grad()
    def backpropagate_gradient(gradient: Tensor) -> Tensor:
        # The output is a scalar, because torch spends a second importing SymPy to validate any other shape.
        return torch.autograd.grad(outputs.flatten() @ gradient.flatten(), inputs)[0]

    return outputs.detach(), backpropagate_gradient
