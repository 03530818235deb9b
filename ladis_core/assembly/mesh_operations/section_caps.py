"""Closes a member that slicing planes have cut, with edges that are as round as its cross-section's corners.

Lengths are relative to the object's longest side.
"""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.mesh_operations.polygon_triangulation import compute_polygon_area_vector, triangulate_polygon
from ladis_core.assembly.mesh_operations.submesh import compute_plane_distances
from ladis_core.geometry.primitives import SolidMesh, triangulate_grid
from ladis_core.geometry.triangles import compute_norms
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors

_MIN_CORNER_ANGLE = np.radians(1)  # Slicing a quad's diagonal adds a collinear point, which is no corner.
_MAX_ROUND_ANGLE = np.radians(62)
_RADIUS_QUANTILE = 0.85  # is high, because seams, grooves and the lines between planes are sharp on any member
_MIN_FILLET_RADIUS = 0.001
_MAX_FILLET_RADIUS = 0.02
_MAX_FILLET_WIDTH_RATIO = 0.4  # to twice the section's area over its perimeter, which is the width of a strip
_FILLET_HEIGHT_RATIO = 0.7  # to its width, so that a cut which is flush with the seat hardly protrudes
_FILLET_ANGLES = np.radians([0, 30, 60, 90])


def create_section_cap(rim: FloatArray, planes: FloatArray, is_rounded: bool) -> SolidMesh | None:
    """Cap a loop with one flat polygon for each stretch that lies in one plane.

    Args:
        rim: (k, 3) points of the loop, in the winding order of the cap.
        planes: (p, 4) slicing planes, whose normals point out of the member.
        is_rounded: Whether a fillet of quads may join the loop to the polygons.

    Returns:
        The cap, whose first k vertices are `rim`. None if the loop leaves the planes.
    """
    is_on_plane = compute_plane_distances(rim, planes) == 0
    is_on_plane &= np.roll(is_on_plane, -1, axis=0)
    if not is_on_plane.any(axis=1).all():
        return None
    edge_planes = (is_on_plane * is_on_plane.sum(axis=0)).argmax(axis=1)
    normals = planes[edge_planes, :3]
    # `winding` is -1 if the mesh's faces are inverted, and otherwise 1.
    winding = np.sign(compute_polygon_area_vector(rim) @ planes[np.unique(edge_planes), :3].sum(axis=0))
    polygons = _split_by_plane(rim, edge_planes, winding * planes[:, :3])
    area = sum(np.linalg.norm(compute_polygon_area_vector(rim[polygon])) for polygon in polygons)
    radius = _measure_fillet_radius(rim, float(area)) if is_rounded else 0
    rings = _create_fillet_rings(rim, normals, winding, radius) if radius > _MIN_FILLET_RADIUS else rim[None]
    indices = np.arange(rings[..., 0].size).reshape(len(rings), -1)
    fillet_faces = triangulate_grid(np.column_stack([indices, indices[:, 0]]).T)
    flat_faces = [indices[-1, polygon][triangulate_polygon(rings[-1, polygon])] for polygon in polygons]
    return rings.reshape(-1, 3), np.concatenate([fillet_faces, *flat_faces])


def _split_by_plane(rim: FloatArray, edge_planes: IntArray, normals: FloatArray) -> list[IntArray]:
    """Divide the loop into planar polygons of indices, along chords on the lines where its planes meet.

    Of the runs of edges in one plane that enclose surface on the side of that plane's row of `normals`, the one with
    the shortest chord contains no other. It is split off, and its chord joins the neighboring runs.
    """
    polygons, indices = [], np.arange(len(rim))
    while len(starts := np.flatnonzero(edge_planes != np.roll(edge_planes, 1))):
        ends = np.append(starts[1:], starts[0] + len(indices))
        runs = [np.arange(start, end + 1) % len(indices) for start, end in zip(starts, ends, strict=True)]
        costs = [
            (compute_polygon_area_vector(points) @ normals[plane] < -1e-9, np.linalg.norm(points[-1] - points[0]))
            for points, plane in zip((rim[indices[run]] for run in runs), edge_planes[starts], strict=True)
        ]
        run = runs[costs.index(min(costs))]
        polygons.append(indices[run])
        edge_planes = edge_planes.copy()
        edge_planes[run[0]] = edge_planes[run[-1]]
        indices, edge_planes = np.delete(indices, run[1:-1]), np.delete(edge_planes, run[1:-1])
    return [polygon for polygon in (*polygons, indices) if len(polygon) > 2]


def _measure_fillet_radius(rim: FloatArray, area: float) -> float:
    """Return a radius of curvature of `rim`, weighted by turning angle, as far as a cap of `area` holds it."""
    corners = rim[_compute_turning_angles(rim) > _MIN_CORNER_ANGLE]
    angles, lengths = _compute_turning_angles(corners), compute_norms(np.roll(corners, -1, axis=0) - corners)
    radii = np.minimum(lengths, np.roll(lengths, 1)) / angles.clip(_MIN_CORNER_ANGLE) * (angles < _MAX_ROUND_ANGLE)
    order = np.argsort(radii)
    radius = radii[order][np.searchsorted(np.cumsum(angles[order]), _RADIUS_QUANTILE * angles.sum())]
    return float(min(radius, _MAX_FILLET_WIDTH_RATIO * 2 * area / lengths.sum(), _MAX_FILLET_RADIUS))


def _compute_turning_angles(points: FloatArray) -> FloatArray:
    directions = normalize_vectors(np.roll(points, -1, axis=0) - points)
    return np.asarray(np.arccos(compute_dot_products(directions, np.roll(directions, 1, axis=0)).clip(-1, 1)))


def _create_fillet_rings(rim: FloatArray, edge_normals: FloatArray, winding: float, radius: float) -> FloatArray:
    """Return (4, k, 3) rings that leave `rim` along its planes' (k, 3) `edge_normals`, and turn inward by `radius`."""
    arc_lengths = np.append(0, np.cumsum(compute_norms(np.roll(rim, -1, axis=0) - rim)))
    # The tangent is a chord of several radii, so that the rings do not cross themselves in a corner.
    before, after = (
        np.column_stack(
            [np.interp(arc_lengths[:-1] + shift, arc_lengths[:-1], x, period=arc_lengths[-1]) for x in rim.T]
        )
        for shift in (-2 * radius, 2 * radius)
    )
    previous_normals = np.roll(edge_normals, 1, axis=0)
    cosines = compute_dot_products(edge_normals, previous_normals)[:, None]
    outward = (edge_normals + previous_normals) / (1 + cosines).clip(0.5)  # one unit from both planes of a vertex
    inward = winding * normalize_vectors(np.cross(outward, after - before))
    angles = _FILLET_ANGLES[:, None, None]
    return np.asarray(rim + radius * (_FILLET_HEIGHT_RATIO * np.sin(angles) * outward + (1 - np.cos(angles)) * inward))
