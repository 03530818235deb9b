"""Rescale a mesh from a format without a unit to glTF, whose unit is the meter."""

from dataclasses import replace

import numpy as np

from ladis_core.errors import LadisError
from ladis_core.files.formats import GLB, GLTF, MeshFormat
from ladis_core.files.mesh_data import MeshData
from ladis_core.geometry.units import METERS_PER_UNIT, UNIT_NAMES, Scale

_MAX_METRIC_SIDE = 10.0  # A mesh whose shortest side is longer than this many units is not in meters.
_METRIC_SIZE_RANGE = (0.25, 5.0)  # A mesh of unknown unit whose longest side is in this range is written unscaled.
# The plausible sides of the bounding box of a piece of furniture, in meters.
_SHORTEST_SIDE_RANGE = (0.28, 1.0)
_LONGEST_SIDE_RANGE = (0.4, 3.5)


def is_rescaling_required(source: MeshFormat, target: MeshFormat) -> bool:
    """Return whether `target` is in meters and `source` has no unit."""
    return target in (GLB, GLTF) and source not in (GLB, GLTF)


def estimate_scale(surface: MeshData) -> Scale:
    """Estimate the scale of `surface` from its bounding box alone.

    It is in meters unless it is too large for that. The scale is then unknown unless exactly one unit is plausible.
    """
    shortest_side, _, longest_side = np.sort(np.ptp(surface.vertices, axis=0))
    if shortest_side <= _MAX_METRIC_SIDE:
        return Scale(1.0)
    scales = [
        Scale(factor, unit)
        for unit, factor in METERS_PER_UNIT.items()
        if _SHORTEST_SIDE_RANGE[0] <= shortest_side * factor <= _SHORTEST_SIDE_RANGE[1]
        and _LONGEST_SIDE_RANGE[0] <= longest_side * factor <= _LONGEST_SIDE_RANGE[1]
    ]
    return scales[0] if len(scales) == 1 else Scale()


def rescale_to_meters(surface: MeshData, scale: Scale) -> tuple[MeshData, list[str]]:
    """Return `surface` in meters, and a note if `scale` changed its size.

    Raises:
        LadisError: `scale` is unknown, and the longest side of `surface` is outside `_METRIC_SIZE_RANGE`.
    """
    if (factor := scale.metres_per_unit) is None:
        min_size, max_size = _METRIC_SIZE_RANGE
        size = np.ptp(surface.vertices, axis=0).max()
        if min_size <= size <= max_size:
            return surface, []
        raise LadisError(
            f"glTF is in metres, and the unit of this mesh is unknown: it is {size:.4g} units across, outside "
            f"{min_size:g} to {max_size:g}. Save it as OBJ, PLY or STL, or set `units` to one of: "
            f"{', '.join(METERS_PER_UNIT)}."
        )
    if factor == 1:
        return surface, []
    source_unit = next((f" from {UNIT_NAMES[unit]}" for unit, value in METERS_PER_UNIT.items() if value == factor), "")
    note = f"The mesh was scaled by {factor:.4g}{source_unit} to metres, the unit of glTF."
    return replace(surface, vertices=surface.vertices * factor), [note]
