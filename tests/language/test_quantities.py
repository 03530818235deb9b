"""Rule-based parsing of quantities."""

import numpy as np
import pytest

from ladis_core.categories.chair import CHAIR
from ladis_core.errors import LadisError
from ladis_core.language.quantities.quantity_parser import (
    is_bare_amount,
    is_relative_change,
    parse_quantity,
    remove_amount,
)
from ladis_core.language.rules.grammar import load_grammar

GRAMMAR = load_grammar(CHAIR)


@pytest.mark.parametrize(
    ("text", "sign", "expected"),
    [
        ("20% taller", 1, (1.2, "ratio", "by")),
        ("legs twenty-five per cent thinner", -1, (0.75, "ratio", "by")),
        ("twice as thick", 1, (2, "ratio", "by")),
        ("twice as thin", -1, (0.5, "ratio", "by")),
        ("half as long", -1, (0.5, "ratio", "by")),
        ("half as tall again", 1, (1.5, "ratio", "by")),
        ("one and a half times as wide", 1, (1.5, "ratio", "by")),
        ("a third shorter", -1, (2 / 3, "ratio", "by")),
        ("two thirds as long", -1, (2 / 3, "ratio", "by")),
        ("reduce the legs to 80% of their length", -1, (0.8, "ratio", "by")),
        ("scale the seat width by 1.3", 1, (1.3, "ratio", "by")),
        ("5 cm wider", 1, (0.05, "metres", "by")),
        ("2 inches lower", -1, (-0.0508, "metres", "by")),
        ("half an inch thicker", 1, (0.0127, "metres", "by")),
        ("at least 5 cm wider", 1, (0.05, "metres", "by")),
        ("make all 4 legs 2 cm shorter", -1, (-0.02, "metres", "by")),
        ("make this one 5 cm wider so it fits a 60 cm cushion", 1, (0.05, "metres", "by")),
        ("one more thing: 10% wider", 1, (1.1, "ratio", "by")),
        ("seat width -5 cm", 0, (-0.05, "metres", "by")),
        ("recline by 10°", 1, (10, "degrees", "by")),
        ("seat height 76 cm", 0, (0.76, "metres", "to")),
        ("seat width 45,5 cm", 0, (0.455, "metres", "to")),
        ("1,200 mm wide", 0, (1.2, "metres", "to")),
        ("a hundred and twenty centimetres wide", 0, (1.2, "metres", "to")),
        ("back 2' 6\" tall", 0, (0.762, "metres", "to")),
        ("back 2 ft 6 tall", 0, (0.762, "metres", "to")),
        ("legs 1 1/2 inches thick", 0, (0.0381, "metres", "to")),
        ("raise the seat from 45 cm to 50 cm", 1, (0.5, "metres", "to")),
        ("seat between 40 and 50 cm high", 0, (0.45, "metres", "to")),
        ("arms at most 68 cm from the floor", 0, (0.68, "metres", "at most")),
        ("arms no higher than 68 cm", -1, (0.68, "metres", "at most")),
        ("seat wider than 50 cm", 1, (0.5, "metres", "at least")),
        ("seat height no less than 40 cm", 0, (0.4, "metres", "at least")),
    ],
)
def test_parses_quantity(text, sign, expected):
    quantity = parse_quantity(GRAMMAR, text, sign)
    assert (quantity.value, quantity.unit, quantity.relation) == (pytest.approx(expected[0]), *expected[1:])


@pytest.mark.parametrize(
    "text",
    [
        "thinner legs",
        "this one has thinner legs",
        "slim the two in front",
        "thin the 4 legs",
        "widen the upper half of the back",
        "a half-moon top",
        "the arms only go half way",
        "a 1950s look",
        "room for two",
        "the third chair has a wider five-star base",
    ],
)
def test_counts_and_names_are_not_quantities(text):
    assert parse_quantity(GRAMMAR, text, 1) is None


@pytest.mark.parametrize(
    ("text", "sign", "cause"),
    [
        ("seat height 76", 0, "without a unit"),
        ("shorten the legs by two", -1, "without a unit"),
        ("legs 5 longer", 1, "without a unit"),
        ("legs 1e3 mm long", 0, "without a unit"),
        ("0 cm wider", 1, "change nothing"),
        ("100% thinner", -1, "leave nothing"),
        ("9" * 400 + " cm wider", 1, "too large"),
        ("5 cm wider 10% deeper", 1, "more than one amount"),
        ("wider seat, 55 cm", 1, "a change or a target"),
        ("lower the arms to fit under a 70 cm table", -1, "something else"),
    ],
)
def test_invalid_figures_are_refused(text, sign, cause):
    with pytest.raises(LadisError, match=cause):
        parse_quantity(GRAMMAR, text, sign)


def test_random_lengths_convert_to_signed_meters():
    rng = np.random.default_rng(0)
    units = {"mm": 0.001, "cm": 0.01, " centimetres": 0.01, " m": 1, '"': 0.0254, " inches": 0.0254, " ft": 0.3048}
    for _ in range(200):
        number, unit = round(rng.uniform(0.5, 300), rng.integers(3)), rng.choice(list(units))
        sign = int(rng.choice((-1, 1)))
        assert parse_quantity(GRAMMAR, f"move it by {number:g}{unit}", sign).value == pytest.approx(
            sign * number * units[unit]
        )
        assert parse_quantity(GRAMMAR, f"move it to {number:g}{unit}", sign).value == pytest.approx(
            number * units[unit]
        )


def test_detects_and_removes_amounts():
    assert is_bare_amount("by about 20%") and is_bare_amount("at most 50 cm")
    assert not is_bare_amount("20% taller") and not is_bare_amount("please")
    assert is_relative_change("seat at least 5 cm wider") and not is_relative_change("seat at least 50 cm wide")
    assert remove_amount("raise the seat by about 5 cm") == "raise the seat"
