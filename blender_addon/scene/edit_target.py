"""The target of an edit: the objects that a selection resolves to, and the role of each."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..errors import LadisError
from . import arrays, dependencies, ids, instances, related_objects
from .arrays import Array

# The history stores these values.
PART_ROLE = "part"  # a visible mesh, which is the engine's input
FOLLOWER_ROLE = "follower"  # a level of detail, a collision hull or a hidden mesh, which follows the deformation
MARKER_ROLE = "marker"  # an empty, an armature, or another object without deformable vertices
DUPLICATE_ROLE = "duplicate"  # an object outside the target that shares a mesh with it

# Both are relative to the size of the largest object.
MAX_OBJECT_GAP = 0.15  # between the bounding boxes of two objects of one shape
CUTTER_MARGIN = 0.01  # between the bounding boxes of an object and its Boolean cutter

_CONVERTIBLE_TYPES = ("CURVE", "SURFACE", "FONT", "META")


@dataclass(frozen=True)
class TargetObjects:
    """The objects of one edit.

    Attributes:
        roles: The role of each object, by session UID. The first object is the anchor.
    """

    roles: dict[int, str]

    @property
    def anchor(self) -> Any:
        """The object whose origin and axes define target space."""
        return ids.find_object(next(iter(self.roles)))

    @property
    def member_uids(self) -> list[int]:
        """The session UIDs of all objects except linked duplicates."""
        return self.get_uids_by_role(PART_ROLE, FOLLOWER_ROLE, MARKER_ROLE)

    def get_uids_by_role(self, *roles: str) -> list[int]:
        """Returns the session UIDs of the objects that have one of `roles`."""
        return [uid for uid, role in self.roles.items() if role in roles]

    def find_objects_by_role(self, *roles: str) -> list[Any]:
        """Returns the objects that have one of `roles` and still exist."""
        return ids.find_objects(self.get_uids_by_role(*roles))


def collect_target_objects(selection: list[int]) -> TargetObjects:
    """Resolves a selection to the objects that an edit changes.

    Args:
        selection: Session UIDs, with the active object first.

    Raises:
        LadisError: The selection has no mesh with faces, or has geometry that is not an editable mesh.
    """
    if not selection:
        raise LadisError("Nothing is selected. Select a model first.")
    bpy.context.view_layer.update()
    objects = related_objects.collect_related_objects(ids.find_objects(selection))
    for obj in objects:
        _require_mesh_geometry(obj)
    mesh_objects = [obj for obj in objects if obj.type == "MESH" and obj.data.vertices]
    visible_objects = [obj for obj in objects if obj.visible_get() and not related_objects.is_follower(obj)]
    candidates = _select_visible_meshes(mesh_objects)
    with instances.realize_instances(instances.find_instancers(visible_objects)):
        depsgraph = get_depsgraph()
        candidates = [obj for obj in candidates if obj.evaluated_get(depsgraph).data.polygons]
        if not candidates:
            raise LadisError("The selection has no mesh with faces. Select a model.")
        parts = _exclude_linked_duplicates(candidates)
    if len(parts) < len(candidates):
        objects = _prune_hierarchy(objects, parts, set(candidates) - set(parts))

    mesh_roles = dict.fromkeys(mesh_objects, FOLLOWER_ROLE) | dict.fromkeys(parts, PART_ROLE)
    roles = {obj: mesh_roles.get(obj, MARKER_ROLE) for obj in objects}
    roles |= _assign_cutter_roles(roles)
    roles |= dict.fromkeys(dependencies.find_armatures(list(roles)), MARKER_ROLE)
    deformed_objects = [obj for obj, role in roles.items() if role != MARKER_ROLE]
    duplicates = [obj for obj in related_objects.find_linked_duplicates(deformed_objects) if obj not in roles]
    roles |= dict.fromkeys(duplicates, DUPLICATE_ROLE)
    anchor = _select_anchor(objects, parts)
    return TargetObjects({obj.session_uid: roles[obj] for obj in dict.fromkeys([anchor, *roles])})


def require_editable(target: TargetObjects) -> None:
    """Raises `LadisError` if a part or a follower of `target`, or its mesh, belongs to a library."""
    for obj in target.find_objects_by_role(PART_ROLE, FOLLOWER_ROLE):
        if not _is_writable(obj):
            raise LadisError(
                f'"{obj.name}" is linked from a library, so it cannot be changed here. '
                "Use Object > Relations > Make Local, or Edit a Copy."
            )


def get_depsgraph() -> Any:
    """Returns the evaluated dependency graph of the current view layer."""
    return bpy.context.evaluated_depsgraph_get()


def compute_bounding_box(obj: Any, from_world: Array | None = None) -> Array:
    """Returns the (2, 3) minimum and maximum of `obj` in world space, or in the space of (4, 4) `from_world`."""
    matrix = np.array(obj.matrix_world) if from_world is None else from_world @ np.array(obj.matrix_world)
    corners = arrays.transform_points(matrix, np.array(obj.bound_box))
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def compute_common_bounds(objects: list[Any], from_world: Array | None = None) -> Array:
    """Returns the (2, 3) box around `compute_bounding_box` of all `objects`, several times faster."""
    matrices = np.array([arrays.list_rows(obj.matrix_world) for obj in objects])
    matrices = matrices if from_world is None else from_world @ matrices
    extremes = np.array([(obj.bound_box[0][:], obj.bound_box[6][:]) for obj in objects])
    centers = np.einsum("nij,nj->ni", matrices[:, :3, :3], extremes.mean(axis=1)) + matrices[:, :3, 3]
    radii = np.einsum("nij,nj->ni", np.abs(matrices[:, :3, :3]), np.ptp(extremes, axis=1) / 2)
    return np.array([(centers - radii).min(axis=0), (centers + radii).max(axis=0)])


def _is_writable(obj: Any) -> bool:
    return bool(obj.is_editable and obj.data.is_editable and not obj.data.override_library)


def _require_mesh_geometry(obj: Any) -> None:
    """Raises `LadisError` if `obj` displays geometry that is not stored as a mesh."""
    if obj.instance_type == "COLLECTION" and obj.instance_collection:
        raise LadisError(
            f'"{obj.name}" is an instance of a collection. '
            "Edit the model in that collection, or use Object > Apply > Make Instances Real."
        )
    if obj.type in _CONVERTIBLE_TYPES and obj.visible_get():
        evaluated = obj.evaluated_get(get_depsgraph())
        mesh = evaluated.to_mesh()
        has_faces = bool(mesh and mesh.polygons)
        evaluated.to_mesh_clear()
        if has_faces or not obj.parent:  # A child curve without faces is only a guide.
            type_name = "text" if obj.type == "FONT" else obj.type.lower()
            raise LadisError(f'"{obj.name}" is a {type_name} object. Use Object > Convert > Mesh first.')


def _select_visible_meshes(mesh_objects: list[Any]) -> list[Any]:
    """Filters out followers, hidden objects and Boolean cutters. A filter that would leave nothing is skipped."""
    objects = [obj for obj in mesh_objects if not related_objects.is_follower(obj)] or mesh_objects
    objects = [obj for obj in objects if dependencies.is_displayed_solid(obj)] or objects
    cutters = set(dependencies.find_cutters(objects))
    return [obj for obj in objects if obj not in cutters] or objects


def _exclude_linked_duplicates(parts: list[Any]) -> list[Any]:
    """Returns the connected group of `parts` that contains the first, if the other parts only repeat its meshes.

    Objects inside one group may share a mesh, as four legs do.
    """
    if len({(obj.data, obj.matrix_world.is_negative) for obj in parts}) == 1:
        return parts[:1]
    if len({obj.data for obj in parts}) == len(parts):
        return parts
    boxes = np.array([compute_bounding_box(obj) for obj in parts])
    max_gap = MAX_OBJECT_GAP * np.ptp(boxes, axis=1).max()
    group_indices = [0]
    remaining = np.arange(1, len(parts))
    for index in group_indices:  # The list is also the traversal queue.
        gaps = np.maximum(boxes[remaining, 0] - boxes[index, 1], boxes[index, 0] - boxes[remaining, 1])
        is_adjacent = (gaps <= max_gap).all(axis=1)
        group_indices += remaining[is_adjacent].tolist()
        remaining = remaining[~is_adjacent]
    group = [parts[index] for index in sorted(group_indices)]
    group_meshes = {obj.data for obj in group}
    # If the groups differ, as a table and its chairs do, the engine separates them.
    return group if all(obj.data in group_meshes for obj in parts) else parts


def _prune_hierarchy(objects: list[Any], parts: list[Any], excluded_parts: set[Any]) -> list[Any]:
    """Returns the subtrees of `objects` that contain some of `parts` and none of `excluded_parts`."""
    collect_subtree = related_objects.create_collector()
    part_set = set(parts)
    subtrees = ((obj, set(collect_subtree([obj]))) for obj in objects)
    roots = [obj for obj, subtree in subtrees if subtree & part_set and not subtree & excluded_parts]
    return [obj for obj in related_objects.collect_related_objects(roots or parts) if obj not in excluded_parts]


def _assign_cutter_roles(roles: dict[Any, str]) -> dict[Any, str]:
    """Returns a role for each Boolean cutter of the objects in `roles`, whether or not it is in their hierarchy.

    A cutter is deformed, unless its mesh is read-only or has an unrelated user. Then it is only translated.
    """
    cutters = [obj for obj in dependencies.find_cutters(list(roles)) if roles.get(obj) != PART_ROLE]
    if not cutters:
        return {}
    boxes = np.array([compute_bounding_box(obj) for obj in roles if obj.type == "MESH"])
    margin = CUTTER_MARGIN * np.ptp(boxes, axis=1).max()

    def is_overlapping(obj: Any) -> bool:
        lower, upper = compute_bounding_box(obj)
        return bool(((lower <= boxes[:, 1] + margin) & (upper >= boxes[:, 0] - margin)).all(axis=1).any())

    # A distant operand cuts nothing here. It belongs to another object, such as the one this target is a copy of.
    cutters = [obj for obj in cutters if obj in roles or is_overlapping(obj)]
    duplicates = related_objects.find_linked_duplicates([obj for obj, role in roles.items() if role == PART_ROLE])
    related = {*roles, *dependencies.find_cutters(duplicates)}
    foreign_meshes = {obj.data for obj in related_objects.find_linked_duplicates(cutters) if obj not in related}

    def can_deform(obj: Any) -> bool:
        return bool(_is_writable(obj) and obj.data.vertices and obj.data not in foreign_meshes)

    return {obj: FOLLOWER_ROLE if can_deform(obj) else MARKER_ROLE for obj in cutters}


def _select_anchor(objects: list[Any], parts: list[Any]) -> Any:
    """Returns the root of `objects[0]` if it contains all `parts`, or else a part with the most common rotation."""
    object_set = set(objects)
    root = objects[0]
    while root.parent in object_set:
        root = root.parent
    if set(parts) <= set(related_objects.collect_related_objects([root])):
        return root
    candidates = sorted(parts, key=lambda obj: obj != objects[0])  # The active object wins a tie.
    rotations = [tuple(np.round(obj.matrix_world.to_quaternion().to_matrix(), 3).ravel()) for obj in candidates]
    return candidates[rotations.index(Counter(rotations).most_common(1)[0][0])]
