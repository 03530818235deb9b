"""Measures of the damage that a change of topology can do: holes, detached components and asymmetry."""

from __future__ import annotations

import numpy as np
import trimesh
from damage import distances
from scipy import ndimage
from trimesh import Trimesh

SURFACE_TOLERANCE = 0.004  # A point within this distance of a surface counts as lying on it.
VOXEL_SIZE = 0.008
SAMPLES_PER_UNIT_AREA = 60_000
MIN_COMPONENT_VOXEL_COUNT = 21


def voxelize_points(points: np.ndarray, cell_size: float) -> np.ndarray:
    """Return the d-dimensional occupancy grid of (n, d) `points` over their bounding box."""
    cell_indices = ((points - points.min(axis=0)) / cell_size).astype(int)
    occupancy = np.zeros(cell_indices.max(axis=0) + 1, bool)
    occupancy[tuple(cell_indices.T)] = True
    return occupancy


def count_spatial_components(mesh: Trimesh) -> int:
    """Count the connected components of the voxelized surface of `mesh`, so that shells in contact count as one."""
    points = trimesh.sample.sample_surface(mesh, int(mesh.area * SAMPLES_PER_UNIT_AREA), seed=0)[0]
    labels, _ = ndimage.label(voxelize_points(points, VOXEL_SIZE), np.ones((3, 3, 3)))
    return int((np.bincount(labels.ravel())[1:] >= MIN_COMPONENT_VOXEL_COUNT).sum())


def measure_boundary_length(mesh: Trimesh) -> float:
    """Return the total length of the edges of `mesh` that have one face, after welding coincident vertices."""
    unique_indices, welded_indices = trimesh.grouping.unique_rows(mesh.vertices, digits=5)
    edges, face_counts = np.unique(np.sort(welded_indices[mesh.edges]), axis=0, return_counts=True)
    segments = mesh.vertices[unique_indices][edges[face_counts == 1]]
    return float(np.linalg.norm(np.diff(segments, axis=1), axis=2).sum())


def measure_asymmetry(mesh: Trimesh) -> float:
    """Return the 95th percentile of the distance to `mesh` from its reflection in the plane x = 0."""
    points = trimesh.sample.sample_surface(mesh, 600, seed=0)[0]
    return float(np.percentile(distances(points * (-1, 1, 1), mesh.vertices, mesh.faces), 95))
