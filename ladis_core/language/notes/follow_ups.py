"""Resolve a reference to the previous edit into an ordinary prompt: "a bit more", "undo that", "same for the arms"."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

from ladis_core.errors import LadisError
from ladis_core.language.notes.clauses import Constraint, MemberConstraint, Note, format_percentage
from ladis_core.language.notes.comment_removal import remove_comments
from ladis_core.language.notes.follow_up_phrases import (
    FIGURE,
    OTHER_SIDE,
    FollowUpPhrase,
    classify_follow_up,
    create_missing_edit_error,
    parse_follow_up_phrase,
)
from ladis_core.language.notes.note_grammar import LENGTH, NoteGrammar, parse_factor, parse_length
from ladis_core.language.notes.note_parser import SEPARATOR, NoteParser, split_strength
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.quantities.quantity_parser import Quantity
from ladis_core.option_table import STRENGTH

# For "a bit", no adverb and "a lot": what "more" adds to the strength, and what "less" multiplies it by.
MORE_INCREMENTS = {"small": 0.4, "plain": 0.6, "large": 1.0}
LESS_FACTORS = {"small": 0.7, "plain": 0.5, "large": 0.3}

_REMARK = re.compile(r"\b(?:too|not|wrong|worse|looks?|hate|ugly|odd|weird|mistake)\b|n't\b")
# The start of "no, lower" and of "I meant thicker", which reject the previous edit.
_REJECTION = re.compile(r"^(?:(?:no|nope|sorry|oops)\W+)*(?:(?:no|nope)\W+|i (?:meant|said|wanted) )|,? instead$")
# "even thinner", "make them longer", "a bit wider"
_ELLIPSIS = re.compile(
    rf"\b(?:them|they|even|still|too|enough)\b|^(?:(?:a (?:bit|little|touch)|much|slightly|{LENGTH}) )?\w+er$"
)
_NEUTRAL_SUBJECT = r"^(?:make it|(?:now )?(?:it|that|this)(?: is|'s| looks)) "

Action = Literal["append", "replace", "undo"]
ClauseType = TypeVar("ClauseType", bound=Clause)

_OPPOSITE_SIDES = {"left": "right", "right": "left", "front": "rear", "rear": "front"}


class FollowUp(NamedTuple):
    """An ordinary `prompt` that is applied to the result of the previous edit, or to its source in its place."""

    action: Action
    prompt: str  # empty for "undo"
    repeats_request: bool = True  # it is about the same members, and under the same locks


def resolve_follow_up(
    parser: NoteParser, prompt: str, previous_prompt: str, previous_strength: float = 1.0
) -> FollowUp | None:
    """Return what `prompt` means after the previous edit, or None if it does not refer to that edit.

    Args:
        parser: The parser of the edited object's category.
        prompt: The text as it was typed.
        previous_prompt: The interpretation of the previous edit, joined with "; ", or "" if there is none.
        previous_strength: The `strength` of that edit.

    Raises:
        LadisError: `prompt` is a follow-up, and there is no previous edit or it does not apply to that edit.
    """
    grammar = parser.grammar
    text = grammar.parser.normalize_prompt(prompt)
    phrase = parse_follow_up_phrase(grammar, text)
    if not previous_prompt:
        if phrase:
            raise create_missing_edit_error(text)
        return None
    splits = [(text[: match.start()], text[match.end() :]) for match in SEPARATOR.finditer(text)]
    for head, tail in () if phrase else reversed(splits):  # "undo that and make the legs thicker"
        if (head_phrase := parse_follow_up_phrase(grammar, head)) and head_phrase.intent == "undo":
            request = re.sub(r"^(?:and|then) | instead\b(?! of)", "", tail)
            return FollowUp("replace", request, repeats_request=False)
    for head, tail in () if phrase else splits:  # "a bit more, and make the seat wider"
        nouns = [tail[span].split()[-1].rstrip("s") for span in grammar.find_nouns(tail)]
        is_addition = text[len(head) :].lstrip(",;. ").startswith(("and ", "then ")) and nouns
        if is_addition and not any(noun in previous_prompt for noun in nouns) and parse_follow_up_phrase(grammar, head):
            return _add_request(resolve_follow_up(parser, head, previous_prompt, previous_strength), tail)
    for head, tail in splits:  # "the legs are too thin now, go halfway back"
        is_remark = _REMARK.search(head) and not re.search(r"\d", head)
        if not phrase and is_remark and _is_about_edit(grammar, head, previous_prompt):
            phrase = parse_follow_up_phrase(grammar, tail)
    if not phrase and _is_about_edit(grammar, text, previous_prompt):
        request = remove_comments(grammar, text).text or text
        phrase = parse_follow_up_phrase(grammar, request) or classify_follow_up(grammar, text)
        text = text if phrase or _REJECTION.search(text) else request
    if phrase and phrase.intent == "undo" and not phrase.figure:
        return FollowUp("undo", "")
    if phrase and phrase.may_be_motion and "selection" in previous_prompt:
        return None
    names_subject = grammar.find_nouns(text) or grammar.object_pattern.search(text)
    if not phrase and (names_subject or not (_ELLIPSIS.search(text) or _REJECTION.search(text))):
        return None
    try:
        note = parser.parse_prompt(previous_prompt, () if "selection" in previous_prompt else None)
    except LadisError as error:  # It is the title of a completion or of a suggestion.
        if phrase:
            raise LadisError(f'"{text}" cannot follow "{previous_prompt}", which can only be undone.') from error
        return None
    resolver = _FollowUpResolver(parser, text, replace(note, strength=note.strength * previous_strength))
    return resolver.resolve_phrase(phrase) if phrase else resolver.resolve_ellipsis()


def _is_about_edit(grammar: NoteGrammar, text: str, previous_prompt: str) -> bool:
    """Return whether `text` names no other part than those of `previous_prompt`."""
    return all(text[span].split()[-1].rstrip("s") in previous_prompt for span in grammar.find_nouns(text))


def _add_request(follow_up: FollowUp | None, request: str) -> FollowUp | None:
    """Return `follow_up` with the ordinary `request`, to which its strength does not apply."""
    if not follow_up:
        return None
    prompt, strength = split_strength(follow_up.prompt)
    suffix = f" at {format_percentage(strength)} strength" if strength != 1 else ""
    sentences = [sentence + suffix for sentence in prompt.split("; ")]
    return follow_up._replace(prompt="; ".join([*sentences, re.sub(r"^(?:and|then) ", "", request)]))


class _FollowUpResolver:
    """Rewrites `previous`, the parsed previous edit, as the follow-up `text` asks."""

    def __init__(self, parser: NoteParser, text: str, previous: Note) -> None:
        self._parser, self._text, self._previous = parser, text, previous
        self._edits = _list_edits(previous)
        self._is_continuous = bool(previous.scaling) or any(not clause.is_restructuring for clause in self._edits)

    def resolve_ellipsis(self) -> FollowUp | None:
        """Give the previous edit's subject to a request that has none, such as "even thinner" or "too thin"."""
        grammar, text = self._parser.grammar, _REJECTION.sub("", self._text)
        sentences = self._parser.format_note(replace(self._previous, strength=1.0))
        if len(nouns := {grammar.extract_noun(sentence)[0] for sentence in sentences}) > 1 or not all(nouns):
            return None
        request, pronoun_count = re.subn(r"\bthe[my]\b", f"the {min(nouns)}", text, count=1)
        request = request if pronoun_count else f"{min(nouns)} " + re.sub(_NEUTRAL_SUBJECT, "", text)
        request = request.removesuffix(" now")
        try:
            note = self._parser.parse_prompt(request)
        except LadisError:
            return None
        edits = _list_edits(note)
        if len(edits) == len(self._edits) == 1 and edits[0].attribute == self._edits[0].attribute:
            if edits[0].sign * self._edits[0].sign < 0 and re.search(r"\btoo\b", text) and not edits[0].quantity:
                return self.resolve_phrase(FollowUpPhrase("less"))
        elif not pronoun_count:  # "Too tall" after "thinner legs" is about the whole object.
            return None
        action: Action = "append" if text == self._text else "replace"
        return FollowUp(action, "; ".join(self._parser.format_note(note)), repeats_request=False)

    def resolve_phrase(self, phrase: FollowUpPhrase) -> FollowUp:
        """Return the prompt that `phrase` makes of the previous edit."""
        strength = self._previous.strength
        if phrase.nouns:
            sentences = [sentence for noun in phrase.nouns for sentence in self._substitute_noun(noun)]
            sentences += self._parser.format_note(Note([], [], strength=round(strength, 4)))
            action: Action = "replace" if phrase.intent == "instead" else "append"
            return FollowUp(action, "; ".join(dict.fromkeys(sentences)), repeats_request=False)
        if phrase.intent == "opposite":
            return self._reverse_edit()
        if phrase.figure:
            return self._apply_figure(phrase.intent, phrase.figure)
        if phrase.intent == "again" or (phrase.intent == "more" and not self._is_continuous):
            return FollowUp("append", self._format_prompt(self._previous))
        if phrase.intent == "more":
            return self._set_strength(strength + MORE_INCREMENTS[phrase.degree])
        return self._set_strength(strength * (0.5 if phrase.intent == "half" else LESS_FACTORS[phrase.degree]))

    def _format_prompt(self, note: Note) -> str:
        return "; ".join(self._parser.format_note(replace(note, strength=round(note.strength, 4))))

    def _create_error(self, cause: str) -> LadisError:
        return LadisError(f'"{self._text}" cannot follow "{self._format_prompt(self._previous)}", {cause}.')

    def _set_strength(self, strength: float) -> FollowUp:
        """Replace the previous edit. Beyond the largest `strength` option, add the difference to its result."""
        if not self._is_continuous:
            raise self._create_error('which adds or removes whole parts. Say "undo that", or give a count')
        if strength > self._previous.strength >= 1 and self._edits and all(edit.is_limit for edit in self._edits):
            raise self._create_error("which already goes as far as it can")
        if strength <= 0:
            raise self._create_error('because nothing of that edit would be left. Say "undo that"')
        if strength <= STRENGTH.limits[1]:
            return FollowUp("replace", self._format_prompt(replace(self._previous, strength=strength)))
        increment = min(strength - self._previous.strength, STRENGTH.limits[1])
        return FollowUp("append", self._format_prompt(replace(self._previous, strength=increment)))

    def _apply_figure(self, intent: str, figure: re.Match[str]) -> FollowUp:
        """Resolve "another 2 cm", "10% less", "twice that" or "make that 52 cm"."""
        previous, sign = self._previous, {"more": 1, "again": 1, "less": -1, "undo": -1}.get(intent, 0)
        prompt = self._format_prompt(replace(previous, strength=1.0))
        stated = list(FIGURE.finditer(prompt))
        is_percentage = bool(re.search("%|cent", figure[0]))
        if figure["factor"] and not (is_percentage and stated and stated[0]["factor"]):
            factor = parse_factor(figure[0])
            return self._set_strength(previous.strength * (1 + sign * factor if sign else factor))
        if not stated and len(self._edits) == 1 and self._is_continuous and sign >= 0:
            return FollowUp("append" if sign else "replace", f"{_remove_adverb(prompt)} by {figure[0]}")
        if len(stated) != 1 or stated[0].lastgroup != figure.lastgroup:
            raise self._create_error("which has no single figure of that kind. Give the whole request")
        old_figure = stated[0]
        if not sign:
            return FollowUp("replace", prompt.replace(old_figure[0], figure[0]))
        if not prompt[: old_figure.start()].endswith(" by "):
            raise self._create_error("which gives a target. Give the new target")
        value = previous.strength * _parse_figure(old_figure) + sign * _parse_figure(figure)
        if value <= 0:
            raise self._create_error('because nothing of that edit would be left. Say "undo that"')
        unit = re.sub(r"^[\d.]+", "", old_figure[0])
        return FollowUp("replace", prompt.replace(old_figure[0], f"{value:.4f}{unit}"))

    def _reverse_edit(self) -> FollowUp:
        previous, scaling = self._previous, self._previous.scaling
        if not self._is_continuous:
            return FollowUp("undo", "")
        has_target = any(isinstance(clause, Constraint | MemberConstraint) for clause in previous.list_clauses())
        if (
            has_target
            or (scaling and scaling.clause)
            or any(not edit.sign or edit.is_restructuring for edit in self._edits)
        ):
            raise self._create_error("which has no opposite. Give the new target")
        if scaling:
            sentence = scaling.sentence.replace(
                format_percentage(scaling.factor), format_percentage(1 / scaling.factor)
            )
            scaling = replace(scaling, sentence=sentence)
        part_clauses = list(map(_reverse_clause, previous.part_clauses))
        member_clauses = [
            replace(clause, proxy_clause=clause.proxy_clause and _reverse_clause(clause.proxy_clause))
            for clause in previous.member_clauses
        ]
        return FollowUp("replace", self._format_prompt(Note(part_clauses, member_clauses, scaling, previous.strength)))

    def _substitute_noun(self, noun: str) -> list[str]:
        """Return the sentences of the previous requests, with `noun` as the subject of each."""
        grammar, previous = self._parser.grammar, self._previous
        if previous.scaling:
            raise self._create_error("which scales the whole object. Give the whole request")
        part_clauses = [clause for clause in previous.part_clauses if not clause.is_hold]
        member_clauses = [clause for clause in previous.member_clauses if clause.action != "keep"]
        sentences = self._parser.format_note(Note(part_clauses, member_clauses))
        if other_side := OTHER_SIDE.fullmatch(noun):
            sides = "|".join(_OPPOSITE_SIDES)
            if not all(re.search(rf"\b(?:{sides})\b", sentence) for sentence in sentences):
                raise self._create_error("which is not about one side. Name the members")
            last_side = rf"\b(?:{sides})\b(?! (?:{sides})\b)"
            return [
                re.sub(last_side, lambda match: other_side["side"] or _OPPOSITE_SIDES[match[0]], sentence, count=1)
                for sentence in sentences
            ]
        return [_replace_subject(grammar, sentence, noun) for sentence in sentences]


def _list_edits(note: Note) -> list[Clause]:
    clauses = [*note.part_clauses, *(clause.proxy_clause for clause in note.member_clauses)]
    return [clause for clause in clauses if clause and not clause.is_hold]


def _replace_subject(grammar: NoteGrammar, sentence: str, noun: str) -> str:
    for span in grammar.find_nouns(sentence):
        article = "the " if sentence[span].startswith("the ") else ""
        return f"{sentence[: span.start]}{article}{noun}{sentence[span.stop :]}"
    replaced, count = re.subn(rf"{grammar.object_pattern.pattern}|\b(?:selection|overall)\b", noun, sentence, count=1)
    return replaced if count else f"{noun} {sentence}"


def _reverse_clause(clause: ClauseType) -> ClauseType:
    quantity = clause.quantity
    if quantity and quantity.unit == "ratio":  # "20% taller" becomes "20% shorter", and "twice" becomes "half".
        quantity = Quantity(2 - quantity.value if quantity.value < 2 else 1 / quantity.value, "ratio")
    elif quantity:
        quantity = Quantity(-quantity.value, quantity.unit)
    return replace(clause, sign=-clause.sign, quantity=quantity, is_limit=False)


def _remove_adverb(sentence: str) -> str:
    return re.sub(r",? ?\b(?:slightly|much|a lot)\b", "", sentence).strip()


def _parse_figure(figure: re.Match[str]) -> float:
    """Return the value of a match of `FIGURE` in a canonical sentence's unit: centimeters, degrees or percent."""
    if figure["length"]:
        return 100 * parse_length(figure[0])
    return 100 * parse_factor(figure[0]) if figure["factor"] else float(re.findall(r"[\d.]+", figure[0])[0])
