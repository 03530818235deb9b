"""Ray casting through hollow members, whose thickness is the distance between their outer surfaces."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RAY_OFFSET, RayCaster
from ladis_core.geometry.vectors import compute_tangent_basis

MAX_WALL_THICKNESS = 0.016  # relative to the mesh's longest side
MIN_HOLLOW_FRACTION = 0.03  # of the surface; fewer matches are coincidental overlaps of solid components
# Probes run parallel to the walls, so they escape from between two slats. None is parallel to a coordinate axis,
# so none escapes through the open end of a straight tube.
PROBE_ANGLES = np.radians(np.arange(22.5, 360, 45))


def compute_cavity_depths(
    ray_caster: RayCaster,
    origins: FloatArray,
    directions: FloatArray,
    wall_thicknesses: FloatArray,
    visible_fraction: float,
) -> FloatArray:
    """Find the rays that cross a thin wall, an enclosed cavity and a second thin wall.

    Args:
        ray_caster: Ray caster of a mesh whose longest side is 1.
        origins: (n, 3) points just below the outer surface.
        directions: (n, 3) inward unit normals.
        wall_thicknesses: (n,) distance from each origin to the first intersection.
        visible_fraction: The share of the surface that `origins` cover, since the rest is buried.

    Returns:
        (n,) distance from each origin to a point inside the second wall, or 0 where the member is solid.
    """
    depths = np.zeros(len(origins))
    indices = np.flatnonzero(wall_thicknesses < MAX_WALL_THICKNESS)
    origins, directions = origins[indices], directions[indices]
    cavity_start = wall_thicknesses[indices] + RAY_OFFSET
    cavity_width = ray_caster.compute_hit_distances(origins + cavity_start[:, None] * directions, directions)
    cavity_end = cavity_start + cavity_width + RAY_OFFSET
    far_wall = ray_caster.compute_hit_distances(origins + cavity_end[:, None] * directions, directions)
    is_hollow = (cavity_width < MAX_RAY_DISTANCE) & (cavity_width > cavity_start / 2)
    is_hollow &= far_wall < np.minimum(MAX_WALL_THICKNESS, 4 * cavity_start)
    centers = origins + (cavity_start + cavity_width / 2)[:, None] * directions
    min_hollow_count = MIN_HOLLOW_FRACTION * len(depths) / max(visible_fraction, 1e-9)
    for angle in PROBE_ANGLES:
        if is_hollow.sum() < min_hollow_count:
            break
        tangent, bitangent = compute_tangent_basis(directions[is_hollow])
        probe_directions = np.cos(angle) * tangent + np.sin(angle) * bitangent
        is_hollow[is_hollow] = ray_caster.compute_hit_distances(centers[is_hollow], probe_directions) < MAX_RAY_DISTANCE
    if is_hollow.sum() >= min_hollow_count:
        depths[indices[is_hollow]] = cavity_end[is_hollow]
    return depths
