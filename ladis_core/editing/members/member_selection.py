"""Find the members that a noun, a side and an ordinal refer to."""

from collections.abc import Callable, Sequence

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.member_vocabulary import MemberNoun
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.geometry.face_partition import label_components
from ladis_core.language.members.member_selector import MemberSelector
from ladis_core.perception.members import MIN_SIDE_OFFSET

PartDetector = Callable[[Encoding, str], BoolArray]  # returns the samples of the part that has this name

MIN_RELATIVE_AREA = 0.12  # a match that is smaller, relative to the largest, is a mislabeled fragment
POSITION_TOLERANCE = 0.015  # lengths are fractions of the longest side


def select_members(context: ShapeContext, selector: MemberSelector, detect_part: PartDetector) -> list[IntArray]:
    """Return the faces of each member that `selector` names. The list is empty if the shape has none."""
    noun = selector.noun
    assert noun
    for find_members in (
        lambda: _find_slot_members(context, noun, noun.slots),
        lambda: _find_detected_members(context, detect_part(context.encoding, noun.detector)) if noun.detector else [],
        lambda: _find_slot_members(context, noun, noun.fallback_slots),
    ):
        if (members := find_members()) and (members := _filter_by_position(context, members, selector)):
            return members
    return []


def describe_member(context: ShapeContext, faces: IntArray) -> str:
    """Return a name for the member that has these faces, such as "front left leg", or "member" if it has none."""
    partition, category = context.members, context.encoding.category
    slot_areas = np.bincount(partition.member_slots[partition.face_members[faces]], partition.graph.areas[faces])
    slot = category.slots[slot_areas.argmax()]
    offset = _compute_bounds(context, [faces])[0, :, 0].mean() * category.member_vocabulary.left_sign
    side = "" if abs(offset) < MIN_SIDE_OFFSET else "left " if offset > 0 else "right "
    return side + slot.name.replace("_", " ")


def _find_slot_members(context: ShapeContext, noun: MemberNoun, slot_names: Sequence[str]) -> list[IntArray]:
    partition, encoding = context.members, context.encoding
    is_match = encoding.category.compute_slot_mask(partition.member_slots, *slot_names)
    if noun.aspect_ratios and is_match.any():
        candidates = [np.flatnonzero(partition.face_members == member) for member in np.flatnonzero(is_match)]
        widths, _, heights = np.ptp(_compute_bounds(context, candidates), axis=1).T
        is_match[is_match] = (widths > noun.aspect_ratios[0] * heights) & (widths / noun.aspect_ratios[1] < heights)
    sample_members = partition.face_members[encoding.samples.face_indices]
    is_visible = np.ones(len(sample_members), bool)
    if noun.facing:
        is_visible = (encoding.samples.normals @ noun.facing > 0.6) & (encoding.samples.ray_distances[:, 1] > 0.03)
    sample_counts = np.bincount(sample_members, is_visible, len(is_match)) * is_match
    if noun.joins_by_side:
        members = [np.flatnonzero(partition.face_members == member) for member in np.flatnonzero(is_match)]
        offsets = _compute_bounds(context, members)[:, :, 0].mean(axis=1)
        sides = np.sign(offsets) * (np.abs(offsets) > MIN_SIDE_OFFSET)
        groups = [np.flatnonzero(sides == side) for side in np.unique(sides)]
        return [np.concatenate([members[index] for index in group]) for group in groups]
    if noun.top_fraction:  # The largest member is what the others are mounted on.
        sample_counts[sample_counts.argmax()] = 0
        heights = encoding.samples.points[:, 2]
        sample_counts[sample_members[heights < (1 - noun.top_fraction) * heights.max()]] = 0
    is_match = sample_counts > MIN_RELATIVE_AREA * sample_counts.max()
    if noun.facing:  # The deck under a row of cushions shows little of its area.
        exposures = is_match * sample_counts / (np.bincount(partition.face_members, partition.graph.areas) + 1e-9)
        is_match = (sample_counts > 0.35 * sample_counts.max()) & (exposures > 0.45 * exposures.max())
    return [np.flatnonzero(partition.face_members == member) for member in np.flatnonzero(is_match)]


def _find_detected_members(context: ShapeContext, sample_mask: BoolArray) -> list[IntArray]:
    """Return the faces under the masked samples, in groups that touch."""
    if not sample_mask.any():
        return []
    partition = context.members
    is_part = partition.graph.propagate_labels(sample_mask.astype(int)) == 1
    regions = partition.graph.split_by_connectivity(is_part.astype(int))
    sample_faces = partition.cloud.samples.face_indices
    pairs = partition.cloud.tree.query_pairs(0.005, output_type="ndarray")
    pairs = sample_faces[pairs[is_part[sample_faces[pairs]].all(axis=1)]]
    groups = label_components(regions[pairs], regions.max() + 1)[regions]
    areas = np.bincount(groups, partition.graph.areas * is_part)
    return [np.flatnonzero(groups == group) for group in np.flatnonzero(areas > MIN_RELATIVE_AREA * areas.max())]


def _compute_bounds(context: ShapeContext, members: list[IntArray]) -> FloatArray:
    """Return (k, 2, 3) the bounding box of each member."""
    corners = (context.encoding.vertices[context.encoding.faces[faces].ravel()] for faces in members)
    return np.array([(points.min(axis=0), points.max(axis=0)) for points in corners]).reshape(-1, 2, 3)


def _filter_by_position(context: ShapeContext, members: list[IntArray], selector: MemberSelector) -> list[IntArray]:
    assert selector.noun
    left = np.array([context.encoding.category.member_vocabulary.left_sign, 0, 0])
    directions = {"left": left, "front": np.array([0, -1, 0]), "top": np.array([0, 0, 1])}
    directions |= {"right": -left, "rear": -directions["front"], "bottom": -directions["top"]}
    bounds = _compute_bounds(context, members)
    indices = np.arange(len(members))
    qualifiers = [*selector.qualifiers, *filter(None, [selector.noun.qualifier])]
    sides = [name for name in qualifiers if name in directions and not directions[name][2]]
    for side in sides:
        indices = indices[_is_on_side(bounds[indices], directions[side])]
    # "The left slats" are all those on the left, and "the left slat" is the furthest.
    for qualifier in sorted(qualifiers, key=sides.__contains__):
        if len(indices) and not (qualifier in sides and (selector.is_plural or selector.ordinal)):
            indices = indices[_match_qualifier(bounds[indices], qualifier, directions, selector.is_plural)]
    if selector.ordinal and len(indices):
        centers = bounds[indices].mean(axis=1)
        starts = (directions[name] for name in ("left", "top", "front"))
        start = directions.get(selector.origin, max(starts, key=lambda direction: np.ptp(centers @ direction)))
        ranks = _rank_positions(-centers @ start)
        indices = indices[ranks == (ranks.max() if selector.ordinal < 0 else selector.ordinal - 1)]
    return [members[index] for index in indices]


def _is_on_side(bounds: FloatArray, direction: IntArray) -> BoolArray:
    """Return the (k,) mask of the (k, 2, 3) `bounds` on one side. A bar that runs from side to side is on neither."""
    positions, extents = bounds.mean(axis=1) @ direction, bounds[:, 1] - bounds[:, 0]
    return (positions > 0.5 * MIN_SIDE_OFFSET) & (positions > 0.3 * extents @ np.abs(direction))


def _match_qualifier(bounds: FloatArray, qualifier: str, directions: dict[str, IntArray], is_plural: bool) -> BoolArray:
    """Return the (k,) mask of the members, with (k, 2, 3) `bounds`, that are at the position `qualifier`."""
    centers, extents = bounds.mean(axis=1), bounds[:, 1] - bounds[:, 0]
    if qualifier == "side":
        return (extents[:, 1] > extents[:, 0]) & (np.abs(centers[:, 0]) > MIN_SIDE_OFFSET)
    if qualifier not in directions:
        spreads = np.ptp(centers, axis=0)
        ranks = _rank_positions(centers[:, 0 if spreads[0] > 0.7 * spreads.max() else spreads.argmax()])
        is_outer = (ranks == 0) | (ranks == ranks.max())
        is_middle = (np.abs(ranks - ranks.max() / 2) < 1) & (ranks.max() != 1)
        return {"middle": is_middle, "outer": is_outer, "inner": ~is_outer}[qualifier]

    positions = centers @ directions[qualifier]
    tolerance = max(POSITION_TOLERANCE, 0.4 * np.ptp(positions) * is_plural)
    if _rank_positions(positions).max() < 2:  # Both legs on the left are leftmost, even if the seat narrows.
        tolerance = max(tolerance, 0.2 * np.ptp(centers, axis=0).max())
    return positions > positions.max() - tolerance


def _rank_positions(positions: FloatArray) -> IntArray:
    """Return (k,) the rank of each position, from 0. Positions that are nearly equal share a rank."""
    order = np.argsort(positions)
    ranks = np.zeros(len(positions), int)
    ranks[order[1:]] = np.cumsum(np.diff(positions[order]) > POSITION_TOLERANCE)
    return ranks
