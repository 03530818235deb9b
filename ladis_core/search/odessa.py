"""Output-driven edit step-size adjustment (ODESSA, appendix A.3): every step changes the decoded shape equally.

The paper measures a signed change of volume, which is near zero for a rotation, and which on a grid would be dominated
by parts that only translate. This module measures the unsigned displacement of each primitive, relative to its size.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.planar_vectors import compute_norms
from ladis_core.autoencoder.slot_table import get_slot_table
from ladis_core.categories.schema import Category

_FINITE_DIFFERENCE_STEP = 0.02
_MAX_RATE_SAMPLE_COUNT = 8  # along a path; the rate is interpolated linearly between them

OutputChange = Callable[[Tensor, Tensor], Tensor]


def compute_output_change(category: Category, latents: Tensor, directions: Tensor) -> Tensor:
    """Compute the (n,) rates of change of the decoded shapes at (n, latent_size) `latents` along `directions`."""
    latent_pairs = torch.stack([latents, latents + _FINITE_DIFFERENCE_STEP * directions])
    (before, after), is_present = _decode_probe_points(category, latent_pairs)
    displacements = after - before
    translations = displacements.mean(1, keepdim=True)
    radii = compute_norms(before - before.mean(1, keepdim=True)).mean(1, keepdim=True)
    changes = compute_norms(displacements - translations) / radii + compute_norms(translations)
    return (changes.mean(1) * is_present).sum(-1) / _FINITE_DIFFERENCE_STEP


def compute_odessa_step(source: Tensor, offsets: Tensor, step_count: int, compute_rate: OutputChange) -> Tensor:
    """Compute the paper's step sizes η, which make the output change δ equal for all steps.

    The rates are evaluated in one batch along the straight path, from which a search deviates little.

    Args:
        source: (latent_size,) or (n, latent_size) start of each path.
        offsets: (n, latent_size) end of each path, relative to `source`.
        step_count: The number of steps.
        compute_rate: The rate of output change, given latents and directions.

    Returns:
        (step_count, n) fractions of `offsets`. Each column sums to 1.
    """
    sample_count = min(step_count, _MAX_RATE_SAMPLE_COUNT)
    fractions = torch.linspace(0.5 / step_count, 1 - 0.5 / step_count, sample_count, device=source.device)
    latents = source + offsets * fractions[:, None, None]
    rates = compute_rate(latents.flatten(0, 1), offsets.repeat(sample_count, 1)).unflatten(0, (sample_count, -1))
    step_rates = interpolate(rates.T[None], step_count, mode="linear", align_corners=True)[0].T
    step_sizes = 1 / step_rates.clamp_min(1e-9)
    return step_sizes / step_sizes.sum(0)


def _decode_probe_points(category: Category, latents: Tensor) -> tuple[Tensor, Tensor]:
    """Return (2, n, 27, slot_count, 3) points of the posed primitives, and the (n, slot_count) presence mask."""
    layout, primitives = get_latent_layout(category).decode_latent(latents[..., None, :])
    slot_table = get_slot_table(category, latents.device)
    unposed_points = slot_table.permute_axes(primitives.evaluate_point(*_get_probe_grid(latents.device)))
    return layout.apply_posture(unposed_points, slot_table.cage_type), primitives["presence"][0, :, 0] > 0.5


@cache
def _get_probe_grid(device: torch.device) -> Tensor:
    coordinates = torch.tensor([-1.0, 0.0, 1.0])
    return torch.cartesian_prod(coordinates, coordinates, coordinates).T[..., None].to(device)
