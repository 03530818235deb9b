"""Verify that a deformed mesh meets its clauses without a defect, and otherwise explain the refusal."""

from ladis_core.editing import reshape_adjustments as adjustments
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.targets.edit_targets import EditTarget
from ladis_core.errors import LadisError

MIN_FEASIBLE_FRACTION = 0.4  # a request of which the latent bounds allow less is reported as at its limit


def validate_reshaping(solver: ReshapeSolver, may_subdivide: bool) -> None:
    """Raise LadisError if the last step misses a target, changes nothing, damages the mesh or has a side effect.

    The steps of `reshape_adjustments` come first. If their result fails, the lattice's own is checked instead.

    Args:
        solver: The edit. It is left with the result that passed.
        may_subdivide: Whether the message may recommend the `subdivide` option.
    """
    solver.may_subdivide = may_subdivide
    source_dimensions, first_target = solver.context.dimensions, solver.targets[0]
    if all(target.is_met(source_dimensions, source_dimensions) for target in solver.targets):
        cause = f"is true of this {solver.category.noun} already{_format_source_value(solver, first_target)}"
        raise solver.create_error(first_target.clause, cause)
    try:
        adjustments.calibrate_amount(solver)
        adjustments.amplify_limits(solver)
        adjustments.hold_angles(solver)
        adjustments.relax_neighbors(solver)
        _check_result(solver, may_subdivide)
    except LadisError:
        if not solver.deformer.correction and solver.deformer.gain == 1 and not solver.holds:
            raise
        solver.refinement, solver.reduction_notice = None, ""
        solver.replace_holds(())
        solver.replace_targets(solver.requested_targets)
        _check_result(solver, may_subdivide)


def _check_result(solver: ReshapeSolver, may_subdivide: bool) -> None:
    adjustments.close_joints(solver)
    adjustments.relax_limits(solver)
    adjustments.reduce_amount(solver)
    for index, target in enumerate(solver.targets):
        if not solver.is_target_met(target) or (may_subdivide and _is_limited_by_vertices(solver, index)):
            raise solver.create_error(target.clause, _diagnose_unmet_target(solver, index, may_subdivide))
    if defect := solver.defect_finder.defect:
        remedy = ", or enable `subdivide`" if may_subdivide else ""
        raise LadisError(f"This edit would {defect}. {_describe_largest_amount(solver)}{remedy}.")


def _is_limited_by_vertices(solver: ReshapeSolver, index: int) -> bool:
    """Return whether target `index` stops far short of its limit, which only a subdivided mesh approaches."""
    progress = adjustments.measure_limit_progress(solver, index)
    return progress < adjustments.MIN_LIMIT_PROGRESS <= adjustments.measure_limit_progress(solver.dense_solver, index)


def _describe_largest_amount(solver: ReshapeSolver) -> str:
    """State the largest fraction of the edit without a defect, as a dimension if there is one."""
    if not (fraction := solver.defect_finder.find_largest_fraction()):
        return "Try another request"
    if len(solver.targets) > 1 or not (name := solver.targets[0].dimension):
        return f"Ask for at most {fraction:.0%} of this change"
    value = adjustments.interpolate_value(solver, solver.targets[0], fraction)
    return f"Go no further than {solver.unit_scale.format_dimension(name, value)}"


def _diagnose_unmet_target(solver: ReshapeSolver, index: int, may_subdivide: bool) -> str:
    """Return the reason why target `index` is not met, as a verb phrase whose subject is its clause."""
    target, noun = solver.targets[index], solver.category.noun
    source_value = _format_source_value(solver, target)
    if solver.deformer.lock_weights.any():
        return "cannot be done while that region is locked"
    if target.dimension and target.clause.sign >= 0:
        definition = solver.category.dimensions[target.dimension]
        values = solver.context.dimensions[target.dimension], solver.dimensions[target.dimension]
        if definition.precondition and abs(definition.compute_change(*values)) < 1:
            return f"needs {definition.precondition}"
    if may_subdivide and solver.dense_solver.is_target_met(solver.dense_solver.targets[index]):
        return f"needs more vertices than this mesh has there to go any further{source_value}. Enable `subdivide`"
    if target.dimension and target.target_value is not None and not target.clause.is_limit:
        reached_value = solver.unit_scale.format_dimension(target.dimension, solver.dimensions[target.dimension])
        return f"is past this {noun}'s limit ({reached_value})"
    if solver.optimizer.compute_feasible_fraction(target.amount)[index] < MIN_FEASIBLE_FRACTION:
        return f"is at its limit on this {noun}{source_value}"
    return f"could not be carried out: this {noun} goes no further{source_value}"


def _format_source_value(solver: ReshapeSolver, target: EditTarget) -> str:
    if not target.dimension:
        return ""
    return f" ({solver.unit_scale.format_dimension(target.dimension, solver.context.dimensions[target.dimension])})"
