"""How far each member departs from the latent, beyond the motions that do not distort it.

The residual r is the mesh's displacement less the latent's. Along each axis a, a member's distortion is

    D_a = min_p Σ_samples w n_a² (r_a - F p)² + Σ_k λ_k p_k² Σ_samples w n_a² F_k²

where n is the unit normal, the columns of F are the modes 1, x, y, z, xy and xz about the member's center, and w is a
sample's weight. What no mode explains is bending. A mode that tilts or scales the member has λ = TILT_WEIGHT. A
translation is free, and a rotation about the vertical is almost free.
"""

from enum import Enum

import numpy as np
from scipy import sparse

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.schema import Repetition
from ladis_core.geometry.connectivity import label_point_clusters
from ladis_core.transfer.sparse_rows import build_rows

TILT_WEIGHT = 0.3
_FREE_WEIGHT = 0.001
_MODE_COUNT = 6
_MODE_WEIGHTS = np.array(  # λ for each axis of the displacement, and for the modes 1, x, y, z, xy and xz
    [
        [0, TILT_WEIGHT, _FREE_WEIGHT, TILT_WEIGHT, _FREE_WEIGHT, TILT_WEIGHT],
        [0, _FREE_WEIGHT, TILT_WEIGHT, TILT_WEIGHT, TILT_WEIGHT, TILT_WEIGHT],
        [0, TILT_WEIGHT, TILT_WEIGHT, TILT_WEIGHT, TILT_WEIGHT, TILT_WEIGHT],
    ]
)
_MAX_SAMPLE_GAP = 0.025  # within one member of a row
_JOINT_CELL_SIZE = 0.035
_PRIOR_SAMPLE_COUNT = 8  # damps the distortion of a member that has few reliable samples
_MAX_EMPHASIS = 5.0
_MAX_RIGID_DEVIATION = 0.0003  # RMS, of a member's targets from their mean
_RIDGE = 1e-9


class Refinement(Enum):
    """The factor on the weight of a member that the latent only translates. It decides which members bend first."""

    STIFF = 30.0
    YIELDING = 0.1


class MemberModel:
    """Groups the samples into members, and weights them for one edit.

    Args:
        encoding: The shape.
        sample_locks: (sample_count,) from 0 (free) to 1 (locked).
        targets: (sample_count, 3) the displacements that the latent prescribes.
        is_constrained: Whether a region is locked or kept. The platform may then narrow toward that region.
        refinement: The emphasis of the members in `rigid_mask`.

    Attributes:
        member_indices: (sample_count,) the member of each sample.
        mode_weights: (member_count, 3, 6) λ for each axis and mode.
        rigid_mask: (member_count,) the members that the latent only translates.
        mean_targets: (member_count, 3) the weighted mean of each member's targets.
        weights: (sample_count, 3) w n_a². It is 0 near a joint, where targets conflict, and in a locked region.
    """

    def __init__(
        self,
        encoding: Encoding,
        sample_locks: FloatArray,
        targets: FloatArray,
        is_constrained: bool,
        refinement: Refinement,
    ) -> None:
        points = encoding.samples.points
        self.member_indices = _label_members(encoding)
        self._sums = build_rows(self.member_indices[:, None], np.ones(1), self.member_indices.max() + 1).T.tocsr()
        self.mode_weights = np.tile(_MODE_WEIGHTS, (self._sums.shape[0], 1, 1))
        if is_constrained:
            is_platform = encoding.slot_indices == encoding.category.reference_slot_index
            self.mode_weights[self.member_indices[is_platform], 0, 1] = _FREE_WEIGHT
        is_locked = sample_locks > 0
        is_reliable = ~is_locked & _compute_interior_mask(points, np.where(is_locked, -1, encoding.slot_indices))
        self.weights = (is_reliable * encoding.confidence**4)[:, None] * encoding.samples.normals**2
        axis_totals = self._sums @ self.weights
        self._totals = axis_totals.sum(axis=1) + _PRIOR_SAMPLE_COUNT
        self.mean_targets = self._sums @ (self.weights * targets) / (axis_totals + _RIDGE)

        # A narrow face, such as a panel's edge, has few samples but forms the silhouette.
        emphases = (self._totals[:, None] / 3 / (axis_totals + _PRIOR_SAMPLE_COUNT)).clip(1, _MAX_EMPHASIS)
        deviations = targets - self.mean_targets[self.member_indices]
        variances = self._sums @ (self.weights * deviations**2).sum(axis=1) / self._totals
        self.rigid_mask = variances < _MAX_RIGID_DEVIATION**2
        emphases[self.rigid_mask] *= refinement.value
        self.weights *= emphases[self.member_indices]
        self._modes = [self._evaluate_modes(points, weights) for weights in self.weights.T]

    def build_mode_matrix(self, axis: int) -> sparse.csr_array:
        """Build the (sample_count, 6 member_count) matrix F of all members for `axis`."""
        columns = _MODE_COUNT * self.member_indices[:, None] + np.arange(_MODE_COUNT)
        return build_rows(columns, self._modes[axis], _MODE_COUNT * self._sums.shape[0])

    def compute_mode_norms(self, axis: int) -> FloatArray:
        """Compute the (member_count, 6) sums Σ w n_a² F_k² for `axis`."""
        return self._sums @ (self.weights[:, axis, None] * self._modes[axis] ** 2)

    def measure_distortions(self, residuals: FloatArray) -> FloatArray:
        """Measure the (member_count,) RMS distortions, as lengths, for (sample_count, 3) `residuals`."""
        energies = np.zeros(self._sums.shape[0])
        for axis, (modes, weights, values) in enumerate(zip(self._modes, self.weights.T, residuals.T, strict=True)):
            weighted_modes = weights[:, None] * modes
            grams = self._sums @ (weighted_modes[:, :, None] * modes[:, None]).reshape(len(modes), -1)
            grams = grams.reshape(-1, _MODE_COUNT, _MODE_COUNT)
            grams += np.eye(_MODE_COUNT) * (grams * self.mode_weights[:, axis, None] + _RIDGE)
            loads = self._sums @ (weighted_modes * values[:, None])
            coefficients = np.linalg.solve(grams, loads[..., None])[..., 0]
            energies += self._sums @ (weights * values**2) - (loads * coefficients).sum(axis=1)
        return np.sqrt(energies.clip(0) / self._totals)

    def _evaluate_modes(self, points: FloatArray, weights: FloatArray) -> FloatArray:
        centers = self._sums @ (weights[:, None] * points) / (self._sums @ weights + _RIDGE)[:, None]
        x, y, z = (points - centers[self.member_indices]).T
        return np.column_stack([np.ones(len(x)), x, y, z, x * y, x * z])


def _label_members(encoding: Encoding) -> IntArray:
    """Label the samples by slot and side, and those of a repeated slot also by proximity."""
    points, slot_indices = encoding.samples.points, encoding.slot_indices
    repetitions = np.array([slot.repetition for slot in encoding.category.slots])
    is_mirrored = (repetitions == Repetition.MIRROR)[slot_indices]
    is_repeated = (repetitions != Repetition.SINGLE)[slot_indices] & ~is_mirrored
    copy_indices = (is_mirrored & (points[:, 0] > 0)).astype(np.int64)
    copy_indices[is_repeated] = label_point_clusters(points[is_repeated], _MAX_SAMPLE_GAP)
    return np.unique(slot_indices * len(points) + copy_indices, return_inverse=True)[1]


def _compute_interior_mask(points: FloatArray, labels: IntArray) -> BoolArray:
    """Return the (n,) mask of the `points` that share no cell of two staggered grids with another of `labels`."""
    is_interior = np.ones(len(points), bool)
    for offset in (0.0, 0.5):
        cells = np.floor(points / _JOINT_CELL_SIZE + offset).astype(np.int64)
        cell_indices = np.unique(cells @ (2**20, 2**10, 1), return_inverse=True)[1]
        cell_labels = np.empty(len(points), np.int64)
        cell_labels[cell_indices] = labels
        is_interior &= np.bincount(cell_indices, labels != cell_labels[cell_indices])[cell_indices] == 0
    return is_interior
