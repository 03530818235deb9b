"""A solved correction of the lattice's displacement, which can be evaluated at any step of its edit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray


@dataclass(frozen=True, eq=False)
class Correction:
    """It is solved for `final_latent`, and scaled by the progress of any other latent from `source_latent` to that one.

    Attributes:
        source_latent: (latent_size,) before the edit.
        final_latent: (latent_size,) at its last step.
        vertex_field: (vertex_count, 3) the correction of the vertices at `final_latent`.
        compute_point_field: Returns the same for any (n, 3) points.
        moves_rigid_members: Whether it displaces members that the latent does not deform, to straighten others.
    """

    source_latent: Tensor
    final_latent: Tensor
    vertex_field: FloatArray
    compute_point_field: Callable[[FloatArray], FloatArray] = np.zeros_like
    moves_rigid_members: bool = False

    def compute_displacements(self, latent: Tensor, points: FloatArray | None = None) -> FloatArray:
        """Compute the (n, 3) correction at `latent`, of (n, 3) `points` or else of the vertices."""
        offset = self.final_latent - self.source_latent
        progress = float((latent - self.source_latent) @ offset / offset.square().sum())
        return progress * (self.vertex_field if points is None else self.compute_point_field(points))
