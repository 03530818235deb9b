"""Rule-based splitting of a prompt into clauses. It depends on part nouns, and on no attribute or direction."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ladis_core.language.rules.grammar import Grammar
from ladis_core.language.splitting.ellipsis_resolution import (
    DIMENSION_LIST_PATTERN,
    PRONOUN_PATTERN,
    insert_part_name,
    resolve_ellipses,
)

_SEPARATOR = re.compile(
    r"((?:(?<=[a-z])[,.]|[,.\u2013](?!\d)|[;!?\n&()\[\]\u2022\u2014]|(?<=[a-z]) ?[+/](?! ?\d)"
    r"|(?:^|\s)[-*]+\s(?!\d)|\s-+\s(?=\d+ ?\D+ \w)|(?=\b(?:without|except)\b)"
    r"|\b(?:and|but|then|plus(?! \d)|while|whilst|whereas|though|although|however|as well as)\b|(?<=[,;] )so\b"
    r"|\bso(?= (?:please |can you |could you )?(?!that)\w+ (?:it|them)\b))\s*)"
)
_ESCAPED_COMMA = "\u201a"
_REWRITES = {
    r"(?:^|(?<=\s))\d[.)] (?=[a-z])": "; ",  # a numbered list
    r"(?<!\d)(?<!\d )\"|[`{}]|->|=>": " ",
    r"\b(?!(?:is|are|be|more|less)\b)(\w+) shaped\b(?! like)": r"\1-shaped",
    r"(\d ?(?:ft|foot|feet|')) and (?=\d[\d./ ]*(?:in\b|inch|\"))": r"\1 ",
    # The encoder reads "to narrow" as a misspelled "too narrow".
    r"\b(?:i|we|you)(?:'d|'ll)? (?:have|need|want|like|ought) to (?=(?:narrow|thin|slim|square|round) (?:the|it))": "",
    r"\b(?:lacks|is lacking)\b": "needs",  # The encoder reads "it lacks arms" as a description of the goal.
    r" or thereabouts\b": "",
    r"\bw/o\b": "without",
    r"\bw/": "with ",
    r"\bthey're\b": "they are",
    r"\b(?:e\.g|i\.e)\.": ",",
    r"\b(much|very|way|far|really), (?=\1\b)": "",
}
_ABBREVIATION = r"\b(\d+ ?(?:in|ft))\.(?= (?:\w+er|too|high|tall|wide|deep|long|thick)\b)|\b(approx|max|min)\."
_LEADING_CONNECTIVE = r"^(?:(?:along )?with|so|or|yet|having|also|(?:that|which) (?:is|are)(?: also)?) "
_INCOMPLETE_ENDING = (
    r"\b(?:with|along|so|or|yet|having|also|that|which|is|are|the|an?|more|less|too|very|much|slightly)$"
)
_COPULA = re.compile(r"\b(?:is|are|looks?|seems?|feels?)\b|'s\b|'re\b")
_REQUEST_MARKER = re.compile(r"\b(?:should|needs?|must|could|wants?|make|please)\b")
_COMPARISON_MARKER = re.compile(r"\b(?:too|enough|more|less|not|than)\b|n't\b|er$")


class TextSpan(NamedTuple):
    """The text between two separators of a prompt."""

    text: str
    text_with_part: str  # `text`, with the part of an adjacent clause inserted if it names none
    is_remark: bool = False  # it may only describe the current state: "the legs are fat(, slim them)"
    may_refer_to_object: bool = False  # its "it" has no definite antecedent: "(a taller back and) make it sturdier"


def split_clauses(grammar: Grammar, prompt: str) -> list[TextSpan]:
    """Split the lower-case `prompt` at punctuation and conjunctions, and complete its elliptical clauses."""
    fields = _SEPARATOR.split(_escape_inner_separators(grammar, _rewrite_prompt(grammar, prompt)))
    texts: list[str] = []
    separators = [""]  # separators[i] precedes texts[i]
    for text, separator in zip(fields[::2], [*fields[1::2], ""], strict=True):
        if re.search(r"\w", text):
            words = text.lower().replace(_ESCAPED_COMMA, ",").split()
            texts.append(" ".join(words).removeprefix("also "))
            separators.append(separator)
        else:
            separators[-1] += separator
    texts = resolve_ellipses(grammar, texts, separators[:-1])
    return [
        TextSpan(
            text,
            insert_part_name(grammar, texts, index),
            _is_remark(grammar, texts, index),
            _can_refer_to_object(grammar, texts, index),
        )
        for index, text in enumerate(texts)
    ]


def iterate_binary_splits(grammar: Grammar, text: str) -> Iterator[tuple[TextSpan, TextSpan]]:
    """Yield each split of the run-on `text`, such as "longer thinner legs", into a first request and the remainder."""
    words = text.split()
    # If three parts are named, each request is assumed to name its own.
    allowed_part_counts = (1,) if len(grammar.find_parts(text)) > 2 else (0, 1)
    for index in range(1, len(words)):
        head, tail = " ".join(words[:index]), " ".join(words[index:])
        if len(grammar.find_parts(head)) not in allowed_part_counts or re.search(_INCOMPLETE_ENDING, head):
            continue
        halves = [head, re.sub(_LEADING_CONNECTIVE, "", tail)]
        is_about_object = re.match(r"(?:along )?with |having ", tail)  # "elegant with long legs"
        head_with_part = head if is_about_object else insert_part_name(grammar, halves, 0)
        yield TextSpan(head, head_with_part), TextSpan(halves[1], insert_part_name(grammar, halves, 1))


def _rewrite_prompt(grammar: Grammar, prompt: str) -> str:
    """Normalize the notations that `_SEPARATOR` would split incorrectly."""
    for pattern, replacement in (*_REWRITES.items(), *grammar.rewrites.items()):
        prompt = re.sub(pattern, replacement, prompt)
    part = grammar.part_pattern.pattern
    negated_list = rf"((?:n't|\b(?:no|not|without|neither))\b.*{part}) n?or (?=(?:the )?{part})"
    prompt = re.sub(negated_list, r"\1 and ", prompt)
    return re.sub(_ABBREVIATION, r"\1\2", prompt)


def _escape_inner_separators(grammar: Grammar, prompt: str) -> str:
    """Hide the conjunctions and commas inside one phrase from `_SEPARATOR`, which matches only lower case."""
    phrase_pattern = (
        r"\b(?:as though|(?:nice|good|go ahead|try|be a dear) and|up and(?= down)|fore and(?= aft)"
        r"|more and(?= more)|and(?= a half)"
        r"|and(?= (?:\d+[/\u2044]\d+|(?:an?|one|two|three|five|seven)[ -](?:half|third|quarter|eighth)s?)\b"
        r"(?! ?(?:\w+er|as)\b))"
        rf"|so (?:that )?\w+ can (?:\w+ ){{1,3}}and(?= (?!\w+er\b|{grammar.part_noun})\w+(?: in \w+)?\W*$)"
        r"|(?<=inch )and(?= a quarter)"
        r"|hundred and|between(?: [\w.]+){1,3} and|and(?= not \w+$)|left and(?= right)"
        r"|(?<=er )then(?= the other| before)|at the top (?:and|but)(?= \w+ at the bottom)"
        rf"|(?:same (?:{grammar.object_noun}|thing)|this one|a version) but)\b"
        rf"|\b(?:{grammar.object_noun}|one|version|it|this|do|go|better|good|design) without\b(?! \w+ing\b)"
        rf"|{DIMENSION_LIST_PATTERN.pattern}"
    )
    return re.sub(phrase_pattern, lambda match: match[0].upper().replace(",", _ESCAPED_COMMA), prompt)


def _can_refer_to_object(grammar: Grammar, texts: list[str], index: int) -> bool:
    definite_part = rf"\b(?:the|its|this|that) (?:\w+ )?{grammar.part_pattern.pattern}"
    has_antecedent = re.search(definite_part, " ".join(texts[:index]))
    return bool(re.search(r"\bit\b", texts[index])) and not has_antecedent


def _is_remark(grammar: Grammar, texts: list[str], index: int) -> bool:
    text = texts[index]
    if _REQUEST_MARKER.search(text) or _COMPARISON_MARKER.search(text):
        return False
    # "(the legs are long and) thin"
    is_continuation = index > 0 and not grammar.part_pattern.search(text) and not PRONOUN_PATTERN.search(text)
    return bool(_COPULA.search(text)) or (is_continuation and _is_remark(grammar, texts, index - 1))
