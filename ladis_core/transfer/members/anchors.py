"""Choose the point of a member that stays fixed when the member is scaled."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.transfer.members.joint_graph import Joint, JointGraph, find_end, is_neighbor_tenon

MIN_SIDE_MAJORITY = 0.6  # the excess of contact samples on one side, as a fraction of all


def find_supports(joints: JointGraph, member: int, is_dependent: BoolArray) -> list[Joint]:
    """Return the joints at which `member` is held, as opposed to those at which it holds a neighbor."""
    return [
        joint
        for joint in joints.get_joints(member)
        if not is_dependent[joint.neighbor] and not is_neighbor_tenon(joints, joint)
    ]


def level_feet(joints: JointGraph, edited: dict[int, FloatArray], translates: bool) -> dict[int, FloatArray]:
    """Adjust the displacements of members of unequal height, so that all of them still reach one floor.

    Args:
        joints: The graph that contains the members.
        edited: For each member that stands on the floor, the (k, 3) displacements of its vertices.
        translates: Raise the members that would reach lower into their sockets, instead of scaling their change.
    """
    drops = {}
    for member, displacements in edited.items():
        heights = joints.vertices[joints.get_vertex_indices(member), 2]
        drops[member] = heights.min() - (heights + displacements[:, 2]).min()
    if translates:
        return {member: edited[member] + (0, 0, drop - min(drops.values())) for member, drop in drops.items()}
    if min(map(abs, drops.values())) < 1e-4:
        return edited
    return {member: edited[member] * np.median(list(drops.values())) / drop for member, drop in drops.items()}


def find_anchor_parameter(joints: JointGraph, member: int, is_dependent: BoolArray) -> float:
    """Return the position along a bar, from -1 to 1, that stays fixed when its length changes."""
    shape, points = joints.get_shape(member), joints.cloud.points
    root_samples = [
        joint.member_samples for joint in joints.get_joints(member) if joint.neighbor in joints.root_members
    ]
    if root_samples:
        parameters = shape.compute_parameters(points[np.concatenate(root_samples)])
        if np.ptp(parameters) < 1.0:
            return float(find_end(shape, points[np.concatenate(root_samples)]) or parameters.mean())
    ends = {find_end(shape, points[joint.member_samples]) for joint in find_supports(joints, member, is_dependent)} - {
        0
    }
    if len(ends) == 1:
        return float(ends.pop())
    root_points = points[np.isin(joints.sample_members, list(joints.root_members))][::10]
    if not len(root_points):
        return 0.0
    end_points = shape.compute_centerline(np.array([-1.0, 1.0]))
    first, second = np.linalg.norm(root_points - end_points[:, None], axis=2).min(axis=1)
    return float(np.sign(first - second)) if abs(first - second) > 0.3 * shape.length else 0.0


def find_anchor_side(
    joints: JointGraph, member: int, is_dependent: BoolArray, axis: int, is_section: bool, shrinks: bool
) -> int:
    """Return the side, -1 or 1, that stays fixed in a scaling along one of a member's axes, or 0 for its center.

    Args:
        joints: The graph that contains the member.
        member: Its index.
        is_dependent: (member_count,) mask of the members that the edited members carry.
        axis: A row of the member's `axes`.
        is_section: The whole cross-section of a bar is scaled, so that a short joint does not decide the side.
        shrinks: The member gets smaller, so that it must stay against any support, however short the joint.
    """
    shape, cloud = joints.get_shape(member), joints.cloud
    direction = shape.axes[axis]
    holding_joints = [joint for joint in joints.get_joints(member) if not is_dependent[joint.neighbor]]
    holding_joints = holding_joints or joints.get_joints(member)
    # First the faces that continue the member's own, which would otherwise tilt. Then the faces that it rests on.
    flush_samples = [joint.neighbor_samples for joint in holding_joints if joint.is_welded]
    resting_samples = [
        joint.member_samples
        for joint in holding_joints
        if not is_section or np.ptp(shape.compute_parameters(cloud.points[joint.member_samples])) > 0.8
    ]
    if is_section and shrinks:
        supports = [joint for joint in find_supports(joints, member, is_dependent) if not joint.is_welded]
        resting_samples += [joint.member_samples for joint in supports]
    for sample_groups in filter(None, (flush_samples, resting_samples)):
        samples = np.concatenate(sample_groups)
        samples = samples[np.abs(cloud.samples[samples].compute_normals(joints.vertices) @ direction) > 0.8]
        if axis and shape.is_swept:
            offsets = shape.compute_offsets(cloud.points[samples])[:, axis - 1]
        else:
            offsets = (cloud.points[samples] - shape.center) @ direction
        if len(samples) > 3 and abs(majority := np.sign(offsets).mean()) > MIN_SIDE_MAJORITY:
            return int(np.sign(majority))
    if abs(direction[2]) < 0.7:
        return 0
    if not is_section and holding_joints:  # A caster hangs from its stem, whose sides touch the socket.
        offset = np.mean([(joint.center - shape.center) @ direction for joint in holding_joints])
        if abs(offset) > 0.2 * np.ptp(shape.bounds[:, axis]):
            return int(np.sign(offset))
    return -int(np.sign(direction[2])) if joints.is_on_floor(member) else 0
