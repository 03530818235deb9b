"""A parsed prompt on the scene of one category, with the members and the solvers of its member clauses."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.editing.members.face_selection import grow_selection
from ladis_core.editing.members.member_selection import PartDetector, select_members
from ladis_core.editing.members.member_solver import MemberSolver
from ladis_core.editing.members.one_sided_locks import restrict_to_unlocked_side
from ladis_core.editing.members.one_sided_solver import OneSidedSolver
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.scale_resolution import create_unit_scale
from ladis_core.editing.scene import Scene
from ladis_core.editing.scene_solvers import create_solvers, select_reshaping_clauses
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.editing.subdivision import mark_bent_edges, subdivide_edges
from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.notes.clauses import Note, is_optional
from ladis_core.measurement.unit_scale import UnitScale

Target = tuple[MemberClause, list[IntArray]]  # a clause, and the faces of each of its members within one object


@dataclass(frozen=True, eq=False)
class EditRequest:
    """A parsed prompt on a scene. Its members and solvers are computed on first access."""

    models: ModelBundle
    scene: Scene
    parsed: Note
    options: EditOptions
    lock_weights: FloatArray  # (vertex_count,) weights
    target_faces: BoolArray | None
    detect_part: PartDetector
    label: str = ""  # the prefix of each sentence of the interpretation, such as "table: "

    def restrict_to_unlocked_sides(self) -> "EditRequest":
        """Return this request with a member clause for each part clause that a lock or a hold blocks on one side."""
        has_hold = any(clause.action == "keep" for clause in self.parsed.member_clauses)
        parsed = restrict_to_unlocked_side(
            self.parsed, self.scene, self.compute_lock_weights() if has_hold else self.lock_weights
        )
        return self if parsed == self.parsed else replace(self, parsed=parsed)

    @cached_property
    def unit_scales(self) -> list[UnitScale]:
        """For each object, the conversion between its canonical lengths and real ones."""
        clauses = [clause.proxy_clause for clause in self.parsed.member_clauses if clause.proxy_clause]
        return [create_unit_scale(scene_object, self.options.scale, clauses) for scene_object in self.scene.objects]

    @cached_property
    def targets(self) -> list[list[Target]]:
        """For each object, the clauses that refer to it. A name applies to all objects, and a selection to its own."""
        targets: list[list[Target]] = [[] for _ in self.scene.objects]
        for scene_object, object_targets in zip(self.scene.objects, targets, strict=True):
            for clause in self.parsed.member_clauses:
                if clause.selector.noun:
                    members = select_members(scene_object.context, clause.selector, self.detect_part)
                    if not members and clause.action != "part" and not is_optional(clause):
                        raise LadisError(
                            f'"{clause.text}" finds no {clause.selector.format_phrase()} on this '
                            f"{self.models.category.noun}. If there is one, select its faces (target_faces)."
                        )
                    object_targets.append((clause, members))
                elif self.target_faces is not None and (mask := self.target_faces[scene_object.face_indices]).any():
                    members = grow_selection(scene_object.context.members, mask)
                    if members:
                        object_targets.append((clause, members))
        return targets

    def compute_lock_weights(self, includes_parts: bool = False) -> FloatArray:
        """Return (vertex_count,) `lock_weights`, plus the held members and optionally the held parts."""
        lock_weights, faces = self.lock_weights.copy(), self.scene.document.surface.faces
        kept_parts = [
            f"all {clause.part}" for clause in self.parsed.part_clauses if clause.is_hold and not clause.attribute
        ]
        for scene_object, targets in zip(self.scene.objects, self.targets, strict=True):
            is_kept = np.zeros(len(scene_object.face_indices), bool)
            if includes_parts and kept_parts:
                partition = scene_object.context.members
                is_kept = self.models.category.compute_slot_mask(partition.member_slots, *kept_parts)
                is_kept = is_kept[partition.face_members]
            # "Thicker stretchers, but keep the legs" keeps the rest of their part.
            for clause, members in sorted(targets, key=lambda target: target[0].action == "keep"):
                is_kept[np.concatenate([np.zeros(0, int), *members])] = clause.action == "keep"
            lock_weights[faces[scene_object.face_indices[is_kept]]] = 1
        return lock_weights

    @cached_property
    def solvers(self) -> list[list[MemberSolver | OneSidedSolver]]:
        """For each object, a solver for each clause that deforms it. Copies of one shape share theirs."""
        lock_weights, solvers, solvers_by_key = self.compute_lock_weights(includes_parts=True), [], {}
        for scene_object, unit_scale, targets in zip(self.scene.objects, self.unit_scales, self.targets, strict=True):
            selection = None if self.target_faces is None else self.target_faces[scene_object.face_indices].tobytes()
            key = scene_object.context, lock_weights[scene_object.vertex_indices].tobytes(), selection
            if key not in solvers_by_key:
                weights = lock_weights[scene_object.vertex_indices]
                candidates = (
                    self._create_solver(scene_object.context, target, unit_scale, weights) for target in targets
                )
                solvers_by_key[key] = list(filter(None, candidates))
            solvers.append(solvers_by_key[key])
        return solvers

    def _create_solver(
        self, context: ShapeContext, target: Target, unit_scale: UnitScale, lock_weights: FloatArray
    ) -> MemberSolver | OneSidedSolver | None:
        """Return the solver of one clause, or None if it deforms nothing, or is optional and does not apply."""
        clause, members = target
        if clause.action == "part":
            return OneSidedSolver(self.models, context, clause, members, unit_scale, self.options, lock_weights)
        if not clause.proxy_clause or not members:
            return None
        with suppress(LadisError) if is_optional(clause) else nullcontext():
            solver = MemberSolver(context, clause, members, unit_scale, self.options.strength, lock_weights)
            if is_optional(clause):
                solver.validate_result(may_subdivide=False)
            return solver
        return None

    def sum_member_displacements(self) -> list[FloatArray | float]:
        """Return for each object the (n, 3) canonical displacements of its member clauses, or 0 if it has none."""
        if not self.parsed.member_clauses:
            return []
        return [sum(solver.displacements for solver in solvers) for solvers in self.solvers]

    def count_cuts(self, segments: FloatArray, normals: FloatArray) -> IntArray:
        """Return how often to cut each of (k, 2, 3) `segments`, which lie on faces with (k, 3) unit `normals`."""
        counts, owners = np.zeros(len(segments), int), self.scene.find_object_indices(segments[:, 0])
        for index, (scene_object, solvers) in enumerate(zip(self.scene.objects, self.solvers, strict=True)):
            is_included = owners == index
            local_segments, local_normals = (
                scene_object.pose.to_canonical_points(segments[is_included]),
                normals[is_included] @ scene_object.pose.axes.T,
            )
            for solver in solvers:
                counts[is_included] = np.maximum(counts[is_included], solver.count_cuts(local_segments, local_normals))
        return counts

    def subdivide_scene(self) -> tuple[Scene, FloatArray, IntArray]:
        """Add the edge loops that the clauses need, and return the result of `subdivide_edges`."""
        clauses = select_reshaping_clauses(self.scene, self.parsed.part_clauses)
        part_solvers = (
            create_solvers(self.models, self.scene, clauses, self.options, self.lock_weights) if clauses else []
        )

        def mark_edges(object_index: int, triangles: FloatArray) -> BoolArray:
            marks = [solver.mark_edges(triangles) for solver in self.solvers[object_index]]
            marks += [mark_bent_edges(part_solvers[object_index], triangles)] if part_solvers else []
            return np.any([np.zeros((len(triangles), 3), bool), *marks], axis=0)

        return subdivide_edges(self.models, self.scene, mark_edges, self.lock_weights)


def add_edge_loops(requests: list[EditRequest]) -> list[EditRequest]:
    """Return `requests`, which share one document, on a document with the edge loops that each of them needs."""
    requests = list(requests)
    for index, subdivided_request in enumerate(requests):
        subdivided_scene, lock_weights, parents = subdivided_request.subdivide_scene()
        if subdivided_scene is subdivided_request.scene:
            continue
        for other_index, request in enumerate(requests):
            scene = subdivided_scene
            if other_index != index:
                scene = request.scene.transfer_to_document(request.models, scene.document, parents)
            target_faces = None if request.target_faces is None else request.target_faces[parents]
            requests[other_index] = replace(request, scene=scene, lock_weights=lock_weights, target_faces=target_faces)
    return requests
