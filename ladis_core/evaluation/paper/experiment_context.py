"""The state that experiments share: directories and sizes, and each trained backbone with its test sets."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor

from ladis_core.evaluation.paper.autoencoders import ImNet, LearnedBackbone, ShapeGF
from ladis_core.evaluation.paper.backbones import Backbone, PrimitiveBackbone
from ladis_core.evaluation.paper.corpus import Corpus, CorpusRows
from ladis_core.evaluation.paper.experiment_config import ExperimentConfig
from ladis_core.evaluation.paper.test_set import EditTestSet, Metrics
from ladis_core.runtime.weight_files import load_weights, save_weights

IMNET_BACKBONE = "IM-NET"
SHAPEGF_BACKBONE = "ShapeGF"
PRIMITIVE_BACKBONE = "Parts"
LEARNED_BACKBONES: dict[str, type[LearnedBackbone]] = {IMNET_BACKBONE: ImNet, SHAPEGF_BACKBONE: ShapeGF}
BACKBONE_NAMES = (*LEARNED_BACKBONES, PRIMITIVE_BACKBONE)
COMPARED_BACKBONES = (IMNET_BACKBONE, PRIMITIVE_BACKBONE)  # those on which every method edits


@dataclass(frozen=True)
class ExperimentContext:
    """The settings of one run, which each worker process receives."""

    checkpoint_directory: Path
    output_directory: Path
    config: ExperimentConfig
    device: torch.device  # for decoding and search; the small networks train as fast on the CPU

    def get_checkpoint_path(self, *name_components: object, suffix: str = ".pt") -> Path:
        """Return the path in `checkpoint_directory` whose stem is `name_components`, hyphenated and in lowercase."""
        return self.checkpoint_directory / ("-".join(map(str, name_components)).lower().replace(" ", "-") + suffix)


class BackboneContext:
    """The corpus, the frozen backbone called `name`, and its latent for each shape of the corpus."""

    def __init__(self, experiment: ExperimentContext, name: str) -> None:
        self.experiment = experiment
        self.corpus = Corpus.from_directory(experiment.checkpoint_directory)
        self.backbone: Backbone = PrimitiveBackbone()
        self.latents: Tensor = self.corpus.shapes
        if name in LEARNED_BACKBONES:
            tensors = load_weights(experiment.get_checkpoint_path(name, suffix=".safetensors"))
            self.latents = tensors.pop("latents")
            self.backbone = LEARNED_BACKBONES[name](experiment.config)
            self.backbone.load_state_dict(tensors)
        self.backbone.to(experiment.device).requires_grad_(False)

    @cached_property
    def test_set(self) -> EditTestSet:
        """The edit requests of the reported metrics."""
        return self._create_test_set(self.corpus.edit_test)

    @cached_property
    def tuning_set(self) -> EditTestSet:
        """The edit requests that select each method's hyperparameter."""
        return self._create_test_set(self.corpus.tuning)

    def _create_test_set(self, rows: CorpusRows) -> EditTestSet:
        latents = self.latents.to(self.experiment.device)
        return EditTestSet(self.backbone, latents, self.corpus, rows, self.experiment.config)


get_backbone_context = cache(BackboneContext)  # one for each backbone in each process


def prepare_backbone(experiment: ExperimentContext, name: str) -> Metrics:
    """Train the backbone `name` if it is learned, and measure it.

    Returns:
        Its "parameters" count, its mean IoU with the test shapes as "overlap", and the metrics of the true "edits",
        which are the reference for every method on this backbone.
    """
    if name in LEARNED_BACKBONES:
        _train_backbone(experiment, name)
    context = get_backbone_context(experiment, name)
    test_set = context.test_set
    points, volumes, _ = test_set.quadrature
    shapes = context.corpus.shapes[context.corpus.edit_test.source_indices].to(experiment.device)
    decoded_mask = test_set.source_occupancy > 0.5
    true_mask = PrimitiveBackbone().decode_in_chunks(shapes, points) > 0.5
    intersection = ((decoded_mask & true_mask) * volumes).sum(1)
    union = ((decoded_mask | true_mask) * volumes).sum(1)
    return {
        "parameters": sum(parameter.numel() for parameter in context.backbone.parameters()),
        "overlap": float((intersection / union.clamp_min(1e-9)).mean()),
        "edits": test_set.compute_metrics(test_set.ground_truth[None])[0],
    }


def _train_backbone(experiment: ExperimentContext, name: str) -> None:
    corpus = Corpus.from_directory(experiment.checkpoint_directory)
    torch.manual_seed(0)
    backbone = LEARNED_BACKBONES[name](experiment.config).to(experiment.device)
    backbone.fit_corpus(corpus, experiment.config.autoencoder_steps, experiment.get_checkpoint_path(name))
    tensors = backbone.state_dict() | {"latents": backbone.encode_shapes(corpus.shapes.to(experiment.device))}
    save_weights(tensors, experiment.get_checkpoint_path(name, suffix=".safetensors"))
