"""Samples described pairs of latents, from the offsets that were measured on generated meshes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.latent_bounds import compute_polarity
from ladis_core.categories.parameter_changes import Change, ParameterChanges
from ladis_core.categories.schema import Category
from ladis_core.dataset.intent_labels import generate_label_utterance
from ladis_core.dataset.shape_pairs import generate_pair_record
from ladis_core.language.encoding.label_set import SIGNS, IntentLabel

_EXTRA_REQUEST_COUNT = 2  # in a pair, besides the first
_EXTRA_REQUEST_PROBABILITY = 0.3
_TARGET_FREQUENCY = 4  # of a request with a fixed target, which must learn a slope, relative to any other
_MIN_SIGNIFICANT_OFFSET = 0.04  # Two requests are independent if they share no coordinate above this.


class MeasuredOffsets(NamedTuple):
    """For each of n generated shapes, the offsets to k of its variants."""

    latents: Tensor  # (n, latent_size)
    offsets: Tensor  # (n, k, latent_size)
    change_indices: IntArray  # (n, k) into `ParameterChanges.list_changes`, or -1 for an unused entry

    @classmethod
    def from_records(cls, records: FloatArray) -> "MeasuredOffsets":
        """Unpack the stacked results of `generate_pair_record`."""
        values = torch.from_numpy(records[..., 1:])
        return cls(values[:, 0], values[:, 1:], records[:, 1:, 0].astype(int))

    @classmethod
    def from_seeds(cls, category: Category, seeds: Iterable[int]) -> "MeasuredOffsets":
        """Generate and encode the meshes of `seeds`, and their variants."""
        return cls.from_records(np.stack([generate_pair_record(category, seed) for seed in seeds]))

    def concatenate_shapes(self, other: "MeasuredOffsets") -> "MeasuredOffsets":
        """Return the shapes of this instance, followed by those of `other`."""
        return MeasuredOffsets(
            torch.cat([self.latents, other.latents]),
            torch.cat([self.offsets, other.offsets]),
            np.concatenate([self.change_indices, other.change_indices]),
        )

    def select_pairs(self, change_index: int) -> tuple[Tensor, Tensor]:
        """Return the (pair_count, latent_size) sources and offsets of the change at `change_index`."""
        shapes, variants = np.nonzero(self.change_indices == change_index)
        return self.latents[shapes], self.offsets[shapes, variants]


class LatentPairs(NamedTuple):
    """One row for each request. The rows of one pair have the same source and target."""

    pair_indices: Tensor  # (n,)
    request_indices: Tensor  # (n,) into the sampler's requests
    source: Tensor  # (n, latent_size)
    target: Tensor  # (n, latent_size)
    target_offsets: Tensor  # (n, latent_size) the part of the difference that the request describes


def compute_median_offset(category: Category, sources: Tensor, offsets: Tensor) -> Tensor:
    """Return the (latent_size,) fixed offset of least L1 error for the (n, latent_size) `offsets` of `sources`.

    Each coordinate's median is over the sources that have it, with curvatures unsigned. It is NaN if none has it.
    """
    is_editable = get_latent_layout(category).compute_editable_mask(sources)
    rows = (offsets * compute_polarity(category, sources)).where(is_editable, torch.nan)
    return torch.cat([rows, rows.new_full((1, rows.shape[1]), torch.nan)]).nanmedian(0).values  # n may be 0


def select_requests(category: Category, labels: Sequence[IntentLabel]) -> list[IntentLabel]:
    """Return those of `labels` that change an attribute of the generator of `category` in a stated direction."""
    attributes = ParameterChanges.from_category(category).tables
    return [label for label in labels if SIGNS.get(label.kind) and label.attribute in attributes]


def generate_request_utterances(
    category: Category, requests: Sequence[IntentLabel], count: int, rng: np.random.Generator
) -> list[str]:
    """Generate `count` consecutive utterances for each of `requests`."""
    return [generate_label_utterance(category, label, rng).text for label in requests for _ in range(count)]


class PairSampler:
    """Samples pairs that differ in up to three independent `requests`.

    A request for a decrease reverses the pair of the increase. The offsets of several requests are added.
    """

    def __init__(self, category: Category, measured: MeasuredOffsets, requests: Sequence[IntentLabel]) -> None:
        self._measured = measured
        parameter_changes = ParameterChanges.from_category(category)
        changes = parameter_changes.list_changes()
        request_changes = [find_change(changes, label) for label in requests]
        self._signs = np.array(
            [
                SIGNS[label.kind] if change.kind == "more" else 1
                for label, change in zip(requests, request_changes, strict=True)
            ]
        )
        # (shape_count, k, request_count) whether a variant can be described by a request
        self._matches = measured.change_indices[..., None] == [changes.index(change) for change in request_changes]
        frequencies = np.where(list(map(parameter_changes.has_fixed_target, request_changes)), _TARGET_FREQUENCY, 1)
        weights = (frequencies * self._matches / self._matches.sum((0, 1)).clip(1)).ravel()
        self._match_indices = np.flatnonzero(weights)
        self._match_probabilities = weights[self._match_indices] / weights.sum()

    def sample_pairs(self, count: int, rng: np.random.Generator) -> LatentPairs:
        """Sample `count` pairs."""
        first_matches = rng.choice(self._match_indices, count, p=self._match_probabilities)
        shapes, first_variants, first_requests = np.unravel_index(first_matches, self._matches.shape)
        variants = (first_variants[:, None] + np.arange(1 + _EXTRA_REQUEST_COUNT)) % self._matches.shape[1]
        matches = self._matches[shapes[:, None], variants]
        requests = (matches * rng.random(matches.shape)).argmax(-1)
        requests[:, 0] = first_requests

        offsets = self._measured.offsets[shapes[:, None], variants]
        supports = (offsets.abs() > _MIN_SIGNIFICANT_OFFSET).float()
        overlaps_earlier = (supports @ supports.mT).tril(-1).any(-1).numpy()
        is_selected = matches.any(-1) & ~overlaps_earlier & (rng.random(variants.shape) < _EXTRA_REQUEST_PROBABILITY)
        is_selected[:, 0] = True

        signs = torch.from_numpy(self._signs[requests] * is_selected)[..., None]
        source, target = (self._measured.latents[shapes] + (offsets * (signs == sign)).sum(1) for sign in (-1, 1))
        rows, columns = map(torch.from_numpy, is_selected.nonzero())
        request_indices = torch.from_numpy(requests)[rows, columns]
        return LatentPairs(rows, request_indices, source[rows], target[rows], (signs * offsets)[rows, columns])


def find_change(changes: Sequence[Change], label: IntentLabel) -> Change:
    """Return the change that `label` describes. A limit that the generator lacks is learned as a plain request."""
    limit = Change(label.attribute, label.kind)
    return limit if limit in changes else Change(label.attribute)
