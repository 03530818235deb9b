"""One part of a library chair, in that chair's frame: +Z up, -Y forward, and the floor at z = 0."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from trimesh.triangles import area

from ladis_core.array_types import BoolArray, FloatArray, IntArray

_SAMPLE_COUNT = 800
_SAMPLE_WEIGHTS = np.random.default_rng(0).dirichlet(np.ones(3), _SAMPLE_COUNT)  # barycentric
_RADIUS_VERTEX_COUNT = 12
_MAX_SECTION_SCALE_RATIO = 1.5  # the scale of a cross-section over that of the bounding box, on one axis


@dataclass(frozen=True, eq=False)
class LibraryPart:
    """A triangle mesh with a medial axis. `name` and `title` are for display, and are not inputs of any network."""

    name: str  # "base", "seat", "back" or "arms"
    title: str  # for example "slatted back"
    vertices: FloatArray  # (n, 3)
    medial_points: FloatArray  # (n, 3) the point of the medial axis to which each vertex is bound
    faces: IntArray  # (m, 3)
    slot_indices: IntArray  # (m,) index into `CHAIR.slots`
    member_indices: IntArray  # (m,) the tube or slab that contains each face

    @classmethod
    def from_mesh(
        cls, name: str, title: str, vertices: FloatArray, faces: IntArray, slot_indices: IntArray
    ) -> "LibraryPart":
        """Create a part of one member without a medial axis, so that its cross-sections stretch with it."""
        member_indices = np.zeros(len(faces), int)
        return cls(name, title, vertices, vertices, faces.astype(int), slot_indices.astype(int), member_indices)

    @property
    def bounds(self) -> FloatArray:
        """(2, 3) minimum and maximum of the vertices."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @cached_property
    def sample_face_indices(self) -> IntArray:
        """The face that contains each of `sample_points`."""
        cumulative_areas = area(self.vertices[self.faces]).cumsum()
        quantiles = (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT
        return np.searchsorted(cumulative_areas, quantiles * cumulative_areas[-1])

    @cached_property
    def sample_points(self) -> FloatArray:
        """(sample_count, 3) points, stratified by area."""
        return np.einsum("nk,nkd->nd", _SAMPLE_WEIGHTS, self.vertices[self.faces[self.sample_face_indices]])

    def measure_radius(self, point: FloatArray) -> float:
        """Measure the radius, in the xy plane, of the member that is nearest to `point`."""
        nearest_indices = np.argsort(np.linalg.norm(self.medial_points - point, axis=1))[:_RADIUS_VERTEX_COUNT]
        return float(np.linalg.norm((self.vertices - self.medial_points)[nearest_indices, :2], axis=1).max())

    def select_faces(self, face_mask: BoolArray) -> "LibraryPart":
        """Return the part with only the faces in `face_mask`, and the vertices that they reference."""
        vertex_indices, faces = np.unique(self.faces[face_mask], return_inverse=True)
        return replace(
            self,
            vertices=self.vertices[vertex_indices],
            medial_points=self.medial_points[vertex_indices],
            faces=faces.reshape(-1, 3),
            slot_indices=self.slot_indices[face_mask],
            member_indices=self.member_indices[face_mask],
        )

    def move_medial_points(self, medial_points: FloatArray, section_scale: ArrayLike = 1.0) -> "LibraryPart":
        """Deform the medial axis independently of the cross-sections, so that a round leg stays round.

        Args:
            medial_points: (n, 3) new positions.
            section_scale: Factor for the (n, 3) offsets of the vertices from their medial points. It broadcasts.
        """
        vertices = medial_points + (self.vertices - self.medial_points) * section_scale
        return replace(self, vertices=vertices, medial_points=medial_points)

    def fit_to_box(self, min_corner: ArrayLike, max_corner: ArrayLike) -> "LibraryPart":
        """Stretch the part to the box from `min_corner` to `max_corner`, keeping its cross-sections where possible."""
        extents = np.maximum(np.ptp(self.vertices, axis=0), 1e-9)
        target_extents = np.subtract(max_corner, min_corner)
        box_scale = target_extents / extents
        medial_extents = np.ptp(self.medial_points, axis=0)
        # Where the extent is mostly cross-section, as in a board's thickness, the cross-section has to stretch.
        is_long = medial_extents > extents / 2
        uniform_scale = np.minimum(np.median(box_scale), _MAX_SECTION_SCALE_RATIO * box_scale)
        section_scale = np.where(is_long, uniform_scale, box_scale)
        target_medial_extents = target_extents - (extents - medial_extents) * section_scale
        medial_scale = np.where(is_long, target_medial_extents / np.maximum(medial_extents, 1e-9), box_scale)
        stretched = self.move_medial_points(self.medial_points * medial_scale, section_scale)

        lower, upper = stretched.bounds
        correction = target_extents / np.maximum(upper - lower, 1e-9)
        return stretched.move_medial_points((stretched.medial_points - lower) * correction + min_corner, correction)
