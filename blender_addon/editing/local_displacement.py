"""Decomposition of the engine's displacements into object translations, base mesh displacements and settings."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..messages import UV_RESULT_FILE
from ..scene import arrays, ids, normals
from ..scene.arrays import Array
from ..tasks import Task
from .exported_object import ExportedObject
from .mesh_export import MeshExport

# Smaller translations are ignored. All are relative to the target's size.
TRANSLATION_THRESHOLD = 1e-4  # of an object
MIRROR_TRANSLATION_THRESHOLD = 2e-3  # of a mirror plane, along its normal
JOINT_TRANSLATION_THRESHOLD = 1e-3  # of the head or the tail of a bone


@dataclass
class LocalDisplacement:
    """One step of an edit, in the form in which it is written to the scene. All keys are session UIDs.

    Attributes:
        mesh_displacements: (n, 3) displacements of each base mesh, in object space.
        object_translations: (3,) translation of each object, in target space.
        settings: The changed settings of each object, by path.
        local_offsets: (3,) offset of each object with a computed transform, along its local axes.
    """

    mesh_displacements: dict[int, Array] = field(default_factory=dict)
    object_translations: dict[int, Array] = field(default_factory=dict)
    settings: dict[int, dict[str, Any]] = field(default_factory=dict)
    local_offsets: dict[int, Array] = field(default_factory=dict)


def create_zero_displacement(export: MeshExport) -> LocalDisplacement:
    """Returns the displacement that shows the objects of `export` as they were exported."""
    return LocalDisplacement(
        {mesh_uid: np.zeros_like(snapshot.positions) for mesh_uid, snapshot in export.mesh_snapshots.items()},
        {uid: np.zeros(3) for uid in export.objects},
    )


def compute_local_displacement(export: MeshExport, displacements: Array) -> Task[LocalDisplacement]:
    """Distributes the engine's (n, 3) target-space `displacements` over the objects and meshes of `export`."""
    result = LocalDisplacement()
    for exported in export.objects.values():
        result.object_translations[exported.uid] = _compute_origin_translation(exported, displacements, export.size)
    for uid, socket in export.socket_probes.items():
        result.settings[uid] = socket.compute_settings(displacements)
    for uid, armature in export.armature_probes.items():
        result.settings[uid] = armature.compute_settings(displacements, JOINT_TRANSLATION_THRESHOLD * export.size)
    for mesh_uid, users in export.group_objects_by_mesh().items():
        if len(users) > 1:
            result.object_translations |= _compute_user_translations(users, displacements, export.size)
        candidates = []
        for user in users:
            deformation = displacements[user.base_rows] - result.object_translations[user.uid].astype(np.float32)
            candidates.append(compute_base_displacements(user, deformation))
            yield None
        result.mesh_displacements[mesh_uid] = candidates[0] if len(candidates) == 1 else np.mean(candidates, axis=0)
    return result


def deform_mesh(export: MeshExport, source_uid: int, output_uid: int, base_displacements: Array | None) -> Task[None]:
    """Writes an exported mesh, displaced and with updated UVs and custom normals, to a mesh datablock.

    Args:
        export: The export that contains the mesh.
        source_uid: The session UID of the exported mesh.
        output_uid: The session UID of the mesh to write: the same mesh, or a copy of it.
        base_displacements: (n, 3) displacements in object space, or None to write the original.
    """
    snapshot = export.mesh_snapshots[source_uid]
    mesh = ids.find_mesh(output_uid)
    is_undisplaced = base_displacements is not None and not snapshot.uvs and not base_displacements.any()
    if is_undisplaced and np.array_equal(arrays.read_positions(mesh), snapshot.positions):
        return  # A write would make Blender evaluate the mesh, and store it in the next undo step.
    snapshot.write_displaced(mesh, base_displacements)
    if base_displacements is None:
        return
    if snapshot.uvs and (uv_path := export.exchange_directory / UV_RESULT_FILE.format(source_uid)).exists():
        arrays.write_uvs(mesh, arrays.get_render_uv_layer(mesh).name, np.load(uv_path))
    if snapshot.normals is not None:
        yield None
        original_normals = export.surface_normals[source_uid]
        deformed_normals = yield from normals.compute_surface_normals(output_uid)
        custom_normals = yield from normals.rotate_normals(snapshot.normals, original_normals, deformed_normals)
        mesh = ids.find_mesh(output_uid)
        arrays.write_array(normals.get_free_normals(mesh).data, "vector", custom_normals)
        mesh.update()


def compute_base_displacements(exported: ExportedObject, posed_displacements: Array) -> Array:
    """Inverts the transform and the pose of an object, and applies its mirror and lock constraints.

    Args:
        exported: A mesh object.
        posed_displacements: (n, 3) displacements of its posed base vertices, in target space.

    Returns:
        (n, 3) displacements of its base vertices, in object space.
    """
    displacements: Array = posed_displacements @ exported.from_target_axes.T.astype(np.float32)
    if exported.inverse_pose_matrices is not None:
        displacements = np.einsum("nij,nj->ni", exported.inverse_pose_matrices, displacements)
    for plane in exported.mirror_planes:  # The modifier's Clipping option does not apply to bulk writes.
        displacements[plane.seam_vertices] -= np.outer(displacements[plane.seam_vertices] @ plane.normal, plane.normal)
    return exported.mask_locked(displacements)


def compute_local_offset(exported: ExportedObject, local_displacement: LocalDisplacement) -> list[float]:
    """Returns the translation of `exported` along its local axes, without the part inherited from its parent."""
    if exported.has_computed_transform:  # `DependencyCompensator.correct_origins` measures what it inherits.
        return local_displacement.local_offsets.get(exported.uid, np.zeros(3)).tolist()
    translations = local_displacement.object_translations
    offset = translations[exported.uid]
    if exported.parent_uid in translations:
        offset = offset - translations[exported.parent_uid]
    return (exported.from_target_axes.dot(offset)).tolist()


def _compute_origin_translation(exported: ExportedObject, displacements: Array, target_size: float) -> Array:
    """Returns the (3,) translation of the origin of `exported`, in target space."""
    if exported.origin_row is None and not exported.mirror_planes:
        return np.zeros(3)
    translation = np.zeros(3) if exported.origin_row is None else displacements[exported.origin_row].astype(float)
    # A mirror plane through the origin must follow the midpoint of the two halves.
    for plane in exported.mirror_planes:
        if plane.is_at_origin and exported.is_movable and exported.evaluated_rows:
            normal = plane.normal @ exported.from_target_axes
            mean_displacement = displacements[exported.evaluated_rows].mean(axis=0)
            plane_translation = mean_displacement @ normal / (normal @ normal) * normal
            translation += _apply_threshold(plane_translation, MIRROR_TRANSLATION_THRESHOLD * target_size)
    return _apply_threshold(translation, TRANSLATION_THRESHOLD * target_size)


def _compute_user_translations(
    users: list[ExportedObject], displacements: Array, target_size: float
) -> dict[int, Array]:
    """Returns the (3,) translation of each of the `users` of one mesh, by session UID, in target space.

    The mesh receives the mean displacement that all users have in object space, and each user the remainder.
    """
    means = [displacements[user.base_rows].mean(axis=0) for user in users]
    if all(user.has_computed_transform and user.is_movable for user in users):
        common_mean = np.zeros(3)  # Their origins inherit the common translation, so the mesh does not need it.
    else:
        local_means = [np.linalg.solve(user.to_target[:3, :3], mean) for user, mean in zip(users, means, strict=True)]
        common_mean = np.mean(local_means, axis=0)
    translations = {}
    for user, mean in zip(users, means, strict=True):
        remainder = mean - user.to_target[:3, :3] @ common_mean
        translations[user.uid] = _apply_threshold(remainder * user.is_movable, TRANSLATION_THRESHOLD * target_size)
    return translations


def _apply_threshold(translation: Array, threshold: float) -> Array:
    """Returns `translation`, or zeros if none of its components exceeds `threshold`."""
    return translation * (np.abs(translation).max() > threshold)
