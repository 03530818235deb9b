import pytest

from ladis_core import LadisError
from ladis_core.language.encoding.label_set import SIGNS
from ladis_core.option_table import CATEGORY
from ladis_core.server.example_prompts import list_example_prompts


def list_prompts(editor, mesh, category, detects_parts=True):
    scene = editor.detect_objects(mesh, "+Z", "-Y", category=category).encode_default_scene()
    labels = editor.model_registry.load_bundle(category).prompt_parser.intent_labels
    groups = list_example_prompts(scene, labels, detects_parts).values()
    return {prompt for group in groups for prompts in group for prompt in prompts}


@pytest.mark.parametrize("category", CATEGORY.choices)
def test_every_attribute_has_examples_that_are_read_as_their_labels(editor, category):
    parser = editor.model_registry.load_bundle(category).prompt_parser
    labels = [label for label in parser.intent_labels if label.is_edit]
    # A frame's section can only be set to a stated size.
    unlisted = {label.attribute for label in labels} - {label.attribute for label in labels if label.example}
    assert unlisted <= {"frame section"}
    for label in filter(lambda label: label.example, labels):
        readings = [(clause.attribute, clause.sign, clause.is_limit) for clause in parser.parse_prompt(label.example)]
        assert readings == [(label.attribute, SIGNS[label.kind], label.is_limit)], label.example


def test_examples_name_only_parts_that_the_chair_has(editor, planks):
    prompts = list_prompts(editor, planks, "chair")
    assert {"thinner legs", "more reclined back", "more elegant", "add arms", "add wheels", "no back"} <= prompts
    for prompt in ("thicker slats", "wider star base", "thicker arms", "no wheels", "more slats", "four legs"):
        assert prompt not in prompts
        with pytest.raises(LadisError):
            editor.edit(planks, prompt, steps=1, up="+Z", front="-Y", category="chair")


def test_only_whole_parts_are_offered_without_detection(editor, planks):
    omitted = list_prompts(editor, planks, "chair") - list_prompts(editor, planks, "chair", detects_parts=False)
    assert {"add wheels", "no back"} <= omitted
    assert not {"add arms", "thinner legs"} & omitted
