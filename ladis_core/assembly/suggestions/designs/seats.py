"""Seats of boards, planks and cushions, within the outline of the removed or the expected seat."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import product

import numpy as np

from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member, divide_width
from ladis_core.assembly.suggestions.designs.site import Site
from ladis_core.geometry.primitives import SolidMesh
from ladis_core.geometry.regression import fit_robust_regression

_MIN_THICKNESS = 0.02
_MAX_PLANK_ROUNDNESS = 0.3


class SeatSite(Site):
    """A seat is modeled as a rectangle that is centered on the origin, with its underside at z = 0."""

    @property
    def half_size(self) -> tuple[float, float, float]:
        """The half extents of a seat that fills the site."""
        seat = self.seat
        return seat.half_width, seat.depth / 2, max(seat.top - self._underside[0], _MIN_THICKNESS) / 2

    def place_member(self, solid: SolidMesh, center: tuple[float, float, float]) -> Member:
        """Move `solid` to `center`, and map it to the outline and the tilt of the seat."""
        x, y, z = (solid[0] + center).T
        u, v = (x / self.seat.half_width).clip(-1, 1), (2 * y / self.seat.depth).clip(-1, 1)
        x = x * np.sqrt(1 - self.seat_roundness * v**2 / 2) * (1 - self._narrowing * (v + 1) / 2)
        y = y * np.sqrt(1 - self.seat_roundness * u**2 / 2)
        height, slope = self._underside
        return Member("seat", (np.column_stack([x, y + self.seat.center_y, z + height + slope * y]), solid[1]))

    @cached_property
    def _underside(self) -> tuple[float, float]:
        """The height of the underside at the center, and its slope along y."""
        if not self.region.is_replacement or (is_below := self.region.removed_surface[1][:, 2] < -0.8).sum() < 20:
            return self.seat.underside, 0.0
        _, y, z = self.removed_points[is_below].T
        height, slope = fit_robust_regression(z, y - self.seat.center_y)
        return min(height, self.seat.top - _MIN_THICKNESS) - 0.001, slope

    @cached_property
    def _narrowing(self) -> float:
        """The relative decrease of the removed seat's width from its front to its rear."""
        x, y, _ = self.removed_points.T
        offsets = (y - self.seat.center_y) / self.seat.depth
        front, rear = (x[sign * offsets > 0.25].max(initial=1e-3) for sign in (-1, 1))
        return float(np.clip(1.33 * (1 - rear / front), 0, 0.3)) * (1 - self.seat_roundness)


def create_board_seat(site: SeatSite, dish_depth: float = 0.0) -> Iterator[Member]:
    """Yield one board, whose top is hollowed by `dish_depth` times its thickness."""
    half_size = np.array(site.half_size)
    vertices, faces = site.style.create_pad(half_size, min(0.5 * half_size[2], 0.012), 2)
    u, v, w = (vertices / half_size).T
    vertices[:, 2] -= dish_depth * min(half_size[2], 0.02) * (w + 1) * (1 - u**2) * (1 - v**4)
    yield site.place_member((vertices, faces), (0, 0, half_size[2]))


def create_plank_seat(site: SeatSite, axis: int) -> Iterator[Member]:
    """Yield planks that are spaced along `axis`, which is 0 or 1, on a board."""
    if site.seat_roundness > _MAX_PLANK_ROUNDNESS:
        return
    half_size = np.array(site.half_size)
    half_thickness = min(0.7 * half_size[2], 0.011)
    board_half_size = half_size * (0.98, 0.98, 1) - (0, 0, 0.9 * half_thickness)
    yield site.place_member(site.style.create_pad(board_half_size, 0, 2), (0, 0, board_half_size[2]))
    centers, half_pitch = divide_width(half_size[axis], 0.05 + 2 * site.style.radius, 3)
    ends = np.outer([-1, 1], half_size[1 - axis] * np.eye(3)[1 - axis])
    plank = site.style.create_board(ends, (0.88 * half_pitch, half_thickness))
    for offset in np.union1d(centers, -centers) if axis else centers:
        yield site.place_member(plank, (offset * (1 - axis), offset * axis, 2 * half_size[2] - half_thickness))


def create_cushioned_seat(site: SeatSite, cell_size: tuple[float, float], bulge: float = 0.35) -> Iterator[Member]:
    """Yield a board under pads of about the width and depth `cell_size`, with the relative `bulge`."""
    half_width, half_depth, half_thickness = site.half_size
    board_half_thickness = max(0.5 * half_thickness, _MIN_THICKNESS / 2)
    board = site.style.create_pad((half_width, half_depth, board_half_thickness), 0.006, 2)
    yield site.place_member(board, (0, 0, board_half_thickness))
    x_centers, cell_half_width = divide_width(half_width - 0.004, cell_size[0])
    y_centers, cell_half_depth = divide_width(half_depth - 0.004, cell_size[1])
    half_height = max(half_thickness - 0.8 * board_half_thickness, 0.018)
    half_size = (cell_half_width, cell_half_depth, half_height)
    vertices, faces = site.style.create_pad(half_size, min(0.8 * half_height, 0.03), 2)
    u, v, w = (vertices / half_size).T
    vertices[:, 2] += bulge * min(cell_half_width, cell_half_depth, 0.06) * (w + 1) / 2 * (1 - u**2) * (1 - v**2)
    for x, y in product(x_centers, np.union1d(y_centers, -y_centers)):
        yield site.place_member((vertices, faces), (x, y, 1.5 * board_half_thickness + 0.9 * half_height))


_ALL_CONSTRUCTIONS = Construction.FRAME | Construction.SWIVEL | Construction.UPHOLSTERY
SEAT_DESIGNS = (
    Design("board seat", _ALL_CONSTRUCTIONS, create_board_seat),
    Design("dished seat", Construction.FRAME | Construction.SWIVEL, partial(create_board_seat, dish_depth=0.45)),
    Design("seat of cross planks", Construction.FRAME, partial(create_plank_seat, axis=1)),
    Design("seat of lengthwise slats", Construction.FRAME, partial(create_plank_seat, axis=0)),
    Design("box cushion seat", _ALL_CONSTRUCTIONS, partial(create_cushioned_seat, cell_size=(0.6, 2), bulge=0.1)),
    Design("domed seat", _ALL_CONSTRUCTIONS, partial(create_cushioned_seat, cell_size=(5, 2), bulge=0.5)),
    Design("fluted seat", _ALL_CONSTRUCTIONS, partial(create_cushioned_seat, cell_size=(0.1, 2))),
    Design("ribbed seat", _ALL_CONSTRUCTIONS, partial(create_cushioned_seat, cell_size=(5, 0.1))),
    Design("tufted seat", _ALL_CONSTRUCTIONS, partial(create_cushioned_seat, cell_size=(0.17, 0.17))),
)
