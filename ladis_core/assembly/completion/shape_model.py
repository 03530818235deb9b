"""The probabilistic shape model: a pose network, a per-point classifier, part relations and a mirror plane scorer."""

import numpy as np
import torch
from torch import Tensor, nn

from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.part_boxes import compute_part_probabilities
from ladis_core.assembly.completion.relations import PartRelations
from ladis_core.categories.chair import CHAIR
from ladis_core.perception.segmenter import Segmenter

POSE_POINT_COUNT = 512  # the input size of `PartialPoseNetwork`
PLANE_OFFSETS = np.linspace(-1.5, 1.5, 61)  # the bins for the mirror plane's x, where the input spans -1 to 1
PLANE_FEATURE_COUNT = 17  # for each candidate plane of a mesh
_GRID_SIZE = 12


class ShapeModel(nn.Module):
    """The trained components of completion. Their attribute names are stored in the weights."""

    def __init__(self) -> None:
        super().__init__()
        self.locator = PartialPoseNetwork()
        self.classifier = Segmenter(CHAIR)
        self.relations = PartRelations()
        self.weigher = nn.Sequential(nn.Linear(PLANE_FEATURE_COUNT, 24), nn.Tanh(), nn.Linear(24, 1), nn.Flatten(-2))

    def predict_pose(self, samples: FloatArray, frames: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Evaluate `PartialPoseNetwork` on (n, 10) `samples` in each of (k, 3, 3) `frames`.

        Returns:
            The network's outputs, with the plane logits normalized to log probabilities.
        """
        points = self._to_tensor(np.resize(samples[:, :3], (POSE_POINT_COUNT, 3)))
        normals = self._to_tensor(np.resize(samples[:, 3:6], (POSE_POINT_COUNT, 3)))
        rotations = self._to_tensor(frames).mT
        pose_logits, plane_logits, floor_distances = self.locator(points @ rotations, normals @ rotations)
        return pose_logits.cpu().numpy(), plane_logits.log_softmax(-1).cpu().numpy(), floor_distances.cpu().numpy()

    def score_planes(self, features: FloatArray) -> FloatArray:
        """Map the (k, PLANE_FEATURE_COUNT) `features` of candidate mirror planes to (k,) logits."""
        return self.weigher(self._to_tensor(features)).cpu().numpy()

    def classify_samples(self, samples: FloatArray) -> FloatArray:
        """Return the (n, PART_COUNT) part probabilities of (n, 10) `samples` in the canonical frame."""
        slot_probabilities = self.classifier(fold_samples(self._to_tensor(samples)[None]))[0].softmax(-1)
        return compute_part_probabilities(slot_probabilities.cpu().numpy(), samples)

    def _to_tensor(self, array: FloatArray) -> Tensor:
        return self.relations.means.new_tensor(array)


class PartialPoseNetwork(nn.Module):
    """A CNN on a voxel grid of squared normals, which does not depend on the signs that a point cloud lacks."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        convolutions = (3 * _GRID_SIZE + 3, 48, 1, 1), (48, 64, 3, 2), (64, 80, 3, 2)
        for input_channels, output_channels, kernel_size, stride in convolutions:
            layers += [
                nn.Conv2d(input_channels, output_channels, kernel_size, stride, kernel_size // 2, bias=False),
                nn.BatchNorm2d(output_channels),
                nn.ReLU(),
            ]
        head = nn.Linear(80 * (_GRID_SIZE // 4) ** 2, 224), nn.ReLU(), nn.Linear(224, 2 + len(PLANE_OFFSETS))
        self.layers = nn.Sequential(*layers, nn.Flatten(), *head)

    def forward(self, points: Tensor, normals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Evaluate k partial shapes, each in a trial pose.

        Args:
            points: (k, n, 3) positions.
            normals: (k, n, 3) unit normals.

        Returns:
            The (k,) logits that the pose is canonical, the (k, len(PLANE_OFFSETS)) logits of the mirror plane, and the
            (k,) distances from the lowest point down to the floor.
        """
        points = points.mT.contiguous()
        min_corners = points.amin(2, keepdim=True)
        extents = points.amax(2, keepdim=True) - min_corners + 1e-4
        x, y, z = ((points - min_corners) * (_GRID_SIZE / extents)).long().unbind(1)
        voxel_indices = ((x * _GRID_SIZE + y) * _GRID_SIZE + z)[:, None].expand(-1, 3, -1)
        grid = points.new_zeros(len(points), 3, _GRID_SIZE**3).scatter_add_(2, voxel_indices, normals.mT.square())
        grid_channels = grid.sqrt().reshape(len(points), -1, _GRID_SIZE, _GRID_SIZE)  # x becomes a channel axis.
        log_proportions = (extents.log() - extents.log().mean(1, keepdim=True)).clamp(-2, 2)[..., None]
        proportion_channels = 3 * log_proportions.expand(-1, -1, _GRID_SIZE, _GRID_SIZE)
        images = torch.cat([grid_channels, proportion_channels], dim=1).contiguous(memory_format=torch.channels_last)
        outputs = self.layers(images)
        return outputs[:, 0], outputs[:, 2:], outputs[:, 1] / 4


def fold_samples(samples: Tensor) -> Tensor:
    """Prepare (k, n, 10) `samples` for the classifier: center them in y and reflect them into x >= 0.

    Samples of a point cloud, whose ray distances are 0, get normals that point away from the center.
    """
    points, normals, ray_distances = samples.split([3, 3, 4], dim=-1)
    fold_signs = torch.where(points < 0, points.new_tensor([-1, 1, 1]), 1)
    centers = (points.amin(1, keepdim=True) + points.amax(1, keepdim=True)) / 2 * points.new_tensor([0, 1, 1])
    needs_flip = (((points - centers) * normals).sum(-1, keepdim=True) < 0) & (ray_distances[..., 1:2] == 0)
    points = points - centers * points.new_tensor([0, 1, 0])
    normals = torch.where(needs_flip, -normals, normals)
    return torch.cat([points * fold_signs, normals * fold_signs, ray_distances], dim=-1)
