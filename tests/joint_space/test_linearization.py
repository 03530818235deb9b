import pytest
import torch

from ladis_core.categories.chair import CHAIR
from ladis_core.joint_space.model import EMBEDDING_SIZE, SENTENCE_FEATURE_SIZE, JointSpace


@pytest.mark.parametrize("has_dense_experts", [False, True])
def test_linearization_matches_autograd(editor, has_dense_experts):
    torch.manual_seed(0)
    space = JointSpace(CHAIR, has_dense_experts=True) if has_dense_experts else editor.models.joint_space
    text_embedding = space.embed_text(torch.randn(5, SENTENCE_FEATURE_SIZE))
    latents = editor.models.reference_latents[:5]
    latents = (latents + 0.1 * torch.randn_like(latents)).requires_grad_()  # Some curvatures change their sign.
    output_gradient = torch.randn(5, EMBEDDING_SIZE)
    expected_embeddings = space.embed_shape(latents, text_embedding)
    (expected_gradient,) = torch.autograd.grad(expected_embeddings, latents, output_gradient)

    embeddings, backpropagate_gradient = space.linearize_shape(latents.detach(), text_embedding)
    torch.testing.assert_close(embeddings, expected_embeddings)
    torch.testing.assert_close(backpropagate_gradient(output_gradient), expected_gradient)
