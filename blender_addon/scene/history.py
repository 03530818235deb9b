"""Each object's entries in the history of edits, oldest first, and their serialization."""

import json
import operator
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import bpy

from ..options import AddonOptions
from ..tasks import Task
from . import ids, records
from .records import RecordReference

UNKNOWN_VALUE = -1


class Fingerprint(NamedTuple):
    """The state of an object's data after an edit. Each checksum is a CRC-32, or `UNKNOWN_VALUE`."""

    checksum: int = UNKNOWN_VALUE  # of everything that a revert overwrites
    vertex_count: int = UNKNOWN_VALUE
    edge_checksum: int = UNKNOWN_VALUE
    corner_checksum: int = UNKNOWN_VALUE
    position_checksum: int = UNKNOWN_VALUE
    samples: str = ""  # the positions of a few vertices, or of the moved bones, as base64 of (n, 3) float32


@dataclass
class HistoryEntry:
    """What one edit did to one object. The fields up to `notice` are equal on all objects of the edit.

    Attributes:
        edit_id: The edit's creation time in nanoseconds.
        options: The fields of `AddonOptions`. "prompt" and "true_size" are the engine's interpretations, or empty.
        object_count: The number of objects of the edit, without linked duplicates.
        step: The displayed step. 0 is the original.
        scores: The score of each step.
        report: The lines of the engine's report.
        category: The detected or stated category. Older records have none, and are all of chairs.
        notice: A warning for the user, or "".
        entry_key: The entry's key in the edit's record. A duplicate of the object has the same key.
        object_index: The object's index in `TargetObjects.roles`.
        parent_index: The index of its parent, or -1 if that was not an object of the edit.
        role: One of the roles of `edit_target`.
        snapshot_key: The key of the original mesh's snapshot, if the mesh was changed in place.
        result_key: The key of the edited mesh's snapshot. Empty while the steps are written, and in format 2.
        original_mesh_uid: The session UID of the original mesh if it was swapped, or 0. Stored as a pointer.
        shape_key_name: The shape key that holds the edit, or "".
        fingerprint: The state of the object's data after the edit.
        original_basis: (4, 4) `matrix_basis` before the edit.
        original_world_matrix: (4, 4) `matrix_world` before the edit. Empty if migrated from format 1.
        original_settings: The original value of each setting that the edit changed, by path.
        edited_settings: The values that the edit gave those settings. Empty in format 2.
        local_offset: (3,) translation by the edit, along the object's local axes.
        offset_property: The property that holds the translation: "location" or "delta_location".
        original_location: (3,) value of that property without the translation. Empty until there is one.
        edited_location: (3,) value of that property as the edit last wrote it.
    """

    edit_id: int
    options: dict[str, Any]
    object_count: int
    step: int = 0
    scores: list[float] = field(default_factory=list)
    report: list[str] = field(default_factory=list)
    category: str = "chair"
    notice: str = ""

    entry_key: str = ""
    object_index: int = 0
    parent_index: int = -1
    role: str = ""
    snapshot_key: str = ""
    result_key: str = ""
    original_mesh_uid: int = 0
    shape_key_name: str = ""
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    original_basis: list[list[float]] = field(default_factory=list)
    original_world_matrix: list[list[float]] = field(default_factory=list)
    original_settings: dict[str, Any] = field(default_factory=dict)
    edited_settings: dict[str, Any] = field(default_factory=dict)
    local_offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    offset_property: str = "location"
    original_location: list[float] = field(default_factory=list)
    edited_location: list[float] = field(default_factory=list)

    @property
    def is_swapped(self) -> bool:
        """Whether the edit replaced the object's mesh instead of changing it in place."""
        return bool(self.original_mesh_uid)

    def copy(self) -> Self:
        """Returns a copy with its own dictionaries. The lists are shared, because nothing modifies them in place."""
        entry = object.__new__(type(self))
        vars(entry).update(vars(self), options=dict(self.options), original_settings=dict(self.original_settings))
        return entry


# Each maps a stored key to a field name. The stored keys are part of the format: a rename changes only the values.
_ENTRY_FIELDS = {
    "object-count": "object_count",
    "step-scores": "scores",
    "report-lines": "report",
    "detected-category": "category",
    "notice-text": "notice",
    "object-index": "object_index",
    "parent-index": "parent_index",
    "object-role": "role",
    "shape-key-name": "shape_key_name",
    "original-basis": "original_basis",
    "original-world-matrix": "original_world_matrix",
}
# These change at each step, so format 3 stores them in a second, small document. Format 2 has them in the first.
_STEP_FIELDS = {
    "current-step": "step",
    "original-settings": "original_settings",
    "edited-settings": "edited_settings",
    "local-offset": "local_offset",
    "offset-property": "offset_property",
    "original-location": "original_location",
    "edited-location": "edited_location",
}
_OPTION_FIELDS = {
    "prompt-interpretation": "prompt",
    "edit-strength": "strength",
    "step-count": "steps",
    "result-type": "result",
    "decoded-resolution": "resolution",
    "use-shape-key": "shape_key",
    "locked-group": "lock",
    "add-edge-loops": "subdivide",
    "extend-uvs": "extend_uvs",
    "repeat-members": "repeat_members",
    "true-size-interpretation": "true_size",
    "length-units": "units",
    "any-shape": "any_shape",
    "category-name": "category",
    "up-axis": "up",
    "front-axis": "front",
    "is-completion": "completes",
    "suggestion-name": "suggestion",
    "suggestion-part": "part",
    "face-selection": "selection",
    "clause-strengths": "clause_strengths",
    "disabled-clauses": "disabled_clauses",
    "sets-parameter": "sets_parameter",
}
_FINGERPRINT_FIELDS = {
    "data-checksum": "checksum",
    "vertex-count": "vertex_count",
    "edge-checksum": "edge_checksum",
    "corner-checksum": "corner_checksum",
    "position-checksum": "position_checksum",
    "position-samples": "samples",
}
DEFAULT_OPTIONS = asdict(AddonOptions("default"))  # for the options that an older record lacks

_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_get_constant_fields = operator.attrgetter("options", *_ENTRY_FIELDS.values())
_get_step_fields = operator.attrgetter("fingerprint", *_STEP_FIELDS.values())
_cached_entries: dict[RecordReference, HistoryEntry] = {}  # as they are in the records


def clear_cache() -> None:
    """Drops the decoded entries. It must be called when undo, redo or loading a file replaces the records."""
    _cached_entries.clear()


def collect_garbage() -> set[int]:
    """Deletes the entries that no object references any more, and returns the UIDs of the meshes that they held."""
    for reference in records.released_references:
        _cached_entries.pop(reference, None)
    return records.collect_garbage()


def filter_with_history(objects: Iterable[Any]) -> list[Any]:
    """Returns those of `objects` that are editable and have a history in this file."""
    return [obj for obj in objects if obj.is_editable and records.has_history(obj)]


def list_readable_objects() -> list[Any]:
    """Returns all editable objects of the file that have a history in the current format."""
    return [obj for obj in filter_with_history(bpy.data.objects) if not records.has_newer_format(obj)]


def load_entries(obj: Any) -> list[HistoryEntry]:
    """Returns the entries of `obj`, oldest first."""
    return [load_entry(reference) for reference in records.read_references(obj)]


def load_last_entry(obj: Any) -> HistoryEntry:
    """Returns the newest entry of `obj`, which must have a history."""
    return load_entry(records.read_references(obj)[-1])


def get_original_mesh(obj: Any) -> Any:
    """Returns the mesh datablock that `obj` had before its last edit."""
    entry = load_last_entry(obj)
    return ids.find_mesh(entry.original_mesh_uid) if entry.is_swapped else obj.data


def push_entries(entries: dict[int, HistoryEntry], documents: dict[int, dict[str, Any]] | None = None) -> None:
    """Appends each of `entries`, which are of one edit, to the history of the object with its UID, under a new key.

    `documents` are the results of `serialize_entry` by UID, if they are known.
    """
    for entry in entries.values():
        entry.entry_key = records.create_key()
    items = {entry.entry_key: documents[uid] if documents else serialize_entry(entry) for uid, entry in entries.items()}
    for edit_id in {entry.edit_id for entry in entries.values()}:
        records.write_items("entries", edit_id, items)
    for obj, entry in zip(ids.find_objects(entries), entries.values(), strict=True):
        reference = RecordReference(entry.edit_id, entry.entry_key)
        _cached_entries[reference] = entry.copy()
        records.write_references(obj, [*records.read_references(obj), reference])


def pop_entry(obj: Any) -> None:
    """Removes the newest entry from the history of `obj`."""
    records.write_references(obj, records.read_references(obj)[:-1])


def replace_entries(obj: Any, entries: list[HistoryEntry]) -> None:
    """Stores `entries`, and makes them the whole history of `obj`."""
    for entry in entries:
        store_entry(entry)
    records.write_references(obj, [RecordReference(entry.edit_id, entry.entry_key) for entry in entries])


def detach_last_entries(uids: Iterable[int]) -> Task[None]:
    """Gives each of the objects `uids` its own copy of its last entry, so that changing it affects no duplicate."""
    for uid in uids:
        if filter_with_history(ids.find_objects([uid])):
            entry = load_last_entry(obj := ids.find_object(uid))
            pop_entry(obj)
            push_entries({obj.session_uid: entry})
            yield None


def store_entry(entry: HistoryEntry) -> None:
    """Writes `entry` to the record of its edit, under `entry.entry_key`."""
    reference = RecordReference(entry.edit_id, entry.entry_key)
    values = serialize_entry(entry, _cached_entries.get(reference))
    records.write_items("entries", entry.edit_id, {entry.entry_key: values})
    _cached_entries[reference] = entry.copy()


def serialize_entry(entry: HistoryEntry, stored_entry: HistoryEntry | None = None) -> dict[str, Any]:
    """Returns the values of the item of `entry`, without the documents that equal those of `stored_entry`."""
    values = {"snapshot": entry.snapshot_key, "result": entry.result_key}
    if not stored_entry or _get_constant_fields(stored_entry) != _get_constant_fields(entry):
        document = _serialize_fields(vars(entry), _ENTRY_FIELDS)
        values["json"] = _encode_json(document | {"edit-options": _serialize_fields(entry.options, _OPTION_FIELDS)})
    if "json" in values or _get_step_fields(stored_entry) != _get_step_fields(entry):  # Format 2 has them in "json".
        step_document = _serialize_fields(vars(entry), _STEP_FIELDS)
        step_document["edited-state"] = dict(zip(_FINGERPRINT_FIELDS, entry.fingerprint, strict=True))
        values["step"] = _encode_json(step_document)
    if entry.original_mesh_uid or (stored_entry and stored_entry.original_mesh_uid):
        values["mesh"] = ids.find_mesh(entry.original_mesh_uid)
    return values


def load_entry(reference: RecordReference) -> HistoryEntry:
    """Reads the entry at `reference`."""
    if reference not in _cached_entries:
        _cached_entries[reference] = _decode_entry(reference)
    entry = _cached_entries[reference].copy()
    if entry.original_mesh_uid:  # The user can delete or replace the mesh.
        entry.original_mesh_uid = _read_mesh_uid(reference)
    return entry


def _decode_entry(reference: RecordReference) -> HistoryEntry:
    item = records.read_item("entries", reference)
    document = json.loads(item["json"]) | json.loads(item.get("step", "{}"))
    return HistoryEntry(
        reference.edit_id,
        entry_key=reference.key,
        options=DEFAULT_OPTIONS | _deserialize_fields(document["edit-options"], _OPTION_FIELDS),
        fingerprint=Fingerprint(**_deserialize_fields(document["edited-state"], _FINGERPRINT_FIELDS)),
        snapshot_key=item["snapshot"],
        result_key=item.get("result", ""),
        original_mesh_uid=_read_mesh_uid(reference),
        **_deserialize_fields(document, _ENTRY_FIELDS | _STEP_FIELDS),
    )


def _read_mesh_uid(reference: RecordReference) -> int:
    mesh = records.read_item("entries", reference).get("mesh")
    return mesh.session_uid if mesh else 0


def _serialize_fields(values: dict[str, Any], field_names: dict[str, str]) -> dict[str, Any]:
    return {stored_key: values[name] for stored_key, name in field_names.items() if name in values}


def _deserialize_fields(document: dict[str, Any], field_names: dict[str, str]) -> dict[str, Any]:
    return {name: document[stored_key] for stored_key, name in field_names.items() if stored_key in document}
