"""Refuses an edit of single members that a Mirror modifier or a shared mesh would repeat on other members."""

import numpy as np

from ..errors import LadisError
from ..scene import arrays
from ..scene.arrays import Array
from ..scene.modifiers import MirrorPlane
from .exported_object import ExportedObject
from .mesh_export import MeshExport
from .polygon_patches import TrianglePatch

DISPLACEMENT_THRESHOLD = 2e-4  # relative to the target's size
MIN_SYMMETRY_RATIO = 0.5  # between the changes of two copies of a surface


def require_symmetric_change(export: MeshExport, displacements: Array, patch: TrianglePatch | None) -> None:
    """Raises `LadisError` unless the last step changes all the copies of each surface alike.

    Args:
        export: The exported target.
        displacements: (n, 3) displacements from the engine, in target space.
        patch: The topology change, or None.
    """
    for users in export.group_objects_by_mesh().values():
        parts = [user for user in users if user.evaluated_rows and len(user.triangle_corners)]
        totals = [np.abs(_compute_deformation(export, part, displacements)).sum() for part in parts]
        if totals and min(totals) < MIN_SYMMETRY_RATIO * max(totals):
            edited, other = (parts[index].name for index in (np.argmax(totals), np.argmin(totals)))
            raise LadisError(
                f'This edit changes "{edited}" and not "{other}", but they share one mesh. '
                "Make it a single user first (Object > Relations)."
            )
        for part in parts:
            if any(_is_one_sided(export, part, plane, displacements, patch) for plane in part.mirror_planes):
                raise LadisError(
                    f'This edit changes one side only, and the Mirror modifier of "{part.name}" copies each change '
                    "to the other side. Apply the modifier first, or edit both sides."
                )


def _compute_deformation(export: MeshExport, part: ExportedObject, displacements: Array) -> Array:
    """Returns the (k, 3) displacements of the evaluated vertices of `part`, without its translation."""
    part_displacements = displacements[part.evaluated_rows]
    deformation = part_displacements - np.median(part_displacements, axis=0)
    return deformation * (np.abs(deformation) > DISPLACEMENT_THRESHOLD * export.size)


def _is_one_sided(
    export: MeshExport, part: ExportedObject, plane: MirrorPlane, displacements: Array, patch: TrianglePatch | None
) -> bool:
    normal = arrays.normalize_vectors(plane.normal[None] @ np.linalg.inv(part.to_target[:3, :3]))[0]
    offsets = (export.vertices - arrays.transform_points(part.to_target, plane.point[None])) @ normal
    sides = np.sign(offsets) * (np.abs(offsets) > DISPLACEMENT_THRESHOLD * export.size)
    if patch:
        removed_sides = sides[export.load_faces(part)[~patch.kept[part.triangle_rows]]]
        if abs(removed_sides.sum()) > MIN_SYMMETRY_RATIO * np.abs(removed_sides).sum():
            return True
    # The displacements of a symmetric edit have equal sums on both sides, after one side is reflected.
    part_displacements = displacements[part.evaluated_rows]
    if not _compute_deformation(export, part, displacements).any():
        return False
    part_sides = sides[part.evaluated_rows]
    distances = np.linalg.norm(part_displacements, axis=1)
    imbalance = max(abs(distances @ part_sides), abs((part_displacements @ normal).sum()))
    return bool(imbalance > MIN_SYMMETRY_RATIO * distances.sum())
