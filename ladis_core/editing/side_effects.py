"""Compare a deformed mesh with the change that its latent describes, to detect side effects of the transfer."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.schema import Category, PrincipalAxis, Slot
from ladis_core.geometry.centerlines import mirror_to_positive_x
from ladis_core.geometry.triangles import compute_cross_product, compute_norms
from ladis_core.geometry.vectors import compute_dot_products
from ladis_core.transfer.sample_binding import SampleBinding

MIN_SAMPLE_COUNT = 100  # of a slot; smaller slots are not checked
# Each limit is on the change beyond what the latent describes. Angles are in degrees.
MAX_MEMBER_ROTATION = 3.0  # the lean of a vertical member, or the slope of a level top, as a whole
MAX_SIDE_TILT = 5.0  # of the faces of a vertical member, as when it tapers
MAX_TOP_TILT = 7.0  # of the faces of a level top, as when a narrow one twists
MAX_THICKNESS_CHANGE = np.log(1.25)
TILT_QUANTILE = 0.7
VERTICAL_TOLERANCE = 3.0  # degrees
MIN_VERTICAL_FRACTION = 0.6  # of a slot's samples; a slanted or looped member has fewer
MIN_TOP_SAMPLE_COUNT = 20
MIN_CLEARANCE = 0.06  # of free space above a top surface, relative to the shape's longest side
MIN_THICKNESS = 0.002  # relative to the shape's longest side; anything thinner is a sheet
MAX_BOARD_THICKNESS = 0.055  # likewise; a longer ray crosses a solid or closed carcass, which a resize stretches
MIN_SLOPE_BASELINE = 0.02  # likewise; the slope across a narrower top is damped
PROBE_OFFSET = 0.002  # the side of the tangent triangle that measures the latent's rotation of a sample


def find_side_effect(
    encoding: Encoding, vertices: FloatArray, latent: Tensor, requested_parts: Collection[str], tolerance: float = 1.0
) -> str | None:
    """Describe a vertical member that tilts, a level top that slopes, or an unrequested change of thickness.

    Args:
        encoding: The shape before the edit.
        vertices: (n, 3) edited vertices, in the shape's canonical frame.
        latent: The edited latent, which defines the expected change.
        requested_parts: The parts that the prompt names.
        tolerance: A factor on every limit.

    Returns:
        A verb phrase such as "tilt the front leg by 8.1°", or None if the mesh follows the latent.
    """
    comparison = _LatentComparison(encoding, vertices, latent, tolerance)
    for slot_index in np.flatnonzero(np.bincount(encoding.slot_indices) >= MIN_SAMPLE_COUNT):
        slot, slot_mask = encoding.category.slots[slot_index], encoding.slot_indices == slot_index
        slot_name = slot.name.replace("_", " ")
        if slot.principal_axis is PrincipalAxis.Z and (angle := comparison.measure_lean(slot_mask)):
            return f"tilt the {slot_name} by {angle:.1f}°"
        if angle := comparison.measure_slope(slot_mask):
            return f"slope the top of the {slot_name} by {angle:.1f}°"
        is_requested = _is_requested(encoding.category, slot, requested_parts)
        if not is_requested and (change := comparison.measure_thickness_change(slot_mask)):
            return f"change the thickness of the {slot_name} by {np.expm1(change):.0%}"
    return None


def _is_requested(category: Category, slot: Slot, requested_parts: Collection[str]) -> bool:
    return (
        slot.part in requested_parts
        or len(category.slots) == 1  # Every request is about the only slot of an object without parts.
        or ("solid_support" in slot.roles and bool(category.find_slots("board")))  # Such a plinth continues the sides.
        or ("post" in slot.roles and "base" in requested_parts)  # A post thickens with its leg.
    )


class _SampleChanges(NamedTuple):
    """What a deformation changes at each sample. All arrays are (sample_count,)."""

    tilts: FloatArray  # unsigned, in degrees
    elevations: FloatArray  # of the outward normals, in degrees
    heights: FloatArray
    thicknesses: FloatArray  # unsigned, as log ratios


class _LatentComparison:
    """Each public method takes the (sample_count,) mask of a slot, and returns 0 if that is within the limits."""

    def __init__(self, encoding: Encoding, vertices: FloatArray, latent: Tensor, tolerance: float) -> None:
        self._encoding, self._latent, self._tolerance = encoding, latent, tolerance
        self._samples = samples = encoding.samples
        self._source_elevations = np.degrees(np.arcsin(samples.normals[:, 2].clip(-1, 1)))
        triangles = vertices[encoding.faces[samples.face_indices]]
        opposite_triangles = vertices[encoding.faces[samples.opposite_face_indices]]
        self._actual = self._measure_changes(
            triangles,
            np.einsum("nk,nkd->nd", samples.barycentric_weights, triangles),
            np.einsum("nk,nkd->nd", samples.opposite_weights, opposite_triangles),
        )

    def measure_lean(self, slot_mask: BoolArray) -> float:
        """Measure the unrequested tilt in degrees of a vertical member's sides, or of the whole member."""
        mask = slot_mask & (np.abs(self._source_elevations) < VERTICAL_TOLERANCE)
        if mask.sum() <= MIN_VERTICAL_FRACTION * slot_mask.sum():
            return 0.0
        normals = mirror_to_positive_x(self._samples.normals[mask], self._samples.points[mask])
        basis = np.column_stack([normals[:, :2], np.ones(len(normals))])  # The constant absorbs a taper.

        def fit_lean(changes: _SampleChanges) -> FloatArray:
            return np.linalg.lstsq(basis, changes.elevations[mask], rcond=0.1)[0][:2]

        side_tilt = self._compare_quantile("tilts", mask, TILT_QUANTILE, MAX_SIDE_TILT)
        return side_tilt or self._compare_rotation(fit_lean)

    def measure_slope(self, slot_mask: BoolArray) -> float:
        """Measure the unrequested slope in degrees of a level, exposed top, or the tilt of its faces."""
        is_exposed = self._samples.ray_distances[:, 2] > MIN_CLEARANCE
        mask = slot_mask & (self._source_elevations > 90 - VERTICAL_TOLERANCE) & is_exposed
        if mask.sum() <= MIN_TOP_SAMPLE_COUNT:
            return 0.0
        # Level tops that rise by different amounts would also fit a slope.
        if np.median(self._actual.tilts[mask]) <= self._tolerance * MAX_MEMBER_ROTATION:
            return 0.0
        points = self._samples.points[mask]
        offsets = mirror_to_positive_x(points, points)[:, :2]
        offsets -= offsets.mean(axis=0)
        gram = offsets.T @ offsets + len(offsets) * MIN_SLOPE_BASELINE**2 * np.eye(2)

        def fit_slope(changes: _SampleChanges) -> FloatArray:
            return np.degrees(np.arctan(np.linalg.solve(gram, offsets.T @ changes.heights[mask])))

        return self._compare_rotation(fit_slope) or self._compare_quantile("tilts", mask, 0.5, MAX_TOP_TILT)

    def measure_thickness_change(self, slot_mask: BoolArray) -> float:
        """Measure the unrequested change of thickness, as a log ratio."""
        thicknesses = self._samples.ray_distances[:, 0]
        max_thickness = MAX_BOARD_THICKNESS if self._encoding.category.find_slots("board") else np.inf
        mask = slot_mask & (thicknesses > MIN_THICKNESS) & (thicknesses < max_thickness)
        if mask.sum() <= MIN_SAMPLE_COUNT / 2:
            return 0.0
        return self._compare_quantile("thicknesses", mask, 0.5, MAX_THICKNESS_CHANGE)

    def _compare_quantile(self, field: str, mask: BoolArray, quantile: float, limit: float) -> float:
        """Return the `quantile` of the excess of `field` over the latent's in `mask`, or 0 if it is within `limit`."""
        changes = getattr(self._actual, field)[mask]
        if np.quantile(changes, quantile) <= self._tolerance * limit:
            return 0.0
        excess = float(np.quantile(changes - getattr(self._expected, field)[mask], quantile))
        return excess if excess > self._tolerance * limit else 0.0

    def _compare_rotation(self, fit_angles: Callable[[_SampleChanges], FloatArray]) -> float:
        """Return the excess of two fitted angles over the latent's, or 0 if it is small. Falling short is no excess."""
        angles = fit_angles(self._actual)
        if np.hypot(*angles) <= self._tolerance * MAX_MEMBER_ROTATION:
            return 0.0
        expected = fit_angles(self._expected)
        excess = float(np.hypot(*(angles - angles.clip(np.minimum(expected, 0), np.maximum(expected, 0)))))
        return excess if excess > self._tolerance * MAX_MEMBER_ROTATION else 0.0

    @cached_property
    def _expected(self) -> _SampleChanges:
        """The changes that the latent describes. Most edits change nothing by enough to need them."""
        encoding, samples = self._encoding, self._samples
        tangent_points = samples.points + PROBE_OFFSET * samples.frames[:2]
        probes = np.stack([samples.points, *tangent_points, 2 * samples.medial_points - samples.points])
        empty_mask = np.zeros(len(encoding.slot_indices), bool)
        binding = SampleBinding(
            encoding.category, encoding.latent, probes, samples.medial_points, encoding.slot_indices, empty_mask
        )
        probes = probes + binding.compute_displacements(self._latent)
        return self._measure_changes(probes[:3].swapaxes(0, 1), probes[0], probes[3])

    def _measure_changes(
        self, triangles: FloatArray, points: FloatArray, opposite_points: FloatArray
    ) -> _SampleChanges:
        """Compare the source with the deformed (n, 3) samples, their (n, 3, 3) faces and the points opposite them."""
        samples = self._samples
        normals = compute_cross_product(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        normals /= compute_norms(normals)[:, None] + 1e-30
        outward_heights = normals[:, 2] * np.sign(compute_dot_products(normals, samples.normals))
        elevations = np.degrees(np.arcsin(outward_heights.clip(-1, 1)))
        thicknesses = np.abs(compute_dot_products(opposite_points - points, normals))
        return _SampleChanges(
            tilts=np.abs(np.abs(elevations) - np.abs(self._source_elevations)),
            elevations=elevations - self._source_elevations,
            heights=points[:, 2] - samples.points[:, 2],
            thicknesses=np.abs(np.log((thicknesses + 1e-4) / (samples.ray_distances[:, 0] + 1e-4))),
        )
