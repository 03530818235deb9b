"""Detect the open stubs that remain where a chair's back was cut off."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.mesh_operations.welded_mesh import WeldedMesh
from ladis_core.geometry.pose import CANONICAL_AXES

MAX_STUB_SAMPLE_RATIO = 0.4  # of the samples of a truncated back and its arms to those of the seat
_MAX_TRUNCATED_BACK_HEIGHT = 0.3  # above the seat
_MIN_CUT_SAMPLE_COUNT = 30  # on the boundary of a truncated back


def has_open_back_stubs(mesh: WeldedMesh, seat_box: FloatArray) -> bool:
    """Return whether the canonical `mesh` ends in open vertical walls above the rear of the (2, 3) `seat_box`."""
    seat_top = seat_box[1, 2]
    min_rear_y = seat_box[1, 1] - 0.25 * np.ptp(seat_box[:, 1])
    corners = mesh.compute_triangles().reshape(-1, 3)
    rear_top = corners[corners[:, 1] > min_rear_y, 2].max(initial=-np.inf)

    boundary = mesh.boundary_samples
    is_on_wall = abs(mesh.normals[mesh.boundary_face_indices[boundary.edge_indices], 2]) < 0.6
    is_high = boundary.points[:, 2] > max(seat_top + 0.015, (seat_top + rear_top) / 2 - 0.02)
    points = boundary.points[is_on_wall & is_high]
    if rear_top >= seat_top + _MAX_TRUNCATED_BACK_HEIGHT or points[:, 2].max(initial=0) <= rear_top - 0.01:
        return False
    up = CANONICAL_AXES[2]
    is_exposed = mesh.ray_caster.compute_visibility_mask(points + 0.003 * up, np.tile(up, (len(points), 1)))
    is_at_rear = points[is_exposed, 1] > min_rear_y
    return bool(is_at_rear.sum() > _MIN_CUT_SAMPLE_COUNT and is_at_rear.mean() > 0.8)
