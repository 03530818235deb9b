"""Removal and insertion of faces through BMesh, which preserves all attributes of the other faces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import bmesh
import numpy as np

from ..tasks import Task
from . import arrays, face_labels, ids, lightmaps, normals
from .arrays import Array

MAX_CONTINUOUS_ANGLE = math.radians(15)  # at the boundary of a faired patch
SHARP_ANGLE_THRESHOLD = math.radians(40)  # as in the files that the engine writes
MAX_QUAD_FOLD_ANGLE = SHARP_ANGLE_THRESHOLD / 2  # between two triangles that are joined
MAX_QUAD_SHAPE_ANGLE = math.radians(75)  # the deviation of a joined quad's corners from right angles
PATCH_TOLERANCE = 1e-4  # between the vertices of equivalent patches, relative to the largest coordinate
EDGE_WEIGHT_TOLERANCE = 0.05  # the barycentric distance of a new edge from the source edge whose attributes it gets
BISECT_TOLERANCE = 1e-6  # in object space
MAX_STRAIGHT_ANGLE = 1e-3
NEW_ELEMENT = -1

_SOURCE_INDEX_ATTRIBUTE = "ladis_origin"


@dataclass(frozen=True, eq=False)
class PolygonPatch:
    """A topology change of one base mesh, in its object space and with its indices.

    Attributes:
        removed_polygons: (r,) indices of the polygons to remove.
        new_vertices: (k, 3) positions.
        faces: (t, 3) new triangles, as indices into the mesh's vertices followed by `new_vertices`.
        source_corners: (t, 3) corners of the source triangle from which each new triangle gets its attributes.
        barycentric_weights: (t, 3, 3) coordinates of each new corner in its source triangle.
        is_copy: (t,) True for a copy of existing surface, and False for generated surface.
        mirror_planes: A point and an outward normal for each plane beyond which a Mirror modifier creates the faces.
        is_creased: Whether sharp generated edges get a crease, so that subdivision preserves them.
    """

    removed_polygons: Array
    new_vertices: Array
    faces: Array
    source_corners: Array
    barycentric_weights: Array
    is_copy: Array
    mirror_planes: Sequence[tuple[Array, Array]] = ()
    is_creased: bool = False

    @property
    def is_empty(self) -> bool:
        """Whether the patch neither removes nor adds a face."""
        return not (len(self.removed_polygons) or len(self.faces))

    def is_equivalent(self, other: "PolygonPatch") -> bool:
        """Returns whether `other` has the same topology, and the same vertices within `PATCH_TOLERANCE`."""
        tolerance = PATCH_TOLERANCE * np.abs(self.new_vertices).max(initial=0)
        return (
            np.array_equal(self.removed_polygons, other.removed_polygons)
            and np.array_equal(self.faces, other.faces)
            and np.allclose(self.new_vertices, other.new_vertices, rtol=0, atol=tolerance)
        )


class PatchResult(NamedTuple):
    """The correspondence between a patched mesh and the previous one.

    Attributes:
        source_indices: (n,) index of each vertex into the previous vertices followed by the patch's `new_vertices`.
        origins: The previous index of each element or `NEW_ELEMENT`, for the domains "POINT", "EDGE" and "FACE".
    """

    source_indices: Array
    origins: dict[str, Array]


def apply_polygon_patch(mesh_uid: int, patch: PolygonPatch, tracks_origins: bool = False) -> Task[PatchResult]:
    """Applies `patch` to the mesh `mesh_uid` in place. The result has `origins` only if `tracks_origins` is set."""
    builder = _PatchBuilder(ids.find_mesh(mesh_uid), patch, tracks_origins)
    try:
        yield from builder.build_mesh()
        origins = yield from builder.find_origins()
        builder.bm.to_mesh(ids.find_mesh(mesh_uid))
        yield None
    finally:
        builder.bm.free()
    yield None
    mesh = ids.find_mesh(mesh_uid)
    source_indices: Array = np.zeros(0, int)
    if mesh.vertices:
        source_indices = arrays.read_array(mesh.attributes[_SOURCE_INDEX_ATTRIBUTE].data, "value", dtype=np.int32)
    if _SOURCE_INDEX_ATTRIBUTE in mesh.attributes:
        mesh.attributes.remove(mesh.attributes[_SOURCE_INDEX_ATTRIBUTE])
    normals.unpack_normals(mesh)
    return PatchResult(source_indices, origins)


class _PatchBuilder:
    """Applies one patch to a BMesh.

    Attributes are interpolated from stencils. A stencil is a temporary copy of a source triangle whose corners are
    the three unit vectors, so that the position of a point on it equals its barycentric coordinates.
    """

    def __init__(self, mesh: Any, patch: PolygonPatch, tracks_origins: bool) -> None:
        self._patch = patch
        self._mesh_uid = mesh.session_uid
        self._vertex_count = len(mesh.vertices)
        face_starts = arrays.read_face_starts(mesh)
        self._source_vertices = arrays.read_corner_vertices(mesh)[patch.source_corners]
        self._source_polygons = np.searchsorted(face_starts, patch.source_corners[:, 0], "right") - 1
        self._source_corner_offsets = patch.source_corners - face_starts[self._source_polygons, None]
        self._corner_normals = self._transfer_custom_normals(mesh)
        index_attribute = mesh.attributes.new(_SOURCE_INDEX_ATTRIBUTE, "INT", "POINT")
        arrays.write_array(index_attribute.data, "value", np.arange(self._vertex_count), np.int32)
        if patch.is_creased and "crease_edge" not in mesh.attributes:
            mesh.attributes.new("crease_edge", "FLOAT", "EDGE")
        self.bm: Any = bmesh.new()
        sequences = {"POINT": self.bm.verts, "EDGE": self.bm.edges, "FACE": self.bm.faces}
        self._tracked_sequences: dict[str, Any] = sequences if tracks_origins else {}
        self._original_elements: dict[str, list[Any]] = {}  # by domain
        self._vertices: dict[int, Any] = {}  # by index in `patch.faces`
        self._stencils: dict[tuple[int, ...], Any] = {}  # by source corners
        self._faces_to_remove: list[Any] = []
        self._removed_face_edges: list[Any] = []
        self._copied_faces: dict[Any, tuple[int, bool]] = {}  # the source polygon, and whether it is mirrored
        self._generated_faces: list[Any] = []

    def build_mesh(self) -> Iterator[None]:
        """Loads the mesh into `bm` and applies the patch. Yields wherever the task may pause."""
        for run_stage in (
            self._load_mesh,
            self._create_stencils,
            self._remove_faces,
            self._add_faces,
            self._remove_unused_geometry,
            self._mark_sharp_edges,
        ):
            yield None
            yield from run_stage()
        faces = self._join_generated_triangles()
        yield None
        yield from self._join_copied_triangles(faces)
        self._clip_at_mirror_planes(faces)
        self._dissolve_diagonal_vertices([face for face in faces if face.is_valid])

    def find_origins(self) -> Task[dict[str, Array]]:
        """Returns `PatchResult.origins`. A removed element is invalid, even if a new one reuses its memory."""
        origins = {}
        for domain, sequence in self._tracked_sequences.items():
            yield None
            sequence.index_update()
            origins[domain] = np.full(len(sequence), NEW_ELEMENT)
            indices = np.array([item.index if item.is_valid else -1 for item in self._original_elements[domain]], int)
            origins[domain][indices[indices >= 0]] = np.flatnonzero(indices >= 0)
        return origins

    def _transfer_custom_normals(self, mesh: Any) -> Array:
        """Packs the custom normals, and returns (t, 3, 3) normals of the new corners. Zero means no custom normal."""
        patch = self._patch
        mesh_normals = normals.pack_normals(mesh)
        if mesh_normals is None:
            return np.zeros(patch.barycentric_weights.shape)
        positions = np.concatenate([arrays.read_positions(mesh), patch.new_vertices])
        source_normals = patch.barycentric_weights @ mesh_normals[patch.source_corners]
        source_triangles = patch.barycentric_weights @ positions[self._source_vertices]
        corner_normals = normals.transfer_normals(source_normals, source_triangles, positions[patch.faces])
        return corner_normals * patch.is_copy[:, None, None]

    def _load_mesh(self) -> Iterator[None]:
        bm = self.bm
        patch = self._patch
        bm.from_mesh(ids.find_mesh(self._mesh_uid), use_shape_key=True, face_normals=False, vertex_normals=False)
        yield None
        for domain, sequence in self._tracked_sequences.items():
            self._original_elements[domain] = list(sequence)
            yield None
        bm.verts.ensure_lookup_table()
        bm.faces.ensure_lookup_table()
        used_indices = np.union1d(self._source_vertices, patch.faces[patch.faces < self._vertex_count])
        self._vertices = {index: bm.verts[index] for index in used_indices.tolist()}
        self._faces_to_remove = [bm.faces[index] for index in patch.removed_polygons.tolist()]

    def _create_stencils(self) -> Iterator[None]:
        bm = self.bm
        _, triangle_indices = np.unique(self._patch.source_corners, axis=0, return_index=True)
        # A new face invalidates the lookup table, so all source faces are resolved first.
        source_faces = [bm.faces[self._source_polygons[index]] for index in triangle_indices]
        for index, source_face in zip(triangle_indices, source_faces, strict=True):
            offsets = self._source_corner_offsets[index].tolist()
            source_loops = [source_face.loops[offset % len(source_face.loops)] for offset in offsets]
            vertices = [bm.verts.new(axis, loop.vert) for axis, loop in zip(np.eye(3), source_loops, strict=True)]
            stencil = bm.faces.new(vertices, source_face)
            for loop, source_loop in zip(stencil.loops, source_loops, strict=True):
                loop.copy_from(source_loop)
            stencil.normal_update()
            self._stencils[tuple(self._patch.source_corners[index])] = stencil
            yield None

    def _remove_faces(self) -> Iterator[None]:
        for face in self._faces_to_remove:
            self._removed_face_edges += face.edges
            self.bm.faces.remove(face)
            yield None

    def _add_faces(self) -> Iterator[None]:
        bm = self.bm
        patch = self._patch
        normal_layer = bm.loops.layers.float_vector.get(normals.PACKED_NORMALS_ATTRIBUTE)
        new_face_layer = bm.faces.layers.int.get(lightmaps.NEW_FACE_ATTRIBUTE)
        label_layers = [layer for name in face_labels.LABEL_ATTRIBUTES if (layer := bm.faces.layers.int.get(name))]
        for triangle_index, vertex_indices in enumerate(patch.faces.tolist()):
            stencil = self._stencils[tuple(patch.source_corners[triangle_index])]
            new_indices = {index for index in vertex_indices if index not in self._vertices}
            for index in new_indices:
                self._vertices[index] = bm.verts.new(patch.new_vertices[index - self._vertex_count])
            face = self._create_face([self._vertices[index] for index in vertex_indices], stencil)
            if new_face_layer:
                face[new_face_layer] = 1
            for corner, (loop, index) in enumerate(zip(face.loops, vertex_indices, strict=True)):
                weights = patch.barycentric_weights[triangle_index, corner]
                self._interpolate_attributes(loop, stencil, weights, index if index in new_indices else None)
                if normal_layer:
                    loop[normal_layer] = self._corner_normals[triangle_index, corner]
            if patch.is_copy[triangle_index]:
                is_mirrored = np.linalg.det(patch.barycentric_weights[triangle_index]) < 0
                self._copied_faces[face] = self._source_polygons[triangle_index], is_mirrored
                self._copy_edge_attributes(face, triangle_index)
            else:
                self._generated_faces.append(face)
                face.smooth = True
                for layer in label_layers:
                    face[layer] = 0
            yield None

    def _remove_unused_geometry(self) -> Iterator[None]:
        """Removes the stencils, and the edges and vertices that only removed faces used."""
        for vertex in [vertex for stencil in self._stencils.values() for vertex in stencil.verts]:
            self.bm.verts.remove(vertex)
            yield None
        for edge in self._removed_face_edges:
            if edge.is_valid and not edge.link_faces:
                endpoints = list(edge.verts)
                self.bm.edges.remove(edge)
                for vertex in endpoints:
                    if not vertex.link_edges:
                        self.bm.verts.remove(vertex)
                yield None

    def _mark_sharp_edges(self) -> Iterator[None]:
        """Marks the folds of the generated surface as sharp, and its boundary unless it continues the source."""
        generated_faces = set(self._generated_faces)
        for face in (*self._copied_faces, *generated_faces):
            face.normal_update()
        for edge in dict.fromkeys(edge for face in self._generated_faces for edge in face.edges):
            is_interior = generated_faces.issuperset(edge.link_faces)
            if is_interior:
                edge.smooth = edge.calc_face_angle(0) < SHARP_ANGLE_THRESHOLD
            else:
                edge.smooth &= edge.calc_face_angle(math.pi) < MAX_CONTINUOUS_ANGLE
            if self._patch.is_creased and is_interior and not edge.smooth:
                edge[self.bm.edges.layers.float["crease_edge"]] = 1
            yield None

    def _join_generated_triangles(self) -> list[Any]:
        """Joins pairs of generated triangles into quads, and returns the generated faces that remain."""
        if not self._generated_faces:
            return []
        quads = bmesh.ops.join_triangles(
            self.bm,
            faces=self._generated_faces,
            cmp_uvs=True,
            cmp_materials=True,
            angle_face_threshold=MAX_QUAD_FOLD_ANGLE,
            angle_shape_threshold=MAX_QUAD_SHAPE_ANGLE,
        )["faces"]
        return [face for face in self._generated_faces + quads if face.is_valid]

    def _join_copied_triangles(self, output_faces: list[Any]) -> Iterator[None]:
        """Joins adjacent copies of one source polygon into a polygon, and appends the results to `output_faces`.

        Texture strips stay separate, because they are mirrored alternately.
        """
        while self._copied_faces:
            seed_face, source_key = self._copied_faces.popitem()
            component: Any = [seed_face]
            for face in component:  # The list is also the traversal queue.
                for neighbor in (neighbor for edge in face.edges for neighbor in edge.link_faces):
                    if self._copied_faces.get(neighbor) == source_key:
                        del self._copied_faces[neighbor]
                        component.append(neighbor)
            polygon = bmesh.utils.face_join(component) if len(component) > 1 else None
            output_faces += [polygon] if polygon else component
            yield None

    def _dissolve_diagonal_vertices(self, faces: list[Any]) -> None:
        """Dissolves the new vertices of `faces` that only divide a straight edge, where a cut crossed a diagonal."""
        index_layer = self.bm.verts.layers.int[_SOURCE_INDEX_ATTRIBUTE]
        vertices = [
            vertex
            for vertex in dict.fromkeys(vertex for face in faces if len(face.verts) > 4 for vertex in face.verts)
            if vertex[index_layer] >= self._vertex_count
            and len(vertex.link_edges) == 2
            and vertex.calc_edge_angle() < MAX_STRAIGHT_ANGLE
        ]
        if vertices:
            bmesh.ops.dissolve_verts(self.bm, verts=vertices)

    def _clip_at_mirror_planes(self, faces: list[Any]) -> None:
        """Removes the parts of `faces` that a Mirror modifier creates again."""
        if not faces:
            return
        geometry = list(dict.fromkeys(element for face in faces for element in (face, *face.edges, *face.verts)))
        for point, normal in self._patch.mirror_planes:
            geometry = bmesh.ops.bisect_plane(
                self.bm,
                geom=geometry,
                dist=BISECT_TOLERANCE,
                plane_co=point.tolist(),
                plane_no=normal.tolist(),
                clear_outer=True,
            )["geom"]

    def _create_face(self, vertices: list[Any], stencil: Any) -> Any:
        try:
            return self.bm.faces.new(vertices, stencil)
        except ValueError:  # BMesh allows the back face of a double-sided surface only on separate vertices.
            return self.bm.faces.new([self.bm.verts.new(vertex.co, vertex) for vertex in vertices], stencil)

    def _interpolate_attributes(self, loop: Any, stencil: Any, weights: Array, new_vertex_index: int | None) -> None:
        """Sets the corner attributes of `loop` from `stencil`, at the (3,) barycentric `weights`.

        Also sets the attributes of its vertex, unless `new_vertex_index` is None.
        """
        vertex = loop.vert
        layers = self.bm.verts.layers
        position = vertex.co.copy()
        # UVs are extrapolated beyond the source triangle, but vertex weights and colors must not be.
        clamped_weights = weights.clip(0) / weights.clip(0).sum()
        if new_vertex_index is not None:
            vertex.co = clamped_weights
            loop.copy_from_face_interp(stencil, True)
            vertex[layers.int[_SOURCE_INDEX_ATTRIBUTE]] = new_vertex_index
            if key_layers := layers.shape.values():
                offset = position - vertex[key_layers[0]]
                for layer in key_layers:
                    vertex[layer] = vertex[layer] + offset
        vertex.co = clamped_weights
        loop.copy_from_face_interp(stencil, False)
        for layer in self.bm.loops.layers.uv.values() if weights.min() < 0 else ():
            loop[layer].uv = weights @ [stencil_loop[layer].uv for stencil_loop in stencil.loops]
        vertex.co = position

    def _copy_edge_attributes(self, face: Any, triangle_index: int) -> None:
        """Copies sharpness, seams and creases to the new edges of `face` that lie on edges of its source triangle."""
        weights = np.abs(self._patch.barycentric_weights[triangle_index])
        source_vertices = self._source_vertices[triangle_index].tolist()
        index_layer = self.bm.verts.layers.int[_SOURCE_INDEX_ATTRIBUTE]
        # On a source edge, the weight of the opposite source corner is zero at both endpoints.
        for loop, edge_weights in zip(face.loops, weights + weights[[1, 2, 0]], strict=True):
            opposite_corner = edge_weights.argmin()
            endpoints = {self._vertices[source_vertices[corner]] for corner in range(3) if corner != opposite_corner}
            is_new = max(vertex[index_layer] for vertex in loop.edge.verts) >= self._vertex_count
            is_on_source_edge = edge_weights.min() < EDGE_WEIGHT_TOLERANCE and len(endpoints) == 2
            if is_new and is_on_source_edge and (source_edge := self.bm.edges.get(list(endpoints))):
                loop.edge.copy_from(source_edge)
