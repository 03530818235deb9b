"""The index files of the user's part libraries, one for each indexed directory."""

from pathlib import Path

from ..preferences import get_user_directory

INDEX_SUFFIX = ".safetensors"


def get_index_directory(create: bool = False) -> Path:
    """Return the directory of the index files. `create` creates it if it does not exist."""
    index_directory = get_user_directory(create) / "libraries"
    if create:
        index_directory.mkdir(exist_ok=True)
    return index_directory


def list_index_files() -> list[Path]:
    """Return the paths of the index files, sorted by name."""
    return sorted(get_index_directory().glob(f"*{INDEX_SUFFIX}"))
