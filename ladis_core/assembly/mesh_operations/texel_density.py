"""Maps generated faces into the UV island of their donor, at the texel density of the surface around them.

The result is stored as barycentric coordinates that extend beyond the donor, so it needs no UVs of its own. If the
engine does not have the mesh's UVs, the flat region around the donor stands for the island.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from trimesh.bounds import oriented_bounds_2D

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.loop_cuts import cut_loops, find_quads
from ladis_core.assembly.mesh_operations.submesh import select_new_faces
from ladis_core.files import Document
from ladis_core.geometry.connectivity import compute_boundary_mask, compute_label_bounds, label_face_components
from ladis_core.geometry.contacts import BarycentricSamples
from ladis_core.geometry.directions import build_plane_basis
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.uv_packing import compute_box_projection, compute_uv_areas, count_coverage, find_largest_rectangle

_MIN_FLAT_COSINE = 0.85
_MIN_SIDE_COSINE = 0.5
_MAX_ISLAND_FRACTION = 0.15  # of the surface
_ISLAND_RESOLUTION = 48
_MIN_UV_AREA = 1e-12  # A smaller donor reads one color of a palette.
_TILING_MARGIN = 0.05
_MAX_QUAD_OVERSIZE = 1.2  # of a side of the rectangle
_MAX_SEGMENT_COUNT = 12
_MIN_COMPENSATED_SCALE = 0.5  # limits the anisotropy
_NEIGHBOR_SAMPLE_COUNT = 4000
_NEIGHBOR_COUNT = 6
_MAX_DENSITY_RATIO = 4  # between new faces and their donor
_MAX_SUBSTITUTE_UV_DISTANCE = 0.05  # less than a swatch of a palette
_HASH_FACTORS = np.random.default_rng(0).integers(1 << 62, size=5, dtype=np.uint64) | np.uint64(1)


def is_tiling(uv: FloatArray) -> bool:
    """Return whether the (..., 2) coordinates `uv` span more than one repeat of their texture."""
    return bool(np.ptp(uv.reshape(-1, 2), axis=0).max() > 1 + _TILING_MARGIN)


def match_texel_density(graft: Graft, source: Document) -> Graft:
    """Return the patch `graft` to `source` with new weights for its generated faces, and loop cuts if they need any."""
    if graft.is_copy.all():
        return graft
    atlas = _Atlas(source)
    for first_donor in np.unique(graft.donors[~graft.is_copy]):
        face_mask = _select_generated(graft, first_donor)
        if not (chart := atlas.find_chart(first_donor, graft.vertices, graft.faces[face_mask])):
            continue
        graft = replace(graft, donors=np.where(face_mask, donor := chart.donor, graft.donors))
        if source.corner_uvs is not None:  # A mesh that may have no texture does not get more faces.
            graft = _subdivide_large_quads(graft, donor, chart.size)
        face_mask, weights = _select_generated(graft, donor), graft.weights.copy()
        points = _project_members(graft.vertices, graft.faces[face_mask])
        # Faces that fit the chart are centered on the donor, so that they match it even if the texture is a gradient.
        extents = points.max(axis=(0, 1))
        points += (chart.triangle.mean(axis=0) - extents / 2).clip(0, (chart.size - extents).clip(0))
        points = _fold_into_rectangle(points, chart.size)
        coordinates = (points - chart.triangle[0]) @ np.linalg.inv(chart.triangle[1:] - chart.triangle[0])
        weights[face_mask] = np.concatenate([1 - coordinates.sum(axis=2, keepdims=True), coordinates], axis=2)
        graft = replace(graft, weights=weights)
    return graft


def _select_generated(graft: Graft, donor: int) -> BoolArray:
    return np.asarray((graft.donors == donor) & ~graft.is_copy)


def _subdivide_large_quads(graft: Graft, donor: int, size: FloatArray) -> Graft:
    """Cut the quads of the closed solids of `donor` that a rectangle of this (2,) `size` cannot hold at its scale."""
    is_selected = _select_generated(graft, donor)
    labels = label_face_components(graft.faces[is_selected])
    is_selected[is_selected] = ~np.isin(labels, labels[compute_boundary_mask(graft.faces[is_selected]).any(axis=1)])
    if not is_selected.any() or (quads := find_quads(graft.faces[is_selected])) is None:
        return graft
    edges = np.abs(np.diff(_project_members(graft.vertices, graft.faces[is_selected])[::2], axis=1))
    counts = np.ceil((edges / size).max(axis=2) / _MAX_QUAD_OVERSIZE).clip(1, _MAX_SEGMENT_COUNT).astype(int)
    if counts.max() == 1:
        return graft
    vertices, faces = cut_loops(graft.vertices, quads, counts)
    weights = np.full((len(faces), 3, 3), 1 / 3)
    return select_new_faces(graft, ~is_selected).add_submesh(vertices, faces, np.full(len(faces), donor), weights)


class _Chart(NamedTuple):
    """A rectangle in a UV island, with its long side first, in the mesh units that it will cover."""

    donor: int
    triangle: FloatArray  # (3, 2) the corners of the donor, relative to the rectangle
    size: FloatArray  # (2,)


class _Atlas:
    """The UV islands of `source`."""

    def __init__(self, source: Document) -> None:
        surface = source.surface
        self._vertices, self._faces, self._corner_uvs = surface.vertices, surface.faces, source.corner_uvs
        self._materials = surface.broadcast_to_faces(surface.face_material_indices)
        area_vectors = compute_area_vectors(surface.vertices, surface.faces)
        self._areas, self._normals = compute_norms(area_vectors) / 2, normalize_vectors(area_vectors)

    def find_chart(self, donor: int, vertices: FloatArray, faces: IntArray) -> _Chart | None:
        """Return the largest chart for new `faces`, in the island of `donor` or of a substitute, or None."""
        if not self._areas[donor] > 0:
            return None
        if self._corner_uvs is None:
            indices = np.flatnonzero(self._normals @ self._normals[donor] > _MIN_FLAT_COSINE)
            labels = _label_charts(self._vertices[self._faces[indices]])
            indices = np.append(donor, indices[labels == labels[np.searchsorted(indices, donor)]])
            basis = build_plane_basis(self._normals[donor])
            return _find_largest_chart(donor, self._vertices[self._faces[indices]] @ basis.T, is_repeated=False)
        is_textured = (self._materials == self._materials[donor]) & (self._uv_areas > _MIN_UV_AREA) & (self._areas > 0)
        if not is_textured.any():
            return None
        density = self._measure_neighbor_density(np.flatnonzero(is_textured), vertices, faces)
        ratios = self._uv_areas / (density**2 * self._areas.clip(1e-30))
        is_suitable = is_textured & (ratios < _MAX_DENSITY_RATIO**2) & (ratios > _MAX_DENSITY_RATIO**-2)
        if not is_suitable[donor]:  # Its UVs are collapsed or oversized, so a face of a similar color replaces it.
            uv_offsets = self._corner_uvs[:, 0] - self._corner_uvs[donor].mean(axis=0)
            is_suitable &= (np.abs(uv_offsets) < _MAX_SUBSTITUTE_UV_DISTANCE).all(axis=1)
            donor = int((self._areas * is_suitable).argmax()) if is_suitable.any() else donor
        if not is_textured[donor]:
            return None
        indices = np.flatnonzero(self._islands == self._islands[donor])
        if not is_suitable[donor]:
            density = np.sqrt(self._uv_areas[indices].sum() / self._areas[indices].sum())
        if self._areas[indices].sum() > _MAX_ISLAND_FRACTION * self._areas.sum():
            # A whole body's island includes its underside and its interior, whose texels may be dark or unpainted.
            indices = indices[self._normals[indices] @ self._normals[donor] > _MIN_SIDE_COSINE]
        # A texture tiles if any one island exceeds it. Whole islands outside it may be the tiles of an atlas.
        is_repeated = (self._island_extents[self._islands[is_textured]] > 1 + _TILING_MARGIN).any()
        return _find_largest_chart(donor, self._corner_uvs[np.append(donor, indices)] / density, is_repeated)

    def _measure_neighbor_density(self, indices: IntArray, vertices: FloatArray, faces: IntArray) -> float:
        """Return the root mean square density of the points on the faces `indices` that are nearest to `faces`."""
        samples = BarycentricSamples.from_faces(self._faces, indices, self._areas[indices], 3 * _NEIGHBOR_SAMPLE_COUNT)
        areas = compute_norms(compute_area_vectors(vertices, faces))
        queries = BarycentricSamples.from_faces(faces, np.arange(len(faces)), areas, _NEIGHBOR_SAMPLE_COUNT // 10)
        tree = KDTree(samples.interpolate_values(self._vertices), balanced_tree=False)
        neighbors = samples.face_indices[tree.query(queries.interpolate_values(vertices), _NEIGHBOR_COUNT)[1]]
        return float(np.sqrt(np.mean(self._uv_areas[neighbors] / self._areas[neighbors])))

    @cached_property
    def _uv_areas(self) -> FloatArray:
        return np.nan_to_num(compute_uv_areas(np.asarray(self._corner_uvs)))

    @cached_property
    def _island_extents(self) -> FloatArray:
        points = np.pad(np.nan_to_num(np.asarray(self._corner_uvs).reshape(-1, 2)), ((0, 0), (0, 1)))
        return np.ptp(compute_label_bounds(points, self._islands.repeat(3)), axis=0).max(axis=1)

    @cached_property
    def _islands(self) -> IntArray:
        return _label_charts(np.concatenate([self._vertices[self._faces], self._corner_uvs], axis=2))


def _label_charts(corners: FloatArray) -> IntArray:
    """Label the faces that are connected through corners with equal values, given (m, 3, k) values with k <= 5."""
    hashes = (corners + 0.0).astype(np.float32).view(np.uint32) @ _HASH_FACTORS[: corners.shape[2]]
    return label_face_components(np.unique(hashes, return_inverse=True)[1].reshape(-1, 3))


def _find_largest_chart(donor: int, triangles: FloatArray, is_repeated: bool) -> _Chart | None:
    """Find the largest rectangle that the (m, 3, 2) `triangles` cover. The first of them is the face `donor`.

    A texture that `is_repeated` has no border. The result is None if the triangles cover only a line.
    """
    outline = triangles[:: 1 + len(triangles) // _NEIGHBOR_SAMPLE_COUNT].reshape(-1, 2)
    triangles = triangles @ oriented_bounds_2D(outline)[0][:2, :2].T
    triangles -= triangles.min(axis=(0, 1))
    cell_size = triangles.max(axis=(0, 1)) / _ISLAND_RESOLUTION
    if is_repeated:
        return _Chart(donor, triangles[0], 1e3 * cell_size * _ISLAND_RESOLUTION)
    origin, size = find_largest_rectangle(count_coverage(triangles / cell_size, _ISLAND_RESOLUTION) > 0)
    if size.min() < 2:
        return None
    origin, size = (origin + 0.5) * cell_size, (size - 1) * cell_size  # from texel center to texel center
    order = np.argsort(-size, kind="stable")
    return _Chart(donor, (triangles[0] - origin)[:, order], size[order])


def _project_members(vertices: FloatArray, faces: IntArray) -> FloatArray:
    """Box-project each member of `faces` to (m, 3, 2) points that keep its area, with its length first."""
    points, labels = np.zeros((len(faces), 3, 2)), label_face_components(faces)
    for label in np.unique(labels):
        triangles = vertices[faces[labels == label]]
        triangles = triangles @ _find_member_axes(triangles)
        projections = compute_box_projection(triangles - triangles.min(axis=(0, 1)))[0]
        area = compute_norms(compute_area_vectors(vertices, faces[labels == label])).sum() / 2
        points[labels == label] = projections * np.sqrt(area / (compute_uv_areas(projections).sum() or 1))
    return points


def _fold_into_rectangle(points: FloatArray, size: FloatArray) -> FloatArray:
    """Wrap the (m, 3, 2) triangles `points` around into the range from 0 to the (2,) `size`.

    A quad that would cross the border is shifted back inside, and one that is larger than the rectangle is shrunk.
    """
    # The two triangles of a quad are consecutive, and must stay continuous.
    lows, highs = points.min(axis=1), points.max(axis=1)
    is_second = np.zeros(len(points), bool)
    is_second[1::2] = (points[:-1:2, :, None] == points[1::2, None]).all(axis=3).sum(axis=(1, 2)) == 2
    starts, quads = np.flatnonzero(~is_second), np.cumsum(~is_second) - 1
    lows, highs = np.minimum.reduceat(lows, starts)[quads], np.maximum.reduceat(highs, starts)[quads]
    extents = (highs - lows).clip(1e-12)
    scales = (size / extents).clip(max=1)
    # What one direction loses in texel density, the other makes up for as far as it can.
    scales = np.minimum(scales / scales[:, ::-1].clip(_MIN_COMPENSATED_SCALE), size / extents)
    offsets = (lows - (lows + highs) / 2 // size * size).clip(0, (size - scales * extents).clip(0))
    return np.asarray(offsets[:, None] + scales[:, None] * (points - lows[:, None]))


def _find_member_axes(triangles: FloatArray) -> FloatArray:
    """Return (3, 3) orthonormal columns along a member's length, across it, and normal to its largest face."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normal = normalize_vectors(normals[[compute_norms(normals).argmax()]])[0]
    corners = triangles.reshape(-1, 3) - triangles.mean(axis=(0, 1))
    length_axis = np.linalg.svd(corners - np.outer(corners @ normal, normal), full_matrices=False)[2][0]
    return np.column_stack([length_axis, np.cross(normal, length_axis), normal])
