"""The composition of all cages into maps between standard space, the unposed frame and the canonical frame."""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor

from ladis_core.autoencoder.cages import platform, radial, side_panel, support, upright_panel
from ladis_core.autoencoder.cages.parameters import CageParameters, Coordinates
from ladis_core.autoencoder.planar_vectors import stack_coordinates
from ladis_core.autoencoder.slot_table import SlotTable
from ladis_core.categories.schema import CageType

_EXTERIOR_UNIT = 0.25  # the length of one standard unit outside a cage, which is about its length inside
_MIN_HALF_SIZE = 0.01
_SUPPORT, _UPRIGHT_PANEL = int(CageType.SUPPORT), int(CageType.UPRIGHT_PANEL)
_SIDE_PANEL, _RADIAL = int(CageType.SIDE_PANEL), int(CageType.RADIAL)
_FRONT_PANEL = int(CageType.FRONT_PANEL)
_APRON_CAGE_SCALE = 2.0  # The cage is larger than any apron, which therefore scales without distortion.

PanelTransform = Callable[[CageParameters, Tensor, Tensor, Tensor], Coordinates]


class CageLayout(CageParameters):
    """The cages of one shape. Each map takes (..., n, 3) `points` and the (n,) `cage_types` that carry them."""

    def apply_cages(self, points: Tensor, cage_types: Tensor) -> Tensor:
        """Map standard space to the unposed frame. A point outside its cage moves with the nearest wall."""
        x, y, z = points.unbind(-1)
        heights = self._compute_interval_heights(cage_types)
        interior_z = sum((z - index).clamp(0, 1) * height for index, height in enumerate(heights))
        z = interior_z + z - z.clamp(0, len(heights))
        lateral = zip((x, y), self._compute_half_sizes(y, z, cage_types), strict=True)
        return stack_coordinates(
            *(_EXTERIOR_UNIT * t + t.clamp(-1, 1) * (half - _EXTERIOR_UNIT) for t, half in lateral), z
        )

    def invert_cages(self, points: Tensor, cage_types: Tensor) -> Tensor:
        """Map the unposed frame to standard space."""
        x, y, z = points.unbind(-1)
        lateral = zip((x, y), self._compute_half_sizes(y, z, cage_types), strict=True)
        heights = self._compute_interval_heights(cage_types)
        intervals = zip(accumulate(heights, initial=0 * heights[0]), heights, strict=False)
        z = z + sum(((z - bottom) / height).clamp(0, 1) * (1 - height) for bottom, height in intervals)
        return stack_coordinates(
            *(t / _EXTERIOR_UNIT + (t / half).clamp(-1, 1) * (1 - half / _EXTERIOR_UNIT) for t, half in lateral), z
        )

    def apply_posture(self, points: Tensor, cage_types: Tensor) -> Tensor:
        """Map the unposed frame to the canonical frame: bend the panels, offset the hub and tilt the platform."""
        x, y, z = points.unbind(-1)
        transforms = upright_panel.apply_transform, side_panel.apply_transform
        x, y, height = self._transform_panels((x, y, z - self.panel_base), cage_types, *transforms)
        y = y + (cage_types == _RADIAL) * self["radial.hub"]
        return stack_coordinates(*platform.apply_transform(self, x, y, height + self.panel_base, cage_types != _RADIAL))

    def invert_posture(self, points: Tensor, cage_types: Tensor) -> Tensor:
        """Map the canonical frame to the unposed frame."""
        x, y, z = points.unbind(-1)
        x, y, z = platform.invert_transform(self, x, y, z, cage_types != _RADIAL)
        y = y - (cage_types == _RADIAL) * self["radial.hub"]
        transforms = upright_panel.invert_transform, side_panel.invert_transform
        x, y, height = self._transform_panels((x, y, z - self.panel_base), cage_types, *transforms)
        return stack_coordinates(x, y, height + self.panel_base)

    def compute_fold_matrices(self, points: Tensor, slots: SlotTable) -> Tensor:
        """Compute the orthogonal maps onto the one copy that each slot's primitive describes.

        Args:
            points: (..., n, 3) in the unposed frame.
            slots: The row of each point's slot.

        Returns:
            (..., n, 3, 3) matrices from the unposed frame to the primitive's axes u, v and w.
        """
        x, y, _ = points.unbind(-1)
        angle = radial.find_nearest_spoke(self, x, y) * slots.is_radial
        cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(x)
        reflection = torch.where(slots.is_mirrored & (x < 0), -1, 1)
        entries = [cos * reflection, -sin, zero, sin, cos, zero, zero, zero, zero + 1]
        matrices = torch.stack(entries).unflatten(0, (3, 3))
        row_indices = slots.axis_permutation.expand(*x.shape, 3).movedim(-1, 0)[:, None]
        return matrices.gather(0, row_indices.expand(matrices.shape)).movedim((0, 1), (-2, -1))

    def _compute_interval_heights(self, cage_types: Tensor) -> tuple[Tensor, ...]:
        """Compute the heights of the unit intervals of standard z, from the floor upward."""
        contact_height = self["radial.height"].clamp_min(1e-5).minimum(0.7 * self.clearance)
        heights = [contact_height, self.clearance - contact_height]
        if CageType.APRON in self.present_types:
            heights.append(self["support.length"] - self.clearance)
        if CageType.FRAME in self.present_types:  # The panels are beside the platform, and not above it.
            heights.append(self["frame.height"])
            last_height = self["platform.thickness"].where(cage_types != _FRONT_PANEL, self["front_panel.height"])
        else:
            heights.append(self["platform.thickness"])
            last_height = self["side_panel.height"]
        return *heights, torch.where(cage_types == _UPRIGHT_PANEL, self["upright_panel.height"], last_height)

    def _compute_half_sizes(self, y: Tensor, z: Tensor, cage_types: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the half-width and half-depth of each point's cage at its height."""
        width, depth = self["platform.width"], self["platform.depth"]
        stance, spread = self["support.stance"], self["radial.spread"]
        # The columns are in the order of CageType.
        apron_scale = _APRON_CAGE_SCALE * stance
        widths, depths = (
            torch.cat([size * stance, size, panel, size, spread, size * apron_scale, size, size], -1)
            for size, panel in ((width, self.upright_panel_width), (depth, torch.ones_like(depth)))
        )
        widths, depths = widths.index_select(-1, cage_types), depths.index_select(-1, cage_types)
        splay, rake = support.compute_slant_offsets(self, y, z, cage_types == _SUPPORT)
        return (widths + splay).clamp_min(_MIN_HALF_SIZE), (depths + rake).clamp_min(_MIN_HALF_SIZE)

    def _transform_panels(
        self, points: Coordinates, cage_types: Tensor, transform_upright: PanelTransform, transform_side: PanelTransform
    ) -> Coordinates:
        """Apply each panel's transform to its own points, whose heights are relative to `panel_base`."""
        if self.present_types.isdisjoint((CageType.UPRIGHT_PANEL, CageType.SIDE_PANEL)):
            return points
        is_upright, is_side = ((cage_types == panel).to(points[0].dtype) for panel in (_UPRIGHT_PANEL, _SIDE_PANEL))
        alternatives = zip(points, transform_upright(self, *points), transform_side(self, *points), strict=True)
        return tuple(other.lerp(upright, is_upright).lerp(side, is_side) for other, upright, side in alternatives)
