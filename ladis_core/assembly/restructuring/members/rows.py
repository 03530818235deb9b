"""A row of similar members, and the operation that changes their number. Lengths are relative to the longest side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import polynomial
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import UnsupportedChangeError
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh, compute_cap_weights, fill_holes
from ladis_core.assembly.mesh_operations.submesh import Submesh, find_coincident_vertices
from ladis_core.assembly.restructuring.slats import FRAME_MARGIN, MAX_FILL_FRACTION
from ladis_core.assembly.restructuring.verification import RowScan
from ladis_core.geometry.graft import Graft

MAX_MEMBER_COUNT = 200
MIN_WIDTH_RATIO = 0.2  # of a member's new width to its present one
_END_FRACTION = 0.15  # of a member; it keeps its shape when the member is resized
_TOLERANCE = 1e-4


class RowMember(NamedTuple):
    """Face indices into the mesh of a `MemberRow`."""

    body: IntArray
    fittings: IntArray  # such as screws, brackets and piping, which are copied with the body
    load: IntArray  # what stands on a shelf, which moves with it and is never copied


class RowLimit(NamedTuple):
    """The position at which a row would have its next member, if its frame were not there."""

    face_index: int  # of the frame
    offset: float  # from the center of that face along the row, so that the limit follows a deformation


@dataclass(frozen=True, eq=False)
class MemberRow:
    """Members in ascending order along `axis`.

    Attributes:
        noun: Their plural, for reports.
        length_axis: The axis along which each of them is longest, or for shelves the depth.
        limits: The lower and the upper limit. Without one, the outermost member stays where it is.
        is_tiled: Whether the members abut, as cushions and planks do, and so share the row's length.
        curve_degree: The degree of the polynomial that their ends follow, as on a curved back with an arched rail.
        base_load: The faces of what stands on the board under the first shelf, and stays there.
    """

    noun: str
    vertices: FloatArray
    faces: IntArray
    members: Sequence[RowMember]
    axis: int
    length_axis: int
    limits: tuple[RowLimit | None, RowLimit | None] = (None, None)
    is_tiled: bool = False
    curve_degree: int = 0
    base_load: IntArray | None = None

    @cached_property
    def bounds(self) -> FloatArray:
        """(member_count, 2, 3) the bounding box of each body."""
        points = (self.vertices[self.faces[member.body].ravel()] for member in self.members)
        return np.array([(values.min(axis=0), values.max(axis=0)) for values in points])

    @property
    def positions(self) -> FloatArray:
        """(member_count,) the centers along `axis`."""
        return self.bounds[..., self.axis].mean(axis=1)

    @property
    def widths(self) -> FloatArray:
        """(member_count,) the extents along `axis`."""
        return np.ptp(self.bounds[..., self.axis], axis=1)

    @property
    def face_indices(self) -> IntArray:
        """The faces that a change of the count may move or remove."""
        return np.concatenate([indices for member in self.members for indices in member])

    @property
    def loaded_count(self) -> int:
        """The number of members that have a load. A lower count removes some of the loads."""
        return sum(bool(len(member.load)) for member in self.members)

    @property
    def interval_count(self) -> int:
        """The number of pitches that the row spans."""
        return len(self.members) if self.is_tiled else len(self._compute_knots()) - 1

    @property
    def span(self) -> float:
        """The length of `interval_count` pitches."""
        if not self.is_tiled:
            return float(np.ptp(self._compute_knots()))
        return float(np.ptp(self.bounds[..., self.axis]) + self._tile_gap)

    def create_scan(self, count: int) -> RowScan:
        """Return the box in which a row that is not tiled shows its members, after a change to `count` of them."""
        bounds = np.array([self.bounds[:, 0].min(axis=0), self.bounds[:, 1].max(axis=0)])
        pitch = self.span / max(self.interval_count + count - len(self.members), 1)
        margins = [-FRAME_MARGIN * pitch if limit else self.widths.max() for limit in self.limits]
        bounds[:, self.axis] = self._compute_knots()[[0, -1]] + np.multiply(margins, (-1, 1))
        view_axis = self.length_axis if self.noun == "shelves" else 3 - self.axis - self.length_axis
        # Half the depth excludes a back panel or a mattress.
        depth_fraction = 1 if self.curve_degree and self.noun != "shelves" else 0.5
        low, high = bounds[:, view_axis]
        bounds[:, view_axis] = low - 10 * _TOLERANCE, low + depth_fraction * (high - low)
        return RowScan(bounds, self.axis, view_axis)

    def apply_deformation(self, vertices: FloatArray) -> Self:
        """Return the same row in the mesh with the (n, 3) positions `vertices`."""
        return replace(self, vertices=vertices)

    def change_count(self, graft: Graft, count: int, width: float | None = None) -> Graft:
        """Return `graft` with `count` members in this row. Existing ones are moved, and the nearest are copied.

        Args:
            graft: A patch to the row's mesh that has not changed the row yet.
            count: The new number of members.
            width: The largest width of a member that is not tiled, such as its width before a resize.

        Raises:
            UnsupportedChangeError: That many members, or their loads, do not fit.
        """
        min_count = 0 if not count else 1 if self.is_tiled else self.limits.count(None)
        if not min_count <= count <= MAX_MEMBER_COUNT:
            raise UnsupportedChangeError(
                f"would leave {count} {self.noun} (minimum {max(min_count, 1)}, maximum {MAX_MEMBER_COUNT})"
            )
        positions, widths = self._compute_layout(count, width)
        distances = np.abs(self.positions[:, None] - positions)
        load_bonuses = np.array([[bool(len(member.load))] for member in self.members])
        assignment = dict(zip(*linear_sum_assignment(distances - load_bonuses)[::-1], strict=True))
        self._validate_loads(assignment, positions)

        vertices, source = graft.vertices.copy(), Submesh.from_mesh(self.vertices, self.faces)
        is_removed = np.zeros(len(self.faces), bool)
        is_removed[self.face_indices] = True
        copies = []
        for slot, position in enumerate(positions):
            index = assignment.get(slot, distances[:, slot].argmin())
            body, fittings, load = self.members[index]
            copied_faces, moved_faces = np.r_[body, fittings], load[: len(load) * (slot in assignment)]
            is_removed[moved_faces] = False
            vertices[np.unique(self.faces[moved_faces]), self.axis] += position - self.positions[index]
            if slot in assignment and not self._is_welded:
                is_removed[copied_faces] = False
                indices = np.unique(self.faces[copied_faces])
                vertices[indices] = self._move_points(self.vertices[indices], index, position, widths[index])
            else:
                copy = source.select_faces(np.isin(np.arange(len(self.faces)), copied_faces))
                copy = cap_submesh(copy) if self._is_welded else copy
                copies.append(replace(copy, vertices=self._move_points(copy.vertices, index, position, widths[index])))
        graft = remove_and_cap(replace(graft, vertices=vertices), self.faces, is_removed)
        for copy in copies:
            graft = copy.add_to_graft(graft)
        return graft

    @cached_property
    def _is_welded(self) -> bool:
        """Whether a member shares a position with the frame or another member, so that moving it would tear them."""
        owners = np.full(len(self.faces), -1)
        for index, member in enumerate(self.members):
            owners[np.concatenate(member)] = index
        corners = find_coincident_vertices(self.vertices)[self.faces]
        vertex_owners = np.zeros(len(self.vertices), int)
        vertex_owners[corners] = owners[:, None]
        return bool((vertex_owners[corners] != owners[:, None]).any())

    @property
    def _tile_gap(self) -> float:
        gaps = self.bounds[1:, 0, self.axis] - self.bounds[:-1, 1, self.axis]
        return float(gaps.mean()) if len(gaps) else 0.0

    def _compute_knots(self) -> FloatArray:
        lower, upper = (
            [self.vertices[self.faces[limit.face_index], self.axis].mean() + limit.offset] if limit else []
            for limit in self.limits
        )
        return np.concatenate([lower, self.positions, upper])

    def _compute_layout(self, count: int, max_width: float | None) -> tuple[FloatArray, FloatArray]:
        """Return the (count,) new positions, and the (member_count,) width that each member or its copy gets."""
        widths = self.widths
        pitch = self.span / max(self.interval_count + count - len(widths), 1)
        if self.is_tiled:
            start = self.bounds[0, 0, self.axis] - self._tile_gap / 2
            positions, new_widths = start + pitch * (np.arange(count) + 0.5), 0 * widths + pitch - self._tile_gap
        else:
            # Resampling the present positions keeps an even spacing even, and a graded one graded.
            knots, has_lower_limit = self._compute_knots(), bool(self.limits[0])
            parameters = np.linspace(0, len(knots) - 1, len(knots) + count - len(widths))
            positions = np.interp(parameters, np.arange(len(knots)), knots)[has_lower_limit:][:count]
            fill_fraction = max(MAX_FILL_FRACTION, widths.max() * self.interval_count / self.span)
            new_widths = widths.clip(max=min(max_width or np.inf, fill_fraction * pitch))
        if count and (new_widths < MIN_WIDTH_RATIO * widths - _TOLERANCE).any():
            raise UnsupportedChangeError(f"asks for {count} {self.noun}, and there is no room for that many")
        return positions, new_widths

    def _validate_loads(self, assignment: dict[int, int], positions: FloatArray) -> None:
        ceilings = np.append(positions, self._compute_knots()[-1]) - self.widths.mean() / 2
        loads = [
            (self.members[index].load, positions[slot] - self.positions[index], ceilings[slot + 1])
            for slot, index in assignment.items()
        ]
        for load, offset, ceiling in [*loads, (self.base_load, 0, ceilings[0])]:
            if (
                load is not None
                and len(load)
                and self.vertices[self.faces[load], self.axis].max() + offset > ceiling + _TOLERANCE
            ):
                raise UnsupportedChangeError(f"would leave too little room for what stands on the {self.noun}")

    @cached_property
    def _end_curves(self) -> FloatArray:
        """(curve_degree + 1, 2, 3) polynomials that give the centers of a member's two ends from its position."""
        ends = []
        for member, (low, high) in zip(self.members, self.bounds[..., self.length_axis], strict=True):
            points = self.vertices[self.faces[member.body].ravel()]
            for end in (low, high):
                end_points = points[np.abs(points[:, self.length_axis] - end) <= _END_FRACTION * (high - low)]
                center = (end_points.min(axis=0) + end_points.max(axis=0)) / 2
                ends.append(np.where(np.arange(3) == self.length_axis, end, center))
        return polynomial.polyfit(self.positions, np.reshape(ends, (-1, 6)), self.curve_degree).reshape(-1, 2, 3)

    def _move_points(self, points: FloatArray, index: int, position: float, width: float) -> FloatArray:
        """Map (k, 3) `points` of the member `index` to a member of this `width` at `position`."""
        points, center, source_width = points.copy(), self.positions[index], self.widths[index]
        offsets = points[:, self.axis] - center
        inner_half_width = source_width / 2 - _END_FRACTION * min(width, source_width)
        growth = np.clip(offsets / max(inner_half_width, _TOLERANCE), -1, 1) * (width - source_width) / 2
        points[:, self.axis] = position + offsets + growth
        if self.curve_degree:
            source_ends, ends = (polynomial.polyval(value, self._end_curves) for value in (center, position))
            end_offsets = ends - source_ends
            end_offsets[:, self.axis] -= end_offsets[:, self.axis].mean()
            fractions = np.interp(points[:, self.length_axis], self.bounds[index, :, self.length_axis], (0, 1))
            points += np.column_stack([1 - fractions, fractions]) @ end_offsets
        return points


def remove_and_cap(graft: Graft, faces: IntArray, is_removed: BoolArray) -> Graft:
    """Return `graft` without the source's `faces` of the (m,) mask `is_removed`, and cap the holes that they leave."""
    if not is_removed.any():
        return graft
    triangles = graft.vertices[faces[is_removed]]
    edge_centers = KDTree((triangles + np.roll(triangles, 1, axis=1)).reshape(-1, 3) / 2)
    retained_indices = np.flatnonzero(graft.kept & ~is_removed)
    cap_faces, adjacent_indices = fill_holes(
        graft.vertices, faces[retained_indices], lambda points: edge_centers.query(points)[0] < _TOLERANCE
    )
    return replace(
        graft,
        kept=graft.kept & ~is_removed,
        faces=np.concatenate([graft.faces, cap_faces]),
        donors=np.concatenate([graft.donors, retained_indices[adjacent_indices]]),
        weights=np.concatenate([graft.weights, compute_cap_weights(np.tile(np.eye(3), (len(cap_faces), 1, 1)))]),
        is_copy=np.append(graft.is_copy, np.zeros(len(cap_faces), bool)),
    )
