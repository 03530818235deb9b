"""The PointNet that encodes partial shapes for all retrieval networks, and its input features."""

import numpy as np
import torch
from torch import Tensor, nn

from ladis_core.array_types import FloatArray
from ladis_core.geometry.surface_sampling import SurfaceSamples

CLOUD_POINT_COUNT = 160
SHAPE_CODE_SIZE = 192
_MIN_EXTENT_RATIO = 0.01  # of a box's longest side
_CHUNK_SIZE = 32  # the activations of this many clouds fit in the CPU cache


def extract_sample_features(samples: SurfaceSamples) -> FloatArray:
    """Return the (n, 7) float32 position, normal and material thickness of `samples`."""
    return np.column_stack([samples.points, samples.normals, samples.ray_distances[:, 0]]).astype(np.float32)


def compute_cloud_boxes(clouds: Tensor) -> tuple[Tensor, Tensor]:
    """Compute bounding boxes that are symmetric about x = 0.

    Args:
        clouds: (n, point_count, 3 or more), with positions in the first three columns.

    Returns:
        The (n, 3) centers and the (n, 3) positive extents.
    """
    lower, upper = clouds[..., :3].aminmax(dim=1)
    half_widths = torch.maximum(-lower[:, :1], upper[:, :1])
    lower = torch.cat([-half_widths, lower[:, 1:]], dim=1)
    upper = torch.cat([half_widths, upper[:, 1:]], dim=1)
    extents = upper - lower
    return (lower + upper) / 2, extents.maximum(_MIN_EXTENT_RATIO * extents.amax(dim=1, keepdim=True) + 1e-9)


def create_mlp(input_size: int, output_size: int, hidden_size: int = 192) -> nn.Sequential:
    """Create a perceptron with one GELU layer of `hidden_size` units."""
    return nn.Sequential(nn.Linear(input_size, hidden_size), nn.GELU(), nn.Linear(hidden_size, output_size))


class PointNet(nn.Module):
    """Normalizes each cloud by its bounding box, so that the code is invariant to scale and to translation in y, z."""

    def __init__(self) -> None:
        super().__init__()
        self.point = nn.Sequential(nn.Linear(16, 48), nn.ReLU())
        self.probes = nn.Linear(48, 96, bias=False)
        self.pooled = nn.BatchNorm1d(96 + 48 + 3)
        self.shape = nn.Sequential(create_mlp(96 + 48 + 3, SHAPE_CODE_SIZE, 256), nn.LayerNorm(SHAPE_CODE_SIZE))

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (n, point_count, 7) `clouds` of sample features, mirrored about x = 0, to (n, SHAPE_CODE_SIZE) codes."""
        global_features = [self._compute_global_features(chunk) for chunk in clouds.split(_CHUNK_SIZE)]
        return self.shape(self.pooled(torch.cat(global_features)))

    def _compute_global_features(self, clouds: Tensor) -> Tensor:
        points, normals, thicknesses = clouds.split([3, 3, 1], dim=-1)
        centers, extents = (tensor[:, None] for tensor in compute_cloud_boxes(points))
        sizes = extents.amax(dim=-1, keepdim=True)
        fold_signs = torch.cat([points[..., :1].sign(), torch.ones_like(points[..., 1:])], dim=-1)
        points = (points - centers) * fold_signs
        normals = normals * fold_signs
        box_points = 2 * points / extents
        log_thicknesses = (thicknesses / sizes + 0.005).log() / 1.5 + 2
        features = [box_points, (np.pi * box_points).cos(), 4 * points / sizes, normals, normals.abs(), log_thicknesses]
        activations = self.point(torch.cat(features, dim=-1))
        log_proportions = (extents / sizes).log()[:, 0]
        return torch.cat([self._pool_projections(activations), activations.mean(dim=1), log_proportions], dim=-1)

    def _pool_projections(self, activations: Tensor) -> Tensor:
        """Max-pool `probes(activations)` over points. Only the argmax points take part in the backward pass."""
        cloud_count, point_count = activations.shape[:2]
        with torch.no_grad():
            projections = self.probes(activations)[:, None].permute(0, 3, 1, 2)
            max_indices = nn.functional.max_pool2d(projections, (1, point_count), return_indices=True)[1].flatten(1)
            max_indices += point_count * torch.arange(cloud_count, device=activations.device)[:, None]
        selected = activations.flatten(0, 1).index_select(0, max_indices.flatten()).unflatten(0, max_indices.shape)
        return (selected * self.probes.weight).sum(dim=-1)
