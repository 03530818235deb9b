"""Algorithm 1: gradient ascent on the score h from the source latent, within the simplex, with ODESSA's step sizes."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.joint_space.model import JointSpace, TextEmbedding
from ladis_core.search.frozen_parts import compute_unfrozen_mask, restore_frozen_parts
from ladis_core.search.odessa import compute_odessa_step
from ladis_core.search.search_domain import SearchDomain

_SPARSITY_THRESHOLD = 0.2  # A coordinate whose gradient is below this fraction of the largest does not change.
_ABSOLUTE_THRESHOLD_RANGE = (0.012, 0.045)  # clamps the resulting threshold
_COSINE_GRADIENT_WEIGHT = 0.25  # relative to the gradient of the cosine's numerator
_INITIAL_NOISE_SCALE = 0.002  # the paper's initial ε, without which the first cosine is 0/0
_MIN_PROGRESS_RATE = 0.3  # bounds the step size where the gradient deviates from the target offset
_MIN_SCORED_AMOUNT = 0.01  # A hold that needs no correction has a smaller amount, and no meaningful score.


class Trajectory(NamedTuple):
    """The iterates of one search."""

    latents: Tensor  # (step_count, latent_size)
    scores: Tensor  # (step_count,) h, averaged over the clauses


class LatentOptimizer:
    """Maximizes h(s₀, s, u) = cos(f(s) - f(s₀), g(u)) over the latent s, for each clause u.

    Each clause is a row with its own offset s - s₀, and the edited latent is s₀ plus the sum of the offsets. No
    iteration synchronizes with the device.

    Args:
        joint_space: Supplies f.
        source_latent: (latent_size,) latent s₀, or one for each row.
        text_embedding: g(u) and the expert weights for each row.
        projector: (latent_size, latent_size) projection onto the simplex, or one for each row.
        frozen_parts: The parts that must not change.
        domain: The autoencoder's bounds and output metric. The default is that of `joint_space.category`.
    """

    @torch.no_grad()
    def __init__(
        self,
        joint_space: JointSpace,
        source_latent: Tensor,
        text_embedding: TextEmbedding,
        projector: Tensor,
        frozen_parts: Collection[str] = (),
        domain: SearchDomain | None = None,
    ) -> None:
        self.joint_space = joint_space
        self.source_latent = source_latent
        self.text_embedding = text_embedding
        self.frozen_parts = frozen_parts
        self.projector = projector * compute_unfrozen_mask(joint_space.category, frozen_parts, source_latent.device)
        self._domain = domain or SearchDomain.from_category(joint_space.category)
        self._bounds = self._domain.compute_bounds(source_latent)
        source_latents = source_latent.expand(len(text_embedding.expert_weights), -1)
        self._source_embedding, backpropagate_gradient = self._embed_latents(source_latents)
        gradient = backpropagate_gradient(text_embedding.direction)
        self._support_mask = self._compute_support_mask(gradient)
        self._unit_offset = gradient * self._support_mask  # Training makes this the offset for an amount of 1.

    def predict_final_latent(self, amounts: FloatArray) -> Tensor:
        """Predict to first order the (latent_size,) end of the trajectory for (row_count,) `amounts`."""
        offsets = self._compute_target_offsets(self.source_latent.new_tensor(amounts)[:, None])
        return self._combine_rows(self.source_latent + offsets)

    def compute_feasible_fraction(self, amount: float) -> Tensor:
        """Compute for each row the fraction of `amount` that the latent's bounds allow."""
        unbounded_lengths = (amount * self._unit_offset).norm(dim=-1)
        return self._compute_target_offsets(amount).norm(dim=-1) / unbounded_lengths.clamp_min(1e-9)

    def compute_trajectory(self, amounts: FloatArray, step_count: int) -> Trajectory:
        """Run `step_count` iterations for (row_count,) `amounts`, and combine the rows."""
        return self._build_trajectory(amounts, *self.run_gradient_ascent(amounts, step_count))

    @staticmethod
    def compute_trajectories(
        optimizers: Sequence["LatentOptimizer"], amounts: Sequence[FloatArray], step_count: int
    ) -> list[Trajectory]:
        """Compute `compute_trajectory` for each of `optimizers` and `amounts`, in one batch of all their rows."""
        row_counts = list(map(len, amounts))
        row_optimizers = [
            optimizer for optimizer, count in zip(optimizers, row_counts, strict=True) for _ in range(count)
        ]
        text_embeddings = [optimizer.text_embedding for optimizer in optimizers]
        batch_optimizer = LatentOptimizer(
            optimizers[0].joint_space,
            torch.stack([optimizer.source_latent for optimizer in row_optimizers]),
            TextEmbedding(*map(torch.cat, zip(*text_embeddings, strict=True))),
            torch.stack([optimizer.projector for optimizer in row_optimizers]),
        )
        latents, scores = batch_optimizer.run_gradient_ascent(np.concatenate(amounts), step_count)
        groups = zip(optimizers, amounts, latents.split(row_counts, 1), scores.split(row_counts, 1), strict=True)
        return [LatentOptimizer._build_trajectory(*group) for group in groups]

    @torch.no_grad()
    def run_gradient_ascent(self, amounts: FloatArray, step_count: int) -> tuple[Tensor, Tensor]:
        """Optimize each row separately.

        Args:
            amounts: (row_count,) multiples of a request without an adverb. A negative amount ascends toward -g(u).
            step_count: The number of iterations.

        Returns:
            (step_count, row_count, latent_size) latents and (step_count, row_count) scores.
        """
        row_amounts = self.source_latent.new_tensor(amounts)[:, None]
        text_directions = row_amounts.sign() * self.text_embedding.direction
        target_offsets = self._compute_target_offsets(row_amounts)
        # Coordinates near a bound are slowed so that all arrive together, and the last step is as large as the first.
        preconditioner = torch.where(self._support_mask, target_offsets / self._unit_offset, 0).abs()
        progress_weights = target_offsets / target_offsets.square().sum(-1, keepdim=True).clamp_min(1e-12)
        step_sizes = compute_odessa_step(
            self.source_latent, target_offsets, step_count, self._domain.compute_output_change
        )

        noise = self._generate_initial_noise() * row_amounts
        # The numerator is linearized at the source. Its own gradient would vanish where a limit request ends.
        gradient = numerator_gradient = row_amounts.sign() * self._unit_offset
        offsets = torch.zeros_like(target_offsets)
        latents = []
        scores = []
        for step, step_size in enumerate(step_sizes[..., None], 1):
            direction = gradient * preconditioner
            progress_rate = (direction * progress_weights).sum(-1, keepdim=True)
            offsets = offsets.addcmul(direction, step_size / progress_rate.clamp_min(_MIN_PROGRESS_RATE))
            # The noise decays to zero at the last step.
            latent = (self.source_latent + offsets).add(noise, alpha=1 - step / step_count).clamp(*self._bounds)
            cosine_gradient, score = self._compute_cosine_gradient(latent, text_directions)
            gradient = self._combine_gradients(numerator_gradient, cosine_gradient)
            latents.append(latent)
            scores.append(score)
        return torch.stack(latents), torch.stack(scores)[..., 0]

    def _build_trajectory(self, amounts: FloatArray, latents: Tensor, scores: Tensor) -> Trajectory:
        row_weights = scores.new_tensor(np.abs(amounts) > _MIN_SCORED_AMOUNT)
        return Trajectory(self._combine_rows(latents), scores @ row_weights / row_weights.sum().clamp_min(1))

    def _compute_target_offsets(self, amounts: Tensor | float) -> Tensor:
        latents = self.source_latent + amounts * self._unit_offset
        clamped_latents = latents.clamp(*self._bounds)
        corrections = self._domain.compensate_clamping(latents - clamped_latents) * self._support_mask
        return clamped_latents + corrections - self.source_latent

    def _combine_rows(self, row_latents: Tensor) -> Tensor:
        latent = (self.source_latent + (row_latents - self.source_latent).sum(-2)).clamp(*self._bounds)
        return restore_frozen_parts(self.joint_space.category, latent, self.source_latent, self.frozen_parts)

    def _compute_support_mask(self, gradient: Tensor) -> Tensor:
        """Select the coordinates that each row may change."""
        threshold = (_SPARSITY_THRESHOLD * gradient.abs().amax(-1, keepdim=True)).clamp(*_ABSOLUTE_THRESHOLD_RANGE)
        return gradient.abs() > threshold

    def _combine_gradients(self, numerator_gradient: Tensor, cosine_gradient: Tensor) -> Tensor:
        """Add the gradient of the cosine's numerator, since the scale-invariant cosine never lengthens an edit."""
        return numerator_gradient.add(cosine_gradient, alpha=_COSINE_GRADIENT_WEIGHT)

    def _compute_cosine_gradient(self, latents: Tensor, text_directions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (row_count, latent_size) gradients of h times |f(s) - f(s₀)|, and the (row_count, 1) scores h."""
        embeddings, backpropagate_gradient = self._embed_latents(latents)
        change_directions = normalize(embeddings - self._source_embedding, dim=-1)
        scores = (change_directions * text_directions).sum(-1, keepdim=True)
        return backpropagate_gradient(text_directions.addcmul(scores, change_directions, value=-1)), scores

    def _embed_latents(self, latents: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return f(`latents`), and the map from a gradient with respect to f to one in the simplex."""
        embeddings, backpropagate_gradient = self.joint_space.linearize_shape(latents, self.text_embedding)
        return embeddings, lambda gradient: (backpropagate_gradient(gradient)[:, None] @ self.projector)[:, 0]

    def _generate_initial_noise(self) -> Tensor:
        """Generate seeded (row_count, latent_size) noise in the simplex, on the parts that each row edits."""
        device = self.source_latent.device
        part_indices = torch.tensor(get_latent_layout(self.joint_space.category).part_indices, device=device)
        is_edited_part = self._support_mask.float() @ (part_indices[:, None] == part_indices).float() > 0
        noise = torch.randn(len(part_indices), generator=torch.Generator().manual_seed(0)).to(device)
        scales = _INITIAL_NOISE_SCALE * self._unit_offset.abs().amax(-1, keepdim=True)
        return scales * (noise @ self.projector) * is_edited_part
