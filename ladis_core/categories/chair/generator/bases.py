"""Builds the base of a generated chair."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from ladis_core.array_types import FloatArray
from ladis_core.categories.chair.generator.adjustments import add_roundness
from ladis_core.categories.chair.generator.parameters import ChairParameters
from ladis_core.categories.generation import RandomSampler
from ladis_core.categories.mesh_builder import ROUND_EXPONENT, SQUARE_EXPONENT, MeshBuilder, create_arc_path

_LEG_POINT_COUNT = 13
_LEG_FRACTIONS = np.linspace(0, 1, _LEG_POINT_COUNT)  # path parameter, from the foot to the top
_LEG_Y_SIGNS = {"front_leg": -1, "rear_leg": 1}


def _build_legs(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    splay = sampler.sample_or_zero(0.45, 0.02, 0.26)
    sagitta = sampler.sample_or_zero(0.22, -0.09, 0.07) * chair.clearance
    can_converge = chair.back in ("solid", "none") and not chair.apron
    top_scale = sampler(0.25, 0.7) if can_converge and sampler.sample_bool(0.15) else 1.0
    aspect_ratio = sampler(0.6, 1.7) if sampler.sample_bool(0.3) else 1
    half_size = chair.member_radius * np.array([1, aspect_ratio]) * (1 + chair.is_upholstered * sampler(0, 1))
    taper, beads = _sample_taper_and_beads(sampler)
    has_bent_top = chair.member_radius < 0.018 and sampler.sample_bool(0.3)
    has_center_legs = chair.half_width > 0.6 and sampler.sample_bool(0.2)
    paths = []
    for slot, y_sign in _LEG_Y_SIGNS.items():
        leg = {name.removeprefix(f"{slot}_"): value for name, value in vars(chair).items() if name.startswith(slot)}
        x, y = np.multiply(chair.get_leg_position(y_sign), (leg["stance_scale"], chair.leg_depth_scale))
        rake = splay + sampler.sample_or_zero(0.4, 0, 0.22) * (y_sign > 0 and chair.back != "none")
        rake = rake * leg["rake_scale"] + leg["rake"]
        foot_x = x + (splay * sampler(0.7, 1) * chair.leg_splay_scale + chair.leg_splay) * chair.clearance
        foot = (foot_x, y + y_sign * rake * chair.clearance, 0)
        top = (x * top_scale, y * top_scale, chair.clearance + 0.003)
        bow = sagitta * leg["curve_scale"] + np.copysign(leg["curve"] * chair.clearance, sagitta) * np.array([0.75, 1])
        path = create_arc_path(foot, top, (bow[0], y_sign * bow[1], 0), _LEG_POINT_COUNT)
        scale_profile = _compute_taper_profile(taper) * _compute_taper_profile(leg["taper"]) * beads
        exponent = add_roundness(chair.section_exponent, leg["roundness"])
        if has_bent_top:
            path[-2:, :2] *= [[0.95], [0.7]]
        builder.add_tube(slot, path, half_size, exponent, scale_profile, mirror=True)
        if has_center_legs:
            builder.add_tube(slot, path * (0, 1, 1), half_size, exponent, scale_profile)
        paths.append(path)
    front_path, rear_path = paths
    if chair.clearance > 0.2 and sampler.sample_bool(0.7 if chair.chair_type == "stool" else 0.42):
        _build_stretchers(builder, chair, sampler, front_path, rear_path)
    elif chair.back != "none" and sampler.sample_bool(0.04):  # rockers
        path = create_arc_path(front_path[0] + (0, -0.15, 0.04), rear_path[0] + (0, 0.15, 0.04), (0, 0, -0.06))
        builder.add_tube("runner", path, chair.member_radius, SQUARE_EXPONENT, mirror=True)


def _build_tripod(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    top_radius = chair.half_width * sampler(0.4, 0.8)
    foot_radius = top_radius + chair.clearance * sampler(0.05, 0.28)
    scale_profile = _sample_scale_profile(sampler)
    joint_index = sampler.sample_integer(3, 6)
    joints = []
    for angle in np.arange(3) * 2 * np.pi / 3 + np.pi * sampler.sample_integer(0, 1):
        direction = np.array([np.sin(angle), np.cos(angle), 0])
        top = top_radius * direction + (0, 0, chair.clearance)
        path = create_arc_path(foot_radius * direction, top, point_count=_LEG_POINT_COUNT)
        slot = "front_leg" if direction[1] < 0 else "rear_leg"
        builder.add_tube(slot, path, chair.member_radius, chair.section_exponent, scale_profile)
        joints.append(path[joint_index])
    if sampler.sample_bool(0.5):
        slot = "front_stretcher" if joints[1][1] < 0 else "rear_stretcher"
        builder.add_tube(slot, joints[1:], 0.7 * chair.member_radius, chair.section_exponent)
        builder.add_tube("side_stretcher", joints[:2], 0.7 * chair.member_radius, chair.section_exponent, mirror=True)


def _build_sled(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    """Add a bent tube under each side. A cantilever omits the rear leg."""
    radius = chair.member_radius
    exponent = chair.section_exponent
    x, front_y = chair.get_leg_position(-1)
    _, rear_y = chair.get_leg_position(1)
    z = chair.clearance
    front_top, rear_top = (x, front_y, z), (x, rear_y, z)
    runner_x = x + sampler.sample_or_zero(0.5, 0, 0.15) * z
    front_foot = (runner_x, front_y - sampler(-0.1, 0.2) * z, radius)
    rear_foot = (runner_x, rear_y + sampler(-0.05, 0.3) * z, radius)
    corners = [front_top, front_foot, rear_foot]
    slots = ["front_leg", "runner"]
    if chair.base == "sled":
        corners.append(rear_top)
        slots.append("rear_leg")
    half_size = (radius * (1 + sampler.sample_or_zero(0.25, 0.5, 2)), radius)
    builder.add_bent_tube(slots, corners, half_size, exponent, sampler(0.01, 0.14))
    builder.add_tube("side_rail", [front_top, rear_top], half_size, exponent, mirror=True)
    if sampler.sample_bool(0.85 if chair.base == "cantilever" else 0.3):
        sagitta = sampler.sample_or_zero(0.3, 0, 0.08)
        _add_crossbar(builder, "rear_stretcher", np.array(rear_foot), radius, exponent, sagitta)
    if sampler.sample_bool(0.25):
        joint = create_arc_path(front_foot, front_top)[sampler.sample_integer(1, 4)]
        _add_crossbar(builder, "front_stretcher", joint, radius, exponent)


def _build_folding_base(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    radius = chair.member_radius
    exponent = chair.section_exponent
    x, front_y = chair.get_leg_position(-1)
    _, rear_y = chair.get_leg_position(1)
    half_size = (radius, radius * sampler(1, 2.2))
    is_crossed = sampler.sample_bool(0.7)
    if chair.back == "none" and sampler.sample_bool(0.5):  # a camp stool, whose legs cross from side to side
        for slot, y in (("front_leg", front_y), ("rear_leg", rear_y)):
            builder.add_tube(slot, [(-x, y, 0), (x * 0.9, y, chair.clearance)], half_size, exponent, mirror=True)
        return
    front_top_y = rear_y * sampler(0.5, 1)
    rear_top_y = front_y * sampler(0.2, 0.9) if is_crossed else rear_y * sampler(0, 0.7)
    for name, leg_x, foot_y, top_y in (
        ("front", x, front_y, front_top_y),
        ("rear", x - 2 * radius, rear_y, rear_top_y),
    ):
        foot = (leg_x, foot_y * sampler(1, 1.7), 0)
        path = create_arc_path(foot, (leg_x, top_y, chair.clearance + 0.01), point_count=9)
        builder.add_tube(f"{name}_leg", path, half_size, exponent, mirror=True)
        if sampler.sample_bool(0.8):
            _add_crossbar(builder, f"{name}_stretcher", path[sampler.sample_integer(0, 3)], radius, exponent)


def _build_trestle(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    """Add an end board on each side, made of a front and a rear half that may separate toward the floor."""
    x = chair.half_width * sampler(0.6, 0.97)
    half_thickness = sampler(0.008, 0.06)
    scale_profile = 1 + sampler.sample_or_zero(0.6, 0, 0.5) * (1 - _LEG_FRACTIONS)
    scale_profile -= sampler.sample_or_zero(0.4, 0, 0.4) * np.sin(np.pi * _LEG_FRACTIONS)
    half_depth = chair.half_depth * sampler(0.35, 0.48)
    separation = sampler.sample_or_zero(0.5, 0, 0.5)
    for slot, y_sign in _LEG_Y_SIGNS.items():
        y = y_sign * half_depth * (scale_profile + separation * (1 - _LEG_FRACTIONS))
        path = np.column_stack([np.full_like(y, x), y, chair.clearance * _LEG_FRACTIONS])
        builder.add_tube(slot, path, (half_thickness, half_depth), SQUARE_EXPONENT, scale_profile, mirror=True)
    if sampler.sample_bool(0.5):
        joint = np.array([x, 0, chair.clearance * sampler(0.2, 0.7)])
        _add_crossbar(builder, "front_stretcher", joint, chair.member_radius, SQUARE_EXPONENT)


def _build_plinth(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    x, front_y = chair.get_leg_position(-1)
    _, rear_y = chair.get_leg_position(1)
    half_height = chair.clearance / 2
    builder.add_slab("plinth", (0, (front_y + rear_y) / 2, half_height), (x, (rear_y - front_y) / 2, half_height))


def _build_pedestal(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    radius = min(chair.half_width, 0.3) * sampler(0.55, 1.15) * chair.foot_spread_scale
    height = min(sampler(0.01, 0.09), 0.3 * chair.clearance)
    scale_profile = [1, 1, sampler(0.15, 1)]
    path = create_arc_path((0, 0, 0), (0, 0, height), point_count=3)
    builder.add_tube("disc", path, radius, sampler.sample_exponent(0.8), scale_profile)
    _build_column(builder, chair, sampler, height / 2)
    if chair.clearance > 0.5 and sampler.sample_bool(0.5):  # a foot ring
        joint = np.array([0.13, 0, chair.clearance * sampler(0.3, 0.5)])
        _add_crossbar(builder, "front_stretcher", joint, 0.01, ROUND_EXPONENT, -0.17)
        _add_crossbar(builder, "rear_stretcher", joint, 0.01, ROUND_EXPONENT, sampler.sample_or_zero(0.5, 0.1, 0.17))


def _build_star_base(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler) -> None:
    spoke_count = sampler.sample_choice({3: 0.3, 4: 2.5, 5: 7, 6: 0.5})
    wheel_radius = min(sampler.sample_or_zero(0.8, 0.018, 0.04), 0.15 * chair.clearance)
    half_size = chair.member_radius * sampler(0.8, 1.3) + np.array([sampler(0.002, 0.018), sampler(0.002, 0.018)])
    radius = sampler(0.24, 0.42) * chair.foot_spread_scale
    tip_z = 2 * wheel_radius + half_size[1] + sampler.sample_or_zero(0.4, 0, 0.025) * (wheel_radius > 0)
    hub_z = min(tip_z + sampler.sample_or_zero(0.8, 0, 0.1), 0.6 * chair.clearance)
    spoke_path = create_arc_path((0, 0, hub_z), (0, radius, tip_z), (0, 0, sampler.sample_or_zero(0.5, -0.01, 0.03)))
    scale_profile = np.linspace(1, sampler(0.55, 1), len(spoke_path))
    wheel_half_width = wheel_radius * sampler(0.4, 1)
    axle_y = radius + sampler(-0.02, 0.02)
    axle_path = [(-wheel_half_width, axle_y, wheel_radius), (wheel_half_width, axle_y, wheel_radius)]
    stem_path = [(0, radius - 0.01, wheel_radius), (0, radius - 0.01, tip_z)]
    phase = np.pi / spoke_count * sampler.sample_integer(0, 1) if sampler.sample_bool(0.7) else sampler(0, np.pi)
    for angle in phase + np.arange(spoke_count) * 2 * np.pi / spoke_count:
        builder.warp = Rotation.from_euler("z", angle).apply
        builder.add_tube("spoke", spoke_path, half_size, chair.section_exponent, scale_profile)
        if wheel_radius:
            builder.add_tube("wheel", axle_path, wheel_radius, ROUND_EXPONENT)
            builder.add_tube("wheel", stem_path, 0.009, ROUND_EXPONENT)
    builder.warp = np.asarray
    _build_column(builder, chair, sampler, max(hub_z - sampler(0.02, 0.07), 0.01))


def _build_column(builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler, bottom: float) -> None:
    if sampler.sample_bool(0.7):  # a telescopic sleeve
        scale_profile = np.where(sampler(0.3, 0.8) > _LEG_FRACTIONS, sampler(1, 1.7), 1)
    else:
        scale_profile = _sample_scale_profile(sampler)
    path = create_arc_path((0, 0, bottom), (0, 0, chair.clearance), point_count=_LEG_POINT_COUNT)
    radius = chair.member_radius + sampler(0.004, 0.02)
    exponent = add_roundness(sampler.sample_exponent(0.85), chair.column_roundness)
    builder.add_tube("column", path, radius, exponent, scale_profile * _compute_taper_profile(chair.column_taper))
    if sampler.sample_bool(0.75):
        half_size = (sampler(0.04, 0.12), sampler(0.06, 0.16), min(sampler(0.005, 0.035), 0.1 * chair.clearance))
        mount_z = chair.clearance - half_size[2]
        builder.add_slab("mount", (0, sampler(-0.02, 0.04), mount_z), half_size, chair.outline_exponent)
        if sampler.sample_bool(0.5):
            lever_tip = (chair.half_width * sampler(0.7, 1.15), sampler(-0.1, 0.05), mount_z - sampler(0, 0.04))
            lever_path = [(0, 0, mount_z), lever_tip]
            builder.add_tube("mount", lever_path, 0.007, ROUND_EXPONENT, [0.7, 1.4], mirror=sampler.sample_bool(0.3))


def _sample_scale_profile(sampler: RandomSampler) -> FloatArray:
    taper, beads = _sample_taper_and_beads(sampler)
    return _compute_taper_profile(taper) * beads


def _sample_taper_and_beads(sampler: RandomSampler) -> tuple[float, FloatArray]:
    """Draw a leg's optional taper, and its section scale at `_LEG_FRACTIONS` for lathe beads and a wider foot."""
    taper = sampler.sample_or_zero(0.45, -0.15, 0.55)
    beads = 1 + sampler.sample_or_zero(0.2, 0.1, 0.35) * sampler.rng.uniform(-1, 1, _LEG_POINT_COUNT)
    return taper, beads * np.where(_LEG_FRACTIONS == 0, 1 + sampler.sample_or_zero(0.15, 0.1, 0.6), 1)


def _compute_taper_profile(taper: float) -> FloatArray:
    """Compute the section scale at `_LEG_FRACTIONS` of a leg that loses the fraction `taper` at its foot."""
    return 1 - taper * (1 - _LEG_FRACTIONS)


def _build_stretchers(
    builder: MeshBuilder, chair: ChairParameters, sampler: RandomSampler, front_path: FloatArray, rear_path: FloatArray
) -> None:
    exponent = chair.section_exponent
    half_size = chair.member_radius * sampler(0.4, 0.95) * np.array([1, sampler(1, 1.7)])
    pattern = sampler.sample_choice({"box": 5, "H": 2, "sides": 1.5, "X": 0.7, "ring": 0.7 + 5 * chair.has_round_seat})
    for index in {sampler.sample_integer(2, 8) for _ in range(sampler.sample_integer(1, 2))}:
        sagitta = 0.4 * front_path[index, 0] * (pattern == "ring")
        start = front_path[index]
        end = rear_path[index] * (-1 if pattern == "X" else 1, 1, 1)
        builder.add_tube(
            "side_stretcher", create_arc_path(start, end, (sagitta, 0, 0)), half_size, exponent, mirror=True
        )
        if pattern == "H":
            _add_crossbar(builder, "front_stretcher", (start + end) / 2, half_size[0], exponent)
        if pattern in ("box", "ring"):
            joint_index = index + sampler.sample_integer(-1, 2) * (pattern == "box" and sampler.sample_bool(0.5))
            for slot, path, y_sign in (("front_stretcher", front_path, -1), ("rear_stretcher", rear_path, 1)):
                if sampler.sample_bool(0.88):
                    _add_crossbar(builder, slot, path[joint_index], half_size.mean(), exponent, y_sign * sagitta)


def _add_crossbar(
    builder: MeshBuilder, slot: str, joint: FloatArray, radius: float, exponent: float, sagitta: float = 0.0
) -> None:
    """Add a tube from `joint` to its mirror image, with its midpoint offset by `sagitta` along Y."""
    builder.add_tube(slot, create_arc_path(joint * (-1, 1, 1), joint, (0, sagitta, 0)), radius, exponent)


# The builder for each value of `ChairParameters.base`.
BASE_BUILDERS: dict[str, Callable[[MeshBuilder, ChairParameters, RandomSampler], None]] = {
    "legs": _build_legs,
    "tripod": _build_tripod,
    "sled": _build_sled,
    "cantilever": _build_sled,
    "folding": _build_folding_base,
    "trestle": _build_trestle,
    "block": _build_plinth,
    "pedestal": _build_pedestal,
    "star": _build_star_base,
    "none": lambda builder, chair, sampler: None,
}
