"""The correction c of the lattice's displacement. For each axis a, it minimizes

    E(c) = Σ_members D_a(r + c) / S²        structure: members are as straight, plumb and level as the latent says
         + Σ_members μ mean(r + c)²         request: a member that is moved or rigid is where the latent says
         + Σ_samples c² / L²                data: everything else stays where the lattice put it
         + ∫ (1 + λ n_a²) |∇c|²             strain
         + the anchors of the floor, locks and kept parts, and the hinge, contact and mirror terms of the vertex basis

where r and D are the residual and the distortion of `member_model`. The unknowns are on the vertices, so a joint can
slide along a member or between components, which the lattice does not allow.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
from scipy import sparse
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.geometry.triangles import compute_norms
from ladis_core.geometry.vectors import compute_dot_products
from ladis_core.transfer.deformation_system import DeformationSystem
from ladis_core.transfer.least_squares_terms import factorize_matrix
from ladis_core.transfer.refinement.correction import Correction
from ladis_core.transfer.refinement.member_model import MemberModel, Refinement
from ladis_core.transfer.resizing.constraints import SAMPLE_AREA
from ladis_core.transfer.resizing.system import ResizeSystem
from ladis_core.transfer.resizing.vertex_basis import VertexBasis

MAX_DISTORTION = 0.0022  # of any member, below which nothing is solved
MAX_RIGID_DISTORTION = 0.0043  # likewise, of a rigid one, whose distortion includes its emphasis
MAX_LOSS_FRACTION = 0.5  # the distortion that a correction may add to some members, relative to what it removes
MAX_RIGID_ERROR = 0.0045  # of a surface that the latent only translates
STRUCTURE_LENGTH = 0.003  # S
REQUEST_WEIGHT = 0.01  # μ, relative to the structure term
RIGID_WEIGHT = 0.3  # added to μ for a member that the latent only translates, or leaves where it is
DATA_LENGTH = 0.05  # L
ROTATION_WEIGHT = 3.0  # λ
LOCK_WEIGHT = 1000.0  # holds each vertex that is locked or in a kept part where the lattice put it
_FLOOR_FACTOR = 100.0  # on the resize's weight for the floor, which the structure term would overcome
_MIN_MOVED_DISTANCE = 0.01
_MIN_SHIFT = 0.002  # that counts against a correction where the lattice had such an error already
_MAX_SHIFTED_FRACTION = 0.005  # of the samples
_MIN_TOP_COSINE = 0.9
_MIN_AXIS_RESIDUAL = 1e-4
_RIDGE = 1e-9


def solve_correction(
    deformation_system: DeformationSystem,
    latent: Tensor,
    targets: FloatArray,
    displacements: FloatArray,
    lock_weights: FloatArray,
    frozen_parts: Collection[str],
    refinement: Refinement,
) -> Correction | None:
    """Measure the members, and solve for a correction if one is distorted. Return None if that would not help.

    Args:
        deformation_system: The precomputation for the shape.
        latent: (latent_size,) the end of the edit.
        targets: (sample_count, 3) the displacements that `latent` prescribes.
        displacements: (vertex_count, 3) those that the lattice gave.
        lock_weights: (vertex_count,) from 0 (free) to 1 (locked).
        frozen_parts: Names of the parts to keep.
        refinement: How the members that the latent does not deform resist the others.
    """
    encoding, samples = deformation_system.encoding, deformation_system.encoding.samples
    corners = encoding.faces[samples.face_indices]
    sample_locks = (samples.barycentric_weights * lock_weights[corners]).sum(axis=1)
    corner_weights = samples.barycentric_weights * (1 - lock_weights[corners])
    residuals = np.einsum("nk,nkd->nd", corner_weights, displacements[corners]) - targets
    residuals -= sample_locks @ residuals / max(sample_locks.sum(), 1e-9)  # The shape translates with a locked region.
    members = MemberModel(encoding, sample_locks, targets, bool(frozen_parts or lock_weights.any()), refinement)
    distortions = members.measure_distortions(residuals)
    if (distortions < np.where(members.rigid_mask, MAX_RIGID_DISTORTION, MAX_DISTORTION)).all():
        return None

    system = deformation_system.asymmetric_resize_system if lock_weights.any() else deformation_system.resize_system
    if not isinstance(system.basis, VertexBasis):
        return None
    motions = members.mean_targets**2
    request_weights = REQUEST_WEIGHT * motions / (motions + _MIN_MOVED_DISTANCE**2)
    anchor_weights = _compute_anchor_weights(system, lock_weights, frozen_parts)
    for rigid_weight in (RIGID_WEIGHT, 0.0):  # Some members can be straightened only by translating their neighbors.
        weights = request_weights + rigid_weight * members.rigid_mask[:, None]
        unknowns = {
            axis: _solve_axis(system, system.basis, members, axis, residuals, weights, anchor_weights)
            for axis in range(3)
            if np.abs(residuals[:, axis]).max() > _MIN_AXIS_RESIDUAL
        }
        corrected_residuals = residuals + system.evaluate_samples(unknowns)
        if _is_improvement(distortions, members.measure_distortions(corrected_residuals)):
            break
    else:
        return None
    before, after = (_measure_visible_errors(values, samples.normals) for values in (residuals, corrected_residuals))
    is_shifted = members.rigid_mask[members.member_indices] & (after > np.maximum(before + _MIN_SHIFT, MAX_RIGID_ERROR))
    moves_rigid_members = bool(is_shifted.mean() > _MAX_SHIFTED_FRACTION)
    compute_field = partial(system.evaluate_unknowns, unknowns)
    return Correction(encoding.latent, latent, compute_field(), compute_field, moves_rigid_members)


def _is_improvement(distortions: FloatArray, remaining: FloatArray) -> bool:
    """Return whether the (member_count,) `remaining` distortions are clearly less than `distortions`."""
    removed, added = (distortions - remaining).clip(0).sum(), (remaining - distortions).clip(0).sum()
    return bool(removed - added > MAX_DISTORTION / 2 and added < MAX_LOSS_FRACTION * removed)


def _measure_visible_errors(residuals: FloatArray, normals: FloatArray) -> FloatArray:
    """Measure (n, 3) `residuals` along the `normals`, or in full on a top surface, where sliding changes its size."""
    is_top = normals[:, 2] > _MIN_TOP_COSINE
    return np.where(is_top, compute_norms(residuals), np.abs(compute_dot_products(residuals, normals)))


def _compute_anchor_weights(
    system: ResizeSystem, lock_weights: FloatArray, frozen_parts: Collection[str]
) -> FloatArray:
    """Compute the (anchor_count, 3) weights that hold the floor, the locked vertices and those of `frozen_parts`."""
    encoding = system.encoding
    is_frozen = encoding.compute_slot_mask(*(f"all {part}" for part in frozen_parts))
    locks = lock_weights[system.source_indices] ** 2
    locks[system.anchor_indices[is_frozen[system.anchor_sample_indices]]] = 1
    locks[encoding.faces[encoding.samples.face_indices[is_frozen]]] = 1  # A long face ends far from its samples.
    return system.anchor_weights * (1, 1, _FLOOR_FACTOR) + LOCK_WEIGHT * locks[system.anchor_indices, None]


def _solve_axis(
    system: ResizeSystem,
    basis: VertexBasis,
    members: MemberModel,
    axis: int,
    residuals: FloatArray,
    request_weights: FloatArray,
    anchor_weights: FloatArray,
) -> FloatArray:
    """Minimize E over the unknowns of `basis` and the members' mode coefficients, and return the former."""
    strain_weights = basis.face_areas * (system.face_solidities + ROTATION_WEIGHT * system.face_normals[:, axis] ** 2)
    weights = np.concatenate(
        [
            SAMPLE_AREA / DATA_LENGTH**2 * system.sample_weights[:, axis],
            strain_weights.repeat(3),
            anchor_weights[:, axis],
        ]
    )
    basis_matrix = system.get_basis_matrix(axis)
    rows = sparse.vstack([system.sample_rows, system.gradient_rows, system.anchor_rows], format="csr") @ basis_matrix
    vertex_hessian = rows.T @ (rows * weights[:, None]) + basis.build_regularizer(axis, is_correction=True)

    scale = SAMPLE_AREA / STRUCTURE_LENGTH**2
    mode_weights = np.column_stack([request_weights[:, axis], members.mode_weights[:, axis, 1:]])
    mode_hessian = sparse.diags_array(scale * (mode_weights * members.compute_mode_norms(axis)).ravel())
    structure_rows = sparse.hstack([system.sample_rows @ basis_matrix, -members.build_mode_matrix(axis)], format="csr")
    weighted_rows = structure_rows * (scale * members.weights[:, axis, None])
    hessian = sparse.block_diag([vertex_hessian, mode_hessian]) + structure_rows.T @ weighted_rows
    factorization = factorize_matrix(hessian + _RIDGE * sparse.eye_array(hessian.shape[0]))
    return factorization.solve(-(weighted_rows.T @ residuals[:, axis]))[: basis_matrix.shape[1]]
