"""Storage of the edit history: one hidden text datablock (a record) for each edit.

Nothing points to a record, so exporting, appending or linking an object never includes one. An object holds only
references: opaque keys in a byte string, which is a type that Blender's exporters omit.
"""

import functools
import secrets
from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy
from bpy.props import PointerProperty, StringProperty

from ..errors import LadisError

FORMAT_VERSION = 3
READABLE_VERSIONS = (2, 3)  # Format 3 only adds fields, which have defaults.
_READABLE_TOKENS = frozenset(map(str, READABLE_VERSIONS))
RECORD_PREFIX = ".LADIS edit "
_MAX_CACHED_OBJECT_COUNT = 16_384


class ReferenceList(bpy.types.PropertyGroup):
    """The type of `Object.ladis_edits`: the format number, then one `edit_id:key` for each edit, oldest first."""

    references: StringProperty(subtype="BYTE_STRING")


class Format1Entry(bpy.types.PropertyGroup):
    """The item type of `Object.ladis_history`, in which format 1 stored the history."""

    text: StringProperty()
    mesh: PointerProperty(type=bpy.types.Mesh)


class RecordReference(NamedTuple):
    """Identifies one item of a record."""

    edit_id: int
    key: str


class NewerFormatError(LadisError):
    """An object's history has a format that this release cannot read."""

    def __init__(self, obj: Any) -> None:
        super().__init__(f'"{obj.name}" was edited by a newer LADIS. Update the add-on.')


# The entries that lost a reference since the last `collect_garbage`. A rollback may still restore them.
released_references: set[RecordReference] = set()


# Blender finds a property of a group by a linear search. Each value is a record, and its items by section and key.
_item_indexes: dict[int, tuple[Any, dict[str, dict[str, Any]]]] = {}


def clear_cache() -> None:
    """Drops the references to items. It must be called when undo, redo or loading a file reallocates the records."""
    _item_indexes.clear()


def create_key() -> str:
    """Returns a key that is unique across files."""
    return secrets.token_hex(8)


def has_history(obj: Any) -> bool:
    """Returns whether `obj` has a history in this file, in any format."""
    try:
        return bool(read_references(obj))
    except NewerFormatError:
        return True


def read_references(obj: Any) -> list[RecordReference]:
    """Returns the references of `obj`, oldest first, without those whose entries are in another file.

    Raises:
        NewerFormatError: The references, or one of their records, have a format outside `READABLE_VERSIONS`.
    """
    if obj.ladis_history:  # Migration leaves only formats that it cannot read.
        raise NewerFormatError(obj)
    references = []
    for reference in _parse_references(obj):
        record = _find_record(reference.edit_id)
        if record and record["format"] not in READABLE_VERSIONS:
            raise NewerFormatError(obj)
        if record and reference.key in _get_item_index(reference.edit_id, record)["entries"]:
            references.append(reference)
    return references


def write_references(obj: Any, references: list[RecordReference]) -> None:
    """Replaces the history of `obj`, in any format, with `references`."""
    released_references.update(_collect_references([obj]) - set(references))
    remove_format_1_history(obj)
    if references:
        tokens = [str(FORMAT_VERSION), *(f"{edit_id}:{key}" for edit_id, key in references)]
        obj.ladis_edits.references = " ".join(tokens).encode()
    else:
        obj.property_unset("ladis_edits")


def remove_format_1_history(obj: Any) -> None:
    """Deletes `obj.ladis_history`, and the copy of it that Blender 5 keeps as a custom property."""
    obj.property_unset("ladis_history")
    obj.pop("ladis_history", None)


def read_item(section: str, reference: RecordReference) -> Any:
    """Returns the ID property group at `reference` in `section`, which is "entries" or "snapshots"."""
    return _get_item_index(reference.edit_id, _find_record(reference.edit_id))[section][reference.key]


def write_items(section: str, edit_id: int, values_by_key: dict[str, dict[str, Any]]) -> None:
    """Updates items of `section` with the values of their keys, and creates the items and the record if necessary."""
    if not values_by_key:
        return
    if not (record := _find_record(edit_id)):
        record = bpy.data.texts.new(f"{RECORD_PREFIX}{edit_id}")
        record["entries"] = {}
        record["snapshots"] = {}
    record["format"] = FORMAT_VERSION
    items = _get_item_index(edit_id, record)[section]
    new_items = {key: values for key, values in values_by_key.items() if key not in items}
    for key in values_by_key.keys() - new_items.keys():
        items[key].update(values_by_key[key])
    if new_items:
        group = record[section]
        group.update(new_items)
        items.update(group.items() if len(new_items) > 1 else [(key, group[key]) for key in new_items])


def list_entry_keys(edit_id: int) -> list[str]:
    """Returns the keys of all entries of an edit, including those of deleted objects."""
    return list(_find_record(edit_id)["entries"].keys())


def find_stored_meshes() -> set[Any]:
    """Returns the meshes that the history of some object needs for Revert."""
    objects = [obj for obj in bpy.data.objects if obj.is_editable and not has_newer_format(obj)]
    entries = (read_item("entries", reference) for obj in objects for reference in read_references(obj))
    return {mesh for entry in entries if (mesh := entry.get("mesh"))}


def has_newer_format(obj: Any) -> bool:
    """Returns whether `obj` has a history that this release cannot read."""
    try:
        read_references(obj)
    except NewerFormatError:
        return True
    return False


def collect_garbage() -> set[int]:
    """Deletes the released entries that no object references, with their snapshots, and records that become unused.

    Returns:
        The `session_uid` of each mesh that a deleted entry pointed to.
    """
    mesh_uids: set[int] = set()
    if not released_references:
        return mesh_uids
    live_references = _collect_references(bpy.data.objects)
    live_edit_ids = {reference.edit_id for reference in live_references}
    garbage = released_references - live_references
    released_references.clear()
    for edit_id in {reference.edit_id for reference in garbage}:
        record = _find_record(edit_id)
        if not record or record["format"] not in READABLE_VERSIONS:
            continue
        _item_indexes.pop(edit_id, None)
        entries = record["entries"]
        for key, entry in list(entries.items()):
            if edit_id not in live_edit_ids or (edit_id, key) in garbage:
                if mesh := entry.get("mesh"):
                    mesh_uids.add(mesh.session_uid)
                del entries[key]
        used_keys = {entry.get(name) for entry in entries.values() for name in ("snapshot", "result")}
        for key in [key for key in record["snapshots"].keys() if key not in used_keys]:  # noqa: SIM118
            del record["snapshots"][key]
        if not len(entries):
            bpy.data.texts.remove(record)
    return mesh_uids


def find_unused_records() -> list[Any]:
    """Returns the records in a readable format that no object references, such as those of deleted objects."""
    records = [text for text in bpy.data.texts if text.name.startswith(RECORD_PREFIX) and not text.library]
    if not records:
        return []
    live_names = {f"{RECORD_PREFIX}{reference.edit_id}" for reference in _collect_references(bpy.data.objects)}
    return [record for record in records if record.name not in live_names and record.get("format") in READABLE_VERSIONS]


def _get_item_index(edit_id: int, record: Any) -> dict[str, dict[str, Any]]:
    """Returns the items of `record`, which belongs to `edit_id`, by section and key."""
    if edit_id not in _item_indexes or _item_indexes[edit_id][0] is not record:
        _item_indexes[edit_id] = record, {name: dict(record[name].items()) for name in ("entries", "snapshots")}
    return _item_indexes[edit_id][1]


def _find_record(edit_id: int) -> Any:
    return bpy.data.texts.get((f"{RECORD_PREFIX}{edit_id}", None))


def _parse_references(obj: Any) -> tuple[RecordReference, ...]:
    # Reading a pointer property that is not set would create it.
    references = _decode_references(obj.ladis_edits.references) if obj.is_property_set("ladis_edits") else ()
    if references is None:
        raise NewerFormatError(obj)
    return references


@functools.lru_cache(maxsize=_MAX_CACHED_OBJECT_COUNT)
def _decode_references(data: bytes) -> tuple[RecordReference, ...] | None:
    """Returns the references in the value `data` of a `ReferenceList`, or None if its format is not readable."""
    version, *tokens = data.decode().split() or [str(FORMAT_VERSION)]
    if version not in _READABLE_TOKENS:
        return None
    return tuple(RecordReference(int(edit_id), key) for edit_id, key in (token.split(":") for token in tokens))


def _collect_references(objects: Iterable[Any]) -> set[RecordReference]:
    references: set[RecordReference] = set()
    for obj in objects:
        try:
            references.update([] if obj.library else _parse_references(obj))
        except NewerFormatError:
            continue
    return references
