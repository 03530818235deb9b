"""Applies a restructuring clause by its label, for the requests that the chair's structure features do not cover."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, Landmarks, UnsupportedChangeError
from ladis_core.assembly.restructuring import removal_operations
from ladis_core.assembly.restructuring.base_attachments import add_stretchers, add_wheels
from ladis_core.assembly.restructuring.bases import replace_base
from ladis_core.assembly.restructuring.members import bed_parts, feet, table_bases
from ladis_core.assembly.restructuring.members.legs import CORNER_COUNT, LegSet
from ladis_core.assembly.restructuring.members.row_detection import find_rows
from ladis_core.assembly.restructuring.members.rows import MemberRow, RowMember
from ladis_core.assembly.restructuring.members.shelves import add_shelves, find_shelf_rows
from ladis_core.assembly.restructuring.structure_features import classify_base
from ladis_core.assembly.restructuring.verification import validate_row_count
from ladis_core.geometry.graft import Graft
from ladis_core.language import Clause

COUNT_FACTOR = 1.5  # for "more slats" at a strength of 1
_MIN_WIDTH_RATIO = 1.8  # to the depth

Operation = Callable[[Landmarks], Graft]

# For each optional part: whether an object has it, and the operations that add it and remove it.
_OPTIONAL_PARTS: dict[str, tuple[Callable[[Landmarks], bool], Operation, Operation]] = {
    "stretchers": (
        lambda landmarks: bool(part_masks.compute_stretchers_mask(landmarks).any()),
        add_stretchers,
        removal_operations.remove_stretchers,
    ),
    "wheels": (
        lambda landmarks: bool(part_masks.compute_wheels_mask(landmarks).any()),
        partial(add_wheels, find_mounts=feet.find_mount_points),
        removal_operations.remove_wheels,
    ),
    **{
        part: (
            partial(bed_parts.has_end_board, part=part),
            partial(bed_parts.add_end_board, part=part),
            partial(bed_parts.remove_end_board, part=part),
        )
        for part in ("headboard", "footboard")
    },
}
_TABLE_BASES = {
    "four legs": table_bases.create_four_legs,
    "pedestal": table_bases.create_pedestals,
    "sled base": table_bases.create_sled,
}


def apply_member_clause(landmarks: Landmarks, clause: Clause, strength: float) -> tuple[Graft, str]:
    """Return the graft that `clause` asks for and its line of the report, or raise `UnsupportedChangeError`."""
    name = clause.attribute
    if name in _OPTIONAL_PARTS:
        has_part, add_part, remove_part = _OPTIONAL_PARTS[name]
        if has_part(landmarks) == (clause.sign > 0):
            raise create_satisfied_error(landmarks, name, clause.sign)
        return (
            (add_part(landmarks), f"{name} added") if clause.sign > 0 else (remove_part(landmarks), f"{name} removed")
        )
    if name in _TABLE_BASES:
        return _change_base(landmarks, name)
    if name == "legs":
        return _change_leg_count(landmarks, clause, strength)
    return _change_row_count(landmarks, clause, strength)


def create_satisfied_error(landmarks: Landmarks, name: str = "", sign: int = 1) -> UnsupportedChangeError:
    """Return the error for a request that is satisfied already, such as to remove (`sign` -1) an absent part."""
    noun = landmarks.noun
    return UnsupportedChangeError(f"is true of this {noun} already" if sign > 0 else f"finds no {name} on this {noun}")


def compute_target_count(source_count: int, clause: Clause, strength: float) -> int:
    """Return the count that `clause` states. Without a figure, it changes by `COUNT_FACTOR` and by at least 1."""
    quantity = clause.quantity
    if not quantity:
        scaled_count = round(source_count * COUNT_FACTOR ** (clause.sign * strength * clause.strength))
        return source_count + clause.sign * max(1, abs(scaled_count - source_count))
    if quantity.unit == "ratio":
        return round(source_count * quantity.value)
    return round(source_count + quantity.value if quantity.relation == "by" else quantity.value)


def change_row_counts(graft: Graft, rows: Sequence[MemberRow], counts: Sequence[int]) -> tuple[Graft, str]:
    """Give each of `rows` its count, and return the extended `graft` and its line of the report."""
    changes = []
    for row, count in zip(rows, counts, strict=True):
        if count != len(row.members):
            graft = row.change_count(graft, count)
            changes.append(f"{len(row.members)} to {count}")
    line = f"{rows[0].noun} {', '.join(dict.fromkeys(changes))}"
    line += f", in {len(changes)} rows" * (len(changes) > 1)
    loses_load = any(count < row.loaded_count for row, count in zip(rows, counts, strict=True))
    return graft, line + ", with what stood on the removed ones" * loses_load


def _change_base(landmarks: Landmarks, name: str) -> tuple[Graft, str]:
    if name == "four legs" and len((legs := LegSet(landmarks)).feet) > CORNER_COUNT:
        return legs.change_count(CORNER_COUNT), f"legs {len(legs.feet)} to {CORNER_COUNT}"
    if name == classify_base(landmarks):
        raise create_satisfied_error(landmarks)
    if landmarks.has_slots("drawer_unit"):
        raise UnsupportedChangeError("would remove the drawer unit, which is part of the base")
    graft = replace_base(landmarks, _TABLE_BASES[name])
    return graft, f"base changed to {name.removesuffix(' base')}"


def _change_leg_count(landmarks: Landmarks, clause: Clause, strength: float) -> tuple[Graft, str]:
    legs = LegSet(landmarks)
    source_count = len(legs.feet)
    count = compute_target_count(source_count, clause, strength)
    if landmarks.category.name == "storage" and count <= 0:
        return feet.remove_legs(landmarks), "legs removed"
    if not source_count and (count == CORNER_COUNT or (not clause.quantity and clause.sign > 0)):
        if landmarks.category.name == "storage":
            return feet.add_legs(landmarks), "legs added"
        if landmarks.category.name == "table":
            return _change_base(landmarks, "four legs")
    # A narrow storage unit gets legs between its own only if a count is stated.
    is_narrow = landmarks.category.name == "storage" and landmarks.half_width < _MIN_WIDTH_RATIO * landmarks.half_depth
    if source_count and (count == source_count or (is_narrow and count > source_count and not clause.quantity)):
        raise create_satisfied_error(landmarks)
    return legs.change_count(count), f"legs {source_count} to {count}"


def _change_row_count(landmarks: Landmarks, clause: Clause, strength: float) -> tuple[Graft, str]:
    name = clause.attribute
    rows = select_rows(landmarks, name)
    if not rows:
        count = compute_target_count(0, clause, strength)
        if count > 0 and name == "shelves":
            return add_shelves(landmarks, count), f"shelves 0 to {count}"
        if count > 0 and name == "slats" and landmarks.category.name == "bed":
            graft, count = bed_parts.add_slats(landmarks, count if clause.quantity else None)
            return graft, f"slats 0 to {count}"
        raise UnsupportedChangeError(f"finds no separate {name} on this {landmarks.noun}")
    counts = [compute_target_count(len(row.members), clause, strength) for row in rows]
    if counts == [len(row.members) for row in rows]:
        raise create_satisfied_error(landmarks)
    if not all(counts) and any(row.is_tiled for row in rows):
        raise UnsupportedChangeError(f"would remove all {name}, which form a surface of this {landmarks.noun}")
    is_total = clause.quantity and clause.quantity.unit != "ratio" and clause.quantity.relation != "by"
    if is_total and all(counts) and any(_is_same_column(*pair) for pair in combinations(rows, 2)):
        raise UnsupportedChangeError(
            f"is ambiguous, because this {landmarks.noun} has separate groups of {name} above each other"
        )
    graft, line = change_row_counts(landmarks.identity_graft, rows, counts)
    for row, count in zip(rows, counts, strict=True):
        if not row.is_tiled:  # Tiles have no gaps by which to count them.
            validate_row_count(landmarks, graft, row.create_scan(count), count, name)
    return graft, line


def _is_same_column(first: MemberRow, second: MemberRow) -> bool:
    """Return whether two vertical rows overlap when seen from above."""
    low, high = first.bounds[0, :, :2]
    center = second.bounds[0, :, :2].mean(axis=0)
    return first.axis == second.axis == 2 and bool(((low < center) & (center < high)).all())


def select_rows(landmarks: Landmarks, noun: str) -> list[MemberRow]:
    """Return the rows that a count of `noun` refers to. A bed's are those under the mattress, if it has any."""
    if noun == "shelves":
        return find_shelf_rows(landmarks)
    rows = [row for row in find_rows(landmarks) if row.noun == noun]
    if noun == "slats":
        if isinstance(landmarks, ChairLandmarks):  # The battens under a seat are not meant.
            return [row for row in rows if row.bounds[..., 2].max() > 0.95 * landmarks.platform_top]
        rows = [row for row in rows if 2 not in (row.axis, row.length_axis)] or rows
        return [row for row in rows if row.axis == rows[0].axis]
    # Back cushions follow the seat's if they line up with them.
    seat_rows = [row for row in rows if row.length_axis == 1]
    if seat_rows or not isinstance(landmarks, ChairLandmarks):
        return [row for row in rows if len(row.members) == len((seat_rows or rows)[0].members)]
    components = landmarks.sample_component_indices[part_masks.compute_cushion_mask(landmarks)]
    body = np.flatnonzero(np.isin(landmarks.face_component_indices, components))
    members, encoding = [RowMember(body, body[:0], body[:0])], landmarks.encoding
    return [MemberRow(noun, encoding.vertices, encoding.faces, members, 0, 1, is_tiled=True)] if len(body) else []
