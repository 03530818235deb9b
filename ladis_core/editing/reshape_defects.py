"""Run every check for damage and side effects on a reshaping, or on a fraction of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.editing.side_effects import find_side_effect
from ladis_core.editing.targets.edit_targets import EditTarget

FIXED_REGION_TOLERANCE = 3.0  # scales the limits on side effects, since a lock or a kept part makes its neighbors lean
MAX_FLOOR_DEPTH = 0.005  # relative to the longest side
BISECTION_COUNT = 4
SAFETY_FACTOR = 0.9  # A new search does not end exactly on the interpolated mesh.


@dataclass(frozen=True, eq=False)
class DefectFinder:
    """Describes defects as verb phrases, such as "open a joint at the arm"."""

    context: ShapeContext
    targets: Sequence[EditTarget]
    latent: Tensor  # (latent_size,) at the last step
    displacements: FloatArray  # (n, 3) at the last step, in the canonical frame
    has_fixed_region: bool  # a lock or a kept part

    @cached_property
    def defect(self) -> str | None:
        """What breaks at the last step, or None."""
        return self.find_defect(1.0)

    def find_defect(self, fraction: float) -> str | None:
        """Describe what breaks at `fraction` of the displacements, or return None."""
        if damage := self.find_damage(fraction):
            return damage
        side_effect = self.find_side_effect(fraction, FIXED_REGION_TOLERANCE if self.has_fixed_region else 1.0)
        return side_effect and f"also {side_effect}, which was not requested"

    def find_damage(self, fraction: float = 1.0) -> str | None:
        """Describe a fold, a crease, a gap or a sunken foot at `fraction` of the displacements, or return None."""
        encoding, joint_inspector = self.context.encoding, self.context.joint_inspector
        vertices = encoding.vertices + fraction * self.displacements
        damage = self.context.surface_inspector.find_fold_or_crease(vertices)
        if not encoding.is_dense_proxy:
            depth = -vertices[:, 2].take(encoding.used_vertex_indices).min()
            if depth > MAX_FLOOR_DEPTH and not self.has_fixed_region:  # A locked region may hold the shape lower.
                return "push a foot through the floor"
            damage = damage or joint_inspector.find_open_joint(vertices)
            if self._is_overall_resize and not self.has_fixed_region:
                damage = damage or joint_inspector.find_widened_seam(vertices)
        return damage

    def find_side_effect(self, fraction: float = 1.0, tolerance: float = 1.0) -> str | None:
        """Describe an unrequested change at `fraction` of the displacements. `tolerance` scales the limits."""
        encoding, parts = self.context.encoding, {target.clause.part for target in self.targets}
        vertices = encoding.vertices + fraction * self.displacements
        return find_side_effect(encoding, vertices, encoding.latent.lerp(self.latent, fraction), parts, tolerance)

    def find_largest_fraction(self) -> float:
        """Bisect for the largest fraction of the displacements that has no defect, less a safety margin."""
        fraction = 0.0
        for level in range(1, BISECTION_COUNT + 1):
            if not self.find_defect(fraction + 0.5**level):
                fraction += 0.5**level
        return SAFETY_FACTOR * fraction

    @property
    def _is_overall_resize(self) -> bool:
        category_name = self.context.encoding.category.name
        return all(target.dimension and target.clause.part == category_name for target in self.targets)
