"""Scale each object of a scene uniformly, about the point of the floor under its center."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.editing.options import EditOptions
from ladis_core.editing.requests.edit_request import EditRequest
from ladis_core.editing.results.edit_result import Edit, merge_object_reports
from ladis_core.editing.results.step import Step
from ladis_core.editing.scale_resolution import create_unit_scale
from ladis_core.editing.scene import Scene, SceneObject
from ladis_core.editing.targets.edit_targets import create_edit_target
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.pose import Pose
from ladis_core.language.notes.clauses import Scaling

FACTOR_TOLERANCE = 1e-4


def create_scaled_edit(request: EditRequest, scaling: Scaling, run_request: Callable[[EditRequest], Edit]) -> Edit:
    """Carry out the other clauses of `request` with `run_request`, and scale their result.

    They are solved in the units of the scaled object, so that their figures hold at the end.

    Raises:
        LadisError: If something is locked or held, the goal is true already, or the other clauses are refused.
    """
    scene, options, parsed = request.scene, request.options, request.parsed
    if request.lock_weights.any() or any(clause.action == "keep" for clause in parsed.member_clauses):
        raise LadisError(f'"{scaling.text}" scales everything, so no region can be locked or kept.')
    factors, reports = zip(*(_solve_factor(item, scaling, options) for item in scene.objects), strict=True)
    other_edit = None
    if parsed.part_clauses or parsed.member_clauses:
        if np.ptp(factors) > FACTOR_TOLERANCE:
            raise LadisError(f'"{scaling.text}" scales these objects by different factors. Ask for it by itself.')
        meters_per_unit = options.scale.metres_per_unit
        scale = options.scale._replace(metres_per_unit=meters_per_unit and meters_per_unit * factors[0])
        other_edit = run_request(replace(request, options=replace(options, scale=scale)))
    elif np.allclose(factors, 1, rtol=0, atol=FACTOR_TOLERANCE):
        raise LadisError(f'"{scaling.text}" is true of this {scene.category.noun} already.')
    other_steps = other_edit.steps if other_edit else [None] * options.steps
    steps = [ScaledStep(index, scene, options, factors, step) for index, step in enumerate(other_steps)]

    def build_report() -> list[str]:
        lines = merge_object_reports(scene.category, reports) + (other_edit.changes if other_edit else [])
        return list(reversed(dict.fromkeys(reversed(lines))))  # A note on the unit stays last.

    return Edit(scene, options, steps, build_report, [scaling.sentence])


def _solve_factor(scene_object: SceneObject, scaling: Scaling, options: EditOptions) -> tuple[float, list[str]]:
    """Return the factor of one object, and its lines of the report."""
    dimensions, category = scene_object.context.dimensions, scene_object.context.encoding.category
    strength = options.strength * scaling.strength
    names, factor, clause = [category.dimension_roles.overall_height], scaling.factor**strength, scaling.clause
    unit_scale = create_unit_scale(scene_object, options.scale, [clause] if clause else [])
    if clause:
        if clause.attribute not in dimensions:
            requirement = category.dimensions[clause.attribute].requirement
            raise LadisError(f'"{scaling.text}" needs {requirement}, and this {category.noun} shows none.')
        target = create_edit_target(clause, dimensions, unit_scale, strength)
        assert target.dimension and target.target_value
        names.insert(0, target.dimension)
        factor = target.target_value / dimensions[target.dimension] if target.measure_residual(dimensions) else 1.0
    lines = [unit_scale.format_dimension(name, dimensions[name], factor * dimensions[name]) for name in names]
    return factor, [f"scaled to {100 * factor:.4g}%", *dict.fromkeys(lines), *unit_scale.format_unit_notes()]


class ScaledStep(Step):
    """Step i of n scales object k by `factors[k] ** ((i + 1) / n)`, after the same step of any other clauses."""

    def __init__(
        self, index: int, scene: Scene, options: EditOptions, factors: Sequence[float], other_step: Step | None
    ) -> None:
        super().__init__(index, scene, options)
        self.other_step = other_step
        self._progress = (index + 1) / options.steps
        self._factors = np.array(factors) ** self._progress

    @property
    def score(self) -> float:
        """The progress, or the score of the other clauses."""
        return self.other_step.score if self.other_step else self._progress

    @property
    def latent(self) -> Tensor:
        """The latent of the first object, which does not depend on its size."""
        return self.other_step.latent if self.other_step else self._scene.objects[0].context.encoding.latent

    @property
    def moves_members(self) -> bool:
        """Whether the other clauses do."""
        return bool(self.other_step and self.other_step.moves_members)

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the positions of the source's vertices."""
        vertices = self.other_step.vertices if self.other_step else self._source.surface.vertices
        vertices = self._scale_points(vertices, self._scene.vertex_object_indices)
        return self._move_floor_and_followers(vertices)

    @property
    def graft(self) -> Graft | None:
        """The change of topology, if the prompt also adds or removes something."""
        if not self.other_step or (graft := self.other_step.graft) is None:
            return None
        added = graft.vertices[len(self._source.surface.vertices) :]
        added = self._scale_points(added, self._scene.find_object_indices(added))
        return replace(graft, vertices=np.concatenate([self.vertices, added]))

    def move(self, points: FloatArray) -> FloatArray:
        """Return the positions of (k, 3) `points`, each scaled with the object that it follows."""
        object_indices = self._scene.find_object_indices(points)
        return self._scale_points(self.other_step.move(points) if self.other_step else points, object_indices)

    def _scale_points(self, points: FloatArray, object_indices: IntArray) -> FloatArray:
        points = np.array(points, float)
        for index, (factor, center) in enumerate(zip(self._factors, self._centers, strict=True)):
            mask = object_indices == index
            points[mask] = center + factor * (points[mask] - center)
        return points

    @cached_property
    def _centers(self) -> list[FloatArray]:
        """For each object, the (3,) bottom center of its bounding box."""
        vertices, centers = self._source.surface.vertices, []
        for item in self._scene.objects:
            used_indices = item.vertex_indices[item.context.encoding.used_vertex_indices]
            centers.append(Pose.from_vertices(vertices[used_indices], item.pose.axes).origin)
        return centers
