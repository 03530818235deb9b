"""Confine the resize of a rectangular platform to the span between its supports.

The overhang and the drawer units lie outside that span, so they translate and keep their sizes.
"""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.transfer.carcass.deformer import has_rectangular_overhang

_MIN_SAMPLE_COUNT = 30
_INNER_FACE_QUANTILE = 0.03
_MIN_SPAN_FRACTION = 0.2  # of the platform's extent; a shorter span would be distorted by the whole change
_MIN_BASELINE = 1e-4  # of a slope, for a face that is perpendicular to the axis
_MAX_COMPRESSION = 0.45  # of a span; the rest of a reduction scales the whole shape


class Span(NamedTuple):
    """The distances from the center to the supports' inner faces and to the platform's edge, along one axis."""

    inner_face: float
    edge: float

    def compute_targets(self, encoding: Encoding, axis: int, ratio: float) -> FloatArray:
        """Compute the (4, sample_count) targets along `axis` that scale the platform's extent by `ratio`.

        They are interpolated from the corners of each face, since a face that crosses `inner_face` cannot follow the
        change of slope there.

        Args:
            encoding: The shape.
            axis: The axis of this span.
            ratio: The new extent relative to the source's.
        """
        corners = encoding.vertices[encoding.faces[encoding.samples.face_indices], axis]
        values = (self._compute_displacements(corners, ratio) * encoding.samples.barycentric_weights).sum(axis=1)
        low, high = corners.min(axis=1) - _MIN_BASELINE, corners.max(axis=1) + _MIN_BASELINE
        slopes = (self._compute_displacements(high, ratio) - self._compute_displacements(low, ratio)) / (high - low)
        return np.vstack([values, slopes * encoding.samples.frames[..., axis]])

    def _compute_displacements(self, positions: FloatArray, ratio: float) -> FloatArray:
        growth = max((ratio - 1) * self.edge, -_MAX_COMPRESSION * self.inner_face)
        stretched = positions + growth * np.clip(positions / self.inner_face, -1, 1)
        return stretched * ratio * self.edge / (self.edge + growth) - positions


def find_spans(encoding: Encoding) -> dict[int, Span]:
    """Return the span of each horizontal axis along which the supports stand apart."""
    if not has_rectangular_overhang(encoding):
        return {}
    distances = np.abs(encoding.samples.points[:, :2])
    is_support = encoding.compute_role_mask("front_support", "rear_support", "side_support", "hub")
    if is_support.sum() < _MIN_SAMPLE_COUNT:
        return {}
    inner_faces = np.quantile(distances[is_support], _INNER_FACE_QUANTILE, axis=0)
    spans = map(Span, inner_faces, distances.max(axis=0))
    return {axis: span for axis, span in enumerate(spans) if span.inner_face > _MIN_SPAN_FRACTION * span.edge}
