"""Target space, in which the engine receives a shape: up is +Z, front is -Y, and the origin is the anchor's.

Lengths are in meters, unless the `units` option is set. Then they are in Blender units, which the engine converts.
"""

import re

import bpy
import numpy as np

from ..errors import LadisError
from ..option_table import AXES
from ..options import AddonOptions
from . import instances
from .arrays import Array, list_rows, normalize_vectors
from .edit_target import FOLLOWER_ROLE, PART_ROLE, TargetObjects, compute_common_bounds


def compute_world_to_target(target: TargetObjects, options: AddonOptions) -> Array:
    """Returns the (4, 4) similarity transform from world space to target space. The anchor's scale is ignored.

    Args:
        target: The objects of the edit.
        options: `up` and `front` name local axes of the anchor, and `units` overrides the scene's Unit Scale.

    Raises:
        LadisError: The world matrix of the anchor or of a deformed object is singular or not finite.
    """
    objects = [target.anchor, *target.find_objects_by_role(PART_ROLE, FOLLOWER_ROLE)]
    axes = np.array([list_rows(obj.matrix_world) for obj in objects])[:, :3, :3]
    is_singular = np.linalg.matrix_rank(np.where(np.isfinite(axes).all(axis=(1, 2), keepdims=True), axes, 0)) < 3
    if is_singular.any():
        name = objects[is_singular.argmax()].name
        raise LadisError(f'"{name}" has a scale of 0 on one axis. Give it a scale other than 0.')
    up_axis, front_axis = _resolve_axes(options.up, options.front)
    anchor_matrix = np.array(target.anchor.matrix_world)
    z_axis = _compute_axis_direction(anchor_matrix, up_axis)
    y_axis = -_compute_axis_direction(anchor_matrix, front_axis)
    y_axis = normalize_vectors(y_axis - (y_axis @ z_axis) * z_axis)
    unit_settings = bpy.context.scene.unit_settings
    scale = 1 if options.units or unit_settings.system == "NONE" else unit_settings.scale_length
    world_to_target = np.eye(4)
    world_to_target[:3, :3] = np.array([np.cross(y_axis, z_axis), y_axis, z_axis]) * scale
    world_to_target[:3, 3] = -world_to_target[:3, :3] @ anchor_matrix[:3, 3]
    return world_to_target


def compute_bounds(target: TargetObjects, world_to_target: Array) -> Array:
    """Returns the (2, 3) bounding box of the parts of `target`, including their instances, in target space."""
    parts = target.find_objects_by_role(PART_ROLE)
    with instances.realize_instances(instances.find_instancers(parts)):
        return compute_common_bounds(parts, world_to_target)


def convert_pose_line(line: str, options: AddonOptions) -> str:
    """Returns a `line` of the engine's report, with each axis of target space replaced by the anchor's local one."""
    up_axis, front_axis = _resolve_axes(options.up, options.front)
    vectors = {axis: _compute_axis_direction(np.eye(4), axis) for axis in AXES}
    y_axis, z_axis = -vectors[front_axis], vectors[up_axis]
    target_to_local = np.column_stack([np.cross(y_axis, z_axis), y_axis, z_axis])

    def convert_axis(match: re.Match[str]) -> str:
        direction = target_to_local @ vectors[match[2]]
        return match[1] + max(AXES, key=lambda axis: vectors[axis] @ direction)

    return re.sub(r"(: up |, front )([-+][XYZ])", convert_axis, line)


def _resolve_axes(up_axis: str, front_axis: str) -> tuple[str, str]:
    """Replaces "AUTO" with the conventional axis that is perpendicular to the other."""
    if up_axis == "AUTO":
        up_axis = "+Y" if front_axis[-1] == "Z" else "+Z"
    if front_axis == "AUTO":
        front_axis = {"+Y": "+Z", "-Y": "-Z"}.get(up_axis, "-Y")
    return up_axis, front_axis


def _compute_axis_direction(matrix: Array, axis: str) -> Array:
    """Returns the (3,) unit vector of the signed local `axis`, such as "-Y", of the (4, 4) `matrix`."""
    sign = -1 if axis[0] == "-" else 1
    return normalize_vectors(matrix[:3, "XYZ".index(axis[1])] * sign)
