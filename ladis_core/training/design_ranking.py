"""Trains the ranking of the designs. The label of a generated chair is the distance of each design to its own part."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
from ladis_core.assembly.suggestions.assembly_state import AssemblyState
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.designs.catalog import DESIGN_TITLES, DESIGNS_BY_PART, build_designs, measure_site
from ladis_core.assembly.suggestions.designs.ranking import (
    FEATURE_COUNT,
    RANKING_FILE_NAME,
    DesignRanking,
    compute_part_distance,
    extract_site_features,
)
from ladis_core.assembly.suggestions.seat_frame import SeatFrame
from ladis_core.autoencoder.encoder import Encoding, fit_latent
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.chair.generator import generate_mesh
from ladis_core.geometry.pose import CANONICAL_AXES, Pose
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception.label_postprocessing import MIN_PART_SAMPLE_COUNT
from ladis_core.runtime.weight_files import save_weights
from ladis_core.training.loop import create_optimizer, run_training_loop
from ladis_core.training.run_scale import scale_count
from ladis_core.training.shards import load_or_generate_shards

SHAPE_COUNT = 750
STEP_COUNT = 500
_SAMPLE_COUNT = 2048
_BATCH_SIZE = 256
_LABEL_TEMPERATURE = 0.006  # a distance, relative to the chair's longest side
_FEATURE_NOISE = 0.15  # stands for the errors of the segmenter, and the differences of real chairs
_MASKED_LOGIT = -1e4


def train_design_ranking(
    weights_directory: Path, checkpoint_directory: Path, device: torch.device, scale: float = 1.0
) -> None:
    """Minimize the cross-entropy to a softmin of the distances, and write the weights to `weights_directory`."""
    shape_count = scale_count(SHAPE_COUNT, scale, 2)
    rows = load_or_generate_shards(generate_ranking_examples, shape_count, checkpoint_directory / "designs")
    rows = rows.reshape(-1, rows.shape[-1])
    rows = rows[np.isfinite(rows[:, FEATURE_COUNT:]).any(axis=1)]
    features, distances = torch.tensor(rows, device=device).split([FEATURE_COUNT, len(DESIGN_TITLES)], dim=1)
    labels = (-distances / _LABEL_TEMPERATURE).softmax(dim=1)
    torch.manual_seed(0)
    model = DesignRanking().to(device)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        indices = torch.tensor(rng.integers(len(rows), size=_BATCH_SIZE), device=device)
        logits = model(features[indices] + _FEATURE_NOISE * torch.randn_like(features[indices]))
        logits = logits.masked_fill(distances[indices].isinf(), _MASKED_LOGIT)
        return {"ranking": torch.nn.functional.cross_entropy(logits, labels[indices])}

    optimizer = create_optimizer(model, learning_rate=5e-3, weight_decay=0.1)
    step_count = scale_count(STEP_COUNT, scale)
    run_training_loop(model, optimizer, compute_losses, step_count, checkpoint_directory / "design_ranking.pt")
    save_weights(model.state_dict(), weights_directory / RANKING_FILE_NAME)


def generate_ranking_examples(seed: int) -> FloatArray:
    """Return `measure_design_distances` of the generated chair `seed`."""
    chair = generate_mesh(seed)
    pose = Pose.from_vertices(chair.vertices, CANONICAL_AXES)
    vertices = pose.to_canonical_points(chair.vertices)
    samples = sample_surface(vertices, chair.faces, _SAMPLE_COUNT)
    slot_indices = chair.slots[samples.face_indices]
    latent, origin = fit_latent(CHAIR, samples, slot_indices, torch.device("cpu"))
    samples = replace(samples, points=samples.points - origin)
    vertex_indices, confidence = np.arange(len(vertices)), np.ones(len(slot_indices))
    encoding = Encoding(
        CHAIR, latent, pose, vertices - origin, chair.faces, vertex_indices, samples, slot_indices, confidence
    )
    return measure_design_distances(encoding, chair.slots)


def measure_design_distances(encoding: Encoding, face_slots: IntArray) -> FloatArray:
    """Remove each part of the chair `encoding`, whose faces have the (m,) `face_slots`, and build the designs for it.

    Returns:
        A row for each part: the features of its site, and then each design's distance to it, or inf.
    """
    samples, slot_indices = encoding.samples, encoding.slot_indices
    rows = np.full((len(DESIGNS_BY_PART), FEATURE_COUNT + len(DESIGN_TITLES)), np.inf, np.float32)
    for row, part_name in zip(rows, DESIGNS_BY_PART, strict=True):
        part_mask = CHAIR.compute_slot_mask(slot_indices, f"all {part_name}")
        if min(part_mask.sum(), (~part_mask).sum()) < MIN_PART_SAMPLE_COUNT:
            continue
        is_kept = ~CHAIR.compute_slot_mask(face_slots, f"all {part_name}")
        kept_indices = np.flatnonzero(~part_mask)
        kept_samples = samples[kept_indices]
        kept_samples = replace(kept_samples, face_indices=(is_kept.cumsum() - 1)[kept_samples.face_indices])
        remainder = replace(
            encoding, faces=encoding.faces[is_kept], samples=kept_samples, slot_indices=slot_indices[kept_indices]
        )
        landmarks = ChairLandmarks(remainder)
        seat_frame = SeatFrame.from_samples(samples.points, slot_indices, "seat")
        region = AttachmentRegion(part_name, AssemblyState.from_encoding(landmarks.encoding), seat_frame)
        site = measure_site(region, landmarks)
        row[:FEATURE_COUNT] = extract_site_features(site)
        for part in build_designs(site):
            distance = compute_part_distance(part, samples.points[part_mask], slot_indices[part_mask])
            row[FEATURE_COUNT + DESIGN_TITLES.index(part.title)] = distance
    return rows


def evaluate_design_ranking(model: DesignRanking, examples: Iterable[FloatArray]) -> tuple[IntArray, IntArray]:
    """Rank the designs in each row of `examples` that has at least two. They are from `measure_design_distances`.

    Returns:
        The (k,) zero-based rank that `model` gives to the design nearest to each removed part, and the (k,) number of
        designs.
    """
    rows = np.concatenate(list(examples))
    features, distances = np.split(rows[np.isfinite(rows[:, FEATURE_COUNT:]).sum(axis=1) > 1], [FEATURE_COUNT], axis=1)
    logits = model(next(model.parameters()).new_tensor(features)).detach().cpu().numpy()
    logits = np.where(np.isfinite(distances), logits, -np.inf)
    nearest_logits = np.take_along_axis(logits, distances.argmin(axis=1)[:, None], axis=1)
    return (logits > nearest_logits).sum(axis=1), np.isfinite(distances).sum(axis=1)
