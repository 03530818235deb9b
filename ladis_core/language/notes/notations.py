"""Rewrite the notations of a note whose meaning spans several clauses, so that each clause can be parsed by itself."""

import re

from ladis_core.language.notes.note_grammar import LENGTH, NoteGrammar
from ladis_core.language.quantities.numerals import LENGTH_UNIT_PATTERN

_NUMBER = r"(?<![\d.])\d*\.?\d+"
_ADJECTIVE = "wide|long|deep|high|tall|thick"
_SIZE = f"{_ADJECTIVE}|narrow|short|shallow|low|thin|big|large|small|heavy|chunky|bulky|skinny"
_COUNT = r"\d+|two|three|four|five|six|seven|eight|nine|ten"
_MEASURE = "width|depth|length|height|thickness|diameter"
_FORM = "curve|curvature|bend|taper|splay|recline"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\bdia\b\.?": "diameter",
        "[\u00f8\u2300] ?(?=\\d)": "diameter ",
        r"\bsh\b:?(?= ?\d)": "seat height",
        # "top 30 mm thick and legs 60 mm"
        rf"({LENGTH} (thick|wide)(?:,| and) (?:the )?[a-z]+(?<=s) {LENGTH})(?=[.,;]|$)": r"\1 \2",
        # Without "at all", the text encoder reads these as a reduction.
        rf"\b(?:remove|eliminate|get rid of|lose|take) (?:all )?the ({_FORM})(?: out)? (?:from|of|in|on|off) "
        r"(the (?:front |rear )?\w+)": r"no \1 in \2 at all",
        # "2200 long x 1000 wide mm"
        rf"({_NUMBER}) ({_ADJECTIVE}) \(?([cm]m)\)?$": r"\1 \3 \2",
        rf"(\d\W*(?:[a-z]+ )?(?:{_ADJECTIVE})) (?:x|by) (?=\d)": r"\1, ",
        # "L 1600 W 800 H 740 mm"
        rf"(\b[wdhl][ :]?{_NUMBER}(?: ?[cm]?m)?),? (?=[wdhl][ :]?\d)": r"\1 x ",
        # "thicker stretchers, about 30% more"
        rf"(\wer\b[^,\d]*), (?:by )?(?:about |say |maybe |roughly )?({LENGTH}|{_NUMBER} ?%) more\W*$": r"\1 by \2",
        # "legs and stretchers should be the same thickness"
        rf"\b(\w+) and ((?:the )?(?:\w+ )??\w+) ((?:(?:should|must|needs?|to|be|have|are|both|at|all) )*"
        rf"the same (?:{_MEASURE}))(?=[.,;!]|$)": r"\1 \3 as \2",
        rf"\b(\w+) and ((?:the )?(?:\w+ )??\w+) ((?:(?:should|must|to|be) )*)"
        rf"equally ({_ADJECTIVE})\b": r"\1 \3as \4 as \2",
        r"\b(?:between|from) the (?:floor|ground) (?:and|to) (?:the (?:underside|bottom) of )?(?:the )?"
        r"(?:underside|bottom|apron|frame|carcass|sofa|couch|bed)\b": "of clearance underneath",
        r"\b(?:the )?(?:apron|underside)\b([a-z ]*? )"
        rf"({LENGTH}) (?:off|above|from) the (?:floor|ground)\b": r"\1\2 of clearance underneath",
        r"\b(clear(?:ance)?|free|room|space|\d ?[a-z]+) (?:under|below|beneath) the apron\b": r"\1 underneath",
        rf"\b(should|must|to) overhang by ({LENGTH})": r"overhang \1 be \2",
        # A complaint about the whole object's height, which the next clause remedies.
        r"(?:^|(?<=[.;!?] ))it(?:'s| is) (?:\w+ ){1,3}(?:low|high|tall|short)(?: for \w+ \w+)?[,.] (?:so )?"
        r"(?=(?:raise|lower|lift|drop|shorten|lengthen|take \S+ \w+ off) the (?:seat|legs)\b)": "",
        # A complaint is about its subject, whatever it is compared with.
        rf"\b((?:is|are|looks?|seems?|feels?|sits?) a (?:bit|little|tad|touch)) ({_SIZE}) (?=for )": r"\1 too \2 ",
        r"\b(too [a-z]+) (?:for|next to|compared (?:to|with)) (?:th[aeio]\w*|its) [a-z]+(?=[,.;!]|$)": r"\1",
        rf"\btoo (long|wide|deep|tall|high|thick)\W+ (?:so |please )?(?:take|cut|trim|knock|shave) ({LENGTH}) off"
        r"(?: it| them)?(?=[,.;!]|$)": r"\2 too \1",
        rf"(?: not|n't) ({_ADJECTIVE}) enough\W+ (?:so |please )?add ({LENGTH})(?=[,.;!]|$)": r" to be \2 more \1",
        rf"\b((?:half|twice|times) as (?:{_ADJECTIVE})) as (?:it is|they are) (?:now|currently|at the moment)\b": r"\1",
        rf"\b({_ADJECTIVE}) enough (?:to|for) [a-z ]+, (?:say |about |around )*({LENGTH})(?=[,.;!]|$)": r"\2 \1",
        r"\b(keep|leave) everything(?=,? but )": r"\1 everything else",
        # "Nine slats, not seven"
        rf"\b((?:{_COUNT}) [a-z]+s), not (?:{_COUNT})(?=[,.;!]|$)": r"\1",
        # "800 wide x 300 deep x 1800 high"
        r"\b(\d+) (w)ide, (\d+) (d)eep, (\d+) (?:high|tall)$": r"\2 \1 x \4 \3 x h \5",
        # "Legs 70 x 70 mm"
        rf"(?<=legs )({_NUMBER}) ?x ?\1 ?mm(?=[,.;!]|$)": r"\1 mm thick",
        # "The tubing should be 22 mm"
        r"^(?:all )?(?:the )?(tubing|tubes?|timber|stock) (?:(?:should|must|needs?|to|be) )*"
        rf"({LENGTH})(?: thick| diameter)?(?=[,.;!]|$)": r"use \2 \1",
        rf"\b(?:put|set|with) (the (?:seat|arms|armrests)) at ({LENGTH})(?=[,.;!]|$| and )": r", make \1 \2 high",
        r"\b(?:do not|don't|never) make ([a-z ]+?) (?:any )?(\w+er than \d)": r"make \1 no \2",
        r" would (?:work|look|be) (?:better|nicer) than\b": " instead of",
        # Elsewhere, "drop" lowers a member.
        r"\b(?:let's|we're|we are|we'll) drop(?:ping)? (the(?: [a-z]+){1,2})(?=[,.;!]|$)": r"remove \1",
        r"\bdrop (the(?: [a-z]+){1,2}) (?:altogether|entirely|completely)\b": r"remove \1",
        # A new base replaces the old one.
        r"\b(?:scrap|ditch|lose|drop|remove|get rid of) the (?:(?:sled |star |pedestal )?base|pedestal|legs)"
        r"(?:[,.;]| and)+ (?:go with|use|give it|put it on) (?=four legs|an? (?:sled|star|pedestal))": "give it ",
        r",? so (?:that )?(?:it is|it's|they are|they're) (?:out of the way|away from)\b[a-z ]*(?=[.!]?$)": "",
        # These members are nowhere else, so the phrase does not relate them to a part.
        r"\b(spokes|aprons?|skirt) (?:on|of|under) the (?:base|top|tabletop|seat)\b(?! (?:rail|edge))": r"\1",
        r"\b(?:stretchers|cross ?bars|rungs) between the legs\b": "stretchers",
        r"\b(handles|knobs|pulls) (?:on|of) the (?:drawers|doors)\b": r"\1",
    }.items()
]
_UNITLESS_FIGURE = re.compile(rf"{_NUMBER}(?= (?:{_ADJECTIVE})\b)|\b(?:{_MEASURE}) {_NUMBER}(?=,? and |[,;] |$)")
_COMMON_UNIT = re.compile(rf",? \(?all in ({LENGTH_UNIT_PATTERN})\)?$")
_UNIT = re.compile(rf"\d[ -]?({LENGTH_UNIT_PATTERN})")
# "Our table is 74 cm high, and the arms must fit under it"
_STATED_SPACE = re.compile(
    rf"^(?P<statement>(?:(?:we|i)(?:'ve got| have| got)|the|our|my|it(?:'s| is) going)\b[^\d,;]*(?P<length>{LENGTH})"
    r"[^\d,;.]*?)(?:[,.;]| and| so| but)+ (?P<request>\D*\b(?:under(?:neath)?|beneath|below|through|in(?:to|side)?"
    r"|clears?|(?P<comparison>than))) (?:it|that|there)\b"
)


def rewrite_notations(grammar: NoteGrammar, text: str) -> str:
    """Return the lower-case `text` with a unit on each figure, and each relation and clearance in one clause."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if len(units := {*_UNIT.findall(text), *_COMMON_UNIT.findall(text)}) == 1:  # "45 cm high and 48 wide"
        text = _UNITLESS_FIGURE.sub(rf"\g<0> {min(units)}", _COMMON_UNIT.sub("", text))
    match = _STATED_SPACE.match(text)
    if not match or grammar.find_nouns(match["statement"]):
        return text
    words = re.findall(rf"\b(?:{_ADJECTIVE}|door|table|desk)", match["statement"])
    space = match["length"] if match["comparison"] else " ".join(["a", match["length"], *words, "space"])
    return f"{match['request']} {space}{text[match.end() :]}"
