"""Compare the joint space with a classifier and a lookup table, and test it on combinations that it was not trained on.

    python -m benchmarks.joint_space lookup [--work runs]
    python -m benchmarks.joint_space held-out [--work runs]

Both read the training pairs from the checkpoint directory of `ladis train`, and generate them if it has none.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import trimesh
from torch import Tensor

from ladis_core import Editor, LadisError
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.latent_bounds import compute_bounds, compute_polarity
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.dimension import DimensionValues
from ladis_core.categories.parameter_changes import ParameterChanges
from ladis_core.categories.registry import list_category_names, load_generator
from ladis_core.categories.schema import Category
from ladis_core.dataset.pairs import MeasuredOffsets, compute_median_offset, find_change, select_requests
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.evaluation.listener_accuracy import FIRST_SEED
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.joint_space.model import JointSpace
from ladis_core.language.encoding.label_set import SIGNS, IntentLabel
from ladis_core.training.joint import describe_pairs, fit_joint_spaces, load_measured_offsets, load_shape_pairs

TEST_SHAPE_COUNT = 100
METHOD_NAMES = ("joint space", "lookup", "joint space within bounds", "lookup within bounds")
HELD_OUT_FRACTION = 0.1
MESHES_PER_COMBINATION = 3
MAX_SIDE_EFFECT = 2.0  # in noticeable changes, of a dimension that the shipped space leaves alone


def compare_with_lookup(editor: Editor, checkpoint_directory: Path) -> None:
    """Print the relative L1 errors of both methods on new chairs, in the coordinates that each change affects."""
    models, layout = editor.models, get_latent_layout(CHAIR)
    changes = ParameterChanges.from_category(CHAIR)
    change_list = changes.list_changes()
    training = load_measured_offsets(CHAIR, checkpoint_directory, 1.0)
    test = load_shape_pairs(CHAIR, checkpoint_directory, TEST_SHAPE_COUNT, FIRST_SEED).concatenate_shapes(
        load_shape_pairs(
            CHAIR, checkpoint_directory, TEST_SHAPE_COUNT, FIRST_SEED + TEST_SHAPE_COUNT, fixed_targets_only=True
        )
    )
    errors: dict[str, list[Tensor]] = defaultdict(list)
    for label in select_requests(CHAIR, models.prompt_parser.intent_labels):
        change = find_change(change_list, label)
        sources, expected = test.select_pairs(change_list.index(change))
        if change.kind != label.kind or not len(sources):
            continue
        training_sources, training_offsets = training.select_pairs(change_list.index(change))
        mask = training_offsets.any(0) & layout.compute_editable_mask(sources)
        median = compute_median_offset(CHAIR, training_sources, training_offsets)
        lookup = median.nan_to_num() * compute_polarity(CHAIR, sources)
        (clause,) = models.prompt_parser.parse_prompt(label.example)
        text_embedding = models.joint_space.embed_text(clause.feature.expand(len(sources), -1))
        offsets = torch.stack([models.joint_space.predict_offsets(sources, text_embedding), lookup])
        bounded_offsets = (sources + offsets).clamp(*compute_bounds(CHAIR, sources)) - sources
        predictions = torch.cat([offsets, bounded_offsets, 0 * lookup[None]])
        kind = "limit" if label.is_limit else "style with targets" if changes.has_fixed_target(change) else "plain"
        errors[kind].append(((predictions - expected).abs() * mask).sum(-1))
    for kind, columns in errors.items():
        *method_errors, sizes = torch.cat(columns, 1)
        cells = (f"{name} {row.sum() / sizes.sum():.2f}" for name, row in zip(METHOD_NAMES, method_errors, strict=True))
        print(f"{kind}, {len(sizes)} pairs:", ", ".join(cells))


def score_held_out_combinations(editor: Editor, checkpoint_directory: Path) -> None:
    """Train without a tenth of the (member, attribute) combinations, and print how many of their edits are right."""
    bundles = list(map(editor.model_registry.load_bundle, list_category_names()))
    held_out = select_held_out_attributes(bundles)
    measured = {
        models.category: load_remaining_pairs(models.category, checkpoint_directory, held_out) for models in bundles
    }
    datasets = describe_pairs(editor.models.prompt_parser, measured, 1.0)
    spaces = fit_joint_spaces(datasets, checkpoint_directory / "joint-held-out.pt", editor.device, 0.5)
    results = []
    for models, space in zip(bundles, spaces, strict=True):
        for label in select_requests(models.category, models.prompt_parser.intent_labels):
            if label.attribute in held_out and not label.is_limit:
                outcomes = check_edits(editor, models, space, label)
                print(f"{models.category.name}: {label.example}: {sum(outcomes)} of {len(outcomes)}", flush=True)
                results += outcomes
    print(f"{np.mean(results):.1%} of {len(results)} edits, in {len(held_out)} combinations")


def load_remaining_pairs(category: Category, checkpoint_directory: Path, held_out: set[str]) -> MeasuredOffsets:
    """Load the training pairs of `category`, and erase those of the attributes `held_out`."""
    latents, offsets, change_indices = load_measured_offsets(category, checkpoint_directory, 1.0)
    changes = ParameterChanges.from_category(category).list_changes()
    is_erased = np.isin(change_indices, [index for index, change in enumerate(changes) if change.attribute in held_out])
    return MeasuredOffsets(
        latents, offsets * torch.from_numpy(~is_erased)[..., None], np.where(is_erased, -1, change_indices)
    )


def select_held_out_attributes(bundles: list[ModelBundle]) -> set[str]:
    """Draw from the attributes of parts whose member and whose measure both occur in another attribute."""
    names = sorted({
        label.attribute
        for models in bundles
        for label in select_requests(models.category, models.prompt_parser.intent_labels)
        if label.attribute in models.category.dimensions and label.part in models.category.parts
    })  # fmt: skip
    counts = Counter(word for name in names for word in name.rsplit(maxsplit=1))
    candidates = [name for name in names if all(counts[word] > 1 for word in name.rsplit(maxsplit=1))]
    return set(np.random.default_rng(0).choice(candidates, round(HELD_OUT_FRACTION * len(names)), replace=False))


def check_edits(editor: Editor, models: ModelBundle, space: JointSpace, label: IntentLabel) -> list[bool]:
    """Return for a few new meshes whether `space` makes the change of `label`, without a side effect."""
    outcomes: list[bool] = []
    for seed in range(FIRST_SEED, FIRST_SEED + TEST_SHAPE_COUNT):
        mesh = load_generator(models.category)(seed).to_trimesh()
        if not (expected := measure_changes(editor, models, mesh, label.example)):
            continue
        with patch.object(models, "joint_space", space):
            actual = measure_changes(editor, models, mesh, label.example)
        has_side_effect = any(abs(actual[name]) > MAX_SIDE_EFFECT for name in actual if abs(expected.get(name, 1)) < 1)
        outcomes.append(SIGNS[label.kind] * actual.get(label.attribute, 0) > 1 and not has_side_effect)
        if len(outcomes) == MESHES_PER_COMBINATION:
            break
    return outcomes


def measure_changes(editor: Editor, models: ModelBundle, mesh: trimesh.Trimesh, prompt: str) -> dict[str, float]:
    """Return how much an edit changes each dimension, in noticeable changes. A refused edit has no entries."""
    try:
        edit = editor.edit(mesh, prompt, steps=2, up="+Z", front="-Y", category=models.category.name, any_shape=True)
    except LadisError:
        return {}
    scene_object = edit.scene.get_single_object()
    before, definitions = scene_object.context.dimensions, models.category.dimensions
    vertices = scene_object.pose.to_canonical_points(edit.mesh.vertices)
    after = DimensionValues(definitions, DeformedSamples(scene_object.context.encoding, vertices))
    return {name: definitions[name].compute_change(before[name], after[name]) for name in before if name in after}


def main() -> None:
    """Run the study that the command line names."""
    studies = {"lookup": compare_with_lookup, "held-out": score_held_out_combinations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--work", type=Path, default="runs", help="the checkpoint directory")
    arguments = parser.parse_args()
    studies[arguments.study](Editor("cpu"), arguments.work)


if __name__ == "__main__":
    main()
