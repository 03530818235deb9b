"""Backs of an office chair, which are pads on a metal support, and backs of an armchair or a sofa."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.back_site import BackSite
from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member, divide_width
from ladis_core.geometry.primitives import SolidMesh, fillet_path

_WRAP_DEPTH = 0.04  # of the sides of an office chair's pad, in front of its middle
_LUMBAR_DEPTH = 0.014
_MAX_PAD_HALF_WIDTH = 0.3
_MIN_BODY_THICKNESS = 0.08
_DEFAULT_BODY_THICKNESS = 0.13


def create_task_back(
    site: BackSite, bottom_fraction: float, roundness: float, taper: float, has_headrest: bool = False
) -> Iterator[Member]:
    """Yield a pad on a central spine.

    Args:
        site: The chair.
        bottom_fraction: The height of the pad's lower edge, over that of the back or of a typical one.
        roundness: Of the pad's outline, from 0 to 1.
        taper: The relative decrease of its width from the middle to the top.
        has_headrest: Whether a second pad stands above it.
    """
    if not _can_carry_pad(site):
        return
    bottom, top = bottom_fraction * min(site.height, 0.45), min(site.height, 0.54) if has_headrest else site.height
    yield _create_office_pad(site, bottom, top, roundness, taper)
    spine_top = top + 0.09 if has_headrest else bottom + 0.5 * (top - bottom)
    yield _create_support(site, 0, spine_top, (0.032, 0.009))
    if has_headrest:
        yield _create_office_pad(site, top + 0.025, top + 0.16, 0.5, 0, width_scale=0.6)


def create_ribbed_back(site: BackSite, pitch: float) -> Iterator[Member]:
    """Yield horizontal pads of about the height `pitch` on two uprights."""
    if not _can_carry_pad(site):
        return
    heights = np.linspace(0.03, site.height, max(round((site.height - 0.03) / pitch), 2) + 1)
    for bottom, top in pairwise(heights):
        yield _create_office_pad(site, bottom, top + 0.004, 0, 0)
    yield _create_support(site, 0.5 * site.seat.half_width, heights[-2:].mean(), (0.014, 0.009))


def _can_carry_pad(site: BackSite) -> bool:
    is_style_compatible = site.construction is Construction.SWIVEL or site.landmarks.has_slots("panel")
    return is_style_compatible and not site.has_posts and site.seat.half_width < 1.3 * _MAX_PAD_HALF_WIDTH


def _get_pad_half_thickness(site: BackSite) -> float:
    return float(np.clip(0.33 * (site.seat.top - site.seat.underside), 0.013, 0.04))


def _compute_pad_depth(site: BackSite, x: FloatArray | float, z: FloatArray | float) -> FloatArray:
    """Return the y of an office pad's mid-surface at `x`, and at `z` above the seat."""
    lumbar_offset = _LUMBAR_DEPTH * np.sin(np.clip(z / 0.45, 0, 1) * np.pi)
    wrap_offset = _WRAP_DEPTH * (x / site.seat.half_width) ** 2
    return np.asarray(site.seat.rear + 0.01 + site.recline * z - lumbar_offset - wrap_offset)


def _create_office_pad(
    site: BackSite, bottom: float, top: float, roundness: float, taper: float, width_scale: float = 1.0
) -> Member:
    half_width = 0.94 * width_scale * min(site.seat.half_width, _MAX_PAD_HALF_WIDTH)
    half_size = (half_width, _get_pad_half_thickness(site), (top - bottom) / 2)
    vertices, faces = site.style.create_pad(half_size, 0.9 * half_size[1], 1, 0.3, roundness)
    x, y, z = vertices.T
    x, z = x * (1 - taper * z / half_size[2]) / (1 + abs(taper) / 2), z + (top + bottom) / 2
    return Member("panel", (np.column_stack([x, y + _compute_pad_depth(site, x, z), site.seat.top + z]), faces))


def _create_support(site: BackSite, x: float, top: float, half_size: tuple[float, float]) -> Member:
    """Create a bar at `x` that starts in the seat's underside and runs up the rear of the pad to the height `top`."""
    seat = site.seat
    start, _ = site.find_seat_column(x, seat.rear - 0.3 * seat.depth, 0.03)
    start[0] = x
    heights = np.linspace(0.08, max(top, 0.14), 5)
    depths = _compute_pad_depth(site, x, heights) + _get_pad_half_thickness(site) + 0.4 * half_size[1]
    upright = np.column_stack([np.full(len(heights), x), depths, seat.top + heights])
    corner = (x, depths[0], min(start[2] - 0.4 * half_size[1], seat.top - 0.02))
    path = np.concatenate([fillet_path([start, corner, upright[0]], 0.05), upright[1:]])
    return Member("mount", site.style.create_board(path, half_size, (1, 0, 0)))


def create_upholstered_back(
    site: BackSite, cell_size: tuple[float, float] | None = None, crown: float = 0.0, has_roll: bool = False
) -> Iterator[Member]:
    """Yield a slab in the volume of the removed back, or behind the seat.

    Args:
        site: The chair.
        cell_size: The approximate width and height of the pads that cover its front, if any.
        crown: The rise of the middle of its top edge, above the ends.
        has_roll: Whether a bolster runs along its top.
    """
    half_width, front, rear, bottom = _measure_body(site)
    half_thickness, top = (rear - front) / 2, site.height - 0.4 * crown
    edge_radius = min(0.035, 0.5 * half_thickness) if site.style.detail_level else 0.008
    crown *= min(half_width / 0.4, 1.4)

    def bend_solid(solid: SolidMesh, center: tuple[float, float, float]) -> Member:
        x, y, z = (solid[0] + center).T
        rise = crown * np.cos(np.pi / 2 * (x / half_width).clip(-1, 1)) ** 2 * (z / top).clip(0)
        return Member("panel", (np.column_stack([x, y + site.recline * z.clip(0), site.seat.top + z + rise]), solid[1]))

    body = site.style.create_pad((half_width, half_thickness, (top - bottom) / 2), edge_radius, 1)
    yield bend_solid(body, (0, front + half_thickness, (top + bottom) / 2))
    if has_roll:
        radius = 1.05 * half_thickness + 0.02
        roll = site.style.create_bolster(np.outer([-1, 1], (half_width + 0.006, 0, 0)), radius)
        yield Member("panel", roll).apply_translation(
            (0, front + half_thickness + site.recline * (top - 0.4 * radius), site.seat.top + top - 0.4 * radius)
        )
    if cell_size:
        side_hits = site.cast_rays((0, front - 0.06, site.seat.top + 0.06), (1, 0, 0))
        centers, cell_half_width = divide_width(np.fmin(side_hits[0, 0], half_width - 0.015), cell_size[0])
        heights = np.linspace(-0.03, top - 0.012, max(round(top / cell_size[1]), 1) + 1)
        depth = min(0.22 * min(cell_size), 0.055) + 0.008
        cell = site.style.create_pad((cell_half_width, depth, np.diff(heights)[0] / 2), 0.8 * depth, 1, bulge=0.35)
        for x, z in product(centers, (heights[1:] + heights[:-1]) / 2):
            yield bend_solid(cell, (x, front - 0.1 * depth, z))


def _measure_body(site: BackSite) -> tuple[float, float, float, float]:
    """Return the half width, the front and rear y at the seat's top, and the lowest z above the seat's top."""
    seat, removed = site.seat, site.removed_points
    origins = [(0.3 * seat.half_width, seat.rear + 0.6, z) for z in np.linspace(seat.underside, seat.top, 7)[1:-1]]
    hits = site.cast_rays(origins, (0, -1, 0))
    contact_y = np.fmin.reduce([*hits[:, 1], seat.rear]) - 0.015
    if not len(removed):
        half_width = float(np.quantile(site.get_points("all seat", "all arms")[:, 0], 0.99))
        return half_width, contact_y, contact_y + _DEFAULT_BODY_THICKNESS, seat.underside - seat.top
    x, y, z = (removed - (0, 0, seat.top)).T
    old_front, rear = np.quantile(y - site.recline * z.clip(0), [0.1, 0.98])
    front = min(contact_y, old_front + 0.04, rear - _MIN_BODY_THICKNESS)
    # It reaches down over what remains of the back, which hides the cut.
    rear = np.fmax.reduce([rear, *hits[:, 1] + 0.004])
    return float(np.quantile(x, 0.985)), front, rear, min(z.min(), seat.underside - seat.top + 0.005)


PADDED_BACK_DESIGNS = (
    Design(
        "rounded pad back",
        Construction.METAL,
        partial(create_task_back, bottom_fraction=0.1, roundness=0.5, taper=0.06),
    ),
    Design(
        "oval lumbar back", Construction.METAL, partial(create_task_back, bottom_fraction=0.36, roundness=0.85, taper=0)
    ),
    Design(
        "shield back", Construction.METAL, partial(create_task_back, bottom_fraction=0.06, roundness=0.35, taper=-0.14)
    ),
    Design(
        "back with a headrest",
        Construction.SWIVEL,
        partial(create_task_back, bottom_fraction=0.06, roundness=0.3, taper=0.08, has_headrest=True),
    ),
    Design("ribbed back", Construction.METAL, partial(create_ribbed_back, pitch=0.07)),
    Design("sectioned pad back", Construction.METAL, partial(create_ribbed_back, pitch=0.17)),
    Design("cushion back", Construction.UPHOLSTERY, partial(create_upholstered_back, cell_size=(0.55, 1))),
    Design("fluted back", Construction.UPHOLSTERY, partial(create_upholstered_back, cell_size=(0.11, 1))),
    Design("channeled back", Construction.UPHOLSTERY, partial(create_upholstered_back, cell_size=(2, 0.12))),
    Design("tufted back", Construction.UPHOLSTERY, partial(create_upholstered_back, cell_size=(0.19, 0.17))),
    Design("camelback", Construction.UPHOLSTERY, partial(create_upholstered_back, crown=0.08)),
    Design("shell back", Construction.UPHOLSTERY, partial(create_upholstered_back, cell_size=(0.14, 1), crown=0.09)),
    Design("roll-top back", Construction.UPHOLSTERY, partial(create_upholstered_back, has_roll=True)),
)
