"""Read what a clause asks of a member, by giving the text encoder the clause with a trained noun in its place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from ladis_core.categories.member_vocabulary import MemberAttribute, MemberVocabulary
from ladis_core.errors import LadisError
from ladis_core.language.members.member_selector import MemberSelector
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import PromptParser

SUBJECT = "{}"  # marks the position of the member's noun phrase in a clause
MIN_SUPPORTER_COUNT = 2  # of the proxy nouns
SECONDARY_VOTE = 0.6  # for each attribute of a label but the first
_HORIZONTAL_DIRECTIONS = {
    "forward": r"forwards?|frontwards?|to(?:wards?)? the front",
    "back": r"backwards?|rearwards?|to(?:wards?)? the (?:back|rear)|back",
    "in": r"inwards?|inboard|(?:closer )?to(?:wards?)? the (?:cent(?:er|re)|middle)|(?:closer )?together"
    r"|(?<!\d )(?<!\d)in(?! (?:the|a|an|height|length|size|width|depth|thickness|diameter|section)\b)",
    "out": r"outwards?|outboard|apart|out",
    "left": r"(?:to(?:wards?)? the )?left(?:wards?)?",
    "right": r"(?:to(?:wards?)? the )?right(?:wards?)?",
}
OPPOSITE_DIRECTIONS = {"up": "down", "forward": "back", "in": "out", "left": "right"}
OPPOSITE_DIRECTIONS |= {second: first for first, second in OPPOSITE_DIRECTIONS.items()}
# These give a height as a position. "Taller" and "shorter" give it as a size.
_VERTICAL_DIRECTION = re.compile(
    r"\b(?:up|down|(?:up|down)wards?|higher|low|lower(?:ed)?|(?:too|not|less|more|bit) high|high enough"
    r"|rais\w+|lift\w*|drop\w*|elevat\w+|sink|floor|ground)\b"
)
# "Out" is no direction in "take the shelf out", unless a distance or a degree follows.
_EXTRACTION = re.compile(
    rf"\btak\w+ (?:out (?:the )?{re.escape(SUBJECT)}|(?:the )?{re.escape(SUBJECT)} out)(?: please)?$"
    r"|\bout (?:altogether|completely|entirely)\b"
)
_SIZE_WORD = re.compile(r"\b(?:tall\w*|short\w*|height(?! (?:\w+ )*(?:floor|ground)))\b")


@dataclass(frozen=True, eq=False)
class MemberClause:
    """One request about some members."""

    text: str
    selector: MemberSelector
    # "part" applies `proxy_clause`, an attribute of a whole part, to one side.
    action: MemberAttribute | Literal["remove", "keep", "part"]
    proxy_clause: Clause | None = None  # of the clause with a trained noun; has the sign, the amount and the figure
    direction: str = ""  # for a position, the key of `OPPOSITE_DIRECTIONS` in which a positive sign moves


def parse_member_clauses(
    template: str, text: str, selector: MemberSelector, parser: PromptParser, vocabulary: MemberVocabulary
) -> list[MemberClause]:
    """Return the requests of one clause, of which there are several in "longer thinner slats".

    Args:
        template: The lower-case clause, with `SUBJECT` in place of the member's noun phrase.
        text: The clause as it was typed, for error messages.
        selector: The parsed noun phrase.
        parser: Reads the clause with each of `vocabulary.proxy_nouns`.
        vocabulary: Maps trained labels to the attributes of a member.

    Raises:
        LadisError: The clause asks for nothing that can be done to a member.
    """
    predictions = parser.predict_clauses(list_proxy_texts(template, vocabulary)[0])
    if all(prediction.has_kind("keep") for prediction in predictions) and not re.search(r"\d", template):
        # An attribute that is not requested is kept in any case, so only a hold of the whole member has an effect.
        is_whole = not all(prediction.intent_label.attribute for prediction in predictions)
        return [MemberClause(text, selector, "keep")] if is_whole else []

    for direction, pattern in () if _EXTRACTION.search(template) else _HORIZONTAL_DIRECTIONS.items():
        # The encoder knows only vertical motion, so it is asked whether the same words with "up" are a motion.
        vertical, count = re.subn(rf"\b(?:{pattern})\b", "up", template, count=1)
        if count and not _VERTICAL_DIRECTION.search(template) and not _SIZE_WORD.search(template):
            clauses = []
            with suppress(LadisError):
                clauses = _vote_on_attributes(vertical, text, selector, parser, vocabulary)
            if [clause.action for clause in clauses] == ["height"]:
                return [_convert_to_motion(clauses[0], direction)]
    clauses = _vote_on_attributes(template, text, selector, parser, vocabulary)
    if _VERTICAL_DIRECTION.search(template) and not _SIZE_WORD.search(template):
        return [_convert_to_motion(clause, "up") if clause.action == "height" else clause for clause in clauses]
    return clauses


def list_proxy_texts(template: str, vocabulary: MemberVocabulary) -> list[str]:
    """List the clauses that `parse_member_clauses` gives to the text encoder for `template`."""
    return [_fill_template(template, noun) for noun in vocabulary.proxy_nouns]


def _fill_template(template: str, noun: str) -> str:
    return template.replace(SUBJECT, noun)


def _convert_to_motion(clause: MemberClause, direction: str) -> MemberClause:
    quantity = clause.proxy_clause and clause.proxy_clause.quantity
    if quantity and direction != "up" and (quantity.relation != "by" or quantity.unit != "metres"):
        raise LadisError(f'"{clause.text}" needs a distance, as in "move it {direction} by 2 cm".')
    return replace(clause, action="position", direction=direction)


def parse_part_clauses(template: str, text: str, selector: MemberSelector, parser: PromptParser) -> list[MemberClause]:
    """Return the clauses if they apply a trained attribute of a part to one side of it: "raise the left arm"."""
    noun, others = selector.noun, [name for name in selector.qualifiers if name != selector.side]
    if noun and noun.part_noun and selector.side and not selector.ordinal and set(others) <= set(noun.part_qualifiers):
        with suppress(LadisError):
            proxy_clauses = parser.parse_prompt(_fill_template(template, " ".join([*others, noun.part_noun])))
            if all(
                re.fullmatch(noun.part_labels, proxy_clause.attribute) and not proxy_clause.is_hold
                for proxy_clause in proxy_clauses
            ):
                return [MemberClause(text, selector, "part", proxy_clause) for proxy_clause in proxy_clauses]
    return []


def _vote_on_attributes(
    template: str, text: str, selector: MemberSelector, parser: PromptParser, vocabulary: MemberVocabulary
) -> list[MemberClause]:
    """Choose the attribute that agrees with the most proxy nouns: "bigger" thickens legs, but enlarges a seat."""
    candidates, error_messages = [], []
    proxy_texts = list_proxy_texts(template, vocabulary)
    parser.prefetch_features(proxy_texts)
    for proxy_text in proxy_texts:
        try:
            proxy_clauses = parser.parse_prompt(proxy_text)
        except LadisError as error:
            error_messages.append(str(error).replace(proxy_text, text))
            continue
        if [(clause.attribute, clause.sign) for clause in proxy_clauses] == [(vocabulary.removal_label, -1)]:
            return [MemberClause(text, selector, "remove")]
        if any(clause.is_restructuring and clause.attribute == vocabulary.removal_label for clause in proxy_clauses):
            raise _create_unsupported_error(text)
        if all(clause.attribute in vocabulary.label_attributes and not clause.is_hold for clause in proxy_clauses):
            candidates.append(proxy_clauses)
    # An error that several nouns share, such as a missing unit, is about the clause. Suggestions would be about parts.
    shared_messages = [line for line in error_messages if error_messages.count(line) > 2 and " Try " not in line]
    if shared_messages:
        raise LadisError(shared_messages[0].partition(" Name the ")[0])
    if not candidates:
        raise _create_unsupported_error(text)
    clause_count = max(map(len, candidates))
    columns = zip(*(candidate for candidate in candidates if len(candidate) == clause_count), strict=True)
    is_motion = bool(_VERTICAL_DIRECTION.search(template))
    return [_elect_attribute(alternatives, text, selector, vocabulary, is_motion) for alternatives in columns]


def _elect_attribute(
    alternatives: Sequence[Clause], text: str, selector: MemberSelector, vocabulary: MemberVocabulary, is_motion: bool
) -> MemberClause:
    """Return the member clause for one request, given its reading with each proxy noun that has one."""
    votes: dict[tuple[MemberAttribute, int], float] = defaultdict(float)
    for clause in alternatives:
        for rank, attribute in enumerate(vocabulary.label_attributes[clause.attribute]):
            votes[attribute, clause.sign] += SECONDARY_VOTE if rank else 1
    attribute, sign = max(votes, key=votes.__getitem__)
    labels = [label for label, attributes in vocabulary.label_attributes.items() if attribute in attributes]
    supporters = [clause for clause in alternatives if clause.sign == sign and clause.attribute in labels]
    # A word that only one noun's training explains, such as "turned" with legs, is no attribute of a member.
    if len(supporters) < min(len(labels), MIN_SUPPORTER_COUNT) and not (is_motion and attribute == "height"):
        raise _create_unsupported_error(text)
    return MemberClause(text, selector, attribute, supporters[0])


def _create_unsupported_error(text: str) -> LadisError:
    return LadisError(
        f'"{text}" is not a change that can be made to a member. A member can be thicker, longer, wider, taller, '
        "bigger, curved, tapered or round, or the opposite, and it can be moved or removed."
    )
