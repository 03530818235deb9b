"""Completes a clause with the words that it omits and an adjacent clause supplies.

In the examples, parentheses enclose the adjacent clause.
"""

import re

from ladis_core.language.quantities.quantity_parser import is_bare_amount, is_bound, remove_amount
from ladis_core.language.rules.grammar import Grammar

DIMENSION_LIST_PATTERN = re.compile(
    r"(?:\b(?:width|depth|height|length|thickness)(?:,? and (?:the )?|, (?:the )?|\b)){2,}"
)
# The "it" of "it has" and "give it" is the whole object, so it does not match.
PRONOUN_PATTERN = re.compile(r"\b(?:them|they|(?<!give )it(?! has|'s got| needs an?\b))\b")

_POSSESSIVE = re.compile(r"\b(?:its|their)\b")
_ARTICLE = re.compile(r"\b(?:the|an?|its)\b")
_NEGATED_COMPARATIVE = re.compile(r"not? ((?:any |more )?\w+er|more \w+)")
# The text before a part that has its own request: "(taller and) give it thinner legs".
_NEW_REQUEST = re.compile(r"^$|^(?:the|an?|its) |\b(?:make|give|has|with|without|keep|leave|same|not|don't)\b")
_REMOVAL = re.compile(r"\b(?:no|remove|delete|without|lose|ditch|rid of|take (?:off|out|away)) (?:[a-z]+ ){0,2}$")
_ADDITION = re.compile(
    r"\b(?:add|attach|another|extra|fewer)\b|\b(?:more|\d+|one|two|three|four|five|six|seven|eight) $"
)
_COMPARATIVE = re.compile(r"\b(?!lower\b|taper\b)\w+er$")
_ADJECTIVE = r"(?:\w+er|wide|deep|tall|high|long|thick)"
_INTERJECTION = re.compile(r"please|pl[sz]|thanks|thx|cheers|sorry|ok(?:ay)?|tbh|imo|\w+ly")


def resolve_ellipses(grammar: Grammar, texts: list[str], separators: list[str]) -> list[str]:
    """Complete each clause to a whole request, except for its part (see `insert_part_name`).

    Args:
        grammar: Supplies the part nouns.
        texts: The lower-case clauses of one prompt.
        separators: The punctuation and conjunctions before each of `texts`.
    """
    texts, separators = _attach_amounts(texts, separators)
    texts = _distribute_complaints(grammar, texts)
    texts = _distribute_amounts(texts, separators)
    texts = _distribute_verbs(grammar, texts)
    texts = _distribute_requests(grammar, texts, separators)
    texts = _distribute_trailing_modifiers(grammar, texts)
    return [clause for text in texts for clause in _split_dimension_list(text)]


def insert_part_name(grammar: Grammar, texts: list[str], index: int) -> str:
    """Return `texts[index]` with the part of another clause: "longer, (thinner legs)" or "thicken them"."""
    text = texts[index]
    find_part = grammar.part_pattern.search
    subject = text.partition(" than ")[0]
    if find_part(subject) or re.search(rf"\b(?:{grammar.object_noun}|thing|everything|overall)\b", subject):
        return text
    previous_part = next(filter(None, map(find_part, reversed(texts[:index]))), None)
    next_part = next(filter(None, map(find_part, texts[index + 1 :])), None)
    if pronoun := PRONOUN_PATTERN.search(text):
        if previous_part and (pronoun[0] == "it") != previous_part[0].endswith(("s", "feet")):  # number agreement
            return PRONOUN_PATTERN.sub(f"the {previous_part[0]}", text, count=1)
        return text
    if previous_part and _POSSESSIVE.search(text):
        return _POSSESSIVE.sub(f"the {previous_part[0]}", text, count=1)
    if len(texts) > 1 and (negation := _NEGATED_COMPARATIVE.fullmatch(text)):  # "(longer legs,) not thinner"
        part = previous_part or next_part
        return f"don't make the {part[0] if part else grammar.noun} {negation[1]}"
    if previous_part and _REMOVAL.search(previous_part.string[: previous_part.start()]):  # "(no arms,) wider"
        previous_part = None
    if next_part and _is_parallel(text, next_prefix := next_part.string[: next_part.start()]):
        # "(thinner legs and a) taller(, wider back)" takes the next part, and
        # "(make the legs long and) thin(, raise the back)" takes the previous one.
        is_previous_complete = previous_part and previous_part.end() == len(previous_part.string)
        if not previous_part or (is_previous_complete and not _ARTICLE.search(next_prefix)):
            return f"{text} {next_part[0]}"
    return f"{previous_part[0]} {text}" if previous_part else text


def _is_parallel(text: str, next_prefix: str) -> bool:
    """Return whether `text` has the form of `next_prefix`, the words before the next part, and so can share that part.

    "Longer(, thinner legs)" can. "160 cm long(, thinner legs)", "wider(, no arms)" and "taller(, and recline the back)"
    cannot.
    """
    if any(pattern.search(next_prefix) for pattern in (_NEW_REQUEST, _REMOVAL, _ADDITION)):
        return False
    if remove_amount(text) != text and remove_amount(next_prefix).strip() == next_prefix.strip():
        return False
    return not (_COMPARATIVE.search(text) and re.search(r"\w the $", next_prefix))


def _attach_amounts(texts: list[str], separators: list[str]) -> tuple[list[str], list[str]]:
    """Join a bare amount to the previous request: "(thinner legs,) by 20%", "(higher seat but) at most 50 cm"."""
    merged_texts: list[str] = []
    merged_separators: list[str] = []
    for text, separator in zip(texts, separators, strict=True):
        if not merged_texts or not is_bare_amount(text):
            merged_texts.append(text)
        elif is_bound(text) and re.search("and|but", separator):
            merged_texts.append(f"{remove_amount(merged_texts[-1])} {text}")
        else:  # A bare number keeps its comma, because "wider seat, 55 cm" is neither an increment nor a target.
            has_comma = re.match(r"(?:(?:about|around|roughly|say|maybe) )*\d", text)
            merged_texts[-1] += (", " if has_comma else " ") + re.sub(r"make (?:it|them)|^\D*\bto\b", "to", text)
            continue
        merged_separators.append(separator)
    return merged_texts, merged_separators


def _distribute_complaints(grammar: Grammar, texts: list[str]) -> list[str]:
    """Complete "(the legs are too short and) thick", which alone has the opposite direction."""
    texts = list(texts)
    for index in range(1, len(texts)):
        text = texts[index]
        complaint = re.fullmatch(r"(.*\b(?:too|overly|not as|n't as) )\w+", texts[index - 1])
        if not complaint or _INTERJECTION.fullmatch(text) or grammar.part_pattern.match(text):
            continue
        if re.fullmatch(r"[a-z]+(?<!er)|slender", text):  # one adjective that is not a comparative
            texts[index] = complaint[1] + text
    return texts


def _distribute_amounts(texts: list[str], separators: list[str]) -> list[str]:
    """Give both adjectives the amount in "10% wider and taller" and in "wider and taller by 5 cm"."""
    texts = list(texts)
    for index in range(1, len(texts)):
        previous_text, text = texts[index - 1 : index + 1]
        if "and" not in "".join(separators[index : index + 2]):  # The last separator of a list has the conjunction.
            continue
        leading = re.search(rf"(\d[\d./]* ?[a-z%\"]*|(?:twice|half|\w+ times) as) {_ADJECTIVE}$", previous_text)
        if leading and re.fullmatch(_ADJECTIVE, text) and text.endswith("er") == previous_text.endswith("er"):
            texts[index] = f"{leading[1]} {text}"
        trailing = re.fullmatch(r"\w+er( by \d.*)", text)
        if trailing and previous_text.endswith("er") and remove_amount(previous_text) == previous_text:
            texts[index - 1] += trailing[1]
    return texts


def _distribute_verbs(grammar: Grammar, texts: list[str]) -> list[str]:
    """Complete "(raise the seat to 50 cm and) the arms to 70 cm", where each part has its own figure."""
    part_with_figure = rf"the {grammar.part_pattern.pattern} (?:to|by) \d.*"
    texts = list(texts)
    for index in range(1, len(texts)):
        verb = re.fullmatch(rf"(.*\w) {part_with_figure}", texts[index - 1])
        if verb and re.fullmatch(part_with_figure, texts[index]):
            texts[index] = f"{verb[1]} {texts[index]}"
    return texts


def _distribute_requests(grammar: Grammar, texts: list[str], separators: list[str]) -> list[str]:
    """Complete the bare parts in "(thinner legs and) arms" and in "make the seat (and the back wider)"."""
    part_pattern = grammar.part_pattern
    texts = list(texts)
    for index, text in enumerate(texts):
        if not (_is_bare_part(grammar, text) and (part := part_pattern.search(text))):
            continue
        previous_text = texts[index - 1] if index else ""
        next_request = next((other for other in texts[index + 1 :] if not _is_bare_part(grammar, other)), "")
        is_last_in_list = "and" in separators[index] and "and" not in "".join(separators[index + 1 : index + 2])
        prefers_next = (
            _has_leading_part(grammar, next_request)
            and not is_last_in_list
            and not _match_part_with_modifier(grammar, next_request)
        )
        templates = [next_request, previous_text] if prefers_next or not previous_text else [previous_text]
        if template := next(filter(part_pattern.search, templates), None):
            texts[index] = part_pattern.sub(part[0], template, count=1)
        elif next_request:  # "the legs(, thinner)"
            texts[index] = f"{text} {next_request}"
    return texts


def _distribute_trailing_modifiers(grammar: Grammar, texts: list[str]) -> list[str]:
    """Give each part in "raise the seat and the arms by 5 cm" both the request and the trailing modifier."""
    part_pattern = grammar.part_pattern
    texts = list(texts)
    for index in range(1, len(texts)):
        match = _match_part_with_modifier(grammar, texts[index])
        if not match or not re.search(rf"{part_pattern.pattern}$", texts[index - 1]):
            continue
        part, modifier = match.groups()
        request = part_pattern.sub("", texts[index - 1])
        texts[index] = part_pattern.sub(part, texts[index - 1], count=1)
        for item_index in range(index, -1, -1):
            if part_pattern.sub("", texts[item_index]) != request:
                break
            texts[item_index] += modifier
    return texts


def _split_dimension_list(text: str) -> list[str]:
    """Return one clause for each dimension in "increase the seat's width and depth"."""
    match = DIMENSION_LIST_PATTERN.search(text)
    if not match or text[: match.start()].endswith(" in "):
        return [text]
    dimensions = re.findall(r"\b(?!and|the)\w+", match[0])
    return [text[: match.start()] + dimension + text[match.end() :] for dimension in dimensions]


def _match_part_with_modifier(grammar: Grammar, text: str) -> re.Match[str] | None:
    """Match a clause such as "the arms by 5 cm", with the part and the modifier as groups."""
    modifier = r" (?:by |to |a bit|a little|a lot|slightly|alone|as |the same|unchanged|untouched).*"
    return re.fullmatch(rf"(?:the )?({grammar.part_pattern.pattern})({modifier})", text)


def _is_bare_part(grammar: Grammar, text: str) -> bool:
    """Return whether `text` names a part and requests nothing. "A headrest" and "wheels on" are requests."""
    if not grammar.part_pattern.search(text) or re.search(f"^(?:a|{grammar.variant_modifier}) | on$", text):
        return False
    return _is_filler(grammar, grammar.part_pattern.sub("", text, count=1))


def _has_leading_part(grammar: Grammar, text: str) -> bool:
    part = grammar.part_pattern.search(text)
    return bool(part and _is_filler(grammar, text[: part.start()]))


def _is_filler(grammar: Grammar, text: str) -> bool:
    """Return whether `text` consists of function words and punctuation."""
    filler = (
        r"\b(?:(?:do )?(?:the )?same (?:for|with|on|to)|as well|likewise|ditto|the|its|an?|my|th[eo]se|this"
        rf"|(?:{grammar.object_noun})(?:'s)?|both|of|on|for|make|i|want|please|too|also|can|could|you)\b|\W"
    )
    return not re.sub(filler, "", text)
