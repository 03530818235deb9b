"""The paper's search, as specified in algorithm 1 and appendix A.3."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ladis_core.evaluation.paper.test_set import EditTestSet
from ladis_core.joint_space.model import JointSpace

GAMMA = 1e-3  # the standard deviation of the initial ε; the paper gives neither it nor δ
VOLUME_CHANGE_RATIOS = (0.1, 0.3, 1.0, 3.0)  # tuning candidates


@dataclass(frozen=True)
class ReferenceSearch:
    """Gradient ascent on h(s, s + εᵀQ, u) over ε, with step sizes η that each change the volume by δ."""

    space: JointSpace
    volume_change_ratio: float  # δ times the step count, relative to the Δv of the median true edit
    use_nse: bool = True  # If False, Q is the identity on the movable coordinates.
    use_odessa: bool = True  # If False, every η comes from the median volume rate of the first step.

    def __call__(self, test_set: EditTestSet, source: Tensor) -> Tensor:
        """Return the (step_count, n, latent_size) iterates from the (n, latent_size) `source`."""
        backbone = test_set.backbone
        text_embeddings = self.space.embed_text(test_set.text_features)
        if self.use_nse:
            basis = torch.stack([backbone.find_neighbor_offsets(row, test_set.reference_latents) for row in source])
        else:
            basis = torch.diag_embed(backbone.get_movable_mask(source).float())
        delta = self.volume_change_ratio * test_set.true_volume_change.median() / test_set.step_count
        max_step_length = test_set.reference_latents.std(0).norm() / test_set.step_count

        def compute_offsets(coefficients: Tensor) -> Tensor:
            return (coefficients[:, None] @ basis)[:, 0]

        epsilon = GAMMA * torch.randn(basis.shape[:2], generator=torch.Generator().manual_seed(0)).to(basis)
        iterates: list[Tensor] = []
        for step in range(test_set.step_count):
            scores = self.space.compute_score(
                source, source + compute_offsets(epsilon.requires_grad_()), text_embeddings
            )
            (gradient,) = torch.autograd.grad(scores.sum(), epsilon)
            epsilon = epsilon.detach()
            directions = compute_offsets(gradient)
            if self.use_odessa or step == 0:
                latents = source + compute_offsets(epsilon)
                rates = backbone.compute_volume_rate(latents, directions, test_set.coarse_quadrature)
                eta = delta / (rates if self.use_odessa else rates.median().expand_as(rates)).clamp_min(1e-12)
            # This limit is not in the paper. Without it, a volume rate near zero overflows the decoder.
            max_eta = max_step_length / directions.norm(dim=1).clamp_min(1e-12)
            epsilon = epsilon + eta.minimum(max_eta)[:, None] * gradient
            iterates.append(source + compute_offsets(epsilon))
        return torch.stack(iterates)
