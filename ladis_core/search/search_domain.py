"""The interface between the search and an autoencoder."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.latent_bounds import compute_bounds
from ladis_core.categories.schema import Category
from ladis_core.search.odessa import OutputChange, compute_output_change


class SearchDomain(NamedTuple):
    """The bounds on edits of a latent, and the rate at which its decoded shape changes along a direction.

    `compensate_clamping` maps the amounts by which latents exceed their bounds to corrections of other coordinates.
    """

    compute_bounds: Callable[[Tensor], tuple[Tensor, Tensor]]
    compute_output_change: OutputChange
    compensate_clamping: Callable[[Tensor], Tensor] = torch.zeros_like

    @classmethod
    def from_category(cls, category: Category) -> "SearchDomain":
        """Describe the primitive autoencoder of `category`."""
        return cls(
            partial(compute_bounds, category),
            partial(compute_output_change, category),
            partial(_compensate_clamped_tapers, category),
        )


def _compensate_clamped_tapers(category: Category, excess: Tensor) -> Tensor:
    """Correct the cross-section of each shaft so that, to first order, clamping its taper does not move its wide end.

    A request for less taper also raises the mean thickness, which must stop rising when the shaft is untapered.
    """
    return excess @ _get_taper_matrix(category, excess.device)


@cache
def _get_taper_matrix(category: Category, device: torch.device) -> Tensor:
    """Return the (latent_size, latent_size) matrix that copies each shaft's taper to its two log half-widths."""
    layout = get_latent_layout(category)
    matrix = torch.zeros(layout.size, layout.size)
    for slot_index in category.find_slots("shaft"):
        if "taper" in category.slots[slot_index].fields:
            taper, *half_widths = (layout.find_field(slot_index, field) for field in ("taper", "half_u", "half_v"))
            matrix[taper, half_widths] = 1
    return matrix.to(device)
