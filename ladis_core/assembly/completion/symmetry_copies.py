"""The triangles of a mesh whose images under a symmetry have no counterpart in the mesh."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.completion.symmetry import Symmetry
from ladis_core.assembly.mesh_operations.welded_mesh import (
    EXACT_MATCH_TOLERANCE,
    MAX_SYMMETRY_TOLERANCE,
    WeldedMesh,
    weld_vertices,
)
from ladis_core.geometry.connectivity import compute_boundary_mask, label_face_components
from ladis_core.geometry.vectors import compute_dot_products

# The barycentric coordinates at which each triangle is tested for a counterpart.
_PROBE_WEIGHTS = np.array([(0.32, 0.33, 0.35), (0.7, 0.14, 0.16), (0.16, 0.7, 0.14), (0.14, 0.16, 0.7)])
_MIN_SYMMETRY_TOLERANCE = 0.002
_MIN_WHOLE_COMPONENT_FRACTION = 0.6  # of a component's area
_MAX_SMALL_FACE_AREA = 5e-5
_MAX_POLYGONS_PER_FACE = 12


class CopyBoundary(NamedTuple):
    """The k boundary edges of the copied triangles."""

    triangle_indices: IntArray  # (k,)
    segments: FloatArray  # (k, 2, 3)
    is_joined: BoolArray  # (k,) the edge lies on the mesh's boundary
    is_boundary_image: BoolArray  # (k,) its preimage does

    @property
    def lengths(self) -> FloatArray:
        """(k,) edge lengths."""
        return np.linalg.norm(self.segments[:, 1] - self.segments[:, 0], axis=1)


@dataclass(frozen=True, eq=False)
class SymmetryCopies:
    """Images under `symmetry` of faces, or parts of faces, of `welded_mesh`. They keep their sources' corner order."""

    welded_mesh: WeldedMesh
    symmetry: Symmetry
    source_face_indices: IntArray  # (k,)
    barycentric_weights: FloatArray  # (k, 3, 3) the corners of each triangle in its source face
    symmetry_tolerance: float  # the measured asymmetry of the mesh

    @classmethod
    def from_faces(cls, mesh: WeldedMesh, symmetry: Symmetry, face_indices: IntArray) -> "SymmetryCopies":
        """Copy those of `face_indices` that have no counterpart. An image that crosses a boundary edge is split."""
        source_faces, weights = _split_faces_at_boundary(mesh, symmetry, face_indices)
        triangles = weights @ mesh.vertices[mesh.faces[source_faces]]
        distances = np.zeros((len(triangles), len(_PROBE_WEIGHTS)))
        probes, normals = _PROBE_WEIGHTS @ triangles, mesh.normals[source_faces]
        distances[:, 0] = _compute_counterpart_distances(mesh, symmetry, probes[:, 0], normals)
        # One exact match settles a small face.
        is_undecided = (distances[:, 0] > EXACT_MATCH_TOLERANCE) | (mesh.areas[source_faces] > _MAX_SMALL_FACE_AREA)
        other_count = len(_PROBE_WEIGHTS) - 1
        distances[is_undecided, 1:] = _compute_counterpart_distances(
            mesh, symmetry, probes[is_undecided, 1:].reshape(-1, 3), normals[is_undecided].repeat(other_count, axis=0)
        ).reshape(-1, other_count)
        is_unmatched = np.isinf(distances).mean(axis=1) >= 0.5
        asymmetry = 2 * np.quantile(np.append(distances[np.isfinite(distances)], 0), 0.9)
        tolerance = float(np.clip(asymmetry, _MIN_SYMMETRY_TOLERANCE, MAX_SYMMETRY_TOLERANCE))
        return cls(mesh, symmetry, source_faces[is_unmatched], weights[is_unmatched], tolerance)

    def select_faces(self, triangle_mask: BoolArray) -> "SymmetryCopies":
        """Keep the triangles in `triangle_mask`.

        A connected component that is mostly selected and closes no hole is copied whole. That restores its faces that
        lie flat against another component, and therefore appear to have a counterpart.
        """
        mesh = self.welded_mesh
        valid_faces = mesh.valid_face_indices
        components = mesh.component_indices
        source_faces = self.source_face_indices[triangle_mask]
        weights = self.barycentric_weights[triangle_mask]
        total_areas = np.bincount(components[valid_faces], mesh.areas[valid_faces], components.max() + 1)
        triangle_areas = mesh.areas[source_faces] * abs(np.linalg.det(weights))
        selected_areas = np.bincount(components[source_faces], triangle_areas, len(total_areas))
        is_whole = selected_areas > _MIN_WHOLE_COMPONENT_FRACTION * total_areas
        is_whole[components[self.source_face_indices[self.sealed_mask[self.patch_indices]]]] = False

        partial_mask = ~is_whole[components[source_faces]]
        whole_faces = valid_faces[is_whole[components[valid_faces]]]
        return replace(
            self,
            source_face_indices=np.concatenate([source_faces[partial_mask], whole_faces]),
            barycentric_weights=np.concatenate([weights[partial_mask], _create_identity_weights(len(whole_faces))]),
        )

    @cached_property
    def triangles(self) -> FloatArray:
        """(k, 3, 3) corner positions."""
        mesh = self.welded_mesh
        return self.symmetry(self.barycentric_weights @ mesh.vertices[mesh.faces[self.source_face_indices]])

    @cached_property
    def faces(self) -> IntArray:
        """(k, 3) welded indices into the flattened corners of `triangles`."""
        return weld_vertices(self.triangles.reshape(-1, 3)).reshape(-1, 3)

    @cached_property
    def patch_indices(self) -> IntArray:
        """(k,) the connected patch of each triangle."""
        return label_face_components(self.faces)

    @cached_property
    def boundary(self) -> CopyBoundary:
        """The boundary edges of `faces`."""
        triangle_indices, corner_indices = np.nonzero(compute_boundary_mask(self.faces))
        segments = self.triangles[triangle_indices[:, None], (corner_indices[:, None] + (0, 1)) % 3]
        midpoints = segments.mean(axis=1)
        distances = self.welded_mesh.find_nearest_boundary_edges(midpoints)[0]
        preimage_distances = self.welded_mesh.find_nearest_boundary_edges(self.symmetry.inverse(midpoints))[0]
        return CopyBoundary(
            triangle_indices,
            segments,
            is_joined=distances < self.symmetry_tolerance,
            is_boundary_image=preimage_distances < EXACT_MATCH_TOLERANCE,
        )

    @cached_property
    def sealed_mask(self) -> BoolArray:
        """(patch_count,) the patches that close a hole: they meet the mesh along its boundary, not its interior."""
        mesh = self.welded_mesh
        boundary = self.boundary
        normals = mesh.normals[self.source_face_indices[boundary.triangle_indices]] @ self.symmetry.linear.T
        is_on_surface = np.isfinite(mesh.project_along_normals(boundary.segments.mean(axis=1), normals)[0])
        is_on_interior = is_on_surface & ~boundary.is_joined & ~boundary.is_boundary_image
        edge_patches = self.patch_indices[boundary.triangle_indices]
        patch_count = self.patch_indices.max(initial=-1) + 1
        joined_lengths = np.bincount(edge_patches, boundary.lengths * boundary.is_joined, patch_count)
        interior_lengths = np.bincount(edge_patches, boundary.lengths * is_on_interior, patch_count)
        return joined_lengths > 0.4 * interior_lengths + 0.01


def _create_identity_weights(face_count: int) -> FloatArray:
    return np.broadcast_to(np.eye(3), (face_count, 3, 3))


def _compute_counterpart_distances(
    mesh: WeldedMesh, symmetry: Symmetry, points: FloatArray, normals: FloatArray
) -> FloatArray:
    """Return the distance from each point's image to the surface, or inf if there is no counterpart.

    A nearby face does not count if it is the exact image of some other face.
    """
    images = symmetry(points)
    image_normals = normals @ symmetry.linear.T
    signed_distances, hit_faces = mesh.project_along_normals(images, image_normals)
    distances = abs(signed_distances)
    inexact_indices = np.flatnonzero(np.isfinite(distances) & (distances > 3 * EXACT_MATCH_TOLERANCE))
    hit_points = images[inexact_indices] + signed_distances[inexact_indices, None] * image_normals[inexact_indices]
    preimage_normals = mesh.normals[hit_faces[inexact_indices]] @ symmetry.linear
    reverse_distances = abs(mesh.project_along_normals(symmetry.inverse(hit_points), preimage_normals)[0])
    has_better_match = (reverse_distances < EXACT_MATCH_TOLERANCE) & (
        distances[inexact_indices] > 5 * reverse_distances
    )
    distances[inexact_indices[has_better_match]] = np.inf
    return distances


def _split_faces_at_boundary(
    mesh: WeldedMesh, symmetry: Symmetry, face_indices: IntArray
) -> tuple[IntArray, FloatArray]:
    """Split the faces whose images cross a boundary edge. Return each triangle's face and barycentric corners."""
    crossed_faces, corner_distances = _find_boundary_crossings(mesh, symmetry, face_indices)
    polygons_by_face: dict[int, list[FloatArray]] = defaultdict(lambda: [np.eye(3)])
    for face, distances in zip(crossed_faces.tolist(), corner_distances, strict=True):
        # Both halves are kept, because the inside of one boundary edge can be the outside of another.
        if len(polygons := polygons_by_face[face]) < _MAX_POLYGONS_PER_FACE:
            polygons_by_face[face] = [
                half for polygon in polygons for half in _split_polygon(polygon, polygon @ distances)
            ]

    fan_faces = []
    fan_weights = []
    for face, polygons in polygons_by_face.items():
        for polygon in polygons:
            for corner in range(1, len(polygon) - 1):
                fan_faces.append(face)
                fan_weights.append(polygon[[0, corner, corner + 1]])
    unsplit_faces = np.setdiff1d(face_indices, crossed_faces)
    return (
        np.concatenate([unsplit_faces, np.array(fan_faces, int)]),
        np.concatenate([_create_identity_weights(len(unsplit_faces)), np.reshape(fan_weights, (-1, 3, 3))]),
    )


def _find_boundary_crossings(
    mesh: WeldedMesh, symmetry: Symmetry, face_indices: IntArray
) -> tuple[IntArray, FloatArray]:
    """For each image that crosses a boundary edge, return its face and its corners' signed distances past the edge."""
    points, edge_indices = mesh.boundary_samples
    preimages = symmetry.inverse(points + 2 * EXACT_MATCH_TOLERANCE * mesh.boundary_normals[edge_indices])
    preimage_normals = mesh.normals[mesh.boundary_face_indices[edge_indices]] @ symmetry.linear
    signed_distances, hit_faces = mesh.project_along_normals(preimages, preimage_normals)
    distances = abs(signed_distances)
    min_distances = np.full(len(mesh.faces), np.inf)
    np.minimum.at(min_distances, hit_faces, distances)
    is_hit = np.isfinite(distances) & (distances < 3 * min_distances[hit_faces] + _MIN_SYMMETRY_TOLERANCE)
    is_hit &= np.isin(hit_faces, face_indices)
    hit_faces, edge_indices = np.unique(np.column_stack([hit_faces, edge_indices])[is_hit], axis=0).T

    corner_offsets = symmetry(mesh.vertices[mesh.faces[hit_faces]]) - mesh.boundary_segments[edge_indices, :1]
    corner_distances = compute_dot_products(corner_offsets, mesh.boundary_normals[edge_indices, None])
    has_inner_corner = corner_distances.min(axis=1) < -EXACT_MATCH_TOLERANCE
    has_outer_corner = corner_distances.max(axis=1) > EXACT_MATCH_TOLERANCE
    is_crossed = has_inner_corner & has_outer_corner
    return hit_faces[is_crossed], corner_distances[is_crossed]


def _split_polygon(polygon: FloatArray, distances: FloatArray) -> list[FloatArray]:
    """Split a convex `polygon` at the zero level of the signed `distances` of its corners."""
    signs = [(value > EXACT_MATCH_TOLERANCE) - (value < -EXACT_MATCH_TOLERANCE) for value in distances.tolist()]
    if min(signs) >= 0 or max(signs) <= 0:
        return [polygon]
    signed_corners = []
    for start, sign in enumerate(signs):
        end = (start + 1) % len(signs)
        signed_corners.append((polygon[start], sign))
        if sign * signs[end] < 0:
            weighted_sum = polygon[end] * distances[start] - polygon[start] * distances[end]
            signed_corners.append((weighted_sum / (distances[start] - distances[end]), 0))
    return [np.array([corner for corner, sign in signed_corners if sign != excluded]) for excluded in (1, -1)]
