"""Generates whole prompts for the scope tagger, with markers around some of their words.

[...]   words that no edit accounts for
{...}   a comment, which asks for nothing
*...*   words that may or may not be a comment
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from numpy.random import Generator

from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.dataset.held_out_prompts import REQUEST_SETS, SUPPORTED_SET, UNSUPPORTED_SETS, load_prompt_rows
from ladis_core.dataset.intent_labels import generate_label_utterance, list_intent_labels
from ladis_core.dataset.pattern_grammar import expand_pattern
from ladis_core.dataset.typo_augmentation import apply_typos
from ladis_core.language.encoding.scope_tagger import FOLLOW_UP_INTENTS

_PATTERN_DIRECTORY = Path(__file__).parent / "data" / "scope"
# The share of each source of requests: a pattern's name, "written" for the development splits of the prompt sets, or
# "vocabulary" for the text encoder's utterances.
_SUPPORTED_SHARES = {
    "written": 0.14,
    "vocabulary": 0.33,
    "plain": 0.06,
    "member_requests": 0.07,
    "selection": 0.02,
    "relations": 0.04,
    "clearances": 0.03,
    "sizes": 0.07,
    "remarks": 0.02,
    "explained": 0.07,
    "remedied": 0.09,
    "qualified": 0.06,
}
_UNSUPPORTED_SHARES = {"written": 0.24, "sentences": 0.09, "modified": 0.39, "reshaped": 0.24, "misdirected": 0.04}
_UNSUPPORTED_PROBABILITY = 0.3
_FOLLOW_UP_PROBABILITY = 0.14
_BARE_COMMENT_PROBABILITY = 0.03
_EXTRA_REQUEST_COUNTS = (0,) * 35 + (1, 1, 1, 1, 2, 3)
# The probability of each pattern that surrounds a request, and of those that may also surround a follow-up.
_REQUEST_FRAMES = {"{}<closing>": 0.06, "<opening> {}": 0.04}
_COMMENT_FRAMES = {"{}<postscript>": 0.18, "<preamble> {}": 0.2}
_MAX_FRAMED_WORD_COUNT = 12  # A longer request has its own comments.
_DEFAULT_CATEGORY_PROBABILITY = 0.5  # The chair has most of the labels.
# Where a request that has no markers may have a comment: anywhere if it has several clauses, or else at its end.
_SEVERAL_CLAUSES = r"^(?:.*[,.;:!?] .*|.* (?:-|so|says?|thinks?) .*)$"
_POSSIBLE_COMMENT = re.compile(rf"{_SEVERAL_CLAUSES}|(?<= )(?:because|since|for|to|as|in) .*", re.IGNORECASE)


class MarkedWord(NamedTuple):
    """A word, and whether each kind of marker encloses it."""

    text: str
    is_unexplained: bool
    is_comment: bool
    may_be_comment: bool


def generate_scope_prompt(rng: Generator) -> tuple[str, str]:
    """Return a marked prompt, of which at most one request is unsupported, and its entry of `FOLLOW_UP_INTENTS`."""
    patterns, intent, draw = _load_patterns(), "none", rng.random()
    if draw < _FOLLOW_UP_PROBABILITY:
        intent = str(rng.choice(FOLLOW_UP_INTENTS))
        text = f"*{expand_pattern(f'<follow_up_{intent}>', patterns, rng)}*"
    elif draw < _FOLLOW_UP_PROBABILITY + _BARE_COMMENT_PROBABILITY:
        text = expand_pattern("{(<statement>|<statement>|<sign_off>)}", patterns, rng)
    else:
        requests = [_generate_request(rng.random() >= _UNSUPPORTED_PROBABILITY, rng)]
        requests += [_generate_request(True, rng) for _ in range(rng.choice(_EXTRA_REQUEST_COUNTS))]
        text, *other_texts = rng.permutation(requests)
        for other_text in other_texts:
            text += expand_pattern("<joint>", patterns, rng) + other_text
        text = _add_frames(text, _REQUEST_FRAMES, rng)
    return apply_typos(" ".join(_add_frames(text, _COMMENT_FRAMES, rng).split()), rng), intent


def split_marked_words(prompt: str) -> list[MarkedWord]:
    """Return the words of `prompt` without its markers."""
    words, is_inside = [], [False] * 3
    for field in re.findall(r"[][{}*]|[^][{}*\s]+", prompt):
        if field in "[]{}**":
            index = "[]{}**".index(field) // 2
            is_inside[index] = not is_inside[index]
        else:
            words.append(MarkedWord(field, *is_inside))
    return words


def _add_frames(text: str, frames: dict[str, float], rng: Generator) -> str:
    for frame, probability in frames.items():
        if len(text.split()) <= _MAX_FRAMED_WORD_COUNT and rng.random() < probability:
            prefix, suffix = (expand_pattern(pattern, _load_patterns(), rng) for pattern in frame.split("{}"))
            text = prefix + text + suffix
    return text


def _generate_request(is_supported: bool, rng: Generator) -> str:
    shares = _SUPPORTED_SHARES if is_supported else _UNSUPPORTED_SHARES
    source = rng.choice(list(shares), p=list(shares.values()))
    if source == "written":
        prompts = _load_written_prompts(is_supported)
        text = prompts[rng.integers(len(prompts))]
    elif source == "vocabulary":
        text = _generate_vocabulary_request(rng)
    else:
        text = expand_pattern(f"<{source}>", _load_patterns(), rng)
    if source not in ("written", "vocabulary", "remarks"):
        return text
    if is_supported:
        return _POSSIBLE_COMMENT.sub(r"*\g<0>*", text.replace("*", ""))
    return "[" + re.sub(_SEVERAL_CLAUSES, r"*\g<0>*", text) + "]"  # Which of its words are at fault is not known.


def _generate_vocabulary_request(rng: Generator) -> str:
    names = list_category_names()
    category = load_category(names[0] if rng.random() < _DEFAULT_CATEGORY_PROBABILITY else str(rng.choice(names)))
    labels = [label for label in list_intent_labels(category) if label.is_edit]
    return generate_label_utterance(category, labels[rng.integers(len(labels))], rng).text.rstrip(".!?")


@cache
def _load_written_prompts(is_supported: bool) -> list[str]:
    """Return the development prompts of one class."""
    set_names = (*REQUEST_SETS, SUPPORTED_SET) if is_supported else UNSUPPORTED_SETS
    return [row["prompt"].rstrip(".!?") for name in set_names for row in load_prompt_rows(name, "development")]


@cache
def _load_patterns() -> dict[str, str]:
    tables = [tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(_PATTERN_DIRECTORY.glob("*.toml"))]
    patterns = {name: pattern for table in tables for name, pattern in table.items()}
    assert len(patterns) == sum(map(len, tables)), f"Two files in {_PATTERN_DIRECTORY} define the same name."
    return patterns
