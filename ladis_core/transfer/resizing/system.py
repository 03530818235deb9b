"""The operators of the resize's energy that depend only on the shape."""

from collections.abc import Mapping
from functools import cache, cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.schema import CageType, PrincipalAxis
from ladis_core.geometry.connectivity import compute_label_bounds, label_connected_components
from ladis_core.geometry.triangles import compute_area_vectors, compute_gradient_coefficients
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.transfer.resizing.constraints import MAX_DETAIL_SIZE
from ladis_core.transfer.resizing.lattice_basis import LatticeBasis
from ladis_core.transfer.resizing.proxy import DecimatedProxy
from ladis_core.transfer.resizing.spans import find_spans
from ladis_core.transfer.resizing.vertex_basis import VertexBasis
from ladis_core.transfer.sample_targets import compute_visibility_weights
from ladis_core.transfer.sparse_rows import build_rows

ANCHOR_WEIGHT = 1e-5  # ties each vertex to its nearest sample, which positions isolated components
FLOOR_WEIGHT = 1000.0
MAX_VERTEX_BASIS_FACE_COUNT = 60_000  # A mesh of wicker or of chains may have more even when decimated.
_MAX_CHAIN_LENGTH = 2 * MAX_DETAIL_SIZE
_CHAIN_NEIGHBOR_COUNT = 12
# A door that is ajar by up to 15° must stretch unevenly to keep its stiles, which bends it imperceptibly.
_DOOR_DEAD_ZONE = np.sin(np.radians(15)) ** 2
_MIN_SAMPLE_WEIGHT = 0.01
_SLIVER_HEIGHT = 0.003  # a thinner face does not resist strain, so a T-junction can slide along its edge
_FLOOR_TOLERANCE = 0.002


class ResizeSystem:
    """Sparse rows over the vertices. "Face" arrays have one row for each of `basis.face_indices`.

    Args:
        source: The shape.
        targets: Its samples' frames.
        is_symmetric: Whether displacements are constrained to be symmetric about x = 0.

    Attributes:
        encoding: The shape whose vertices the rows refer to: `source`, decimated if it is dense.
        source_indices: The index of each of those vertices in `source`.
        spans: The part of each horizontal axis that takes a change of size, if it is not the whole axis.
        dead_zones: (3,) the n_a² below which a face need not stay planar or parallel in a motion along each axis.
        basis: The unknowns.
        face_normals: (n, 3) unit normals.
        face_solidities: (n,) the factor of each face's resistance to strain, which is below 1 for a sliver.
        gradient_rows: (3 n, vertex_count) the x, y and z derivative within each face.
        sample_rows: (sample_count, vertex_count) barycentric interpolation at each sample.
        sample_weights: (sample_count, 3) how reliable and how visible each sample's target is along each axis.
        sample_tree: The samples' positions.
        face_sample_indices: (n,) the sample nearest to each face.
        anchor_indices: The vertices of those faces.
        anchor_sample_indices: The sample nearest to each of them.
        anchor_rows: (anchor_count, vertex_count) selects them.
        anchor_weights: (anchor_count, 3) a small weight, and FLOOR_WEIGHT along z for those on the floor.
    """

    def __init__(self, source: Encoding, is_symmetric: bool) -> None:
        is_dense = source.topology.is_dense and not source.is_dense_proxy
        self._proxy = DecimatedProxy(source) if is_dense else None
        self.encoding = encoding = self._proxy.encoding if self._proxy else source
        self.source_indices = self._proxy.vertex_indices if self._proxy else np.arange(len(source.vertices))
        self._frames = source.samples.frames
        vertices, faces, samples = encoding.vertices, encoding.faces, encoding.samples
        self.spans = find_spans(source)
        self.dead_zones = np.array([_DOOR_DEAD_ZONE * ("door" in source.category.slot_indices), 0, 0])
        self.basis: VertexBasis | LatticeBasis
        if max(len(faces), len(vertices) // 3) <= MAX_VERTEX_BASIS_FACE_COUNT and not encoding.is_dense_proxy:
            self.basis = VertexBasis(vertices, faces, is_symmetric, self.spans.keys(), self.dead_zones)
        else:
            sample_face_indices = np.append(samples.face_indices, samples.opposite_face_indices)
            self.basis = LatticeBasis(vertices, faces, sample_face_indices, is_symmetric)

        self.get_basis_matrix = cache(self.basis.build_matrix)

        self._faces = faces[self.basis.face_indices]
        self.face_normals = normalize_vectors(compute_area_vectors(vertices, self._faces))
        coefficients = compute_gradient_coefficients(vertices, self._faces)
        heights = 1 / np.linalg.norm(coefficients, axis=1).max(axis=1)
        # A decimated sliver stands for real faces, which would fold if it yielded.
        self.face_solidities = np.clip(heights / _SLIVER_HEIGHT, float(is_dense), 1) ** 2
        self.gradient_rows = build_rows(self._faces.repeat(3, axis=0), coefficients.reshape(-1, 3), len(vertices))

        self.sample_rows = build_rows(faces[samples.face_indices], samples.barycentric_weights, len(vertices))
        reliability = encoding.confidence[:, None] ** 4 + _MIN_SAMPLE_WEIGHT
        self.sample_weights = compute_visibility_weights(encoding)[0] * reliability
        self.sample_tree = KDTree(samples.points)
        self.face_sample_indices = self.sample_tree.query(vertices[self._faces].mean(axis=1))[1]
        self.anchor_indices = np.unique(self._faces)
        self.anchor_sample_indices = self.sample_tree.query(vertices[self.anchor_indices])[1]
        self.anchor_rows = build_rows(self.anchor_indices[:, None], np.ones(1), len(vertices))
        is_on_floor = vertices[self.anchor_indices, 2:] < _FLOOR_TOLERANCE
        self.anchor_weights = ANCHOR_WEIGHT + FLOOR_WEIGHT * is_on_floor * (0, 0, 1)

    def evaluate_unknowns(self, unknowns: Mapping[int, FloatArray], points: FloatArray | None = None) -> FloatArray:
        """Compute (n, 3) displacements from the `unknowns` of `basis` for each axis that moves.

        Args:
            unknowns: The solution for each axis.
            points: (n, 3) positions that follow the mesh, or None for the source's vertices.
        """
        displacements = np.zeros((len(self.encoding.vertices if points is None else points), 3))
        matrices = None if points is None else self.basis.build_interpolations(points, unknowns)
        for axis, values in unknowns.items():
            displacements[:, axis] = (self.get_basis_matrix(axis) if matrices is None else matrices[axis]) @ values
        return self._proxy.interpolate_displacements(displacements) if self._proxy and points is None else displacements

    def evaluate_samples(self, unknowns: Mapping[int, FloatArray]) -> FloatArray:
        """Compute the (sample_count, 3) displacements of the samples from the `unknowns` of each axis that moves."""
        displacements = np.zeros(self.sample_weights.shape)
        for axis, values in unknowns.items():
            displacements[:, axis] = self.sample_rows @ (self.get_basis_matrix(axis) @ values)
        return displacements

    def compute_jacobians(self, targets: FloatArray) -> FloatArray:
        """Convert a target array to (sample_count, 3, 3) matrices with ∂t_a/∂b at [:, b, a]."""
        return self._frames.transpose(1, 2, 0) @ targets[1:].swapaxes(0, 1)

    @cached_property
    def support_mask(self) -> BoolArray:
        """(sample_count,) samples of vertical supports, which lengthen with their cage however short they are."""
        is_support = [
            slot.cage.type in (CageType.SUPPORT, CageType.RADIAL)
            and slot.principal_axis == PrincipalAxis.Z
            and "cabinet" not in slot.roles
            for slot in self.encoding.category.slots
        ]
        return np.array(is_support)[self.encoding.slot_indices]

    @cached_property
    def detail_mask(self) -> BoolArray:
        """(n, 3) faces of small components, for each axis along which they are rigid."""
        _, components = np.unique(self.basis.component_indices[self._faces[:, 0]], return_inverse=True)
        low, high = compute_label_bounds(self.encoding.vertices[self._faces.ravel()], components.repeat(3))
        is_detail = (high - low).max(axis=1) < MAX_DETAIL_SIZE
        is_rigid = np.zeros(low.shape, bool)
        if is_detail.any():
            is_rigid[is_detail] = _measure_chain_extents(low[is_detail], high[is_detail]) < _MAX_CHAIN_LENGTH
        support_fractions = np.bincount(components, self.support_mask[self.face_sample_indices]) / np.bincount(
            components
        )
        is_foot = (support_fractions > 0.2) & (low[:, 2] < 0.01)
        is_rigid[is_foot, 2] = False
        return is_rigid[components]


def _measure_chain_extents(low: FloatArray, high: FloatArray) -> FloatArray:
    """Measure the (n, 3) extent of the chain of overlapping details that each of n details belongs to.

    A long chain, such as a fringe, must stretch. If its links were rigid, so would be the member that carries it.

    Args:
        low: (n, 3) lower bounds of the details.
        high: (n, 3) upper bounds.
    """
    centers = (low + high) / 2
    neighbors = KDTree(centers).query(centers, range(1, min(_CHAIN_NEIGHBOR_COUNT, len(centers)) + 1))[1]
    overlaps = ((low[:, None] <= high[neighbors]) & (low[neighbors] <= high[:, None])).all(axis=2)
    labels = label_connected_components(np.nonzero(overlaps)[0], neighbors[overlaps], len(centers))
    labels = np.unique(labels, return_inverse=True)[1]
    chain_low, chain_high = compute_label_bounds(np.vstack([low, high]), np.tile(labels, 2))
    return (chain_high - chain_low)[labels]
