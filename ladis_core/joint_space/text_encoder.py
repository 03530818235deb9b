"""A BERT sentence encoder with mean pooling, an intent classifier and an amount regressor.

The names of parameters and submodules are keys in the weight files.
"""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

# The architecture of all-MiniLM-L6-v2, from which training starts.
HIDDEN_SIZE = 384
LAYER_COUNT = 6
HEAD_COUNT = 12
VOCABULARY_SIZE = 30522
MAX_TOKEN_COUNT = 128
PADDING_TOKEN_ID = 0
LOGIT_SCALE = 20.0  # the inverse temperature of the cosine classifier


class TransformerLayer(nn.Module):
    """A post-norm BERT layer that operates on unpadded tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(HIDDEN_SIZE, 3 * HIDDEN_SIZE)
        self.merge = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.attention_norm = nn.LayerNorm(HIDDEN_SIZE, eps=1e-12)
        self.widen = nn.Linear(HIDDEN_SIZE, 4 * HIDDEN_SIZE)
        self.narrow = nn.Linear(4 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.output_norm = nn.LayerNorm(HIDDEN_SIZE, eps=1e-12)

    def forward(self, hidden: Tensor, token_mask: Tensor) -> Tensor:
        """Transform the (k, HIDDEN_SIZE) `hidden` states of the k tokens that the (n, t) `token_mask` selects."""
        projected = _pad_tokens(self.query_key_value(hidden), token_mask)
        query, key, value = projected.unflatten(-1, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, token_mask[:, None, None])
        hidden = self.attention_norm(hidden + self.merge(attended.transpose(1, 2).flatten(2)[token_mask]))
        return self.output_norm(hidden + self.narrow(functional.gelu(self.widen(hidden))))


class TokenEncoder(nn.Module):
    """The embeddings and the first `layer_count` layers of BERT. The embeddings are uninitialized until loaded."""

    def __init__(self, layer_count: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.empty(VOCABULARY_SIZE, HIDDEN_SIZE), requires_grad=False)
        self.positions = nn.Parameter(torch.empty(MAX_TOKEN_COUNT, HIDDEN_SIZE))
        self.norm = nn.LayerNorm(HIDDEN_SIZE, eps=1e-12)
        self.dropout = nn.Dropout(0.1)  # perturbs the word embeddings, so that training generalizes to synonyms
        self.layers = nn.ModuleList(TransformerLayer() for _ in range(layer_count))

    def encode_tokens(self, token_ids: Tensor) -> Tensor:
        """Map (n, t) padded `token_ids` to (n, t, HIDDEN_SIZE) hidden states, which are zero for the padding."""
        token_mask = token_ids != PADDING_TOKEN_ID
        hidden = self.norm(functional.embedding(token_ids, self.words) + self.positions[: token_ids.shape[1]])
        hidden = self.dropout(hidden[token_mask])  # Only attention needs the padding, which is about half of a batch.
        for layer in self.layers:
            hidden = layer(hidden, token_mask)
        return _pad_tokens(hidden, token_mask)

    def prepare_for_inference(self, device: torch.device) -> Self:
        """Freeze the network, move it to `device` and store its matrices in column-major order."""
        self.requires_grad_(False).eval().to(device)
        # For the few tokens of a prompt, a CPU multiplies by a column-major matrix up to twice as fast.
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.weight.data = layer.weight.T.contiguous().T
        return self


class TextEncoder(TokenEncoder):
    """The encoder for `label_count` intent labels. Its prototypes are uninitialized until loaded."""

    def __init__(self, label_count: int) -> None:
        super().__init__(LAYER_COUNT)
        self.prototypes = nn.Parameter(torch.empty(label_count, HIDDEN_SIZE), requires_grad=False)
        self.log_amount = nn.Linear(HIDDEN_SIZE, 1)

    def forward(self, token_ids: Tensor) -> Tensor:
        """Map (n, t) padded `token_ids` to (n, HIDDEN_SIZE) unit-length features."""
        return functional.normalize(self.encode_tokens(token_ids).sum(1), dim=-1)

    def predict_intents(self, features: Tensor, rows: slice) -> tuple[Tensor, Tensor]:
        """Map (n, HIDDEN_SIZE) `features` to (n, k) probabilities of the k labels in `rows`, and (n,) amounts."""
        logits = LOGIT_SCALE * features @ self.prototypes[rows].T
        return logits.softmax(-1), self.log_amount(features)[:, 0].exp()


def _pad_tokens(tokens: Tensor, token_mask: Tensor) -> Tensor:
    """Scatter (k, c) `tokens` into an (n, t, c) tensor that is zero where `token_mask` is False."""
    if len(tokens) == token_mask.numel():  # A single sentence has no padding.
        return tokens.unflatten(0, token_mask.shape)
    return tokens.new_zeros(*token_mask.shape, tokens.shape[-1]).index_put_((token_mask,), tokens)


def quantize_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Quantize each matrix of `weights` to int8, with its per-row scales under the key "<name>.scale"."""
    quantized_weights = dict(weights)
    for name, matrix in weights.items():
        if matrix.ndim == 2:
            scale = matrix.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
            quantized_weights[name] = (matrix / scale).round().to(torch.int8)
            quantized_weights[f"{name}.scale"] = scale
    return quantized_weights


def dequantize_weights(quantized_weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Invert `quantize_weights`, up to rounding."""
    return {
        name: tensor * quantized_weights[f"{name}.scale"] if tensor.dtype == torch.int8 else tensor
        for name, tensor in quantized_weights.items()
        if not name.endswith(".scale")
    }
