"""Removes the flat side panels of an armchair or a sofa, together with the body and the back beside the seat."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, ChairLandmarks
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh
from ladis_core.assembly.mesh_operations.part_removal import apply_cut, cut_along_planes
from ladis_core.assembly.mesh_operations.submesh import Submesh, create_plane, label_mesh_components
from ladis_core.geometry.graft import Graft

_MAX_INNER_SIDE_SPREAD = 0.035  # along x, relative to the longest side, as are the next three
_MIN_FOOT_HEIGHT = 0.012
_FOOT_INSET = 0.01
_CUT_OFFSET = 0.002


def remove_panel_arms(landmarks: ChairLandmarks, arms_mask: BoolArray) -> Graft | None:
    """Clip the chair at the inner sides of its arms, and move the feet that stood beyond them under the rest.

    Returns:
        None unless the arms are upholstered panels with parallel inner sides.
    """
    x, _, z = landmarks.points.T
    distances = np.abs(x)
    is_inner_side = arms_mask & (landmarks.normals[:, 0] * np.sign(x) < -0.6) & (z > landmarks.platform_top)
    has_panels = landmarks.count_samples("arm_panel") > arms_mask.sum() / 2
    if not has_panels or landmarks.clearance > 0.55 * landmarks.platform_top or is_inner_side.sum() < MIN_SAMPLE_COUNT:
        return None
    inner_x, far_x = np.quantile(distances[is_inner_side], [0.03, 0.9])
    if far_x - inner_x > _MAX_INNER_SIDE_SPREAD:
        return None
    cells = [create_plane((sign * (inner_x - _CUT_OFFSET), 0, 0), (sign, 0, 0))[None] for sign in (-1, 1)]
    # A cushion that overlaps an arm only slightly stays whole.
    mask = (distances > inner_x) & ~landmarks.select_components(distances < (inner_x + distances.max()) / 2)
    origins = np.mgrid[-0.7:0.7:8j, -0.7:0.7:8j].reshape(2, -1).T * (inner_x, landmarks.half_depth)
    undersides = landmarks.intersect_rays(np.insert(origins, 2, -0.01, axis=1), (0, 0, 1))[:, 2]
    height = float(np.nanquantile(undersides, 0.1)) - _CUT_OFFSET
    moves_feet = height > _MIN_FOOT_HEIGHT and ((z < height) & (distances > inner_x)).any()
    if moves_feet:
        cells, mask = [*cells, create_plane((0, 0, height), (0, 0, -1))[None]], mask | (z < height)
    removal = apply_cut(landmarks.encoding, cut_along_planes(landmarks.encoding, mask, cells), np.zeros_like(mask))
    if not moves_feet:
        return removal.graft
    return _move_feet(landmarks, height, inner_x - _FOOT_INSET).add_to_graft(removal.graft)


def _move_feet(landmarks: ChairLandmarks, height: float, max_x: float) -> Submesh:
    """Return a closed copy of everything below `height`, whose top is within |x| <= `max_x` and inside the body."""
    mesh = Submesh.from_mesh(landmarks.encoding.vertices, landmarks.encoding.faces).slice_at_height(height)
    mesh = cap_submesh(mesh.select_faces(mesh.vertices[mesh.faces, 2].mean(axis=1) < height))
    vertices, labels = mesh.vertices.copy(), label_mesh_components(mesh.vertices, mesh.faces)
    is_top = vertices[:, 2] > height - _CUT_OFFSET
    outer_x = np.abs(vertices[is_top, 0]).max(initial=max_x)
    for label in np.unique(labels):
        indices = np.unique(mesh.faces[labels == label])
        x = vertices[indices, 0]
        is_lateral = np.abs(x.mean()) > np.ptp(x) / 2 and np.abs(x).max() > outer_x / 2
        vertices[indices, 0] = x - np.sign(x) * (outer_x - max_x) if is_lateral else x * max_x / outer_x
    vertices[is_top, 2] += 3 * _CUT_OFFSET
    return replace(mesh, vertices=vertices)
