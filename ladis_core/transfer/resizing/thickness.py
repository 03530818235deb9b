"""The term that keeps members' thicknesses: Σ_pairs λ w(n_a) ((d - d_opposite) / h)², for walls a distance h apart."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.transfer.resizing.constraints import SAMPLE_AREA, Constraint, stack_constraints
from ladis_core.transfer.resizing.system import ResizeSystem
from ladis_core.transfer.resizing.vertex_basis import VertexBasis
from ladis_core.transfer.sparse_rows import build_rows

THICKNESS_WEIGHT = 1500.0  # λ
MAX_THIN_THICKNESS = 0.055  # a thinner member always keeps its thickness,
MAX_THICKNESS = 0.3  # and one up to this keeps it if the latent does not stretch it
_MIN_THICKNESS = 0.01
_MAX_RIGID_STRAIN = 0.3  # relative to the typical strain of the edit
_ALIGNMENT_FALLOFF = 0.08
_MIN_WALL_COSINE = 0.7
_MIN_SPAN_COSINE = 0.1
_BURIED_SAMPLE_COUNT = 3000
_RAY_OFFSET = 2e-4


def build_thickness_constraint(system: ResizeSystem, displacements: FloatArray, jacobians: FloatArray) -> Constraint:
    """Pair each sample with the opposite wall of its member.

    Args:
        system: The precomputation for the shape.
        displacements: (sample_count, 3) targets at the end of the edit.
        jacobians: (sample_count, 3, 3) their derivatives.
    """
    encoding, samples = system.encoding, system.encoding.samples
    opposite_faces = encoding.faces[samples.opposite_face_indices]
    opposite_rows = build_rows(opposite_faces, samples.opposite_weights, len(encoding.vertices))
    opposite = system.sample_tree.query(opposite_rows @ encoding.vertices)[1]
    thicknesses = samples.ray_distances[:, :1]

    strains = np.abs(np.einsum("naa->na", jacobians))
    max_strains = _MAX_RIGID_STRAIN * np.quantile(strains, 0.9, axis=0)
    is_unstrained = strains < max_strains
    is_rigid = is_unstrained & is_unstrained[opposite]
    is_rigid &= np.abs(displacements - displacements[opposite]) < max_strains * thicknesses
    is_rigid &= (np.abs(samples.normals) > _MIN_WALL_COSINE) & (thicknesses < MAX_THICKNESS)

    is_held = is_rigid | _compute_thin_mask(thicknesses, system.support_mask)
    is_held &= _compute_parallel_mask(samples.normals, compute_area_vectors(encoding.vertices, opposite_faces))
    visible = Constraint(
        system.sample_rows - opposite_rows, is_held * _compute_weights(system, samples.normals, thicknesses)
    )
    if not isinstance(system.basis, VertexBasis):
        return visible
    return stack_constraints([visible, _build_overlap_constraint(system, system.basis)])


def _build_overlap_constraint(system: ResizeSystem, basis: VertexBasis) -> Constraint:
    """Keep the depth by which one component is buried in another, which no visible sample measures.

    A category with `resized_parameters` also keeps its hidden walls, such as the sides of a closed drawer.
    """
    encoding, samples = system.encoding, system.encoding.samples
    vertices, faces = encoding.vertices, encoding.faces
    face_components = basis.component_indices[faces[:, 0]]
    normals = encoding.area_vectors / (compute_norms(encoding.area_vectors)[:, None] + 1e-30)
    # The visible samples vote on each component's winding. One without a majority has no known inside.
    agreements = (normals[samples.face_indices] * samples.normals).sum(axis=1)
    sample_components = face_components[samples.face_indices]
    votes = np.bincount(sample_components, agreements, len(vertices))
    signs = np.sign(votes) * (np.abs(votes) > 0.8 * np.bincount(sample_components, minlength=len(vertices)))
    if holds_walls := bool(encoding.category.resized_parameters):  # A component without samples votes by its volume.
        face_volumes = (vertices[faces[:, 0]] * encoding.area_vectors).sum(axis=1)
        volumes = np.bincount(face_components, face_volumes, len(vertices))
        signs = np.where(votes == 0, np.sign(volumes), signs)

    rng = np.random.default_rng(0)
    face_indices = rng.choice(basis.face_indices, _BURIED_SAMPLE_COUNT, p=basis.face_areas / basis.face_areas.sum())
    coordinates = rng.dirichlet(np.ones(3), _BURIED_SAMPLE_COUNT)
    rows = build_rows(faces[face_indices], coordinates, len(vertices))
    points = rows @ vertices
    inward = normals[face_indices] * np.where(signs[face_components[face_indices], None] < 0, 1, -1)
    hit_indices, hit_coordinates = RayCaster.from_mesh(vertices, faces).find_hits(points + _RAY_OFFSET * inward, inward)
    opposite_rows = build_rows(faces[hit_indices], hit_coordinates, len(vertices))

    is_overlap = (hit_indices >= 0) & (holds_walls | (face_components[hit_indices] != face_components[face_indices]))
    indices = np.flatnonzero(is_overlap & (signs[face_components[face_indices]] != 0))
    differences = rows[indices] - opposite_rows[indices]
    depths = compute_norms(differences @ vertices)[:, None]
    is_held = _compute_thin_mask(depths, system.support_mask[system.sample_tree.query(points[indices])[1]])
    is_held &= _compute_parallel_mask(inward[indices], normals[hit_indices[indices]])
    return Constraint(differences, is_held * _compute_weights(system, inward[indices], depths))


def _compute_thin_mask(thicknesses: FloatArray, is_support: BoolArray) -> BoolArray:
    """The vertical extent of a short support is its length, and not a thickness."""
    return (thicknesses < MAX_THIN_THICKNESS) & ~(is_support[:, None] & (np.arange(3) == 2))


def _compute_parallel_mask(normals: FloatArray, opposite_vectors: FloatArray) -> BoolArray:
    return (np.abs((normals * opposite_vectors).sum(axis=1)) > _MIN_WALL_COSINE * compute_norms(opposite_vectors))[
        :, None
    ]


def _compute_weights(system: ResizeSystem, normals: FloatArray, thicknesses: FloatArray) -> FloatArray:
    """A diagonal member must rotate when its frame stretches, so the weight decays as a wall turns from the axis."""
    alignments = np.exp((normals**2 - 1) / _ALIGNMENT_FALLOFF)
    # A top slides over its supports along a span, and the opposite wall of its samples may belong to one of them.
    alignments[:, list(system.spans)] *= np.abs(normals[:, list(system.spans)]) > _MIN_SPAN_COSINE
    return THICKNESS_WEIGHT * SAMPLE_AREA * alignments / np.maximum(thicknesses, _MIN_THICKNESS) ** 2
