"""Rounded, tapered and bent boxes. Each slot has one, in its local axes u, v (across) and w (along)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ladis_core.autoencoder.planar_vectors import stack_coordinates

FIELDS = (
    *("u", "v", "w", "half_u", "half_v", "half_w"),
    *("slant_u", "slant_v", "bow_u", "bow_v"),  # the centerline's slope, and its sag relative to half_w
    "taper",  # the relative growth of the cross-section from the center to the +w end
    "cup",  # the offset in v of the u edges, relative to half_u
    "dome",  # the height of the bulge on the +v face, relative to half_w
    *("section", "outline"),  # corner rounding in the uv and uw planes: 0 is square, 1 is round
    *("copies", "row"),  # a row's count, and the distance from its center to its last copy
    "presence",
    "side",  # the sign of x at the only member of a mirrored slot, or 0 for a pair
)
_COLUMNS = {field: index for index, field in enumerate(FIELDS)}
_MAX_CORNER_INSET = 1 - 0.5**0.5  # relative to the half-size, at full rounding
_MAX_BEND_EXTRAPOLATION = 1.2  # relative to the half-size; beyond it a bend is constant
DEFAULTS = {"section": 0.4, "copies": 1.0}


@dataclass(frozen=True)
class PrimitiveSet:
    """A batch of primitives. `values` is (..., len(FIELDS)), and both fields broadcast against query points."""

    values: Tensor
    is_plate: Tensor  # A plate tapers only in u, and `section` rounds its whole rim.

    def __getitem__(self, field: str) -> Tensor:
        return self.values.select(-1, _COLUMNS[field])

    def select_slots(self, slot_indices: Tensor | int) -> "PrimitiveSet":
        """Return the primitives at `slot_indices`, with each field contiguous in memory."""
        indices = torch.as_tensor(slot_indices, device=self.values.device)
        field_major_values = self.values.movedim(-1, 0).contiguous().index_select(-1, indices.flatten())
        field_major_values = field_major_values.reshape(*field_major_values.shape[:-1], *indices.shape)
        return PrimitiveSet(field_major_values.movedim(0, -1), self.is_plate[slot_indices])

    @property
    def center(self) -> Tensor:
        """(..., 3) centers."""
        return self.values[..., :3]

    @property
    def half_size(self) -> Tensor:
        """(..., 3) half-sizes along u, v and w."""
        return self.values[..., 3:6]

    def compute_section_half_sizes(self, w: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the half-sizes along u and v at the offset `w` from the center."""
        scale = (1 + self["taper"] * (w / self["half_w"]).clamp(-1, 1)).clamp_min(0.1)
        return self["half_u"] * scale, self["half_v"] * torch.where(self.is_plate, 1, scale)

    def compute_dome_height(self, u: Tensor, w: Tensor) -> Tensor:
        """Compute the height of the dome at the coordinates `u` and `w`, which are normalized to [-1, 1]."""
        return self["dome"] * self["half_w"] * (1 - u.abs() ** 3).relu() * (1 - w.abs() ** 3).relu()

    def straighten_points(self, points: Tensor) -> Tensor:
        """Convert (..., 3) `points` to offsets from the center of the unbent primitive."""
        u, v, w = (points - self.center).unbind(-1)
        u = u - self._compute_centerline_offset("u", w)
        return stack_coordinates(u, v - self._compute_centerline_offset("v", w) - self._compute_cup_offset(u), w)

    def bend_points(self, offsets: Tensor) -> Tensor:
        """Invert `straighten_points` for (..., 3) `offsets`."""
        u, v, w = offsets.unbind(-1)
        bent_u = u + self._compute_centerline_offset("u", w)
        bent_v = v + self._compute_centerline_offset("v", w) + self._compute_cup_offset(u)
        return stack_coordinates(bent_u, bent_v, w) + self.center

    def evaluate_point(self, u: Tensor, v: Tensor, w: Tensor) -> Tensor:
        """Map the coordinates `u`, `v` and `w` of the cube [-1, 1]³ to (..., 3) points in the primitive."""
        section_scale = 1 - _MAX_CORNER_INSET * self["section"] * (u * v).abs()
        outline_scale = 1 - _MAX_CORNER_INSET * self["outline"] * (u * w).abs()
        half_u, half_v = self.compute_section_half_sizes(w * self["half_w"])
        u_offset = u * half_u * section_scale * outline_scale
        v_offset = v * half_v * section_scale + (v > 0) * self.compute_dome_height(u, w)
        w_offset = w * self["half_w"] * outline_scale
        return self.bend_points(stack_coordinates(u_offset, v_offset, w_offset))

    def compute_nearest_copy_offset(self, points: Tensor) -> Tensor:
        """Compute the (..., 3) offsets from a row's center to the copy nearest to each of `points`."""
        gap_count = self["copies"].round() - 1
        pitch = 2 * self["row"] / gap_count.clamp_min(1) + 1e-6
        index = ((points[..., 0] - self["u"]) / pitch + gap_count / 2).round().clamp_min(0).minimum(gap_count)
        return stack_coordinates((index - gap_count / 2) * pitch, *index.new_zeros(2))

    def compute_signed_distance(self, points: Tensor) -> Tensor:
        """Compute the signed distances of (..., 3) `points`. They are approximate for a bent or tapered primitive."""
        offsets = self.straighten_points(points - self.compute_nearest_copy_offset(points))
        half_u, half_v = self.compute_section_half_sizes(offsets[..., 2])
        u, v, w = offsets.unbind(-1)
        u_distance = u.abs() - half_u
        v_distance = (v - self.compute_dome_height(u / half_u, w / self["half_w"])).maximum(-v) - half_v
        w_distance = w.abs() - self["half_w"]
        outline_distance = _intersect_rounded(u_distance, w_distance, self["outline"] * half_u.minimum(self["half_w"]))
        side_distance = torch.where(self.is_plate, outline_distance, u_distance)
        section_distance = _intersect_rounded(side_distance, v_distance, self["section"] * half_u.minimum(half_v))
        return section_distance.maximum(outline_distance)

    def _compute_centerline_offset(self, axis: str, w: Tensor) -> Tensor:
        t = (w / self["half_w"]).clamp(-_MAX_BEND_EXTRAPOLATION, _MAX_BEND_EXTRAPOLATION)
        return self[f"slant_{axis}"] * w + self[f"bow_{axis}"] * self["half_w"] * (1 - t * t)

    def _compute_cup_offset(self, u: Tensor) -> Tensor:
        t = (u / self["half_u"]).clamp(-_MAX_BEND_EXTRAPOLATION, _MAX_BEND_EXTRAPOLATION)
        return self["cup"] * self["half_u"] * (t.square() - 1)


def _intersect_rounded(a: Tensor, b: Tensor, radius: Tensor) -> Tensor:
    """Intersect the signed distances `a` and `b`, rounding the edge between them by `radius`."""
    a, b = a + radius, b + radius
    return (a.relu().square() + b.relu().square() + 1e-12).sqrt() + a.maximum(b).clamp_max(0) - radius
