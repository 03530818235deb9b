"""Convert between the amount that a member clause states and the value of an attribute, in both directions."""

import numpy as np

from ladis_core.editing.shape_context import ShapeContext
from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_interpretation import ADJECTIVES
from ladis_core.language.notes.clauses import MemberConstraint
from ladis_core.measurement.unit_scale import UnitScale
from ladis_core.transfer.members.attributes import MemberOperator

# What a request without a figure does.
PLAIN_SECTION_RATIO, PLAIN_SIZE_RATIO, PLAIN_LENGTH_RATIO = 1.35, 1.25, 1.15
PLAIN_DISTANCE = 0.04  # as a fraction of the longest side
PLAIN_SAGITTA = 0.06  # as a fraction of the member's length
PLAIN_TAPER, MAX_TAPER = 0.35, 0.85
MIN_MEASURABLE_SIZE = 2e-4


def compute_target(
    operator: MemberOperator, clause: MemberClause, unit_scale: UnitScale, strength: float, context: ShapeContext
) -> float:
    """Return the value that `clause` asks of `operator`'s attribute, in its canonical units."""
    assert clause.proxy_clause
    strength *= clause.proxy_clause.strength
    before, quantity, attribute = operator.measure_value(), clause.proxy_clause.quantity, operator.attribute
    is_size = attribute not in ("position", "curve", "taper", "roundness")
    if is_size and before < MIN_MEASURABLE_SIZE:
        raise LadisError(f'"{clause.text}" cannot be done, because that member is a single sheet with no {attribute}.')
    if not quantity:
        return _compute_plain_target(operator, before, clause.proxy_clause.sign * clause.proxy_clause.amount * strength)
    is_fraction = attribute in ("taper", "roundness")
    if quantity.unit == "ratio":
        if is_fraction:  # "20% rounder" adds 20 points.
            return float(np.clip(before + strength * (quantity.value - 1), 0, MAX_TAPER if attribute == "taper" else 1))
        if attribute == "curve" and before < 0.01 * operator.shape.length:
            return _compute_plain_target(operator, before, strength * np.log2(quantity.value))
        return before * quantity.value**strength
    if quantity.unit != "metres" or is_fraction:
        example = "20%" if is_fraction else "20% or 2 cm"
        raise LadisError(f'"{clause.text}" gives {attribute} in the wrong kind of unit. Use one such as {example}.')
    value = quantity.value and unit_scale.from_meters(quantity.value)
    if isinstance(clause, MemberConstraint):
        value += clause.offset
    if isinstance(clause, MemberConstraint) and clause.reference:
        if clause.reference not in context.dimensions:
            raise LadisError(f'"{clause.text}" needs {unit_scale.category.dimensions[clause.reference].requirement}.')
        value += clause.factor * context.dimensions[clause.reference]
    change = value if quantity.relation == "by" else value - before
    change = {"at most": min(change, 0), "at least": max(change, 0)}.get(quantity.relation, change)
    if is_size and before + strength * change <= 0:
        raise LadisError(f'"{clause.text}" would leave nothing: it is {format_values(operator, unit_scale, before)}.')
    return before + strength * change


def format_values(operator: MemberOperator, unit_scale: UnitScale, *values: float) -> str:
    """Describe one value of the attribute, or a change between two: "20 to 30 mm thick"."""
    attribute = operator.attribute
    if attribute in ("taper", "roundness"):
        return " to ".join(f"{100 * value:z.0f}" for value in values) + f"% {ADJECTIVES[attribute][2]}"
    if attribute == "curve":
        return f"curved by {unit_scale.format_lengths(*values)}"
    if attribute != "position":
        return f"{unit_scale.format_lengths(*values)} {ADJECTIVES[attribute][2]}"
    if operator.direction[2]:
        return f"center {unit_scale.format_lengths(*values)} from the floor"
    return f"moved {unit_scale.format_lengths(abs(values[-1] - operator.measure_value()))}"


def format_change(operator: MemberOperator, unit_scale: UnitScale, before: float, change: float) -> str:
    """Describe a change as an amount that a prompt could state, rounded toward zero: "35% (12 mm)"."""
    if operator.attribute in ("taper", "roundness"):
        return f"{int(100 * abs(change))}%"
    if unit_scale.has_physical_units and abs(change) * unit_scale.size > 0.02:
        change = int(1000 * change * unit_scale.size) / 1000 / unit_scale.size
    distance = unit_scale.format_lengths(abs(change))
    return (
        distance if operator.attribute in ("position", "curve") else f"{int(100 * abs(change) / before)}% ({distance})"
    )


def _compute_plain_target(operator: MemberOperator, before: float, amount: float) -> float:
    """`amount` is signed, and is 1 for a request with no adverb."""
    match operator.attribute:
        case "position":
            return before + amount * PLAIN_DISTANCE
        case "curve" if amount > 0:
            return before + amount * PLAIN_SAGITTA * operator.shape.length
        case "taper" if amount > 0:
            return max(before, min(before + amount * PLAIN_TAPER, MAX_TAPER))
        case "roundness" if amount > 0:
            return before + min(amount, 1) * (1 - before)
        case "curve" if before < 0.004 * operator.shape.length:
            return before
        case "curve" | "taper" | "roundness":
            return before * max(1 + amount, 0)
    if operator.scaled_axes == [0]:
        return before * PLAIN_LENGTH_RATIO**amount
    is_section = operator.attribute == "thickness" or operator.shape.is_bar
    return before * (PLAIN_SECTION_RATIO if is_section else PLAIN_SIZE_RATIO) ** amount
