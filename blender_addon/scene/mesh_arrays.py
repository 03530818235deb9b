"""A whole mesh as NumPy arrays. Unlike a BMesh, it can be read, changed and written with pauses in between."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import bmesh
import bpy
import numpy as np

from ..tasks import Task, iterate_batch_slices
from . import arrays, ids
from .arrays import Array

MARK_BATCH_SIZE = 10_000  # edges or faces between two pauses
VERTEX_BATCH_SIZE = 2000  # between two pauses, in loops over single vertices
# The domain that the values of each topology attribute index.
INDEXED_DOMAINS = {".edge_verts": "POINT", ".corner_vert": "POINT", ".corner_edge": "EDGE"}

_WEIGHT_TYPE = "WEIGHT"  # The type of the columns that hold vertex groups, in which NaN means no membership.
_SHAPE_KEY_TYPE = "SHAPE_KEY"  # The type of the columns that hold the positions of shape keys.
_LAYOUTS = arrays.ATTRIBUTE_LAYOUTS | {
    "INT8": ("value", 1, np.int8),
    "INT16_2D": ("value", 2, np.int16),
    "INT32_2D": ("value", 2, np.int32),
    "QUATERNION": ("value", 4, np.float32),
}

ColumnKey: TypeAlias = str | int | tuple[int]


class Column(NamedTuple):
    """One attribute, vertex group or shape key, with one row of `values` for each element of its `domain`."""

    domain: str
    data_type: str
    values: Array

    def create_default_values(self, row_count: int) -> Array:
        """Returns the values of `row_count` elements of a mesh that lacks this column."""
        fill_value = np.nan if self.data_type == _WEIGHT_TYPE else 0
        return np.full((row_count, *self.values.shape[1:]), fill_value, self.values.dtype)


@dataclass(frozen=True)
class MeshArrays:
    """The elements of a mesh.

    Attributes:
        columns: The attributes by name, including positions and topology, the vertex groups by index, and the shape
            keys by `(index,)`.
        side_counts: (f,) number of corners of each face.
    """

    columns: dict[ColumnKey, Column]
    side_counts: Array

    @classmethod
    def from_mesh(cls, mesh_uid: int, with_weights: bool) -> Task[Self]:
        """Reads the mesh `mesh_uid`, for which `is_representable` must hold. Reading the weights is slow."""
        columns: dict[ColumnKey, Column] = {}
        for name in ids.find_mesh(mesh_uid).attributes.keys():  # noqa: SIM118
            yield None
            attribute = ids.find_mesh(mesh_uid).attributes[name]
            values = arrays.read_array(attribute.data, *_LAYOUTS[attribute.data_type])
            columns[name] = Column(attribute.domain, attribute.data_type, values)
        for index in range(len(arrays.get_key_blocks(ids.find_mesh(mesh_uid)))):
            yield None
            points = arrays.get_key_blocks(ids.find_mesh(mesh_uid))[index].points
            columns[index,] = Column("POINT", _SHAPE_KEY_TYPE, arrays.read_array(points, "co", 3))
        mesh = ids.find_mesh(mesh_uid)
        side_counts = np.diff(arrays.read_face_starts(mesh), append=np.int32(len(mesh.loops)))
        vertex_count = len(mesh.vertices)
        for rows in iterate_batch_slices(vertex_count if with_weights else 0, VERTEX_BATCH_SIZE):
            yield None
            vertices = ids.find_mesh(mesh_uid).vertices
            for index in range(rows.start, rows.stop):
                for element in vertices[index].groups:
                    if element.group not in columns:
                        columns[element.group] = Column("POINT", _WEIGHT_TYPE, np.full(vertex_count, np.nan, "f"))
                    columns[element.group].values[index] = element.weight
        return cls(columns, side_counts)

    def get_values(self, name: str) -> Array:
        """Returns the values of the attribute `name`."""
        return self.columns[name].values

    def count_elements(self) -> dict[str, int]:
        """Returns the number of elements of each domain."""
        counts = {column.domain: len(column.values) for column in self.columns.values()}
        return {"POINT": 0, "EDGE": 0, "CORNER": 0} | counts | {"FACE": len(self.side_counts)}

    def select_elements(self, masks: dict[str, Array]) -> Task[Self]:
        """Returns the elements in `masks`, by domain, in their order. They must reference no other element."""
        new_indices = {domain: masks[domain].cumsum(dtype=np.int32) - 1 for domain in ("POINT", "EDGE")}
        columns = {}
        for name, column in self.columns.items():
            yield None
            values = column.values.compress(masks[column.domain], axis=0)
            if domain := INDEXED_DOMAINS.get(str(name)):
                yield None
                values = new_indices[domain].take(values)
            columns[name] = column._replace(values=values)
        return type(self)(columns, self.side_counts[masks["FACE"]])

    def write_to_mesh(self, mesh_uid: int) -> Task[None]:
        """Replaces the elements of the mesh `mesh_uid`, which no object may use, because it is invalid in a pause."""
        mesh = ids.find_mesh(mesh_uid)
        active_uv_name = mesh.uv_layers.active.name if mesh.uv_layers.active else ""
        render_uv_name = getattr(arrays.get_render_uv_layer(mesh), "name", "")
        counts = self.count_elements()
        yield from self._write_vertices(mesh_uid)
        for domain, name in (("POINT", "vertices"), ("EDGE", "edges"), ("CORNER", "loops"), ("FACE", "polygons")):
            yield None
            elements = getattr(ids.find_mesh(mesh_uid), name)
            elements.add(counts[domain] - len(elements))
        face_starts = self.side_counts.cumsum() - self.side_counts
        arrays.write_array(ids.find_mesh(mesh_uid).polygons, "loop_start", face_starts, np.uint32)
        for key, (domain, data_type, values) in self.columns.items():
            yield None
            if isinstance(key, tuple) and len(values):
                arrays.write_array(arrays.get_key_blocks(ids.find_mesh(mesh_uid))[key[0]].points, "co", values)
            elif isinstance(key, str) and len(values):
                attributes = ids.find_mesh(mesh_uid).attributes
                attribute = attributes.get(key) or attributes.new(key, data_type, domain)
                property_name, _, dtype = _LAYOUTS[data_type]
                arrays.write_array(attribute.data, property_name, values, dtype)
        mesh = ids.find_mesh(mesh_uid)
        if active_uv_name in mesh.uv_layers:
            mesh.uv_layers.active = mesh.uv_layers[active_uv_name]
        if render_uv_name in mesh.uv_layers:
            mesh.uv_layers[render_uv_name].active_render = True
        mesh.update()

    def _write_vertices(self, mesh_uid: int) -> Task[None]:
        """Replaces the elements of the mesh by bare vertices, or by nothing if it has no weights and no shape keys.

        Only a BMesh can write weights without an object, and resize shape keys. `Mesh.clear_geometry` would delete the
        names of the groups. Blender logs a warning for each shape key, whose positions are written afterwards.
        """
        groups = {index: column.values for index, column in self.columns.items() if isinstance(index, int)}
        vertex_count = self.count_elements()["POINT"] if groups or ids.find_mesh(mesh_uid).shape_keys else 0
        bm: Any = bmesh.new()
        try:
            layer = bm.verts.layers.deform.new() if groups else None
            for rows in iterate_batch_slices(vertex_count, VERTEX_BATCH_SIZE):
                yield None
                vertices = [bm.verts.new() for _ in range(rows.start, rows.stop)]
                for group_index, weights in groups.items():
                    for index in np.flatnonzero(~np.isnan(weights[rows])).tolist():
                        vertices[index][layer][group_index] = weights[rows.start + index]
            yield None
            bm.to_mesh(ids.find_mesh(mesh_uid))
            yield None
        finally:
            bm.free()


def is_representable(mesh_uid: int) -> Task[bool]:
    """Returns whether `MeshArrays` holds all data of a mesh with faces, apart from Multiresolution grids."""
    mesh = ids.find_mesh(mesh_uid)
    has_legacy_normals = mesh.has_custom_normals and "custom_normal" not in mesh.attributes  # before Blender 4.5
    has_other_types = any(attribute.data_type not in _LAYOUTS for attribute in mesh.attributes)
    if mesh.skin_vertices or has_legacy_normals or has_other_types:
        return False
    for name in ("edges", "polygons") if bpy.app.version < (5, 0) else ():  # Their Freestyle marks are no attributes.
        # A bulk read of them cannot pause, and takes longer than a UI block.
        for rows in iterate_batch_slices(len(getattr(ids.find_mesh(mesh_uid), name)), MARK_BATCH_SIZE):
            yield None
            if any(element.use_freestyle_mark for element in getattr(ids.find_mesh(mesh_uid), name)[rows]):
                return False
    return True
