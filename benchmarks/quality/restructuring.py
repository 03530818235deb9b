"""Checks of the restructuring requests that the referee does not cover."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import trimesh
from damage import distances
from gauge import X, Y, Z
from trimesh import Trimesh

from . import structure_predicates as predicates
from .benchmark_mesh import BenchmarkMesh, CheckCase, CheckResult, EditFunction
from .mesh_integrity import SURFACE_TOLERANCE, count_spatial_components, measure_asymmetry, measure_boundary_length

Postcondition = Callable[[BenchmarkMesh, Trimesh], bool]
RegionSelector = Callable[[BenchmarkMesh, np.ndarray], np.ndarray]  # Maps (n, 3) points to an (n,) mask.

MAX_LOST_FRACTION = 0.02
MAX_NEW_BOUNDARY_LENGTH = 0.05
FLOOR_TOLERANCE = 0.006
SYMMETRY_TOLERANCE = 0.007
MIN_LEG_LENGTH = 0.2  # A shorter base has no space for stretchers or for another type of base.
FRAMED_BACK_KINDS = ("dining", "bench", "folding", "shell")

# Rows of (prompt, the base type in the manifest, postcondition).
BASE_CHECKS: list[tuple[str, str, Postcondition]] = [
    ("four legs", "four-legs", partial(predicates.has_supports, 4, 4)),
    ("pedestal base", "pedestal", partial(predicates.has_supports, 1, 1)),
    ("star base", "star", partial(predicates.has_supports, 1, 5)),
    ("sled base", "sled", partial(predicates.has_supports, 4, 2)),
]
BACK_CHECKS: list[tuple[str, Postcondition]] = [
    ("solid back", predicates.has_solid_back),
    ("open back", predicates.has_open_back),
    ("vertical slats", predicates.has_vertical_slats),
    ("ladder back", predicates.has_ladder_back),
]


def generate_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield the requests that apply to `chair`. The manifest and ray casts decide that, not the engine."""
    yield _create_case(chair, "add a seat cushion", predicates.has_added_cushion, _select_all)
    yield _create_case(chair, "no seat cushion", predicates.has_source_area, _select_all, "add a seat cushion")
    yield from _generate_base_cases(chair)
    yield from _generate_back_cases(chair)


def _generate_base_cases(chair: BenchmarkMesh) -> Iterator[CheckCase]:
    create_case = partial(_create_case, chair)
    has_clearance = chair.measures.get("leg_length", 0) > MIN_LEG_LENGTH
    if chair.base == "four-legs" and chair.kind != "folding":
        yield create_case("add wheels", predicates.has_added_wheels, _select_all)
        if has_clearance and predicates.has_stretchers(chair, chair.mesh):
            yield create_case("no stretchers", _has_no_stretchers, _select_above_base_and_feet)
        elif has_clearance:
            yield create_case("add stretchers", predicates.has_stretchers, _select_all)
            yield create_case("add a footrest", predicates.has_added_footrest, _select_all)
    if chair.base == "star":
        yield create_case("add a footrest", predicates.has_added_footrest, _select_all)
        yield create_case("no footrest", predicates.has_source_area, _select_all, "add a footrest")
        if predicates.has_wheels(chair.mesh):
            yield create_case("no wheels", predicates.has_removed_wheels, _select_above_base)
    if _is_single_seat(chair) and has_clearance:
        for prompt, base_type, postcondition in BASE_CHECKS:
            if chair.base != base_type:
                yield create_case(prompt, postcondition, _select_above_base)


def _generate_back_cases(chair: BenchmarkMesh) -> Iterator[CheckCase]:
    create_case = partial(_create_case, chair)
    if not chair.has_back:
        yield create_case("add a back", predicates.has_back, _select_all)
        return
    yield create_case("no back", predicates.is_backless, _select_outside_back)
    if _is_single_seat(chair) and chair.kind != "office":
        yield create_case("add a headrest", predicates.has_added_headrest, _select_all)
        yield create_case("no headrest", predicates.has_source_area, _select_all, "add a headrest")
    if chair.kind not in FRAMED_BACK_KINDS:
        return
    for prompt, postcondition in BACK_CHECKS:
        if not postcondition(chair, chair.mesh):
            yield create_case(prompt, postcondition, _select_outside_back)
    for axis, has_slats in ((X, predicates.has_vertical_slats), (Z, predicates.has_ladder_back)):
        if has_slats(chair, chair.mesh):
            yield create_case("more slats", partial(predicates.has_changed_slat_count, axis, 1), _select_outside_back)
            yield create_case("fewer slats", partial(predicates.has_changed_slat_count, axis, -1), _select_outside_back)


def _create_case(
    chair: BenchmarkMesh,
    prompt: str,
    postcondition: Postcondition,
    select_preserved: RegionSelector,
    setup_prompt: str = "",
) -> CheckCase:
    request = f"{prompt}, after {setup_prompt}" if setup_prompt else prompt
    check = partial(check_restructuring, chair, prompt, postcondition, select_preserved, setup_prompt)
    return CheckCase(request, prompt, check)


def check_restructuring(
    chair: BenchmarkMesh,
    prompt: str,
    postcondition: Postcondition,
    select_preserved: RegionSelector,
    setup_prompt: str,
    edit: EditFunction,
) -> CheckResult:
    """Check that a restructuring has the requested effect, preserves the rest and does no damage.

    Args:
        chair: The source.
        prompt: The request.
        postcondition: Whether a result has the requested structure.
        select_preserved: Selects the source points that must lie on the result too.
        setup_prompt: An edit to apply before `prompt`, or "".
        edit: The edit function under test.
    """
    source = chair.mesh
    input_mesh = edit(source, setup_prompt, result="keep") if setup_prompt else source
    result = edit(input_mesh, prompt, result="keep")
    points = trimesh.sample.sample_surface(source, 3000, seed=0)[0]
    height_change = predicates.measure_height_change(chair, result) if "wheels" in prompt else 0
    expected_points = points[select_preserved(chair, points)] + (0, 0, height_change)
    lost_mask = distances(expected_points, result.vertices, result.faces) > SURFACE_TOLERANCE
    criteria = {
        "wrong structure": not postcondition(chair, result),
        "rest changed": lost_mask.mean() > MAX_LOST_FRACTION,
        "new hole": measure_boundary_length(result) > measure_boundary_length(source) + MAX_NEW_BOUNDARY_LENGTH,
        "detached component": count_spatial_components(result) > count_spatial_components(source),
        "off the floor": abs(result.bounds[0, Z]) > FLOOR_TOLERANCE,
        "lost symmetry": chair.inspector.symmetric and measure_asymmetry(result) > SYMMETRY_TOLERANCE,
    }
    return CheckResult([label for label, has_failed in criteria.items() if has_failed])


def _is_single_seat(chair: BenchmarkMesh) -> bool:
    return chair.kind not in ("bench", "sofa")


def _has_no_stretchers(chair: BenchmarkMesh, mesh: Trimesh) -> bool:
    return not predicates.has_stretchers(chair, mesh)


def _select_all(chair: BenchmarkMesh, points: np.ndarray) -> np.ndarray:
    return np.ones(len(points), bool)


def _select_above_base(chair: BenchmarkMesh, points: np.ndarray) -> np.ndarray:
    return points[:, Z] > chair.gauge.seat[:, Z].min() - 0.005


def _select_above_base_and_feet(chair: BenchmarkMesh, points: np.ndarray) -> np.ndarray:
    return _select_above_base(chair, points) | (points[:, Z] < 0.02)


def _select_outside_back(chair: BenchmarkMesh, points: np.ndarray) -> np.ndarray:
    return (points[:, Y] < chair.gauge.seat[:, Y].mean()) | (points[:, Z] < 0.4 * chair.gauge.seat_z)
