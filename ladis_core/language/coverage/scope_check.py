"""Refuses a parsed prompt that asks for more than its interpretation: a region, a sequence or another operation."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from ladis_core.errors import LadisError
from ladis_core.language.encoding.tagged_prompt import TaggedWord
from ladis_core.language.quantities.numerals import LENGTH_UNIT_PATTERN, normalize_numerals
from ladis_core.language.rules.lexicon import get_root

MAX_UNEXPLAINED_LOGIT = 3.0  # for the log-sum-exp over a prompt's tokens; chosen on the development splits
_MIN_PHRASE_LOGIT = -1.0  # of the words that an error quotes beside the most suspect one

# The words of a plain request that its interpretation need not repeat.
_PLAIN_WORD = re.compile(
    rf"{LENGTH_UNIT_PATTERN}|make|please|the|an?|it|its|and|but|by|should|be|is|are|too|bit|little|slightly|much"
    r"|(?:tall|high|low|long|short|wid|narrow|deep|shallow|thick|thinn|slimm|bigg|larg|small)er"
    r"|wide|deep|long|high|tall|thick|as|than|level|with|at|most|least|times|this|these"
    r"|raise|widen|lengthen|shorten|thicken|deepen|straighten|backrest|armrests|add|remove"
)


def collect_roots(sentences: Sequence[str]) -> set[str]:
    """Return the result of `get_root` for each word of the lower-case `sentences`."""
    return set(map(get_root, re.findall("[a-z]+", " ".join(sentences))))


def has_only_plain_words(text: str, known_roots: Collection[str]) -> bool:
    """Return whether each word of the normalized `text` is in `known_roots` or may occur in any request."""
    words = re.findall("[a-z]+", normalize_numerals(text))
    return all(get_root(word) in known_roots or _PLAIN_WORD.fullmatch(word) for word in words)


def is_unexplained(words: Sequence[TaggedWord]) -> bool:
    """Return whether `words` have a phrase that no supported request accounts for."""
    return bool(np.logaddexp.reduce([word.unexplained_logit for word in words]) > MAX_UNEXPLAINED_LOGIT)


def check_scope(text: str, words: Sequence[TaggedWord], interpretation: Sequence[str]) -> None:
    """Raise LadisError if `words`, which are those of the prompt `text` outside its comments, are unexplained."""
    if not is_unexplained(words):
        return
    first = last = int(np.argmax([word.unexplained_logit for word in words]))
    while first and words[first - 1].unexplained_logit > _MIN_PHRASE_LOGIT:
        first -= 1
    while last + 1 < len(words) and words[last + 1].unexplained_logit > _MIN_PHRASE_LOGIT:
        last += 1
    phrase = text[words[first].start : words[last].stop].strip(",;:. ")
    raise LadisError(
        f'"{text}" asks for something that a prompt cannot do, at "{phrase}". '
        f'If "{"; ".join(interpretation)}" is all that you mean, say that.'
    )
