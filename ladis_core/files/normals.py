"""Transform authored normals and tangents by a deformation, which preserves hard edges and weighted normals.

The private functions put the item axis last, as in (3, 3, k), because NumPy is several times slower along a short one.
"""

import numpy as np
from scipy import sparse

from ladis_core.geometry.triangles import compute_cross_product

_OUT_OF_PLANE_WEIGHT = 1e-4  # The weight of a face's normal direction, relative to its two in-plane directions.
_NORMAL_MATCH_DECIMALS = 3


def estimate_jacobians(
    old_vertices: np.ndarray, new_vertices: np.ndarray, faces: np.ndarray, group_indices: np.ndarray, group_count: int
) -> np.ndarray:
    """Estimate the Jacobian of a deformation for each group of corners.

    J minimizes Σ A ‖(J - F) (P + εN)^½‖² over the corners of the group. A is the area of the corner's face, F is its
    deformation gradient, P and N project onto its plane and its normal, and ε is `_OUT_OF_PLANE_WEIGHT`.

    Args:
        old_vertices: (n, 3) positions before the deformation.
        new_vertices: (n, 3) positions after it.
        faces: (m, 3) vertex indices.
        group_indices: (m, 3) group of each corner, such as the index of its normal.
        group_count: The number of groups.

    Returns:
        (group_count, 3, 3) matrices, which are exactly the identity where no vertex moved.
    """
    incidence = sparse.csc_array(
        (np.ones(faces.size), group_indices.ravel(), 3 * np.arange(len(faces) + 1)), shape=(group_count, len(faces))
    )
    old_frames = _compute_face_frames(old_vertices, faces)
    # The dual frame is the area times the inverse frame. It needs no division, so degenerate faces get zero weight.
    first_edges, second_edges, scaled_normals = old_frames
    normals = scaled_normals / np.maximum(_compute_lengths(scaled_normals), 1e-300)
    dual_frames = np.stack(
        [
            _compute_column_cross_product(second_edges, normals),
            _compute_column_cross_product(normals, first_edges),
            _OUT_OF_PLANE_WEIGHT * scaled_normals,
        ]
    )

    def sum_over_groups(frames: np.ndarray) -> np.ndarray:
        products = np.einsum("kim,kjm->ijm", frames, dual_frames).reshape(9, -1)
        return _move_items_last(incidence @ products.T).reshape(3, 3, -1)

    weights = sum_over_groups(old_frames)
    cofactors = _compute_cofactors(weights)
    determinants = (weights[0] * cofactors[0]).sum(0)
    inverse_transposes = cofactors / np.where(determinants > 0, determinants, np.inf)  # A group may have no area.
    changes = sum_over_groups(_compute_face_frames(new_vertices, faces) - old_frames)
    return np.moveaxis(np.eye(3)[..., None] + np.einsum("ikm,jkm->ijm", changes, inverse_transposes), -1, 0)


def estimate_seamless_jacobians(
    old_vertices: np.ndarray,
    new_vertices: np.ndarray,
    faces: np.ndarray,
    normal_indices: np.ndarray,
    normals: np.ndarray,
    weld_positions: np.ndarray | None = None,
) -> np.ndarray:
    """Estimate a Jacobian per normal. Equal normals at one position share it, so UV seams do not become creases.

    Args:
        old_vertices: (n, 3) positions before the deformation.
        new_vertices: (n, 3) positions after it.
        faces: (m, 3) vertex indices.
        normal_indices: (m, 3) index into `normals` of each corner.
        normals: (k, 3) normals before the deformation.
        weld_positions: (n, 3) positions that determine which vertices coincide. The default is `old_vertices`.

    Returns:
        (k, 3, 3) matrices.
    """
    weld_positions = old_vertices if weld_positions is None else weld_positions
    vertex_indices = np.zeros(len(normals), dtype=np.int64)
    vertex_indices[normal_indices] = faces
    # A stationary vertex is not grouped with a coincident one that moves, so its normal is preserved exactly.
    moved_mask = (old_vertices != new_vertices).any(axis=1)[vertex_indices]
    keys = np.c_[weld_positions[vertex_indices], normals.round(_NORMAL_MATCH_DECIMALS), moved_mask]
    # Rows of seven float64 values are compared as bytes. Adding 0.0 converts -0.0 to 0.0.
    packed_keys = np.ascontiguousarray(keys + 0.0).view("V56").ravel()
    unique_keys, group_indices = np.unique(packed_keys, return_inverse=True)
    jacobians = estimate_jacobians(old_vertices, new_vertices, faces, group_indices[normal_indices], len(unique_keys))
    return jacobians[group_indices]


def transform_normals(normals: np.ndarray, jacobians: np.ndarray) -> np.ndarray:
    """Compute n' ∝ cof(J) n for (k, 3) `normals` and (k, 3, 3) or (3, 3) `jacobians`, preserving lengths."""
    return _transform_directions(normals, _compute_cofactors(_move_items_last(jacobians.reshape(-1, 3, 3))))


def transform_tangents(tangents: np.ndarray, jacobians: np.ndarray) -> np.ndarray:
    """Compute t' ∝ J t for (k, 4) `tangents` and (k, 3, 3) `jacobians`, preserving lengths and handedness."""
    return np.column_stack([_transform_directions(tangents[:, :3], _move_items_last(jacobians)), tangents[:, 3]])


def _compute_face_frames(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Compute (3, 3, m) rows of two edges and a normal that scales like them (Sumner and Popović's fourth vertex)."""
    corners = _move_items_last(vertices).take(faces.T, axis=1)
    first_edges, second_edges = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    area_vectors = _compute_column_cross_product(first_edges, second_edges)
    scaled_normals = area_vectors / np.maximum(np.sqrt(_compute_lengths(area_vectors)), 1e-300)
    return np.stack([first_edges, second_edges, scaled_normals])


def _transform_directions(directions: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Apply (3, 3, k) `matrices` to (k, 3) `directions`, keeping their lengths. One that would vanish is unchanged."""
    old_vectors = _move_items_last(directions)
    new_vectors = np.einsum("ij...,j...->i...", matrices, old_vectors)
    lengths = _compute_lengths(new_vectors)
    scaled_vectors = new_vectors * (_compute_lengths(old_vectors) / np.where(lengths > 0, lengths, 1))
    changed_mask = (lengths > 0) & (new_vectors != old_vectors).any(0)  # The others keep their bits, even of -0.0.
    return np.ascontiguousarray(np.where(changed_mask, scaled_vectors, old_vectors).T)


def _compute_cofactors(matrices: np.ndarray) -> np.ndarray:
    first, second, third = matrices
    return np.stack(
        [
            _compute_column_cross_product(second, third),
            _compute_column_cross_product(third, first),
            _compute_column_cross_product(first, second),
        ]
    )


def _compute_column_cross_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return compute_cross_product(a.T, b.T).T


def _compute_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("i...,i...->...", vectors, vectors))


def _move_items_last(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(array, 0, -1), float)
