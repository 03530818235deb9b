"""Triangles that are derived from a source mesh. Lengths are relative to the chair's longest side."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import label_face_components, weld_on_grid
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import normalize_vectors

EDGE_CORNERS = [0, 1, 1, 2, 2, 0]  # faces[:, EDGE_CORNERS].reshape(-1, 2) lists the three edges of each face

_WELD_TOLERANCE = 2e-5
_WELD_GRID_OFFSET = 0.371
_PLANE_TOLERANCE = 10 * _WELD_TOLERANCE
# The triangles of a sliced face. Points 0 to 2 are its corners, and 3 and 4 lie on the edges (0, 1) and (0, 2).
_SLICED_TRIANGLES = np.array([(0, 3, 4), (3, 1, 2), (3, 2, 4)])


@dataclass(frozen=True, eq=False)
class Submesh:
    """A mesh that stores, for each face corner, its barycentric coordinates in a face of the source mesh."""

    vertices: FloatArray  # (n, 3)
    faces: IntArray  # (m, 3)
    source_face_indices: IntArray  # (m,)
    barycentric_weights: FloatArray  # (m, 3, 3)
    cap_count: int = 0  # of the last faces, which close holes and copy no source face

    @classmethod
    def from_mesh(cls, vertices: FloatArray, faces: IntArray) -> Self:
        """Wrap the source mesh itself, so that each face is its own source face."""
        return cls(vertices, faces, np.arange(len(faces)), np.broadcast_to(np.eye(3), (len(faces), 3, 3)))

    def select_faces(self, face_mask: BoolArray) -> Self:
        """Return the faces in the (m,) `face_mask`, without unreferenced vertices."""
        vertex_indices, faces = np.unique(self.faces[face_mask], return_inverse=True)
        return type(self)(
            self.vertices[vertex_indices],
            faces.reshape(-1, 3),
            self.source_face_indices[face_mask],
            self.barycentric_weights[face_mask],
        )

    def mirror_along_axis(self, axis: int) -> Self:
        """Negate the coordinates on `axis`, and reverse the winding so that the normals still point outward."""
        vertices = self.vertices * np.where(np.arange(3) == axis, -1, 1)
        return replace(
            self, vertices=vertices, faces=self.faces[:, ::-1], barycentric_weights=self.barycentric_weights[:, ::-1]
        )

    def append_faces(self, other: Self) -> Self:
        """Return these faces, followed by those of `other`, which has the same source mesh."""
        return type(self)(
            np.concatenate([self.vertices, other.vertices]),
            np.concatenate([self.faces, other.faces + len(self.vertices)]),
            np.concatenate([self.source_face_indices, other.source_face_indices]),
            np.concatenate([self.barycentric_weights, other.barycentric_weights]),
        )

    def weld_vertices(self) -> Self:
        """Merge the coincident vertices, and drop the faces that collapse."""
        faces = find_coincident_vertices(self.vertices)[self.faces]
        return replace(self, faces=faces).select_faces(np.diff(np.sort(faces)).all(axis=1))

    def add_to_graft(self, graft: Graft) -> Graft:
        """Return `graft` with these faces added. All but the caps are copies, which inherit their sources' normals."""
        is_copy = np.arange(len(self.faces)) < len(self.faces) - self.cap_count
        return graft.add_submesh(self.vertices, self.faces, self.source_face_indices, self.barycentric_weights, is_copy)

    def slice_at_height(self, height: float, axis: int = 2) -> Self:
        """Split each face that crosses the plane at `height` on `axis` into up to three. New vertices are appended."""
        return self.split_faces(compute_plane_distances(self.vertices, np.append(np.eye(3)[axis], -height)))[0]

    def split_faces(self, distances: FloatArray, face_mask: BoolArray | bool = True) -> tuple[Self, IntArray]:
        """Split the faces of `face_mask` where the (n,) `distances` of the vertices change sign.

        Returns:
            The mesh, whose new vertices are appended, and for each of its faces the index of its parent in this one.
        """
        is_crossing = compute_crossing_mask(distances, self.faces) & face_mask

        # Rotate each face so that its first corner is alone on its side. A corner on the plane counts as above it.
        is_below = distances[self.faces[is_crossing]] < 0
        is_alone = is_below != (is_below.sum(axis=1, keepdims=True) > 1)
        corner_order = (is_alone.argmax(axis=1)[:, None] + np.arange(3)) % 3
        corners = np.take_along_axis(self.faces[is_crossing], corner_order, axis=1)
        corner_weights = np.take_along_axis(self.barycentric_weights[is_crossing], corner_order[..., None], axis=1)

        # Faces that share an edge share its new vertex.
        face_edges = np.sort(corners[:, [[0, 1], [0, 2]]]).reshape(-1, 2)
        edges, edge_indices = np.unique(face_edges, axis=0, return_inverse=True)
        start_distances, end_distances = distances[edges.T][..., None]
        starts, ends = self.vertices[edges.T]
        new_vertices = starts + start_distances / (start_distances - end_distances) * (ends - starts)

        apexes, others = corners[:, :1], corners[:, 1:]
        t = distances[apexes] / (distances[apexes] - distances[others])
        new_indices = len(self.vertices) + edge_indices.reshape(-1, 2)
        cut_indices = np.where(t == 1, others, np.where(t == 0, apexes, new_indices))
        cut_weights = corner_weights[:, :1] + t[..., None] * (corner_weights[:, 1:] - corner_weights[:, :1])

        faces = np.hstack([corners, cut_indices])[:, _SLICED_TRIANGLES].reshape(-1, 3)
        weights = np.concatenate([corner_weights, cut_weights], axis=1)[:, _SLICED_TRIANGLES].reshape(-1, 3, 3)
        has_area = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
        parents = np.append(np.flatnonzero(~is_crossing), np.flatnonzero(is_crossing).repeat(3)[has_area])
        mesh = replace(
            self,
            vertices=np.concatenate([self.vertices, new_vertices]),
            faces=np.concatenate([self.faces[~is_crossing], faces[has_area]]),
            source_face_indices=self.source_face_indices[parents],
            barycentric_weights=np.concatenate([self.barycentric_weights[~is_crossing], weights[has_area]]),
        )
        return mesh, parents


def select_new_faces(graft: Graft, rows: BoolArray | IntArray) -> Graft:
    """Return `graft` with only the new faces that the mask or the indices `rows` select."""
    return replace(graft, **{name: getattr(graft, name)[rows] for name in ("faces", "donors", "weights", "is_copy")})


def compute_plane_distances(points: FloatArray, planes: FloatArray) -> FloatArray:
    """Return the signed distances of (n, 3) `points`, which are exactly 0 within a tolerance of a plane.

    A plane is a unit normal followed by an offset. The result is (n,) for (4,) `planes`, and (n, k) for (k, 4).
    """
    distances = points @ planes[..., :3].T + planes[..., 3]
    return np.where(np.abs(distances) < _PLANE_TOLERANCE, 0, distances)


def create_plane(point: ArrayLike, normal: ArrayLike) -> FloatArray:
    """Return the (4,) plane through `point`. Its `normal` may have any length."""
    unit_normal = normalize_vectors(np.asarray(normal, float))
    return np.append(unit_normal, -unit_normal @ np.asarray(point))


def compute_crossing_mask(distances: FloatArray, faces: IntArray) -> BoolArray:
    """Select the (m, 3) `faces` that have a corner on each side of a plane, given the (n,) vertex `distances`."""
    first, second, third = (1 * (distances > 0) + 2 * (distances < 0))[faces.T]
    return np.equal(first | second | third, 3)


def select_near_faces(vertices: FloatArray, faces: IntArray, points: FloatArray, margin: float) -> BoolArray:
    """Select the `faces` whose bounding box is within `margin` of that of the (k, 3) `points`."""
    is_outside = np.hstack([vertices < points.min(axis=0) - margin, vertices > points.max(axis=0) + margin])
    first, second, third = np.packbits(is_outside, axis=1)[faces.T, 0]
    return np.equal(first & second & third, 0)


def find_coincident_vertices(vertices: FloatArray) -> IntArray:
    """Return, for each of the (n, 3) `vertices`, the index of the first vertex at the same position."""
    return weld_on_grid(vertices, _WELD_TOLERANCE, _WELD_GRID_OFFSET)


def label_mesh_components(vertices: FloatArray, faces: IntArray) -> IntArray:
    """Return the (m,) connected component index of each face, after welding coincident `vertices`."""
    return label_face_components(find_coincident_vertices(vertices)[faces])
