"""Format parsed clauses as canonical sentences, which contain no typed text and parse to the same clauses."""

import re
from collections.abc import Sequence

import numpy as np

from ladis_core.categories.schema import Category
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.language.quantities.quantity_parser import Quantity
from ladis_core.language.rules.grammar import load_grammar

FLOOR_REFERENCE = "from the floor"
# The midpoints between the trained amounts: 0.55 for "slightly", 1 for no adverb and 1.7 for "much".
SMALL_AMOUNT_THRESHOLD = 0.775
LARGE_AMOUNT_THRESHOLD = 1.35


def format_interpretation(category: Category, clauses: Sequence[Clause], parser: PromptParser) -> list[str]:
    """Return one canonical sentence for each clause. Joined with "; ", they are a prompt for the same edit.

    Args:
        category: Schema of the edited shape.
        clauses: The result of `parser.parse_prompt`.
        parser: Supplies the canonical wording of each label.
    """
    return [_format_clause(category, clause, parser) for clause in clauses]


def get_height_reference(category: Category, clause: Clause) -> str | None:
    """Return the origin that `clause` states for a height, if any: `FLOOR_REFERENCE` or the reference slot."""
    if clause.attribute not in category.dimensions or not category.dimensions[clause.attribute].floor_dimension:
        return None
    if re.search(r"\b(?:floor|ground)\b", clause.text):
        return FLOOR_REFERENCE
    if re.search(rf"\b(?:above|over|from) (?:the )?{category.reference_slot}\b", clause.text):
        return f"above the {category.reference_slot}"
    return None


def _format_clause(category: Category, clause: Clause, parser: PromptParser) -> str:
    # A sentence that names no part would inherit the part of an adjacent sentence, so each must name its subject.
    label = clause.attribute or clause.part
    grammar = load_grammar(category)
    noun = grammar.label_nouns.get(label, label)
    if clause.is_hold:
        return f"keep the {noun} unchanged"
    quantity = clause.quantity
    if clause.is_restructuring and clause.attribute in grammar.counted_members:
        return _format_count(clause, grammar.counted_members[clause.attribute])
    if clause.is_restructuring:
        return parser.get_example_prompt(clause.attribute, clause.sign)
    request = parser.get_example_prompt(clause.attribute, clause.sign or 1, clause.is_limit)
    if clause.part == category.name and not grammar.object_pattern.search(request):
        request += " overall"
    if not quantity:
        return _format_amount(request, clause.amount)
    if quantity.relation == "by":
        return f"{request} by {format_magnitude(quantity)}"
    relation = "to" if quantity.relation == "to" else f"to {quantity.relation}"
    reference = get_height_reference(category, clause) or ""
    return f"set the {noun} {relation} {format_magnitude(quantity)} {reference}".rstrip()


def _format_amount(request: str, amount: float) -> str:
    if SMALL_AMOUNT_THRESHOLD <= amount <= LARGE_AMOUNT_THRESHOLD:
        return request
    is_comparative = re.match(r"(?:\w+er|more|less) ", request)
    if amount < SMALL_AMOUNT_THRESHOLD:
        return f"slightly {request}" if is_comparative else f"{request}, slightly"
    return f"much {request}" if is_comparative else f"{request}, a lot"


def _format_count(clause: Clause, singular_noun: str) -> str:
    quantity, comparative = clause.quantity, "more" if clause.sign > 0 else "fewer"
    if not quantity:
        return f"{comparative} {clause.attribute}"
    figure = format_magnitude(quantity)
    noun = singular_noun if figure == "1" else clause.attribute
    if quantity.relation != "by":
        return f"{figure if quantity.value else 'no'} {noun}"
    return f"{figure} {'more' if quantity.sign > 0 else 'fewer'} {noun}"


def format_magnitude(quantity: Quantity) -> str:
    """Return the unsigned value with its unit. A ratio is formatted as a percentage change."""
    value, suffix = {
        "ratio": (100 * (quantity.value - 1), "%"),
        "metres": (100 * quantity.value, " cm"),
        "degrees": (quantity.value, " degrees"),
        "count": (quantity.value, ""),
    }[quantity.unit]
    return np.format_float_positional(abs(value), precision=4, trim="-") + suffix
