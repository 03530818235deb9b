"""Line-based text formats. Lines remain bytes, which preserves their encoding, comments and line endings."""

import codecs
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ladis_core.errors import LadisError

# Microsoft's C runtimes print NaN and infinity as -nan(ind), 1.#QNAN0, -1.#IND00 and 1.#INF00.
_MSVC_NON_FINITE_PATTERN = re.compile(rb"(?i)nan\(\w*\)|1\.#(?:IND|INF|[QS]NAN|[IJQRS]\b)\w*(?:[-+]\d+)?")
# Its parameters are the number of words to skip, and the number of values to match minus one.
_VALUES_PATTERN_TEMPLATE = rb"(\s*(?:\S+\s+){%d})[^\s#]+(?:\s+[^\s#]+){%d}"
_SIGNIFICANT_DIGITS = 8
_MAX_QUOTED_BYTES = 60


def strip_bom(data: bytes) -> bytes:
    """Remove a UTF-8 byte order mark from `data`, and raise a LadisError for a UTF-16 one."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LadisError("it is UTF-16 text, so save it again as UTF-8")
    return data.removeprefix(codecs.BOM_UTF8)


def get_line_ending(line: bytes) -> bytes:
    """Return the trailing carriage returns and line feeds of `line`."""
    return line[len(line.rstrip(b"\r\n")) :]


def choose_number_format(values: np.ndarray) -> bytes:
    """Return a fixed-point format with eight significant digits relative to the extent of (n, k) `values`."""
    extent = np.ptp(values, axis=0).max() or 1.0
    return b"%%.%df" % max(1, _SIGNIFICANT_DIGITS - np.floor(np.log10(extent)))


class LineRecords:
    """The lines of an OBJ, MTL or ASCII STL file, indexed by their first word in lower case.

    Attributes:
        lines: Every line, with its line ending.
    """

    def __init__(self, data: bytes) -> None:
        self.lines = strip_bom(data).splitlines(keepends=True)
        self._may_have_msvc_numbers = b".#" in data or b"(" in data
        self._indices_by_keyword: dict[bytes, array[int]] = defaultdict(lambda: array("q"))
        for line_index, line in enumerate(self.lines):
            if words := line.split(None, 1):
                self._indices_by_keyword[words[0].lower()].append(line_index)

    def count_lines(self, keyword: bytes) -> int:
        """Return the number of lines that start with `keyword`."""
        return len(self._indices_by_keyword.get(keyword, ()))

    def get_line_indices(self, keyword: bytes) -> np.ndarray:
        """Return the ascending indices of the lines that start with `keyword`."""
        return np.array(self._indices_by_keyword.get(keyword, ()), dtype=np.int64)

    def get_lines(self, keyword: bytes) -> list[bytes]:
        """Return the lines that start with `keyword`."""
        return [self.lines[line_index] for line_index in self._indices_by_keyword.get(keyword, ())]

    def get_arguments(self, keyword: bytes) -> list[bytes]:
        """Return the text that follows `keyword` on each of its lines."""
        return [line.strip()[len(keyword) :].strip() for line in self.get_lines(keyword)]

    def parse_numbers(self, keyword: bytes, columns: Sequence[int]) -> np.ndarray:
        """Parse `columns` of the lines that start with `keyword`, which is column 0.

        Returns:
            (line_count, len(columns)) floats. The optional v of a `vt` line defaults to 0.

        Raises:
            LadisError: A value is missing or is not a number.
        """
        if not (lines := self.get_lines(keyword)):
            return np.empty((0, len(columns)))
        if self._may_have_msvc_numbers:
            lines = [
                _MSVC_NON_FINITE_PATTERN.sub(b"nan", line) if b".#" in line or b"(" in line else line for line in lines
            ]
        if keyword == b"vt":
            lines = [pad_texture_coordinate(line) for line in lines]
        try:
            return np.loadtxt(lines, usecols=columns, ndmin=2, encoding="latin1")
        except ValueError as error:
            # NumPy numbers rows from 0 for an invalid value, and from 1 for a missing one.
            row_index = int(re.findall(r"at row (\d+)", str(error))[-1]) - ("invalid column" in str(error))
            line_index = self.get_line_indices(keyword)[row_index]
            raise self.create_line_error(line_index, f"needs {len(columns)} numbers") from error

    def create_line_error(self, line_index: int, reason: str) -> LadisError:
        """Create an error that quotes the line at `line_index`, followed by `reason`."""
        excerpt = self.lines[line_index].strip()[:_MAX_QUOTED_BYTES].decode(errors="replace")
        return LadisError(f"line {line_index + 1:,}, {excerpt!r}, {reason}")


def pad_texture_coordinate(line: bytes) -> bytes:
    """Return the `vt` `line` with an explicit v of 0 if it has only u."""
    statement = line.partition(b"#")[0].rstrip()
    return statement + b" 0" + line[len(statement) :] if len(statement.split(None, 2)) == 2 else line


def format_records(keyword: bytes, values: np.ndarray) -> list[bytes]:
    """Format a `keyword` statement, without a line ending, for each row of (n, k) `values`."""
    return [b"%s %s" % (keyword, numbers) for numbers in _format_rows(values)]


def replace_numbers(
    lines: list[bytes], line_indices: np.ndarray, old_values: np.ndarray, new_values: np.ndarray, column: int = 1
) -> None:
    """Rewrite in place the numbers of the lines whose values changed. All other bytes are preserved.

    Args:
        lines: The lines to modify.
        line_indices: (n,) index into `lines` of each row of values.
        old_values: (n, k) values that the lines contain.
        new_values: (n, k) replacements. Rows that are not finite are skipped.
        column: The index of the word at which the k numbers start.
    """
    changed_indices = np.flatnonzero((old_values != new_values).any(axis=1) & np.isfinite(new_values).all(axis=1))
    pattern = re.compile(_VALUES_PATTERN_TEMPLATE % (column, new_values.shape[1] - 1))
    replacements = _format_rows(new_values[changed_indices])
    for line_index, numbers in zip(line_indices[changed_indices].tolist(), replacements, strict=True):
        line = lines[line_index]
        if match := pattern.match(line):
            lines[line_index] = match[1] + numbers + line[match.end() :]


def _format_rows(values: np.ndarray) -> list[bytes]:
    if not len(values):
        return []
    template = b" ".join([choose_number_format(np.nan_to_num(values))] * values.shape[1])
    return [template % row for row in zip(*values.T.tolist(), strict=True)]
