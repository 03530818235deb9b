"""The connected components of a labeled mesh. Lengths are fractions of its longest side."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import compute_label_bounds, label_connected_components
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.geometry.topology import MeshTopology
from ladis_core.geometry.triangles import find_used_vertices

_MIN_SOLID_FACE_COUNT = 4
_CONGRUENCE_TOLERANCE = 0.001
_MAX_FITTING_EXTENTS = (0.12, 0.7)  # the second largest and the largest
_MIN_FITTING_FRACTION = 0.4  # of the samples on a component and its copies
_CONTACT_MARGIN = 0.0015
_SAMPLE_MARGIN = 0.012  # around a sample of a fitting that is welded to its panel
_MIN_WELDED_SAMPLE_COUNT = 3


class LabeledComponents:
    """Each component votes on a label together with its congruent copies, so that identical members get the same one.

    Attributes:
        face_components: (face_count,) the component of each face.
        vertex_components: (vertex_count,) the component of each vertex.
    """

    def __init__(self, vertices: FloatArray, topology: MeshTopology, samples: SurfaceSamples) -> None:
        self._vertices, self._faces, self._samples = vertices, topology.faces, samples
        self.face_components, self.vertex_components = topology.face_components, topology.vertex_components
        self._face_counts = np.bincount(self.face_components)
        self._fittings: dict[bytes, IntArray] = {}

    @cached_property
    def bounds(self) -> FloatArray:
        """(2, component_count, 3) the bounding boxes of the components."""
        used_indices = find_used_vertices(self._faces)
        return compute_label_bounds(self._vertices[used_indices], self.vertex_components[used_indices])

    def compute_fractions(self, sample_mask: BoolArray, includes_copies: bool = False) -> FloatArray:
        """Compute the (component_count,) fraction of each component's samples that are in `sample_mask`."""
        sample_indices, components = self._votes
        groups = self._congruence_classes if includes_copies else np.arange(len(self._face_counts))
        return (np.bincount(groups[components], sample_mask[sample_indices]) / np.bincount(groups[components]))[groups]

    def label_fittings(self, sample_mask: BoolArray) -> IntArray:
        """Find small assemblies, such as handles, from the (sample_count,) mask of their samples.

        Returns:
            (vertex_count,) the index of the fitting that contains each vertex, or -1.
        """
        if (key := sample_mask.tobytes()) not in self._fittings:
            self._fittings[key] = self._label_fittings(sample_mask)
        return self._fittings[key]

    def _label_fittings(self, sample_mask: BoolArray) -> IntArray:
        is_small = (np.sort(np.ptp(self.bounds, axis=0), axis=1)[:, 1:] < _MAX_FITTING_EXTENTS).all(axis=1)
        is_fitting = self.compute_fractions(sample_mask, includes_copies=True) > _MIN_FITTING_FRACTION
        is_fitting &= is_small & (self._face_counts >= _MIN_SOLID_FACE_COUNT)
        if is_fitting.any():
            labels = np.full(len(is_fitting), -1)
            low, high = self.bounds[:, is_fitting]
            labels[is_fitting] = _label_overlaps(low, high, _CONTACT_MARGIN)
            return labels[self.vertex_components]

        labels, points = np.full(len(self._vertices), -1), self._samples.points[sample_mask]
        if not len(points):
            return labels
        clusters = _label_overlaps(points, points, _SAMPLE_MARGIN)
        boxes = compute_label_bounds(points, clusters)[:, np.bincount(clusters) >= _MIN_WELDED_SAMPLE_COUNT]
        for index, (low, high) in enumerate(boxes.swapaxes(0, 1)):
            is_inside = ((self._vertices > low - _SAMPLE_MARGIN) & (self._vertices < high + _SAMPLE_MARGIN)).all(axis=1)
            labels[self._faces[is_inside[self._faces].all(axis=1)]] = index
        return labels

    @cached_property
    def _votes(self) -> tuple[IntArray, IntArray]:
        """Pairs of a sample and a component. A component without samples takes the one nearest to its center."""
        components = self.face_components[self._samples.face_indices]
        unsampled = np.setdiff1d(np.arange(len(self._face_counts)), components)
        nearest_indices = KDTree(self._samples.points).query(self.bounds[:, unsampled].mean(axis=0))[1]
        return np.append(np.arange(len(components)), nearest_indices), np.append(components, unsampled)

    @cached_property
    def _congruence_classes(self) -> IntArray:
        sizes = np.rint(np.sort(np.ptp(self.bounds, axis=0), axis=1) / _CONGRUENCE_TOLERANCE)
        return np.unique(np.column_stack([self._face_counts, sizes]), axis=0, return_inverse=True)[1].ravel()


def _label_overlaps(low: FloatArray, high: FloatArray, margin: float) -> IntArray:
    """Label (n, 3) boxes so that those that overlap when enlarged by `margin` share a label."""
    centers, half_sizes = (low + high) / 2, (high - low) / 2 + margin
    first, second = KDTree(centers).query_pairs(2 * half_sizes.max(), p=np.inf, output_type="ndarray").T
    overlaps = (np.abs(centers[first] - centers[second]) < half_sizes[first] + half_sizes[second]).all(axis=1)
    return label_connected_components(first[overlaps], second[overlaps], len(centers))
