"""Finds the two ends of each slender closed solid, straight or bent, as the extremes of its geodesic distances."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.mesh_operations.submesh import EDGE_CORNERS
from ladis_core.geometry.connectivity import label_face_components
from ladis_core.geometry.ray_casting import RAY_OFFSET
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors

_MIN_SLENDERNESS = 4.5  # the length over the width, and over the extent of a cap
_END_BAND_WIDTH = 2  # in widths, as is the next
_MAX_CAP_DEPTH = 0.3
_MIN_CAP_COSINE = 0.7
_CAP_WEIGHTS = (1 + 3 * np.eye(3)) / 6  # of the points in each face of a cap


class MemberEnd(NamedTuple):
    """One end of a slender member."""

    member_index: int  # its connected component
    length: float  # of the member
    width: float  # a quarter of the member's mean perimeter
    direction: FloatArray  # (3,) outward along the member
    points: FloatArray  # (k, 3) just outside its cap
    weights: FloatArray  # (k,) proportional to the area around each point

    @property
    def center(self) -> FloatArray:
        """The (3,) center of the cap."""
        return np.asarray(self.points.mean(axis=0))


def find_member_ends(vertices: FloatArray, faces: IntArray) -> list[MemberEnd]:
    """Return the ends of the slender connected components of the mesh of (n, 3) `vertices` and (m, 3) `faces`."""
    edges = faces[:, EDGE_CORNERS].reshape(-1, 2).T
    graph = csr_array((compute_norms(np.subtract(*vertices[edges])) + 1e-9, edges), (len(vertices),) * 2)
    labels = label_face_components(faces)
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    seeds, fields = faces[[indices[0] for indices in members], 0], []
    for _ in range(3):  # The first sweep only finds one end, and the others start from each end in turn.
        fields.append(dijkstra(graph, indices=seeds, min_only=True)[faces])
        seeds = np.array([faces[indices].flat[fields[-1][indices].argmax()] for indices in members])
    area_vectors, triangles = compute_outward_area_vectors(vertices, faces, labels), vertices[faces]
    areas, normals = compute_norms(area_vectors) / 2, normalize_vectors(area_vectors)
    ends = []
    for index, indices in enumerate(members):
        length = fields[-1][indices].max()
        width = areas[indices].sum() / (4 * length)
        for distances in fields[1:] if length > _MIN_SLENDERNESS * width else ():
            band_counts = (distances[indices] > distances[indices].max() - _END_BAND_WIDTH * width).sum(axis=1)
            end_faces, side_faces = indices[band_counts == 3], indices[band_counts % 3 > 0]
            if not len(end_faces):
                continue
            direction = np.linalg.eigh(normals[side_faces].T @ normals[side_faces])[1][:, 0]  # along the sides
            direction *= np.sign(direction @ area_vectors[end_faces].sum(axis=0))
            heights = triangles[end_faces].mean(axis=1) @ direction
            is_cap = normals[end_faces] @ direction > _MIN_CAP_COSINE
            cap = end_faces[is_cap & (heights > heights.max() - _MAX_CAP_DEPTH * width)]
            if len(cap) and length > _MIN_SLENDERNESS * np.ptp(triangles[cap], axis=(0, 1)).max():
                points = (_CAP_WEIGHTS @ triangles[cap]).reshape(-1, 3) + RAY_OFFSET * direction
                ends.append(MemberEnd(index, length, width, direction, points, areas[cap].repeat(len(_CAP_WEIGHTS))))
    return ends


def compute_outward_area_vectors(vertices: FloatArray, faces: IntArray, labels: IntArray) -> FloatArray:
    """Return the (m, 3) area vectors of closed solids, negated on those of the (m,) `labels` that are inside out."""
    area_vectors = compute_area_vectors(vertices, faces)
    volumes = np.bincount(labels, compute_dot_products(area_vectors, vertices[faces[:, 0]]))
    return np.asarray(np.sign(volumes)[labels, None] * area_vectors)
