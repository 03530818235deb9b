import torch

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.occupancy import compute_occupancy
from ladis_core.categories.chair import CHAIR


def test_occupancy_matches_mesh_and_is_differentiable(editor, planks):
    latent = editor.encode(planks).requires_grad_()
    inside_points = [(0.18, -0.18, 0.2), (0, 0, 0.44), (0, 0.205, 0.7)]
    outside_points = [(0, 0, 0.2), (0, 0, 0.7), (0.3, 0, 0.44)]
    points = (torch.tensor(inside_points + outside_points) + torch.tensor([0, 0.01, 0])) / 0.9
    occupancies = compute_occupancy(CHAIR, latent, points)
    assert (occupancies[:3] > 0.5).all() and (occupancies[3:] < 0.01).all()
    occupancy_above_seat = compute_occupancy(CHAIR, latent, torch.tensor([[0, 0, 0.465 / 0.9]]))
    (gradient,) = torch.autograd.grad(occupancy_above_seat.sum(), latent)
    assert gradient[get_latent_layout(CHAIR).names.index("base.length")] > 0
