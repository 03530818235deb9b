"""WordPiece tokenization. Spelling is corrected first, because one wrong letter yields unrelated word pieces."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_lowercase

import tokenizers
import torch
from tokenizers import models, normalizers, pre_tokenizers
from torch import Tensor

from ladis_core.joint_space.text_encoder import MAX_TOKEN_COUNT, PADDING_TOKEN_ID

WORD_PATTERN = re.compile(r"\b[a-z]{3,}\b(?!')")
_MIN_SPLIT_WORD_LENGTH = 4  # of each word, where a missing space is inserted
_STEM_PREFIX_LENGTH = 4
_PUNCTUATION_TABLE = str.maketrans(
    "\u2018\u2019\u2032\u201c\u201d\u2033\u2212\u2010\u2011\u00d7\u00ba\u02da_", "'''\"\"\"---x°° "
)
# NFKC would join the numerator of "17½", or of the same fraction in superscript, to the integer: "171/2".
_FRACTION_START = re.compile(r"(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e]|[\u00b9\u00b2\u00b3\u2070-\u2079]+[/\u2044])")


class Tokenizer:
    """A BERT tokenizer with spelling correction.

    Args:
        word_pieces: The WordPiece vocabulary, in token id order.
        lexicon: The candidate corrections, most frequent first.
        protected_words: Correctly spelled words that training did not use: "stile" must not become "style".
    """

    def __init__(self, word_pieces: Sequence[str], lexicon: Sequence[str], protected_words: Iterable[str] = ()) -> None:
        token_ids = {piece: token_id for token_id, piece in enumerate(word_pieces)}
        tokenizer = tokenizers.Tokenizer(models.WordPiece(token_ids))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._tokenizer = tokenizer.compile()
        self._start_token_id = token_ids["[CLS]"]
        self._end_token_id = token_ids["[SEP]"]
        self._frequency_ranks = {word: rank for rank, word in enumerate(lexicon)}
        self._known_words = {*word_pieces, *lexicon, *protected_words}

    def normalize_text(self, text: str) -> str:
        """Return `text` in lower case with ASCII punctuation, correcting unknown words at edit distance 1."""
        text = _FRACTION_START.sub(" ", text.translate(_PUNCTUATION_TABLE))
        text = unicodedata.normalize("NFKC", text).encode(errors="ignore").decode()
        return WORD_PATTERN.sub(lambda match: self._correct_spelling(match[0]), text.lower())

    def encode_text(self, text: str) -> list[int]:
        """Return at most `MAX_TOKEN_COUNT` token ids for `text`, including the start and end tokens."""
        token_ids = self._tokenizer.encode(self.normalize_text(text).strip(" .!?")).ids
        return [self._start_token_id, *token_ids[: MAX_TOKEN_COUNT - 2], self._end_token_id]

    def encode_words(self, words: Sequence[str]) -> tuple[list[int], list[int]]:
        """Do as `encode_text` does for normalized `words`, and also return the word index of each inner token."""
        pairs = [(token_id, index) for index, word in enumerate(words) for token_id in self._tokenizer.encode(word).ids]
        pairs = pairs[: MAX_TOKEN_COUNT - 2]
        return [self._start_token_id, *(pair[0] for pair in pairs), self._end_token_id], [pair[1] for pair in pairs]

    def _correct_spelling(self, word: str) -> str:
        if word in self._known_words:
            return word
        candidates = [candidate for candidate in _iterate_single_edits(word) if candidate in self._frequency_ranks]
        if word.endswith("er") and self._is_inflection(f"{word[:-1]}d"):  # "Topper" is no typo for "topped".
            candidates = [candidate for candidate in candidates if re.fullmatch(rf"{word[0]}\w*er", candidate)]
        if not candidates:
            return self._insert_missing_space(word)
        prefix = word[:_STEM_PREFIX_LENGTH]
        if self._is_inflection(word) and not any(candidate.startswith(prefix) for candidate in candidates):
            return word
        return min(candidates, key=self._frequency_ranks.__getitem__)

    def _insert_missing_space(self, word: str) -> str:
        """Split `word` into two words of the lexicon if possible: "thinnerlegs"."""
        if word.endswith("able"):  # a suffix in "extendable"
            return word
        for index in range(_MIN_SPLIT_WORD_LENGTH, len(word) - _MIN_SPLIT_WORD_LENGTH + 1):
            if word[:index] in self._frequency_ranks and word[index:] in self._frequency_ranks:
                return f"{word[:index]} {word[index:]}"
        return word

    def _is_inflection(self, word: str) -> bool:
        """Return whether `word` inflects a known word, as "lipping" does, and so is not a typo for "tipping"."""
        stem = re.sub(r"(?<=\w{3})(?:ing|ed|s)$", "", word)
        return stem != word and not self._known_words.isdisjoint({stem, f"{stem}e", re.sub(r"(\w)\1$", r"\1", stem)})


def pad_token_ids(sentences: Sequence[list[int]], device: torch.device) -> Tensor:
    """Stack the token ids of n `sentences` into an (n, max_length) tensor on `device`."""
    max_length = max(map(len, sentences))
    return torch.tensor([ids + [PADDING_TOKEN_ID] * (max_length - len(ids)) for ids in sentences], device=device)


def _iterate_single_edits(word: str) -> Iterator[str]:
    """Yield each deletion, transposition, insertion and substitution of one letter of `word`."""
    for index in range(len(word) + 1):
        prefix, suffix = word[:index], word[index:]
        yield prefix + suffix[1:]
        yield prefix + suffix[1::-1] + suffix[2:]
        for letter in ascii_lowercase:
            yield prefix + letter + suffix
            yield prefix + letter + suffix[1:]
