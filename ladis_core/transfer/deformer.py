"""Turn a change of latent into displacements of the source mesh.

A smooth lattice carries the change. In a large edit, and for a category's `resized_parameters`, the part of the change
that resizes cages goes instead to a solver that preserves the mesh's structure. The displacement is the sum of both,
and of the changes within a carcass, which `transfer.carcass` applies. Where the lattice distorts a member, the caller
can add a correction from `transfer.refinement`.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.caching import cache_last_call
from ladis_core.transfer.carcass.deformer import remove_carcass_changes
from ladis_core.transfer.cross_sections import CrossSectionDeformer, remove_cross_section_changes
from ladis_core.transfer.deformation_system import DeformationSystem
from ladis_core.transfer.lattice_solver import LatticeSolver
from ladis_core.transfer.refinement.correction import Correction
from ladis_core.transfer.refinement.member_model import Refinement
from ladis_core.transfer.refinement.solver import solve_correction
from ladis_core.transfer.sample_targets import find_moving_axes
from ladis_core.transfer.size_change import SizeChange


class Deformer:
    """The deformation for one edit, which can be evaluated for the latent of any of its steps.

    Args:
        deformation_system: The precomputation for the shape.
        final_latent: An estimate of the edit's last latent, which sets the weights of the fits.
        lock_weights: (vertex_count,) from 0 (free) to 1 (locked), or None.
        frozen_parts: Names of the parts to keep.
        is_large_edit: Whether the edit goes well beyond a plain request, so that the lattice's distortion would show.

    Attributes:
        correction: A result of `solve_correction`, which is added to the displacements.
        gain: The factor on all displacements.
    """

    def __init__(
        self,
        deformation_system: DeformationSystem,
        final_latent: Tensor,
        lock_weights: FloatArray | None = None,
        frozen_parts: Collection[str] = (),
        is_large_edit: bool = False,
    ) -> None:
        self.deformation_system, self.final_latent, self.frozen_parts = deformation_system, final_latent, frozen_parts
        self._encoding, self._is_large_edit = deformation_system.encoding, is_large_edit
        self._coarse_latent = remove_carcass_changes(self._encoding, final_latent)
        self._changes_carcass = not self._coarse_latent.equal(final_latent)
        self.lock_weights = np.zeros(len(self._encoding.vertices)) if lock_weights is None else lock_weights
        self.correction: Correction | None = None
        self.gain = 1.0

    def assemble_terms(self) -> None:
        """Evaluate the lattice's targets, while another thread builds its rows."""
        if self._uses_lattice:
            self.deformation_system.prefetch_lattice()
            _ = self._lattice_solver

    def factorize_terms(self) -> None:
        """Factorize the equations of the resize and of the lattice, which releases the GIL."""
        if self._size_change:
            self._size_change.factorize_terms()
        if self._uses_lattice:
            self._lattice_solver.factorize_axes(find_moving_axes(self._final_lattice_targets))

    def precompute_step(self, latent: Tensor) -> None:
        """Cache the lattice's targets for `latent`, which need no factorization."""
        if self._uses_lattice:
            self._compute_lattice_targets(latent)

    def solve_correction(self, latent: Tensor, refinement: Refinement) -> Correction | None:
        """Solve for the correction of the members that the lattice distorts at `latent`, if one helps."""
        if not self._uses_lattice or self._encoding.is_dense_proxy:
            return None
        encoding, sample_targets = self._encoding, self.deformation_system.sample_targets
        coarse_latent = remove_carcass_changes(encoding, latent)
        lattice_latent = remove_cross_section_changes(encoding.category, coarse_latent, encoding.latent)
        targets = sample_targets.compute_unconstrained_targets(lattice_latent)[0]
        if self._size_change:
            targets -= sample_targets.compute_unconstrained_targets(self._size_change.extract_sizes(latent))[0]
        displacements = self._deform_vertices(latent)[1]
        return solve_correction(
            self.deformation_system, latent, targets, displacements, self.lock_weights, self.frozen_parts, refinement
        )

    def compute_vertex_displacements(self, latent: Tensor) -> FloatArray:
        """Compute the (vertex_count, 3) displacements of the source's vertices for `latent`."""
        displacements = np.add(*self._deform_vertices(latent))
        if self.correction:
            displacements += self.correction.compute_displacements(latent)
        if self._size_change:
            displacements += self._size_change.compute_displacements(remove_carcass_changes(self._encoding, latent))
        if self._changes_carcass:
            displacements += self.deformation_system.carcass_deformer.compute_displacements(latent)
        displacements = self._encoding.topology.t_junctions.close_gaps(self.gain * displacements)
        return (1 - self.lock_weights)[:, None] * displacements

    def compute_point_displacements(self, points: FloatArray, latent: Tensor) -> FloatArray:
        """Compute the (n, 3) displacements of any (n, 3) `points` on or near the shape for `latent`."""
        displacements = np.zeros(points.shape)
        if self._uses_lattice:
            cross_sections = CrossSectionDeformer(self._encoding, self.final_latent, points)
            displacements += np.add(*self._deform_points(points, cross_sections, latent))
        if self.correction and len(points):
            displacements += self.correction.compute_displacements(latent, points)
        if self._size_change and len(points):
            displacements += self._size_change.compute_displacements(
                remove_carcass_changes(self._encoding, latent), points
            )
        if self._changes_carcass and len(points):
            displacements += self.deformation_system.carcass_deformer.compute_displacements(latent, points)
        return self.gain * displacements

    @property
    def changes_cross_sections(self) -> bool:
        """Whether the edit has a change that `CrossSectionDeformer` applies, which is finer than the lattice."""
        return bool(self._cross_sections.bindings)

    @cached_property
    def _size_change(self) -> SizeChange | None:
        size_change = SizeChange(self.deformation_system, self._coarse_latent, self.lock_weights, self.frozen_parts)
        is_needed = self._is_large_edit or size_change.is_required
        return size_change if is_needed and size_change.can_preserve_structure() else None

    @property
    def _uses_lattice(self) -> bool:
        if self._changes_carcass and self._coarse_latent.equal(self._encoding.latent):
            return False
        return not (self._size_change and self._size_change.is_entire_edit)

    @cached_property
    def _cross_sections(self) -> CrossSectionDeformer:
        return CrossSectionDeformer(self._encoding, self.final_latent, self._encoding.vertices)

    @cached_property
    def _final_lattice_targets(self) -> FloatArray:
        return self._compute_lattice_targets(self.final_latent)

    @cached_property
    def _lattice_solver(self) -> LatticeSolver:
        system = self.deformation_system
        deformed_directions = self._final_lattice_targets[1:] + system.encoding.samples.frames
        return LatticeSolver(system.lattice_system, deformed_directions, self.lock_weights, self.frozen_parts)

    @cache_last_call
    def _deform_vertices(self, latent: Tensor) -> tuple[FloatArray, FloatArray]:
        """Return the vertices' displacements as `_deform_points` does."""
        if self.changes_cross_sections:
            return self._deform_points(self._encoding.vertices, self._cross_sections, latent)
        zeros = np.zeros(self._encoding.vertices.shape)
        if not self._uses_lattice:
            return zeros, zeros
        return zeros, self._lattice_solver.system.vertex_interpolation_matrix @ self._solve_field(latent)

    def _deform_points(
        self, points: FloatArray, cross_sections: CrossSectionDeformer, latent: Tensor
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (n, 3) displacements of `points` by the changes of cross-section, and those by the lattice."""
        fine = cross_sections.compute_displacements(latent)
        interpolation = self._lattice_solver.system.lattice.build_interpolation_matrix(points + fine)
        return fine, interpolation @ self._solve_field(latent)

    def _solve_field(self, latent: Tensor) -> FloatArray:
        return self._lattice_solver.solve_field(self._compute_lattice_targets(latent))

    @cache_last_call
    def _compute_lattice_targets(self, latent: Tensor) -> FloatArray:
        sample_targets = self.deformation_system.sample_targets
        coarse_latent = remove_carcass_changes(self._encoding, latent)
        targets = sample_targets.compute_targets(coarse_latent, self.frozen_parts)
        if self._size_change:
            targets -= sample_targets.compute_targets(self._size_change.extract_sizes(coarse_latent), self.frozen_parts)
        return targets
