# ruff: noqa: RUF001
import csv
from pathlib import Path
from random import Random

import numpy as np
import pytest

import ladis_core.dataset
from ladis_core import LadisError
from ladis_core.dataset.foreign_prompts import PromptGenerator, expand_alternatives
from ladis_core.language.translation import translator
from ladis_core.language.translation.languages import load_languages
from ladis_core.language.translation.network import CLAUSE_LABELS, TOKEN_LABELS


@pytest.fixture
def parser(editor):
    return editor.model_registry.prompt_parser


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("patas más finas y respaldo más alto", ["thinner legs", "taller back"]),
        ("las patas son demasiado largas y gruesas", ["shorter legs", "thinner legs"]),
        ("assento mais largo", ["wider seat"]),
        ("asiento más largo", ["deeper seat"]),
        ("le dossier est trop haut, baisse-le de 2,5 cm", ["shorter back by 2.5 cm"]),
        ("Sitzhöhe 45 cm", ["set the seat height to 45 cm"]),
        ("Beine und Armlehnen etwas dicker", ["slightly thicker legs", "slightly thicker arms"]),
        ("togli i braccioli", ["no arms"]),
        ("ножки в два раза тоньше", ["thinner legs by 50%"]),
        ("背もたれはそのままで脚を２０％長くして", ["keep the back unchanged", "longer legs by 20%"]),
        ("座面加寬五厘米", ["wider seat by 5 cm"]),
        ("床再长10厘米", ["longer bed by 10 cm"]),
        ("床长210厘米", ["set the bed length to 210 cm"]),
        ("подними сиденье на высоту 48 см", ["set the seat height to 48 cm"]),
        ("下から2段目の棚板を厚く", ["make the second shelf from the bottom thicker"]),
        ("肘掛けが高すぎるので下げてください", ["lower arms"]),
        ("necesitamos un respaldo más alto para los clientes", ["taller back"]),
        ("épaissis seulement les pieds avant", ["thicker front legs"]),
        ("sechs Beine", ["6 legs"]),
        ("enlève une étagère", ["1 fewer shelf"]),
        ("usa tubo de 25 mm para la estructura", ["use 2.5 cm stock for the frame"]),
        ("12 cm Bodenfreiheit", ["leave 12 cm of clearance underneath"]),
    ],
)
def test_prompt_is_interpreted_in_english(editor, prompt, expected):
    assert editor.interpret_prompt(prompt) == expected


def test_noun_chooses_the_category(editor):
    assert editor.interpret_prompt("Tisch 20 cm länger") == ["longer table by 20 cm"]


def test_false_friend_has_the_meaning_of_the_detected_language(parser):
    assert parser.translate_prompt("alargar la mesa 40 cm") == "make the table longer by 40 cm"
    assert parser.translate_prompt("alargar a mesa em 40 cm") == "make the table wider by 40 cm"


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("haz el respaldo más esponjoso", 'Spanish.*"esponjoso"'),
        ("Beine dünner und Rückenlehne gestreift", 'German.*"gestreift"'),
        ("脚を透明にして", "Japanese.*透"),
        ("thinner legs 座位更宽", 'Chinese.*"thinner", "legs"'),
        ("не удлиняй ножки", "Russian, is not a supported edit"),
        ("más grosor para los remates", 'Spanish.*"remates"'),
        ("haz las patas de abajo más gruesas", "region of a part"),
        ("hauteur du dossier -5 cm", "French"),
        ("patas \ue000 más finas", "not text"),
        ("다리를 더 얇게", "Korean, which is not supported"),
        ("зроби ніжки тоншими", "Ukrainian, which is not supported"),
        ("maak de poten dunner", "Dutch, which is not supported"),
        ("cieńsze nogi", "Polish, which is not supported"),
    ],
)
def test_refusal_names_the_word_or_the_language(editor, prompt, cause):
    with pytest.raises(LadisError, match=cause):
        editor.interpret_prompt(prompt)


def test_edit_and_follow_up_equal_the_english_ones(editor, chair):
    edit = editor.edit(editor.edit(chair, "脚を細くして"), "un poco más")
    expected = editor.edit(editor.edit(chair, "thinner legs"), "a bit more")
    assert edit.interpretation == expected.interpretation
    np.testing.assert_allclose(edit.mesh.vertices, expected.mesh.vertices)


def test_english_with_typos_is_unchanged_and_loads_no_network(parser, monkeypatch):
    monkeypatch.setattr(translator.Translator, "_reader", None)
    monkeypatch.delitem(vars(parser._translator), "_reader", raising=False)
    random = Random(0)
    prompts = ["THINER LEGS!!", "large base", "long table", "café table, à la bistro", "wider seat plus taller back"]
    for path in (Path(ladis_core.dataset.__file__).parent / "data").glob("*.csv"):
        with path.open(encoding="utf-8") as file:
            prompts += [row["prompt"] for row in csv.DictReader(file) if row.get("axis")][:100]
    assert len(prompts) > 100
    for prompt in prompts:
        index = random.randrange(len(prompt))
        for variant in (prompt, prompt[:index] + prompt[index + 1 :]):
            assert parser.translate_prompt(variant) == variant


def test_alternatives_are_expanded_in_order():
    assert expand_alternatives("(a|b(1|2))c|d\n") == ["ac", "b1c", "b2c", "d", ""]


@pytest.mark.parametrize("language", load_languages(), ids=lambda language: language.code)
def test_generated_prompts_have_valid_labels(language):
    generator, random = PromptGenerator(language), Random(0)
    for _ in range(200):
        prompt = generator.sample_prompt(random, ["unknown"])
        assert sum(prompt.clause_lengths) == len(prompt.tokens) == len(prompt.token_labels)
        assert sum("start" in labels for labels in prompt.token_labels) == len(prompt.clause_labels)
        for rows, classes in ((prompt.token_labels, TOKEN_LABELS), (prompt.clause_labels, CLAUSE_LABELS)):
            assert all(name in classes[head] for labels in rows for head, name in labels.items())
