import warnings

import numpy as np
import pytest
import torch

from ladis_core import Editor
from ladis_core.categories.chair import CHAIR
from ladis_core.search.gradient_ascent import LatentOptimizer
from ladis_core.search.simplex import build_neighborhood_simplex, build_simplex_projector

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def cuda_editor():
    return Editor("cuda")


@pytest.mark.parametrize(
    "prompt", ["thinner legs", "seat height 60 cm", "wider seat but keep the back", "thicker slats"]
)
def test_cuda_edit_matches_cpu_edit(editor, cuda_editor, chair, prompt):
    expected = editor.edit(chair, prompt)
    actual = cuda_editor.edit(chair, prompt)
    assert actual.steps[-1].latent.is_cuda
    assert np.abs(actual.mesh.vertices - expected.mesh.vertices).max() < 0.003


def test_cuda_edit_is_deterministic(chair):
    first, *others = (Editor("cuda").edit(chair, "wider seat and thinner legs").mesh.vertices for _ in range(3))
    assert all(np.array_equal(first, vertices) for vertices in others)


def test_cuda_decodes_and_scores(editor, cuda_editor, chair):
    expected = editor.edit(chair, "longer legs", result="decoded").mesh
    actual = cuda_editor.edit(chair, "longer legs", result="decoded").mesh
    assert actual.volume == pytest.approx(expected.volume, rel=0.03)
    assert cuda_editor.score(chair, cuda_editor.edit(chair, "longer legs").mesh, "longer legs") > 0.3


def test_synchronization_count_is_independent_of_step_count(cuda_editor, chair):
    models = cuda_editor.models
    source_latent = cuda_editor.encode(chair)
    text_embedding = models.joint_space.embed_text(models.prompt_parser.compute_features(["taller back", "wider seat"]))
    projector = build_simplex_projector(build_neighborhood_simplex(CHAIR, source_latent, models.reference_latents))
    optimizer = LatentOptimizer(models.joint_space, source_latent, text_embedding, projector)

    def count_synchronizations(step_count):
        with warnings.catch_warnings(record=True) as recorded_warnings:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                optimizer.compute_trajectory(np.ones(2), step_count)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return len(recorded_warnings)

    count_synchronizations(10)  # fills the caches
    assert count_synchronizations(50) == count_synchronizations(10)


def test_batched_cuda_search_matches_single_cpu_searches(editor, cuda_editor, chair):
    prompts = ["thinner legs", "wider seat and a taller back"]
    cuda_editor.rehearse(chair, [(prompt, 1.0) for prompt in prompts])
    for prompt in prompts:
        expected = editor.edit(chair, prompt).mesh
        assert np.abs(cuda_editor.edit(chair, prompt).mesh.vertices - expected.vertices).max() < 0.003
