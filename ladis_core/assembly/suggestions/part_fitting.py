"""Fits a library part to a chair: maps it between the two seat frames, then deforms it until its joints attach."""

from dataclasses import dataclass, replace

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.fit_validation import (
    compute_exposure_penalty,
    compute_overhang_penalty,
    is_penetrating_seat,
)
from ladis_core.assembly.suggestions.part_deformation import FrameTransform, JointDeformation
from ladis_core.assembly.suggestions.section_style import match_section_style
from ladis_core.assembly.suggestions.source_part import SourcePart
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.vectors import fold_points

_MAX_JOINT_RESIDUAL = 0.04  # as a fraction of the seat's depth
_MAX_PENALTY = 1.7
_DISPLACEMENT_WEIGHT = 3
_RESIDUAL_WEIGHT = 10
_FLOOR_TOLERANCE = 0.002


@dataclass(frozen=True, eq=False)
class PartFit:
    """A part in the frame of the receiving chair."""

    part: LibraryPart
    penalty: float  # 0 if a uniform scale was enough; about 1 if the part was stretched by half


def fit_part(source: SourcePart, region: AttachmentRegion, top_height: float | None = None) -> PartFit | None:
    """Fit a library part.

    Args:
        source: The part and its chair.
        region: Where it is attached.
        top_height: The height that a back or arms should reach.

    Returns:
        None if the part cannot be attached, does not reach the parts that depend on it, penetrates the seat or the
        floor, or has a penalty above `_MAX_PENALTY`.
    """
    transform = FrameTransform(source, region.seat_frame, top_height)
    part = source.part.move_medial_points(transform(source.part.medial_points), transform.scale)
    part, style_penalty = match_section_style(part, region.section_style)
    constraints = _find_joint_constraints(part, source, region, transform)
    if constraints is None:
        return None

    joints, targets = constraints
    deformation = JointDeformation(part.name, transform.is_radial, region.seat_frame, joints, targets)
    part = part.move_medial_points(deformation(part.medial_points))
    if part.name == "base":
        part = _align_to_floor(part)

    displacements = np.linalg.norm(targets - joints, axis=1) / region.seat_frame.depth
    residuals = np.linalg.norm(deformation(joints) - targets, axis=1) / region.seat_frame.depth
    penalty = (
        transform.penalty
        + style_penalty
        + compute_overhang_penalty(part, region)
        + compute_exposure_penalty(part, region)
        + _DISPLACEMENT_WEIGHT * displacements.max()
        + _RESIDUAL_WEIGHT * residuals.mean()
    )
    floor_height = 0.0 if part.name in ("base", "seat") else region.state.graft.vertices[:, 2].min()
    is_below_floor = part.bounds[0, 2] < floor_height - _FLOOR_TOLERANCE
    if penalty > _MAX_PENALTY or residuals.max() > _MAX_JOINT_RESIDUAL or is_below_floor:
        return None
    if is_penetrating_seat(part, region) or region.validator.find_defect((part.vertices, part.faces)):
        return None
    return PartFit(part, penalty)


def _find_joint_constraints(
    part: LibraryPart, source: SourcePart, region: AttachmentRegion, transform: FrameTransform
) -> tuple[FloatArray, FloatArray] | None:
    """Return (k, 3) points of `part` and their targets: its joints to its supports, then its loads. None if unknown."""
    joints = transform(source.attachment_points.points)
    has_posts = bool(CHAIR.compute_slot_mask(part.slot_indices, "post", "arm_post").any())
    targets = []
    for joint, support_index in zip(joints, source.attachment_points.support_part_indices, strict=True):
        if CHAIR.parts[support_index] != "back":
            targets.append(region.find_seat_attachment(joint, part.measure_radius(joint), has_posts))
        elif (target := region.find_back_attachment(joint)) is not None:
            targets.append(target)
        else:
            return None
    if not len(joints) and not len(region.load_points):
        return None
    surface_points = fold_points(np.vstack([part.sample_points, part.vertices]))
    load_distances = np.linalg.norm(surface_points - region.load_points[:, None], axis=-1)
    load_joints = surface_points[load_distances.argmin(axis=1)]
    return np.vstack([joints, load_joints]), np.vstack([np.reshape(targets, (-1, 3)), region.load_points])


def _align_to_floor(base: LibraryPart) -> LibraryPart:
    """Stretch `base` along z so that its lowest point is at z = 0 and its top does not move."""
    bottom, top = base.bounds[:, 2]
    heights = base.medial_points[:, 2]
    z_offsets = -bottom * (1 - ((heights - heights.min()) / (top - bottom)).clip(0, 1))
    base = base.move_medial_points(base.medial_points + z_offsets[:, None] * (0, 0, 1))
    return replace(base, vertices=np.maximum(base.vertices, (-np.inf, -np.inf, 0)))
