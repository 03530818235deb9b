"""Adjustments of a solved reshaping. Each leaves its solver with the result that it had, or with a better one."""

from dataclasses import replace

import numpy as np

from ladis_core.categories.dimension import DimensionValues
from ladis_core.editing.calibration import compute_calibration_gain
from ladis_core.editing.correction_check import CorrectionCheck
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.targets.angle_holds import (
    MAX_ANGLE_DRIFT,
    create_angle_holds,
    find_resized_panels,
    measure_mean_rotation,
)
from ladis_core.editing.targets.edit_targets import EditTarget
from ladis_core.transfer.refinement.correction import Correction
from ladis_core.transfer.refinement.joint_closing import compute_closing_displacements
from ladis_core.transfer.refinement.member_model import Refinement

MIN_REDUCED_FRACTION = 0.4
MAX_RELAXATION_COUNT = 2
MAX_ROTATION_RATIO = 1.05  # A hold that turns the surface further than this corrects only the measurement.
MIN_LIMIT_PROGRESS = 0.6  # from which a gain takes a request the rest of the way to its limit


def calibrate_amount(solver: ReshapeSolver) -> None:
    """Apply the gain of `calibration`, unless it enlarges the edit into a defect."""
    if (gain := compute_calibration_gain(solver)) != 1:
        solver.set_gain(gain)
        if gain > 1 and solver.defect_finder.defect:
            solver.set_gain(1.0)


def amplify_limits(solver: ReshapeSolver) -> None:
    """Solve again with a gain, if the latent reaches its bound before the smooth lattice reaches the limit."""
    progress = min(measure_limit_progress(solver, index) for index in range(len(solver.targets)))
    if not MIN_LIMIT_PROGRESS <= progress < 1 or solver.deformer.lock_weights.any():
        return
    targets = [
        replace(target, amount=progress * target.amount) if target.target_value is None else target
        for target in solver.targets
    ]
    solver.replace_targets(targets, gain=1 / progress)
    if solver.defect_finder.defect:
        solver.replace_targets(solver.requested_targets)


def relax_neighbors(solver: ReshapeSolver) -> None:
    """Let the unrequested members yield, if that allows more of the edit without a side effect.

    An arm whose top face ends at vertices of the back stays level only if those vertices rise with it.
    """
    stiff_finder, stiff_dimensions = solver.defect_finder, solver.dimensions
    if stiff_finder.has_fixed_region or not stiff_finder.defect or stiff_finder.find_damage():
        return
    solver.set_refinement(Refinement.YIELDING)
    finder = solver.defect_finder
    is_better = not finder.defect or finder.find_largest_fraction() > stiff_finder.find_largest_fraction()
    if not is_better or not _keeps_dimensions(solver, stiff_dimensions):
        solver.set_refinement(Refinement.STIFF)


def hold_angles(solver: ReshapeSolver) -> None:
    """Solve again with the angles held that a resize has changed, and keep that result if it is the better one."""
    encoding, parts = solver.context.encoding, find_resized_panels(solver.category, solver.targets)
    if not parts or (unheld_rotation := measure_mean_rotation(encoding, solver.vertices, parts)) < MAX_ANGLE_DRIFT:
        return
    unheld_dimensions, has_defect = solver.dimensions, solver.defect_finder.defect
    if holds := create_angle_holds(parts, solver.context.dimensions, unheld_dimensions, solver.models.prompt_parser):
        solver.replace_holds(holds)
        is_better = measure_mean_rotation(encoding, solver.vertices, parts) < MAX_ROTATION_RATIO * unheld_rotation
        is_sound = _keeps_dimensions(solver, unheld_dimensions) and (has_defect or not solver.defect_finder.defect)
        if not (is_better and is_sound):
            solver.replace_holds(())


def close_joints(solver: ReshapeSolver) -> None:
    """Add the displacements of `joint_closing` to the correction, if a joint has opened."""
    encoding, deformer = solver.context.encoding, solver.deformer
    if solver.defect_finder.has_fixed_region or not (gaps := solver.context.joint_inspector.find_gaps(solver.vertices)):
        return
    field = compute_closing_displacements(encoding, solver.vertices, gaps) / deformer.gain
    correction = deformer.correction or Correction(encoding.latent, solver.final_latent, np.zeros_like(field))
    deformer.correction = replace(correction, vertex_field=correction.vertex_field + field)
    solver.set_gain(deformer.gain)


def relax_limits(solver: ReshapeSolver) -> None:
    """Stop a request such as "a round seat" short of its limit, if reaching that would damage the mesh."""
    for _ in range(MAX_RELAXATION_COUNT):
        if not any(target.clause.is_limit for target in solver.targets) or not solver.defect_finder.defect:
            return
        if not (fraction := solver.defect_finder.find_largest_fraction()):
            return
        targets = [
            replace(target, amount=fraction * target.amount, target_value=interpolate_value(solver, target, fraction))
            if target.clause.is_limit
            else target
            for target in solver.targets
        ]
        solver.replace_targets(targets, solver.deformer.gain)
        close_joints(solver)


def reduce_amount(solver: ReshapeSolver) -> None:
    """Scale a request that states no amount down to the largest fraction without a side effect, unless little is left.

    Damage is refused instead, because repeated edits that each stay just under its limits would add up.
    """
    finder = solver.defect_finder
    is_plain = all(target.target_value is None and target.amount <= 1 for target in solver.targets)
    if not is_plain or finder.has_fixed_region or not (defect := finder.defect) or finder.find_damage():
        return
    if (fraction := finder.find_largest_fraction()) >= MIN_REDUCED_FRACTION:
        solver.set_gain(fraction * solver.deformer.gain)
        solver.reduction_notice = f"reduced to {fraction:.0%}: the whole change would {defect}"


def measure_limit_progress(solver: ReshapeSolver, index: int) -> float:
    """Return the fraction of the way to its limit that target `index` covers, or 1 if it has no limit."""
    target = solver.requested_targets[index]
    return target.measure_progress(solver.context.dimensions, solver.dimensions) if target.clause.is_limit else 1.0


def interpolate_value(solver: ReshapeSolver, target: EditTarget, fraction: float) -> float:
    """Return the dimension of `target` at `fraction` of the edit."""
    name = str(target.dimension)
    return (1 - fraction) * solver.context.dimensions[name] + fraction * solver.dimensions[name]


def _keeps_dimensions(solver: ReshapeSolver, previous: DimensionValues) -> bool:
    """Return whether the result has most of the requested changes of a `previous` one, and no new change of length."""
    check = CorrectionCheck(solver.context.dimensions, previous, solver.dimensions, solver.requested_dimensions)
    return check.keeps_request() and not check.has_drift()
