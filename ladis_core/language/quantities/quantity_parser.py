"""Parses the quantity of a clause: "20% taller", "twice as thick", "5 cm wider", "by 10°", "at most 68 cm"."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from ladis_core.errors import LadisError
from ladis_core.language.quantities.figures import (
    COMPARATIVE_PATTERN,
    LENGTH_PATTERN,
    check_unambiguous_figures,
    convert_to_meters,
    find_increment_figure,
    simplify_figures,
)
from ladis_core.language.quantities.numerals import (
    FRACTION_PATTERN,
    LENGTH_UNIT_PATTERN,
    NUMBER_PATTERN,
    normalize_numerals,
)
from ladis_core.language.rules.grammar import Grammar

Unit = Literal["ratio", "metres", "degrees", "count"]
Relation = Literal["by", "to", "at most", "at least"]
MAX_QUANTITY_VALUE = 1000.0
MAX_ROUGH_CHANGE = 0.2  # meters

_ANGLE = rf"{NUMBER_PATTERN}[ -]?(?:°|deg(?:ree)?s?\b)"
_PERCENT = rf"{NUMBER_PATTERN} ?(?:%|per ?cent\b)"
_FACTOR = rf"{NUMBER_PATTERN} ?(?:x|times)\b(?! ?\d)|(?:(?<!\d )\bx ?|factor of ){NUMBER_PATTERN}"
_AMOUNT = re.compile("|".join((LENGTH_PATTERN, _ANGLE, _PERCENT, _FACTOR, FRACTION_PATTERN)))
_QUALIFIERS = r"(?:about |around |roughly |exactly |approx\w* |just |only |another |say |maybe |~)*"
_AMOUNT_LEAD_IN = r"make (?:it|them)|(?:let's )?(?:go|(?:take|bring) (?:it|them))(?: up| down)? to"
_POSITION_SUFFIX = r" (?:from|off|above|high|tall)\b"
_CUT_VERB = r"\b(?:take|knock|cut|trim|shave|chop|lop|saw|lose)\b"
_AT_MOST = r"\b(?:at (?:the )?most|(?:no|not) (?:more than|over|above)|(?:not?|\w+n't) exceed(?:ing)?|max(?:imum)?)\b"
_AT_LEAST = r"\b(?:at (?:the )?least|(?:no|not) (?:less than|under|below)|min(?:imum)?)\b"
_BOUND = rf"{_AT_MOST}|{_AT_LEAST}|\b(?:under|below|less than|over|above|more than|or less|or more)\b"
_COMPARISON = re.compile(
    r"\b(?:(?P<less>under|below|(?:less|lower|shorter|narrower|shallower|thinner|smaller) than|(?:limit|cap)\b.*)"
    r"|over|above|exceeds?|past|beyond|(?:more|higher|taller|longer|wider|deeper|thicker|bigger|greater) than)"
    rf" {_QUALIFIERS}$"
)
_LARGE_COUNT = re.compile(r"(?<![\d.])[1-9]\d(?= (?:legs|slats|spindles|shelves|cushions)\b)")
_NEGATION = re.compile(r"n't\b|\b(?:no|not|never|cannot|nothing)\b")


@dataclass(frozen=True)
class Quantity:
    """The numeric argument of a clause.

    A ratio is the new value over the old: 0.8 for "20% thinner". Any other value is a signed increment if `relation`
    is "by" (-0.05 for "5 cm lower"), and otherwise a target or a bound.
    """

    value: float
    unit: Unit
    relation: Relation = "by"
    # The unsigned change that accompanies a target: 5 cm in "by 5 cm to 60 cm". It must agree with the shape.
    increment: "Quantity | None" = field(default=None, compare=False)

    @property
    def sign(self) -> int:
        """The direction in which the dimension changes, or 0 if that depends on the shape."""
        if self.relation != "by":
            return 0
        return 1 if self.value > (1 if self.unit == "ratio" else 0) else -1


def parse_quantity(grammar: Grammar, text: str, sign: int) -> Quantity | None:
    """Return the length, angle or ratio in a clause, or None if it has none.

    Args:
        grammar: Supplies the nouns that distinguish a count, and the size of another object, from a quantity.
        text: The lower-case clause.
        sign: The direction of its words according to the text encoder, or 0 if they only name a dimension.

    Raises:
        LadisError: A figure is ambiguous, has no unit or is out of range.
    """
    check_unambiguous_figures(grammar, text, sign)
    match = _find_single_amount(grammar, text)
    if not match:
        return None
    prefix, amount, suffix = _partition_text(match)
    length = re.fullmatch(LENGTH_PATTERN, amount)
    # A rough figure is a change if it is small: "wider seat, about 5 cm".
    lead_in = _QUALIFIERS if length and convert_to_meters(length) > MAX_ROUGH_CHANGE else ""
    if sign and re.search(f", {lead_in}$", prefix) and (length or re.fullmatch(_ANGLE, amount)):
        raise LadisError(f'"{text}" could mean a change or a target. Put "by" or "to" before the number.')
    if length:
        quantity = _parse_relation(convert_to_meters(length), "metres", prefix, suffix, sign)
    elif angle := re.fullmatch(_ANGLE, amount):
        quantity = _parse_relation(float(angle[1]), "degrees", prefix, suffix, sign)
    else:
        quantity = Quantity(_parse_ratio(match, sign or 1), "ratio")
    if not abs(quantity.value) < MAX_QUANTITY_VALUE:
        raise LadisError(f'"{text}" gives a figure that is far too large for this {grammar.noun}.')
    if _is_degenerate(quantity):
        raise LadisError(f'"{text}" would leave nothing, or change nothing. Try an amount such as 20% or 5 cm.')
    if quantity.relation == "to" and (figure := find_increment_figure(text)):
        return replace(quantity, increment=parse_quantity(grammar, f"by {figure}", 1))
    return quantity


def parse_member_count(grammar: Grammar, text: str, sign: int) -> Quantity | None:
    """Return the count in `text` ("five slats", "one more slat", "twice as many"), whose direction is `sign`.

    A removal that names no number, such as "no shelves", has the count 0.
    """
    member = rf"(?= (?:\w+ ){{0,2}}(?:{grammar.counted_member_noun})\b)"
    text = re.sub(rf"\b(?:another|an?(?: (?:second|third|fourth|fifth|sixth))?{member})", "1 more", text)
    text = normalize_numerals(re.sub(r"\ban? (?:extra )?pair of\b", "2 more", text))
    if ratio := re.search(f"{_FACTOR}|{FRACTION_PATTERN}|{_PERCENT}", text):
        return Quantity(_parse_ratio(ratio, sign), "ratio")
    if re.search(f"{LENGTH_PATTERN}|{_ANGLE}", text):
        return None
    if not (count := re.search(r"(?<=\bto )\d+", text) or re.search(r"\d+", text)):
        is_partial = re.search(r"\b(?:fewer|less|many|some|few|couple|number|count|sparse\w*|spaced|thin\w*)\b", text)
        if sign < 0 and re.search(rf"\bthe{member}", text):  # "Remove the shelf" does not remove several.
            return Quantity(-1.0, "count")
        return None if sign > 0 or is_partial else Quantity(0.0, "count", "to")
    is_increment = re.search(
        r"\d (?:more|extra|additional|fewer|less)\b|(?:more|fewer|less)$|\b(?:add|by|remove|delete|drop|lose|take)\b",
        text,
    )
    if is_increment or (sign < 0 and " to " not in text and re.search(r"\b1\b", text)):
        return Quantity(sign * float(count[0]), "count")
    return Quantity(float(count[0]), "count", "to")


def is_relative_change(text: str) -> bool:
    """Return whether the amount in `text` is an increment ("by 5 cm", "5 cm wider") rather than a target."""
    match = _AMOUNT.search(simplify_figures(text))
    if not match:
        return False
    prefix, _, suffix = _partition_text(match)
    return _is_increment(prefix, suffix)


def follows_verb_and_object(text: str) -> bool:
    """Return whether `text` ends in a figure with no preposition, after a verb's object: "lean the back 8 degrees"."""
    match = _AMOUNT.search(simplify_figures(text))
    if not match:
        return False
    prefix, _, suffix = _partition_text(match)
    has_link = re.search(rf"\b(?:to|at|be|is|are|than)\b|[:=,]|{_BOUND}", prefix.partition(" the ")[2] or prefix)
    return bool(re.search(r"\w (?:the|it|them)\b", prefix) and not has_link and re.fullmatch(r"(?: please)?", suffix))


def is_bare_amount(text: str) -> bool:
    """Return whether `text` has an amount and no attribute: "by about 20%", "at most 50 cm"."""
    remainder, amount_count = _AMOUNT.subn("", simplify_figures(text))
    function_words = rf"{_BOUND}|{_QUALIFIERS}\b(?:{_AMOUNT_LEAD_IN}|by|to|like|or so|please)\b|\W"
    return amount_count > 0 and not re.sub(f"{function_words}|{_QUALIFIERS}", "", remainder + " ")


def is_bound(text: str) -> bool:
    """Return whether `text` contains a phrase such as "at most" or "more than"."""
    return bool(re.search(_BOUND, text))


def remove_amount(text: str) -> str:
    """Return `text` without its amounts and the prepositions and qualifiers before them."""
    prefix = rf"(?:\b(?:by|to) )?(?:(?:{_BOUND}) )?{_QUALIFIERS}"
    remainder, amount_count = re.subn(f"{prefix}(?:{_AMOUNT.pattern})", "", simplify_figures(text))
    return " ".join(remainder.split()) if amount_count else text


def mask_increment(text: str) -> str:
    """Return `text` with an integer for a fractional increment, and inches for feet, as input for the text encoder.

    The encoder reads "by 0.75" as a scale factor, and so as a decrease, even if a unit follows. It reads
    "by a foot" as a request about the legs, and was trained only on small counts of members.
    """
    fractional_amount = rf"(?:\d*\.\d+|\d+/\d+)(?=[ -]?(?:{LENGTH_UNIT_PATTERN}|°|deg|%|per ?cent))"
    masked_text, replacement_count = re.subn(fractional_amount, "5", simplify_figures(text))
    masked_text, foot_count = re.subn(r"(?<=\d) (?:foot|feet)\b", " inches", masked_text)
    if (replacement_count or foot_count) and is_relative_change(text):
        return masked_text
    return _LARGE_COUNT.sub("six", text)


def _find_single_amount(grammar: Grammar, text: str) -> re.Match[str] | None:
    """Match `_AMOUNT` in the simplified `text`, raising LadisError if any other figure would be ignored."""
    external_size = (  # "to fit under a 70 cm table"
        r"\b(?:fits?|match(?:es)?|suits?|clears?|under|beneath|(?<!go )(?<!aim )for) (?:an?|my|our|this)"
        rf" {LENGTH_PATTERN}(?: \d+\b)?(?! (?:\w+ )?(?:{grammar.measured_noun}|height|width)\b)"
    )
    simplified_text, external_size_count = re.subn(external_size, "", simplify_figures(text))
    unitless_number = rf"(?<![\w.])\d[\d.]*(?:e\d+)?(?![\w.]|[ -](?:\w+ )?(?:{grammar.counted_noun}))"
    unitless_numbers = set(re.findall(unitless_number, _AMOUNT.sub("", simplified_text)))
    # A number in words needs a unit only after "by" or "to", and not in "room for two".
    is_in_digits = unitless_numbers & set(re.findall(r"\d[\d.e]*", text))
    if is_in_digits or (unitless_numbers and re.search(r"\b(?:by|to) [\d.]+$", simplified_text)):
        raise LadisError(f'"{text}" has a number without a unit. Add one, such as cm, inches, degrees or %.')
    matches = list(_AMOUNT.finditer(simplified_text))
    if len(matches) > 1:
        raise LadisError(f'"{text}" gives more than one amount. Give each its own request, with "and" between them.')
    if external_size_count and not matches:
        raise LadisError(
            f'"{text}" gives the size of something else. '
            f'Give the {grammar.noun}\'s, as in "{grammar.examples["target"]}".'
        )
    return matches[0] if matches else None


def _partition_text(match: re.Match[str]) -> tuple[str, str, str]:
    """Return the text before `match`, the matched text, and the text after it."""
    return match.string[: match.start()], match[0], match.string[match.end() :]


def _is_increment(prefix: str, suffix: str) -> bool:
    has_preposition = re.search(rf"\bby (?:(?:{_BOUND}|up to) )?{_QUALIFIERS}$", prefix)
    is_motion = re.search(rf"\b(?:up|down) {_QUALIFIERS}$", prefix) and not re.match(_POSITION_SUFFIX, suffix)
    is_cut = re.match(r" off (?:its|their|the(?! floor| ground))\b", suffix) and re.search(_CUT_VERB, prefix)
    return bool(has_preposition or is_motion or is_cut or re.match(COMPARATIVE_PATTERN, suffix))


def _parse_relation(value: float, unit: Unit, prefix: str, suffix: str, sign: int) -> Quantity:
    """Classify the unsigned `value` as an increment, a target or a bound, from the text around it."""
    if sign and _is_increment(prefix, suffix):
        return Quantity(sign * value, unit)
    if re.search(_AT_MOST, prefix + suffix) or suffix.startswith(" or less"):
        return Quantity(value, unit, "at most")
    if re.search(_AT_LEAST, prefix + suffix) or suffix.startswith(" or more"):
        return Quantity(value, unit, "at least")
    if comparison := _COMPARISON.search(prefix):
        is_upper_bound = bool(comparison["less"]) != bool(_NEGATION.search(prefix))
        return Quantity(value, unit, "at most" if is_upper_bound else "at least")
    if sign and re.search(rf"than {_QUALIFIERS}$", prefix):  # `sign` is -1 for "no chunkier than 4 cm"
        return Quantity(value, unit, "at most" if sign < 0 else "at least")
    if explicit_sign := re.search(r"(?:^|\s)(-|\+ ?)$", prefix):
        return Quantity(-value if explicit_sign[1] == "-" else value, unit)
    if re.search(rf"\bto {_QUALIFIERS}$", prefix) or not sign:
        return Quantity(value, unit, "to")
    return Quantity(sign * value, unit)


def _parse_ratio(match: re.Match[str], sign: int) -> float:
    """Return the new value over the old for `match`, which is a factor, a fraction or a percentage."""
    prefix, amount, suffix = _partition_text(match)
    if factor_match := re.fullmatch(_FACTOR, amount):
        factor = float(factor_match[1] or factor_match[2])
        if factor < 1 and re.match(COMPARATIVE_PATTERN, suffix):
            return 1 + sign * factor
        return factor**sign if factor > 1 else factor  # "twice as thin" halves the thickness
    numerator, *denominators = map(float, re.findall(NUMBER_PATTERN, amount))
    fraction = numerator / (denominators[0] if denominators else 100)
    is_of_original = re.search(r"\b(?:to|at) $", prefix) or re.match(r" (?:as|of|the|its|their|size)\b", suffix)
    if is_of_original and not re.search(r"\bby $|\b(?:add|off|again)\b", f"{suffix} {prefix}"):
        return fraction
    return 1 + (-1 if re.search(r"(?:^|\s)-$", prefix) else sign) * fraction


def _is_degenerate(quantity: Quantity) -> bool:
    """Return whether `quantity` changes nothing or reduces a size to zero."""
    if quantity.unit == "ratio":
        return quantity.value <= 0 or quantity.value == 1
    return quantity.value == 0 and (quantity.unit == "metres" or quantity.relation == "by")
