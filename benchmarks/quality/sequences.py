"""Stricter checks of the referee's requests: combination, rigidity, inversion, repetition and determinism.

A request is a key of the referee's `RESHAPING` table, such as "legs thinner".
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import trimesh
from stillness import RIGID
from verdict import RESHAPING

from ladis_core import LadisError

from .benchmark_mesh import (
    ANGLE_MEASURES,
    BenchmarkMesh,
    CheckCase,
    CheckResult,
    EditFunction,
    check_change_magnitude,
    compute_change,
    find_drifted_measures,
    format_comparison,
)
from .edit_attributes import ANGLE_RANGE, SIZE_RANGE

COMBINED_REQUEST_COUNTS = (2, 3) * 3
RIGIDITY_TOLERANCE = 0.001
MIN_ZONE_SAMPLE_COUNT = 20
REGISTRATION_ITERATION_COUNT = 4
INLIER_PERCENTILE = 60
ERROR_PERCENTILE = 97  # The same as the referee's.
MAX_INVERSE_LOG_RATIO = np.log(1.02)
MAX_INVERSE_DEGREES = 1
REPEAT_COUNT = 5
LIMIT_MESSAGE_PATTERN = re.compile(
    r"limit|already|as \w+ as|any (further|more|\w+er)\b|no (further|room)|at (most|least)"
)


def format_prompt(request: str) -> str:
    """Convert a `request` such as "legs thinner" to a prompt such as "thinner legs"."""
    part, adjective = request.split()
    return f"{adjective} {part}" if adjective.endswith("er") else f"more {adjective} {part}"


def list_applicable_requests(chair: BenchmarkMesh) -> list[str]:
    """List the requests that are unambiguous on `chair`."""
    return [request for request in RESHAPING if chair.admits(request)]


def generate_request_cases(
    chair: BenchmarkMesh, check: Callable[..., CheckResult], requests: list[str]
) -> Iterator[CheckCase]:
    """Yield a case that calls `check(chair, request, edit)` for each of `requests`."""
    return (CheckCase(request, format_prompt(request), partial(check, chair, request)) for request in requests)


def check_measure_changed(chair: BenchmarkMesh, request: str, vertices: np.ndarray) -> list[str]:
    """Return a failure if the measure of `request` is unchanged, since a no-op is trivially rigid and invertible."""
    changed_names = find_drifted_measures(chair.measures, chair.gauge.read(vertices), [RESHAPING[request].measure])
    return [] if changed_names else ["no change"]


def generate_combined_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield prompts that each join two or three random, mutually independent requests."""
    applicable_requests = list_applicable_requests(chair)
    for request_count in COMBINED_REQUEST_COUNTS:
        requests: list[str] = []
        for candidate in rng.sample(applicable_requests, len(applicable_requests)):
            if len(requests) < request_count and all(is_independent(candidate, request) for request in requests):
                requests.append(candidate)
        if len(requests) == request_count:
            *leading_clauses, last_clause = map(format_prompt, requests)
            prompt = f"{', '.join(leading_clauses)} and {last_clause}"
            yield CheckCase(f"{request_count} requests", prompt, partial(check_combined, chair, requests, prompt))


def is_independent(first_request: str, second_request: str) -> bool:
    """Return whether neither request is allowed to change the measure of the other."""
    first = RESHAPING[first_request]
    second = RESHAPING[second_request]
    return first.measure not in (second.measure, *second.may_follow) and second.measure not in first.may_follow


def check_combined(chair: BenchmarkMesh, requests: list[str], prompt: str, edit: EditFunction) -> CheckResult:
    """Check that `prompt` fulfills all of `requests`, changes nothing else and does no damage."""
    vertices = np.asarray(edit(chair.mesh, prompt).vertices)
    before = chair.measures
    after = chair.gauge.read(vertices)
    definitions = [RESHAPING[request] for request in requests]
    target_names = [definition.measure for definition in definitions]

    failures = []
    for name, definition in zip(target_names, definitions, strict=True):
        limits = ANGLE_RANGE if name.endswith(ANGLE_MEASURES) else SIZE_RANGE
        change = definition.sign * compute_change(name, before[name], after[name])
        failures += [f"{name} {failure}" for failure in check_change_magnitude(change, limits.minimum, limits.maximum)]
    # A zone must keep its shape only if every request requires that.
    failures += sorted(set.intersection(*(set(chair.zones.faults(name, vertices)) for name in target_names)))
    free_names = {name for definition in definitions for name in (definition.measure, *definition.may_follow)}
    drifted_names = find_drifted_measures(before, after, set(before) - free_names)
    failures += [f"leaked into {name}" for name in drifted_names]
    failures += chair.inspector.faults(vertices)
    return CheckResult(failures, format_comparison(before, after, target_names + drifted_names))


def list_rigid_zones(chair: BenchmarkMesh, request: str) -> list[str]:
    """List the referee's zones of `chair` that `request` must move rigidly, and that are large enough to measure."""
    zones = RIGID[RESHAPING[request].measure]
    return [zone for zone in zones if chair.zones.masks[zone].sum() >= MIN_ZONE_SAMPLE_COUNT]


def generate_rigidity_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield a rigidity case for each request that has a rigid zone on `chair`."""
    requests = [request for request in list_applicable_requests(chair) if list_rigid_zones(chair, request)]
    return generate_request_cases(chair, check_rigidity, requests)


def check_rigidity(chair: BenchmarkMesh, request: str, edit: EditFunction) -> CheckResult:
    """Check that the zones that `request` does not concern move rigidly, to within `RIGIDITY_TOLERANCE`."""
    vertices = np.asarray(edit(chair.mesh, format_prompt(request)).vertices)
    errors = {zone: measure_nonrigid_error(chair, zone, vertices) for zone in list_rigid_zones(chair, request)}
    failures = [f"deformed {zone}" for zone, error in errors.items() if error > RIGIDITY_TOLERANCE]
    failures += check_measure_changed(chair, request, vertices)
    detail = ", ".join(f"{zone} {error:.2%}" for zone, error in errors.items())
    return CheckResult(failures, detail, {"error, % of the chair's size": 100 * max(errors.values())})


def measure_nonrigid_error(chair: BenchmarkMesh, zone: str, vertices: np.ndarray) -> float:
    """Return the `ERROR_PERCENTILE` of the point-to-plane residuals of `zone` after rigid registration."""
    zone_mask = chair.zones.masks[zone]
    source_points = chair.zones.points[zone_mask]
    edited_points = chair.zones.pins[zone_mask].at(vertices)
    inlier_mask = np.ones(len(source_points), bool)
    # The fit is trimmed, so that a local deformation does not spread its error over the whole zone.
    for _ in range(REGISTRATION_ITERATION_COUNT):
        transform = trimesh.registration.procrustes(
            edited_points[inlier_mask], source_points[inlier_mask], reflection=False, scale=False
        )[0]
        residuals = trimesh.transform_points(edited_points, transform) - source_points
        distances = np.linalg.norm(residuals, axis=1)
        inlier_mask = distances <= np.percentile(distances, INLIER_PERCENTILE)
    normal_residuals = np.einsum("nd,nd->n", residuals, chair.zones.normals[zone_mask])
    return float(np.percentile(np.abs(normal_residuals), ERROR_PERCENTILE))


def generate_inverse_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield an inversion case for each request that applies to `chair`."""
    return generate_request_cases(chair, check_inverse, list_applicable_requests(chair))


def find_opposite_request(request: str) -> str:
    """Return the request that changes the same measure as `request`, in the other direction."""
    opposite = (RESHAPING[request].measure, -RESHAPING[request].sign)
    matches = (name for name, definition in RESHAPING.items() if (definition.measure, definition.sign) == opposite)
    return next(matches, "legs vertical")  # Only "legs splayed" has no opposite in the referee's table.


def check_inverse(chair: BenchmarkMesh, request: str, edit: EditFunction) -> CheckResult:
    """Check that `request` followed by its opposite restores all of the referee's measures."""
    edited = edit(chair.mesh, format_prompt(request))
    restored = edit(edited, format_prompt(find_opposite_request(request)))
    before = chair.measures
    after = chair.gauge.read(restored.vertices)
    drifted_names = find_drifted_measures(before, after, before, MAX_INVERSE_LOG_RATIO, MAX_INVERSE_DEGREES)
    failures = [f"{name} not restored" for name in drifted_names]
    failures += check_measure_changed(chair, request, edited.vertices)
    return CheckResult(failures, format_comparison(before, after, drifted_names))


def generate_repeat_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield a repetition case for each request that applies to `chair`."""
    return generate_request_cases(chair, check_repeat, list_applicable_requests(chair))


def check_repeat(chair: BenchmarkMesh, request: str, edit: EditFunction) -> CheckResult:
    """Check that each of `REPEAT_COUNT` repetitions makes progress without damage, or is refused at a named limit."""
    definition = RESHAPING[request]
    name = definition.measure
    mesh = chair.mesh
    for round_index in range(REPEAT_COUNT):
        metrics: dict[str, float] = {"rounds": round_index}
        before = chair.gauge.read(mesh.vertices)
        try:
            mesh = edit(mesh, format_prompt(request))
        except LadisError as error:
            if round_index == 0:
                raise
            failures = [] if LIMIT_MESSAGE_PATTERN.search(str(error)) else ["refused without naming a limit"]
            return CheckResult(failures, f"round {round_index + 1}: {error}", metrics)
        after = chair.gauge.read(mesh.vertices)
        has_stalled = definition.sign * (after[name] - before[name]) <= 0
        failures = chair.inspector.faults(np.asarray(mesh.vertices)) + (["no change"] if has_stalled else [])
        if failures:
            comparison = format_comparison(before, after, [name])
            return CheckResult(failures, f"round {round_index + 1}: {comparison}", metrics)
    return CheckResult([], metrics={"rounds": REPEAT_COUNT})


def generate_determinism_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield a determinism case for one random request that applies to `chair`."""
    return generate_request_cases(chair, check_determinism, rng.sample(list_applicable_requests(chair), 1))


def check_determinism(chair: BenchmarkMesh, request: str, edit: EditFunction) -> CheckResult:
    """Check that two new editors give identical vertices for `request`."""
    first, second = (edit(chair.mesh, format_prompt(request), use_new_editor=True).vertices for _ in range(2))
    difference = np.abs(first - second).max()
    return CheckResult(["outputs differ"] if difference else [], f"by {difference:.1e}")
