"""The comments of a note are ignored, and its unsupported requests are not."""

import pytest

from ladis_core import LadisError
from ladis_core.editing.requests.routed_prompt import interpret_without_mesh


@pytest.mark.parametrize(
    ("category", "prompt", "expected"),
    [
        ("bed", "No footboard - my husband's feet stick out", ["no footboard"]),
        ("bed", "Guest room is small, so a double will do", ["full size"]),
        ("chair", "Can you knock 2 inches off the legs? Thanks so much, Dana", ["shorter legs by 5.08 cm"]),
        ("chair", "this chair needn't be so wide", ["narrower chair"]),
        ("storage", "Add a shelf, we have more paperbacks than we thought", ["1 more shelf"]),
        ("storage", "My records are 32 cm, so make it 35 cm deep", ["set the cabinet depth to 35 cm"]),
        ("lamp", "It looks top-heavy. Make the base wider.", ["wider base"]),
    ],
)
def test_comment_adds_no_request(editor, category, prompt, expected):
    assert editor.interpret_prompt(prompt, category=category) == expected


@pytest.mark.parametrize(
    ("category", "prompt", "expected"),
    [
        ("bed", "The headboard blocks the light switch. Lower it by 15 cm.", "shorter headboard by 15 cm"),
        ("storage", "Handles feel fiddly. Bigger please.", "bigger handles"),
        ("chair", "The legs are fine. Make it wider.", "wider chair"),
        ("chair", "My back hurts, so make it wider", "wider chair"),
    ],
)
def test_request_without_a_subject_takes_that_of_the_comment(editor, category, prompt, expected):
    assert editor.interpret_prompt(prompt, category=category) == [expected]


@pytest.mark.parametrize(
    "prompt",
    [
        "Thinner legs please, and we'd like them in brushed steel",
        "The piping looks wrong. Make it thinner.",
        "Taller back. The fabric is the wrong shade of green.",
        "legs as far apart as the rug is wide",
    ],
)
def test_unsupported_request_is_not_ignored(editor, prompt):
    with pytest.raises(LadisError):
        editor.interpret_prompt(prompt, category="chair")


def test_comment_about_another_category_does_not_edit_it(editor):
    prompt = "Our table is enormous, so make the chairs taller"
    assert interpret_without_mesh(editor.model_registry, prompt, None) == ["chair: taller chair"]
