"""The clauses that a note adds to those of an ordinary prompt, and their canonical sentences."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ladis_core.categories.member_vocabulary import MemberAttribute
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_prompt import ParsedPrompt
from ladis_core.language.members.member_selector import MemberSelector
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.interpretation import format_magnitude
from ladis_core.language.quantities.quantity_parser import Quantity


class MemberMeasure(NamedTuple):
    """A length of some members. "top" is the height of their highest point, and "span" their extent along X."""

    selector: MemberSelector
    attribute: MemberAttribute | Literal["top", "span"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Constraint(Clause):
    """A target, bound or hold of `dimension`, which a search along `attribute` reaches.

    With a `reference`, the required value is `factor * reference + quantity.value`, measured on the edited shape.
    """

    sentence: str  # the canonical sentence, which all the constraints of one note share; empty if it is implied
    dimension: str
    reference: str = ""
    factor: float = 1.0
    member_reference: MemberMeasure | None = None  # in place of `reference`
    offset: float = 0.0  # in canonical units; added to the required value, once the shape is measured
    aspect_range: Sequence[float] = (0.0, math.inf)  # it applies only to a shape whose width / depth is in this range,
    requires: str = ""  # that has this dimension,
    without: str = ""  # and that lacks this one

    @property
    def needs_offset(self) -> bool:
        """Whether `offset` depends on the shape."""
        return bool(self.member_reference)

    def is_applicable(self, dimensions: Container[str], aspect_ratio: float) -> bool:
        """Return whether the constraint is meant for a shape with these `dimensions` and this width / depth."""
        has_dimensions = (not self.requires or self.requires in dimensions) and not (
            self.without and self.without in dimensions
        )
        return has_dimensions and self.aspect_range[0] <= aspect_ratio < self.aspect_range[1]


@dataclass(frozen=True, eq=False, kw_only=True)
class MemberConstraint(MemberClause):
    """A member clause whose target is `factor * reference + proxy_clause.quantity.value`, as for `Constraint`."""

    sentence: str
    reference: str
    factor: float
    # It applies only to the members, if there are any, that are now about as thick as `reference` and can follow it.
    is_same_stock: bool = False
    member_subject: MemberMeasure | None = None  # what a relation measures on the members of `selector`
    member_reference: MemberMeasure | None = None
    offset: float = 0.0

    @property
    def needs_offset(self) -> bool:
        """Whether `offset` depends on the shape."""
        return bool(self.member_subject)


@dataclass(frozen=True)
class Scaling:
    """A uniform scale, by `factor` or by the factor at which `clause` holds."""

    text: str
    sentence: str
    factor: float = 1.0
    clause: Clause | None = None
    strength: float = 1.0  # as `Clause.strength`


@dataclass(frozen=True)
class Note(ParsedPrompt):
    """A parsed prompt that may also scale the object, and multiply the strength of the whole edit."""

    scaling: Scaling | None = None
    strength: float = 1.0

    @classmethod
    def from_parsed(cls, parsed: ParsedPrompt) -> "Note":
        """Create the note that has only the clauses of `parsed`."""
        return cls(parsed.part_clauses, parsed.member_clauses)

    def list_clauses(self) -> list[Clause | MemberClause]:
        """List the member clauses, and then the part clauses."""
        return [*self.member_clauses, *self.part_clauses]


def is_optional(clause: MemberClause) -> bool:
    """Return whether `clause` is skipped on a shape to which it does not apply."""
    return isinstance(clause, MemberConstraint) and clause.is_same_stock


def format_length(meters: float) -> str:
    """Return the unsigned length in centimeters, as every canonical sentence states it."""
    return format_magnitude(Quantity(meters, "metres"))


def format_percentage(factor: float) -> str:
    """Return "65%" for a `factor` of 0.65."""
    return format_magnitude(Quantity(1 + factor, "ratio"))
