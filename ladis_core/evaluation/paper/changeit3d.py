"""The baseline, ChangeIt3D (Achlioptas et al. 2023): a neural listener, and an editor trained against it."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from ladis_core.evaluation.paper.backbones import LATENT_SIZE, Backbone
from ladis_core.evaluation.paper.corpus import Corpus
from ladis_core.evaluation.paper.joint_space_variants import BATCH_PAIR_COUNT
from ladis_core.evaluation.paper.test_set import EditTestSet
from ladis_core.joint_space.model import SENTENCE_FEATURE_SIZE
from ladis_core.training.loop import create_optimizer, run_training_loop

IDENTITY_PENALTIES = (0.001, 0.01, 0.1, 1.0)  # tuning candidates: the loss of an edit as long as the median true one
_HIDDEN_SIZE = 256
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.02


class FusionNetwork(nn.Module):
    """An MLP over shape features, text features and their product, which an MLP is slow to learn."""

    def __init__(self, output_size: int, mean_latent: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean_latent)
        self.shape = nn.Linear(LATENT_SIZE, _HIDDEN_SIZE)
        self.sentence = nn.Sequential(nn.Linear(SENTENCE_FEATURE_SIZE, 384), nn.GELU(), nn.Linear(384, _HIDDEN_SIZE))
        self.both = nn.Sequential(
            nn.Linear(3 * _HIDDEN_SIZE, _HIDDEN_SIZE), nn.SiLU(), nn.Linear(_HIDDEN_SIZE, output_size)
        )
        self.skip = nn.Linear(3 * _HIDDEN_SIZE, output_size)

    def forward(self, latents: Tensor, text_features: Tensor) -> Tensor:
        """Map (..., n, LATENT_SIZE) `latents` and (n, feature_size) `text_features` to (..., n, output_size)."""
        shape_hidden = self.shape(latents - self.mean)
        text_hidden = self.sentence(text_features * SENTENCE_FEATURE_SIZE**0.5).expand_as(shape_hidden)
        fused = torch.cat([shape_hidden, text_hidden, shape_hidden * text_hidden], dim=-1)
        return self.both(fused) + self.skip(fused)


class Listener(FusionNetwork):
    """Scores one shape at a time against an utterance."""

    def __init__(self, mean_latent: Tensor) -> None:
        super().__init__(1, mean_latent)

    def compute_margin(self, source: Tensor, target: Tensor, text_features: Tensor) -> Tensor:
        """Compute the (n,) log odds that each utterance describes `target` and not `source`."""
        return self(torch.stack([source, target]), text_features)[..., 0].diff(dim=0)[0]


class DirectionFinder(FusionNetwork):
    """ChangeIt3D's editor, which predicts the direction and the magnitude of a latent offset separately."""

    def __init__(self, mean_latent: Tensor) -> None:
        super().__init__(LATENT_SIZE + 1, mean_latent)

    def predict_offset(self, source: Tensor, text_features: Tensor, movable_mask: Tensor) -> Tensor:
        """Predict (n, LATENT_SIZE) offsets, which are zero outside `movable_mask`."""
        direction, magnitude = self(source, text_features).split(LATENT_SIZE, dim=-1)
        return normalize(direction * movable_mask, dim=-1) * softplus(magnitude)

    def edit_latents(self, test_set: EditTestSet, source: Tensor) -> Tensor:
        """Apply the requests of `test_set` to `source`, as an `EditMethod` with one step."""
        offsets = self.predict_offset(source, test_set.text_features, test_set.backbone.get_movable_mask(source))
        return (source + offsets)[None]


def train_listener(latents: Tensor, corpus: Corpus, step_count: int, seed: int, checkpoint_path: Path) -> Listener:
    """Train and freeze a listener. `latents` has one row for each shape of `corpus`."""
    torch.manual_seed(seed)
    listener = Listener(latents.mean(0))

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        rows = corpus.train.sample_pairs(BATCH_PAIR_COUNT, rng.spawn(seed + 1)[seed])
        text_features = corpus.text_features[rows.text_indices]
        margins = listener.compute_margin(latents[rows.source_indices], latents[rows.target_indices], text_features)
        return {"listener": softplus(-margins).mean()}

    optimizer = create_optimizer(listener, _LEARNING_RATE, _WEIGHT_DECAY)
    run_training_loop(listener, optimizer, compute_losses, step_count, checkpoint_path)
    return listener.requires_grad_(False)


def train_editor(
    listener: Listener,
    identity_penalty: float,
    backbone: Backbone,
    latents: Tensor,
    corpus: Corpus,
    step_count: int,
    checkpoint_path: Path,
) -> DirectionFinder:
    """Train and freeze an editor whose offsets the frozen `listener` prefers to their sources.

    It minimizes softplus(-margin) + identity_penalty * (|offset| / median true edit length)². `latents` has one row
    for each shape of `corpus`.
    """
    editor = DirectionFinder(listener.mean)
    median_length = (
        (latents[corpus.train.true_edit_indices] - latents[corpus.train.source_indices]).norm(dim=1).median()
    )

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        rows = corpus.train.sample_pairs(BATCH_PAIR_COUNT, rng)
        source = latents[rows.source_indices]
        text_features = corpus.text_features[rows.text_indices]
        offsets = editor.predict_offset(source, text_features, backbone.get_movable_mask(source))
        return {
            "listener": softplus(-listener.compute_margin(source, source + offsets, text_features)).mean(),
            "identity": identity_penalty * (offsets.norm(dim=1) / median_length).square().mean(),
        }

    optimizer = create_optimizer(editor, _LEARNING_RATE, _WEIGHT_DECAY)
    run_training_loop(editor, optimizer, compute_losses, step_count, checkpoint_path)
    return editor.requires_grad_(False)
