"""Batches of generated shapes whose components are partitioned at random. They contain no component labels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.library.component_samples import (
    COMPONENT_SAMPLE_COUNT,
    OCCLUDER_COLUMN,
    WEIGHT_COLUMN,
    compute_occlusion_mask,
    compute_sampling_weights,
)
from ladis_core.assembly.library.pointnet import CLOUD_POINT_COUNT, extract_sample_features
from ladis_core.dataset.negative_shapes import generate_non_seat
from ladis_core.geometry.directions import CUBE_ROTATIONS
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception.point_cloud import normalize_mesh

BATCH_SIZE = 64
COMPLETE_SHAPE_COUNT = 32
ROTATED_SHAPE_COUNT = 20
NON_SEAT_BATCH_SIZE = 6
_ROTATED_COMPLETE_COUNT = 4  # of the rotated shapes; the others are partial
_SINGLE_MISSING_PROBABILITY = 0.5  # A query usually lacks exactly one component.
_REMNANT_PROBABILITY = 0.15
_NON_IDENTITY_ROTATIONS = torch.tensor(CUBE_ROTATIONS[CUBE_ROTATIONS.trace(axis1=1, axis2=2) < 3]).float()

# Amplitudes of the augmentations.
_LOG_DENSITY_NOISE = 0.3
_LOG_STRETCH = 0.09
_MAX_SLOPE_SHEAR = 0.12
_LEAN_SHEAR = 0.03
_NORMAL_NOISE = 0.3
_MAX_TRUNCATION_PROBABILITY = 0.7


class PartitionBatch(NamedTuple):
    """(n, CLOUD_POINT_COUNT, 7) clouds. In the first three, equal rows come from one shape and share its frame."""

    partials: Tensor
    complements: Tensor  # all components that each partial shape lacks
    components: Tensor  # one of those components
    complete_shapes: Tensor
    outliers: Tensor  # wrongly oriented shapes, and non-seats


def generate_non_seat_samples(seed: int) -> FloatArray:
    """Return the (CLOUD_POINT_COUNT, 7) cloud of non-seat `seed`: position, normal and thickness."""
    surface = sample_surface(*normalize_mesh(*generate_non_seat(seed)), COMPONENT_SAMPLE_COUNT)
    return np.resize(extract_sample_features(surface), (CLOUD_POINT_COUNT, OCCLUDER_COLUMN))


def sample_partition_batch(shapes: FloatArray, non_seats: FloatArray, rng: np.random.Generator) -> PartitionBatch:
    """Draw one augmented batch.

    Args:
        shapes: Stacked results of `sample_components`, each with at least two components.
        non_seats: Stacked results of `generate_non_seat_samples`.
        rng: Draws the shapes and the partitions. The augmentations use torch's global generator.
    """
    start = rng.integers(COMPONENT_SAMPLE_COUNT - CLOUD_POINT_COUNT)
    batch = shapes[np.resize(rng.permutation(len(shapes)), BATCH_SIZE), :, start : start + CLOUD_POINT_COUNT]
    is_present = batch[:, :, 0, WEIGHT_COLUMN] > 0
    removal_ranks = np.where(is_present, rng.random(is_present.shape), 2).argsort(axis=1).argsort(axis=1)
    lacks_one = rng.random(BATCH_SIZE) < _SINGLE_MISSING_PROBABILITY
    missing_counts = np.where(lacks_one, 1, rng.integers(1, is_present.sum(axis=1)))
    is_missing = removal_ranks < missing_counts[:, None]

    augment_clouds = _CloudAugmentation(BATCH_SIZE)
    component_masks = (is_present & ~is_missing, is_missing, removal_ranks == 0, is_present[:COMPLETE_SHAPE_COUNT])
    partials, complements, components, complete_shapes = (
        augment_clouds(_sample_component_clouds(batch[: len(mask)], mask, rng)) for mask in component_masks
    )
    upright_clouds = torch.cat(
        [partials[: ROTATED_SHAPE_COUNT - _ROTATED_COMPLETE_COUNT], complete_shapes[-_ROTATED_COMPLETE_COUNT:]]
    )
    outliers = _sample_outliers(upright_clouds, non_seats, rng)
    return PartitionBatch(partials, complements, components, complete_shapes, outliers)


def _sample_outliers(upright_clouds: Tensor, non_seats: FloatArray, rng: np.random.Generator) -> Tensor:
    """Rotate `upright_clouds` onto other sides, append some of `non_seats`, and center all of them in x."""
    rotations = _NON_IDENTITY_ROTATIONS[rng.integers(len(_NON_IDENTITY_ROTATIONS), size=len(upright_clouds))]
    points, normals, thickness = upright_clouds.split([3, 3, 1], dim=-1)
    rotated_clouds = torch.cat([points @ rotations, normals @ rotations, thickness], dim=-1)
    non_seat_clouds = torch.from_numpy(non_seats[rng.integers(len(non_seats), size=NON_SEAT_BATCH_SIZE)])
    outliers = torch.cat([rotated_clouds, _CloudAugmentation(NON_SEAT_BATCH_SIZE)(non_seat_clouds)])
    outliers[..., 0] -= (outliers[..., 0].amin(dim=1, keepdim=True) + outliers[..., 0].amax(dim=1, keepdim=True)) / 2
    return outliers


def _sample_component_clouds(batch: FloatArray, component_mask: BoolArray, rng: np.random.Generator) -> Tensor:
    """Draw a stratified cloud from the components of each shape that `component_mask` selects."""
    density_noise = rng.lognormal(0, _LOG_DENSITY_NOISE, (*component_mask.shape, 1))
    weights = compute_sampling_weights(batch, component_mask) * density_noise
    # Deleting a part from a real mesh can leave the portions that were embedded in other parts.
    has_remnant = ~component_mask[..., None] & (rng.random((len(batch), 1, 1)) < _REMNANT_PROBABILITY)
    weights += has_remnant * compute_occlusion_mask(batch, component_mask) * batch[..., WEIGHT_COLUMN]
    cumulative_weights = torch.from_numpy(weights).flatten(1).cumsum(dim=1)
    quantiles = cumulative_weights[:, -1:] * (torch.arange(CLOUD_POINT_COUNT) + 0.5) / CLOUD_POINT_COUNT
    sample_indices = torch.searchsorted(cumulative_weights, quantiles)
    sample_indices += cumulative_weights.shape[1] * torch.arange(len(batch))[:, None]
    samples = torch.from_numpy(batch).flatten(0, 2).index_select(0, sample_indices.flatten())
    return samples.unflatten(0, sample_indices.shape)[..., :OCCLUDER_COLUMN]


class _CloudAugmentation:
    """One stretch and shear for each shape, and new noise for each cloud, because real meshes are less regular."""

    def __init__(self, shape_count: int) -> None:
        self.matrices = torch.diag_embed((_LOG_STRETCH * torch.randn(shape_count, 3)).exp())
        self.matrices[:, 1, 2] = -_MAX_SLOPE_SHEAR * torch.rand(shape_count) ** 3
        self.matrices[:, 2, 1] = _LEAN_SHEAR * torch.randn(shape_count)

    def __call__(self, clouds: Tensor) -> Tensor:
        points, normals, thickness = clouds.split([3, 3, 1], dim=-1)
        matrices = self.matrices[: len(clouds)]
        shape_scalars = thickness[:, :1]  # the layout of one random scalar for each shape
        normal_noise = _NORMAL_NOISE * torch.rand_like(shape_scalars) ** 2 * torch.randn_like(normals)
        normals = normalize(normals @ matrices.inverse().mT + normal_noise, dim=-1)
        # Hollow, doubled and open shells truncate inward rays.
        is_truncated = torch.rand_like(thickness) < _MAX_TRUNCATION_PROBABILITY * torch.rand_like(shape_scalars) ** 3
        thickness = thickness * torch.where(is_truncated, (2 * torch.rand_like(thickness) - 1).relu(), 1)
        return torch.cat([points @ matrices, normals, thickness], dim=-1)
