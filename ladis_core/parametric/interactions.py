"""How two parameters interact when both are at an end of their ranges.

For ends a and b of different parameters, with fields F, the interaction in the measurements m is

    I(a, b) = m(x + F_a + F_b) - m(x + F_a) - m(x + F_b) + m(x).

It is about bilinear in the weights w of the two fields. So a coupling cancels it by adding c w_a w_b to the weight of
a field of each affected parameter, and shortening either range reduces what remains.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.plane_sections import find_group_maxima
from ladis_core.parametric.candidates import Candidate, measure_candidates

_MIN_COUPLED_ERROR = 0.3  # in tolerances; a smaller interaction gets no coupling
_MAX_COUPLING = 0.8
_MIN_GAIN = 0.3  # the fraction of its effect that a field is assumed to keep in a pair
_MAX_ITERATION_COUNT = 3


class EndInteractions:
    """The interactions of e range ends, in the k dimensions of `candidates`.

    Args:
        encoding: The shape.
        candidates: The parameters.
        owners: (e,) the index into `candidates` of each end, in ascending order.
        changes: (e,) the change of its dimension.
        fields: (e, n, 3) its displacements.

    Attributes:
        couplings: (e, e, e) the weight of the last end's field that is added while the first two, a < b, are set.
        errors: (e, e, k) the magnitudes that remain after the couplings, in tolerances.
    """

    def __init__(
        self,
        encoding: Encoding,
        candidates: Sequence[Candidate],
        owners: IntArray,
        changes: FloatArray,
        fields: FloatArray,
    ) -> None:
        self._owners, self._changes, self._fields = owners, changes, fields
        self._measure_values = partial(measure_candidates, candidates, encoding)
        self._values = np.array([candidate.value for candidate in candidates])
        self._set_tolerances = np.array([candidate.tolerance for candidate in candidates])
        # A third parameter may be either held or set.
        self._tolerances = np.minimum(self._set_tolerances, [candidate.drift_tolerance for candidate in candidates])
        self._end_vertices = encoding.vertices + fields
        self._end_values = list(map(self._measure_values, self._end_vertices))
        self.couplings = np.zeros((len(owners),) * 3)
        self.errors = np.zeros((len(owners), len(owners), len(candidates)))
        for indices in combinations(range(len(candidates)), 2):
            pairs = list(product(*(np.flatnonzero(owners == index) for index in indices)))
            # If both lower and both upper ends are independent, then so are the mixed pairs.
            if any([self._couple_ends(*pair) for pair in dict.fromkeys([pairs[0], pairs[-1]])]):
                for pair in pairs[1:-1]:
                    self._couple_ends(*pair)

    def _couple_ends(self, first: int, second: int) -> bool:
        """Set the `couplings` and `errors` of two ends by a quasi-Newton method, and return whether they interact."""
        pair = [first, second]
        vertices = self._end_vertices[first] + self._fields[second]
        targets = self._end_values[first] + self._end_values[second] - self._values
        tolerances, gains = self._tolerances.copy(), np.ones(len(targets))
        tolerances[self._owners[pair]] = self._set_tolerances[self._owners[pair]]
        residuals = np.nan_to_num(self._measure_values(vertices) - targets)
        is_interacting = np.abs(residuals / tolerances).max() > _MIN_COUPLED_ERROR

        # The field that corrects a dimension is that of the pair itself, or else one in the opposite direction.
        is_preferred = self._changes * residuals[self._owners] < 0
        ranks = is_preferred + 2 * np.isin(np.arange(len(self._owners)), pair)
        ends = find_group_maxima(ranks, self._owners)
        gains[self._owners[pair]] = np.maximum(1 + residuals[self._owners[pair]] / self._changes[pair], _MIN_GAIN)
        weights = np.zeros(len(targets))
        for _ in range(_MAX_ITERATION_COUNT):
            if not (is_coupled := np.abs(residuals / tolerances) > _MIN_COUPLED_ERROR).any():
                break
            steps = is_coupled * residuals / (gains * self._changes[ends])
            new_weights = (weights - steps).clip(-_MAX_COUPLING, _MAX_COUPLING)
            indices = np.flatnonzero(new_weights)
            corrections = np.tensordot(new_weights[indices], self._fields[ends[indices]], 1)
            new_residuals = np.nan_to_num(self._measure_values(vertices + corrections) - targets)
            if not np.linalg.norm(new_residuals / tolerances) < np.linalg.norm(residuals / tolerances):
                break
            weights, residuals = new_weights, new_residuals
        self.couplings[first, second, ends] = weights
        self.errors[first, second] = self.errors[second, first] = np.abs(residuals / tolerances)
        return is_interacting
