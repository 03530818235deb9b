"""Detection of a floor or a display plinth that is connected to the objects on it, as in scans and generated meshes."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import ConvexHull

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import label_coincident_components
from ladis_core.geometry.directions import build_plane_basis
from ladis_core.geometry.triangles import compute_norms
from ladis_core.geometry.visible_points import draw_stratified_indices

SAMPLE_COUNT = 2000
MAX_THICKNESS = 0.18  # relative to the total height
MIN_HORIZONTAL_COSINE = 0.8  # between the normal of a horizontal face and the up direction
MIN_AREA_FRACTION = 0.12  # of the whole surface, in horizontal faces below MAX_THICKNESS
MIN_FOOTPRINT_RATIO = 1.25  # floor area over the area that the object covers in plan view
MAX_DISC_BASE_RATIO = 3.0  # the same ratio; below it, a plate under a single column is the object's own base
MIN_FEET_SPREAD = 0.15  # area between the feet over the area that the object covers


def find_floors(
    vertices: FloatArray, faces: IntArray, area_vectors: FloatArray
) -> Iterator[tuple[BoolArray, FloatArray]]:
    """Yield each filled, thin slab at one end of a mesh that extends beyond everything standing on it.

    Args:
        vertices: (n, 3) positions, in any pose and unit.
        faces: (m, 3) triangles with nonzero area.
        area_vectors: (m, 3) their `compute_area_vectors`.

    Yields:
        The (m,) mask of the slab's faces, and its (3,) unit normal, pointing to the objects.
    """
    cumulative_areas = np.cumsum(compute_norms(area_vectors), dtype=np.float64)
    face_indices = draw_stratified_indices(cumulative_areas, SAMPLE_COUNT)
    weights = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLE_COUNT)
    points = np.einsum("nk,nkd->nd", weights, vertices[faces[face_indices]])
    origin = points.mean(axis=0)
    points = points - origin
    normals = area_vectors[face_indices] / compute_norms(area_vectors[face_indices])[:, None]
    principal_axes = np.linalg.eigh(normals.T @ normals)[1].T
    for up in (*principal_axes[:0:-1], *-principal_axes[:0:-1]):
        for _ in range(2):
            heights = points @ up
            alignment = normals @ up
            is_low = heights < heights.min() + MAX_THICKNESS * np.ptp(heights)
            is_horizontal = is_low & (np.abs(alignment) > MIN_HORIZONTAL_COSINE)
            if is_horizontal.mean() < MIN_AREA_FRACTION or is_low.mean() > 0.995:
                break
            up = np.sign(alignment[is_horizontal]) @ normals[is_horizontal]
            up = up / np.linalg.norm(up)
        else:
            if plane := fit_floor_plane(points, normals, up, cumulative_areas[-1] / 2 / SAMPLE_COUNT):
                up, level, tolerance = plane
                yield _select_floor_faces(vertices, faces, (vertices - origin) @ up - level, tolerance), up


def fit_floor_plane(
    points: FloatArray, normals: FloatArray, up: FloatArray, sample_area: float
) -> tuple[FloatArray, float, float] | None:
    """Return the normal, height and height tolerance of the floor's upper surface, or None if there is no floor.

    Args:
        points: (n, 3) uniform surface samples.
        normals: (n, 3) their unit normals, of either sign.
        up: (3,) approximate unit normal of the floor.
        sample_area: Surface area per sample.
    """
    heights = points @ up
    xy_points = points @ build_plane_basis(up).T
    total_height = np.ptp(heights)
    is_low = heights < heights.min() + MAX_THICKNESS * total_height
    is_horizontal = is_low & (np.abs(normals @ up) > MIN_HORIZONTAL_COSINE)
    if min(is_horizontal.sum(), (~is_low).sum()) < 10:
        return None
    floor, footprint = (ConvexHull(xy_points[mask], qhull_options="QJ") for mask in (is_horizontal, ~is_low))
    is_margin = is_horizontal & ~_is_inside(footprint, xy_points)
    if (
        floor.volume < MIN_FOOTPRINT_RATIO * footprint.volume
        or _is_inside(floor, xy_points[~is_low]).mean() < 0.9
        or is_margin.sum() * sample_area < 0.75 * (floor.volume - footprint.volume)  # runners or spokes
    ):
        return None

    # A slab's upper surface holds the upper half of its samples, and a sheet's holds all of them.
    design = np.column_stack([xy_points, np.ones(len(xy_points))])[is_margin]
    upward_normals = normals[is_margin] * np.sign(normals[is_margin] @ up)[:, None]
    median_normal = np.median(upward_normals, axis=0)
    median_normal /= np.linalg.norm(median_normal)
    if np.median(compute_norms(upward_normals - median_normal)) < 1e-3:
        up = median_normal
    else:
        is_upper = heights[is_margin] > np.median(heights[is_margin])
        for _ in range(4):
            slope = np.linalg.lstsq(design[is_upper], heights[is_margin][is_upper], rcond=None)[0]
            residuals = heights[is_margin] - design @ slope
            is_upper = residuals >= np.median(residuals)
        up = up - slope[:2] @ build_plane_basis(up)
        up /= np.linalg.norm(up)
    heights = points @ up
    level, upper = np.quantile(heights[is_margin], [0.75, 0.9])
    tolerance = 4 * (upper - level) + 1e-3 * total_height
    if tolerance > 0.04 * total_height:  # a cone or a dome
        return None
    is_base = (heights > level + tolerance) & (heights < level + 0.25 * total_height)
    base_spread = _measure_hull_area(xy_points[is_base])
    # The flare of a disc base fills its outline. Spokes and runners do not.
    if np.abs(normals[is_base] @ up).sum() * sample_area > 0.6 * base_spread:
        base_spread = _measure_hull_area(xy_points[is_base & (heights > level + 0.1 * total_height)])
    is_spread = base_spread > MIN_FEET_SPREAD * footprint.volume
    return (up, level, tolerance) if is_spread or floor.volume > MAX_DISC_BASE_RATIO * footprint.volume else None


def _measure_hull_area(points: FloatArray) -> float:
    return ConvexHull(points, qhull_options="QJ").volume if len(points) > 3 else 0.0


def _is_inside(hull: ConvexHull, points: FloatArray) -> BoolArray:
    return (points @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1) < 0


def _select_floor_faces(vertices: FloatArray, faces: IntArray, heights: FloatArray, tolerance: float) -> BoolArray:
    """Return the mask of the faces below `tolerance`, and of isolated noise peaks just above it."""
    face_heights = heights[faces].max(axis=1)
    is_floor = face_heights < tolerance
    face_labels = label_coincident_components(vertices, faces[~is_floor])
    is_floor[~is_floor] = ~np.isin(face_labels, face_labels[face_heights[~is_floor] > 3 * tolerance])
    return is_floor
