"""Classifies the infill of a back from its silhouette, as seen from the front."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ladis_core.array_types import BoolArray, IntArray
from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks

# The silhouette's size, and regions of it. Row 0 is at the seat.
_ROW_COUNT = 81
_COLUMN_COUNT = 161
_CENTER_COLUMNS = slice(45, -45)  # excludes the posts
_SLAT_ROWS = slice(16, 64)
_LOWER_ROWS = slice(4, 28)
_MIDDLE_ROWS = slice(28, 68)
_UPPER_ROWS = slice(20, None)


@dataclass(frozen=True)
class BackPattern:
    """The type of a back's infill."""

    kind: str  # one of `BACK_TYPES`, or "other"
    slat_count: int = 0  # of slats or rungs, excluding the frame

    @classmethod
    def from_landmarks(cls, landmarks: ChairLandmarks) -> Self:
        """Classify the back of a chair that has one."""
        silhouette = _render_silhouette(landmarks)
        center = silhouette[:, _CENTER_COLUMNS]
        slat_count = int(np.quantile(count_runs(silhouette[_SLAT_ROWS]), 0.65)) - 2  # without the posts
        rung_count = int(np.median(count_runs(center.T))) - 1  # without the top rail
        if center[_MIDDLE_ROWS].mean() > 0.9 or (center[_UPPER_ROWS].mean() > 0.62 and rung_count < 1):
            if slat_count > 1:
                return cls("slatted back", slat_count)
            is_solid = center[_LOWER_ROWS].mean() > 0.7 or not landmarks.has_slots("post")
            return cls("solid back" if is_solid else "other")
        if landmarks.has_slots("brace") and landmarks.count_samples("brace") > landmarks.count_samples("slat", "rung"):
            return cls("other")
        if slat_count > 0:
            return cls("slatted back", slat_count)
        return cls("ladder back", rung_count) if rung_count > 0 else cls("open back")


def _render_silhouette(landmarks: ChairLandmarks) -> BoolArray:
    """Return the (_ROW_COUNT, _COLUMN_COUNT) hit mask of rays along +Y that cover the back without its headrest."""
    points = landmarks.points[part_masks.compute_back_mask(landmarks) & ~part_masks.compute_headrest_mask(landmarks)]
    x, z = np.meshgrid(
        np.linspace(-1.1, 1.1, _COLUMN_COUNT) * np.quantile(np.abs(points[:, 0]), 0.99),
        np.linspace(landmarks.platform_top + 0.01, points[:, 2].max() + 0.01, _ROW_COUNT),
    )
    origins = np.column_stack([x.ravel(), np.full(x.size, points[:, 1].min() - 0.01), z.ravel()])
    return np.isfinite(landmarks.intersect_rays(origins, (0, 1, 0))[:, 0]).reshape(x.shape)


def count_runs(mask: BoolArray) -> IntArray:
    """Count the runs of True in each row of `mask`."""
    return (np.diff(mask.astype(int), axis=1, prepend=0) > 0).sum(axis=1)
