"""The scope tagger, with the shipped weights."""

import shutil

import numpy as np
import pytest
import torch

from ladis_core import LadisError
from ladis_core.dataset.scope_prompts import generate_scope_prompt, split_marked_words
from ladis_core.evaluation.prompt_accuracy import find_accepted_prompts
from ladis_core.language import PromptParser
from ladis_core.language.coverage.scope_check import is_unexplained
from ladis_core.language.encoding.scope_tagger import SCOPE_FILE_NAME
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY, load_weights
from ladis_core.training.scope import train_scope_tagger


@pytest.fixture
def text_weights_directory(tmp_path):
    for path in DEFAULT_WEIGHTS_DIRECTORY.glob("text*"):
        shutil.copy(path, tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("category", "prompt", "expected_word"),
    [
        ("table", "make the legs bend outward and then inward", "inward"),
        ("chair", "shorten the legs by different amounts", "different"),
        ("chair", "have the back lean further when someone sits down", "someone"),
        ("table", "round just two of the corners", "two"),
        ("bed", "can the bed be higher on her side?", "side"),
        ("bed", "make the posts taller one after another", "another"),
        ("lamp", "make the stem thinner as it rises", "rises"),
        ("generic", "make the crate deeper inside", "inside"),
    ],
)
def test_refusal_quotes_the_unexplained_phrase(editor, category, prompt, expected_word):
    with pytest.raises(LadisError, match=f'cannot do, at "[^"]*{expected_word}'):
        editor.interpret_prompt(prompt, category=category)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("the legs should get thinner toward the floor", "tapered legs"),
        ("make the right arm lower, like a chaise", "lower right arm"),
        ("make the arms of the sofa thinner", "thinner arms"),
        ("make the back flare out at the top", "back wider at the top"),
        ("make the arms wider so that you can put a drink on them", "wider arms"),
    ],
)
def test_phrase_that_belongs_to_the_request_is_accepted(editor, prompt, expected):
    assert editor.interpret_prompt(prompt, category="chair") == [expected]


def test_plain_prompts_and_interpretations_skip_the_tagger(editor):
    parser = editor.models.prompt_parser
    examples = [label.example for label in parser.intent_labels[::7] if label.example]
    interpretations = ["; ".join(editor.interpret_prompt(example, category="chair")) for example in examples]
    parser.clear_caches()
    for prompt in ["make the legs a bit thinner", "raise the seat by 5 cm", *interpretations]:
        editor.interpret_prompt(prompt, category="chair")
    assert parser.tagger.tag_prompt.cache_info().misses == 0


def test_at_most_ten_held_out_unsupported_prompts_are_accepted(editor):
    accepted, prompt_count = find_accepted_prompts(editor.models.prompt_parser, "test", "unsupported_requests")
    assert prompt_count == 300
    assert len(accepted) <= 10, accepted


def test_shipped_tagger_serves_weights_that_have_none(text_weights_directory):
    tagger = PromptParser(text_weights_directory).tagger
    assert is_unexplained(tagger.tag_prompt("shorten the legs by different amounts").words)


def test_each_word_has_the_markers_that_enclose_it():
    assert split_marked_words("{hi}, thicken [two *of*] them") == [
        ("hi", False, True, False),
        (",", False, False, False),
        ("thicken", False, False, False),
        ("two", True, False, False),
        ("of", True, False, True),
        ("them", False, False, False),
    ]


def test_generated_prompts_are_fully_expanded_and_of_both_classes():
    rng = np.random.default_rng(0)
    prompts = [generate_scope_prompt(rng)[0] for _ in range(500)]
    assert not [prompt for prompt in prompts if set(prompt) & set("<>|") or prompt.count("[") != prompt.count("]")]
    assert 0.2 < np.mean(["[" in prompt for prompt in prompts]) < 0.3


def test_trained_tagger_has_the_shipped_shapes(text_weights_directory):
    train_scope_tagger(text_weights_directory, text_weights_directory / "checkpoints", torch.device("cpu"), 0.0005)
    trained = load_weights(text_weights_directory / SCOPE_FILE_NAME)
    shipped = load_weights(DEFAULT_WEIGHTS_DIRECTORY / SCOPE_FILE_NAME)
    assert {name: trained[name].shape for name in trained} == {name: shipped[name].shape for name in shipped}
