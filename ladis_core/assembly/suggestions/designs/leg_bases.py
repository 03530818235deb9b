"""Bases that meet the corners of the seat: four legs, bent frames, and the feet of upholstered seats."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.leg_copies import Spindle
from ladis_core.assembly.suggestions.designs.base_site import BaseSite
from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member
from ladis_core.assembly.suggestions.designs.site import Section
from ladis_core.geometry.primitives import PointsLike, create_rounded_box, fillet_path

_LEG_SLOTS = ("front_leg", "rear_leg")
_MIN_HEIGHT = 0.015
_MIN_FRAME_HEIGHT = 0.2  # A lower base has no room for stretchers or bends.
_MAX_UNBRACED_HEIGHT = 0.58
_MAX_BLOCK_HEIGHT = 0.15
_MAX_CHAIR_HALF_WIDTH = 0.36  # A wider seat is a bench, which neither rocks nor springs.
# Profiles of lathe work: the fraction of the height from the floor, and the relative radius there.
_TURNED_PROFILE = (
    (0, 0.03, 0.07, 0.1, 0.13, 0.16, 0.4, 0.62, 0.72, 0.77, 0.81, 0.85, 0.89, 0.93, 1),
    (0.45, 0.62, 0.5, 0.72, 0.72, 0.52, 0.72, 1.0, 0.85, 0.6, 0.98, 0.98, 0.65, 0.95, 0.95),
)
_BUN_PROFILE = ((0, 0.12, 0.4, 0.68, 0.8, 0.88, 1), (0.8, 1.25, 1.5, 1.2, 0.85, 1.1, 1.1))


def create_legs(site: BaseSite, splay: float = 0.0, taper: float = 0.0, stretchers: str = "") -> Iterator[Member]:
    """Yield four straight legs. With stretchers, they repeat any turning of the chair's own.

    Args:
        site: The chair.
        splay: Their outward slope along x and y. A narrow, high seat gets more, to stand safely.
        taper: The relative decrease of their thickness at the floor.
        stretchers: "H", "U", "X", "box" or "tiers", or empty for none.
    """
    if not (site.height > _MIN_FRAME_HEIGHT if stretchers else _MIN_HEIGHT < site.height < _MAX_UNBRACED_HEIGHT):
        return
    taper *= site.construction is not Construction.TUBE
    paths = [np.array([_compute_foot(site, joint, splay), joint.center]) for joint in site.leg_joints]
    turning = site.style.legs.turning if stretchers else None
    is_turned = turning is not None
    scales = np.array([1 - taper, 1]) if turning is None else turning[::2]
    for slot, path, joint in zip(_LEG_SLOTS, paths, site.leg_joints, strict=True):
        half_sizes = np.outer(scales, np.full(2, joint.half_size.mean()) if is_turned else joint.half_size)
        points = np.linspace(path[0], path[1], len(scales))
        spindle = Spindle(path, 0.9 * joint.half_size.mean()) if is_turned else None
        yield Member(slot, site.style.create_upright(points, half_sizes, is_turned or None), spindle)
    yield from _create_stretchers(site, paths, stretchers, 0.8 if is_turned else 1 - taper)


def create_turned_legs(site: BaseSite, profile: tuple[ArrayLike, ArrayLike], stretchers: str = "") -> Iterator[Member]:
    """Yield four legs with the lathe `profile`, and `stretchers` as for `create_legs` if there is room."""
    joint_radius = min(joint.half_size.min() for joint in site.leg_joints)
    length_ratio = site.height / joint_radius
    if not (length_ratio > 4.5 if profile is _TURNED_PROFILE else 1 < length_ratio < 5):
        return
    t = np.asarray(profile[0])
    if site.style.detail_level > 1:
        t = np.union1d(t, (t[1:] + t[:-1]) / 2)
    paths = [np.array([_compute_foot(site, joint, 0), joint.center]) for joint in site.leg_joints]
    radii = max(np.mean([joint.half_size for joint in site.leg_joints]), 0.019) * PchipInterpolator(*profile)(t)
    for slot, (foot, top) in zip(_LEG_SLOTS, paths, strict=True):
        yield Member(slot, site.style.create_upright(foot + np.outer(t, top - foot), radii[:, None], is_round=True))
    if site.height > _MIN_FRAME_HEIGHT:
        yield from _create_stretchers(site, paths, stretchers, 0.7)


def create_saber_legs(site: BaseSite) -> Iterator[Member]:
    """Yield four tapered legs that curve outward at the floor."""
    if not _MIN_FRAME_HEIGHT / 2 < site.height < _MAX_UNBRACED_HEIGHT:
        return
    t = site.style.divide_interval(0, 1, 8)[:, None]
    for slot, joint, sweep in zip(_LEG_SLOTS, site.leg_joints, (-0.11, 0.2), strict=True):
        foot = _compute_foot(site, joint, 0)
        path = foot + t * (joint.center - foot) + (1 - t) ** 2 * (0, sweep * min(site.height, 0.45), 0)
        yield Member(slot, site.style.create_upright(path, (0.62 + 0.38 * t) * joint.half_size))


def create_rockers(site: BaseSite) -> Iterator[Member]:
    """Yield four legs on two curved runners."""
    if not _MIN_FRAME_HEIGHT < site.height < 0.5 or site.seat.half_width > _MAX_CHAIR_HALF_WIDTH:
        return
    if len(site.get_points("all back")) < 40:
        return
    feet = np.array([_compute_foot(site, joint, 0.05) for joint in site.leg_joints])
    half_width = max(joint.half_size[0] for joint in site.leg_joints)
    half_height = max(0.7 * half_width, 0.011)
    low_y = feet[:, 1].mean() + 0.03

    def evaluate_runner(y: FloatArray) -> FloatArray:
        x = feet[0, 0] + (y - feet[0, 1]) * np.diff(feet[:, 0]) / np.diff(feet[:, 1])
        return np.column_stack([x, y, half_height + 0.45 * (y - low_y) ** 2])

    y = np.union1d(
        site.style.divide_interval(feet[0, 1] - 0.1, low_y, 6), site.style.divide_interval(low_y, feet[1, 1] + 0.2, 8)
    )
    yield Member("runner", site.style.create_board(evaluate_runner(y), (half_width, half_height)))
    paths = [
        np.array([foot, joint.center]) for foot, joint in zip(evaluate_runner(feet[:, 1]), site.leg_joints, strict=True)
    ]
    for slot, path, joint in zip(_LEG_SLOTS, paths, site.leg_joints, strict=True):
        yield Member(slot, site.style.create_upright(path, np.outer([0.75, 1], joint.half_size)))
    yield from _create_stretchers(site, paths, "H", 0.75)


def _compute_foot(site: BaseSite, joint: Section, splay: float) -> FloatArray:
    x, y, z = joint.center
    offset = max(splay * min(z, 0.5), min(0.27 * z - x, 0.12 * z))
    return np.array([x + offset, y + np.copysign(offset, y - site.seat.center_y), 0])


def _create_stretchers(site: BaseSite, paths: list[FloatArray], pattern: str, leg_scale: float) -> Iterator[Member]:
    """Join the front and rear (2, 3) leg `paths`, whose thickness at the floor is `leg_scale` times that at the top."""
    radius = max(0.68 * leg_scale * min(joint.half_size.min() for joint in site.leg_joints), 0.007)
    half_size = (radius, radius if site.style.is_round else 1.4 * radius)

    def find_joints(fraction: float) -> list[FloatArray]:
        return [foot + (top - foot) * (fraction * site.height - foot[2]) / (top[2] - foot[2]) for foot, top in paths]

    def create_bar(slot: str, ends: PointsLike, scale: float = 1.0) -> Member:
        if site.style.legs.turning is None:
            return Member(slot, site.style.create_rod(ends, np.multiply(half_size, scale)))
        return site.style.create_spindle(slot, ends, scale * radius, is_symmetric=True)

    def create_crossbar(slot: str, end: FloatArray, scale: float = 1.0) -> Member:
        return create_bar(slot, [end * (-1, 1, 1), end], scale)

    front, rear = find_joints(0.27 if pattern == "tiers" else 0.36)
    if pattern == "X":
        center = np.array([0, np.interp(0, [-front[0], rear[0]], [front[1], rear[1]]), front[2]])
        for end, scale in ((front, 1), (rear, 0.96)):
            yield create_bar("side_stretcher", [center, end], scale)
    elif pattern:
        yield create_bar("side_stretcher", [front, rear])
    crossbar_slots = ("front_stretcher", "rear_stretcher")
    if pattern in ("H", "U"):
        yield create_crossbar("front_stretcher", front if pattern == "U" else (front + rear) / 2, 0.88)
    elif pattern == "box":
        yield from map(create_crossbar, crossbar_slots, find_joints(0.5))
    elif pattern == "tiers":
        yield create_bar("side_stretcher", find_joints(0.6))
        for fraction in (0.35, 0.68):
            yield from map(create_crossbar, crossbar_slots, find_joints(fraction))


def create_sled(site: BaseSite, is_cantilever: bool = False) -> Iterator[Member]:
    """Yield a bent runner under each side. A cantilever has no rear legs, and its runners join behind."""
    if site.height < (_MIN_FRAME_HEIGHT if is_cantilever else 0.06) or site.has_stumps:
        return
    if is_cantilever and (site.seat.half_width > _MAX_CHAIR_HALF_WIDTH or site.height > 0.6):
        return
    radius = site.style.tube_radius
    front, rear = (joint.center for joint in site.leg_joints)
    front_foot, rear_foot = (_compute_foot(site, joint, 0.07) + (0, 0, radius) for joint in site.leg_joints)
    front_foot[0] = rear_foot[0] = max(front_foot[0], rear_foot[0])
    if is_cantilever:
        side = np.array([rear - (0, 0, radius), front - (0, 0, radius), front_foot, rear_foot + (0, 0.03, 0)])
        path = fillet_path(np.concatenate([side, side[::-1] * (-1, 1, 1)]), 0.07)
        yield Member("runner", site.style.create_tube(path, radius))
        yield Member("mount", site.style.create_tube([side[0] - (0, 0.03, 0), rear + (0, -0.03, 0.002)], 0.7 * radius))
        return
    path = fillet_path([front, front_foot, rear_foot, rear], 0.055)
    yield Member("runner", site.style.create_rod(path, radius, (1, 0, 0)))
    if site.height > _MIN_FRAME_HEIGHT:
        joint = front + 0.55 * (front_foot - front)
        yield Member("front_stretcher", site.style.create_rod([joint * (-1, 1, 1), joint], 0.8 * radius))


def create_hairpin_legs(site: BaseSite) -> Iterator[Member]:
    """Yield four V-shaped legs of bent rod."""
    if not 0.09 < site.height < 0.55 or site.has_stumps:
        return
    for slot, joint in zip(_LEG_SLOTS, site.leg_joints, strict=True):
        x, y, _ = joint.center
        inward = -0.075 * np.sign(y - site.seat.center_y)
        tops = [site.find_seat_column(*xy, 0.015)[0] + (0, 0, 0.004) for xy in ((x - 0.075, y), (x, y + inward))]
        foot = _compute_foot(site, joint, 0.08)
        half_gap = 0.1 * (tops[1] - tops[0]) * (1, 1, 0)
        path = fillet_path([tops[0], foot - half_gap, foot + half_gap, tops[1]], 0.02)
        vertices, faces = site.style.create_tube(path, 0.006)
        vertices[:, 2] -= vertices[:, 2].min() * (1 - vertices[:, 2] / vertices[:, 2].max())
        yield Member(slot, (vertices, faces))


def create_crossed_legs(site: BaseSite) -> Iterator[Member]:
    """Yield an X under each side, and a bar between their crossings."""
    if not _MIN_FRAME_HEIGHT < site.height < 0.6 or site.has_stumps:
        return
    front, rear = (joint.center for joint in site.leg_joints)
    radius, x = min(site.leg_joints[0].half_size.min(), 0.024), min(front[0], rear[0])
    for slot, start, end, scale in zip(_LEG_SLOTS, (front, rear), (rear, front), (1, 0.94), strict=True):
        top = site.find_seat_column(x, end[1], radius)[0] + (0, 0, 0.004)
        yield Member(slot, site.style.create_upright([(x, start[1], 0), top], (scale * radius, 1.4 * radius)))
    crossing = np.array([x, (front[1] + rear[1]) / 2, (front[2] + rear[2]) / 4])
    yield Member("front_stretcher", site.style.create_rod([crossing * (-1, 1, 1), crossing], 0.7 * radius))


def create_plinth(site: BaseSite) -> Iterator[Member]:
    """Yield a recessed block."""
    if _MIN_HEIGHT < site.height < _MAX_BLOCK_HEIGHT:
        front, rear = (joint.center for joint in site.leg_joints)
        half_size = (min(front[0], rear[0]), (rear[1] - front[1]) / 2, max(front[2], rear[2]) / 2)
        yield Member("plinth", create_rounded_box(half_size)).apply_translation(
            (0, (front[1] + rear[1]) / 2, half_size[2])
        )


def create_skids(site: BaseSite) -> Iterator[Member]:
    """Yield a solid runner under each side."""
    if _MIN_HEIGHT < site.height < _MAX_BLOCK_HEIGHT:
        front, rear = (joint.center for joint in site.leg_joints)
        half_height = max(front[2], rear[2]) / 2
        ends = [(*joint[:2], half_height) for joint in (front - (0, 0.02, 0), rear + (0, 0.02, 0))]
        yield Member("runner", site.style.create_board(ends, (0.024, half_height)))


_LEG_CONSTRUCTIONS = Construction.FRAME | Construction.UPHOLSTERY
LEG_BASE_DESIGNS = (
    Design("tapered legs", Construction.JOINERY | Construction.UPHOLSTERY, partial(create_legs, splay=0.02, taper=0.4)),
    Design("splayed legs", _LEG_CONSTRUCTIONS | Construction.SWIVEL, partial(create_legs, splay=0.17, taper=0.35)),
    Design("block feet", Construction.UPHOLSTERY, create_legs),
    Design(
        "legs with an H stretcher", _LEG_CONSTRUCTIONS, partial(create_legs, splay=0.06, taper=0.12, stretchers="H")
    ),
    Design("legs with a box stretcher", Construction.FRAME, partial(create_legs, stretchers="box")),
    Design("legs with an X stretcher", Construction.FRAME, partial(create_legs, splay=0.1, taper=0.15, stretchers="X")),
    Design("legs with two tiers of rungs", Construction.FRAME, partial(create_legs, splay=0.08, stretchers="tiers")),
    Design("legs with a footrest", Construction.FRAME, partial(create_legs, splay=0.04, taper=0.25, stretchers="U")),
    Design(
        "turned legs",
        Construction.JOINERY | Construction.UPHOLSTERY,
        partial(create_turned_legs, profile=_TURNED_PROFILE, stretchers="H"),
    ),
    Design("bun feet", Construction.UPHOLSTERY, partial(create_turned_legs, profile=_BUN_PROFILE)),
    Design("saber legs", Construction.JOINERY | Construction.UPHOLSTERY, create_saber_legs),
    Design("rockers", Construction.JOINERY, create_rockers),
    Design("crossed legs", Construction.FRAME, create_crossed_legs),
    Design("sled base", Construction.METAL | Construction.UPHOLSTERY, create_sled),
    Design("cantilever base", Construction.METAL, partial(create_sled, is_cantilever=True)),
    Design("hairpin legs", Construction.TUBE | Construction.UPHOLSTERY, create_hairpin_legs),
    Design("plinth", Construction.UPHOLSTERY, create_plinth),
    Design("skids", Construction.UPHOLSTERY, create_skids),
)
