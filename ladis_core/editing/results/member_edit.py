"""The steps and the report of an edit of single members, on top of any edit of whole parts in the same prompt."""

from dataclasses import replace
from itertools import chain

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.editing.members.member_solver import MemberSolver
from ladis_core.editing.requests.edit_request import EditRequest
from ladis_core.editing.results.edit_result import Edit, merge_object_reports
from ladis_core.editing.results.step import Step
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.language.members.member_interpretation import format_parsed_prompt

MAX_COMPENSATION_COUNT = 3


def create_member_edit(request: EditRequest, part_edit: Edit | None, may_subdivide: bool) -> Edit:
    """Solve and validate the member clauses of `request`.

    Args:
        request: The clauses and their members.
        part_edit: The result of the prompt's other clauses and of its removals, on `request.scene`.
        may_subdivide: A refusal may suggest adding edge loops.

    Raises:
        LadisError: A clause cannot be carried out, or its result would be broken.
    """
    part_steps = part_edit.steps if part_edit else [None] * request.options.steps
    for pass_index in range(MAX_COMPENSATION_COUNT + 1):
        for solver in chain.from_iterable(request.solvers):
            solver.validate_result(may_subdivide)
        field = _DisplacementField(request)
        last_step = MemberStep(request.options.steps - 1, field, part_steps[-1])
        if not _compensate_targets(request, last_step, is_final=pass_index == MAX_COMPENSATION_COUNT):
            break
    steps = [MemberStep(index, field, part_step) for index, part_step in enumerate(part_steps)]
    for joint in request.scene.floor_joints:
        joint.validate_feet(request.scene.document.surface.vertices, steps[-1].vertices)
    interpretation = format_parsed_prompt(request.models.category, request.parsed, request.models.prompt_parser)
    return Edit(request.scene, request.options, steps, lambda: _format_report(request, part_edit), interpretation)


def _compensate_targets(request: EditRequest, last_step: Step, is_final: bool) -> bool:
    """Adjust the members' target values to the other clauses, and return whether any needed it."""
    solver_pairs = {
        solver: scene_object
        for scene_object, solvers in zip(request.scene.objects, request.solvers, strict=True)
        for solver in solvers
        if isinstance(solver, MemberSolver) and solver.has_target_value
    }
    vertices = last_step.vertices if solver_pairs else np.zeros((0, 3))
    results = [
        solver.compensate_targets(
            scene_object.pose.to_canonical_points(vertices[scene_object.vertex_indices]), is_final
        )
        for solver, scene_object in solver_pairs.items()
    ]
    return any(results)


def _format_report(request: EditRequest, part_edit: Edit | None) -> list[str]:
    reports = []
    for solvers, unit_scale in zip(request.solvers, request.unit_scales, strict=True):
        reports.append([line for solver in solvers for line in solver.format_report()])
        if lift := sum(solver.lift for solver in solvers):
            verb = "raised" if lift > 0 else "lowered"
            reports[-1].append(f"everything {verb} by {unit_scale.format_lengths(abs(lift))} to stay on the floor")
    lines = merge_object_reports(request.scene.category, reports) + (part_edit.changes if part_edit else [])
    if any({"left", "right"} & set(line.replace("(", " ").split()) for line in lines) or any(
        clause.direction in ("left", "right") for clause in request.parsed.member_clauses
    ):
        lines.append(f"left and right are the {request.models.category.member_vocabulary.viewpoint}'s")
    return lines + [note for note in request.unit_scales[0].format_unit_notes() if note not in lines]


class _DisplacementField:
    """The sum of the member clauses' displacements, in the caller's frame."""

    def __init__(self, request: EditRequest) -> None:
        self.request, self.scene = request, request.scene
        self.displacements = np.zeros((len(self.scene.document.surface.vertices), 3))
        self.lifts = np.zeros((len(self.scene.objects) + 1, 3))  # The last row is for points that no object owns.
        self.vertex_owners = np.full(len(self.displacements), -1)
        for index, (scene_object, solvers) in enumerate(zip(self.scene.objects, request.solvers, strict=True)):
            if solvers:
                displacements = np.sum([solver.displacements for solver in solvers], axis=0)
                self.displacements[scene_object.vertex_indices] = scene_object.pose.to_world_vectors(displacements)
                self.lifts[index] = scene_object.pose.to_world_vectors(
                    np.array([0, 0, sum(solver.lift for solver in solvers)])
                )
                self.vertex_owners[scene_object.vertex_indices] = index
            for solver in solvers if len(solvers) > 1 else ():
                if defect := solver.find_combined_defect(displacements):
                    raise LadisError(
                        f'"{solver.clause.text}" and the other requests together would {defect}. Ask for less.'
                    )

    def interpolate_displacements(self, points: FloatArray, owners: IntArray) -> FloatArray:
        """Return (k, 3) the displacement of the surface point that is closest to each of (k, 3) `points`."""
        displacements = np.zeros_like(points)
        for index, scene_object in enumerate(self.scene.objects):
            if self.request.solvers[index] and (is_included := owners == index).any():
                cloud, vertices = scene_object.context.members.cloud, scene_object.context.encoding.vertices
                samples = cloud.project_points(vertices, scene_object.pose.to_canonical_points(points[is_included]))
                displacements[is_included] = samples.interpolate_values(self.displacements[scene_object.vertex_indices])
        return displacements


class MemberStep(Step):
    """Step i of n has (i + 1) / n of the members' displacement, which is also its score."""

    def __init__(self, index: int, field: _DisplacementField, part_step: Step | None) -> None:
        super().__init__(index, field.scene, field.request.options)
        self._field, self._part_step = field, part_step
        self._progress = (index + 1) / self._options.steps

    @property
    def score(self) -> float:
        """The progress, averaged with the joint space's score for any clauses about whole parts."""
        if self._part_step and not any(self._field.request.solvers):
            return self._part_step.score
        return (self._progress + self._part_step.score) / 2 if self._part_step else self._progress

    @property
    def latent(self) -> Tensor:
        """The latent of the whole parts, which has no coordinates for a single member."""
        return self._part_step.latent if self._part_step else self._scene.objects[0].context.encoding.latent

    @property
    def moves_members(self) -> bool:
        """Always True."""
        return True

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the positions of the source's vertices."""
        source, displacements = self._source.surface.vertices, self._progress * self._field.displacements
        vertices = np.array(self._part_step.vertices if self._part_step else source, float)
        if self._part_step and len(moved := np.flatnonzero(displacements.any(axis=1))):
            # A stretcher that slides up a leg follows that leg's splay.
            ends = self._part_step.move(np.concatenate([source[moved] + displacements[moved], source[moved]]))
            displacements[moved] = np.subtract(*np.split(ends, 2))
        vertices += displacements + self._progress * self._field.lifts[self._field.vertex_owners]
        return self._move_floor_and_followers(vertices)

    @property
    def graft(self) -> Graft | None:
        """The change of topology, if the prompt also adds or removes something."""
        if not self._part_step or (graft := self._part_step.graft) is None:
            return None
        added = graft.vertices[len(self._field.displacements) :]
        owners = self._scene.find_object_indices(added)
        offsets = self._field.interpolate_displacements(added, owners) + self._field.lifts[owners]
        return replace(graft, vertices=np.concatenate([self.vertices, added + self._progress * offsets]))

    def move(self, points: FloatArray) -> FloatArray:
        """Return where any (k, 3) `points` on or near the surface go."""
        points = np.array(points, float)
        owners = self._scene.find_object_indices(points)
        points += self._progress * self._field.interpolate_displacements(points, owners)
        points = self._part_step.move(points) if self._part_step else points
        return points + self._progress * self._field.lifts[owners]
