"""Prompts with a word that their nearest label does not account for, parsed with the shipped weights."""

import json

import pytest

from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.dataset.training_words import collect_training_words
from ladis_core.errors import LadisError
from ladis_core.evaluation.prompt_accuracy import find_accepted_prompts, measure_prompt_accuracy
from ladis_core.language import PromptParser
from ladis_core.language.rules.lexicon import get_training_words_path
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY


@pytest.fixture(scope="module")
def parser():
    return PromptParser(DEFAULT_WEIGHTS_DIRECTORY)


@pytest.mark.parametrize(
    ("prompt", "expected_message"),
    [
        ("make the top rail thicker", 'names "top rail"'),
        ("thicker back posts", 'names "back posts"'),
        ("add a back cushion", 'names "back cushion"'),
        ("the apron is heavy, slim it down", 'names "apron"'),
        ("thicker stiles", 'names "stiles"'),
        ("bevel the edges", "use the Bevel tool"),
        ("rounder edges on the seat", "use the Bevel tool"),
        ("smooth the seat", "use Shade Smooth"),
        ("decimate it", "use the Decimate modifier"),
        ("thinner legs and mirror the arms", "use the Mirror modifier"),
        ("move the seat forward", "use the Move tool"),
        ("thicker seat gunwale", 'has the word "gunwale"'),
        ("tuck the legs further under the seat", 'has the word "tuck"'),
        ("thin the middle of the legs", 'limits the change to "middle"'),
        ("the back as wide as the seat", r'relates .*"as wide as the seat"'),
        ("a back wider than the seat", r'relates .*"than the seat"'),
        ("make the legs thinner if they are over 5 cm", r'condition \("if"\)'),
        ("raise the seat unless it is 45 cm high", r'condition \("unless"\)'),
        ("thicken the legs only where they meet the seat", r'condition \("only where"\)'),
        ("make the back extension taller", 'names "extension"'),
        ("put steps in the legs", 'names "steps"'),
        ("reduce the detail on the legs", 'names "the detail"'),
        ("make the back pointed", 'has the word "pointed"'),
        ("make the seat less bumpy", 'has the word "bumpy"'),
        ("drop the front end of each armrest", "names no change"),
        ("the bend in the legs should be higher up", "moves a feature"),
        ("curve just the last third of the arms", 'limits the change to "last third"'),
        ("lower the seat to knee height", r'relates .*"knee height"'),
        ("arms low enough to slide under the desk", r'relates .*"low enough to"'),
        ("widen the back accordingly", r'relates .*"accordingly"'),
        ("the armrests droop at the front", 'fault or the goal .*"droop"'),
        ("the seat is sitting a bit high for our tables", 'fault or the goal .*"a bit high"'),
    ],
)
def test_refusal_names_the_unsupported_word(parser, prompt, expected_message):
    with pytest.raises(LadisError, match=expected_message):
        parser.parse_prompt(prompt)


@pytest.mark.parametrize(
    ("prompt", "expected_requests"),
    [
        ("thinner legs if possible", [("leg thickness", -1)]),
        ("it would be great if the legs were longer", [("leg length", 1)]),
        ("make the arms wider so that you can put a drink on them", [("arm width", 1)]),
        ("our client Margaret thinks the seat should be wider", [("seat width", 1)]),
        ("those poor neglected legs could be a bit longer", [("leg length", 1)]),
        ("make the legs thinner than they are now", [("leg thickness", -1)]),
        ("wider seat, no need to touch the back", [("seat width", 1)]),
        ("the seat isn't wide enough for bigger guests", [("seat width", 1)]),
        ("make the seat slab thicker", [("seat thickness", 1)]),
        ("deepen the dip in the seat", [("seat dish", 1)]),
        ("the back looks too thin from the side", [("back thickness", 1)]),
        ("raise the top rail", [("back height", 1)]),
        ("wider seat but keep the slats as they are", [("seat width", 1)]),
        ("a taller back and make it sturdier", [("back height", 1), ("sturdy", 1)]),
        ("raise the back and make it sturdier", [("back height", 1), ("back thickness", 1)]),
    ],
)
def test_words_outside_the_request_are_accepted(parser, prompt, expected_requests):
    assert [
        (clause.attribute, clause.sign) for clause in parser.parse_prompt(prompt) if not clause.is_hold
    ] == expected_requests


def test_unsupported_prompt_acceptance_does_not_increase(parser):
    accepted, prompt_count = find_accepted_prompts(parser, "test", "unsupported")
    assert prompt_count == 285
    assert len(accepted) <= 2, accepted


def test_direct_request_accuracy_is_at_least_97_percent(parser):
    assert measure_prompt_accuracy(parser, "test", "direct_requests").accuracy >= 0.97


@pytest.mark.parametrize("category", [*map(load_category, list_category_names())], ids=list_category_names())
def test_packaged_training_words_match_the_training_patterns(category):
    assert json.loads(get_training_words_path(category).read_text(encoding="utf-8")) == collect_training_words(category)
