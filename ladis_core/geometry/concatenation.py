"""Concatenation of indexed triangle meshes."""

from collections.abc import Iterable

import numpy as np

from ladis_core.array_types import FloatArray, IntArray


def concatenate_meshes(meshes: Iterable[tuple[FloatArray, IntArray]]) -> tuple[FloatArray, IntArray]:
    """Join `meshes`, each a (vertices, faces) pair, into one such pair. The order of vertices and faces is kept."""
    vertex_arrays, face_arrays = zip(*meshes, strict=True)
    vertex_offsets = np.cumsum([0, *map(len, vertex_arrays[:-1])])
    offset_faces = [faces + offset for faces, offset in zip(face_arrays, vertex_offsets, strict=True)]
    return np.concatenate(vertex_arrays), np.concatenate(offset_faces)
