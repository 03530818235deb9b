"""Fit a frame, a centerline and a cross-section to the faces of one member."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.contacts import BarycentricSamples
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RayCaster
from ladis_core.geometry.triangles import compute_norms

SAMPLE_COUNT = 1500
MIN_BAR_ELONGATION = 2.5  # length over width
MAX_COMPACT_SECTION_RATIO = 2.0  # width over thickness; a flatter section is a board
MAX_SLICE_COUNT = 12
_RAY_OFFSET = 1e-4


@dataclass(frozen=True, eq=False)
class MemberShape:
    """A member as a cross-section that is swept along a polynomial centerline.

    Local coordinates are (w, u, v): along the member, across its width and across its thickness.

    Attributes:
        vertices: (n, 3) of the whole mesh.
        faces: (k, 3) the member's faces.
        samples: Uniform samples on those faces.
        axes: (3, 3) the unit vectors of w, u and v, as rows.
        is_bar: It is long, or stands for something that is, such as a short leg.
        is_swept: The model fits. It does not fit a ring, a loop of tube or a curved shell.
    """

    vertices: FloatArray
    faces: IntArray
    samples: BarycentricSamples
    axes: FloatArray
    is_bar: bool
    is_swept: bool = True

    @classmethod
    def from_faces(
        cls, vertices: FloatArray, faces: IntArray, face_areas: FloatArray, expected_axis: int | None = None
    ) -> "MemberShape":
        """Fit the (k, 3) `faces`. `expected_axis` (0 to 2) is the direction of a bar that is too short to show it."""
        samples = BarycentricSamples.from_faces(faces, np.arange(len(faces)), face_areas + 1e-30, SAMPLE_COUNT)
        points = samples.interpolate_values(vertices)
        points = points - points.mean(axis=0)
        principal_axes = np.linalg.eigh(points.T @ points)[1].T[::-1]
        length, width, _ = np.ptp(points @ principal_axes.T, axis=0)
        if is_long := bool(length > MIN_BAR_ELONGATION * width):
            axes = _fit_box_about(points, principal_axes[0])
        else:  # The principal axes of a square or a cube are arbitrary.
            boxes = [_fit_box_about(points, axis) for axis in (*np.eye(3), principal_axes[0], principal_axes[2])]
            volumes = [(np.ptp(points @ box.T, axis=0) + 1e-4).prod() for box in boxes]
            axes = boxes[int(np.argmin(np.multiply(volumes, (1, 1.02, 1.02, 1.1, 1.1))))]
        order = np.argsort(-np.ptp(points @ axes.T, axis=0))
        if expected_axis is not None and not is_long:
            first = np.abs(axes[:, expected_axis]).argmax()
            order = np.append(first, order[order != first])
        shape = cls(vertices, faces, samples, axes[order], is_long or expected_axis is not None)
        if shape.section[1] > shape.section[0]:
            shape = replace(shape, axes=shape.axes[[0, 2, 1]])
        return shape if shape._fills_section() else replace(shape, is_swept=False)

    def with_vertices(self, vertices: FloatArray) -> "MemberShape":
        """Return this member at new (n, 3) `vertices`, in the same frame."""
        return replace(self, vertices=vertices)

    @cached_property
    def vertex_indices(self) -> IntArray:
        """The member's vertices, in ascending order."""
        return np.unique(self.faces)

    @cached_property
    def points(self) -> FloatArray:
        """(SAMPLE_COUNT, 3) the positions of the samples."""
        return self.samples.interpolate_values(self.vertices)

    @cached_property
    def normals(self) -> FloatArray:
        """(SAMPLE_COUNT, 3) their unit normals, by the winding of the faces."""
        return self.samples.compute_normals(self.vertices)

    @cached_property
    def bounds(self) -> FloatArray:
        """(2, 3) the lowest and the highest coordinates along `axes`."""
        local = self.vertices[self.samples.corners.ravel()] @ self.axes.T
        return np.array([local.min(axis=0), local.max(axis=0)])

    @property
    def center(self) -> FloatArray:
        """(3,) the center of the oriented bounding box."""
        return self.bounds.mean(axis=0) @ self.axes

    @property
    def length(self) -> float:
        """The extent along w."""
        return float(self.bounds[1, 0] - self.bounds[0, 0])

    @cached_property
    def slice_sections(self) -> FloatArray:
        """(slice_count, 2) the width and the thickness of each slice along the member."""
        offsets = self.compute_offsets(self.points)
        return np.array([np.ptp(offsets[indices], axis=0) for indices in self._slices])

    @cached_property
    def section(self) -> FloatArray:
        """(2,) the typical width and thickness."""
        return np.median(self.slice_sections, axis=0)

    @property
    def has_compact_section(self) -> bool:
        """Whether it is a bar that is about as wide as it is thick."""
        return self.is_bar and bool(self.section.max() < MAX_COMPACT_SECTION_RATIO * self.section.min())

    @property
    def has_elbow(self) -> bool:
        """Whether it is a rod or a tube with an end that turns away from the fitted centerline."""
        is_outlier = (np.abs(self.compute_offsets(self.points)) > 1.5 * self.section.max()).any(axis=1)
        return self.has_compact_section and bool(is_outlier.mean() > 0.03)

    @property
    def wall_thickness(self) -> float:
        """The median distance through the material, or 0 for a single sheet."""
        chords = self.ray_lengths.min(axis=0)
        return float(np.median(chords[chords < MAX_RAY_DISTANCE])) if (chords < MAX_RAY_DISTANCE).mean() > 0.3 else 0.0

    @cached_property
    def ray_lengths(self) -> FloatArray:
        """(2, SAMPLE_COUNT) the distance to the member's own surface, along each normal and against it."""
        ray_caster = RayCaster.from_mesh(
            self.vertices[self.vertex_indices], np.searchsorted(self.vertex_indices, self.faces)
        )
        directions = self.normals, -self.normals
        return np.array(
            [ray_caster.compute_hit_distances(self.points + _RAY_OFFSET * vectors, vectors) for vectors in directions]
        )

    @property
    def roundness(self) -> float:
        """0 for a rectangular cross-section and 1 for an elliptical one."""
        offsets = np.abs(self.compute_offsets(self.points))
        supports = [(offsets[rows] / (offsets[rows].max(axis=0) + 1e-9)).sum(axis=1).max() for rows in self._slices]
        return float(np.clip((2 / max(np.median(supports), 1e-9) - 1) / (2**0.5 - 1), 0, 1))

    def compute_parameters(self, points: FloatArray) -> FloatArray:
        """Return (p,) the position of (p, 3) `points` along the member, from -1 at one end to 1 at the other."""
        return (points @ self.axes[0] - self.bounds[:, 0].mean()) / max(self.length / 2, 1e-9)

    def compute_centerline(self, parameters: FloatArray) -> FloatArray:
        """Return (p, 3) the centerline at (p,) `parameters`. Beyond the ends it continues along its chord."""
        clipped = np.clip(parameters, -1, 1)
        lateral = polynomial.polyval(clipped, self._coefficients).T
        lateral = lateral + np.outer(parameters - clipped, self._coefficients[1::2].sum(axis=0))
        return np.column_stack([self.bounds[:, 0].mean() + parameters * self.length / 2, lateral]) @ self.axes

    def compute_offsets(self, points: FloatArray) -> FloatArray:
        """Return (p, 2) the u and v of (p, 3) `points`, measured from the centerline."""
        return (points - self.compute_centerline(self.compute_parameters(points))) @ self.axes[1:].T

    def compute_deflections(self, parameters: FloatArray) -> FloatArray:
        """Return (p, 3) the vectors from the chord between the ends to the centerline, at (p,) `parameters`."""
        start, end = self.compute_centerline(np.array([-1.0, 1.0]))
        return self.compute_centerline(parameters) - start - np.outer((parameters + 1) / 2, end - start)

    @property
    def sagitta(self) -> float:
        """The largest distance between the centerline and its chord."""
        return float(compute_norms(self.compute_deflections(np.linspace(-1, 1, 21))).max())

    @cached_property
    def _slices(self) -> list[IntArray]:
        """The samples of each slice. The two outermost slices of a long member hold its joints, and are left out."""
        thickness = np.ptp(self.points @ self.axes[1:].T, axis=0).min()
        count = int(np.clip(2 * self.length / max(thickness, 1e-6), 3, MAX_SLICE_COUNT))
        indices = np.clip(((self.compute_parameters(self.points) + 1) / 2 * count).astype(int), 0, count - 1)
        slices = [np.flatnonzero(indices == index) for index in range(count)][
            slice(1, -1) if count > 7 else slice(None)
        ]
        return [rows for rows in slices if len(rows) > 8] or [np.arange(len(indices))]

    @cached_property
    def _coefficients(self) -> FloatArray:
        """(degree + 1, 2) u and v of the centerline, as polynomials of the parameter."""
        lateral, parameters = self.points @ self.axes[1:].T, self.compute_parameters(self.points)
        positions = np.array([(parameters[rows].min() + parameters[rows].max()) / 2 for rows in self._slices])
        lows = np.array([lateral[rows].min(axis=0) for rows in self._slices])
        highs = np.array([lateral[rows].max(axis=0) for rows in self._slices])
        centers = (lows + highs) / 2
        if len(positions) < 3:
            return np.array([centers.mean(axis=0), (0, 0)])
        line = polynomial.polyfit(positions, centers, 1)
        residuals = np.abs(polynomial.polyval(positions, line).T - centers).max(axis=0)
        if len(positions) < 6 or (residuals < 0.06 * np.median(highs - lows, axis=0)).all():
            return line
        return polynomial.polyfit(positions, centers, 3)

    def _fills_section(self) -> bool:
        """Return whether the material spans the fitted cross-section."""
        if self.section[0] < min(0.15 * self.length, 0.08):
            return True
        chords = self.ray_lengths.min(axis=0)
        for axis, extent in zip(self.axes[1:], self.section, strict=True):
            is_facing = np.abs(self.normals @ axis) > 0.7
            if is_facing.sum() > 20 and np.quantile(chords[is_facing], 0.6) < 0.4 * extent:
                return False
        return True


def _fit_box_about(points: FloatArray, axis: FloatArray) -> FloatArray:
    """Return (3, 3) the axes of the smallest box around `points` that has `axis` as its first row.

    The box of a round section is aligned with the canonical axes.
    """
    reference = np.eye(3)[np.abs(axis).argmin()]
    first = reference - axis * (axis @ reference)
    first /= np.linalg.norm(first)
    angles = np.radians(np.arange(0, 180, 3))
    directions = np.outer(np.cos(angles), first) + np.outer(np.sin(angles), np.cross(axis, first))
    areas = (np.ptp(points @ directions.T, axis=0) + 1e-4).reshape(2, -1).prod(axis=0)
    best = areas.argmin() if areas.min() < 0.9 * areas[0] else 0
    return np.array([axis, directions[best], directions[best + len(areas)]])
