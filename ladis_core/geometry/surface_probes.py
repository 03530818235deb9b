"""Probes: points at exact positions of a labeled mesh, which follow its deformations.

Random samples vary a dimension by several percent between two samplings of one mesh. Probes lie on cross-sections at
fixed fractions of a part, so that the samples and their labels only select the member that is measured.
"""

from typing import NamedTuple

import numpy as np
from trimesh.triangles import points_to_barycentric

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.plane_sections import MeshPoints, PlaneSections
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, find_nearest_samples

_MIN_WHOLE_FRACTION = 0.75  # of a contour's length; one with more of it in a region lies wholly in that region
_MIN_SHARED_LENGTH = 0.15  # A smaller portion of a contour that is mostly outside a region is a labeling error.


class Probes(NamedTuple):
    """An array of points, each of which is an offset plus a weighted sum of three vertices."""

    offsets: FloatArray  # (..., 3); zero except on a dense proxy, whose faces do not contain the points
    vertex_indices: IntArray  # (..., 3)
    weights: FloatArray  # (..., 1, 3)

    @classmethod
    def from_points(cls, shape: DeformedSamples, points: MeshPoints) -> "Probes":
        """Attach `points`, which come from `slice_surface`, to the source of `shape`."""
        source = shape.source
        positions, face_indices = points.positions.reshape(-1, 3), points.face_indices.ravel()
        if source.proxied_encoding:
            nearest_indices = find_nearest_samples(source.proxied_encoding, MeshPoints(positions, face_indices))
            face_indices = source.samples.face_indices[nearest_indices]
        vertex_indices = source.faces[face_indices]
        corners = source.vertices[vertex_indices]
        weights = points_to_barycentric(corners, positions, "cross")[:, None]
        offsets, array_shape = positions - (weights @ corners)[:, 0], points.positions.shape
        return cls(
            offsets.reshape(array_shape), vertex_indices.reshape(array_shape), weights.reshape(*array_shape[:-1], 1, 3)
        )

    def compute_positions(self, shape: DeformedSamples) -> FloatArray:
        """Compute the (..., 3) positions on the deformed `shape`."""
        return self.offsets + (self.weights @ shape.vertices.take(self.vertex_indices, axis=0))[..., 0, :]


def slice_surface(shape: DeformedSamples, axis: int, levels: FloatArray) -> PlaneSections:
    """Intersect the undeformed mesh of `shape` with the planes across `axis` at `levels`."""
    mesh = shape.source.proxied_encoding or shape.source
    sections = PlaneSections.from_mesh(mesh.vertices, mesh.faces, axis, np.sort(levels))
    if not len(sections.face_indices):
        raise MissingRegionError
    return sections


def slice_slots(
    shape: DeformedSamples, selectors: tuple[str, ...], axis: int, levels: FloatArray
) -> tuple[PlaneSections, IntArray]:
    """Return the k segments of `slice_surface` that lie on the named slots, and their (k,) consecutive contours.

    The nearest samples vote for each contour as a whole, unless it is clearly divided between slots.
    """
    sections, region = slice_surface(shape, axis, levels), shape.select_slots(*selectors)
    contours, lengths = sections.label_contours(), sections.lengths
    is_inside = region.contains_points(sections.midpoints)
    inside_lengths = np.bincount(contours, lengths * is_inside)
    fractions = inside_lengths / np.bincount(contours, lengths)
    is_shared = (fractions > 1 - _MIN_WHOLE_FRACTION) | (inside_lengths > _MIN_SHARED_LENGTH)
    is_inside = (fractions > _MIN_WHOLE_FRACTION)[contours] | (is_inside & is_shared[contours])
    if not is_inside.any():
        raise MissingRegionError
    return sections.select_segments(is_inside), np.unique(contours[is_inside], return_inverse=True)[1]


def probe_section_extremes(
    shape: DeformedSamples,
    selectors: tuple[str, ...],
    axis: int,
    low: float,
    high: float,
    positions: FloatArray,
    directions: FloatArray,
) -> tuple[Probes, FloatArray]:
    """Probe the furthest points of the named slots along (d, 3) `directions`, in planes across `axis`.

    The ascending `positions` of the planes run from -1 at the coordinate `low` to 1 at `high`.

    Returns:
        (n, d) probes for the planes that intersect the slots, and their (n,) `positions`.
    """
    sections, _ = slice_slots(shape, selectors, axis, (low + high + positions * (high - low)) / 2)
    plane_indices, labels = np.unique(sections.plane_indices, return_inverse=True)
    return Probes.from_points(shape, sections.find_support_points(labels, directions)), positions[plane_indices]
