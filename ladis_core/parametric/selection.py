"""Choose the candidates that become parameters: those that are independent, and that a new measurement reproduces."""

from collections.abc import Sequence
from itertools import compress, cycle, islice
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.scene import Scene
from ladis_core.parameters import Coupling
from ladis_core.parametric.basis import ParameterBasis
from ladis_core.parametric.candidates import Candidate, load_parameter_table
from ladis_core.parametric.range_search import RangeEnd, RangeSearch
from ladis_core.parametric.remeasurement import measure_discrepancies

_TRIAL_COUNT = 8
_MIN_TRIAL_END_COUNT = 3
_MAX_DISCREPANCY = 0.8  # in tolerances
_MAX_ERROR = 5  # in units of that limit; a trial that fails by more counts no more
_ESSENTIAL_WEIGHT = 0.5  # of the errors of a parameter that is not optional
_MAX_ESSENTIAL_SCORE = 0.25  # up to which such a parameter stays; it is that of one error of a full tolerance
_MAX_ANGLE_FAILURE_COUNT = 1  # of the trials
_FAILED_AMPLITUDE = 0.6  # of the ends of a trial in which a parameter is misread
_FAILED_HANDLE_AMPLITUDE = 0.75

Trial = dict[int, int]  # the side of each parameter that is at an end of its range, by index


class Selection(NamedTuple):
    """The parameters of a shape."""

    candidates: Sequence[Candidate]  # those that the coefficients of the ends combine
    ends: dict[Candidate, list[RangeEnd]]  # the lower and the upper end of each parameter
    couplings: list[Coupling]  # between the fields of `ends`


def select_parameters(models: ModelBundle, scene: Scene, candidates: Sequence[Candidate]) -> Selection:
    """Select among `candidates`, which are in order of priority, for the only object of `scene`."""
    if not candidates:
        return Selection([], {}, [])
    context = scene.get_single_object().context
    min_count = load_parameter_table(scene.category).get_min_count(context.dimensions)
    basis = ParameterBasis(context, candidates)
    search = RangeSearch(context.encoding, basis)
    if not all(basis.candidates[index].settings.handle for index in search.ends):
        _verify_ranges(models, scene, basis, search, min_count)
    couplings = search.limit_interactions(min_count)
    return Selection(
        basis.candidates, {basis.candidates[index]: ends for index, ends in search.ends.items()}, couplings
    )


def _verify_ranges(
    models: ModelBundle, scene: Scene, basis: ParameterBasis, search: RangeSearch, min_count: int
) -> None:
    """Omit the parameters that a new measurement misreads. For one that must stay, shorten the ranges that cause it."""
    scene_object, indices = scene.get_single_object(), np.array(list(search.ends))
    encoding, corrections = scene_object.context.encoding, scene.corrections[scene_object.face_indices]
    if len(encoding.parts) == 1:  # A pouf is labeled by correction.
        corrections = np.full_like(corrections, encoding.part_indices[0])
    candidates, trials = [basis.candidates[index] for index in indices], _list_trials(basis, search.ends)
    deformations = [
        basis.compute_vertices(np.sum([search.ends[index][side].coefficients for index, side in trial.items()], axis=0))
        for trial in trials
    ]
    discrepancies = measure_discrepancies(models.segmenter, encoding, corrections, candidates, deformations)
    errors = discrepancies / [_MAX_DISCREPANCY * candidate.drift_tolerance for candidate in candidates]

    scores = np.array(list(map(_score_errors, candidates, errors.T)))
    omitted = np.argsort(-scores)[: max(min(np.count_nonzero(scores), len(scores) - min_count), 0)]
    for index in indices[omitted]:
        del search.ends[index]
    is_failed = np.delete(errors, omitted, axis=1).max(axis=1, initial=0) > 1 / _MAX_DISCREPANCY
    for index, side in {end for trial in compress(trials, is_failed) for end in trial.items() if end[0] in search.ends}:
        has_handle = basis.candidates[index].settings.handle
        search.shorten_end(index, side, _FAILED_HANDLE_AMPLITUDE if has_handle else _FAILED_AMPLITUDE)


def _score_errors(candidate: Candidate, errors: FloatArray) -> float:
    """Score the (t,) `errors` of `candidate`, in multiples of its limit. One with a score of 0 is never omitted."""
    score = np.log(errors.clip(1, _MAX_ERROR)).sum()
    if candidate.settings.is_optional:
        return score
    # An essential angle is worth having if it is nearly always as exact as a set one must be.
    is_usable_angle = (
        errors * _MAX_DISCREPANCY * candidate.drift_tolerance > candidate.tolerance
    ).sum() <= _MAX_ANGLE_FAILURE_COUNT
    if candidate.settings.handle or (candidate.definition.kind == "angle" and is_usable_angle):
        return 0
    return _ESSENTIAL_WEIGHT * score * (score > _MAX_ESSENTIAL_SCORE)


def _list_trials(basis: ParameterBasis, ends: dict[int, list[RangeEnd]]) -> list[Trial]:
    """List trials that together include all `ends`. Those with a handle deform the most, so they are spread out."""
    keys = [(index, side) for side in (0, 1) for index in ends if ends[index][side].change]
    keys.sort(key=lambda key: not basis.candidates[key[0]].settings.handle)
    keys = list(islice(cycle(keys), max(len(keys), _TRIAL_COUNT * _MIN_TRIAL_END_COUNT)))
    return [dict(keys[start::_TRIAL_COUNT]) for start in range(_TRIAL_COUNT)]
