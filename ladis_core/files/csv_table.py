"""Read CSV and .xlsx tables whose encoding, delimiter and header row are not known in advance."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from ladis_core.errors import LadisError
from ladis_core.files.size_limits import check_limit
from ladis_core.files.workbook import WORKBOOK_SUFFIXES, read_sheets

_DELIMITERS = ",;\t|"
_MAX_HEADER_ROW_NUMBER = 49


class CsvRow(NamedTuple):
    """One data row of a table.

    Attributes:
        number: The row number that a spreadsheet displays, from 1.
        cells: The values, without surrounding whitespace.
        text: The raw text, with its delimiters and quotation marks. It is empty in a workbook, whose cells
            cannot be split by accident.
    """

    number: int
    cells: list[str]
    text: str


# The cells in which to search for a header, and the rows to return if there is one.
_CandidateTable = tuple[Iterable[list[str]], Iterable[CsvRow]]


def read_table(path: Path, required_columns: Sequence[str] = ("file", "prompt")) -> tuple[list[str], list[CsvRow]]:
    """Read a table whose header is the first row that contains the first of `required_columns`.

    In a workbook, it is on the first visible sheet that has such a row.

    Returns:
        The column names in snake case, and the rows below the header that are neither blank nor comments.

    Raises:
        LadisError: The file is unreadable, too large, malformed or has no such header.
    """
    try:
        check_limit(path.stat().st_size, "bytes of table")
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        for first_rows, all_rows in _list_sheets(path) if is_workbook else _list_csv_dialects(path):
            for header_number, header in enumerate(islice(first_rows, _MAX_HEADER_ROW_NUMBER), 1):
                columns = [_normalize_column_name(cell) for cell in header]
                if required_columns[0] in columns:
                    return columns, [row for row in all_rows if row.number > header_number and _has_data(row)]
        raise LadisError(
            f'it has no header with a "{required_columns[0]}" column. '
            f'Start it with "{",".join(required_columns)}", and save it as CSV or .xlsx'
        )
    except (OSError, LadisError, csv.Error) as error:
        raise LadisError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _list_sheets(path: Path) -> Iterator[_CandidateTable]:
    for rows in read_sheets(path):
        yield rows, [CsvRow(number, [cell.strip() for cell in row], "") for number, row in enumerate(rows, 1)]


def _list_csv_dialects(path: Path) -> Iterator[_CandidateTable]:
    # UTF-8 is tried first, because statistical detection classifies short UTF-8 files as Windows-1252.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise LadisError("it is not text. Save it as CSV or .xlsx")
    for delimiter in _DELIMITERS:
        reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        yield reader, _parse_rows(text, delimiter)


def _has_data(row: CsvRow) -> bool:
    return any(row.cells) and not re.match(r"#(\s|$)", row.cells[0])


def _parse_rows(text: str, delimiter: str) -> Iterator[CsvRow]:
    text = re.sub(rf'" +(?=[{delimiter}\r\n]|\Z)', '"', text)  # `strict` rejects spaces after a closing quote.
    lines = list(StringIO(text, newline=""))
    # Without `strict`, an unmatched quotation mark would merge all later rows into one cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row_number = first_line_index = 0
    try:
        for row_number, row in enumerate(reader, 1):
            cells = [cell.strip() for cell in row]
            yield CsvRow(row_number, cells, "".join(lines[first_line_index : reader.line_num]))
            first_line_index = reader.line_num
    except csv.Error as error:
        raise LadisError(f"row {row_number + 1:,} has a misplaced quotation mark ({error})") from error


def _normalize_column_name(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))
