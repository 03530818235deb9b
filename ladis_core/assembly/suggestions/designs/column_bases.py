"""Bases with a central column: pedestals and stars."""

from collections.abc import Generator, Iterator
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.base_site import BaseSite
from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member

_MAX_COLUMN_HALF_WIDTH = 0.36  # of a seat that one column supports
_MIN_COLUMN_HEIGHT = 0.2
# Rows of a radius, from 0 at the column to 1 at the foot's rim, and a height from 0 to 1.
PEDESTAL_PROFILE = np.column_stack(
    [(1, 1, 0.9, 0.5, 0.22, 0.07, 0, 0, 0.06, 0.25), (0, 0.03, 0.05, 0.09, 0.16, 0.28, 0.48, 0.72, 0.87, 1)]
)


def create_pedestal(site: BaseSite, is_flared: bool) -> Iterator[Member]:
    """Yield a trumpet-shaped column if `is_flared`, and otherwise a straight one on a flat disc."""
    if not _can_carry_column(site):
        return
    center, height = yield from _create_mount(site)
    radius = min(0.5 * (site.seat.half_width + site.seat.depth / 2), 0.28)
    if is_flared:
        yield Member("disc", site.style.create_disc(PEDESTAL_PROFILE * (radius - 0.03, height) + (0.03, 0), center))
        return
    disc_profile = [(radius, 0), (radius, 0.01), (0.96 * radius, 0.016), (0.05, 0.028), (0.04, 0.05)]
    yield Member("disc", site.style.create_disc(disc_profile, center))
    yield _create_column(site, center, 0.03, height)


def create_star_base(site: BaseSite, spoke_count: int, has_casters: bool, hub_height: float) -> Iterator[Member]:
    """Yield a column on `spoke_count` spokes, which arch from `hub_height` down to casters or glides."""
    if not _can_carry_column(site):
        return
    center, height = yield from _create_mount(site)
    length = 0.66 * (site.seat.half_width + site.seat.depth / 2)
    tip_z = 0.078 if has_casters else 0.024
    hub_z = float(np.clip(hub_height, tip_z + 0.01, 0.6 * height))
    yield _create_column(site, center, hub_z - 0.035, height)
    t = site.style.divide_interval(0, 1, 8)
    path = np.column_stack([0 * t, length * t, hub_z + (tip_z - hub_z) * t**2])
    half_sizes = np.outer(1 - 0.42 * t, (0.022, 0.02)) * _get_column_scale(site)
    members = [Member("spoke", site.style.create_board(path, half_sizes))]
    stem_y = length - 0.014
    stem_top = float(np.interp(stem_y, path[:, 1], path[:, 2]))
    if has_casters:
        members += [
            Member("wheel", site.style.create_tube([(0, stem_y, 0.03), (0, stem_y, stem_top)], 0.007)),
            Member("wheel", site.style.create_tube([(-0.01, stem_y, 0.03), (0.01, stem_y, 0.03)], 0.022)),
        ]
        for side in (-1, 1):
            axle = [(side * x, stem_y, 0.027) for x in (0.008, 0.021, 0.024)]
            members.append(Member("wheel", site.style.create_tube(axle, [[0.027], [0.027], [0.022]])))
    else:
        glide = [(0, stem_y, z) for z in (0, 0.007, 0.009, stem_top)]
        members.append(Member("wheel", site.style.create_upright(glide, [[0.015], [0.015], [0.008], [0.008]], True)))
    # With an odd count, one spoke points rearward. Those on the -X side are mirror images.
    for angle in np.pi / spoke_count * np.arange(1 - spoke_count % 2, spoke_count, 2):
        rotation = Rotation.from_euler("z", -angle)
        for slot, (vertices, faces), _ in members:
            if angle or vertices[:, 0].mean() > -1e-4:
                yield Member(slot, (rotation.apply(vertices) + center, faces))


def _can_carry_column(site: BaseSite) -> bool:
    return site.height > _MIN_COLUMN_HEIGHT and site.seat.half_width < _MAX_COLUMN_HALF_WIDTH and not site.has_stumps


def _get_column_scale(site: BaseSite) -> float:
    return float(np.clip(site.style.radius / 0.016, 1, 1.5))


def _create_mount(site: BaseSite) -> Generator[Member, None, tuple[FloatArray, float]]:
    """Yield the plate under the seat's center. Return the (3,) point of the floor below it, and its height."""
    center = np.array([0, site.seat.center_y, 0])
    origins = center + 0.06 * np.insert(np.mgrid[-1:1:3j, -1:1:3j].reshape(2, -1).T, 2, 0, axis=1)
    heights = np.fmin(site.cast_rays(origins, (0, 0, 1))[:, 2], site.seat.top - 0.01)
    top = float(np.median(heights)) + 0.003
    bottom = min(top - 0.02, heights.min())
    plate = site.style.create_board([(0, -0.085, 0), (0, 0.085, 0)], (0.075, (top - bottom) / 2))
    yield Member("mount", plate).apply_translation(center + (0, 0, (top + bottom) / 2))
    return center, bottom + 0.004


def _create_column(site: BaseSite, center: FloatArray, bottom: float, top: float) -> Member:
    step = bottom + 0.55 * (top - bottom)
    heights = np.array([bottom, bottom + 0.3 * (top - bottom), bottom + 0.32 * (top - bottom), step, step + 0.004, top])
    radii = np.array([0.036, 0.036, 0.027, 0.027, 0.018, 0.018]) * _get_column_scale(site)
    return Member("column", site.style.create_upright(center + np.outer(heights, (0, 0, 1)), radii[:, None], True))


COLUMN_BASE_DESIGNS = (
    Design("trumpet pedestal", Construction.METAL, partial(create_pedestal, is_flared=True)),
    Design("disc pedestal", Construction.METAL, partial(create_pedestal, is_flared=False)),
    Design(
        "five-star base on casters",
        Construction.METAL,
        partial(create_star_base, spoke_count=5, has_casters=True, hub_height=0.12),
    ),
    Design(
        "four-star base on glides",
        Construction.METAL,
        partial(create_star_base, spoke_count=4, has_casters=False, hub_height=0.07),
    ),
    Design(
        "arched spider base",
        Construction.SWIVEL,
        partial(create_star_base, spoke_count=4, has_casters=True, hub_height=0.24),
    ),
)
