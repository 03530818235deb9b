"""The metrics of appendix A.2 on cases with known values, and the quadrature that evaluates them."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.occupancy import compute_occupancy, compute_signed_distance
from ladis_core.categories.chair import CHAIR
from ladis_core.evaluation.paper import metrics
from ladis_core.evaluation.paper.corpus import CorpusRows
from ladis_core.evaluation.paper.joint_space_variants import mine_independent_utterances
from ladis_core.evaluation.paper.point_clouds import sample_surface_points
from ladis_core.evaluation.paper.quadrature import DOMAIN_MIN_CORNER, DOMAIN_SIZE, build_quadrature
from ladis_core.evaluation.paper.results import run_paired_t_test

# Ten cells of volume 0.5. The leg fills two of the first four, which are its dilated mask. Other parts fill six.
BEFORE = torch.tensor([0, 1, 1, 0, 1, 1, 1, 1, 1, 1.0])
VOLUMES = torch.full((10,), 0.5)
LEG_MASK = torch.arange(10) < 4


@pytest.mark.parametrize(
    ("after", "signed", "unsigned"),
    [
        ("0100111111", (0.5, math.log(4)), (0.5, math.log(4))),  # half of the leg is removed: (1/2) / (1/8)
        ("1111111111", (1.0, math.log(4)), (1.0, math.log(4))),  # the leg doubles, within its mask: (2/2) / (2/8)
        ("0100111000", (2.0, 0.0), (2.0, 0.0)),  # half of each part is removed: (1/2) / (4/8)
        ("1110111000", (1.0, math.log(2)), (2.0, 0.0)),  # a gain cancels a loss: (1/2) / (2/8), but (1/2) / (4/8)
        ("0011111111", (0.0, 0.0), (1.0, math.log(4))),  # the leg is translated
        ("0110111111", (0.0, 0.0), (0.0, 0.0)),  # no change
    ],
)
def test_volume_change_and_precision_match_known_values(after, signed, unsigned):
    after = torch.tensor([float(cell) for cell in after])
    for is_signed, expected in ((True, signed), (False, unsigned)):
        change = metrics.compute_volume_change(BEFORE, after, VOLUMES, is_signed)
        precision = metrics.compute_part_edit_precision(BEFORE, after, VOLUMES, LEG_MASK, is_signed)
        assert (change, precision) == pytest.approx(expected, abs=1e-4)


def test_change_outside_mentioned_part_has_negative_precision():
    assert metrics.compute_part_edit_precision(BEFORE, BEFORE * (torch.arange(10) < 9), VOLUMES, LEG_MASK) < -10


def test_agreement_has_sign_of_change():
    thicker = BEFORE + 0.5 * LEG_MASK
    assert metrics.compute_direction_agreement(BEFORE, thicker, thicker, VOLUMES) == pytest.approx(1)
    assert metrics.compute_direction_agreement(BEFORE, BEFORE - 0.2 * LEG_MASK, thicker, VOLUMES) == pytest.approx(-1)


def test_listener_accuracy_counts_tie_as_half():
    assert metrics.compute_listener_accuracy(torch.tensor([0.3, 2.0, 0.0, -1.0])) == 0.625


def test_frechet_distance_sums_mean_and_covariance_terms():
    features = torch.tensor([[1.0, 0], [-1, 0], [0, 2], [0, -2]])  # variances of 2/3 and 8/3
    assert metrics.compute_frechet_distance(features, features.flip(0)) == pytest.approx(0, abs=1e-9)
    assert metrics.compute_frechet_distance(features, 3 * features + torch.tensor([3, 4])) == pytest.approx(
        25 + 4 * 10 / 3
    )


def test_paired_t_test_matches_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 3, 20))
    estimate = run_paired_t_test(first, second)
    expected = stats.ttest_rel(first.mean(0), second.mean(0))
    assert (estimate.p_value, estimate.mean + estimate.margin) == pytest.approx(
        (expected.pvalue, expected.confidence_interval().high)
    )


def test_mining_strategies_select_expected_utterances():
    pair_indices = torch.tensor([0, 0, 0, 1])
    rows = CorpusRows(*[pair_indices] * 6, annotator_indices=torch.tensor([0, 0, 1, 0]))
    assert mine_independent_utterances(rows, "multi-utterance")[0].tolist() == [False, True, False, False]
    assert mine_independent_utterances(rows, "shared-context")[0].tolist() == [False, True, True, False]
    assert mine_independent_utterances(rows, "random")[0].tolist() == [False, False, False, True]


def test_sampled_points_lie_on_surface(editor):
    shapes = editor.models.reference_latents[:40]
    points, _ = sample_surface_points(shapes, 300)
    assert (compute_signed_distance(CHAIR, shapes, points) < 0.006).float().mean(1).min() > 0.85
    assert points[..., 0].mean(1).abs().max() < 0.06  # Both mirrored copies are sampled.


def test_quadrature_matches_fine_grid_and_masks_mentioned_part(editor, example):
    shape = editor.encode(example)[None]
    quadrature = build_quadrature(shape, torch.tensor([0]), 16384)
    coordinates = (torch.arange(100) + 0.5) * DOMAIN_SIZE / 100
    grid = torch.cartesian_prod(coordinates, coordinates, coordinates) + torch.tensor(DOMAIN_MIN_CORNER)
    grid = grid[(grid[:, :2].abs() < 0.35).all(1) & (grid[:, 2] < 1.05)]
    before = compute_occupancy(CHAIR, shape, quadrature.points)
    expected_volume = compute_occupancy(CHAIR, shape[0], grid).sum() * (DOMAIN_SIZE / 100) ** 3
    assert (before * quadrature.volumes).sum() == pytest.approx(float(expected_volume), rel=0.1)

    def measure_precision(coordinate_name):
        edited = shape + 0.3 * torch.tensor([name == coordinate_name for name in get_latent_layout(CHAIR).names])
        return metrics.compute_part_edit_precision(
            before, compute_occupancy(CHAIR, edited, quadrature.points), quadrature.volumes, quadrature.part_mask
        )

    assert measure_precision("base.front_leg.half_u") > 0.3 > -1 > measure_precision("back.height")
