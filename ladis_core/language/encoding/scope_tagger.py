"""A network that tags the words of a prompt that are not part of a supported request, and recognizes follow-ups.

The text encoder pools a clause into its nearest label, so it reads "make the legs bend outward and then inward" as
curved legs, and "my feet stick out" as splayed legs. The tagger scores each token within the whole prompt instead. It
finds that "and then inward" is unexplained, and that "my feet stick out" is a comment.
"""

import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ladis_core.errors import LadisError
from ladis_core.joint_space.text_encoder import HIDDEN_SIZE, PADDING_TOKEN_ID, TokenEncoder, dequantize_weights
from ladis_core.runtime.weight_files import load_weights

SCOPE_FILE_NAME = "scope.safetensors"
TAGGER_LAYER_COUNT = 4
FOLLOW_UP_INTENTS = ("none", "more", "less", "half", "undo", "opposite", "again")


class TaggerLogits(NamedTuple):
    """The output for n prompts of t tokens. The logits of the padding are -inf."""

    unexplained: Tensor  # (n, t - 2) that an inner token asks for something that no edit accounts for
    comment: Tensor  # (n, t - 2) that it belongs to text that asks for nothing
    follow_up: Tensor  # (n, len(FOLLOW_UP_INTENTS))


class ScopeTagger(TokenEncoder):
    """Its file omits `words`, which are the frozen pretrained embeddings that the text encoder also has."""

    def __init__(self) -> None:
        super().__init__(TAGGER_LAYER_COUNT)
        self.head = nn.Linear(HIDDEN_SIZE, 1)
        self.comment_head = nn.Linear(HIDDEN_SIZE, 1)
        self.follow_up_head = nn.Linear(HIDDEN_SIZE, len(FOLLOW_UP_INTENTS))

    def forward(self, token_ids: Tensor) -> TaggerLogits:
        """Tag the (n, t) padded `token_ids`. The follow-up is classified from the start token."""
        states, is_padding = self.encode_tokens(token_ids), token_ids[:, 2:] == PADDING_TOKEN_ID
        unexplained, comment = (
            head(states)[:, 1:-1, 0].masked_fill(is_padding, -math.inf) for head in (self.head, self.comment_head)
        )
        return TaggerLogits(unexplained, comment, self.follow_up_head(states[:, 0]))


def load_scope_tagger(path: Path, word_embeddings: Tensor) -> ScopeTagger:
    """Return the tagger in `path`, on the device of `word_embeddings`. Raises LadisError if the file does not fit."""
    with torch.device("meta"):
        tagger = ScopeTagger()
    try:
        tagger.load_state_dict(dequantize_weights(load_weights(path)) | {"words": word_embeddings}, assign=True)
    except (RuntimeError, KeyError) as error:
        raise LadisError(f"The weights in {path} do not fit this release. Reinstall the engine.") from error
    return tagger.prepare_for_inference(word_embeddings.device)
