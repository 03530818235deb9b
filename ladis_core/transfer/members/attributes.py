"""Measure and change one attribute of one member. Lengths are fractions of the longest side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.categories.member_vocabulary import MemberAttribute
from ladis_core.geometry.member_shape import MIN_BAR_ELONGATION, MemberShape
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.transfer.members.anchors import find_anchor_parameter, find_anchor_side
from ladis_core.transfer.members.joint_graph import FLOOR_TOLERANCE, JointGraph
from ladis_core.transfer.members.sliding import compute_slide

MIN_CURVED_SAGITTA = 0.015  # as a fraction of the length; a straighter member has no direction of curvature
_CANONICAL_AXES = {"width": 0, "depth": 1, "height": 2}


@dataclass(frozen=True, eq=False)
class MemberOperator:
    """One attribute of one member.

    Attributes:
        joints: The graph that contains the member.
        member: Its index.
        attribute: What is measured and changed.
        is_dependent: (member_count,) mask of the members that the edited members carry.
        direction: (3,) the unit vector along which a position is measured.
    """

    joints: JointGraph
    member: int
    attribute: MemberAttribute
    is_dependent: BoolArray
    direction: FloatArray

    @property
    def shape(self) -> MemberShape:
        """The member before the edit."""
        return self.joints.get_shape(self.member)

    @cached_property
    def scaled_axes(self) -> list[int]:
        """The rows of `shape.axes` along which a size attribute scales. It is measured along the last of them."""
        shape = self.shape
        if self.attribute in _CANONICAL_AXES:
            axis = int(np.abs(shape.axes[:, _CANONICAL_AXES[self.attribute]]).argmax())
            if self.attribute == "width" and axis == 0 and shape.is_bar:  # A board is wide across its grain.
                return [2, 1] if shape.has_compact_section else [1]
            if self.attribute == "depth" and shape.is_bar and abs(shape.axes[0, 2]) < 0.5:  # as of a beam
                return [int(np.abs(shape.axes[:, 2]).argmax())]
            return [axis]
        if self.attribute == "size":
            return [2, 1] if shape.is_swept and shape.length > MIN_BAR_ELONGATION * shape.section[0] else [2, 1, 0]
        if self.attribute == "thickness":
            return [1, 2] if shape.has_compact_section else [2]
        return [0] if self.attribute == "length" else []

    @property
    def moves_joints(self) -> bool:
        """Whether the change carries the member's joints elsewhere, unlike a change of cross-section."""
        return self.attribute in ("position", "curve") or self.scaled_axes == [0]

    def measure_value(self, vertices: FloatArray | None = None) -> float:
        """Measure the attribute at the deformed (n, 3) `vertices`, or before the edit."""
        shape = self.shape if vertices is None else self.shape.with_vertices(vertices)
        match self.attribute:
            case "position":
                return float(shape.center @ self.direction)
            case "curve":
                return shape.sagitta
            case "taper":
                return self._measure_taper(shape)
            case "roundness":
                return shape.roundness
            case "thickness" if not shape.is_swept:
                return shape.wall_thickness
            case "size" if self._is_foot:
                return float(np.ptp(shape.vertices[shape.vertex_indices, 2]))
        axis = self.scaled_axes[-1]
        return float(shape.section[axis - 1] if axis and shape.is_swept else np.ptp(shape.bounds[:, axis]))

    def compute_displacements(self, before: float, after: float) -> FloatArray:
        """Return the (k, 3) displacements of `shape.vertex_indices` that take the attribute to `after`."""
        points = self.shape.vertices[self.shape.vertex_indices]
        match self.attribute:
            case "position":
                return compute_slide(self.joints, self.member, self.is_dependent, (after - before) * self.direction)
            case "curve":
                return self._compute_bend(points, before, after)
            case "taper":
                return self._keep_end_planes(points, self._compute_taper(points, before, after))
            case "roundness":
                return self._keep_end_planes(points, self._compute_rounding(points, before, after))
            case "thickness" if not self.shape.is_swept or self.shape.has_elbow:
                return self._offset_surface((after - before) / 2)
            case "size" if self._is_foot:
                return (after / before - 1) * (points - self._find_mounting_point())
        levers = [self._compute_lever(points, axis, after < before) for axis in self.scaled_axes]
        displacements = (after / before - 1) * np.sum(levers, axis=0)
        return displacements if 0 in self.scaled_axes else self._keep_end_planes(points, displacements)

    @property
    def _is_foot(self) -> bool:
        """Whether the member stands on the floor and is scaled as a whole, so that its size is its height."""
        return len(self.scaled_axes) == 3 and self.joints.is_on_floor(self.member)

    def _find_mounting_point(self) -> FloatArray:
        """Return (3,) the point at the top of a foot at which it is attached."""
        centers = [joint.center for joint in self.joints.get_joints(self.member)] or [self.shape.center]
        return np.append(np.mean(centers, axis=0)[:2], self.shape.vertices[self.shape.vertex_indices, 2].max())

    def _compute_lever(self, points: FloatArray, axis: int, shrinks: bool) -> FloatArray:
        """Return (k, 3) the vectors from the fixed plane of a scaling along `shape.axes[axis]` to `points`."""
        shape = self.shape
        if axis == 0 and shape.is_bar and self.scaled_axes == [0]:
            anchor = find_anchor_parameter(self.joints, self.member, self.is_dependent)
            start, end = shape.compute_centerline(np.array([-1.0, 1.0]))
            chord = end - start if shape.is_swept else shape.length * shape.axes[0]
            distances = shape.compute_parameters(points) - anchor
            if abs(anchor) > 0.4:  # The short stretch beyond the anchor is part of the joint.
                return np.outer(distances * (distances * anchor < 0) / (1 + abs(anchor)), chord)
            return np.outer(distances / 2, chord)
        is_section = shape.is_bar and len(self.scaled_axes) == 2
        side = find_anchor_side(self.joints, self.member, self.is_dependent, axis, is_section, shrinks)
        if axis and shape.is_swept and 0 not in self.scaled_axes:
            offsets = shape.compute_offsets(points)[:, axis - 1] - side * shape.section[axis - 1] / 2
        else:
            offsets = points @ shape.axes[axis] - np.interp(side, (-1, 1), shape.bounds[:, axis])
        return np.outer(offsets, shape.axes[axis])

    def _keep_end_planes(self, points: FloatArray, displacements: FloatArray) -> FloatArray:
        """Slide the vertices along a bar so that a slanted end stays in its plane, such as the floor."""
        shape, axis = self.shape, self.shape.axes[0]
        if not shape.is_bar:
            return displacements
        parameters, slopes = shape.compute_parameters(shape.points), []
        for end in (-1, 1):
            end_height = shape.points[end * parameters > 0.8, 2].min(initial=np.inf)
            normals = shape.normals[(end * parameters > 0.6) & (np.abs(shape.normals @ axis) > 0.7)]
            normal = np.sign(normals @ axis) @ normals if len(normals) > 3 else axis
            normal = normal / np.linalg.norm(normal)
            nearest_axis = np.eye(3)[np.abs(axis).argmax()]
            is_foot = abs(axis[2]) > 0.6 and end_height < self.joints.floor_height + FLOOR_TOLERANCE
            if is_foot or (len(normals) <= 3 and np.abs(axis).max() > 0.8) or abs(normal @ nearest_axis) > 0.995:
                normal = np.eye(3)[2] if is_foot else nearest_axis
            slopes.append(displacements @ normal / (axis @ normal))
        weights = np.clip(0.5 + 0.7 * shape.compute_parameters(points), 0, 1)
        return displacements - np.outer((1 - weights) * slopes[0] + weights * slopes[1], axis)

    def _offset_surface(self, distance: float) -> FloatArray:
        """Move every face outward by `distance`: minimize Σ angle (n·d - distance)² at each vertex."""
        shape = self.shape
        faces = np.searchsorted(shape.vertex_indices, shape.faces)
        points = shape.vertices[shape.vertex_indices]
        components = self.joints.graph.components[self.joints.get_face_indices(self.member)]
        votes = np.sign(np.subtract(*shape.ray_lengths))
        windings = np.bincount(components[shape.samples.face_indices], votes, components.max() + 1)
        normals = compute_area_vectors(points, faces)
        normals = normals * (np.where(windings < 0, -1, 1)[components] / (compute_norms(normals) + 1e-30))[:, None]
        matrices, loads = np.zeros((len(points), 3, 3)), np.zeros((len(points), 3))
        for corner in range(3):
            first, second = (points[faces[:, (corner + step) % 3]] - points[faces[:, corner]] for step in (1, 2))
            angles = np.arctan2(compute_norms(np.cross(first, second)), np.einsum("nd,nd->n", first, second))
            np.add.at(matrices, faces[:, corner], np.einsum("n,ni,nj->nij", angles, normals, normals))
            np.add.at(loads, faces[:, corner], angles[:, None] * normals)
        ridge = 0.02 * np.trace(matrices, axis1=1, axis2=2) + 1e-9
        displacements = (
            distance * np.linalg.solve(matrices + ridge[:, None, None] * np.eye(3), loads[..., None])[..., 0]
        )
        if self.joints.is_on_floor(self.member):  # It grows upward from the floor.
            heights = points[:, 2] - self.joints.floor_height
            sinking = (heights + displacements[:, 2]).min() - heights.min()
            displacements[:, 2] -= sinking * np.clip(1.2 - heights / (6 * shape.wall_thickness), 0, 1)
        return displacements

    def _compute_bend(self, points: FloatArray, before: float, after: float) -> FloatArray:
        shape = self.shape
        parameters = np.clip(shape.compute_parameters(points), -1, 1)
        if after < before or before > MIN_CURVED_SAGITTA * shape.length:
            return (after / before - 1) * shape.compute_deflections(parameters)
        # A straight member bends across its thickness: outward, or upward if it is level.
        outward = shape.center * (1, 1, 0) + (0, 1e-3, 1e-3)
        if not shape.has_compact_section:
            outward = shape.axes[2] * np.sign(shape.axes[2] @ outward)
        elif abs(shape.axes[0, 2]) < 0.5:
            outward = np.eye(3)[2]
        outward = outward - shape.axes[0] * (shape.axes[0] @ outward)
        return np.outer((after - before) * (1 - parameters**2), outward / np.linalg.norm(outward))

    @cached_property
    def _narrow_end(self) -> int:
        """The end that a taper narrows: the narrower one, or else the one that is further from the anchor."""
        sizes = self.shape.slice_sections.sum(axis=1)
        if abs(sizes[-1] - sizes[0]) > 0.08 * sizes.max():
            return 1 if sizes[-1] < sizes[0] else -1
        anchor = find_anchor_parameter(self.joints, self.member, self.is_dependent)
        return -int(np.sign(anchor or self.shape.axes[0, 2] or 1))

    def _measure_taper(self, shape: MemberShape) -> float:
        """Return the fraction by which the narrow end is smaller than the other."""
        sizes = shape.slice_sections.sum(axis=1)[:: self._narrow_end]
        if len(sizes) < 2:
            return 0.0
        slope, intercept = np.polyfit(np.linspace(0.125, 0.875, len(sizes)), sizes, 1)
        return float(-slope / intercept)

    def _compute_taper(self, points: FloatArray, before: float, after: float) -> FloatArray:
        fractions = np.clip((1 + self._narrow_end * self.shape.compute_parameters(points)) / 2, 0, 1)
        ratios = (1 - after * fractions) / np.maximum(1 - before * fractions, 0.1)
        return (ratios - 1)[:, None] * (self.shape.compute_offsets(points) @ self.shape.axes[1:])

    def _compute_rounding(self, points: FloatArray, before: float, after: float) -> FloatArray:
        """Map the unit circle of one blend of the maximum norm and the Euclidean norm to that of another."""
        offsets = self.shape.compute_offsets(points)
        normalized = np.abs(offsets) / (self.shape.section + 1e-9) + 1e-9
        excess = np.linalg.norm(normalized, axis=1) / normalized.max(axis=1) - 1
        ratios = (1 + before * excess) / (1 + after * excess)
        return (ratios - 1)[:, None] * (offsets @ self.shape.axes[1:])
