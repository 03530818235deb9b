"""Finds the figures of a clause, and reduces compound lengths, ranges and increments to a single figure."""

import math
import re
from functools import lru_cache

from ladis_core.errors import LadisError
from ladis_core.language.quantities.numerals import (
    LENGTH_UNIT_PATTERN,
    METERS_BY_UNIT_PATTERN,
    NUMBER_PATTERN,
    normalize_numerals,
)
from ladis_core.language.rules.grammar import Grammar

MAX_RANGE_RATIO = 5  # "by 1 to 5 cm" is a range, and "by 5 to 51 cm" is an increment and a target.
MIN_TARGET_RATIO = 2.5  # "by 5 cm to 10 cm" could be either.
_INCREMENT_RELATIVE_TOLERANCE = 0.05  # for "from 45 cm by 5 cm to 50 cm"
_CACHED_TEXT_COUNT = 64  # Each kind of note asks for the same clause.

LENGTH_PATTERN = rf"{NUMBER_PATTERN}[ -]?({LENGTH_UNIT_PATTERN})"
COMPARATIVE_PATTERN = r" (?!(?:diameter|over|under|per|after)\b)(?:[a-z]+er|more|less|too)\b"
_NUMBER = r"\d*\.?\d+"
_UNIT = rf"[ -]?(?:{LENGTH_UNIT_PATTERN}|°|deg\w*|%)"
_FIGURE = rf"{_NUMBER}(?:{_UNIT})?"
_SCALING = rf"(\b(?:scale|multiply)\b.* (?:by|to) {NUMBER_PATTERN})$"
_START_VALUE = rf"\bfrom {NUMBER_PATTERN}(?:{_UNIT})? (?:up |down )?(?=(?:to|by) \d)"
_RANGE = rf"(?:between )?{NUMBER_PATTERN}({_UNIT})?(?: ?- ?| to | or | and )({_NUMBER})({_UNIT})"
_INCREMENT_AND_TARGET = re.compile(
    rf"(?P<by>\bby (?:about )?)?(?<![\d.])(?<!from )(?P<increment>{_FIGURE})(?P<comparative> \w+er)?,?"
    rf" (?:up |down )?to (?:about )?(?P<target>{_NUMBER}{_UNIT})(?!{COMPARATIVE_PATTERN})"
)


@lru_cache(_CACHED_TEXT_COUNT)
def simplify_figures(text: str) -> str:
    """Return `text` with one figure in digits for each of "from 45 to 50 cm", "45-50 cm" and "2 ft 6 in"."""
    text = re.sub(_START_VALUE, "", _normalize_figures(text))
    text = _INCREMENT_AND_TARGET.sub(_replace_with_target, text)
    return re.sub(_RANGE, _average_range, text)


def find_increment_figure(text: str) -> str | None:
    """Return the increment that `simplify_figures` discards, with its unit: "5 cm" for "by 5 to 60 cm"."""
    match = _INCREMENT_AND_TARGET.search(_normalize_figures(text))
    if not match or _is_range(match):
        return None
    return match["increment"] if re.search(_UNIT, match["increment"]) else match["increment"] + _get_target_unit(match)


def convert_to_meters(length: re.Match[str]) -> float:
    """Return the value in meters of `length`, a match of `LENGTH_PATTERN`."""
    number, unit = length.groups()
    factor = next(meters for pattern, meters in METERS_BY_UNIT_PATTERN.items() if re.fullmatch(pattern, unit))
    return float(number) * factor


def check_unambiguous_figures(grammar: Grammar, text: str, sign: int) -> None:
    """Raise LadisError if the figures of the clause `text`, whose words have direction `sign`, are ambiguous."""
    if ambiguous := re.search(r"(?<![\d.,])[1-9]\d?\.\d00(?= ?(?:mm|milli))", text):
        raise LadisError(f'"{text}" has "{ambiguous[0]}", whose point may separate thousands. Write it without one.')
    normalized_text = _normalize_figures(text)
    if re.search(rf"\d(?:{_UNIT})? ?[x*] ?\d", normalized_text):
        example = grammar.examples["two_targets"]
        raise LadisError(f'"{text}" gives several dimensions at once. Name each, as in "{example}".')
    if interval := re.search(rf"\bfrom ({_FIGURE}) (?:up |down )?to {_NUMBER}({_UNIT})", normalized_text):
        end_value = _convert_figure(interval[0].rpartition("to ")[2])
        if (end_value - _convert_figure(interval[1], interval[2])) * sign < 0:
            raise LadisError(f'"{text}" has figures that go the other way from its words. Give only the target.')
    match = _INCREMENT_AND_TARGET.search(normalized_text)
    if not match or _is_range(match) or "%" in match["increment"]:
        return
    increment, target = _convert_increment_and_target(match)
    if start := re.search(rf"\bfrom ({_FIGURE}) (?:up |down )?$", normalized_text[: match.start()]):
        difference = target - _convert_figure(start[1], _get_target_unit(match))
        if not math.isclose(abs(difference), increment, rel_tol=_INCREMENT_RELATIVE_TOLERANCE) or difference * sign < 0:
            raise LadisError(f'"{text}" has figures that do not add up. Give either the change or the target.')
    elif target <= MIN_TARGET_RATIO * increment:
        raise LadisError(f'"{text}" could mean a range, or a change and a target. Give one figure.')


def _normalize_figures(text: str) -> str:
    """Return `text` with numbers in digits, and one figure for each compound length: "2'-6", "1 m 20"."""
    text = re.sub(_SCALING, r"\1 times", normalize_numerals(text.replace("\u2013", "-")))
    text = re.sub(r"(?<=\d)(ft|m|cm)(?=\d+(?:\.\d+)? ?[a-z\"])(?!\d+ [a-z]{3})", r"\1 ", text)
    no_unit = rf"(?![\d./]|[ -]?{LENGTH_UNIT_PATTERN})"
    text = re.sub(rf"(\d ?(?:'|ft|foot|feet))[ -]?(\d\d?(?:\.\d+)?){no_unit}", r'\1 \2"', text)
    text = re.sub(r"(\d ?(?:'|ft))-(?=[\d.]+ ?(?:\"|''|in))", r"\1 ", text)
    text = re.sub(rf"(\d ?(?:m|met(?:er|re)s?)) ?(\d\d){no_unit}", r"\1 \2 cm", text)
    return re.sub(f"{LENGTH_PATTERN} ?{LENGTH_PATTERN}", _sum_lengths, text)


def _sum_lengths(match: re.Match[str]) -> str:
    return f"{sum(map(convert_to_meters, re.finditer(LENGTH_PATTERN, match[0]))):f} m"


def _convert_figure(figure: str, default_unit: str = "") -> float:
    """Return the value of `figure`, in meters if it is a length. `default_unit` applies if it has no unit."""
    if not re.search(_UNIT, figure):
        figure += default_unit
    length = re.fullmatch(LENGTH_PATTERN, figure)
    return convert_to_meters(length) if length else float(re.findall(NUMBER_PATTERN, figure)[0])


def _get_target_unit(match: re.Match[str]) -> str:
    return match["target"].lstrip("0123456789.")


def _convert_increment_and_target(match: re.Match[str]) -> tuple[float, float]:
    unit = _get_target_unit(match)
    return _convert_figure(match["increment"], unit), _convert_figure(match["target"], unit)


def _is_range(match: re.Match[str]) -> bool:
    """Return whether a match of `_INCREMENT_AND_TARGET` is a range of increments: "by 5 to 10 cm"."""
    if "%" in match["increment"]:
        return "%" in match["target"]
    if match["comparative"] or (match["by"] and re.search(_UNIT, match["increment"])):
        return False
    increment, target = _convert_increment_and_target(match)
    return target <= MAX_RANGE_RATIO * increment


def _replace_with_target(match: re.Match[str]) -> str:
    return match[0] if _is_range(match) else f"{match['comparative'] or ''} to {match['target']}".lstrip()


def _average_range(match: re.Match[str]) -> str:
    """Return the midpoint of a match of `_RANGE`, whose ends may be in different units of length: "8 mm to 1 cm"."""
    low, low_unit, high, unit = match.groups(default="")
    if low_unit and bool(re.search(LENGTH_UNIT_PATTERN, low_unit)) != bool(re.search(LENGTH_UNIT_PATTERN, unit)):
        return match[0]
    low_value = _convert_figure(low + low_unit, unit) / _convert_figure(f"1{unit}")
    return f"{(low_value + float(high)) / 2:f}{unit}"
