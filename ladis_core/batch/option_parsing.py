"""Parse the cells of a table's option columns, as spreadsheets write them. The engine validates limits and choices."""

import re
import unicodedata
from collections.abc import Callable

from ladis_core.errors import LadisError
from ladis_core.option_table import EDIT_OPTIONS, OptionType

OPTION_COLUMNS = {option.name: option for option in EDIT_OPTIONS}

# Spreadsheets write TRUE and FALSE in the user's language.
_TRUE_WORDS = {"true", "yes", "y", "1", "x", "on", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
_FALSE_WORDS = {"false", "no", "n", "0", "off", "falsch", "faux", "falso", "onwaar"}


def parse_option_cell(column: str, text: str) -> object:
    """Convert `text` to a value of the option `column`. Raises LadisError if it is not of the option's type."""
    option_type = OPTION_COLUMNS[column].type
    if option_type == "names":  # Object names are compared exactly, so they are not normalized.
        return [name.strip() for name in text.split("|")]
    parse_text, description = _PARSERS_BY_TYPE[option_type]
    try:
        return parse_text(unicodedata.normalize("NFKC", text))
    except (ValueError, OverflowError) as error:
        raise LadisError(f"The {column} column holds {text!r}, and needs {description}.") from error


def _parse_float(text: str) -> float:
    """Parse a number or a percentage. Float options are small, so a comma is always a decimal separator."""
    return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)


def _parse_int(text: str) -> int:
    return int(re.sub(r"[.,]0{1,2}$", "", text))


def _parse_bool(text: str) -> bool:
    if text.lower() not in _TRUE_WORDS | _FALSE_WORDS:
        raise ValueError(text)
    return text.lower() in _TRUE_WORDS


def _parse_axis(text: str) -> str:
    """Parse a signed axis. A spreadsheet reads -Y as a formula, so it may arrive as =-Y or, escaped, as '-Y."""
    if not (match := re.fullmatch("['=]?([-+\N{MINUS SIGN}\N{EN DASH}]?) ?([XYZ])", text.upper())):
        raise ValueError(text)
    sign, axis = match.groups()
    return ("+" if sign in ("", "+") else "-") + axis


_PARSERS_BY_TYPE: dict[OptionType, tuple[Callable[[str], object], str]] = {
    "float": (_parse_float, "a number"),
    "int": (_parse_int, "a whole number"),
    "bool": (_parse_bool, "yes or no"),
    "axis": (_parse_axis, "an axis such as Z or -Y (in a spreadsheet, type '-Y)"),
    "choice": (str.lower, "text"),
    "text": (str, "text"),
}
