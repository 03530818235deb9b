"""The bending energy that keeps planes planar and smooth surfaces free of kinks."""

import numpy as np
from trimesh.graph import face_adjacency

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.transfer.resizing.constraints import Constraint
from ladis_core.transfer.sparse_rows import build_rows

PLANARITY_WEIGHT = 300.0
SMOOTHNESS_WEIGHT = 1.0
_COPLANAR_ANGLE = np.radians(0.7)
_MAX_SMOOTH_ANGLE = np.radians(25)
_MIN_HEIGHT = 1e-3  # of a triangle over the shared edge; the slope of a thinner one is mostly rounding error


def build_hinge_constraint(
    vertices: FloatArray, faces: IntArray, keeps_planes: bool, dead_zones: FloatArray
) -> Constraint:
    """Penalize the change of slope across each smooth edge, in proportion to the edge's length.

    Args:
        vertices: (vertex_count, 3) positions.
        faces: (face_count, 3) welded vertex indices of faces with nonzero area.
        keeps_planes: Whether an edge between coplanar faces is much stiffer than one on a curved surface.
        dead_zones: (3,) the n_a² below which a face may bend along each axis.
    """
    face_pairs, edges = face_adjacency(faces, return_edges=True)
    normals = compute_area_vectors(vertices, faces)
    normals = normals / compute_norms(normals)[:, None]
    apexes = faces[face_pairs].sum(axis=2) - edges.sum(axis=1, keepdims=True)
    directions = vertices[edges[:, 1]] - vertices[edges[:, 0]]
    edge_lengths = np.maximum(compute_norms(directions), 1e-9)

    offsets = vertices[apexes] - vertices[edges[:, :1]]
    fractions = np.einsum("nkd,nd->nk", offsets, directions) / edge_lengths[:, None] ** 2
    altitudes = offsets - fractions[..., None] * directions[:, None]
    heights = np.maximum(np.linalg.norm(altitudes, axis=2), 1e-12)
    # The angle between the altitudes does not depend on the faces' winding.
    angles = np.arccos(np.clip(-(altitudes[:, 0] * altitudes[:, 1]).sum(axis=1) / heights.prod(axis=1), -1, 1))

    coefficients = np.column_stack(
        [1 / heights, ((fractions - 1) / heights).sum(axis=1), (-fractions / heights).sum(axis=1)]
    )
    coefficients /= np.maximum(1, _MIN_HEIGHT * np.abs(coefficients).max(axis=1, keepdims=True))
    planarity = keeps_planes * np.exp(-((angles / _COPLANAR_ANGLE) ** 2))
    stiffness = edge_lengths * (PLANARITY_WEIGHT * planarity + SMOOTHNESS_WEIGHT)
    weights = stiffness[:, None] * ((normals[face_pairs] ** 2).min(axis=1) - dead_zones).clip(0)
    is_smooth = angles < _MAX_SMOOTH_ANGLE
    matrix = build_rows(np.hstack([apexes, edges])[is_smooth], coefficients[is_smooth], len(vertices))
    return Constraint(matrix, weights[is_smooth])
