"""Parsing of whole prompts with the shipped weights."""

import re
from contextlib import suppress

import numpy as np
import pytest
import torch

from ladis_core.dataset.vocabulary import load_vocabulary
from ladis_core.errors import LadisError
from ladis_core.evaluation.prompt_accuracy import find_accepted_prompts, measure_prompt_accuracy
from ladis_core.joint_space.text_encoder import dequantize_weights, quantize_weights
from ladis_core.language import PromptParser, Quantity
from ladis_core.language.encoding.label_set import IntentLabel
from ladis_core.language.parts.clause_classification import ClausePrediction, merge_trailing_modifiers
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

EDIT_ATTRIBUTES = [
    attribute
    for attribute in load_vocabulary("chair").attributes.values()
    if attribute.more.example and not attribute.is_style
]
THINNER, LONGER, TALLER = ("leg thickness", -1), ("leg length", 1), ("back height", 1)


@pytest.fixture(scope="module")
def parser():
    return PromptParser(DEFAULT_WEIGHTS_DIRECTORY)


def parse_requests(parser, prompt):
    return [(clause.attribute, clause.sign) for clause in parser.parse_prompt(prompt)]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("thin the legs", [THINNER]),
        ("it has thin legs", [THINNER]),
        ("the legs are too thin", [("leg thickness", 1)]),
        ("less thin legs", [("leg thickness", 1)]),
        ("THINER  LEGS!!", [THINNER]),
        ("thinnerlegs", [THINNER]),
        ("taller back rest", [TALLER]),
        ("taller seatback", [TALLER]),
        ("raise the arm-rests", [("arm height", 1)]),
        ("like a bar stool", [("bar stool", 1)]),
        ("longer, thinner legs", [LONGER, THINNER]),
        ("the legs are too short and thick", [LONGER, THINNER]),
        ("the legs are too short, slim them", [LONGER, THINNER]),
        ("the legs are fat, slim them down", [THINNER]),
        ("thinner, slimmer legs", [THINNER]),
        ("thinner legs taller back", [THINNER, TALLER]),
        ("hi, could you slim the legs and make the backrest taller? thanks!", [THINNER, TALLER]),
        ("slim the legs, raise the back, and widen the seat", [THINNER, TALLER, ("seat width", 1)]),
    ],
)
def test_parses_paraphrases(parser, prompt, expected):
    assert parse_requests(parser, prompt) == expected


def test_parses_random_request_lists(parser):
    rng = np.random.default_rng(0)
    for _ in range(15):
        expected = [
            (EDIT_ATTRIBUTES[index].name, int(rng.choice((-1, 1))))
            for index in rng.choice(len(EDIT_ATTRIBUTES), 3, replace=False)
        ]
        assert (
            parse_requests(
                parser, "{}, {} and {}".format(*(parser.get_example_prompt(*request) for request in expected))
            )
            == expected
        )


@pytest.mark.parametrize("figure", ["0.75 degrees", ".5°", "half a degree", "3/4 degree", "1.25 degrees", "0.75%"])
def test_fractional_increment_does_not_affect_direction(parser, figure):
    for attribute in ("leg splay", "rear leg splay", "seat tilt", "back recline"):
        for sign in (1, -1):
            prompt = f"{parser.get_example_prompt(attribute, sign)} by {figure}"
            assert parse_requests(parser, prompt) == [(attribute, sign)], prompt


@pytest.mark.parametrize("noun", ["pouf", "pouffe", "ottoman", "hassock", "stool"])
def test_object_synonyms_name_the_edited_object(parser, noun):
    for template in ("taller {}", "make the {} 5 cm wider", "this {} is too low", "reduce the height of the {}"):
        assert parse_requests(parser, template.format(noun)) == parse_requests(parser, template.format("chair"))


@pytest.mark.parametrize("prompt", ["add an ottoman", "add a taller ottoman", "seat as high as the pouf"])
def test_second_object_is_refused(parser, prompt):
    with pytest.raises(LadisError, match=r"ottoman|pouf"):
        parser.parse_prompt(prompt)


def test_adverbs_set_amount(parser):
    small, default, large = (parser.parse_prompt(f"{word} wider seat")[0].amount for word in ("slightly", "", "much"))
    assert (small, default, large) == (0.55, 1.0, 1.7)
    assert parser.parse_prompt("lean the back way further")[0].amount == large


def test_trailing_modifier_sets_previous_amount():
    request = ClausePrediction("thinner legs", torch.zeros(1), IntentLabel("less", "leg thickness", "base"), 1.0, 1.0)
    modifier = ClausePrediction("only slightly", torch.zeros(1), IntentLabel("degree"), 1.0, 0.55)
    assert [(merged.text, merged.amount) for merged in merge_trailing_modifiers([request, modifier])] == [
        ("thinner legs", 0.55)
    ]
    assert len(merge_trailing_modifiers([modifier, request])) == 2


@pytest.mark.parametrize(
    ("prompt", "attribute", "sign", "quantity"),
    [
        ("20% taller", "chair height", 1, Quantity(1.2, "ratio")),
        ("legs half as long", "leg length", -1, Quantity(0.5, "ratio")),
        ("seat at least 5 cm wider", "seat width", 1, Quantity(0.05, "metres")),
        ("recline by 10°", "back recline", 1, Quantity(10, "degrees")),
        ("seat height 76 cm", "seat height", 0, Quantity(0.76, "metres", "to")),
        ("120 cm wide", "chair width", 0, Quantity(1.2, "metres", "to")),
        ("arms at most 68 cm from the floor", "arm height", 0, Quantity(0.68, "metres", "at most")),
    ],
)
def test_parses_increments_targets_and_bounds(parser, prompt, attribute, sign, quantity):
    (clause,) = parser.parse_prompt(prompt)
    assert (clause.attribute, clause.sign, clause.quantity) == (attribute, sign, quantity)


@pytest.mark.parametrize(
    ("prompt", "expected_holds"),
    [
        ("wider seat but keep the back as it is", [("back", "")]),
        ("wider seat, don't touch the back or the arms", [("back", ""), ("arms", "")]),
        ("thinner legs but keep their length", [("base", "leg length")]),
        ("longer front legs but keep the rear legs as they are", [("base", "rear leg length")]),
    ],
)
def test_parses_holds(parser, prompt, expected_holds):
    edit, *holds = parser.parse_prompt(prompt)
    assert not edit.is_hold
    assert [(clause.part, clause.attribute) for clause in holds if clause.is_hold] == expected_holds


def test_targets_and_holds_use_positive_feature(parser):
    longer = parser.compute_features(["longer legs"])[0]
    for prompt in ("legs 40 cm long", "thinner legs but keep their length"):
        assert parser.parse_prompt(prompt)[-1].feature @ longer > 0.95


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("", "empty"),
        (None, "not text"),
        ("thinner legs " * 50, "over 500 characters"),
        ("make it red", "colour or material"),
        ("add a dragon", "not an edit"),
        ("hello", "not an edit"),
        ("maak de poten dunner", "Dutch"),
        ("thinner legs 座位更宽", "English"),
        ("change the legs", "too vague"),
        ("keep the back as it is", "only what to keep"),
        ("longer, thinner legs and add a cup holder", '"add a cup holder" asks for a part'),
        ("thinner legs and make it red", "colour or material"),
        ("taller chair and shorter chair", "contradict"),
        ("taller and shorter", "contradict"),
        ("the legs are too thin, make them thinner", "contradict"),
        ("wider seat but keep the seat as it is", "contradict"),
        ("seat height 40 cm and seat height 50 cm", "contradict"),
        ("seat height at least 60 cm and at most 40 cm", "contradict"),
    ],
)
def test_error_names_cause(parser, prompt, cause):
    with pytest.raises(LadisError, match=cause) as error:
        parser.parse_prompt(prompt)
    assert not re.search(r"\b(?:I|me|my)\b", str(error.value))


def test_suggested_prompts_parse(parser):
    with pytest.raises(LadisError) as error:
        parser.parse_prompt("make the legs nicer")
    suggestions = error.value.suggestions
    assert list(suggestions) == re.findall(r'"([^"]+)"', str(error.value))[1:]
    assert [parser.parse_prompt(suggestion)[0].part for suggestion in suggestions] == ["base"] * 3


def test_random_text_parses_or_raises_ladis_error(parser):
    rng = np.random.default_rng(0)
    fragments = [
        *"()\"'\\%°/.,-+&\n\0\ud800\u200b🙂é",
        "legs",
        "back",
        "wider",
        "and",
        "keep",
        "0",
        "1/0",
        "5 cm",
        "half",
    ]
    for _ in range(50):
        prompt = rng.choice(["", " "]).join(
            fragments[index] for index in rng.integers(len(fragments), size=rng.integers(1, 8))
        )
        try:
            assert any(not clause.is_hold for clause in parser.parse_prompt(prompt))
        except LadisError as error:
            assert str(error).endswith(".")


def test_features_are_batch_independent(parser):
    batch_features = parser.compute_features(["could you please make the backrest a little taller", "wider"])
    assert torch.allclose(batch_features[1], parser.compute_features(["wider"])[0], atol=1e-5)
    assert torch.allclose(batch_features.norm(dim=1), torch.ones(2))


def test_quantization_error_is_below_one_percent():
    matrix = torch.randn(8, 32, generator=torch.Generator().manual_seed(0))
    restored = dequantize_weights(quantize_weights({"matrix": matrix}))["matrix"]
    assert ((restored - matrix).abs().amax(1) < 0.01 * matrix.abs().amax(1)).all()


def test_missing_weights_raise_ladis_error(tmp_path):
    with pytest.raises(LadisError, match="missing or damaged"):
        PromptParser(tmp_path)


def test_held_out_prompt_accuracy(parser):
    assert measure_prompt_accuracy(parser, "development").accuracy >= 0.96
    assert find_accepted_prompts(parser, "development", "refusals") == ([], 88)


def test_request_with_an_uncertain_sign_is_not_reversed(editor):
    with suppress(LadisError):
        assert editor.models.prompt_parser.parse_prompt("make it more rustic")[0].sign == -1
