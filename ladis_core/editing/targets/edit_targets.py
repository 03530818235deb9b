"""Convert each clause of a prompt to an amount of search, and a quantified clause also to a target value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ladis_core.categories.dimension import NOTICEABLE_CHANGE, DimensionValues
from ladis_core.errors import LadisError
from ladis_core.language import Clause
from ladis_core.language.notes.clauses import Constraint
from ladis_core.language.parts.interpretation import FLOOR_REFERENCE, get_height_reference
from ladis_core.measurement.unit_scale import UnitScale

INITIAL_AMOUNT = 0.5  # from which the solver approaches a target value
MAX_RESIDUAL = 2  # of a target value that is met, in tolerances
LENGTH_TOLERANCE = 0.0005  # meters
ANGLE_TOLERANCE = 0.2  # degrees
DEFAULT_TOLERANCE = 0.001  # of a fraction, or of a length in unknown units
TOLERANCES_PER_CHANGE = 40  # a small change has a proportionally small tolerance
LIMIT_TOLERANCE_COUNT = 3  # in one noticeable change, for a request such as "straight legs"
MIN_LIMIT_FRACTION = 0.2  # of the distance to a limit; a request that covers less is not met
MIN_RATIO_BASE = 3  # in noticeable changes; a percentage of a smaller angle, offset or fraction is not a target value
RATIO_AMOUNT_OFFSET = 0.4  # the amount of such a percentage is |log2(ratio)| plus this
INCREMENT_TOLERANCES = {"metres": 0.01, "degrees": 1.0}  # between the two figures of "by 5 cm to 60 cm"

_UNIT_BY_KIND = {"size": "metres", "offset": "metres", "angle": "degrees", "fraction": "ratio"}
_EXAMPLE_BY_UNIT = {"metres": "5 cm", "degrees": "10 degrees", "ratio": "20%"}


@dataclass(frozen=True)
class EditTarget:
    """What one clause requires of the edited shape.

    Attributes:
        clause: The parsed clause.
        dimension: The name of the dimension that must change, or None for a style.
        amount: The length of the search, where 1 is an unmodified request such as "thinner legs". With a
            `target_value` it is only the initial estimate.
        target_value: The required value of `dimension`, in canonical units.
        tolerance: The unit in which the distance from `target_value` is measured.
        reference: The dimension that a relation compares with, if there is one.
        reference_value: Its value on the source, for which `target_value` holds.
        reference_slope: The change of the required value for a unit change of `reference`.
    """

    clause: Clause
    dimension: str | None
    amount: float
    target_value: float | None = None
    tolerance: float = 0.0
    reference: str = ""
    reference_value: float = 0.0
    reference_slope: float = 0.0

    def measure_residual(self, dimensions: Mapping[str, float]) -> float:
        """Return the signed error of `dimensions` in tolerances. It is 0 from one tolerance inside a bound onward."""
        assert self.dimension and self.target_value is not None
        value = dimensions[self.dimension]
        if self.reference:
            value -= self.reference_slope * (dimensions[self.reference] - self.reference_value)
        residual = (value - self.target_value) / self.tolerance
        relation = self.clause.quantity and self.clause.quantity.relation
        if relation == "at most":
            return max(residual + 1, 0)
        if relation == "at least":
            return min(residual - 1, 0)
        return residual

    def measure_progress(self, before: Mapping[str, float], after: Mapping[str, float]) -> float:
        """Return the fraction of the way to the target value that `after` covers. It is 1 if `after` is near it."""
        residual = self.measure_residual(after)
        return (
            1.0 if abs(residual) < LIMIT_TOLERANCE_COUNT else 1 - residual / (self.measure_residual(before) or residual)
        )

    def is_met(self, before: DimensionValues, after: Mapping[str, float]) -> bool:
        """Return whether `after` reaches the target value or, without one, differs noticeably from `before`."""

        def compute_change(name: str) -> float:
            return before.definitions[name].compute_change(before[name], after[name])

        min_change = min(self.amount, 1.0)
        if self.dimension is None:
            return any(abs(compute_change(name)) > min_change for name in before)
        if self.target_value is None:
            return self.clause.sign * compute_change(self.dimension) > min_change
        if self.clause.is_limit:  # A shape may be able only to approach it.
            distances = [abs(self.measure_residual(values)) / LIMIT_TOLERANCE_COUNT for values in (before, after)]
            min_progress = max(min_change, MIN_LIMIT_FRACTION * distances[0])
            return distances[1] < min_change or distances[0] - distances[1] > min_progress
        return abs(self.measure_residual(after)) < MAX_RESIDUAL


def create_edit_target(
    clause: Clause, dimensions: DimensionValues, unit_scale: UnitScale, strength: float
) -> EditTarget:
    """Create the target of `clause` for a shape with these `dimensions`. `strength` scales the requested change.

    Raises:
        LadisError: If the clause's quantity does not apply to its attribute, or would make a size non-positive.
    """
    quantity = clause.quantity
    if clause.attribute not in dimensions.definitions:
        if quantity or clause.is_hold:
            example = f"20% taller {unit_scale.category.noun}"
            raise LadisError(f'"{clause.text}" puts a figure on a style. Name a dimension, as in "{example}".')
        return EditTarget(clause, None, clause.amount * strength)

    name = select_dimension(clause, dimensions, unit_scale)
    source_value = dimensions[name]
    definition = dimensions.definitions[name]
    if clause.is_hold:
        return EditTarget(clause, name, 0.0, source_value, _compute_max_tolerance(definition.kind, unit_scale))
    if clause.is_limit:  # The minimum is 0, and only a fraction has a maximum.
        progress = min(strength, 1.0)
        target_value = source_value + progress * (max(clause.sign, 0) - source_value)
        tolerance = NOTICEABLE_CHANGE[definition.kind] / LIMIT_TOLERANCE_COUNT
        return EditTarget(clause, name, progress, target_value, tolerance)
    if not quantity:
        return EditTarget(clause, name, clause.amount * strength)

    if quantity.unit == "ratio":
        # "20% rounder" defines no value for a dimension that starts near zero, so it only sets the amount.
        if definition.kind != "size" and definition.compute_change(0, source_value) < MIN_RATIO_BASE:
            return EditTarget(clause, name, (abs(np.log2(quantity.value)) + RATIO_AMOUNT_OFFSET) * strength)
        target_value = source_value * quantity.value**strength
        tolerance = abs(target_value - source_value) / TOLERANCES_PER_CHANGE
        return EditTarget(clause, name, INITIAL_AMOUNT, target_value, tolerance)
    return _create_absolute_target(clause, name, dimensions, unit_scale, strength)


def _create_absolute_target(
    clause: Clause, name: str, dimensions: DimensionValues, unit_scale: UnitScale, strength: float
) -> EditTarget:
    """Create the target of a `clause` that states a length or an angle for the dimension `name`, or a relation."""
    quantity, source_value, definition = clause.quantity, dimensions[name], dimensions.definitions[name]
    assert quantity
    if quantity.unit != (expected_unit := _UNIT_BY_KIND[definition.kind]):
        example = _EXAMPLE_BY_UNIT[expected_unit]
        raise LadisError(f'"{clause.text}" gives {name} in the wrong kind of unit. Use one such as {example}.')
    reference = clause.reference if isinstance(clause, Constraint) else ""
    is_ratio = isinstance(clause, Constraint) and not quantity.value  # It needs no unit.
    value = unit_scale.from_meters(quantity.value) if quantity.unit == "metres" and not is_ratio else quantity.value
    if isinstance(clause, Constraint):
        value += clause.offset + (clause.factor * dimensions[reference] if reference else 0)
    if definition.accepts_obtuse_angle and quantity.relation != "by" and value >= 90:
        value -= 90  # Furniture makers measure this angle from the horizontal.
    _validate_increment(clause, name, source_value, value, unit_scale)
    target_value = source_value + strength * (value if quantity.relation == "by" else value - source_value)
    if definition.kind == "size" and target_value <= 0:
        raise LadisError(
            f'"{clause.text}" would leave nothing: this {unit_scale.category.noun} has its '
            f"{unit_scale.format_dimension(name, source_value)}."
        )
    max_tolerance = _compute_max_tolerance(definition.kind, unit_scale)
    tolerance = min(max_tolerance, max(abs(target_value - source_value) / TOLERANCES_PER_CHANGE, max_tolerance / 10))
    target = EditTarget(clause, name, INITIAL_AMOUNT * abs(clause.sign), target_value, tolerance)
    if isinstance(clause, Constraint) and reference:
        slope = strength * clause.factor
        return replace(target, reference=reference, reference_value=dimensions[reference], reference_slope=slope)
    return target


def select_dimension(clause: Clause, dimensions: DimensionValues, unit_scale: UnitScale) -> str:
    """Return the name of the dimension that `clause` refers to.

    An absolute height may be measured from the floor. Unless the clause states its reference, the dimension whose
    current value is nearer to the quantity is selected.
    """
    if isinstance(clause, Constraint):
        return clause.dimension
    name = clause.attribute
    quantity = clause.quantity
    floor_name = dimensions.definitions[name].floor_dimension
    if not floor_name or not quantity or quantity.relation == "by":
        return name
    if reference := get_height_reference(unit_scale.category, clause):
        return floor_name if reference == FLOOR_REFERENCE else name
    return min(name, floor_name, key=lambda candidate: abs(dimensions[candidate] * unit_scale.size - quantity.value))


def _validate_increment(
    clause: Clause, name: str, source_value: float, target_value: float, unit_scale: UnitScale
) -> None:
    """Raise LadisError if `clause` also states an increment, which differs from the distance to `target_value`."""
    quantity = clause.quantity
    if not quantity or not (increment := quantity.increment):
        return
    source, target = (unit_scale.to_physical_units(name, value) for value in (source_value, target_value))
    expected_change = abs(source) * (increment.value - 1) if increment.unit == "ratio" else increment.value
    error = abs(abs(target - source) - expected_change)
    if increment.unit not in ("ratio", quantity.unit) or error > INCREMENT_TOLERANCES[quantity.unit]:
        raise LadisError(
            f'"{clause.text}" has figures that do not add up: this {unit_scale.category.noun} has its '
            f"{unit_scale.format_dimension(name, source_value)}. Give either the change or the target."
        )


def _compute_max_tolerance(kind: str, unit_scale: UnitScale) -> float:
    if _UNIT_BY_KIND[kind] == "metres" and unit_scale.has_physical_units:
        return LENGTH_TOLERANCE / unit_scale.size
    return ANGLE_TOLERANCE if kind == "angle" else DEFAULT_TOLERANCE
