"""Find the edges of a member that are too long to follow a bend, or a change of its section's shape."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.triangles import compute_norms
from ladis_core.transfer.members.attributes import MemberOperator

LENGTHWISE_SEGMENT_COUNT, CROSSWISE_SEGMENT_COUNT = 8, 4
SURFACE_TOLERANCE = 5e-4  # as a fraction of the longest side


def count_member_cuts(operator: MemberOperator, segments: FloatArray) -> IntArray:
    """Return how often to cut each of (k, 2, 3) `segments`, so that the member can follow `operator`."""
    shape, counts = operator.shape, np.zeros(len(segments), int)
    if operator.attribute not in ("curve", "roundness"):
        return counts
    local = segments @ shape.axes.T
    is_near = (np.abs(local - shape.bounds.mean(axis=0)) < np.ptp(shape.bounds, axis=0) / 2 + 0.005).all(axis=(1, 2))
    starts, ends = segments[is_near, 0], segments[is_near, 1]
    if operator.attribute == "curve":
        spans = np.abs((ends - starts) @ shape.axes[0]) / shape.length * LENGTHWISE_SEGMENT_COUNT
    else:
        spans = np.abs(shape.compute_offsets(ends) - shape.compute_offsets(starts)) / shape.section
        spans = spans.max(axis=1) * CROSSWISE_SEGMENT_COUNT
    counts[is_near] = np.maximum(np.ceil(spans - 0.4) - 1, 0)
    if len(indices := np.flatnonzero(counts)):
        midpoints = segments[indices].mean(axis=1)
        distances = compute_norms(shape.samples.find_closest_points(shape.vertices, midpoints)[1] - midpoints)
        counts[indices] *= distances < SURFACE_TOLERANCE
    return counts
