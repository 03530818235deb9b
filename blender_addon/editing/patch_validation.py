"""Evaluates a topology change through each object's modifiers, and refuses it if the result would be wrong."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ..errors import LadisError
from ..scene import arrays, dependencies, ids, modifiers
from ..scene.arrays import Array
from ..scene.edit_target import get_depsgraph
from ..scene.transaction import Transaction
from ..tasks import Task
from .exported_object import ExportedObject
from .local_displacement import LocalDisplacement
from .mesh_export import MeshExport
from .modifier_compensation import RESIDUAL_TOLERANCE, apply_temporary_deformation
from .polygon_patches import EMPTY_PATCH, TrianglePatch, create_polygon_patch
from .surfaces import SAMPLE_COUNT, get_triangles, is_on_surface
from .topology_preview import build_patched_mesh

# Distances, relative to the target's size.
SURFACE_TOLERANCE = 0.01  # between an evaluated surface and the engine's result
CONTACT_TOLERANCE = SURFACE_TOLERANCE / 3  # the height above a subdivision cage at which a new vertex touches it
JOINT_GAP_TOLERANCE = 0.02  # between such a vertex and the subdivided surface

LENGTH_TOLERANCE = 0.1  # between the deformation of a subdivided surface and that of its cage, relative to the latter


def validate_patch(
    export: MeshExport, patch: TrianglePatch, local_displacement: LocalDisplacement, transaction: Transaction
) -> Task[None]:
    """Raises `LadisError` if `patch` invalidates a modifier, or evaluates wrongly on a part without dependencies."""
    _require_valid_bindings(export, patch)
    _require_valid_hooks(export, patch)
    uids = [part.uid for part in export.parts if part.uid not in export.dependent_uids]
    yield from validate_patched_objects(export, uids, patch, local_displacement, transaction)


def validate_patched_objects(
    export: MeshExport,
    uids: list[int],
    patch: TrianglePatch,
    local_displacement: LocalDisplacement,
    transaction: Transaction,
) -> Task[None]:
    """Raises `LadisError` unless `patch` evaluates as the engine built it on each part among the objects `uids`."""
    for part in (export.objects[uid] for uid in uids if export.objects[uid].evaluated_rows):
        if part.base_corner_indices is not None and patch.is_modifying(part):
            yield from _require_same_surface(export, part, patch, local_displacement, transaction)
        if not patch.is_copy.all() and part.list_modifiers("SUBSURF"):
            yield from _require_contact(export, part, patch, local_displacement, transaction)


def require_exact_lengths(export: MeshExport, local_displacement: LocalDisplacement) -> Task[None]:
    """Refuses a stated length that was measured on a subdivision cage, if the subdivided surface would not reach it.

    Args:
        export: An export for a topology change, which contains the cages.
        local_displacement: The last step.
    """
    for part in export.parts:
        subdivisions = part.list_modifiers("SUBSURF")
        if part.is_removed or not subdivisions:
            continue
        cage_displacements = local_displacement.mesh_displacements[part.mesh_uid]
        original_positions = _evaluate_positions(export, part, np.zeros_like(cage_displacements))
        edited_positions = _evaluate_positions(export, part, cage_displacements)
        if len(original_positions) == len(edited_positions):
            axes = part.to_target[:3, :3].T
            expected = np.ptp(cage_displacements @ axes, axis=0)
            actual = np.ptp((edited_positions - original_positions) @ axes, axis=0)
            if (expected - actual > np.maximum(LENGTH_TOLERANCE * expected, RESIDUAL_TOLERANCE * export.size)).any():
                raise LadisError(
                    f'The {subdivisions[0].name} modifier of "{part.name}" would reduce the stated length. '
                    "Add or remove parts in one edit, and state the length in another."
                )
        yield None


def _require_valid_bindings(export: MeshExport, patch: TrianglePatch) -> None:
    """Refuses a `patch` that changes the topology of a mesh that a deform modifier is bound to."""
    for obj, modifier in dependencies.find_bound_objects(list(bpy.data.objects)).items():
        exported = export.objects.get(obj.session_uid)
        owner = export.objects.get(modifier.id_data.session_uid)
        if exported and patch.is_modifying(exported) and not (owner and owner.is_removed):
            raise LadisError(
                f'This edit changes the faces of "{obj.name}", which invalidates the binding of the {modifier.name} '
                f'modifier of "{modifier.id_data.name}". Apply the modifier first.'
            )


def _require_valid_hooks(export: MeshExport, patch: TrianglePatch) -> None:
    """Refuses a `patch` that renumbers the vertices that a Hook modifier stores by index."""
    for part in export.parts:
        retained_mask = patch.kept[part.triangle_rows]
        if not part.evaluated_rows or part.is_removed or retained_mask.all():
            continue
        for hook in part.list_modifiers("HOOK"):
            faces = export.load_faces(part) - part.evaluated_rows.start
            removed_vertices = np.setdiff1d(faces, faces[retained_mask])
            if len(removed_vertices) and removed_vertices.min() <= max(hook.vertex_indices, default=-1):
                raise _create_modifier_error(part, [hook], "stores vertex indices that this edit changes")


def _require_same_surface(
    export: MeshExport,
    part: ExportedObject,
    patch: TrianglePatch,
    local_displacement: LocalDisplacement,
    transaction: Transaction,
) -> Task[None]:
    """Refuses a `patch` whose surface the generative modifiers of `part` do not reproduce from the patched base."""
    translation = local_displacement.object_translations[part.uid]
    base_displacements = local_displacement.mesh_displacements[part.mesh_uid]
    retained_faces = export.load_faces(part)[patch.kept[part.triangle_rows]]
    expected = patch.vertices[np.concatenate([retained_faces, patch.faces[patch.get_new_face_mask(part)]])]
    polygon_patch = create_polygon_patch(export, part, patch, translation)
    mesh_uid, _ = yield from build_patched_mesh(export, part, polygon_patch, base_displacements, transaction)
    settings = local_displacement.settings.get(part.uid, {})
    with (
        export.use_export_modifiers(part.uid),
        modifiers.override_mesh_and_settings(ids.find_object(part.uid), ids.find_mesh(mesh_uid), settings),
    ):
        actual = get_triangles(part.get_evaluated_mesh(), part.to_target) + translation
    for triangles, surface in ((actual, expected), (expected, actual)):
        yield None
        if not is_on_surface(triangles, surface, SURFACE_TOLERANCE * export.size):
            generative_modifiers = modifiers.list_generative_modifiers(ids.find_object(part.uid))
            raise _create_modifier_error(part, generative_modifiers, "would not give the parts that this edit asks for")


def _require_contact(
    export: MeshExport,
    part: ExportedObject,
    patch: TrianglePatch,
    local_displacement: LocalDisplacement,
    transaction: Transaction,
) -> Task[None]:
    """Refuses a `patch` whose generated vertices touch the cage of `part`, but not its subdivided surface."""
    translation = local_displacement.object_translations[part.uid]
    base_displacements = local_displacement.mesh_displacements[part.mesh_uid]
    removed_polygons = create_polygon_patch(export, part, patch, translation).removed_polygons
    removal_patch = replace(EMPTY_PATCH, removed_polygons=removed_polygons)
    mesh_uid, _ = yield from build_patched_mesh(export, part, removal_patch, base_displacements, transaction)
    vertex_indices = np.unique(patch.faces[~patch.is_copy])
    vertex_indices = np.setdiff1d(vertex_indices[vertex_indices >= len(export.vertices)], patch.faces[patch.is_copy])
    points = patch.vertices[vertex_indices[:: 1 + len(vertex_indices) // SAMPLE_COUNT]] - translation
    max_gap = JOINT_GAP_TOLERANCE * export.size
    settings = local_displacement.settings.get(part.uid, {})
    with modifiers.override_mesh_and_settings(ids.find_object(part.uid), ids.find_mesh(mesh_uid), settings):
        with export.use_export_modifiers(part.uid):
            cage_distances = _compute_signed_distances(part, points)
        contact_mask = (cage_distances > -max_gap) & (cage_distances < CONTACT_TOLERANCE * export.size)
        gaps = _compute_signed_distances(part, points[contact_mask])
    if (gaps > max_gap).any():
        cause = "shrinks it so much that a new part would hang in the air"
        raise _create_modifier_error(part, part.list_modifiers("SUBSURF"), cause)


def _evaluate_positions(export: MeshExport, part: ExportedObject, base_displacements: Array) -> Array:
    """Returns the (k, 3) evaluated vertices of `part` for (n, 3) `base_displacements`, in object space."""
    with apply_temporary_deformation(export, part, base_displacements, {}):
        return arrays.read_positions(part.get_evaluated_mesh())


def _compute_signed_distances(part: ExportedObject, points: Array) -> Array:
    """Returns the (k,) distances of (k, 3) `points` from the evaluated mesh of `part`, in target space.

    A distance is negative inside the mesh, and infinite if the mesh has no faces.
    """
    distances = np.full(len(points), np.inf)
    if part.get_evaluated_mesh().polygons:
        tree: Any = BVHTree.FromObject(ids.find_object(part.uid), get_depsgraph())
        for index, point in enumerate(arrays.transform_points(np.linalg.inv(part.to_target), points)):
            nearest_point, normal, _, _ = tree.find_nearest(point)
            offset = point - nearest_point
            distances[index] = np.copysign(np.linalg.norm(part.to_target[:3, :3] @ offset), offset @ normal)
    return distances


def _create_modifier_error(part: ExportedObject, failing_modifiers: list[Any], cause: str) -> LadisError:
    names = " and ".join(modifier.name for modifier in failing_modifiers)
    return LadisError(f'The {names} modifier of "{part.name}" {cause}. Apply the modifier first.')
