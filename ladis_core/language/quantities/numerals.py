"""Converts number words and fractions to digits: "two and a half inches" to "2.5 inches", "a third" to "1/3"."""

import re

METERS_BY_UNIT_PATTERN = {
    r"mm|millimet(?:er|re)s?": 0.001,
    r"cms?|centimet(?:er|re)s?": 0.01,
    r"m|met(?:er|re)s?": 1.0,
    r"inch(?:es)?|\"|''|in(?! (?:the|a|its|each)\b)": 0.0254,
    r"ft|feet|foot|'": 0.3048,
    r"yards?|yd": 0.9144,
}
LENGTH_UNIT_PATTERN = rf"(?:{'|'.join(METERS_BY_UNIT_PATTERN)})(?![a-z])"
NUMBER_PATTERN = r"(?<![\d.a-wyz])(\d*\.?\d+)"
FRACTION_PATTERN = rf"{NUMBER_PATTERN}/([1-9]\d*)"
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")

_DIGIT_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEEN_WORDS = ("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS_WORDS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: value for value, word in enumerate(("zero", *_DIGIT_WORDS, "ten", *_TEEN_WORDS))}
_WORD_VALUES |= {word: 10 * tens for tens, word in enumerate(_TENS_WORDS, start=2)}
_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "eighth": 8, "tenth": 10, "sixteenth": 16}
_FACTORS = {"twice": 2, "doubl(?:ed?|ing)": 2, "tripl(?:ed?|ing)|thrice": 3, "quadrupled?": 4, "halv(?:ed?|ing)": 0.5}

_COMPOUND_NUMERAL = rf"\b({'|'.join(_TENS_WORDS)})[ -]({'|'.join(_DIGIT_WORDS)})\b"
# Excludes the pronouns of "this one", "the two in front" and "the front one to 50 cm", and the count "the four feet".
_NUMERAL = (
    rf"(?<!this )(?<!that )(?<!the )(?<!other )(?<!all )\b({'|'.join(_WORD_VALUES)})\b(?! in\b|')(?!(?<=one) to )"
)
_HUNDREDS = r"\b(?:a|(\d)) hundred\b(?: (?:and )?(\d+))?"
# Excludes "the upper half", "half-moon" and "half way", which name a region or a shape.
_BARE_HALF = r"(?:(?<=\bby )|(?<=\bin )|(?<=\bto ))half\b|(?<!a )\bhalf(?= (?:as|the|its|their|again|size|an?|1)\b)"
_FRACTION_WORDS = rf"\b(?:an?|(\d+))[ -]({'|'.join(_DENOMINATORS)})s?\b(?!-| circle| barrel)"
# "2 inches and 1/4"
_FRACTION_AFTER_UNIT = (
    rf"(\d+) ?({LENGTH_UNIT_PATTERN}) and (\d{{1,2}}/[1-9]\d?(?!\d))(?! ?(?:\d|{LENGTH_UNIT_PATTERN}))"
)
_MIXED_NUMBER = r"(?<![\d./])(\d{1,6})(?: ?- ?| and | )(\d{1,2})/([1-9]\d?)(?!\d)"
# "1/2 of 1 inch", and the start of the range "1/2 to 3/4 inch"
_FRACTION_WITH_UNIT = (
    rf"{FRACTION_PATTERN}(?:(?: of)?(?: 1)?[ -]?(?={LENGTH_UNIT_PATTERN}|deg|°)"
    rf"|(?=(?: ?- ?| to )[\d./]+ ?{LENGTH_UNIT_PATTERN}))"
)


def normalize_numerals(text: str) -> str:
    """Return the lower-case `text` with every number in digits, and every fractional length or angle as a decimal."""
    text = re.sub("[\u2044\u2215]", "/", _normalize_separators(text))
    return _convert_fractions(_convert_number_words(text)).replace("  ", " ")


def format_ordinal(ordinal: int) -> str:
    """Return "second" for an `ordinal` of 2, "last" for -1 and "" for 0."""
    return "last" if ordinal < 0 else dict(enumerate(("", *ORDINALS))).get(ordinal, f"{ordinal}th")


def _normalize_separators(text: str) -> str:
    """Remove thousands separators ("1,200 mm", "1 200 mm") and convert decimal commas ("45,5 cm", "0,450 m")."""
    text = re.sub(r"(?<![\d.,])([1-9])[ '](?=\d{3} ?(?:mm|milli))", r"\1", text)
    text = re.sub(r"(?<![\d.,])([1-9]\d{0,2}),(?=\d{3}(?!\d| ?(?:m|met(?:er|re)s?)\b))", r"\1", text)
    return re.sub(r"(?<=\d),(?=\d)", ".", text)


def _convert_number_words(text: str) -> str:
    for pattern, factor in _FACTORS.items():
        text = re.sub(rf"\b(?:{pattern})\b", f"{factor} times", text)
    text = re.sub(_COMPOUND_NUMERAL, _sum_numerals, text)
    text = re.sub(_NUMERAL, _sum_numerals, text)
    text = re.sub(_HUNDREDS, lambda match: str(100 * int(match[1] or 1) + int(match[2] or 0)), text)
    text = re.sub(r"\b(\d+) point (\d+)", r"\1.\2", text)
    text = re.sub(r"\b(?:a )?couple (?:of )?(?=inch|cm|centi|mm|milli|deg)", "2 ", text)
    foot = r"foot(?![ -](?:rest|rail|ring|bar|board|support|stool|plate))"
    return re.sub(
        rf"\ban(?:other)? (?=inch\b)|\ba(?:nother)? (?=(?:{foot}|\w*met(?:er|re)|degree|cm|mm)\b)", "1 ", text
    )


def _convert_fractions(text: str) -> str:
    text = re.sub(r"(\d+)( [a-z]+)? and a half\b", r"\1.5\2", text)
    text = re.sub(_BARE_HALF, "1/2", text)
    text = re.sub(_FRACTION_WORDS, lambda match: f"{match[1] or 1}/{_DENOMINATORS[match[2]]}", text)
    text = re.sub(_FRACTION_AFTER_UNIT, r"\1 \3 \2", text)
    text = re.sub(_MIXED_NUMBER, _convert_mixed_number, text)
    return re.sub(_FRACTION_WITH_UNIT, lambda match: f"{float(match[1]) / float(match[2]):f} ", text)


def _convert_mixed_number(match: re.Match[str]) -> str:
    """Return a match of `_MIXED_NUMBER` as a decimal, or unchanged if its fraction is improper."""
    integer, numerator, denominator = map(int, match.groups())
    return f"{integer + numerator / denominator:f}" if numerator < denominator else match[0]


def _sum_numerals(match: re.Match[str]) -> str:
    return str(sum(_WORD_VALUES[word] for word in match.groups()))
