"""Remove the greetings, reasons, purposes and remarks of a note, which the text encoder would take for requests.

The scope tagger decides which words are comments. The rules here only bound them, and resolve the pronouns that refer
to them.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from ladis_core.language.coverage.scope_check import is_unexplained
from ladis_core.language.encoding.tagged_prompt import TaggedWord
from ladis_core.language.notes.note_grammar import LENGTH, NoteGrammar
from ladis_core.language.quantities.figures import simplify_figures

MIN_COMMENT_LOGIT = 1.0  # for the mean over the words of a segment; chosen on the development splits

# A comment starts at either kind of boundary, and ends only at that of a clause.
_CLAUSE_BOUNDARY = re.compile(r"[,.;:!?](?!\d)|[\n()\u2013\u2014]|(?<= )-+ |\b(?:so|but|and|therefore)\b")
_PHRASE_BOUNDARY = re.compile(r"\b(?:because|since|cos|otherwise|which|as|for|to|in|per|before|when)\b")
_LEADING_CONNECTIVES = re.compile(r"^(?:[\s,.;:!?()\u2013\u2014]|-+ |\b(?:so|but|and|therefore|which means)\b)+")
_PERSON_HEIGHT = re.compile(
    rf"\b(?:client|customer|husband|wife|partner|son|daughter|he|she|i) ?(?:is|am|'[sm]) {LENGTH}"
)
_DEFINITE_SUBJECT = re.compile(r"(?:^|(?<=[,.;:!?] ))(?:the|that|those)(?: [a-z']+){1,2}")
_PRONOUN = re.compile(r"\b(?:(?<!give )it|them|they)\b(?P<copula>'s|'re)?")


class Request(NamedTuple):
    """A prompt without its comments."""

    text: str
    comment_ranges: Sequence[range] = ()  # of characters of the prompt


def remove_comments(grammar: NoteGrammar, prompt: str) -> Request:
    """Return the normalized `prompt` without its comments. A request that has no subject takes that of a comment.

    Raises:
        LadisError: That subject is a member that cannot be edited.
    """
    if grammar.is_plain(prompt):
        return Request(prompt)
    ranges = list(_find_comment_ranges(grammar, prompt, grammar.tag_prompt(prompt).words))
    if not re.search(LENGTH, simplify_figures(" ".join(_split_at_ranges(prompt, ranges)))):
        # "Our table is 70 cm high" may give the figure of a request that has none.
        ranges = [span for span in ranges if not _has_length(prompt[span.start : span.stop])]
    first, *others = _split_at_ranges(prompt, ranges)
    requests = [first.rstrip(" ,.;:!?-(")]
    for span, request in zip(ranges, others, strict=True):
        if request := _LEADING_CONNECTIVES.sub("", request).rstrip(" ,.;:!?-("):
            is_first = not any(requests)
            requests.append(_add_subject(grammar, prompt[span.start : span.stop], request, is_first))
    return Request(", ".join(filter(None, requests)), ranges) if ranges else Request(prompt)


def _find_comment_ranges(grammar: NoteGrammar, prompt: str, words: Sequence[TaggedWord]) -> Iterator[range]:
    """Yield the character range of each run of segments that the tagger takes for a comment."""
    clause_starts = {0, len(prompt), *(match.start() for match in _CLAUSE_BOUNDARY.finditer(prompt))}
    starts = sorted(clause_starts | {match.start() for match in _PHRASE_BOUNDARY.finditer(prompt)})

    def is_comment(segment: range) -> bool:
        connectives = _LEADING_CONNECTIVES.match(prompt[segment.start : segment.stop])
        content = segment[connectives.end() :] if connectives else segment
        own_words = [word for word in words if word.start in content]
        logits = [word.comment_logit for word in own_words]
        return not logits or (fmean(logits) > MIN_COMMENT_LOGIT and not is_unexplained(own_words))

    for is_run, group in groupby((range(*pair) for pair in pairwise(starts)), is_comment):
        segments = list(group)
        start = segments[0].start
        stop = max((segment.stop for segment in segments if segment.stop in clause_starts), default=start)
        text = prompt[start:stop]
        # "For the legs" and "(as wide) as the rug" complete a request, whatever their tags.
        is_argument = (
            re.match("(?:as|for|in|to(?= the )) ", text) and start not in clause_starts and grammar.find_nouns(text)
        )
        is_reference = text.startswith("as ") and re.search(r"\b(?:as|same)\b[a-z ]*$", prompt[:start])
        if is_run and _LEADING_CONNECTIVES.sub("", text) and not is_argument and not is_reference:
            yield range(start, stop)


def _split_at_ranges(text: str, ranges: Sequence[range]) -> list[str]:
    """Return the len(ranges) + 1 pieces of `text` around the sorted `ranges`."""
    bounds = [0, *(bound for span in ranges for bound in (span.start, span.stop)), len(text)]
    return [text[start:stop] for start, stop in zip(bounds[::2], bounds[1::2], strict=True)]


def _has_length(comment: str) -> bool:
    return bool(re.search(LENGTH, _PERSON_HEIGHT.sub("", simplify_figures(comment))))


def _add_subject(grammar: NoteGrammar, comment: str, request: str, is_first: bool) -> str:
    """Return `request` with the part that the preceding `comment` is about, unless it names a subject of its own."""
    first_clause = re.split(r"[,;]|\band\b", request)[0]
    if grammar.find_nouns(first_clause) or grammar.object_pattern.search(first_clause):
        return request
    pronoun = _PRONOUN.search(first_clause)
    for span in grammar.find_nouns(comment):
        noun, prefix = grammar.extract_noun(comment[span])[0], _CLAUSE_BOUNDARY.split(comment[: span.start])[-1]
        is_possessed = comment[span].startswith("my ") or re.search(r"(?:\b(?:my|your|our|his|her|their)|'s) $", prefix)
        is_subject = re.fullmatch(r"\s*(?:i think )?(?:(?:the|th[aio]\w+|its) (?:[a-z]+ed )?)?", prefix)
        is_definite = is_subject or comment[span].startswith("the ") or prefix.endswith("the ")
        is_owner = comment.startswith("s'", span.stop - 1)  # "the wheels' hubs"
        if is_possessed or is_owner or not is_definite:
            continue
        if pronoun and pronoun[0].startswith("it") != noun.endswith(("s", "feet")):  # number agreement
            replacement = f"the {noun}{' is' if pronoun['copula'] else ''}"
            return request[: pronoun.start()] + replacement + request[pronoun.end() :]
        if not pronoun and is_subject and is_first:
            return f"the {noun} {request}"
    if subject := _DEFINITE_SUBJECT.search(comment):
        grammar.parser.check_skipped_clause(subject[0], [request])
    return request
