"""Parsed clauses, and the check that the clauses of one prompt are consistent."""

from dataclasses import dataclass
from itertools import permutations

from torch import Tensor

from ladis_core.errors import LadisError
from ladis_core.language.quantities.quantity_parser import Quantity


@dataclass(frozen=True, eq=False)
class Clause:
    """One edit, or one hold.

    A hold without an attribute freezes its whole part. With an attribute it fixes only that dimension, so another
    clause may edit the same part: "thinner legs but keep their length".
    """

    text: str
    feature: Tensor  # (384,) text feature of the direction `sign`, or of the positive direction if `sign` is 0
    attribute: str  # the name of a dimension, a style or a structure feature
    sign: int  # +1 or -1; 0 for a hold, and for a target or a bound, whose direction depends on the shape
    part: str  # one of `Category.parts`, or `Category.name` for the whole object
    amount: float = 1.0  # about 0.55 for "slightly" and 1.7 for "much"
    is_hold: bool = False
    quantity: Quantity | None = None
    is_restructuring: bool = False  # `attribute` is a structure feature that is added or removed
    is_limit: bool = False  # `attribute` runs to the end of its range in the direction `sign`: "straight legs"
    strength: float = 1.0  # multiplies the `strength` option for this clause: "thinner legs at 50% strength"

    @property
    def is_reshaping(self) -> bool:
        """Whether the clause changes or holds a continuous attribute."""
        return bool(self.attribute) and not self.is_restructuring


def reconcile_clauses(clauses: list[Clause], category_name: str) -> list[Clause]:
    """Remove duplicate clauses, keeping the most specific of each group.

    Args:
        clauses: The clauses of one prompt, in order.
        category_name: The part name that denotes the whole object.

    Raises:
        LadisError: Two clauses contradict each other.
    """
    for clause, other_clause in permutations(clauses, 2):
        if _is_contradiction(clause, other_clause, category_name):
            first, second = sorted((clause, other_clause), key=clauses.index)
            raise LadisError(f'"{first.text}" and "{second.text}" contradict each other. Ask for one or the other.')
    most_specific: dict[tuple[str, str, bool, str], Clause] = {}
    for clause in sorted(
        clauses, key=lambda clause: (not clause.quantity, not clause.is_limit, -abs(clause.amount - 1))
    ):
        key = (clause.attribute, clause.part, clause.is_hold, _get_bound_relation(clause))
        most_specific.setdefault(key, clause)
    return [clause for clause in clauses if clause in most_specific.values()]


def _get_bound_relation(clause: Clause) -> str:
    """Return "at most" or "at least" if `clause` is a bound, or else ""."""
    return clause.quantity.relation if clause.quantity and clause.quantity.relation.startswith("at ") else ""


def _is_contradiction(clause: Clause, edit: Clause, category_name: str) -> bool:
    """Return whether `clause` excludes `edit`. The relation is not symmetric, so both orders must be tested."""
    if edit.is_hold:
        return False
    if clause.is_hold and edit.is_restructuring:  # "add stretchers but keep the legs" is consistent
        return False
    if clause.is_hold:
        return clause.attribute == edit.attribute if clause.attribute else clause.part in (edit.part, category_name)
    if clause.attribute != edit.attribute:
        return False
    if not (clause.quantity and edit.quantity):
        return clause.sign * edit.sign < 0
    bound_relation = _get_bound_relation(clause)
    if bound_relation == _get_bound_relation(edit):
        return clause.quantity != edit.quantity
    if not bound_relation or edit.quantity.relation == "by":
        return False
    excess = edit.quantity.value - clause.quantity.value
    return excess > 0 if bound_relation == "at most" else excess < 0
