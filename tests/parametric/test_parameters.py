import pytest

from ladis_core import LadisError
from ladis_core.parameters import (
    Coupling,
    Parameter,
    compute_weights,
    format_target_sentence,
    list_variants,
    parse_ranges,
    parse_target_sentence,
)

PARAMETERS = {
    "generic height": Parameter("generic height", "object height", "length", 1.0, 0.5, 2.0),
    "recline": Parameter("recline", "recline", "angle", 10.0, 10.0, 20.0, [Coupling(3, 1, 3, 0.5)]),
}


@pytest.mark.parametrize(
    ("values", "expected_weights"),
    [
        ({}, [0, 0, 0, 0]),
        ({"object height": 0.75}, [0.5, 0, 0, 0]),
        ({"recline": 15}, [0, 0, 0, 0.5]),
        ({"generic height": 2, "recline": 15}, [0, 1, 0, 0.75]),
    ],
)
def test_weights_interpolate_each_end_and_apply_couplings(values, expected_weights):
    assert compute_weights(PARAMETERS, values) == pytest.approx(expected_weights)


@pytest.mark.parametrize("value", [0.4, 2.1, float("nan"), "1", None, True])
def test_invalid_value_is_refused_with_the_range(value):
    with pytest.raises(LadisError, match=r"object height must be a number from 0\.5 to 2"):
        compute_weights(PARAMETERS, {"generic height": value})


@pytest.mark.parametrize("target", [("seat height", "length", 0.6), ("seat tilt", "angle", -2.5), ("x", "fraction", 0)])
def test_target_sentence_round_trips(target):
    assert parse_target_sentence(format_target_sentence(*target)) == pytest.approx(target)


def test_grid_spans_each_range():
    variants = list_variants(PARAMETERS, parse_ranges(PARAMETERS, ["Object Height=1:2", "recline"]), 2)
    assert [tuple(values.values()) for values in variants] == [(1, 10), (1, 20), (2, 10), (2, 20)]


def test_random_variants_depend_only_on_the_seed():
    first, repeated, other = (list_variants(PARAMETERS, {}, 5, seed) for seed in (1, 1, 2))
    assert first == repeated != other
    assert all(0.75 <= values["generic height"] <= 1.5 for values in first)


@pytest.mark.parametrize(
    ("texts", "count", "message"),
    [
        (["width"], 2, "no parameter 'width'"),
        (["recline=12"], 2, "not a range"),
        (["recline=0:20"], 2, "from 10 to 20"),
        (["recline"], 1, "at least 2"),
        (["recline", "object height"], 40, "1,600 variants"),
        ([], 2, "at least one parameter"),
    ],
)
def test_invalid_grid_is_refused(texts, count, message):
    with pytest.raises(LadisError, match=message):
        list_variants(PARAMETERS, parse_ranges(PARAMETERS, texts), count)
