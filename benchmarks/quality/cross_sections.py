"""Cross-sections that are bound to a mesh, and descriptors of outlines and curves."""

from __future__ import annotations

import numpy as np
import trimesh
from gauge import Pins

CALIPER_ANGLES = np.radians(np.arange(0, 180, 3))
BINDING_TOLERANCE = 1e-5
MIN_GROUP_GAP = 0.004
# A fillet of radius 1 reduces a right-angled corner's support value along (1, 1) by this much.
_FILLET_DEPTH = 2 - 2**0.5


def compute_cross_section(mesh: trimesh.Trimesh, axis: int, position: float) -> tuple[Pins, np.ndarray]:
    """Intersect `mesh` with the plane at `position` along `axis`.

    Returns:
        The 2n endpoints of the intersection segments, bound to the mesh in pairs, and their (n, 2, 3) positions.
    """
    normal = np.eye(3)[axis]
    segments, face_indices = trimesh.intersections.mesh_plane(mesh, normal, position * normal, return_faces=True)
    pins = Pins.on(mesh, segments.reshape(-1, 3), np.repeat(face_indices.astype(int), 2))
    # Barycentric coordinates are ill-conditioned on sliver faces, so those segments are dropped.
    errors = np.abs(pins.at(mesh.vertices).reshape(-1, 2, 3) - segments).max(axis=(1, 2))
    valid_mask = errors < BINDING_TOLERANCE
    return pins[np.repeat(valid_mask, 2)], segments[valid_mask]


def group_section_segments(pins: Pins, segments: np.ndarray, segment_mask: np.ndarray, axis: int) -> list[Pins]:
    """Split a cross-section at its gaps along one axis.

    Args:
        pins: The 2n bound endpoints from `compute_cross_section`.
        segments: (n, 2, 3) positions of the endpoints.
        segment_mask: (n,) mask of the segments to group.
        axis: The axis along which gaps separate groups.

    Returns:
        The endpoints of each group, in ascending order along `axis`.
    """
    if not segment_mask.any():
        return []
    starts = segments[..., axis].min(axis=1)
    ends = segments[..., axis].max(axis=1)
    order = np.flatnonzero(segment_mask)[np.argsort(starts[segment_mask])]
    gap_mask = starts[order][1:] > np.maximum.accumulate(ends[order])[:-1] + MIN_GROUP_GAP
    return [pins[np.r_[2 * group, 2 * group + 1]] for group in np.split(order, np.flatnonzero(gap_mask) + 1)]


def compute_caliper_widths(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the widths of the (n, 2) `outline` in each direction of `CALIPER_ANGLES`.

    Returns:
        For each direction: the width along it, the width perpendicular to it, and the mean of the two diagonal widths.
    """
    widths = np.ptp(outline @ np.array([np.cos(CALIPER_ANGLES), np.sin(CALIPER_ANGLES)]), axis=0)
    diagonal_shift = len(CALIPER_ANGLES) // 4
    diagonal_widths = (np.roll(widths, diagonal_shift) + np.roll(widths, -diagonal_shift)) / 2
    return widths, np.roll(widths, 2 * diagonal_shift), diagonal_widths


def measure_thickness(outline: np.ndarray) -> float:
    """Return the square root of the area of the minimum bounding rectangle of the (n, 2) `outline`."""
    widths, perpendicular_widths, _ = compute_caliper_widths(outline)
    return float(np.sqrt((widths * perpendicular_widths).min()))


def measure_roundness(outline: np.ndarray) -> float:
    """Return the roundness of the (n, 2) `outline`: 0 for a rectangle in any orientation, and 1 for a circle."""
    widths, perpendicular_widths, diagonal_widths = compute_caliper_widths(outline)
    fillet_diameters = (widths + perpendicular_widths - 2**0.5 * diagonal_widths) / _FILLET_DEPTH
    return float((fillet_diameters / (np.minimum(widths, perpendicular_widths) + 1e-9)).min())


def measure_corner_radius(lateral: np.ndarray, outward: np.ndarray) -> float:
    """Return the mean fillet radius of the two corners of an outline that have the largest `outward` coordinate.

    Args:
        lateral: (n,) coordinates of the outline along the edge that joins the two corners.
        outward: (n,) coordinates perpendicular to that edge.
    """
    depths = [side.max() + outward.max() - (side + outward).max() for side in (lateral, -lateral)]
    return float(np.mean(depths) / _FILLET_DEPTH)


def measure_sagitta(polyline: np.ndarray) -> float:
    """Return the largest distance of the (n, 3) `polyline` from the chord between its endpoints."""
    chord = polyline[-1] - polyline[0]
    offsets = polyline - polyline[0]
    return float(np.linalg.norm(np.cross(offsets, chord), axis=1).max() / np.linalg.norm(chord))


def fit_least_squares(values: np.ndarray, *terms: np.ndarray) -> np.ndarray:
    """Regress (n,) `values` on the (n,) `terms` and an intercept. Return the coefficient of each term."""
    return np.linalg.lstsq(np.column_stack([*terms, np.ones(len(values))]), values, rcond=None)[0][:-1]


def normalize_range(values: np.ndarray) -> np.ndarray:
    """Map `values` linearly onto [-1, 1]."""
    return 2 * (values - values.min()) / np.ptp(values) - 1
