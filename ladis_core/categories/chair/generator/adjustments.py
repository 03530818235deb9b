"""Parameters that change what the builders draw at random. Their defaults leave the chair of a seed as it is."""

from dataclasses import dataclass, replace

import numpy as np

from ladis_core.categories.mesh_builder import ROUND_EXPONENT, SQUARE_EXPONENT, MeshBuilder, Warp


@dataclass(frozen=True, kw_only=True)
class ChairAdjustments:
    """A `*_scale` multiplies the drawn value, and any other field is added to it. Offsets are relative to a size."""

    front_leg_thickness_scale: float = 1.0
    front_leg_curve_scale: float = 1.0
    front_leg_curve: float = 0.0
    front_leg_rake_scale: float = 1.0
    front_leg_rake: float = 0.0
    front_leg_taper: float = 0.0
    front_leg_roundness: float = 0.0
    front_leg_stance_scale: float = 1.0
    rear_leg_thickness_scale: float = 1.0
    rear_leg_curve_scale: float = 1.0
    rear_leg_curve: float = 0.0
    rear_leg_rake_scale: float = 1.0
    rear_leg_rake: float = 0.0
    rear_leg_taper: float = 0.0
    rear_leg_roundness: float = 0.0
    rear_leg_stance_scale: float = 1.0
    leg_splay_scale: float = 1.0
    leg_splay: float = 0.0
    leg_depth_scale: float = 1.0
    base_thickness_scale: float = 1.0  # of the members other than legs
    column_taper: float = 0.0
    column_roundness: float = 0.0
    foot_spread_scale: float = 1.0

    seat_thickness_scale: float = 1.0
    seat_roundness: float = 0.0
    seat_dish_scale: float = 1.0
    seat_dish: float = 0.0
    seat_dome: float = 0.0
    seat_tilt_scale: float = 1.0
    seat_tilt: float = 0.0

    back_width_scale: float = 1.0
    back_thickness_scale: float = 1.0
    post_width_scale: float = 1.0
    slat_thickness_scale: float = 1.0
    back_recline_scale: float = 1.0
    back_recline: float = 0.0
    back_wrap_scale: float = 1.0
    back_wrap: float = 0.0
    back_profile_scale: float = 1.0
    back_profile: float = 0.0
    back_flare_scale: float = 1.0
    back_flare: float = 0.0
    back_crown_scale: float = 1.0
    back_crown: float = 0.0

    arm_height_scale: float = 1.0
    arm_length_scale: float = 1.0
    arm_thickness_scale: float = 1.0
    arm_width_scale: float = 1.0
    arm_curve: float = 0.0
    arm_slope: float = 0.0
    arm_spread: float = 0.0


def add_roundness(exponent: float, roundness: float) -> float:
    """Move a superellipse `exponent` toward a circle's, where `roundness` 1 reaches it and -1 reaches a square's."""
    if not roundness:
        return exponent
    return ROUND_EXPONENT / np.clip(ROUND_EXPONENT / exponent + roundness, ROUND_EXPONENT / SQUARE_EXPONENT, 1)


def scale_sections(builder: MeshBuilder, chair: ChairAdjustments) -> None:
    """Scale the cross-section of each member of `builder` about its centerline or mid-surface."""
    back = np.array([1, chair.back_thickness_scale, 1])
    armrest = chair.arm_thickness_scale * np.array([chair.arm_width_scale, 1, 1])
    base_slots = "side_stretcher", "front_stretcher", "rear_stretcher", "runner", "column", "spoke"
    scales = {
        "front_leg": chair.front_leg_thickness_scale,
        "rear_leg": chair.rear_leg_thickness_scale,
        **dict.fromkeys(base_slots, chair.base_thickness_scale),
        "post": back * (chair.post_width_scale, 1, 1),
        **dict.fromkeys(("panel", "top_rail"), back),
        **dict.fromkeys(("rung", "slat", "brace"), back * chair.slat_thickness_scale),
        **dict.fromkeys(("armrest", "arm_panel"), armrest),
        **dict.fromkeys(("arm_post", "rear_arm_post"), chair.arm_thickness_scale),
    }
    for index, member in enumerate(builder.members):
        growth = np.subtract(scales.get(builder.category.slots[member.slot].name, 1), 1)
        if growth.any():
            builder.members[index] = replace(
                member, rings=member.rings + growth * (member.rings - member.medial_points)
            )


def warp_centerlines(builder: MeshBuilder, first_index: int, warp: Warp) -> None:
    """Apply `warp` to the centerline or mid-surface of each member from `first_index` on, and keep its section."""
    for index, member in enumerate(builder.members[first_index:], first_index):
        points = member.medial_points.reshape(-1, 3)
        displacements = (warp(points) - points).reshape(member.rings.shape)
        builder.members[index] = replace(member, rings=member.rings + displacements)
