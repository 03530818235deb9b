"""Height maps of the seat's underside and top, which locate the solid material that can hold a leg or a post."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.seat_frame import SeatFrame
from ladis_core.geometry.ray_casting import RayCaster

_CELL_SIZE = 0.004
_CLOSING_SIZE = 9  # in cells; the outline spans narrower gaps between planks
_RAY_MARGIN = 0.02


class SeatHeightMap:
    """A grid over the half of the seat with x >= 0. Heights are NaN where a vertical ray misses.

    Args:
        ray_caster: The chair.
        seat_frame: Its seat frame.
        min_height: The height of the bottom of the seat's rails.
    """

    def __init__(self, ray_caster: RayCaster, seat_frame: SeatFrame, min_height: float) -> None:
        x_values = np.arange(0, 1.15 * seat_frame.half_width, _CELL_SIZE)
        y_values = np.arange(-0.6, 0.6, _CELL_SIZE / seat_frame.depth) * seat_frame.depth + seat_frame.center_y
        self.grid_points = np.stack(np.meshgrid(x_values, y_values, indexing="ij"), axis=-1)
        bottom = min_height - _RAY_MARGIN
        top = seat_frame.top + _RAY_MARGIN
        self.underside_heights = self._cast_vertical_rays(ray_caster, bottom, top)
        self.top_heights = self._cast_vertical_rays(ray_caster, top, bottom)
        # Under the back, a downward ray starts inside the chair and misses the seat's top.
        is_covered = np.isfinite(self._cast_vertical_rays(ray_caster, top + 2, top))
        self.top_heights[is_covered] = np.fmax(self.top_heights[is_covered], seat_frame.top)
        self.solid_mask = np.isfinite(self.underside_heights + self.top_heights)
        self.boundary_distances = self._compute_boundary_distances()

    def find_nearest_solid_point(
        self, point: FloatArray, inset: float, radius: float
    ) -> tuple[FloatArray, float, float]:
        """Find the solid position that is nearest to `point` in x and y, and at least `inset` inside the outline.

        Returns:
            The (2,) position, and the heights of the underside and of the top within `radius` of it.
        """
        distances = np.linalg.norm(self.grid_points - point[:2], axis=-1)
        inset = min(inset, self.boundary_distances[self.solid_mask].max())
        is_allowed = self.solid_mask & (self.boundary_distances >= inset)
        cell = np.unravel_index(np.where(is_allowed, distances, np.inf).argmin(), distances.shape)
        is_nearby = self.solid_mask & (np.linalg.norm(self.grid_points - self.grid_points[cell], axis=-1) <= radius)
        # The high quantile makes a leg that is partly under a rail continue up to the board.
        underside = float(np.quantile(self.underside_heights[is_nearby], 0.8))
        top = max(underside, float(np.median(self.top_heights[is_nearby])))
        position = point[:2] if distances[cell] < _CELL_SIZE else self.grid_points[cell]
        return position, underside, top

    def sample_top_heights(self, points: FloatArray) -> FloatArray:
        """Return the height of the seat's top at, or else nearest to, each of (n, 3) `points` with x >= 0."""
        cells = ((points[:, :2] - self.grid_points[0, 0]) / _CELL_SIZE).round().astype(int)
        cells = cells.clip(0, np.subtract(self.top_heights.shape, 1))
        return self._dilated_top_heights[tuple(cells.T)]

    @cached_property
    def _dilated_top_heights(self) -> FloatArray:
        nearest_cells = ndimage.distance_transform_edt(~self.solid_mask, return_distances=False, return_indices=True)
        heights = np.maximum(self.top_heights, self.underside_heights)[tuple(nearest_cells)]
        return ndimage.maximum_filter(heights, 5)  # A leg may protrude slightly at a rounded edge.

    def _compute_boundary_distances(self) -> FloatArray:
        margin = _CLOSING_SIZE
        mirrored_mask = np.pad(self.solid_mask, ((margin, 0), (0, 0)), "reflect")
        padded_mask = np.pad(mirrored_mask, ((0, margin), (margin, margin)))
        closed_mask = ndimage.binary_closing(padded_mask, np.ones((_CLOSING_SIZE, _CLOSING_SIZE)))
        closed_mask[:margin] = closed_mask[margin]
        distances = ndimage.distance_transform_edt(ndimage.binary_fill_holes(closed_mask))
        return _CELL_SIZE * (distances[margin:-margin, margin:-margin] - 0.5)

    def _cast_vertical_rays(self, ray_caster: RayCaster, start_height: float, end_height: float) -> FloatArray:
        origins = np.insert(self.grid_points.reshape(-1, 2), 2, start_height, axis=1)
        directions = np.tile([0, 0, np.sign(end_height - start_height)], (len(origins), 1))
        ray_indices, _, _, hit_points = ray_caster.find_first_hits(origins, directions)
        is_in_range = abs(hit_points[:, 2] - start_height) < abs(end_height - start_height)
        heights = np.full(len(origins), np.nan)
        heights[ray_indices] = np.where(is_in_range, hit_points[:, 2], np.nan)
        return heights.reshape(self.grid_points.shape[:2])
