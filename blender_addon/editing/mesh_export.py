"""Export of the evaluated meshes of an edit's target to the engine's exchange directory.

The engine returns one displacement for each exported vertex, followed by one for each probe. A probe is a point that
is not on the visible surface but must follow it, such as a vertex of a subdivision cage, an origin or a joint.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import bpy
import numpy as np

from ..errors import LadisError
from ..messages import (
    CORNER_UVS_FILE,
    FACE_LABELS_FILE,
    FACES_FILE,
    FOLLOWER_FILE,
    LOCK_WEIGHTS_FILE,
    PROBE_POINTS_FILE,
    TARGET_FACES_FILE,
    UV_SOURCE_FILE,
    VERTICES_FILE,
)
from ..options import AddonOptions
from ..scene import (
    arrays,
    dependencies,
    face_labels,
    face_selection,
    frame,
    history,
    ids,
    instances,
    modifiers,
    normals,
    object_settings,
    related_objects,
)
from ..scene.arrays import Array
from ..scene.edit_target import (
    DUPLICATE_ROLE,
    FOLLOWER_ROLE,
    MARKER_ROLE,
    PART_ROLE,
    TargetObjects,
    compute_bounding_box,
)
from ..scene.mesh_snapshot import MeshSnapshot, compute_topology_checksum
from ..tasks import Task, iterate_batch_slices
from .exported_object import ExportedObject
from .rigs import ArmatureProbes
from .sockets import SocketProbes

# Distances, relative to the target's size.
MAX_FOLLOWER_DISTANCE = 0.05  # from the target's bounds to the center of a follower that is deformed in place
VERTEX_TOLERANCE = 1e-6  # between a base vertex and the evaluated vertex whose row it shares
ORIGIN_TOLERANCE = 1e-3  # between the anchor's origin and an origin that is fixed with it

WEIGHT_BATCH_SIZE = 2000  # vertices between two pauses of the task


class MeshExport:
    """The engine's input for one target, and the data that maps the engine's results back to the scene.

    The constructor reads the transforms, and `export_meshes` the geometry. All keys are session UIDs.

    Attributes:
        target: The objects of the edit.
        options: The options of the edit.
        exchange_directory: Where the arrays are written.
        for_topology_change: Whether finishing modifiers are disabled, so that a patch can refer to base faces.
        world_to_target: (4, 4) matrix from world space to target space.
        bounds: (2, 3) bounding box of the parts, in target space.
        size: The longest side of `bounds`.
        objects: All objects except linked duplicates.
        parts: Those of `objects` whose evaluated meshes are exported.
        dependency_levels: See `dependencies.sort_dependents`.
        dependent_uids: The union of those levels.
        instancer_uids: The parts whose Geometry Nodes instances are realized for the export.
        cutter_bounds: (2, 3) bounding box of each Boolean cutter, in target space.
        armature_probes: The probes of each armature object.
        socket_probes: The probes of each empty that rotates with the surface.
        mesh_snapshots: The original state of each base mesh.
        surface_normals: (k, 3) original geometric normals of each mesh that has free custom normals.
        material_uids: The materials of all parts, with 0 for none. Only for a decoded result.
        face_materials: (f,) index into `material_uids` of each exported triangle. Only for a decoded result.
        uv_layer_name: The name of the rendered UV map, or "" if no part has one. Only for a decoded result.
        vertices: (n, 3) exported vertices, in target space.
    """

    def __init__(
        self, target: TargetObjects, options: AddonOptions, exchange_directory: Path, for_topology_change: bool = False
    ) -> None:
        self.target = target
        self.options = options
        self.exchange_directory = exchange_directory
        self.for_topology_change = for_topology_change
        bpy.context.view_layer.update()  # An edit may just have been reverted.
        self.world_to_target = frame.compute_world_to_target(target, options)
        self.bounds = frame.compute_bounds(target, self.world_to_target)
        self.size = float(np.ptp(self.bounds, axis=0).max())
        members = ids.find_objects(target.member_uids)
        self.objects = {obj.session_uid: self._create_exported_object(obj) for obj in members}
        self.parts = [self.objects[uid] for uid in target.get_uids_by_role(PART_ROLE)]
        self.dependency_levels = dependencies.sort_dependents(members)
        self.dependent_uids = {uid for level in self.dependency_levels for uid in level}
        self.instancer_uids = instances.find_instancers(target.find_objects_by_role(PART_ROLE))
        self.cutter_bounds = {
            obj.session_uid: compute_bounding_box(obj, self.world_to_target)
            for obj in dependencies.find_cutters(members)
            if target.roles.get(obj.session_uid) in (FOLLOWER_ROLE, MARKER_ROLE)
        }
        self.armature_probes: dict[int, ArmatureProbes] = {}
        self.socket_probes: dict[int, SocketProbes] = {}
        self.mesh_snapshots: dict[int, MeshSnapshot] = {}
        self.surface_normals: dict[int, Array] = {}
        self.material_uids: list[int] = []
        self.uv_layer_name = ""
        self.face_materials = np.zeros(0, np.int32)
        self.vertices = np.zeros((0, 3))
        self._selected_uids = set(face_selection.list_selected_uids(target, options.selection))
        # The engine then repeats texture strips and maps new faces into UV islands.
        self._has_fixed_textures = not options.extend_uvs and any(
            _has_image_texture(slot.material.node_tree)
            for obj in target.find_objects_by_role(PART_ROLE)
            for slot in obj.material_slots
            if slot.material
        )
        self._probe_points = [np.zeros((0, 3))]
        self._probe_count = 0

    def export_meshes(self) -> Task[None]:
        """Writes the surface and the probes to `exchange_directory`.

        Raises:
            LadisError: A vertex position is not finite, or no part has the vertex group `options.lock`.
        """
        lock = self.options.lock
        if lock and not any(lock in obj.vertex_groups for obj in self.target.find_objects_by_role(PART_ROLE)):
            raise LadisError(f'The model has no vertex group named "{lock}" to lock.')
        with self.use_export_modifiers(*self.target.get_uids_by_role(PART_ROLE)):
            yield None
            yield from self._export_surface()
            for uid in self.target.get_uids_by_role(PART_ROLE, FOLLOWER_ROLE):
                yield from self._export_base_mesh(self.objects[uid])
            yield from self._export_follower_faces()
            yield None
            self._add_origin_probes()
            yield None
            self._add_armature_probes()
            self._add_socket_probes()
            np.save(self.exchange_directory / PROBE_POINTS_FILE, np.concatenate(self._probe_points))

    @contextmanager
    def use_export_modifiers(self, *uids: int) -> Iterator[None]:
        """Temporarily gives the objects `uids` the modifier stacks with which they are exported."""
        with (
            modifiers.disable_finishing_modifiers(list(uids) if self.for_topology_change else []),
            instances.realize_instances([uid for uid in self.instancer_uids if uid in uids]),
        ):
            yield

    def list_points(self) -> Array:
        """Returns the (n + p, 3) exported vertices and probes, which are the rows of the displacements."""
        return np.concatenate([self.vertices, *self._probe_points])

    def get_source_mesh(self, exported: ExportedObject) -> Any:
        """Returns the base mesh of `exported`, or the original mesh if that was a copy that has been deleted."""
        return ids.find_mesh(exported.mesh_uid) or history.get_original_mesh(ids.find_object(exported.uid))

    def load_faces(self, part: ExportedObject) -> Array:
        """Returns the (t, 3) exported triangles of `part`, as indices into `vertices`."""
        return np.array(np.load(self.exchange_directory / FACES_FILE, mmap_mode="r")[part.triangle_rows])

    def group_objects_by_mesh(self) -> dict[int, list[ExportedObject]]:
        """Returns the objects that determine the deformation of each base mesh.

        Parts take precedence over followers, and objects that remain over those that the edit removes.
        """
        users_by_mesh = defaultdict(list)
        for exported in self.objects.values():
            if exported.mesh_uid:
                users_by_mesh[exported.mesh_uid].append(exported)
        groups = {}
        for mesh_uid, users in users_by_mesh.items():
            candidates = [user for user in users if user.evaluated_rows] or users
            groups[mesh_uid] = [user for user in candidates if not user.is_removed] or candidates
        return groups

    def _create_exported_object(self, obj: Any) -> ExportedObject:
        transform_source = obj
        # Levels of detail are often laid out in a row. Each is then deformed as if it were at its leader's position.
        if self.target.roles[obj.session_uid] == FOLLOWER_ROLE:
            center = compute_bounding_box(obj, self.world_to_target).mean(axis=0)
            if np.maximum(self.bounds[0] - center, center - self.bounds[1]).max() > MAX_FOLLOWER_DISTANCE * self.size:
                transform_source = related_objects.find_leader(obj, ids.find_objects(self.target.member_uids)) or obj
        to_target = self.world_to_target @ arrays.list_rows(transform_source.matrix_world)
        return ExportedObject(obj.session_uid, obj.name, to_target, obj.parent.session_uid if obj.parent else 0)

    def _export_surface(self) -> Task[None]:
        """Writes the concatenated evaluated meshes of all parts, and sets `vertices`."""
        blocks_by_file = defaultdict(list)
        vertex_count = triangle_count = 0
        for part in self.parts:
            part_arrays = yield from self._read_evaluated_mesh(part, vertex_count, triangle_count)
            for file_name, block in part_arrays.items():
                blocks_by_file[file_name].append(block)
            vertex_count += len(part_arrays[VERTICES_FILE])
            triangle_count += len(part_arrays[FACES_FILE])
        for file_name, blocks in blocks_by_file.items():
            yield None
            np.save(self.exchange_directory / file_name, np.concatenate(blocks))
        self.vertices = np.concatenate(blocks_by_file[VERTICES_FILE])

    def _read_evaluated_mesh(
        self, part: ExportedObject, vertex_offset: int, triangle_offset: int
    ) -> Task[dict[str, Array]]:
        """Returns the arrays of `part` by file name, and records the rows that they have at the given offsets."""
        positions = arrays.read_positions(part.get_evaluated_mesh())
        _require_finite_positions(positions, part.name)
        vertices = arrays.transform_points(part.to_target, positions)
        part.evaluated_rows = slice(vertex_offset, vertex_offset + len(vertices))
        yield None
        part.triangle_corners = arrays.read_triangle_corners(part.get_evaluated_mesh())[:, :: part.winding_sign]
        part.triangle_rows = slice(triangle_offset, triangle_offset + len(part.triangle_corners))
        yield None
        faces = arrays.read_corner_vertices(part.get_evaluated_mesh())[part.triangle_corners] + vertex_offset
        if ids.find_object(part.uid).modifiers:
            part.topology_checksum = compute_topology_checksum(part.get_evaluated_mesh())
        yield None
        if self.for_topology_change and modifiers.list_generative_modifiers(ids.find_object(part.uid)):
            part.base_corner_indices = modifiers.map_corners_to_base(ids.find_object(part.uid))
            yield None
        if self.options.is_decoded:
            self._append_materials(part)
            yield None
        lock_weights = yield from self._read_lock_weights(part, is_evaluated=True)
        part_arrays = {
            VERTICES_FILE: vertices,
            FACES_FILE: faces,
            LOCK_WEIGHTS_FILE: lock_weights,
            FACE_LABELS_FILE: face_labels.read_triangle_labels(part.get_evaluated_mesh()),
        }
        if self.options.is_decoded or self._has_fixed_textures:
            yield None
            part_arrays[CORNER_UVS_FILE] = self._read_corner_uvs(part)
        if self.options.selection:
            is_selected = part.uid in self._selected_uids
            part_arrays[TARGET_FACES_FILE] = (
                face_selection.read_selected_triangles(part.get_evaluated_mesh()) & is_selected
            )
        return part_arrays

    def _read_corner_uvs(self, part: ExportedObject) -> Array:
        """Returns the (t, 3, 2) rendered UVs of `part`, or zeros. The first part with UVs sets `uv_layer_name`."""
        if (layer := arrays.get_render_uv_layer(part.get_evaluated_mesh())) is None:
            return np.zeros((len(part.triangle_corners), 3, 2), np.float32)
        self.uv_layer_name = self.uv_layer_name or layer.name
        return np.nan_to_num(arrays.read_uvs(layer)).take(part.triangle_corners, axis=0)

    def _append_materials(self, part: ExportedObject) -> None:
        """Extends `material_uids` and `face_materials` by the materials of `part`."""
        mesh = part.get_evaluated_mesh()
        slot_uids = list_material_uids(ids.find_object(part.uid)) or [0]
        self.material_uids += [uid for uid in dict.fromkeys(slot_uids) if uid not in self.material_uids]
        slot_materials = np.array([self.material_uids.index(uid) for uid in slot_uids], np.int32)
        face_slots = arrays.read_face_values(mesh, "material_index").clip(0, len(slot_uids) - 1)
        triangle_materials = slot_materials[face_slots][arrays.read_triangle_faces(mesh)]
        self.face_materials = np.concatenate([self.face_materials, triangle_materials])

    def _read_lock_weights(self, exported: ExportedObject, is_evaluated: bool) -> Task[Array]:
        """Returns the (n,) weights of the vertex group `options.lock` on the evaluated mesh or on the base mesh."""

        def get_vertices() -> Any:
            return (exported.get_evaluated_mesh() if is_evaluated else ids.find_object(exported.uid).data).vertices

        weights = np.zeros(len(get_vertices()), np.float32)
        group_index = ids.find_object(exported.uid).vertex_groups.find(self.options.lock)
        if group_index < 0:
            return weights
        for rows in iterate_batch_slices(len(weights), WEIGHT_BATCH_SIZE):  # Blender has no bulk access to weights.
            vertices = get_vertices()
            for index in range(rows.start, rows.stop):
                elements = vertices[index].groups
                weights[index] = sum(element.weight for element in elements if element.group == group_index)
            yield None
        return weights

    def _export_base_mesh(self, exported: ExportedObject) -> Task[None]:
        """Takes a snapshot of the base mesh of `exported`, and assigns rows to its vertices."""
        mesh_uid = exported.mesh_uid = ids.find_object(exported.uid).data.session_uid
        if mesh_uid not in self.mesh_snapshots:
            self.mesh_snapshots[mesh_uid] = MeshSnapshot.from_mesh(ids.find_mesh(mesh_uid), self.options.extend_uvs)
            yield None
            if self.mesh_snapshots[mesh_uid].normals is not None:
                self.surface_normals[mesh_uid] = yield from normals.compute_surface_normals(mesh_uid)
        snapshot = self.mesh_snapshots[mesh_uid]
        _require_finite_positions(snapshot.positions, exported.name)
        pose = yield from modifiers.compute_posed_positions(exported.uid, snapshot)
        exported.posed_positions, exported.inverse_pose_matrices = pose
        exported.dimension_settings = object_settings.get_dimension_settings(ids.find_object(exported.uid))
        yield None
        self._assign_base_rows(exported)
        yield None
        exported.mirror_planes = modifiers.find_mirror_planes(ids.find_object(exported.uid), snapshot.positions)
        if self.options.lock:
            lock_weights = yield from self._read_lock_weights(exported, is_evaluated=False)
            exported.unlocked_weights = 1 - lock_weights[:, None]
        if self.options.extend_uvs and arrays.get_render_uv_layer(ids.find_mesh(mesh_uid)):
            yield from self._export_uvs(exported)

    def _assign_base_rows(self, exported: ExportedObject) -> None:
        """Reuses the evaluated rows if the base vertices are a prefix of the evaluated ones, or else adds probes."""
        positions = arrays.transform_points(exported.to_target, exported.posed_positions)
        rows = exported.evaluated_rows
        evaluated_positions = self.vertices[rows or slice(0)]
        is_prefix = (
            len(evaluated_positions) >= len(positions)
            and np.abs(evaluated_positions[: len(positions)] - positions).max() < VERTEX_TOLERANCE * self.size
        )
        exported.is_modified = bool(rows) and not (is_prefix and len(evaluated_positions) == len(positions))
        if rows and is_prefix:
            exported.base_rows = slice(rows.start, rows.start + len(positions))
        else:
            exported.base_rows = self._add_probes(positions)

    def _export_follower_faces(self) -> Task[None]:
        """Writes the base triangles of the levels of detail and the hulls, which a topology change also applies to."""
        part_triangle_count = triangle_count = self.parts[-1].triangle_rows.stop
        follower_count = 0
        for uid in self.target.get_uids_by_role(FOLLOWER_ROLE):
            yield None
            obj, follower = ids.find_object(uid), self.objects[uid]
            is_hull = obj.name.upper().startswith(related_objects.HULL_PREFIXES)
            has_plain_faces = len(obj.data.polygons) > 3 and not modifiers.list_generative_modifiers(obj)
            if not (has_plain_faces and (is_hull or related_objects.is_detail_level(obj))):
                continue
            follower.follows_patches = True
            follower.triangle_corners = arrays.read_triangle_corners(obj.data)[:, :: follower.winding_sign]
            follower.triangle_rows = slice(triangle_count, triangle_count + len(follower.triangle_corners))
            triangle_count = follower.triangle_rows.stop
            leader = related_objects.find_leader(obj, self.target.find_objects_by_role(PART_ROLE))
            rows = self.objects[leader.session_uid].triangle_rows if leader else slice(0, part_triangle_count)
            faces = arrays.read_corner_vertices(obj.data)[follower.triangle_corners] + follower.base_rows.start
            path = self.exchange_directory / FOLLOWER_FILE.format(follower_count)
            np.savez(path, faces=faces, is_hull=is_hull, leader_range=(rows.start, rows.stop))
            follower_count += 1

    def _export_uvs(self, exported: ExportedObject) -> Task[None]:
        triangles = arrays.read_triangle_corners(ids.find_mesh(exported.mesh_uid))
        yield None
        mesh = ids.find_mesh(exported.mesh_uid)
        named_arrays = {
            "rows": arrays.read_corner_vertices(mesh) + exported.base_rows.start,
            "uvs": arrays.read_uvs(arrays.get_render_uv_layer(mesh)),
            "triangles": triangles,
        }
        # Equivalent to `np.savez`, with a pause before each array.
        with ZipFile(self.exchange_directory / UV_SOURCE_FILE.format(exported.mesh_uid), "w") as archive:
            for name, values in named_arrays.items():
                yield None
                with archive.open(f"{name}.npy", "w") as file:
                    np.save(file, values)

    def _add_origin_probes(self) -> None:
        """Determines which objects may be translated, and adds a probe for each origin that follows the surface."""
        objects = ids.find_objects(self.objects)
        modifier_targets = {
            getattr(modifier, name)
            for obj in objects
            for modifier, name in related_objects.list_modifier_targets(obj)
            if modifier.type not in ("BOOLEAN", "SHRINKWRAP")  # These read their targets in world space.
        }
        # Bind data and rest positions are relative to the origin, so it must not move.
        fixed_objects = {*dependencies.find_bound_objects(objects), *(obj for obj in objects if obj.type == "ARMATURE")}
        deformed_objects = self.target.find_objects_by_role(PART_ROLE, FOLLOWER_ROLE, DUPLICATE_ROLE)
        duplicated_meshes = {obj.data for obj in related_objects.find_linked_duplicates(objects)}
        duplicated_meshes &= {obj.data for obj in deformed_objects}
        user_counts = Counter(exported.mesh_uid for exported in self.objects.values() if exported.mesh_uid)
        parents = {obj.parent for obj in objects}
        for obj in objects:
            exported = self.objects[obj.session_uid]
            exported.is_movable = obj.is_editable and not (
                obj in modifier_targets
                or obj in fixed_objects
                or exported.inverse_pose_matrices is not None
                or obj.data in duplicated_meshes
                or self.options.shape_key
            )
            if exported.is_movable and self._is_origin_on_surface(obj, is_parent=obj in parents):
                points = self.cutter_bounds.get(exported.uid, exported.to_target[None, :3, 3])
                exported.origin_row = self._add_probes(points.mean(axis=0, keepdims=True)).start
            exported.has_computed_transform = dependencies.has_computed_transform(obj)
            exported.has_origin_target = bool(
                exported.origin_row is not None
                or (exported.is_movable and (user_counts[exported.mesh_uid] > 1 or exported.mirror_planes))
                or (obj in fixed_objects and obj.is_editable)
            )

    def _is_origin_on_surface(self, obj: Any, is_parent: bool) -> bool:
        """Returns whether the origin of `obj` marks a point of the shape: a socket, a cutter or a part's pivot."""
        exported = self.objects[obj.session_uid]
        is_child = exported.parent_uid in self.objects
        if self.target.roles[exported.uid] == MARKER_ROLE:
            is_socket = obj.type == "EMPTY" and (is_child or not is_parent)
            return is_socket or exported.uid in self.cutter_bounds or obj.parent_type.startswith("VERTEX")
        if not (exported.evaluated_rows and is_child):
            return False
        corners = np.array(obj.bound_box)
        is_inside_mesh = (corners.min(axis=0) <= 0).all() and (corners.max(axis=0) >= 0).all()
        is_at_anchor = np.abs(exported.to_target[:3, 3]).max() <= ORIGIN_TOLERANCE * self.size
        is_constrained = bool(exported.mirror_planes) or exported.unlocked_weights is not None
        return bool(is_inside_mesh and not (is_at_anchor or is_constrained))

    def _add_socket_probes(self) -> None:
        """Adds probes for each empty that follows the surface and whose rotation no other object inherits."""
        objects = ids.find_objects(self.objects)
        referenced_objects = {
            getattr(*pointer) for obj in objects for pointer in dependencies.list_object_pointers(obj)
        }
        referenced_objects |= {obj.parent for obj in objects}
        for obj in objects:
            exported = self.objects[obj.session_uid]
            is_socket = obj.type == "EMPTY" and exported.origin_row is not None and obj not in referenced_objects
            if is_socket and not exported.has_computed_transform and obj.rotation_mode != "AXIS_ANGLE":
                self.socket_probes[exported.uid] = SocketProbes(obj, exported.to_target, self.size, self._add_probes)

    def _add_armature_probes(self) -> None:
        """Adds probes for the joints of each armature. An edit into a shape key leaves the rest pose unchanged."""
        for obj in self.target.find_objects_by_role(MARKER_ROLE):
            if obj.type == "ARMATURE" and obj.pose and obj.pose.bones and not self.options.shape_key:
                to_target = self.objects[obj.session_uid].to_target
                probes = ArmatureProbes(obj, self.target, to_target, self.bounds, self._add_probes)
                self.armature_probes[obj.session_uid] = probes

    def _add_probes(self, points: Array) -> slice:
        """Registers (k, 3) `points` in target space as probes, and returns their rows."""
        start = len(self.vertices) + self._probe_count
        self._probe_count += len(points)
        self._probe_points.append(points)
        return slice(start, start + len(points))


def list_material_uids(obj: Any) -> list[int]:
    """Returns the session UID of the material in each slot of `obj`, with 0 for an empty slot."""
    return [slot.material.session_uid if slot.material else 0 for slot in obj.material_slots]


def _has_image_texture(node_tree: Any) -> bool:
    """Returns whether the shader `node_tree`, which may be None, or a group in it has an Image Texture node."""
    return bool(node_tree) and any(
        node.type == "TEX_IMAGE" or (node.type == "GROUP" and _has_image_texture(node.node_tree))
        for node in node_tree.nodes
    )


def _require_finite_positions(positions: Array, object_name: str) -> None:
    if not np.isfinite(positions).all():
        raise LadisError(f'"{object_name}" has vertices whose positions are not numbers. Delete those vertices.')
