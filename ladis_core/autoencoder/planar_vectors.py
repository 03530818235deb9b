"""(..., 3) tensors in structure-of-arrays layout, on which torch's arithmetic is about twice as fast."""

import torch
from torch import Tensor


def stack_coordinates(*columns: Tensor) -> Tensor:
    """Broadcast `columns` and stack them on the last axis, keeping each contiguous in memory."""
    return torch.stack(torch.broadcast_tensors(*columns)).movedim(0, -1)


def transform_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Multiply (..., 3, 3) `matrices` by (..., 3) `vectors`."""
    x, y, z = vectors.unbind(-1)
    return stack_coordinates(
        *((row[..., 0] * x).addcmul(row[..., 1], y).addcmul(row[..., 2], z) for row in matrices.unbind(-2))
    )


def compute_norms(vectors: Tensor) -> Tensor:
    """Compute the (...,) lengths of (..., 3) `vectors`."""
    return vectors.square().sum(-1).sqrt()
