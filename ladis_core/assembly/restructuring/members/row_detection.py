"""Finds rows of slats, spindles, planks and cushions from their geometry. Lengths are relative to the longest side.

A row is a chain of similar pieces at equal distances along an axis. Slots only exclude pieces, such as drawer fronts,
and separate members that are welded to their frame.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, Landmarks
from ladis_core.assembly.restructuring.members.pieces import Pieces
from ladis_core.assembly.restructuring.members.rows import MemberRow, RowLimit, RowMember
from ladis_core.geometry.face_partition import FaceGraph

_SLAT_SLOTS = ("slat", "rung", "foot_slat", "foot_rung", "deck")
_CUSHION_SLOTS = ("seat", "panel")
_ROW_SLOTS = {
    "chair": (*_SLAT_SLOTS, *_CUSHION_SLOTS, "top_rail"),
    "table": ("top", "shelf"),
    "bed": (*_SLAT_SLOTS, "mattress", "panel", "foot_panel"),
    "generic": ("all body",),
}
_MIN_LENGTH = 0.06
_MAX_CANDIDATE_COUNT = 500  # Pairs of candidates are compared, so only the largest pieces are.
_MIN_SLAT_ASPECT = 2.5  # of a slat's length to its width
_MIN_CUSHION_SIZE = 0.25  # meters of width and of length
_MIN_TILE_FILL = 0.85  # of the pitch
_SIZE_TOLERANCE = 0.3  # between neighbors, as a log ratio
_PITCH_TOLERANCE = 0.2
_FITTING_MARGIN = 0.015
_STRAIGHTNESS_TOLERANCE = 5e-4


def find_rows(landmarks: Landmarks, axes: tuple[int, ...] = (0, 1, 2)) -> list[MemberRow]:
    """Return the rows of "slats" and "cushions" along `axes`. They share no face."""
    return RowDetector(landmarks).find_rows(axes) if landmarks.category.name in _ROW_SLOTS else []


def create_row_limit(row: MemberRow, face_index: int, position: float) -> RowLimit:
    """Return the limit at `position` along `row`, which follows the face `face_index`."""
    return RowLimit(face_index, position - row.vertices[row.faces[face_index], row.axis].mean())


class RowDetector:
    """The pieces of one shape, and the search for rows among them."""

    def __init__(self, landmarks: Landmarks) -> None:
        self._landmarks = landmarks
        encoding = landmarks.encoding
        labels = landmarks.face_component_indices
        slat_mask = landmarks.get_slot_mask(*_SLAT_SLOTS)
        if (slat_mask & ~landmarks.select_components(slat_mask, 0.6)).sum() > 3 * MIN_SAMPLE_COUNT:
            graph = FaceGraph(encoding.vertices, encoding.faces, encoding.samples)
            labels = graph.split_by_connectivity(graph.propagate_labels(slat_mask.astype(int)))
        self._pieces = Pieces(encoding.vertices, encoding.faces, labels)
        if landmarks.category.name == "chair":
            is_cushion = landmarks.select_components(landmarks.get_slot_mask(*_CUSHION_SLOTS), 0.7)
            cushion_labels = np.unique(labels[encoding.samples.face_indices[is_cushion]])
            self._pieces = self._pieces.split_at_seams(cushion_labels, _MIN_CUSHION_SIZE * landmarks.units_per_meter)

    def find_rows(self, axes: tuple[int, ...]) -> list[MemberRow]:
        """Return the rows along `axes`, the largest first."""
        pieces = self._pieces
        chains = [(axis, run) for axis in axes for run in self._iterate_runs(axis)]
        chains.sort(key=lambda chain: -pieces.areas[chain[1]].sum())
        is_free = np.ones(len(pieces.areas), bool)
        rows = []
        for axis, run in chains:
            if is_free[run].all() and (noun := self._classify_run(run, axis)):
                is_free[run] = False
                rows.append(self._create_row(noun, run, axis, is_free))
        return rows

    def _select_by_slots(self, *slots: str) -> BoolArray:
        """Return the mask of the pieces of which at least half belongs to `slots`."""
        sample_indices, labels = self._votes
        return 2 * np.bincount(labels, self._landmarks.get_slot_mask(*slots)[sample_indices]) >= np.bincount(labels)

    @cached_property
    def _votes(self) -> tuple[IntArray, IntArray]:
        """Pairs of a sample and a piece. Each piece also has the sample nearest its center, in case it is hidden."""
        samples, pieces = self._landmarks.encoding.samples, self._pieces
        nearest_indices = KDTree(samples.points).query(pieces.centers)[1]
        labels = np.append(pieces.labels[samples.face_indices], np.arange(len(nearest_indices)))
        return np.append(np.arange(len(samples.points)), nearest_indices), labels

    def _iterate_runs(self, axis: int) -> Iterator[IntArray]:
        """Yield the piece indices of each run of at least two similar pieces at equal distances along `axis`."""
        pieces = self._pieces
        cross_extents = np.delete(pieces.extents, axis, axis=1)
        indices = np.flatnonzero((cross_extents.max(axis=1) > _MIN_LENGTH) & (pieces.areas > 0))
        indices = indices[np.argsort(-pieces.areas[indices], kind="stable")[:_MAX_CANDIDATE_COUNT]]
        if not len(indices):
            return
        indices = indices[np.argsort(pieces.centers[indices, axis], kind="stable")]
        centers, lengths = pieces.centers[indices], cross_extents[indices].max(axis=1)
        widths = pieces.extents[indices, axis]
        offsets = centers - centers[:, None]
        distances, drifts = offsets[..., axis], np.linalg.norm(np.delete(offsets, axis, axis=2), axis=2)
        sizes = np.log(np.column_stack([lengths, widths + 0.002, np.sqrt(pieces.areas[indices])]))
        is_next = (np.abs(sizes - sizes[:, None]) < _SIZE_TOLERANCE).all(axis=2)
        is_next &= (distances > 0.7 * widths + 0.002) & (drifts < np.minimum(0.8 * distances, 0.25 * lengths))
        successors = np.where(is_next, distances + drifts, np.inf).argmin(axis=1)

        is_visited = np.zeros(len(indices), bool)
        for start in range(len(indices)):
            run = [start]
            while not is_visited[run[-1]] and is_next[run[-1], successor := successors[run[-1]]]:
                if (
                    len(run) > 1
                    and abs(distances[run[-1], successor] / distances[run[-2], run[-1]] - 1) > _PITCH_TOLERANCE
                ):
                    break
                is_visited[run[-1]] = True
                run.append(successor)
            if len(run) > 1:
                yield indices[run]

    def _classify_run(self, run: IntArray, axis: int) -> str:
        """Return the plural noun of the pieces `run`, or "" if they are no row."""
        landmarks, extents = self._landmarks, self._pieces.extents[run].mean(axis=0)
        width, length = extents[axis], np.delete(extents, axis).max()
        if self._select_by_slots(*_ROW_SLOTS[landmarks.category.name])[run].mean() < 0.5:
            return ""
        if length > _MIN_SLAT_ASPECT * width:
            # The rails at the two ends of a bed are similar too, but further apart than they are long.
            is_pair = (
                np.ptp(self._pieces.centers[run, axis]) < length and self._select_by_slots(*_SLAT_SLOTS)[run].any()
            )
            return "slats" if len(run) > 2 or is_pair else ""
        is_large = min(width, length) > _MIN_CUSHION_SIZE * landmarks.units_per_meter
        is_cushion = axis == 0 and is_large and self._select_by_slots(*_CUSHION_SLOTS)[run].all()
        return "cushions" if is_cushion and self._is_tiled(run, axis) else ""

    def _is_tiled(self, run: IntArray, axis: int) -> bool:
        pitch = np.diff(self._pieces.centers[run, axis]).mean()
        return bool(self._pieces.extents[run, axis].mean() > _MIN_TILE_FILL * pitch)

    def _create_row(self, noun: str, run: IntArray, axis: int, is_free: BoolArray) -> MemberRow:
        """Create the row of the pieces `run`, and clear the mask `is_free` for the fittings that it takes."""
        pieces, members = self._pieces, []
        for index in run:
            low, high = pieces.bounds[:, index]
            is_fitting = pieces.select_inside(low - _FITTING_MARGIN, high + _FITTING_MARGIN) & is_free
            is_free &= ~is_fitting
            members.append(RowMember(np.flatnonzero(pieces.labels == index), pieces.find_faces(is_fitting), run[:0]))
        length_axis = int(np.where(np.arange(3) == axis, 0, pieces.extents[run].mean(axis=0)).argmax())
        is_straight = np.delete(np.ptp(pieces.bounds[:, run], axis=1), axis, axis=1).max() < _STRAIGHTNESS_TOLERANCE
        degree = 0 if is_straight or noun == "cushions" else min(2, len(run) - 1)
        row = MemberRow(noun, pieces.vertices, pieces.faces, members, axis, length_axis, curve_degree=degree)
        if self._is_tiled(run, axis):
            return replace(row, is_tiled=True)
        return replace(row, limits=(self._find_limit(row, 0, 1), self._find_limit(row, -1, -2)))

    def _find_limit(self, row: MemberRow, index: int, neighbor_index: int) -> RowLimit | None:
        """Return the limit beyond the end member `index`, if about one gap separates that member from a frame."""
        centers, half_width = row.bounds.mean(axis=1), row.widths[index] / 2
        step = centers[index] - centers[neighbor_index]
        pitch = abs(step[row.axis])
        origin = centers[index] + step / pitch * (half_width + 1e-3)
        _, face_indices, _, points = self._landmarks.ray_caster.find_first_hits(origin, step[None] / pitch)
        gap = np.abs(points[:, row.axis] - origin[row.axis]).sum()
        if not 0.6 < gap / (pitch - 2 * half_width) < 2:
            return None
        return create_row_limit(row, face_indices[0], row.positions[index] + step[row.axis])
