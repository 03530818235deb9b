"""Loads all-MiniLM-L6-v2 (Apache-2.0), the pretrained sentence encoder that initializes `TextEncoder`."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from ladis_core.joint_space.text_encoder import LAYER_COUNT, MAX_TOKEN_COUNT

PRETRAINED_MODEL_ID = "sentence-transformers/all-MiniLM-L6-v2"

# For each module of a `TextEncoder` layer, the BERT modules whose parameters it concatenates.
_BERT_MODULE_NAMES = {
    "query_key_value": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "merge": ("attention.output.dense",),
    "attention_norm": ("attention.output.LayerNorm",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
    "output_norm": ("output.LayerNorm",),
}


def load_pretrained_word_pieces() -> list[str]:
    """Return the WordPiece vocabulary in token order, downloading it if it is not cached."""
    return Path(hf_hub_download(PRETRAINED_MODEL_ID, "vocab.txt")).read_text(encoding="utf-8").split()


def load_pretrained_weights() -> dict[str, Tensor]:
    """Return the pretrained tensors under the names of `TextEncoder`, downloading them if they are not cached."""
    bert_weights = load_file(hf_hub_download(PRETRAINED_MODEL_ID, "model.safetensors"))
    # Every token belongs to the first segment, so that segment's embedding folds into the positions.
    segment_embedding = bert_weights["embeddings.token_type_embeddings.weight"][0]
    weights = {
        "words": bert_weights["embeddings.word_embeddings.weight"],
        "positions": bert_weights["embeddings.position_embeddings.weight"][:MAX_TOKEN_COUNT] + segment_embedding,
    }
    for parameter in ("weight", "bias"):
        weights[f"norm.{parameter}"] = bert_weights[f"embeddings.LayerNorm.{parameter}"]
        for layer_index in range(LAYER_COUNT):
            for module_name, bert_names in _BERT_MODULE_NAMES.items():
                blocks = [bert_weights[f"encoder.layer.{layer_index}.{name}.{parameter}"] for name in bert_names]
                weights[f"layers.{layer_index}.{module_name}.{parameter}"] = torch.cat(blocks)
    return weights
