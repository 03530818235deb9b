"""Fine-tunes the text encoder, so that the utterances of each intent label cluster at that label's prototype.

The first phase starts from MiniLM and learns the default category. The second starts from its result and learns all
categories. An utterance competes only among the labels of its own category, in training as in editing.
"""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ladis_core.categories.registry import DEFAULT_CATEGORY, list_category_names, load_category
from ladis_core.categories.schema import Category
from ladis_core.dataset.held_out_prompts import load_held_out_prompts
from ladis_core.dataset.intent_labels import compute_sampling_weights, generate_label_utterance, list_intent_labels
from ladis_core.dataset.pattern_grammar import get_vocabulary_directory, iterate_patterns, load_tables
from ladis_core.dataset.utterances import Utterance
from ladis_core.joint_space.text_encoder import (
    HIDDEN_SIZE,
    LOGIT_SCALE,
    TextEncoder,
    dequantize_weights,
    quantize_weights,
)
from ladis_core.language.encoding.label_set import IntentLabel, LabelSet
from ladis_core.language.encoding.tokens import WORD_PATTERN, Tokenizer, pad_token_ids
from ladis_core.runtime.weight_files import load_weights, save_weights
from ladis_core.training.loop import ADAM_BETAS, run_training_loop
from ladis_core.training.minilm import load_pretrained_weights, load_pretrained_word_pieces
from ladis_core.training.run_scale import scale_count

BATCH_SIZE = 48
LENGTH_BUCKET_COUNT = 2  # A batch runs in buckets of similar length, so that little attention is spent on padding.

_CENTER_UTTERANCE_COUNT = 8  # for each label, to initialize its prototype
_LEXICON_UTTERANCE_COUNT = 16000
_CATEGORY_SHARE_EXPONENT = 0.6  # on the total weight of a category's labels, so that small categories get enough steps
_CLUSTER_LOSS_WEIGHT = 0.5
_AMOUNT_LOSS_WEIGHT = 4
_NEW_FACTOR_DEVIATION = 0.01


class TrainingPhase(NamedTuple):
    """The schedule of one phase."""

    name: str  # the stem of its checkpoint
    step_count: int
    # Of the last layers; the others are frozen. Lower layers hold word meanings that the training text cannot restore.
    layer_learning_rates: tuple[float, ...]
    prototype_learning_rate: float


FIRST_PHASE = TrainingPhase("text-first-phase", 4400, (1e-4, 1.5e-4, 2e-4, 2.5e-4, 3e-4), 1e-3)
SECOND_PHASE = TrainingPhase("text-second-phase", 2500, (1e-4, 1.5e-4, 2e-4, 2e-4), 2e-3)


class UtteranceSampler:
    """Draws the utterances of the labels of `categories`. A label's index is the row of its prototype."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self.categories = categories
        self.labels = [(category, label) for category in categories for label in list_intent_labels(category)]
        weights = [np.array(list(compute_sampling_weights(category).values())) for category in categories]
        shares = np.concatenate([row * row.sum() ** (_CATEGORY_SHARE_EXPONENT - 1) for row in weights])
        self._probabilities = shares / shares.sum()

    def sample_utterances(self, count: int, rng: np.random.Generator) -> list[tuple[int, Utterance]]:
        """Draw `count` utterances, each with the index of its label."""
        indices = map(int, rng.choice(len(self.labels), count, p=self._probabilities))
        return [(index, generate_label_utterance(*self.labels[index], rng)) for index in indices]


class LabelPrototypes(nn.Module):
    """Each label's prototype as a sum of factor vectors, so that "thinner arms" generalizes from "thinner legs"."""

    def __init__(self, labels: Sequence[tuple[Category, IntentLabel]]) -> None:
        super().__init__()
        label_factors = [_list_label_factors(category.name, label) for category, label in labels]
        factor_names = sorted(set().union(*label_factors))
        incidence = torch.tensor([[float(name in factors) for name in factor_names] for factors in label_factors])
        self.incidence = nn.Buffer(incidence, persistent=False)  # (label_count, factor_count)
        self.vectors = nn.Parameter(_NEW_FACTOR_DEVIATION * torch.randn(len(factor_names), HIDDEN_SIZE))

    @torch.no_grad()
    def fit_directions(self, rows: Sequence[int], directions: Tensor) -> None:
        """Make the least change to the factors that gives the prototypes `rows` the (len(rows), 384) `directions`."""
        incidence = self.incidence[list(rows)]
        self.vectors.add_(torch.linalg.pinv(incidence) @ (directions - incidence @ self.vectors))

    def forward(self) -> Tensor:
        """Return the (label_count, HIDDEN_SIZE) unit prototypes."""
        return functional.normalize(self.incidence @ self.vectors, dim=-1)


def train_text_encoder(
    weights_directory: Path, checkpoint_directory: Path, device: torch.device, scale: float = 1.0
) -> None:
    """Write text.safetensors, text.json and text_vocabulary.txt to `weights_directory`.

    The first phase is skipped if its directory in `checkpoint_directory` has those files.
    """
    first_directory = checkpoint_directory / FIRST_PHASE.name
    if not (first_directory / "text_vocabulary.txt").exists():
        run_phase(FIRST_PHASE, [DEFAULT_CATEGORY], None, first_directory, checkpoint_directory, device, scale)
    categories = [load_category(name) for name in list_category_names()]
    run_phase(SECOND_PHASE, categories, first_directory, weights_directory, checkpoint_directory, device, scale)


def run_phase(
    phase: TrainingPhase,
    categories: Sequence[Category],
    initial_directory: Path | None,
    output_directory: Path,
    checkpoint_directory: Path,
    device: torch.device,
    scale: float,
) -> None:
    """Train on the labels of `categories`, and write the text files to `output_directory`.

    Args:
        phase: The step count and the learning rates.
        categories: The categories, in the order of their prototypes.
        initial_directory: The text files from which training starts, or None to start from MiniLM.
        output_directory: Receives the result.
        checkpoint_directory: Holds the checkpoint.
        device: Where training runs.
        scale: Factor for the step count and the numbers of utterances.
    """
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    sampler = UtteranceSampler(categories)
    initial_labels = LabelSet.from_directory(initial_directory) if initial_directory else None
    label_set = LabelSet(
        {category.name: list_intent_labels(category) for category in categories},
        build_lexicon(sampler, scale_count(_LEXICON_UTTERANCE_COUNT, scale), rng),
        initial_labels.word_pieces if initial_labels else load_pretrained_word_pieces(),
    )
    tokenizer = Tokenizer(label_set.word_pieces, label_set.lexicon)
    encoder = TextEncoder(label_set.label_count).to(device)
    prototypes = LabelPrototypes(sampler.labels).to(device)
    if initial_directory and initial_labels:
        weights = dequantize_weights(load_weights(initial_directory / "text.safetensors"))
        _copy_prototypes(prototypes, sampler, initial_labels, weights.pop("prototypes").to(device))
        encoder.load_state_dict(weights, strict=False)
    else:
        encoder.load_state_dict(load_pretrained_weights(), strict=False)
        utterance_count = math.ceil(_CENTER_UTTERANCE_COUNT * min(scale, 1))
        centers = _compute_label_centers(encoder.eval(), tokenizer, sampler, utterance_count, rng)
        prototypes.fit_directions(range(len(centers)), functional.normalize(centers - centers.mean(0), dim=-1))
    encoder.prototypes.zero_()

    held_out_token_ids = {tuple(tokenizer.encode_text(text)) for text in load_held_out_prompts()}
    category_indices = torch.tensor([categories.index(category) for category, _ in sampler.labels], device=device)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        examples = [
            (tokenizer.encode_text(utterance.text), label_index, math.log(utterance.amount))
            for label_index, utterance in sampler.sample_utterances(BATCH_SIZE, rng)
        ]
        batch = [example for example in examples if tuple(example[0]) not in held_out_token_ids]
        token_ids, indices, log_amounts = zip(*sorted(batch, key=lambda example: len(example[0])), strict=True)
        label_indices = torch.tensor(indices, device=device)
        features = _encode_in_buckets(encoder, token_ids, device)
        cosines = features @ prototypes().T
        is_other_category = category_indices != category_indices[label_indices, None]
        logits = (LOGIT_SCALE * cosines).masked_fill(is_other_category, -math.inf)
        amount_error = functional.mse_loss(encoder.log_amount(features)[:, 0], features.new_tensor(log_amounts))
        return {
            "label": functional.cross_entropy(logits, label_indices),
            "cluster": _CLUSTER_LOSS_WEIGHT * (1 - cosines.gather(1, label_indices[:, None])).mean(),
            "amount": _AMOUNT_LOSS_WEIGHT * amount_error,
        }

    run_training_loop(
        nn.ModuleList([encoder, prototypes]),
        _create_optimizer(phase, encoder, prototypes),
        compute_losses,
        scale_count(phase.step_count, scale),
        checkpoint_directory / f"{phase.name}.pt",
    )
    weights = quantize_weights(encoder.state_dict() | {"prototypes": prototypes().detach()})
    save_weights(weights, output_directory / "text.safetensors")
    label_set.save_to_directory(output_directory)


def build_lexicon(sampler: UtteranceSampler, utterance_count: int, rng: np.random.Generator) -> list[str]:
    """Return the words of the vocabulary files, which have no typos, by descending frequency in sampled utterances."""
    texts = [utterance.text for _, utterance in sampler.sample_utterances(utterance_count, rng)]
    counts = Counter(WORD_PATTERN.findall(" ".join(texts).lower()))
    tables = [
        load_tables(name, path.stem)
        for name in ("common", *(category.name for category in sampler.categories))
        for path in get_vocabulary_directory(name).glob("*.toml")
    ]
    words = set(WORD_PATTERN.findall(" ".join(iterate_patterns(tables)).lower()))
    return sorted(words, key=lambda word: (-counts[word], word))


def _create_optimizer(phase: TrainingPhase, encoder: TextEncoder, prototypes: LabelPrototypes) -> torch.optim.Optimizer:
    """Freeze the embeddings and the layers for which `phase` has no learning rate, and optimize the rest."""
    frozen_layer_count = len(encoder.layers) - len(phase.layer_learning_rates)
    for frozen_module in (encoder.positions, encoder.norm, encoder.layers[:frozen_layer_count]):
        frozen_module.requires_grad_(False)
    learning_rates = [
        *zip(encoder.layers[frozen_layer_count:], phase.layer_learning_rates, strict=True),
        (prototypes, phase.prototype_learning_rate),
        (encoder.log_amount, 1e-2),
    ]
    parameter_groups = [{"params": module.parameters(), "lr": rate} for module, rate in learning_rates]
    return torch.optim.AdamW(parameter_groups, betas=ADAM_BETAS, fused=True)


def _copy_prototypes(
    prototypes: LabelPrototypes, sampler: UtteranceSampler, initial_labels: LabelSet, initial_prototypes: Tensor
) -> None:
    """Fit `prototypes` to the (initial_labels.label_count, 384) `initial_prototypes` of the labels that both have."""
    initial_keys = [(name, *label[:3]) for name, labels in initial_labels.category_labels.items() for label in labels]
    rows = {(category.name, *label[:3]): row for row, (category, label) in enumerate(sampler.labels)}
    initial_rows = [row for row, key in enumerate(initial_keys) if key in rows]
    prototypes.fit_directions([rows[initial_keys[row]] for row in initial_rows], initial_prototypes[initial_rows])


@torch.no_grad()
def _compute_label_centers(
    encoder: TextEncoder,
    tokenizer: Tokenizer,
    sampler: UtteranceSampler,
    utterance_count: int,
    rng: np.random.Generator,
) -> Tensor:
    centers = []
    for category, label in sampler.labels:
        texts = [generate_label_utterance(category, label, rng).text for _ in range(utterance_count)]
        centers.append(encoder(pad_token_ids(list(map(tokenizer.encode_text, texts)), encoder.words.device)).mean(0))
    return torch.stack(centers)


@sdpa_kernel(SDPBackend.MATH)  # The fused kernels are slower on sentences this short.
def _encode_in_buckets(encoder: TextEncoder, token_ids: Sequence[list[int]], device: torch.device) -> Tensor:
    bucket_size = math.ceil(len(token_ids) / LENGTH_BUCKET_COUNT)
    buckets = (token_ids[start : start + bucket_size] for start in range(0, len(token_ids), bucket_size))
    return torch.cat([encoder(pad_token_ids(bucket, device)) for bucket in buckets])


def _list_label_factors(category_name: str, label: IntentLabel) -> set[str]:
    """Name the factors of `label`. Categories share them, with "object" in place of the category's name."""
    attribute = label.attribute.replace(category_name, "object")
    part = label.part.replace(category_name, "object")
    direction = label.direction  # A limit has the factors of its direction too.
    factors = {f"is {kind} {attribute or part}" for kind in (label.kind, direction)}
    factors |= {f"kind {label.kind}", f"kind {direction}"}
    if part in ("", "object"):  # "Wider" is the depth of a table, and "no legs" is impossible only for some categories.
        factors.add(f"{category_name} {label.kind} {attribute}")
    if part:
        factors.add(f"part {part}")
    if label.is_restructuring:
        factors.add(f"trait {attribute}")
    elif attribute:
        *subject_words, measure = attribute.split()
        factors |= {f"axis {attribute}", f"measure {measure}", f"{direction} {measure}"}
        factors |= {f"owner {word}" for word in subject_words}
    return factors
