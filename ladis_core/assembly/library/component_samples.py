"""Per-part surface samples of a chair, from which the samples of any subset of its parts can be drawn."""

from collections.abc import Mapping

import numpy as np
from trimesh.triangles import area, cross

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import sample_surface

COMPONENT_SAMPLE_COUNT = 256
OCCLUDER_COLUMN, WEIGHT_COLUMN = 7, 8  # they follow the columns of `extract_sample_features`
_OCCLUSION_DISTANCE = 0.006  # a sample with less clearance than this is occluded
_RAY_OFFSET = 2e-4
_AREA_EXPONENT = 0.75  # below 1, so that thin members are oversampled as in `sample_surface`
_OCCLUDED_WEIGHT = 1e-4


def sample_components(parts: Mapping[str, LibraryPart]) -> FloatArray:
    """Sample each part separately, so that unsampled contact areas do not reveal the parts that were removed.

    Args:
        parts: The parts of one chair, by name.

    Returns:
        (part_count, COMPONENT_SAMPLE_COUNT, 9) array, in the order of `CHAIR.parts`: the sample features, the index of
        the occluding part or -1, and the sampling weight. The rows of an absent part are zero.
    """
    samples = np.zeros((len(CHAIR.parts), COMPONENT_SAMPLE_COUNT, 9), np.float32)
    vertices, faces = concatenate_meshes((part.vertices, part.faces) for part in parts.values())
    face_counts = [len(part.faces) for part in parts.values()]
    face_part_indices = np.repeat([CHAIR.parts.index(name) for name in parts], face_counts)
    ray_caster = RayCaster.from_mesh(vertices, faces)
    area_vectors = cross(vertices[faces])
    for name, part in parts.items():
        features = extract_sample_features(sample_surface(part.vertices, part.faces, COMPONENT_SAMPLE_COUNT))
        part_samples = samples[CHAIR.parts.index(name)]
        part_samples[:, :OCCLUDER_COLUMN] = np.resize(features, (COMPONENT_SAMPLE_COUNT, OCCLUDER_COLUMN))
        part_samples[:, OCCLUDER_COLUMN] = -1
        part_samples[:, WEIGHT_COLUMN] = area(part.vertices[part.faces]).sum() ** _AREA_EXPONENT

        points, normals = part_samples[:, :3], part_samples[:, 3:6]
        ray_indices, hit_faces, _, hit_points = ray_caster.find_first_hits(points + _RAY_OFFSET * normals, normals)
        is_covered = np.linalg.norm(hit_points - points[ray_indices], axis=1) < _OCCLUSION_DISTANCE
        is_inside = (area_vectors[hit_faces] * normals[ray_indices]).sum(1) > 0
        is_occluded = is_covered | is_inside
        part_samples[ray_indices[is_occluded], OCCLUDER_COLUMN] = face_part_indices[hit_faces[is_occluded]]
    return samples


def compute_occlusion_mask(samples: FloatArray, part_mask: BoolArray) -> BoolArray:
    """Return the (..., part_count, sample_count) mask of the `samples` that a part in `part_mask` occludes."""
    occluder_indices = samples[..., OCCLUDER_COLUMN].astype(np.int8)
    return np.logical_or.reduce(
        [(occluder_indices == index) & part_mask[..., index, None, None] for index in range(len(CHAIR.parts))]
    )


def compute_sampling_weights(samples: FloatArray, part_mask: BoolArray) -> FloatArray:
    """Return (..., part_count, sample_count) weights for drawing `samples` from the parts in `part_mask`."""
    visibility_weights = np.where(compute_occlusion_mask(samples, part_mask), _OCCLUDED_WEIGHT, 1)
    return samples[..., WEIGHT_COLUMN] * part_mask[..., None] * visibility_weights


def sample_partial_shape(samples: FloatArray, part_mask: BoolArray) -> FloatArray:
    """Draw (n, 7) sample features of the parts in `part_mask` from one chair's `samples`. The draw is deterministic."""
    weights = compute_sampling_weights(samples, part_mask).ravel()
    indices = np.random.default_rng(0).choice(len(weights), 3 * COMPONENT_SAMPLE_COUNT, p=weights / weights.sum())
    return samples.reshape(len(weights), -1)[indices, :OCCLUDER_COLUMN]
