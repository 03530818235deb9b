"""Parse a relation between two dimensions: "back as wide as the seat", "twice as wide as it is deep"."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from ladis_core.categories.member_vocabulary import MemberAttribute
from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_interpretation import ADJECTIVES
from ladis_core.language.notes.clauses import MemberConstraint, MemberMeasure, Note, format_length, format_percentage
from ladis_core.language.notes.note_grammar import (
    FACTOR,
    LENGTH,
    IncompleteNoteError,
    NoteGrammar,
    parse_factor,
    parse_length,
)
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.quantities.figures import simplify_figures
from ladis_core.language.quantities.quantity_parser import Quantity, Relation

# The ratio by which "thicker than" and any other comparative exceed their reference.
PLAIN_THICKNESS_RATIO, PLAIN_SIZE_RATIO = 1.25, 1.1
SMALL_EXPONENT, LARGE_EXPONENT = 0.55, 1.7

# For each adjective that can follow a length: its other forms, its comparatives, and those of its antonyms.
_WORD_FORMS = {
    "wide": ("wide|broad|narrow|widths?|breadth|widen", "wider|broader", "narrower"),
    "deep": ("deep|shallow|depths?|deepen", "deeper", "shallower"),
    "long": ("long|lengths?|lengthen", "longer", "(?!)"),
    "high": ("high|tall|low|heights?|level|raise|lift|drop", "higher|taller", "lower"),
    "thick": ("thick|thin|slim|thickness(?:es)?|section|thicken", "thicker|fatter|chunkier", "thinner|slimmer"),
    "in diameter": ("diameters?", "(?!)", "(?!)"),
}
_MEMBER_ATTRIBUTES: dict[str, MemberAttribute] = {
    "wide": "width",
    "deep": "depth",
    "long": "length",
    "high": "height",
    "thick": "thickness",
    "in diameter": "thickness",
}
_POSITIVE = "|".join(forms[0] for forms in _WORD_FORMS.values())
_INCREASE = "|".join(forms[1] for forms in _WORD_FORMS.values())
_COMPARATIVE = "|".join(f"{forms[1]}|{forms[2]}" for forms in _WORD_FORMS.values()) + "|shorter"
_BOUND = r"(?:(?P<bound>at least|at most|no more than|no less than|no|not|never) (?:be )?(?:any )?)?"
_DEGREE = r"(?P<small>slightly|(?:a )?(?:little bit|little|bit|touch|tad))|(?P<large>much|a lot|far|considerably)"
_CONNECTORS = [
    re.compile(pattern)
    for pattern in (
        rf"{_BOUND}(?:(?P<factor>{FACTOR}) )?\bas (?P<word>{_POSITIVE}) as\b",
        rf"{_BOUND}(?:(?:(?P<offset>{LENGTH})|(?P<change>{FACTOR})|{_DEGREE}) )?\b(?P<word>{_COMPARATIVE}) than\b",
        rf"{_BOUND}(?P<offset>{LENGTH}) (?P<word>above|below)\b(?! (?:the )?(?:seat|floor|ground))",
        r"\b(?P<bound>not|never) (?:be|go|come|stick|rise|extend)(?: up)? (?P<word>above|below)\b",
        r"\b(?P<word>level|flush|even|in line|lines? up|lined up|align(?:ed|s)?) (?:with|to)\b",
        rf"\bsame (?:overall )?(?P<word>{_POSITIVE}) as\b",
        rf"{_BOUND}(?P<factor>{FACTOR})(?: of)?(?= (?:the|its|their|that of) )",
        r"(?:\b(?:same as|equal to|identical to|equals?)\b|=)",
        r"\b(?:match(?:es|ing)?)\b(?!.* (?:to|with) )",
        rf"\b(?:to|with)(?: (?P<bound>at least|at most))?(?: (?P<factor>{FACTOR}) of)?(?= the )",
    )
]
_TOP_OF = r"\b(?:top|upper)(?: edge)? of\b"  # not the top of a table
_VERTICAL_WORDS = "above|below|flush|even|in line|line|lines? up|lined up|align(?:ed|s)?"
_EXTERNAL_REFERENCE = re.compile(
    rf"\b(?:as (?:{_POSITIVE}) as|same (?:{_POSITIVE}) as|level with)"
    r" ((?:the|my|our|an?) (?!original|current|present|old|existing)[a-z ]+)$"
)
_TRAILING_OFFSET = re.compile(rf" (?P<sign>plus|minus) (?P<length>{LENGTH})$")
_SIDE_FILLER = "up|down|match|increase|reduce|decrease|extend|stretch|cut|trim|until|till|select\\w+"


class _Side(NamedTuple):
    """One side of a relation. Either field is empty if it is left out."""

    noun: str
    adjective: str
    dimension: str = ""  # if the side is the exact name of one


def parse_relation(grammar: NoteGrammar, text: str, antecedent: str) -> Note | None:
    """Return the constraints of `text`, or None if it relates no two dimensions of the object.

    Args:
        grammar: The nouns of the category.
        text: One lower-case clause.
        antecedent: The noun of the previous clause, to which a pronoun refers.

    Raises:
        LadisError: A side of the relation cannot be measured.
    """
    simplified = re.sub(r"\bcan(?:'t|not)\b", "must not", simplify_figures(text)).replace("n't ", " not ")
    if trailing := _TRAILING_OFFSET.search(simplified):
        simplified = simplified[: trailing.start()]
    for match in (match for connector in _CONNECTORS for match in connector.finditer(simplified)):
        groups = {name: value for name, value in match.groupdict().items() if value}
        if not (sides := _parse_sides(grammar, match, groups.get("word", ""), antecedent)):
            continue
        relation, factor, offset = _parse_amount(groups, sides[0].adjective)
        if trailing:
            offset += parse_length(trailing["length"]) * (1 if trailing["sign"] == "plus" else -1)
        if not factor:
            raise LadisError(f'"{text}" would leave nothing. Give a factor above 0.')
        return _create_note(grammar, text, *sides, factor, Quantity(offset, "metres", relation))
    if external := _EXTERNAL_REFERENCE.search(simplified):
        raise IncompleteNoteError(
            f'"{text}" compares with {external[1]}, which cannot be measured on this {grammar.category.noun}. '
            "Give a figure instead."
        )
    return None


def _parse_sides(grammar: NoteGrammar, match: re.Match[str], word: str, antecedent: str) -> tuple[_Side, _Side] | None:
    """Return the subject and the reference around the connector `match`, each completed from the other."""
    left, right = match.string[: match.start()], match.string[match.end() :]
    if head := re.search(r"\b(?:front|rear|back|hind|left|right) (\w+s)\b", left):
        right = re.sub(r"\b(?:ones|pair|two)\b|(?<=\bfront)$|(?<=\brear)$", f" {head[1]}", right).replace("  ", " ")
    subject, reference = _parse_side(grammar, left), _parse_side(grammar, grammar.remove_purpose(right))
    if not subject or not reference or not any(reference):
        return None
    if not _is_own_relation(grammar, match, subject, reference):
        return None
    adjective = _get_adjective(word) or subject.adjective or reference.adjective
    is_preposition = match[0].startswith(("to", "with"))  # "give height to the back" is no relation
    if is_preposition and not (
        reference.adjective or reference.dimension or re.search(r"match|align|level|line", left)
    ):
        return None
    if word == "shorter":
        adjective = "long" if subject.noun.endswith("s") else "high"
    if not (adjective or subject.dimension) or (word and subject.adjective not in ("", adjective, "high")):
        return None
    subject = subject._replace(noun=subject.noun or antecedent, adjective=adjective)
    has_own_subject = reference.noun or grammar.object_pattern.search(right) or "overall" in right
    reference = reference._replace(
        noun=reference.noun if has_own_subject else subject.noun, adjective=reference.adjective or adjective
    )
    return None if subject == reference else (subject, reference)


def _is_own_relation(grammar: NoteGrammar, match: re.Match[str], subject: _Side, reference: _Side) -> bool:
    """Return whether the connector `match` relates two dimensions of the edited object, along a known axis."""
    left, right = match.string[: match.start()], match.string[match.end() :]
    # "As high as my sofa", "as long as I am tall", "broader than the seat needs"
    if re.search(rf"\b(?:my|our|an?) {grammar.object_pattern.pattern}|^ (?:i am|we are|you are)\b| needs$", right):
        return False
    if match.groupdict().get("factor") == match[0]:  # In "halve the height of the back", the factor is the verb.
        return any(subject) or bool(re.search(r"\b(?:it|them|they)\b", left))
    if re.search("line|align", left + match[0]):  # Two different parts can also be aligned in plan.
        is_pair = subject.noun.split()[-1:] == reference.noun.split()[-1:]
        return is_pair or bool(re.search(rf"\b(?:{_POSITIVE}|{_COMPARATIVE}|tops?|down|up in)\b", match.string))
    return True


def _parse_side(grammar: NoteGrammar, text: str) -> _Side | None:
    """Return the noun and the adjective in `text`, or None if it has any other content."""
    category = grammar.category
    name = re.sub(r"^\s*(?:set )?the ", "", text).strip().replace(category.noun, category.name)
    if name in category.dimensions:
        return _Side(grammar.extract_noun(name)[0], _get_adjective(name.rpartition(" ")[2]), name)
    words = rf"\b(?:{_POSITIVE}|{_COMPARATIVE}|align|line)\b"
    noun, remainder = grammar.extract_noun(re.sub(_TOP_OF, "height of", text))
    adjectives = set(map(_get_adjective, re.findall(words, remainder)))
    if len(adjectives) > 1 or not grammar.is_filler(re.sub(words, " ", remainder), _SIDE_FILLER):
        return None
    if not noun and grammar.object_pattern.search(remainder):
        noun = category.noun
    return _Side(noun, "".join(adjectives))


def _get_adjective(word: str) -> str:
    if re.fullmatch(_VERTICAL_WORDS, word):
        return "high"
    return next((adjective for adjective, forms in _WORD_FORMS.items() if re.fullmatch("|".join(forms), word)), "")


def _parse_amount(groups: dict[str, str], adjective: str) -> tuple[Relation, float, float]:
    """Return the relation, the factor and the offset in meters that the `groups` of a connector state."""
    word, bound = groups.get("word", ""), groups.get("bound", "")
    is_comparative = bool(re.fullmatch(f"{_COMPARATIVE}|above|below", word))
    sign = 1 if not is_comparative or re.fullmatch(f"{_INCREASE}|above", word) else -1
    relations: dict[int, Relation] = {1: "at least", 0: "to", -1: "at most"}
    direction = sign * (0 if not bound else 1 if bound in ("at least", "no less than") else -1)
    if "offset" in groups:
        return relations[direction], 1.0, sign * parse_length(groups["offset"])
    if "change" in groups:
        change = parse_factor(groups["change"])
        is_multiple = groups["change"].endswith(("times", "x")) and change > 1
        return relations[direction], change**sign if is_multiple else max(1 + sign * change, 0), 0.0
    plain_ratio = PLAIN_THICKNESS_RATIO if adjective == "thick" else PLAIN_SIZE_RATIO
    if is_comparative and not bound:
        exponent = SMALL_EXPONENT if "small" in groups else LARGE_EXPONENT if "large" in groups else 1
        return relations[sign], round(plain_ratio ** (sign * exponent), 2), 0.0
    if "factor" in groups:
        return relations[direction], parse_factor(groups["factor"]), 0.0
    is_strict = not is_comparative and bound in ("not", "never")  # "not as wide as" is "narrower than"
    return relations[direction], round(1 / plain_ratio, 2) if is_strict else 1.0, 0.0


def _create_note(
    grammar: NoteGrammar, text: str, subject: _Side, reference: _Side, factor: float, quantity: Quantity
) -> Note | None:
    """Name the dimensions of both sides, and create the subject's constraint and the reference's hold.

    Return None if two things are to be level, and one of them has no height: "top flush with the base".
    """
    attribute, reference_attribute = (_name_attribute(grammar, side, text) for side in (subject, reference))
    is_member = isinstance(attribute, MemberClause)
    # A part is as tall as its top is high, and a member as it is long from bottom to top.
    is_size = (
        isinstance(attribute, MemberClause) and attribute.action != "part" and re.search(r"\b(?:tall|short)", text)
    )
    is_level = subject.adjective == reference.adjective == "high" and not is_size
    is_level &= not (subject.dimension and reference.dimension)
    if is_level and "slat thickness" in (attribute, reference_attribute):  # the encoder's reading of "high slats"
        raise LadisError(f'"{text}" compares heights, and one side has none that can be set. Give a figure instead.')
    fields: dict[str, Any] = {"factor": factor, "reference": ""}
    if isinstance(reference_attribute, MemberClause):
        if not reference_attribute.selector.noun:
            raise LadisError(f'"{text}" compares the selection with itself. Name a part or a member, or give a figure.')
        fields["member_reference"] = _create_measure(reference_attribute, reference, is_level, is_member)
        reference_phrase = reference_attribute.selector.format_phrase()
        if not is_member or reference.adjective != subject.adjective:
            reference_phrase = f"{_MEMBER_ATTRIBUTES[reference.adjective]} of the {reference_phrase}"
    else:
        name = reference.dimension or reference_attribute
        fields["reference"] = _get_floor_dimension(grammar, reference, name) if is_level else name
        reference_phrase = fields["reference"].replace(grammar.category.name, grammar.category.noun)
    if quantity.value:
        reference_phrase += f" {'plus' if quantity.value > 0 else 'minus'} {format_length(quantity.value)}"
    amount = " ".join(filter(None, [quantity.relation.removeprefix("to"), format_percentage(factor) * (factor != 1)]))

    if isinstance(attribute, MemberClause):
        measure = _create_measure(attribute, subject, is_level, True)
        adjective = "high" if is_level else ADJECTIVES[measure.attribute][2]
        sentence = f"make the {measure.selector.format_phrase()} {amount} as {adjective} as the {reference_phrase}"
        return Note([], [_create_member_constraint(grammar, text, sentence, attribute, measure, quantity, fields)])

    name = subject.dimension or attribute
    name = _get_floor_dimension(grammar, subject, name) if is_level else name
    if "flush" in text and fields["reference"] and not fields["reference"].endswith((" height", " top")):
        return None
    if name == fields["reference"]:
        raise LadisError(f'"{text}" compares the {name} with itself. Name two different dimensions.')
    words = ["set the", name.replace(grammar.category.name, grammar.category.noun), "to", amount, "of" * (factor != 1)]
    sentence = " ".join(filter(None, [*words, "the", reference_phrase]))
    clauses: list[Clause] = [grammar.create_constraint(text, sentence, attribute, quantity, dimension=name, **fields)]
    if isinstance(reference_attribute, str):
        hold = grammar.create_constraint(text, sentence, reference_attribute, None, dimension=fields["reference"])
        clauses.append(hold)
    return Note(clauses, [])


def _create_measure(clause: MemberClause, side: _Side, is_level: bool, is_compared_to_member: bool) -> MemberMeasure:
    """Return what `side` measures. A rail is as wide as another across its grain, and as a seat from end to end."""
    if is_level or (side.adjective == "wide" and not is_compared_to_member):
        return MemberMeasure(clause.selector, "top" if is_level else "span")
    return MemberMeasure(clause.selector, _MEMBER_ATTRIBUTES[side.adjective])


def _create_member_constraint(
    grammar: NoteGrammar,
    text: str,
    sentence: str,
    clause: MemberClause,
    measure: MemberMeasure,
    quantity: Quantity,
    fields: dict[str, Any],
) -> MemberConstraint:
    """Convert `clause`, which gives the subject's members an arbitrary length, to a relation with these `fields`."""
    assert clause.proxy_clause
    if fields.get("member_reference") == measure:
        raise LadisError(f'"{text}" compares the {measure.selector.format_phrase()} with itself. Name two members.')
    action, proxy_clause = clause.action, replace(clause.proxy_clause, quantity=quantity)
    if action == "part":
        proxy_clause = grammar.create_constraint(text, "", proxy_clause.attribute, quantity)
    elif measure.attribute == "top":
        action = "position"
    return MemberConstraint(
        text,
        clause.selector,
        action,
        proxy_clause,
        "up" if action == "position" else "",
        sentence=" ".join(sentence.split()),
        member_subject=measure,
        **fields,
    )


def _get_floor_dimension(grammar: NoteGrammar, side: _Side, name: str) -> str:
    """Return the dimension that measures the height of `side` from the floor. `name` is the encoder's choice."""
    dimensions = grammar.category.dimensions
    name = f"{side.noun} height" if f"{side.noun} height" in dimensions else name
    return dimensions[name].floor_dimension or name


def _name_attribute(grammar: NoteGrammar, side: _Side, text: str) -> str | MemberClause:
    """Return the attribute that changes the dimension of `side`, or a clause if it is about single members."""
    if not side.dimension:
        clause = grammar.name_dimension(side.noun, side.adjective, text)
        return clause if isinstance(clause, MemberClause) else clause.attribute
    dimensions = grammar.category.dimensions
    attribute = next(
        (name for name in dimensions if dimensions[name].floor_dimension == side.dimension), side.dimension
    )
    is_trained = any(label.attribute == attribute for label in grammar.parser.intent_labels)
    if not is_trained and side.adjective:  # The frame raises the mattress.
        return _name_attribute(grammar, side._replace(dimension=""), text)
    if not is_trained or dimensions[attribute].kind != "size":
        raise LadisError(f'"{text}" relates the {side.dimension}, and only lengths of parts can be related.')
    return attribute
