"""Changes to objects that are recorded in their last history entry, and the reversal of those changes."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..tasks import Task, WaitRequest, run_to_completion
from . import arrays, fingerprints, history, ids, object_settings, records, snapshots
from .edit_target import TargetObjects
from .history import HistoryEntry
from .meshes import copy_mesh
from .records import RecordReference

SHAPE_KEY_NAME = "LADIS Edit"  # Exporters write shape key names, so this one must not describe the edit.
BASIS_TOLERANCE = 1e-5  # the rounding error of a fitted transform


def create_entries(target: TargetObjects, template: HistoryEntry, begin_changes: Callable[[], None]) -> Task[None]:
    """Appends a history entry, with a snapshot of the mesh, to each editable object of `target`.

    Args:
        target: The objects of the edit.
        template: The fields that are common to all entries of the edit.
        begin_changes: Called after the last pause, before the first change to the file.
    """
    uids = ids.get_uids(obj for obj in ids.find_objects(target.roles) if obj.is_editable)
    with_uvs = template.options["extend_uvs"]
    keys_by_object, encoded_snapshots = yield from _encode_meshes(uids, with_uvs, snapshots.find_base)
    bpy.context.view_layer.update()
    object_indices = {uid: index for index, uid in enumerate(target.roles)}
    entries, documents = {}, {}
    for uid in uids:
        obj = ids.find_object(uid)
        entry = entries[uid] = template.copy()
        entry.object_index, entry.role = object_indices[uid], target.roles[uid]
        entry.parent_index = object_indices.get(obj.parent.session_uid, -1) if obj.parent else -1
        entry.snapshot_key = keys_by_object.get(uid, "")
        entry.original_basis = [list(row) for row in arrays.list_rows(obj.matrix_basis)]
        entry.original_world_matrix = [list(row) for row in arrays.list_rows(obj.matrix_world)]
        if template.options["shape_key"] and obj.type == "MESH":
            entry.shape_key_name = create_key_name({key.name for key in arrays.get_key_blocks(obj.data)})
        entry.fingerprint = fingerprints.compute_fingerprint(obj, entry)
        documents[uid] = history.serialize_entry(entry)
        yield None
    begin_changes()
    records.write_items("snapshots", template.edit_id, encoded_snapshots)
    history.push_entries(entries, documents)


def store_results(target: TargetObjects) -> Task[None]:
    """Adds a snapshot of each edited mesh to its last entry, from which later changes by the user can be derived."""
    uids = ids.get_uids(history.filter_with_history(ids.find_objects(target.roles)))
    last_entry = history.load_last_entry(ids.find_object(uids[0]))
    with_uvs = last_entry.options["extend_uvs"]
    keys_by_object, encoded_snapshots = yield from _encode_meshes(uids, with_uvs, snapshots.find_result_base)
    records.write_items("snapshots", last_entry.edit_id, encoded_snapshots)
    for uid, key in keys_by_object.items():
        with edit_last_entry(ids.find_object(uid)) as entry:
            entry.result_key = key
    yield WaitRequest(0)  # The undo step that follows takes most of a UI block.


def create_key_name(used_names: Collection[str]) -> str:
    """Returns a name for an edit's shape key that is not in `used_names`."""
    names = (f"{SHAPE_KEY_NAME}.{index:03}" if index else SHAPE_KEY_NAME for index in itertools.count())
    return next(name for name in names if name not in used_names)


@contextlib.contextmanager
def edit_last_entry(obj: Any) -> Iterator[HistoryEntry]:
    """Yields the last entry of `obj`, and stores it if the block raises no exception."""
    entry = history.load_last_entry(obj)
    yield entry
    history.store_entry(entry)


def swap_mesh(obj: Any, replacement_mesh: Any) -> None:
    """Assigns `replacement_mesh` to `obj`. The first swap of an edit records the original mesh in the last entry."""
    with edit_last_entry(obj) as entry:
        if not entry.is_swapped:
            entry.original_mesh_uid = obj.data.session_uid
            entry.snapshot_key = ""
    obj.data = replacement_mesh


def apply_settings(obj: Any, entry: HistoryEntry, settings: dict[str, Any]) -> None:
    """Applies `settings` to `obj`, records their original values in `entry`, and restores the entry's other ones."""
    if not (settings or entry.original_settings):
        return
    settings = {path: value for path, value in settings.items() if object_settings.has_setting(obj, path)}
    for path in settings:
        entry.original_settings.setdefault(path, object_settings.get_setting(obj, path))
    object_settings.assign_settings(obj, entry.original_settings | settings)
    entry.original_settings = {path: entry.original_settings[path] for path in settings}
    if obj.type != "ARMATURE":  # The fingerprint holds the bones.
        entry.edited_settings = {path: object_settings.get_setting(obj, path) for path in settings}


def translate_object(obj: Any, entry: HistoryEntry, local_offset: list[float]) -> None:
    """Sets the translation that the edit gives `obj`, and preserves any translation that the user has added.

    Args:
        obj: The object to translate.
        entry: Its entry, which is updated but not stored.
        local_offset: The total offset from its location before the edit, along its local axes.
    """
    if local_offset == entry.local_offset:
        return
    if not entry.original_location:  # Keyframes and drivers override `location`.
        entry.offset_property = "delta_location" if obj.animation_data else "location"
    is_socket = obj.type == "EMPTY" and entry.original_basis and not obj.children  # The edit can have rotated it.
    axes = (Matrix(entry.original_basis) if is_socket else obj.matrix_basis).to_3x3()
    location = getattr(obj, entry.offset_property)
    if list(location) != entry.edited_location:
        entry.original_location = list(location - axes @ Vector(entry.local_offset))
    setattr(obj, entry.offset_property, Vector(entry.original_location) + axes @ Vector(local_offset))
    entry.local_offset = local_offset
    entry.edited_location = list(getattr(obj, entry.offset_property))


def has_user_changes(obj: Any) -> bool:
    """Returns whether the mesh of `obj`, or the bones that its last edit moved, have changed since that edit."""
    return fingerprints.has_changed_data(obj, history.load_last_entry(obj))


def restore_original_state(objects: list[Any]) -> None:
    """Shows `objects` as they were before their last edit, and keeps their entries."""
    mesh_copies: dict[int, Any] = {}
    for obj in objects:
        with edit_last_entry(obj) as entry:
            _restore_settings_and_location(obj, entry)
        if entry.is_swapped:
            if entry.original_mesh_uid not in mesh_copies:
                mesh_copies[entry.original_mesh_uid] = copy_mesh(ids.find_mesh(entry.original_mesh_uid))
            obj.data = mesh_copies[entry.original_mesh_uid]
        elif entry.snapshot_key:
            run_to_completion(snapshots.load_snapshot(entry.edit_id, entry.snapshot_key)).write_displaced(obj.data)


def revert_objects(objects: list[Any], applied_transforms: dict[Any, Matrix]) -> Task[None]:
    """Reverts the last edit of `objects` and removes its entries. `applied_transforms` is from `check_revert`.

    A transaction must be open, which ends the task if an object is deleted. The entries are removed last, so that an
    interrupted task can be repeated.
    """
    entries, mesh_snapshots = {}, {}
    for obj in objects:
        entry = entries[obj] = history.load_last_entry(obj)
        if entry.snapshot_key:
            mesh_snapshots[obj] = yield from snapshots.load_snapshot(entry.edit_id, entry.snapshot_key)
    for obj, transform in applied_transforms.items():
        _unapply_transform(obj, entries[obj], transform)
    for obj, snapshot in mesh_snapshots.items():
        snapshots.restore_snapshot(obj, entries[obj], snapshot)
        if not applied_transforms:
            yield None
    for obj, entry in entries.items():
        _restore_settings_and_location(obj, entry)
        if obj in applied_transforms and np.allclose(obj.matrix_basis, entry.original_basis, atol=BASIS_TOLERANCE):
            obj.matrix_basis = Matrix(entry.original_basis)
        history.pop_entry(obj)
    if swapped_entries := {obj: entry for obj, entry in entries.items() if entry.is_swapped}:
        _restore_meshes(swapped_entries)


def _encode_meshes(
    uids: list[int], with_uvs: bool, find_base: Callable[[list[HistoryEntry]], RecordReference | None]
) -> Task[tuple[dict[int, str], dict[str, dict[str, Any]]]]:
    """Encodes the meshes of the objects `uids`, each against the snapshot that `find_base` selects from its history.

    Returns:
        The snapshot key of each mesh object by session UID, and the encoded snapshots by key.
    """
    keys_by_source: dict[tuple[int, RecordReference | None], str] = {}
    keys_by_object: dict[int, str] = {}
    encoded_snapshots: dict[str, dict[str, Any]] = {}
    for uid in uids:
        yield None
        if (obj := ids.find_object(uid)).type == "MESH":
            base = find_base(history.load_entries(obj))
            key = keys_by_object[uid] = keys_by_source.setdefault((obj.data.session_uid, base), records.create_key())
            if key not in encoded_snapshots:
                encoded_snapshots[key] = yield from snapshots.encode_snapshot(obj.data, with_uvs, base)
    return keys_by_object, encoded_snapshots


def _unapply_transform(obj: Any, entry: HistoryEntry, transform: Matrix) -> None:
    """Moves an applied `transform` back into the matrix of `obj`, because the stored mesh does not contain it."""
    obj.matrix_basis = obj.matrix_basis @ transform
    for child in obj.children:
        child.matrix_parent_inverse = transform.inverted() @ child.matrix_parent_inverse
    # Faces that were flipped to compensate for an applied reflection must be flipped back with it.
    if (
        transform.is_negative
        and fingerprints.compute_fingerprint(obj, entry).corner_checksum != entry.fingerprint.corner_checksum
    ):
        obj.data.flip_normals()


def _restore_meshes(entries: dict[Any, HistoryEntry]) -> None:
    """Gives each object the mesh that its entry points to. The entries must already be removed from the history."""
    # A copy of the target made since the edit points to the same stored mesh, and must not come to share it.
    used_meshes = records.find_stored_meshes() | {obj.data for obj in bpy.data.objects}
    restored_meshes: dict[tuple[int, int], Any] = {}
    current_meshes: dict[tuple[int, int], list[Any]] = defaultdict(list)
    for obj, entry in entries.items():
        # Objects that shared a mesh before the edit share it again. Later copies of one object do not.
        copy_meshes = current_meshes[entry.edit_id, entry.object_index]
        copy_meshes.append(obj.data)
        key = (entry.original_mesh_uid, copy_meshes.index(obj.data))
        if key not in restored_meshes:
            original = ids.find_mesh(entry.original_mesh_uid)
            restored_meshes[key] = original.copy() if original in used_meshes else original
            used_meshes.add(original)
        obj.data = restored_meshes[key]


def _restore_settings_and_location(obj: Any, entry: HistoryEntry) -> None:
    apply_settings(obj, entry, {})
    translate_object(obj, entry, [0.0] * 3)
