"""The part of an edit that changes the sizes of cages."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.transfer.deformation_system import DeformationSystem
from ladis_core.transfer.resizing.solver import ResizeSolver
from ladis_core.transfer.resizing.thickness import MAX_THIN_THICKNESS

# The axes along which each size moves the mesh. So a longer support keeps its footprint, and a wider panel its depth.
SIZE_PARAMETER_AXES = {
    "support.length": (2,),
    "radial.spread": (0, 1),
    "platform.width": (0,),
    "platform.depth": (1,),
    "upright_panel.height": (1, 2),  # A reclined panel extends along its own plane.
    "side_panel.height": (2,),
    "frame.height": (2,),
    "front_panel.height": (2,),
}
# Sizes only in a category that lists them: a taller carcass is a resize, and a thicker seat is not.
OPTIONAL_SIZE_PARAMETER_AXES = {"platform.thickness": (2,)}
MAX_RELATIVE_ERROR = 0.06
MAX_LOCK_ERROR = 0.002  # the distance by which a locked region may depart from a translation
MIN_SOLID_FRACTION = 0.2  # of an extent; thin walls that take more of it leave too little to stretch
_CHANGE_TOLERANCE = 1e-4
_PLATFORM_SIZES = "platform.width", "platform.depth", "platform.thickness"


class SizeChange:
    """The sizes that differ between the source's latent and `final_latent`.

    Args:
        system: The precomputation for the shape.
        final_latent: An estimate of the edit's last latent.
        lock_weights: (vertex_count,) from 0 (free) to 1 (locked).
        frozen_parts: Names of the parts to keep.

    Attributes:
        is_entire_edit: Whether no other coordinate differs.
        is_required: Whether one of the category's `resized_parameters` differs.
    """

    def __init__(
        self, system: DeformationSystem, final_latent: Tensor, lock_weights: FloatArray, frozen_parts: Collection[str]
    ) -> None:
        self._lock_weights = lock_weights
        self._system, self._final_latent = system, final_latent
        self._source, layout = system.encoding.latent, system.encoding.latent_layout
        has_changed = ((final_latent - self._source).abs() > _CHANGE_TOLERANCE).cpu().numpy()
        is_active = layout.compute_active_mask(self._source).cpu().numpy()
        indices = layout.parameter_indices
        required_names = system.encoding.category.resized_parameters
        optional_axes = {name: axes for name, axes in OPTIONAL_SIZE_PARAMETER_AXES.items() if name in required_names}
        sizes = {indices[name]: axes for name, axes in (SIZE_PARAMETER_AXES | optional_axes).items() if name in indices}
        self.is_required = any(has_changed[indices[name]] for name in required_names)

        self._indices = [index for index in sizes if has_changed[index]]
        self._scaled_indices = {axis: indices[_PLATFORM_SIZES[axis]] for axis in _find_solid_axes(system.encoding)}
        self._axis_indices = [
            tuple(index for index in self._indices if axis in sizes[index] and axis not in self._scaled_indices)
            for axis in range(3)
        ]
        height_count = sum(is_active[index] for index, axes in sizes.items() if 2 in axes)
        self._shears_parts = 0 < len(self._axis_indices[2]) < height_count
        # The coordinates of a kept part change only to cancel a resize that would stretch it.
        is_frozen = np.isin(np.take(system.encoding.category.parts, layout.part_indices), list(frozen_parts))
        self._stretches_frozen_part = (has_changed & is_frozen).any()
        self.is_entire_edit = not np.delete(has_changed, self._indices).any()

    def can_preserve_structure(self) -> bool:
        """Return whether any size changes, and the structure terms allow the change.

        Changing one height alone may require joined parts to move relative to each other, which those terms resist.
        So does a locked region or a kept part that the resize would stretch. Only the lattice then lets members lean.
        """
        if not self._indices or self._stretches_frozen_part:
            return False
        if self._lock_weights.any():
            lock_errors = self._lock_weights[:, None] * self.compute_displacements(self._final_latent)
            if np.abs(lock_errors).max() > MAX_LOCK_ERROR:
                return False
        return not self._shears_parts or self._solver.measure_relative_error() < MAX_RELATIVE_ERROR

    def factorize_terms(self) -> None:
        """Build the resize's equations and factorize them, which otherwise happens on first use."""
        _ = self._solver

    def compute_displacements(self, latent: Tensor, points: FloatArray | None = None) -> FloatArray:
        """Compute the (n, 3) displacements for the sizes in `latent`, of (n, 3) `points` or else of the vertices.

        The whole shape translates so that a locked region stays.
        """
        displacements = self._solve_displacements(latent, points)
        if self._lock_weights.any():
            vertex_displacements = displacements if points is None else self._solve_displacements(latent, None)
            displacements -= np.average(vertex_displacements, axis=0, weights=self._lock_weights)
        return displacements

    def extract_sizes(self, latent: Tensor, indices: Sequence[int] | None = None) -> Tensor:
        """Return the source's latent with the changed sizes, or the coordinates at `indices`, taken from `latent`."""
        indices = list(self._indices if indices is None else indices)
        resized = self._source.clone()
        resized[indices] = latent[indices]
        return resized

    @cached_property
    def _solver(self) -> ResizeSolver:
        return ResizeSolver(self._system.resize_system, self._compute_targets(self._final_latent))

    def _solve_displacements(self, latent: Tensor, points: FloatArray | None) -> FloatArray:
        displacements = self._solver.solve_displacements(self._compute_targets(latent), points)
        positions = self._system.encoding.vertices if points is None else points
        for axis, index in self._scaled_indices.items():
            displacements[:, axis] = positions[:, axis] * np.expm1(float(latent[index] - self._source[index]))
        return displacements

    def _compute_targets(self, latent: Tensor) -> FloatArray:
        sample_targets = self._system.sample_targets
        targets = np.zeros_like(sample_targets.probe_points)
        for indices in filter(None, set(self._axis_indices)):
            axes = [axis for axis in range(3) if self._axis_indices[axis] == indices]
            resized = self.extract_sizes(latent, indices)
            targets[..., axes] = sample_targets.compute_unconstrained_targets(resized)[..., axes]
        for axis, span in self._system.resize_system.spans.items():
            index = self._system.encoding.latent_layout.parameter_indices[_PLATFORM_SIZES[axis]]
            if index in self._indices:
                ratio = float((latent[index] - self._source[index]).exp())
                targets[..., axis] = span.compute_targets(self._system.encoding, axis, ratio)
        return targets


def _find_solid_axes(encoding: Encoding) -> list[int]:
    """Return the axes along which an object without parts is itself a thin member, as a door is through its depth.

    A resize along such an axis is a change of thickness, so it scales the mesh and preserves nothing.
    """
    if len(encoding.category.slots) > 1:
        return []
    samples = encoding.samples
    solid_axes = []
    for axis, extent in enumerate(np.ptp(encoding.vertices[encoding.used_vertex_indices], axis=0)):
        thicknesses = samples.ray_distances[np.abs(samples.normals[:, axis]) > 0.7, 0]
        is_wall = (thicknesses > MIN_SOLID_FRACTION * extent) & (thicknesses < MAX_THIN_THICKNESS)
        if extent < MAX_THIN_THICKNESS or 2 * is_wall.sum() > len(is_wall):
            solid_axes.append(axis)
    return solid_axes
