"""Take the notes out of a prompt, and give its other clauses to the parser of parts and members."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.language.coverage.scope_check import check_scope, collect_roots, has_only_plain_words
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_interpretation import format_parsed_prompt
from ladis_core.language.members.member_prompt import MemberPromptParser, ParsedPrompt
from ladis_core.language.notes.clauses import Constraint, MemberConstraint, Note, Scaling, format_percentage
from ladis_core.language.notes.clearances import parse_clearance
from ladis_core.language.notes.comment_removal import Request, remove_comments
from ladis_core.language.notes.follow_up_phrases import (
    classify_follow_up,
    create_missing_edit_error,
    parse_follow_up_phrase,
)
from ladis_core.language.notes.notations import rewrite_notations
from ladis_core.language.notes.note_grammar import SELECTION_NOUN, IncompleteNoteError, NoteGrammar
from ladis_core.language.notes.relations import parse_relation
from ladis_core.language.notes.remarks import resolve_remarks
from ladis_core.language.notes.scaling import PROPORTIONS_PATTERN, parse_scaling
from ladis_core.language.notes.standard_sizes import parse_extents, parse_standard_size, parse_stock
from ladis_core.language.parts.clause_validation import Clause, reconcile_clauses
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.option_table import STRENGTH

MAX_SEGMENT_COUNT = 2  # of one note, such as "arms level | with the back"

SEPARATOR = re.compile(
    r"(\s*(?:[;!?\n()]|[,.](?!\d)|\s-+\s|\u2014|\b(?:but|then|with|(?=without)|and(?! (?:a half|a quarter|\d/)))\b)\s*)"
)
_STRENGTH = re.compile(r"[;,]\s*(?:[a-z ]+: )?at (\d*\.?\d+)% strength\b")
_CLAUSE_STRENGTH = re.compile(r"([^;]*[^;,\s]) at (\d*\.?\d+)% strength(?=\s*(?:;|$))")
# These join the clauses of one note, which `SEPARATOR` would split.
_REWRITES = {
    rf"(?:,? (?:and|but|with|while)|,)? (?:{PROPORTIONS_PATTERN})\b(?<=proportions)": " in proportion",
    rf"(?:,? (?:and|but)|,) (?=(?:{PROPORTIONS_PATTERN})\b)": " ",
}


def split_strength(prompt: str) -> tuple[str, float]:
    """Return `prompt` without its sentences like "at 140% strength", and the factor that they state."""
    match = _STRENGTH.search(prompt)
    return _STRENGTH.sub("", prompt), float(match[1]) / 100 if match else 1.0


class NoteParser:
    """Parses whole prompts for `category`. A prompt without a note is read by `MemberPromptParser` alone."""

    def __init__(self, parser: PromptParser, member_parser: MemberPromptParser, category: Category) -> None:
        self.grammar = NoteGrammar(parser, member_parser, category)

    def parse_prompt(self, prompt: str, selected_slots: Collection[str] | None = None) -> Note:
        """Return the clauses of `prompt`.

        Args:
            prompt: The text as it was typed.
            selected_slots: The slots of the selected members, or None if there is no selection.

        Raises:
            LadisError: A clause is unsupported or ambiguous, or contradicts another.
        """
        text, strength = split_strength(self.grammar.parser.normalize_prompt(prompt))
        if scaled_texts := _CLAUSE_STRENGTH.findall(text):
            note = self.parse_prompt(_CLAUSE_STRENGTH.sub(r"\1", text), selected_slots)
            return replace(self._scale_clauses(note, scaled_texts, selected_slots), strength=strength)
        return replace(self._parse_text(text, selected_slots), strength=strength)

    def format_note(self, note: Note) -> list[str]:
        """Return one canonical sentence for each clause. Joined with "; ", they are a prompt for the same edit."""
        sentences = []
        for clause in (*filter(None, [note.scaling]), *note.list_clauses()):
            carrier = clause.proxy_clause if isinstance(clause, MemberClause) else clause
            suffix = f" at {format_percentage(carrier.strength)} strength" if carrier and carrier.strength != 1 else ""
            sentences.append(self._format_clause(clause) + suffix)
        if note.strength != 1:
            sentences.append(f"at {format_percentage(note.strength)} strength")
        return list(filter(None, dict.fromkeys(sentences)))

    def _parse_text(self, text: str, selected_slots: Collection[str] | None) -> Note:
        grammar = self.grammar
        phrase = parse_follow_up_phrase(grammar, text)
        if phrase and not (selected_slots is not None and (phrase.may_be_motion or phrase.intent == "figure")):
            raise create_missing_edit_error(text)
        tagged_text, errors = grammar.remove_owners(text), []
        request = remove_comments(grammar, tagged_text)
        # A comment may be the request itself: "can you resize it? It's for a child".
        for candidate in [request] * bool(request.text and request.comment_ranges) + [Request(text)]:
            try:
                rewritten_text = resolve_remarks(grammar, rewrite_notations(grammar, candidate.text))
                note = self._parse_clauses(rewritten_text, selected_slots)
            except LadisError as error:
                errors.append(error)
            else:
                self._check_scope(tagged_text, candidate, note)
                return note
        raise create_missing_edit_error(text) if classify_follow_up(grammar, text) else errors[0]

    def _check_scope(self, text: str, request: Request, note: Note) -> None:
        """Raise LadisError if the tagger finds a phrase in `request`, a part of `text`, that `note` ignores."""
        interpretation = self.format_note(note)
        if not has_only_plain_words(self.grammar.remove_owners(request.text), collect_roots(interpretation)):
            words = self.grammar.tag_prompt(text).words
            own_words = [word for word in words if not any(word.start in span for span in request.comment_ranges)]
            check_scope(text, own_words, interpretation)

    def _parse_clauses(self, text: str, selected_slots: Collection[str] | None) -> Note:
        notes, remainder = self._extract_notes(text, selected_slots is not None)
        if not notes:
            return Note.from_parsed(self.grammar.member_parser.parse_prompt(text, selected_slots))
        if not self.grammar.is_filler(remainder):
            notes.append(self._parse_remainder(remainder, selected_slots))
        return self._merge_notes(notes)

    def _format_clause(self, clause: Clause | MemberClause | Scaling) -> str:
        if isinstance(clause, Constraint | MemberConstraint | Scaling):
            return clause.sentence
        parsed = ParsedPrompt([clause], []) if isinstance(clause, Clause) else ParsedPrompt([], [clause])
        (sentence,) = format_parsed_prompt(self.grammar.category, parsed, self.grammar.parser)
        return sentence

    def _scale_clauses(
        self, note: Note, scaled_texts: list[tuple[str, str]], selected_slots: Collection[str] | None
    ) -> Note:
        """Return `note` with a `strength` on the clauses of each (text, percentage) pair of `scaled_texts`."""
        strengths: dict[str, float] = {}
        for text, percentage in scaled_texts:
            STRENGTH.validate_value(strength := float(percentage) / 100)
            strengths |= dict.fromkeys(self.format_note(self.parse_prompt(text, selected_slots)), strength)
        known_sentences = self.format_note(note)
        if unknown_sentences := [sentence for sentence in strengths if sentence not in known_sentences]:
            raise LadisError(f'"{unknown_sentences[0]}" depends on another clause and cannot have its own strength.')

        def get_strength(clause: Clause | MemberClause | Scaling) -> float:
            return strengths.get(self._format_clause(clause), 1.0)

        def scale_member_clause(clause: MemberClause) -> MemberClause:
            proxy_clause = clause.proxy_clause and replace(clause.proxy_clause, strength=get_strength(clause))
            return replace(clause, proxy_clause=proxy_clause)

        return replace(
            note,
            scaling=note.scaling and replace(note.scaling, strength=get_strength(note.scaling)),
            part_clauses=[replace(clause, strength=get_strength(clause)) for clause in note.part_clauses],
            member_clauses=list(map(scale_member_clause, note.member_clauses)),
        )

    def _extract_notes(self, text: str, has_selection: bool) -> tuple[list[Note], str]:
        """Return the notes of `text`, and the text that is left. A note spans as few segments as it can."""
        for pattern, replacement in _REWRITES.items():
            text = re.sub(pattern, replacement, text)
        fields = SEPARATOR.split(text)
        segments, separators = fields[::2], ["", *fields[1::2]]  # separators[i] precedes segments[i]
        notes: dict[int, Note] = {}
        errors: dict[int, LadisError] = {}
        is_consumed = [False] * len(segments)
        for start, stop in _iterate_spans(len(segments)):
            if any(is_consumed[start:stop]) or not all(segments[start:stop]):
                continue
            span = "".join(fields[2 * start : 2 * stop - 1])
            is_elliptical = re.search(r"\b(?:it|the[my])\b|^(?:as|no|level|flush|the same) ", span)
            antecedent = self._find_antecedent(segments[:start]) if is_elliptical else ""
            try:
                if note := self._parse_note(span, antecedent, has_selection):
                    notes[start], is_consumed[start:stop] = note, [True] * (stop - start)
            except IncompleteNoteError as error:
                errors.setdefault(start, error)
        for start, incomplete_error in errors.items():
            if not is_consumed[start]:
                raise incomplete_error

        remainder = ""
        for index, segment in enumerate(segments):
            if is_consumed[index]:
                continue
            if index and is_consumed[index - 1]:
                segment = self._complete_segment(segment, segments[index - 1])
            remainder += f"{separators[index] if remainder else ''}{segment}"
        return [notes[start] for start in sorted(notes)], remainder

    def _parse_note(self, text: str, antecedent: str, has_selection: bool) -> Note | None:
        grammar = self.grammar
        names_object = grammar.object_pattern.search(text) or re.search(r"\b(?:whole|everything|overall)\b", text)
        may_scale = names_object or not (has_selection or antecedent)
        return (
            parse_standard_size(grammar, text)
            or (parse_scaling(grammar, text) if may_scale else None)
            or parse_clearance(grammar, text)
            or parse_extents(grammar, text)
            or parse_stock(grammar, text)
            or parse_relation(
                grammar, text, antecedent or (SELECTION_NOUN if has_selection and not names_object else "")
            )
        )

    def _find_antecedent(self, segments: Sequence[str]) -> str:
        """Return the noun of the last of `segments`, if it is that clause's subject or has a definite article."""
        noun = self.grammar.extract_noun(segments[-1])[0] if segments else ""
        return noun if noun and re.search(rf"(?:^|\bthe ){re.escape(noun)}", segments[-1]) else ""

    def _complete_segment(self, segment: str, note_text: str) -> str:
        """Remove a purpose that follows a note, and give the note's subject to a request that has none."""
        grammar = self.grammar
        if re.match(r"(?:so|because|since|as|for|in order to) ", segment) and not re.search(r"\d", segment):
            return segment if grammar.find_nouns(segment) and segment.startswith("so ") else ""
        subject = grammar.extract_noun(note_text.partition(" as ")[0].partition(" than ")[0])[0]
        if not subject or grammar.is_filler(segment) or grammar.find_nouns(segment):
            return segment
        if grammar.object_pattern.search(segment) or re.search(r"\b(?:overall|everything|without)\b", segment):
            return segment
        completed, count = re.subn(r"\b(?:it|them|they)\b", f"the {subject}", segment, count=1)
        return completed if count else f"{subject} {segment}"

    def _parse_remainder(self, text: str, selected_slots: Collection[str] | None) -> Note:
        try:
            parsed = self.grammar.member_parser.parse_prompt(text, selected_slots)
        except LadisError:  # Beside a note, it may be only holds and pleasantries.
            predictions = self.grammar.parser.predict_clauses(text)
            if not all(prediction.has_kind("keep", "pleasantry") for prediction in predictions):
                raise
            return Note(self.grammar.parser.parse_prompt(text, requires_edit=False), [])
        return Note.from_parsed(parsed)

    def _merge_notes(self, notes: Sequence[Note]) -> Note:
        category = self.grammar.category
        clauses = [clause for note in notes for clause in note.part_clauses]
        clauses = [clause for clause in clauses if not _is_overruled_hold(clause, clauses, category)]
        scalings = [note.scaling for note in notes if note.scaling]
        if scalings:  # A scale is the remedy for "it is too big".
            clauses = [clause for clause in clauses if not _is_size_complaint(clause, category)]
        reconciled = reconcile_clauses(clauses, category.name)
        for clause in clauses:
            if isinstance(clause, Constraint) and not clause.is_hold and clause not in reconciled:
                raise LadisError(f'"{clause.text}" and another request both set the {clause.attribute}. Give one.')
        holds = [clause for clause in reconciled if clause.is_hold and not isinstance(clause, Constraint)]
        other_texts = [scaling.text for scaling in scalings[1:]] + [hold.text for hold in holds]
        if scalings and other_texts:
            raise LadisError(
                f'"{scalings[0].text}" scales everything, which contradicts "{other_texts[0]}". Ask for one of them.'
            )
        goal = scalings[0].clause if scalings else None
        if goal and not isinstance(goal, Constraint) and any(clause.is_reshaping for clause in reconciled):
            # "Scale it so the seat is 45 cm high, with a thicker seat" must still end at that height.
            hold = self.grammar.create_constraint(goal.text, scalings[0].sentence, goal.attribute, None)
            reconciled = reconcile_clauses([*reconciled, hold], category.name)
        member_clauses = [clause for note in notes for clause in note.member_clauses]
        return Note(reconciled, member_clauses, next(iter(scalings), None))


def _iterate_spans(segment_count: int) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) of each run of segments that may be a note, shortest first."""
    for length in range(1, MAX_SEGMENT_COUNT + 1):
        yield from ((start, start + length) for start in range(segment_count - length + 1))


def _is_size_complaint(clause: Clause, category: Category) -> bool:
    is_size = clause.part == category.name and clause.attribute.endswith(("size", "height", "width", "depth", "length"))
    return is_size and not clause.quantity and bool(re.search(r"\btoo\b", clause.text))


def _is_overruled_hold(hold: Clause, clauses: Sequence[Clause], category: Category) -> bool:
    """Return whether `hold` keeps the reference of a relation, which another request of the prompt may change."""
    if not isinstance(hold, Constraint) or not hold.is_hold:
        return False
    is_height = hold.dimension.endswith((" height", " top"))  # Any part below can raise it.
    return any(
        is_height or hold.part == category.name or clause.part in (hold.part, category.name)
        for clause in clauses
        if not clause.is_hold and clause.text != hold.text
    )
