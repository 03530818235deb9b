"""Estimates the run time of the paper's search configuration with a given decoder."""

from collections.abc import Callable

import torch
from torch import Tensor

from ladis_core.evaluation.speed.profiler import measure_seconds

TIMED_POINT_COUNT = 4096  # The cost is linear in the point count, so it is extrapolated from this many.
_REPEAT_COUNT = 4
_STEP_COUNT = 50
_ODESSA_RESOLUTION = 32
_OUTPUT_RESOLUTION = 64


def estimate_paper_seconds(decoder: Callable[[Tensor, Tensor], Tensor], latent: Tensor) -> float:
    """Estimate the float32 time of 50 ODESSA steps on a 32³ grid, and of one decode on a 64³ grid.

    Args:
        decoder: Maps a latent and (n, 3) points to (n,) occupancies. Only the latent receives gradients.
        latent: (latent_size,) the input, on the device to be timed.
    """
    latent = latent.clone().requires_grad_()
    points = torch.rand(TIMED_POINT_COUNT, 3, device=latent.device) - 0.5
    step_seconds = _measure_min_seconds(lambda: torch.autograd.grad(decoder(latent, points).sum(), latent))
    decode_seconds = _measure_min_seconds(lambda: decoder(latent.detach(), points))
    search_seconds = _STEP_COUNT * _ODESSA_RESOLUTION**3 * step_seconds
    return (search_seconds + _OUTPUT_RESOLUTION**3 * decode_seconds) / TIMED_POINT_COUNT


def _measure_min_seconds(function: Callable[[], object]) -> float:
    return min(measure_seconds(function) for _ in range(_REPEAT_COUNT))
