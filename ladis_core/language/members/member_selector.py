"""Parse the noun phrases that choose members: "the stretchers", "the left arm", "the second slat from the left"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ladis_core.categories.member_vocabulary import MemberNoun, MemberVocabulary
from ladis_core.language.quantities.numerals import ORDINALS, format_ordinal

_QUALIFIER_PATTERNS = {
    "left": "(?:far )?left(?:[ -]?most|[ -]hand)?",
    "right": "(?:far )?right(?:[ -]?most|[ -]hand)?",
    "front": "front(?:most)?",
    "rear": "rear(?:most)?|back|hind",
    "top": "top(?:most)?|upper(?:most)?|highest",
    "bottom": "bottom(?:most)?|lowest|lower",
    "middle": "middle|cent(?:er|re|ral)|mid",
    "outer": "outer(?:most)?|outside|end",
    "inner": "inner|inside",
    "side": "side",
}
_PART_QUALIFIERS = ("left", "right", "middle", "side")  # the positions that can choose among the members of a part
_QUALIFIER = "|".join(_QUALIFIER_PATTERNS.values())
_ORDINAL = rf"{'|'.join(ORDINALS)}|last|\d\d?(?:st|nd|rd|th)"
_SELECTION = re.compile(
    r"\b(?:(?:th(?:e|is|ese) )?select(?:ion|ed(?: (?:face|member|part|piece|one|bar|area)s?)?)"
    r"|th(?:is|ese|ose|at(?! (?:is|are|it|they|the)\b))"
    r"(?: (?:face|member|part|piece|one|bar|rod|tube|beam|board|plank|panel|strut|knob|thing|bit)s?)?)\b"
)


@dataclass(frozen=True)
class MemberSelector:
    """Which members a clause is about. Without a noun, it is those of `target_faces`."""

    noun: MemberNoun | None = None
    is_plural: bool = False
    qualifiers: tuple[str, ...] = ()  # keys of `_QUALIFIER_PATTERNS`
    ordinal: int = 0  # 1 for the first, -1 for the last, 0 for none
    origin: str = ""  # the qualifier from which `ordinal` counts, if it is stated

    @property
    def side(self) -> str:
        """The qualifier "left" or "right", or "" if there is neither."""
        return next((name for name in self.qualifiers if name in ("left", "right")), "")

    @property
    def is_restricted(self) -> bool:
        """Whether it has a position that the text encoder was not trained on."""
        return bool(self.noun and (self.ordinal or set(self.qualifiers) - set(self.noun.part_qualifiers)))

    def format_phrase(self) -> str:
        """Return the canonical noun phrase, without its article."""
        if not self.noun:
            return "selection"
        noun = re.sub("f$", "ve", self.noun.name) + "s" if self.is_plural else self.noun.name
        words = [format_ordinal(self.ordinal), *self.qualifiers, noun]
        return " ".join(filter(None, words)) + (f" from the {self.origin}" if self.origin else "")


def find_member_phrases(text: str, vocabulary: MemberVocabulary) -> Iterator[tuple[slice, MemberSelector]]:
    """Yield the span and the selector of each noun phrase in the lower-case `text` that names members."""
    for match in _compile_phrase_pattern(vocabulary).finditer(text):
        noun = next(noun for noun in vocabulary.nouns if re.match(f"(?:{noun.pattern})s?$", match["noun"]))
        start, words = match.start(), match["words"]
        # "Lower stretchers" is a request, and "thicker lower stretchers" has a position.
        if words.startswith("lower ") and not match["determiner"] and not re.search(r"\wer $", text[:start]):
            start, words = match.start("words") + len("lower "), words.removeprefix("lower ")
        ordinal_match = re.search(rf"\b(?:{_ORDINAL})\b", words)
        ordinal = _parse_ordinal(ordinal_match[0]) if ordinal_match else 0
        qualifiers, trailing = _parse_qualifiers(words), _parse_qualifiers(match["trailing"] or "")
        stop = match.end()
        # "The slats in the middle" and "the arms at the front" may mean a region of each, so they choose nothing.
        is_region = match["noun"].endswith("s") and ("middle" in trailing or noun.part_noun)
        if is_region and not {"left", "right"} & set(trailing):
            trailing, stop = [], match.end("noun")
        if noun.part_noun and not set(qualifiers) <= {*_PART_QUALIFIERS, *noun.part_qualifiers}:
            continue  # "The lower legs" are a region too.
        origin = trailing.pop(0) if ordinal and trailing else ""
        qualifiers += trailing
        if {"left", "right"} & set(qualifiers) and "side" in qualifiers and noun.part_noun:
            qualifiers.remove("side")
        ordered = tuple(name for name in sorted(set(qualifiers), key=lambda name: (name in ("left", "right"), name)))
        is_plural = match["noun"].endswith("s") or bool(re.match("each|every", match["determiner"] or ""))
        yield slice(start, stop), MemberSelector(noun, is_plural, ordered, ordinal, origin)


def find_selection_phrases(text: str) -> Iterator[slice]:
    """Yield the span of each phrase in the lower-case `text` that points at a selection: "these", "this bar"."""
    return (slice(*match.span()) for match in _SELECTION.finditer(text))


def has_position_word(text: str) -> bool:
    """Return whether the lower-case `text` has a side, an ordinal or a figure, so that it must not be ignored."""
    return bool(re.search(rf"\b(?:{_QUALIFIER}|{_ORDINAL})\b|\d", re.sub(r"\ball right\b|^right$", "", text)))


def remove_paired_sides(text: str, vocabulary: MemberVocabulary) -> str:
    """Replace "the left and right arms" with "the arms" in the lower-case `text`."""
    sides = "left and (?:the )?right|right and (?:the )?left"
    return re.sub(rf"\b(?:{sides}) (?=(?:{_join_nouns(vocabulary)})s\b)", "", text)


def expand_position_lists(text: str, vocabulary: MemberVocabulary) -> str:
    """Give each position in "the first and last slats" its own noun. "The back and ..." is a part, not a position."""
    position = f"(?:{_ORDINAL}|{_QUALIFIER})"
    pattern = rf"\b({position})(?<!back) and ((?:the )?{position} ({_join_nouns(vocabulary)})s?)\b"
    return re.sub(pattern, r"\1 \3 and \2", text)


def _join_nouns(vocabulary: MemberVocabulary) -> str:
    return "|".join(noun.pattern for noun in vocabulary.nouns)


@cache
def _compile_phrase_pattern(vocabulary: MemberVocabulary) -> re.Pattern[str]:
    nouns = _join_nouns(vocabulary)
    return re.compile(
        r"\b(?P<determiner>(?:(?:only|just) )?(?:(?:both|all|each|every)(?: of)? )?"
        rf"(?:(?:the|its|my|th[eo]se|this|that) )?(?:(?:selected|{vocabulary.viewpoint}'s|two|three|four|five) )?)"
        rf"(?=(?P<ordinal>{_ORDINAL})?)(?P<words>(?:(?:{_ORDINAL}|{_QUALIFIER})[ -])*?)(?P<noun>(?:{nouns})s?)\b"
        rf"(?P<trailing> (?:from|on|at|in) the (?:{vocabulary.viewpoint}'s )?(?:{_QUALIFIER})(?: (?:{_QUALIFIER}))?\b"
        r"(?<!at the top)(?<!at the bottom)(?<!at the end)(?<![io]n the back)"
        r"(?(ordinal)|(?<!from the back)))?(?: only\b)?"
    )


def _parse_qualifiers(text: str) -> list[str]:
    words = re.findall(rf"\b(?:{_QUALIFIER})\b", text)
    return [name for word in words for name, pattern in _QUALIFIER_PATTERNS.items() if re.fullmatch(pattern, word)]


def _parse_ordinal(word: str) -> int:
    return -1 if word == "last" else ORDINALS.index(word) + 1 if word in ORDINALS else int(word[:-2])
