import pytest

from ladis_core import LadisError
from ladis_core.language.notes.follow_ups import FollowUp, resolve_follow_up


@pytest.fixture
def parser(editor):
    return editor.models.note_parser


def interpret_prompt(parser, prompt):
    return "; ".join(parser.format_note(parser.parse_prompt(prompt)))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("back as wide as the seat", "set the back width to the seat width"),
        ("legs the same thickness as the seat", "set the leg thickness to the seat thickness"),
        ("arms level with the top of the back", "set the arm top to the back top"),
        ("arms 15 cm below the top of the back", "set the arm top to the back top minus 15 cm"),
        ("twice as wide as it is deep", "set the chair width to 200% of the chair depth"),
        ("back no wider than the seat", "set the back width to at most the seat width"),
        ("widen the back to match the seat", "set the back width to the seat width"),
        (
            "front legs thicker than the rear ones",
            "set the front leg thickness to at least 125% of the rear leg thickness",
        ),
        ("stretchers half as thick as the legs", "make the stretchers 50% as thick as the leg thickness"),
        ("arms must fit under a 72 cm table", "the arms must fit under a height of 72 cm"),
        ("shorten the legs so it fits under a 2 ft desk", "the chair must fit under a table 60.96 cm high"),
        ("it has to go below an 80 cm window sill", "the chair must fit under a height of 80 cm"),
        ("we have a 74 cm table, the arms need to fit under it", "the arms must fit under a height of 74 cm"),
        ("legs as thick as the top rail", "set the leg thickness to the thickness of the top rail"),
        ("stretchers half as thick as the top rail", "make the stretchers 50% as thick as the top rail"),
        ("line the right arm up with the left arm", "make the right arm as high as the left arm"),
        (
            "front stretcher 5 cm above the rear stretcher",
            "make the front stretcher as high as the rear stretcher plus 5 cm",
        ),
        ("remove the taper from the legs", "untapered legs"),
        ("the stretchers look too heavy, slim them by 2 mm", "make the stretchers thinner by 0.2 cm"),
        ("seat 45 cm high and 48 wide", "set the seat height to 45 cm; set the seat width to 48 cm"),
        ("the chair tips over, so splay the legs more", "splayed legs"),
        ("for better lumbar support, make the back taller", "taller back"),
        ("raise the stretchers 5 cm so they are out of the way of feet", "move the stretchers up by 5 cm"),
        ("our desk is 70 cm high and the arms must fit under it", "the arms must fit under a height of 70 cm"),
        ("a 10 cm robot vacuum has to fit underneath", "leave 10 cm of clearance underneath"),
        ("the back and the seat should be the same width", "set the back width to the seat width"),
        ("12 cm of clearance underneath", "leave 12 cm of clearance underneath"),
        ("must fit through an 80 cm door", "the chair must fit through a door 80 cm wide"),
        ("scale it to 65%", "scale the whole chair to 65%"),
        ("half size", "scale the whole chair to 50%"),
        ("20% smaller, keeping the proportions", "scale the whole chair to 80%"),
        ("a 1:4 scale model", "scale the whole chair to 25%"),
        ("scale it so the seat is 45 cm high", "scale the whole chair to set the seat height to 45 cm"),
        ("a child's chair", "child size"),
        ("counter height with thicker legs", "counter height; thicker legs"),
        ("make it a three-seater, please", "3-seater"),
        ("we'd like a four-seater", "4-seater"),
        ("50 x 55 x 90 cm", "W 50 cm x D 55 cm x H 90 cm"),
        ("use 32 mm tube for the frame", "use 3.2 cm stock for the frame"),
        ("1800 x 700 x 850", "W 180 cm x D 70 cm x H 85 cm"),
        ("the legs are fine but the back is too wide", "narrower back"),
        ("legs are thick enough, but they should be longer", "longer legs"),
        ("the back is straight right now, I want it curved", "curved back"),
        ("the stretchers are bowing, so thicken them", "make the stretchers thicker"),
        ("no stretchers, they get in the way of our feet", "no stretchers"),
        ("no need for thicker legs, just widen the seat", "wider seat"),
        ("the seat is currently 43 cm high; I need 47", "set the seat height to 47 cm"),
        ("the seat is too wide for the back", "narrower seat"),
        ("the back is not tall enough, add 5 cm", "taller back by 5 cm"),
        ("take out the middle slat", "remove the middle slat"),
        ("drop the foot ring about 5 cm", "move the footrest down by 5 cm"),
        ("I'd knock about 3 cm off the seat depth", "shallower seat by 3 cm"),
        ("the stretcher's in the way of my feet, raise it", "move the stretcher up"),
        ("it's too low, raise the seat to 47 cm", "set the seat height to 47 cm"),
        ("it's a touch tall for the desk, take 2 cm off the legs", "shorter legs by 2 cm"),
        ("halve the height of the back", "shorter back by 50%"),
        ("make the legs half as thick as they are now", "thinner legs by 50%"),
        ("bring the overall height under 90 cm", "set the chair height to at most 90 cm"),
        ("bring the back down in line with the arms", "set the back top to the arm top"),
        ("arms feel cramped, spread them out", "arms further apart"),
        ("it feels flimsy, can you make it sturdier?", "sturdier overall"),
        ("the legs are too short, make them thicker", "longer legs; thicker legs"),
        ("wider seat, about 5 cm", "wider seat by 5 cm"),
        ("the seat shouldn't be less than 40 cm deep", "set the seat depth to at least 40 cm"),
        ("total height can't be more than 85 cm", "set the chair height to at most 85 cm"),
        ("the width must never exceed 60 cm", "set the chair width to at most 60 cm"),
        ("don't make the seat any wider than 50 cm", "set the seat width to at most 50 cm"),
        ("the legs are too slender. Go up to 38 mm", "set the leg thickness to 3.8 cm"),
        ("shrink it to 90%, it's too big", "scale the whole chair to 90%"),
        ("16 legs", "16 legs"),
        ("let's drop the stretchers", "no stretchers"),
        ("move the slats up by 2 cm", "move the slats up by 2 cm"),
        ("a wider splat", "make the slat wider"),
        ("the crest rail can sit 2 cm lower", "move the top rail down by 2 cm"),
        ("the seat 20% wider", "wider seat by 20%"),
        ("thinner legs; at 140% strength", "thinner legs; at 140% strength"),
    ],
)
def test_interpretation_of_a_note_parses_to_itself(parser, prompt, expected):
    assert interpret_prompt(parser, prompt) == expected
    assert interpret_prompt(parser, expected) == expected


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("a bit more", "previous edit, and there is none"),
        ("same for the arms", "previous edit, and there is none"),
        ("as tall as my other chair", "compares with my other chair"),
        ("the seat as high as my sofa", "compares with my sofa"),
        ("bring the back in line with the rear legs", "in line with"),
        ("the back should be taller, about 60 cm", "a change or a target"),
        ("it must fit under my desk", "size of the space"),
        ("king size", "not a standard size of this chair"),
        ("the legs are fine", "a fault or the goal"),
        ("stretchers 30 cm apart", "space around a member"),
        ("60 x 60 x 80", "not an edit|several dimensions|without a unit"),
        ("make it an L-shaped sectional", 'word "sectional"'),
        ("seats 100", "from 1 to 24"),
        ("scale it by 50%", "larger or a smaller"),
        ("scale it to 0%", "factor from"),
        ("half size but keep the legs", "scales everything"),
        ("back as wide as the seat and the back as wide as the chair", "Give one|contradict"),
    ],
)
def test_refusal_of_a_note_names_its_cause(parser, prompt, message):
    with pytest.raises(LadisError, match=message):
        parser.parse_prompt(prompt)


@pytest.mark.parametrize(
    ("previous", "prompt", "action", "expected"),
    [
        ("thinner legs", "a bit more", "replace", "thinner legs; at 140% strength"),
        ("thinner legs; at 140% strength", "a bit more", "replace", "thinner legs; at 180% strength"),
        ("thinner legs; at 280% strength", "a lot more", "append", "thinner legs"),
        ("thinner legs", "too much, go halfway back", "replace", "thinner legs; at 50% strength"),
        ("thinner legs", "not quite so much", "replace", "thinner legs; at 50% strength"),
        ("thinner legs", "too thin", "replace", "thinner legs; at 50% strength"),
        ("thinner legs", "now make them longer", "append", "longer legs"),
        ("thinner legs", "same for the arms and the back", "append", "thinner arms; thinner back"),
        ("thinner legs", "twice that", "replace", "thinner legs; at 200% strength"),
        ("thinner legs", "again", "append", "thinner legs"),
        ("thinner legs", "no, the other way", "replace", "thicker legs"),
        ("thinner legs", "same for the arms", "append", "thinner arms"),
        ("thinner legs", "sorry, I meant the arms", "replace", "thinner arms"),
        ("thinner legs", "undo that and make the back taller", "replace", "taller back"),
        ("thinner legs", "I can hardly see a difference", "replace", "thinner legs; at 160% strength"),
        ("thinner legs", "that's too extreme, something in between", "replace", "thinner legs; at 50% strength"),
        ("thinner legs", "whoa, that's way too thin", "replace", "thinner legs; at 50% strength"),
        ("higher seat by 5 cm", "sorry, I meant lower", "replace", "lower seat"),
        ("higher seat by 5 cm", "and the arms by the same amount", "append", "higher arms by 5 cm"),
        ("set the seat height to 50 cm", "2 cm lower", "append", "lower seat by 2 cm"),
        ("lower left arm", "now the right one", "append", "lower right arm"),
        ("wider seat by 3 cm", "another 2 cm", "replace", "wider seat by 5 cm"),
        ("wider seat by 3 cm", "10 mm less", "replace", "wider seat by 2 cm"),
        ("set the seat height to 50 cm", "make that 52 cm", "replace", "set the seat height to 52 cm"),
        ("scale the whole chair to 80%", "the opposite", "replace", "scale the whole chair to 125%"),
        ("make the left stretcher thicker", "same on the other side", "append", "make the right stretcher thicker"),
    ],
)
def test_follow_up_resolves_to_an_ordinary_prompt(parser, previous, prompt, action, expected):
    follow_up = resolve_follow_up(parser, prompt, previous)
    assert (follow_up.action, interpret_prompt(parser, follow_up.prompt)) == (action, expected)


def test_strength_of_a_follow_up_does_not_apply_to_an_added_request(parser):
    follow_up = resolve_follow_up(parser, "a bit more, and make the seat wider", "thinner legs")
    assert follow_up == FollowUp("replace", "thinner legs at 140% strength; make the seat wider")


def test_follow_up_includes_the_previous_strength(parser):
    assert resolve_follow_up(parser, "halfway back", "thinner legs", 3).prompt == "thinner legs; at 150% strength"


@pytest.mark.parametrize(
    "prompt", ["undo that", "put it back how it was", "never mind", "go back", "I prefer the old one"]
)
def test_undo_has_no_prompt(parser, prompt):
    assert resolve_follow_up(parser, prompt, "thinner legs") == FollowUp("undo", "")


@pytest.mark.parametrize(
    "prompt", ["one more slat", "give it arms too", "more padding", "too tall", "less curved back"]
)
def test_ordinary_request_is_no_follow_up(parser, prompt):
    assert resolve_follow_up(parser, prompt, "thinner legs") is None


@pytest.mark.parametrize(
    "prompt",
    [
        "thinner legs at 50% strength; taller back",
        "set the back width to the seat width at 25% strength; thinner legs; at 150% strength",
        "scale the whole chair to 65% at 50% strength",
        "make the left stretcher thicker at 200% strength",
    ],
)
def test_clause_strength_survives_interpretation(parser, prompt):
    assert interpret_prompt(parser, prompt) == prompt


def test_clause_strength_applies_only_to_its_clause(parser):
    note = parser.parse_prompt("slim the legs at 50% strength; taller back")
    assert [clause.strength for clause in note.part_clauses] == [0.5, 1]
    with pytest.raises(LadisError, match="above 0"):
        parser.parse_prompt("thinner legs at 0% strength")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("add rungs between the legs", "add stretchers"), ("thicker rungs", "make the rungs thicker")],
)
def test_rungs_are_not_taken_for_the_slats_of_the_back(editor, prompt, expected):
    assert editor.interpret_prompt(prompt, category="chair") == [expected]


@pytest.mark.parametrize(
    ("category", "prompt", "expected"),
    [
        ("bed", "lean the headboard back 8 degrees", "more reclined headboard by 8 degrees"),
        ("bed", "we want to store suitcases under it, so longer legs", "longer legs"),
        ("table", "round the corners, we have toddlers", "rounder corners"),
        ("table", "make the desk taller, I'm 195 cm", "taller table"),
        ("table", "modesty panel a bit shorter", "make the back panel slightly shorter"),
        ("storage", "lower the handles by 10 cm", "move the handles down by 10 cm"),
        ("storage", "the top shelf is out of reach, lower it 10 cm", "move the top shelf down by 10 cm"),
    ],
)
def test_note_about_other_furniture_has_one_request(editor, category, prompt, expected):
    assert editor.interpret_prompt(prompt, category=category) == [expected]
