"""Evaluation of modifier stacks, and the mapping from an evaluated mesh back to its base mesh."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..tasks import Task
from . import arrays, ids
from .arrays import Array
from .edit_target import get_depsgraph
from .mesh_snapshot import MeshSnapshot
from .object_settings import assign_settings, format_setting_path, get_setting, has_setting

# These move vertices and create none. Smoothing modifiers are excluded: they cannot be inverted per vertex.
DEFORM_MODIFIER_TYPES = {"ARMATURE", "CAST", "CURVE", "HOOK", "LATTICE", "MESH_DEFORM", "SIMPLE_DEFORM", "WARP"}
SUBDIVISION_MODIFIER_TYPES = {"SUBSURF", "MULTIRES"}
# These refine any input mesh, so a topology change is applied to the mesh before them.
FINISHING_MODIFIER_TYPES = {"BEVEL", "DECIMATE", "EDGE_SPLIT", "SUBSURF", "TRIANGULATE", "WEIGHTED_NORMAL", "WELD"}

FINITE_DIFFERENCE_STEP = 0.01  # relative to the range of the mesh's coordinates
MIN_JACOBIAN_DETERMINANT = 1e-6
MIN_MERGE_DISTANCE = 1e-6  # in object space

_CORNER_INDEX_ATTRIBUTE = "ladis_corner"


class MirrorPlane(NamedTuple):
    """One plane of a Mirror modifier, in object space."""

    point: Array  # (3,)
    normal: Array  # (3,) unit vector
    seam_vertices: Array  # (k,) indices of the base mesh's vertices on the plane
    is_at_origin: bool  # False if a mirror object defines the plane


def list_enabled_modifiers(obj: Any, *types: str) -> list[Any]:
    """Returns the modifiers of `obj` that are enabled in the viewport, only those of `types` if any are given."""
    return [modifier for modifier in obj.modifiers if modifier.show_viewport and (not types or modifier.type in types)]


def list_non_deform_modifiers(obj: Any) -> list[Any]:
    """Returns the enabled modifiers of `obj` that are not in `DEFORM_MODIFIER_TYPES`."""
    return [modifier for modifier in list_enabled_modifiers(obj) if modifier.type not in DEFORM_MODIFIER_TYPES]


def list_generative_modifiers(obj: Any) -> list[Any]:
    """Returns the enabled modifiers of `obj` that can create faces, except finishing modifiers."""
    return [modifier for modifier in list_non_deform_modifiers(obj) if modifier.type not in FINISHING_MODIFIER_TYPES]


def find_mirror_planes(obj: Any, positions: Array) -> list[MirrorPlane]:
    """Returns the planes of the enabled Mirror modifiers of `obj`, whose base mesh has the (n, 3) `positions`."""
    planes = []
    for modifier in list_enabled_modifiers(obj, "MIRROR"):
        mirror_object = modifier.mirror_object
        matrix = np.array(obj.matrix_world.inverted() @ mirror_object.matrix_world) if mirror_object else np.eye(4)
        point = matrix[:3, 3]
        merge_distance = max(modifier.merge_threshold, MIN_MERGE_DISTANCE)
        for direction in np.linalg.inv(matrix[:3, :3])[list(modifier.use_axis)]:
            normal = direction / np.linalg.norm(direction)
            seam_vertices = np.flatnonzero(np.abs((positions - point) @ normal) <= merge_distance)
            planes.append(MirrorPlane(point, normal, seam_vertices, is_at_origin=not mirror_object))
    return planes


def get_evaluated_mesh(obj: Any) -> Any:
    """Returns the mesh of `obj` after shape keys and modifiers. Any change to the scene invalidates it."""
    return obj.evaluated_get(get_depsgraph()).data


@contextlib.contextmanager
def disable_finishing_modifiers(uids: list[int]) -> Iterator[None]:
    """Temporarily disables the finishing modifiers of the objects `uids`. A task may pause inside it."""
    paths_by_uid = {
        uid: [
            format_setting_path(modifier, "show_viewport")
            for modifier in list_enabled_modifiers(ids.find_object(uid), *FINISHING_MODIFIER_TYPES)
        ]
        for uid in uids
    }

    def set_visibility(is_visible: bool) -> None:
        for obj in ids.find_objects(paths_by_uid):
            assign_settings(obj, dict.fromkeys(paths_by_uid[obj.session_uid], is_visible))

    try:
        set_visibility(False)
        yield
    finally:
        set_visibility(True)


@contextlib.contextmanager
def override_mesh_and_settings(obj: Any, mesh: Any, settings: dict[str, Any]) -> Iterator[None]:
    """Temporarily assigns `mesh` and `settings` (values by path) to `obj`. A task must not pause inside it."""
    previous_mesh = obj.data
    previous_settings = {path: get_setting(obj, path) for path in settings if has_setting(obj, path)}
    try:
        _assign_mesh(obj, mesh)
        assign_settings(obj, settings)
        yield
    finally:
        _assign_mesh(obj, previous_mesh)
        assign_settings(obj, previous_settings)


def map_corners_to_base(obj: Any) -> Array:
    """Returns the (c,) index of the base mesh's corner from which each evaluated corner of `obj` is derived."""
    indexed_mesh = obj.data.copy()
    corner_count = len(indexed_mesh.loops)
    attribute = indexed_mesh.attributes.new(_CORNER_INDEX_ATTRIBUTE, "INT", "CORNER")
    arrays.write_array(attribute.data, "value", np.arange(corner_count), np.int32)
    try:
        with override_mesh_and_settings(obj, indexed_mesh, {}):
            evaluated_mesh = get_evaluated_mesh(obj)
            attribute = evaluated_mesh.attributes.get(_CORNER_INDEX_ATTRIBUTE)
            if attribute and attribute.domain == "CORNER" and corner_count:
                return arrays.read_array(attribute.data, "value", dtype=np.int32).clip(0, corner_count - 1)
            return np.zeros(len(evaluated_mesh.loops), np.int32)
    finally:
        bpy.data.meshes.remove(indexed_mesh)


def compute_posed_positions(uid: int, snapshot: MeshSnapshot) -> Task[tuple[Array, Array | None]]:
    """Evaluates the shape keys and deform modifiers of an object, and linearizes them by finite differences.

    Args:
        uid: The session UID of a mesh object.
        snapshot: The current state of its mesh.

    Returns:
        The (n, 3) posed positions of the base vertices in object space, and the (n, 3, 3) inverse Jacobians that map
        a posed displacement to a base displacement. A singular Jacobian gives zeros. Without deform modifiers, the
        second item is None. Without shape keys either, the first is `snapshot.positions` itself.
    """
    is_deformed = bool(list_enabled_modifiers(ids.find_object(uid), *DEFORM_MODIFIER_TYPES))
    if not (is_deformed or snapshot.shape_keys):
        return snapshot.positions, None
    positions = _evaluate_pose(ids.find_object(uid), snapshot, None)
    if not is_deformed:
        return positions, None
    step = FINITE_DIFFERENCE_STEP * max(float(np.ptp(snapshot.positions)), 1e-9)
    derivatives = []
    for axis in np.eye(3):
        yield None
        derivatives.append((_evaluate_pose(ids.find_object(uid), snapshot, step * axis) - positions) / step)
    yield None
    dx, dy, dz = derivatives
    adjugates = np.stack([np.cross(dy, dz), np.cross(dz, dx), np.cross(dx, dy)], axis=1)
    yield None
    determinants = (adjugates[:, 0] * dx).sum(axis=1)[:, None, None]
    return positions, adjugates / np.where(np.abs(determinants) > MIN_JACOBIAN_DETERMINANT, determinants, np.inf)


def _assign_mesh(obj: Any, mesh: Any) -> None:
    if obj.data != mesh:  # Any assignment rebuilds the dependency graph.
        obj.data = mesh


def _evaluate_pose(obj: Any, snapshot: MeshSnapshot, offset: Array | None) -> Array:
    """Returns the (n, 3) posed positions of `snapshot` translated by (3,) `offset`, and then restores `obj`."""
    disabled_modifiers = list_non_deform_modifiers(obj)
    try:
        for modifier in disabled_modifiers:
            modifier.show_viewport = False
        snapshot.write_displaced(obj.data, offset)
        return arrays.read_positions(get_evaluated_mesh(obj))
    finally:
        snapshot.write_displaced(obj.data)
        for modifier in disabled_modifiers:
            modifier.show_viewport = True
