"""Element-wise operations on arrays of 3D vectors."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.triangles import compute_cross_product


def compute_dot_products(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the dot products of the (..., 3) arrays `first` and `second`, which broadcast."""
    return np.einsum("...d,...d->...", first, second)


def fold_points(points: FloatArray) -> FloatArray:
    """Reflect (n, 3) `points` into the half-space x >= 0. The dtype is kept."""
    return np.column_stack([abs(points[:, 0]), points[:, 1:]])


def project_onto_segments(points: FloatArray, segments: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Find the closest point of each segment.

    Args:
        points: (..., 3) positions.
        segments: (..., 2, 3) endpoints, which broadcast against `points`.

    Returns:
        The distances, and the parameters of the closest points, from 0 at the start to 1 at the end.
    """
    offsets = points - segments[..., 0, :]
    edge_vectors = segments[..., 1, :] - segments[..., 0, :]
    squared_lengths = compute_dot_products(edge_vectors, edge_vectors) + 1e-30
    parameters = (compute_dot_products(offsets, edge_vectors) / squared_lengths).clip(0, 1)
    return np.linalg.norm(offsets - parameters[..., None] * edge_vectors, axis=-1), parameters


def compute_lengths(vectors: np.ndarray) -> np.ndarray:
    """Compute the (..., 1) Euclidean lengths of (..., 3) `vectors`."""
    return np.sqrt(compute_dot_products(vectors, vectors))[..., None]


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale (..., 3) `vectors` to unit length. Zero float64 vectors remain zero."""
    return vectors / np.maximum(compute_lengths(vectors), 1e-300)


def apply_matrices(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply (..., 3) `vectors` by (..., 3, 3) `matrices`, with broadcasting."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def compute_tangent_basis(normals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute (n, 3) tangents and bitangents that form right-handed orthonormal bases with the unit `normals`."""
    tangents = compute_cross_product(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    return tangents, compute_cross_product(normals, tangents)
