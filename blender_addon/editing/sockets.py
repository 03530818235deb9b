"""Rotates a socket, which is an empty without children, with the surface around it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from mathutils import Matrix

from ..scene import object_settings
from ..scene.arrays import Array

PROBE_DISTANCE = 0.005  # relative to the target's size
MIN_ANGLE = math.radians(0.5)


class SocketProbes:
    """Probes of the deformation gradient at one empty. The result is written to its delta rotation."""

    def __init__(self, obj: Any, to_target: Array, target_size: float, add_probes: Callable[[Array], slice]) -> None:
        """Registers two probes on each axis of target space.

        Args:
            obj: An empty whose `rotation_mode` is not "AXIS_ANGLE".
            to_target: (4, 4) matrix from the empty to target space.
            target_size: The longest side of the target's bounding box.
            add_probes: Registers (n, 3) points and returns their rows in the engine's displacements.
        """
        self._distance = PROBE_DISTANCE * target_size
        self._rows = add_probes(to_target[:3, 3] + self._distance * np.concatenate([np.eye(3), -np.eye(3)]))
        self._parent_to_target = to_target[:3, :3] @ np.linalg.pinv(obj.matrix_basis.to_3x3())
        self._rotation_mode = obj.rotation_mode
        self._paths = list(object_settings.get_dimension_settings(obj))
        is_quaternion = self._rotation_mode == "QUATERNION"
        self._delta_rotation = (obj.delta_rotation_quaternion if is_quaternion else obj.delta_rotation_euler).copy()

    def compute_settings(self, displacements: Array) -> dict[str, float]:
        """Returns the delta rotation for the engine's (n, 3) `displacements`, by path, or {} below `MIN_ANGLE`."""
        positive, negative = displacements[self._rows].reshape(2, 3, 3)
        gradient = np.eye(3) + (positive - negative).T / (2 * self._distance)
        if np.linalg.det(gradient) <= 0:
            return {}
        left, _, right = np.linalg.svd(gradient)  # `left @ right` is the rotation of the polar decomposition.
        in_parent_space = np.linalg.pinv(self._parent_to_target) @ left @ right @ self._parent_to_target
        rotation = Matrix(in_parent_space.tolist()).to_quaternion()
        if rotation.angle < MIN_ANGLE:
            return {}
        if self._rotation_mode == "QUATERNION":
            return dict(zip(self._paths, rotation @ self._delta_rotation, strict=True))
        euler = (rotation @ self._delta_rotation.to_quaternion()).to_euler(self._rotation_mode)
        return dict(zip(self._paths, euler, strict=True))
