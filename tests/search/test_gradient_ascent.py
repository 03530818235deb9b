import numpy as np
import pytest
import torch

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.chair import CHAIR
from ladis_core.search.gradient_ascent import LatentOptimizer
from ladis_core.search.odessa import compute_output_change
from ladis_core.search.simplex import build_neighborhood_simplex, build_simplex_projector

LAYOUT = get_latent_layout(CHAIR)


def embed_prompts(editor, *prompts):
    return editor.models.joint_space.embed_text(editor.models.prompt_parser.compute_features(list(prompts)))


def run_search(editor, source, projector):
    optimizer = LatentOptimizer(editor.models.joint_space, source, embed_prompts(editor, "taller back"), projector)
    return optimizer.compute_trajectory(np.array([2.0]), 10).latents


def measure_distance_to_span(simplex, offset):
    basis = simplex.T.double()
    weights = torch.linalg.lstsq(basis, offset[:, None].double(), rcond=1e-4, driver="gelsd").solution
    return float(((basis @ weights)[:, 0] - offset).abs().max())


def test_search_changes_one_part_in_equal_steps(editor, chair):
    source = editor.encode(chair)
    simplex = build_neighborhood_simplex(CHAIR, source, editor.models.reference_latents)
    latents = run_search(editor, source, build_simplex_projector(simplex))
    offset = latents[-1] - source
    assert not offset[torch.tensor(LAYOUT.part_indices) != CHAIR.parts.index("back")].any()
    assert measure_distance_to_span(simplex, offset) < 1e-3
    changes = compute_output_change(CHAIR, (latents[1:] + latents[:-1]) / 2, latents.diff(dim=0))
    assert changes.max() < 1.1 * changes.min()


def test_search_stays_in_rank_deficient_simplex(editor, chair):
    # In these neighbors the back's height varies only together with its width, so the search must change both.
    source = editor.encode(chair)
    offsets = LAYOUT.build_vector({"back.height": 1, "back.width": 0.5}) * torch.tensor([[-0.2], [0.1], [0.3]])
    simplex = build_neighborhood_simplex(CHAIR, source, source + offsets)
    assert torch.linalg.matrix_rank(simplex) == 1
    offset = run_search(editor, source, build_simplex_projector(simplex))[-1] - source
    assert offset[LAYOUT.names.index("back.height")] > 0.1
    assert measure_distance_to_span(simplex, offset) < 1e-3
    unconstrained_offset = run_search(editor, source, LAYOUT.compute_editable_mask(source).float().diag())[-1] - source
    assert measure_distance_to_span(simplex, unconstrained_offset) > 0.05


@pytest.mark.parametrize("taper", [0.05, 0.15])
def test_thickness_stops_growing_when_taper_reaches_its_bound(editor, chair, taper):
    source = editor.encode(chair)
    taper_index, width_index = (LAYOUT.names.index(f"base.front_leg.{field}") for field in ("taper", "half_u"))
    source[taper_index] = taper
    projector = LAYOUT.compute_editable_mask(source).float().diag()
    optimizer = LatentOptimizer(editor.models.joint_space, source, embed_prompts(editor, "untapered legs"), projector)
    result = optimizer.compute_trajectory(np.array([1.0]), 4).latents[-1]
    assert result[taper_index] == pytest.approx(0, abs=0.01)
    assert (result - source)[width_index] == pytest.approx(np.log1p(taper), abs=0.05)


def test_batched_search_is_cached_and_matches_single_searches(editor, chair, monkeypatch):
    chair = chair.copy().apply_scale(1.01)
    requests = [("thinner legs", 0.7), ("longer legs and a taller back", 1.0), ("wider seat but keep the back", 1.0)]
    expected_edits = [editor.edit(chair, *request, steps=6) for request in requests]
    editor.rehearse(chair, [("a nice day", 1.0), ("seat 5 cm higher", 1.0), *requests], steps=6)
    monkeypatch.delattr(LatentOptimizer, "compute_trajectory")
    for request, expected in zip(requests, expected_edits, strict=True):
        edit = editor.edit(chair, *request, steps=6)
        np.testing.assert_allclose(edit.mesh.vertices, expected.mesh.vertices, atol=1e-4)
        assert edit.steps[2].score == pytest.approx(expected.steps[2].score, abs=1e-3)
