"""The networks that rank and place parts. They share one PointNet, which dominates the cost."""

import numpy as np
import torch
from torch import Tensor, nn

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.complement_me import (
    EmbeddingNetwork,
    PlacementNetwork,
    RetrievalNetwork,
    decode_placement_box,
)
from ladis_core.assembly.library.fuzzy_sets import DualEmbedding
from ladis_core.assembly.library.pointnet import CLOUD_POINT_COUNT, SHAPE_CODE_SIZE, PointNet, create_mlp

COMPLETE_CLASS, PARTIAL_CLASS, OUTLIER_CLASS = range(3)  # an outlier is not part of a chair, or is not upright
_CLOUD_COUNT = 4  # the subsamples of a shape over which predictions are averaged


class RetrievalModel(nn.Module):
    """Each `samples` argument is the (n, 7) sample features of one shape. Attribute names are stored in the weights."""

    def __init__(self) -> None:
        super().__init__()
        self.pointnet = PointNet()
        self.embedding = EmbeddingNetwork()
        self.retrieval = RetrievalNetwork()
        self.placement = PlacementNetwork()
        self.dual = DualEmbedding()
        self.termination = create_mlp(SHAPE_CODE_SIZE, 3, 64)  # The paper's assembly has no stopping criterion.

    def sample_clouds(self, samples: FloatArray) -> Tensor:
        """Draw (_CLOUD_COUNT, CLOUD_POINT_COUNT, 7) deterministic subsamples of `samples`."""
        permutations = np.random.default_rng(0).permuted(np.tile(np.arange(len(samples)), (_CLOUD_COUNT, 1)), axis=1)
        indices = np.take(permutations, np.arange(CLOUD_POINT_COUNT), axis=1, mode="wrap")
        return torch.tensor(samples[indices], dtype=torch.float32, device=next(self.parameters()).device)

    def encode_shape(self, samples: FloatArray) -> Tensor:
        """Return the (1, SHAPE_CODE_SIZE) code of `samples`, averaged over its subsamples."""
        return self.pointnet(self.sample_clouds(samples)).mean(dim=0, keepdim=True)

    def classify_completeness(self, samples: FloatArray) -> FloatArray:
        """Return the probabilities of `COMPLETE_CLASS`, `PARTIAL_CLASS` and `OUTLIER_CLASS` for `samples`."""
        return self.termination(self.encode_shape(samples))[0].softmax(dim=-1).cpu().numpy()

    def predict_placement_box(self, partial_samples: FloatArray, complement_samples: FloatArray) -> FloatArray:
        """Return the (2, 3) corners of the box for `complement_samples`, in the frame of `partial_samples`."""
        clouds = self.sample_clouds(partial_samples)
        complement_codes = self.encode_shape(complement_samples).expand(_CLOUD_COUNT, -1)
        placements = self.placement(self.pointnet(clouds), complement_codes)
        return decode_placement_box(clouds, placements).mean(dim=0).cpu().numpy().astype(float)
