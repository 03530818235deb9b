"""Rollback of the objects of an edit that fails or is cancelled."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, ClassVar, Self

import bpy

from ..errors import LadisError
from . import history, ids, object_settings, reversible_changes
from .history import HistoryEntry
from .mesh_snapshot import MeshSnapshot, compute_transient_checksum
from .meshes import PUBLIC_NAME_PROPERTY, get_public_name, remove_unused_meshes, take_name
from .modes import use_object_mode
from .modifiers import override_mesh_and_settings


class UndoInterruptedError(LadisError):
    """The user invoked undo or redo while a transaction was open."""


@dataclass(frozen=True)
class _ObjectSnapshot:
    mesh_uid: int  # 0 if the object is not a mesh
    settings: dict[str, Any]
    entries: list[HistoryEntry]


class Transaction:
    """A context manager that restores the objects `uids` if its block raises, and their UVs if `with_uvs` is set.

    One that `is_read_only` restores nothing, and only ends its task if the user changes the objects.

    Attributes:
        current: The open transaction. There is at most one, because the add-on runs one task at a time.
        edit_id: The edit that is being made, or 0 until it has history entries.
        is_interrupted: Whether `validate_scene_unchanged` has failed.
        is_rolled_back: Whether the objects have been restored.
    """

    current: ClassVar["Transaction | None"] = None

    def __init__(self, uids: list[int], with_uvs: bool = False, is_read_only: bool = False) -> None:
        self.edit_id = 0
        self.is_rolled_back = False
        self.is_interrupted = False
        self._scene_uid = bpy.context.scene.session_uid
        self._object_uids: list[int] = []
        self._created_uids: list[int] = []
        self._tracked_mesh_uids: set[int] = set()
        self._object_snapshots: dict[int, _ObjectSnapshot] = {}
        self._mesh_snapshots: dict[int, MeshSnapshot] = {}
        self._pending_mesh_names: dict[int, str] = {}
        self._states_at_pause: dict[int, tuple[int, int]] = {}
        self._has_checksums = True
        self._has_external_changes = False
        self._with_uvs = with_uvs
        self._is_read_only = is_read_only
        self._mesh_user_uids: dict[int, int] = {}  # an object through which each mesh's shape keys can be restored
        if is_read_only:
            self._object_uids = ids.get_uids(ids.find_objects(uids))
        else:
            self.track_objects(uids)

    def __enter__(self) -> Self:
        Transaction.current = self
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        Transaction.current = None
        if self._is_read_only:
            return
        self.track_current_meshes()
        # An undo to a state before the edit has already restored the objects.
        if error and (not isinstance(error, UndoInterruptedError) or self._has_entries()):
            with use_object_mode():
                self._roll_back()
        remove_unused_meshes(self._tracked_mesh_uids | history.collect_garbage())
        for uid, name in self._pending_mesh_names.items():
            if (mesh := ids.find_mesh(uid)) and name not in bpy.data.meshes:
                mesh.name = name
        for obj in ids.find_objects(self._object_uids):
            if obj.type == "MESH" and obj.data.is_editable and PUBLIC_NAME_PROPERTY in obj.data:  # It was restored.
                take_name(obj.data, get_public_name(obj.data))

    def track_objects(self, uids: list[int]) -> None:
        """Registers the current state of the objects `uids` and of their meshes for a rollback, only once each."""
        for obj in ids.find_objects(uids):
            uid = obj.session_uid
            mesh_uid = obj.data.session_uid if obj.type == "MESH" else 0
            if mesh_uid and mesh_uid not in self._mesh_snapshots:
                self._mesh_snapshots[mesh_uid] = MeshSnapshot.from_mesh(obj.data, self._with_uvs)
                self._mesh_user_uids[mesh_uid] = uid
                self._tracked_mesh_uids.add(mesh_uid)
            if uid not in self._object_snapshots:
                settings = object_settings.get_dimension_settings(obj) | object_settings.get_visibility_settings(obj)
                self._object_snapshots[uid] = _ObjectSnapshot(mesh_uid, settings, history.load_entries(obj))
                self._object_uids.append(uid)

    def track_created_objects(self, uids: list[int]) -> None:
        """Registers the new objects `uids`, which a rollback deletes."""
        self._created_uids += uids
        self._object_uids += uids
        self.track_current_meshes()

    def track_meshes(self, *meshes: Any) -> None:
        """Registers `meshes`, of which those without a user are deleted on exit."""
        self._tracked_mesh_uids.update(map(ids.register_datablock, meshes))

    def track_current_meshes(self) -> None:
        """Registers the objects' current meshes. Call it before one of them can lose its last user."""
        self.track_meshes(*(obj.data for obj in ids.find_objects(self._object_uids) if obj.type == "MESH"))

    def rename_mesh(self, mesh: Any, name: str) -> None:
        """Renames `mesh` to `name` now if that is unused, or else on exit if the other mesh has been deleted."""
        self._pending_mesh_names[mesh.session_uid] = name
        if name not in bpy.data.meshes:
            mesh.name = name

    def delete_unused_meshes(self, retained_uids: Iterable[int]) -> None:
        """Deletes the tracked meshes without a user, except `retained_uids` and those that a rollback needs."""
        entries = (entry for snapshot in self._object_snapshots.values() for entry in snapshot.entries)
        rollback_uids = {entry.original_mesh_uid for entry in entries} | set(self._mesh_snapshots)
        remove_unused_meshes(self._tracked_mesh_uids - rollback_uids - set(retained_uids))
        self._tracked_mesh_uids = set(filter(ids.find_mesh, self._tracked_mesh_uids))

    def record_fingerprints(self, with_checksums: bool) -> None:
        """Records the state of the meshes before control returns to the user.

        Without checksums, `validate_scene_unchanged` detects only another mesh or another number of vertices.
        """
        self._has_checksums = with_checksums
        self._states_at_pause = {obj.session_uid: self._read_state(obj) for obj in ids.find_objects(self._object_uids)}

    def validate_scene_unchanged(self, is_undone: bool) -> None:
        """Checks that the task can continue after `record_fingerprints`.

        Args:
            is_undone: Whether the user invoked undo or redo during the pause.

        Raises:
            LadisError: The user has invoked undo, deleted an object, or changed the mode, the scene or a mesh.
        """
        self.is_interrupted = True
        if is_undone:
            raise UndoInterruptedError("Undo was pressed, so the edit was cancelled.")
        objects = [obj for obj in ids.find_objects(self._object_uids) if obj.users or obj.library]
        has_left_object_mode = any(obj.mode != "OBJECT" for obj in objects)
        with use_object_mode() if has_left_object_mode else contextlib.nullcontext():
            self._has_external_changes = any(
                self._read_state(obj) != self._states_at_pause[obj.session_uid] for obj in objects
            )
        if len(objects) < len(self._object_uids):
            raise LadisError("An object of the model was deleted, so the edit was cancelled.")
        if has_left_object_mode:
            raise LadisError("The mode changed, so the edit was cancelled.")
        if bpy.context.scene.session_uid != self._scene_uid:
            raise LadisError("The scene changed, so the edit was cancelled.")
        if self._has_external_changes:
            raise LadisError("The model's mesh was changed from outside, so the edit stopped where it was.")
        self.is_interrupted = False

    def _read_state(self, obj: Any) -> tuple[int, int]:
        """Returns the session UID of the mesh of `obj` and its checksum or vertex count, or zeros if it has none."""
        if obj.type != "MESH":
            return 0, 0
        mesh = obj.data
        return mesh.session_uid, compute_transient_checksum(mesh) if self._has_checksums else len(mesh.vertices)

    def _has_entries(self) -> bool:
        objects = ids.find_objects(self._object_uids)
        return any(entry.edit_id == self.edit_id for obj in objects for entry in history.load_entries(obj))

    def _roll_back(self) -> None:
        if self._has_external_changes:  # A rollback would discard the user's change. Revert remains available.
            return
        self.is_rolled_back = True
        for obj in ids.find_objects(self._created_uids):
            bpy.data.objects.remove(obj)
        restored_meshes = set()
        for obj in ids.find_objects(self._object_snapshots):
            if not obj.is_editable:
                continue
            snapshot = self._object_snapshots[obj.session_uid]
            _restore_offsets(obj, snapshot.entries)
            if snapshot.mesh_uid and (mesh := ids.find_mesh(snapshot.mesh_uid)):
                obj.data = mesh
                if mesh not in restored_meshes and mesh.is_editable:
                    self._mesh_snapshots[snapshot.mesh_uid].restore_mesh(obj)
                    restored_meshes.add(mesh)
            object_settings.assign_settings(obj, snapshot.settings)
            history.replace_entries(obj, snapshot.entries)
        # Reverting an edit that replaced a mesh exposes the stored one, which may then have been changed in place.
        for mesh_uid, object_uid in self._mesh_user_uids.items():
            mesh, obj = ids.find_mesh(mesh_uid), ids.find_object(object_uid)
            if mesh and obj and mesh not in restored_meshes and mesh.is_editable and obj.is_editable:
                with override_mesh_and_settings(obj, mesh, {}):
                    self._mesh_snapshots[mesh_uid].restore_mesh(obj)


def _restore_offsets(obj: Any, original_entries: list[HistoryEntry]) -> None:
    """Restores the translations of `original_entries`, and preserves any that the user has added to `obj` since."""
    current_entries = {entry.edit_id: entry for entry in history.load_entries(obj)}
    for edit_id in sorted(current_entries.keys() - {entry.edit_id for entry in original_entries}, reverse=True):
        reversible_changes.translate_object(obj, current_entries[edit_id], [0.0] * 3)
    for entry in original_entries:
        reverted_entry = replace(entry, local_offset=[0.0] * 3, edited_location=[])
        reversible_changes.translate_object(obj, current_entries.get(entry.edit_id, reverted_entry), entry.local_offset)
