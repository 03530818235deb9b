"""A temporary switch to Object Mode, the only mode in which mesh data can be written."""

import contextlib
from collections.abc import Iterator

import bpy

from . import ids


@contextlib.contextmanager
def use_object_mode() -> Iterator[list[int]]:
    """Enters Object Mode, and restores the previous mode unless the user has changed the mode or the active object.

    Yields:
        The session UIDs of the objects that were in another mode.
    """
    active_object = bpy.context.view_layer.objects.active
    if not active_object or active_object.mode == "OBJECT":
        yield []
        return
    previous_mode = active_object.mode
    active_uid = active_object.session_uid
    switched_uids = ids.get_uids(obj for obj in bpy.context.view_layer.objects if obj.mode == previous_mode)
    bpy.ops.object.mode_set(mode="OBJECT")
    try:
        yield switched_uids
    finally:
        active_object = bpy.context.view_layer.objects.active
        if active_object and active_object.session_uid == active_uid and active_object.mode == "OBJECT":
            bpy.ops.object.mode_set(mode=previous_mode)
