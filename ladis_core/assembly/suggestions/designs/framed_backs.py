"""Backs of two posts and an infill. Each is modeled in the flat frame of `BackSite`."""

from collections.abc import Generator, Iterator

import numpy as np
from scipy.interpolate import PchipInterpolator

from ladis_core.assembly.suggestions.designs.back_site import BackSite
from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member, divide_width, space_members

_CREST_MARGIN = 0.012  # from the top of a post to the top of the crest rail
_LOWER_RAIL_FRACTION = 0.2  # of the back's height
_BAY_PITCH = 0.48  # A wider back repeats its motif.
_VASE_PROFILE = PchipInterpolator([0, 0.1, 0.28, 0.68, 0.9, 1], [0.75, 0.55, 0.38, 1, 0.5, 0.7])


def create_ladder_back(site: BackSite) -> Iterator[Member]:
    """Yield arched slats that widen toward the top."""
    yield from _create_posts(site)
    count = int(np.clip(site.height / (0.09 + 1.5 * site.style.radius), 2, 4))
    pitch = 0.86 * site.height / count
    for index in range(count):
        half_height = min(0.24 * pitch, max(0.03, site.style.radius)) * (1 - 0.1 * index)
        z = site.height - _CREST_MARGIN - 1.6 * half_height - index * pitch
        yield _create_rail(site, "rung" if index else "top_rail", z, half_height, arch=0.9 * half_height)


def create_slat_back(site: BackSite) -> Iterator[Member]:
    """Yield flat vertical slats between two straight rails."""
    bottom, top = yield from _create_frame(site, 0.032)
    half_width = max(0.016, 0.7 * site.style.radius)
    for x in space_members(site.half_width - site.foot.half_size[0] + half_width, 4.2 * half_width):
        yield _create_slat(site, (x, bottom), (x, top), half_width)


def create_spindle_back(site: BackSite) -> Iterator[Member]:
    """Yield round spindles under an arched crest rail. They repeat the turning of the legs."""
    bottom, top = yield from _create_frame(site, 0.03, arch=0.022)
    radius = 0.75 * site.rail_half_thickness
    for x in space_members(site.half_width, max(0.06, 6 * radius)):
        path = np.linspace((x, 0, bottom), (x, 0, top), 5)
        if site.style.legs.turning is None:
            yield site.bend_member("slat", site.style.create_tube(path, radius))
        else:
            yield site.style.create_spindle("slat", site.bend_points(path[[0, -1]]), radius)


def create_fan_back(site: BackSite) -> Iterator[Member]:
    """Yield rods that spread upward from the middle of each bay."""
    bottom, top = yield from _create_frame(site, 0.026, arch=0.028)
    radius = 0.65 * site.rail_half_thickness
    centers, bay_half_width = divide_width(site.half_width, _BAY_PITCH)
    offsets = space_members(bay_half_width, max(0.062, 9 * radius), 3)
    for center in centers:
        for offset in np.union1d(offsets, -offsets) if center else offsets:
            path = site.style.evaluate_bezier(
                [(center + scale * offset, 0, z) for scale, z in ((0.45, bottom), (0.45, (bottom + top) / 2), (1, top))]
            )
            yield site.bend_member("slat", site.style.create_rod(path, radius))


def create_cross_back(site: BackSite) -> Iterator[Member]:
    """Yield a pair of crossed braces in each bay."""
    bottom, top = yield from _create_frame(site, 0.028, arch=0.012)
    half_width = 0.75 * site.rail_half_thickness if site.style.is_round else max(0.013, 0.55 * site.style.radius)
    centers, bay_half_width = divide_width(site.half_width - site.foot.half_size[0], _BAY_PITCH)
    for center in centers:
        for sign, thickness in ((1, 0.7), (-1, 0.62)):  # Equal thicknesses would make the faces coplanar.
            x_offset = sign * (bay_half_width - 1.5 * half_width)
            path = np.linspace((center - x_offset, 0, bottom), (center + x_offset, 0, top), 7)
            half_size = (half_width, thickness * site.rail_half_thickness)
            yield site.bend_member("brace", site.style.create_upright(path, np.multiply(half_size, (1.3, 1))))


def create_splat_back(site: BackSite) -> Iterator[Member]:
    """Yield a vase-shaped splat in each bay, under an arched crest rail."""
    bottom, top = yield from _create_frame(site, 0.026, arch=0.03, lower_fraction=0.12)
    centers, bay_half_width = divide_width(site.half_width, _BAY_PITCH)
    t = site.style.divide_interval(0, 1, 20)
    half_sizes = np.column_stack([0.42 * bay_half_width * _VASE_PROFILE(t), 0.55 * site.rail_half_thickness + 0 * t])
    for x in centers:
        path = np.linspace((x, 0, bottom), (x, 0, top + 0.005), len(t))
        yield site.bend_member("slat", site.style.create_upright(path, half_sizes, is_round=False))


def create_lattice_back(site: BackSite) -> Iterator[Member]:
    """Yield a square grid of thin bars."""
    bottom, top = yield from _create_frame(site, 0.024)
    half_width = max(0.007, 0.4 * site.style.radius)
    pitch = 0.05 + 5 * half_width
    for x in space_members(site.half_width - site.foot.half_size[0], pitch):
        yield _create_slat(site, (x, bottom), (x, top), half_width)
    for z in np.linspace(bottom, top, max(round((top - bottom) / pitch), 2) + 1)[1:-1]:
        yield _create_rail(site, "rung", z, half_width, thickness_scale=0.45)


def create_tablet_back(site: BackSite) -> Iterator[Member]:
    """Yield one deep crest board and a slim rail below it."""
    yield from _create_posts(site)
    half_height = min(0.06, 0.16 * site.height)
    yield _create_rail(site, "top_rail", site.height - _CREST_MARGIN - half_height, half_height)
    yield _create_rail(site, "rung", 0.42 * (site.height - half_height), max(0.014, site.rail_half_thickness))


def create_plank_back(site: BackSite) -> Iterator[Member]:
    """Yield closely spaced horizontal planks."""
    yield from _create_posts(site)
    count = max(round(0.72 * site.height / (0.06 + site.style.radius)), 3)
    pitch = 0.72 * site.height / count
    for index in range(count):
        z = site.height - _CREST_MARGIN - (index + 0.4) * pitch
        yield _create_rail(site, "rung" if index else "top_rail", z, 0.4 * pitch)


def create_inset_pad_back(site: BackSite) -> Iterator[Member]:
    """Yield an upholstered pad inside a frame."""
    bottom, top = yield from _create_frame(site, 0.022, lower_fraction=0.25)
    half_thickness = 1.1 * site.rail_half_thickness + 0.004
    half_size = (
        site.half_width - 0.7 * site.foot.half_size[0],
        half_thickness,
        (top - bottom) / 2 - 0.6 * site.rail_half_thickness,
    )
    vertices, faces = site.style.create_pad(half_size, 0.9 * half_thickness, 1, bulge=0.012 / half_thickness)
    yield site.bend_member("panel", (vertices + (0, 0, (top + bottom) / 2), faces))


def create_plywood_back(site: BackSite) -> Iterator[Member]:
    """Yield a thin panel with round corners, which is fixed to the front of the posts."""
    yield from _create_posts(site, 0.93)
    post_half_width, post_half_depth = site.foot.half_size
    half_height = min(0.1, 0.28 * site.height)
    half_size = (site.half_width + post_half_width + 0.04, 0.007, half_height)
    vertices, faces = site.style.create_pad(half_size, 0.005, 1, roundness=0.45 * (site.half_width < 0.4))
    center = (0, -post_half_depth - 0.003, site.height + 0.02 - half_height)
    yield site.bend_member("panel", (vertices + center, faces))


def create_hoop_back(site: BackSite) -> Iterator[Member]:
    """Yield one bent bow, with spindles that stand on a low rail."""
    if site.has_posts or site.half_width > 0.3 or site.foot.half_size.max() > 0.026:
        return
    arch_height = min(site.half_width, 0.5 * site.height)
    spring_height = site.height - arch_height
    angles = site.style.divide_interval(0, np.pi, 16)
    arch = np.column_stack([site.half_width * np.cos(angles), 0 * angles, spring_height + arch_height * np.sin(angles)])
    post = np.linspace((site.half_width, 0, site.foot_height), arch[0], 3)[:-1]
    path = np.concatenate([post, arch, post[::-1] * (-1, 1, 1)])
    yield Member("post", site.style.create_rod(site.bend_points(path), site.foot.half_size.mean(), (1, 0, 0)))
    bottom, radius = 0.16 * site.height, 0.65 * site.rail_half_thickness
    yield _create_rail(site, "rung", bottom, 1.2 * site.rail_half_thickness)
    for x in space_members(site.half_width, max(0.062, 7 * radius)):
        top = float(np.interp(x, arch[::-1, 0], arch[::-1, 2]))
        yield site.bend_member(
            "slat", site.style.create_tube(np.linspace((0.8 * x, 0, bottom), (x, 0, top), 4), radius)
        )


def _create_posts(site: BackSite, height_fraction: float = 1.0) -> Iterator[Member]:
    if not site.has_posts:
        path = np.array([(site.half_width, 0, z) for z in (site.foot_height, height_fraction * site.height)])
        yield Member("post", site.style.create_rod(site.bend_points(path), site.foot.half_size, (1, 0, 0)))


def _create_frame(
    site: BackSite, crest_half_height: float, arch: float = 0.0, lower_fraction: float = _LOWER_RAIL_FRACTION
) -> Generator[Member, None, tuple[float, float]]:
    """Yield the posts and two rails, and return the heights at which an infill is inside the rails."""
    yield from _create_posts(site)
    lower_half_height = max(0.016, 1.2 * site.rail_half_thickness)
    crest_half_height = max(crest_half_height, 1.2 * lower_half_height)
    if site.construction is Construction.TUBE:  # The rails are of the same tube as the posts.
        lower_half_height, crest_half_height, arch = site.rail_half_thickness, site.rail_half_thickness, 0
    bottom = max(lower_fraction * site.height, 0.03 + lower_half_height)
    top = site.height - _CREST_MARGIN - crest_half_height
    yield _create_rail(site, "top_rail", top, crest_half_height, arch)
    yield _create_rail(site, "rung", bottom, lower_half_height)
    return bottom, top


def _create_rail(
    site: BackSite, slot: str, z: float, half_height: float, arch: float = 0.0, thickness_scale: float = 1.0
) -> Member:
    """Create a board from post to post. Its upper edge rises by `arch` in the middle, and its lower by a third."""
    u = site.style.divide_interval(-1, 1, 12 if arch else 8)
    rise = arch * np.cos(np.pi / 2 * u) ** 2
    path = np.column_stack([site.half_width * u, 0 * u, z + 2 / 3 * rise])
    half_sizes = np.column_stack([half_height + rise / 3, thickness_scale * site.rail_half_thickness + 0 * u])
    return site.bend_member(slot, site.style.create_board(path, half_sizes, (0, 0, 1)))


def _create_slat(site: BackSite, start: tuple[float, float], end: tuple[float, float], half_width: float) -> Member:
    path = np.linspace((start[0], 0, start[1]), (end[0], 0, end[1]), 4 if site.has_posts else 2)
    half_size = (half_width, 0.6 * site.rail_half_thickness)
    return site.bend_member("slat", site.style.create_upright(path, half_size, is_round=False))


FRAMED_BACK_DESIGNS = (
    Design("ladder back", Construction.JOINERY, create_ladder_back),
    Design("slat back", Construction.JOINERY, create_slat_back),
    Design("spindle back", Construction.FRAME, create_spindle_back),
    Design("fan back", Construction.FRAME, create_fan_back),
    Design("cross back", Construction.FRAME, create_cross_back),
    Design("vase splat back", Construction.JOINERY, create_splat_back),
    Design("lattice back", Construction.JOINERY, create_lattice_back),
    Design("tablet back", Construction.FRAME, create_tablet_back),
    Design("plank back", Construction.FRAME, create_plank_back),
    Design("framed pad back", Construction.FRAME, create_inset_pad_back),
    Design("bent plywood back", Construction.TUBE, create_plywood_back),
    Design("hoop back", Construction.FRAME, create_hoop_back),
)
