"""Units of length."""

from typing import NamedTuple

METERS_PER_UNIT = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
UNIT_NAMES = {"mm": "millimetres", "cm": "centimetres", "m": "metres", "in": "inches", "ft": "feet"}


class Scale(NamedTuple):
    """The physical length of one mesh unit."""

    metres_per_unit: float | None = None  # None if unknown
    inferred_unit: str | None = None  # a key of METERS_PER_UNIT, or None if the scale is explicit or unknown
