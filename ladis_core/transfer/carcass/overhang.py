"""Extend a top and its cornice or rim beyond the walls that carry it."""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.rims import compute_rim_mask
from ladis_core.categories.schema import CageType
from ladis_core.geometry.sample_regions import X, Y, Z

_MIN_OVERHANG = 0.004  # A top that projects less is flush with the wall.
_FLUSH_RAMP_LENGTH = 0.05  # the length of a flush top that stretches
_HEIGHT_MARGIN = 0.012  # below the top's lowest sample
_WALL_DEPTH = 0.03  # A face that reaches this far below the top is part of a wall.
_WALL_BAND_HEIGHT = 0.25  # below the top, in which the walls are located
_MAX_REDUCTION = 0.98  # of an overhang, which leaves its faces some area


class OverhangField(NamedTuple):
    """The four edges of a top: left, right, front and rear."""

    displacements: FloatArray  # (4, vertex_count, 3) for one more unit of overhang
    overhangs: FloatArray  # (4,)

    def compute_displacements(self, change: float) -> FloatArray:
        """Compute the (vertex_count, 3) displacements for a `change` of each overhang. None becomes negative."""
        return np.tensordot(np.maximum(change, -_MAX_REDUCTION * self.overhangs), self.displacements, 1)


def compute_overhang_field(encoding: Encoding) -> OverhangField:
    """Stretch what projects beyond each wall.

    A flush edge stays if it is welded to its wall, or if it is the rear of a carcass, which meets the room's wall.
    """
    samples, vertices, faces = encoding.samples, encoding.vertices, encoding.faces
    is_top = encoding.compute_role_mask("overhang")
    is_apron = np.isin(encoding.slot_indices, encoding.category.find_slots(CageType.APRON))
    is_top = is_top | compute_rim_mask(encoding, is_apron, is_top)
    underside = np.quantile(samples.points[is_top, Z], 0.01) - _HEIGHT_MARGIN
    welded_indices = encoding.topology.welded_indices
    is_wall_face = vertices[faces, Z].min(axis=1) < underside - _WALL_DEPTH
    is_free = (vertices[:, Z] > underside) & ~np.isin(welded_indices, welded_indices[faces[is_wall_face]])
    is_fitting = encoding.compute_role_mask("fitting", "load")
    is_free &= (encoding.components.compute_fractions(is_fitting) < 0.5)[encoding.components.vertex_components]
    depths = underside - samples.points[:, Z]
    wall_points = samples.points[(depths > 0) & (depths < _WALL_BAND_HEIGHT) & ~is_fitting]

    field = OverhangField(np.zeros((4, *vertices.shape)), np.zeros(4))
    if not is_free.any() or not len(wall_points):
        return field
    for index, (axis, sign) in enumerate(((X, -1), (X, 1), (Y, -1), (Y, 1))):
        positions = sign * vertices[:, axis]
        wall, edge = np.quantile(sign * wall_points[:, axis], 0.98), positions[is_free].max()
        is_flush = edge - wall < _MIN_OVERHANG
        are_corners_free = is_free[faces[(positions[faces] > edge - _MIN_OVERHANG).all(axis=1)]]
        is_welded = (are_corners_free.any(axis=1) & ~are_corners_free.all(axis=1)).any()
        is_against_wall = (axis, sign) == (Y, 1) and encoding.category.find_slots("board")
        if not is_flush or not (is_welded or is_against_wall):
            start = edge - _FLUSH_RAMP_LENGTH if is_flush else wall
            field.displacements[index, :, axis] = sign * is_free * np.clip((positions - start) / (edge - start), 0, 1)
            field.overhangs[index] = max(edge - wall, 0)
    return field
