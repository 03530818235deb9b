"""Recognize a prompt that consists only of a reference to the previous edit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ladis_core.errors import LadisError
from ladis_core.language.notes.note_grammar import FACTOR, LENGTH, NoteGrammar
from ladis_core.language.quantities.figures import simplify_figures

# The phrases of a follow-up. At each position of a prompt, the first that matches is taken.
_CUES = {
    "half": r"half[ -]?way(?: back| there| between)?|split the difference|meet in the middle|(?:in |somewhere )+between"
    r"|(?:undo |revert )?(?:1/2|half)(?: of)?(?: as (?:much|far|strong))?|midway",
    "less": r"(?:not|n't) (?:quite |nearly )?(?:so|that|as) (?:much|far|strong|extreme|drastic)"
    r"|too (?:much|far|strong|extreme|drastic|aggressive)|over ?(?:did|done|shot|kill|board)|excessive|over the top"
    r"|(?:dial|tone|rein|pull|ease|back|turn|scale(?=.* back))(?: it| that)? (?:back|down|off|up on|in)"
    r"|less(?! like\b)|subtler|gentler"
    r"|more subtle|weaker|part ?way(?: back)?"
    r"|back(?! [a1] step)(?= (?:a\b|slightly|some|by|\d))",
    "undo": r"undo|revert|(?:go )?back (?:a|1) step|roll(?: it| that)? back"
    r"|(?:go|put|take|change|set|switch)(?: it| that| them)? back"
    r"(?! (?:a |by|sl|\d|half))|back to (?:how|what|the way|before|the orig\w+)"
    r"|(?:scrap|cancel|forget|discard|scratch)(?: that| it)?"
    r"|never ?mind|restore|ctrl ?[+-]? ?z|(?:better|preferred it|liked it)(?: \w+)? before|as it was"
    r"|reset|prefer(?:red)? the (?:original|old one)|reverse the last",
    "opposite": r"opposite|reversed?|inverse|invert|(?:other|wrong) (?:way|direction)(?: a?round)?",
    "more": r"(?:not|n't)(?: quite| nearly| far| yet)* enough|too (?:little|subtle|weak|timid)"
    r"|(?:1 )?more|further|farther"
    r"|keep going|carry on|continue|stronger|exaggerate|another(?= \d)|extra",
    "again": r"again|(?:once|1 time) more|1 more(?: time|(?! notch))|another time|repeat|redo"
    r"|more of the same|2nd time",
    "same": r"same(?: way)?|likewise|ditto|similarly|as well|too|also|now|apply",
    "instead": r"instead|meant|mean|rather",
    "small": r"slight(?:ly)?|little|bit|touch|tad|hair|smidge\w*|notch|some(?:what)?|tiny|wee|fraction|shade",
    "large": r"much|lots?|way|far|even|considerably",
}
_CUE_ORDER = ("again", "half", "less", "undo", "opposite", "more", "same", "instead", "small", "large")
_CUE = re.compile("|".join(rf"(?P<{name}>(?:\b|(?=n't))(?:{_CUES[name]})\b)" for name in _CUE_ORDER))
FIGURE = re.compile(rf"(?P<length>{LENGTH})|(?P<angle>\d*\.?\d+ ?(?:°|deg\w*))|(?P<factor>{FACTOR})")
_FILLER = (
    "no|nope|sorry|oops|whoops|whoa|wait|hmm+|well|oh|but|yet|last|previous|edit|step|changes?|than|by|went|gone|push|how"
    "|what|were|before|original|direction|amount|effect|did|done|you|quite|perfect|almost|nearly|close|getting|better"
    "|looks?|say|treatment|back|from|enough|much|time"
)
OTHER_SIDE = re.compile(
    r"\b(?:other (?:side|one|pair|two|2)|(?P<side>left|right|front|rear|back) (?:ones?|1|side|pair))\b"
)
# The words around the noun of "do the same for the arms". "Give it arms too" is an ordinary request.
_NOUN_FILLER = re.compile(
    r"do|that|this|it|the|an?|for|to|on|with|and|please|thanks|ok(?:ay)?|no|sorry|oops|i|we|you|can|could|would|want"
    r"|like|need|let|s|d|then|go(?:es)?|exactly|just|thing|change|edit|treatment|actually|good|great|nice|yes|make"
    r"|by|amount|figure"
)


class FollowUpPhrase(NamedTuple):
    """What a follow-up asks for."""

    intent: str  # a key of `_CUES`, or "figure"
    degree: str = "plain"  # or "small" or "large"
    figure: re.Match[str] | None = None  # of `FIGURE`
    nouns: Sequence[str] = ()  # noun phrases, or one match of `OTHER_SIDE`
    may_be_motion: bool = False  # of a selection: "push it back 2 cm"


def parse_follow_up_phrase(grammar: NoteGrammar, text: str) -> FollowUpPhrase | None:
    """Return the follow-up that accounts for every word of the lower-case `text`, if there is one."""
    text = re.sub(r"\b1/2\b", "half", simplify_figures(grammar.remove_purpose(text) or text))
    text = re.sub(r"^(?:no, )?not the [a-z ]+, (?=the )", "i meant ", text)
    figure = FIGURE.search(text)
    cues = {str(match.lastgroup) for match in _CUE.finditer(text)}
    remainder = FIGURE.sub(" ", _CUE.sub(" ", text), count=1)
    if not figure and (phrase := _parse_noun_phrase(grammar, text, cues, remainder)):
        return phrase
    if not grammar.is_filler(remainder, _FILLER) or re.search(r"\bno (?:more|further|less)\b|\bthe back\b", text):
        return None
    intent = next((name for name in ("half", "less", "undo", "opposite", "more", "again") if name in cues), "")
    if not intent and figure and not grammar.object_pattern.search(text):
        intent = (
            "figure" if re.search(r"\b(?:that|instead|no|actually|meant|much|far|say|try)\b|times it\b", text) else ""
        )
    may_be_motion = bool(re.fullmatch(r"(?:(?:push|pull|bring|set) \w+ (?:\w+ )*back|further back)\b.*", text))
    return FollowUpPhrase(intent, _get_degree(cues), figure, may_be_motion=may_be_motion) if intent else None


def classify_follow_up(grammar: NoteGrammar, text: str) -> FollowUpPhrase | None:
    """Return the follow-up that the scope tagger finds in the lower-case `text`, which may have any wording."""
    if grammar.is_plain(text) or FIGURE.search(re.sub(r"\b1/2\b", "half", simplify_figures(text))):
        return None
    intent = grammar.tag_prompt(grammar.remove_owners(text)).follow_up_intent
    cues = {str(match.lastgroup) for match in _CUE.finditer(text)}
    return None if intent == "none" else FollowUpPhrase(intent, _get_degree(cues))


def create_missing_edit_error(text: str) -> LadisError:
    """Create the error for the follow-up `text`, on a mesh that has no previous edit."""
    return LadisError(f'"{text}" refers to a previous edit, and there is none. Say what to change.')


def _get_degree(cues: set[str]) -> str:
    return "small" if "small" in cues else "large" if "large" in cues else "plain"


def _parse_noun_phrase(grammar: NoteGrammar, text: str, cues: set[str], remainder: str) -> FollowUpPhrase | None:
    """Parse "same for the arms" and "the arms instead". `remainder` is `text` without its `cues`."""
    has_cue = cues or re.match(r"(?:and )?do th(?:at|is) (?:to|for|on)\b", text)
    if not has_cue or not cues <= {"same", "instead", "again"}:
        return None
    if other_side := OTHER_SIDE.search(remainder):
        nouns = [other_side[0]]
    else:
        nouns = [grammar.extract_noun(remainder[span])[0] or remainder[span] for span in grammar.find_nouns(remainder)]
    if not nouns or not re.search(rf"\b(?:the|its|for|to|on|same with|ditto) {re.escape(nouns[0])}", text):
        return None
    words = re.findall(r"\w+", re.sub("|".join(map(re.escape, nouns)), " ", remainder))
    intent = "instead" if "instead" in cues else "same"
    return FollowUpPhrase(intent, nouns=nouns) if all(map(_NOUN_FILLER.fullmatch, words)) else None
