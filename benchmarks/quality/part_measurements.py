"""Measures of individual parts that the referee lacks.

Each factory locates one part on the source mesh with rays and cross-sections. It returns a function that measures the
same surface points on edited vertices, or None if the part cannot be located unambiguously.
"""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean

import numpy as np
from gauge import Pins, X, Y, Z, cast, grid
from verdict import Chair

from .cross_sections import (
    compute_cross_section,
    fit_least_squares,
    group_section_segments,
    measure_corner_radius,
    measure_roundness,
    measure_sagitta,
    measure_thickness,
    normalize_range,
)

Measurements = dict[str, float]
MeasureFunction = Callable[[np.ndarray], Measurements]  # Takes (n, 3) vertices in the source's topology.

TOP_VIEW_RESOLUTION = 80
LEG_QUADRANTS = ((-1, -1), (1, -1), (-1, 1), (1, 1))  # Signs of x and y. The front legs come first.
LEG_SECTION_COUNT = 14
MIN_LEG_SECTION_COUNT = 6
MAX_LEG_SECTION_RATIO = 1.6  # A section that is this much wider than the median includes a stretcher.
# The fractions of the seat that the referee's samples cover.
SAMPLED_SEAT_WIDTH = 0.8
SAMPLED_SEAT_DEPTH = 0.75


def sample_top_view(chair: Chair) -> tuple[Pins, np.ndarray]:
    """Sample the surface of `chair` that is visible from above. Return the bound samples and their (n, 3) positions."""
    low, high = chair.mesh.bounds
    xs, ys = (np.linspace(low[axis], high[axis], TOP_VIEW_RESOLUTION + 2)[1:-1] for axis in (X, Y))
    pins = cast(chair.mesh, grid(xs, ys, [2.0]), (0, 0, -1))[0]
    return pins, pins.at(chair.mesh.vertices)


def compute_back_distances(chair: Chair, points: np.ndarray) -> np.ndarray:
    """Compute how far each of (n, 3) `points` lies in front of the plane of the back, along Y. 1 if there is none."""
    if "back" not in chair.gauge.pins:
        return np.ones(len(points))
    back_points = chair.gauge.pins["back"].at(chair.mesh.vertices)
    return np.polyval(np.polyfit(back_points[:, Z], back_points[:, Y], 1), points[:, Z]) - points[:, Y]


def create_bounds_measure(chair: Chair) -> MeasureFunction:
    """Create the measure of the bounding box's extents."""

    def measure_bounds(vertices: np.ndarray) -> Measurements:
        return dict(zip(("chair_width", "chair_depth", "chair_height"), np.ptp(vertices, axis=0), strict=True))

    return measure_bounds


def create_leg_measure(chair: Chair) -> MeasureFunction | None:
    """Create the measures of four legs, one in each quadrant. They are averaged over all, front and rear legs."""
    if chair.base != "four-legs" or chair.kind == "folding" or chair.measures.get("leg_length", 0) < 0.1:
        return None
    heights = np.linspace(0.05, 0.9, LEG_SECTION_COUNT) * chair.measures["leg_length"]
    sections = [compute_cross_section(chair.mesh, Z, height) for height in heights]
    if not all(len(segments) for _, segments in sections):
        return None
    foot_points = sections[0][1][..., :2].reshape(-1, 2)
    base_center = (foot_points.min(axis=0) + foot_points.max(axis=0)) / 2
    legs = [_select_leg_sections(sections, base_center, quadrant) for quadrant in LEG_QUADRANTS]
    if not all(legs):
        return None

    def measure_legs(vertices: np.ndarray) -> Measurements:
        leg_measurements = [
            _measure_leg([section.at(vertices) for section in leg], base_center, chair.gauge.half_width) for leg in legs
        ]
        groups_by_prefix = {"": leg_measurements, "front_": leg_measurements[:2], "rear_": leg_measurements[2:]}
        means: Measurements = {
            prefix + name: fmean(leg[name] for leg in group)
            for prefix, group in groups_by_prefix.items()
            for name in leg_measurements[0]
        }
        positions = np.array([(leg["leg_x"], leg["leg_y"]) for leg in leg_measurements])
        return means | {"leg_stance": float(np.linalg.norm(positions.std(axis=0)))}

    return measure_legs


def _select_leg_sections(
    sections: list[tuple[Pins, np.ndarray]], base_center: np.ndarray, quadrant: tuple[int, int]
) -> list[Pins]:
    """Return the outlines of the leg in `quadrant` at the heights that have no stretcher, or none if too few do."""
    outlines = []
    widths = []
    for pins, segments in sections:
        offsets = (segments[..., :2] - base_center) * quadrant
        quadrant_mask = (offsets > 0).all(axis=2).any(axis=1)
        if quadrant_mask.any() and offsets[quadrant_mask].min() > 0.01:
            outlines.append(pins[np.repeat(quadrant_mask, 2)])
            widths.append(np.ptp(offsets[quadrant_mask], axis=(0, 1)).max())
    if len(outlines) < MIN_LEG_SECTION_COUNT:
        return []
    max_width = MAX_LEG_SECTION_RATIO * np.median(widths)
    return [outline for outline, width in zip(outlines, widths, strict=True) if width < max_width]


def _measure_leg(outlines: list[np.ndarray], base_center: np.ndarray, seat_half_width: float) -> Measurements:
    """Measure one leg from its (k, 3) `outlines`, which are ordered from the foot up."""
    centerline = np.array([(outline.min(axis=0) + outline.max(axis=0)) / 2 for outline in outlines])
    section_basis = np.linalg.svd((centerline[-1] - centerline[0])[None])[2][1:].T
    planar_outlines = [outline @ section_basis for outline in outlines]
    thicknesses = np.array([measure_thickness(outline) for outline in planar_outlines]) + 1e-6
    foot_radius, top_radius = np.linalg.norm(centerline[[0, -1], :2] - base_center, axis=1)
    return {
        "leg_thickness": thicknesses.mean(),
        "leg_curve": measure_sagitta(centerline),
        "leg_roundness": float(np.median([measure_roundness(outline) for outline in planar_outlines])),
        "leg_taper": 2 * fit_least_squares(np.log(thicknesses), normalize_range(centerline[:, Z]))[0],
        "leg_lean": np.degrees(np.arctan2(foot_radius - top_radius, centerline[-1, Z] - centerline[0, Z])),
        "leg_inset": 1 - np.abs(outlines[-1][:, X]).max() / seat_half_width,
        "leg_x": centerline[:, X].mean(),
        "leg_y": centerline[:, Y].mean(),
    }


def create_foot_measure(chair: Chair) -> MeasureFunction | None:
    """Create the measure of the horizontal size of a star or pedestal base."""
    if chair.base not in ("star", "pedestal"):
        return None
    foot_mask = chair.mesh.vertices[:, Z] < 0.25 * chair.gauge.seat_z
    return lambda vertices: {"foot_spread": measure_thickness(vertices[foot_mask, :2])}


def create_seat_measure(chair: Chair) -> MeasureFunction:
    """Create the measures of the seat's top surface and, where no arm covers them, of its front corners."""
    pins, points = sample_top_view(chair)
    inner_points = chair.gauge.seat
    plane_heights = np.polyval(np.polyfit(inner_points[:, Y], inner_points[:, Z], 1), points[:, Y])
    seat_mask = np.abs(points[:, Z] - plane_heights) < 0.04
    front_half = pins[seat_mask & (points[:, Y] < inner_points[:, Y].mean())]
    has_visible_corners = not chair.has_arms or chair.kind in ("office", "cantilever")

    def measure_seat(vertices: np.ndarray) -> Measurements:
        top_points = chair.gauge.pins["seat"].at(vertices)
        heights = top_points[:, Z]
        # u and v reach 1 at the seat's edges, so the quadratic terms extrapolate to its corners.
        u = SAMPLED_SEAT_WIDTH * normalize_range(top_points[:, X])
        v = SAMPLED_SEAT_DEPTH * normalize_range(top_points[:, Y])
        concavity = fit_least_squares(heights, u**2, v**2, v)[:2].sum()
        bottom_height = chair.gauge.pins["under"].at(vertices)[:, Z].mean() if "leg_length" in chair.measures else 0
        measurements = {
            "seat_height": heights.mean(),
            "seat_tilt": -np.degrees(np.arctan(fit_least_squares(heights, top_points[:, Y])[0])),
            "seat_hollow": concavity,
            "seat_loft": heights.mean() - bottom_height - concavity,  # Padding adds thickness, convexity or both.
        }
        if has_visible_corners:
            x, y, _ = front_half.at(vertices).T
            measurements["seat_roundness"] = measure_corner_radius(x, -y) / min(np.ptp(x) / 2, np.ptp(y))
        return measurements

    return measure_seat


def create_back_measure(chair: Chair) -> MeasureFunction | None:
    """Create the measures of the back's flare, top corners, and horizontal and vertical curvature."""
    if "back_height" not in chair.measures:
        return None
    mesh = chair.mesh
    gauge = chair.gauge
    back_height = mesh.bounds[1, Z] - gauge.seat_z
    ray_heights = gauge.seat_z + np.linspace(0.15, 0.97, 28) * back_height
    front_pins, rear_pins, points = _sample_back_surfaces(chair, ray_heights)
    lower_mask = points[:, Z] <= np.percentile(points[:, Z], 20)
    upper_mask = points[:, Z] >= np.percentile(points[:, Z], 80)

    # Curvature is measured on the mid-surface between the posts, so that neither a frame nor a cushion affects it.
    thicknesses = rear_pins.at(mesh.vertices)[:, Y] - points[:, Y]
    panel_mask = np.abs(normalize_range(points[:, X])) < 0.7
    panel_mask &= thicknesses < 1.5 * np.median(thicknesses[panel_mask]) + 0.005
    spans_width = np.ptp(normalize_range(points[:, X])[panel_mask] ** 2) > 0.3
    spans_height = spans_width and len(np.unique(points[panel_mask, Z].round(3))) > 0.7 * len(ray_heights)

    arm_height = gauge.pins["arms"].at(mesh.vertices)[:, Z].max() if "arms" in gauge.pins else 0
    cut_height = max(gauge.seat_z + 0.6 * back_height, arm_height + 0.02)
    top_vertex_mask = mesh.vertices[:, Z] > cut_height
    cut_section = compute_cross_section(mesh, Z, cut_height)[0]

    def measure_back(vertices: np.ndarray) -> Measurements:
        x, y, z = ((front_pins.at(vertices) + rear_pins.at(vertices)) / 2).T
        u = normalize_range(x)[panel_mask]
        v = normalize_range(z[panel_mask])
        measurements = {"back_flare": x[upper_mask].std() / x[lower_mask].std()}
        if spans_width:
            measurements["back_wrap"] = -fit_least_squares(y[panel_mask], u**2, v, v**2)[0]
        if mesh.bounds[1, Z] - cut_height > 0.06:
            top_points = np.vstack([vertices[top_vertex_mask], cut_section.at(vertices)])
            radius = measure_corner_radius(top_points[:, X], top_points[:, Z])
            measurements["back_roundness"] = radius / min(np.ptp(top_points[:, X]) / 2, 0.5 * back_height)
        if spans_height:
            quadratic, cubic = fit_least_squares(y[panel_mask], v**2, v**3, v, u**2)[:2]
            levels = np.linspace(-1, 1, 21)
            chord_offsets = (quadratic + cubic * levels) * (1 - levels**2)  # Positive towards the sitter.
            measurements["back_lumbar"] = chord_offsets[4:11].mean()
            measurements["back_bend"] = np.abs(chord_offsets).max()
        return measurements

    return measure_back


def _sample_back_surfaces(chair: Chair, heights: np.ndarray) -> tuple[Pins, Pins, np.ndarray]:
    """Return paired samples of the back's front and rear surface at `heights`, and the (n, 3) front positions."""
    origins = grid(np.linspace(-0.95, 0.95, 48) * chair.gauge.half_width, [chair.gauge.seat[:, Y].mean()], heights)
    front_pins, front_hits = cast(chair.mesh, origins, (0, 1, 0))
    rear_pins, rear_hits = cast(chair.mesh, origins[front_hits] * (1, 0, 1) + (0, 2, 0), (0, -1, 0))
    front_pins = front_pins[rear_hits]
    points = front_pins.at(chair.mesh.vertices)
    back_mask = np.abs(compute_back_distances(chair, points)) < 0.08
    return front_pins[back_mask], rear_pins[back_mask], points[back_mask]


def create_slat_measure(chair: Chair) -> MeasureFunction | None:
    """Create the thickness measure of two or more vertical slats between the posts, or else of three or more rails."""
    if "back_height" not in chair.measures or chair.kind in ("office", "armchair", "sofa"):
        return None
    mesh = chair.mesh
    seat_height = chair.gauge.seat_z
    back_height = mesh.bounds[1, Z] - seat_height

    def find_members(cut_axis: int, position: float, spacing_axis: int) -> list[Pins]:
        pins, segments = compute_cross_section(mesh, cut_axis, position)
        back_mask = np.abs(compute_back_distances(chair, segments.mean(axis=1))) < 0.1
        back_mask &= segments[..., Z].min(axis=1) > seat_height + 0.03
        return group_section_segments(pins, segments, back_mask, spacing_axis)

    def is_aligned(first_section: list[Pins], second_section: list[Pins], spacing_axis: int) -> bool:
        first, second = (
            np.array([member.at(mesh.vertices)[:, spacing_axis].mean() for member in section])
            for section in (first_section, second_section)
        )
        return len(first) == len(second) and bool(np.abs(first - second).max() < 0.02)

    lower, upper = (find_members(Z, seat_height + fraction * back_height, X) for fraction in (0.45, 0.68))
    left, right = (find_members(X, fraction * chair.gauge.half_width, Z) for fraction in (-0.11, 0.35))
    if len(lower) >= 4 and is_aligned(lower, upper, X):
        slats = lower[1:-1]
        section_axes = [X, Y]
    elif len(left) >= 3 and is_aligned(left, right, Z):
        slats = left
        section_axes = [Y, Z]
    else:
        return None
    return lambda vertices: {
        "slat_thickness": float(np.median([measure_thickness(slat.at(vertices)[:, section_axes]) for slat in slats]))
    }


def create_arm_measure(chair: Chair) -> MeasureFunction | None:
    """Create the measures of the arm at +X, from its top surface and one cross-section.

    The referee's symmetry check covers the other arm.
    """
    if "arm_height" not in chair.measures:
        return None
    mesh = chair.mesh
    gauge = chair.gauge
    pins, points = sample_top_view(chair)
    referee_points = gauge.pins["arms"].at(mesh.vertices)
    arm_mask = points[:, X] > np.abs(referee_points[:, X]).min() - 0.01
    arm_mask &= compute_back_distances(chair, points) > 0.06
    arm_mask &= points[:, Z] > gauge.seat[:, Z].max() + 0.04
    arm_mask &= np.abs(points[:, Z] - np.median(referee_points[:, Z])) < 0.07
    top_pins = pins[arm_mask]
    points = points[arm_mask]
    if len(points) < 20 or np.ptp(points[:, Y]) < 0.08:
        return None

    section_pins, segments = compute_cross_section(mesh, Y, float(np.median(points[:, Y])) + 1e-4)
    segment_mask = segments[..., X].min(axis=1) > points[:, X].min() - 0.03
    segment_mask &= segments[..., Z].max(axis=1) > gauge.seat_z + 0.04
    outlines = group_section_segments(section_pins, segments, segment_mask, Z)
    if not outlines:
        return None
    outline_pins = outlines[-1]
    is_panel = outline_pins.at(mesh.vertices)[:, Z].min() < gauge.seat_z + 0.04

    def measure_arm(vertices: np.ndarray) -> Measurements:
        top_points = top_pins.at(vertices)
        outline = outline_pins.at(vertices)[:, [X, Z]]
        width = np.ptp(outline[:, 0])
        v = normalize_range(top_points[:, Y])
        return {
            "arm_length": np.ptp(top_points[:, Y]),
            "arm_slope": np.degrees(np.arctan(fit_least_squares(top_points[:, Z], top_points[:, Y])[0])),
            "arm_curve": np.hypot(*(fit_least_squares(top_points[:, axis], v**2, v)[0] for axis in (X, Z))),
            "arm_spread": top_points[:, X].mean(),
            "arm_width": width,
            "arm_thickness": width if is_panel else measure_thickness(outline),
        }

    return measure_arm


MEASURE_FACTORIES: tuple[Callable[[Chair], MeasureFunction | None], ...] = (
    create_bounds_measure,
    create_leg_measure,
    create_foot_measure,
    create_seat_measure,
    create_back_measure,
    create_slat_measure,
    create_arm_measure,
)
