"""The nouns, filler words and data of one category, which all kinds of note share."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.language.coverage.scope_check import collect_roots, has_only_plain_words
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_prompt import MemberPromptParser
from ladis_core.language.members.member_selector import find_member_phrases
from ladis_core.language.notes.clauses import Constraint, Note
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.language.quantities.figures import LENGTH_PATTERN, convert_to_meters
from ladis_core.language.quantities.numerals import LENGTH_UNIT_PATTERN
from ladis_core.language.quantities.quantity_parser import Quantity
from ladis_core.language.rules.grammar import load_grammar

NOTES_FILE = "notes.toml"
SELECTION_NOUN = "selection"
LENGTH = rf"(?<![\d.])\d*\.?\d+[ -]?{LENGTH_UNIT_PATTERN}"
FACTOR = r"(?<![\d.])\d*\.?\d+(?: ?(?:times|x)\b| ?%| ?per ?cent\b|/[1-9]\d*)"

# Words that frame a request without adding to it. A negation, a direction and an adjective are never among them.
_FILLER = re.compile(
    r"""(?x)
    an?|the|this|that|these|those|it|its|itself|they|them|their|one|my|our|i|we|you|me|us|let|lets|[sdm]|ll|re|ve
    |is|are|be|been|being|am|was|has|have|got|gets?|do|does|will|would|shall|should|must|can|could|ought|able
    |needs?|needed|wants?|wanted|like|love|prefer|requires?|required|asks?|asked|says?|think|client|customer|try
    |make|makes|made|making|set|give|keep|bring|put|take|turn|convert|change|adjust|resize|rework|redo|adapt|alter
    |ensure|sure|go|goes|come|end|ends|finish|sit|sits|stand|stands|exactly|just|about|roughly|around|approximately
    |to|into|in|at|of|for|on|as|so|and|with|also|too|now|then|there|still|really|actually|instead|only
    |please|pls|thanks|thank|kindly|ok|okay|hi|hello|hey|yes|maybe|ideally|possible|good|great|nice|fine
    |whole|entire|overall|total|everything|all|thing|piece|model|object|mesh|version|design|furniture|unit
    """
)
# The words of the canonical sentences of notes and members, apart from their nouns.
_CANONICAL_WORDS = (
    "set keep unchanged overall to of from floor above plus minus degrees scale whole so that must fit under table "
    "into space through door leave clearance underneath use stock board for frame size seater w d h l x move put up "
    "down in out forward left right selection"
)
_PURPOSE = re.compile(
    r"\b(?:(?P<explicit>so that|because|since|in order to)|so(?! much| far)|for|to(?= )(?! the\b))\b\D*$"
)


class IncompleteNoteError(LadisError):
    """A clause has the structure of a note and lacks a figure, which the next clause may still supply."""


@cache
def load_note_table(directory: Path) -> Mapping[str, Any]:
    """Load the `notes.toml` of the category in `directory`. The chair's documents the format."""
    return tomllib.loads((directory / NOTES_FILE).read_text(encoding="utf-8"))


def parse_length(text: str) -> float:
    """Return the meters of `text`, which matches `LENGTH`."""
    match = re.fullmatch(LENGTH_PATTERN, text)
    assert match
    return convert_to_meters(match)


def parse_factor(text: str) -> float:
    """Return the value of `text`, which matches `FACTOR`: 2 for "2 times", and 0.5 for "50%" or "1/2"."""
    numerator, *denominators = map(float, re.findall(r"\d*\.?\d+", text))
    return numerator / (denominators[0] if denominators else 100 if re.search("%|cent", text) else 1)


class NoteGrammar:
    """Finds the nouns of `category` in lower-case text, and asks the text encoder which dimensions they have."""

    def __init__(self, parser: PromptParser, member_parser: MemberPromptParser, category: Category) -> None:
        self.parser = parser
        self.member_parser = member_parser
        self.category = category
        self.table = load_note_table(category.directory)
        grammar = load_grammar(category)
        self._part_pattern = grammar.part_pattern
        self._parse_length_request = cache(
            lambda noun, adjective: member_parser.parse_prompt(
                f"make the {noun} 50 cm {adjective}", () if noun == SELECTION_NOUN else None
            )
        )
        self.object_pattern = re.compile(rf"\b(?:{grammar.object_noun}|{category.member_vocabulary.object_noun})s?\b")
        self.tag_prompt = parser.tagger.tag_prompt
        label_texts = [text for label in parser.intent_labels for text in (label.attribute, label.example)]
        self._canonical_roots = collect_roots([_CANONICAL_WORDS, category.noun, *self.table["sizes"], *label_texts])
        self._owned_part_pattern = re.compile(
            rf"({grammar.part_pattern.pattern}) of (?:the|this|my) {self.object_pattern.pattern}"
        )

    def find_nouns(self, text: str) -> list[slice]:
        """Return the spans of the noun phrases in `text` that name parts or members, in order."""
        spans = [span for span, _ in find_member_phrases(text, self.category.member_vocabulary)]
        spans += [slice(*match.span()) for match in self._part_pattern.finditer(text)]
        longest: list[slice] = []
        for span in sorted(spans, key=lambda span: span.start - span.stop):
            if all(span.stop <= other.start or other.stop <= span.start for other in longest):
                longest.append(span)
        return sorted(longest, key=lambda span: span.start)

    def extract_noun(self, text: str) -> tuple[str, str]:
        """Return the first noun phrase of `text` without its article, or "" if there is none, and the other words."""
        for span in self.find_nouns(text):
            return re.sub(r"^(?:the|its|my|this) ", "", text[span]), f"{text[: span.start]} {text[span.stop :]}"
        return "", text

    def is_filler(self, text: str, allowed_words: str = "") -> bool:
        """Return whether `text` has only filler words, nouns of the object and matches of `allowed_words`."""
        text = re.sub(rf"\b(?:{allowed_words})\b", " ", text) if allowed_words else text
        return all(map(_FILLER.fullmatch, re.findall(r"[^\W_]+", self.object_pattern.sub(" ", text))))

    def is_plain(self, text: str) -> bool:
        """Return whether `text` has only the words of canonical sentences, so that it is parsed without the tagger."""
        return has_only_plain_words(text, self._canonical_roots) or has_only_plain_words(
            text, self._canonical_roots | collect_roots([text[span] for span in self.find_nouns(text)])
        )

    def remove_purpose(self, text: str) -> str:
        """Remove a trailing purpose or reason, unless it may be about a part: "for the legs"."""
        match = _PURPOSE.search(text)
        return text[: match.start()] if match and (match["explicit"] or not self.find_nouns(match[0])) else text

    def remove_owners(self, text: str) -> str:
        """Return `text` with "the legs" for "the legs of the table", which resembles a region of the table."""
        return self._owned_part_pattern.sub(r"\1", text)

    def name_dimension(self, noun: str, adjective: str, text: str) -> Clause | MemberClause:
        """Return the encoder's reading of a length of `noun`, or of the whole object if it is empty.

        Args:
            noun: A part or some members.
            adjective: One that follows a length, such as "wide".
            text: The note, for the error message.
        """
        noun = noun or self.category.noun
        message = f'"{text}" refers to how {adjective} the {noun} is, which cannot be measured. Give a figure instead.'
        try:
            parsed = Note.from_parsed(self._parse_length_request(noun, adjective))
        except LadisError as error:
            raise LadisError(message) from error
        clause, *others = parsed.list_clauses()
        clause = self.resolve_long_side(clause) if isinstance(clause, Clause) else clause
        if others or (isinstance(clause, Clause) and clause.attribute not in self.category.dimensions):
            raise LadisError(message)
        return clause

    def resolve_long_side(self, clause: Clause) -> Clause:
        """Return `clause`, about the width if it is about the length of an object that has no such dimension."""
        if clause.attribute != f"{self.category.name} length" or clause.attribute in self.category.dimensions:
            return clause
        return self.parser.replace_attribute(clause, self.table["extents"]["l"]["attribute"])

    def create_constraint(
        self, text: str, sentence: str, attribute: str, quantity: Quantity | None, **fields: Any
    ) -> Constraint:
        """Create a constraint that searches along `attribute`. It is a hold if `quantity` is None.

        `fields` are those of `Constraint`, where `dimension` defaults to `attribute`.
        """
        part = next(label.part for label in self.parser.intent_labels if label.attribute == attribute)
        feature = self.parser.get_attribute_feature(attribute)
        fields = {"dimension": attribute, "sentence": sentence, "quantity": quantity, "is_hold": not quantity} | fields
        return Constraint(text, feature, attribute, 0, part, **fields)

    def create_constraints(
        self, text: str, sentence: str, rows: Sequence[Mapping[str, Any]], quantity: Quantity
    ) -> list[Clause]:
        """Create a constraint with `quantity` for each of `rows`, which are targets of `notes.toml`."""
        fields = [{key: value for key, value in row.items() if "length" not in key} for row in rows]
        return [self.create_constraint(text, sentence, quantity=quantity, **row) for row in fields]
