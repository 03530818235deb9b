"""Resolve the statements that a note makes about a part's present state, which are not requests.

The text encoder reads any description as a goal: "the legs are fine" as thinner legs, and "the shelves are bowing" as
curved shelves.
"""

import re

from ladis_core.language.notes.note_grammar import LENGTH, NoteGrammar

_SUBJECT = r"(?P<subject>[a-z' -]+?)"
_MEASURES = "width|depth|length|height|thickness|size|shape"
_SIZES = "wide|long|deep|high|tall|thick|narrow|short|shallow|low|thin"
_COPULA = r"(?: is| are| looks?| seems?| feels?|'s|'re)"
_APPROVAL = (
    rf"{_COPULA}(?: (?:just|all|both|really|now|already|totally|absolutely))? (?:(?!not )[a-z]+ enough"
    r"|fine|ok(?:ay)?|good|great|perfect|lovely|nice|right|alright|correct|spot on)(?: now| as (?:is|it is|they are))?"
)
_WORD = r"(?: (?!(?:too|so|and|but|not|be|to|should|must|needs?|wants?|could|can|has|have|is|are|\w+er)\b)[a-z]+)"
_FAULT_VERB = "wobble|sag|bow|flex|creak|droop|buckle|overpower|dominate|block|hide|obscure|hurt|scratch"
_FAULT = (
    rf"(?: (?:is|are|keeps?) (?!look|feel|go|miss)\w+ing| (?:{_FAULT_VERB})s?"
    rf"| (?:looks?|feels?) like an?){_WORD}{{0,4}}"
    rf"| (?:get|dig|hit|catch|press|cut|rub|pinch|bump)(?:e?s)?{_WORD}{{0,5}} (?:my|our|your|his|her|people's) [a-z]+"
    rf"|{_COPULA}(?: currently{_WORD}{{1,3}}|{_WORD}{{1,3}} (?:right now|currently|at the moment|at present))"
)
_PRONOUN = re.compile(r"\b(?:it|them|they)\b")
_LEADING_REMARK = re.compile(
    rf"(?: (?:{_MEASURES}))?(?:{_APPROVAL}|(?P<fault>{_FAULT}))"
    r"(?:(?:[,;.:!]| -)(?: but| so)?| but| so) (?P<request>.+)"
)
# Any statement without a figure or a direction, if an order about its subject follows: "(the arms) feel cramped, spread
# them out". With "too wide" it is a request of its own.
_REMEDIED_REMARK = re.compile(
    rf"(?P<fault>(?:{_COPULA}| (?:gets?|takes?|sits?|sticks?|hangs?|dwarfs?|{_FAULT_VERB})s?\b)"
    rf"(?: (?!(?:too(?! much)|enough|and|but|be|to|should|must|needs?|\w+er|{_SIZES})\b)[a-z]+){{1,8}})"
    r"(?:[,;.:!]| -) (?:so )?"
    r"(?P<request>(?:(?:please|can you|could you) )?(?!(?:keep|leave|fix|sort|change|adjust)\b)[a-z]+ (?:it|them)\b.*)"
)
_TRAILING_REMARK = re.compile(rf"(?:[,;.]| -) (?:(?:it|they)(?:{_FAULT})|{_SUBJECT}{_APPROVAL}(?: though)?)\W*$")
# An alternative that is rejected, or an earlier state. Either is followed by the request.
_PREAMBLE = re.compile(
    r"^(?:(?:instead of|no need for) (?:an? )?\w+er [a-z ]+|[a-z ]+ (?:do|does)n't need to be (?:any )?\w+er"
    r"|(?:(?:last time|earlier|previously),? (?:you|we)|(?:we|i) tried)(?: (?!too\b)[a-z]+)+"
    r"|it(?:'s| is) an? [a-z]+ (?:now|at the moment))[,;.] (?!.*\b(?:them|they|same|undo)\b)"
)
_PRAISE = re.compile(r"^(?:i|we) (?:like|love) how [a-z]+ (the [a-z ]+ (?:is|are))\b")
# "The seat is 43 cm high; I need 47"
_PRESENT_LENGTH = re.compile(
    rf"(?:^|(?<=[.,;!] )){_SUBJECT}(?:{_COPULA}| was| were) (?:currently |now |only )?"
    rf"(?P<length>{LENGTH}) (?P<adjective>wide|long|deep|high|tall|thick)"
    r"(?: now| at the moment)?(?:[,;.]| -| and| but)+ (?P<request>\D*?)(?P<goal>\d*\.?\d+)(?P<unit> ?[a-z]+)?\W*$"
)


def resolve_remarks(grammar: NoteGrammar, text: str) -> str:
    """Return the lower-case `text` without its remarks. A request that has no subject takes that of the remark."""
    if (match := _TRAILING_REMARK.search(text)) and _is_subject(grammar, match["subject"] or ""):
        text = text[: match.start()]
    text = _remove_leading_remark(grammar, _PRAISE.sub(r"\1 fine", _remove_preamble(grammar, text)))
    if (match := _PRESENT_LENGTH.search(text)) and _is_subject(grammar, match["subject"]):
        goal = match["goal"] + (match["unit"] or match["length"].lstrip("0123456789."))
        is_goal = grammar.is_filler(match["request"], "room|space") and not re.search("take|too", match["request"])
        if is_goal and re.fullmatch(LENGTH, goal):
            return f"{text[: match.start()]}make {match['subject']} {goal} {match['adjective']}"
    return text


def _is_subject(grammar: NoteGrammar, text: str) -> bool:
    """Return whether `text` is one noun phrase or a pronoun, and no part of a request."""
    words = grammar.extract_noun(text)[1]
    return grammar.is_filler(words, _MEASURES) and not re.search(r"\b(?:make|sure|ensure|so|should)\b", words)


def _remove_preamble(grammar: NoteGrammar, text: str) -> str:
    """Remove a match of `_PREAMBLE`, unless the request depends on its noun."""
    if not (match := _PREAMBLE.match(text)):
        return text
    request = text[match.end() :]
    return request if grammar.find_nouns(request) or not grammar.find_nouns(match[0]) else text


def _remove_leading_remark(grammar: NoteGrammar, text: str) -> str:
    """Remove the first clause of `text`, if it is a remark about a part, or approves of the whole object."""
    spans = grammar.find_nouns(text) + [slice(*match.span()) for match in grammar.object_pattern.finditer(text)]
    spans += [slice(0, len("it"))] if re.match(r"it\b", text) else []
    span = min(spans, key=lambda span: span.start, default=None)
    if not span or not (match := _LEADING_REMARK.match(text, span.stop) or _REMEDIED_REMARK.match(text, span.stop)):
        return text
    if not re.fullmatch(r"(?:i think |hi\W+ )?(?:(?:the|this|its) (?:[a-z]+ed )?)?", text[: span.start]):
        return text
    noun, request = grammar.extract_noun(text[span])[0], match["request"]
    first_clause = re.split(r"[,;]|\band\b", request)[0]
    if not noun or grammar.find_nouns(first_clause) or grammar.object_pattern.search(first_clause):
        return request
    if _PRONOUN.search(first_clause):
        return _PRONOUN.sub(f"the {noun}", re.sub(r"(?<=\bit)'s|(?<=they)'re", " is", request), count=1)
    return text if match["fault"] else f"the {noun} {request}"
