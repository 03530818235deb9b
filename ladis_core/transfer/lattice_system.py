"""The rows of the lattice's least-squares fit, which depend only on the shape. `lattice_solver` states the energy."""

import numpy as np
from scipy import sparse

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.background import synchronized_property
from ladis_core.geometry.triangles import compute_norms
from ladis_core.transfer.lattice import CELL_SIZE, Lattice
from ladis_core.transfer.least_squares_terms import LeastSquaresTerms
from ladis_core.transfer.reduced_basis import ReducedBasis
from ladis_core.transfer.sample_targets import GRADIENT_LENGTH_SCALE, compute_visibility_weights
from ladis_core.transfer.sparse_rows import build_rows

CONFORMITY_LENGTH_SCALE = 0.012  # how closely a long face must follow the lattice that it passes through
SEAM_WEIGHT = 30.0
ROWS_PER_SAMPLE = 5  # position, three derivatives and conformity
MAX_SHORT_EDGE_LENGTH = 2 * CELL_SIZE  # a face without a longer edge is assumed to follow the lattice exactly
_SURFACE_OFFSET = 0.001  # selects the outer cell for a sample that lies in a plane of nodes
_MAX_SEAM_POINT_COUNT = 2000
_MIN_LEVEL_HEIGHT = 0.008
_MIN_GRADIENT_BASELINE = CELL_SIZE / 6  # the gradient on a thinner face is mostly noise


class LatticeSystem:
    """The lattice around one shape, and the linear maps from its nodes to each term.

    Attributes:
        terms: ROWS_PER_SAMPLE blocks of one row for each sample, then one row for each seam point.
        sample_weights: (3, ROWS_PER_SAMPLE * sample_count) weights of the sample rows for each axis.
        seam_weights: (3, seam_point_count) weights of the seam rows.
    """

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self.lattice = Lattice.from_planes(_find_fixed_planes(encoding))
        samples = encoding.samples
        seam_faces, seam_coordinates, self.seam_weights = _sample_seam_points(encoding)
        corner_indices = encoding.faces.take(np.append(samples.face_indices, seam_faces), axis=0)
        corners = encoding.vertices.take(corner_indices, axis=0)
        is_long = _compute_long_face_mask(corners)
        count = len(samples.points)

        # The variables are the nodes, and then the corners of the long faces. A row references one cell and one face.
        vertex_indices, corner_variables = np.unique(corner_indices * is_long[:, None], return_inverse=True)
        node_count = self.lattice.node_indices.size
        vertex_rows = self.lattice.build_interpolation_matrix(encoding.vertices[vertex_indices])
        interpolation = sparse.vstack([sparse.eye_array(node_count, format="csr"), vertex_rows], format="csr")
        seam_points = np.einsum("nk,nkd->nd", seam_coordinates, corners[count:])
        outer_points = samples.points + _SURFACE_OFFSET * samples.normals
        nodes, basis = self.lattice.evaluate_basis(np.vstack([outer_points, seam_points]))
        columns = np.hstack([nodes, node_count + corner_variables.reshape(-1, 3)]).astype(np.int32)

        cell_jet = _compute_cell_jet(basis[..., :count], samples.frames)
        face_jet = _compute_face_jet(corners[:count], samples.barycentric_weights, samples.frames[:2])
        seam_values = np.hstack([-basis[0, :, count:].T, seam_coordinates]) / CONFORMITY_LENGTH_SCALE
        values = np.vstack([*_compute_sample_rows(cell_jet, face_jet, is_long[:count, None]), seam_values])
        columns = np.vstack([np.tile(columns[:count], (ROWS_PER_SAMPLE, 1)), columns[count:]])
        rows = build_rows(columns, values, interpolation.shape[0])
        rows.eliminate_zeros()
        self.terms = LeastSquaresTerms(rows, interpolation)

        tangent_rows = rows[count : 3 * count] @ interpolation
        tangent_rows.data **= 2
        reliability = 1 / np.maximum(1, tangent_rows.sum(axis=1) * _MIN_GRADIENT_BASELINE**2)
        position, tangent, normal = compute_visibility_weights(encoding)
        self.sample_weights = np.vstack([position, *(tangent * reliability.reshape(2, -1, 1)), normal, position]).T

    @synchronized_property
    def mirrored_basis(self) -> ReducedBasis:
        """The unknowns of a symmetric edit."""
        return ReducedBasis(self.lattice, self.terms.active_node_mask, is_mirrored=True)

    @synchronized_property
    def vertex_interpolation_matrix(self) -> sparse.csr_array:
        """(vertex_count, node_count) trilinear weights."""
        return self.lattice.build_interpolation_matrix(self.encoding.vertices)


def _find_fixed_planes(encoding: Encoding) -> list[FloatArray]:
    """Return the lattice's bounds, the mirror plane, and the platform's underside and top, for each axis."""
    layout, points = encoding.latent_layout.decode_latent(encoding.latent)[0], encoding.samples.points
    low, high = points.min(axis=0) - CELL_SIZE / 2, points.max(axis=0) + CELL_SIZE / 2
    half_width = max(-low[0], high[0])
    heights = layout.clearance, layout.platform_bottom, layout.platform_top
    levels = [float(height) for height in heights if _MIN_LEVEL_HEIGHT < height < high[2]]
    return [np.array([-half_width, 0, half_width]), np.array([low[1], high[1]]), np.array([0, *levels, high[2]])]


def _compute_long_face_mask(corners: FloatArray) -> BoolArray:
    """Return the (n,) mask of the triangles `corners`, (n, 3, 3), that have an edge over `MAX_SHORT_EDGE_LENGTH`."""
    edges = corners - corners[:, [1, 2, 0]]
    return (np.einsum("nkd,nkd->kn", edges, edges) > MAX_SHORT_EDGE_LENGTH**2).any(axis=0)


def _compute_sample_rows(cell_jet: FloatArray, face_jet: FloatArray, is_long: BoolArray) -> FloatArray:
    """Return the (ROWS_PER_SAMPLE, n, 11) coefficients of each sample's eight nodes and three corners.

    A face moves with its corners only, so a sample on a long face, by the (n, 1) mask `is_long`, is interpolated from
    them. A sample on a short face depends on its own cell alone, which halves the cost of the factorization.
    """
    values = np.zeros((ROWS_PER_SAMPLE, len(is_long), 11))
    cell_values, face_values = np.split(values, [8], axis=2)
    cell_values[:3], face_values[:3] = cell_jet[:3] * ~is_long, face_jet * is_long
    cell_values[3] = cell_jet[3]
    cell_values[4], face_values[4] = -cell_jet[0] * is_long, face_values[0]
    values[0] /= GRADIENT_LENGTH_SCALE
    values[4] /= CONFORMITY_LENGTH_SCALE
    return values


def _compute_cell_jet(basis: FloatArray, directions: FloatArray) -> FloatArray:
    """Compute the (4, n, 8) weights of a cell's nodes in a sample's value and its derivatives along `directions`.

    Args:
        basis: (4, 8, n) from `Lattice.evaluate_basis`, at `_SURFACE_OFFSET` outside each sample.
        directions: (3, n, 3) two tangents and the normal.
    """
    derivatives = np.einsum("kdn,djn->kjn", np.ascontiguousarray(directions.swapaxes(1, 2)), basis[1:])
    return np.concatenate([basis[:1] - _SURFACE_OFFSET * derivatives[2], derivatives]).swapaxes(1, 2)


def _compute_face_jet(corners: FloatArray, weights: FloatArray, tangents: FloatArray) -> FloatArray:
    """Compute the (3, n, 3) weights of (n, 3, 3) `corners` in a sample's value and its derivatives along `tangents`."""
    (a, b), (c, d) = np.einsum("knd,njd->kjn", tangents, corners[:, 1:] - corners[:, :1])
    gradients = np.array([[c - d, d, -c], [b - a, -b, a]]) / (a * d - b * c)
    return np.concatenate([weights[None], gradients.swapaxes(1, 2)])


def _sample_seam_points(encoding: Encoding) -> tuple[IntArray, FloatArray, FloatArray]:
    """Sample the long faces that are larger than a cell, including buried ones, since that is where components meet.

    Returns:
        The (n,) face index and (n, 3) barycentric coordinates of each point, and the (3, n) weights.
    """
    double_areas = compute_norms(encoding.area_vectors)
    large_faces = np.flatnonzero(double_areas > CELL_SIZE**2)
    large_faces = large_faces[_compute_long_face_mask(encoding.vertices[encoding.faces[large_faces]])]
    cells_per_point = max(2, double_areas[large_faces].sum() / CELL_SIZE**2 / _MAX_SEAM_POINT_COUNT)
    face_indices = large_faces.repeat(np.ceil(double_areas[large_faces] / CELL_SIZE**2 / cells_per_point).astype(int))
    coordinates = np.random.default_rng(0).dirichlet(np.ones(3), len(face_indices))
    normals = encoding.area_vectors[face_indices] / double_areas[face_indices, None]
    return face_indices, coordinates, SEAM_WEIGHT * normals.T**2
