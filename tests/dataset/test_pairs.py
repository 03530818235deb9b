import numpy as np
import pytest
import torch

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.parameter_changes import Change, ParameterChanges
from ladis_core.categories.registry import list_category_names, load_category, load_generator
from ladis_core.dataset.intent_labels import list_intent_labels
from ladis_core.dataset.pairs import MeasuredOffsets, PairSampler, select_requests
from ladis_core.dataset.shape_pairs import ShapeFamily

LAYOUT = get_latent_layout(CHAIR)
CHANGES = ParameterChanges.from_category(CHAIR)


@pytest.fixture(scope="module")
def dining_chair():
    chairs = ((seed, load_generator(CHAIR)(seed).parameters) for seed in range(100))
    seed = next(
        seed for seed, chair in chairs if (chair.chair_type, chair.base, chair.arms) == ("dining", "legs", "none")
    )
    return ShapeFamily(CHAIR, seed)


@pytest.mark.parametrize("category", [load_category(name) for name in list_category_names()], ids=list_category_names())
def test_every_request_changes_generator_parameters(category):
    changes = ParameterChanges.from_category(category)
    parameters = load_generator(category)(0).parameters
    # The longer side becomes a width or a depth before the search.
    labels = [label for label in list_intent_labels(category) if label.kind in ("more", "less")]
    assert {label.attribute for label in labels} - changes.tables.keys() <= {"chair length", "generic length"}
    for label in select_requests(category, labels):
        variants = [changes.apply_change(parameters, Change(label.attribute), amount) for amount in (-1, 1)]
        assert any(variant != parameters for variant in variants), label


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("leg length", {"base.length": np.log(1.24)}),
        ("front leg thickness", {"base.front_leg.half_[uv]": np.log(1.32)}),
        ("back recline", {"back.recline": 0.17}),
    ],
)
def test_measured_offset_is_the_change_of_geometry(dining_chair, attribute, expected):
    offset = dining_chair.measure_offset(CHANGES, Change(attribute))
    np.testing.assert_allclose(offset, LAYOUT.build_vector(expected), atol=0.045)


def test_change_of_a_missing_part_makes_no_pair(dining_chair):
    assert dining_chair.measure_offset(CHANGES, Change("arm height")) is None


def test_pair_differs_by_its_independent_requests():
    requests = select_requests(CHAIR, list_intent_labels(CHAIR))
    pairs = PairSampler(CHAIR, MeasuredOffsets.from_seeds(CHAIR, [0, 1]), requests).sample_pairs(
        200, np.random.default_rng(0)
    )
    is_same_pair = pairs.pair_indices[:, None] == pairs.pair_indices
    assert (is_same_pair.sum(1) > 1).float().mean() > 0.2
    torch.testing.assert_close(is_same_pair.float() @ pairs.target_offsets, pairs.target - pairs.source)
    supports = (pairs.target_offsets.abs() > 0.04).float()
    assert not (supports @ supports.T)[is_same_pair.fill_diagonal_(False)].any()
