"""Trains the joint spaces of all categories together, on pairs of generated meshes, with the text encoder frozen."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.chair.structure_features import STRUCTURE_OPERATIONS
from ladis_core.categories.parameter_changes import ParameterChanges
from ladis_core.categories.registry import DEFAULT_CATEGORY
from ladis_core.categories.schema import Category
from ladis_core.dataset.offset_filtering import filter_offsets
from ladis_core.dataset.pairs import (
    MeasuredOffsets,
    PairSampler,
    generate_request_utterances,
    select_requests,
)
from ladis_core.dataset.shape_pairs import generate_pair_record
from ladis_core.joint_space.model import JointSpace
from ladis_core.language.encoding.label_set import SIGNS, IntentLabel
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.runtime.weight_files import get_category_weights_directory, save_weights
from ladis_core.search.simplex import NEIGHBOR_COUNT
from ladis_core.training.joint_losses import (
    PairBatch,
    compute_joint_losses,
    compute_sharing_penalty,
    compute_structure_losses,
)
from ladis_core.training.loop import create_optimizer, run_training_loop
from ladis_core.training.offset_composition import add_composed_offsets
from ladis_core.training.run_scale import scale_count
from ladis_core.training.shards import load_or_generate_shards
from ladis_core.training.shared_embeddings import SharedEmbeddings

DEFAULT_CATEGORY_SHAPE_COUNT = 750
SHAPES_PER_CHANGE = 6  # in any other category, which learns most of its attributes from the default one
UTTERANCES_PER_REQUEST = 32
STEP_COUNT = 8000
BATCH_SIZE = 96

_FIXED_TARGET_FRACTION = 1 / 3  # additional shapes, whose variants all have fixed targets
_STRUCTURE_STEP_PROBABILITY = 0.25
# The largest noise between two encodings of one shape. A coordinate with large offsets is also fitted loosely.
_RELATIVE_DEVIATION = 0.6  # times the square of its typical offset
_UNEDITED_DEVIATION = 0.3
_VARIANT_WEIGHT = 0.1
_MAX_TEXT_MIXING_WEIGHT = 0.7
_TEXT_NOISE = 0.5  # the expected norm, relative to the unit-length sentence features


class DescribedPairs:
    """The training data of one category: its `measured` offsets, and encoded utterances for its requests.

    Args:
        parser: The category's parser, which has the labels and encodes the utterances.
        category: The schema of the latents.
        measured: The offsets.
        scale: Factor for the number of utterances of each request.
    """

    def __init__(self, parser: PromptParser, category: Category, measured: MeasuredOffsets, scale: float) -> None:
        self.category = category
        self.latents = measured.latents
        self.requests = select_requests(category, parser.intent_labels)
        self._sampler = PairSampler(category, measured, self.requests)
        typical_offsets = (
            measured.offsets.abs().where(measured.offsets != 0, torch.nan).flatten(0, 1).nanmedian(0).values
        )
        deviations = (_RELATIVE_DEVIATION * typical_offsets**2).nan_to_num(_UNEDITED_DEVIATION)
        self._noise_deviations = deviations.to(parser.device)
        encode_labels = partial(_encode_utterances, parser, category, scale_count(UTTERANCES_PER_REQUEST, scale, 2))
        self._request_features = encode_labels(self.requests)
        self._operation_features = None
        if category.structure_features:
            labels = {
                (label.attribute, SIGNS[label.kind]): label for label in parser.intent_labels if label.is_restructuring
            }
            self._operation_features = encode_labels([labels[operation] for operation in STRUCTURE_OPERATIONS])

    def compute_losses(self, space: JointSpace, rng: np.random.Generator) -> dict[str, Tensor]:
        """Compute the losses of `space` on newly sampled pairs."""
        device = self._request_features.device
        pairs = self._sampler.sample_pairs(BATCH_SIZE, rng)
        pair_indices, request_indices, source, target, target_offsets = (column.to(device) for column in pairs)
        # Multi-utterance mining: different requests about one pair are independent.
        independence_mask = (pair_indices[:, None] == pair_indices) & (request_indices[:, None] != request_indices)
        text_features = _sample_text_features(self._request_features, request_indices, rng)
        movable_mask = get_latent_layout(self.category).compute_editable_mask(source)
        noise = torch.randn_like(source) * self._noise_deviations * movable_mask * torch.rand_like(source[:, :1]) ** 2
        batch = PairBatch(source, target, text_features, independence_mask, target_offsets, movable_mask, noise)
        losses = compute_joint_losses(space, batch) | compute_sharing_penalty(space, text_features)
        if self._operation_features is not None and rng.random() < _STRUCTURE_STEP_PROBABILITY:
            operation_indices = torch.arange(len(STRUCTURE_OPERATIONS), device=device)
            operation_features = _sample_text_features(self._operation_features, operation_indices, rng)
            losses |= compute_structure_losses(space, operation_features, rng)
        return losses


def train_joint_spaces(
    weights_directory: Path,
    checkpoint_directory: Path,
    device: torch.device,
    scale: float,
    categories: Sequence[Category],
) -> None:
    """Write joint.safetensors and neighbours.safetensors for each of `categories`. The text encoder must exist."""
    measured = {category: load_measured_offsets(category, checkpoint_directory, scale) for category in categories}
    datasets = describe_pairs(PromptParser(weights_directory, device), measured, scale)
    checkpoint_path = checkpoint_directory / f"joint-{'-'.join(category.name for category in categories)}.pt"
    for dataset, space in zip(datasets, fit_joint_spaces(datasets, checkpoint_path, device, scale), strict=True):
        output_directory = get_category_weights_directory(weights_directory, dataset.category.name)
        neighbors = build_reference_latents(measured[dataset.category])
        save_weights(space.state_dict(), output_directory / "joint.safetensors")
        save_weights({"latents": neighbors}, output_directory / "neighbours.safetensors")


def build_reference_latents(measured: MeasuredOffsets) -> Tensor:
    """Return the float16 candidates for a simplex: the shapes of `measured`, each moved slightly toward its variants.

    The shapes alone do not span an edit of a parameter that their generator never varies, such as a table's tilt.
    """
    return (measured.latents + _VARIANT_WEIGHT * measured.offsets.sum(1)).half()


def describe_pairs(
    parser: PromptParser, measured: Mapping[Category, MeasuredOffsets], scale: float
) -> list[DescribedPairs]:
    """Create the training data of each category of `measured`. A combination that has no pairs is composed."""
    return [
        DescribedPairs(parser.create_for_category(category), category, offsets, scale)
        for category, offsets in add_composed_offsets(measured).items()
    ]


def load_measured_offsets(category: Category, checkpoint_directory: Path, scale: float) -> MeasuredOffsets:
    """Generate the training pairs of `category`, or load those that `checkpoint_directory` has."""
    changes = ParameterChanges.from_category(category)
    change_count = len(changes.list_changes())
    full_count = DEFAULT_CATEGORY_SHAPE_COUNT if category is DEFAULT_CATEGORY else SHAPES_PER_CHANGE * change_count
    shape_count = scale_count(max(full_count, 2 * NEIGHBOR_COUNT), scale, 4)
    measured = load_shape_pairs(category, checkpoint_directory, shape_count)
    if any(map(changes.has_fixed_target, changes.list_changes())):
        # A limit applies to few shapes, and needs more pairs than a plain request to show its dependence on them.
        count = math.ceil(_FIXED_TARGET_FRACTION * shape_count)
        measured = measured.concatenate_shapes(
            load_shape_pairs(category, checkpoint_directory, count, shape_count, True)
        )
    return filter_offsets(category, measured)


def load_shape_pairs(
    category: Category,
    checkpoint_directory: Path,
    shape_count: int,
    first_seed: int = 0,
    fixed_targets_only: bool = False,
) -> MeasuredOffsets:
    """Return the unfiltered offsets of `shape_count` shapes from `first_seed` on, cached in `checkpoint_directory`."""
    name = "fixed-target-pairs" if fixed_targets_only else "pairs"
    records = load_or_generate_shards(
        lambda index: generate_pair_record(category, first_seed + index, fixed_targets_only),
        shape_count,
        checkpoint_directory / category.name / (f"{name}-{first_seed}" if first_seed else name),
    )
    return MeasuredOffsets.from_records(records)


def fit_joint_spaces(
    datasets: Sequence[DescribedPairs], checkpoint_path: Path, device: torch.device, scale: float
) -> list[JointSpace]:
    """Train a space for each of `datasets`. Each step uses one of them, in proportion to its number of requests."""
    torch.manual_seed(0)
    model = SharedEmbeddings({dataset.category: dataset.latents for dataset in datasets}).to(device)
    request_counts = np.array([len(dataset.requests) for dataset in datasets])

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        index = rng.choice(len(datasets), p=request_counts / request_counts.sum())
        return datasets[index].compute_losses(model.build_space(index), rng)

    run_training_loop(
        model, create_joint_optimizer(model), compute_losses, scale_count(STEP_COUNT, scale), checkpoint_path
    )
    model.requires_grad_(False)
    return [model.build_space(index) for index in range(len(datasets))]


def create_joint_optimizer(model: torch.nn.Module, learning_rate: float = 3e-3) -> torch.optim.Optimizer:
    """Create the optimizer of `model`, with the weight decay that all joint spaces use."""
    return create_optimizer(model, learning_rate, weight_decay=0.02)


def _encode_utterances(parser: PromptParser, category: Category, count: int, labels: Sequence[IntentLabel]) -> Tensor:
    """Encode `count` utterances for each of `labels`, as (len(labels), count, feature_size)."""
    texts = generate_request_utterances(category, labels, count, np.random.default_rng(0))
    return parser.compute_features(texts).unflatten(0, (len(labels), count))


def _sample_text_features(features: Tensor, request_indices: Tensor, rng: np.random.Generator) -> Tensor:
    """Draw an utterance of each request and mix in another request's, as the encoder does for unfamiliar wordings."""
    count = len(request_indices)
    request_count, utterance_count, feature_size = features.shape
    utterance_indices = torch.from_numpy(rng.integers(utterance_count, size=count)).to(features.device)
    distractor_indices = torch.from_numpy(rng.integers(request_count, size=count)).to(features.device)
    mixing_weights = features.new_tensor(_MAX_TEXT_MIXING_WEIGHT * rng.random((count, 1)) ** 2)
    noise = _TEXT_NOISE * features.new_tensor(rng.normal(size=(count, feature_size))) / feature_size**0.5
    distractors = features[distractor_indices, utterance_indices] + noise
    return features[request_indices, utterance_indices] + mixing_weights * distractors
