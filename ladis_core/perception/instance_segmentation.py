"""Splits a scene into objects, by geometry alone and in any pose."""

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.geometry.connectivity import compute_boundary_vertex_mask, label_coincident_components
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.visible_points import draw_stratified_indices
from ladis_core.perception.background_planes import is_background_plane, is_flat
from ladis_core.perception.component_clustering import (
    cluster_components,
    compute_box_diagonals,
    label_touching_components,
)
from ladis_core.perception.component_distances import ComponentSamples

_SAMPLE_SPACING = 0.025  # relative to the size of a typical component
_SAMPLE_COUNT_RANGE = (3000, 400_000)
_COARSE_SAMPLE_COUNT = 50_000
_MAX_SAMPLES_PER_COMPONENT = 4000
_BACKGROUND_CANDIDATE_COUNT = 8
_LARGEST_FACE_COUNT = 300
_TYPICAL_SIZE_QUANTILE = 0.3  # by area, so that neither screws nor a table top determine it


def segment_instances(vertices: FloatArray, faces: IntArray) -> list[IntArray]:
    """Partition the (m, 3) `faces` into objects. Return the ascending face indices of each, ordered by first face."""
    vertices = np.asarray(vertices, float)
    face_components = label_coincident_components(vertices, faces)
    return segment_components(vertices, faces, compute_area_vectors(vertices, faces), face_components)


def segment_components(
    vertices: FloatArray, faces: IntArray, area_vectors: FloatArray, face_components: IntArray
) -> list[IntArray]:
    """Run `segment_instances` on the results of `compute_area_vectors` and `label_coincident_components`."""
    if not len(faces):
        return []
    instances = _cluster_faces(vertices, faces, area_vectors / 2, face_components)
    return sorted(instances, key=lambda face_indices: face_indices[0])


def _cluster_faces(
    vertices: FloatArray, faces: IntArray, area_vectors: FloatArray, face_components: IntArray, joins_seams: bool = True
) -> list[IntArray]:
    """Separate the background planes, and cluster the remaining components."""
    single_instance = [np.arange(len(faces))]
    if not np.ptp(face_components):
        return single_instance
    face_components = (np.cumsum(np.bincount(face_components) > 0) - 1)[face_components]
    face_areas = compute_norms(area_vectors)
    component_areas = np.bincount(face_components, face_areas)
    component_count = len(component_areas)
    if not component_areas.any():
        return single_instance

    rng = np.random.default_rng(0)
    outline_indices = _select_outline_faces(face_components, face_areas, component_count, rng)
    points = vertices[faces[outline_indices].T.ravel()]
    point_components = np.tile(face_components[outline_indices], 3)
    is_foreground, flat_components = _find_foreground(
        points, point_components, area_vectors, face_components, component_areas
    )

    component_sizes = compute_box_diagonals(points, point_components, component_count)
    typical_size = _estimate_typical_size(component_sizes, component_areas * is_foreground)
    if joins_seams:
        seam_labels = _label_seams(vertices, faces, face_components, is_foreground, typical_size)
        if seam_labels.max() + 1 < component_count / 2:  # The components are patches of fewer, larger surfaces.
            return _cluster_faces(vertices, faces, area_vectors, seam_labels[face_components], joins_seams=False)

    ideal_count = np.clip(component_areas @ is_foreground / (_SAMPLE_SPACING * typical_size) ** 2, *_SAMPLE_COUNT_RANGE)
    full_count = min(ideal_count, _MAX_SAMPLES_PER_COMPONENT * is_foreground.sum())
    cumulative_areas = np.cumsum(face_areas * is_foreground[face_components])
    outline_indices = outline_indices[is_foreground[face_components[outline_indices]]]
    # Coarse sampling can only overestimate distances, so if it finds a single object the full pass is unnecessary.
    coarse_counts = [_COARSE_SAMPLE_COUNT] if full_count > 2 * _COARSE_SAMPLE_COUNT else []
    for sample_count in (*coarse_counts, int(full_count)):
        drawn_indices = rng.permutation(draw_stratified_indices(cumulative_areas, sample_count))
        face_indices = np.concatenate([outline_indices.repeat(3), drawn_indices])
        origin = vertices[faces[drawn_indices[0], 0]]
        triangles = (vertices.take(faces.take(face_indices, axis=0), axis=0) - origin) / typical_size
        corner_weights = np.tile(np.eye(3), (len(outline_indices), 1))
        weights = np.concatenate([corner_weights, rng.dirichlet(np.ones(3), sample_count)])
        samples = ComponentSamples(
            points=np.einsum("nk,nkd->nd", weights, triangles, order="F"),
            triangles=triangles,
            component_indices=face_components[face_indices],
            is_vertex=np.arange(len(face_indices)) < len(corner_weights),
        )
        cluster_labels = cluster_components(samples, component_count)
        if not np.ptp(cluster_labels):
            return single_instance

    face_labels = cluster_labels[face_components]
    order = np.argsort(face_labels, kind="stable")
    instances = []
    for face_indices in np.split(order, np.flatnonzero(np.diff(face_labels[order])) + 1):
        # A rug is small relative to a room, so it is a background plane only within its own cluster.
        if face_labels[face_indices[0]] in cluster_labels[flat_components]:
            subsets = _cluster_faces(
                vertices, faces[face_indices], area_vectors[face_indices], face_components[face_indices]
            )
            instances += [face_indices[subset] for subset in subsets]
        else:
            instances.append(face_indices)
    return instances


def _label_seams(
    vertices: FloatArray, faces: IntArray, face_components: IntArray, is_foreground: BoolArray, typical_size: float
) -> IntArray:
    """Return (component_count,) labels that are equal for foreground components whose boundary vertices touch."""
    vertex_components = np.zeros(len(vertices), int)
    vertex_components[faces] = face_components[:, None]
    is_candidate = compute_boundary_vertex_mask(faces, len(vertices)) & is_foreground[vertex_components]
    points = (vertices[is_candidate] - vertices[faces[0, 0]]) / typical_size
    return label_touching_components(points, vertex_components[is_candidate], len(is_foreground))


def _select_outline_faces(
    face_components: IntArray, face_areas: FloatArray, component_count: int, rng: np.random.Generator
) -> IntArray:
    """Select faces whose vertices approximate the extremes of every component.

    The largest faces cover coarse components, and random faces cover dense ones.
    """
    face_count = len(face_areas)
    representative_indices = np.zeros(component_count, int)
    representative_indices[face_components] = np.arange(face_count)
    largest_indices = np.argpartition(-face_areas, min(_LARGEST_FACE_COUNT, face_count - 1))[:_LARGEST_FACE_COUNT]
    random_indices = rng.integers(face_count, size=700 + face_count // 50)
    return np.union1d(representative_indices, np.append(largest_indices, random_indices))


def _find_foreground(
    points: FloatArray,
    point_components: IntArray,
    area_vectors: FloatArray,
    face_components: IntArray,
    component_areas: FloatArray,
) -> tuple[BoolArray, list[int]]:
    """Return the mask of the components that are not background planes, and the large flat components among them."""
    is_foreground = np.ones(len(component_areas), bool)
    flat_components = []
    for index in np.argsort(-component_areas, kind="stable")[:_BACKGROUND_CANDIDATE_COUNT]:
        candidate_area_vectors = area_vectors.T.compress(face_components == index, axis=1).T
        if not is_flat(candidate_area_vectors):
            continue
        is_other = is_foreground & (np.arange(len(is_foreground)) != index)
        if component_areas @ is_other and is_background_plane(
            points[point_components == index],
            candidate_area_vectors,
            points[is_other[point_components]],
            area_vectors[is_other[face_components]],
        ):
            is_foreground = is_other
        else:
            flat_components.append(index)
    return is_foreground, flat_components


def _estimate_typical_size(sizes: FloatArray, areas: FloatArray) -> float:
    order = np.argsort(sizes, kind="stable")
    cumulative_areas = np.cumsum(areas[order])
    index = order[np.searchsorted(cumulative_areas, _TYPICAL_SIZE_QUANTILE * cumulative_areas[-1])]
    return max(sizes[index], 1e-6 * sizes.max())
