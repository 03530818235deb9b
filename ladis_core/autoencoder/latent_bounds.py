"""The range within which each latent coordinate can be edited and still describe a valid shape."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.schema import Category

_STRAIGHT_TOLERANCE = 0.025  # a member that bends less than this against its default side counts as straight
_CURVATURE_RANGE = (0.0, 0.45)


class _BoundTables(NamedTuple):
    bend_signs: Tensor  # 0 for a coordinate that is no signed curvature
    default_signs: Tensor  # 1 for those
    lower: Tensor
    upper: Tensor


def compute_polarity(category: Category, latent: Tensor) -> Tensor:
    """Compute the (..., size) sign in which each coordinate grows. It is -1 only for a signed curvature."""
    tables = _get_tables(category, latent.device)
    return torch.where(latent * tables.bend_signs > -_STRAIGHT_TOLERANCE, tables.default_signs, -tables.default_signs)


def remove_bend_signs(category: Category, latent: Tensor) -> Tensor:
    """Replace each signed curvature in (..., size) `latent` by its magnitude."""
    return split_bend_signs(category, latent)[0]


def split_bend_signs(category: Category, latent: Tensor) -> tuple[Tensor, Tensor]:
    """Return `remove_bend_signs` of `latent`, and `compute_polarity`, which is its derivative."""
    bend_signs, polarity = _get_tables(category, latent.device).bend_signs, compute_polarity(category, latent)
    return latent.add(bend_signs, alpha=_STRAIGHT_TOLERANCE) * polarity, polarity


def compute_bounds(category: Category, source: Tensor) -> tuple[Tensor, Tensor]:
    """Compute the (..., size) lower and upper bounds for edits of `source`, extended to contain `source`."""
    tables, polarity = _get_tables(category, source.device), compute_polarity(category, source)
    first, second = polarity * tables.lower, polarity * tables.upper
    return first.minimum(second).minimum(source), first.maximum(second).maximum(source)


@cache
def _get_tables(category: Category, device: torch.device) -> _BoundTables:
    layout, signs = get_latent_layout(category), category.default_bend_signs
    bounds = torch.tensor([-math.inf, math.inf]).repeat(layout.size, 1)
    for pattern, limits in {**dict.fromkeys(signs, _CURVATURE_RANGE), **category.latent_ranges}.items():
        for index in layout.match_names(pattern):
            bounds[index] = torch.tensor(
                [math.log(limit) for limit in limits] if layout.is_logarithmic[index] else limits
            )
    tables = layout.build_vector(signs), layout.build_vector(signs, default=1), *bounds.T.contiguous()
    return _BoundTables(*(table.to(device) for table in tables))
