"""The point transformer that predicts a slot for each surface sample.

The names of submodules are keys in the weight files.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.schema import Category
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import SurfaceSamples, sample_surface

CONTEXT_SAMPLE_COUNT = 768  # The first samples are pooled into patches. The others are only labeled.
_FITTING_SAMPLE_COUNT = 480
_PATCH_COUNT = 64
_PATCH_WIDTH = 96
_SAMPLE_INPUT_WIDTH = 27
_SAMPLE_WIDTH = 64
_DECODER_WIDTH = 48
_FREQUENCY_COUNT = 4
_POSITION_WIDTH = 2 * 6 * _FREQUENCY_COUNT  # sine and cosine of two 3D positions


def sample_category_surface(
    category: Category, vertices: FloatArray, faces: IntArray, ray_caster: RayCaster | None = None
) -> SurfaceSamples:
    """Run `sample_surface` as the segmenter of `category` was trained: with extra samples if it has small fittings."""
    detail_count = _FITTING_SAMPLE_COUNT if category.find_slots("fitting") else 0
    return sample_surface(vertices, faces, ray_caster=ray_caster, detail_count=detail_count)


def compute_sample_features(samples: SurfaceSamples) -> FloatArray:
    """Compute the (n, 10) positions, normals and ray distances of `samples`, mirrored to positive x."""
    signs = np.ones_like(samples.points)
    signs[:, 0] = np.where(samples.points[:, 0] < 0, -1, 1)
    return np.column_stack([samples.points * signs, samples.normals * signs, samples.ray_distances]).astype(np.float32)


class Segmenter(nn.Module):
    """Pools samples into patches, applies self-attention, and classifies each sample from its two nearest patches."""

    def __init__(self, category: Category) -> None:
        super().__init__()
        self.category = category
        self.sample = nn.Sequential(
            nn.Linear(_SAMPLE_INPUT_WIDTH, _SAMPLE_WIDTH), nn.ReLU(), nn.Linear(_SAMPLE_WIDTH, _SAMPLE_WIDTH), nn.ReLU()
        )
        self.patch = nn.Sequential(
            nn.Linear(_SAMPLE_WIDTH + _POSITION_WIDTH + 3, _PATCH_WIDTH),
            nn.ReLU(),
            nn.Linear(_PATCH_WIDTH, _PATCH_WIDTH),
        )
        layer = nn.TransformerEncoderLayer(
            _PATCH_WIDTH, nhead=4, dim_feedforward=2 * _PATCH_WIDTH, dropout=0.0, batch_first=True, norm_first=True
        )
        self.attend = nn.TransformerEncoder(layer, 4, nn.LayerNorm(_PATCH_WIDTH), enable_nested_tensor=False)
        self.read = nn.Linear(_PATCH_WIDTH, 2 * _DECODER_WIDTH)
        self.own = nn.Linear(_SAMPLE_WIDTH, _DECODER_WIDTH)
        self.label = nn.Sequential(
            nn.ReLU(),
            nn.Linear(_DECODER_WIDTH, _SAMPLE_WIDTH),
            nn.ReLU(),
            nn.Linear(_SAMPLE_WIDTH, len(category.slots)),
        )

    def forward(self, features: Tensor) -> Tensor:
        """Map (batch, n, 10) `features` from `compute_sample_features` to (batch, n, slot_count) logits."""
        points, normals, ray_distances = features.split([3, 3, 4], dim=-1)
        lower = points.amin(1, keepdim=True)
        extents = (points.amax(1, keepdim=True) - lower).clamp_min(0.02)
        box_points = 2 * (points - lower) / extents - 1
        # The aspect ratio is partly normalized, so that the short legs of a wide shape get patches of their own.
        scaled_points = points / extents.sqrt()
        center_indices = sample_farthest_points(scaled_points[:, :CONTEXT_SAMPLE_COUNT], _PATCH_COUNT)
        centers = _gather_rows(scaled_points, center_indices)
        patch_indices = _find_two_nearest(scaled_points, centers)
        inputs = [
            box_points,
            3 * points,
            normals,
            normals.abs(),
            (ray_distances + 0.004).log() / 2 + 1,
            (-6 * ray_distances).exp(),
            *(10 * (scaled_points - _gather_rows(centers, indices)) for indices in patch_indices),
            4 * ray_distances[..., :1],
        ]
        sample_features = self.sample(torch.cat(inputs, dim=-1))

        # A matrix product is deterministic on CUDA, unlike a scatter. The 1 added to each count is part of the model.
        assignments = one_hot(patch_indices[0][:, :CONTEXT_SAMPLE_COUNT], _PATCH_COUNT).mT.to(sample_features.dtype)
        pooled_features = assignments @ sample_features[:, :CONTEXT_SAMPLE_COUNT] / (1 + assignments.sum(-1, True))
        positions = _gather_rows(torch.cat([box_points, 2 * points], dim=-1), center_indices)
        frequencies = torch.arange(1, _FREQUENCY_COUNT + 1, device=features.device)
        phases = (positions[..., None] * frequencies * 1.5).flatten(2)
        patch_inputs = [4 * pooled_features, phases.sin(), phases.cos(), extents.expand(-1, _PATCH_COUNT, -1)]
        patch_features = self.attend(self.patch(torch.cat(patch_inputs, dim=-1)))

        nearest_context, second_context = map(_gather_rows, self.read(patch_features).chunk(2, dim=-1), patch_indices)
        return self.label(self.own(sample_features) + nearest_context + second_context)


def sample_farthest_points(points: Tensor, count: int) -> Tensor:
    """Return (batch, count) indices into (batch, n, 3) `points`, by farthest point sampling from the first point."""
    squared_distances = torch.full_like(points[..., 0], torch.inf)
    columns = points.transpose(1, 2).contiguous()
    selected_indices = []
    for _ in range(count):
        selected_indices.append(squared_distances.argmax(1, keepdim=True))
        offsets = columns - columns.gather(2, selected_indices[-1][:, None].expand(-1, 3, -1))
        squared_distances = torch.minimum(squared_distances, offsets.square().sum(1))
    return torch.cat(selected_indices, dim=1)


def _find_two_nearest(points: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (batch, n) indices of the nearest and second nearest of `centers`. `topk` takes thrice as long."""
    distances = centers.square().sum(-1)[:, None].baddbmm(points, centers.mT, alpha=-2)  # squared, less a constant
    nearest_indices = distances.min(-1).indices
    return nearest_indices, distances.scatter_(-1, nearest_indices[..., None], torch.inf).min(-1).indices


def _gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """Return `rows[b, indices[b]]` for each batch element b."""
    flat_indices = indices + rows.shape[1] * torch.arange(len(rows), device=rows.device)[:, None]
    return rows.flatten(0, 1).index_select(0, flat_indices.flatten()).unflatten(0, indices.shape)
