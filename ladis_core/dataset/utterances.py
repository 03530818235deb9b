"""Generates requests to change one attribute, from the sentence forms in forms.toml."""

import re
from dataclasses import replace
from typing import NamedTuple

from numpy.random import Generator

from ladis_core.dataset.edit_attributes import DirectionTemplates, EditAttribute
from ladis_core.dataset.pattern_grammar import Patterns, expand_pattern, load_tables
from ladis_core.dataset.typo_augmentation import apply_typos
from ladis_core.language.encoding.label_set import ADVERB_AMOUNTS

_FORMS = load_tables("common", "forms")

_FORM_WEIGHTS = {
    "free": 19,
    "sentence": 12,
    "contrast": 9,
    "remark": 11,
    "note": 8,
    "comparison": 6,
    "order": 5,
    "complaint": 4,
    "description": 3,
    "statement": 7,
    "negation": 3,
    "measured": 3,
    "faulted": 2,
    "stated": 3,
    "scaled": 1,
}
_REQUEST_PATTERN = "\n".join(f"<{form}>" for form, weight in _FORM_WEIGHTS.items() for _ in range(weight))
_SINGULAR_AND_PLURAL = {
    "is": ("is", "are"),
    "has": ("has", "have"),
    "does": ("does", "do"),
    "it": ("it", "them"),
    "its": ("its", "their"),
    "they": ("it", "they"),
    "was": ("was", "were"),
    "a": ("a", ""),
    "~": ("s", ""),
}
# References that only some attributes define. A form that uses an undefined one is rejected and redrawn.
_OPTIONAL_REFERENCES = {
    *("adj", "comparative", "superlative", "opposite", "opposite comparative"),
    *("verb", "verbed", "participle", "gerund"),
    *("fault", "sentence", "free", "measure", "unit"),
    *("shaped", "sized opposite", "plain opposite", "from where"),
}
# (probability, regular expression, replacement pattern), so that no class depends on one function word.
_FUNCTION_WORD_SUBSTITUTIONS = (
    (0.12, r"\bthe(?= (?:\w+ )?(?:legs?|seat|back|arm|top|head|shade|shel))", "<determiner>"),
    (0.08, r"(?:(?<= is)|(?<= are)|(?<=ould)|(?<=\bI)) ", " <filler> "),
    (0.08, r"(?<=[a-z]) is\b(?= )", "'s"),
    (0.1, r"\btoo\b", "to"),
)
_DETERMINER_PATTERN = "(the|the|the|the|the|the|the|the|(its|the <name>'s|my|)|)"
_VARIANT_PROBABILITY = 0.4
_LIMIT_FORM_PROBABILITY = 0.5  # otherwise a limit is worded by the forms of its direction
_OWN_SENTENCE_PROBABILITY = 0.4  # for a limit, a target or a hold that has its own sentences
# These label the generated text: a wording that names a limit and has no gradation requests the limit.
_GRADATION = re.compile(
    r"\d|\b(?:more|less|too|enough|(?<!rather )than|bit|little|some\w*|further|notch\w*|as|so|such|much|how"
    r"|quite|fairly|rather(?! than)|kind of|sort of|pretty|twice|times|half|third|quarter|percent|degrees|deg"
    r"|side with|towards|nearer|closer|step|ticks|(?:straight|flatt|squar|round|sharp|boxi|steep)(?:er|est)|\w+ish)\b"
)
_REMOVAL = re.compile(
    r"\b(?:no|without|get rid of|remove|lose|ditch|kill|eliminate|undo|cancel) (?:the |any |a )?(?:\w+ )?"
    r"(?:curv|bend|bow|splay|rake|flar|taper|dip|dish|hollow|scoop|tilt|recline|lean|slope|slant|round|overhang|arch)"
)
_DEGREE_MARKER = "\0"  # follows each inserted adverb of degree; many forms have no position for one
_SLIGHT_DEGREE = re.compile(r"\b(?:a bit|a little|slight(?:ly)?|gent(?:le|ly)|a notch|a touch|a tad)\b")


class Utterance(NamedTuple):
    """A training sentence and the size of the change that it requests."""

    text: str
    amount: float = 1.0  # a value of `ADVERB_AMOUNTS`


def generate_utterance(attribute: EditAttribute, sign: int, rng: Generator) -> Utterance:
    """Generate one clause that requests an increase (`sign` = 1) or a decrease (-1) of `attribute`."""
    while True:
        degree = expand_pattern("slightly|plainly|plainly|plainly|plainly|much", {}, rng)
        text = _expand_request(_REQUEST_PATTERN, _sample_variant(attribute, rng), sign, degree, rng)
        if _DEGREE_MARKER not in text or degree == "plainly":  # A free-form sentence may contain its own adverb.
            degree = "slightly" if _SLIGHT_DEGREE.search(text) else "plainly"
        if degree != "plainly" or not _is_limit_wording(text, attribute, sign):
            return Utterance(augment_utterance(text, attribute.patterns, rng), ADVERB_AMOUNTS[degree])


def generate_limit_utterance(attribute: EditAttribute, sign: int, rng: Generator) -> str:
    """Generate a clause that runs `attribute` to its limit in the direction `sign`, which must have one."""
    direction = attribute.get_direction(sign)
    if not direction.limit.words or rng.random() < _LIMIT_FORM_PROBABILITY:
        limit = direction.limit
        pattern = limit.sentence if limit.sentence and rng.random() < _OWN_SENTENCE_PROBABILITY else "<limit>"
        templates = DirectionTemplates(adjective=limit.adjective, verb=limit.verb)
        limited = replace(attribute, more=templates) if sign > 0 else replace(attribute, less=templates)
        return augment_utterance(_expand_request(pattern, limited, sign, "plainly", rng), attribute.patterns, rng)
    while True:
        text = _expand_request(_REQUEST_PATTERN, attribute, sign, "plainly", rng)
        if _is_limit_wording(text, attribute, sign) and not _SLIGHT_DEGREE.search(text):
            return augment_utterance(text, attribute.patterns, rng)


def generate_target_utterance(attribute: EditAttribute, rng: Generator) -> str:
    """Generate a clause that sets `attribute`, which must have a unit, to a numeric value."""
    return _generate_undirected(attribute, attribute.target, "<target>", 1 if rng.random() < 0.8 else -1, rng)


def generate_hold_utterance(attribute: EditAttribute, rng: Generator) -> str:
    """Generate a clause that keeps `attribute` at its current value."""
    return _generate_undirected(attribute, attribute.hold, "<hold>", 1, rng)


def augment_utterance(text: str, patterns: Patterns, rng: Generator) -> str:
    """Randomly add an opening, a reason, a closing, function word variants and typos to `text`.

    `patterns` are those of the category.
    """
    opening, reason, closing = (
        expand_pattern(pattern, patterns, rng) if rng.random() < probability else ""
        for pattern, probability in (("<opening>", 0.12), ("<reason>", 0.07), ("<closing>", 0.07))
    )
    for probability, regex, pattern in _FUNCTION_WORD_SUBSTITUTIONS:
        if rng.random() < probability:
            text = re.sub(regex, expand_pattern(pattern, patterns, rng), text, count=1)
    text = " ".join(f"{opening} {text} {reason} {closing}".replace(_DEGREE_MARKER, "").split())
    text = text.replace("the 's", "its").replace("s's", "s'")
    return apply_typos(re.sub(r"\ba (?=[aeio])", "an ", text), rng)


def get_noun_patterns(noun: str) -> dict[str, str]:
    """Return the patterns that refer to `noun` or agree with it in number. An empty `noun` gives pronouns."""
    is_plural = bool(re.search(r"(s|feet)( (in|at|of) .*)?$", noun))
    patterns = {name: forms[is_plural] for name, forms in _SINGULAR_AND_PLURAL.items()}
    if not noun:
        return patterns | {"noun": "", "a": "", "@": "it|it|it|it|this|everything"}
    return patterns | {"noun": noun, "@": f"{_DETERMINER_PATTERN} {noun}"}


def _sample_variant(attribute: EditAttribute, rng: Generator) -> EditAttribute:
    if attribute.variants and rng.random() < _VARIANT_PROBABILITY:
        return attribute.variants[rng.integers(len(attribute.variants))]
    return attribute


def _is_limit_wording(text: str, attribute: EditAttribute, sign: int) -> bool:
    limit = attribute.get_direction(sign).limit
    if not limit.example or _GRADATION.search(text):
        return False
    return bool(limit.words and re.search(rf"\b(?:{limit.words})\b", text)) or bool(sign < 0 and _REMOVAL.search(text))


def _generate_undirected(attribute: EditAttribute, sentences: str, form: str, sign: int, rng: Generator) -> str:
    """Expand the attribute's own `sentences`, or the shared `form` with the words of the direction `sign`."""
    if sentences and (not attribute.more.example or rng.random() < _OWN_SENTENCE_PROBABILITY):
        text = _expand_request(sentences, attribute, sign, "plainly", rng)
    else:
        variant = _sample_variant(attribute, rng)
        text = _expand_request(form, variant if variant.unit else attribute, sign, "plainly", rng)
    return augment_utterance(text, attribute.patterns, rng)


def _expand_request(pattern: str, attribute: EditAttribute, sign: int, degree: str, rng: Generator) -> str:
    """Expand `pattern` with the words of `attribute`. The result may contain `_DEGREE_MARKER`."""
    direction_forms = _FORMS["increase" if sign > 0 else "decrease"]
    patterns = attribute.patterns
    while True:
        uses_pronoun = attribute.is_whole_object and not attribute.needs_noun and rng.random() < 0.5
        bindings = get_noun_patterns("" if uses_pronoun else expand_pattern(attribute.noun, patterns, rng))
        bindings |= {name: f"({adverbs}){_DEGREE_MARKER}" for name, adverbs in _FORMS[degree].items()}
        bindings |= _sample_inflections(attribute, sign, rng)
        bindings |= _get_attribute_bindings(attribute, bindings)
        try:
            return expand_pattern(pattern, patterns | direction_forms | bindings, rng)
        except KeyError as error:
            if error.args[0] not in _OPTIONAL_REFERENCES:
                raise


def _get_attribute_bindings(attribute: EditAttribute, inflections: Patterns) -> dict[str, str]:
    """Define the references that depend on whether `attribute` is a size, a shape or a style.

    The same form can imply opposite directions. "A bit thin" requests less thinness, but "a bit curved" requests a
    curve. "Not curved" requests less curvature, but "not elegant" requests more elegance.
    """
    is_size = attribute.unit == "length" or attribute.name.endswith("size")
    sources = {"sized opposite": "opposite"} if is_size else {"shaped": "adj"}
    if not attribute.is_style:
        sources["plain opposite"] = "opposite"
    bindings = {name: inflections[source] for name, source in sources.items() if source in inflections}
    if attribute.height_reference:
        bindings["from where"] = attribute.height_reference
    if attribute.measure:
        bindings["measure"] = attribute.measure
    if attribute.unit:
        bindings["unit"] = f"<{attribute.unit}>"
    return bindings


def _sample_inflections(attribute: EditAttribute, sign: int, rng: Generator) -> dict[str, str]:
    """Draw an adjective for the direction `sign` and for its opposite, and a verb for `sign`, and inflect them."""
    direction, opposite = attribute.get_direction(sign), attribute.get_direction(-sign)
    bindings = {name: pattern for name in ("fault", "sentence", "free") if (pattern := getattr(direction, name))}
    for templates, positive_name, comparative_name in (
        (direction, "adj", "comparative"),
        (opposite, "opposite", "opposite comparative"),
    ):
        if templates.adjective:
            positive, _, comparative = expand_pattern(templates.adjective, attribute.patterns, rng).partition("/")
            bindings[positive_name] = positive
            bindings[comparative_name] = comparative or f"more {positive}"
    if direction.adjective:
        bindings["superlative"] = re.sub(r"er\b", "est", bindings["comparative"], count=1).replace("more ", "most ")
    if direction.verb:
        verb, _, particle = expand_pattern(direction.verb, attribute.patterns, rng).partition("/")
        stem = re.sub(r"^([^aeiou]*[aeiou])([bdgmnpt])$", r"\1\2\2", verb).removesuffix("e")  # slim: slimm-ed
        bindings["verbed"] = f"{verb} @ {particle}|{verb} {particle} @"
        bindings["verb"] = f"{verb} {particle}"
        bindings["participle"] = f"{stem}ed {particle}"
        bindings["gerund"] = f"{stem}ing {particle}"
    return bindings
