"""Bind surface points to the primitives of their slots, so that they follow a change of latent."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.planar_vectors import stack_coordinates, transform_vectors
from ladis_core.autoencoder.primitives import PrimitiveSet
from ladis_core.autoencoder.slot_table import get_slot_table
from ladis_core.caching import cache_last_call
from ladis_core.categories.schema import Category
from ladis_core.transfer.attached_members import AttachedMembers

# A primitive scales a point's offset up to this many half-sizes plus the margin. The excess only translates.
_INFLUENCE_RADIUS = 1.6
_INFLUENCE_MARGIN = 0.004
_MIDSURFACE_RIDGE = 1.0  # in samples


class SampleBinding:
    """The coordinates of points relative to their primitives.

    Args:
        category: Schema of the latent.
        latent: (latent_size,) of the undeformed shape.
        points: (k, n, 3): n samples, then k - 1 close neighbors of each, for finite differences.
        medial_points: (n, 3) halfway through the material under each sample.
        slot_indices: (n,) slot of each sample.
        carried_mask: (n,) samples whose cross-section deforms with the cage, so that two parts can be compared there.
    """

    def __init__(
        self,
        category: Category,
        latent: Tensor,
        points: FloatArray,
        medial_points: FloatArray,
        slot_indices: IntArray,
        carried_mask: BoolArray,
    ) -> None:
        self._latent = latent
        self._latent_layout = get_latent_layout(category)
        self._attached_members = AttachedMembers(category)
        self._slot_indices = torch.from_numpy(slot_indices).to(latent.device)
        self._slots = get_slot_table(category, latent.device).select_rows(self._slot_indices)
        self.layout, self._slot_primitives = self._latent_layout.decode_latent(latent)
        self._primitives = self._slot_primitives.select_slots(self._slot_indices)
        self._is_section_axis = stack_coordinates(*(~self._slots.is_stretched).float().unbind(-1))
        self._is_carried = latent.new_tensor(carried_mask)[:, None]

        posed = stack_coordinates(*latent.new_tensor(np.concatenate([points, medial_points[None]])).unbind(-1))
        unposed = self.layout.invert_posture(posed, self._slots.cage_type)
        fold_matrices = self.layout.compute_fold_matrices(unposed[0], self._slots)
        self._unfold_matrices = fold_matrices.mT
        local = transform_vectors(fold_matrices, unposed)
        self._copy_offsets = self._primitives.compute_nearest_copy_offset(local[0])
        offsets = self._primitives.straighten_points(local - self._copy_offsets)
        offsets, medial_offsets = offsets[:-1], offsets[-1]
        midsurface_offsets = self._fit_midsurfaces(offsets, medial_offsets, carried_mask)
        offsets = offsets - midsurface_offsets
        # Neighbors share their sample's excess, so a member that the fit missed still scales about its own axis.
        max_offsets = _INFLUENCE_RADIUS * self._primitives.half_size + _INFLUENCE_MARGIN
        excess = offsets[0] - offsets[0].clamp(-max_offsets, max_offsets)
        self._offsets, self._excess = offsets - excess, excess + midsurface_offsets
        self._rest_points = self._evaluate_points(latent)

    def compute_displacements(self, latent: Tensor) -> FloatArray:
        """Compute the (k, n, 3) displacements of the points when the shape's latent becomes `latent`."""
        return (self._evaluate_points(latent) - self._rest_points).cpu().double().numpy()

    def _fit_midsurfaces(self, offsets: Tensor, medial_offsets: Tensor, carried_mask: BoolArray) -> Tensor:
        """Fit a polynomial to the (n, 3) `medial_offsets` of each plate, and evaluate it at the (k, n, 3) `offsets`.

        A plate thickens about this surface. About its primitive's, any curve that the primitive misses would grow too.
        """
        result = torch.zeros_like(offsets)
        is_plate = self._slots.is_plate & ~self._slots.is_stretched[:, 1] & offsets.new_tensor(~carried_mask).bool()
        for slot_index in self._slot_indices[is_plate].unique():
            indices = torch.nonzero(self._slot_indices == slot_index)[:, 0]
            u, _, w = (offsets[:, indices] / self._primitives.half_size[indices]).clamp(-1.2, 1.2).unbind(-1)
            basis = torch.stack([u**0, w, w**2, w**3, w**4, u**2, u**2 * w, u**4], dim=-1)
            fitted_basis = basis[0] * is_plate[indices, None]
            gram = fitted_basis.T @ fitted_basis + _MIDSURFACE_RIDGE * torch.eye(basis.shape[-1], device=basis.device)
            result[:, indices, 1] = basis @ torch.linalg.solve(gram, fitted_basis.T @ medial_offsets[indices, 1])
        return result

    @cached_property
    def _chords(self) -> Tensor:
        """(2, n, 3) the ends of each sample's primitive, in the unposed frame."""
        half_lengths = torch.stack([-self._primitives["half_w"], self._primitives["half_w"]])
        ends = self._primitives.bend_points(stack_coordinates(0 * half_lengths, 0 * half_lengths, half_lengths))
        return transform_vectors(self._unfold_matrices, ends - ends.mean(0) + self._primitives.center)

    @cache_last_call  # The lattice and its refinement evaluate the same latent.
    def _evaluate_points(self, latent: Tensor) -> Tensor:
        """Change each primitive within the source's cages, then carry its centerline to the new cages."""
        latents = torch.stack([latent, *self._latent_layout.replace_cages(latent, self._latent).expand(2, -1)])
        attached_indices = self._attached_members.latent_indices
        latents[2, attached_indices] = self._latent[attached_indices]
        layouts, decoded = self._latent_layout.decode_latent(latents)
        slot_primitives, bound_primitives = (PrimitiveSet(values, decoded.is_plate) for values in decoded.values[1:])
        primitives = bound_primitives.select_slots(self._slot_indices)
        offsets = self._map_offsets(primitives)
        local = primitives.bend_points(offsets + self._excess) + self._copy_offsets

        rigid_offsets = (offsets - self._offsets * self._is_carried) * self._is_section_axis
        centerline = transform_vectors(self._unfold_matrices, local - rigid_offsets)
        section = transform_vectors(self._unfold_matrices, offsets * (self._is_section_axis * (1 - self._is_carried)))
        if self._attached_members.has_changed(self._slot_primitives, slot_primitives):
            centerline = centerline + self._attached_members.compute_displacements(
                centerline, self._chords, self._slots, self.layout, self._slot_primitives, slot_primitives
            )
        layout, cage_types = replace(layouts, values=layouts.values[0]), self._slots.cage_type
        centerline = layout.apply_cages(self.layout.invert_cages(centerline, cage_types), cage_types)
        return layout.apply_posture(centerline + section, cage_types)

    def _map_offsets(self, new: PrimitiveSet) -> Tensor:
        """Map the offsets from the source's primitives to the same normalized coordinates in `new`."""
        old = self._primitives
        u, v, w = self._offsets.unbind(-1)
        half_u, half_v = old.compute_section_half_sizes(w)
        u, v, w = u / half_u, v / half_v, w / old["half_w"]
        dome_offset = (new.compute_dome_height(u, w) - old.compute_dome_height(u, w)) * (v + 1).clamp(0, 2) / 2
        half_u, half_v = new.compute_section_half_sizes(w * new["half_w"])
        return stack_coordinates(u * half_u, v * half_v + dome_offset, w * new["half_w"])
