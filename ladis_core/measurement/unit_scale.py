"""Converts normalized lengths to physical units, and formats dimensions as report lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.geometry.units import UNIT_NAMES

_MIN_REPORTED_CHANGE = 1.5  # in multiples of `NOTICEABLE_CHANGE`
_MIN_ROUNDED_LENGTH = 0.02  # meters; shorter lengths are reported to 0.1 mm
_ZERO_TOLERANCE = 1e-4  # of a normalized length, so that round-off is not shown as "2.782e-06 units"


@dataclass(frozen=True)
class UnitScale:
    """The physical scale of one shape."""

    category: Category
    size: float  # the longest side: in meters if `has_physical_units`, and otherwise in mesh units
    has_physical_units: bool = True
    inferred_unit: str | None = None  # a key of `UNIT_NAMES` that the report states

    def from_meters(self, meters: float) -> float:
        """Convert `meters` to a fraction of the longest side, raising LadisError if the unit is unknown."""
        if not self.has_physical_units:
            raise LadisError(self._format_unknown_unit_message())
        return meters / self.size

    def to_physical_units(self, name: str, value: float) -> float:
        """Scale `value` by `size` if the dimension `name` is a length. Angles and fractions are unchanged."""
        return value * self.size if self.category.dimensions[name].kind in ("size", "offset") else value

    def format_dimension(self, name: str, *values: float) -> str:
        """Format normalized `values` of the dimension `name`, as in "legs 42 to 33 mm thick"."""
        dimension = self.category.dimensions[name]
        if dimension.kind == "angle":
            figures = _join_figures(values, 1, "z.1f") + "°"
        elif dimension.kind == "fraction":
            figures = _join_figures(values, 100, "z.0f") + "%"
        else:
            figures = self.format_lengths(*values)
        return dimension.report_template.format(figures)

    def format_lengths(self, *lengths: float) -> str:
        """Format one normalized length, or a change between two, as in "42 to 33 mm"."""
        physical_lengths = [length * self.size for length in lengths]
        if not self.has_physical_units:
            visible_lengths = [length * self.size * (abs(length) > _ZERO_TOLERANCE) for length in lengths]
            return _join_figures(visible_lengths, 1, "z.4g") + " units"
        is_short = max(map(abs, physical_lengths)) < _MIN_ROUNDED_LENGTH
        return _join_figures(physical_lengths, 1000, "z.1f" if is_short else "z.0f") + " mm"

    def build_report(
        self, before: Mapping[str, float], after: Mapping[str, float], requested_names: Sequence[str]
    ) -> list[str]:
        """Return a line for each requested dimension, then for each other dimension that changed noticeably.

        Args:
            before: The normalized dimensions of the source.
            after: The normalized dimensions of the result.
            requested_names: The dimensions that the prompt names.
        """
        changed_names = [
            name
            for name, dimension in self.category.dimensions.items()
            if dimension.kind in ("size", "angle") or not requested_names
            if not dimension.is_derived and name in before
            if abs(dimension.compute_change(before[name], after[name])) > _MIN_REPORTED_CHANGE
        ]
        names = dict.fromkeys([*requested_names, *changed_names])
        return [self.format_dimension(name, before[name], after[name]) for name in names] + self.format_unit_notes()

    def format_unit_notes(self) -> list[str]:
        """Return the lines that end a report if the unit of length was inferred or is unknown."""
        lines = []
        if self.inferred_unit:
            unit_name = UNIT_NAMES[self.inferred_unit]
            lines.append(f"mesh units taken as {unit_name}, from the {self.category.noun}'s dimensions")
        if not self.has_physical_units:
            lines.append(self._format_unknown_unit_message())
        return lines

    def _format_unknown_unit_message(self) -> str:
        return (
            f"This {self.category.noun} is {self.size:.4g} units across, and its dimensions do not identify one unit "
            f"of length. Set `units` ({', '.join(UNIT_NAMES)}), or set `true_size` to one real dimension, "
            f'such as "{self.category.format_dimension_name(self.category.size_dimensions[0])} 45 cm".'
        )


def _join_figures(values: Sequence[float], factor: int, format_spec: str) -> str:
    return " to ".join(format(factor * value, format_spec) for value in values)
