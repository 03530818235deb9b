"""Find a file by a name that was written on Windows or macOS, whose file systems ignore case and Unicode form."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path, PurePath


def normalize_file_name(name: str) -> str:
    """Return the key by which the file systems of Windows and macOS compare `name`."""
    return unicodedata.normalize("NFC", name).casefold()


def find_file(directory: Path, name: str) -> Path | None:
    """Return the file at the path `name` from `directory`, or else the only one whose normalized path is equal."""
    if os.path.isfile(path := directory / name):  # noqa: PTH113  # Path.is_file raises for a name that is too long.
        return path
    candidates = [directory]
    for part in PurePath(name).parts:
        candidates = [child for parent in candidates for child in _list_matching_children(parent, part)]
    files = list(filter(os.path.isfile, candidates))
    return files[0] if len(files) == 1 else None


def _list_matching_children(directory: Path, name: str) -> list[Path]:
    if os.path.lexists(directory / name):
        return [directory / name]
    with suppress(OSError):
        key = normalize_file_name(name)
        return [child for child in directory.iterdir() if normalize_file_name(child.name) == key]
    return []
