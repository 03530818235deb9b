"""The engine's search on any backbone, optionally with one component removed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ladis_core.evaluation.paper.backbones import create_infinite_bounds
from ladis_core.evaluation.paper.test_set import EditTestSet
from ladis_core.joint_space.model import JointSpace
from ladis_core.search.gradient_ascent import LatentOptimizer
from ladis_core.search.search_domain import SearchDomain
from ladis_core.search.simplex import build_simplex_projector

# The components that can be removed. These names are stored in evaluation.json.
PER_PART_NEIGHBORS = "neighbours for each part"
NUMERATOR_GRADIENT = "the cosine's numerator"
UNSIGNED_ODESSA = "unsigned ODESSA"
GRADIENT_THRESHOLD = "holding small gradients"
LATENT_BOUNDS = "limits"
NSE = "NSE"
ODESSA = "ODESSA"
ABLATIONS = (PER_PART_NEIGHBORS, NUMERATOR_GRADIENT, UNSIGNED_ODESSA, GRADIENT_THRESHOLD, LATENT_BOUNDS, NSE, ODESSA)


class _UnthresholdedOptimizer(LatentOptimizer):
    def _compute_support_mask(self, gradient: Tensor) -> Tensor:
        return gradient != 0


class _CosineOnlyOptimizer(LatentOptimizer):
    def _combine_gradients(self, numerator_gradient: Tensor, cosine_gradient: Tensor) -> Tensor:
        return cosine_gradient


ABLATED_OPTIMIZERS = {GRADIENT_THRESHOLD: _UnthresholdedOptimizer, NUMERATOR_GRADIENT: _CosineOnlyOptimizer}


@dataclass(frozen=True)
class AblatedSearch:
    """An `EditMethod` that runs `LatentOptimizer` without the component `ablation`."""

    space: JointSpace
    ablation: str = ""  # one of ABLATIONS, or empty for the complete search

    def __call__(self, test_set: EditTestSet, source: Tensor) -> Tensor:
        """Return the (step_count, n, latent_size) iterates from the (n, latent_size) `source`."""
        projectors = self._build_projectors(test_set, source)
        text_embeddings = self.space.embed_text(test_set.text_features)
        optimizer_class = ABLATED_OPTIMIZERS.get(self.ablation, LatentOptimizer)
        optimizer = optimizer_class(
            self.space, source, text_embeddings, projectors, domain=self._create_domain(test_set)
        )
        return optimizer.run_gradient_ascent(np.ones(len(source)), test_set.step_count)[0]

    def _build_projectors(self, test_set: EditTestSet, source: Tensor) -> Tensor:
        backbone = test_set.backbone
        if self.ablation == NSE:
            return torch.diag_embed(backbone.get_movable_mask(source).float())
        build_simplex = (
            backbone.find_neighbor_offsets if self.ablation == PER_PART_NEIGHBORS else backbone.build_simplex
        )
        return torch.stack([build_simplex_projector(build_simplex(row, test_set.reference_latents)) for row in source])

    def _create_domain(self, test_set: EditTestSet) -> SearchDomain:
        domain = test_set.backbone.create_search_domain(test_set.coarse_quadrature)
        if self.ablation == LATENT_BOUNDS:
            return domain._replace(compute_bounds=create_infinite_bounds)
        if self.ablation == ODESSA:
            return domain._replace(compute_output_change=lambda latents, _: latents.new_ones(len(latents)))
        if self.ablation == UNSIGNED_ODESSA:
            compute_signed_rate = partial(test_set.backbone.compute_volume_rate, quadrature=test_set.coarse_quadrature)
            return domain._replace(compute_output_change=compute_signed_rate)
        return domain
