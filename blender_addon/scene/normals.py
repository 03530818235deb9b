"""Preservation of custom normals through deformations and topology changes.

Tangent-space custom normals rotate with the surface, but become invalid when the adjacent faces change. Free normals
(Blender 4.5 and later) are plain vectors in object space, which neither a deformation nor a topology change updates.
"""

from typing import Any

import numpy as np

from ..tasks import Task, iterate_batch_slices
from . import arrays, ids
from .arrays import Array

PACKED_NORMALS_ATTRIBUTE = "ladis_normals"
BATCH_SIZE = 20_000  # faces or normals between two pauses of a task


def get_free_normals(mesh: Any) -> Any:
    """Returns the attribute that holds the free normals of `mesh`, or None."""
    attribute = mesh.attributes.get("custom_normal")
    return attribute if attribute and attribute.data_type == "FLOAT_VECTOR" else None


def pack_normals(mesh: Any) -> Array | None:
    """Copies the custom normals of `mesh` to a generic attribute, which BMesh operations interpolate.

    Returns:
        The (c, 3) corner normals, or None if the mesh has no custom normals.
    """
    if not mesh.has_custom_normals:
        return None
    normals = arrays.read_array(mesh.corner_normals, "vector", 3)
    arrays.write_array(mesh.attributes.new(PACKED_NORMALS_ATTRIBUTE, "FLOAT_VECTOR", "CORNER").data, "vector", normals)
    return normals


def unpack_normals(mesh: Any) -> None:
    """Converts the attribute of `pack_normals` back to custom normals. A zero vector selects the geometric normal."""
    if PACKED_NORMALS_ATTRIBUTE not in mesh.attributes:
        return
    attribute = mesh.attributes[PACKED_NORMALS_ATTRIBUTE]
    normals = arrays.normalize_vectors(arrays.read_array(attribute.data, "vector", 3))
    mesh.attributes.remove(attribute)
    if not len(normals):
        return
    if free_normals := get_free_normals(mesh):
        mesh.attributes.remove(free_normals)
        geometric_normals = arrays.read_array(mesh.corner_normals, "vector", 3)
        normals = np.where(normals.any(axis=1, keepdims=True), normals, geometric_normals)
        arrays.write_array(mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "CORNER").data, "vector", normals)
        mesh.update()  # Invalidates the cache of the geometric normals.
    else:
        mesh.normals_split_custom_set(normals)


def transfer_normals(normals: Array, source_triangles: Array, target_triangles: Array) -> Array:
    """Maps corner normals from the tangent frame of each source triangle to that of its target.

    Args:
        normals: (t, 3, 3) corner normals of the source triangles.
        source_triangles: (t, 3, 3) corner positions.
        target_triangles: (t, 3, 3) corner positions. A target may be a reflection of its source.

    Returns:
        (t, 3, 3) corner normals of the target triangles.
    """
    source_frames = _compute_tangent_frames(source_triangles)
    target_frames = _compute_tangent_frames(target_triangles)
    # The source of a reflected triangle has reversed winding, so its frame is oriented by the normals.
    source_frames[:, 2] *= np.sign(source_frames[:, 2:] @ normals.sum(axis=1)[..., None])[:, 0]
    return normals @ source_frames.transpose(0, 2, 1) @ target_frames


def compute_surface_normals(mesh_uid: int) -> Task[Array]:
    """Returns the (k, 3) geometric normals of the mesh `mesh_uid`, on the domain of its free normals.

    Blender's own normal accessors would return the custom normals.
    """
    mesh = ids.find_mesh(mesh_uid)
    positions = arrays.read_positions(mesh)
    corner_vertices = arrays.read_corner_vertices(mesh)
    domain = get_free_normals(mesh).domain
    face_offsets = np.concatenate([arrays.read_face_starts(mesh), [len(corner_vertices)]])
    side_counts = np.diff(face_offsets)
    area_vectors = np.empty((len(side_counts), 3), np.float32)
    for faces in iterate_batch_slices(len(area_vectors), BATCH_SIZE):
        yield None
        face_starts = face_offsets[faces] - face_offsets[faces.start]
        corner_positions = positions[corner_vertices[face_offsets[faces.start] : face_offsets[faces.stop]]]
        # The fan vector of each face's first corner is zero, so `np.roll` adds no area across faces.
        fan_vectors = corner_positions - corner_positions[face_starts].repeat(side_counts[faces], axis=0)
        area_vectors[faces] = np.add.reduceat(np.cross(fan_vectors, np.roll(fan_vectors, -1, axis=0)), face_starts)
    yield None
    if domain == "POINT":
        sums = [np.bincount(corner_vertices, column.repeat(side_counts), len(positions)) for column in area_vectors.T]
        return arrays.normalize_vectors(np.column_stack(sums))
    return arrays.normalize_vectors(area_vectors).repeat(side_counts if domain == "CORNER" else 1, axis=0)


def rotate_normals(normals: Array, source_directions: Array, target_directions: Array) -> Task[Array]:
    """Rotates each normal by the minimal rotation from its source to its target direction (Rodrigues' formula).

    All arguments and the result are (k, 3) unit vectors.
    """
    rotated_normals = np.empty_like(normals)
    for rows in iterate_batch_slices(len(normals), BATCH_SIZE):
        axes = np.cross(source_directions[rows], target_directions[rows])  # Their length is the sine of the angle.
        cosines = (source_directions[rows] * target_directions[rows]).sum(axis=1, keepdims=True)
        tangents = np.cross(axes, normals[rows])
        rotated_normals[rows] = normals[rows] + tangents + np.cross(axes, tangents) / np.maximum(1 + cosines, 1e-6)
        yield None
    return rotated_normals


def _compute_tangent_frames(triangles: Array) -> Array:
    """Returns (t, 3, 3) orthonormal frames whose rows are the tangent, bitangent and normal of each triangle."""
    tangents = arrays.normalize_vectors(triangles[:, 1] - triangles[:, 0])
    normals = arrays.normalize_vectors(np.cross(tangents, triangles[:, 2] - triangles[:, 0]))
    return np.stack([tangents, np.cross(normals, tangents), normals], axis=1)
