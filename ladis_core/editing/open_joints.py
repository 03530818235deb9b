"""Detect components that touch in the source mesh and not in its deformation. Lengths are relative to the longest side.

The encoder's samples give a cheap upper bound on the gap between each two neighboring components. Only a pair whose
bound has grown is sampled densely and measured.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.background import synchronized_property
from ladis_core.caching import cache_last_call
from ladis_core.geometry.contacts import (
    CLOUD_POINT_COUNT,
    BarycentricSamples,
    find_closest_pair,
    measure_gap,
    measure_pair_gaps,
)
from ladis_core.geometry.triangles import compute_norms
from ladis_core.transfer.refinement.joint_closing import JointGap

MAX_CLOSED_GAP = 0.002
MIN_GAP_GROWTH = 0.001
MIN_OPEN_GAP = 0.004
MAX_SEAM_GAP = 0.02  # as between two doors
MIN_COMPONENT_AREA_FRACTION = 0.003  # the joints of a smaller component, such as a screw, are not checked
_SEARCH_RADIUS = 0.045  # about two sample spacings
_PAIR_COUNT = 8  # of samples, for each two components
_MAX_TIGHT_BOUND = 0.006
_MIN_BOUND_GROWTH = 0.003
_MAX_PITCH = 0.2
_MIN_GROWTH = 0.05  # of an extent; in a reduction, rigid brackets may stand off a narrower seat


class JointInspector:
    """Compares deformations of `encoding` with its source mesh. Its components are labeled on first use."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._areas = compute_norms(encoding.area_vectors)
        self._get_component_samples = cache(self._sample_component)
        self._source_gaps: dict[tuple[int, ...], float] = {}

    @synchronized_property
    def source_gap_bounds(self) -> FloatArray:
        """(k,) upper bounds on the gaps between neighboring components in the source mesh."""
        return self._compute_gap_bounds(self._encoding.vertices)

    def find_open_joint(self, vertices: FloatArray) -> str | None:
        """Describe two components that no longer touch at the (n, 3) `vertices` as a verb phrase, or return None."""
        gaps = (gap for gap in self.find_gaps(vertices) if gap.width > MIN_OPEN_GAP)
        return next((f"open a joint {self._describe_location(gap.sample_indices)}" for gap in gaps), None)

    @cache_last_call
    def find_gaps(self, vertices: FloatArray) -> list[JointGap]:
        """Find the joints that have opened visibly at the (n, 3) `vertices`."""
        growths = self._compute_gap_bounds(vertices) - self.source_gap_bounds
        # A tight bound, as between long faces, shows a small gap. A loose one grows with any stretch.
        min_growths = np.where(self.source_gap_bounds < _MAX_TIGHT_BOUND, MIN_GAP_GROWTH, _MIN_BOUND_GROWTH)
        gaps = [self._measure_joint(vertices, *indices) for indices in self._sample_pairs[growths > min_growths, 0]]
        return [gap for gap in gaps if gap and gap.width > gap.source_width + MIN_GAP_GROWTH]

    def find_widened_seam(self, vertices: FloatArray) -> str | None:
        """Describe a narrow gap that an enlargement to the (n, 3) `vertices` has pulled wide open, or return None.

        Slats keep their width, so the gap between two of them may take the stretch of a whole pitch.
        """
        used_indices = self._encoding.used_vertex_indices
        extents = [np.ptp(positions[used_indices], axis=0) + 1e-6 for positions in (self._encoding.vertices, vertices)]
        if (growth := (extents[1] / extents[0]).max() - 1) < _MIN_GROWTH:
            return None
        max_gap = 2 * MAX_SEAM_GAP + _MAX_PITCH * growth
        is_suspect = (self.source_gap_bounds < MAX_SEAM_GAP) & (self._compute_gap_bounds(vertices) > max_gap)
        for sample_indices in self._sample_pairs[is_suspect, 0]:
            first, second = (
                samples.interpolate_values(vertices) for samples in self._sample_components(sample_indices)
            )
            if np.isinf(KDTree(first, balanced_tree=False).query(second, distance_upper_bound=max_gap)[0]).all():
                return f"open a wide gap {self._describe_location(sample_indices)}"
        return None

    def _measure_joint(self, vertices: FloatArray, *sample_indices: int) -> JointGap | None:
        """Measure the gap between the components of two samples, or return None if they do not touch in the source."""
        surfaces = self._sample_components(sample_indices)
        if sample_indices not in self._source_gaps:
            self._source_gaps[sample_indices] = measure_gap(self._encoding.vertices, *surfaces)
        if (source_width := self._source_gaps[sample_indices]) > MAX_CLOSED_GAP:
            return None
        return JointGap(sample_indices, find_closest_pair(vertices, *surfaces), source_width)

    def _describe_location(self, sample_indices: Sequence[int]) -> str:
        slots = (self._encoding.category.slots[index] for index in self._encoding.slot_indices[list(sample_indices)])
        names = dict.fromkeys(slot.name.replace("_", " ") for slot in slots)
        return f"{'between' if len(names) > 1 else 'at'} the {' and the '.join(names)}"

    def _compute_gap_bounds(self, vertices: FloatArray) -> FloatArray:
        """Compute the (k,) upper bounds on the gaps between the components of `_sample_pairs` at `vertices`."""
        encoding, samples = self._encoding, self._encoding.samples
        attached = BarycentricSamples(
            samples.face_indices, encoding.faces[samples.face_indices], samples.barycentric_weights
        )
        first, second = self._sample_pairs.reshape(-1, 2).T
        return measure_pair_gaps(vertices, attached[first], attached[second]).reshape(-1, _PAIR_COUNT).min(axis=1)

    def _sample_components(self, sample_indices: Sequence[int]) -> list[BarycentricSamples]:
        """Return dense samples of the component of each of `sample_indices`: all of it, because a joint may slide."""
        face_indices = self._encoding.samples.face_indices[list(sample_indices)]
        return list(map(self._get_component_samples, self._encoding.components.face_components[face_indices]))

    def _sample_component(self, component: int) -> BarycentricSamples:
        face_indices = np.flatnonzero(self._encoding.components.face_components == component)
        count = int(CLOUD_POINT_COUNT * self._areas[face_indices].sum() / self._areas.sum())
        return BarycentricSamples.from_faces(self._encoding.faces, face_indices, self._areas[face_indices], count)

    @synchronized_property
    def _sample_pairs(self) -> IntArray:
        """(k, `_PAIR_COUNT`, 2) the closest samples of each two large components, repeated if there are fewer."""
        samples, face_components = self._encoding.samples, self._encoding.components.face_components
        is_large = np.bincount(face_components, self._areas) > MIN_COMPONENT_AREA_FRACTION * self._areas.sum()
        if is_large.sum() < 2:
            return np.empty((0, _PAIR_COUNT, 2), int)
        components = face_components[samples.face_indices]
        pairs = KDTree(samples.points, balanced_tree=False).query_pairs(_SEARCH_RADIUS, output_type="ndarray")
        first, second = components[pairs.T]
        is_joint = (first != second) & is_large[first] & is_large[second]
        pairs, keys = pairs[is_joint], (np.minimum(first, second) * len(is_large) + np.maximum(first, second))[is_joint]
        order = np.lexsort([compute_norms(np.subtract(*samples.points[pairs.T])), keys])
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        return pairs[order[starts[:, None] + np.arange(_PAIR_COUNT) % counts[:, None]]]
