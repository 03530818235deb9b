"""Split a prompt into the clauses about single members and the clauses about whole parts."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple

from ladis_core.categories.registry import DEFAULT_CATEGORY
from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import (
    SUBJECT,
    MemberClause,
    list_proxy_texts,
    parse_member_clauses,
    parse_part_clauses,
)
from ladis_core.language.members.member_selector import (
    MemberSelector,
    expand_position_lists,
    find_member_phrases,
    find_selection_phrases,
    has_position_word,
    remove_paired_sides,
)
from ladis_core.language.parts.clause_classification import ClausePrediction
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.language.rules.grammar import load_grammar
from ladis_core.language.splitting.clause_splitting import TextSpan, split_clauses
from ladis_core.language.splitting.ellipsis_resolution import PRONOUN_PATTERN

_PLACEHOLDER_PATTERN = re.compile(r"\bmember_x+s?\b")
_QUANTIFIER_PATTERN = re.compile(r"(?:all|both|each|every)\b")
_SIMILE_PATTERN = re.compile(r"like an? \w+(?: \w+)?$")
_WITH_PATTERN = re.compile(r"(?<=\w) with (?=(?:an? )?(?:\w+ )?\w+er member_)")  # "a wider seat with a thinner apron"
_SPACING = r"\d ?[a-z\"]* apart\b"  # "Shelves 30 cm apart" is no distance to move them by.
_MOTION_VERB_PATTERN = re.compile(r"\b(?:move|shift|slide|nudge)\b")
_BACKWARD_MOTION_PATTERN = re.compile(r"\b(?:move|shift|slide|push|pull|nudge) back\b")


@dataclass(frozen=True)
class ParsedPrompt:
    """The clauses of a prompt. If there is a member clause, the part clauses may be only holds, or none."""

    part_clauses: list[Clause]
    member_clauses: list[MemberClause]


class _Phrase(NamedTuple):
    text: str
    selector: MemberSelector


class MemberPromptParser:
    """Adds member clauses to `parser`. A clause that has a trained meaning, such as "thicker slats", keeps it.

    Each phrase that chooses members is replaced by a placeholder that the grammar takes for a part, so that lists and
    pronouns are resolved as they are for parts. `proxy_parser` is the chair's, whose parts stand in for the members of
    any category. It defaults to `parser`.
    """

    def __init__(self, parser: PromptParser, category: Category, proxy_parser: PromptParser | None = None) -> None:
        self._parser = parser
        self._proxy_parser = proxy_parser or parser
        self._vocabulary = category.member_vocabulary
        grammar = load_grammar(category)
        self._grammar = replace(grammar, part_noun=f"{_PLACEHOLDER_PATTERN.pattern}|{grammar.part_noun}")
        self._object_pattern = re.compile(rf"\b(?:{self._vocabulary.object_noun}|overall|everything|whole)\b")

    def parse_prompt(self, prompt: str, selected_slots: Collection[str] | None = None) -> ParsedPrompt:
        """Return the clauses of `prompt`.

        Args:
            prompt: The text as it was typed.
            selected_slots: The slots of the selected members, or None if there is no selection.

        Raises:
            LadisError: A clause is unsupported or ambiguous, or contradicts another.
        """
        prompt = remove_paired_sides(self._parser.normalize_prompt(prompt), self._vocabulary)
        masked_text, phrases = self._mask_phrases(expand_position_lists(prompt, self._vocabulary), selected_slots)
        has_selection = selected_slots is not None
        try:
            parsed = self._parse_spans(masked_text, phrases, has_selection) if phrases or has_selection else None
        except LadisError:
            # "Replace the pedestal with wheels" names a member, and has a trained meaning only as a whole.
            part_clauses = self._try_part_clauses(prompt)
            if not part_clauses or (has_selection and not all(clause.is_restructuring for clause in part_clauses)):
                raise
            return ParsedPrompt(part_clauses, [])
        return parsed or ParsedPrompt(self._parser.parse_prompt(prompt), [])

    def _mask_phrases(self, text: str, selected_slots: Collection[str] | None) -> tuple[str, dict[str, _Phrase]]:
        """Return `text` with a placeholder for each phrase that chooses members, and the phrase of each."""
        matches = []
        for span, selector in find_member_phrases(text, self._vocabulary):
            assert selector.noun
            has_position = bool(selector.qualifiers or selector.ordinal)
            # With one leg selected, "longer legs" is about that leg, and "all the legs" is not.
            is_generic = not has_position and not _QUANTIFIER_PATTERN.match(text[span])
            needs_selection = selected_slots is not None and not (selector.noun.slots or selector.noun.detector)
            is_selected = is_generic and (
                needs_selection or not set(selector.noun.slots).isdisjoint(selected_slots or ())
            )
            if is_selected or (selected_slots is not None and any(find_selection_phrases(text[span]))):
                matches.append((span, MemberSelector(), selector.is_plural))
            elif has_position or not selector.noun.part_noun:
                matches.append((span, selector, selector.is_plural))
        for span in find_selection_phrases(text):
            rest = text[span.stop :].lstrip()
            is_determiner = self._object_pattern.match(rest) or self._names_part(" ".join(rest.split()[:1]), "back")
            if is_determiner or any(span.start < other.stop and other.start < span.stop for other, *_ in matches):
                continue
            if selected_slots is not None:
                matches.append((span, MemberSelector(), bool(re.search(r"se\b|(?<!thi)s$", text[span]))))
            elif "select" in text[span]:
                raise LadisError(f'"{text}" refers to a selection, and there is none. Select faces (target_faces).')

        phrases = {}
        for index, (span, selector, is_plural) in enumerate(sorted(matches, key=lambda match: -match[0].start), 1):
            placeholder = f"member_{'x' * index}{'s' * is_plural}"  # A pronoun finds its noun by this ending.
            is_definite = not selector.noun or re.match(r"(?:\w+ ){0,2}(?:th[aeio]\w*|its|my) ", text[span])
            phrases[placeholder] = _Phrase(text[span], selector)
            text = f"{text[: span.start]}{'the ' if is_definite else ''}{placeholder}{text[span.stop :]}"
        return text, phrases

    def _parse_spans(self, masked_text: str, phrases: dict[str, _Phrase], has_selection: bool) -> ParsedPrompt | None:
        """Parse each clause of a prompt that has placeholders. Return None if none of them is a member clause."""
        part_texts: list[str] = []
        member_clauses: list[MemberClause] = []
        for span in split_clauses(self._grammar, _WITH_PATTERN.sub(" and with ", masked_text)):
            typed_text = _restore_phrases(span.text, phrases)
            selector, template = self._find_subject(span, typed_text, phrases, has_selection)
            completed_text = _restore_phrases(span.text_with_part, phrases)
            if selector:
                self._proxy_parser.prefetch_features([completed_text, *list_proxy_texts(template, self._vocabulary)])
            # A clause that names nothing may be a pleasantry, a trailing modifier or a style.
            prediction = None if self._names_part(span.text) else self._parser.predict_clauses(span.text)[0]
            is_comment = prediction and (prediction.has_kind("pleasantry") or self._parser.is_comment(span.text))
            if is_comment and not has_position_word(span.text):
                continue
            previous = member_clauses[-1].proxy_clause if member_clauses else None
            if prediction and previous and (prediction.has_kind("degree") or _SIMILE_PATTERN.match(span.text)):
                amount = prediction.amount if prediction.has_kind("degree") else previous.amount
                member_clauses[-1] = replace(member_clauses[-1], proxy_clause=replace(previous, amount=amount))
                continue
            if selector is None or (prediction and self._is_style(prediction)):
                part_texts.append(typed_text)
            elif self._has_trained_meaning(completed_text, template, selector, completed_text != typed_text):
                part_texts.append(completed_text)
            else:
                member_clauses += self._parse_template(template, typed_text, selector)

        if not member_clauses:
            return None
        has_member_edit = any(clause.action != "keep" for clause in member_clauses)
        if not has_member_edit and not part_texts:
            raise LadisError(f'"{member_clauses[0].text}" says only what to keep, and not what to change.')
        member_clauses = _remove_restated_clauses(member_clauses)
        _validate_consistency(member_clauses)
        if not part_texts:
            return ParsedPrompt([], member_clauses)
        return ParsedPrompt(self._parser.parse_prompt(", ".join(part_texts), not has_member_edit), member_clauses)

    def _parse_template(self, template: str, typed_text: str, selector: MemberSelector) -> list[MemberClause]:
        template = self._remove_owner(template, typed_text)
        self._validate_template(template, typed_text)
        return parse_part_clauses(template, typed_text, selector, self._parser) or (
            parse_member_clauses(template, typed_text, selector, self._proxy_parser, self._vocabulary)
        )

    def _has_trained_meaning(self, text: str, template: str, selector: MemberSelector, is_elliptical: bool) -> bool:
        """Return whether the clause `text` has a trained label that does to its members what the clause asks.

        If it `is_elliptical`, its noun comes from another clause, and the parser of parts may choose another subject.
        """
        if not selector.noun or selector.is_restricted or not (clauses := self._try_part_clauses(text)):
            return False
        actions = self._vocabulary.label_actions.get(clauses[0].attribute)
        if actions is None or is_elliptical or len(clauses) > 1 or clauses[0].is_hold:
            return True
        try:
            member_clauses = self._parse_template(template, text, selector)
        except LadisError:
            return True
        if "height" in actions and not _MOTION_VERB_PATTERN.search(text):  # "Raise the top rail" makes the back taller.
            actions = [*actions, "up"]
        is_one_of_row = not selector.is_plural and clauses[0].attribute.startswith(f"{selector.noun.name} thickness")
        return not is_one_of_row and all((clause.direction or clause.action) in actions for clause in member_clauses)

    def _find_subject(
        self, span: TextSpan, typed_text: str, phrases: dict[str, _Phrase], has_selection: bool
    ) -> tuple[MemberSelector | None, str]:
        """Return the members that a clause is about, or None for a whole part, and the clause as a template."""
        placeholders = _PLACEHOLDER_PATTERN.findall(span.text_with_part)
        if len(placeholders) > 1:
            raise LadisError(f'"{typed_text}" names several members. Give each its own request, with "and" between.')
        if placeholders:
            return phrases[placeholders[0]].selector, _PLACEHOLDER_PATTERN.sub(SUBJECT, span.text_with_part)
        if not has_selection or self._object_pattern.search(span.text) or self._names_part(span.text_with_part):
            return None, ""
        template, count = re.subn(rf"{PRONOUN_PATTERN.pattern}|\b(?:its|their)\b", f"the {SUBJECT}", span.text, count=1)
        return MemberSelector(), template if count else f"{SUBJECT} {span.text}"

    def _remove_owner(self, template: str, typed_text: str) -> str:
        """Remove "on the bed" after the subject, because the proxy parser takes only a seat for the edited object."""
        owner = rf"(?<={re.escape(SUBJECT)}) (?:on|of) (?:the|this|my) "
        template = re.sub(owner + self._grammar.object_pattern.pattern, "", template)
        if noun := re.search(f"{owner}({load_grammar(DEFAULT_CATEGORY).object_pattern.pattern})", template):
            raise LadisError(f'"{typed_text}" names "{noun[1]}", which is not this {self._grammar.noun}.')
        return template

    def _validate_template(self, template: str, typed_text: str) -> None:
        """Raise LadisError if a clause has a word that picks other members, or relates them to another part."""
        subject = re.escape(SUBJECT)
        if modifier := re.search(rf"\bthe ((?:(?!of |the )\w+ ){{1,2}}){subject}", template):
            raise LadisError(
                f'"{typed_text}" chooses members by "{modifier[1].strip()}". Use a side or an order, or select them.'
            )
        if interval := re.search(r"\bevery (?:other|second|third|fourth|\d\w*)", typed_text):
            raise LadisError(f'"{typed_text}" chooses members by "{interval[0]}". Name each one, or select them.')
        if re.search(rf"\b(?:spac\w+|under|beneath|between|around) (?:the )?{subject}|{_SPACING}", template):
            raise LadisError(f'"{typed_text}" is about the space around a member. Move it, by a figure if need be.')
        for part in self._grammar.part_pattern.finditer(template):
            is_direction = part[0] == "back" and not re.search(r"(?<!to )(?<!towards )the $", template[: part.start()])
            if not is_direction and not re.search(r"\d.* (?:above|over|from) the $", template[: part.start()]):
                raise LadisError(f'"{typed_text}" relates a member to the {part[0]}. Give a figure instead.')
        if re.search(rf"\b(?:add|an?|another) {subject}", template):
            raise LadisError(f'"{typed_text}" asks to add a single member, or does not say which one is meant.')

    def _names_part(self, text: str, direction: str = "") -> bool:
        """Return whether `text` names a part. `direction` is a word that is no noun here, as in "move this back"."""
        return text != direction and bool(self._grammar.part_pattern.search(_BACKWARD_MOTION_PATTERN.sub("", text)))

    def _is_style(self, prediction: ClausePrediction) -> bool:
        """Return whether a clause with no noun asks for a style of the whole object, and not for a dimension."""
        label = prediction.intent_label
        is_dimension = self._grammar.is_object_dimension(label.attribute) or label.attribute.startswith("overall ")
        is_about_object = label.part == self._grammar.category_name and not PRONOUN_PATTERN.search(prediction.text)
        is_style = prediction.has_kind("more", "less") and is_about_object and not is_dimension
        return (
            is_style
            and not has_position_word(prediction.text)
            and label.attribute not in self._vocabulary.member_styles
        )

    def _try_part_clauses(self, text: str) -> list[Clause]:
        """Return the trained meaning of `text`, or nothing if it has none."""
        try:
            return self._parser.parse_prompt(text)
        except LadisError:
            return []


def _restore_phrases(text: str, phrases: dict[str, _Phrase]) -> str:
    return re.sub(f"(?:the )?({_PLACEHOLDER_PATTERN.pattern})", lambda match: phrases[match[1]].text, text)


def _remove_restated_clauses(clauses: list[MemberClause]) -> list[MemberClause]:
    """Remove a complaint that the next clause remedies: "the stretchers look too heavy(, slim them by 2 mm)"."""

    def is_restated(clause: MemberClause, following: MemberClause) -> bool:
        first, second = clause.proxy_clause, following.proxy_clause
        if not first or not second or first.quantity not in (None, second.quantity) or clause.action == "part":
            return False
        is_same_subject = (clause.selector, clause.direction) == (following.selector, following.direction)
        return is_same_subject and clause.action == following.action and first.sign * second.sign >= 0

    return [clause for clause, following in pairwise(clauses) if not is_restated(clause, following)] + clauses[-1:]


def _validate_consistency(clauses: list[MemberClause]) -> None:
    for first, second in combinations(clauses, 2):
        actions = [
            (
                clause.action,
                clause.direction,
                clause.action == "part" and clause.proxy_clause and clause.proxy_clause.attribute,
            )
            for clause in (first, second)
        ]
        is_exclusive = actions[0] == actions[1] or {first.action, second.action} & {"keep", "remove"}
        if first.selector == second.selector and is_exclusive:
            raise LadisError(
                f'"{first.text}" and "{second.text}" repeat or contradict each other. Ask for one or the other.'
            )
