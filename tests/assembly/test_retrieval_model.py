"""The equations of ComplementMe and of the dual embedding, and the library that they search."""

import numpy as np
import pytest
import torch
import trimesh
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

from ladis_core.assembly.library.complement_me import (
    GaussianMixture,
    compute_mixture_energy,
    compute_placement,
    decode_placement_box,
)
from ladis_core.assembly.library.component_samples import sample_components, sample_partial_shape
from ladis_core.assembly.library.embedding_index import embed_part_subsets
from ladis_core.assembly.library.fuzzy_sets import compute_complementarity_energy, compute_interchangeability_energy
from ladis_core.assembly.library.generated_parts import generate_library_parts
from ladis_core.assembly.library.part_library import PartLibrary
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.chair.generator import generate_mesh

HELD_OUT_SEEDS = range(2_000_000, 2_000_012)


@pytest.fixture
def library(editor):
    return editor.assembly_models.library


def test_mixture_energy_is_negative_log_density():
    torch.manual_seed(0)
    mixture = GaussianMixture(torch.randn(2, 3).log_softmax(-1), torch.randn(2, 3, 4), 0.3 * torch.randn(2, 3, 4))
    embeddings = torch.randn(5, 4)
    modes = Independent(Normal(mixture.mu, mixture.log_sigma.exp()), 1)
    expected = -MixtureSameFamily(Categorical(logits=mixture.log_phi), modes).log_prob(embeddings[:, None]).T
    assert torch.allclose(compute_mixture_energy(mixture, embeddings), expected, atol=1e-4)


def test_placement_decodes_to_complement_box():
    partial = torch.tensor([[[-2.0, 0, 0], [2, 3, 1]]])
    complement = torch.tensor([[[-1, 2, 1], [1, 2.5, 6]]])
    assert torch.allclose(decode_placement_box(partial, compute_placement(partial, complement)), complement, atol=1e-5)


def test_fuzzy_set_energies_are_zero_for_complements_and_equal_shapes():
    x, y, z = torch.tensor([[[0.6, 0.8], [1, 0]], [[1, 0], [0.6, 0.8]], [[0, 1], [0.6, 0.8]]])
    assert compute_complementarity_energy(x, y) == compute_complementarity_energy(y, x) == 0
    assert compute_complementarity_energy(x, z) == pytest.approx(1)
    assert compute_interchangeability_energy(y, y) == pytest.approx(0, abs=1e-6)
    assert compute_interchangeability_energy(y, z) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(6))
def test_generated_parts_are_watertight_and_decimated(seed):
    parts = generate_library_parts(seed).values()
    chair = generate_mesh(seed)
    assert all(trimesh.Trimesh(part.vertices, part.faces, process=False).is_volume for part in parts)
    assert sum(len(part.faces) for part in parts) < len(chair.faces)
    xy_extents = np.ptp(np.vstack([part.vertices for part in parts])[:, :2], axis=0)
    assert xy_extents == pytest.approx(np.ptp(chair.vertices[:, :2], axis=0), abs=0.015)


def test_fit_to_box_preserves_cross_sections():
    base = generate_library_parts(2)["base"]
    target_bounds = base.bounds * (2, 1, 1)
    fitted = base.fit_to_box(*target_bounds)
    assert fitted.bounds == pytest.approx(target_bounds)
    assert fitted.vertices - fitted.medial_points == pytest.approx(base.vertices - base.medial_points, abs=1e-3)


def test_shipped_embeddings_match_regenerated_parts(library):
    index = library.generated_index
    for row_index in index.find_rows(["back"])[::150]:
        seed = int(index.shape_indices[row_index])
        samples = sample_components(generate_library_parts(seed))
        (row,) = embed_part_subsets(library.model, seed, samples, ["back"], 1)
        assert int((index.dual_embeddings - row["duals"]).flatten(1).norm(dim=1).argmin()) == row_index


def test_networks_predict_missing_and_interchangeable_parts(library):
    """Training supervises neither the part names nor interchangeability."""
    index = library.generated_index
    outcomes = []
    for seed in HELD_OUT_SEEDS:
        parts = generate_library_parts(seed)
        samples = sample_components(parts)
        presence_mask = np.isin(CHAIR.parts, list(parts))
        for part_name in parts:
            part_mask = np.isin(CHAIR.parts, part_name)
            remainder = sample_partial_shape(samples, presence_mask & ~part_mask)
            embedding = library.model.dual(library.model.encode_shape(sample_partial_shape(samples, part_mask)))
            nearest_row = compute_interchangeability_energy(embedding, index.dual_embeddings).argmin()
            outcomes.append(
                [
                    library.predict_next_parts(remainder)[part_name] > 0.4,
                    library.predict_missing_parts(remainder)[part_name] > 0.5,
                    np.array_equal(index.part_mask[nearest_row].cpu().numpy(), part_mask),
                ]
            )
    assert (np.mean(outcomes, axis=0) > 0.85).all()


def test_training_writes_loadable_library(tmp_path):
    from ladis_core.training.suggestions import train_suggestions

    train_suggestions(tmp_path, tmp_path / "checkpoints", torch.device("cpu"), scale=0.001)
    library = PartLibrary(tmp_path, torch.device("cpu"))
    stool = sample_partial_shape(sample_components(generate_library_parts(0)), np.isin(CHAIR.parts, ["base", "seat"]))
    assert sum(library.predict_next_parts(stool).values()) == pytest.approx(1, abs=1e-4)
