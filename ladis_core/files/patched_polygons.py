"""Express a graft as OBJ and PLY store geometry: polygons whose vertices are not split at UV seams."""

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import AttributeInterpolation, find_first_duplicates, number_new_corners
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.polygons import Polygons
from ladis_core.files.quads import pair_triangles
from ladis_core.geometry.graft import Graft

# Two triangles may form a quad up to these dihedral angles. Authored polygons are often not planar.
_MAX_GENERATED_FOLD_ANGLE = np.radians(5)
_MAX_AUTHORED_FOLD_ANGLE = np.radians(45)
_MIN_BARYCENTRIC_WEIGHT = 1e-6
_WELD_TOLERANCE = 1e-7  # As a fraction of the mesh's extent.


class PatchedPolygons:
    """The polygons of a file after a graft.

    A polygon is intact if all of its triangles are retained. All other triangles are paired into quads where possible.
    Corners and vertices keep the file's indices, and those of the graft follow.

    Args:
        polygons: The file's p polygons.
        source: The file's triangle mesh.
        graft: A graft of `source`.
        result: `source` after the graft.
        polygon_labels: (p,) labels, or None to create no quads. Generated triangles are paired only if their donor
            polygons have equal labels.

    Attributes:
        positions: The position of each vertex.
        corner_vertex_indices: The index into `positions` of each corner.
        corner_interpolation: The map from the file's corners to all corners.
        vertex_interpolation: The map from the file's vertices to all corners.
        intact_polygon_indices: The file's intact polygons, which are the first of the q output polygons.
        source_polygon_indices: (q,) file polygon that supplies the attributes of each output polygon.
        generated_mask: (q,) whether each output polygon is generated, instead of retained or copied.
        sizes: (q,) corner count of each output polygon.
        corners: The concatenated corner indices of the output polygons.
    """

    def __init__(
        self, polygons: Polygons, source: MeshData, graft: Graft, result: MeshData, polygon_labels: IntArray | None
    ) -> None:
        corner_count = len(polygons.corner_vertex_indices)
        self._triangle_corners = np.r_[polygons.triangle_corners[graft.kept], number_new_corners(corner_count, graft)]
        self.corner_interpolation = AttributeInterpolation.from_rows(np.arange(corner_count))
        self.corner_interpolation += AttributeInterpolation.from_graft(graft, polygons.triangle_corners)
        self.vertex_interpolation = AttributeInterpolation(
            polygons.corner_vertex_indices[self.corner_interpolation.source_indices], self.corner_interpolation.weights
        )
        self.positions, welded_indices = _weld_uv_seams(polygons, source, graft)
        self.corner_vertex_indices = np.r_[polygons.corner_vertex_indices, welded_indices[graft.faces.ravel()]]

        intact_mask = np.ones(len(polygons.sizes), bool)
        intact_mask[polygons.triangle_polygon_indices[~graft.kept]] = False
        polygon_indices = polygons.triangle_polygon_indices[graft.source_face_indices]
        generated_mask = np.r_[np.zeros(graft.kept.sum(), bool), ~graft.is_copy]
        # Loose triangles are those that belong to no intact polygon.
        loose_indices = np.flatnonzero(~intact_mask[polygon_indices] | (self._triangle_corners[:, 0] >= corner_count))
        quads = np.zeros((0, 4), int)
        if polygon_labels is not None:
            quads = pair_triangles(
                result.vertices[result.faces[loose_indices]],
                self._label_wedges(result, loose_indices),
                np.where(generated_mask, -1 - polygon_labels[polygon_indices], polygon_indices)[loose_indices],
                np.where(generated_mask[loose_indices], _MAX_GENERATED_FOLD_ANGLE, _MAX_AUTHORED_FOLD_ANGLE),
            )
        unpaired_indices = np.setdiff1d(np.arange(len(loose_indices)), quads // 3)
        first_triangles = loose_indices[np.r_[quads[:, 0] // 3, unpaired_indices]]
        loose_corners = self._triangle_corners[loose_indices]

        self.intact_polygon_indices = np.flatnonzero(intact_mask)
        self.source_polygon_indices = np.r_[self.intact_polygon_indices, polygon_indices[first_triangles]]
        self.generated_mask = np.r_[np.zeros(len(self.intact_polygon_indices), bool), generated_mask[first_triangles]]
        self.sizes = np.r_[polygons.sizes[intact_mask], np.full(len(quads), 4), np.full(len(unpaired_indices), 3)]
        self.corners = np.r_[
            np.flatnonzero(intact_mask.repeat(polygons.sizes)),
            loose_corners.ravel()[quads].ravel(),
            loose_corners[unpaired_indices].ravel(),
        ]

    def gather_corner_values(self, file_values: FloatArray, result_values: FloatArray) -> FloatArray:
        """Return a value per corner from (m, 3, k) `result_values`, or (c, k) `file_values` if it is in no triangle."""
        values = self.corner_interpolation.interpolate_values(file_values)
        values[self._triangle_corners] = result_values
        return values

    def _label_wedges(self, result: MeshData, face_indices: IntArray) -> IntArray:
        """Return (k, 3) labels that are equal for corners with the same vertex, UV, color and normal."""
        sources = (result.uv, result.faces), (result.colors, result.faces), (result.normals, result.normal_indices)
        attributes = (values[indices[face_indices].ravel()] for values, indices in sources if values is not None)
        vertex_indices = self.corner_vertex_indices[self._triangle_corners[face_indices].ravel()]
        return find_first_duplicates(vertex_indices, *attributes).reshape(-1, 3)


def _weld_uv_seams(polygons: Polygons, source: MeshData, graft: Graft) -> tuple[FloatArray, IntArray]:
    """Undo the splitting of vertices at UV seams. Return the positions, and an index for each graft vertex."""
    welded_indices = np.arange(len(graft.vertices))
    welded_indices[source.faces] = polygons.faces

    # Copies on opposite sides of a seam are welded if they coincide and are interpolated from the same vertices.
    interpolation = AttributeInterpolation.from_graft(graft, welded_indices[source.faces])
    interpolation = interpolation[np.flatnonzero(graft.is_copy.repeat(3))]
    copy_indices, first_corners = np.unique(graft.faces[graft.is_copy], return_index=True)
    new_mask = copy_indices >= len(source.vertices)
    copy_indices = copy_indices[new_mask]
    interpolation = interpolation[first_corners[new_mask]]
    support_mask = np.abs(interpolation.weights) > _MIN_BARYCENTRIC_WEIGHT
    support_indices = np.sort(np.where(support_mask, interpolation.source_indices, -1), axis=1)
    extent = np.ptp(graft.vertices, axis=0).max() or 1.0
    first_copies = find_first_duplicates(
        support_indices[:, 2], support_indices, graft.vertices[copy_indices] / extent, tolerance=_WELD_TOLERANCE
    )
    welded_indices[copy_indices] = copy_indices[first_copies]

    used_indices = np.unique(graft.get_result_faces(source.faces))
    position_indices, first_indices = np.unique(welded_indices[used_indices], return_index=True)
    positions = graft.vertices.copy()
    positions[position_indices] = graft.vertices[used_indices[first_indices]]
    return positions, welded_indices
