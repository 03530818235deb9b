"""Dependencies between objects: parents, constraints, drivers and modifier targets."""

from collections import defaultdict
from typing import Any

import bpy

from . import related_objects

BINDING_MODIFIER_TYPES = ("SURFACE_DEFORM", "MESH_DEFORM")  # Bind data is valid for one topology only.
_TRAVERSED_ID_TYPES = {"OBJECT", "COLLECTION", "MESH", "KEY", "NODETREE", "ARMATURE", "CURVE", "LATTICE"}


def has_computed_transform(obj: Any) -> bool:
    """Returns whether a constraint, a driver, a vertex or a bone contributes to `obj.matrix_world`."""
    if obj.constraints or _has_drivers(obj):
        return True
    return bool(obj.parent) and (obj.parent_type != "OBJECT" or has_computed_transform(obj.parent))


def sort_dependents(objects: list[Any]) -> list[list[int]]:
    """Finds the objects whose evaluated transform or geometry can change when another object changes.

    Args:
        objects: The objects of one edit.

    Returns:
        The session UIDs of those objects, in levels. Outside cycles, an object depends on earlier levels only.
    """
    dependents = {obj for obj in objects if has_computed_transform(obj) or _has_computed_geometry(obj)}
    node_users = [obj for obj in objects if any(modifier.type == "NODES" for modifier in obj.modifiers)]
    if not (dependents or node_users):
        return []
    references = defaultdict(set)
    for datablock, users in bpy.data.user_map(key_types=_TRAVERSED_ID_TYPES, value_types=_TRAVERSED_ID_TYPES).items():
        for user in users:
            references[user].add(datablock)
    dependents.update(obj for obj in node_users if _find_referenced_objects(obj, references) - {obj.parent})
    depths: dict[Any, int] = {}

    def compute_depth(obj: Any) -> int:
        if obj not in depths:
            depths[obj] = 0  # Terminates the recursion in a cycle.
            depths[obj] = 1 + max(map(compute_depth, _find_referenced_objects(obj, references)), default=0)
        return depths[obj]

    levels = defaultdict(list)
    for obj in objects:
        if obj in dependents:
            levels[compute_depth(obj)].append(obj.session_uid)
    return [levels[depth] for depth in sorted(levels)]


def get_operands(modifier: Any) -> list[Any]:
    """Returns the mesh objects that `modifier` reads, if it is an enabled Boolean modifier."""
    if modifier.type != "BOOLEAN" or not (modifier.show_viewport or modifier.show_render):
        return []
    if modifier.operand_type == "COLLECTION":
        operands = modifier.collection.all_objects if modifier.collection else []
    else:
        operands = [modifier.object]
    return [operand for operand in operands if operand and operand.type == "MESH" and operand != modifier.id_data]


def is_displayed_solid(obj: Any) -> bool:
    """Returns whether the viewport displays the faces of `obj`."""
    return obj.visible_get() and obj.display_type not in ("WIRE", "BOUNDS")


def find_cutters(objects: list[Any]) -> list[Any]:
    """Returns the Boolean operands of `objects`, and of those operands, that are not displayed as solid surfaces."""
    owners = list(objects)
    cutters: dict[Any, None] = {}
    for owner in owners:  # The list is also the traversal queue.
        for operand in (operand for modifier in owner.modifiers for operand in get_operands(modifier)):
            if operand not in cutters and (operand.hide_render or not is_displayed_solid(operand)):
                cutters[operand] = None
                owners.append(operand)
    return list(cutters)


def find_armatures(objects: list[Any]) -> list[Any]:
    """Returns the armature objects that deform, parent or constrain any of `objects`."""
    targets = [target for obj in objects for target, _ in list_bone_references(obj)]
    return list(dict.fromkeys(targets))


def list_bone_references(obj: Any) -> list[tuple[Any, str]]:
    """Returns an (armature object, bone name) pair for each bone that can move `obj` or its vertices."""
    armatures = [
        getattr(modifier, name)
        for modifier, name in related_objects.list_modifier_targets(obj)
        if modifier.type == "ARMATURE"
    ]
    pairs = []
    if obj.parent and obj.parent_type == "ARMATURE":
        armatures.append(obj.parent)
    elif obj.parent and obj.parent_type == "BONE":
        pairs.append((obj.parent, obj.parent_bone))
    pairs += [(owner.target, getattr(owner, "subtarget", "")) for owner in _list_target_owners(obj.constraints)]
    pairs += [(armature, group.name) for armature in armatures for group in obj.vertex_groups]
    return [(target, name) for target, name in pairs if target and target.type == "ARMATURE" and name]


def list_object_pointers(obj: Any) -> list[tuple[Any, str]]:
    """Returns an (owner, property name) pair for each object that a constraint or a driver of `obj` targets."""
    pose_bones = obj.pose.bones if obj.pose else []
    constraints = [
        *obj.constraints,
        *(constraint for bone in pose_bones for constraint in bone.constraints),
    ]
    pointers = [(owner, name) for owner in _list_target_owners(constraints) for name in ("target", "pole_target")]
    for datablock in filter(_has_drivers, (obj, obj.data.shape_keys if obj.type == "MESH" else None)):
        variables = [variable for curve in datablock.animation_data.drivers for variable in curve.driver.variables]
        pointers += [(target, "id") for variable in variables for target in variable.targets]
    return [(owner, name) for owner, name in pointers if isinstance(getattr(owner, name, None), bpy.types.Object)]


def find_bound_objects(objects: list[Any]) -> dict[Any, Any]:
    """Maps the owner and the target of each bound deform modifier of `objects` to that modifier."""
    return {
        member: modifier
        for obj in objects
        for modifier, name in related_objects.list_modifier_targets(obj)
        if modifier.type in BINDING_MODIFIER_TYPES and modifier.is_bound
        for member in (obj, getattr(modifier, name))
    }


def _list_target_owners(constraints: Any) -> list[Any]:
    """Returns the structs of `constraints` that have a `target`. An Armature constraint has one for each bone."""
    owners = [owner for constraint in constraints for owner in getattr(constraint, "targets", [constraint])]
    return [owner for owner in owners if hasattr(owner, "target")]


def _has_drivers(datablock: Any) -> bool:
    animation_data = getattr(datablock, "animation_data", None)
    return bool(animation_data and animation_data.drivers)


def _has_computed_geometry(obj: Any) -> bool:
    if obj.type != "MESH":
        return False
    has_targets = related_objects.list_modifier_targets(obj) or any(map(get_operands, obj.modifiers))
    return bool(has_targets) or _has_drivers(obj.data) or _has_drivers(obj.data.shape_keys)


def _find_referenced_objects(obj: Any, references: dict[Any, set[Any]]) -> set[Any]:
    """Returns the objects that `obj` references directly, or through its data, node trees and collections."""
    visited = {obj}
    pending = [obj]
    for datablock in pending:
        unvisited = references.get(datablock, set()) - visited
        visited |= unvisited
        pending += [other for other in unvisited if not isinstance(other, bpy.types.Object)]
    return {datablock for datablock in visited if isinstance(datablock, bpy.types.Object)} - {obj}
