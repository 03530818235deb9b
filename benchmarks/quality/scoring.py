"""Check of `Editor.score` on scripted deformations, which share no code with training or editing."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import trimesh

from ladis_core import Editor

from .benchmark_mesh import BenchmarkMesh, CheckCase, CheckResult, EditFunction

# A description, its opposite, and the (n, 3) vertex displacements that the description matches.
Deformation = tuple[str, str, np.ndarray]

_get_editor = cache(Editor)


def generate_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield each deformation of `chair` with a random sign, at 70% to 130% of its nominal size."""
    for description, opposite, displacements in generate_deformations(chair):
        sign = rng.choice((1, -1))
        scale = sign * rng.uniform(0.7, 1.3)
        prompt, opposite_prompt = (description, opposite)[::sign]
        yield CheckCase(
            description, prompt, partial(check_score_signs, chair, scale * displacements, prompt, opposite_prompt)
        )


def generate_deformations(chair: BenchmarkMesh) -> Iterator[Deformation]:
    """Yield the deformations that apply to `chair`, at their nominal size."""
    x, y, z = chair.mesh.vertices.T[..., None]
    x_axis, y_axis, z_axis = np.eye(3)
    seat_top = chair.gauge.seat_z
    seat_bottom = seat_top - chair.measures.get("seat_thickness", 0.0)
    heights_above_seat = np.maximum(z - seat_top, 0)

    yield "a taller chair", "a shorter chair", 0.18 * z * z_axis
    if chair.has_back:  # Without a back, width and depth are ambiguous.
        yield "a wider seat", "a narrower seat", 0.18 * x * x_axis
        yield "a deeper seat", "a shallower seat", 0.18 * y * y_axis
    if chair.admits("legs longer"):
        yield "longer legs", "shorter legs", 0.22 * np.minimum(z, seat_bottom) * z_axis
    if chair.admits("seat thicker"):
        yield "a thicker seat", "a thinner seat", 0.3 * np.clip(z - seat_bottom, 0, seat_top - seat_bottom) * z_axis
    if "leg_splay" in chair.measures and chair.base == "four-legs":
        outward = np.tanh(x / 0.05) * x_axis + np.tanh((y - y[z < 0.1].mean()) / 0.05) * y_axis
        yield "legs that splay out more", "legs that splay out less", 0.1 * np.maximum(seat_bottom - z, 0) * outward
    if "back_height" in chair.measures:
        yield "a taller back", "a shorter back", 0.22 * heights_above_seat * z_axis
        yield "a more reclined back", "a more upright back", 0.17 * heights_above_seat * y_axis


def check_score_signs(
    chair: BenchmarkMesh, displacements: np.ndarray, prompt: str, opposite_prompt: str, _: EditFunction
) -> CheckResult:
    """Check that the (n, 3) `displacements` score above 0 for `prompt`, and below 0 for `opposite_prompt`."""
    target = trimesh.Trimesh(chair.mesh.vertices + displacements, chair.mesh.faces, process=False)
    score, opposite_score = (
        _get_editor().score(chair.mesh, target, text, "+Z", "-Y") for text in (prompt, opposite_prompt)
    )
    failures = ["description not positive"] if score <= 0 else []
    failures += ["opposite not negative"] if opposite_score >= 0 else []
    return CheckResult(failures, f"{score:.2f} and {opposite_score:.2f}", {"score": score})
