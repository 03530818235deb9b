"""Read the jobs of a batch from a table or a directory."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from ladis_core.batch.option_parsing import OPTION_COLUMNS, parse_option_cell
from ladis_core.batch.output_names import OutputNameAllocator
from ladis_core.batch.shifted_cells import check_row_alignment, find_possible_clause
from ladis_core.errors import LadisError
from ladis_core.files.csv_table import CsvRow, read_table
from ladis_core.files.formats import MESH_SUFFIXES
from ladis_core.files.path_lookup import find_file
from ladis_core.option_table import CATEGORY, SCALE_OPTIONS

TABLE_FORMAT_VERSION = "1"  # of the table and the report
MIN_TYPO_SIMILARITY = 0.8  # between an unknown column name and a known one, by difflib's ratio
_COLUMNS = ("file", "prompt", "out", "ladis_format", *OPTION_COLUMNS)


@dataclass(frozen=True)
class BatchJob:
    """One edit of one file."""

    row_number: int
    file: str  # as written in the table
    path: Path
    prompt: str
    options: Mapping[str, Any] = field(default_factory=dict)  # keyword arguments of `Editor.edit`
    output_name: str = ""  # a file name in the output directory
    error_message: str = ""  # non-empty if the row is invalid
    possible_clause: str = ""  # the next cell, if an unquoted delimiter may have split it from the prompt


def read_jobs(
    source_path: Path,
    default_prompts: Sequence[str],
    output_directory: Path,
    default_options: Mapping[str, Any],
    output_format: str | None,
    warn: Callable[[str], None],
) -> list[BatchJob]:
    """Create the jobs of a batch, each with a distinct output name. An invalid row gives a job with an error message.

    Args:
        source_path: A CSV or .xlsx table, or a directory that is searched recursively for meshes.
        default_prompts: Applied to each file of a directory, and to each row that has no prompt.
        output_directory: Excluded from the search of a directory.
        default_options: The options for which a row has no value.
        output_format: The suffix of the outputs without its dot, or None to keep each input's.
        warn: Called with a message for each ignored column.

    Raises:
        LadisError: If the header is invalid, or there are no jobs.
    """
    if source_path.is_dir():
        unnamed_jobs = list(_read_directory_jobs(source_path, default_prompts, output_directory))
    else:
        unnamed_jobs = list(_read_table_jobs(source_path, default_prompts, warn))
    if not unnamed_jobs:
        raise LadisError(f"{source_path} holds no {'mesh files' if source_path.is_dir() else 'rows below its header'}.")

    allocator = OutputNameAllocator(job.output_name for job in unnamed_jobs)
    jobs = []
    for job in unnamed_jobs:
        job = replace(job, options=_merge_options(default_options, job.options))
        suffix = f".{output_format}" if output_format else job.path.suffix.lower()
        try:
            if job.output_name:
                output_name = allocator.reserve_name(job.output_name, suffix)
            else:
                output_name = allocator.generate_name(job.file, job.prompt, suffix)
            jobs.append(replace(job, output_name=output_name))
        except LadisError as error:
            jobs.append(replace(job, output_name="", error_message=job.error_message or str(error)))
    return jobs


def _merge_options(default_options: Mapping[str, Any], row_options: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `row_options` over `default_options`. A row with one of SCALE_OPTIONS overrides the defaults of all."""
    scale_names = {option.name for option in SCALE_OPTIONS}
    overridden_names = scale_names if scale_names & row_options.keys() else set()
    return {**{name: value for name, value in default_options.items() if name not in overridden_names}, **row_options}


def _read_directory_jobs(directory: Path, prompts: Sequence[str], output_directory: Path) -> Iterator[BatchJob]:
    if not prompts:
        raise LadisError('A directory needs a prompt for its files: --prompt "thinner legs".')
    directory = directory.resolve()
    output_directory = output_directory.resolve()
    if output_directory == directory:
        raise LadisError(f"--out must be a directory other than the input directory, {directory}.")
    mesh_paths = (
        path.relative_to(directory)
        for path in directory.rglob("*")
        if path.suffix.lower() in MESH_SUFFIXES and path.is_file()
        if not (output_directory.is_relative_to(directory) and path.is_relative_to(output_directory))
    )
    visible_paths = sorted(path for path in mesh_paths if not any(part.startswith(".") for part in path.parts))
    for row_number, (path, prompt) in enumerate(product(visible_paths, prompts), 1):
        yield BatchJob(row_number, path.as_posix(), directory / path, prompt)


def _read_table_jobs(path: Path, default_prompts: Sequence[str], warn: Callable[[str], None]) -> Iterator[BatchJob]:
    columns, rows = read_table(path)
    _validate_columns(path, columns, warn)
    if "prompt" not in columns and not default_prompts:
        raise LadisError(f'{path} has no "prompt" column. Add one, or give --prompt.')
    foreign_categories: set[str] = set()
    for row in rows:
        cells = dict(zip_longest(columns, row.cells[: len(columns)], fillvalue=""))
        if _is_foreign_category(text := cells.get(CATEGORY.name, "")):
            del cells[CATEGORY.name]
            if text not in foreign_categories:
                foreign_categories.add(text)
                warn(f'The category "{text}" is none of {", ".join(CATEGORY.choices)}, so it is detected instead.')
        file = cells["file"].strip('"')  # Windows copies a path with its quotation marks.
        job = BatchJob(row.number, file, _resolve_input(path.parent, file), "", output_name=cells.get("out", ""))
        try:
            _validate_row(columns, row, cells)
            job = replace(job, options=_parse_options(cells))
            check_row_alignment(columns, row)
            job = replace(job, possible_clause=find_possible_clause(columns, row))
        except LadisError as error:
            job = replace(job, error_message=str(error))
        prompts = [_normalize_whitespace(cells["prompt"])] if cells.get("prompt") else default_prompts or [""]
        for prompt in prompts:
            error_message = job.error_message or ("" if prompt else "The row has no prompt.")
            yield replace(job, prompt=prompt, error_message=error_message)


def _resolve_input(directory: Path, file: str) -> Path:
    """Return the path of the cell `file`, which may have been typed on another system, or start with "~/"."""
    name = os.path.expanduser(file.replace("\\", "/"))  # noqa: PTH111  # Path.expanduser raises for "~chair.glb".
    return find_file(directory, name) or directory / name


def _normalize_whitespace(prompt: str) -> str:
    """Collapse the spaces of each line. Line breaks remain, because they separate clauses."""
    return "\n".join(" ".join(line.split()) for line in prompt.splitlines() if line.strip())


def _validate_columns(path: Path, columns: Sequence[str], warn: Callable[[str], None]) -> None:
    """Raise LadisError for a repeated or misspelled column, and call `warn` for any other unknown one."""
    for column in filter(None, columns):
        if column in _COLUMNS:
            if columns.count(column) > 1:
                raise LadisError(f'{path} has two "{column}" columns.')
        elif matches := get_close_matches(column, set(_COLUMNS) - {*columns, CATEGORY.name}, 1, MIN_TYPO_SIMILARITY):
            raise LadisError(f'{path} has a column "{column}". Call it "{matches[0]}", or something less like that.')
        else:
            warn(f'The "{column}" column is not an option, and is ignored.')


def _is_foreign_category(text: str) -> bool:
    """Return whether `text` is a studio's own label, such as "dining": a table may predate the category option."""
    return bool(text) and not get_close_matches(text.lower(), CATEGORY.choices, 1, MIN_TYPO_SIMILARITY)


def _validate_row(columns: Sequence[str], row: CsvRow, cells: Mapping[str, str]) -> None:
    if any(row.cells[len(columns) :]):
        raise LadisError("The row has more cells than the header. Put a prompt that has a comma in quotation marks.")
    if (version := cells.get("ladis_format") or TABLE_FORMAT_VERSION) != TABLE_FORMAT_VERSION:
        raise LadisError(f"The row is in format {version}, and this release reads format {TABLE_FORMAT_VERSION}.")
    if not cells["file"]:
        raise LadisError("The row names no file.")


def _parse_options(cells: Mapping[str, str]) -> dict[str, Any]:
    return {name: parse_option_cell(name, text) for name, text in cells.items() if name in OPTION_COLUMNS and text}
