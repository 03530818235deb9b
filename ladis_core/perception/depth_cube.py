"""The input of the category classifier: orthographic depth maps of a mesh from the six sides of an oriented box.

Depth maps do not depend on tessellation, winding or buried faces, and they resolve doors, handles and plinths, which
a point cloud of the same cost does not.
"""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.geometry.ray_casting import RayCaster

RESOLUTION = 32
DEPTH_SHAPE = (3, 2, RESOLUTION, RESOLUTION)
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MIN_EXTENT = 1e-3  # gives a sheet a box
_RAY_CLEARANCE = 0.05  # from the box to the ray origins, relative to its extent
_DEPTH_TOLERANCE = 1e-4  # relative to the longest side
_MIN_MIRRORED_FRACTION = 0.7
_MIN_PLANAR_FRACTION = 0.3
_MIRROR_TOLERANCE = 1e-3  # relative to the longest side
_MAX_ASYMMETRIC_FRACTION = 0.002  # of the pixels


def _create_rays() -> tuple[FloatArray, FloatArray]:
    """Return the origins and directions of the rays in the unit cube, in the order of `DepthCube.depths`."""
    # Each row and column has its own offset, so a leg that is thinner than a pixel is dashed and not absent.
    # The offsets have the symmetries of the square. Otherwise they would tell a network the orientation of the box.
    centers = np.indices(DEPTH_SHAPE[2:]) - (RESOLUTION - 1) / 2
    offsets = (np.abs(centers[::-1]) * _GOLDEN_RATIO) % 1 - 0.5
    u, v = 0.5 + (centers + np.sign(centers) * offsets) / RESOLUTION
    origins = np.array([np.stack([np.full_like(u, w), u, v], axis=-1) for w in (-_RAY_CLEARANCE, 1 + _RAY_CLEARANCE)])
    directions = np.sign(0.5 - origins) * (1, 0, 0)
    origins, directions = (
        np.array([np.roll(vectors, axis, axis=-1) for axis in range(3)]) for vectors in (origins, directions)
    )
    return origins.reshape(-1, 3), directions.reshape(-1, 3)


_RAY_ORIGINS, _RAY_DIRECTIONS = _create_rays()


@dataclass(frozen=True, eq=False)
class DepthCube:
    """Six depth maps of a mesh whose longest side is about 1.

    Attributes:
        axes: (3, 3) the axes of the box, as rows.
        extents: (3,) the sides of the box.
        depths: DEPTH_SHAPE distances from the box to the surface, relative to the box's extent; 1 for a miss.
            `depths[axis, side, u, v]` looks along `axis` from its lower (0) or upper (1) side, and `u` and `v` ascend
            along the next two axes in cyclic order.
    """

    axes: FloatArray
    extents: FloatArray
    depths: FloatArray

    @classmethod
    def from_mesh(cls, vertices: FloatArray, ray_caster: RayCaster, axes: FloatArray) -> "DepthCube":
        """Render the mesh of `ray_caster` in the bounding box of its (n, 3) `vertices` along `axes`."""
        coordinates = axes @ vertices.T
        lower, upper = coordinates.min(axis=1), coordinates.max(axis=1)
        extents = np.maximum(upper - lower, _MIN_EXTENT)
        box_caster = ray_caster.transform_frame(axes * extents[:, None], (lower + upper - extents) / 2 @ axes)
        depths = box_caster.compute_hit_distances(_RAY_ORIGINS, _RAY_DIRECTIONS) - _RAY_CLEARANCE
        return cls(axes, extents, depths.clip(0, 1).reshape(DEPTH_SHAPE))

    def compute_alignment_mask(self) -> BoolArray:
        """Return the (3,) mask of the axes that are exactly normal to a mirror plane or to much of the surface."""
        depths = self.depths * self.extents[:, None, None, None]
        is_hit = self.depths[:, 0] < 1
        is_mirrored = np.abs(depths[:, 0] - depths[:, 1]) < _DEPTH_TOLERANCE
        # Pixels far apart are compared, because a slight tilt is within the tolerance between adjacent ones.
        is_planar = np.ones_like(self.depths, bool)
        for image_axis in (2, 3):
            is_planar &= np.abs(depths - np.roll(depths, RESOLUTION // 4, image_axis)) < _DEPTH_TOLERANCE
        mirrored_counts, planar_counts, hit_counts = (
            (mask & is_hit).sum(axis=(1, 2)) for mask in (is_mirrored, is_planar.any(axis=1), is_hit)
        )
        return (mirrored_counts > _MIN_MIRRORED_FRACTION * hit_counts) | (
            planar_counts > _MIN_PLANAR_FRACTION * hit_counts
        )

    def compute_symmetry_mask(self) -> BoolArray:
        """Return the (3,) mask of the axes along which a reflection leaves all six depth maps unchanged."""
        depths = self.depths * self.extents[:, None, None, None]
        # The reflected axis swaps the sides of its own two maps, and reverses `u` or `v` in the others.
        reflections = [[np.flip(depths[view], (axis - view) % 3) for view in range(3)] for axis in range(3)]
        is_changed = np.abs(reflections - depths) > _MIRROR_TOLERANCE
        return is_changed.reshape(3, -1).mean(axis=1) < _MAX_ASYMMETRIC_FRACTION
