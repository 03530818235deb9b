"""The trained text encoder with its tokenizer and labels, which the parsers of all categories share."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ladis_core.errors import LadisError
from ladis_core.joint_space.text_encoder import HIDDEN_SIZE, TextEncoder, dequantize_weights
from ladis_core.language.encoding.label_set import LabelSet
from ladis_core.language.encoding.tokens import Tokenizer, pad_token_ids
from ladis_core.runtime.weight_files import load_weights

_BATCH_SIZE = 64
_MAX_CACHED_TEXT_COUNT = 1024


class IntentModel:
    """Loads the text files of `weights_directory` onto `device`. Spelling correction skips `protected_words`.

    Attributes:
        get_example_feature: Returns the cached (384,) feature of a label's canonical prompt.
        cached_features: The (384,) feature of each recent clause, which several stages and categories ask for.
    """

    def __init__(self, weights_directory: Path, device: torch.device, protected_words: Iterable[str]) -> None:
        self.weights_directory = weights_directory
        self.device = device
        self.label_set = LabelSet.from_directory(weights_directory)
        self.tokenizer = Tokenizer(self.label_set.word_pieces, self.label_set.lexicon, protected_words)
        with torch.device("meta"):  # Random initialization would take longer than loading.
            encoder = TextEncoder(self.label_set.label_count)
        try:
            weights = dequantize_weights(load_weights(weights_directory / "text.safetensors"))
            encoder.load_state_dict(weights, assign=True)
        except (RuntimeError, KeyError) as error:
            raise LadisError(f"The text files in {weights_directory} do not match. Reinstall the engine.") from error
        self.encoder = encoder.prepare_for_inference(device)
        self.get_example_feature = cache(lambda example: self.compute_features([example])[0])
        self.cached_features: dict[str, Tensor] = {}

    def get_features(self, texts: list[str]) -> Tensor:
        """Return the result of `compute_features`, and encode only those `texts` that are not in `cached_features`."""
        if len(self.cached_features) > _MAX_CACHED_TEXT_COUNT:
            self.cached_features.clear()
        new_texts = [text for text in dict.fromkeys(texts) if text not in self.cached_features]
        self.cached_features.update(zip(new_texts, self.compute_features(new_texts), strict=True))
        return torch.stack([self.cached_features[text] for text in texts])

    def compute_features(self, texts: list[str]) -> Tensor:
        """Compute the (len(texts), 384) unit-length sentence features of `texts`."""
        token_ids = [self.tokenizer.encode_text(text) for text in texts]
        order = sorted(range(len(texts)), key=lambda index: len(token_ids[index]))  # minimizes padding
        features = torch.empty(len(texts), HIDDEN_SIZE, device=self.device)
        for start in range(0, len(texts), _BATCH_SIZE):
            batch_indices = order[start : start + _BATCH_SIZE]
            batch = pad_token_ids([token_ids[index] for index in batch_indices], self.device)
            features[batch_indices] = self.encoder(batch)
        return features
