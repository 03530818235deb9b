"""Runs the scope tagger on a prompt, and gives its results for each word."""

import math
import re
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ladis_core.language.encoding.intent_model import IntentModel
from ladis_core.language.encoding.scope_tagger import FOLLOW_UP_INTENTS, SCOPE_FILE_NAME, ScopeTagger, load_scope_tagger
from ladis_core.language.encoding.tokens import pad_token_ids
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

MIN_FOLLOW_UP_PROBABILITY = 0.7
_CACHED_PROMPT_COUNT = 256  # An edit parses its prompt several times.


class TaggedWord(NamedTuple):
    """A word or a punctuation mark, with its character range in the prompt and the logits of `TaggerLogits`."""

    start: int
    stop: int
    unexplained_logit: float  # the log-sum-exp over its tokens
    comment_logit: float  # of its first token


class TaggedPrompt(NamedTuple):
    """The tagger's output. `follow_up_intent` is an entry of `FOLLOW_UP_INTENTS`, and "none" if it is uncertain."""

    words: list[TaggedWord]
    follow_up_intent: str


class PromptTagger:
    """Loads the scope tagger for the first prompt that needs it.

    It shares only the pretrained word embeddings with `model`, so the shipped tagger serves weights that have none.

    Attributes:
        tag_prompt: Returns the cached `TaggedPrompt` of a normalized prompt.
    """

    def __init__(self, model: IntentModel) -> None:
        self._model = model
        self.tag_prompt = lru_cache(_CACHED_PROMPT_COUNT)(self._tag_prompt)

    def _tag_prompt(self, text: str) -> TaggedPrompt:
        matches = list(re.finditer(r"\w+|\S", text.rstrip(" .!?")))
        token_ids, word_indices = self._model.tokenizer.encode_words([match[0] for match in matches])
        logits = self._network(pad_token_ids([token_ids], self._model.device))
        unexplained_logits, comment_logits = np.full((2, len(matches)), -math.inf)
        np.logaddexp.at(unexplained_logits, np.array(word_indices, int), logits.unexplained[0].tolist())
        comment_logits[word_indices[::-1]] = logits.comment[0].tolist()[::-1]
        probability, intent_index = logits.follow_up[0].softmax(0).max(0)
        words = [
            TaggedWord(*match.span(), unexplained, comment)
            for match, unexplained, comment in zip(matches, unexplained_logits, comment_logits, strict=True)
        ]
        return TaggedPrompt(words, FOLLOW_UP_INTENTS[intent_index if probability >= MIN_FOLLOW_UP_PROBABILITY else 0])

    @cached_property
    def _network(self) -> ScopeTagger:
        path = self._model.weights_directory / SCOPE_FILE_NAME
        return load_scope_tagger(
            path if path.exists() else DEFAULT_WEIGHTS_DIRECTORY / SCOPE_FILE_NAME, self._model.encoder.words.data
        )
