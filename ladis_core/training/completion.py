"""Trains the shape model of completion on generated chairs, with newly removed regions in each batch."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, l1_loss, nll_loss, normalize

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.completion.part_boxes import PART_SLOT_MASK, compute_part_boxes, compute_part_probabilities
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.shape_model import (
    PLANE_FEATURE_COUNT,
    PLANE_OFFSETS,
    POSE_POINT_COUNT,
    PartialPoseNetwork,
    ShapeModel,
    fold_samples,
)
from ladis_core.assembly.completion.symmetry_plane import compute_plane_candidates
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.schema import CageType
from ladis_core.dataset.partial_shapes import (
    SLOT_COLUMN,
    generate_cut_mesh,
    generate_scanned_samples,
    sample_partial_cloud,
)
from ladis_core.geometry.directions import CUBE_ROTATIONS
from ladis_core.geometry.pose import CANONICAL_AXES
from ladis_core.perception.segmenter import CONTEXT_SAMPLE_COUNT, Segmenter
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY, load_weights, save_weights
from ladis_core.training.loop import create_optimizer, run_training_loop
from ladis_core.training.run_scale import scale_count
from ladis_core.training.shards import load_or_generate_shards

SHAPE_COUNT = 2500
CUT_MESH_COUNT = 750

POSE_STEP_COUNT = 5500
POSE_BATCH_SIZE = 48
CLASSIFIER_STEP_COUNT = 1500
CLASSIFIER_BATCH_SIZE = 12
PLANE_STEP_COUNT = 2500
PLANE_BATCH_SIZE = 48
PLANE_CANDIDATE_COUNT = 64

_MIN_CORRECT_POSE_COSINE = 0.99
_PLANE_LABEL_WIDTH = 0.05  # of the Gaussian soft label over `PLANE_OFFSETS`
_PLANE_REWARD_WIDTH = 0.004  # relative to the shape's size
_EXACT_PLANE_TOLERANCE = 2e-4
# Identity, right-angle yaw, tilt, cube rotation, and cube rotation with tilt.
_ROTATION_TYPE_PROBABILITIES = (0.5, 0.13, 0.1, 0.22, 0.05)

# Amplitudes of the augmentations.
_ROTATION_NOISE = 0.012  # radians
_PLANE_OFFSET_NOISE = 0.008
_PLANE_FEATURE_NOISE = 0.04
_LOG_STRETCH = 0.08
_RIPPLE_AMPLITUDE = 0.005
_NORMAL_NOISE = 0.35


def train_completion(
    weights_directory: Path, checkpoint_directory: Path, device: torch.device, scale: float = 1.0
) -> None:
    """Train each component of `ShapeModel`, and write completion.safetensors to `weights_directory`."""
    shape_count = scale_count(SHAPE_COUNT, scale, 2)
    scans = load_or_generate_shards(generate_scanned_samples, shape_count, checkpoint_directory / "scanned")
    scans = scans.astype(np.float32)
    torch.manual_seed(0)
    model = ShapeModel().to(device)
    model.relations.fit_boxes(np.array([_compute_true_boxes(scan) for scan in scans]))

    step_count = scale_count(POSE_STEP_COUNT, scale)
    train_partial_pose_network(model.locator, scans, step_count, checkpoint_directory / "locator.pt")
    model.locator.requires_grad_(False).eval()

    # The classifier is initialized from the segmenter of complete shapes.
    segmenter_path = weights_directory / "parts.safetensors"
    if not segmenter_path.exists():
        segmenter_path = DEFAULT_WEIGHTS_DIRECTORY / segmenter_path.name
    model.classifier.load_state_dict(load_weights(segmenter_path))
    step_count = scale_count(CLASSIFIER_STEP_COUNT, scale)
    train_classifier(model.classifier, scans, step_count, checkpoint_directory / "classifier.pt")

    generate_candidates = partial(_generate_plane_candidates, model)
    mesh_count = scale_count(CUT_MESH_COUNT, scale, 2)
    candidates = load_or_generate_shards(generate_candidates, mesh_count, checkpoint_directory / "cuts")
    step_count = scale_count(PLANE_STEP_COUNT, scale)
    train_plane_scorer(model.weigher, candidates, step_count, checkpoint_directory / "weigher.pt")
    save_weights(model.half().state_dict(), weights_directory / "completion.safetensors")


def train_partial_pose_network(
    model: PartialPoseNetwork, scans: FloatArray, step_count: int, checkpoint_path: Path
) -> None:
    """Train `model` to recognize the correct pose of a partial shape, and to locate its symmetry plane and floor.

    Args:
        model: The network, which is trained in place.
        scans: Stacked results of `generate_scanned_samples`.
        step_count: Number of batches.
        checkpoint_path: The checkpoint to resume from and to write.
    """
    device = next(model.parameters()).device
    plane_offsets = torch.tensor(PLANE_OFFSETS, dtype=torch.float32, device=device)
    has_front = np.isin(scans[..., SLOT_COLUMN], CHAIR.find_slots(CageType.UPRIGHT_PANEL)).any(axis=1)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        shape_indices = rng.integers(len(scans), size=POSE_BATCH_SIZE)
        batch = _sample_partial_clouds(scans, shape_indices, POSE_POINT_COUNT, rng, device)
        rotations = _sample_candidate_rotations(POSE_BATCH_SIZE, rng)
        # A shape without an upright panel may face either way.
        front_cosines = np.where(has_front[shape_indices], rotations[:, 1, 1], abs(rotations[:, 1, 1]))
        min_cosines = np.minimum(front_cosines, rotations[:, 2, 2])
        is_correct = torch.from_numpy(min_cosines > _MIN_CORRECT_POSE_COSINE).to(device)
        points, normals = (vectors @ batch.new_tensor(rotations).mT for vectors in batch[..., :6].split(3, dim=-1))
        pose_logits, plane_logits, floor_distances = model(points, normals)

        lower, upper = points[is_correct].amin(1), points[is_correct].amax(1)
        true_offsets = -(lower + upper)[:, :1] / (upper - lower)[:, :1]
        plane_labels = (-(((plane_offsets - true_offsets) / _PLANE_LABEL_WIDTH) ** 2)).softmax(-1)
        return {
            "pose": binary_cross_entropy_with_logits(pose_logits, is_correct.float()),
            "plane": cross_entropy(plane_logits[is_correct], plane_labels) / 2,
            "floor": 4 * l1_loss(floor_distances[is_correct], lower[:, 2] / (upper - lower).amax(1)),
        }

    optimizer = create_optimizer(model, learning_rate=4e-3, weight_decay=0.1)
    run_training_loop(model, optimizer, compute_losses, step_count, checkpoint_path)


def train_classifier(model: Segmenter, scans: FloatArray, step_count: int, checkpoint_path: Path) -> None:
    """Fine-tune the segmenter `model` to predict the shape model's part types on partial clouds of `scans`."""
    device = next(model.parameters()).device
    part_slot_matrix = torch.tensor(PART_SLOT_MASK, dtype=torch.float32, device=device)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        shape_indices = rng.integers(len(scans), size=CLASSIFIER_BATCH_SIZE)
        batch = _sample_partial_clouds(scans, shape_indices, CONTEXT_SAMPLE_COUNT, rng, device)
        batch[..., 0] += _PLANE_OFFSET_NOISE * torch.randn_like(batch[:, :1, 0])  # At inference the plane is estimated.
        with sdpa_kernel(SDPBackend.MATH):  # the fastest kernel for so few patches
            slot_probabilities = model(fold_samples(batch[..., :SLOT_COLUMN])).flatten(0, 1).softmax(-1)
        part_probabilities = slot_probabilities @ part_slot_matrix.T
        part_labels = part_slot_matrix.argmax(0)[batch[..., SLOT_COLUMN].long().flatten()]
        return {"part": nll_loss((part_probabilities + 1e-8).log(), part_labels)}

    optimizer = create_optimizer(model, learning_rate=1.2e-3, weight_decay=0.03)
    run_training_loop(model, optimizer, compute_losses, step_count, checkpoint_path)


def train_plane_scorer(model: nn.Module, candidates: FloatArray, step_count: int, checkpoint_path: Path) -> None:
    """Train `model` to maximize the log of the expected reward of the symmetry plane that it selects.

    Args:
        model: Maps the features of each candidate plane to a logit.
        candidates: (mesh_count, PLANE_CANDIDATE_COUNT, 1 + PLANE_FEATURE_COUNT) each plane's error, then its features.
        step_count: Number of batches.
        checkpoint_path: The checkpoint to resume from and to write.
    """
    candidate_tensor = next(model.parameters()).new_tensor(candidates)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        batch = candidate_tensor[torch.from_numpy(rng.integers(len(candidates), size=PLANE_BATCH_SIZE))]
        errors, features = batch[..., 0], batch[..., 1:]
        probabilities = model(features + _PLANE_FEATURE_NOISE * torch.randn_like(features[:, :1])).softmax(-1)
        # The exact plane has a second reward, because only it lets the two halves share vertices.
        rewards = (-((errors / _PLANE_REWARD_WIDTH) ** 2)).exp() + (errors < _EXACT_PLANE_TOLERANCE)
        return {"plane": -((probabilities * rewards).sum(-1) / 2 + 0.003).log().mean()}

    optimizer = torch.optim.AdamW(model.parameters(), 2e-2, weight_decay=0.03)
    run_training_loop(model, optimizer, compute_losses, step_count, checkpoint_path)


def _generate_plane_candidates(model: ShapeModel, seed: int) -> FloatArray:
    """Return one row of `train_plane_scorer`'s candidates, from cut mesh `seed`."""
    shape = PartialShape.from_geometry(*generate_cut_mesh(seed), CANONICAL_AXES)
    plane_prediction = model.predict_pose(shape.samples, CANONICAL_AXES[None])[1][0]
    offsets, features = compute_plane_candidates(shape, plane_prediction)
    errors = abs(offsets + shape.pose.origin[0] / shape.pose.size)
    rows = np.column_stack([errors, features])
    return np.resize(rows, (PLANE_CANDIDATE_COUNT, 1 + PLANE_FEATURE_COUNT)).astype(np.float32)


def _compute_true_boxes(scan: FloatArray) -> FloatArray:
    slot_probabilities = np.eye(len(CHAIR.slots))[scan[:, SLOT_COLUMN].astype(int)]
    return compute_part_boxes(scan[:, :3], compute_part_probabilities(slot_probabilities, scan).argmax(axis=1))


def _sample_partial_clouds(
    scans: FloatArray, shape_indices: IntArray, point_count: int, rng: np.random.Generator, device: torch.device
) -> Tensor:
    """Remove a region from each selected scan, and perturb it, because real meshes are less regular."""
    clouds = np.stack([sample_partial_cloud(scans[index], point_count, rng) for index in shape_indices])
    points, normals, other_columns = torch.from_numpy(clouds).to(device).split([3, 3, clouds.shape[-1] - 6], dim=-1)
    shape_vectors = points[:, :1]  # the layout of one random vector for each shape
    stretch = (_LOG_STRETCH * torch.randn_like(shape_vectors)).exp()
    phase = (points * 6 * torch.randn_like(shape_vectors)).sum(-1, keepdim=True) + 7 * torch.rand_like(shape_vectors)
    noise_amplitude = _NORMAL_NOISE * torch.rand_like(shape_vectors[..., :1]) ** 2
    normals = normalize(normals / stretch + noise_amplitude * torch.randn_like(normals[:1]), dim=-1)
    points = points * stretch + _RIPPLE_AMPLITUDE * torch.randn_like(shape_vectors) * phase.sin()
    return torch.cat([points, normals, other_columns], dim=-1)


def _sample_candidate_rotations(count: int, rng: np.random.Generator) -> FloatArray:
    """Draw (count, 3, 3) rotations that resemble completion's pose candidates. The first is always a correct pose."""
    yaws = Rotation.from_rotvec(np.outer(rng.integers(1, 4, count) * np.pi / 2, (0, 0, 1))).as_matrix()
    tilt_angles = rng.choice([-1, 1], count) * rng.uniform(0.2, 0.8, count)
    tilt_axes = np.eye(3)[rng.choice(3, count, p=(0.5, 0.15, 0.35))]
    tilts = Rotation.from_rotvec(tilt_axes * tilt_angles[:, None]).as_matrix()
    sides = CUBE_ROTATIONS[rng.integers(len(CUBE_ROTATIONS), size=count)]
    candidates = np.stack([np.broadcast_to(np.eye(3), sides.shape), yaws, tilts, sides, sides @ tilts])
    type_indices = rng.choice(len(candidates), count, p=_ROTATION_TYPE_PROBABILITIES)
    type_indices[0] = 0
    rotations = candidates[type_indices, np.arange(count)]
    return Rotation.from_rotvec(rng.normal(0, _ROTATION_NOISE, (count, 3))).as_matrix() @ rotations
