"""The parameters that the joint spaces of all categories share."""

from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.schema import Category
from ladis_core.joint_space.member_experts import MemberExperts
from ladis_core.joint_space.model import EMBEDDING_SIZE, EXPERT_COUNT, JointSpace
from ladis_core.training.coordinate_tags import build_incidence_matrix, compute_active_mean, list_schema_tags

_ATTENTION_DEVIATION = 0.4
_FIELD_DEVIATION = 0.01


class SharedEmbeddings(nn.Module):
    """A joint space for each category, with one text projection, and experts built from common tags.

    A coordinate's attention is the sum of vectors for the tags of its member, and its embedding is the sum for the
    tags of its field. So what "thicker" does to a chair's leg carries over to a table's, and to a lamp's stem.

    Args:
        category_latents: (n, latent_size) training latents of each category, on which its experts are centered.
        expert_count: The number of experts.
    """

    def __init__(self, category_latents: Mapping[Category, Tensor], expert_count: int = EXPERT_COUNT) -> None:
        super().__init__()
        categories = list(category_latents)
        self.spaces = nn.ModuleList(JointSpace(category, expert_count) for category in categories)
        for space, latents in zip(cast(Sequence[JointSpace], self.spaces), category_latents.values(), strict=True):
            space.experts.mean = compute_active_mean(space.category, latents, space.preprocess(latents))
            for name in ("project", "vote", "hidden_vote", "log_temperature"):
                setattr(space, name, getattr(self.spaces[0], name))
        tags = [row for category in categories for row in list_schema_tags(category)]
        self.member_incidence = nn.Buffer(build_incidence_matrix([row.member for row in tags]))
        self.field_incidence = nn.Buffer(build_incidence_matrix([row.field for row in tags]))
        self.member_vectors = nn.Parameter(
            _ATTENTION_DEVIATION * torch.randn(self.member_incidence.shape[1], expert_count)
        )
        self.field_vectors = nn.Parameter(_FIELD_DEVIATION * torch.randn(self.field_incidence.shape[1], EMBEDDING_SIZE))
        self._latent_sizes = [get_latent_layout(category).size for category in categories]

    def build_space(self, index: int) -> JointSpace:
        """Return the space of the category at `index`, with its experts computed from the current shared vectors."""
        space = cast(JointSpace, self.spaces[index])
        experts = cast(MemberExperts, space.experts)
        experts.attention = (self.member_incidence.split(self._latent_sizes)[index] @ self.member_vectors).T
        experts.fields = self.field_incidence.split(self._latent_sizes)[index] @ self.field_vectors
        return space
