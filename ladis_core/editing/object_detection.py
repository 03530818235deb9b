"""Finds the objects of a document, and the category and canonical axes of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.editing.scene import DetectedObject
from ladis_core.editing.scene_instance import InstanceBox, SceneInstance
from ladis_core.errors import LadisError
from ladis_core.files import Document
from ladis_core.geometry.connectivity import (
    compute_label_bounds,
    label_coincident_components,
    label_connected_components,
)
from ladis_core.geometry.directions import build_frame
from ladis_core.geometry.pose import parse_direction
from ladis_core.geometry.triangles import compact_faces, compute_area_vectors
from ladis_core.perception.fused_floors import find_floors
from ladis_core.perception.instance_segmentation import segment_components, segment_instances
from ladis_core.perception.normalized_mesh import NormalizedMesh
from ladis_core.perception.object_estimate import ObjectEstimate
from ladis_core.perception.pose_estimator import MIN_SEAT_PROBABILITY, PoseEstimator
from ladis_core.perception.separating_planes import find_adjacent_components, find_stacked_components
from ladis_core.perception.shape_copies import ShapeIndex

MAX_INSTANCE_COUNT = 300
LIKELY_PROBABILITY = 0.5
CONFIDENT_PROBABILITY = 0.9
MIN_LONE_SEAT_PROBABILITY = 0.01  # of the chair category, for a likely seat in a scene without other furniture
MIN_ALIGNED_COSINE = 0.9  # between two up directions that roughly agree
MIN_IDENTICAL_COSINE = 1 - 1e-8
MAX_FRAGMENT_GAP = 0.05  # relative to the size of each
MAX_SPLIT_DEPTH = 3
MAX_LOAD_COUNT = 8  # objects that stand on one piece of furniture
MAX_LOAD_WIDTH = 0.6  # relative to that piece; anything wider, unless it is a lamp, is a hutch or a mirror
MAX_LAMP_ASPECT_RATIO = 2.0  # in plan view


def detect_objects(
    pose_estimator: PoseEstimator, document: Document, constraints: InputConstraints
) -> list[DetectedObject]:
    """Split the selected faces of `document` into objects of any category, without the floors among them.

    Raises:
        LadisError: If the faces have no area, or there are more than MAX_INSTANCE_COUNT objects.
    """
    return _ObjectDetector(pose_estimator, document, constraints).detect_objects()


class _ObjectDetector:
    def __init__(self, pose_estimator: PoseEstimator, document: Document, constraints: InputConstraints) -> None:
        self._pose_estimator = pose_estimator
        self._constraints = constraints
        self._vertices = document.surface.vertices
        self._faces = document.surface.faces
        self._format_pose = np.array([parse_direction(document.format.up), parse_direction(document.format.front)])
        self._expected_up = self._format_pose[0] if constraints.up is None else constraints.up
        self._area_columns = compute_area_vectors(self._vertices, self._faces).T
        has_area = self._area_columns.any(axis=0)[constraints.face_indices]
        self._proper_indices = constraints.face_indices[has_area]
        self._degenerate_indices = constraints.face_indices[~has_area]
        self._face_components = np.zeros(len(self._faces), int)
        self._estimates: ShapeIndex[ObjectEstimate] = ShapeIndex()

    def detect_objects(self) -> list[DetectedObject]:
        if not len(self._proper_indices):
            raise LadisError("The faces of this mesh have no area.")
        if self._constraints.any_shape:
            instances = [self._create_instance(self._proper_indices)]
        else:
            instances = self._find_instances()
        if len(instances) == 1 and self._constraints.category:
            instances[0].assigned_category = self._constraints.category
        else:
            _assign_doubtful_seats(instances)
        return self._create_objects(instances)

    def _find_instances(self) -> list[SceneInstance]:
        proper_faces = self._faces.take(self._proper_indices, axis=0)
        self._face_components[self._proper_indices] = label_coincident_components(self._vertices, proper_faces)
        groups = self._segment_faces(self._proper_indices)
        if len(groups) > MAX_INSTANCE_COUNT:
            raise LadisError(
                f"This mesh holds {len(groups)} separate objects, over the limit of {MAX_INSTANCE_COUNT}. "
                "Choose some with `objects`."
            )
        instances = (part for group in groups for part in self._split_fused_floor(self._create_instance(group)))
        parts = [part for instance in instances for part in self._split_touching_objects(instance, MAX_SPLIT_DEPTH)]
        return self._merge_fragments(parts)

    def _merge_fragments(self, instances: list[SceneInstance]) -> list[SceneInstance]:
        """Merge doubtful instances whose boxes overlap, as a stem and its shade do, if they form furniture."""
        if len(instances) < 2:
            return instances
        fragments = [
            instance
            for instance in instances
            if instance.category_name == "chair"
            or not (instance.is_furniture(CONFIDENT_PROBABILITY) or instance.is_flat)
        ]
        if len(fragments) < 2:
            return instances
        lower, upper = (np.array([reduce(item.vertices, axis=0) for item in fragments]) for reduce in (np.min, np.max))
        margins = MAX_FRAGMENT_GAP * (upper - lower).max(axis=1, keepdims=True)
        overlaps = ((lower - margins)[:, None] < upper + margins).all(axis=2)
        first_indices, second_indices = np.nonzero(overlaps & overlaps.T)
        labels = label_connected_components(first_indices, second_indices, len(fragments))
        for label in np.flatnonzero(np.bincount(labels) > 1):
            group = [fragments[index] for index in np.flatnonzero(labels == label)]
            has_seat = any(fragment.category_name == "chair" for fragment in group)  # A shade resembles a pouf.
            if any(fragment.is_independent for fragment in group) or (has_seat and len(group) > 2):
                continue
            union = self._create_instance(np.sort(np.concatenate([fragment.face_indices for fragment in group])))
            if union.category_name == "lamp" or (union.is_furniture(CONFIDENT_PROBABILITY) and not has_seat):
                instances = [union if item is group[0] else item for item in instances if item not in group[1:]]
        return instances

    def _segment_faces(self, face_indices: IntArray) -> list[IntArray]:
        faces = self._faces.take(face_indices, axis=0)
        area_vectors = self._select_area_vectors(face_indices)
        groups = segment_components(self._vertices, faces, area_vectors, self._face_components[face_indices])
        return [face_indices[group] for group in groups]

    def _select_area_vectors(self, face_indices: IntArray) -> FloatArray:
        return self._area_columns.take(face_indices, axis=1).T

    def _create_instance(self, face_indices: IntArray) -> SceneInstance:
        """Create the instance of `face_indices`. It shares the estimate of an earlier one of which it is a copy."""
        vertex_indices, faces = compact_faces(self._faces.take(face_indices, axis=0))
        vertices = self._vertices.take(vertex_indices, axis=0)

        up, front = self._constraints.up, self._constraints.front
        for estimate, rotation in self._estimates.find_originals(vertices, faces):
            if all(axis is None or axis @ rotation @ axis > MIN_IDENTICAL_COSINE for axis in (up, front)):
                return SceneInstance(face_indices, vertices, faces, estimate, rotation)
        estimate = ObjectEstimate(self._pose_estimator, NormalizedMesh(vertices, faces), up, front, self._format_pose)
        self._estimates.add_shape(vertices, faces, estimate)
        return SceneInstance(face_indices, vertices, faces, estimate)

    def _split_fused_floor(self, instance: SceneInstance) -> list[SceneInstance]:
        """Return the instances on a fused floor if one is furniture, and otherwise `instance` alone."""
        area_vectors = self._select_area_vectors(instance.face_indices)
        for floor_mask, normal in find_floors(instance.vertices, instance.faces, area_vectors):
            if floor_mask.all() or not self._is_plausible_floor(normal, instance):
                continue
            face_indices = instance.face_indices[~floor_mask]
            groups = segment_instances(instance.vertices, instance.faces[~floor_mask])
            if len(groups) > MAX_INSTANCE_COUNT:
                continue
            parts = [self._create_instance(face_indices[group]) for group in groups]
            if any(_is_furniture_on_floor(part, instance, normal) for part in parts):
                return parts
        return [instance]

    def _is_plausible_floor(self, normal: FloatArray, instance: SceneInstance) -> bool:
        """Return whether a plane with this `normal` may be a floor, and not the top of an inverted stool or table."""
        cosine = normal @ self._expected_up
        if cosine >= MIN_ALIGNED_COSINE:
            return True
        if self._constraints.up is not None or cosine < -MIN_ALIGNED_COSINE:
            return False
        return not (instance.is_furniture(LIKELY_PROBABILITY) and instance.axes[2] @ normal < -MIN_ALIGNED_COSINE)

    def _split_touching_objects(self, instance: SceneInstance, max_depth: int) -> list[SceneInstance]:
        """Return the objects that stand on or against each other in `instance`, or else `instance` alone."""
        components = self._face_components[instance.face_indices]
        if not (max_depth and self._pose_estimator.category_classifier and np.ptp(components)):
            return [instance]
        components = components - components.min()
        components = (np.cumsum(np.bincount(components) > 0) - 1)[components]
        vertex_components = np.empty(len(instance.vertices), int)
        vertex_components[instance.faces] = components[:, None]
        frames = [instance.estimate.find_box_axes() @ instance.rotation]
        if frames[0][2] @ self._expected_up < MIN_ALIGNED_COSINE:  # A group of objects may resemble an overturned one.
            frames.append(build_frame(self._expected_up, self._format_pose[1]))
        for axes in frames:
            bounds = compute_label_bounds(instance.vertices @ axes.T, vertex_components)
            parts: list[SceneInstance] = []
            if (is_adjacent := find_adjacent_components(bounds)) is not None:
                parts = self._split_neighbors(instance, is_adjacent[components], axes, max_depth)
            if not parts and (is_load := find_stacked_components(bounds)) is not None:
                extents = np.ptp(bounds[:, is_load, :2], axis=(0, 1))
                is_back = instance.category_name in ("chair", "bed") and not _is_compact(extents)
                parts = [] if is_back else self._split_loads(instance, is_load[components], axes, max_depth)
            if parts:
                return [replace(part, is_independent=True) for part in parts]
        return [instance]

    def _split_neighbors(
        self, instance: SceneInstance, side_mask: BoolArray, axes: FloatArray, max_depth: int
    ) -> list[SceneInstance]:
        """Return the objects on both sides of `side_mask` if they are furniture of several categories, or none."""
        parts = []
        for mask in sorted((side_mask, ~side_mask), key=np.count_nonzero):
            side = self._split_touching_objects(self._create_instance(instance.face_indices[mask]), max_depth - 1)
            if len(side) == 1 and not (side[0].is_furniture(CONFIDENT_PROBABILITY) and _is_upright(side[0], axes[2])):
                return []
            parts += side
        names = {part.category_name for part in parts}
        # A footstool belongs to its chair, and it may resemble a table.
        is_footstool = instance.category_name == "chair" and instance.is_furniture(CONFIDENT_PROBABILITY)
        return parts if len(names) > 1 and not (is_footstool and _has_dominant_seat(parts, axes[2])) else []

    def _split_loads(
        self, instance: SceneInstance, load_mask: BoolArray, axes: FloatArray, max_depth: int
    ) -> list[SceneInstance]:
        """Return a table or a storage unit and the objects of `load_mask` on it, or none if they are one object."""
        groups = self._segment_faces(instance.face_indices[load_mask])
        if len(groups) > MAX_LOAD_COUNT:
            return []
        loads = self._merge_fragments(list(map(self._create_instance, groups)))
        has_lamp = any(load.category_name == "lamp" and _is_upright(load, axes[2]) for load in loads)
        if not has_lamp:
            max_width = MAX_LOAD_WIDTH * np.ptp(instance.vertices @ axes[:2].T, axis=0).max()
            is_small = all(np.ptp(load.vertices @ axes[:2].T, axis=0).max() < max_width for load in loads)
            if not is_small or instance.category_name in ("chair", "bed", "lamp"):
                return []
        support = self._create_instance(instance.face_indices[~load_mask])
        if not has_lamp:
            for load in loads:
                load.assigned_category = "generic"
        supports = self._split_touching_objects(support, max_depth - 1)
        min_probability = LIKELY_PROBABILITY if has_lamp else CONFIDENT_PROBABILITY
        has_support = any(
            part.estimate.probabilities["table"] + part.estimate.probabilities["storage"] > min_probability
            and _is_upright(part, axes[2])
            for part in supports
        )
        return supports + loads if has_support else []

    def _create_objects(self, instances: Sequence[SceneInstance]) -> list[DetectedObject]:
        """Merge detached parts and degenerate faces into their objects, and drop the floors."""
        parts_by_host = _group_detached_parts(instances, self._expected_up)
        if sum(len(part.face_indices) for part in next(iter(parts_by_host.values()))) == len(self._proper_indices):
            (host,) = parts_by_host
            return [self._create_object(host, self._constraints.face_indices, len(parts_by_host[host]) == 1)]
        detections = []
        degenerate_corners = self._vertices[self._faces[self._degenerate_indices]]
        degenerate_tree = KDTree(degenerate_corners[:, 0])
        is_unassigned = np.ones(len(degenerate_corners), bool)
        for host, parts in parts_by_host.items():
            face_groups = [part.face_indices for part in parts]
            if is_unassigned.any():
                box = InstanceBox(host)
                indices = np.array(degenerate_tree.query_ball_point(box.pose.origin, 1.5 * box.pose.size), int)
                is_inside = box.compute_containment_mask(degenerate_corners[indices]).all(axis=1)
                indices = indices[is_inside & is_unassigned[indices]]
                face_groups.append(self._degenerate_indices[indices])
                is_unassigned[indices] = False
            detections.append(self._create_object(host, np.sort(np.concatenate(face_groups)), len(parts) == 1))
        return detections

    def _create_object(self, instance: SceneInstance, face_indices: IntArray, is_alone: bool) -> DetectedObject:
        """Create the object of `face_indices`. If `is_alone`, they are those of `instance` and degenerate ones."""
        ray_caster = None
        if is_alone and instance.copy_rotation is None:
            local_indices = np.flatnonzero(np.isin(face_indices, instance.face_indices, kind="table"))
            ray_caster = replace(instance.estimate.mesh.world_ray_caster, face_indices=local_indices)
        is_pouf = instance.category_name == "chair" and instance.estimate.is_pouf
        return DetectedObject(
            face_indices, instance.axes, ray_caster, is_pouf, instance.probabilities, instance.category_axes
        )


def _assign_doubtful_seats(instances: Sequence[SceneInstance]) -> None:
    """Take a block, or an object that may be a seat, for one only if the scene has no other furniture."""
    blocks = [
        instance
        for instance in instances
        if not instance.is_furniture(CONFIDENT_PROBABILITY) and not instance.is_flat and instance.estimate.is_pouf
    ]
    others = [instance for instance in instances if instance not in blocks]
    if all(instance.category_name == "generic" and instance.is_flat for instance in others) and blocks:
        for block in blocks:
            block.assigned_category = "chair"
        return
    for block in blocks:
        if block.category_name == "chair" and block.estimate.seat_probability < LIKELY_PROBABILITY:
            block.assigned_category = "generic"
    if all(instance.category_name == "generic" for instance in instances):
        best = max(instances, key=lambda instance: instance.probabilities["chair"])
        is_plausible = best.probabilities["chair"] >= MIN_LONE_SEAT_PROBABILITY
        if is_plausible and best.estimate.seat_probability >= MIN_SEAT_PROBABILITY:
            for instance in instances:
                if instance.estimate is best.estimate:
                    instance.assigned_category = "chair"


def _group_detached_parts(
    instances: Sequence[SceneInstance], up: FloatArray
) -> dict[SceneInstance, list[SceneInstance]]:
    """Return the instances of each object, by its main one and in the order of `instances`, without floors."""
    if len(instances) == 1:
        return {instances[0]: list(instances)}
    boxes = {instance: InstanceBox(instance) for instance in instances if instance.category_name != "generic"}
    parts_by_host = {instance: [instance] for instance in instances}
    for host in sorted(boxes, key=lambda host: (host.category_name != "chair", -boxes[host].pose.size)):
        if host in parts_by_host:
            for part in boxes[host].find_parts(list(parts_by_host)):
                parts_by_host[host] += parts_by_host.pop(part)
    ups = [up, *(box.pose.axes[2] for box in boxes.values())]
    foreground = {host: parts for host, parts in parts_by_host.items() if host in boxes or not host.is_floor(ups)}
    return foreground or parts_by_host


def _is_furniture_on_floor(part: SceneInstance, unsplit: SceneInstance, normal: FloatArray) -> bool:
    """Return whether `part` stands on the plane of `normal`, and explains the mesh better than `unsplit` does."""
    if part.category_name == "chair" and part.estimate.seat_probability >= LIKELY_PROBABILITY:
        return _is_upright(part, normal)
    if part.is_furniture(CONFIDENT_PROBABILITY):  # A plinth, a platform or a wide foot belongs to its furniture.
        is_own_base = unsplit.category_name == part.category_name and unsplit.is_furniture(LIKELY_PROBABILITY)
        return _is_upright(part, normal) and not is_own_base
    is_pouf = part.estimate.is_pouf and part.category_axes["chair"][2] @ normal > MIN_ALIGNED_COSINE
    return is_pouf and not unsplit.is_furniture(CONFIDENT_PROBABILITY)


def _is_upright(instance: SceneInstance, up: FloatArray) -> bool:
    return bool(instance.axes[2] @ up > MIN_ALIGNED_COSINE)


def _is_compact(extents: FloatArray) -> bool:
    return bool(extents.max() < MAX_LAMP_ASPECT_RATIO * extents.min())


def _has_dominant_seat(parts: Sequence[SceneInstance], up: FloatArray) -> bool:
    """Return whether a seat among `parts` is much taller than every other one."""
    heights = {part: np.ptp(part.vertices @ up) for part in parts}
    *others, tallest = sorted(parts, key=heights.__getitem__)
    return tallest.category_name == "chair" and bool(heights[others[-1]] < 0.6 * heights[tallest])
