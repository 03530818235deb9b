"""Locate members on a real chair by its geometry alone, with nothing of the product's segmentation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from damage import sample
from gauge import Pins, X, Y, Z
from scipy.spatial import KDTree

from .benchmark_mesh import BenchmarkMesh

SAMPLE_COUNT = 40_000
MIN_REGION_SAMPLE_COUNT = 25


@dataclass(frozen=True)
class Component:
    """A connected component, by the samples on it."""

    sample_mask: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def center(self) -> np.ndarray:
        """(3,) the center of the bounding box."""
        return (self.low + self.high) / 2

    @property
    def extents(self) -> np.ndarray:
        """(3,) the size of the bounding box."""
        return self.high - self.low


class MemberRegions:
    """Each property is a list of sample masks, one for each member, and is empty where the geometry is unclear.

    The sitter's left is at +x.
    """

    def __init__(self, chair: BenchmarkMesh) -> None:
        self.chair = chair
        self.pins: Pins
        self.pins, self._sample_faces = sample(chair.mesh, SAMPLE_COUNT)
        self.points = self.pins.at(chair.mesh.vertices)
        self.seat_height = chair.gauge.seat_z

    @cached_property
    def components(self) -> list[Component]:
        """The connected components that are large enough to measure."""
        mesh = self.chair.mesh
        welded = trimesh.grouping.unique_rows(mesh.vertices, digits=6)[1]
        labels = trimesh.graph.connected_component_labels(welded[mesh.edges], welded.max() + 1)
        sample_labels = labels[welded[mesh.faces[self._sample_faces, 0]]]
        masks = (
            sample_labels == label for label in np.flatnonzero(np.bincount(sample_labels) > MIN_REGION_SAMPLE_COUNT)
        )
        return [Component(mask, self.points[mask].min(axis=0), self.points[mask].max(axis=0)) for mask in masks]

    @cached_property
    def legs(self) -> list[np.ndarray]:
        """A slice of the front left, front right, rear left and rear right leg, welded or not."""
        if self.chair.base != "four-legs" or self.chair.kind == "folding" or not self.chair.gauge.rings:
            return []
        x, y, z = self.points.T
        for height in np.array([0.4, 0.25, 0.55, 0.15]) * self._clearance:
            is_level = np.abs(z - height) < 0.02
            is_front = y < (y[is_level].min() + y[is_level].max()) / 2
            masks = [is_level & (is_front == front) & (side * x > 0) for front in (True, False) for side in (1, -1)]
            if all(
                mask.sum() > 12
                and np.ptp(self.points[mask, :2], axis=0).max() < 0.4 * self.chair.gauge.half_width + 0.03
                for mask in masks
            ):
                return masks
        return []

    @cached_property
    def side_stretchers(self) -> list[np.ndarray]:
        """The middle of the left and of the right stretcher, if there is exactly one on each side."""
        if not self.legs:
            return []
        middle = np.mean([self.points[mask, Y].mean() for mask in self.legs])
        x, y, _ = self.points.T
        masks = [self._is_below_seat & (np.abs(y - middle) < 0.04) & (side * x > 0.06) for side in (1, -1)]
        return masks if all(self._is_bar_slice(mask, Y) for mask in masks) else []

    @cached_property
    def front_stretcher(self) -> list[np.ndarray]:
        """The middle of the only stretcher between the front legs."""
        if not self.legs:
            return []
        x, y, _ = self.points.T
        mask = self._is_below_seat & (np.abs(x) < 0.04) & (y < self.points[self.legs[0], Y].mean() + 0.06)
        return [mask] if self._is_bar_slice(mask, X) else []

    @cached_property
    def top_rail(self) -> list[np.ndarray]:
        """The middle of a rail at the top of an open back, welded or not."""
        x, _, z = self.points.T
        is_middle = (np.abs(x) < 0.04) & (z > self.seat_height + 0.1)
        if not self.chair.has_back or self.chair.kind not in ("dining", "bench") or not is_middle.any():
            return []
        rails = [
            component.sample_mask & is_middle
            for component in self.components
            if component.high[Z] > z[is_middle].max() - 0.005 and component.extents[X] > 3 * component.extents[Z]
        ]
        heights = np.sort(z[is_middle])[::-1]
        gaps = np.flatnonzero(np.diff(heights) < -0.02)
        if not rails and len(gaps) and heights[0] - heights[gaps[0]] < 0.12:
            rails = [is_middle & (z >= heights[gaps[0]])]
        return rails if len(rails) == 1 and rails[0].sum() > MIN_REGION_SAMPLE_COUNT else []

    @cached_property
    def posts(self) -> list[np.ndarray]:
        """A slice of the left and of the right post, at a height where the back is open beside them."""
        if not self.chair.has_back or self.chair.has_arms or self.chair.kind != "dining":
            return []
        x, _, z = self.points.T
        for height in self.seat_height + np.array([0.5, 0.35, 0.65, 0.2]) * (z.max() - self.seat_height):
            is_level = np.abs(z - height) < 0.012
            edge = np.abs(x[is_level]).max()
            masks = [is_level & (side * x > edge - 0.055) for side in (1, -1)]
            is_open = not (is_level & (np.abs(np.abs(x) - edge + 0.06) < 0.005)).any()
            if is_open and all(mask.sum() > 12 for mask in masks):
                return masks
        return []

    @cached_property
    def slats(self) -> list[np.ndarray]:
        """A slice of each of three or more upright bars between the posts, from the left, welded or not."""
        height = (self.seat_height + self.points[:, Z].max()) / 2
        is_level = (np.abs(self.points[:, Z] - height - 0.02) < 0.025) & (self.points[:, Y] > 0.08)
        return self._split_row(is_level, X, min_count=5)[1:-1]

    @cached_property
    def back_rails(self) -> list[np.ndarray]:
        """The middle of each of two or more rails of a ladder back, from the top, welded or not."""
        x, y, z = self.points.T
        is_back = (z > self.seat_height + 0.04) & (y > 0.05)
        rails = self._split_row(is_back & (np.abs(x) < 0.04), Z, min_count=2)
        return rails if len(rails) == len(self._split_row(is_back & (np.abs(x - 0.07) < 0.03), Z, min_count=2)) else []

    @cached_property
    def casters(self) -> list[np.ndarray]:
        """The small, compact components on the floor under a star base."""
        wheels = [
            component for component in self.components if component.low[Z] < 0.004 and component.extents.max() < 0.1
        ]
        is_wheeled = (
            self.chair.base == "star" and len(wheels) > 3 and all(component.extents[Z] > 0.025 for component in wheels)
        )
        return [component.sample_mask for component in wheels] if is_wheeled else []

    @cached_property
    def arms(self) -> list[np.ndarray]:
        """The top of the left and of the right arm."""
        if "arms" not in self.chair.gauge.pins:
            return []
        tops = self.chair.gauge.pins["arms"].at(self.chair.mesh.vertices)
        is_top = KDTree(tops).query(self.points, distance_upper_bound=0.008)[0] < np.inf
        masks = [is_top & (side * self.points[:, X] > 0) for side in (1, -1)]
        return masks if all(mask.sum() > 12 for mask in masks) else []

    @cached_property
    def _clearance(self) -> float:
        return float(np.median(self.chair.gauge.pins["under"].at(self.chair.mesh.vertices)[:, Z]))

    @cached_property
    def _is_below_seat(self) -> np.ndarray:
        return (self.points[:, Z] > 0.03) & (self.points[:, Z] < 0.7 * self._clearance)

    def _split_row(self, mask: np.ndarray, axis: int, min_count: int) -> list[np.ndarray]:
        """Split the samples of an open back at the gaps along `axis`, in descending order."""
        if not self.chair.has_back or self.chair.kind not in ("dining", "bench", "folding") or not mask.any():
            return []
        positions = np.sort(self.points[mask, axis])[::-1]
        gaps = np.flatnonzero(np.diff(positions) < -0.015)
        ranges = zip(positions[np.append(gaps, -1)], positions[np.append(0, gaps + 1)], strict=True)
        masks = [mask & (self.points[:, axis] >= low) & (self.points[:, axis] <= high) for low, high in ranges]
        return masks if len(masks) >= min_count and all(mask.sum() > 12 for mask in masks) else []

    def _is_bar_slice(self, mask: np.ndarray, axis: int) -> bool:
        return bool(mask.sum() > 12 and np.delete(np.ptp(self.points[mask], axis=0), axis).max() < 0.07)
