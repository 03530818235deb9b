"""Insert, remove and reorder the lines of an OBJ file, and renumber the indices that refer to them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.files.line_records import LineRecords, get_line_ending

_RECORD_KEYWORDS = (b"v", b"vt", b"vn")
_FIRST_INDEX_COLUMNS = {b"l": 1, b"p": 1, b"curv": 3, b"surf": 5}  # For each geometry statement other than `f`.
_CORNER_PATTERN = re.compile(rb"(-?\d+)(?:/(-?\d+)?(?:/(-?\d+))?)?")

# Offsets from the sort key of an `f` line, which order the lines that are inserted around it.
_RECORD_OFFSET = -0.5
_SMOOTH_FACE_OFFSET = 0.1
_SMOOTHING_OFF_OFFSET = 0.2
_FLAT_FACE_OFFSET = 0.3
_SMOOTHING_ON_OFFSET = 0.4


class _IndexReference(NamedTuple):
    """An index in an `l`, `p`, `curv` or `surf` statement, which refers to record `record_index` of `keyword`."""

    line_index: int
    span: tuple[int, int]
    keyword: bytes
    record_index: int


class ObjLineEditor:
    """An editable copy of an OBJ file.

    Each line has a sort key: its index in the source, a fractional value between two indices, or NaN if it is removed.

    Attributes:
        lines: The source's lines, followed by the inserted ones, without line endings.
    """

    def __init__(self, text: LineRecords, lines: list[bytes]) -> None:
        self.lines = [line.rstrip(b"\r\n") for line in lines]
        self._text = text
        self._line_ending = get_line_ending(lines[0])
        self._source_keys = np.arange(len(lines), dtype=float)
        self._inserted_keys: list[FloatArray] = []
        self._record_numbers: dict[bytes, IntArray] = {}  # The output number, from 1, of each record by keyword.
        self._loose_vertex_lines = np.zeros(0, int)
        self._vertex_keys = np.zeros(0)  # Of the source's `v` lines, then of the inserted ones.
        self._references = self._find_non_face_references()

    def renumber_records(
        self,
        keyword: bytes,
        old_indices: IntArray,
        new_indices: IntArray,
        added_records: Sequence[bytes],
        corner_lines: IntArray,
    ) -> IntArray:
        """Remove the records that only removed faces used, and put the others above the first face that uses them.

        Args:
            keyword: `v`, `vt` or `vn`.
            old_indices: The record index of each corner of the source, or -1 for none.
            new_indices: The record index of each output corner, or -1 for none.
            added_records: New statements, whose indices follow those of the source's records.
            corner_lines: The source line at which the face of each output corner is written.

        Returns:
            The OBJ index of each output corner, from 1, or 0 for none.
        """
        record_lines = self._text.get_line_indices(keyword)
        record_count = len(record_lines)
        max_keys = np.full(record_count + len(added_records) + 1, np.inf)  # The last entry absorbs the index -1.
        np.minimum.at(max_keys, new_indices, corner_lines + _RECORD_OFFSET)
        old_max_keys = max_keys[:record_count]
        added_max_keys = max_keys[record_count:-1]
        loose_mask = ~np.isin(np.arange(record_count), old_indices)
        loose_mask[[reference.record_index for reference in self._references if reference.keyword == keyword]] = True
        # The reversed cumulative minimum preserves the order of the records.
        old_keys = np.minimum.accumulate(np.minimum(record_lines, old_max_keys)[::-1])[::-1]
        old_keys[np.isinf(old_max_keys) & ~loose_mask] = np.nan
        self._source_keys[record_lines] = old_keys
        preceding_indices = np.searchsorted(record_lines, added_max_keys) - 1
        added_keys = np.where(preceding_indices < 0, added_max_keys, record_lines[preceding_indices])
        self._insert_lines(added_records, added_keys)
        keys = np.r_[old_keys, added_keys]
        if keyword == b"v":
            self._loose_vertex_lines = record_lines[loose_mask]
            self._vertex_keys = keys

        numbers = np.zeros(len(max_keys), int)
        numbers[np.argsort(keys, kind="stable")] = np.arange(1, len(max_keys))
        self._record_numbers[keyword] = numbers
        return numbers[new_indices]

    def replace_vertex_comments(
        self, keyword: bytes, values: FloatArray, format_lines: Callable[[FloatArray], list[bytes]]
    ) -> None:
        """Replace the `keyword` comments with one block after the last vertex. Call it after renumbering the vertices.

        Args:
            keyword: The first word of the comments, in lower case.
            values: A row for each source vertex, then one for each added vertex.
            format_lines: Creates the comments from the rows of the remaining vertices, in file order.
        """
        order = np.argsort(self._record_numbers[b"v"][:-1])[: np.isfinite(self._vertex_keys).sum()]
        self._source_keys[self._text.get_line_indices(keyword)] = np.nan
        lines = format_lines(values[order])
        self._insert_lines(lines, np.full(len(lines), np.nanmax(self._vertex_keys)))

    def serialize_with_faces(
        self, statements: Sequence[bytes], anchor_lines: IntArray, intact_count: int, flat_mask: BoolArray
    ) -> bytes:
        """Replace all faces and serialize the file.

        Args:
            statements: The q output `f` statements.
            anchor_lines: (q,) source line of each statement.
            intact_count: How many leading statements replace their anchor lines. The others are inserted after theirs.
            flat_mask: (q,) whether each face is excluded from its anchor line's smoothing group.
        """
        self._source_keys[np.setdiff1d(self._text.get_line_indices(b"f"), anchor_lines[:intact_count])] = np.nan
        for line_index, statement in zip(anchor_lines[:intact_count].tolist(), statements, strict=False):
            old_statement = self.lines[line_index].partition(b"#")[0].rstrip()
            self.lines[line_index] = statement + self.lines[line_index][len(old_statement) :]
        face_keys = anchor_lines + np.where(flat_mask, _FLAT_FACE_OFFSET, _SMOOTH_FACE_OFFSET)
        self._insert_lines(statements[intact_count:], face_keys[intact_count:])
        self._suspend_smoothing(np.unique(anchor_lines[flat_mask]))
        self._renumber_references()
        self._remove_emptied_groups(anchor_lines)

        keys = np.concatenate([self._source_keys, *self._inserted_keys])
        order = np.argsort(keys, kind="stable")[: np.isfinite(keys).sum()]
        return b"".join([self.lines[line_index] + self._line_ending for line_index in order.tolist()])

    def _insert_lines(self, lines: Sequence[bytes], keys: FloatArray) -> None:
        self.lines += lines
        self._inserted_keys.append(keys)

    def _suspend_smoothing(self, anchor_lines: IntArray) -> None:
        """Disable the active smoothing group around the flat faces that follow each of `anchor_lines`."""
        groups = [b"off", *self._text.get_arguments(b"s")]
        smoothing_lines = self._text.get_line_indices(b"s")
        for line_index in anchor_lines:
            group = groups[np.searchsorted(smoothing_lines, line_index)]
            if group not in (b"off", b"0"):
                keys = np.add(line_index, [_SMOOTHING_OFF_OFFSET, _SMOOTHING_ON_OFFSET])
                self._insert_lines([b"s off", b"s " + group], keys)

    def _renumber_references(self) -> None:
        # Reverse order keeps the earlier spans of a line valid when the length of a number changes.
        for line_index, (start, end), keyword, record_index in reversed(self._references):
            numbers = self._record_numbers.get(keyword)
            number = record_index + 1 if numbers is None else numbers[record_index]
            line = self.lines[line_index]
            self.lines[line_index] = b"%s%d%s" % (line[:start], number, line[end:])

    def _remove_emptied_groups(self, anchor_lines: IntArray) -> None:
        """Remove each `o` and `g` statement that had faces and now has no geometry."""
        get_line_indices = self._text.get_line_indices
        non_face_lines = map(get_line_indices, _FIRST_INDEX_COLUMNS)
        geometry_lines = np.concatenate([anchor_lines, self._loose_vertex_lines, *non_face_lines])
        for group_lines in map(get_line_indices, (b"o", b"g")):
            # Groups are numbered from 1, and 0 is the part of the file above the first statement.
            old_groups = np.searchsorted(group_lines, get_line_indices(b"f"))
            emptied_groups = np.setdiff1d(old_groups, np.r_[0, np.searchsorted(group_lines, geometry_lines)])
            self._source_keys[group_lines[emptied_groups - 1]] = np.nan

    def _find_non_face_references(self) -> list[_IndexReference]:
        references = []
        lines_by_keyword = {keyword: self._text.get_line_indices(keyword) for keyword in _RECORD_KEYWORDS}
        for statement_keyword, first_column in _FIRST_INDEX_COLUMNS.items():
            for line_index in self._text.get_line_indices(statement_keyword).tolist():
                statement = self.lines[line_index].partition(b"#")[0]
                index_text = b"".join(statement.split(None, first_column)[first_column:])
                for corner in _CORNER_PATTERN.finditer(statement, len(statement) - len(index_text)):
                    for field, (keyword, record_lines) in enumerate(lines_by_keyword.items(), 1):
                        raw_index = int(corner[field] or 0)
                        record_index = raw_index + (int(record_lines.searchsorted(line_index)) if raw_index < 0 else -1)
                        if 0 <= record_index < len(record_lines):
                            references.append(_IndexReference(line_index, corner.span(field), keyword, record_index))
        return references
