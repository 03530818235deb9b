"""Find the edges that are too long to follow an edit, because a straight edge would cut through the new shape."""

import numpy as np
from torch import Tensor
from trimesh.triangles import cross

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.transfer.deformer import Deformer

MAX_SUBDIVISION_DEPTH = 4
_MAX_CUT_COUNT = 2**MAX_SUBDIVISION_DEPTH - 1
_TOLERANCE = 0.002  # as a fraction of the shape's longest side
_CROSS_SECTION_TOLERANCE = 0.0008  # for a shaft that must look round
_TANGENTIAL_WEIGHT = 0.3  # an error within the face is less visible than one along its normal
_PROBE_FRACTIONS = np.array([0, 0.25, 0.5, 0.75, 1])[:, None]


def compute_cut_counts(deformer: Deformer, latent: Tensor, segments: FloatArray, normals: FloatArray) -> IntArray:
    """Compute how many evenly spaced cuts each segment needs to follow the deformation.

    Args:
        deformer: The deformation of an infinitely fine mesh.
        latent: The edited latent.
        segments: (k, 2, 3) end points in the canonical frame.
        normals: (k, 3) unit normal of each segment's face.
    """
    tolerance = _CROSS_SECTION_TOLERANCE if deformer.changes_cross_sections else _TOLERANCE
    long_indices = np.flatnonzero(np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) > 6 * tolerance)
    points = segments[long_indices, :1] * (1 - _PROBE_FRACTIONS) + segments[long_indices, 1:] * _PROBE_FRACTIONS
    displacements = deformer.compute_point_displacements(points.reshape(-1, 3), latent).reshape(points.shape)
    errors = displacements - displacements[:, :1] * (1 - _PROBE_FRACTIONS) - displacements[:, -1:] * _PROBE_FRACTIONS
    normal_errors = np.abs((errors * normals[long_indices, None]).sum(axis=2))
    sagittas = np.maximum(normal_errors, _TANGENTIAL_WEIGHT * np.linalg.norm(errors, axis=2)).max(axis=1)
    # The sagitta falls with the square of the number of pieces.
    cut_counts = np.zeros(len(segments), int)
    cut_counts[long_indices] = np.sqrt(sagittas / tolerance).clip(0, _MAX_CUT_COUNT)
    return cut_counts


def find_edges_to_split(deformer: Deformer, latent: Tensor, triangles: FloatArray) -> BoolArray:
    """Return the (m, 3) mask of the edges of (m, 3, 3) `triangles` that need a cut, from each corner to the next.

    Faces that share an edge agree on it, whether or not they are welded.
    """
    segments = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2, 3)
    normals = cross(triangles)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    needs_cut = compute_cut_counts(deformer, latent, segments, normals.repeat(3, axis=0)) > 0
    edge_keys = np.column_stack([segments.min(axis=1), segments.max(axis=1)]).round(6) + 0.0  # + 0.0 removes -0.0
    edge_indices = np.unique(edge_keys.view("V48").ravel(), return_inverse=True)[1]
    return (np.bincount(edge_indices, needs_cut) > 0)[edge_indices].reshape(-1, 3)
