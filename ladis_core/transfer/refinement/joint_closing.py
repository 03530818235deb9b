"""Close the small gaps that a deformation opens between components. Lengths are relative to the longest side.

A long face moves with its corners only, so it can leave a member that touches it in between. Of the two components, the
one that points at the gap then extends to meet the other: a leg to its seat, or a rail to its post.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.contacts import MAX_MEASURED_GAP
from ladis_core.geometry.triangles import compute_norms

MAX_CLOSABLE_GAP = 0.015
_FALLOFF_RADII = (0.08, 0.2)  # Vertices move by the whole gap within the first, and not at all beyond the second.
_FLOOR_TOLERANCE = 0.002


class JointGap(NamedTuple):
    """Two components that touch in the source mesh, and are apart in its deformation."""

    sample_indices: tuple[int, ...]  # one sample of each component
    points: FloatArray | None  # (2, 3) their closest points, unless those are over MAX_MEASURED_GAP apart
    source_width: float

    @property
    def width(self) -> float:
        """The distance between the components."""
        return MAX_MEASURED_GAP if self.points is None else float(np.linalg.norm(self.points[1] - self.points[0]))


def compute_closing_displacements(encoding: Encoding, vertices: FloatArray, gaps: Sequence[JointGap]) -> FloatArray:
    """Compute the (n, 3) displacements of the deformed `vertices` that return each of `gaps` to its source width."""
    components, used_indices = encoding.components, encoding.used_vertex_indices
    vertex_components = components.vertex_components[used_indices]
    sums, totals = np.zeros_like(vertices), np.zeros(len(vertices))
    for gap in gaps:
        if gap.points is None or gap.width > MAX_CLOSABLE_GAP:
            continue
        direction = (gap.points[1] - gap.points[0]) / gap.width
        labels = components.face_components[encoding.samples.face_indices[list(gap.sample_indices)]]
        index_sets = [used_indices[vertex_components == label] for label in labels]
        weight_sets = [
            np.interp(compute_norms(vertices[indices] - point), _FALLOFF_RADII, (1, 0))
            for indices, point in zip(index_sets, gap.points, strict=True)
        ]
        # A component without a vertex near the gap cannot close it.
        alignments = [
            weights.max() * np.ptp(vertices[indices] @ direction) / np.linalg.norm(np.ptp(vertices[indices], axis=0))
            for indices, weights in zip(index_sets, weight_sets, strict=True)
        ]
        side = int(np.argmax(alignments))
        indices, weights = index_sets[side], weight_sets[side]
        sums[indices] += weights[:, None] * (-1) ** side * (gap.width - gap.source_width) * direction
        totals[indices] += weights
    sums[encoding.vertices[:, 2] < _FLOOR_TOLERANCE, 2] = 0
    return sums / totals.clip(1)[:, None]
