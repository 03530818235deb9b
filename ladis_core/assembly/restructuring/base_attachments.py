"""Operations that add stretchers, a footrest or wheels to the existing base."""

from collections.abc import Callable

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.landmarks.leg_copies import Spindle, add_spindles
from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, ChairLandmarks, Landmarks, UnsupportedChangeError
from ladis_core.assembly.restructuring.removal_operations import translate_vertically
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh, create_revolved_mesh, create_swept_mesh

MIN_ATTACHMENT_CLEARANCE = 0.14  # meters under the seat
FOOTREST_DROP = 0.45  # meters below the seat's top
_STRETCHER_HEIGHT_FRACTION = 0.36  # of the seat's clearance


def add_stretchers(landmarks: Landmarks) -> Graft:
    """Add stretchers in an H between four legs, but between adjacent legs on a stool or with another leg count."""
    leg_slots = (*LEG_SLOTS, "upright", "end_panel")
    if landmarks.has_slots("column", "drawer_unit") or not landmarks.has_slots(*leg_slots):
        raise UnsupportedChangeError(f"needs legs, and this {landmarks.noun} has another type of base")
    _validate_clearance(landmarks)
    centers, half_sizes = landmarks.find_cross_sections(_STRETCHER_HEIGHT_FRACTION * landmarks.clearance)
    leg_count = len(centers)
    if leg_count < 2:
        raise UnsupportedChangeError(f"needs at least 2 separate legs, and this {landmarks.noun} has {leg_count}")
    radius = min(0.62 * half_sizes.min(axis=1).mean(), 0.035 * landmarks.units_per_meter)
    style = landmarks.leg_style
    half_size = radius * np.array([1, 1 if style.is_round else 1.3])
    x, y, _ = (centers - centers.mean(axis=0)).T
    centers = centers[np.argsort(np.arctan2(x, y))]
    if leg_count == 4 and landmarks.has_slots("all back", "all top"):
        left, right = centers[:2], centers[2:]
        bars = [
            (left, half_size),
            (right, half_size),
            (np.array([left.mean(axis=0), right.mean(axis=0)]), 0.9 * half_size),
        ]
    else:
        first_index = 1 if leg_count == 2 else 0  # two legs need one bar, not a closed ring
        bars = [(centers[[index - 1, index]], half_size) for index in range(first_index, leg_count)]
    return _add_bars(landmarks, landmarks.get_slot_mask(*leg_slots), *bars)


def add_footrest(landmarks: ChairLandmarks) -> Graft:
    """Add a ring around the column, or a bar between the front legs."""
    _validate_clearance(landmarks)
    height = max(landmarks.platform_top - FOOTREST_DROP * landmarks.units_per_meter, 0.27 * landmarks.clearance)
    if landmarks.has_slots("column"):
        solids = _create_foot_ring(landmarks, height)
        return landmarks.add_solids(landmarks.identity_graft, landmarks.get_slot_mask("column"), *solids)
    centers, half_sizes = landmarks.find_cross_sections(height)
    indices_by_side = [np.flatnonzero(sign * centers[:, 0] > 0.2 * landmarks.half_width) for sign in (-1, 1)]
    if not landmarks.has_slots(*LEG_SLOTS) or not all(map(len, indices_by_side)):
        raise UnsupportedChangeError("needs two front legs or a column, and this chair has neither")
    costs = centers[:, 1] - half_sizes[:, 1] - 0.1 * np.abs(centers[:, 0])  # the frontmost, and then the outermost
    leg_indices = [indices[costs[indices].argmin()] for indices in indices_by_side]
    radius = min(half_sizes[leg_indices].min(), 0.025 * landmarks.units_per_meter)
    path = centers[leg_indices] - (half_sizes[leg_indices, 1:] - radius).clip(0) * (0, 1, 0)
    style = landmarks.leg_style
    half_size = (0.8 * radius, 0.8 * radius) if style.is_round else (0.9 * radius, 0.6 * radius)
    return _add_bars(landmarks, landmarks.get_slot_mask(*LEG_SLOTS), (path, np.array(half_size)))


def _add_bars(landmarks: Landmarks, reference_mask: BoolArray, *bars: tuple[FloatArray, FloatArray]) -> Graft:
    """Add `bars`, each given by its (2, 3) ends and (2,) half size. They are copies of the leg if that is turned."""
    style, graft = landmarks.leg_style, landmarks.identity_graft
    if style.turning is None:
        return landmarks.add_solids(graft, reference_mask, *(style.create_bar(*bar) for bar in bars))
    spindles = (Spindle(ends, half_size[0], is_symmetric=True) for ends, half_size in bars)
    return add_spindles(landmarks, graft, reference_mask, *spindles)


def add_wheels(landmarks: Landmarks, find_mounts: Callable[[Landmarks], FloatArray] | None = None) -> Graft:
    """Add a caster under each spoke, or else at the (k, 3) points of `find_mounts` or each foot, and raise the rest."""
    meter = landmarks.units_per_meter
    mount_points = (_find_spoke_tips if landmarks.has_slots("spoke") else find_mounts or _find_feet)(landmarks)
    radius = float(np.clip(1.3 * landmarks.member_radius, 0.024 * meter, 0.06 * meter))
    z_offset = max(2.25 * radius + 0.006 - mount_points[:, 2].min(), radius if find_mounts else 0)
    solids = [solid for point in mount_points + np.array([0, 0, z_offset]) for solid in _create_caster(point, radius)]
    graft = translate_vertically(landmarks.identity_graft, z_offset)
    return landmarks.add_solids(graft, landmarks.get_first_present_mask(("spoke",), LEG_SLOTS), *solids)


def _validate_clearance(landmarks: Landmarks) -> None:
    if landmarks.clearance < MIN_ATTACHMENT_CLEARANCE * landmarks.units_per_meter:
        clearance = landmarks.clearance / landmarks.units_per_meter
        raise UnsupportedChangeError(
            f"needs more clearance under the {landmarks.category.slots[landmarks.category.reference_slot_index].name} "
            f"(about {100 * clearance:.0f} cm, minimum "
            f"{100 * MIN_ATTACHMENT_CLEARANCE:.0f} cm)"
        )


def _find_feet(landmarks: Landmarks) -> FloatArray:
    """Return a (k, 3) point inside the bottom of each leg."""
    centers, half_sizes = landmarks.footprints
    if len(centers) < 3 or landmarks.has_slots("runner") or half_sizes.max() > 0.45 * landmarks.half_depth:
        raise UnsupportedChangeError("needs at least 3 separate feet, and this chair has runners or a solid base")
    return centers * (1, 1, 0.5)


def _find_spoke_tips(landmarks: Landmarks) -> FloatArray:
    """Return a (k, 3) point inside the underside of each spoke's end, found with a circle of upward rays."""
    hub_y = float(landmarks.layout["radial.hub"])
    offsets = (landmarks.points[landmarks.get_slot_mask("spoke", "disc"), :2] - (0, hub_y)) @ (1, 1j)
    circle = 0.92 * np.quantile(abs(offsets), 0.99) * np.exp(1j * np.radians(np.arange(360)))
    origins = np.column_stack([circle.real, circle.imag + hub_y, np.full(len(circle), -0.01)])
    hits = landmarks.intersect_rays(origins, (0, 0, 1))
    is_spoke = hits[:, 2] < 0.5 * landmarks.clearance
    run_indices = np.cumsum(is_spoke & ~np.roll(is_spoke, 1))
    spoke_count = run_indices[-1]
    if spoke_count < 3:
        raise UnsupportedChangeError(f"needs at least 3 separate spokes, and this {landmarks.noun} has {spoke_count}")
    tips = [np.median(hits[is_spoke & (run_indices % spoke_count == index)], axis=0) for index in range(spoke_count)]
    return np.array(tips) + np.array([0, 0, 0.004])


def _create_caster(mount_point: FloatArray, radius: float) -> list[SolidMesh]:
    """Create a stem that ends at `mount_point`, and twin wheels of this `radius` on the floor behind it."""
    x, y, top = mount_point
    center = np.array([x, y + 0.45 * radius, radius])
    axle_offsets = np.array([0.22, 0.28, 0.66, 0.72])[:, None] * (radius, 0, 0)
    wheels = [
        create_swept_mesh(
            path, radius, is_round=True, scale_profile=(0.92, 1, 1, 0.92), initial_normal=(0, 0, 1), side_count=16
        )
        for path in (center - axle_offsets, center + axle_offsets)
    ]
    hub_path = [center - (0.3 * radius, 0, 0), center + (0.3 * radius, 0, 0)]
    hub = create_swept_mesh(hub_path, 0.8 * radius, is_round=True, initial_normal=(0, 0, 1))
    stem_profile = [*radius * np.array([(0.3, 1), (0.42, 2.1), (0.3, 2.15)]), (0.3 * radius, top)]
    return [*wheels, hub, create_revolved_mesh(np.array(stem_profile), (x, y, 0), side_count=12)]


def _create_foot_ring(landmarks: ChairLandmarks, height: float) -> list[SolidMesh]:
    """Create a ring with four spokes on the column, at `height` or above the base's spokes."""
    meter = landmarks.units_per_meter
    foot_top = landmarks.points[landmarks.get_slot_mask("spoke", "disc", "wheel"), 2].max(initial=0)
    height = max(height, min(foot_top + 0.06 * meter, 0.7 * landmarks.clearance))
    centers, half_sizes = landmarks.find_cross_sections(height)
    if not len(centers):
        raise UnsupportedChangeError("needs a column, and none was found at the footrest's height")
    center = centers[np.abs(centers[:, 0]).argmin()]
    tube_radius = 0.009 * meter
    radius = max(0.72 * min(landmarks.half_width, landmarks.half_depth), 2 * half_sizes.min(axis=1).max())
    angles = np.linspace(0, 2 * np.pi, 33)
    circle = center + radius * np.column_stack([np.sin(angles), np.cos(angles), np.zeros_like(angles)])
    ring = create_swept_mesh(circle, tube_radius, is_round=True, initial_normal=(0, 0, 1), side_count=8)
    spokes = [create_swept_mesh([center, end], 0.8 * tube_radius, is_round=True, side_count=8) for end in circle[4::8]]
    return [ring, *spokes]
