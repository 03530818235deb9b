"""Reads tables of described pairs, in the studio layout and in those of ShapeTalk and ShapeGlot.

The last two follow the public descriptions of the formats, and are not tested on the real files.
"""

import csv
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ladis_core.batch.shifted_cells import check_row_alignment
from ladis_core.errors import LadisError
from ladis_core.files.csv_table import read_table
from ladis_core.language.parts.prompt_parser import MAX_PROMPT_LENGTH

_SHAPENET_CHAIR_SYNSET = "03001627"
_STUDIO_COLUMNS = ("source", "target", "utterance")
_SHAPETALK_COLUMNS = ("source_uid", "target_uid", "utterance_spelled", "workerid", "listening_split")
_SHAPEGLOT_MODEL_COLUMNS = ("chair_a", "chair_b", "chair_c")
_SHAPEGLOT_COLUMNS = (*_SHAPEGLOT_MODEL_COLUMNS, "target_chair", "text", "game_id", "trial_num", "correct")
_SHAPEGLOT_HOLDOUT_PERIOD = 10  # ShapeGlot has no split, so one target in this many is held out.


class AnnotatedPair(NamedTuple):
    """Two mesh files, and an utterance that describes how the target differs from the source."""

    source: Path
    target: Path
    utterance: str
    annotator: str = ""  # One annotator's utterances about one pair are assumed to be independent.
    is_held_out: bool = False


class PairTable(NamedTuple):
    """The rows of a table. A studio's target is an edit of its source; otherwise they are unrelated, at unit size."""

    rows: list[AnnotatedPair]
    is_studio: bool


def read_pair_table(path: Path, layout: str, mesh_directory: Path | None = None) -> PairTable:
    """Read and validate a table of described pairs.

    Args:
        path: The CSV file.
        layout: "studio", "shapetalk" or "shapeglot".
        mesh_directory: The root of the mesh paths. The default is the directory of `path`.
    """
    readers = {"studio": _read_studio_pairs, "shapetalk": _read_shapetalk_pairs, "shapeglot": _read_shapeglot_pairs}
    rows = list(readers[layout](path, mesh_directory or path.parent))
    if not rows:
        raise LadisError(f"{path} describes no pair of chairs.")
    return PairTable(rows, is_studio=layout == "studio")


def _read_studio_pairs(path: Path, mesh_directory: Path) -> Iterator[AnnotatedPair]:
    columns, table_rows = read_table(path, _STUDIO_COLUMNS)
    _validate_columns(path, columns, _STUDIO_COLUMNS)
    for table_row in table_rows:
        row_number, cells, _ = table_row
        location = f"Row {row_number:,} of {path}"
        if any(cells[len(columns) :]):
            raise LadisError(f"{location} has more cells than the header. Put quotes round an utterance with a comma.")
        try:
            check_row_alignment(columns, table_row)
        except LadisError as error:
            raise LadisError(f"{location}: {error}") from error
        yield _parse_studio_row(dict(zip(columns, cells, strict=False)), mesh_directory, location)


def _parse_studio_row(row: dict[str, str], mesh_directory: Path, location: str) -> AnnotatedPair:
    if empty_columns := [name for name in _STUDIO_COLUMNS if not row.get(name)]:
        raise LadisError(f"{location} has no {empty_columns[0]}.")
    utterance = row["utterance"]
    if len(utterance) > MAX_PROMPT_LENGTH:
        raise LadisError(f"{location} has an utterance of {len(utterance):,} characters (limit {MAX_PROMPT_LENGTH}).")
    source, target = (mesh_directory / row[column].replace("\\", "/") for column in ("source", "target"))
    if missing_paths := [mesh_path for mesh_path in (source, target) if not mesh_path.is_file()]:
        raise LadisError(f"{location} names {missing_paths[0]}, which does not exist.")
    if source.samefile(target):
        raise LadisError(f"{location} has the same file for its source and its target.")
    return AnnotatedPair(source, target, utterance, row.get("labeller", ""), row.get("split", "").lower() == "test")


def _read_shapetalk_pairs(path: Path, mesh_directory: Path) -> Iterator[AnnotatedPair]:
    """Read the pairs of ShapeNet chairs from the preprocessed table, which has one row for each utterance."""
    for row in _iterate_records(path, _SHAPETALK_COLUMNS):
        source_class, _, source_id = row["source_uid"].rpartition("/")
        target_class, _, target_id = row["target_uid"].rpartition("/")
        split = row["listening_split"]
        if source_class == target_class == "chair/ShapeNet" and split in ("train", "test"):
            source, target = (_get_shapenet_path(mesh_directory, model_id) for model_id in (source_id, target_id))
            yield AnnotatedPair(source, target, row["utterance_spelled"], row["workerid"], split == "test")


def _read_shapeglot_pairs(path: Path, mesh_directory: Path) -> Iterator[AnnotatedPair]:
    """Read two pairs from each trial whose listener was correct, as in section 4.2.2 of the paper."""
    trials = defaultdict(list)
    for row in _iterate_records(path, _SHAPEGLOT_COLUMNS):
        if row["correct"].lower() in ("true", "1"):
            trials[row["game_id"], row["trial_num"]].append(row)
    for (game_id, _), messages in trials.items():
        model_names = [messages[0][column] for column in _SHAPEGLOT_MODEL_COLUMNS]
        # The target is given by name or by index.
        model_indices = dict(zip(model_names, range(3), strict=True)) | {"0": 0, "1": 1, "2": 2}
        target_name = messages[0]["target_chair"]
        if target_name not in model_indices:
            raise LadisError(f"In {path}, the target of game {game_id}, {target_name!r}, is none of its three chairs.")
        mesh_paths = [_get_shapenet_path(mesh_directory, name.rpartition("_")[2]) for name in model_names]
        target = mesh_paths.pop(model_indices[target_name])
        utterance = " ".join(message["text"] for message in messages)
        is_held_out = zlib.crc32(target.parts[-3].encode()) % _SHAPEGLOT_HOLDOUT_PERIOD == 0
        yield from (AnnotatedPair(source, target, utterance, game_id, is_held_out) for source in mesh_paths)


def _get_shapenet_path(mesh_directory: Path, model_id: str) -> Path:
    return mesh_directory / _SHAPENET_CHAIR_SYNSET / model_id / "models/model_normalized.obj"


def _iterate_records(path: Path, required_columns: Sequence[str]) -> Iterator[dict[str, str]]:
    """Stream the rows of a table that is too large to load at once."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            _validate_columns(path, reader.fieldnames or (), required_columns)
            yield from reader
    except (OSError, UnicodeError, csv.Error) as error:
        raise LadisError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _validate_columns(path: Path, columns: Sequence[str], required_columns: Sequence[str]) -> None:
    if missing_columns := [name for name in required_columns if name not in columns]:
        raise LadisError(f'{path} has no "{missing_columns[0]}" column. It needs {", ".join(required_columns)}.')
