"""Detect damage to the surface of a deformed mesh: folds and new creases."""

from functools import cached_property

import numpy as np
from trimesh.graph import face_adjacency

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.connectivity import weld_on_grid
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import compute_dot_products

MAX_FLIPPED_AREA_FRACTION = 0.005
MAX_CREASED_AREA_FRACTION = 0.02  # of the smooth surface
# Angles between the normals of adjacent faces, as cosines.
MIN_SMOOTH_COSINE = np.cos(np.radians(15))
MAX_CREASE_COSINE = np.cos(np.radians(40))
# Creases are searched for only if this much surface rotates this far, which spares most edits the adjacency.
_ROTATED_FACE_COSINE = np.cos(np.radians(25))
_MIN_ROTATED_AREA_FRACTION = 0.005
_WELD_CELL_SIZE = 2e-6
_WELD_GRID_OFFSET = 0.318


class SurfaceInspector:
    """Compares deformations of `encoding` with its source mesh. Connectivity is computed on first use."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._areas = compute_norms(encoding.area_vectors)

    def find_fold_or_crease(self, vertices: FloatArray) -> str | None:
        """Describe the flipped or creased faces at the (n, 3) `vertices` as a verb phrase, or return None."""
        area_vectors = compute_area_vectors(vertices, self._encoding.faces)
        alignments = compute_dot_products(self._encoding.area_vectors, area_vectors)
        total_area = self._areas.sum()
        flipped_fraction = self._areas @ ~(alignments >= 0) / total_area  # includes NaN
        if flipped_fraction > MAX_FLIPPED_AREA_FRACTION:
            return f"fold over {flipped_fraction:.1%} of the surface (limit {MAX_FLIPPED_AREA_FRACTION:.1%})"

        areas = compute_norms(area_vectors)
        rotated_mask = alignments < _ROTATED_FACE_COSINE * self._areas * areas
        if self._areas @ rotated_mask < _MIN_ROTATED_AREA_FRACTION * total_area:
            return None
        pairs = self._smooth_face_pairs
        creased_mask = compute_dot_products(*area_vectors[pairs]) < MAX_CREASE_COSINE * areas[pairs].prod(axis=0)
        weights = self._areas[pairs].min(axis=0)
        if weights @ creased_mask > MAX_CREASED_AREA_FRACTION * weights.sum():
            creased_fraction = weights @ creased_mask / weights.sum()
            return f"crease {creased_fraction:.1%} of the smooth surface (limit {MAX_CREASED_AREA_FRACTION:.1%})"
        return None

    @cached_property
    def _welded_faces(self) -> IntArray:
        """(m, 3) the faces, with each vertex replaced by the first one at its position."""
        vertices = self._encoding.vertices.clip(-2, 2)  # An unused vertex can be anywhere.
        return weld_on_grid(vertices, _WELD_CELL_SIZE, _WELD_GRID_OFFSET)[self._encoding.faces]

    @cached_property
    def _smooth_face_pairs(self) -> IntArray:
        """(2, k) adjacent faces without a crease between them."""
        pairs = face_adjacency(self._welded_faces).T
        alignments = compute_dot_products(*self._encoding.area_vectors[pairs])
        return pairs[:, alignments > MIN_SMOOTH_COSINE * self._areas[pairs].prod(axis=0)]
