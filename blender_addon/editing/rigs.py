"""Moves the rest positions of bones with the surface around them."""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from ..scene import arrays, bones, dependencies
from ..scene.arrays import Array
from ..scene.edit_target import DUPLICATE_ROLE, TargetObjects

BOUNDS_MARGIN = 0.1  # A joint further outside the target, relative to the target's size, has no surface to follow.
MIN_LENGTH_RATIO = 0.05  # Blender deletes a bone of zero length on leaving Edit Mode.


class ArmatureProbes:
    """The joints of one armature object, as probes.

    Attributes:
        fixed_bones: The names of the target's bones that cannot move, because the armature object is linked from a
            library or the bones also move objects outside the target.
    """

    def __init__(
        self, obj: Any, target: TargetObjects, to_target: Array, bounds: Array, add_probes: Callable[[Array], slice]
    ) -> None:
        """Registers one probe for each head and each tail.

        Args:
            obj: The armature object.
            target: The objects of the edit.
            to_target: (4, 4) matrix from armature space to target space.
            bounds: (2, 3) bounding box of the target in target space.
            add_probes: Registers (n, 3) points and returns their rows in the engine's displacements.
        """
        pose_bones = sorted(obj.pose.bones, key=lambda bone: len(bone.parent_recursive))
        bone_indices = {bone.name: index for index, bone in enumerate(pose_bones)}
        self._paths = [bones.format_path(name) for name in bone_indices]
        self._rest_positions = np.array([bones.get_setting(obj, path) for path in self._paths]).reshape(-1, 2, 3)
        self._connections = [
            (bone_indices[bone.name], bone_indices[bone.parent.name]) for bone in pose_bones if bone.bone.use_connect
        ]
        joints = arrays.transform_points(to_target, np.array([(bone.head, bone.tail) for bone in pose_bones]))
        self._rows = add_probes(joints.reshape(-1, 3))
        margin = BOUNDS_MARGIN * np.ptp(bounds, axis=0).max()
        self._is_near_surface = ((joints >= bounds[0] - margin) & (joints <= bounds[1] + margin)).all(axis=2)
        poses = np.array([bone.matrix @ bone.bone.matrix_local.inverted() for bone in pose_bones])
        self._to_rest = np.linalg.pinv((to_target @ poses)[:, :3, :3])

        internal_names, external_names = _find_bone_users(obj, target)
        movable_names = internal_names - external_names if external_names else set(bone_indices)
        if not obj.is_editable:
            movable_names = set()
        self.fixed_bones = sorted((internal_names - movable_names) & set(bone_indices))
        self._is_movable = np.array([(name in movable_names,) * 2 for name in bone_indices])
        for child, parent in self._connections:
            self._is_movable[child, 0] = self._is_movable[parent, 1] = (
                self._is_movable[child, 0] & self._is_movable[parent, 1]
            )
        # The armatures of the target's linked duplicates keep sharing the data, because their meshes change too.
        target_armatures = [obj, *dependencies.find_armatures(target.find_objects_by_role(DUPLICATE_ROLE))]
        has_other_users = any(other.data == obj.data and other not in target_armatures for other in bpy.data.objects)
        self._needs_copy = has_other_users or bool(obj.data.library or obj.data.override_library)

    def compute_settings(self, displacements: Array, tolerance: float) -> dict[str, Any]:
        """Returns the settings of the bones that move, for `bones.assign_settings`.

        Args:
            displacements: (n, 3) displacements of all vertices and probes in target space.
            tolerance: The largest displacement that is ignored, in target space.
        """
        joint_displacements = displacements[self._rows].reshape(-1, 2, 3) * self._is_near_surface[..., None]
        # A joint without a nearby surface follows the other joint of its bone.
        joint_displacements = np.where(
            self._is_near_surface[..., None], joint_displacements, joint_displacements[:, ::-1]
        )
        is_significant = np.abs(joint_displacements).max(axis=2, keepdims=True) > tolerance
        joint_displacements *= self._is_movable[..., None] & is_significant
        positions = self._rest_positions + np.einsum("bij,bej->bei", self._to_rest, joint_displacements)
        for child, parent in self._connections:
            positions[child, 0] = positions[parent, 1]
        vectors = positions[:, 1] - positions[:, 0]
        rest_vectors = self._rest_positions[:, 1] - self._rest_positions[:, 0]
        is_collapsed = np.linalg.norm(vectors, axis=1) < MIN_LENGTH_RATIO * np.linalg.norm(rest_vectors, axis=1)
        positions[is_collapsed, 1] = (positions[:, 0] + MIN_LENGTH_RATIO * rest_vectors)[is_collapsed]
        settings: dict[str, Any] = {
            path: position.astype(np.float32).ravel().tolist()
            for path, position, rest_position in zip(self._paths, positions, self._rest_positions, strict=True)
            if (position != rest_position).any()
        }
        return settings | {bones.SHARED_DATA_PATH: ""} if settings and self._needs_copy else settings


def _find_bone_users(armature: Any, target: TargetObjects) -> tuple[set[str], set[str]]:
    """Returns the names of the bones of `armature` that move the target's objects, and those that move others."""
    internal_names: set[str] = set()
    external_names: set[str] = set()
    for obj in bpy.data.objects:
        names = {name for owner, name in dependencies.list_bone_references(obj) if owner == armature}
        if obj.session_uid in target.roles:
            internal_names |= names
        elif obj.users_collection:
            external_names |= names
    return internal_names, external_names
