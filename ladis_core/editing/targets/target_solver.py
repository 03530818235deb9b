"""Find the search amounts at which the deformed mesh reaches the target values of a prompt."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.categories.dimension import DimensionValues
from ladis_core.editing.targets.edit_targets import EditTarget
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.search.gradient_ascent import LatentOptimizer, Trajectory
from ladis_core.transfer.deformer import Deformer

MAX_SEARCH_COUNT = 4
MAX_AMOUNT = 14.0
MAX_LIMIT_AMOUNT = 3.0  # An amount of 1 is trained to reach the limit, so a far larger one would only add side effects.
CONVERGENCE_THRESHOLD = 0.15  # in tolerances
REGULARIZATION_WEIGHT = 0.01


def solve_targets(
    optimizer: LatentOptimizer,
    targets: Sequence[EditTarget],
    deformer: Deformer,
    step_count: int,
    base_vertices: FloatArray,
) -> Trajectory:
    """Return a trajectory whose last step reaches every target value, or else the last one that was tried.

    Minimizes `sum_i r_i(p(a) + c)^2 + w^2 |a - a_0|^2` over the amounts `a` of the quantified targets, subject to
    `|a| <= MAX_AMOUNT`. Here `r_i` is the residual of target i as measured on the deformed mesh, `p` is the optimizer's
    first-order prediction of the final latent, `a_0` is the previous solution and `w` is REGULARIZATION_WEIGHT.
    A search is much slower than `p`, so one runs after each solve, and its difference from `p(a)` is the next `c`.

    Args:
        optimizer: The latent search, with one text embedding for each target.
        targets: The targets of the prompt. Those without a target value keep their amounts.
        deformer: Maps a latent to the displacements of the mesh.
        step_count: The length of the trajectory.
        base_vertices: (n, 3) the canonical vertices to which the displacements are added.
    """
    amounts = np.array([target.amount for target in targets])
    free_mask = np.array([target.target_value is not None for target in targets])
    deformer.assemble_terms()
    if not free_mask.any():
        return _search_while_factorizing(optimizer, amounts, step_count, deformer)

    encoding = deformer.deformation_system.encoding
    quantified_targets = [target for target in targets if target.target_value is not None]
    definitions = encoding.category.dimensions
    correction = 0 * optimizer.source_latent

    def measure_residuals(latent: Tensor) -> FloatArray:
        shape = DeformedSamples(encoding, base_vertices + deformer.compute_vertex_displacements(latent))
        dimensions = DimensionValues(definitions, shape)
        return np.array([target.measure_residual(dimensions) for target in quantified_targets])

    def predict_residuals(trial_amounts: FloatArray) -> FloatArray:
        return measure_residuals(optimizer.predict_final_latent(trial_amounts) + correction)

    is_limit = np.array([target.clause.is_limit for target in quantified_targets])
    max_amounts = np.where(is_limit, MAX_LIMIT_AMOUNT, MAX_AMOUNT)
    for search_index in range(MAX_SEARCH_COUNT):
        amounts = _solve_amounts(predict_residuals, amounts, free_mask, max_amounts)
        trajectory = optimizer.compute_trajectory(amounts, step_count)
        is_met = np.abs(measure_residuals(trajectory.latents[-1])) < 1
        if (is_met | (is_limit & (search_index > 0))).all():  # A limit may be out of reach.
            break
        correction = trajectory.latents[-1] - optimizer.predict_final_latent(amounts)
    return trajectory


def _search_while_factorizing(
    optimizer: LatentOptimizer, amounts: FloatArray, step_count: int, deformer: Deformer
) -> Trajectory:
    def run_search() -> Trajectory:
        trajectory = optimizer.compute_trajectory(amounts, step_count)
        deformer.precompute_step(trajectory.latents[-1])
        return trajectory

    # Two threads that both run small tensor operations would be slower than one, since they contend for the GIL.
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_search)
        deformer.factorize_terms()
        return future.result()


def _solve_amounts(
    compute_residuals: Callable[[FloatArray], FloatArray],
    initial_amounts: FloatArray,
    free_mask: BoolArray,
    max_amounts: FloatArray,
) -> FloatArray:
    """Minimize the regularized `compute_residuals(amounts)` over the amounts in `free_mask`, up to `max_amounts`."""
    from scipy.optimize import least_squares  # slow to import, and only quantified prompts need it

    # Each unknown is 1 plus the change of an amount, because SciPy scales its first step and its finite differences by
    # the values of the unknowns.
    def convert_to_amounts(unknowns: FloatArray) -> FloatArray:
        amounts = initial_amounts.copy()
        amounts[free_mask] += unknowns - 1
        return amounts

    def compute_regularized_residuals(unknowns: FloatArray) -> FloatArray:
        residuals = compute_residuals(convert_to_amounts(unknowns))
        # A bound whose residual is exactly 0 may be overshot by any distance, so it does not indicate convergence.
        if residuals.all() and np.abs(residuals).max() < CONVERGENCE_THRESHOLD:
            raise _Converged(unknowns)
        return np.concatenate([residuals, REGULARIZATION_WEIGHT * (unknowns - 1)])

    try:
        solution = least_squares(
            compute_regularized_residuals,
            np.ones(free_mask.sum()),
            bounds=(1 - max_amounts - initial_amounts[free_mask], 1 + max_amounts - initial_amounts[free_mask]),
            method="dogbox",
            diff_step=0.01,
            xtol=2e-3,
            ftol=1e-2,
            max_nfev=12,
        )
    except _Converged as convergence:
        return convert_to_amounts(*convergence.args)
    return convert_to_amounts(solution.x)


class _Converged(Exception):  # noqa: N818 (a signal, like StopIteration)
    """Stops `least_squares`, which would spend as long again on confirming its solution."""
