"""The symmetries that supply missing surface: rotations of the base, the mirror, and front-to-rear leg reflections."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.part_boxes import (
    BASE_TYPE_NAMES,
    MIRROR_PART_INDICES,
    PART_SIDES,
    compute_part_type_mask,
)
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.structure_inference import FLOOR_CONTACT_THRESHOLD, PartConfiguration
from ladis_core.assembly.completion.symmetry import Symmetry, find_rotational_symmetry

LEG_PART_MASK = compute_part_type_mask("front leg", "rear leg")
_BASE_PART_MASK = compute_part_type_mask(*BASE_TYPE_NAMES)
_XY_TO_COMPLEX = (1, 1j, 0)
# The score from which a rotation is applied to the whole base, and not only to its empty sectors.
_MIN_SCORE_WITH_EMPTY_SECTORS = 0.93
_MIN_SCORE_WITHOUT_EMPTY_SECTORS = 0.55
_MIN_EMPTY_SECTOR_RATIO = 1.3  # the angle between adjacent feet, over that of the rotation
_MAX_BASE_RADIUS_RATIO = 1.8  # the radius of a radial base, over the chair's half-width
_MIN_MIRROR_SCORE = 0.7  # for a complete radial base to be left to the mirror
_MIN_MISSING_SIDE_FRACTION = 0.2  # of the mirrored samples, beyond one side of the shape
_MAX_LEG_MISALIGNMENT = 0.08  # in x and y, between a reflected leg and the remains of the one that it replaces
_SLICE_THICKNESS = 0.03


@dataclass(frozen=True, eq=False)
class SymmetryTransform:
    """A symmetry, with the rules for what it may copy."""

    description: str  # for the report
    symmetry: Symmetry
    select_sources: Callable[[FloatArray, IntArray], BoolArray]  # (points, labels) -> mask of those that may be copied
    missing_part_mask: BoolArray  # the parts whose images are added wherever there is space
    # The parts whose images are added where they span a gap. By default, none.
    incomplete_part_mask: BoolArray = field(default_factory=compute_part_type_mask)
    is_mirror: bool = False  # whether this is the chair's left-right reflection
    missing_side: int = 0  # the sign of x on a side that is missing entirely, or 0


def generate_symmetry_transforms(shape: PartialShape, structure: PartConfiguration) -> Iterator[SymmetryTransform]:
    """Yield the rotations of a radial base of `shape`, if it has one, and then the mirror for the rest."""
    rotations, base_top = _find_base_rotations(shape, structure)
    yield from rotations

    def select_sources(points: FloatArray, labels: IntArray) -> BoolArray:
        return (points[:, 2] >= base_top) | compute_part_type_mask("column")[labels]

    missing_part_mask, incomplete_part_mask = _compare_counterparts(structure)
    yield SymmetryTransform(
        description="Mirrored from the other side",
        symmetry=Symmetry.from_reflection(0, structure.plane_offset),
        select_sources=select_sources,
        missing_part_mask=missing_part_mask,
        incomplete_part_mask=incomplete_part_mask,
        is_mirror=True,
        missing_side=_find_missing_side(shape.points[:, 0]),
    )


def generate_leg_transforms(
    structure: PartConfiguration, points: FloatArray, labels: IntArray
) -> Iterator[SymmetryTransform]:
    """If the chair has legs at one end only, yield for each a reflection in y onto the other end.

    Args:
        structure: The structure of the input.
        points: (n, 3) samples of the current surface.
        labels: (n,) their parts.
    """
    if not (end := find_unsupported_end(structure, points)):
        return
    seat_box = structure.get_box("seat")
    center_y = seat_box[:, 1].mean()
    source_part_mask = compute_part_type_mask("front leg", "rear leg", "side stretcher")
    for side in (1, -1):

        def select_sources(points: FloatArray, labels: IntArray, side: int = side) -> BoolArray:
            return source_part_mask[labels] & (side * points[:, 0] > 0) & (end * (points[:, 1] - center_y) < 0)

        leg_points = points[select_sources(points, labels) & LEG_PART_MASK[labels]]
        if not len(leg_points) or leg_points[:, 2].min() > FLOOR_CONTACT_THRESHOLD:
            continue
        reflection = Symmetry.from_reflection(1, center_y)
        leg_top = reflection(_compute_slice_center(leg_points, leg_points[:, 2].max()))
        remnant_points = points[np.linalg.norm((points - leg_top)[:, :2], axis=1) < _MAX_LEG_MISALIGNMENT]
        cut_height = remnant_points[:, 2].min(initial=np.inf)
        if cut_height < seat_box[0, 2] - 0.02:  # Align the copy with what remains of the missing leg.
            remnant_center = _compute_slice_center(remnant_points, cut_height)
            offset = (remnant_center - reflection(_compute_slice_center(leg_points, cut_height))) * (1, 1, 0)
            reflection = Symmetry(reflection.linear, reflection.translation + offset)
        yield SymmetryTransform("Mirrored to the other end", reflection, select_sources, LEG_PART_MASK)


def find_unsupported_end(structure: PartConfiguration, points: FloatArray) -> int:
    """Return +1 if a chair on legs has no `points` on the floor at its rear, -1 if none at its front, and else 0."""
    contact_y = points[points[:, 2] < FLOOR_CONTACT_THRESHOLD, 1] - structure.get_box("seat")[:, 1].mean()
    if not len(contact_y) or not structure.presence_mask[LEG_PART_MASK].any() or contact_y.min() < 0 < contact_y.max():
        return 0
    return -int(np.sign(contact_y[0]))


def _find_missing_side(x: FloatArray) -> int:
    """Return the side on which many mirror images of the coordinates `x` fall outside their range, or 0."""
    is_positive_missing, is_negative_missing = (
        (-side * x > np.quantile(side * x, 0.97) + 0.03).mean() > _MIN_MISSING_SIDE_FRACTION for side in (1, -1)
    )
    return int(is_positive_missing) - int(is_negative_missing)


def _compute_slice_center(points: FloatArray, height: float) -> FloatArray:
    """Return the bounding box center of the horizontal slice of `points` that is nearest to `height`."""
    distances = abs(points[:, 2] - height)
    slice_points = points[distances < distances.min() + _SLICE_THICKNESS]
    return (slice_points.min(axis=0) + slice_points.max(axis=0)) / 2


def _compare_counterparts(structure: PartConfiguration) -> tuple[BoolArray, BoolArray]:
    """Return masks of the parts whose counterpart is missing, and of those whose counterpart may lack a member."""
    counts = structure.sample_counts
    counterpart_counts = counts[MIRROR_PART_INDICES]
    bottoms = structure.observed_boxes[:, 0, 2]
    is_standing_leg = LEG_PART_MASK & (bottoms < FLOOR_CONTACT_THRESHOLD)
    has_short_counterpart = is_standing_leg & (bottoms[MIRROR_PART_INDICES] > bottoms + FLOOR_CONTACT_THRESHOLD)
    has_small_counterpart = (PART_SIDES != 0) & (counterpart_counts < 0.4 * counts - 2)
    incomplete_mask = compute_part_type_mask("seat", "back") | (counterpart_counts < 0.85 * counts)
    return has_small_counterpart | has_short_counterpart, incomplete_mask


def _find_base_rotations(shape: PartialShape, structure: PartConfiguration) -> tuple[list[SymmetryTransform], float]:
    """Return the rotations of a star base or a tripod, and the height below which they replace the mirror."""
    no_rotations: tuple[list[SymmetryTransform], float] = [], -np.inf
    points = shape.points
    counts = structure.sample_counts
    is_star = counts @ compute_part_type_mask("foot") > counts @ LEG_PART_MASK
    if not is_star and counts @ compute_part_type_mask("back"):  # Only stools are tested for three legs.
        return no_rotations
    base_top = structure.get_box("foot")[1, 2] + 0.02 if is_star else structure.get_box("seat")[0, 2] - 0.01
    has_column = is_star and structure.presence_mask @ compute_part_type_mask("column")
    initial_center = structure.get_box("column" if has_column else "seat").mean(axis=0) * (0, 1, 0)
    base_mask = (points[:, 2] < base_top) & _BASE_PART_MASK[structure.labels]
    symmetry = find_rotational_symmetry(shape, base_mask, initial_center, (3, 4, 5, 6) if is_star else (3,))
    if symmetry is None:
        return no_rotations
    center = complex(symmetry.rotation.fixed_point @ _XY_TO_COMPLEX)
    if abs(points[base_mask] @ _XY_TO_COMPLEX - center).max() > _MAX_BASE_RADIUS_RATIO * abs(points[:, 0]).max():
        return no_rotations

    sector_starts, sector_angles = _find_empty_sectors(points, center, symmetry.order)
    has_empty_sectors = len(sector_starts) > 0
    if not has_empty_sectors:
        mirror_score = Symmetry.from_reflection(0).score_samples(shape, shape.samples[base_mask]).mean()
        if mirror_score > _MIN_MIRROR_SCORE:
            return no_rotations
    # Casters swivel and spokes are placed inexactly, so a poor match only fills empty sectors, or else closes holes.
    min_score = _MIN_SCORE_WITH_EMPTY_SECTORS if has_empty_sectors else _MIN_SCORE_WITHOUT_EMPTY_SECTORS
    applies_everywhere = symmetry.score > min_score

    def create_transform(rotation: Symmetry) -> SymmetryTransform:
        def select_sources(points: FloatArray, labels: IntArray) -> BoolArray:
            image_angles = np.angle(rotation(points) @ _XY_TO_COMPLEX - center)
            is_in_sector = (image_angles[:, None] - sector_starts) % math.tau < sector_angles
            return (points[:, 2] < base_top) & (is_in_sector.any(axis=1) | applies_everywhere)

        missing_part_mask = _BASE_PART_MASK & has_empty_sectors
        return SymmetryTransform("Repeated round the base", rotation, select_sources, missing_part_mask)

    rotations = accumulate([symmetry.rotation] * (symmetry.order - 1), Symmetry.compose_with)
    return list(map(create_transform, rotations)), base_top


def _find_empty_sectors(points: FloatArray, center: complex, order: int) -> tuple[FloatArray, FloatArray]:
    """Return the start angles and the widths of the sectors around `center` in which a foot is missing."""
    contacts = points[points[:, 2] < FLOOR_CONTACT_THRESHOLD] @ _XY_TO_COMPLEX - center
    angles = np.sort(np.angle(contacts[abs(contacts) >= abs(contacts).max(initial=0) / 2]))
    widths = np.diff(angles, append=angles[:1] + math.tau)
    is_empty = widths > _MIN_EMPTY_SECTOR_RATIO * math.tau / order
    return angles[is_empty], widths[is_empty]
