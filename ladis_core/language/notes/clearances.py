"""Parse the space that an object must fit, or leave free: "must fit under a 72 cm table", "12 cm underneath"."""

import re

from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.notes.clauses import Note, format_length
from ladis_core.language.notes.note_grammar import LENGTH, IncompleteNoteError, NoteGrammar, parse_length
from ladis_core.language.quantities.figures import simplify_figures
from ladis_core.language.quantities.quantity_parser import Quantity

MAX_OBSTACLE_WORD_COUNT = 4  # of the noun phrase of the other object, which may have any words

_FIT_VERB = (
    r"(?:fit|go|slide|slip|tuck|pass|stand|sit|get|push|roll|squeeze|live|stow|stay(?= \w+ (?:the|an?|our|my) ))"
    r"(?:s|es|ed)?(?: \w+ly| in| away)?"
)
_PREPOSITION = "under(?:neath)?|beneath|below|through|thru|in(?:to|side)?|within|between|along|against"
_FIT = re.compile(
    rf"\b(?:{_FIT_VERB}"
    rf" (?P<preposition>{_PREPOSITION})"
    r"|fits?|(?P<clears>clears?))\b(?P<obstacle>.*\d.*)"
)
_SUBJECT_FILLER = (
    "lower|shorten|narrow|narrower|shorter|smaller|low|small|enough|reduce|shrink|cut|trim|down|drop|easily|until"
)
_OBSTACLE_FILLER = (
    "high|tall|height|wide|width|long|length|deep|depth|apart|across|which|whose|measur\\w+|from|off|above|floor|ground"
    "|underside|clear|clearance|2|than|less|max(?:imum)?"
)
_TABLE = r"table|desk|counter|worktop|island|\bbar\b"
_SPACE = (
    r"clearance|clear|(?:(?:free|clear|open|empty|storage) )?(?:space|room|gap|height)(?=.* (?:under|be[nl]))"
    r"|(?:leg|knee) ?(?:room|space)|free|leave|between"
)
_BELOW = (
    r"under(?:neath)?|beneath|below|(?:ground|floor|knee|leg)(?= ?(?:clearance|room|space))"
    r"|(?:(?<=of the )|(?<=between the ))(?:floor|ground)"
)
_STORING = rf"\b(?:get|fit|store|slide) (?:an? )?{LENGTH}(?: [a-z]+){{1,3}}$"
_SPACE_FILLER = (
    "leave|allow|provide|raise|lift|create|increase|least|minimum|min|more than|or more|up"
    "|frame|room|space|underside|bottom"
)


def parse_clearance(grammar: NoteGrammar, text: str) -> Note | None:
    """Return the bounds that the lower-case clause `text` states, or None if it is not a clearance.

    Raises:
        LadisError: The category has no dimension for this clearance.
    """
    simplified = simplify_figures(text)
    fit = re.search(
        rf"\b(?:must|should|(?:has|have|needs?|got) to|make it) fit(?: (?:{_PREPOSITION})\b\D*)?\W*$", simplified
    )
    if fit and grammar.is_filler(grammar.extract_noun(simplified[: fit.start()])[1]):
        raise IncompleteNoteError(f'"{text}" does not give the size of the space. Add it: "under a 72 cm table".')
    if len(lengths := re.findall(LENGTH, simplified)) != 1:
        return None
    if not (length := parse_length(lengths[0])):
        return None
    return _parse_floor_clearance(grammar, text, simplified, length) or _parse_fit(grammar, text, simplified, length)


def _parse_floor_clearance(grammar: NoteGrammar, text: str, simplified: str, length: float) -> Note | None:
    prefix, suffix = re.split(LENGTH, simplified)
    if re.search(r"\b(?:under|below) $", prefix):  # "A height under 90 cm" is a bound.
        return None
    words = f"{prefix} {grammar.remove_purpose(suffix)}"
    remainder = re.sub(rf"\b(?:{_BELOW})|\b(?:{_SPACE})\b", " ", words)
    subjects = f"{_SPACE_FILLER}|{grammar.table['subjects']}"
    is_space = re.search(rf"\b(?:{_SPACE})\b|\b(?:need|want)s? +(?:under|be[nl])", words) and re.search(
        rf"\b(?:{_BELOW})", words
    )
    if not (is_space and grammar.is_filler(remainder, subjects)) and not _is_about_stored_object(grammar, simplified):
        return None
    sentence = f"leave {format_length(length)} of clearance underneath"
    return _create_note(grammar, text, sentence, "floor", Quantity(length, "metres", "at least"))


def _is_about_stored_object(grammar: NoteGrammar, simplified: str) -> bool:
    """Return whether something with any name needs the space: "a 10 cm robot vacuum must fit underneath"."""
    match = re.fullmatch(rf"(.*{LENGTH}.*) (?:under(?:neath)?|beneath)\b(.*)", simplified)
    if not match or not grammar.is_filler(grammar.remove_purpose(match[2])) or grammar.find_nouns(match[1]):
        return False
    return bool(
        re.search(
            rf"\b(?:room|space) for\b|{LENGTH}.* {_FIT_VERB}$|^(?:the|my|our) .* needs? {LENGTH}$|{_STORING}", match[1]
        )
    )


def _parse_fit(grammar: NoteGrammar, text: str, simplified: str, length: float) -> Note | None:
    if not (match := _FIT.search(simplified)):
        return None
    prefix, preposition = simplified[: match.start()], match["preposition"] or ""
    if not re.search(LENGTH, match["obstacle"]):
        return None
    before_length, after_length = re.split(LENGTH, match["obstacle"])
    obstacle = f"{before_length} {grammar.remove_purpose(after_length)}"
    words = [word for word in re.findall(r"\w+", obstacle) if not grammar.is_filler(word, _OBSTACLE_FILLER)]
    noun, remainder = grammar.extract_noun(prefix)
    if not grammar.is_filler(remainder, _SUBJECT_FILLER) or len(words) > MAX_OBSTACLE_WORD_COUNT:
        return None
    # After a separator, only the obstacle's own size may follow: "under a desk with 65 cm clearance".
    _, *next_clauses = re.split(r"\b(?:and|with|but)\b|[,;(]", obstacle)
    if not grammar.is_filler(" ".join(next_clauses), _OBSTACLE_FILLER) or not (
        kind := _classify_fit(preposition, obstacle, match)
    ):
        return None

    figure, quantity = format_length(length), Quantity(length, "metres", "at most")
    if noun and not re.search(rf"\bit\b|{grammar.object_pattern.pattern}", remainder[prefix.index(noun) :]):
        return _create_part_note(grammar, text, noun, kind, quantity)
    if kind == "height" and "table" in grammar.table["clearances"] and re.search(_TABLE, obstacle):
        kind = "table"
    phrases = {
        "table": f"under a table {figure} high",
        "height": f"under a height of {figure}",
        "width": f"into a space {figure} wide",
        "depth": f"into a space {figure} deep",
        "length": f"into a space {figure} long",
        "door": f"through a door {figure} wide",
    }
    return _create_note(grammar, text, f"the {grammar.category.noun} must fit {phrases[kind]}", kind, quantity)


def _classify_fit(preposition: str, obstacle: str, match: re.Match[str]) -> str:
    """Return the key of `[clearances]` that a fit bounds, or "" if it is not a fit."""
    adjectives = {"height": "high|tall|height", "depth": "deep|depth", "width": "wide|width", "length": "long|length"}
    stated = next((kind for kind, pattern in adjectives.items() if re.search(rf"\b(?:{pattern})\b", obstacle)), "")
    if re.match("under|be[nl]", preposition):
        return "height" if stated in ("", "height") else ""
    if preposition.startswith("thr") or re.search(r"\bdoor", obstacle):
        return "door" if stated in ("", "width") else stated
    if match["clears"]:
        return stated or "height"
    is_space = preposition or re.search(r"\b(?:alcove|recess|niche|nook|gap|space|opening|wall|bay)\b", obstacle)
    return (stated or "width") if is_space else ""


def _create_part_note(grammar: NoteGrammar, text: str, noun: str, kind: str, quantity: Quantity) -> Note:
    clause = grammar.name_dimension(noun, "high", text)
    dimension = None if isinstance(clause, MemberClause) else grammar.table["peaks"].get(clause.attribute)
    if kind != "height" or not dimension or isinstance(clause, MemberClause):
        raise LadisError(f'"{text}" gives a space for the {noun} alone. Give a bound, as in "at most 50 cm wide".')
    sentence = f"the {noun} must fit under a height of {format_length(quantity.value)}"
    return Note([grammar.create_constraint(text, sentence, clause.attribute, quantity, dimension=dimension)], [])


def _create_note(grammar: NoteGrammar, text: str, sentence: str, kind: str, quantity: Quantity) -> Note:
    if kind not in grammar.table["clearances"]:
        raise LadisError(f'"{text}" asks for a clearance that cannot be set on this {grammar.category.noun}.')
    return Note(grammar.create_constraints(text, sentence, grammar.table["clearances"][kind], quantity), [])
