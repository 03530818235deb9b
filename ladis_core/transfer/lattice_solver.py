"""The least-squares fit of a lattice to the samples' targets. For each axis, the displacement field u minimizes

    E(u) = Σ_samples s [ (d - t)² / L² + |∇d - ∇t|² + (d - u)² / C² ] + Σ_seams λ (d - u)² / C² + μ |∇u|²

where d is u interpolated linearly from the corners of a long face, and u itself on a short one. t is the target, s is
the sample's stiffness, L is GRADIENT_LENGTH_SCALE, C is CONFORMITY_LENGTH_SCALE, λ is SEAM_WEIGHT and μ is
SMOOTHNESS_WEIGHT. Targets disagree at joints and wherever a label is wrong. The fit blends them, and a continuous field
keeps seams and joints closed.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import SuperLU

from ladis_core.array_types import FloatArray
from ladis_core.transfer.lattice_system import ROWS_PER_SAMPLE, LatticeSystem
from ladis_core.transfer.least_squares_terms import factorize_matrix
from ladis_core.transfer.reduced_basis import ReducedBasis
from ladis_core.transfer.sample_targets import GRADIENT_LENGTH_SCALE, find_moving_axes
from ladis_core.transfer.symmetry import is_mirror_symmetric

RIGID_STIFFNESS = 10.0  # of a sample that the edit only translates or rotates
FROZEN_STIFFNESS = 60.0
LOCKED_STIFFNESS = 1000.0
_MIN_STIFFNESS = 0.01


class LatticeSolver:
    """The fit for one edit. Each axis is factorized once, and each step is then a back-substitution.

    Args:
        system: The rows for the shape.
        deformed_directions: (3, sample_count, 3) image of each sample's frame at the end of the edit.
        lock_weights: (vertex_count,) from 0 (free) to 1 (locked).
        frozen_parts: Names of the parts to keep.
    """

    def __init__(
        self,
        system: LatticeSystem,
        deformed_directions: FloatArray,
        lock_weights: FloatArray,
        frozen_parts: Collection[str],
    ) -> None:
        self.system, encoding = system, system.encoding
        corner_locks = lock_weights[encoding.faces[encoding.samples.face_indices]]
        self._sample_locks = (corner_locks * encoding.samples.barycentric_weights).sum(axis=1) ** 2

        strains = _compute_strains(deformed_directions)
        rigidity = np.exp(-strains / (0.1 * strains.mean() + 0.02))
        stiffness = encoding.confidence**4 * (1 + (RIGID_STIFFNESS - 1) * rigidity) + _MIN_STIFFNESS
        is_frozen = encoding.compute_slot_mask(*(f"all {part}" for part in frozen_parts))
        stiffness += LOCKED_STIFFNESS * self._sample_locks + FROZEN_STIFFNESS * is_frozen
        self._weights = np.hstack([np.tile(stiffness, ROWS_PER_SAMPLE) * system.sample_weights, system.seam_weights])
        self._factorizations: dict[int, SuperLU] = {}

    def factorize_axes(self, axes: Sequence[int]) -> None:
        """Factorize the normal equations of those of `axes` that have no cached factorization."""
        for axis in set(axes) - self._factorizations.keys():
            matrix = self.system.terms.build_normal_matrix(self._weights[axis], self._basis.matrices[axis])
            self._factorizations[axis] = factorize_matrix(matrix + self._basis.build_smoothness_matrix(axis))

    def solve_field(self, targets: FloatArray) -> FloatArray:
        """Solve for the (node_count, 3) displacement of the lattice, given a (4, sample_count, 3) target array."""
        locks = self._sample_locks
        # A locked region translates as a whole, and the entire shape is then translated back.
        translation = locks @ targets[0] / max(locks.sum(), 1e-9)
        free_targets = targets * (1 - locks)[:, None]
        positions = (free_targets[:1] + locks[:, None] * translation) / GRADIENT_LENGTH_SCALE
        values = np.concatenate([positions, free_targets[1:]]).reshape(-1, 3)
        values = np.pad(values, ((0, self._weights.shape[1] - len(values)), (0, 0)))
        right_hand_side = self.system.terms.compute_right_hand_side(self._weights.T * values)

        field = np.zeros_like(right_hand_side)
        self.factorize_axes(axes := find_moving_axes(targets))
        for axis in axes:
            basis = self._basis.matrices[axis]
            field[:, axis] = basis @ self._factorizations[axis].solve(basis.T @ right_hand_side[:, axis])
        return self.system.lattice.extrapolate_field(field, self._basis.nearest_active_nodes) - translation

    @cached_property
    def _basis(self) -> ReducedBasis:
        # A lock need not be symmetric.
        if self._sample_locks.any() or not is_mirror_symmetric(self.system.encoding):
            return ReducedBasis(self.system.lattice, self.system.terms.active_node_mask, is_mirrored=False)
        return self.system.mirrored_basis


def _compute_strains(deformed_directions: FloatArray) -> FloatArray:
    """Compute |Fᵀ F - I| for the deformation gradient F of each sample."""
    x, y, z = np.moveaxis(deformed_directions, 2, 1)
    stretches = sum(((row * row).sum(axis=0) - 1) ** 2 for row in (x, y, z))
    shears = sum((first * second).sum(axis=0) ** 2 for first, second in ((x, y), (y, z), (z, x)))
    return np.sqrt(stretches + 2 * shears)
