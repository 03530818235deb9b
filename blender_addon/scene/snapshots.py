"""Lossless storage of the `MeshSnapshot` from before or after an edit, as its difference from the previous snapshot."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..tasks import Task, iterate_batch_slices
from . import arrays, records
from .arrays import Array
from .history import HistoryEntry
from .mesh_snapshot import MeshSnapshot
from .records import RecordReference

MAX_CHAIN_LENGTH = 16  # snapshots that one load reads, of which every second one usually equals its base
CHUNK_BYTES = 200_000  # compressed between two pauses of the task
_KEY_PROPERTIES = ("slider_min", "slider_max", "value", "mute", "vertex_group", "interpolation")


def find_base(entries: list[HistoryEntry]) -> RecordReference | None:
    """Returns the snapshot that the next one in this history is a difference from, or None if it must be absolute."""
    for entry in reversed(entries):
        if key := entry.result_key or entry.snapshot_key:
            reference = RecordReference(entry.edit_id, key)
            return reference if _read_header(reference)["chain-length"] < MAX_CHAIN_LENGTH else None
    return None


def find_result_base(entries: list[HistoryEntry]) -> RecordReference | None:
    """Returns the snapshot that the last entry's result is a difference from, or None if it replaced the mesh."""
    entry = entries[-1]
    return RecordReference(entry.edit_id, entry.snapshot_key) if entry.snapshot_key else None


def encode_snapshot(mesh: Any, with_uvs: bool, base: RecordReference | None) -> Task[dict[str, Any]]:
    """Returns the item to store in a record's "snapshots".

    Args:
        mesh: The mesh to store. It is read before the first pause.
        with_uvs: Whether the edit changes UVs.
        base: The result of `find_base`.
    """
    snapshot = MeshSnapshot.from_mesh(mesh, with_uvs)
    named_arrays = {"positions": snapshot.positions}
    if snapshot.normals is not None:
        named_arrays["normals"] = snapshot.normals
    named_arrays |= {f"key/{name}": points for name, points in snapshot.shape_keys.items()}
    named_arrays |= {f"uv/{name}": uvs for name, uvs in snapshot.uvs.items()}
    header = {
        "base-snapshot": base,
        "chain-length": _read_header(base)["chain-length"] + 1 if base else 1,
        "array-shapes": {name: values.shape for name, values in named_arrays.items()},
        "key-properties": {
            key.name: [key.relative_key.name, {name: getattr(key, name) for name in _KEY_PROPERTIES}]
            for key in arrays.get_key_blocks(mesh)
        },
    }
    base_arrays = (yield from _decode_arrays(base)) if base else {}
    if named_arrays.keys() == base_arrays.keys() and all(
        np.array_equal(values.view(np.uint32), base_arrays[name]) for name, values in named_arrays.items()
    ):
        return {"json": json.dumps(header)}
    # The default window and hash table take longer to clear than a small mesh takes to compress.
    window_bits = min(max(snapshot.positions.nbytes.bit_length(), 9), zlib.MAX_WBITS)
    compressor = zlib.compressobj(level=1, wbits=window_bits, memLevel=window_bits - 7)
    chunks = []
    for name, values in named_arrays.items():
        difference = values.view(np.uint32) - _get_base_bits(base_arrays, name, values.shape)
        # The high bytes of one coordinate vary little, so grouping bytes by coordinate and rank compresses better.
        byte_planes = difference.view(np.uint8).T
        for planes in _iterate_plane_slices(*byte_planes.shape):
            data = byte_planes[planes].tobytes()
            for byte_range in iterate_batch_slices(len(data), CHUNK_BYTES):
                yield None
                chunks.append(compressor.compress(data[byte_range]))
    return {"json": json.dumps(header), "data": b"".join([*chunks, compressor.flush()])}


def load_snapshot(edit_id: int, key: str) -> Task[MeshSnapshot]:
    """Returns the snapshot `key`, which is the `snapshot_key` or the `result_key` of an entry of `edit_id`."""
    named_bits = yield from _decode_arrays(RecordReference(edit_id, key))
    named_arrays = {name: bits.view(np.float32) for name, bits in named_bits.items()}
    keys, uvs = (
        {name.removeprefix(prefix): values for name, values in named_arrays.items() if name.startswith(prefix)}
        for prefix in ("key/", "uv/")
    )
    return MeshSnapshot(named_arrays["positions"], keys, named_arrays.get("normals"), uvs)


def restore_snapshot(obj: Any, entry: HistoryEntry, snapshot: MeshSnapshot) -> None:
    """Writes the `snapshot` of `entry` to `obj`, and recreates deleted shape keys with their properties."""
    deleted_names = [name for name in snapshot.shape_keys if name not in arrays.get_key_blocks(obj.data)]
    snapshot.restore_mesh(obj)
    key_properties = _read_header(RecordReference(entry.edit_id, entry.snapshot_key))["key-properties"]
    key_blocks = arrays.get_key_blocks(obj.data)
    for name in deleted_names:
        relative_name, properties = key_properties[name]
        key_blocks[name].relative_key = key_blocks[relative_name]
        for property_name, value in properties.items():
            setattr(key_blocks[name], property_name, value)


def has_corner_data(entry: HistoryEntry) -> bool:
    """Returns whether the snapshot of `entry` holds arrays that depend on the faces: UVs or custom normals."""
    names = _read_header(RecordReference(entry.edit_id, entry.snapshot_key))["array-shapes"]
    return any(name == "normals" or name.startswith("uv/") for name in names)


def _read_header(reference: RecordReference) -> dict[str, Any]:
    return json.loads(records.read_item("snapshots", reference)["json"])


def _decode_arrays(reference: RecordReference) -> Task[dict[str, Array]]:
    """Returns each array of a snapshot by name, as the uint32 bit patterns of its float32 values."""
    header = _read_header(reference)
    base = header["base-snapshot"]
    base_arrays = (yield from _decode_arrays(RecordReference(*base))) if base else {}
    yield None
    if "data" not in records.read_item("snapshots", reference):  # It equals its base.
        return base_arrays
    decompressor, data = zlib.decompressobj(), records.read_item("snapshots", reference)["data"]
    named_bits = {}
    for name, (row_count, width) in header["array-shapes"].items():
        difference = np.empty((row_count, width), np.uint32)
        byte_planes = difference.view(np.uint8).T
        for planes in _iterate_plane_slices(*byte_planes.shape):
            yield None
            chunk = decompressor.decompress(data, byte_planes[planes].size)
            byte_planes[planes] = np.frombuffer(chunk, np.uint8).reshape(-1, row_count)
            data = decompressor.unconsumed_tail
        named_bits[name] = difference + _get_base_bits(base_arrays, name, difference.shape)
    return named_bits


def _iterate_plane_slices(plane_count: int, row_count: int) -> Iterator[slice]:
    """Returns slices of the byte planes of an array, each with one plane or at most `CHUNK_BYTES`."""
    return iterate_batch_slices(plane_count if row_count else 0, max(CHUNK_BYTES // max(row_count, 1), 1))


def _get_base_bits(base_arrays: dict[str, Array], name: str, shape: tuple[int, ...]) -> Array:
    bits = base_arrays.get(name)
    return bits if bits is not None and bits.shape == shape else np.zeros(shape, np.uint32)
