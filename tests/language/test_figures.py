"""Notations of a figure, from the typed text to its value."""

import unicodedata

import numpy as np
import pytest

from ladis_core.categories.chair import CHAIR
from ladis_core.errors import LadisError
from ladis_core.language.encoding.tokens import Tokenizer
from ladis_core.language.quantities.quantity_parser import parse_quantity
from ladis_core.language.rules.grammar import load_grammar
from ladis_core.language.splitting.clause_splitting import split_clauses

GRAMMAR = load_grammar(CHAIR)
INCH = 0.0254
TOKENIZER = Tokenizer(["[UNK]", "[CLS]", "[SEP]"], [])
VULGAR_FRACTIONS = "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"


def parse_typed_quantity(prompt, sign):
    (span,) = split_clauses(GRAMMAR, TOKENIZER.normalize_text(prompt))
    quantity = parse_quantity(GRAMMAR, span.text, sign)
    return pytest.approx(quantity.value, abs=1e-6), quantity.relation


def test_parses_mixed_number_notations():
    rng = np.random.default_rng(0)
    for _ in range(300):
        integer, symbol = int(rng.integers(1, 40)), str(rng.choice(list(VULGAR_FRACTIONS)))
        fraction = unicodedata.normalize("NFKC", symbol).replace("\u2044", "/")
        suffix = rng.choice([symbol, f" {symbol}", f"-{symbol}", f" {fraction}", f"-{fraction}", f" and {fraction}"])
        unit = rng.choice([" in", " inches", '"', "\u2033", "-inch"])
        value = integer + unicodedata.numeric(symbol)
        assert parse_typed_quantity(f"seat height {integer}{suffix}{unit}", 0) == (value * INCH, "to")
        assert parse_typed_quantity(f"legs {integer}{suffix}{unit} shorter", -1) == (-value * INCH, "by")
        assert parse_typed_quantity(f"legs {integer}{suffix}% longer", 1) == (1 + value / 100, "by")


def test_parses_feet_and_inches_notations():
    rng = np.random.default_rng(1)
    templates = ["{}'{}\"", "{}' {}\"", "{}'-{}\"", "{}'{}", "{}\u2032{}\u2033", "{}ft{}in", "{} feet and {} inches"]
    for _ in range(100):
        feet, inches = int(rng.integers(1, 8)), int(rng.integers(1, 12))
        prompt = f"chair {rng.choice(templates).format(feet, inches)} wide"
        assert parse_typed_quantity(prompt, 0) == ((12 * feet + inches) * INCH, "to"), prompt


def test_parses_decimal_commas_and_thousands_separators():
    rng = np.random.default_rng(2)
    for _ in range(100):
        meters, millimeters = int(rng.integers(1, 4)), int(rng.integers(1000))
        for figure in ("{},{:03} mm", "{},{:03}mm", "{} {:03} mm", "{},{:03} m", "{}.{:03} m"):
            prompt = f"chair {figure.format(meters, millimeters)} wide"
            assert parse_typed_quantity(prompt, 0) == (meters + millimeters / 1000, "to"), prompt
        assert parse_typed_quantity(f"seat height 0,{millimeters + 1:04} m", 0) == ((millimeters + 1) / 10000, "to")


def test_increment_with_target_parses_as_target():
    rng = np.random.default_rng(3)
    templates = ["by {} cm to {} cm", "by {} cm, to {} cm", "by {} to {} cm", "{} cm to {} cm", "by {}% to {} cm"]
    for _ in range(100):
        increment, target = int(rng.integers(1, 8)), int(rng.integers(40, 80))
        prompt = f"raise the seat {rng.choice(templates).format(increment, target)}"
        assert parse_typed_quantity(prompt, 1) == (target / 100, "to"), prompt


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("raise the seat by 5 to 10 cm", (0.075, "by")),
        ("legs 8 mm to 1 cm thicker", (0.009, "by")),
        ("legs 1/2-3/4 inch thicker", (0.625 * INCH, "by")),
        ("legs one and a quarter inches longer", (1.25 * INCH, "by")),
        ("raise the seat from 45 cm by 5 cm", (0.05, "by")),
        ("raise the seat from 45 cm by 5 cm to 50 cm", (0.5, "to")),
        ("widen it to 1 m 20", (1.2, "to")),
    ],
)
def test_parses_compound_figures(prompt, expected):
    assert parse_typed_quantity(prompt, 1) == expected


@pytest.mark.parametrize(
    ("prompt", "expected_message"),
    [
        ("enlarge the seat to 45x50 cm", "several dimensions"),
        ("raise the seat by 5 cm to 10 cm", "a range, or a change and a target"),
        ("raise the seat from 45 cm by 5 cm to 55 cm", "do not add up"),
        ("raise the seat from 50 cm to 45 cm", "the other way"),
        ("raise the seat from 45 by 5", "without a unit"),
        ("widen it to 1.200 mm", "thousands"),
    ],
)
def test_ambiguous_figures_are_refused(prompt, expected_message):
    with pytest.raises(LadisError, match=expected_message):
        parse_typed_quantity(prompt, 1)
