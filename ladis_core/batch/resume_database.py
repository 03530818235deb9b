"""The record of what batches wrote in an output directory, used to resume and to avoid replacing other files."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ladis_core.errors import LadisError
from ladis_core.files import OutputFile

DATABASE_FILE_NAME = ".ladis-batch.sqlite"
# Item n upgrades a database from format n. A new database has format 0.
_MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS written (name, digest, PRIMARY KEY (name, digest));
    CREATE TABLE IF NOT EXISTS done (name PRIMARY KEY, request, files, outcome);
    """,
    # The input columns are NULL for a file that has no input, such as the report, and in the entries of format 1.
    """
    ALTER TABLE written ADD COLUMN input_path;
    ALTER TABLE written ADD COLUMN input_digest;
    ALTER TABLE written ADD COLUMN output_directory;
    """,
)
DATABASE_FORMAT_VERSION = len(_MIGRATIONS)


class InputIdentity(NamedTuple):
    """Identifies the input of an output file."""

    path: str  # absolute, with symbolic links resolved
    digest: str  # of all its files


@dataclass(frozen=True)
class JobResult:
    """The status of a job, with the data for its row of the report and its tile of the contact sheet."""

    status: str  # "done", "failed" or "not run"
    notes: list[str] = field(default_factory=list)  # the error, or the notices of `Edit.save`
    report: list[str] = field(default_factory=list)
    score: float | None = None
    axes: list[list[float]] = field(default_factory=list)

    @classmethod
    def from_error(cls, error: Exception | str) -> "JobResult":
        """Create the result of a job that failed with `error`."""
        return cls("failed", [str(error)])


def serialize_job_result(result: JobResult) -> str:
    """Return the JSON of the `done.outcome` column. Its keys are part of the database's format."""
    return json.dumps(
        {
            "status": result.status,
            "notes": result.notes,
            "report": result.report,
            "score": result.score,
            "axes": result.axes,
        }
    )


def deserialize_job_result(text: str) -> JobResult:
    """Invert `serialize_job_result`."""
    fields = json.loads(text)
    return JobResult(fields["status"], fields["notes"], fields["report"], fields["score"], fields["axes"])


class ResumeDatabase:
    """The database in `output_directory`, migrated to the current format and locked exclusively until `close`.

    Throughout, `name` is the name of a file in that directory.
    """

    def __init__(self, output_directory: Path) -> None:
        self._directory = output_directory
        self._connection = sqlite3.connect(output_directory / DATABASE_FILE_NAME, timeout=0, isolation_level=None)
        try:
            self._connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if not 0 <= version <= DATABASE_FORMAT_VERSION:
                raise LadisError(
                    f"{output_directory} holds a batch of format {version}, and this release reads format "
                    f"{DATABASE_FORMAT_VERSION}."
                )
            self._connection.executescript(
                f"BEGIN; {''.join(_MIGRATIONS[version:])} PRAGMA user_version = {DATABASE_FORMAT_VERSION}; COMMIT"
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the connection, which releases the lock."""
        self._connection.close()

    def create_output(self, name: str, identity: InputIdentity | None = None) -> OutputFile:
        """Create the output `name`. Its digest is recorded before the write, so no kill leaves it unrecorded."""

        def record_contents(contents: bytes) -> None:
            self._record_file(name, hashlib.sha256(contents).hexdigest(), identity)

        return OutputFile(self._directory / name, record_contents)

    def is_batch_output(self, name: str) -> bool:
        """Return whether the file `name` has contents that a batch wrote."""
        query = "SELECT 1 FROM written WHERE name = ? AND digest = ?"
        row = self._connection.execute(query, (name, self._compute_digest(name))).fetchone()
        return bool(row) and not (self._directory / name).is_symlink()

    def find_other_input(self, name: str, identity: InputIdentity) -> str | None:
        """Return the path of the input that the file `name` was made from, if that is known and is not `identity`.

        An input is the same if it has the same contents, the same path, or the same path relative to the output
        directory, as after the two were moved together.
        """
        if not (entry := self._find_input(name)):
            return None
        recorded_input, recorded_directory = entry
        paths = [recorded_input.path]
        with suppress(ValueError):  # Windows has no relative path between drives.
            relative_path = os.path.relpath(recorded_input.path, recorded_directory)
            paths.append(os.path.normpath(self._directory.resolve() / relative_path))
        return None if identity.digest == recorded_input.digest or identity.path in paths else recorded_input.path

    def update_input(self, name: str, identity: InputIdentity) -> None:
        """Record `identity` for the up-to-date file `name` if its entry names no input, or one that was moved."""
        if not (entry := self._find_input(name)) or not Path(entry[0].path).exists():
            self._record_file(name, self._compute_digest(name), identity)

    def record_result(self, output: OutputFile, request_key: str, result: JobResult) -> None:
        """Record that the job with this `request_key` wrote `output` and its sidecar files, with this `result`."""
        digests = {
            str(path.relative_to(self._directory)): compute_files_digest([path])
            for path in (output.path, *sorted(output.sidecar_paths))
        }
        row = output.path.name, request_key, json.dumps(digests), serialize_job_result(result)
        self._connection.execute("REPLACE INTO done VALUES (?, ?, ?, ?)", row)

    def find_result(self, name: str, request_key: str) -> JobResult | None:
        """Return the recorded result for `name` and `request_key`, if all the files that it wrote are unchanged."""
        query = "SELECT files, outcome FROM done WHERE name = ? AND request = ?"
        for digests_json, result_json in self._connection.execute(query, (name, request_key)).fetchall():
            if all(self._compute_digest(path) == digest for path, digest in json.loads(digests_json).items()):
                return deserialize_job_result(result_json)
        return None

    def _compute_digest(self, name: str) -> str:
        return compute_files_digest([self._directory / name])

    def _find_input(self, name: str) -> tuple[InputIdentity, str] | None:
        """Return the input of the file `name`, and the output directory's path when the file was written."""
        query = "SELECT input_path, input_digest, output_directory FROM written WHERE name = ? AND digest = ?"
        row = self._connection.execute(query, (name, self._compute_digest(name))).fetchone()
        if not row or not row[0]:
            return None
        input_path, input_digest, output_directory = row
        return InputIdentity(os.fsdecode(input_path), input_digest), os.fsdecode(output_directory)

    def _record_file(self, name: str, digest: str, identity: InputIdentity | None) -> None:
        # Paths are stored as bytes, because SQLite rejects text that is not valid Unicode.
        input_columns = (os.fsencode(identity.path), identity.digest) if identity else (None, None)
        row = name, digest, *input_columns, os.fsencode(self._directory.resolve())
        self._connection.execute("REPLACE INTO written VALUES (?, ?, ?, ?, ?)", row)


def compute_files_digest(paths: Iterable[Path]) -> str:
    """Return the space-separated SHA-256 digests of those `paths` that are files."""
    digests = []
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return " ".join(digests)
