"""The first-order effect of each latent coordinate on each slot, in features that mean the same in every category."""

from typing import NamedTuple

import torch
from torch import Tensor

from ladis_core.autoencoder.cages.parameters import LINEAR_PARAMETERS
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.slot_table import get_slot_table
from ladis_core.categories.schema import Category
from ladis_core.joint_space.member_experts import FORM_FIELDS
from ladis_core.training.coordinate_tags import compute_active_mean

EXTENT_FEATURES = ("x extent", "y extent", "z extent")  # logarithms
GEOMETRIC_FEATURES = (*EXTENT_FEATURES, "lateral position")
FEATURE_NAMES = (*GEOMETRIC_FEATURES, *FORM_FIELDS, *LINEAR_PARAMETERS)  # The last two groups are coordinates.

_POSITION_SCALE = 4  # A move by a quarter of the longest side counts as much as a change of 1 in a log extent.
_FINITE_DIFFERENCE_STEP = 0.01
_MIN_DISPLACEMENT = 1e-5  # of a slot that a finite difference step moves


class SlotEffects(NamedTuple):
    """The slots of one category, linearized at the mean of its latents."""

    jacobian: Tensor  # (slot_count, len(FEATURE_NAMES), latent_size), 0 for a coordinate that no edit can change
    log_extents: Tensor  # (slot_count, 3) along x, y and z
    frequencies: Tensor  # (slot_count,) the fraction of the shapes that have each slot

    @classmethod
    def from_latents(cls, category: Category, latents: Tensor) -> "SlotEffects":
        """Differentiate the features of the slots at the mean of the (n, latent_size) `latents`."""
        layout = get_latent_layout(category)
        mean = compute_active_mean(category, latents, latents)
        steps = _FINITE_DIFFERENCE_STEP * torch.eye(layout.size)
        points = _decode_face_centers(category, torch.cat([mean[None], mean + steps]))
        geometry = _measure_geometry(category, points)
        jacobian = torch.zeros(len(category.slots), len(FEATURE_NAMES), layout.size)
        differences = ((geometry[1:] - geometry[0]) / _FINITE_DIFFERENCE_STEP).nan_to_num()
        jacobian[:, : len(GEOMETRIC_FEATURES)] = differences.permute(1, 2, 0)

        is_moved = (points[1:] - points[0]).abs().amax((-1, -2)) > _MIN_DISPLACEMENT
        for name, index in layout.parameter_indices.items():
            if name in LINEAR_PARAMETERS:
                is_in_cage = torch.tensor([name.startswith(slot.cage.type.name.lower()) for slot in category.slots])
                jacobian[:, FEATURE_NAMES.index(name), index] = is_in_cage & is_moved[index]
        for index, name in list(enumerate(layout.names))[len(layout.parameter_indices) :]:
            _, slot_name, field = name.split(".")
            if field in FORM_FIELDS:
                jacobian[category.slot_indices[slot_name], FEATURE_NAMES.index(field), index] = 1
        return cls(
            jacobian * layout.compute_editable_mask(latents).any(0),
            geometry[0, :, : len(EXTENT_FEATURES)],
            layout.decode_latent(latents)[1]["presence"].mean(0),
        )


def _decode_face_centers(category: Category, latents: Tensor) -> Tensor:
    """Return the (n, slot_count, 3, 6) centers of the faces of the posed primitives of (n, latent_size) `latents`."""
    slots = get_slot_table(category, latents.device)
    cages, primitives = get_latent_layout(category).decode_latent(latents)
    return torch.stack(
        [
            cages.apply_posture(slots.permute_axes(primitives.evaluate_point(*direction)), slots.cage_type)
            for direction in torch.cat([torch.eye(3), -torch.eye(3)])
        ],
        dim=-1,
    )


def _measure_geometry(category: Category, face_centers: Tensor) -> Tensor:
    """Return the (n, slot_count, len(GEOMETRIC_FEATURES)) features of the result of `_decode_face_centers`."""
    log_extents = (face_centers[..., :3] - face_centers[..., 3:]).norm(dim=-2).log()
    lateral_positions = face_centers[..., 0, :].mean(-1, keepdim=True)
    slots = get_slot_table(category, face_centers.device)
    return torch.cat([slots.permute_axes(log_extents), _POSITION_SCALE * lateral_positions], dim=-1)
