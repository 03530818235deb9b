"""Operations that add a back or replace its infill."""

from collections.abc import Callable

import numpy as np

from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.part_removal import remove_part
from ladis_core.assembly.restructuring.back_frame import BackFrame
from ladis_core.assembly.restructuring.removal_operations import remove_back
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh, create_rounded_box

InfillFactory = Callable[[ChairLandmarks, BackFrame], list[SolidMesh]]

MIN_SLAT_PITCH = 0.075  # meters
RUNG_PITCH = 0.11  # meters
_INFILL_SLOTS = ("panel", "slat", "rung", "brace")
_BOTTOM_RAIL_V = 0.17


def replace_back_infill(landmarks: ChairLandmarks, create_infill: InfillFactory) -> Graft:
    """Fill the existing frame with `create_infill`. A frameless back gets a frame of the same height and recline."""
    back_mask = part_masks.compute_back_mask(landmarks)
    if not back_mask.any():
        raise UnsupportedChangeError("needs a back, and this chair has none")
    infill_mask = landmarks.get_slot_mask(*_INFILL_SLOTS)
    infill_mask |= landmarks.select_components(infill_mask, 0.6) & back_mask
    removal = remove_part(landmarks.encoding, infill_mask)
    retained_mask = ~removal.removed_mask & ~removal.unsupported_mask
    is_frame_intact = not removal.is_jagged and not removal.unsupported_mask[back_mask].any()
    if is_frame_intact and (frame := BackFrame.from_existing_posts(landmarks, retained_mask)):
        graft = removal.graft
        members = [] if frame.has_rail else [_create_top_rail(landmarks, frame)]
    elif landmarks.is_upholstered or landmarks.count_samples("arm_panel") > landmarks.count_samples("armrest"):
        raise UnsupportedChangeError("needs a back with a frame, and this one is fully upholstered")
    else:
        top = np.quantile(landmarks.points[back_mask & ~part_masks.compute_headrest_mask(landmarks), 2], 0.99)
        recline = float(np.clip(landmarks.layout["upright_panel.recline"], 0.05, 0.4))
        graft = remove_back(landmarks)
        frame = BackFrame.from_dimensions(landmarks, graft, top - landmarks.platform_top, recline)
        members = [*frame.create_posts(landmarks), _create_top_rail(landmarks, frame)]
    reference_mask = landmarks.get_first_present_mask(("top_rail",), ("post",), ("panel",))
    return landmarks.add_solids(graft, reference_mask, *members, *create_infill(landmarks, frame))


def create_empty_infill(landmarks: ChairLandmarks, frame: BackFrame) -> list[SolidMesh]:
    """Create no members, which leaves `frame` open."""
    return []


def create_panel_infill(landmarks: ChairLandmarks, frame: BackFrame) -> list[SolidMesh]:
    """Create one panel that fills `frame` and extends slightly into the seat."""
    vertices, faces = create_rounded_box((1, 0.55 * frame.member_radius, 1), segment_counts=(8, 1, 6))
    u, y_offsets, z = vertices.T
    min_v = -0.004 / frame.height
    v = min_v + (1 - min_v) * (z + 1) / 2
    return [(frame.evaluate_points(u, v) + y_offsets[:, None] * (0, 1, 0), faces)]


def create_slat_infill(landmarks: ChairLandmarks, frame: BackFrame) -> list[SolidMesh]:
    """Create a bottom rail, and 2 to 24 vertical slats between it and the top rail of `frame`."""
    meter = landmarks.units_per_meter
    radius = float(np.clip(0.65 * frame.member_radius, 0.0055 * meter, 0.012 * meter))
    half_size = (radius, radius) if landmarks.is_round else (max(radius, 0.75 * landmarks.member_radius), 0.8 * radius)
    pitch = max(MIN_SLAT_PITCH * meter, 4.5 * half_size[0])
    count = int(np.clip(round(2 * frame.half_width / pitch) - 1, 2, 24))
    max_u = 1 - (landmarks.member_radius - half_size[0]) / frame.half_width  # makes the outer gaps equal to the others
    v = np.linspace(_BOTTOM_RAIL_V, 1, 5)
    slats = [
        frame.style.create_bar(frame.evaluate_points(u, v), half_size)
        if frame.style.turning is None
        else frame.style.create_member(frame.evaluate_points(u, v[[0, -1]]), radius)
        for u in np.linspace(-1, 1, count + 2)[1:-1] * max_u
    ]
    return [frame.create_rail(_BOTTOM_RAIL_V, max(0.016 * meter, 1.2 * radius), 1.3 * radius), *slats]


def create_ladder_infill(landmarks: ChairLandmarks, frame: BackFrame) -> list[SolidMesh]:
    """Create 2 to 5 evenly spaced horizontal rungs in `frame`."""
    meter = landmarks.units_per_meter
    count = int(np.clip(round(frame.height / (RUNG_PITCH * meter)) - 1, 2, 5))
    half_height = min(max(0.026 * meter, frame.member_radius), 0.25 * frame.height / (count + 1))
    return [frame.create_rail(v, half_height, 0.6 * frame.member_radius) for v in np.linspace(0, 1, count + 2)[1:-1]]


def _create_top_rail(landmarks: ChairLandmarks, frame: BackFrame) -> SolidMesh:
    half_thickness = min(frame.member_radius, 0.75 * landmarks.member_radius)
    return frame.create_rail(1, 0.03 * landmarks.units_per_meter, half_thickness)
