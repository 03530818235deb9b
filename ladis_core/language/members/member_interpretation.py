"""Format member clauses as canonical sentences, which parse to the same clauses."""

import re

from ladis_core.categories.schema import Category
from ladis_core.language.members.member_clauses import OPPOSITE_DIRECTIONS, MemberClause
from ladis_core.language.members.member_prompt import ParsedPrompt
from ladis_core.language.parts.interpretation import (
    LARGE_AMOUNT_THRESHOLD,
    SMALL_AMOUNT_THRESHOLD,
    format_interpretation,
    format_magnitude,
)
from ladis_core.language.parts.prompt_parser import PromptParser

# For each attribute: the word for more of it, for less of it, and for a stated value.
ADJECTIVES = {
    "thickness": ("thicker", "thinner", "thick"),
    "length": ("longer", "shorter", "long"),
    "width": ("wider", "narrower", "wide"),
    "height": ("taller", "less tall", "tall"),
    "depth": ("deeper", "shallower", "deep"),
    "size": ("bigger", "smaller", "in size"),
    "curve": ("more curved", "less curved", "curved"),
    "taper": ("more tapered", "less tapered", "tapered"),
    "roundness": ("rounder", "less round", "round"),
}


def format_parsed_prompt(category: Category, parsed: ParsedPrompt, parser: PromptParser) -> list[str]:
    """Return one canonical sentence for each clause. Joined with "; ", they are a prompt for the same edit."""
    sentences = [_format_member_clause(category, clause, parser) for clause in parsed.member_clauses]
    return sentences + format_interpretation(category, parsed.part_clauses, parser)


def _format_member_clause(category: Category, clause: MemberClause, parser: PromptParser) -> str:
    phrase, proxy_clause, noun = clause.selector.format_phrase(), clause.proxy_clause, clause.selector.noun
    if proxy_clause is None:
        return f"remove the {phrase}" if clause.action == "remove" else f"keep the {phrase} unchanged"
    if noun and clause.action == "part":
        (sentence,) = format_interpretation(category, [proxy_clause], parser)
        qualifiers = "".join(f"(?:{qualifier} )?" for qualifier in noun.part_qualifiers)
        return re.sub(rf"\b{qualifiers}(?:{noun.pattern})s?\b", phrase, sentence, count=1)

    quantity = proxy_clause.quantity
    if quantity and quantity.relation != "by":
        figure = f"{quantity.relation.removeprefix('to')} {format_magnitude(quantity)}".lstrip()
        if clause.action == "position":
            return f"put the {phrase} {figure} from the floor"
        return f"make the {phrase} {figure} {ADJECTIVES[clause.action][2]}"
    figure = f" by {format_magnitude(quantity)}" if quantity else ""
    is_small, is_large = proxy_clause.amount < SMALL_AMOUNT_THRESHOLD, proxy_clause.amount > LARGE_AMOUNT_THRESHOLD
    if clause.action == "position":
        direction = clause.direction if proxy_clause.sign > 0 else OPPOSITE_DIRECTIONS[clause.direction]
        return f"move the {phrase} {direction}{figure}{' slightly' * is_small}{' a lot' * is_large}"
    adjective = ADJECTIVES[clause.action][proxy_clause.sign < 0]
    return f"make the {phrase} {'slightly ' * is_small}{'much ' * is_large}{adjective}{figure}"
