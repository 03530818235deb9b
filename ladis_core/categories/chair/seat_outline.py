"""The outline of a seat, from the geometry around its exposed top.

Labels are uncertain where a seat meets the arms or the back, so they only select the top.
"""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.categories.platform_dimensions import Platform
from ladis_core.geometry.plane_sections import MeshPoints, PlaneSections, find_group_maxima
from ladis_core.geometry.sample_regions import DeformedSamples, MissingRegionError, X, Y, Z, cache_by_source
from ladis_core.geometry.surface_probes import Probes, slice_surface

_MIN_RELATIVE_SHARE = 0.3  # of the top's samples, relative to the component that has the most
_MIN_SEAT_FRACTION = 0.8  # of the samples of a component that is not welded to another part
_PLANE_POSITIONS = np.linspace(-0.6, 0.6, 7)  # in half extents of the top; the legs are beyond
_END_POSITION = 0.5  # likewise, beyond which samples give the height of an end
_CORNER_SLOPES = (-0.2, 0, 0.2)  # A tilt may bring the upper or the lower corner of an edge out.
_MIN_TOP_LENGTH = 0.02  # of a contour of the seat
# The range of heights in which an edge is sought, relative to the top and in fractions of the shape's height.
_MAX_DROP, _MAX_RISE = 0.08, 0.03


class Seat(Platform):
    """A platform that ends at its free edges, or at an arm or a back to which it is welded."""

    def measure_bounds(self, shape: DeformedSamples, axis: int) -> tuple[float, float]:
        """Measure the seat's lowest and highest coordinate along the horizontal `axis`."""
        if len(vertex_indices := _find_member_vertices(shape, self)):
            coordinates = shape.vertices[:, axis].take(vertex_indices)
        else:
            try:
                coordinates = _probe_edges(shape, self, axis).compute_positions(shape)[:, axis]
            except MissingRegionError:
                return super().measure_bounds(shape, axis)
        return coordinates.min(), coordinates.max()

    def measure_top_bounds(self, shape: DeformedSamples, axis: int) -> tuple[float, float]:
        """Measure the bounds of a separate seat, or else those of the exposed top, which need no cross-sections."""
        if len(_find_member_vertices(shape, self)):
            return self.measure_bounds(shape, axis)
        return self.select_top(shape).measure_bounds(axis)


@cache_by_source
def _find_member_vertices(shape: DeformedSamples, seat: Seat) -> IntArray:
    """Return the vertices of the components that form the top, or none if one of them extends into another part."""
    source = shape.source
    surface = source.proxied_encoding or source
    components, face_indices = surface.components, surface.samples.face_indices
    fractions = components.compute_fractions(source.compute_slot_mask(seat.fallback_selector))
    top_components = components.face_components[face_indices[seat.select_top(shape).sample_indices]]
    counts = np.bincount(top_components, minlength=len(fractions))
    is_main: BoolArray = counts > _MIN_RELATIVE_SHARE * counts.max()
    if source.proxied_encoding or fractions[is_main].min() < _MIN_SEAT_FRACTION:
        return np.zeros(0, int)
    return source.used_vertex_indices[is_main[components.vertex_components[source.used_vertex_indices]]]


@cache_by_source
def _probe_edges(shape: DeformedSamples, seat: Seat, axis: int) -> Probes:
    """Probe both ends of the seat's vertical cross-sections along `axis`."""
    top = seat.select_top(shape)
    center, half_extents = top.compute_rest_bounds().mean(axis=0), np.ptp(top.compute_rest_bounds(), axis=0) / 2
    normal_axis = X + Y - axis
    sections = slice_surface(shape, normal_axis, center[normal_axis] + _PLANE_POSITIONS * half_extents[normal_axis])
    contours = sections.label_contours()
    top_lengths = np.bincount(contours, sections.lengths * top.contains_points(sections.midpoints))
    sections = sections.select_segments(top_lengths[contours] > _MIN_TOP_LENGTH)
    ends = []
    for sign in (-1, 1):
        # The heights follow the top near this end, so that they move with it when the seat tilts.
        end = top.prefer_samples(sign * top.normalize_coordinates(axis) > _END_POSITION)
        limits = np.quantile(end.points[:, Z], [0.1, 0.9]) + shape.measure_extent(Z) * np.array([-_MAX_DROP, _MAX_RISE])
        ends += _find_ends(sections, center, sign * np.eye(3)[axis], *limits)
    return Probes.from_points(shape, MeshPoints.concatenate_points(ends))


def _find_ends(
    sections: PlaneSections, center: FloatArray, direction: FloatArray, low: float, high: float
) -> list[MeshPoints]:
    """Find where each plane's `sections` end, from `center` along `direction` and between the heights `low` and `high`.

    That is the nearest wall that rises above `high`, or else the furthest point and the corners above and below it.
    """
    walls, wall_planes = sections.find_crossings(Z, np.full((len(_PLANE_POSITIONS), 1), high))
    endpoints = MeshPoints(sections.endpoints.reshape(-1, 3), sections.face_indices.repeat(2))
    points = MeshPoints.concatenate_points([walls, endpoints])
    planes = np.append(wall_planes, sections.plane_indices.repeat(2))
    distances, heights = (points.positions - center) @ direction, points.positions[:, Z]
    is_wall = np.arange(len(planes)) < len(wall_planes)
    if not len(indices := np.flatnonzero((distances > 0) & (is_wall | ((heights > low) & (heights < high))))):
        raise MissingRegionError
    ranks = (np.where(is_wall, 4 - distances, distances + slope * heights) for slope in _CORNER_SLOPES)
    return [points.select_points(indices[find_group_maxima(row[indices], planes[indices])]) for row in ranks]
