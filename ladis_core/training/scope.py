"""Fine-tunes the scope tagger, starting from the first layers of the text encoder.

With the logit z_i that token i is unexplained, the loss of a prompt is

    softplus(logsumexp of z_i outside the brackets) + softplus(-logsumexp of z_i inside them)

so that no token of a supported request is tagged, and at least one of an unsupported phrase is. A small term for each
token inside the brackets makes the tagger mark the whole phrase. The cross-entropies of each token's comment logit
and of the follow-up intent are added.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus
from torch.nn.utils.rnn import pad_sequence

from ladis_core.dataset.scope_prompts import generate_scope_prompt, split_marked_words
from ladis_core.joint_space.text_encoder import dequantize_weights, quantize_weights
from ladis_core.language.encoding.label_set import LabelSet
from ladis_core.language.encoding.scope_tagger import FOLLOW_UP_INTENTS, SCOPE_FILE_NAME, ScopeTagger
from ladis_core.language.encoding.tokens import Tokenizer, pad_token_ids
from ladis_core.runtime.weight_files import load_weights, save_weights
from ladis_core.training.loop import create_optimizer, run_training_loop
from ladis_core.training.run_scale import scale_count

STEP_COUNT = 3600
CANDIDATE_COUNT = 60  # Most prompts soon have no loss, so only the `BATCH_SIZE` hardest are backpropagated.
BATCH_SIZE = 20
LEARNING_RATE = 1.5e-4
WEIGHT_DECAY = 0.01
_PHRASE_LOSS_WEIGHT = 0.1
_COMMENT_LOSS_WEIGHT = 0.15  # for each token
_MASKED_LOGIT = -1e4  # finite, so that an empty set of tokens has a gradient of 0


class _Example(NamedTuple):
    token_ids: list[int]
    markers: Tensor  # (len(token_ids) - 2, 3) the flags of `MarkedWord` for each inner token
    intent_index: int


def train_scope_tagger(
    weights_directory: Path, checkpoint_directory: Path, device: torch.device, scale: float = 1.0
) -> None:
    """Write scope.safetensors to `weights_directory`, which must have the text files."""
    torch.manual_seed(0)
    label_set = LabelSet.from_directory(weights_directory)
    tokenizer = Tokenizer(label_set.word_pieces, label_set.lexicon)
    tagger = ScopeTagger()
    tagger.load_state_dict(dequantize_weights(load_weights(weights_directory / "text.safetensors")), strict=False)
    tagger.to(device)

    def compute_losses(rng: np.random.Generator) -> dict[str, Tensor]:
        examples = [_encode_prompt(*generate_scope_prompt(rng), tokenizer) for _ in range(CANDIDATE_COUNT)]
        examples.sort(key=lambda example: len(example.token_ids))  # minimizes padding
        batches = [examples[start : start + BATCH_SIZE] for start in range(0, CANDIDATE_COUNT, BATCH_SIZE)]
        with torch.no_grad():
            losses = torch.cat([_compute_prompt_losses(tagger.eval(), batch) for batch in batches])
        hardest_examples = [examples[index] for index in losses.topk(BATCH_SIZE).indices.tolist()]
        return {"tags": _compute_prompt_losses(tagger.train(), hardest_examples).mean()}

    optimizer = create_optimizer(tagger, LEARNING_RATE, WEIGHT_DECAY)
    step_count = scale_count(STEP_COUNT, scale)
    run_training_loop(tagger, optimizer, compute_losses, step_count, checkpoint_directory / "scope.pt")
    weights = {name: tensor for name, tensor in tagger.state_dict().items() if name != "words"}
    save_weights(quantize_weights(weights), weights_directory / SCOPE_FILE_NAME)


@sdpa_kernel(SDPBackend.MATH)  # The fused kernels are slower on sentences this short.
def _compute_prompt_losses(tagger: ScopeTagger, examples: Sequence[_Example]) -> Tensor:
    """Return the (len(examples),) losses of the module's docstring."""
    device = tagger.words.device
    output = tagger(pad_token_ids([example.token_ids for example in examples], device))
    logits, comment_logits = output.unexplained.clamp_min(_MASKED_LOGIT), output.comment.clamp_min(_MASKED_LOGIT)
    markers = pad_sequence([example.markers for example in examples], batch_first=True).to(device)
    is_marked, is_comment, may_be_comment = markers.unbind(2)
    outside_losses = softplus(logits.masked_fill(is_marked, _MASKED_LOGIT).logsumexp(1))
    inside_losses = softplus(-logits.masked_fill(~is_marked, _MASKED_LOGIT).logsumexp(1)) * is_marked.any(1)
    phrase_losses = (softplus(-logits) * is_marked).sum(1) / is_marked.sum(1).clamp_min(1)
    comment_losses = binary_cross_entropy_with_logits(comment_logits, is_comment.float(), reduction="none")
    intent_indices = torch.tensor([example.intent_index for example in examples], device=device)
    return (
        outside_losses
        + inside_losses
        + _PHRASE_LOSS_WEIGHT * phrase_losses
        + _COMMENT_LOSS_WEIGHT * (comment_losses * ~may_be_comment).sum(1)
        + cross_entropy(output.follow_up, intent_indices, reduction="none")
    )


def _encode_prompt(prompt: str, intent: str, tokenizer: Tokenizer) -> _Example:
    words = split_marked_words(tokenizer.normalize_text(prompt).strip(" .!?"))
    token_ids, word_indices = tokenizer.encode_words([word.text for word in words])
    markers = torch.tensor([words[index][1:] for index in word_indices])
    return _Example(token_ids, markers, FOLLOW_UP_INTENTS.index(intent))
