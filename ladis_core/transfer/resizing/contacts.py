"""The energy that keeps touching components in contact."""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ladis_core.array_types import IntArray
from ladis_core.geometry.closest_points import SurfaceProjector, project_onto_triangles
from ladis_core.geometry.connectivity import compute_boundary_mask, compute_label_bounds
from ladis_core.geometry.triangles import compute_area_vectors
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.transfer.resizing.constraints import MAX_DETAIL_SIZE, Constraint
from ladis_core.transfer.sparse_rows import build_rows

CONTACT_WEIGHT = 300.0
_SEARCH_RADIUS = 0.016
_MAX_GAP = 0.006
_JOINT_SIZE = 0.1  # contacts between two components within a cell of this size form one joint
_MAX_CONTACTS_PER_JOINT = 12
_THINNING_CELL_SIZE = 0.005
_SLIDING_DISTANCE = 0.04  # a contact slides along a component that extends this far on both sides of it
_SPAN_SLIDING_DISTANCE = 0.012
_MIN_FRICTION = 1e-4
_OVERHANG_CONTACT_WEIGHT, _OVERHANG_FRICTION = 3000.0, 0.04


def build_contact_constraint(
    surface: SurfaceProjector, component_indices: IntArray, span_axes: Collection[int], allows_overhang: bool
) -> Constraint:
    """Penalize the mean relative displacement in each joint.

    The mean lets a rigid member ride on one that stretches, which separate point constraints would forbid.

    Args:
        surface: The mesh and its samples.
        component_indices: (vertex_count,) connected component of each vertex.
        span_axes: The axes along which an overhang keeps its size, so that supports slide even near an edge.
        allows_overhang: Whether a component may slide past the edge of another, as a back wider than its seat does.
    """
    pairs, joint_indices = _find_sample_pairs(surface, component_indices)

    # Two alternating projections move each pair of samples to where their faces are closest.
    corner_indices = surface.faces[surface.sample_face_indices[pairs.T]]
    triangles = surface.vertices[corner_indices]
    second_coordinates, _ = project_onto_triangles(surface.sample_tree.data[pairs[:, 0]], triangles[1])
    points = np.einsum("nk,nkd->nd", second_coordinates, triangles[1])
    first_coordinates, gaps = project_onto_triangles(points, triangles[0])
    coefficients = np.hstack([first_coordinates, -second_coordinates])
    differences = build_rows(np.hstack(corner_indices), coefficients, len(surface.vertices))

    normals = compute_area_vectors(surface.vertices, corner_indices.reshape(-1, 3))
    normals = normalize_vectors(normals).reshape(triangles.shape[:3])
    components = component_indices[corner_indices[..., 0]]
    low, high = compute_label_bounds(surface.vertices, component_indices)[:, components]
    margins = np.minimum(points - low, high - points).clip(0)
    sliding_distances = [_SPAN_SLIDING_DISTANCE if axis in span_axes else _SLIDING_DISTANCE for axis in range(3)]
    frictions = (normals**2 + np.exp(-((margins / sliding_distances) ** 2))).min(axis=0).clip(_MIN_FRICTION, 1)
    if allows_overhang:  # Only faces that press on each other, and two open borders, which form a seam, then hold.
        pressures = (-normals[0] * normals[1]).clip(0)
        is_seam = compute_boundary_mask(surface.faces).any(axis=1)[surface.sample_face_indices[pairs]].all(axis=1)
        frictions = np.where(is_seam[:, None], 1, np.maximum(pressures, _OVERHANG_FRICTION * frictions))

    contact_indices = np.flatnonzero(gaps < _MAX_GAP)
    # A detail that touches one component, such as a foot, has no other joint to position it, so it does not slide.
    component_pairs = np.unique(components[:, contact_indices], axis=1)
    neighbor_counts = np.bincount(component_pairs.ravel(), minlength=len(surface.vertices))
    frictions[(((high - low).max(axis=2) < MAX_DETAIL_SIZE) & (neighbor_counts[components] == 1)).any(axis=0)] = 1
    _, row_indices, counts = np.unique(joint_indices[contact_indices], return_inverse=True, return_counts=True)
    means = sparse.csr_array((1 / counts[row_indices], (row_indices, contact_indices)), (len(counts), len(pairs)))
    return Constraint(
        means @ differences,
        (_OVERHANG_CONTACT_WEIGHT if allows_overhang else CONTACT_WEIGHT) * (means @ frictions) ** 2,
    )


def _find_sample_pairs(surface: SurfaceProjector, component_indices: IntArray) -> tuple[IntArray, IntArray]:
    """Return (n, 2) nearby samples of different components, and the (n,) joint of each pair."""
    rng, points = np.random.default_rng(0), surface.sample_tree.data
    components = component_indices[surface.faces[surface.sample_face_indices, 0]].astype(np.int64)
    # One sample for each component in each small cell bounds the number of pairs where vertices are dense.
    keys = components * 2**30 + np.floor(points / _THINNING_CELL_SIZE).astype(np.int64) @ (2**20, 2**10, 1)
    sample_indices = np.unique(keys, return_index=True)[1]
    tree = KDTree(points[sample_indices], balanced_tree=False)
    pairs = sample_indices[tree.query_pairs(_SEARCH_RADIUS, output_type="ndarray")]
    pairs = pairs[components[pairs[:, 0]] != components[pairs[:, 1]]]
    pairs = rng.permutation(np.where(np.diff(components[pairs]) > 0, pairs, pairs[:, ::-1]))

    cells = np.rint(points[pairs[:, 0]] / _JOINT_SIZE).astype(np.int64)
    joint_keys = components[pairs] @ (2**41, 2**21) + cells @ (2**14, 2**7, 1)
    order = np.argsort(joint_keys, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(joint_keys[order], joint_keys[order])
    retained = order[ranks < _MAX_CONTACTS_PER_JOINT]
    return pairs[retained], joint_keys[retained]
