"""Apply the reshaping clauses of a prompt to one shape. `reshape_validation` verifies the result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.background import prefetch_properties
from ladis_core.categories.dimension import DimensionValues
from ladis_core.editing.correction_check import CorrectionCheck
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.reshape_defects import DefectFinder
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.editing.side_effects import find_side_effect
from ladis_core.editing.targets.angle_holds import find_resized_panels
from ladis_core.editing.targets.edit_targets import INITIAL_AMOUNT, EditTarget, create_edit_target
from ladis_core.editing.targets.height_targets import redirect_height_targets
from ladis_core.editing.targets.superseded_dimensions import redirect_superseded_clauses
from ladis_core.editing.targets.target_solver import solve_targets
from ladis_core.errors import LadisError
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.language import Clause
from ladis_core.language.notes.clauses import Constraint
from ladis_core.language.parts.error_messages import format_suggestions
from ladis_core.language.parts.interpretation import LARGE_AMOUNT_THRESHOLD
from ladis_core.measurement.unit_scale import UnitScale
from ladis_core.search.gradient_ascent import LatentOptimizer, Trajectory
from ladis_core.transfer.deformer import Deformer
from ladis_core.transfer.refinement.correction import Correction
from ladis_core.transfer.refinement.member_model import Refinement

LARGE_CHANGE_THRESHOLD = 7.0  # in noticeable changes, which is a ratio of 1.23 for a size
MAX_LIMIT_RESIDUAL = 6.0  # in tolerances; the report says so if a limit is missed by more
SUGGESTION_COUNT = 2
PROBE_STEP_COUNT = 4  # of a search that only estimates the final deformation


class ReshapeSolver:
    """The latent search and the transfer to the mesh, for one prompt and one shape. Both run on first access.

    Args:
        models: The networks.
        context: The shape to edit.
        clauses: The parsed prompt.
        unit_scale: Converts the quantities of `clauses` to canonical lengths.
        options: The options of the edit.
        lock_weights: (n,) in [0, 1] for each vertex of the shape, where 1 holds the vertex fixed.
        member_displacements: (n, 3) of the prompt's member clauses, which the dimensions of the result include.

    Raises:
        LadisError: If a clause refers to a dimension that the shape lacks, or has an invalid quantity.
    """

    def __init__(
        self,
        models: ModelBundle,
        context: ShapeContext,
        clauses: Sequence[Clause],
        unit_scale: UnitScale,
        options: EditOptions,
        lock_weights: FloatArray | None = None,
        member_displacements: FloatArray | float = 0.0,
    ) -> None:
        self.models = models
        self.context = context
        clauses = _select_applicable_clauses(clauses, context)
        self.clauses = clauses = redirect_superseded_clauses(clauses, context.dimensions, models.prompt_parser)
        self._base_vertices = context.encoding.vertices + member_displacements
        self.unit_scale = unit_scale
        self.options = options
        self._lock_weights = lock_weights
        self.holds: Sequence[EditTarget] = ()  # solved for together with `targets`, though no clause states them
        self.refinement: Refinement | None = Refinement.STIFF  # of the members that the lattice distorts
        self.may_subdivide = False  # whether the report may recommend that option
        self.reduction_notice = ""  # the report's line if the edit was reduced to avoid a defect
        self.category = context.encoding.category
        self.frozen_parts = {clause.part for clause in clauses if clause.is_hold and not clause.attribute}

        for clause in clauses:
            names = [clause.dimension, clause.reference] if isinstance(clause, Constraint) else [clause.attribute]
            missing_names = (name for name in names if name not in context.dimensions)
            for definition in filter(None, map(self.category.dimensions.get, missing_names)):
                cause = f"needs {definition.requirement}, and this {self.category.noun} shows none"
                raise self.create_error(clause, cause)
        targets = [
            create_edit_target(clause, context.dimensions, unit_scale, options.strength * clause.strength)
            for clause in clauses
            if clause.is_reshaping
        ]
        self.targets = self.requested_targets = redirect_height_targets(targets, context.encoding, models.prompt_parser)
        if not (self._is_large_edit or self.category.resized_parameters):  # Those may not need the lattice.
            context.deformation_system.prefetch_lattice()

    @staticmethod
    def precompute_searches(solvers: Sequence["ReshapeSolver"], step_count: int) -> None:
        """Run the searches of `solvers` as one batch, and cache each trajectory in its solver's context.

        Solvers with a target value are skipped, because they search iteratively.
        """
        solvers = [solver for solver in solvers if all(target.target_value is None for target in solver.targets)]
        if not solvers:
            return
        optimizers = [solver.optimizer for solver in solvers]
        amounts = [np.array([target.amount for target in solver.targets]) for solver in solvers]
        trajectories = LatentOptimizer.compute_trajectories(optimizers, amounts, step_count)
        for solver, trajectory in zip(solvers, trajectories, strict=True):
            solver.context.cached_trajectories[solver._trajectory_key] = trajectory

    @property
    def requested_dimensions(self) -> list[str]:
        """The names of the dimensions that `targets` change."""
        return [target.dimension for target in self.targets if target.dimension and target.amount]

    @cached_property
    def optimizer(self) -> LatentOptimizer:
        """The search, with one row for each of `targets` and `holds`."""
        joint_space, context = self.models.joint_space, self.context
        features = torch.stack([target.clause.feature for target in (*self.targets, *self.holds)])
        text_embedding = joint_space.embed_text(features)
        return LatentOptimizer(
            joint_space, context.encoding.latent, text_embedding, context.projector, self.frozen_parts
        )

    @cached_property
    def deformer(self) -> Deformer:
        """The map from latents to displacements, set up for the predicted final latent."""
        amounts = np.array([target.amount or INITIAL_AMOUNT for target in self.targets])
        predicted_latent = self.optimizer.predict_final_latent(amounts)
        system = self.context.deformation_system
        return Deformer(system, predicted_latent, self._lock_weights, self.frozen_parts, self._is_large_edit)

    @cached_property
    def trajectory(self) -> Trajectory:
        """The latent and the score of each step. Computing it sets the correction of `deformer`."""
        self.deformer.correction = None
        trajectory = self.context.cached_trajectories.get(self._trajectory_key) or self._solve_trajectory()
        if not self.refinement:
            return trajectory
        self.deformer.correction = self._select_correction(trajectory.latents[-1], self.refinement)
        has_figures = self.holds or any(target.target_value is not None for target in self.targets)
        return self._solve_trajectory() if has_figures and self.deformer.correction else trajectory

    @property
    def final_latent(self) -> Tensor:
        """The latent of the last step."""
        return self.trajectory.latents[-1]

    @cached_property
    def final_displacements(self) -> FloatArray:
        """(n, 3) the displacements of the shape's vertices at the last step, in the canonical frame."""
        return self.deformer.compute_vertex_displacements(self.final_latent)

    @cached_property
    def vertices(self) -> FloatArray:
        """(n, 3) the shape's vertices at the last step, in the canonical frame."""
        return self.context.encoding.vertices + self.final_displacements

    @cached_property
    def dimensions(self) -> DimensionValues:
        """The dimensions of the deformed mesh at the last step."""
        return self._measure_dimensions(self.final_displacements)

    @cached_property
    def defect_finder(self) -> DefectFinder:
        """The checks of the last step."""
        has_fixed_region = bool(self.frozen_parts or self.deformer.lock_weights.any())
        latent = self.context.encoding.latent.lerp(self.final_latent, self.deformer.gain)
        return DefectFinder(self.context, self.targets, latent, self.final_displacements, has_fixed_region)

    @cached_property
    def needs_edge_loops(self) -> bool:
        """Whether the edit may bend faces. It does not if all targets are sizes that are met without a defect."""
        definitions = self.category.dimensions
        is_resize = all(target.dimension and definitions[target.dimension].kind == "size" for target in self.targets)
        return not is_resize or not all(map(self.is_target_met, self.targets)) or bool(self.defect_finder.defect)

    @cached_property
    def dense_solver(self) -> "ReshapeSolver":
        """The solver of the same clauses for an infinitely subdivided mesh."""
        options = replace(self.options, steps=PROBE_STEP_COUNT)
        return ReshapeSolver(self.models, self.context.dense_context, self.clauses, self.unit_scale, options)

    def compute_displacements(self, step_index: int) -> FloatArray:
        """Compute the (n, 3) displacements of the shape's vertices at `step_index`, in the canonical frame."""
        if step_index == self.options.steps - 1:
            return self.final_displacements
        return self.deformer.compute_vertex_displacements(self.trajectory.latents[step_index])

    def build_report(self) -> list[str]:
        """Return one line for each dimension that was requested or changed noticeably."""
        requested_dimensions = [target.dimension for target in self.targets if target.dimension]
        lines = self.unit_scale.build_report(self.context.dimensions, self.dimensions, requested_dimensions)
        for target in self.requested_targets:
            if target.clause.is_limit and abs(target.measure_residual(self.dimensions)) > MAX_LIMIT_RESIDUAL:
                remedy = ". With few vertices there, `subdivide` may take it further" * self.may_subdivide
                lines.insert(
                    len(set(requested_dimensions)), f"the {target.dimension} is as far as this mesh goes{remedy}"
                )
        if self.reduction_notice:
            lines.insert(len(set(requested_dimensions)), self.reduction_notice)
        if self.defect_finder.has_fixed_region and (side_effect := self.defect_finder.find_side_effect()):
            lines.insert(len(set(requested_dimensions)), f"keeping that region had to {side_effect}")
        return lines

    def is_target_met(self, target: EditTarget) -> bool:
        """Return whether the last step meets `target`."""
        return target.is_met(self.context.dimensions, self.dimensions)

    def replace_targets(self, targets: Sequence[EditTarget], gain: float = 1.0) -> None:
        """Discard the result, so that the next access solves for `targets` with the displacements scaled by `gain`."""
        self.targets = list(targets)
        vars(self).pop("trajectory", None)
        self.set_gain(gain)

    def replace_holds(self, holds: Sequence[EditTarget]) -> None:
        """Discard the result, so that the next access also solves for `holds`."""
        self.holds = holds
        vars(self).pop("optimizer", None)
        self.replace_targets(self.targets, self.deformer.gain)

    def set_refinement(self, refinement: Refinement) -> None:
        """Discard the result, so that the next access corrects it with `refinement`."""
        self.refinement = refinement
        self.replace_targets(self.targets, self.deformer.gain)

    def set_gain(self, gain: float) -> None:
        """Scale the displacements of every step by `gain`, without a new search."""
        self.deformer.gain = gain
        for name in ("final_displacements", "vertices", "dimensions", "defect_finder"):
            vars(self).pop(name, None)

    def create_error(self, clause: Clause, cause: str) -> LadisError:
        """Create an error that suggests the nearest changes of size to the same part, among those that the mesh has."""
        definitions, dimensions = self.category.dimensions, self.context.dimensions
        labels = (
            label
            for label in self.models.prompt_parser.rank_suggestions(clause.feature, clause.part)
            if label.part == clause.part and label.attribute != clause.attribute and label.attribute in definitions
            if definitions[label.attribute].kind == "size" and not definitions[label.attribute].is_derived
        )
        examples = list(islice((label.example for label in labels if label.attribute in dimensions), SUGGESTION_COUNT))
        return LadisError(f'"{clause.text}" {cause}.{format_suggestions(examples)}', suggestions=examples)

    @property
    def _is_large_edit(self) -> bool:
        return any(map(self._is_large_target, self.targets))

    @property
    def _trajectory_key(self) -> tuple[object, ...]:
        target_keys = (
            (target.clause.text, target.clause.attribute, target.amount, target.target_value)
            for target in (*self.targets, *self.holds)
        )
        return self.options.steps, frozenset(self.frozen_parts), *target_keys

    def _solve_trajectory(self) -> Trajectory:
        targets = [*self.targets, *self.holds]
        trajectory = solve_targets(self.optimizer, targets, self.deformer, self.options.steps, self._base_vertices)
        prefetch_properties(self.context.joint_inspector, "source_gap_bounds")
        return trajectory

    def _select_correction(self, latent: Tensor, refinement: Refinement) -> Correction | None:
        """Return the correction for `latent`, unless it undoes the request.

        One that changes anything else is used only where the lattice falls short, or has a side effect.
        """
        if not (correction := self.deformer.solve_correction(latent, refinement)):
            return None
        coarse = self.deformer.compute_vertex_displacements(latent)
        refined = coarse + correction.compute_displacements(latent)
        coarse_dimensions, refined_dimensions = map(self._measure_dimensions, (coarse, refined))
        check = CorrectionCheck(
            self.context.dimensions, coarse_dimensions, refined_dimensions, self.requested_dimensions
        )
        if not check.keeps_request():
            return None
        # A leg may thicken inward, but a back that did so would shorten its seat.
        is_needed = check.completes_request() and not find_resized_panels(self.category, self.targets)
        if is_needed or not (correction.moves_rigid_members or check.has_drift()):
            return correction
        encoding, parts = self.context.encoding, {target.clause.part for target in self.targets}
        return correction if find_side_effect(encoding, encoding.vertices + coarse, latent, parts) else None

    def _measure_dimensions(self, displacements: FloatArray) -> DimensionValues:
        shape = DeformedSamples(self.context.encoding, self._base_vertices + displacements)
        return DimensionValues(self.category.dimensions, shape)

    def _is_large_target(self, target: EditTarget) -> bool:
        if target.dimension is None or target.target_value is None:
            return target.amount > LARGE_AMOUNT_THRESHOLD
        source_value = self.context.dimensions[target.dimension]
        change = self.category.dimensions[target.dimension].compute_change(source_value, target.target_value)
        return abs(change) > LARGE_CHANGE_THRESHOLD


def _select_applicable_clauses(clauses: Sequence[Clause], context: ShapeContext) -> Sequence[Clause]:
    """Return `clauses` without the constraints that are for shapes of other proportions, such as round tables."""
    if not any(isinstance(clause, Constraint) for clause in clauses):
        return clauses
    width, depth, _ = np.ptp(context.encoding.vertices[context.encoding.used_vertex_indices], axis=0)
    aspect_ratio = width / max(depth, 1e-9)
    return [
        clause
        for clause in clauses
        if not isinstance(clause, Constraint) or clause.is_applicable(context.dimensions, aspect_ratio)
    ]
