"""Adds and removes the headboard, the footboard and the slats of a bed, whose head is at +Y."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray
from ladis_core.assembly.landmarks.object_landmarks import (
    LEG_SLOTS,
    MIN_SAMPLE_COUNT,
    Landmarks,
    UnsupportedChangeError,
)
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.assembly.restructuring.removal_operations import remove_samples
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh, create_rounded_box

# In meters.
HEIGHTS_ABOVE_MATTRESS = {"headboard": 0.5, "footboard": 0.12}
_BOARD_HALF_THICKNESS = 0.02
_SLAT_SIZE = (0.07, 0.016)
_SLAT_PITCH = 0.14

_END_SIGNS = {"headboard": 1, "footboard": -1}
_MIN_RAIL_FRACTION = 0.4  # of the height of the frame and the mattress
_OVERLAP = 0.002


def has_end_board(landmarks: Landmarks, part: str) -> bool:
    """Return whether the bed has the `part`, which is "headboard" or "footboard", above its frame."""
    is_raised = landmarks.points[:, 2] > _compute_frame_top(landmarks) + 0.04 * landmarks.units_per_meter
    is_central = np.abs(landmarks.points[:, 0]) < 0.8 * landmarks.half_width  # Corner posts alone are no board.
    return bool((_select_end_board(landmarks, part) & is_raised & is_central).sum() >= MIN_SAMPLE_COUNT)


def remove_end_board(landmarks: Landmarks, part: str) -> Graft:
    """Remove the `part` above the frame. What is below remains as a rail, and its posts as legs."""
    # If the mattress and the frame are one block, the posts must still overlap its side to be joined to it.
    min_height = landmarks.clearance + _MIN_RAIL_FRACTION * (landmarks.platform_top - landmarks.clearance)
    cut_height = max(_compute_frame_top(landmarks) + _OVERLAP, min_height)
    mask = _select_end_board(landmarks, part)
    mask |= landmarks.select_components(mask, 0.6)
    mask |= _END_SIGNS[part] * (landmarks.points[:, 1] - _find_inner_face(landmarks, part)) > _OVERLAP
    mask &= ~landmarks.select_components(landmarks.get_slot_mask("mattress", "pillow"), 0.75)
    return remove_samples(landmarks, mask & (landmarks.points[:, 2] > cut_height), cut_height)


def add_end_board(landmarks: Landmarks, part: str) -> Graft:
    """Fix a board to an end of the frame. A footboard is the top of the headboard, if that can be copied."""
    sign, meter = _END_SIGNS[part], landmarks.units_per_meter
    bottom, top = landmarks.clearance, landmarks.platform_top + HEIGHTS_ABOVE_MATTRESS[part] * meter
    x, y, z = landmarks.points.T
    is_frame = (z > bottom) & (z < landmarks.platform_top)
    end = np.quantile(sign * y[is_frame & (np.abs(x) < 0.8 * landmarks.half_width)], 0.99) - _OVERLAP
    if part == "footboard" and (board := _copy_headboard(landmarks, top - bottom)):
        # The side that faced the mattress has the ornament, and faces outward now.
        rear_y = np.quantile(
            y[_select_end_board(landmarks, "headboard") & (np.abs(x) < 0.8 * landmarks.half_width)], 0.9
        )
        offset = (0, -end - rear_y, bottom - board.vertices[:, 2].min())
        return replace(board, vertices=board.vertices + offset).add_to_graft(landmarks.identity_graft)
    half_size = np.array([np.quantile(np.abs(x[is_frame]), 0.99), _BOARD_HALF_THICKNESS * meter, (top - bottom) / 2])
    vertices, faces = create_rounded_box(half_size, radius=0.3 * half_size[1])
    center = (0, sign * (end + half_size[1]), (top + bottom) / 2)
    return _add_frame_solids(landmarks, (vertices + center, faces))


def add_slats(landmarks: Landmarks, count: int | None) -> tuple[Graft, int]:
    """Add `count` slats, or a typical number, between the side rails. Return the graft and that number."""
    meter = landmarks.units_per_meter
    half_width, half_thickness = np.multiply(_SLAT_SIZE, meter / 2)
    count = count or round(2 * landmarks.half_depth / (_SLAT_PITCH * meter))
    if (count + 1) * half_width > landmarks.half_depth:
        raise UnsupportedChangeError(f"asks for {count} slats, and there is no room for that many")
    slats = []
    for y in np.linspace(-1, 1, count + 2)[1:-1] * landmarks.half_depth:
        center = landmarks.intersect_rays((0, y, -0.01), (0, 0, 1))[0] - (0, 0, half_thickness)
        ends = [landmarks.intersect_rays(np.nan_to_num(center), (sign, 0, 0))[0, 0] for sign in (-1, 1)]
        if not np.isfinite([*center, *ends]).all():
            raise UnsupportedChangeError("needs an open frame with two side rails, and this bed has a solid base")
        vertices, faces = create_rounded_box((np.ptp(ends) / 2 + _OVERLAP, half_width, half_thickness))
        slats.append((vertices + center + (np.mean(ends), 0, 0), faces))
    return _add_frame_solids(landmarks, *slats), count


def _select_end_board(landmarks: Landmarks, part: str) -> BoolArray:
    return landmarks.get_slot_mask(f"all {part}") & (_END_SIGNS[part] * landmarks.points[:, 1] > 0)


def _find_inner_face(landmarks: Landmarks, part: str) -> float:
    """Return the y of the side of the `part` that faces the mattress."""
    x, y, _ = landmarks.points[_select_end_board(landmarks, part)].T
    return float(np.quantile(y[np.abs(x) < 0.8 * landmarks.half_width], 0.5 - 0.4 * _END_SIGNS[part]))


def _compute_frame_top(landmarks: Landmarks) -> float:
    """Return the height of the rails, or of the mattress's underside if that is higher."""
    rail_heights = landmarks.points[landmarks.get_slot_mask("side_rail"), 2]
    rail_top = np.quantile(rail_heights, 0.98) if len(rail_heights) > MIN_SAMPLE_COUNT else 0
    return float(max(rail_top, landmarks.platform_top - float(landmarks.layout["platform.thickness"])))


def _copy_headboard(landmarks: Landmarks, height: float) -> Submesh | None:
    """Return the upper `height` of the headboard, or None unless it consists of whole components.

    Cropping keeps its texel density and its ornament.
    """
    mask = _select_end_board(landmarks, "headboard")
    is_whole = landmarks.select_components(landmarks.points[:, 1] > 0.7 * landmarks.half_depth)
    is_whole &= landmarks.select_components(mask, 0.3)
    if not has_end_board(landmarks, "headboard") or is_whole[mask].mean() < 0.9:
        return None
    mesh = Submesh.from_mesh(landmarks.encoding.vertices, landmarks.encoding.faces)
    board = mesh.select_faces(np.isin(landmarks.face_component_indices, landmarks.sample_component_indices[is_whole]))
    cut_height = board.vertices[:, 2].max() - height
    board = board.slice_at_height(cut_height)
    board = board.select_faces(board.vertices[board.faces, 2].mean(axis=1) > cut_height)
    return cap_submesh(board)


def _add_frame_solids(landmarks: Landmarks, *solids: SolidMesh) -> Graft:
    reference_mask = landmarks.get_first_present_mask(
        ("side_rail", "foot_rail"), ("all footboard",), LEG_SLOTS, ("plinth",)
    )
    return landmarks.add_solids(landmarks.identity_graft, reference_mask, *solids)
