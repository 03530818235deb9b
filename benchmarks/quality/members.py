"""Edits of members that are chosen by name, side and order. The named ones must change, and their peers stay still."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import trimesh
from damage import distances
from gauge import X, Y, Z
from scipy.spatial import KDTree

from .benchmark_mesh import BenchmarkMesh, CheckCase, CheckResult, EditFunction
from .member_regions import MemberRegions

STILL_TOLERANCE = 1e-6
Measure = Callable[[np.ndarray, np.ndarray], float]  # of a region's (k, 3) points before and after


def measure_growth(axes: Sequence[int], before: np.ndarray, after: np.ndarray) -> float:
    """Return the largest factor by which a region has grown along `axes`, or the smallest if it has shrunk."""
    ratios = after[:, axes].std(axis=0) / before[:, axes].std(axis=0)
    return float(ratios[np.abs(np.log(ratios)).argmax()])


def measure_section(axis: int, before: np.ndarray, after: np.ndarray) -> float:
    """Return the factor by which the thin side of a slice of a bar along `axis` has grown."""
    spreads = []
    for points in (before, after):
        design = np.column_stack([before[:, axis], np.ones(len(before))])  # removes any slant
        lateral = np.delete(points, axis, axis=1)
        spreads.append(np.linalg.svd(lateral - design @ np.linalg.lstsq(design, lateral, rcond=None)[0])[1][-1])
    return float(spreads[1] / spreads[0])


def measure_shift(axis: int, before: np.ndarray, after: np.ndarray) -> float:
    """Return the mean displacement along `axis`."""
    return float((after - before)[:, axis].mean())


def list_cases(chair: BenchmarkMesh, rng: random.Random) -> Iterator[CheckCase]:
    """Yield a case for each request whose members can be located on `chair`."""
    regions = MemberRegions(chair)
    seat_top = chair.gauge.seat[np.abs(chair.gauge.seat - chair.gauge.seat.mean(axis=0)).max(axis=1) < 0.08]
    is_seat = KDTree(seat_top).query(regions.points, distance_upper_bound=0.005)[0] < np.inf

    def create_case(
        request: str,
        prompts: Sequence[str],
        targets: Sequence[np.ndarray],
        peers: Sequence[np.ndarray],
        measure: Measure | None,
        limits: tuple[float, float] = (0, 0),
    ) -> CheckCase:
        prompt = rng.choice(prompts)
        return CheckCase(request, prompt, partial(judge_edit, regions, prompt, targets, peers, measure, limits))

    along_x, along_y, upright = (partial(measure_section, axis) for axis in (X, Y, Z))
    rise = partial(measure_shift, Z)
    if legs := regions.legs:
        for request, template, limits in (
            ("side: one leg thicker", "make the {} leg 30% thicker", (1.2, 1.4)),
            ("side: one leg thinner", "slim down the {} leg", (0.6, 0.92)),
        ):
            index = rng.randrange(4)
            name = ("front left", "front right", "back left", "rear right")[index]
            peers = [is_seat, *legs[:index], *legs[index + 1 :]]
            yield create_case(request, [template.format(name)], [legs[index]], peers, upright, limits)
    if stretchers := regions.side_stretchers:
        still = [is_seat, *legs]
        prompts = "make the stretchers thicker", "the stretchers are too thin"
        yield create_case("name: stretchers thicker", prompts, stretchers, [is_seat], along_y, (1.15, 1.6))
        prompts = "stretchers 25% thinner", "thin the side stretchers by a quarter"
        yield create_case("name: stretchers thinner", prompts, stretchers, [is_seat], along_y, (0.68, 0.82))
        prompts = "raise the stretchers", "move the stretchers up"
        yield create_case("name: stretchers raised", prompts, stretchers, [is_seat], rise, (0.01, 0.08))
        prompts = "remove the left stretcher", "delete the stretcher on the left"
        yield create_case("side: stretcher removed", prompts, stretchers[:1], [*still, stretchers[1]], None)
    if stretcher := regions.front_stretcher:
        prompts = "front stretcher 50% thicker", "make the front stretcher 1.5 times as thick"
        yield create_case(
            "side: front stretcher thicker", prompts, stretcher, [is_seat, *legs[2:]], along_x, (1.4, 1.6)
        )
        prompts = "lower the front stretcher", "move the front stretcher down a bit"
        yield create_case(
            "side: front stretcher lowered", prompts, stretcher, [is_seat, *legs[2:]], rise, (-0.08, -0.006)
        )
    if rail := regions.top_rail:
        prompts = "make the top rail thicker", "thicker top rail"
        yield create_case("name: top rail thicker", prompts, rail, [is_seat, *legs], along_x, (1.15, 1.6))
        prompts = "make the top rail 30% taller", "top rail taller by 30%"
        height = partial(measure_growth, [Z])
        yield create_case("name: top rail taller", prompts, rail, [is_seat, *legs], height, (1.2, 1.4))
    if posts := regions.posts:
        prompts = "thicker back posts", "make the stiles chunkier"
        yield create_case("name: posts thicker", prompts, posts, [is_seat, *legs[:2]], upright, (1.12, 1.6))
        prompts = "make the right post 25% thinner", "right back post thinner by 25%"
        yield create_case("side: one post thinner", prompts, posts[1:], [is_seat, posts[0]], upright, (0.66, 0.87))
    if slats := regions.slats:
        width, middle = partial(measure_growth, [X]), len(slats) // 2
        others = [slats[0], *slats[2:]]
        prompts = "make the second slat from the left 40% thicker", "second slat from the left thicker by 40%"
        yield create_case("order: second slat thicker", prompts, slats[1:2], others, upright, (1.25, 1.5))
        prompts = "remove the rightmost slat", "delete the first slat from the right"
        yield create_case("order: end slat removed", prompts, slats[-1:], slats[:-1], None)
        prompts = "the middle slat wider", "widen the center slat"
        yield create_case(
            "order: middle slat wider", prompts, [slats[middle]], [slats[0], slats[-1]], width, (1.1, 1.6)
        )
    if rails := regions.back_rails:
        prompts = "make the second back rail from the top 30% thicker", "second rail from the top thicker by 30%"
        yield create_case(
            "order: second rail thicker", prompts, rails[1:2], [rails[0], *rails[2:]], along_x, (1.2, 1.4)
        )
        prompts = "remove the lowest back rail", "delete the bottom slat"
        yield create_case("order: lowest rail removed", prompts, rails[-1:], rails[:-1], None)
    if casters := regions.casters:
        size = partial(measure_growth, [Z])
        yield create_case(
            "name: casters bigger", ("bigger casters", "make the wheels larger"), casters, [], size, (1.1, 1.5)
        )
    if arms := regions.arms:
        prompts = "raise the left arm", "make the left armrest higher"
        yield create_case("side: one arm raised", prompts, arms[:1], arms[1:], rise, (0.01, 0.12))
        prompts = "make the right arm lower", "lower the arm on the right"
        yield create_case("side: one arm lowered", prompts, arms[1:], arms[:1], rise, (-0.12, -0.01))
        if chair.admits("arms removed"):
            yield create_case("side: one arm removed", ["remove the left arm"], arms[:1], [arms[1], is_seat], None)


def judge_edit(
    regions: MemberRegions,
    prompt: str,
    targets: Sequence[np.ndarray],
    peers: Sequence[np.ndarray],
    measure: Measure | None,
    limits: tuple[float, float],
    edit: EditFunction,
) -> CheckResult:
    """Check that `measure` of each of `targets` is within `limits`, or with no measure that each is gone."""
    chair, before = regions.chair, regions.points
    peers = [mask for mask in peers if mask.any()]
    if measure is None:
        result: trimesh.Trimesh = edit(chair.mesh, prompt, result="keep")
        gaps = [distances(before[mask], result.vertices, result.faces) for mask in (*targets, *peers)]
        faults = ["not removed"] if any((gap < 1e-4).mean() > 0.35 for gap in gaps[: len(targets)]) else []
        faults += ["peer damaged"] if any((gap > 1e-4).mean() > 0.1 for gap in gaps[len(targets) :]) else []
        return CheckResult(faults)
    vertices = np.asarray(edit(chair.mesh, prompt).vertices)
    after = regions.pins.at(vertices)
    values = [measure(before[mask], after[mask]) for mask in targets]
    faults = [] if all(limits[0] < value < limits[1] for value in values) else ["wrong amount"]
    drift = max((np.abs(after - before)[mask].max() for mask in peers), default=0)
    faults += ["peer moved"] if drift > STILL_TOLERANCE else []
    is_symmetric = len(targets) > 1
    faults += [fault for fault in chair.inspector.faults(vertices) if is_symmetric or fault != "lost symmetry"]
    return CheckResult(faults, f"{np.round(values, 3).tolist()}, drift {drift:.4f}")
