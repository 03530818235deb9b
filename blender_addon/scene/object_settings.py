"""Settings of modifiers, empties and armatures, addressed by paths that the history stores.

A path is the JSON list `[modifier name, property name, array index or null]`. An empty modifier name denotes the
object itself. The paths of an armature object are defined in `bones`.
"""

import json
from typing import Any

from . import bones


def format_setting_path(modifier: Any, name: str, index: int | None = None) -> str:
    """Returns the path of the property `name` of `modifier`, or of its component `index`."""
    return json.dumps([modifier.name, name, index])


def has_setting(obj: Any, path: str) -> bool:
    """Returns whether `obj` has the setting `path`."""
    if obj.type == "ARMATURE":
        return bones.has_setting(obj, path)
    modifier_name, name, _ = json.loads(path)
    return hasattr(_get_owner(obj, modifier_name), name)


def get_setting(obj: Any, path: str) -> Any:
    """Returns the value of the setting `path` of `obj`."""
    if obj.type == "ARMATURE":
        return bones.get_setting(obj, path)
    modifier_name, name, index = json.loads(path)
    value = getattr(_get_owner(obj, modifier_name), name)
    return value if index is None else value[index]


def assign_settings(obj: Any, settings: dict[str, Any]) -> None:
    """Applies `settings`, which are values by path, to `obj`, and skips the paths that it does not have."""
    if obj.type == "ARMATURE":
        bones.assign_settings(obj, settings)
        return
    for path, value in settings.items():
        if not has_setting(obj, path) or get_setting(obj, path) == value:
            continue
        modifier_name, name, index = json.loads(path)
        if index is None:
            setattr(_get_owner(obj, modifier_name), name, value)
        else:
            getattr(_get_owner(obj, modifier_name), name)[index] = value


def get_dimension_settings(obj: Any) -> dict[str, Any]:
    """Returns the settings of `obj` that an edit may change, by path.

    These are an empty's delta rotation, an armature's rest positions, or a mesh's nonzero Solidify thicknesses and
    Array offsets.
    """
    if obj.type == "EMPTY":
        name = "delta_rotation_quaternion" if obj.rotation_mode == "QUATERNION" else "delta_rotation_euler"
        return {json.dumps(["", name, index]): value for index, value in enumerate(getattr(obj, name))}
    if obj.type == "ARMATURE":
        return bones.get_settings(obj)
    modifiers = [modifier for modifier in obj.modifiers if modifier.show_viewport]
    paths = [format_setting_path(modifier, "thickness") for modifier in modifiers if modifier.type == "SOLIDIFY"]
    for modifier in modifiers:
        for offset_type in ("relative", "constant"):
            if modifier.type == "ARRAY" and getattr(modifier, f"use_{offset_type}_offset"):
                paths += [format_setting_path(modifier, f"{offset_type}_offset_displace", axis) for axis in range(3)]
    return {path: value for path in paths if (value := get_setting(obj, path))}


def get_visibility_settings(obj: Any) -> dict[str, bool]:
    """Returns the viewport and render visibility of each modifier of `obj`, by path."""
    names = ("show_viewport", "show_render")
    paths = [format_setting_path(modifier, name) for modifier in obj.modifiers for name in names]
    return {path: get_setting(obj, path) for path in paths}


def _get_owner(obj: Any, modifier_name: str) -> Any:
    """Returns the modifier of `obj` named `modifier_name`, or None. An empty name denotes `obj` itself."""
    return obj.modifiers.get(modifier_name) if modifier_name else obj
