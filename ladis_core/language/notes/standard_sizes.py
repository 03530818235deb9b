"""Parse the sizes of a catalog: "king size", "seats eight", "150 x 70 cm", "use 32 mm tube for the frame"."""

import re
from collections.abc import Mapping
from typing import Any

from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_selector import MemberSelector
from ladis_core.language.notes.clauses import MemberConstraint, Note, Scaling, format_length
from ladis_core.language.notes.note_grammar import LENGTH, NOTES_FILE, NoteGrammar, load_note_table, parse_length
from ladis_core.language.quantities.figures import simplify_figures
from ladis_core.language.quantities.numerals import LENGTH_UNIT_PATTERN, normalize_numerals
from ladis_core.language.quantities.quantity_parser import Quantity

MAX_SEAT_COUNT = 24
# The largest figure of "1800 x 900". Up to 120 it may be inches, and between the ranges either metric unit.
UNITLESS_EXTENT_RANGES = {"cm": (121, 290), "mm": (450, 6000)}

_COUNT = r"\d+|one|two|three|fourteen|four|five|sixteen|six|seven|eight|nine|ten|eleven|twelve|twenty"
_PEOPLE = "people|persons?|adults|diners|guests|sitters|places"
_PLACEHOLDERS = {
    "{seats}": rf"(?:{_COUNT})[ -]?(?:seaters?|seats?(?! (?:cushion|slat|pad))|{_PEOPLE})"
    r"|(?<!the )(?:seat(?:s|ing)?|sits?|fits?|accommodates?|for)(?: for| up to)?"
    rf" (?:(?:{_COUNT})(?:-| to | or ))?(?:{_COUNT})"
    rf"(?: (?:{_PEOPLE})|(?!\S|\s*(?:%|\w+er\b|high|wide|long|tall|in\b)))",
    "{child}": r"(?:(?:small|young|little) )?(?:child(?:ren)?|kid(?:die|dy)?|junior)(?:'?s'?)?"
    r"|(?:[4-6]|four|five|six)[ -]year[ -]olds?",
}
_SIZE_FILLER = (
    "standard|normal|regular|typical|usual|proper|sized?|height|raise|lower|lift|drop|up|down|stretch|extend|widen"
    "|lengthen|shorten|shrink|enlarge|scale|scaled|cut|reduce|big|long|wide|large|small|tall|high|enough|room|fits?"
    "|suits?|suitable|comfortably|work|works|use|used|from|(?:down|up)siz(?:e|ing)|upgrade"
)
_COMPARATIVES = "bigger|larger|longer|wider|smaller|taller|higher"
_EXTENT = re.compile(
    rf"(?:\b([wdhl])[ :]?)?(\d*\.?\d+)[ -]?({LENGTH_UNIT_PATTERN}|(?:[cm]?m)(?=x))?(?: ?\(?([wdhl])\b\)?)?"
)
_EXTENT_SEPARATOR = re.compile(r"(?:(?<![a-z])|(?<=[mwdhl])) ?[x\u00d7*] ?(?=[wdhl]?[ :]?\d)| by (?=\d)")
_STOCK = re.compile(
    rf"(?:(?<![\d.])(?P<side>[\d.]+) ?x ?(?=(?P=side) ?mm))?(?P<length>{LENGTH})"
    r"(?: (?:thick|square|round|diameter|solid|steel|metal|wood(?:en)?))* "
    r"(?:(?P<board>boards?|planks?|ply(?:wood)?|mdf|sheets?|slabs?)"
    r"|tub(?:es?|ing)|pipes?|rods?|dowels?|bar|stock|timber|lumber|section|material|oak|ash|beech|pine|hardwood|square)\b"
)


def parse_standard_size(grammar: NoteGrammar, text: str) -> Note | None:
    """Return the targets of the standard size that the lower-case clause `text` names, or None if it names none.

    Raises:
        LadisError: It is a size of another category, or its number of seats is out of range.
    """
    category = grammar.category
    if size := _find_size(grammar, grammar.table, text):
        name, row, phrase = size
        counts = re.findall(rf"\b(?:{_COUNT})", phrase)
        seat_count = int(normalize_numerals(counts[-1])) if "{count}" in name else 0
        if "{count}" in name and not 0 < seat_count <= MAX_SEAT_COUNT:
            raise LadisError(f'"{text}" needs a number of seats from 1 to {MAX_SEAT_COUNT}.')
        sentence, clauses = name.format(count=seat_count), []
        for target in row["targets"]:
            length = target.get("length", 0) + target.get("length_per_seat", 0) * seat_count
            quantity = Quantity(max(length, target.get("min_length", 0)), "metres", "to")
            clauses += grammar.create_constraints(text, sentence, [target], quantity)
        return Note([], [], Scaling(text, sentence, clause=clauses[0])) if row.get("scales") else Note(clauses, [])
    for path in sorted(category.directory.parent.glob(f"*/{NOTES_FILE}")):
        if _find_size(grammar, load_note_table(path.parent), text):
            names = ", ".join(f'"{name.format(count=4)}"' for name in grammar.table["sizes"])
            remedy = f"Its sizes are {names}." if names else "Give a figure instead."
            raise LadisError(f'"{text}" is not a standard size of this {category.noun}. {remedy}')
    return None


def parse_extents(grammar: NoteGrammar, text: str) -> Note | None:
    """Return the targets of "150 x 70 cm" or "W 90 x D 45 x H 80 cm", or None if the clause `text` is neither."""
    first, *fields = _EXTENT_SEPARATOR.split(text)
    start = re.search(r"(?:\b[wdhl][ :]?)?\d", first)
    if not start or not fields or not (end := _EXTENT.match(fields[-1])):
        return None
    matches = [_EXTENT.fullmatch(field) for field in (first[start.start() :], *fields[:-1])]
    figures = [match for match in (*matches, end) if match]
    remainder = f"{first[: start.start()]} {grammar.remove_purpose(fields[-1][end.end() :])}"
    extents = grammar.table["extents"]
    allowed_words = f"size|dimensions|measures?|fits?|{extents.get('subjects', 'size')}"
    if not all(matches) or not grammar.is_filler(remainder, allowed_words):
        return None
    if not (unit := end[3] or _infer_metric_unit(figures)):
        return None
    letters = [figure[1] or figure[4] for figure in figures]
    if not any(letters):
        letters = next((list(order) for order in extents["orders"] if len(order) == len(figures)), [])
    elif "l" in letters:  # With a length, the width is the shorter side.
        letters = [extents.get("short_side", "w") if letter == "w" else letter for letter in letters]
    if not letters or len({str(extents.get(letter)) for letter in letters if letter in extents}) != len(figures):
        return None
    lengths = [parse_length(f"{figure[2]} {figure[3] or unit}") for figure in figures]
    pairs = list(zip(letters, lengths, strict=True))
    sentence = " x ".join(f"{letter.upper()} {format_length(length)}" for letter, length in pairs)
    clauses = [
        clause
        for letter, length in pairs
        for clause in grammar.create_constraints(text, sentence, [extents[letter]], Quantity(length, "metres", "to"))
    ]
    return Note(clauses, [])


def parse_stock(grammar: NoteGrammar, text: str) -> Note | None:
    """Return the thickness that a size of tube, timber or board sets, or None if the clause `text` gives none."""
    simplified = simplify_figures(text)
    if not (match := _STOCK.search(simplified)):
        return None
    words = f"{simplified[: match.start()]} {grammar.remove_purpose(simplified[match.end() :])}"
    noun, remainder = grammar.extract_noun(re.sub(r"\b(?:frame(?:work)?|carcass|throughout)\b", " ", words))
    if not grammar.is_filler(remainder, "us(?:e|ed|ing)|(?:re)?buil[dt]|from|out|switch|cut"):
        return None
    if match[0].endswith("square") and not noun.endswith("s"):  # "A top 90 cm square" is not 90 cm thick.
        return None
    length, stock = match["length"], grammar.table["stock"]
    if noun:
        return Note.from_parsed(grammar.member_parser.parse_prompt(f"make the {noun} {length} thick"))
    if not (attribute := stock.get("board" if match["board"] else "bar")):
        raise LadisError(f'"{text}" does not say which members of this {grammar.category.noun} are made of that.')
    quantity = Quantity(parse_length(length), "metres", "to")
    sentence = f"use {format_length(quantity.value)} {'board' if match['board'] else 'stock'} for the frame"
    constraint = grammar.create_constraint(text, sentence, attribute, quantity)
    member_nouns = [] if match["board"] else stock.get("members", [])
    member_clauses: list[MemberClause] = [
        MemberConstraint(
            text,
            MemberSelector(member_noun, is_plural=True),
            "thickness",
            constraint,
            sentence=sentence,
            reference=attribute,
            factor=0.0,
            is_same_stock=True,
        )
        for member_noun in grammar.category.member_vocabulary.nouns
        if member_noun.name in member_nouns
    ]
    return Note([constraint], member_clauses)


def _infer_metric_unit(figures: list[re.Match[str]]) -> str:
    """Return the only unit in which the matches of `_EXTENT` can be a piece of furniture, or "" if there is none."""
    largest = max(float(figure[2]) for figure in figures)
    units = [unit for unit, (lower, upper) in UNITLESS_EXTENT_RANGES.items() if lower <= largest <= upper]
    return units[0] if units and not any(figure[3] for figure in figures) else ""


def _find_size(grammar: NoteGrammar, table: Mapping[str, Any], text: str) -> tuple[str, Mapping[str, Any], str] | None:
    """Return the name and the row of the size of `table` that accounts for all of `text`, and its phrase.

    Of two sizes, as in "from a double to a king", the later is the goal.
    """
    matches, text = [], re.sub(r" (?:instead of|rather than) (?:an? )?[\w-]+(?: \w+)?$", "", text)
    for name, row in table["sizes"].items():
        pattern = row["pattern"]
        for placeholder, replacement in _PLACEHOLDERS.items():
            pattern = pattern.replace(placeholder, f"(?:{replacement})")
        matches += [(match, name) for match in re.finditer(rf"\b(?:{pattern})(?!\w)", text)]
    if not matches:
        return None
    match, name = max(matches, key=lambda pair: pair[0].end())
    prefix = re.sub(r"\bfrom .* (?=(?:in)?to\b)", "", text[: match.start()])
    is_variant = text.startswith(" version", match.end()) and re.search(r"\b(?:want|like|need)s? the $", prefix)
    if not is_variant and re.search(
        r"(?:(?<!to )(?<!at )\b(?:the|this|my|our)|(?<!'d )(?<!would )\blike an?"
        r"|^(?:we|i)(?: have|'ve got| have got)(?: an?)?) $",
        prefix,
    ):  # "make the double bed wider", "we have toddlers"
        return None
    # A comparative is a request of its own in "a wider double bed", and not in "wider, to seat three".
    is_goal = re.search(r"\b(?:to|for|so)\b", text[: match.end()])
    allowed_words = "|".join([_SIZE_FILLER, table["subjects"], *[_COMPARATIVES] * bool(is_goal)])
    remainder = f"{prefix} {grammar.remove_purpose(text[match.end() :])}"
    return (name, table["sizes"][name], match[0]) if grammar.is_filler(remainder, allowed_words) else None
