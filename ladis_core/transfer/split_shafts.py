"""Keep a shaft in one piece when its samples are bound to two primitives.

A stool may have a leg on the mirror plane, or halfway between the front and the rear. Splaying the legs would move the
two halves of such a leg apart. So each sample there takes the mean of its own affine map and the opposite wall's.
"""

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.schema import CageType

MAX_SHAFT_THICKNESS = 0.12  # relative to the shape's longest side; a thicker support is a panel, which may stretch
MIN_SPLIT_FRACTION = 0.05  # of the shafts' samples; fewer are label noise, which the fit absorbs
_MAX_SAMPLE_DISTANCE = 0.02  # from the end of an inward ray


class SplitShafts:
    """The pairs of samples on opposite walls of a shaft that differ in slot or in side."""

    def __init__(self, encoding: Encoding) -> None:
        self._samples = samples = encoding.samples
        shaft_indices = np.flatnonzero(np.isin(encoding.slot_indices, encoding.category.find_slots(CageType.SUPPORT)))
        thicknesses = samples.ray_distances[shaft_indices, 0]
        indices = shaft_indices[(thicknesses > 0) & (thicknesses < MAX_SHAFT_THICKNESS)]
        points = samples.points[indices]
        distances, neighbors = KDTree(points, balanced_tree=False).query(
            2 * samples.medial_points[indices] - points, distance_upper_bound=_MAX_SAMPLE_DISTANCE
        )
        pairs = np.array([indices[distances < np.inf], indices[neighbors[distances < np.inf]]])
        labels = 2 * encoding.slot_indices[pairs] + (samples.points[pairs, 0] > 0)
        is_split = labels[0] != labels[1]
        self._pairs = pairs[:, is_split & (is_split.sum() > MIN_SPLIT_FRACTION * len(shaft_indices))]

    def merge_targets(self, targets: FloatArray) -> FloatArray:
        """Adjust a (4, sample_count, 3) target array in place, and return it."""
        frames, points = self._samples.frames[:, self._pairs], self._samples.points[self._pairs]
        jacobians = np.einsum("kpnb,kpna->nba", frames, targets[1:, self._pairs]) / 2
        offset_displacements = np.einsum("nb,nba->na", (points[0] - points[1]) / 2, jacobians)
        targets[0, self._pairs[0]] = targets[0, self._pairs].mean(axis=0) + offset_displacements
        targets[1:, self._pairs[0]] = np.einsum("knb,nba->kna", frames[:, 0], jacobians)
        return targets
