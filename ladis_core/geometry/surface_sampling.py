"""Samples of a mesh's visible surface, with the material and the space around each.

Lengths are fractions of the mesh's longest side.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.cavities import compute_cavity_depths
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RAY_OFFSET, RayCaster
from ladis_core.geometry.vectors import compute_tangent_basis
from ladis_core.geometry.visible_points import draw_visible_points

SURFACE_SAMPLE_COUNT = 4096


@dataclass(frozen=True)
class SurfaceSamples:
    """Samples in random order, so that any prefix covers the whole surface."""

    points: FloatArray  # (n, 3)
    normals: FloatArray  # (n, 3) outward unit normals
    face_indices: IntArray  # (n,)
    barycentric_weights: FloatArray  # (n, 3)
    ray_distances: FloatArray  # (n, 4) hit distances inward (0 on a sheet), outward, up and down
    opposite_face_indices: IntArray  # (n,) the face that the inward ray hits; on a sheet, the sample's own
    opposite_weights: FloatArray  # (n, 3) barycentric coordinates of that hit

    @property
    def medial_points(self) -> FloatArray:
        """(n, 3) midpoints between the samples and the opposite surface."""
        return self.points - self.normals * self.ray_distances[:, :1] / 2

    @cached_property
    def frames(self) -> FloatArray:
        """(3, n, 3) two tangents and the normal of each sample."""
        return np.stack([*compute_tangent_basis(self.normals), self.normals])

    def __getitem__(self, indices: IntArray | slice) -> "SurfaceSamples":
        return SurfaceSamples(*(getattr(self, field.name)[indices] for field in fields(self)))


def sample_surface(
    vertices: FloatArray,
    faces: IntArray,
    count: int = SURFACE_SAMPLE_COUNT,
    ray_caster: RayCaster | None = None,
    detail_count: int = 0,
) -> SurfaceSamples:
    """Sample the visible surface deterministically. Thin members get more samples than their area implies.

    Args:
        vertices: (n, 3) positions, with a longest side of 1.
        faces: (m, 3) vertex indices.
        count: The maximum number of samples.
        ray_caster: An existing caster for the mesh, in the frame of `vertices`.
        detail_count: How many of the samples may go to small components, such as knobs, which their area would miss.
    """
    ray_caster = ray_caster or RayCaster.from_mesh(vertices, faces)
    points, normals, face_indices, weights, inward, outward, visible_fraction = draw_visible_points(
        vertices, faces, ray_caster, count, detail_count
    )
    upward, downward = (
        ray_caster.compute_hit_distances(points + RAY_OFFSET * normals, np.broadcast_to((0, 0, z), points.shape))
        for z in (1, -1)
    )
    # The inward ray of a hollow member restarts inside its far wall.
    origins = points - RAY_OFFSET * normals
    depths = compute_cavity_depths(ray_caster, origins, -normals, inward, visible_fraction)
    origins = origins - depths[:, None] * normals
    is_hollow = depths > 0
    inward[is_hollow] = depths[is_hollow] + ray_caster.compute_hit_distances(origins[is_hollow], -normals[is_hollow])
    hit_face_indices, hit_weights = ray_caster.find_hits(origins, -normals)
    is_sheet = hit_face_indices < 0
    return SurfaceSamples(
        points,
        normals,
        face_indices,
        weights,
        ray_distances=np.column_stack([np.where(inward < MAX_RAY_DISTANCE, inward, 0), outward, upward, downward]),
        opposite_face_indices=np.where(is_sheet, face_indices, hit_face_indices),
        opposite_weights=np.where(is_sheet[:, None], weights, hit_weights),
    )
