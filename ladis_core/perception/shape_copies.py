"""Recognizes meshes that are rotated, translated or uniformly scaled copies of an earlier one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import orthogonal_procrustes

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.geometry.triangles import compute_norms

Value = TypeVar("Value")

_TOLERANCE = 1e-4  # relative to the radius
_KEY_VERTEX_COUNT = 4


class ShapeIndex(Generic[Value]):
    """A map from shapes to values. Copies must list their (n, 3) `vertices` and (m, 3) `faces` in the same order."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, bytes], list[tuple[FloatArray, Value]]] = defaultdict(list)

    def add_shape(self, vertices: FloatArray, faces: IntArray, value: Value) -> None:
        """Store `value` for the shape."""
        key, points = _describe_shape(vertices, faces)
        self._entries[key].append((points, value))

    def find_originals(self, vertices: FloatArray, faces: IntArray) -> Iterator[tuple[Value, FloatArray]]:
        """Yield the value of each stored original, and the (3, 3) rotation that maps its row vectors to the copy's."""
        if not self._entries:
            return
        key, points = _describe_shape(vertices, faces)
        for original_points, value in self._entries[key]:
            rotation = orthogonal_procrustes(original_points, points)[0]
            if np.abs(rotation - rotation.round()).max() < _TOLERANCE:  # Axis-aligned directions stay exact.
                rotation = rotation.round() + 0.0
            if np.linalg.det(rotation) > 0 and np.abs(original_points @ rotation - points).max() < _TOLERANCE:
                yield value, rotation


def _describe_shape(vertices: FloatArray, faces: IntArray) -> tuple[tuple[int, bytes], FloatArray]:
    """Return a key that is invariant to similarity transforms, and `vertices` centered in the unit ball."""
    points = vertices - np.einsum("nd->d", vertices) / len(vertices)
    radii = compute_norms(points)
    key_radii = radii[:: 1 + len(radii) // _KEY_VERTEX_COUNT] / radii.max()
    return (hash(faces.tobytes()), key_radii.round(2).tobytes()), points / radii.max()
