"""Parse a uniform scale: "scale it to 65%", "half size", "1:12", "scale it so the seat is 45 cm high"."""

import re

from ladis_core.errors import LadisError
from ladis_core.language.notes.clauses import Constraint, Note, Scaling, format_percentage
from ladis_core.language.notes.clearances import parse_clearance
from ladis_core.language.notes.note_grammar import FACTOR, LENGTH, NoteGrammar, parse_factor
from ladis_core.language.parts.interpretation import format_interpretation
from ladis_core.language.quantities.figures import simplify_figures

MIN_FACTOR, MAX_FACTOR = 0.001, 1000.0

PROPORTIONS_PATTERN = (
    r"uniform(?:ly)?|proportion(?:al|ate)(?:ly)?|evenly|in proportion|all (?:a?round|over)"
    r"|(?:in|on|along) (?:all|every) (?:3 |three )?(?:direction|dimension|ax[ie])s?"
    r"|(?:(?:keep|maintain|preserv|retain)\w*|same|without changing)(?: the| its)?(?: same)? proportions"
)
_SCALE = r"(?:re)?scal(?:e[ds]?|ing)"
_SMALLER = "down|shrink|shrunk|reduced?|smaller|decrease|downsize"
_LARGER = "up|enlarged?|bigger|larger|increase|grow|blow|upsize"
_SIZE = rf"{_SCALE}|{PROPORTIONS_PATTERN}|sized?|resize|big|large|small|miniature|shrink|enlarge|bigger|larger|smaller"
_FILLER = f"{_SIZE}|{_SMALLER}|{_LARGER}|by|factor|current|present|original|full|life|replica|copy"
_AMOUNT = re.compile(rf"(?P<ratio>\d+) ?: ?(?P<divisor>[1-9]\d*)|{FACTOR}|(?<![\w.])(?:x ?)?(?P<number>\d*\.?\d+)\b")
_DIVISORS = {"half": 2, "third": 3, "quarter": 4}
_FRACTION_OF_SIZE = re.compile(r"\b(?<!three.)(?:an? |one[ -])?(half|third|quarter)[ -](?:scale|sized?)\b")
_GOAL = re.compile(r"\b(?:(?:so|such) that|so|until|till|(?<!want )(?<!need )(?<!like )to|for) (?!scale)")


def parse_scaling(grammar: NoteGrammar, text: str) -> Note | None:
    """Return the scaling that the lower-case clause `text` asks of the whole object, or None if it asks for none.

    Raises:
        LadisError: The factor is ambiguous or out of range, or the goal is not one length.
    """
    if not re.search(rf"\b(?:{_SIZE})\b", text):
        return None
    if re.search(rf"\b{_SCALE}\b", text) and grammar.is_filler(text, _SCALE):
        raise LadisError(f'"{text}" does not say by how much. Try "scale it to 80%".')
    simplified = simplify_figures(_FRACTION_OF_SIZE.sub(lambda match: f"1/{_DIVISORS[match[1]]} size", text))
    if (factor := _parse_scale_factor(grammar, text, simplified)) is not None:
        return _create_factor_note(grammar, text, factor)
    goal = _GOAL.search(text)
    prefix = text[: goal.start()] if goal else ""
    if goal and re.search(rf"\b(?:{_SCALE}|{PROPORTIONS_PATTERN})\b", prefix) and grammar.is_filler(prefix, _FILLER):
        request = text[goal.end() :]
    elif re.search(rf"\b(?:{PROPORTIONS_PATTERN})\b", text) and "proportion" in text and not grammar.find_nouns(text):
        request = text
    else:
        return None
    request = " ".join(re.sub(rf"\b(?:{PROPORTIONS_PATTERN})\b", " ", request).split())
    return _parse_goal(grammar, text, request) if re.search(f"{LENGTH}|{FACTOR}", simplify_figures(request)) else None


def _parse_scale_factor(grammar: NoteGrammar, text: str, simplified: str) -> float | None:
    if not (amount := _AMOUNT.search(simplified)):
        return None
    prefix, suffix = simplified[: amount.start()], grammar.remove_purpose(simplified[amount.end() :])
    words = f"{prefix} {suffix}"
    if not grammar.is_filler(words, _FILLER) or (amount["number"] and not re.search(_SCALE, words)):
        return None
    if amount["ratio"]:
        return int(amount["ratio"]) / int(amount["divisor"])
    value = float(amount["number"]) if amount["number"] else parse_factor(amount[0])
    sign = bool(re.search(rf"\b(?:{_LARGER})\b", words)) - bool(re.search(rf"\b(?:{_SMALLER})\b", words))
    if amount["number"] or amount[0].endswith(("times", "x")):
        return 1 / value if sign < 0 and value > 1 else value
    is_result = re.search(r"\b(?:to|at) (?:about )?$", prefix) or re.match(r" (?:of|as|the|its|size|scale)\b", suffix)
    has_by = re.search(r"\bby (?:about )?$", prefix)
    if sign and (has_by or not is_result):
        return 1 + sign * value
    if has_by and value < 1:
        raise LadisError(f'"{text}" could mean a larger or a smaller size. Say "up by", "down by" or "to".')
    return value


def _create_factor_note(grammar: NoteGrammar, text: str, factor: float) -> Note:
    if not MIN_FACTOR <= factor <= MAX_FACTOR or factor == 1:
        raise LadisError(f'"{text}" would change nothing, or needs a factor from {MIN_FACTOR:g} to {MAX_FACTOR:g}.')
    factor = round(factor, 6)  # as the sentence states it
    sentence = f"scale the whole {grammar.category.noun} to {format_percentage(factor)}"
    return Note([], [], Scaling(text, sentence, factor))


def _parse_goal(grammar: NoteGrammar, text: str, request: str) -> Note:
    """Return the scaling at which `request`, a clearance or an ordinary clause with a figure, holds."""
    subject = f"scale the whole {grammar.category.noun}"
    if clearance := parse_clearance(grammar, request):
        clauses = clearance.part_clauses
        assert isinstance(clauses[0], Constraint)
        sentence = f"{subject} so that {clauses[0].sentence}"
    else:
        request = re.sub(r"^(?:it is |it's |be |(?=\d))", f"make the {grammar.category.noun} ", request)
        clauses = grammar.parser.parse_prompt(request)
        sentence = format_interpretation(grammar.category, clauses, grammar.parser)[0]
        sentence = f"{subject} {'to' if sentence.startswith('set ') else 'for'} {sentence}"
    clause, dimension = clauses[0], grammar.category.dimensions.get(grammar.resolve_long_side(clauses[0]).attribute)
    if len(clauses) > 1 or not clause.quantity or not dimension or dimension.kind != "size":
        raise LadisError(f'"{text}" needs one length to scale to, such as the {grammar.category.noun}\'s height.')
    if clause.quantity.unit == "ratio":
        return _create_factor_note(grammar, text, clause.quantity.value)
    return Note([], [], Scaling(text, sentence, clause=clause))
