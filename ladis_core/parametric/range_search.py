"""Find the range of each parameter: as far as the mesh is clean, and every dimension still measures as it should."""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.parameters import Coupling
from ladis_core.parametric.basis import ParameterBasis
from ladis_core.parametric.interactions import EndInteractions

_RANGE_FRACTIONS = (1.0, 0.65, 0.4, 0.2)
_MAX_PAIR_ERROR = 0.5  # in tolerances; three parameters have three pairs
_MAX_OPTIONAL_ERROR = 1.0  # likewise
_MIN_AMPLITUDE = 0.45  # of a clean end, to which an interaction may shorten it
_MIN_HANDLE_AMPLITUDE = 0.7
_AMPLITUDE_STEP = 0.9


class RangeEnd(NamedTuple):
    """One end of a parameter's range."""

    change: float  # of the dimension; 0 if no change in this direction is clean
    coefficients: FloatArray  # (candidate_count,)


class RangeSearch:
    """Finds ranges for the k candidates of `basis`. A candidate without a range is held, but is not a parameter.

    Attributes:
        ends: The lower and the upper end of each parameter, by index into `basis.candidates`.
    """

    def __init__(self, encoding: Encoding, basis: ParameterBasis) -> None:
        self._encoding, self._basis, self._candidates = encoding, basis, basis.candidates
        self._has_handle = np.array([bool(candidate.settings.handle) for candidate in self._candidates])
        self._is_optional = np.array([candidate.settings.is_optional for candidate in self._candidates])
        self.ends: dict[int, list[RangeEnd]] = {}
        for index, candidate in enumerate(self._candidates):
            ends = [self._find_clean_end(index, change) for change in candidate.max_changes]
            if any(end.change for end in ends):
                self.ends[index] = ends

    def limit_interactions(self, min_count: int) -> list[Coupling]:
        """Return the couplings between the fields of `ends`, and shorten the ranges that still interact.

        An optional parameter that interferes with the others is omitted, unless fewer than `min_count` would remain.
        """
        if not self.ends:
            return []
        indices = np.array(sorted(self.ends))
        keys = [(index, side) for index in indices for side in (0, 1) if self.ends[index][side].change]
        ends = [self.ends[index][side] for index, side in keys]
        owners = np.searchsorted(indices, [index for index, _ in keys])
        fields = np.array([self._basis.compute_vertices(end.coefficients) - self._encoding.vertices for end in ends])
        candidates, changes = [self._candidates[index] for index in indices], np.array([end.change for end in ends])
        interactions = EndInteractions(self._encoding, candidates, owners, changes, fields)

        has_handle = self._has_handle[indices][owners]
        min_amplitudes = np.where(has_handle, _MIN_HANDLE_AMPLITUDE, _MIN_AMPLITUDE)
        is_kept = _omit_parameters(interactions.errors, owners, self._is_optional[indices], min_count)
        errors = interactions.errors[..., is_kept].max(axis=2)
        is_used = _omit_ends(errors * np.outer(min_amplitudes, min_amplitudes), is_kept[owners], owners, has_handle)
        amplitudes = _shorten_ends(errors, is_used, min_amplitudes)
        for key, amplitude in zip(keys, amplitudes, strict=True):
            self.shorten_end(*key, amplitude)
        for index in indices[~is_kept]:
            del self.ends[index]

        field_indices = (2 * (np.cumsum(is_kept) - 1)[owners] + [side for _, side in keys]).tolist()
        factors = interactions.couplings * np.outer(amplitudes, amplitudes)[..., None] * is_used
        return [
            Coupling(field_indices[end], field_indices[first], field_indices[second], float(factor / amplitudes[end]))
            for (first, second, end), factor in zip(np.argwhere(factors), factors[factors != 0], strict=True)
        ]

    def shorten_end(self, index: int, side: int, amplitude: float) -> None:
        """Multiply the change of the lower (`side` 0) or the upper end of the parameter `index` by `amplitude`."""
        if amplitude < 1:
            change, coefficients = self.ends[index][side]
            solved_end = amplitude and self._solve_end(index, amplitude * change)
            self.ends[index][side] = solved_end or RangeEnd(amplitude * change, amplitude * coefficients)

    def _find_clean_end(self, index: int, max_change: float) -> RangeEnd:
        """Find the furthest clean end of a candidate, up to the signed `max_change`."""
        for fraction in _RANGE_FRACTIONS:
            end = self._solve_end(index, fraction * max_change)
            if end and self._basis.is_clean(end.coefficients):
                return end
        return RangeEnd(0.0, np.zeros(len(self._candidates)))

    def _solve_end(self, index: int, change: float) -> RangeEnd | None:
        coefficients = self._basis.solve_coefficients(index, change)
        return None if coefficients is None else RangeEnd(change, coefficients)


def _omit_parameters(errors: FloatArray, owners: IntArray, is_optional: BoolArray, min_count: int) -> BoolArray:
    """Return the (k,) mask of the parameters to keep, given `EndInteractions.errors` and the (e,) `owners` of the ends.

    The optional parameter that is involved in the most errors, even with its shortest range, is omitted first.
    """
    is_kept = np.ones(len(is_optional), bool)
    while is_kept.sum() > min_count:
        amplitudes = np.where(is_optional, _MIN_AMPLITUDE, 1)[owners] * is_kept[owners]
        kept_errors = errors * np.outer(amplitudes, amplitudes)[..., None] * is_kept
        excesses = np.log1p((kept_errors - _MAX_OPTIONAL_ERROR).clip(0))
        scores = is_optional * (excesses.sum(axis=(0, 1)) / 2 + np.bincount(owners, excesses.max(axis=2).sum(axis=1)))
        if not scores.any():
            break
        is_kept[scores.argmax()] = False
    return is_kept


def _omit_ends(errors: FloatArray, is_used: BoolArray, owners: IntArray, has_handle: BoolArray) -> BoolArray:
    """Return the (e,) mask `is_used` without ends whose (e, e) `errors` exceed 1, from the lowest priority upward.

    Each parameter keeps one end, and one with a handle keeps both.
    """
    is_used = is_used.copy()
    for index in np.flatnonzero(~has_handle)[::-1]:
        if errors[index, is_used].max(initial=0) > 1 and is_used[owners == owners[index]].sum() == 2:
            is_used[index] = False
    return is_used


def _shorten_ends(errors: FloatArray, is_used: BoolArray, min_amplitudes: FloatArray) -> FloatArray:
    """Return (e,) amplitudes for which the bilinear (e, e) `errors` are small, or 0 for an end outside `is_used`.

    The end with the most errors is shortened first. An error that remains at `min_amplitudes` shortens nothing.
    """
    errors = np.where(errors * np.outer(min_amplitudes, min_amplitudes) < 1, errors, 0)
    amplitudes = is_used.astype(float)
    while True:
        excesses = (errors * np.outer(amplitudes, amplitudes) - _MAX_PAIR_ERROR).clip(0).sum(axis=1)
        scores = excesses * (amplitudes - min_amplitudes)
        if scores.max() < 1e-9:
            return amplitudes
        index = scores.argmax()
        amplitudes[index] = max(_AMPLITUDE_STEP * amplitudes[index], min_amplitudes[index])
