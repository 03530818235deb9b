"""The metrics of appendix A.2. Occupancies are (..., n), at n quadrature points whose weights are `volumes`."""

import torch
from torch import Tensor

_VOLUME_EPSILON = 1e-7  # far below any visible volume; it gives an edit that changes nothing a PEP of 0


def compute_volume_change(before: Tensor, after: Tensor, volumes: Tensor, signed: bool = True) -> Tensor:
    """Compute Δv (equation 4). If `signed`, as in the paper, gains cancel losses, so a translation scores near 0."""
    changes = (after - before) * volumes
    return changes.sum(-1).abs() if signed else changes.abs().sum(-1)


def compute_part_edit_precision(
    before: Tensor, after: Tensor, volumes: Tensor, part_mask: Tensor, signed: bool = True
) -> Tensor:
    """Compute PEP (equations 5 and 6): the log ratio of the relative Δv within `part_mask` to that of the shape."""

    def compute_relative_change(region_volumes: Tensor) -> Tensor:
        initial_volume = (before * region_volumes).sum(-1) + _VOLUME_EPSILON
        return compute_volume_change(before, after, region_volumes, signed) / initial_volume + _VOLUME_EPSILON

    return (compute_relative_change(volumes * part_mask) / compute_relative_change(volumes)).log()


def compute_direction_agreement(before: Tensor, after: Tensor, ground_truth: Tensor, volumes: Tensor) -> Tensor:
    """Compute the cosine between the occupancy change and the true one. PEP ignores the direction of a change."""
    weights = volumes.sqrt()
    return torch.cosine_similarity((after - before) * weights, (ground_truth - before) * weights, dim=-1)


def compute_listener_accuracy(margins: Tensor) -> float:
    """Compute the fraction of (n,) `margins`, target score minus source score, that are positive. A tie counts half."""
    return float((margins.sign().mean() + 1) / 2)


def compute_frechet_distance(first: Tensor, second: Tensor) -> float:
    """Compute the squared Fréchet distance, as in FID, between Gaussians fitted to two (n, d) feature sets."""
    first, second = first.cpu().double(), second.cpu().double()
    first_factor, second_factor = ((rows - rows.mean(0)) / (len(rows) - 1) ** 0.5 for rows in (first, second))
    # The trace of the square root of the covariances' product is the sum of these singular values.
    root_trace = torch.linalg.svdvals(first_factor @ second_factor.T).sum()
    covariance_term = first_factor.square().sum() + second_factor.square().sum() - 2 * root_trace
    return float((first.mean(0) - second.mean(0)).square().sum() + covariance_term)
