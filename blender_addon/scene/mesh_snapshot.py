"""In-memory snapshots and checksums of the mesh data that an edit changes in place."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import arrays, normals
from .arrays import Array

MAX_WEIGHT_SAMPLE_COUNT = 2000
MAX_HASHED_ROW_COUNT = 4096


@dataclass(frozen=True)
class MeshSnapshot:
    """The data of one mesh that depends on its vertex positions, in object space.

    Attributes:
        positions: (n, 3) vertex positions.
        shape_keys: (n, 3) positions by shape key name, with the basis first.
        normals: (k, 3) free custom normals, or None. Tangent-space custom normals follow the surface.
        uvs: (c, 2) coordinates by UV map name. Empty unless they were requested.
    """

    positions: Array
    shape_keys: dict[str, Array]
    normals: Array | None
    uvs: dict[str, Array]

    @classmethod
    def from_mesh(cls, mesh: Any, with_uvs: bool = False) -> Self:
        """Reads `mesh`, including its UV maps if `with_uvs` is set."""
        free_normals = normals.get_free_normals(mesh)
        return cls(
            arrays.read_positions(mesh),
            {key.name: arrays.read_array(key.points, "co", 3) for key in arrays.get_key_blocks(mesh)},
            arrays.read_array(free_normals.data, "vector", 3) if free_normals else None,
            {layer.name: arrays.read_uvs(layer) for layer in mesh.uv_layers if with_uvs},
        )

    def write_displaced(self, mesh: Any, displacements: Array | None = None) -> None:
        """Writes the snapshot to `mesh`, with (n, 3) `displacements` added to the positions and to every shape key."""
        if not len(self.positions):
            return
        arrays.write_array(mesh.attributes["position"].data, "vector", _displace_points(self.positions, displacements))
        for key in arrays.get_key_blocks(mesh):  # Shape keys override the mesh's own positions.
            key_positions = self.shape_keys.get(key.name, self._basis_positions)
            arrays.write_array(key.points, "co", _displace_points(key_positions, displacements))
        if self.normals is not None and (free_normals := normals.get_free_normals(mesh)):
            arrays.write_array(free_normals.data, "vector", self.normals)
        for name, uvs in self.uvs.items():
            if name in mesh.uv_layers:
                arrays.write_uvs(mesh, name, uvs)
        _invalidate_caches(mesh)

    def write_shape_key(self, obj: Any, name: str, displacements: Array) -> None:
        """Writes (n, 3) `displacements` from the basis to the shape key `name` of `obj`, creating it if necessary."""
        if not obj.data.shape_keys:
            obj.shape_key_add(name="Basis", from_mix=False)
        if name not in obj.data.shape_keys.key_blocks:
            obj.shape_key_add(name=name, from_mix=False).value = 1
        arrays.write_array(obj.data.shape_keys.key_blocks[name].points, "co", self._basis_positions + displacements)
        _invalidate_caches(obj.data)

    def restore_mesh(self, obj: Any) -> None:
        """Writes the snapshot to the mesh of `obj`, and adds or removes shape keys to match it."""
        for key in reversed(list(arrays.get_key_blocks(obj.data))):
            if key.name not in self.shape_keys:
                obj.shape_key_remove(key)
        for name, key_positions in self.shape_keys.items():
            if name not in arrays.get_key_blocks(obj.data):
                self.write_shape_key(obj, name, key_positions - self._basis_positions)
        self.write_displaced(obj.data)

    @property
    def _basis_positions(self) -> Array:
        return next(iter(self.shape_keys.values()), self.positions)


def compute_mesh_checksum(
    mesh: Any, with_uvs: bool = False, with_attributes: bool = False, positions: Array | None = None
) -> int:
    """Returns a CRC-32 of the data that restoring `mesh` would overwrite. The history stores this value.

    Args:
        mesh: A mesh datablock. Its element counts, positions and shape keys are always included.
        with_uvs: Whether to include UV maps.
        with_attributes: Whether to include materials, vertex weights and all attributes, as for a swapped mesh.
        positions: Its (n, 3) vertex positions, if they have been read.
    """
    header: list[Any] = [len(mesh.edges), len(mesh.loops)]
    buffers = [arrays.read_positions(mesh) if positions is None else positions]
    for key in arrays.get_key_blocks(mesh):
        header.append(key.name)
        buffers.append(arrays.read_array(key.points, "co", 3))
    if with_attributes:
        header += [[material and material.name for material in mesh.materials], _hash_vertex_weights(mesh)]
        # Edit Mode adds and removes attributes that are all zeros.
        buffers += [values for values in arrays.read_public_attributes(mesh) if values.any()]
    elif with_uvs:
        buffers += [arrays.read_uvs(layer) for layer in mesh.uv_layers]
    return zlib.crc32(repr([header, [zlib.crc32(values.data) for values in buffers]]).encode())


def compute_transient_checksum(mesh: Any) -> int:
    """Returns a hash of the element counts, positions and shape keys of `mesh`, which is valid within this process.

    It is several times faster than `compute_mesh_checksum`. The sum of an array's bit patterns shows a local change,
    and the CRC-32 of some of its rows shows a change of all vertices, such as a reflection.
    """
    values: list[Any] = [len(mesh.edges), len(mesh.loops), _hash_points(arrays.read_positions(mesh))]
    for key in arrays.get_key_blocks(mesh):
        values += key.name, _hash_points(arrays.read_array(key.points, "co", 3))
    return hash(tuple(values))


def compute_topology_checksum(mesh: Any) -> int:
    """Returns a CRC-32 of the vertex indices of the faces of `mesh`, or 0 if it has none."""
    return zlib.crc32(arrays.read_corner_vertices(mesh).data) if mesh.loops else 0


def _hash_points(points: Array) -> int:
    if len(points) <= MAX_HASHED_ROW_COUNT:
        return zlib.crc32(points.data)
    rows = points[:: len(points) // MAX_HASHED_ROW_COUNT]
    return zlib.crc32(rows.tobytes(), int(points.view(np.uint32).sum(dtype=np.uint32)))


def _hash_vertex_weights(mesh: Any) -> int:
    """Hashes a sample of the vertex weights, because Blender has no bulk access to them."""
    vertices = mesh.vertices
    indices = range(0, len(vertices), 1 + len(vertices) // MAX_WEIGHT_SAMPLE_COUNT)
    return hash(
        tuple((index, element.group, element.weight) for index in indices for element in vertices[index].groups)
    )


def _displace_points(points: Array, displacements: Array | None) -> Array:
    return points if displacements is None else points + displacements


def _invalidate_caches(mesh: Any) -> None:
    if mesh.is_editable and (vertices := mesh.vertices):  # In Blender 4, a bulk write leaves the cached bounds.
        vertex = vertices[0]
        vertex.co = vertex.co
    if mesh.shape_keys:
        mesh.shape_keys.update_tag()
    mesh.update()
