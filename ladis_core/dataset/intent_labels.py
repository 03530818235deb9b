"""The classes of the text encoder for each category, their sampling weights, and an utterance generator for each."""

from functools import cache

from numpy.random import Generator

from ladis_core.categories.registry import DEFAULT_CATEGORY
from ladis_core.categories.schema import Category
from ladis_core.dataset.edit_attributes import EditAttribute
from ladis_core.dataset.negative_utterances import (
    generate_amount_modifier,
    generate_keep_utterance,
    generate_negative_utterance,
)
from ladis_core.dataset.restructuring_utterances import generate_feature_utterance
from ladis_core.dataset.utterances import (
    Utterance,
    generate_hold_utterance,
    generate_limit_utterance,
    generate_target_utterance,
    generate_utterance,
)
from ladis_core.dataset.vocabulary import load_vocabulary
from ladis_core.language.encoding.label_set import SIGNS, IntentLabel

# Sampling weights, relative to one direction of an ordinary attribute.
_FREQUENT_WEIGHT = 1.6
_RARE_WEIGHT = 0.35
_LIMIT_WEIGHT = 0.6
_FEATURE_WEIGHT = 0.6  # unless the feature's table gives a `share`
_RESTRUCTURING_FACTOR = 1.5
_SHARED_FACTOR = 0.25  # for a label that the default category also trains
_NON_EDIT_FRACTION = 0.22  # of all utterances
_NON_EDIT_WEIGHTS = {
    "appearance": 3.0,
    "unrelated": 4.0,
    "unsupported": 8.0,
    "vague": 3.0,
    "pleasantry": 2.5,
    "several": 7.0,
    "impossible": 1.8,
    "degree": 0.4,
    "lopsided": 0.8,
    "unshapeable": 0.6,
}
_EXAMPLE_PROBABILITY = 0.03  # of using a label's canonical example instead of a generated utterance


def list_intent_labels(category: Category) -> list[IntentLabel]:
    """List the labels of `category`, in the order in which training stores them."""
    return list(compute_sampling_weights(category))


@cache
def compute_sampling_weights(category: Category) -> dict[IntentLabel, float]:
    """Return the relative frequency of each label of `category` in training."""
    vocabulary = load_vocabulary(category.name)
    weights: dict[IntentLabel, float] = {}
    for name, attribute in vocabulary.attributes.items():
        is_rare = attribute.is_style or attribute.pair
        weight = _RARE_WEIGHT if is_rare else _FREQUENT_WEIGHT if name in vocabulary.frequent_attributes else 1.0
        weights |= {label: weight * factor for label, factor in _weigh_attribute_labels(attribute).items()}
    for part in vocabulary.kept_parts:
        weights[IntentLabel("keep", part=part)] = 0.1 if part == category.name else 0.5
    for name, table in vocabulary.features.items():
        for kind in sorted({"add", "drop"} & table.keys()):
            label = IntentLabel(kind, name, table["part"], table[kind]["example"])
            weights[label] = _RESTRUCTURING_FACTOR * table.get("share", _FEATURE_WEIGHT)
    if category.name != DEFAULT_CATEGORY.name:
        default_weights = compute_sampling_weights(DEFAULT_CATEGORY)
        for label in weights.keys() & default_weights.keys():
            has_variants = label.attribute in vocabulary.attributes and vocabulary.attributes[label.attribute].variants
            weights[label] *= 1 if has_variants else _SHARED_FACTOR

    non_edits = {kind: weight for kind, weight in _NON_EDIT_WEIGHTS.items() if kind in vocabulary.non_edit_patterns}
    non_edits |= {kind: _NON_EDIT_WEIGHTS[kind] for kind in ("several", "degree")}  # These have no single pattern.
    factor = sum(weights.values()) / sum(non_edits.values()) * _NON_EDIT_FRACTION / (1 - _NON_EDIT_FRACTION)
    return weights | {IntentLabel(kind): factor * weight for kind, weight in non_edits.items()}


def generate_label_utterance(category: Category, label: IntentLabel, rng: Generator) -> Utterance:
    """Generate one utterance for `label`, which is one of `list_intent_labels(category)`."""
    vocabulary = load_vocabulary(category.name)
    if label.example and rng.random() < _EXAMPLE_PROBABILITY:
        return Utterance(label.example)
    if label.is_restructuring:
        return Utterance(generate_feature_utterance(vocabulary, label.attribute, label.kind, rng))
    if label.kind == "degree":
        return generate_amount_modifier(vocabulary, rng)
    if not label.part:
        return Utterance(generate_negative_utterance(vocabulary, label.kind, rng))
    if not label.attribute:
        return Utterance(generate_keep_utterance(vocabulary, label.part, rng))
    attribute = vocabulary.attributes[label.attribute]
    if label.kind == "keep":
        return Utterance(generate_hold_utterance(attribute, rng))
    if label.kind == "target":
        return Utterance(generate_target_utterance(attribute, rng))
    if label.is_limit:
        return Utterance(generate_limit_utterance(attribute, SIGNS[label.kind], rng))
    return generate_utterance(attribute, SIGNS[label.kind], rng)


def _weigh_attribute_labels(attribute: EditAttribute) -> dict[IntentLabel, float]:
    """Return the labels of `attribute`, with weights relative to its positive direction."""
    examples = {
        "more": (attribute.more.example, 1.0),
        "less": (attribute.less.example, 0.5 if attribute.is_style and not attribute.less.verb else 1.0),
        "most": (attribute.more.limit.example, _LIMIT_WEIGHT),
        "least": (attribute.less.limit.example, _LIMIT_WEIGHT),
    }
    weights = {
        IntentLabel(kind, attribute.name, attribute.part, example): weight
        for kind, (example, weight) in examples.items()
        if example
    }
    if attribute.unit:
        target_weight, hold_weight = (0.25, 0.1) if weights else (0.5, 0.5)
        weights[IntentLabel("target", attribute.name, attribute.part)] = target_weight
        weights[IntentLabel("keep", attribute.name, attribute.part)] = hold_weight
    return weights
