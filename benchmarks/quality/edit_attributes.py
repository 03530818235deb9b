"""Checks of the edit attributes that the referee does not cover."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from verdict import LEAST, LEAST_DEG, MOST, MOST_DEG

from .benchmark_mesh import (
    THICKNESS_MEASURES,
    BenchmarkMesh,
    CheckCase,
    CheckResult,
    EditFunction,
    check_change_magnitude,
    compute_change,
    find_drifted_measures,
    format_comparison,
)


@dataclass(frozen=True)
class ChangeRange:
    """The accepted size of a change, from clearly visible to still plausible.

    Attributes:
        minimum: Smallest accepted change.
        maximum: Largest accepted change.
        is_ratio: Whether the change is the log ratio of the two values. Otherwise it is their difference.
    """

    minimum: float
    maximum: float
    is_ratio: bool = False


SIZE_RANGE = ChangeRange(LEAST, MOST, is_ratio=True)  # The referee's 10% to 75%.
SPAN_RANGE = ChangeRange(np.log(1.05), MOST, is_ratio=True)  # 5% is visible on a length that spans the chair.
ANGLE_RANGE = ChangeRange(LEAST_DEG, MOST_DEG)
SAGITTA_RANGE = ChangeRange(0.01, 0.15)
ROUNDNESS_RANGE = ChangeRange(0.15, 1.5)  # Roundness is 0 for a square and 1 for a circle.
SECTION_ROUNDNESS_RANGE = ChangeRange(0.3, 1.5)  # A cross-section as small as a leg's needs a larger change.
TAPER_RANGE = ChangeRange(np.log(1.15), np.log(3))  # Taper is the log of top thickness over foot thickness.
MIN_CORRECTABLE_DEGREES = 1.5 * LEAST_DEG

Precondition = Callable[[BenchmarkMesh], bool]


@dataclass(frozen=True)
class DirectionCheck:
    """The check of one direction of an attribute.

    Attributes:
        prompt: The request.
        precondition: Whether the request is unambiguous and achievable on a chair.
        zeroed_measure: A measure whose magnitude must shrink. If set, it replaces the attribute's measures.
        allows_creases: Whether the request implies new sharp edges.
    """

    prompt: str
    precondition: Precondition = lambda chair: True
    zeroed_measure: str = ""
    allows_creases: bool = False


@dataclass(frozen=True)
class AttributeCheck:
    """The checks of one attribute. Lists of measure names are space-separated.

    Attributes:
        name: The attribute's label in the report.
        measures: The measures that must all change.
        change_range: The accepted change of each of `measures`.
        increase: The check of the positive direction, if there is one.
        decrease: The check of the negative direction, if there is one.
        dependent_measures: The referee's measures that may change as a consequence. All its others must not.
        fixed_measures: Measures from `part_measurements` that must not change either.
        needs_subdivision: Whether to edit with `subdivide=True`.
    """

    name: str
    measures: str
    change_range: ChangeRange
    increase: DirectionCheck | None
    decrease: DirectionCheck | None
    dependent_measures: str = ""
    fixed_measures: str = ""
    needs_subdivision: bool = False


def require_below(measure: str, limit: float) -> Precondition:
    """Create the precondition that the source's `measure` is below `limit`."""
    return lambda chair: chair.source_measurements[measure] < limit


def require_above(measure: str, limit: float) -> Precondition:
    """Create the precondition that the source has `measure`, and that it is above `limit`."""
    return lambda chair: chair.source_measurements.get(measure, -np.inf) > limit


def has_front(chair: BenchmarkMesh) -> bool:
    """Return whether `chair` has an unambiguous front, which requires a back."""
    return bool(chair.has_back)


def is_oblong(chair: BenchmarkMesh) -> bool:
    """Return whether the width of `chair` can be distinguished from its depth."""
    return bool(chair.admits("seat wider"))


def has_splayed_legs(chair: BenchmarkMesh) -> bool:
    """Return whether the legs of `chair` are splayed enough to be made visibly more vertical."""
    return bool(chair.admits("legs splayed") and chair.measures["leg_splay"] > MIN_CORRECTABLE_DEGREES)


def has_bent_back(chair: BenchmarkMesh) -> bool:
    """Return whether the back of `chair` has a curved profile."""
    # On upholstered seats, a cushion in front of a frame is measured as a bend, so they are excluded.
    return chair.kind not in ("armchair", "sofa") and require_above("back_bend", 0.02)(chair)


def has_sloped_arms(chair: BenchmarkMesh) -> bool:
    """Return whether the arms of `chair` slope enough to be made visibly more level."""
    return abs(chair.source_measurements["arm_slope"]) > MIN_CORRECTABLE_DEGREES


SEAT_SURFACE_MEASURES = "seat_thickness back_height arm_height"  # These are measured from the seat's top.
ATTRIBUTE_CHECKS = (
    AttributeCheck(
        "leg curve",
        "leg_curve",
        SAGITTA_RANGE,
        DirectionCheck("curved legs", require_below("leg_curve", 0.02)),
        DirectionCheck("straighter legs", require_above("leg_curve", 0.02)),
        "leg_splay",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "leg splay",
        "leg_splay",
        ANGLE_RANGE,
        None,
        DirectionCheck("more vertical legs", has_splayed_legs, zeroed_measure="leg_splay"),
    ),
    AttributeCheck(
        "leg roundness",
        "leg_roundness",
        SECTION_ROUNDNESS_RANGE,
        DirectionCheck("round legs", require_below("leg_roundness", 0.4)),
        DirectionCheck("square legs", require_above("leg_roundness", 0.7), allows_creases=True),
        "leg_girth",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "leg taper",
        "leg_taper",
        TAPER_RANGE,
        DirectionCheck("tapered legs", require_below("leg_taper", np.log(1.5))),
        DirectionCheck("less tapered legs", require_above("leg_taper", np.log(1.3))),
        "leg_girth",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "leg stance",
        "leg_stance",
        SPAN_RANGE,
        DirectionCheck("legs further apart", require_above("leg_inset", 0.1)),
        DirectionCheck("legs closer together"),
        "back_width leg_splay",
    ),
    AttributeCheck(
        "foot spread",
        "foot_spread",
        SIZE_RANGE,
        DirectionCheck("wider star base", lambda chair: chair.base == "star"),
        DirectionCheck("narrower star base", lambda chair: chair.base == "star"),
        "leg_girth leg_splay",
    ),
    AttributeCheck(
        "pedestal spread",
        "foot_spread",
        SIZE_RANGE,
        DirectionCheck("wider base", lambda chair: chair.base == "pedestal"),
        DirectionCheck("narrower base", lambda chair: chair.base == "pedestal"),
        "leg_girth leg_splay",
    ),
    AttributeCheck(
        "front leg thickness",
        "front_leg_thickness",
        SIZE_RANGE,
        DirectionCheck("thicker front legs", has_front),
        DirectionCheck("thinner front legs", has_front),
        "leg_girth leg_splay",
        "rear_leg_thickness front_leg_lean",
    ),
    AttributeCheck(
        "rear leg thickness",
        "rear_leg_thickness",
        SIZE_RANGE,
        DirectionCheck("thicker rear legs", has_front),
        None,
        "leg_girth leg_splay",
        "front_leg_thickness rear_leg_lean",
    ),
    AttributeCheck(
        "rear leg splay",
        "rear_leg_lean",
        ANGLE_RANGE,
        DirectionCheck("splayed rear legs", has_front),
        None,
        "leg_splay",
        "front_leg_lean",
    ),
    AttributeCheck(
        "seat roundness",
        "seat_roundness",
        ROUNDNESS_RANGE,
        DirectionCheck("rounder seat", require_below("seat_roundness", 0.5)),
        DirectionCheck("squarer seat", require_above("seat_roundness", 0.5)),
        "seat_width seat_depth back_width leg_splay",
        "seat_height",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "seat dish",
        "seat_hollow",
        SAGITTA_RANGE,
        DirectionCheck("dished seat", require_below("seat_hollow", 0.02)),
        DirectionCheck("flatter seat", require_above("seat_hollow", 0.02), zeroed_measure="seat_hollow"),
        f"{SEAT_SURFACE_MEASURES} leg_length",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "seat padding",
        "seat_loft",
        SAGITTA_RANGE,
        DirectionCheck("more padded seat"),
        DirectionCheck("less padded seat", require_below("seat_hollow", -0.02)),
        SEAT_SURFACE_MEASURES,
        needs_subdivision=True,
    ),
    AttributeCheck(
        "seat size",
        "seat_width seat_depth",
        SPAN_RANGE,
        DirectionCheck("bigger seat"),
        DirectionCheck("smaller seat"),
        "back_width leg_splay",
    ),
    AttributeCheck(
        "seat height",
        "seat_height",
        SPAN_RANGE,
        DirectionCheck("higher seat"),
        DirectionCheck("lower seat", require_above("leg_length", 0.1)),
        "leg_length leg_splay",
    ),
    AttributeCheck(
        "seat tilt",
        "seat_tilt",
        ANGLE_RANGE,
        DirectionCheck("tilt the seat backward", has_front),
        DirectionCheck("tilt the seat forward", has_front),
        "back_recline back_height arm_height leg_length",
    ),
    AttributeCheck(
        "back wrap",
        "back_wrap",
        SAGITTA_RANGE,
        DirectionCheck("curved back", require_below("back_wrap", 0.04)),
        DirectionCheck("flatter back", require_above("back_wrap", 0.02), zeroed_measure="back_wrap"),
        needs_subdivision=True,
    ),
    AttributeCheck(
        "back roundness",
        "back_roundness",
        ROUNDNESS_RANGE,
        DirectionCheck("rounded top on the back", require_below("back_roundness", 0.4)),
        DirectionCheck("square top on the back", require_above("back_roundness", 0.5)),
        "back_height back_width",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "back width",
        "back_width",
        SIZE_RANGE,
        DirectionCheck("wider back"),
        DirectionCheck("narrower back"),
        "leg_splay",
    ),
    AttributeCheck(
        "back size",
        "back_width back_height",
        SPAN_RANGE,
        DirectionCheck("bigger back"),
        DirectionCheck("smaller back"),
        "leg_splay",
    ),
    AttributeCheck(
        "back profile",
        "back_lumbar",
        SAGITTA_RANGE,
        DirectionCheck("more lumbar curve in the back", require_below("back_lumbar", 0.02)),
        DirectionCheck("straighter back profile", has_bent_back, zeroed_measure="back_bend"),
        "back_recline",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "back flare",
        "back_flare",
        SIZE_RANGE,
        DirectionCheck("back wider at the top"),
        DirectionCheck("back narrower at the top"),
        "back_width",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "slat thickness",
        "slat_thickness",
        SIZE_RANGE,
        DirectionCheck("thicker slats"),
        DirectionCheck("thinner slats"),
        "back_thickness",
    ),
    AttributeCheck(
        "arm curve",
        "arm_curve",
        SAGITTA_RANGE,
        DirectionCheck("curved arms", require_below("arm_curve", 0.02)),
        DirectionCheck("straighter arms", require_above("arm_curve", 0.02)),
        "arm_height",
        needs_subdivision=True,
    ),
    AttributeCheck(
        "arm thickness",
        "arm_thickness",
        SIZE_RANGE,
        DirectionCheck("thicker arms"),
        DirectionCheck("thinner arms"),
        "arm_height",
    ),
    AttributeCheck(
        "arm length",
        "arm_length",
        SIZE_RANGE,
        DirectionCheck("longer arms"),
        DirectionCheck("shorter arms"),
        fixed_measures="arm_width",
    ),
    AttributeCheck(
        "arm width",
        "arm_width",
        SIZE_RANGE,
        DirectionCheck("wider arms"),
        DirectionCheck("narrower arms"),
        fixed_measures="arm_length",
    ),
    AttributeCheck(
        "arm slope",
        "arm_slope",
        ANGLE_RANGE,
        DirectionCheck("arms sloping down to the front", require_below("arm_slope", 10)),
        DirectionCheck("more level arms", has_sloped_arms, zeroed_measure="arm_slope"),
        "arm_height",
    ),
    AttributeCheck(
        "arm spread",
        "arm_spread",
        SPAN_RANGE,
        DirectionCheck("arms further apart"),
        DirectionCheck("arms closer together"),
        "seat_width back_width leg_splay",
        "arm_length",
    ),
    AttributeCheck(
        "chair height",
        "chair_height",
        SPAN_RANGE,
        DirectionCheck("taller chair"),
        DirectionCheck("shorter chair"),
        "leg_length leg_splay back_height arm_height",
    ),
    AttributeCheck(
        "chair width",
        "chair_width",
        SPAN_RANGE,
        DirectionCheck("wider chair", is_oblong),
        DirectionCheck("narrower chair", is_oblong),
        "seat_width back_width leg_splay",
        "chair_height",
    ),
    AttributeCheck(
        "chair depth",
        "chair_depth",
        SPAN_RANGE,
        DirectionCheck("deeper chair", is_oblong),
        DirectionCheck("shallower chair", is_oblong),
        "seat_depth leg_splay",
        "chair_height",
    ),
    AttributeCheck(
        "chair bulk",
        "bulk",
        SIZE_RANGE,
        DirectionCheck("bulkier chair"),
        DirectionCheck("more delicate chair"),
        " ".join([*THICKNESS_MEASURES, SEAT_SURFACE_MEASURES, "leg_length"]),
    ),
)


def generate_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield a case for each direction of each attribute that `chair` has, if its precondition holds."""
    for attribute in ATTRIBUTE_CHECKS:
        if not all(name in chair.source_measurements for name in attribute.measures.split()):
            continue
        for sign, direction in ((+1, attribute.increase), (-1, attribute.decrease)):
            if direction and direction.precondition(chair):
                check = partial(check_attribute, chair, attribute, direction, sign)
                yield CheckCase(f"{attribute.name}: {direction.prompt}", direction.prompt, check)


def check_attribute(
    chair: BenchmarkMesh, attribute: AttributeCheck, direction: DirectionCheck, sign: int, edit: EditFunction
) -> CheckResult:
    """Check that an edit changes `attribute` in the direction of `sign`, changes nothing else and does no damage."""
    if attribute.needs_subdivision:
        chair, vertices = chair.edit_with_subdivision(direction.prompt, edit)
    else:
        vertices = np.asarray(edit(chair.mesh, direction.prompt).vertices)
    before = chair.source_measurements
    after = chair.measure_vertices(vertices)
    target_names = (direction.zeroed_measure or attribute.measures).split()
    change_range = attribute.change_range

    failures = []
    for name in target_names:
        old, new = (abs(values[name]) if direction.zeroed_measure else values[name] for values in (before, after))
        change = compute_change(name, old, new) if change_range.is_ratio else new - old
        failures += check_change_magnitude(sign * change, change_range.minimum, change_range.maximum)

    free_names = {*target_names, *attribute.dependent_measures.split()}
    fixed_names = {*chair.measures, *attribute.fixed_measures.split()} - free_names
    drifted_names = find_drifted_measures(before, after, fixed_names)
    failures += [f"leaked into {name}" for name in drifted_names]
    defects = chair.inspector.faults(vertices)
    failures += [defect for defect in defects if not (direction.allows_creases and defect == "creased surface")]
    return CheckResult(list(dict.fromkeys(failures)), format_comparison(before, after, target_names + drifted_names))
