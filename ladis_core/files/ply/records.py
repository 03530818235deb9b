"""A columnar representation of PLY records, in which they can be selected and reordered, and its serialization."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.errors import LadisError
from ladis_core.files.ply.layout import PlyElement, create_unaligned_view
from ladis_core.files.ply.property_names import CORNER_UV_PROPERTY
from ladis_core.files.polygons import compute_local_indices

_FLOAT_FORMATS_BY_TYPE_CODE = {"f": b"%.9g", "d": b"%r"}  # Both round-trip exactly.
_FLOAT64_SIZE = 8


@dataclass(frozen=True, eq=False)
class PlyColumn:
    """The values of one property for every record. Indexing selects records.

    Attributes:
        sizes: (record_count,) number of values in each record.
        values: The concatenated values.
    """

    sizes: IntArray
    values: FloatArray

    @classmethod
    def from_scalars(cls, values: FloatArray) -> Self:
        """Create a column with one record for each of `values`."""
        return cls(np.ones(len(values), int), values)

    def __getitem__(self, record_indices: IntArray) -> Self:
        starts = (self.sizes.cumsum() - self.sizes)[record_indices]
        sizes = self.sizes[record_indices]
        return type(self)(sizes, self.values[starts.repeat(sizes) + compute_local_indices(sizes)])


PlyRecords = dict[str, PlyColumn]  # The columns of one element, by property name.


def read_corner_uvs(face_element: PlyElement, body: bytes, polygon_sizes: IntArray) -> FloatArray | None:
    """Return the (corner_count, 2) UVs of `face_element`, or None if it has none. An untextured face has zeros."""
    ply_property = face_element.properties.get(CORNER_UV_PROPERTY)
    if (
        not ply_property
        or not polygon_sizes.any()
        or not (is_textured := ply_property.sizes == 2 * polygon_sizes).any()
    ):
        return None
    column = PlyColumn(ply_property.sizes, ply_property.read_values(body))
    corner_uvs = np.zeros((polygon_sizes.sum(), 2))
    corner_uvs[is_textured.repeat(polygon_sizes)] = column[np.flatnonzero(is_textured)].values.reshape(-1, 2)
    return corner_uvs


def serialize_element(element: PlyElement, records: PlyRecords, line_ending: bytes | None) -> bytes:
    """Serialize the `records` of `element` as text with `line_ending`, or as binary if that is None.

    Raises:
        LadisError: A value exceeds the range of its property's integer type.
    """
    fields = []
    for name, ply_property in element.properties.items():
        column = records[name]
        dtype = ply_property.declared_dtype
        if dtype.kind != "f" and not (np.abs(column.values) <= np.iinfo(dtype).max + (column.values < 0)).all():
            raise LadisError(
                f"its {name} property is {dtype}, which cannot hold {np.abs(column.values).max():,.0f}, "
                "so choose another format"
            )
        if ply_property.length_struct:
            fields.append((ply_property.length_struct, b"%d", PlyColumn.from_scalars(column.sizes)))
        fields.append((ply_property.value_struct, _FLOAT_FORMATS_BY_TYPE_CODE.get(dtype.char, b"%d"), column))

    # Text is first laid out as float64 values, with a format specifier for each.
    field_sizes = np.column_stack([value_struct.size * column.sizes for value_struct, _, column in fields])
    field_ends = field_sizes.cumsum().reshape(field_sizes.shape)
    body = bytearray(int(field_sizes.sum()))
    specifiers = np.empty(len(body) // _FLOAT64_SIZE if line_ending else 0, object)
    for (value_struct, specifier, column), field_starts in zip(fields, (field_ends - field_sizes).T, strict=True):
        byte_offsets = field_starts.repeat(column.sizes) + compute_local_indices(column.sizes) * value_struct.size
        create_unaligned_view(body, value_struct)[byte_offsets] = column.values
        if line_ending:
            specifiers[byte_offsets // _FLOAT64_SIZE] = specifier + b" "
    if not line_ending:
        return bytes(body)
    last_indices = field_ends[:, -1] // _FLOAT64_SIZE - 1
    specifiers[last_indices] = [specifier.rstrip() + line_ending for specifier in specifiers[last_indices]]
    return b"".join(specifiers) % tuple(np.frombuffer(body).tolist())
