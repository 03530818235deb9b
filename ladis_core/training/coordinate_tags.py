"""Describes each latent coordinate by tags that mean the same in every category: whose it is, and what it changes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.schema import Category


class CoordinateTags(NamedTuple):
    """The tags of one latent coordinate."""

    member: tuple[str, ...]
    field: tuple[str, ...]


def list_schema_tags(category: Category) -> list[CoordinateTags]:
    """Tag each coordinate of `category` with the names of its part, its slot or cage, and its field."""
    layout = get_latent_layout(category)
    parameters = {index: name for name, index in layout.parameter_indices.items()}
    tags = []
    for index, name in enumerate(layout.names):
        part, field = category.parts[layout.part_indices[index]], name.rpartition(".")[2]
        if index in parameters:
            owner, field_names = f"cage {name.partition('.')[0]}", (f"cage {field}", parameters[index])
        else:
            slot = category.slots[category.slot_indices[name.split(".")[1]]]
            local_axis = field.rpartition("_")[2]
            is_stretched = local_axis in ("u", "v", "w") and local_axis in slot.stretch_axes
            form = f"{field} along {slot.principal_axis.name}"
            owner, field_names = f"slot {slot.name}", (f"{field} {is_stretched}", f"{form} {is_stretched}")
        tags.append(CoordinateTags((f"part {part}", owner), field_names))
    return tags


def compute_active_mean(category: Category, latents: Tensor, values: Tensor) -> Tensor:
    """Average each column of the (n, latent_size) `values` over the rows of `latents` in which it is active."""
    is_active = get_latent_layout(category).compute_active_mask(latents)
    return (values * is_active).sum(0) / is_active.sum(0).clamp_min(1)


def build_incidence_matrix(rows: Sequence[Collection[str]]) -> Tensor:
    """Return the (len(rows), tag_count) indicators of the tags of `rows`, in alphabetical order."""
    names = sorted(set[str]().union(*rows))
    return torch.tensor([[float(name in row) for name in names] for row in rows])
