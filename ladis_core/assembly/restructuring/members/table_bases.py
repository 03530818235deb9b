"""The bases of a table. They are stouter and more upright than a chair's."""

import numpy as np

from ladis_core.assembly.landmarks.object_landmarks import Landmarks
from ladis_core.assembly.restructuring.bases import (
    Underside,
    create_flared_column,
    create_mounting_plate,
    find_corner_joints,
)
from ladis_core.geometry.primitives import SolidMesh, create_swept_mesh, fillet_path, mirror_solid

MAX_SINGLE_PEDESTAL_RATIO = 1.7  # of the top's length to its depth


def create_four_legs(landmarks: Landmarks, underside: Underside) -> list[SolidMesh]:
    """Create a vertical, tapered leg under each corner of `underside`."""
    radius = _compute_leg_radius(landmarks)
    legs = [
        create_swept_mesh([top * (1, 1, 0), top], radius, landmarks.is_round, scale_profile=(0.65, 1))
        for top in find_corner_joints(landmarks, underside, 1.3 * radius)
    ]
    return [*legs, *map(mirror_solid, legs)]


def create_sled(landmarks: Landmarks, underside: Underside) -> list[SolidMesh]:
    """Create a U-shaped bar under each end of `underside`."""
    radius = 0.6 * _compute_leg_radius(landmarks)
    front, rear = find_corner_joints(landmarks, underside, 2 * radius)
    path = fillet_path([front, (*front[:2], radius), (*rear[:2], radius), rear], 3 * radius)
    side = landmarks.leg_style.create_bar(path, (1.5 * radius, radius), initial_normal=(1, 0, 0))
    return [side, mirror_solid(side)]


def create_pedestals(landmarks: Landmarks, underside: Underside) -> list[SolidMesh]:
    """Create a flared column with a mounting plate under the center of `underside`, or two under a long top."""
    is_long = landmarks.half_width > MAX_SINGLE_PEDESTAL_RATIO * landmarks.half_depth
    foot_radius = 0.62 * min(landmarks.half_width, landmarks.half_depth)
    column_radius = 0.2 * foot_radius
    solids = []
    for x in (-0.5 * landmarks.half_width, 0.5 * landmarks.half_width) if is_long else (0,):
        height, plate = create_mounting_plate(landmarks, underside, x)
        solids += [create_flared_column(landmarks, x, foot_radius, column_radius, height), plate]
    return solids


def _compute_leg_radius(landmarks: Landmarks) -> float:
    return float(np.clip(0.07 * landmarks.half_depth, *landmarks.units_per_meter * np.array([0.018, 0.04])))
