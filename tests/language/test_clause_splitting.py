"""Clause splitting and ellipsis resolution."""

import re

import numpy as np
import pytest

from ladis_core.categories.chair import CHAIR
from ladis_core.dataset.intent_labels import list_intent_labels
from ladis_core.language.rules.grammar import load_grammar
from ladis_core.language.splitting.clause_splitting import iterate_binary_splits, split_clauses

GRAMMAR = load_grammar(CHAIR)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("thinner legs and a taller back", ["thinner legs", "a taller back"]),
        ("1. thinner legs 2. taller back", ["thinner legs", "taller back"]),
        ("thinner legs/taller back", ["thinner legs", "taller back"]),
        ("longer, thinner legs", ["longer legs", "thinner legs"]),
        ("it has tall, skinny legs", ["it has tall legs", "skinny legs"]),
        ("lengthen the legs, then thin them", ["lengthen the legs", "thin the legs"]),
        ("thinner legs and arms", ["thinner legs", "thinner arms"]),
        ("thinner legs, same for the arms", ["thinner legs", "thinner arms"]),
        ("make the seat and the back wider", ["the seat wider", "the back wider"]),
        ("thinner legs and arms, back taller", ["thinner legs", "thinner arms", "back taller"]),
        ("raise the seat and arms by 5 cm", ["raise the seat by 5 cm", "raise the arms by 5 cm"]),
        ("the legs are too short and thick", ["the legs are too short", "the legs are too thick"]),
        ("increase the seat width and depth", ["increase the seat width", "increase the seat depth"]),
        ("don't touch the back or the arms", ["don't touch the back", "don't touch the arms"]),
        ("thin the front legs and thicken the rear ones", ["thin the front legs", "thicken the rear legs"]),
        ("thin the legs, arms and slats a bit", ["thin the legs a bit", "thin the arms a bit", "thin the slats a bit"]),
        ("longer front legs, legs much, much thinner", ["longer front legs", "legs much thinner"]),
        ("wider and give it thinner legs", ["wider", "give it thinner legs"]),
        ("shorter legs, not thinner", ["shorter legs", "don't make the legs thinner"]),
        ("lower the seat so that it suits me", ["lower the seat so that it suits me"]),
        ("thinner legs (by 20%)", ["thinner legs by 20%"]),
        ("higher seat but at most 50 cm", ["higher seat", "higher seat at most 50 cm"]),
        ("seat height 45.5 cm. wider back", ["seat height 45.5 cm", "wider back"]),
        ("make the legs nice and thick", ["make the legs nice and thick"]),
        ("more space between the seat and the floor", ["more space between the seat and the floor"]),
        ("legs two and a half inches longer", ["legs two and a half inches longer"]),
    ],
)
def test_splits_and_completes_clauses(prompt, expected):
    assert [span.text_with_part for span in split_clauses(GRAMMAR, prompt)] == expected


def test_split_inverts_join():
    rng = np.random.default_rng(0)
    examples = [label.example for label in list_intent_labels(CHAIR) if label.kind in ("more", "less")]
    for _ in range(200):
        requests = list(rng.choice(examples, rng.integers(1, 5), replace=False))
        separator = rng.choice([", ", " and ", "; ", ". ", " but ", "\n", ", and also ", " & "])
        assert [span.text for span in split_clauses(GRAMMAR, separator.join(requests))] == requests


def test_split_preserves_content_words():
    rng = np.random.default_rng(1)
    content = ["thinner", "dragon", "red", "raise", "width", "depth", "seat", "legs", "arms", "20%", "keep"]
    words = [*content, "the", "too", "them", ",", "and", "but", ".", "or", "not", "(", ")"]
    for _ in range(500):
        prompt = " ".join(rng.choice(words, rng.integers(1, 10)))
        joined_spans = " ".join(span.text for span in split_clauses(GRAMMAR, prompt))
        assert all(word in joined_spans for word in content if word in prompt), prompt


def test_only_statements_without_comparison_are_remarks():
    assert [span.is_remark for span in split_clauses(GRAMMAR, "the legs are fat, slim them")] == [True, False]
    assert not split_clauses(GRAMMAR, "the legs are too fat, slim them")[0].is_remark


def test_binary_split_head_has_at_most_one_part():
    heads = [first.text for first, _ in iterate_binary_splits(GRAMMAR, "thinner legs taller back wider seat")]
    assert "thinner legs" in heads
    assert not any(re.search("legs.*back", first) for first in heads)
