"""The conditions under which Revert restores objects correctly. Nothing here changes the scene."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import LadisError
from . import arrays, fingerprints, history, records, reversible_changes, snapshots
from .arrays import Array
from .edit_target import DUPLICATE_ROLE, compute_bounding_box, compute_common_bounds
from .history import Fingerprint, HistoryEntry
from .records import RecordReference

_REMEDY = "Undo that change first, or keep the edit with Clear Stored Data."
MATRIX_TOLERANCE = 1e-4  # relative to the largest element or coordinate
IDENTITY_TOLERANCE = 1e-6
OFFSET_TOLERANCE = 1e-7  # in world space
MAX_EDIT_DISPLACEMENT = 0.25  # the mean over a mesh's vertices, relative to the target's size


def check_revert(objects: list[Any]) -> dict[Any, Matrix]:
    """Checks that the last edit can be removed from `objects`, which are one group of `last_edit.find_edit_groups`.

    Returns:
        The transform that has been applied to the mesh since the edit, for each object that has one.

    Raises:
        LadisError: Reverting would delete, duplicate or displace geometry.
    """
    bpy.context.view_layer.update()
    entries = {obj: history.load_last_entry(obj) for obj in objects}
    target_size = float(np.ptp(compute_common_bounds(objects), axis=0).max())
    entries_by_index = {entry.object_index: entry for entry in entries.values()}
    transforms = {}
    for obj, entry in entries.items():
        _check_parent(obj, entries, entries_by_index)
        _check_empty_mesh(obj, entry)
        if reversible_changes.has_user_changes(obj):
            transform = _check_changed_data(obj, entry, target_size)
            if not np.array_equal(transform, np.eye(4)):
                transforms[obj] = Matrix(transform.tolist())
    _check_deleted_objects(entries, transforms)
    return transforms


def _create_error(name: str, cause: str) -> LadisError:
    return LadisError(f'The edit cannot be reverted: "{name}" {cause} since the edit. {_REMEDY}')


def _check_changed_data(obj: Any, entry: HistoryEntry, target_size: float) -> Array:
    """Returns the (4, 4) transform that has been applied to the mesh of `obj`."""
    if obj.type != "MESH":
        raise _create_error(obj.name, "has had its bones changed")
    edited = entry.fingerprint
    current = fingerprints.compute_mesh_fingerprint(obj.data, 0)
    has_same_edges = (edited.vertex_count, edited.edge_checksum) == (current.vertex_count, current.edge_checksum)
    if entry.snapshot_key and snapshots.has_corner_data(entry):
        is_compatible = has_same_edges and edited.corner_checksum == current.corner_checksum
    else:
        is_compatible = has_same_edges or edited.position_checksum == current.position_checksum
    if not is_compatible:
        raise _create_error(obj.name, "has been joined, separated or otherwise changed in topology")
    if edited.checksum == history.UNKNOWN_VALUE:
        transform = _estimate_applied_transform(obj, entry, current, target_size)
    else:
        transform = fingerprints.find_applied_transform(edited, current)
    if transform is None or np.linalg.matrix_rank(transform) < 4:
        raise _create_error(obj.name, "has had all its vertices moved")
    basis = obj.matrix_basis @ Matrix(transform.tolist())
    tolerance = MATRIX_TOLERANCE * np.abs(basis.to_3x3()).max()
    if not np.allclose(np.array(Matrix.LocRotScale(*basis.decompose())), basis, atol=tolerance):
        raise _create_error(obj.name, "has been sheared")
    return transform


def _estimate_applied_transform(
    obj: Any, entry: HistoryEntry, current: Fingerprint, target_size: float
) -> Array | None:
    """Returns the (4, 4) applied transform for a format-1 entry whose samples are from before the edit, or None.

    The mesh is either in its original coordinates, or has the object's original transform applied to it.
    """
    source = fingerprints.decode_samples(entry.fingerprint)
    target = fingerprints.decode_samples(current)
    world_axes = np.array(obj.matrix_world)[:3, :3]

    def measure_error(transform: Array) -> float:
        return np.linalg.norm((arrays.transform_points(transform, source) - target) @ world_axes.T, axis=1).mean()

    applied_basis = np.array(
        obj.matrix_basis.inverted_safe() @ Matrix(entry.original_basis) @ Matrix.Translation(entry.local_offset)
    )
    identity_error = measure_error(np.eye(4))
    applied_error = measure_error(applied_basis)
    max_error = MAX_EDIT_DISPLACEMENT * target_size
    if min(identity_error, applied_error) > max_error:
        return None
    return np.eye(4) if identity_error <= max_error / 2 or identity_error <= applied_error else applied_basis


def _check_empty_mesh(obj: Any, entry: HistoryEntry) -> None:
    """An edit can leave a mesh with no vertices, and then only the object's matrix shows an applied transform."""
    if not entry.is_swapped or obj.data.vertices or (obj.parent is None) != (entry.parent_index < 0):
        return
    components: Any = zip(
        Matrix(entry.original_basis).decompose(), obj.matrix_basis.decompose(), Matrix().decompose(), strict=True
    )
    for original, current, identity in components:
        if current == identity and not np.allclose(original, identity, atol=IDENTITY_TOLERANCE):
            raise _create_error(obj.name, "has had its transform applied")


def _check_parent(obj: Any, entries: dict[Any, HistoryEntry], entries_by_index: dict[int, HistoryEntry]) -> None:
    """An offset is relative to the parent, so it is invalid under a parent that the edit moved differently."""
    entry = entries[obj]
    parent_index = entries[obj.parent].object_index if obj.parent in entries else -1
    if parent_index == entry.parent_index:
        return
    original_offset = _compute_world_offset(entries_by_index, entry.parent_index)
    current_offset = _compute_world_offset(entries_by_index, parent_index)
    if not np.allclose(original_offset, current_offset, atol=OFFSET_TOLERANCE):
        raise _create_error(obj.name, "has changed its parent")


def _compute_world_offset(entries_by_index: dict[int, HistoryEntry], index: int) -> Array:
    """Returns the (3,) translation that the edit gave the object `index` and its ancestors, in world space."""
    if not (entry := entries_by_index.get(index)):
        return np.zeros(3)
    axes = np.array(entry.original_world_matrix or entry.original_basis)[:3, :3]
    return axes @ entry.local_offset + _compute_world_offset(entries_by_index, entry.parent_index)


def _check_deleted_objects(entries: dict[Any, HistoryEntry], transforms: dict[Any, Matrix]) -> None:
    """Join deletes an object but keeps its edited vertices in another mesh, where Revert would leave them edited."""
    reference_object, reference_entry = next(iter(entries.items()))
    if not reference_entry.original_world_matrix:
        return
    edit_id = reference_entry.edit_id
    present_indices = {entry.object_index for entry in entries.values()}
    stored_entries = (history.load_entry(RecordReference(edit_id, key)) for key in records.list_entry_keys(edit_id))
    entries_by_index = {entry.object_index: entry for entry in (*stored_entries, *entries.values())}
    missing_entries = [
        entry
        for index, entry in entries_by_index.items()
        if index not in present_indices and entry.role != DUPLICATE_ROLE
    ]
    if not missing_entries:
        return

    def compute_edited_matrix(entry: HistoryEntry) -> Array:
        matrix = np.array(entry.original_world_matrix)
        matrix[:3, 3] += _compute_world_offset(entries_by_index, entry.object_index)
        return matrix

    current_matrix = np.array(reference_object.matrix_world @ transforms.get(reference_object, Matrix()))
    target_motion = current_matrix @ np.linalg.pinv(compute_edited_matrix(reference_entry))
    edited_objects = {
        obj
        for obj in bpy.data.objects
        if not records.has_newer_format(obj)
        and any(reference.edit_id == edit_id for reference in records.read_references(obj))
    }
    candidates = [obj for obj in bpy.data.objects if obj.type == "MESH" and obj not in edited_objects]
    for entry in missing_entries:
        if entry.fingerprint.vertex_count <= 0:
            continue
        samples = fingerprints.decode_samples(entry.fingerprint)
        points = arrays.transform_points(target_motion @ compute_edited_matrix(entry), samples)
        for obj in candidates:
            if len(obj.data.vertices) > entry.fingerprint.vertex_count and _contains_points(obj, points):
                raise _create_error(obj.name, "has been joined with a part of the model")


def _contains_points(obj: Any, points: Array) -> bool:
    """Returns whether the mesh of `obj` has a vertex at each of the (n, 3) `points` in world space."""
    tolerance = MATRIX_TOLERANCE * np.abs(points).max()
    lower, upper = compute_bounding_box(obj)
    if (points.mean(axis=0) < lower - tolerance).any() or (points.mean(axis=0) > upper + tolerance).any():
        return False
    vertices = arrays.transform_points(np.array(obj.matrix_world), arrays.read_positions(obj.data))
    return all((np.abs(vertices - point).max(axis=1) <= tolerance).any() for point in points)
