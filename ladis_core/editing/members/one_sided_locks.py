"""Turn a clause about both sides of a part into one about the unlocked side, if the other side is locked."""

import re
from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.member_vocabulary import MemberNoun
from ladis_core.editing.scene import Scene
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_selector import MemberSelector
from ladis_core.language.notes.clauses import Constraint, Note
from ladis_core.language.parts.clause_validation import Clause

# Of the samples on one side of a part.
MIN_LOCKED_FRACTION, MAX_UNLOCKED_FRACTION = 0.3, 0.05


def restrict_to_unlocked_side(parsed: Note, scene: Scene, lock_weights: FloatArray) -> Note:
    """Return `parsed`, with a member clause for each part clause that `lock_weights` block on one side.

    The solver for whole parts measures both sides together, so it would overshoot on the side that can move.
    """
    if len(scene.objects) > 1 or not lock_weights.any():
        return parsed
    encoding, weights = scene.objects[0].context.encoding, lock_weights[scene.objects[0].vertex_indices]
    part_clauses, member_clauses = [], list(parsed.member_clauses)
    for clause in parsed.part_clauses:
        nouns = (noun for noun in encoding.category.member_vocabulary.nouns if noun.part_noun)
        candidates = (_convert_clause(clause, noun, encoding, weights) for noun in nouns)
        if member_clause := next(filter(None, candidates), None):
            member_clauses.append(member_clause)
        else:
            part_clauses.append(clause)
    return replace(parsed, part_clauses=part_clauses, member_clauses=member_clauses)


def _convert_clause(
    clause: Clause, noun: MemberNoun, encoding: Encoding, lock_weights: FloatArray
) -> MemberClause | None:
    vocabulary = encoding.category.member_vocabulary
    qualifiers = tuple(name for name in noun.part_qualifiers if clause.attribute.startswith(f"{name} "))
    label = clause.attribute.removeprefix("".join(f"{name} " for name in qualifiers))
    if (
        clause.is_hold
        or clause.is_restructuring
        or isinstance(clause, Constraint)
        or not label.startswith(f"{noun.name} ")
    ):
        return None
    sample_weights = lock_weights[encoding.faces[encoding.samples.face_indices]].mean(axis=1)
    offsets = vocabulary.left_sign * encoding.samples.points[:, 0] * encoding.compute_slot_mask(*noun.slots)
    left, right = (sample_weights @ mask / max(np.count_nonzero(mask), 1) for mask in (offsets > 0, offsets < 0))
    if max(left, right) < MIN_LOCKED_FRACTION or min(left, right) > MAX_UNLOCKED_FRACTION:
        return None
    if re.fullmatch(noun.part_labels, clause.attribute):
        selector = MemberSelector(noun, not noun.joins_by_side, (*qualifiers, "left" if left < right else "right"))
        return MemberClause(clause.text, selector, "part", clause)
    # The member solver skips locked members. A change of length moves all that stands on them, so it is not theirs.
    attribute = vocabulary.label_attributes.get(label, ["length"])[0]
    return (
        None
        if attribute == "length"
        else MemberClause(clause.text, MemberSelector(noun, True, qualifiers), attribute, clause)
    )
