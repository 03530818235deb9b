"""Joins to the seat what a removed part held: a back without its arms, or the rear legs without the back."""

from dataclasses import replace

import numpy as np

from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.part_removal import PartRemoval
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.geometry.primitives import create_swept_mesh, fillet_path, mirror_solid

_MIN_BACK_FRACTION = 0.8  # of the detached samples
_MAX_JOINT_DEPTH = 0.03  # below the seat's top
_LEG_INSET = 0.015  # from the rear of the seat
_MAX_RADIUS = 0.012  # meters
_BEND_RADIUS = 0.05  # meters


def support_detached_back(landmarks: ChairLandmarks, removal: PartRemoval) -> PartRemoval:
    """Return `removal` with two bent bars from the seat into the back, if that is all it leaves unsupported."""
    back_mask = part_masks.compute_back_mask(landmarks) & removal.unsupported_mask
    if back_mask.sum() < max(MIN_SAMPLE_COUNT, _MIN_BACK_FRACTION * removal.unsupported_mask.sum()):
        return removal
    meter = landmarks.units_per_meter
    radius = min(landmarks.member_radius, _MAX_RADIUS * meter)
    x, y = 0.55 * landmarks.half_width, 0.6 * landmarks.half_depth
    seat_top = np.array([x, y, landmarks.compute_seat_height(x, y)])
    underside = landmarks.intersect_rays(seat_top - (0, 0, radius), (0, 0, -1))[0, 2]
    seat_joint = seat_top - (0, 0, np.fmin(0.7 * (seat_top[2] - underside), _MAX_JOINT_DEPTH))
    points = landmarks.medial_points[back_mask]
    points = points[np.argsort(np.abs(np.abs(points[:, 0]) - seat_joint[0]))[: len(points) // 4]]
    _, y, z = np.median(points[points[:, 2] <= np.quantile(points[:, 2], 0.4)], axis=0)
    corners = [(x, min(seat_joint[1], y - 2 * radius), seat_joint[2]), (x, y, seat_joint[2]), (x, y, z)]
    bar = create_swept_mesh(fillet_path(corners, _BEND_RADIUS * meter), radius, landmarks.is_round)
    graft = landmarks.add_solids(removal.graft, landmarks.frame_mask, bar, mirror_solid(bar))
    return replace(removal, graft=graft, unsupported_mask=np.zeros_like(back_mask))


def move_rear_legs_under_seat(landmarks: ChairLandmarks, removal: PartRemoval) -> PartRemoval:
    """Return `removal` with the rear legs moved forward, if they stood behind the seat, under the removed back.

    Raises:
        UnsupportedChangeError: Such legs are joined to other members of the base.
    """
    _, y, z = landmarks.points.T
    leg_mask = landmarks.get_slot_mask("rear_leg") & ~removal.removed_mask
    top_mask = leg_mask & (z > 0.7 * landmarks.clearance)
    body_mask = (z > landmarks.clearance) & (z < landmarks.platform_top) & ~leg_mask
    seat_rear = np.quantile(np.append(y[body_mask & ~removal.removed_mask], 0), 0.995)
    if not top_mask.any() or not seat_rear < np.median(y[top_mask]) < y[body_mask].max(initial=0):
        return removal
    component_mask = landmarks.select_components(leg_mask, 0.8)
    if component_mask[top_mask].mean() < 0.9 or part_masks.compute_stretchers_mask(landmarks).any():
        raise UnsupportedChangeError("would detach the rear legs, which are fixed to the back")
    face_mask = np.isin(landmarks.face_component_indices, landmarks.sample_component_indices[component_mask])
    legs = Submesh.from_mesh(landmarks.encoding.vertices, landmarks.encoding.faces).select_faces(face_mask)
    offset = (0, seat_rear - _LEG_INSET - y[top_mask].max(), 0)
    graft = replace(removal.graft, kept=removal.graft.kept & ~face_mask)
    graft = replace(legs, vertices=legs.vertices + offset).add_to_graft(graft)
    return replace(removal, graft=graft, unsupported_mask=removal.unsupported_mask & ~component_mask)
