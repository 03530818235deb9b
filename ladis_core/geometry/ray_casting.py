"""Ray casting with Embree. trimesh's wrapper is not used, because it does not return barycentric coordinates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from ladis_core.array_types import BoolArray, FloatArray, IntArray

MAX_RAY_DISTANCE = 2.0  # the hit distance of a ray that misses; meshes are normalized to a longest side of 1
RAY_OFFSET = 2e-4  # from the surface to a ray's origin, to avoid self-intersection


@dataclass(frozen=True, eq=False)
class RayCaster:
    """The bounding volume hierarchy of a mesh, with an affine map from the caller's frame to the mesh's.

    Building the hierarchy costs more than casting the rays, so one hierarchy serves every frame. The methods take
    (n, 3) `origins` and `directions` in the caller's frame.
    """

    scene: Any
    matrix: FloatArray  # (3, 3); the point p is at `p @ matrix + translation` in the scene
    translation: FloatArray  # (3,)
    face_indices: IntArray  # (face_count,) the caller's index for each face of the scene

    @classmethod
    def from_mesh(cls, vertices: FloatArray, faces: IntArray) -> "RayCaster":
        """Build the hierarchy. Embree uses float32, so `vertices` should be near the origin relative to their size."""
        scene = EmbreeScene()
        # embreex copies the faces one index at a time, which is several times faster from tuples than from array rows.
        face_tuples = np.ascontiguousarray(faces, np.int32).view("i4, i4, i4")[:, 0].astype(object)
        TriangleMesh(scene, np.asarray(vertices, float), face_tuples)
        return cls(scene, np.eye(3), np.zeros(3), np.arange(len(faces)))

    def transform_frame(self, matrix: FloatArray, translation: FloatArray) -> "RayCaster":
        """Return a caster for the frame whose point p is `p @ matrix + translation` in this one."""
        return replace(self, matrix=matrix @ self.matrix, translation=translation @ self.matrix + self.translation)

    def compute_hit_distances(self, origins: FloatArray, directions: FloatArray) -> FloatArray:
        """Compute the (n,) distances to the first hits, in multiples of `directions`, up to `MAX_RAY_DISTANCE`."""
        return np.minimum(self._cast_rays(origins, directions, query="DISTANCE"), MAX_RAY_DISTANCE)

    def compute_visibility_mask(self, origins: FloatArray, directions: FloatArray) -> BoolArray:
        """Compute the (n,) mask of the rays that hit nothing."""
        return self._cast_rays(origins, directions, query="OCCLUDED") < 0

    def find_hits(self, origins: FloatArray, directions: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return each ray's (n,) first face, or -1 for a miss, and its (n, 3) barycentric coordinates."""
        hits = self._cast_rays(origins, directions, output=1)
        face_indices = np.where(hits["primID"] < 0, -1, self.face_indices[hits["primID"]])
        return face_indices, np.column_stack([1 - hits["u"] - hits["v"], hits["u"], hits["v"]])

    def find_first_hits(
        self, origins: FloatArray, directions: FloatArray
    ) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
        """Find the first hits, omitting the rays that miss. `origins` may be one (3,) point.

        Returns:
            For the k rays that hit: (k,) ray indices, (k,) face indices, (k, 3) barycentric coordinates and
            (k, 3) points.
        """
        origins = np.broadcast_to(origins, directions.shape)
        hits = self._cast_rays(origins, directions, output=1)
        ray_indices = np.flatnonzero(hits["geomID"] >= 0)
        u, v, distances = (hits[key][ray_indices] for key in ("u", "v", "tfar"))
        face_indices = self.face_indices[hits["primID"][ray_indices]]
        points = origins[ray_indices] + distances[:, None] * directions[ray_indices]
        return ray_indices, face_indices, np.column_stack([1 - u - v, u, v]), points

    def _cast_rays(self, origins: FloatArray, directions: FloatArray, **query: object) -> Any:
        scene_origins = np.ascontiguousarray(origins @ self.matrix + self.translation, np.float32)
        scene_directions = np.ascontiguousarray(directions @ self.matrix, np.float32)
        return self.scene.run(scene_origins, scene_directions, **query)
