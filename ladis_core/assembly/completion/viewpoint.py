"""The camera of a single-view scan. It defines the free space, in which no surface can be missing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.geometry.directions import normalize_vector
from ladis_core.geometry.pose import Pose
from ladis_core.geometry.vectors import compute_dot_products, compute_tangent_basis

_DIRECTION_COUNT = 160  # on the upper hemisphere
_GOLDEN_ANGLE = 2.39996
_INITIAL_INVERSE_DISTANCE = 0.25
_SEARCH_STEP_SIZES = (0.1, 0.07, 0.07, 0.04, 0.04, 0.02, 0.02, 0.01)
# The moves of the pattern search, in the two image axes and the inverse distance.
_SEARCH_PATTERN = np.vstack([np.zeros(3), np.eye(3), -np.eye(3), [(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)]])
_OVERLAP_PIXEL_SIZE = 0.011
_MAX_OVERLAP = 0.2  # A cloud that is sampled from all sides has about 0.5.
_SILHOUETTE_PIXEL_SIZE = 0.018
_SILHOUETTE_RESOLUTION = 128
_PERIMETER_WEIGHT = 0.3
_MIN_DEPTH_PIXEL_SIZE = 0.003
_DEPTH_TOLERANCE = 0.008


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A pinhole camera that looks at `center`."""

    direction: FloatArray  # (3,) the unit vector from `center` to the camera
    inverse_distance: float  # 0 for an orthographic camera
    center: FloatArray  # (3,)
    scan_points: FloatArray  # (n, 3)

    @classmethod
    def from_scan(cls, scan_points: FloatArray, points: FloatArray, normals: FloatArray) -> "Viewpoint | None":
        """Find the camera that minimizes the overlap of surfaces plus the silhouette's weighted perimeter ratio.

        Args:
            scan_points: (n, 3) the whole cloud.
            points: (k, 3) uniform samples of it.
            normals: (k, 3) their normals, of either sign.

        Returns:
            None if surfaces overlap from every direction, so that the cloud is not a single-view scan.
        """
        neighbors = points[KDTree(points).query(points, [3])[1][:, 0]]
        noise = float(np.median(abs(compute_dot_products(neighbors - points, normals))))
        surface_thickness = 0.004 + 4 * noise

        def compute_cost(viewpoint: Viewpoint) -> float:
            overlap = viewpoint._compute_overlap(points, normals, surface_thickness)
            return overlap + _PERIMETER_WEIGHT * viewpoint._compute_perimeter_ratio(points)

        z = (np.arange(_DIRECTION_COUNT) + 0.5) / _DIRECTION_COUNT
        xy = np.sqrt(1 - z**2) * np.exp(1j * _GOLDEN_ANGLE * np.arange(_DIRECTION_COUNT))
        directions = np.column_stack([xy.real, xy.imag, z])
        center = points.mean(axis=0)
        candidates = [cls(direction, _INITIAL_INVERSE_DISTANCE, center, scan_points) for direction in directions]
        candidates = sorted(candidates, key=compute_cost)[:3]
        for step_size in _SEARCH_STEP_SIZES:
            candidates = [min(candidate._generate_neighbors(step_size), key=compute_cost) for candidate in candidates]
            candidates = sorted(candidates, key=compute_cost)[: 2 if step_size > 0.05 else 1]
        best = candidates[0]
        return best if best._compute_overlap(points, normals, surface_thickness) < _MAX_OVERLAP else None

    def change_frame(self, frame: Pose) -> "Viewpoint":
        """Express the camera and the scan in `frame`."""
        return Viewpoint(
            direction=frame.axes @ self.direction,
            inverse_distance=self.inverse_distance * frame.size,
            center=frame.to_canonical_points(self.center),
            scan_points=frame.to_canonical_points(self.scan_points),
        )

    def compute_view_directions(self, points: FloatArray) -> FloatArray:
        """Return the (n, 3) unnormalized directions from `points` to the camera."""
        return self.direction - self.inverse_distance * (points - self.center)

    def compute_free_space_mask(self, points: FloatArray) -> BoolArray:
        """Return the (n,) mask of the `points` that are in front of the scan or outside its silhouette."""
        depth_map, origin, pixel_size = self._depth_map
        image_points, depths = self._project_points(points)
        rows, columns = ((image_points - origin) / pixel_size).astype(int).clip(0, np.subtract(depth_map.shape, 1)).T
        return depths < depth_map[rows, columns] - _DEPTH_TOLERANCE

    @cached_property
    def _depth_map(self) -> tuple[FloatArray, FloatArray, float]:
        """The nearest depth around each pixel, the image coordinates of the first pixel, and the pixel size."""
        image_points, depths = self._project_points(self.scan_points)
        probes = image_points[:: 1 + len(image_points) // 500]
        spacing = float(np.median(KDTree(image_points).query(probes, [5])[0]))
        pixel_size = max(_MIN_DEPTH_PIXEL_SIZE, 0.6 * spacing)
        origin = image_points.min(axis=0) - 3 * pixel_size
        pixels = ((image_points - origin) / pixel_size).astype(int)
        depth_map = np.full(pixels.max(axis=0) + 4, np.inf)
        np.minimum.at(depth_map, tuple(pixels.T), depths)
        return minimum_filter(depth_map, 3), origin, pixel_size

    @cached_property
    def _camera_axes(self) -> FloatArray:
        return np.concatenate([*compute_tangent_basis(self.direction[None]), -self.direction[None]])

    def _project_points(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return (n, 2) image coordinates, and (n,) depths behind `center`."""
        camera_points = (points - self.center) @ self._camera_axes.T
        perspective_divisors = np.maximum(1 + self.inverse_distance * camera_points[:, 2:], 0.2)
        return camera_points[:, :2] / perspective_divisors, camera_points[:, 2]

    def _compute_overlap(self, points: FloatArray, normals: FloatArray, surface_thickness: float) -> float:
        """Return the smoothed fraction of the pairs of points in one pixel that lie on different surfaces."""
        pixel_keys = np.floor(self._project_points(points)[0] / _OVERLAP_PIXEL_SIZE).astype(np.int32) @ (1 << 12, 1)
        order = np.argsort(pixel_keys)
        pair_starts = np.flatnonzero(np.diff(pixel_keys[order]) == 0)
        first_indices = order[pair_starts]
        second_indices = order[pair_starts + 1]
        distances = abs(compute_dot_products(points[first_indices] - points[second_indices], normals[first_indices]))
        return ((distances > surface_thickness).sum() + 1) / (len(pair_starts) + 2)

    def _compute_perimeter_ratio(self, points: FloatArray) -> float:
        """Return the silhouette's perimeter over its area. From the true camera, occluders cover all their shadows."""
        pixels = (self._project_points(points)[0] / _SILHOUETTE_PIXEL_SIZE + _SILHOUETTE_RESOLUTION / 2).astype(int)
        silhouette = np.zeros((_SILHOUETTE_RESOLUTION, _SILHOUETTE_RESOLUTION), bool)
        silhouette[tuple(pixels.clip(0, _SILHOUETTE_RESOLUTION - 1).T)] = True
        perimeter = sum(np.count_nonzero(np.diff(silhouette, axis=axis)) for axis in (0, 1))
        return perimeter / np.count_nonzero(silhouette)

    def _generate_neighbors(self, step_size: float) -> list["Viewpoint"]:
        return [
            replace(
                self,
                direction=normalize_vector(self.direction + (u, v) @ self._camera_axes[:2]),
                inverse_distance=max(self.inverse_distance + 2 * w, 0),
            )
            for u, v, w in step_size * _SEARCH_PATTERN
        ]
