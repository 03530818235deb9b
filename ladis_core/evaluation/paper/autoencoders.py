"""The paper's autoencoders, IM-NET (Chen and Zhang 2019) and ShapeGF (Cai et al. 2020), and their training."""

from abc import abstractmethod
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear, mse_loss

from ladis_core.evaluation.paper.backbones import LATENT_SIZE, Backbone, PrimitiveBackbone, apply_in_chunks
from ladis_core.evaluation.paper.corpus import Corpus
from ladis_core.evaluation.paper.experiment_config import ExperimentConfig
from ladis_core.evaluation.paper.imnet import NEGATIVE_SLOPE, ImNetDecoder
from ladis_core.evaluation.paper.point_clouds import sample_surface_points
from ladis_core.evaluation.paper.quadrature import DOMAIN_MIN_CORNER, DOMAIN_SIZE, sample_near_surface
from ladis_core.training.loop import create_optimizer, run_training_loop

_SHAPE_CENTER = (0.0, 0.0, 0.45)
_COORDINATE_SCALE = 16  # Thin members are learned much sooner from larger coordinates.
_NORMALIZATION_ROW_COUNT = 2000


class LearnedBackbone(Backbone):
    """An autoencoder of surface point clouds. Its latents are centered, and the median true edit has length 1."""

    def __init__(self, config: ExperimentConfig) -> None:
        super().__init__()
        self.point_count = config.cloud
        self.batch_size = config.batch
        self.learning_rate = 6e-4 / config.width**0.5
        self.mean = nn.Buffer(torch.zeros(LATENT_SIZE))
        self.unit = nn.Buffer(torch.ones(()))

    @abstractmethod
    def encode_clouds(self, clouds: Tensor) -> Tensor:
        """Encode (n, k, 3) `clouds` as (n, LATENT_SIZE) unnormalized latents."""

    @abstractmethod
    def compute_loss(self, clouds: Tensor, *targets: Tensor) -> Tensor:
        """Compute the scalar reconstruction loss on a batch of rows of `create_training_data`."""

    def create_training_data(self, shapes: Tensor) -> tuple[Tensor, ...]:
        """Return the arguments of `compute_loss` for (n, LATENT_SIZE) `shapes`, each with n rows."""
        return (self._sample_clouds(shapes),)

    @torch.no_grad()
    def encode_shapes(self, shapes: Tensor) -> Tensor:
        """Encode a surface cloud of each of `shapes` as a normalized latent."""
        raw_latents = apply_in_chunks(
            lambda chunk: self.encode_clouds(self._sample_clouds(chunk)), [shapes], self.batch_size
        )
        return (raw_latents - self.mean) / self.unit

    def fit_corpus(self, corpus: Corpus, step_count: int, checkpoint_path: Path) -> None:
        """Train on the shapes of the training split of `corpus`, and then fit the latent's normalization."""
        shapes = corpus.shapes.to(self.mean.device)
        rows = corpus.train
        training_shapes = shapes[torch.cat([rows.source_indices, rows.target_indices]).unique()]
        chunks = map(self.create_training_data, training_shapes.split(self.batch_size))
        training_data = [torch.cat(column) for column in zip(*chunks, strict=True)]

        def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
            indices = torch.from_numpy(rng.integers(len(training_shapes), size=self.batch_size)).to(shapes.device)
            return {"reconstruction": self.compute_loss(*(column[indices] for column in training_data))}

        optimizer = create_optimizer(self, self.learning_rate, weight_decay=0.01)
        run_training_loop(self, optimizer, compute_losses, step_count, checkpoint_path)
        source = self.encode_shapes(shapes[rows.source_indices[:_NORMALIZATION_ROW_COUNT]])
        true_edits = self.encode_shapes(shapes[rows.true_edit_indices[:_NORMALIZATION_ROW_COUNT]])
        self.mean.copy_(source.mean(0))
        self.unit.copy_((true_edits - source).norm(dim=1).median().clamp_min(1e-9))

    def _sample_clouds(self, shapes: Tensor) -> Tensor:
        return sample_surface_points(shapes, self.point_count)[0]

    def _denormalize_latents(self, latents: Tensor) -> Tensor:
        return latents * self.unit + self.mean


class ImNet(LearnedBackbone):
    """A 3D convolutional encoder of 32³ voxels, and an implicit decoder."""

    VOXEL_RESOLUTION = 32

    def __init__(self, config: ExperimentConfig) -> None:
        super().__init__(config)
        channel_counts = [1, *(max(2, round(count * config.width**0.5)) for count in (32, 64, 128, 256))]
        downsampling_layers: list[nn.Module] = []
        for in_channels, out_channels in pairwise(channel_counts):
            convolution = nn.Conv3d(in_channels, out_channels, kernel_size=4, stride=2, padding=1)
            downsampling_layers += [convolution, nn.GroupNorm(1, out_channels), nn.LeakyReLU(NEGATIVE_SLOPE)]
        self.encoder = nn.Sequential(*downsampling_layers, nn.Flatten(), nn.Linear(8 * channel_counts[-1], LATENT_SIZE))
        self.decoder = ImNetDecoder(config.width)
        for layer in list(self.decoder.rest)[1::2]:  # With the default initialization, the signal vanishes.
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def encode_clouds(self, clouds: Tensor) -> Tensor:
        """Voxelize `clouds` with trilinear weights, which preserve changes smaller than a voxel, and encode them."""
        resolution = self.VOXEL_RESOLUTION
        coordinates = (clouds - clouds.new_tensor(DOMAIN_MIN_CORNER)) * resolution / DOMAIN_SIZE
        coordinates = coordinates.clamp(0, resolution - 1.001)[:, :, None]
        corners = coordinates.floor() + clouds.new_tensor(list(product((0, 1), repeat=3)))
        weights = (1 - (coordinates - corners).abs()).prod(-1)
        voxel_indices = (corners * clouds.new_tensor((resolution**2, resolution, 1))).sum(-1).long()
        voxels = clouds.new_zeros(len(clouds), resolution**3).scatter_add(
            1, voxel_indices.flatten(1), weights.flatten(1)
        )
        return self.encoder(voxels.log1p().view(-1, 1, resolution, resolution, resolution))

    def compute_occupancy(self, latents: Tensor, points: Tensor) -> Tensor:
        """Compute the (n, k) occupancies at (n, k, 3) `points`."""
        return self.compute_logits(self._denormalize_latents(latents), points).sigmoid()

    def compute_logits(self, raw_latents: Tensor, points: Tensor) -> Tensor:
        """Compute (n, k) occupancy logits. The latent's term of the first layer is computed once for all `points`."""
        first_layer = self.decoder.first
        latent_term = linear(raw_latents, first_layer.weight[:, :LATENT_SIZE], first_layer.bias)
        point_term = linear(_scale_points(points), first_layer.weight[:, LATENT_SIZE:])
        return self.decoder.rest(latent_term[:, None] + point_term)[..., 0]

    def create_training_data(self, shapes: Tensor) -> tuple[Tensor, ...]:
        """Return the clouds of `shapes`, query points near them, and the true occupancies at those points."""
        clouds = self._sample_clouds(shapes)
        points = sample_near_surface(clouds, 2 * self.point_count)
        return clouds, points, PrimitiveBackbone().decode_in_chunks(shapes, points)

    def compute_loss(self, clouds: Tensor, *targets: Tensor) -> Tensor:
        """Compute the cross-entropy at a random quarter of the query points."""
        point_indices = torch.randint(2 * self.point_count, (self.point_count // 2,), device=clouds.device)
        points, occupancies = (column[:, point_indices] for column in targets)
        return binary_cross_entropy_with_logits(self.compute_logits(self.encode_clouds(clouds), points), occupancies)


class ShapeGF(LearnedBackbone):
    """A PointNet encoder, and a decoder of the gradient field that moves noisy points onto the surface."""

    NOISE_LEVELS = (0.3, 0.16, 0.09, 0.05, 0.025, 0.012)
    SHELL_THICKNESS = 0.025  # A point cloud has no interior, so its occupancy is a shell around the points.
    BLOCK_COUNT = 4

    def __init__(self, config: ExperimentConfig) -> None:
        super().__init__(config)
        width = max(4, round(128 * config.width ** (2 / 3)))
        self.point = nn.Sequential(*_create_silu_layers(3, width, width, 2 * width), nn.Linear(2 * width, 4 * width))
        self.whole = nn.Sequential(
            nn.LayerNorm(4 * width), *_create_silu_layers(4 * width, 2 * width), nn.Linear(2 * width, LATENT_SIZE)
        )
        self.enter = nn.Linear(4, 2 * width)
        self.leave = nn.Linear(2 * width, 3)
        self.conditions = nn.ModuleList(nn.Linear(LATENT_SIZE, 2 * width) for _ in range(self.BLOCK_COUNT))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), *_create_silu_layers(2 * width, 2 * width), nn.Linear(2 * width, 2 * width))
            for _ in range(self.BLOCK_COUNT)
        )
        self.prior = nn.Buffer(
            self.NOISE_LEVELS[0] * torch.randn(self.point_count // 2, 3) + torch.tensor(_SHAPE_CENTER)
        )

    def encode_clouds(self, clouds: Tensor) -> Tensor:
        """Encode `clouds` by max pooling their point features."""
        return self.whole(self.point(_scale_points(clouds)).amax(1))

    def compute_gradient_field(self, raw_latents: Tensor, points: Tensor, noise_levels: Tensor) -> Tensor:
        """Predict the gradient of the blurred surface's log density, multiplied by the noise level.

        Args:
            raw_latents: (n, LATENT_SIZE) unnormalized latents.
            points: (n, k, 3) query points.
            noise_levels: Standard deviations of the blur, which broadcast to (n, k, 1).

        Returns:
            (n, k, 3) vectors.
        """
        noise_features = 3 + noise_levels.log().expand(*points.shape[:2], 1)
        hidden = self.enter(torch.cat([_scale_points(points), noise_features], dim=-1))
        for condition, block in zip(self.conditions, self.blocks, strict=True):
            hidden = hidden + block(hidden + condition(raw_latents)[:, None])
        return self.leave(hidden)

    def decode_cloud(self, latents: Tensor) -> Tensor:
        """Anneal the fixed prior points to (n, k, 3) surface points. No noise is added, so it is deterministic."""
        raw_latents = self._denormalize_latents(latents)
        points = self.prior.expand(len(latents), -1, -1)
        for level, next_level in pairwise((*self.NOISE_LEVELS, 0)):
            gradients = self.compute_gradient_field(raw_latents, points, raw_latents.new_full((1, 1, 1), level))
            points = points + (level - next_level) * gradients
        return points

    def compute_occupancy(self, latents: Tensor, points: Tensor) -> Tensor:
        """Compute 1 - exp(-density), where the density is a sum of Gaussians at the decoded points."""
        distances = torch.cdist(points, self.decode_cloud(latents), compute_mode="use_mm_for_euclid_dist")
        density = (-(distances / self.SHELL_THICKNESS).square() / 2).clamp_min(-50).exp().sum(-1)
        return 1 - (-density).exp()

    def compute_loss(self, clouds: Tensor, *targets: Tensor) -> Tensor:
        """Compute the denoising score matching loss on a random half of the points."""
        points = clouds[:, torch.randint(self.point_count, (self.point_count // 2,), device=clouds.device)]
        level_indices = torch.randint(len(self.NOISE_LEVELS), (*points.shape[:2], 1), device=clouds.device)
        noise_levels = clouds.new_tensor(self.NOISE_LEVELS)[level_indices]
        noise = torch.randn_like(points)
        gradients = self.compute_gradient_field(self.encode_clouds(clouds), points + noise_levels * noise, noise_levels)
        return mse_loss(gradients, -noise)


def _create_silu_layers(*widths: int) -> list[nn.Module]:
    return [layer for shape in pairwise(widths) for layer in (nn.Linear(*shape), nn.SiLU())]


def _scale_points(points: Tensor) -> Tensor:
    return _COORDINATE_SCALE * (points - points.new_tensor(_SHAPE_CENTER))
