"""The generated counterpart of ShapeTalk: pairs of shapes, each described by two simulated annotators."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladis_core.categories.chair import CHAIR
from ladis_core.dataset.intent_labels import list_intent_labels
from ladis_core.dataset.offset_filtering import filter_offsets
from ladis_core.dataset.pairs import MeasuredOffsets, PairSampler, generate_request_utterances, select_requests
from ladis_core.editing.model_bundle import ModelRegistry
from ladis_core.evaluation.listener_accuracy import FIRST_SEED
from ladis_core.evaluation.paper.experiment_config import ExperimentConfig
from ladis_core.evaluation.paper.point_clouds import sample_surface_points
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY, load_weights, save_weights
from ladis_core.training.joint import build_reference_latents, load_shape_pairs

ANNOTATOR_COUNT = 2
PAIRS_PER_SHAPE = 8  # in the training split
REQUESTS = select_requests(CHAIR, list_intent_labels(CHAIR))
# The paper's Q(u): the index of the part that each request mentions, or -1 for the whole shape.
REQUEST_PART_INDICES = torch.tensor(
    [CHAIR.parts.index(request.part) if request.part in CHAIR.parts else -1 for request in REQUESTS]
)
# The shipped text encoder and joint space. The experiments train every other network themselves.
_INPUT_WEIGHT_FILES = ("joint.safetensors", "text.json", "text.safetensors", "text_vocabulary.txt")
_TENSOR_FILE_NAME = "corpus.safetensors"
_TEXT_FILE_NAME = "texts.json"
_PRESENCE_SAMPLE_COUNT = 256
_MIN_PART_SAMPLE_COUNT = 6  # of those, for a part to count as present


class CorpusRows(NamedTuple):
    """(n,) index columns with one row for each utterance, sorted by pair. The first three index `Corpus.shapes`."""

    source_indices: Tensor
    target_indices: Tensor
    true_edit_indices: Tensor  # the source with only the change that this utterance describes
    text_indices: Tensor  # into `Corpus.texts`
    request_indices: Tensor  # into `REQUESTS`
    pair_indices: Tensor
    annotator_indices: Tensor

    def select_rows(self, selection: Tensor | slice) -> "CorpusRows":
        """Return the rows that the mask, indices or slice `selection` selects."""
        return CorpusRows(*(column[selection] for column in self))

    def sample_pairs(self, pair_count: int, rng: np.random.Generator) -> "CorpusRows":
        """Draw up to `pair_count` distinct pairs, and return all of their rows, with the pairs renumbered from 0."""
        row_indices = torch.from_numpy(rng.integers(len(self.pair_indices), size=pair_count))
        sampled_pairs = self.pair_indices[row_indices].unique()
        starts = torch.searchsorted(self.pair_indices, sampled_pairs).tolist()
        stops = torch.searchsorted(self.pair_indices, sampled_pairs, right=True).tolist()
        rows = self.select_rows(torch.from_numpy(np.concatenate(list(map(np.arange, starts, stops)))))
        return rows._replace(pair_indices=rows.pair_indices.unique(return_inverse=True)[1])


@dataclass(frozen=True)
class Corpus:
    """The shapes and the utterances of all experiments, and four splits that index them."""

    shapes: Tensor  # (n, latent_size) primitive latents
    text_features: Tensor  # (k, feature_size) from the shipped text encoder
    texts: list[str]
    reference_indices: Tensor  # into `shapes`: the candidate neighbors of a search
    train: CorpusRows
    test: CorpusRows  # held-out shapes and wordings, for listener accuracy
    tuning: CorpusRows  # edit requests that select each method's hyperparameter
    edit_test: CorpusRows  # edit requests on other held-out shapes, for the reported metrics

    @classmethod
    def from_directory(cls, directory: Path) -> "Corpus":
        """Load the corpus that `create_corpus` wrote to `directory`."""
        tensors = load_weights(directory / _TENSOR_FILE_NAME)
        texts = json.loads((directory / _TEXT_FILE_NAME).read_text(encoding="utf-8"))
        splits = (CorpusRows(*tensors[name]) for name in ("train", "test", "tuning", "exam"))
        return cls(tensors["shapes"], tensors["sentences"], texts, tensors["references"], *splits)


@cache
def compute_input_checksums() -> dict[str, str]:
    """Return the SHA-256 of each shipped weights file on which the experiments' results depend."""
    return {
        name: hashlib.sha256((DEFAULT_WEIGHTS_DIRECTORY / name).read_bytes()).hexdigest()
        for name in _INPUT_WEIGHT_FILES
    }


def create_corpus(directory: Path, pair_directory: Path, config: ExperimentConfig, device: torch.device) -> None:
    """Generate the corpus and write it to `directory`, unless it is already there.

    The pairs of meshes are cached in `pair_directory`, which `ladis train` shares.
    """
    if (directory / _TENSOR_FILE_NAME).exists():
        return
    rng = np.random.default_rng(0)
    models = ModelRegistry(DEFAULT_WEIGHTS_DIRECTORY, device).load_bundle()
    texts = generate_request_utterances(CHAIR, REQUESTS, config.wordings, rng)
    training_shapes, tuning_shapes, test_shapes = _load_split_shapes(pair_directory, config)
    training_wordings = range(config.wordings * 4 // 5)
    held_out_wordings = range(training_wordings.stop, config.wordings)

    sampler = _SplitSampler(config.wordings, rng)
    splits = {
        "train": sampler.sample_described_pairs(training_shapes, config.pairs, training_wordings),
        "test": sampler.sample_described_pairs(test_shapes, max(30, config.pairs // 12), held_out_wordings),
        "tuning": sampler.sample_edits(tuning_shapes, max(2, config.edits // 4), held_out_wordings),
        "exam": sampler.sample_edits(test_shapes, config.edits, held_out_wordings),
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _TEXT_FILE_NAME).write_text(json.dumps(texts), encoding="utf-8")
    tensors = {name: torch.stack(rows) for name, rows in splits.items()}
    # These are built as the engine's are. The sources of the pairs repeat, so the nearest would span too few edits.
    tensors["references"] = sampler.append_shapes(build_reference_latents(training_shapes).float())
    tensors |= {"shapes": torch.cat(sampler.shapes), "sentences": models.prompt_parser.compute_features(texts)}
    save_weights(tensors, directory / _TENSOR_FILE_NAME)


def _load_split_shapes(pair_directory: Path, config: ExperimentConfig) -> list[MeasuredOffsets]:
    """Return the filtered offsets of the training, tuning and test shapes."""
    training = load_shape_pairs(CHAIR, pair_directory, config.pairs // PAIRS_PER_SHAPE)
    held_out = load_shape_pairs(CHAIR, pair_directory, config.chairs, FIRST_SEED)
    # The held-out pairs are too few to show by themselves which coordinates a change affects.
    latents, offsets, change_indices = filter_offsets(CHAIR, held_out.concatenate_shapes(training))
    splits = slice(config.chairs // 4), slice(config.chairs // 4, config.chairs)
    return [
        filter_offsets(CHAIR, training),
        *(MeasuredOffsets(latents[rows], offsets[rows], change_indices[rows]) for rows in splits),
    ]


class _SplitSampler:
    """Samples the splits, and accumulates the shapes that their rows index."""

    def __init__(self, wording_count: int, rng: np.random.Generator) -> None:
        self.shapes: list[Tensor] = []
        self._wording_count = wording_count
        self._rng = rng

    def sample_described_pairs(self, shapes: MeasuredOffsets, pair_count: int, wordings: range) -> CorpusRows:
        """Sample pairs from `shapes`, and let each annotator describe each difference with one of `wordings`."""
        pairs = PairSampler(CHAIR, shapes, REQUESTS).sample_pairs(pair_count, self._rng)
        _, first_rows, pair_indices = map(
            torch.from_numpy, np.unique(pairs.pair_indices, return_index=True, return_inverse=True)
        )
        true_edits = pairs.source + pairs.target_offsets
        row_indices = torch.arange(len(pair_indices)).repeat_interleave(ANNOTATOR_COUNT)
        pair_indices = pair_indices[row_indices]
        request_indices = pairs.request_indices[row_indices]
        wording_indices = torch.from_numpy(self._rng.choice(wordings, len(row_indices)))
        return CorpusRows(
            source_indices=self.append_shapes(pairs.source[first_rows])[pair_indices],
            target_indices=self.append_shapes(pairs.target[first_rows])[pair_indices],
            true_edit_indices=self.append_shapes(true_edits)[row_indices],
            text_indices=request_indices * self._wording_count + wording_indices,
            request_indices=request_indices,
            pair_indices=pair_indices,
            annotator_indices=torch.arange(len(row_indices)) % ANNOTATOR_COUNT,
        )

    def sample_edits(self, shapes: MeasuredOffsets, edit_count: int, wordings: range) -> CorpusRows:
        """Sample up to `edit_count` sources, each with one request about a part that it has."""
        rows = self.sample_described_pairs(shapes, 4 * edit_count + 8, wordings)
        rows = rows.select_rows(torch.from_numpy(np.unique(rows.pair_indices, return_index=True)[1]))
        latents = torch.cat(self.shapes)
        # Filtering can erase the offset of a rare request, and such an edit has no direction to compare with.
        rows = rows.select_rows((latents[rows.true_edit_indices] != latents[rows.source_indices]).any(1))
        _, part_indices = sample_surface_points(latents[rows.source_indices], _PRESENCE_SAMPLE_COUNT)
        sample_counts = (part_indices == REQUEST_PART_INDICES[rows.request_indices, None]).sum(1)
        return rows.select_rows(sample_counts >= _MIN_PART_SAMPLE_COUNT).select_rows(slice(edit_count))

    def append_shapes(self, latents: Tensor) -> Tensor:
        """Store the (n, latent_size) `latents`, and return their (n,) indices."""
        first_index = sum(map(len, self.shapes))
        self.shapes.append(latents)
        return first_index + torch.arange(len(latents))
