import pytest
import torch

from ladis_core.joint_space.losses import compute_ladis_loss


def test_ladis_loss_counts_only_independent_utterances():
    directions = torch.tensor([[1.0, 0], [-1, 0], [0.6, 0.8]])
    is_independent = torch.tensor([[0, 0, 1], [0, 0, 0], [1, 0, 0]]).bool()
    assert compute_ladis_loss(directions, is_independent) == pytest.approx(0.4)
