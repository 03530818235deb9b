"""A set of edit requests on one backbone, and the metrics of any method's edits."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ladis_core.evaluation.paper.backbones import Backbone
from ladis_core.evaluation.paper.corpus import REQUEST_PART_INDICES, Corpus, CorpusRows
from ladis_core.evaluation.paper.experiment_config import ExperimentConfig
from ladis_core.evaluation.paper.metrics import (
    compute_direction_agreement,
    compute_frechet_distance,
    compute_part_edit_precision,
    compute_volume_change,
)
from ladis_core.evaluation.paper.quadrature import build_quadrature, compute_coarse_features

Metrics = dict[str, Any]
EditMethod = Callable[["EditTestSet", Tensor], Tensor]  # maps (n, latent_size) to (step_count, n, latent_size)
Setting = TypeVar("Setting")

SEQUENTIAL_EDIT_COUNT = 5
_EPSILON = 1e-9
_MATCHING_ITERATION_COUNT = 7
_MATCHING_FACTOR_RANGE = (1 / 16, 4)  # for one iteration
_MATCHING_TOLERANCE = 0.1  # relative to the true Δv
_MAX_RELATIVE_ERROR = 2
_TRAJECTORY_SEGMENT_COUNT = 5


class EditTestSet:
    """The n requests of `rows`, with their sources, true edits and quadrature rules.

    `latents` has the encoding by `backbone` of each shape of `corpus`, on the backbone's device.
    """

    def __init__(
        self, backbone: Backbone, latents: Tensor, corpus: Corpus, rows: CorpusRows, config: ExperimentConfig
    ) -> None:
        self.backbone = backbone
        self.step_count = config.search_steps
        self.source = latents[rows.source_indices]
        self.ground_truth = latents[rows.true_edit_indices]
        self.reference_latents = latents[corpus.reference_indices]
        self.text_features = corpus.text_features[rows.text_indices].to(latents)
        shapes = corpus.shapes[rows.source_indices].to(latents)
        self.quadrature = build_quadrature(shapes, REQUEST_PART_INDICES[rows.request_indices], config.points)
        self.coarse_quadrature = self.quadrature.subsample_points(config.points // 4)
        self.source_occupancy = self.decode_occupancy(self.source)
        self.target_occupancy = self.decode_occupancy(self.ground_truth)
        self.true_volume_change = self.measure_volume_change(self.target_occupancy)

    def decode_occupancy(self, latents: Tensor) -> Tensor:
        """Decode (n, latent_size) `latents` to (n, point_count) occupancies at the quadrature points."""
        return self.backbone.decode_in_chunks(latents, self.quadrature.points)

    def measure_volume_change(self, occupancy: Tensor, signed: bool = False) -> Tensor:
        """Return the (n,) Δv from the sources to `occupancy`."""
        return compute_volume_change(self.source_occupancy, occupancy, self.quadrature.volumes, signed)

    def measure_precision(self, occupancy: Tensor, signed: bool = False) -> Tensor:
        """Return the (n,) PEP of the change from the sources to `occupancy`."""
        _, volumes, part_mask = self.quadrature
        return compute_part_edit_precision(self.source_occupancy, occupancy, volumes, part_mask, signed)

    def match_volume_change(self, edited_latents: Tensor) -> Tensor:
        """Rescale the offset of each of `edited_latents` until its unsigned Δv is that of the true edit."""
        offsets = edited_latents - self.source
        for _ in range(_MATCHING_ITERATION_COUNT):
            volume_change = self.measure_volume_change(self.decode_occupancy(self.source + offsets))
            factors = (self.true_volume_change + _EPSILON) / (volume_change + _EPSILON)
            offsets = offsets * factors.clamp(*_MATCHING_FACTOR_RANGE)[:, None]
        return self.source + offsets

    def select_best_setting(
        self, settings: Iterable[Setting], create_method: Callable[[Setting], EditMethod]
    ) -> Setting:
        """Return the one of `settings` whose method has the highest unsigned mPEP at matched Δv."""

        def measure_locality(setting: Setting) -> float:
            matched_latents = self.match_volume_change(create_method(setting)(self, self.source)[-1])
            return float(self.measure_precision(self.decode_occupancy(matched_latents)).mean())

        return max(settings, key=measure_locality)

    def compute_metrics(self, trajectory: Tensor) -> tuple[Metrics, Tensor]:
        """Evaluate the (step_count, n, latent_size) iterates of a method.

        Returns:
            The metrics, which docs/evaluation.md defines, and the final latents at matched Δv. The key "miss" is the
            relative volume error, and "unevenness" is the step variation.
        """
        volumes = self.quadrature.volumes
        matched_latents = self.match_volume_change(trajectory[-1])
        occupancy = self.decode_occupancy(trajectory[-1])
        matched_occupancy = self.decode_occupancy(matched_latents)
        matching_errors = (self.measure_volume_change(matched_occupancy) / self.true_volume_change - 1).abs()
        agreement = compute_direction_agreement(
            self.source_occupancy, matched_occupancy, self.target_occupancy, volumes
        )
        volume_errors = compute_volume_change(self.target_occupancy, occupancy, volumes, signed=False)
        relative_errors = volume_errors / (self.true_volume_change + _EPSILON)
        source_features = compute_coarse_features(self.source_occupancy, self.quadrature)
        metrics = self._compute_paper_metrics(occupancy) | {
            "locality": self.measure_precision(matched_occupancy).tolist(),
            "matched": float((matching_errors < _MATCHING_TOLERANCE).float().mean()),
            "agreement": agreement.tolist(),
            "miss": relative_errors.clamp_max(_MAX_RELATIVE_ERROR).tolist(),
            "frechet": compute_frechet_distance(source_features, compute_coarse_features(occupancy, self.quadrature)),
        }
        if len(trajectory) > 1:
            metrics["unevenness"] = self._measure_step_variation(trajectory)
        return metrics, matched_latents

    def evaluate_sequential_edits(self, method: EditMethod, first_edit: Tensor) -> list[Metrics]:
        """Apply `method` repeatedly from the latents `first_edit`, and evaluate each result against the sources."""
        edits = [first_edit]
        while len(edits) < SEQUENTIAL_EDIT_COUNT:
            edits.append(method(self, edits[-1])[-1])
        return [self._compute_paper_metrics(self.decode_occupancy(latents)) for latents in edits]

    def _measure_step_variation(self, trajectory: Tensor) -> float:
        """Return the mean coefficient of variation of the unsigned Δv over equal segments of `trajectory`."""
        stride = len(trajectory) // _TRAJECTORY_SEGMENT_COUNT
        occupancies = torch.stack(
            [self.source_occupancy, *map(self.decode_occupancy, trajectory[stride - 1 :: stride])]
        )
        changes = (
            compute_volume_change(occupancies[:-1], occupancies[1:], self.quadrature.volumes, signed=False) + _EPSILON
        )
        return float((changes.std(0) / changes.mean(0)).mean())

    def _compute_paper_metrics(self, occupancy: Tensor) -> Metrics:
        return {
            f"{variant} {name}": float(measure(occupancy, variant == "signed").mean())
            for variant in ("signed", "unsigned")
            for name, measure in (("pep", self.measure_precision), ("change", self.measure_volume_change))
        }
