"""A category's slots as tensors, so that all primitives are processed in one batch."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.primitives import DEFAULTS, FIELDS
from ladis_core.categories.schema import CageType, Category, PrincipalAxis, Repetition, Slot


class SlotTable(NamedTuple):
    """Each column has one row for each slot."""

    part_index: Tensor
    cage_type: Tensor
    axis_permutation: Tensor  # (3,) swaps x, y, z with u, v, w, in either direction
    is_stretched: Tensor  # (3,) over u, v, w
    is_anchored: Tensor  # (3,) over u, v, w
    is_mirrored: Tensor
    is_radial: Tensor
    is_plate: Tensor
    is_free: Tensor  # (field_count,)
    defaults: Tensor  # (field_count,)

    def select_rows(self, slot_indices: Tensor) -> "SlotTable":
        """Return the table with one row for each of `slot_indices`."""
        return SlotTable(*(column[slot_indices] for column in self))

    def permute_axes(self, vectors: Tensor) -> Tensor:
        """Convert (..., row_count, 3) `vectors` between xyz and each row's uvw."""
        return vectors.gather(-1, self.axis_permutation.expand(vectors.shape))


@cache
def get_slot_table(category: Category, device: torch.device) -> SlotTable:
    """Return the cached table of `category.slots` on `device`."""
    slots = category.slots
    columns = (
        category.slot_part_indices,
        [int(slot.cage.type) for slot in slots],
        [slot.principal_axis.value for slot in slots],
        [[axis in slot.stretch_axes for axis in "uvw"] for slot in slots],
        [[axis in slot.anchor_axes for axis in "uvw"] for slot in slots],
        [slot.repetition == Repetition.MIRROR for slot in slots],
        [slot.repetition == Repetition.RADIAL for slot in slots],
        ["outline" in slot.fields for slot in slots],
        [[field in free_fields for field in FIELDS] for free_fields in map(list_free_fields, slots)],
        [[DEFAULTS.get(field, 0.0) for field in FIELDS] for _ in slots],
    )
    return SlotTable(*(torch.tensor(column, device=device) for column in columns))


def list_free_fields(slot: Slot) -> list[str]:
    """List the primitive fields that the latent stores for `slot`. Symmetry or the schema fixes the others."""
    free_fields = {*FIELDS[:6], *slot.fields, "presence"}
    if slot.repetition == Repetition.ROW:
        free_fields |= {"copies", "row"}
    if slot.repetition != Repetition.MIRROR:  # centered on x = 0
        free_fields.remove("uvw"[slot.principal_axis.value.index(0)])
    is_on_hub = slot.cage.type == CageType.RADIAL and slot.repetition != Repetition.RADIAL
    if is_on_hub and slot.principal_axis == PrincipalAxis.Z:
        free_fields.remove("v")
    return [field for field in FIELDS if field in free_fields]
