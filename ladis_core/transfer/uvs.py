"""Extend UVs with the surface, so that a longer member shows more texture instead of a stretched one."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ladis_core.array_types import FloatArray, IntArray

_ANCHOR_WEIGHT = 1e-6  # fixes the position of each island, and is too weak to resist its growth
_MIN_RELATIVE_AREA = 1e-9


def compute_extended_uvs(before: FloatArray, after: FloatArray, faces: IntArray, uv: FloatArray) -> FloatArray:
    """Compute UVs that keep the texel size through a deformation.

    The offsets δ minimize Σ_faces area |∇δ - g|² + ε |δ|², where g is the gradient that the face's stretch requires.

    Args:
        before: (n, 3) source vertices, which must be split at UV seams.
        after: (n, 3) deformed vertices.
        faces: (m, 3) vertex indices.
        uv: (n, 2) source coordinates.
    """
    old_edges, new_edges = (vertices[faces[:, 1:]] - vertices[faces[:, :1]] for vertices in (before, after))
    areas = np.linalg.norm(np.cross(old_edges[:, 0], old_edges[:, 1]), axis=1)
    has_area = areas > _MIN_RELATIVE_AREA * areas.max()
    faces, old_edges, new_edges, areas = faces[has_area], old_edges[has_area], new_edges[has_area], areas[has_area]

    # Rotate each deformed face back onto its source. Its edges then span the texture that they should carry.
    left, _, right = np.linalg.svd(new_edges.swapaxes(1, 2) @ old_edges)
    dual_basis = np.linalg.pinv(old_edges)
    uv_edges = uv[faces[:, 1:]] - uv[faces[:, :1]]
    uv_growth = (new_edges @ left @ right - old_edges) @ dual_basis @ uv_edges

    weighted_basis = dual_basis * np.sqrt(areas)[:, None, None]
    coefficients = np.concatenate([-weighted_basis.sum(axis=2, keepdims=True), weighted_basis], axis=2)
    entries = coefficients.ravel(), faces.repeat(3, axis=0).ravel(), np.arange(0, coefficients.size + 1, 3)
    gradient = sparse.csr_array(entries, (3 * len(faces), len(uv)))
    normal_matrix = gradient.T @ gradient + _ANCHOR_WEIGHT * sparse.eye_array(len(uv))
    return uv + splu(normal_matrix.tocsc()).solve(gradient.T @ (weighted_basis @ uv_growth).reshape(-1, 2))
