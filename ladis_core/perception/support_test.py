"""Tests whether two clusters of components stand independently on one floor, as a chair does beside a table."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.perception.support_planes import compute_balance_mask, find_support_planes

_SUPPORT_PLANE_COUNT = 24
_MIN_SUPPORT_AREA = 0.02  # relative to size²; a lamp's base is larger, and the end of one leg is smaller
_MIN_HEIGHT = 0.14  # relative to size; a long bench is taller, and a board lying flat is lower
_MIN_OPEN_FRACTION = 0.12  # of the hull's area, on facets that the surface does not fill
_MIN_HEIGHT_RATIO = 0.2
_MIN_PEER_HEIGHT_RATIO = 0.4
_MIN_PEER_SEPARATION = 0.25  # between the centers, relative to the smaller size
_PARALLEL_COSINE = np.cos(0.06)
_FLOOR_TOLERANCE = 0.04  # relative to the lower height


@dataclass(frozen=True)
class SupportCandidates:
    """The stable orientations of one cluster."""

    up_directions: FloatArray  # (k, 3)
    points: FloatArray  # (n, 3)
    center: FloatArray  # (3,) centroid of the surface
    size: float  # diameter of the bounding sphere around `center`
    is_open_volume: bool  # thick in every direction and open on some side, unlike a cushion, a block or a flat frame

    @classmethod
    def from_samples(cls, vertices: FloatArray, samples: FloatArray) -> "SupportCandidates":
        """Analyze a cluster from (n, 3) `vertices` that include its extremes and (m, 3) uniform surface `samples`."""
        points = np.concatenate([vertices, samples])
        surface_points = samples if len(samples) else vertices
        center = surface_points.mean(axis=0)
        size = 2 * np.linalg.norm(points - center, axis=1).max() + 1e-300
        vertices = (vertices - center) / size
        surface_points = (surface_points - center) / size
        normals, areas = find_support_planes(vertices, surface_points, _SUPPORT_PLANE_COUNT)
        if not len(normals):  # The points are collinear.
            return cls(np.empty((0, 3)), points, center, size, is_open_volume=False)
        heights = (points - center) @ normals.T / size
        heights -= heights.min(axis=0)
        is_tall = heights.max(axis=0) > _MIN_HEIGHT
        area_fractions = areas / areas.sum()
        is_open = (heights[len(vertices) :] < 0.02).sum(axis=0) < 0.4 * area_fractions * len(samples)
        is_stable = is_tall & (areas > _MIN_SUPPORT_AREA) & compute_balance_mask(vertices, surface_points, normals)
        is_open_volume = is_tall.all() and area_fractions @ is_open > _MIN_OPEN_FRACTION
        return cls(normals[is_stable], points, center, size, is_open_volume)

    def is_beside(self, other: "SupportCandidates") -> bool:
        """Return whether this cluster and `other` can stand on a common plane, with comparable heights."""
        return max(self._compute_height_ratios(other), default=0) > _MIN_HEIGHT_RATIO

    def is_peer_of(self, other: "SupportCandidates") -> bool:
        """Apply a stricter `is_beside`, for an `other` cluster that nearly touches this one.

        It rejects a sofa's block-shaped side, a low footrest, and a shell that is concentric with its frame.
        """
        is_concentric = np.linalg.norm(self.center - other.center) < _MIN_PEER_SEPARATION * min(self.size, other.size)
        if is_concentric or not (self.is_open_volume and other.is_open_volume):
            return False
        return min(self._compute_height_ratios(other), default=0) > _MIN_PEER_HEIGHT_RATIO

    def _compute_height_ratios(self, other: "SupportCandidates") -> list[float]:
        """Return the smaller height over the larger, for each plane on which both clusters can stand."""
        ratios = []
        is_common = (self.up_directions @ other.up_directions.T > _PARALLEL_COSINE).any(axis=1)
        for up in self.up_directions[is_common]:
            heights = self.points @ up
            other_heights = other.points @ up
            smaller_height, larger_height = sorted([np.ptp(heights), np.ptp(other_heights)])
            if abs(heights.min() - other_heights.min()) < _FLOOR_TOLERANCE * smaller_height:
                ratios.append(smaller_height / larger_height)
        return ratios
