"""Augments text with typos, letter case and final punctuation."""

from string import ascii_lowercase

from numpy.random import Generator

_TYPO_PROBABILITY = 0.06
_CASE_CHANGE_PROBABILITY = 0.1
_PUNCTUATION_PROBABILITY = 0.1


def apply_typos(text: str, rng: Generator) -> str:
    """Randomly add a typo to `text`, change its case and append punctuation, each independently."""
    if rng.random() < _TYPO_PROBABILITY:
        text = _insert_typo(text, rng)
    if rng.random() < _CASE_CHANGE_PROBABILITY:
        text = (str.capitalize, str.upper, str.title)[rng.integers(3)](text)
    if rng.random() < _PUNCTUATION_PROBABILITY:
        text += ".!?"[rng.integers(3)]
    return text


def _insert_typo(text: str, rng: Generator) -> str:
    """Apply a deletion, transposition, duplication or substitution at a random index, if two letters start there."""
    index = int(rng.integers(len(text)))
    bigram = text[index : index + 2]
    if len(bigram) < 2 or not bigram.isalpha():
        return text
    replacements = (bigram[0], bigram[::-1], bigram[0] + bigram, bigram[0] + ascii_lowercase[rng.integers(26)])
    return text[:index] + replacements[rng.integers(len(replacements))] + text[index + 2 :]
