"""The quality checks pass scripted deformations that match the request, and fail those that do not."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

ROOT = Path(__file__).resolve().parents[1]
SHARED_DIRECTORY = ROOT.parent / "shared"
if not (SHARED_DIRECTORY / "referee").is_dir():
    pytest.skip("the real chairs and the referee are not in ../shared", allow_module_level=True)
for package in ("igl", "rtree"):
    pytest.importorskip(package, reason="the referee needs libigl and rtree")
sys.path += [str(ROOT), str(SHARED_DIRECTORY / "referee")]

from benchmarks.quality import amounts, decoded_mesh, edit_attributes, sequences  # noqa: E402
from benchmarks.quality.benchmark_mesh import load_benchmark_meshes  # noqa: E402
from benchmarks.quality.cross_sections import measure_roundness  # noqa: E402
from benchmarks.quality.runner import run_case  # noqa: E402
from ladis_core import LadisError  # noqa: E402

SEAT_BOTTOM_HEIGHT = 0.38


@pytest.fixture(scope="module")
def chair():
    """A chair with straight square legs, a flat square seat, and a back of two rails."""
    return next(load_benchmark_meshes(SHARED_DIRECTORY / "chairs", "eteks_chair"))


def create_scripted_edit(deform, subdivision_count=0):
    """Create an edit function that ignores the prompt and maps x, y, z through `deform`."""

    def edit_mesh(mesh, prompt, subdivide=False, **options):
        vertices = np.array(mesh.vertices)
        faces = mesh.faces
        visual = None
        if subdivide:
            vertices = np.column_stack([vertices, mesh.visual.uv])
            for _ in range(subdivision_count):
                vertices, faces = trimesh.remesh.subdivide(vertices, faces)
            visual = trimesh.visual.TextureVisuals(uv=vertices[:, 3:])
        return trimesh.Trimesh(np.column_stack(deform(*vertices[:, :3].T)), faces, visual=visual, process=False)

    return edit_mesh


def collect_failures(generate_cases, chair, request, edit):
    case = next(case for case in generate_cases(chair, random.Random(0)) if request in case.request)
    return run_case(case, edit).failures


def compute_leg_weights(z):
    """Return 1 at the floor, falling to 0 at the bottom of the seat."""
    return np.clip(1 - z / SEAT_BOTTOM_HEIGHT, 0, 1)


def create_leg_stretch(distance):
    return create_scripted_edit(lambda x, y, z: (x, y, z + distance * (1 - compute_leg_weights(z))))


identity_edit = create_scripted_edit(lambda x, y, z: (x, y, z))
scaling_edit = create_scripted_edit(lambda x, y, z: (1.17 * x, 1.17 * y, 1.17 * z))


@pytest.mark.parametrize("edit", [identity_edit, scaling_edit], ids=["identity", "scaling"])
@pytest.mark.parametrize(
    "generate_cases",
    [
        edit_attributes.generate_cases,
        sequences.generate_combined_cases,
        amounts.generate_cases,
        sequences.generate_inverse_cases,
    ],
)
def test_identity_and_uniform_scaling_fail_every_case(chair, generate_cases, edit):
    results = [case.check(edit) for case in generate_cases(chair, random.Random(0))]
    assert results and all(result.failures for result in results)


@pytest.mark.parametrize(
    ("prompt", "opposite_prompt", "edit"),
    [
        ("higher seat", "lower seat", create_leg_stretch(0.08)),
        (
            "wider chair",
            "narrower chair",
            create_scripted_edit(lambda x, y, z: (x + np.clip(0.3 * x, -0.03, 0.03), y, z)),
        ),
        (
            "back wider at the top",
            "back narrower at the top",
            create_scripted_edit(lambda x, y, z: (x * (1 + 0.8 * np.clip(z - 0.55, 0, 1)), y, z), subdivision_count=2),
        ),
    ],
)
def test_scripted_edit_passes_only_in_its_direction(chair, prompt, opposite_prompt, edit):
    assert collect_failures(edit_attributes.generate_cases, chair, prompt, edit) == []
    assert "wrong way" in collect_failures(edit_attributes.generate_cases, chair, opposite_prompt, edit)


def test_leg_curve_requires_subdivision(chair):
    def bend_legs(x, y, z):
        return x, y + 0.03 * np.sin(np.pi * compute_leg_weights(z)), z

    assert (
        collect_failures(
            edit_attributes.generate_cases, chair, "curved legs", create_scripted_edit(bend_legs, subdivision_count=3)
        )
        == []
    )
    assert collect_failures(edit_attributes.generate_cases, chair, "curved legs", create_scripted_edit(bend_legs)) == [
        "too weak"
    ]


def test_translation_off_the_floor_fails(chair):
    translation_edit = create_scripted_edit(lambda x, y, z: (x, y, z + 0.08))
    assert collect_failures(edit_attributes.generate_cases, chair, "higher seat", translation_edit) == ["off the floor"]


def test_inapplicable_requests_are_excluded(chair):
    prompts = {case.prompt for case in edit_attributes.generate_cases(chair, random.Random(0))}
    assert {"curved legs", "round legs", "rounder seat"} <= prompts
    assert not prompts & {"straighter legs", "square legs", "more vertical legs", "thicker slats", "longer arms"}


def test_roundness_is_0_for_rotated_square_and_1_for_circle():
    for side_count, expected in ((4, 0), (64, 1)):
        angles = 0.3 + np.linspace(0, 2 * np.pi, side_count + 1)
        assert measure_roundness(np.column_stack([np.cos(angles), np.sin(angles)])) == pytest.approx(expected, abs=0.05)


def test_length_tolerance_is_one_millimeter(chair):
    assert collect_failures(amounts.generate_cases, chair, "2 inches lower", create_leg_stretch(-0.0508)) == []
    assert collect_failures(amounts.generate_cases, chair, "2 inches lower", create_leg_stretch(-0.053)) == [
        "wrong length"
    ]


def test_rigidity_check_is_stricter_than_referee(chair):
    widening_edit = create_scripted_edit(lambda x, y, z: (1.02 * x, y, z + 0.08 * (1 - compute_leg_weights(z))))
    assert chair.zones.faults("leg_length", widening_edit(chair.mesh, "").vertices) == []
    assert collect_failures(sequences.generate_rigidity_cases, chair, "legs longer", widening_edit) == ["deformed top"]
    assert collect_failures(sequences.generate_rigidity_cases, chair, "legs longer", create_leg_stretch(0.08)) == []
    assert collect_failures(sequences.generate_rigidity_cases, chair, "legs longer", identity_edit) == ["no change"]


def test_exact_inverse_passes(chair):
    def edit_mesh(mesh, prompt):
        return create_scripted_edit(lambda x, y, z: (x * (1.2 if "wider" in prompt else 1 / 1.2), y, z))(mesh, prompt)

    assert collect_failures(sequences.generate_inverse_cases, chair, "seat wider", edit_mesh) == []


@pytest.mark.parametrize(
    ("message", "expected"), [("The legs are at their limit.", []), ("It failed.", ["refused without naming a limit"])]
)
def test_repeat_check_accepts_only_errors_that_name_a_limit(chair, message, expected):
    def edit_mesh(mesh, prompt):
        if mesh is not chair.mesh:
            raise LadisError(message)
        return create_leg_stretch(0.08)(mesh, prompt)

    assert collect_failures(sequences.generate_repeat_cases, chair, "legs longer", edit_mesh) == expected


def test_determinism_check_detects_noise(chair):
    rng = np.random.default_rng(0)
    assert collect_failures(
        sequences.generate_determinism_cases,
        chair,
        "",
        create_scripted_edit(lambda x, y, z: (x + 1e-7 * rng.random(), y, z)),
    )
    assert collect_failures(sequences.generate_determinism_cases, chair, "", scaling_edit) == []


def test_f_score_distinguishes_copy_from_scaled_mesh(chair):
    assert collect_failures(decoded_mesh.generate_cases, chair, "", identity_edit) == []
    assert collect_failures(decoded_mesh.generate_cases, chair, "", scaling_edit) == ["low F-score"]


def test_subdivided_chair_does_not_inherit_cached_properties(chair):
    cached_values = [chair.source_measurements, chair.inspector, chair.zones]
    subdivided, _ = chair.edit_with_subdivision("", create_scripted_edit(lambda x, y, z: (x, y, z), 1))
    new_values = [subdivided.source_measurements, subdivided.inspector, subdivided.zones]
    assert all(new is not cached for new, cached in zip(new_values, cached_values, strict=True))
