"""The rest positions of an armature's bones, as settings that the history stores and restores.

A bone's setting is its head and tail in armature space, as six floats. `SHARED_DATA_PATH` is the name of the
object's armature datablock if that is shared or linked, and "" if it is single-user.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from . import arrays, ids

SHARED_DATA_PATH = json.dumps(["", "shared_armature", None])


def format_path(bone_name: str) -> str:
    """Returns the settings path of the rest position of the bone `bone_name`."""
    return json.dumps([bone_name, "rest_position", None])


def has_setting(obj: Any, path: str) -> bool:
    """Returns whether `path` names a setting of the armature object `obj`."""
    return path == SHARED_DATA_PATH or (path == format_path(name := json.loads(path)[0]) and name in obj.data.bones)


def get_setting(obj: Any, path: str) -> Any:
    """Returns the value of the setting `path` of the armature object `obj`."""
    if path == SHARED_DATA_PATH:
        return obj.data.name if is_shared(obj.data) else ""
    return _get_rest_position(obj.data.bones[json.loads(path)[0]])


def get_settings(obj: Any) -> dict[str, Any]:
    """Returns all settings of the armature object `obj`, by path."""
    return {SHARED_DATA_PATH: get_setting(obj, SHARED_DATA_PATH)} | _get_rest_positions(obj.data)


def is_shared(armature: Any) -> bool:
    """Returns whether the datablock `armature` has several users or belongs to a library."""
    return bool(armature.users - armature.use_fake_user > 1 or armature.library or armature.override_library)


def assign_settings(obj: Any, settings: dict[str, Any]) -> None:
    """Applies `settings` to the armature object `obj`, and skips the paths that it does not have."""
    shared_name = settings.get(SHARED_DATA_PATH)
    current_positions = _get_rest_positions(obj.data)
    target_positions = {path: settings.get(path, position) for path, position in current_positions.items()}
    if shared_name and not is_shared(obj.data):
        for armature in bpy.data.armatures:
            is_candidate = armature.name == shared_name and armature != obj.data
            if is_candidate and _get_rest_positions(armature) == target_positions:
                single_user_copy = obj.data
                obj.data = armature
                bpy.data.armatures.remove(single_user_copy)
                return
    if shared_name == "" and is_shared(obj.data):
        obj.data = obj.data.copy()
        obj.data.use_fake_user = False
    if target_positions != current_positions:
        with _enter_edit_mode(obj.data) as edit_bones:
            positions = np.array([target_positions[format_path(bone.name)] for bone in edit_bones])
            # Unlike assignment to `head` and `tail`, a bulk write does not trigger X-Axis Mirror.
            arrays.write_array(edit_bones, "head", positions[:, :3])
            arrays.write_array(edit_bones, "tail", positions[:, 3:])


def _get_rest_position(bone: Any) -> list[float]:
    return [*bone.head_local, *bone.tail_local]


def _get_rest_positions(armature: Any) -> dict[str, list[float]]:
    return {format_path(bone.name): _get_rest_position(bone) for bone in armature.bones}


@contextlib.contextmanager
def _enter_edit_mode(armature: Any) -> Iterator[Any]:
    """Yields `armature.edit_bones`. Uses a temporary object, because the armature's own may be hidden or excluded."""
    layer_objects = bpy.context.view_layer.objects
    active_object = layer_objects.active
    selected_armatures = ids.get_uids(obj for obj in layer_objects.selected if obj.type == "ARMATURE")
    proxy = bpy.data.objects.new(".LADIS armature", armature)
    try:
        for obj in ids.find_objects(selected_armatures):  # Selected armatures would enter Edit Mode too.
            obj.select_set(False)
        bpy.context.scene.collection.objects.link(proxy)
        layer_objects.active = proxy
        with bpy.context.temp_override(active_object=proxy, object=proxy):
            bpy.ops.object.mode_set(mode="EDIT")
            try:
                yield armature.edit_bones
            finally:
                bpy.ops.object.mode_set(mode="OBJECT")
    finally:
        bpy.data.objects.remove(proxy)
        layer_objects.active = active_object
        for obj in ids.find_objects(selected_armatures):
            obj.select_set(True)
