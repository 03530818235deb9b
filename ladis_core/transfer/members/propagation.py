"""Carry the displacement of the edited members to the neighbors that would otherwise come apart from them."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.geometry.triangles import compute_norms
from ladis_core.transfer.members.joint_graph import Joint, JointGraph, find_end, is_neighbor_tenon, is_structural
from ladis_core.transfer.members.sliding import interpolate_joint_displacements

MAX_PROPAGATION_DEPTH = 5
MIN_DISPLACEMENT = 0.0015  # lengths are fractions of the longest side
MAX_FASTENER_SIZE = 0.035
BLEND_RADIUS_RATIO = 2.5  # of the displacement of a welded boundary


class Propagation:
    """A breadth-first traversal from the edited members. A member that it does not reach stays exactly still.

    Attributes:
        displacements: (n, 3) for the representatives of the welded vertices.
        moved_members: The edited members, and the neighbors that follow them.
    """

    def __init__(
        self,
        joints: JointGraph,
        edited: Mapping[int, FloatArray],
        is_dependent: BoolArray,
        moves_joints: bool,
        stretches: bool,
    ) -> None:
        """Propagate an edit.

        Args:
            joints: The members and their joints.
            edited: For each edited member, the (k, 3) displacements of its vertices.
            is_dependent: (member_count,) mask of the members that the edited members carry.
            moves_joints: The edit displaces joints. Otherwise a neighbor follows only to close a gap.
            stretches: The edit changes a length, so it pushes and pulls the members at its ends.
        """
        self._joints, self._is_dependent = joints, is_dependent
        self._moves_joints, self._stretches = moves_joints, stretches
        self.displacements = np.zeros_like(joints.vertices)
        counts = np.zeros(len(joints.vertices))
        for member, displacements in edited.items():
            self.displacements[joints.get_vertex_indices(member)] += displacements
            counts[joints.get_vertex_indices(member)] += 1
        self.displacements /= np.maximum(counts, 1)[:, None]
        self._is_assigned, self.moved_members = counts > 0, set(edited)

        frontier = list(edited)
        for depth in range(MAX_PROPAGATION_DEPTH):
            frontier = self._move_neighbors(frontier, depth)
        self._blend_welded_neighbors()

    def _move_neighbors(self, members: list[int], depth: int) -> list[int]:
        """Move the neighbors that must follow `members`, and return them."""
        joints, pulls = self._joints, defaultdict(list)
        vertices = joints.vertices + self.displacements
        for joint in (joint for member in members for joint in joints.get_joints(member)):
            is_free = joint.neighbor not in self.moved_members and joint.neighbor not in joints.root_members
            if is_free and (pull := self._compute_pull(joint, vertices, depth)) is not None:
                pulls[joint.neighbor].append((joint, pull))
        for member, member_pulls in pulls.items():
            indices = joints.get_vertex_indices(member)
            indices = indices[~self._is_assigned[indices]]
            self.displacements[indices] = self._compute_follower(member, member_pulls, joints.vertices[indices])
            self._is_assigned[indices] = True
        self.moved_members.update(pulls)
        return list(pulls)

    def _read_displacement(self, joint: Joint) -> FloatArray:
        return self._joints.cloud.samples[joint.member_samples].interpolate_values(self.displacements).mean(axis=0)

    def _compute_pull(self, joint: Joint, vertices: FloatArray, depth: int) -> FloatArray | None:
        """Return the (3,) displacement that `joint` imposes on its neighbor, or None if the neighbor can stay."""
        joints, pull = self._joints, self._read_displacement(joint)
        if np.linalg.norm(pull) < MIN_DISPLACEMENT:
            return None
        neighbor_size = np.ptp(joints.vertices[joints.get_vertex_indices(joint.neighbor)], axis=0).max()
        if self._is_dependent[joint.neighbor] and (self._moves_joints or neighbor_size < MAX_FASTENER_SIZE):
            return pull
        if not is_structural(joints, joint):
            return None
        shape, neighbor = joints.get_shape(joint.member), joints.get_shape(joint.neighbor)
        if not self._moves_joints:
            if not joints.is_open(joint, vertices):
                return None
            return neighbor.axes[0] * (neighbor.axes[0] @ pull) if is_neighbor_tenon(joints, joint) else pull

        axial = shape.axes[0] * (shape.axes[0] @ pull) * shape.is_bar
        is_at_end = shape.is_bar and bool(find_end(shape, joints.cloud.points[joint.member_samples]))
        if is_neighbor_tenon(joints, joint):
            if is_at_end or joint.is_welded or joints.is_open(joint, vertices):
                return pull
            return pull - axial if np.linalg.norm(pull - axial) > MIN_DISPLACEMENT else None
        if self._stretches and is_at_end and np.linalg.norm(axial) > MIN_DISPLACEMENT:
            return pull
        # A support bends or leans only at its end, or for a member that is itself a follower.
        can_yield = depth or not neighbor.is_bar or find_end(neighbor, joints.cloud.points[joint.neighbor_samples])
        slides = neighbor.is_bar and abs(neighbor.axes[0] @ pull) > 0.8 * np.linalg.norm(pull)
        return pull if can_yield and ((joint.is_welded and not slides) or joints.is_open(joint, vertices)) else None

    def _compute_follower(self, member: int, pulls: list[tuple[Joint, FloatArray]], points: FloatArray) -> FloatArray:
        """Return (k, 3) the displacements of a follower's `points`: `pulls` at its joints, and 0 at its anchors."""
        joints, shape = self._joints, self._joints.get_shape(member)
        centers, displacements = np.array([joint.center for joint, _ in pulls]), np.array([pull for _, pull in pulls])
        if joints.is_on_floor(member) and not self._is_dependent[member]:
            points_above = points[:, 2] > joints.floor_height + 0.02
        else:
            points_above = np.ones(len(points), bool)
        pulling_members = {joint.member for joint, _ in pulls}
        others = [
            joint
            for joint in joints.get_joints(member)
            if np.linalg.norm(centers - joint.center, axis=1).min() > 0.03 or joint.neighbor not in pulling_members
            if joint.neighbor in self.moved_members or not self._is_dependent[joint.neighbor]
        ]
        if shape.is_bar and shape.is_swept:
            axis = shape.axes[0]
        else:
            axis = centers.mean(axis=0) - np.mean([joint.center for joint in others] or [shape.center], axis=0)
            axis = np.eye(3)[np.abs(axis).argmax()]
        anchors = self._find_anchors(others, centers @ axis, axis, displacements.mean(axis=0))
        result = interpolate_joint_displacements(shape, centers, displacements, points)
        for anchor, nearest_pull in anchors:
            result *= np.clip((points @ axis - anchor) / (nearest_pull - anchor), 0, 1)[:, None]
        result[:, 2] *= points_above
        return result

    def _find_anchors(
        self, others: list[Joint], pull_positions: FloatArray, axis: FloatArray, pull: FloatArray
    ) -> list[tuple[float, float]]:
        """Return the positions along `axis` at which a follower stays fixed, each with that of the nearest pull.

        A stretch ends at the nearest fixed joint on each side. A lateral motion pivots about the root or the furthest
        joint, so that the follower stays straight; between two fixed joints it translates, and they follow in turn.
        """
        is_axial = abs(axis @ pull) > 0.8 * np.linalg.norm(pull)
        anchors, root_anchors = [], []
        for side, limit in ((-1, pull_positions.min()), (1, pull_positions.max())):
            beyond = [joint for joint in others if side * (joint.center @ axis - limit) > 0.04]
            if beyond:
                positions = [side * float(joint.center @ axis) for joint in beyond]
                anchors.append((side * (min(positions) if is_axial else max(positions)), limit))
                roots = [joint for joint in beyond if joint.neighbor in self._joints.root_members]
                root_anchors += [(float(joint.center @ axis), limit) for joint in roots[:1]]
        if is_axial:  # Joints slide along a stretched member, so it needs the length for the stretch, and no more.
            return root_anchors or anchors
        if len(anchors) == 2 and not root_anchors and abs(axis[2]) > 0.7:
            root_height = np.mean([self._joints.get_shape(root).center[2] for root in self._joints.root_members] or [0])
            return [min(anchors, key=lambda anchor: abs(anchor[0] * np.sign(axis[2]) - root_height))]
        return root_anchors or (anchors if len(anchors) == 1 else [])

    def _blend_welded_neighbors(self) -> None:
        """Spread the motion of a welded boundary over the nearby vertices of the surface that it is part of."""
        joints = self._joints
        welded = {
            joint.neighbor for member in self.moved_members for joint in joints.get_joints(member) if joint.is_welded
        }
        for member in sorted(welded - self.moved_members):
            indices = joints.get_vertex_indices(member)
            boundary, free = indices[self._is_assigned[indices]], indices[~self._is_assigned[indices]]
            radius = BLEND_RADIUS_RATIO * compute_norms(self.displacements[boundary]).max(initial=0)
            if not radius or not len(free):
                continue
            tree = KDTree(joints.vertices[boundary])
            free = free[tree.query(joints.vertices[free], distance_upper_bound=radius)[0] < radius]
            distances, nearest = tree.query(joints.vertices[free], list(range(1, min(8, len(boundary)) + 1)))
            weights = 1 / (distances + 1e-9) ** 3
            blended = np.einsum("nk,nkd->nd", weights, self.displacements[boundary[nearest]])
            falloff = 1 - distances[:, 0] / radius
            self.displacements[free] = blended * (falloff / weights.sum(axis=1))[:, None]
            self.displacements[free[joints.vertices[free, 2] < joints.floor_height + 0.002], 2] = 0
