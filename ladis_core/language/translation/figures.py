"""Replaces each figure of a prompt with a placeholder token, so that the network never has to copy a number."""

import re
from functools import cache
from typing import NamedTuple

from ladis_core.language.quantities.numerals import format_ordinal
from ladis_core.language.translation.languages import Language

FIGURE_KINDS = ("length", "percent", "angle", "factor", "fraction", "count", "extents", "ordinal")
PLACEHOLDERS = {kind: chr(0xE000 + index) for index, kind in enumerate(FIGURE_KINDS)}  # private use characters

_UNIT_SYMBOLS = {"mm": "mm", "cm": "cm", "m": "m", "inches": 'inch(?:es)?|"', "feet": "ft"}
_OTHER_SYMBOLS = {"percent": "%", "tenths": "(?!)", "degrees": "°", "times": r"x(?! ?\d)"}
_DIGITS = r"\d{1,2} \d{3}(?= ?mm)|\d+(?:[.,]\d+)?"
_WORD_START, _WORD_END = "(?<![a-z\u0430-\u044f])", "(?![a-z\u0430-\u044f])"


class Figure(NamedTuple):
    """A figure of one of `FIGURE_KINDS`, with its English `text`.

    The `value` of a percentage is a fraction, and that of the ordinal "last" is -1.
    """

    kind: str
    value: float
    text: str


def extract_figures(language: Language, text: str) -> tuple[str, list[Figure]]:
    """Return the result of `fold_text` with one of `PLACEHOLDERS` for each figure, and those figures in order."""
    parser = _create_parser(language)
    figures = []

    def replace_figure(match: re.Match[str]) -> str:
        try:
            figure = parser.parse_figure(match)
        except (ValueError, ZeroDivisionError):  # Its words remain, and the reader refuses those that it does not know.
            return match[0]
        figures.append(figure)
        return PLACEHOLDERS[figure.kind]

    return parser.pattern.sub(replace_figure, text), figures


def format_number(value: float) -> str:
    """Return `value` with at most four decimals and no exponent."""
    return f"{value:.4f}".rstrip("0").rstrip(".")


class _FigureParser:
    """Converts the matches of `pattern`, which finds the figures of `language`."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._numerals, self._ratios = _parse_values(language.numerals), _parse_values(language.ratios)
        self._ordinals = language.ordinals.split()
        self._morpheme = morpheme = _join_longest_first(self._numerals)
        symbols = _UNIT_SYMBOLS | _OTHER_SYMBOLS
        self._units = {name: f"{language.units.get(name, '(?!)')}|{symbol}" for name, symbol in symbols.items()}
        conjunction = f"(?:(?:{language.conjunction}) ?)?"
        words = f"(?:{morpheme})(?:[ -]?{conjunction}-?(?:{morpheme})){{0,7}}"
        number = f"(?:(?:{_DIGITS}|{words})(?: ?(?:{language.point}) ?(?:{words}))?)"
        half = _join_longest_first({word: value for word, value in self._numerals.items() if value == 0.5})
        length_unit = "|".join(self._units[name] for name in _UNIT_SYMBOLS)
        meter, centimeter = self._units["m"], self._units["cm"]
        alternatives = (
            f"(?P<idiom>{language.idiom})",
            f"(?P<ordinal>{'|'.join(self._ordinals)})",
            language.ordinal_number.format(f"(?P<rank>{number})"),
            rf"(?P<extents>(?:(?:{_DIGITS}) ?(?:{length_unit})? ?[x*\u0445] ?){{1,2}}(?:{_DIGITS})) ?"
            f"(?P<extents_unit>{length_unit})",
            f"\u767e\u5206\u4e4b(?P<percentage>{number})",
            f"(?P<denominator>{number})\u5206[\u4e4b\u306e](?P<numerator>{number})",
            f"(?P<ratio>{_join_longest_first(self._ratios)})(?! ?(?:{length_unit}){_WORD_END})",
            rf"(?:(?P<whole>\d+) )?(?P<dividend>\d+)/(?P<divisor>\d+)(?: ?(?P<fraction_unit>{length_unit}))?",
            f"(?P<halved>{number})? ?(?P<halved_unit>{length_unit}) ?{conjunction}(?:{half})",
            f"(?P<meters>{number}) ?(?:{meter}) ?{conjunction}(?P<rest>{number})(?: ?(?P<rest_unit>{centimeter}))?",
            f"(?P<number>{number})[ -]?(?P<unit>{'|'.join(self._units.values())})",
        )
        count = f"(?P<count>{number})(?:(?P<is_counted>(?={language.counter}))|{_WORD_END})"
        self.pattern = re.compile(rf"(?=\S){_WORD_START}(?:(?:{'|'.join(alternatives)}){_WORD_END}|{count})")

    def parse_figure(self, match: re.Match[str]) -> Figure:
        """Return the figure of a match of `pattern`. Raises ValueError if it is none, such as the article "una"."""
        if match["ordinal"]:
            patterns = map(re.compile, self._ordinals[:-1])  # Their lookarounds need the whole text.
            ranks = (rank for rank, pattern in enumerate(patterns, 1) if pattern.match(match.string, match.start()))
            return _create_ordinal(next(ranks, -1))
        if match["rank"]:
            return _create_ordinal(int(self._parse_number(match["rank"])))
        if match["extents"]:
            unit = self._get_unit_name(match["extents_unit"])
            if set(map(self._get_unit_name, re.findall(r"[^\W\dx\u0445]+", match["extents"]))) - {unit}:
                raise ValueError("The extents have different units.")
            values = [self._parse_number(digits, unit) for digits in re.findall(_DIGITS, match["extents"])]
            return Figure("extents", 0, f"{' x '.join(map(format_number, values))} {unit}")
        if match["percentage"]:
            return _create_figure(self._parse_number(match["percentage"]), "percent")
        if match["numerator"]:
            return _create_ratio(self._parse_number(match["numerator"]) / self._parse_number(match["denominator"]))
        if match["ratio"]:
            return _create_ratio(self._ratios[match["ratio"]])
        if match["dividend"]:
            value = int(match["whole"] or 0) + int(match["dividend"]) / int(match["divisor"])
            unit = match["fraction_unit"]
            return _create_figure(value, self._get_unit_name(unit)) if unit else _create_ratio(value)
        if match["halved_unit"]:
            value = self._parse_number(match["halved"] or "1") + 0.5
            return _create_figure(value, self._get_unit_name(match["halved_unit"]))
        if match["meters"]:
            return _create_figure(self._parse_number(match["meters"]) + self._parse_meter_decimals(match), "m")
        if match["number"]:
            unit = self._get_unit_name(match["unit"])
            return _create_figure(self._parse_number(match["number"], unit), unit)
        if match["count"]:
            value, is_spaced = self._parse_number(match["count"]), self._language.is_spaced
            if match["count"][0].isdigit() or match["is_counted"] is not None or (is_spaced and value > 1):
                return Figure("count", value, format_number(value))
        raise ValueError(f"{match[0]!r} is not a figure.")

    def _get_unit_name(self, text: str) -> str:
        if name := next((name for name, pattern in self._units.items() if re.fullmatch(pattern, text)), None):
            return name
        raise ValueError(f"{text!r} is not a unit.")

    def _parse_meter_decimals(self, match: re.Match[str]) -> float:
        """Return the meters that follow the unit: 0.8 for "1 m 80", and also for the Chinese "1 m 8"."""
        rest = match["rest"]
        if not match["rest_unit"] and not self._language.is_spaced and (digits := self._spell_digits(rest)):
            return float(f"0.{digits}")
        return self._parse_number(rest) / 100

    def _spell_digits(self, text: str) -> str:
        """Return `text` in digits if it is a sequence of single digits, and otherwise ""."""
        digits = re.sub(self._morpheme, lambda match: f"{self._numerals[match[0]]:g}", text)
        return digits if digits.isdigit() and len(digits) == len(text) else ""

    def _parse_number(self, text: str, unit: str = "") -> float:
        integer, *decimals = re.split(f" ?(?:{self._language.point}) ?", text)
        if decimals:
            digits = self._spell_digits(decimals[0]) or f"{self._parse_number(decimals[0]):g}"
            return self._parse_number(integer) + float(f"0.{digits}")
        if not text[0].isdigit():
            first_word, _, rest = text.partition(" ")
            if self._numerals.get(first_word) == 1 and re.match(self._morpheme, rest):  # the article of "un quince %"
                text = rest
            return self._add_numerals([self._numerals[word] for word in re.findall(self._morpheme, text)])
        has_thousands_separator = unit == "mm" and re.fullmatch(r"[1-9]\d?[., ]\d{3}", text)
        return float(re.sub(r"\D", "" if has_thousands_separator else ".", text))

    def _add_numerals(self, values: list[float]) -> float:
        multipliers = (100, 1000) if self._language.is_spaced else (10, 100, 1000)
        total = group = 0.0
        for value in values:
            if value in multipliers:
                total, group = total + (group or 1) * value, 0
            elif 1 <= value < 10 and group % 10:
                raise ValueError('Two digits in sequence are a range, as in "two or three".')
            else:
                group += value
        if not self._language.is_spaced and len(values) > 1 and values[-2] >= 100:
            group *= values[-2] / 10  # "One hundred two" is 120, because 102 has a zero between them.
        return total + group


_create_parser = cache(_FigureParser)


def _create_figure(value: float, unit: str) -> Figure:
    if unit == "times":
        if value == 1:
            raise ValueError('"Once" is not a factor.')
        return _create_ratio(value)
    if unit in ("percent", "tenths"):
        fraction = value / (100 if unit == "percent" else 10)
        return Figure("percent", fraction, f"{format_number(100 * fraction)}%")
    return Figure("angle" if unit == "degrees" else "length", value, f"{format_number(value)} {unit}")


def _create_ordinal(rank: int) -> Figure:
    if not rank:
        raise ValueError("An ordinal starts at 1.")
    return Figure("ordinal", rank, format_ordinal(rank))


def _create_ratio(value: float) -> Figure:
    return Figure("factor" if value > 1 else "fraction", value, f"{format_number(100 * value)}%")


def _parse_values(text: str) -> dict[str, float]:
    pairs = (entry.split("=") for entry in text.split())
    return {word.replace("_", " "): float(value) for word, value in pairs}


def _join_longest_first(values: dict[str, float]) -> str:
    return "|".join(sorted(values, key=len, reverse=True))
