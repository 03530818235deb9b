"""The dimensions of mirrored vertical members, such as the legs of any category."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ladis_core.categories.dimension import Dimension, DimensionKind
from ladis_core.geometry.sample_regions import DeformedSamples, SampleRegion, Z
from ladis_core.geometry.shaft_probes import ShaftFit, fit_shafts


@dataclass(frozen=True)
class ShaftGroup:
    """The shafts of `slots`. A shape that has none of them is measured on `fallback_slot`, if one is given."""

    slots: tuple[str, ...]
    fallback_slot: str | None = None

    def build_dimensions(
        self, noun: str, measure_length: Callable[[DeformedSamples], float], is_derived: bool = False
    ) -> dict[str, Dimension]:
        """Build the dimensions "<noun> thickness", "<noun> length" and so on.

        Args:
            noun: Singular name of the members, such as "front leg".
            measure_length: Operator for their length, which depends on what they support.
            is_derived: Whether the dimensions are reported only when requested.
        """
        fit = partial(self._fit_shafts, measure_length)
        fit_mirrored = partial(ShaftGroup(self.slots)._fit_shafts, measure_length)  # A column has no splay or stance.
        rows: dict[str, tuple[DimensionKind, str, Callable[[DeformedSamples], float]]] = {
            "thickness": ("size", "s {} thick", lambda shape: fit(shape).thickness),
            "length": ("size", "s {} long", measure_length),
            "curve": ("offset", " curve {}", self._measure_curve),
            "splay": ("angle", " splay {}", lambda shape: fit_mirrored(shape).splay),
            "roundness": ("fraction", "s {} round", self._measure_roundness),
            "taper": ("fraction", " taper {}", lambda shape: fit(shape).taper),
            "stance": ("size", "s {} apart", lambda shape: fit_mirrored(shape).stance),
        }
        return {
            f"{noun} {attribute}": Dimension(kind, noun + template, operator, f"{noun}s", is_derived)
            for attribute, (kind, template, operator) in rows.items()
        }

    def measure_top_height(self, shape: DeformedSamples) -> float:
        """Measure the height of the shafts' upper ends above the floor."""
        return shape.select_slots(*self.slots).measure_support((0, 0, 1)) - shape.floor_height

    def _select_slots(self, shape: DeformedSamples) -> tuple[str, ...]:
        if slots := tuple(slot for slot in self.slots if shape.has_slots(slot)):
            return slots
        return (self.fallback_slot,) if self.fallback_slot else self.slots

    def _fit_shafts(self, measure_length: Callable[[DeformedSamples], float], shape: DeformedSamples) -> ShaftFit:
        return fit_shafts(shape, self._select_slots(shape), measure_length)

    def _measure_roundness(self, shape: DeformedSamples) -> float:
        return _select_sides(shape, *self._select_slots(shape)).measure_roundness()

    def _measure_curve(self, shape: DeformedSamples) -> float:
        """Average the sagitta of the centerline over the slots that `shape` has."""
        slots = [slot for slot in self.slots if shape.has_slots(slot)] or self.slots
        return float(np.mean([np.hypot(*_select_sides(shape, slot).fit_centerline()[2]) for slot in slots]))


def _select_sides(shape: DeformedSamples, *slots: str) -> SampleRegion:
    """Select the lateral faces, below the joints at the top."""
    shafts = shape.select_slots(*slots)
    shafts = shafts.prefer_samples(shafts.normalize_coordinates(Z) < 0.7)
    return shafts.prefer_samples(np.abs(shafts.rest_normals[:, Z]) < 0.75)
