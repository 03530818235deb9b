"""Composes the offset of a (member, measure) combination that has no pairs, from the combinations that have them.

1. The member's slots are those that its other measures change.
2. Each of them should change as the most similar slots do under the same measure, in any category.
3. The offset is the sparsest one that has this effect and leaves the other slots unchanged.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.latent_bounds import compute_polarity
from ladis_core.categories.parameter_changes import Change, ParameterChanges
from ladis_core.categories.schema import Category, Repetition
from ladis_core.dataset.intent_labels import list_intent_labels
from ladis_core.dataset.pairs import MeasuredOffsets, compute_median_offset, select_requests
from ladis_core.language.encoding.label_set import IntentLabel
from ladis_core.training.slot_effects import EXTENT_FEATURES, FEATURE_NAMES, GEOMETRIC_FEATURES, SlotEffects

_MIN_MEMBERSHIP = 0.55  # a slot's mean change under the member's measures, relative to the largest
_SIMILARITY_BANDWIDTH = 0.5  # a distance between the log extents of two slots
_SAME_NAME_BONUS = 2.0  # added to the log similarity
_FOLLOWER_WEIGHT = 0.2
# The L1 penalty of a coordinate, relative to the largest effect, and its factors for two kinds of coordinate.
_SPARSITY_PENALTY = 0.1
_CAGE_COST = 0.15
_UNRELATED_COST = 3.0  # of a primitive's field that the measure changes on no other member
_REWEIGHTING_STEP_COUNT = 20
_RELATIVE_THRESHOLD = 0.25  # of an offset's largest coordinate


class Combination(NamedTuple):
    """The request to increase one measure of one member, in one category."""

    category: Category
    label: IntentLabel
    change_index: int  # into `ParameterChanges.list_changes`
    median_offset: Tensor  # (latent_size,) 0 where no pair has the coordinate

    @property
    def has_pairs(self) -> bool:
        """Whether any offset was measured."""
        return bool(self.median_offset.any())

    @property
    def member_name(self) -> str:
        """The attribute without its last word, such as "rear leg"."""
        return self.label.attribute.rpartition(" ")[0]

    @property
    def measure_words(self) -> set[str]:
        """The measure and the comparatives of the canonical prompt, since a "wider base" is like a "wider seat"."""
        attribute_words = self.label.attribute.split()
        comparatives = {word for word in self.label.example.split() if word.endswith("er")}
        return {attribute_words[-1], *comparatives.difference(attribute_words)}

    @property
    def part_mask(self) -> Tensor:
        """(slot_count,) the slots of the member's part, or all slots for the whole object."""
        part = self.label.part
        return torch.tensor([part == slot.part or part not in self.category.parts for slot in self.category.slots])


def add_composed_offsets(measured: Mapping[Category, MeasuredOffsets]) -> dict[Category, MeasuredOffsets]:
    """Return `measured`, with one more variant of each shape for each combination that has no pairs."""
    combinations = [row for category in measured for row in list_combinations(category, measured[category])]
    results = dict(measured)
    if all(row.has_pairs for row in combinations):
        return results
    composer = OffsetComposer(combinations, {category: offsets.latents for category, offsets in measured.items()})
    for row in combinations:
        if not row.has_pairs:
            results[row.category] = _append_variant(results[row.category], row, composer.compose_offset(row))
    return results


def list_combinations(category: Category, measured: MeasuredOffsets) -> list[Combination]:
    """List the attributes of `category` that have a dimension, which excludes the styles."""
    changes = ParameterChanges.from_category(category).list_changes()
    combinations = []
    for label in select_requests(category, list_intent_labels(category)):
        if label.kind == "more" and label.attribute in category.dimensions:
            index = changes.index(Change(label.attribute))
            median = compute_median_offset(category, *measured.select_pairs(index)).nan_to_num()
            combinations.append(Combination(category, label, index, median))
    return combinations


class OffsetComposer:
    """Predicts offsets from those `combinations` that have pairs.

    Args:
        combinations: Of all categories.
        category_latents: (n, latent_size) shapes of each category.
    """

    def __init__(self, combinations: Sequence[Combination], category_latents: Mapping[Category, Tensor]) -> None:
        self._measured = [row for row in combinations if row.has_pairs]
        self._slots = {item[0]: SlotEffects.from_latents(*item) for item in category_latents.items()}

    def compose_offset(self, combination: Combination) -> Tensor:
        """Return the (latent_size,) offset of `combination`. It is 0 if no other member has its measure."""
        slots = self._slots[combination.category]
        analogs = [row for row in self._measured if row.measure_words & combination.measure_words]
        if not analogs:
            return torch.zeros_like(combination.median_offset)
        member_mask = self._find_member_slots(combination)
        effects = self._predict_effects(combination, analogs) * member_mask[:, None]

        weights = self._compute_feature_weights(combination, member_mask) * slots.frequencies.sqrt()[:, None]
        weights[:, len(GEOMETRIC_FEATURES) :] *= effects[:, len(GEOMETRIC_FEATURES) :].any(0)
        matrix, targets = (slots.jacobian * weights[..., None]).flatten(0, 1), (effects * weights).flatten()
        penalties = _SPARSITY_PENALTY * targets.abs().max().clamp_min(1e-3) * _compute_costs(combination, analogs)
        offset = _solve_lasso(matrix, targets, penalties)
        offset *= _compute_support_mask(offset)
        achieved = matrix @ offset
        return offset * (targets @ achieved) / (achieved @ achieved).clamp_min(1e-9)  # undoes the penalty's shrinkage

    def _compute_feature_weights(self, combination: Combination, member_mask: Tensor) -> Tensor:
        """Return the (slot_count, feature_count) weights of errors. A slot of no member, such as a rail, follows."""
        is_in_member = member_mask.clone()
        for row in self._measured:
            if row.category is combination.category and row.label.part in row.category.parts:
                is_in_member |= self._find_member_slots(row)
        weights = torch.where(is_in_member, 1, _FOLLOWER_WEIGHT)[:, None].repeat(1, len(FEATURE_NAMES))
        weights[~combination.part_mask, len(EXTENT_FEATURES) :] = 0  # Another part may move and tilt.
        return weights

    def _measure_effects(self, combination: Combination) -> Tensor:
        """Return the (slot_count, feature_count) changes that the measured offset of `combination` makes."""
        return self._slots[combination.category].jacobian @ combination.median_offset

    def _find_member_slots(self, combination: Combination) -> Tensor:
        """Return the (slot_count,) mask of the member's slots. It is the whole part if the member has no pairs."""
        is_eligible = combination.part_mask & (self._slots[combination.category].frequencies > 0)
        membership = 1e-3 * is_eligible
        for row in self._measured:
            if (row.category, row.member_name) == (combination.category, combination.member_name):
                changes = self._measure_effects(row).norm(dim=1) * is_eligible
                membership += changes / changes.max().clamp_min(1e-6)
        return membership > _MIN_MEMBERSHIP * membership.max()

    def _predict_effects(self, combination: Combination, analogs: Sequence[Combination]) -> Tensor:
        """Return for each slot the median effect on the member slots of `analogs`, weighted by similarity to it."""
        effects, log_weights = [], []
        for row in analogs:
            slots, member_mask = self._slots[row.category], self._find_member_slots(row)
            # The copies of a radial slot point in all directions, so its x and y extents describe none of them.
            member_mask &= torch.tensor([slot.repetition != Repetition.RADIAL for slot in row.category.slots])
            distances = torch.cdist(self._slots[combination.category].log_extents, slots.log_extents)
            has_same_name = torch.tensor(
                [[slot.name == other.name for other in row.category.slots] for slot in combination.category.slots]
            )
            log_priors = (len(row.measure_words & combination.measure_words) * slots.frequencies).log()
            log_similarities = _SAME_NAME_BONUS * has_same_name - distances / _SIMILARITY_BANDWIDTH
            effects.append(self._measure_effects(row)[member_mask])
            log_weights.append((log_priors + log_similarities)[:, member_mask])
        sorted_effects, order = torch.cat(effects).sort(0)
        cumulative_weights = torch.cat(log_weights, 1).softmax(1)[:, order].cumsum(1)
        return sorted_effects.gather(0, (cumulative_weights < 0.5).sum(1))


def _compute_costs(combination: Combination, analogs: Sequence[Combination]) -> Tensor:
    """Return the (latent_size,) factors of the L1 penalty, which prefer cages, sizes and the fields of `analogs`."""
    related_fields = {
        get_latent_layout(row.category).names[index].rpartition(".")[2]
        for row in analogs
        for index in _compute_support_mask(row.median_offset).nonzero()
    }
    layout = get_latent_layout(combination.category)
    is_related = torch.tensor([name.rpartition(".")[2] in related_fields for name in layout.names])
    is_cage = torch.arange(layout.size) < len(layout.parameter_indices)
    cage_costs = torch.where(is_related | torch.tensor(layout.is_logarithmic), _CAGE_COST, 1)
    return torch.where(is_cage, cage_costs, torch.where(is_related, 1, _UNRELATED_COST))


def _compute_support_mask(offset: Tensor) -> Tensor:
    return offset.abs() > _RELATIVE_THRESHOLD * offset.abs().max()


def _solve_lasso(matrix: Tensor, targets: Tensor, penalties: Tensor) -> Tensor:
    """Minimize |`matrix` x - `targets`|² / 2 + `penalties` · |x|, by iteratively reweighted least squares."""
    gram_matrix, moments = (matrix.T @ matrix).double(), (targets @ matrix).double()
    solution = torch.full_like(moments, 0.1)
    for _ in range(_REWEIGHTING_STEP_COUNT):
        solution = torch.linalg.solve(gram_matrix + torch.diag(penalties / (solution.abs() + 1e-5)), moments)
    return solution.float()


def _append_variant(measured: MeasuredOffsets, combination: Combination, offset: Tensor) -> MeasuredOffsets:
    category, latents = combination.category, measured.latents
    offsets = offset * compute_polarity(category, latents) * get_latent_layout(category).compute_editable_mask(latents)
    change_indices = np.where(offsets.any(1), combination.change_index, -1)
    return MeasuredOffsets(
        latents,
        torch.cat([measured.offsets, offsets[:, None]], 1),
        np.column_stack([measured.change_indices, change_indices]),
    )
