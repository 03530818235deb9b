"""The exact intersections of a mesh with parallel planes. Lengths are fractions of the mesh's longest side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import label_face_components, weld_unit_mesh
from ladis_core.geometry.triangles import compute_norms

HORIZONTAL_DIRECTIONS = np.array([(-1.0, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0)])
UPWARD = np.array([(0.0, 0, 1)])
_MIN_SEGMENT_LENGTH = 1e-7


class MeshPoints(NamedTuple):
    """Points on the faces of a mesh, in an array of any shape."""

    positions: FloatArray  # (..., 3)
    face_indices: IntArray  # (...)

    @classmethod
    def concatenate_points(cls, arrays: Sequence["MeshPoints"], axis: int = 0) -> "MeshPoints":
        """Join `arrays` along one of their leading axes."""
        return cls(*(np.concatenate(fields, axis) for fields in zip(*arrays, strict=True)))

    def select_points(self, indices: Any) -> "MeshPoints":
        """Index the leading axes of both arrays by `indices`."""
        return MeshPoints(self.positions[indices], self.face_indices[indices])


@dataclass(frozen=True)
class PlaneSections:
    """The k line segments in which planes intersect faces."""

    endpoints: FloatArray  # (k, 2, 3)
    face_indices: IntArray  # (k,)
    plane_indices: IntArray  # (k,)

    @classmethod
    def from_mesh(cls, vertices: FloatArray, faces: IntArray, axis: int, levels: FloatArray) -> "PlaneSections":
        """Intersect a mesh with the planes across `axis` at the ascending coordinates `levels`."""
        coordinates = np.ascontiguousarray(vertices[:, axis])
        first, second, third = (coordinates > levels[:, None]).sum(axis=0, dtype=np.int8).take(faces).T
        cut_faces = np.flatnonzero((first != second) | (first != third))
        bins, planes = np.array([first[cut_faces], second[cut_faces], third[cut_faces]]), np.arange(len(levels))
        rows, plane_indices = np.nonzero((bins.min(axis=0)[:, None] <= planes) & (planes < bins.max(axis=0)[:, None]))
        corners = vertices.take(faces.take(cut_faces[rows], axis=0), axis=0)
        heights = corners[:, :, axis] - levels[plane_indices, None]
        # Exactly two edges of each face have one end above the plane. Edge i ends at corner i.
        is_above = heights > 0
        ends = np.flatnonzero(is_above != is_above[:, [2, 0, 1]])
        starts = ends + np.where(ends % 3, -1, 2)
        end_heights, corners = heights.take(ends), corners.reshape(-1, 3)
        fractions = (end_heights / (end_heights - heights.take(starts)))[:, None]
        points = (1 - fractions) * corners.take(ends, axis=0) + fractions * corners.take(starts, axis=0)
        sections = cls(points.reshape(-1, 2, 3), cut_faces[rows], plane_indices)
        return sections.select_segments(sections.lengths > _MIN_SEGMENT_LENGTH)

    @cached_property
    def lengths(self) -> FloatArray:
        """(k,) lengths of the segments."""
        return compute_norms(self.endpoints[:, 1] - self.endpoints[:, 0])

    @property
    def midpoints(self) -> MeshPoints:
        """(k,) centers of the segments."""
        return MeshPoints((self.endpoints[:, 0] + self.endpoints[:, 1]) / 2, self.face_indices)

    def select_segments(self, indices: IntArray | BoolArray) -> "PlaneSections":
        """Return the segments `indices`."""
        return PlaneSections(self.endpoints[indices], self.face_indices[indices], self.plane_indices[indices])

    def label_contours(self) -> IntArray:
        """Return (k,) consecutive labels from 0 that are equal for connected segments."""
        return label_face_components(weld_unit_mesh(self.endpoints.reshape(-1, 3)).reshape(-1, 2)[:, [0, 1, 1]])

    def find_support_points(self, labels: IntArray, directions: FloatArray) -> MeshPoints:
        """Find the (label_count, d) points of each label's segments that are furthest along its `directions`.

        Args:
            labels: (k,) consecutive labels from 0.
            directions: (label_count, d, 3), or (d, 3) for all labels.
        """
        order = np.argsort(labels, kind="stable")
        points = MeshPoints(self.endpoints[order].reshape(-1, 3), self.face_indices[order].repeat(2))
        counts = 2 * np.bincount(labels)
        if directions.ndim == 3:
            projections = np.einsum("kdc,kc->dk", directions.repeat(counts, axis=0), points.positions)
        else:
            projections = directions @ points.positions.T
        starts = np.cumsum(counts) - counts
        is_furthest = projections == np.maximum.reduceat(projections, starts, axis=1).repeat(counts, axis=1)
        return points.select_points(np.maximum.reduceat(is_furthest * np.arange(counts.sum()), starts, axis=1).T)

    def find_crossings(self, axis: int, coordinates: FloatArray) -> tuple[MeshPoints, IntArray]:
        """Find the c points at which the segments reach the (plane_count, m) `coordinates` along `axis`.

        Returns:
            The points, and the (c,) index of each into the flattened `coordinates`.
        """
        starts, ends = (self.endpoints[:, end, axis, None] - coordinates[self.plane_indices] for end in (0, 1))
        segments, columns = mask = np.nonzero((starts > 0) != (ends > 0))
        first, second = self.endpoints[segments].swapaxes(0, 1)
        positions = first + (starts[mask] / (starts[mask] - ends[mask]))[:, None] * (second - first)
        query_indices = self.plane_indices[segments] * coordinates.shape[1] + columns
        return MeshPoints(positions, self.face_indices[segments]), query_indices


def find_group_maxima(values: FloatArray, labels: IntArray) -> IntArray:
    """Return the index of the largest of the (n,) `values` for each distinct label, in ascending order of label."""
    maxima = np.full(labels.max(initial=-1) + 1, -np.inf)
    np.maximum.at(maxima, labels, values)
    indices = np.flatnonzero(values == maxima[labels])
    return indices[np.unique(labels[indices], return_index=True)[1]]
