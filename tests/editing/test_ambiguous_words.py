"""Words whose meaning must not depend on a doubtful category or on a shared slot."""

import numpy as np
import pytest

from ladis_core import LadisError
from tests.assembly.test_member_changes import build_boxes, create_bookcase, create_table, list_legs, run_edit


def create_cabinet():
    """Return a carcass with one drawer above two doors, which are the first three boxes."""
    fronts = [((-0.38, -0.24, 0.72), (0.38, -0.22, 0.9))]
    fronts += [((x, -0.24, 0.14), (x + 0.375, -0.22, 0.7)) for x in (-0.38, 0.005)]
    body = [((-0.4, -0.22, 0.12), (0.4, 0.22, 0.92)), ((-0.42, -0.25, 0.92), (0.42, 0.22, 0.95))]
    return build_boxes(*fronts, *body, *list_legs(0.36, 0.18, 0.12))


@pytest.mark.parametrize("category", ["table", "chair"])
def test_width_without_a_noun_runs_from_left_to_right(editor, category):
    extents = run_edit(editor, create_table(), category, "20% wider").mesh.extents
    np.testing.assert_allclose(extents, (1.92, 0.9, 0.75), atol=0.02)


@pytest.mark.parametrize(
    ("prompt", "expected_extents"),
    [("80 cm wide", (1.6, 0.8)), ("at most 80 cm wide", (1.6, 0.8)), ("140 cm wide", (1.4, 0.9))],
)
def test_stated_width_is_the_side_that_is_nearer_to_it(editor, prompt, expected_extents):
    extents = run_edit(editor, create_table(), "table", prompt).mesh.extents
    np.testing.assert_allclose(extents[:2], expected_extents, atol=0.005)


@pytest.mark.parametrize(("noun", "expected_boxes"), [("drawers", [0]), ("doors", [1, 2])])
def test_doors_and_drawers_are_told_apart(editor, noun, expected_boxes):
    cabinet = create_cabinet()
    displacements = run_edit(editor, cabinet, "storage", f"thicker {noun}").mesh.vertices - cabinet.vertices
    assert np.flatnonzero(np.abs(displacements).reshape(-1, 24).max(axis=1) > 1e-6).tolist() == expected_boxes


def test_members_belong_to_the_edited_object(editor):
    assert editor.interpret_prompt("smaller pillows on the bed", category="bed") == ["make the pillows smaller"]
    with pytest.raises(LadisError, match='names "bench", which is not this bed'):
        editor.interpret_prompt("smaller cushions on the bench", category="bed")


@pytest.mark.parametrize(
    ("category", "prompt", "expected"),
    [
        ("table", "160 cm long and thinner legs", ["set the table length to 160 cm", "thinner legs"]),
        ("chair", "wider, no arms", ["wider chair", "no arms"]),
        ("chair", "no arms, wider", ["no arms", "wider chair"]),
        ("chair", "taller, and recline the back", ["taller chair", "more reclined back"]),
        ("storage", "50 cm high and add a shelf", ["set the cabinet height to 50 cm", "1 more shelf"]),
        ("storage", "taller with bigger handles", ["taller cabinet", "bigger handles"]),
        ("storage", "add a shelf and make it 20 cm taller", ["1 more shelf", "taller cabinet by 20 cm"]),
        ("chair", "wider but not taller", ["wider chair", "keep the chair height unchanged"]),
        ("chair", "10% wider and taller", ["wider chair by 10%", "taller chair by 10%"]),
        ("chair", "make the seat wider and deeper by 5 cm", ["wider seat by 5 cm", "deeper seat by 5 cm"]),
        ("chair", "arms off, wheels on", ["no arms", "add wheels"]),
        ("storage", "2 shelves fewer", ["2 fewer shelves"]),
        ("chair", "twice as wide and deep", ["wider chair by 100%", "deeper chair by 100%"]),
        ("chair", "make the seat 50 cm wide and deep", ["set the seat width to 50 cm", "set the seat depth to 50 cm"]),
        ("chair", "raise the seat by 5 cm and the arms by 2 cm", ["higher seat by 5 cm", "higher arms by 2 cm"]),
        ("chair", "lower and widen the seat", ["lower seat", "wider seat"]),
        ("chair", "10 cm wider and 2 cm thicker seat", ["wider seat by 10 cm", "thicker seat by 2 cm"]),
    ],
)
def test_clauses_share_only_what_they_omit(editor, category, prompt, expected):
    assert editor.interpret_prompt(prompt, category=category) == expected


def test_figure_for_each_end_is_refused(editor):
    with pytest.raises(LadisError, match='"each end"'):
        editor.interpret_prompt("make it 10 cm longer at each end", category="table")


def test_spacing_of_shelves_is_refused(editor):
    with pytest.raises(LadisError, match="spacing of a stack"):
        run_edit(editor, create_bookcase(), "storage", "move the shelves further apart")


def test_shorter_without_a_noun_is_refused_for_a_table(editor):
    with pytest.raises(LadisError, match="could be the height or the length"):
        run_edit(editor, create_table(), "table", "a bit shorter")


def test_doors_do_not_grow_into_each_other(editor):
    with pytest.raises(LadisError, match="run into another member"):
        run_edit(editor, create_cabinet(), "storage", "make the doors 40% wider")
