"""Checks of a finished operation against the request. They do not rely on the labels from which it was built."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.cross_sections import find_cross_sections
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, Landmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.graft_validation import find_graft_defect
from ladis_core.assembly.restructuring.back_pattern import count_runs
from ladis_core.geometry.graft import Graft

MIN_SIDE_RATIO = 0.4  # of the areas that are removed on the two sides
MAX_REMAINING_FRACTION = 0.6  # of the mirror image of what was removed
_MIRROR_TOLERANCE = 0.04  # relative to the longest side
_SCAN_RAY_COUNT = 1000
_SCAN_LINE_FRACTIONS = np.linspace(0.2, 0.8, 7)  # of the members' length


class RowScan(NamedTuple):
    """The box in which the members of a row are counted."""

    bounds: FloatArray  # (2, 3)
    axis: int  # along which the members are spaced
    view_axis: int  # along which the gaps between them are open


def validate_graft(landmarks: Landmarks, graft: Graft) -> None:
    """Raise `UnsupportedChangeError` if `graft` leaves an opening, a floating piece or a defective joint."""
    if defect := find_graft_defect(landmarks.encoding.vertices, landmarks.encoding.faces, graft):
        raise UnsupportedChangeError(defect)


def validate_both_sides_removed(landmarks: Landmarks, graft: Graft, part_name: str) -> None:
    """Raise `UnsupportedChangeError` if `graft` removes a part from one side, and its mirror image remains."""
    is_removed = ~graft.kept[landmarks.encoding.samples.face_indices]
    offsets = landmarks.points[:, 0]
    lesser_mask, greater_mask = sorted((is_removed & (offsets > 0), is_removed & (offsets < 0)), key=np.count_nonzero)
    if greater_mask.sum() < MIN_SAMPLE_COUNT or lesser_mask.sum() > MIN_SIDE_RATIO * greater_mask.sum():
        return
    distances, indices = KDTree(landmarks.points).query(landmarks.points[greater_mask] * (-1, 1, 1))
    if ((distances < _MIRROR_TOLERANCE) & ~is_removed[indices]).mean() > MAX_REMAINING_FRACTION:
        raise UnsupportedChangeError(
            f'would remove the {part_name} on one side only. Select the faces of both sides and say "remove these"'
        )


def validate_leg_count(landmarks: Landmarks, graft: Graft, expected_count: int) -> None:
    """Raise `UnsupportedChangeError` unless the result of `graft` has `expected_count` separate footprints."""
    faces = graft.get_result_faces(landmarks.encoding.faces)
    centers, _ = find_cross_sections(graft.vertices, faces, landmarks.footprint_height)
    _validate_count(len(centers), expected_count, "legs")


def validate_row_count(landmarks: Landmarks, graft: Graft, scan: RowScan, expected_count: int, noun: str) -> None:
    """Raise `UnsupportedChangeError` unless the result of `graft` shows `expected_count` members in `scan`.

    Lines of parallel rays cross the row. A run of hits is a member, unless it reaches an end of the line, as the frame
    does. One line with that count suffices, because objects may stand on a shelf or against a slat.
    """
    low, high = scan.bounds
    (length_axis,) = {0, 1, 2} - {scan.axis, scan.view_axis}
    fractions = np.zeros((len(_SCAN_LINE_FRACTIONS), _SCAN_RAY_COUNT, 3))
    fractions[..., scan.axis] = np.linspace(0, 1, _SCAN_RAY_COUNT)
    fractions[..., length_axis] = _SCAN_LINE_FRACTIONS[:, None]
    origins = (low + fractions * (high - low)).reshape(-1, 3)
    hits = landmarks.intersect_rays(origins, np.eye(3)[scan.view_axis], landmarks.create_ray_caster(graft))
    is_hit = (hits[:, scan.view_axis] < high[scan.view_axis]).reshape(fractions.shape[:2])
    gap_counts = count_runs(~is_hit)
    counts = (gap_counts - 1).clip(0)
    _validate_count(counts[np.abs(counts - expected_count).argmin()], expected_count, noun)


def _validate_count(count: int, expected_count: int, noun: str) -> None:
    if count != expected_count:
        raise UnsupportedChangeError(
            f"would leave {count} separate {noun} instead of {expected_count}, because "
            + ("some would touch each other or the frame" if count < expected_count else "some cannot be moved")
        )
