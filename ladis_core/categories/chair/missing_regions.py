"""Samples the region that is missing from a partial chair, for training the completion model."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray

# Sampling weights. "scan" is the region that a scanner cannot see, which the caller computes.
MISSING_REGION_WEIGHTS = {
    "side": 30,
    "leg": 8,
    "arm": 6,
    "two legs": 8,
    "base": 6,
    "back": 3,
    "end": 3,
    "scan": 22,
    "none": 14,
}


def sample_missing_mask(points: FloatArray, seat_mask: BoolArray, region: str, rng: np.random.Generator) -> BoolArray:
    """Draw the side and the extent of a missing region.

    Args:
        points: (n, 3) samples in the canonical frame.
        seat_mask: (n,) mask of the seat's samples.
        region: Key of `MISSING_REGION_WEIGHTS`.
        rng: Random generator.

    Returns:
        (n,) mask of the missing samples, which is empty for "scan" and "none".
    """
    x, y, z = points.T
    signed_x = x * (1 - 2 * rng.integers(2)) / x.max()
    y = y / y.max()
    signed_y = y * (1 - 2 * rng.integers(2))
    seat_bottom, seat_top = (z[seat_mask].min(), z[seat_mask].max()) if seat_mask.any() else (0, 1)
    is_below_seat = z < seat_bottom * rng.uniform(0.55, 1.02)
    match region:
        case "side":
            return signed_x > (rng.random() < 0.7) * rng.uniform(-0.15, 0.7)
        case "leg":
            return is_below_seat & (signed_x > 0) & (signed_y > 0)
        case "arm":
            return (signed_x > rng.uniform(0.5, 0.85)) & (z > seat_top) & (y < rng.uniform(0.3, 1))
        case "two legs":
            return is_below_seat & (signed_y > 0)
        case "base":
            return is_below_seat & (seat_bottom > 0.25)
        case "back":
            return z > seat_top + rng.uniform(0, 0.2)
        case "end":
            return signed_y > rng.uniform(0, 0.6)
    return np.zeros(len(points), bool)
