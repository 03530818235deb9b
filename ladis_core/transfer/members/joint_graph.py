"""The members of a mesh as the nodes of a graph, whose edges are their joints."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.contacts import MAX_CONTACT_GAP, ContactCloud, measure_gap
from ladis_core.geometry.face_partition import FaceGraph, label_components
from ladis_core.geometry.member_shape import MemberShape

JOINT_RADIUS = 0.04  # contacts that are further apart are separate joints; a fraction of the longest side
GAP_TOLERANCE = 0.002  # a joint whose gap grows by more is open
FLOOR_TOLERANCE = 0.004
MIN_STRUCTURAL_CONTACT_RATIO = 0.7  # of the size of a member's largest contact


@dataclass(frozen=True, eq=False)
class Joint:
    """One place at which `member` touches `neighbor`."""

    member: int
    neighbor: int
    member_samples: IntArray  # into the contact cloud
    neighbor_samples: IntArray
    center: FloatArray  # (3,)
    gap: float
    is_welded: bool  # the two share vertices here


class JointGraph:
    """Joints and fitted shapes are computed on first use, so an edit pays only for the members that it reaches."""

    def __init__(
        self,
        graph: FaceGraph,
        cloud: ContactCloud,
        face_members: IntArray,
        expected_axes: IntArray,
        root_members: IntArray,
    ) -> None:
        """Index the members.

        Args:
            graph: The mesh, in the canonical frame.
            cloud: Samples whose pairs include every contact between two members.
            face_members: (m,) the member of each face.
            expected_axes: (member_count,) the axis along which each member is a bar, or -1.
            root_members: The members that carry the others, and never follow an edit.
        """
        self.graph, self.cloud, self.face_members = graph, cloud, face_members
        self.vertices, self.root_members = graph.vertices, frozenset(root_members.tolist())
        self._expected_axes = expected_axes
        self.areas = np.bincount(face_members, graph.areas, len(expected_axes))
        self.sample_members = face_members[cloud.samples.face_indices]
        self.floor_height = float(self.vertices[graph.faces, 2].min())
        self._pairs = cloud.pairs[np.not_equal(*self.sample_members[cloud.pairs].T)]
        self._pair_members = self.sample_members[self._pairs]
        self._edges = np.column_stack(np.divmod(np.unique(self._pair_members @ (len(self.areas), 1)), len(self.areas)))
        self._face_order = np.argsort(face_members, kind="stable")
        self._face_offsets = np.searchsorted(face_members[self._face_order], np.arange(len(self.areas) + 1))
        self.get_shape, self.get_joints = cache(self._fit_shape), cache(self._find_joints)
        self.get_vertex_indices = cache(lambda member: np.unique(graph.faces[self.get_face_indices(member)]))
        self.get_samples = cache(lambda member: np.flatnonzero(self.sample_members == member))

    def get_face_indices(self, member: int) -> IntArray:
        """Return the faces of `member`."""
        return self._face_order[self._face_offsets[member] : self._face_offsets[member + 1]]

    def get_neighbors(self, member: int) -> IntArray:
        """Return the members that touch `member`, or nearly do."""
        return self._edges[self._edges[:, 0] == member, 1]

    def is_on_floor(self, member: int) -> bool:
        """Return whether `member` touches the floor."""
        return bool(self.vertices[self.get_vertex_indices(member), 2].min() < self.floor_height + FLOOR_TOLERANCE)

    def find_dependents(self, members: Collection[int]) -> BoolArray:
        """Return the (member_count,) mask of the members that only `members` connect to the main body."""
        is_given = np.isin(np.arange(len(self.areas)), list(members))
        groups = label_components(self._edges[~is_given[self._edges].any(axis=1)], len(self.areas))
        main_groups = groups[list(self.root_members - set(members))]
        if not len(main_groups):
            main_groups = np.bincount(groups, self.areas * ~is_given).argmax(keepdims=True)
        # A group that touches `members` only because it hovers beside the main body is not carried by them.
        is_small = np.bincount(groups, self.areas)[groups] < 0.45 * self.areas.sum()
        is_touched = np.isin(groups, groups[self._edges[is_given[self._edges[:, 0]], 1]])
        return is_touched & is_small & ~is_given & ~np.isin(groups, main_groups)

    def is_open(self, joint: Joint, vertices: FloatArray) -> bool:
        """Return whether `joint` has come apart at the deformed (n, 3) `vertices`. Either side may have slid."""
        if joint.is_welded:
            return False
        for near, other in ((joint.member_samples, joint.neighbor), (joint.neighbor_samples, joint.member)):
            surfaces = self.cloud.samples[near], self.cloud.samples[self.get_samples(other)]
            if measure_gap(vertices, *surfaces) < joint.gap + GAP_TOLERANCE:
                return False
        first, second = (self._select_near(member, joint) for member in (joint.member, joint.neighbor))
        return measure_gap(vertices, self.cloud.samples[first], self.cloud.samples[second]) >= joint.gap + GAP_TOLERANCE

    def _select_near(self, member: int, joint: Joint) -> IntArray:
        samples = self.get_samples(member)
        tree = KDTree(self.cloud.points[joint.member_samples])
        return samples[tree.query(self.cloud.points[samples], distance_upper_bound=2 * JOINT_RADIUS)[0] < np.inf]

    def _fit_shape(self, member: int) -> MemberShape:
        face_indices, axis = self.get_face_indices(member), int(self._expected_axes[member])
        return MemberShape.from_faces(
            self.vertices, self.graph.faces[face_indices], self.graph.areas[face_indices], None if axis < 0 else axis
        )

    def _find_joints(self, member: int) -> list[Joint]:
        is_included = self._pair_members[:, 0] == member
        pairs, neighbors = self._pairs[is_included], self._pair_members[is_included, 1]
        joints = []
        for neighbor in np.unique(neighbors).tolist():
            shared_vertices = np.intersect1d(self.get_vertex_indices(member), self.get_vertex_indices(neighbor), True)
            contact_pairs = pairs[neighbors == neighbor]
            cells = np.floor(self.cloud.points[contact_pairs[:, 0]] / (JOINT_RADIUS / 2))
            _, first_indices, cell_indices = np.unique(cells @ (2**20, 2**10, 1), True, True)
            adjacent_cells = KDTree(cells[first_indices]).query_pairs(2.5, output_type="ndarray")
            clusters = label_components(adjacent_cells, len(first_indices))[cell_indices]
            for cluster in range(clusters.max() + 1):
                own, other = (np.unique(column) for column in contact_pairs[clusters == cluster].T)
                points = self.cloud.points[own]
                # Two solids that happen to share a corner are not welded.
                is_welded = len(shared_vertices) > 1 and self._is_within(self.vertices[shared_vertices], points)
                gap = (
                    0.0 if is_welded else measure_gap(self.vertices, self.cloud.samples[own], self.cloud.samples[other])
                )
                if gap < MAX_CONTACT_GAP:
                    joints.append(Joint(member, neighbor, own, other, points.mean(axis=0), gap, is_welded))
        return joints

    @staticmethod
    def _is_within(points: FloatArray, contact_points: FloatArray) -> bool:
        """Return whether any of `points` is at the joint that `contact_points` cover."""
        return bool(KDTree(contact_points).query(points, distance_upper_bound=JOINT_RADIUS)[0].min() < np.inf)


def find_end(shape: MemberShape, points: FloatArray) -> int:
    """Return -1 or 1 if the (p, 3) `points` of a contact are at that end of `shape`, or else 0."""
    parameters = shape.compute_parameters(points)
    end = 1 if parameters.mean() > 0 else -1
    distance = (1 - (end * parameters).max()) * shape.length / 2
    is_near = distance < max(0.06, 1.5 * shape.section.min()) and abs(parameters.mean()) > 0.45
    return end if is_near and np.ptp(parameters) < 1.0 else 0


def is_neighbor_tenon(joints: JointGraph, joint: Joint) -> bool:
    """Return whether the neighbor is a bar that ends in the member, so that its end must go where the member goes."""
    if joint.neighbor in joints.root_members:
        return False
    shape, neighbor = joints.get_shape(joint.member), joints.get_shape(joint.neighbor)
    end = neighbor.is_bar and find_end(neighbor, joints.cloud.points[joint.neighbor_samples])
    if not end:
        return False
    end_point = neighbor.compute_centerline(np.array([float(end)]))
    overhang = (abs(shape.compute_parameters(end_point)[0]) - 1) * shape.length / 2
    if not shape.is_swept:
        return bool(np.linalg.norm(shape.points - end_point, axis=1).min() < neighbor.section.max() / 2 + 0.004)
    is_inside_section = (
        np.abs(shape.compute_offsets(end_point)[0]) < shape.slice_sections.max(axis=0) / 2 + 0.008
    ).all()
    return bool(is_inside_section and overhang < 0.004)


def is_structural(joints: JointGraph, joint: Joint) -> bool:
    """Return whether `joint` must stay closed. A cushion may leave its neighbors, but not the deck that it lies on."""
    if joints.get_shape(joint.member).is_bar or joint.is_welded or is_neighbor_tenon(joints, joint):
        return True
    for member, neighbor in ((joint.member, joint.neighbor), (joint.neighbor, joint.member)):
        sample_counts = np.zeros(len(joints.areas))
        for other in joints.get_joints(member):
            sample_counts[other.neighbor] += len(other.member_samples)
        if sample_counts[neighbor] > MIN_STRUCTURAL_CONTACT_RATIO * sample_counts.max():
            return True
    return False
