"""Checksums of weights files. Each file has a NAME.sha256 beside it, in the format of sha256sum."""

import hashlib
import json
import zlib
from itertools import pairwise
from pathlib import Path

from ladis_core.errors import LadisError

# The size and the block checksums of each file of release 0.1, whose weights directories have no .sha256 files.
_RELEASED_CHECKSUMS_PATH = Path(__file__).with_name("released_checksums.json")
BLOCK_COUNT = 16
MAX_DAMAGED_FRACTION = 1 / 8  # of the blocks. A file that differs in more was trained separately.


def write_with_checksum(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically, and then its checksum. An interruption leaves no stale checksum."""
    checksum_path = _get_checksum_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    checksum_path.unlink(missing_ok=True)
    for destination, contents in ((path, data), (checksum_path, f"{_compute_sha256(data)}  {path.name}\n".encode())):
        partial_path = destination.with_name(f"{destination.name}.partial")
        partial_path.write_bytes(contents)
        partial_path.replace(destination)


def verify_checksum(path: Path, data: bytes) -> None:
    """Raise LadisError if `data`, the contents of the weights file `path`, is damaged."""
    checksum_path = _get_checksum_path(path)
    if checksum_path.exists():
        is_damaged = not checksum_path.read_bytes().startswith(_compute_sha256(data).encode())
        cause = f"it does not match the checksum in {checksum_path.name}"
    else:
        is_damaged = _is_damaged_released_file(path.name, data)
        cause = "it does not match the released file's checksum"
    if is_damaged:
        raise LadisError(f"The weights file {path} is damaged: {cause}. Restore it, or reinstall the engine.")


def compute_block_checksums(data: bytes, file_size: int) -> list[int]:
    """Return the CRC-32 of each of the BLOCK_COUNT blocks of a file of `file_size` bytes that `data` covers fully."""
    offsets = [file_size * index // BLOCK_COUNT for index in range(BLOCK_COUNT + 1)]
    return [zlib.crc32(data[start:end]) for start, end in pairwise(offsets) if end <= len(data)]


def _is_damaged_released_file(name: str, data: bytes) -> bool:
    """Return whether `data` is a truncated or locally corrupted copy of the released file called `name`."""
    released = json.loads(_RELEASED_CHECKSUMS_PATH.read_bytes()).get(name)
    if released is None or len(data) > released["size"]:
        return False
    checksums = compute_block_checksums(data, released["size"])
    mismatch_count = sum(actual != expected for actual, expected in zip(checksums, released["blocks"], strict=False))
    return checksums != released["blocks"] and mismatch_count <= MAX_DAMAGED_FRACTION * len(checksums)


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def _compute_sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
