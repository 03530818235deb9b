"""Shortens the bars that held removed arms. Lengths are relative to the object's longest side."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.graft import Graft

_MAX_SECTION_SIZE = 0.12
_MAX_JOINT_DISTANCE = 0.04
_MIN_OVERHANG = 0.012


def shorten_crossbars(encoding: Encoding, graft: Graft, removed_mask: BoolArray) -> Graft:
    """Scale each bar along x that ended at the samples of `removed_mask`, to the width of what is beside it."""
    points, face_components = encoding.samples.points, encoding.components.face_components
    components, removed_tree = face_components[encoding.samples.face_indices], KDTree(points[removed_mask])
    for component in np.setdiff1d(components, face_components[~graft.kept]):
        face_mask = face_components == component
        corners = encoding.vertices[encoding.faces[face_mask].ravel()]
        end = corners[corners[:, 0].argmax()]
        is_bar = np.ptp(corners[:, 1:], axis=0).max() < _MAX_SECTION_SIZE and corners[:, 0].min() < -0.8 * end[0] < 0
        if not is_bar or removed_tree.query(end)[0] > _MAX_JOINT_DISTANCE:
            continue
        is_beside = np.linalg.norm(points[:, 1:] - end[1:], axis=1) < _MAX_SECTION_SIZE
        max_x = np.abs(points[is_beside & ~removed_mask & (components != component), 0]).max(initial=0)
        if 0.6 * end[0] < max_x < end[0] - _MIN_OVERHANG:
            bar = Submesh.from_mesh(encoding.vertices * (max_x / end[0], 1, 1), encoding.faces).select_faces(face_mask)
            graft = bar.add_to_graft(replace(graft, kept=graft.kept & ~face_mask))
    return graft
