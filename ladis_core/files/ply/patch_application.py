"""Apply a graft to the records of a PLY file, preserving every property, including unknown ones."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import AttributeInterpolation, find_retained_vertices, merge_corner_vertices
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.patched_polygons import PatchedPolygons
from ladis_core.files.ply.layout import PlyElement
from ladis_core.files.ply.property_names import (
    COLOR_PROPERTIES,
    CORNER_UV_PROPERTY,
    EDGE_PROPERTIES,
    FACE_INDEX_PROPERTIES,
    NORMAL_PROPERTIES,
    POSITION_PROPERTIES,
    UV_PROPERTIES,
)
from ladis_core.files.ply.records import PlyColumn, PlyRecords, read_corner_uvs
from ladis_core.files.polygons import Polygons
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import normalize_vectors


def compute_patched_records(
    elements: dict[str, PlyElement], body: bytes, polygons: Polygons, source: MeshData, graft: Graft, result: MeshData
) -> dict[str, PlyRecords]:
    """Compute the records of each element after a graft.

    Args:
        elements: The file's elements, with their offsets computed.
        body: The file's binary body.
        polygons: The file's polygons.
        source: The file's triangle mesh.
        graft: A graft of `source`.
        result: `source` after the graft, which supplies the normals and UVs.
    """
    records = {name: _read_records(element, body) for name, element in elements.items()}
    # Many programs read only triangles from PLY, so quads are created only if the file already has larger polygons.
    polygon_labels = _label_polygons(records["face"]) if polygons.sizes.max() > 3 else None
    patched = PatchedPolygons(polygons, source, graft, result, polygon_labels)
    face_records = {name: column[patched.source_polygon_indices] for name, column in records["face"].items()}
    source_uvs = read_corner_uvs(elements["face"], body, polygons.sizes)
    has_corner_uv = source_uvs is not None
    if source_uvs is not None and result.uv is not None:
        corner_uv = patched.gather_corner_values(source_uvs, result.uv[result.faces])
        face_records[CORNER_UV_PROPERTY] = PlyColumn(2 * patched.sizes, corner_uv[patched.corners].ravel())
    if face_records.keys() >= set(NORMAL_PROPERTIES):
        normals = _update_polygon_normals(_stack_columns(face_records, NORMAL_PROPERTIES), polygons, patched)
        face_records |= zip(NORMAL_PROPERTIES, map(PlyColumn.from_scalars, normals.T), strict=True)

    edge_columns = [(columns, name) for columns in records.values() for name in EDGE_PROPERTIES if name in columns]
    edge_vertex_indices = np.concatenate([[], *(columns[name].values for columns, name in edge_columns)]).astype(int)
    vertex_records, corner_vertex_indices, index_map = _compute_vertex_records(
        elements["vertex"], records["vertex"], edge_vertex_indices, polygons, patched, result, has_corner_uv
    )
    for columns, name in edge_columns:
        columns[name] = PlyColumn(columns[name].sizes, index_map.take(columns[name].values.astype(int), mode="clip"))
    for name in face_records.keys() & FACE_INDEX_PROPERTIES:
        face_records[name] = PlyColumn(patched.sizes, corner_vertex_indices)
    return records | {"vertex": vertex_records, "face": face_records}


def _read_records(element: PlyElement, body: bytes) -> PlyRecords:
    return {
        name: PlyColumn(ply_property.sizes, ply_property.read_values(body))
        for name, ply_property in element.properties.items()
    }


def _compute_vertex_records(
    element: PlyElement,
    records: PlyRecords,
    edge_vertex_indices: IntArray,
    polygons: Polygons,
    patched: PatchedPolygons,
    result: MeshData,
    has_corner_uv: bool,
) -> tuple[PlyRecords, IntArray, IntArray]:
    """Return the patched vertex records, the vertex of each output corner, and the new index of each old vertex."""
    vertex_count = len(polygons.positions)
    old_corner_vertices = polygons.corner_vertex_indices
    used_corners, corner_rows = np.unique(patched.corners, return_inverse=True)
    # Loose vertices are retained although no face uses them: those of edges, and those that no face used before.
    loose_indices = np.setdiff1d(
        find_retained_vertices(vertex_count, old_corner_vertices, edge_vertex_indices[edge_vertex_indices >= 0]),
        old_corner_vertices[used_corners[used_corners < len(old_corner_vertices)]],
    )
    position_indices = np.r_[loose_indices, patched.corner_vertex_indices[used_corners]]
    interpolation = AttributeInterpolation.from_rows(loose_indices) + patched.vertex_interpolation[used_corners]

    # Corners share a vertex only if their colors, normals and UVs are equal.
    attributes = {
        name: interpolation.interpolate_values(records[name].values).clip(0, records[name].values.max())
        for name in (*COLOR_PROPERTIES, "alpha")
        if name in records
    }
    uv_names = () if has_corner_uv else next((names for names in UV_PROPERTIES if records.keys() >= set(names)), ())
    for names, values, corner_indices in (
        (NORMAL_PROPERTIES, result.normals, result.normal_indices),
        (uv_names, result.uv, result.faces),
    ):
        if names and values is not None:
            old_values = _stack_columns(records, names)
            corner_values = patched.gather_corner_values(old_values[old_corner_vertices], values[corner_indices])
            attributes |= zip(names, np.r_[old_values[loose_indices], corner_values[used_corners]].T, strict=True)
    float_names = {
        name
        for name, ply_property in element.properties.items()
        if ply_property.declared_dtype.kind == "f" and not ply_property.length_struct
    }
    attributes = {name: values if name in float_names else values.round() for name, values in attributes.items()}
    vertex_indices, vertex_rows = merge_corner_vertices(position_indices, *attributes.values())
    position_indices = position_indices[vertex_rows]
    interpolation = interpolation[vertex_rows]

    scalars = {name: interpolation.interpolate_values(records[name].values) for name in float_names}
    scalars |= {name: values[vertex_rows] for name, values in attributes.items()}
    scalars |= zip(POSITION_PROPERTIES, patched.positions[position_indices].T, strict=True)
    # Unknown integer and list properties may be categorical, so they are copied instead of interpolated.
    vertex_records = {name: column[interpolation.dominant_indices] for name, column in records.items()}
    vertex_records |= {name: PlyColumn.from_scalars(values) for name, values in scalars.items()}
    index_map = np.searchsorted(np.unique(position_indices), np.arange(vertex_count))
    return vertex_records, vertex_indices[len(loose_indices) + corner_rows], index_map


def _update_polygon_normals(normals: FloatArray, polygons: Polygons, patched: PatchedPolygons) -> FloatArray:
    """Return (q, 3) `normals` with those of new and moved polygons recomputed."""
    first_corners = patched.sizes.cumsum() - patched.sizes
    vertex_indices = patched.corner_vertex_indices[patched.corners]
    polygon_indices = np.arange(len(patched.sizes)).repeat(patched.sizes)
    old_count = len(polygons.positions)
    moved_mask = np.ones(len(patched.positions), bool)
    moved_mask[:old_count] = (patched.positions[:old_count] != polygons.positions).any(axis=1)
    stale_mask = np.bincount(polygon_indices, moved_mask[vertex_indices], len(patched.sizes)) > 0
    stale_mask[len(patched.intact_polygon_indices) :] = True
    corner_positions = patched.positions[vertex_indices]
    fan_edges = corner_positions - corner_positions[first_corners[polygon_indices]]
    area_vectors = np.zeros_like(normals)
    np.add.at(area_vectors, polygon_indices, np.cross(fan_edges, np.roll(fan_edges, -1, axis=0)))
    return np.where(stale_mask[:, None], normalize_vectors(area_vectors), normals)


def _label_polygons(face_records: PlyRecords) -> IntArray:
    """Return (p,) labels that are equal for polygons whose scalar properties, other than the normal, are equal."""
    scalar_columns = [
        column.values
        for name, column in face_records.items()
        if name not in NORMAL_PROPERTIES and (column.sizes == 1).all()
    ]
    constant_column = np.zeros_like(next(iter(face_records.values())).sizes)  # There may be no scalar property.
    return np.unique(np.column_stack([constant_column, *scalar_columns]), axis=0, return_inverse=True)[1].ravel()


def _stack_columns(records: PlyRecords, names: tuple[str, ...]) -> FloatArray:
    return np.column_stack([records[name].values for name in names])
