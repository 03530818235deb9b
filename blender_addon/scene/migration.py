"""Conversion of format 1, in which each object held the typed prompts and a whole mesh for each edit."""

import json
from dataclasses import dataclass
from typing import Any

import bpy

from ..tasks import run_to_completion
from . import arrays, fingerprints, history, records, reversible_changes, snapshots
from .history import HistoryEntry
from .mesh_snapshot import compute_mesh_checksum
from .records import RecordReference

MAX_NAME_BYTES = 63

# The typed "prompt" and "true_size" of each migrated edit, by edit id. They are never saved: the engine replaces them
# with their interpretations.
typed_text: dict[int, dict[str, str]] = {}

# Each maps a stored key of format 1 to a field name.
_ENTRY_FIELDS = {
    "members": "object_count",
    "step": "step",
    "scores": "scores",
    "report": "report",
    "notice": "notice",
    "slot": "object_index",
    "role": "role",
    "key": "shape_key_name",
    "basis": "original_basis",
    "settings": "original_settings",
    "shift": "local_offset",
    "shifted": "offset_property",
    "home": "original_location",
    "placed": "edited_location",
}
_OPTION_FIELDS = {
    "prompt": "prompt",
    "strength": "strength",
    "steps": "steps",
    "result": "result",
    "resolution": "resolution",
    "shape_key": "shape_key",
    "lock": "lock",
    "subdivide": "subdivide",
    "extend_uvs": "extend_uvs",
    "true_size": "true_size",
    "any_shape": "any_shape",
    "up": "up",
    "front": "front",
    "completes": "completes",
    "suggestion": "suggestion",
    "part": "part",
}


@dataclass
class _ParsedEntry:
    """One format-1 entry of one object."""

    entry: HistoryEntry
    original_mesh: Any  # before the edit, or None if the object is not a mesh
    edited_mesh: Any  # after the edit and any later changes by the user
    is_swapped: bool
    is_unchanged: bool  # whether `edited_mesh` is as the edit left it


def migrate_objects(objects: list[Any]) -> None:
    """Converts the history of `objects` to the current format. An object with an unknown format is left unchanged.

    The copies of meshes that format 1 made lose their last user, so they are not saved again.
    """
    items_by_object = {obj: entries for obj in objects if (entries := _parse_entries(obj))}
    _rename_shape_keys([item for items in items_by_object.values() for item in items])
    object_indices = {
        (obj, item.entry.edit_id): item.entry.object_index for obj, items in items_by_object.items() for item in items
    }
    snapshot_keys: dict[tuple[Any, int, RecordReference | None], str] = {}
    for obj, items in items_by_object.items():
        records.remove_format_1_history(obj)
        if obj.library:  # It cannot be reverted here, but an export would contain its history.
            continue
        for item in items:
            entry = item.entry
            entry.parent_index = object_indices.get((obj.parent, entry.edit_id), -1)
            if item.is_swapped:
                entry.original_mesh_uid = item.original_mesh.session_uid
            elif item.original_mesh:
                base = snapshots.find_base(history.load_entries(obj))
                if (source := (item.original_mesh, entry.edit_id, base)) not in snapshot_keys:
                    snapshot = run_to_completion(
                        snapshots.encode_snapshot(item.original_mesh, entry.options["extend_uvs"], base)
                    )
                    snapshot_keys[source] = records.create_key()
                    records.write_items("snapshots", entry.edit_id, {snapshot_keys[source]: snapshot})
                entry.snapshot_key = snapshot_keys[source]
            _convert_fingerprint(item)
            _redact_options(entry)
            history.push_entries({obj.session_uid: entry})


def _parse_entries(obj: Any) -> list[_ParsedEntry]:
    """Returns the entries of `obj`, oldest first, or an empty list if any has another format than 1."""
    try:
        documents = [json.loads(item.text) for item in obj.ladis_history]
    except json.JSONDecodeError:
        return []
    if any(document.get("format") != 1 for document in documents):
        return []
    meshes = [*(item.mesh for item in obj.ladis_history), obj.data if obj.type == "MESH" else None]
    items = []
    for document, original_mesh, edited_mesh in zip(documents, meshes, meshes[1:], strict=False):
        options = history.DEFAULT_OPTIONS | {name: document["options"][key] for key, name in _OPTION_FIELDS.items()}
        fields = {name: document[key] for key, name in _ENTRY_FIELDS.items()}
        entry = HistoryEntry(document["edit"], options, **fields)
        is_swapped = bool(document["swapped"] and original_mesh)
        checksum = compute_mesh_checksum(edited_mesh, options["extend_uvs"], is_swapped) if edited_mesh else None
        items.append(_ParsedEntry(entry, original_mesh, edited_mesh, is_swapped, checksum == document["fingerprint"]))
    return items


def _rename_shape_keys(items: list[_ParsedEntry]) -> None:
    """Gives neutral names to the shape keys that format 1 named after the prompt.

    Edit a Copy duplicated such keys, so they are also renamed on other meshes with the same vertex count.
    """
    keyed_items = [item for item in items if item.entry.shape_key_name]
    keyed_meshes = [mesh for mesh in bpy.data.meshes if mesh.shape_keys and not mesh.library] if keyed_items else []
    used_names = {key.name for mesh in keyed_meshes for key in arrays.get_key_blocks(mesh)}
    new_names: dict[str, str] = {}
    for item in keyed_items:
        if item.entry.shape_key_name not in new_names:
            new_names[item.entry.shape_key_name] = reversible_changes.create_key_name(
                used_names | set(new_names.values())
            )
        item.entry.shape_key_name = new_names[item.entry.shape_key_name]
    vertex_counts = {len(mesh.vertices) for item in items for mesh in (item.original_mesh, item.edited_mesh) if mesh}
    for mesh in keyed_meshes:
        if len(mesh.vertices) not in vertex_counts:
            continue
        for key in arrays.get_key_blocks(mesh):
            if new_name := new_names.get(key.name):
                key.name = "_" * MAX_NAME_BYTES  # Blender saves the whole buffer, including the tail of an old name.
                key.name = new_name


def _convert_fingerprint(item: _ParsedEntry) -> None:
    """Sets `item.entry.fingerprint`, of which format 1 stored only the checksum."""
    entry = item.entry
    if item.is_unchanged:
        checksum = compute_mesh_checksum(item.edited_mesh, entry.options["extend_uvs"], item.is_swapped)
        entry.fingerprint = fingerprints.compute_mesh_fingerprint(item.edited_mesh, checksum)
    elif entry.snapshot_key:  # The edited state is lost, but it had the topology of the original.
        entry.fingerprint = fingerprints.compute_mesh_fingerprint(item.original_mesh, history.UNKNOWN_VALUE)


def _redact_options(entry: HistoryEntry) -> None:
    """Moves the typed text from `entry.options` to `typed_text`."""
    is_prompted = not (entry.options["completes"] or entry.options["suggestion"])
    names = ("prompt", "true_size") if is_prompted else ("true_size",)
    if text := {name: entry.options[name] for name in names if entry.options[name]}:
        typed_text[entry.edit_id] = text
        entry.options |= dict.fromkeys(text, "")
