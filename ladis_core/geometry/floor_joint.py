"""The connection between an object's feet and a floor that is part of the same surface."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.errors import LadisError

MAX_JOINT_HEIGHT = 0.05  # relative to the object's longest side
FALLOFF_RATIO = 1.3  # falloff radius over the feet's displacement; above 1, floor faces do not flip


@dataclass(frozen=True, eq=False)
class FloorJoint:
    """Floor vertices next to a foot slide within the floor's plane when the foot moves. The outline is fixed.

    Attributes:
        foot_indices: (j,) object vertices that coincide with floor vertices.
        floor_indices: (k,) vertices of the floor's upper surface.
        nearest_foot_indices: (k,) index into `foot_indices` for each floor vertex.
        foot_distances: (k,) distance to that vertex, in mesh units.
        outline: (e, 4) outward plane equations of the floor's convex outline.
        up: (3,) unit normal of the floor.
    """

    foot_indices: IntArray
    floor_indices: IntArray
    nearest_foot_indices: IntArray
    foot_distances: FloatArray
    outline: FloatArray
    up: FloatArray

    @classmethod
    def from_mesh(
        cls, vertices: FloatArray, object_indices: IntArray, other_faces: IntArray, axes: FloatArray, size: float
    ) -> Self | None:
        """Return the joint, or None if the object shares no edge with `other_faces` at floor level.

        Args:
            vertices: (n, 3) vertices of the whole mesh.
            object_indices: The object's vertices.
            other_faces: (m, 3) triangles that belong to no object.
            axes: (3, 3) the object's x, y and up axes, as rows.
            size: The object's longest side, in mesh units.
        """
        heights = vertices @ axes[2]
        heights = (heights - heights[object_indices].min()) / size
        foot_indices = object_indices[heights[object_indices] < MAX_JOINT_HEIGHT]
        low_faces = other_faces[(np.abs(heights[other_faces]) < MAX_JOINT_HEIGHT).all(axis=1)]
        floor_indices, corner_indices = np.unique(low_faces, return_inverse=True)
        floor_points = vertices[floor_indices]
        distances, nearest_indices = KDTree(vertices[foot_indices]).query(
            floor_points, distance_upper_bound=1e-7 * size
        )
        is_shared = np.isfinite(distances)
        if not (is_shared[corner_indices.reshape(-1, 3)].sum(axis=1) == 2).any():
            return None
        foot_indices = foot_indices[np.unique(nearest_indices[is_shared])]
        distances, nearest_indices = KDTree(vertices[foot_indices]).query(floor_points)
        center = vertices[foot_indices].mean(axis=0)
        equations = ConvexHull((floor_points - center) @ axes[:2].T, qhull_options="QJ").equations
        normals = equations[:, :2] @ axes[:2]
        outline = np.column_stack([normals, equations[:, 2] - normals @ center])
        return cls(foot_indices, floor_indices, nearest_indices, np.where(is_shared, 0, distances), outline, axes[2])

    def measure_margins(self, points: FloatArray) -> FloatArray:
        """Return the (n,) distances of (n, 3) points to the floor's outline, negative outside it."""
        margins = np.full(len(points), np.inf)
        for plane in self.outline:
            margins = np.minimum(margins, -(points @ plane[:3] + plane[3]))
        return margins

    def validate_feet(self, source: FloatArray, edited: FloatArray) -> None:
        """Raise LadisError if a foot that is inside the floor's outline in `source` is outside it in `edited`."""
        before, after = (self.measure_margins(vertices[self.foot_indices]) for vertices in (source, edited))
        if before.min() > 1e-3 * np.ptp(source[self.foot_indices], axis=0).max() and after.min() < 0:
            raise LadisError(
                "This edit would move the feet past the edge of the floor that they are fused to. "
                "Ask for less, or separate them from the floor."
            )

    def move_floor(self, source: FloatArray, edited: FloatArray) -> None:
        """Update the floor's rows of the (n, 3) `edited` vertices, in which the object has moved from `source`."""
        displacements = edited[self.foot_indices] - source[self.foot_indices]
        radius = FALLOFF_RATIO * np.linalg.norm(displacements, axis=1).max()
        is_near = self.foot_distances < radius
        indices = self.floor_indices[is_near]
        distances = self.foot_distances[is_near]
        radii = np.minimum(radius, distances + self.measure_margins(source[indices]).clip(1e-9 * radius))
        offsets = displacements[self.nearest_foot_indices[is_near]]
        offsets -= np.outer((offsets @ self.up) * (distances > 0), self.up)
        edited[indices] = source[indices] + (1 - distances / radii)[:, None] * offsets
