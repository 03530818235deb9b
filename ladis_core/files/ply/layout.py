"""Parse a PLY header, and compute the byte offset of each property in the body."""

import struct
from array import array
from dataclasses import dataclass, field

import numpy as np

from ladis_core.errors import LadisError
from ladis_core.files.polygons import compute_local_indices
from ladis_core.files.size_limits import check_limit

_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_TYPE_NAMES = "char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64"
_TYPE_CODES = dict(zip(_TYPE_NAMES.split(), "bBhHiIfd" * 2, strict=True)) | {"int64": "q", "uint64": "Q"}
_TRUNCATION_MESSAGE = "it is truncated, with fewer values than its header declares"


@dataclass
class PlyProperty:
    """A scalar or list property of an element.

    Attributes:
        declared_dtype: The value type that the header declares.
        value_struct: The encoding of a value in the body. An ASCII body is first converted to float64.
        length_struct: The encoding of a list's length, or None for a scalar.
        byte_offsets: (record_count,) offset in the body of each record's first value.
        sizes: (record_count,) number of values in each record.
    """

    declared_dtype: np.dtype
    value_struct: struct.Struct
    length_struct: struct.Struct | None
    byte_offsets: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def read_values(self, body: bytes) -> np.ndarray:
        """Read the values of all records from `body`, as one flat float64 array."""
        offsets = np.repeat(self.byte_offsets, self.sizes) + compute_local_indices(self.sizes) * self.value_struct.size
        return create_unaligned_view(body, self.value_struct)[offsets].astype(float)

    def write_values(self, body: bytearray, values: np.ndarray) -> None:
        """Write the (record_count,) `values` of a scalar property into `body`."""
        create_unaligned_view(body, self.value_struct)[self.byte_offsets] = values


@dataclass
class PlyElement:
    """A table of `count` records, such as "vertex" or "face", with its properties in file order."""

    count: int
    properties: dict[str, PlyProperty] = field(default_factory=dict)


def create_unaligned_view(body: bytes | bytearray, value_struct: struct.Struct) -> np.ndarray:
    """Create a view of `body` whose item i is the `value_struct` value that starts at byte i."""
    return np.ndarray(max(0, len(body) - value_struct.size + 1), value_struct.format, body, strides=(1,))


def parse_header(header: bytes) -> tuple[bool, dict[str, PlyElement]]:
    """Return whether `header` declares an ASCII body, and its elements in file order."""
    lines = [line.decode("latin1").split() for line in header.splitlines()]
    encodings = [words[1] for words in lines if words[:1] == ["format"]]
    byte_order = _BYTE_ORDERS[encodings[0]]
    is_ascii = encodings[0] == "ascii"

    def create_struct(type_name: str) -> struct.Struct:
        return struct.Struct(byte_order + ("d" if is_ascii else _TYPE_CODES[type_name]))

    elements: dict[str, PlyElement] = {}
    for words in lines:
        match words:
            case ["element", name, count]:
                check_limit(int(count), "vertices" if name == "vertex" else "faces")
                elements[name] = element = PlyElement(int(count))
            case ["property", *list_prefix, type_name, name] if elements:
                length_struct = create_struct(list_prefix[1]) if list_prefix else None
                declared_dtype = np.dtype(_TYPE_CODES[type_name])
                element.properties[name] = PlyProperty(declared_dtype, create_struct(type_name), length_struct)
    return is_ascii, elements


def compute_property_offsets(elements: dict[str, PlyElement], body: bytes) -> int:
    """Set `byte_offsets` and `sizes` on each property of `elements`, and return the bytes of `body` that they span."""
    offset = 0
    for element in elements.values():
        if element.count and element.properties:
            offset = _apply_fixed_stride(element, body, offset) or _scan_records(element, body, offset, element.count)
    return offset


def _apply_fixed_stride(element: PlyElement, body: bytes, start: int) -> int | None:
    """Repeat the layout of the first record, and return the end offset, or None if the list lengths vary."""
    stride = _scan_records(element, body, start, record_count=1) - start
    end = start + stride * element.count
    if end > len(body):
        return None
    for ply_property in element.properties.values():
        ply_property.byte_offsets = ply_property.byte_offsets[0] + stride * np.arange(element.count)
        ply_property.sizes = np.broadcast_to(ply_property.sizes[0], element.count)
        if length_struct := ply_property.length_struct:
            lengths = create_unaligned_view(body, length_struct)[ply_property.byte_offsets - length_struct.size]
            if (lengths != ply_property.sizes).any():
                return None
    return end


def _scan_records(element: PlyElement, body: bytes, offset: int, record_count: int) -> int:
    """Compute the layout of `record_count` records one at a time from `offset`, and return the end offset."""
    columns = [(ply_property, array("q"), array("q")) for ply_property in element.properties.values()]
    for _ in range(record_count):
        for ply_property, byte_offsets, sizes in columns:
            size = 1
            if length_struct := ply_property.length_struct:
                if offset + length_struct.size > len(body):
                    raise LadisError(_TRUNCATION_MESSAGE)
                size = int(length_struct.unpack_from(body, offset)[0])
                offset += length_struct.size
            byte_offsets.append(offset)
            sizes.append(size)
            offset += size * ply_property.value_struct.size
            if size < 0 or offset > len(body):
                raise LadisError(_TRUNCATION_MESSAGE)
    for ply_property, byte_offsets, sizes in columns:
        ply_property.byte_offsets = np.array(byte_offsets)
        ply_property.sizes = np.array(sizes)
    return offset
