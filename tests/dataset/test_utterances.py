import re

import numpy as np
import pytest

from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.dataset.intent_labels import generate_label_utterance, list_intent_labels
from ladis_core.dataset.utterances import generate_limit_utterance, generate_utterance
from ladis_core.dataset.vocabulary import load_vocabulary
from ladis_core.language.encoding.label_set import ADVERB_AMOUNTS

ATTRIBUTES = load_vocabulary("chair").attributes


@pytest.mark.parametrize("category", map(load_category, list_category_names()), ids=list_category_names())
def test_every_label_generates_fully_expanded_utterances(category):
    rng = np.random.default_rng(0)
    for label in list_intent_labels(category):
        for _ in range(5):
            text, amount = generate_label_utterance(category, label, rng)
            assert text.strip() and not set(text) & set("<>|()~{}\0"), (label, text)
            assert amount in ADVERB_AMOUNTS.values()


def test_utterances_are_diverse_and_deterministic():
    first_texts, second_texts = (
        [generate_utterance(ATTRIBUTES["leg thickness"], -1, rng).text for _ in range(200)]
        for rng in map(np.random.default_rng, (3, 3))
    )
    assert first_texts == second_texts
    assert len(set(first_texts)) > 180


def test_a_limit_and_its_direction_have_different_wordings():
    rng = np.random.default_rng(0)
    graded_texts = [generate_utterance(ATTRIBUTES["leg curve"], -1, rng).text for _ in range(300)]
    limit_texts = [generate_limit_utterance(ATTRIBUTES["leg curve"], -1, rng) for _ in range(300)]
    assert "straighten the legs" in limit_texts and "straighten the legs" not in graded_texts
    assert not any(re.search("straighter|too curved", text) for text in limit_texts)
