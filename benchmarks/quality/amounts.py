"""Checks of amounts: adverbs are monotonic, and stated ratios, angles, lengths and targets are reached."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from gauge import X, Y, Z, cast
from verdict import RESHAPING

from .benchmark_mesh import ANGLE_MEASURES, BenchmarkMesh, CheckCase, CheckResult, EditFunction
from .cross_sections import compute_cross_section
from .part_measurements import compute_back_distances
from .sequences import format_prompt, list_applicable_requests

LengthFunction = Callable[[np.ndarray], float]  # Maps (n, 3) vertices to one dimension.

RELATIVE_TOLERANCE = 0.05  # As a fraction of the requested change.
LENGTH_TOLERANCE_MM = 1
ADVERB_CASE_COUNT = 4
SEAT_LEVEL_TOLERANCE = 0.03
MIN_SEAT_HEIGHT_METERS = 0.3
MAX_SEAT_HEIGHT_METERS = 0.85

# Rows of (referee request, prompt, the ratio or the degrees that the prompt states).
STATED_AMOUNTS = (
    ("legs thicker", "legs 1.5 times as thick", 1.5),
    ("legs thinner", "20% thinner legs", 0.8),
    ("legs longer", "30% longer legs", 1.3),
    ("legs splayed", "splay the legs by 8 degrees", 8),
    ("seat wider", "25% wider seat", 1.25),
    ("seat shallower", "15% shallower seat", 0.85),
    ("seat thicker", "seat twice as thick", 2),
    ("back taller", "20% taller back", 1.2),
    ("back thicker", "50% thicker back", 1.5),
    ("back reclined", "recline the back by 10 degrees", 10),
    ("arms higher", "20% higher arms", 1.2),
)
# Rows of (dimension, prompt, change in meters). "{}" is replaced by the target, rounded to centimeters.
STATED_LENGTHS = (
    ("width", "make the chair 5 cm wider", 0.05),
    ("width", "make the chair {} cm wide", 0.08),
    ("depth", "make the chair 4 cm deeper", 0.04),
    ("height", "make the chair {} cm tall", 0.1),
    ("seat height", "seat 2 inches lower", -0.0508),
    ("seat height", "seat height {} cm", 0.12),
    ("seat width", "seat 5 cm wider", 0.05),
    ("seat width", "seat width {} cm", -0.04),
    ("back top", "back 6 cm taller", 0.06),
    ("back top", "top of the back {} cm from the floor", 0.08),
    ("arm top", "arms 3 cm higher", 0.03),
    ("arm top", "arms {} cm from the floor", 0.04),
)


def create_length_functions(chair: BenchmarkMesh) -> dict[str, LengthFunction]:
    """Create a function for each dimension that is unambiguous on `chair`, keyed by the dimension's name."""
    mesh = chair.mesh
    gauge = chair.gauge
    seat_center_y = gauge.seat[:, Y].mean()
    functions: dict[str, LengthFunction] = {"height": lambda vertices: np.ptp(vertices[:, Z])}
    if chair.admits("seat wider"):
        functions["width"] = lambda vertices: np.ptp(vertices[:, X])
        functions["depth"] = lambda vertices: np.ptp(vertices[:, Y])
    seat_center = cast(mesh, np.array([[0, seat_center_y, 2]]), (0, 0, -1))[0]
    if len(seat_center) and abs(seat_center.at(mesh.vertices)[0, Z] - gauge.seat_z) < SEAT_LEVEL_TOLERANCE:
        functions["seat height"] = lambda vertices: seat_center.at(vertices)[0, Z] - vertices[:, Z].min()
    if chair.admits("seat wider") and not chair.has_arms:
        seat_mask = np.abs(mesh.vertices[:, Z] - gauge.seat_z) < SEAT_LEVEL_TOLERANCE
        seat_mask &= compute_back_distances(chair, mesh.vertices) > 0.05
        section, segments = compute_cross_section(mesh, Y, seat_center_y)
        section = section[np.abs(segments[..., Z].ravel() - gauge.seat_z) < SEAT_LEVEL_TOLERANCE]
        functions["seat width"] = lambda vertices: np.ptp(np.r_[vertices[seat_mask, X], section.at(vertices)[:, X]])
    if chair.admits("back taller"):
        functions["back top"] = functions["height"]
    if chair.admits("arms higher") and np.ptp(gauge.pins["arms"].at(mesh.vertices)[:, Z]) < 0.04:
        functions["arm top"] = lambda vertices: gauge.pins["arms"].at(vertices)[:, Z].max() - vertices[:, Z].min()
    return functions


def generate_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield adverb cases for a random sample of requests, and every stated amount that applies to `chair`."""
    requests = list_applicable_requests(chair)
    for request in rng.sample(requests, min(ADVERB_CASE_COUNT, len(requests))):
        check = partial(check_adverb_order, chair, request)
        yield CheckCase("adverbs: slightly < plain < much", format_prompt(request), check)
    for request, prompt, amount in STATED_AMOUNTS:
        if chair.admits(request):
            yield CheckCase(f"stated: {prompt}", prompt, partial(check_stated_amount, chair, request, prompt, amount))
    if not MIN_SEAT_HEIGHT_METERS < chair.gauge.seat_z < MAX_SEAT_HEIGHT_METERS:
        return  # With units="m" this chair has an implausible size, so the engine may reject it.
    length_functions = create_length_functions(chair)
    for dimension, template, change in STATED_LENGTHS:
        if measure_length := length_functions.get(dimension):
            target = measure_length(chair.mesh.vertices) + change
            if "{}" in template:
                target = round(target, 2)
            prompt = template.format(round(100 * target))
            check = partial(check_length, chair, prompt, measure_length, target)
            yield CheckCase(f"length: {template.format('N')}", prompt, check)


def check_adverb_order(chair: BenchmarkMesh, request: str, edit: EditFunction) -> CheckResult:
    """Check that the measure of `request` is strictly monotonic over the source, "slightly", no adverb and "much"."""
    definition = RESHAPING[request]
    results = [edit(chair.mesh, adverb + format_prompt(request)) for adverb in ("slightly ", "", "much ")]
    values = [chair.gauge.read(mesh.vertices)[definition.measure] for mesh in (chair.mesh, *results)]
    is_monotonic = (definition.sign * np.diff(values) > 0).all()
    return CheckResult([] if is_monotonic else ["out of order"], ", ".join(f"{value:.3f}" for value in values))


def check_stated_amount(
    chair: BenchmarkMesh, request: str, prompt: str, amount: float, edit: EditFunction
) -> CheckResult:
    """Check that `prompt` changes the measure of `request` by `amount`: degrees for an angle, or else a ratio."""
    name = RESHAPING[request].measure
    before = chair.measures[name]
    after = chair.gauge.read(edit(chair.mesh, prompt).vertices)[name]
    target = before + amount if name.endswith(ANGLE_MEASURES) else before * amount
    error = (after - target) / (target - before)
    failures = [] if abs(error) <= RELATIVE_TOLERANCE else ["overshot" if error > 0 else "undershot"]
    detail = f"{name} {before:.3f} -> {after:.3f}, not {target:.3f} ({error:+.0%} of the change)"
    return CheckResult(failures, detail, {"error, % of the change": 100 * abs(error)})


def check_length(
    chair: BenchmarkMesh, prompt: str, measure_length: LengthFunction, target_meters: float, edit: EditFunction
) -> CheckResult:
    """Check that `prompt` brings `measure_length` to `target_meters`, with the mesh's unit taken as the meter."""
    before_mm = 1000 * measure_length(chair.mesh.vertices)
    after_mm = 1000 * measure_length(edit(chair.mesh, prompt, units="m").vertices)
    target_mm = 1000 * target_meters
    error_mm = abs(after_mm - target_mm)
    failures = [] if error_mm <= LENGTH_TOLERANCE_MM else ["wrong length"]
    return CheckResult(failures, f"{before_mm:.1f} -> {after_mm:.1f} mm, not {target_mm:.1f}", {"error, mm": error_mm})
