"""Limit the float32 rounding error of a mesh that is far from the origin, as at survey coordinates."""

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.errors import LadisError
from ladis_core.files.mesh_data import MeshData

# Both are rounding errors, as fractions of the longest side of the surface.
_ERROR_TOLERANCE = 1e-5
_MAX_ERROR = 5e-4


def is_double_precision_required(surface: MeshData) -> bool:
    """Return whether rounding the positions of `surface` to float32 would measurably change its shape."""
    return _measure_rounding_error(surface) > _ERROR_TOLERANCE


def choose_origin(surface: MeshData) -> FloatArray:
    """Return the (3,) origin for the float32 positions of `surface`: zero, unless that loses precision."""
    if not is_double_precision_required(surface):
        return np.zeros(3)
    vertices = _select_used_vertices(surface)
    center = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return center.astype(np.float32).astype(float)  # It is then exact in readers that store translations as float32.


def check_single_precision(surface: MeshData) -> None:
    """Raise a LadisError if rounding the positions of `surface` to float32 would visibly change its shape."""
    if (error := _measure_rounding_error(surface)) > _MAX_ERROR:
        distance = np.abs(_select_used_vertices(surface)).max()
        raise LadisError(
            f"the mesh is {distance:,.0f} units from the origin, where this format's float32 positions have an error "
            f"of {error:.2%} of its size (limit {_MAX_ERROR:.2%}). Save it as OBJ, PLY, GLB or glTF"
        )


def _select_used_vertices(surface: MeshData) -> FloatArray:
    """Return the vertices that faces use, or all of them for a point cloud."""
    used_mask = np.full(len(surface.vertices), not len(surface.faces))
    used_mask[surface.faces] = True
    return surface.vertices[used_mask]


def _measure_rounding_error(surface: MeshData) -> float:
    vertices = _select_used_vertices(surface)
    return float(np.abs(vertices.astype(np.float32) - vertices).max() / (np.ptp(vertices, axis=0).max() or np.inf))
