"""A partial chair, either a mesh or a point cloud, with uniform samples in a given pose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.viewpoint import Viewpoint
from ladis_core.assembly.mesh_operations.welded_mesh import WeldedMesh
from ladis_core.geometry.pose import Pose
from ladis_core.geometry.surface_sampling import SURFACE_SAMPLE_COUNT, sample_surface
from ladis_core.geometry.vectors import compute_dot_products

_MAX_CLOUD_POINT_COUNT = 20_000  # that are used to estimate normals
_VOXEL_SIZE = 1 / 70
_MATCH_NEIGHBOR_COUNT = 4
_MIN_NORMAL_COSINE = 0.75  # between a point and the sample that it matches


@dataclass(frozen=True, eq=False)
class PartialShape:
    """Geometry in the frame `pose`, which is expressed in the caller's frame."""

    pose: Pose
    vertices: FloatArray
    faces: IntArray  # empty for a point cloud
    samples: FloatArray  # (n, 10) position, normal and four ray distances (0 for a point cloud), in random order
    viewpoint: Viewpoint | None = None  # if the shape is a single-view scan

    @classmethod
    def from_geometry(
        cls, vertices: FloatArray, faces: IntArray, axes: FloatArray, sample_count: int = SURFACE_SAMPLE_COUNT
    ) -> "PartialShape":
        """Rotate to `axes`, center in x and y, place on z = 0, scale to a longest side of 1, and sample."""
        pose = Pose.from_vertices(vertices[faces.ravel()] if len(faces) else vertices, axes)
        vertices = pose.to_canonical_points(vertices)
        if not len(faces):
            return cls(pose, vertices, faces, _sample_point_cloud(vertices, sample_count))
        samples = sample_surface(vertices, faces, sample_count)
        return cls(pose, vertices, faces, np.column_stack([samples.points, samples.normals, samples.ray_distances]))

    def estimate_viewpoint(self) -> "PartialShape":
        """If this is a single-view scan, return it with its `viewpoint` and with normals that face the camera."""
        viewpoint = None if self.is_mesh else Viewpoint.from_scan(self.vertices, self.points, self.normals)
        if not viewpoint:
            return self
        is_back_facing = compute_dot_products(self.normals, viewpoint.compute_view_directions(self.points)) < 0
        samples = self.samples.copy()
        samples[is_back_facing, 3:6] *= -1
        return replace(self, samples=samples, viewpoint=viewpoint)

    def change_frame(self, frame: Pose) -> "PartialShape":
        """Express the shape in `frame`, which is relative to the current one. Ray distances are not rescaled."""
        pose = Pose(frame.axes @ self.pose.axes, self.pose.to_world_points(frame.origin), frame.size * self.pose.size)
        points = frame.to_canonical_points(self.points)
        samples = np.column_stack([points, self.normals @ frame.axes.T, self.samples[:, 6:]])
        viewpoint = self.viewpoint and self.viewpoint.change_frame(frame)
        return PartialShape(pose, frame.to_canonical_points(self.vertices), self.faces, samples, viewpoint)

    @property
    def is_mesh(self) -> bool:
        """Whether the shape has faces."""
        return len(self.faces) > 0

    @property
    def points(self) -> FloatArray:
        """(n, 3) sample positions."""
        return self.samples[:, :3]

    @property
    def normals(self) -> FloatArray:
        """(n, 3) sample normals. Their signs are arbitrary for a point cloud without a `viewpoint`."""
        return self.samples[:, 3:6]

    @cached_property
    def welded_mesh(self) -> WeldedMesh:
        """The connectivity and the boundary of a mesh."""
        return WeldedMesh(self.vertices, self.faces)

    @cached_property
    def vertex_tree(self) -> KDTree:
        """The tree of a mesh's distinct vertices."""
        return KDTree(self.vertices[np.unique(self.welded_mesh.welded_faces)], balanced_tree=False, compact_nodes=False)

    @cached_property
    def kd_tree(self) -> KDTree:
        """The tree of `points`."""
        return KDTree(self.points)

    @cached_property
    def sample_spacing(self) -> float:
        """The median distance to the fourth neighbor, which bounds most distances from the surface to a sample."""
        return float(np.median(self.kd_tree.query(self.points[:300], [5])[0]))

    def match_points(self, points: FloatArray, normals: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Match each of (k, 3) `points` to the nearest sample whose normal agrees with `normals`.

        Returns:
            The (k,) signed point-to-plane distances, the (k, 3) matched normals, and the (k,) mask of valid matches.
        """
        distances, neighbor_indices = self.kd_tree.query(
            points, _MATCH_NEIGHBOR_COUNT, distance_upper_bound=1.5 * self.sample_spacing
        )
        neighbor_indices = neighbor_indices % len(self.samples)  # A missing neighbor has the index n.
        cosines = compute_dot_products(self.normals[neighbor_indices], normals[:, None])
        has_oriented_normals = self.is_mesh or self.viewpoint is not None
        is_valid = np.isfinite(distances) & ((cosines if has_oriented_normals else abs(cosines)) > _MIN_NORMAL_COSINE)
        match_indices = neighbor_indices[np.arange(len(points)), is_valid.argmax(axis=1)]
        match_normals = self.normals[match_indices]
        plane_distances = compute_dot_products(points - self.points[match_indices], match_normals)
        return plane_distances, match_normals, is_valid.any(axis=1)


def downsample_points(points: FloatArray, voxel_size: float) -> IntArray:
    """Return the index of the first of (n, 3) `points` in each occupied voxel of side `voxel_size`."""
    voxel_keys = np.floor(points / voxel_size).astype(np.int64) @ (1 << 20, 1 << 10, 1)
    return np.unique(voxel_keys, return_index=True)[1]


def _sample_point_cloud(points: FloatArray, max_count: int) -> FloatArray:
    """Keep one point per voxel, with a normal from the principal axes of its neighborhood."""
    rng = np.random.default_rng(0)
    points = points[rng.permutation(len(points))[:_MAX_CLOUD_POINT_COUNT]]
    sample_points = points[rng.permutation(downsample_points(points, _VOXEL_SIZE))[:max_count]]
    neighborhoods = points[KDTree(points).query(sample_points, 10 + len(points) // 2000)[1]]
    neighborhoods -= neighborhoods.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(neighborhoods.swapaxes(1, 2) @ neighborhoods)[1][..., 0]
    return np.column_stack([sample_points, normals, np.zeros((len(sample_points), 4))])
