"""Measures the prompt parser on held-out, model-written prompts.

The "development" split is for tuning. The "test" split is only measured.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from ladis_core.categories.registry import DEFAULT_CATEGORY, load_category
from ladis_core.categories.schema import Category
from ladis_core.dataset.held_out_prompts import REFUSAL_SETS, REQUEST_SETS, SPLITS, SUPPORTED_SET, load_prompt_rows
from ladis_core.errors import LadisError
from ladis_core.language import Clause, PromptParser
from ladis_core.language.encoding.label_set import SIGNS, IntentLabel
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.members.member_prompt import MemberPromptParser
from ladis_core.language.notes.note_parser import NoteParser
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

Row = dict[str, str]


@dataclass(frozen=True)
class PromptAccuracy:
    """The parser's errors on a set of edit requests."""

    request_count: int
    misclassified: list[str]  # accepted with a wrong attribute or sign, or with an extra clause
    false_rejections: list[str]

    @property
    def accuracy(self) -> float:
        """The fraction of the requests that are parsed correctly."""
        return 1 - (len(self.misclassified) + len(self.false_rejections)) / self.request_count

    def __str__(self) -> str:
        return (
            f"{self.accuracy:.1%} of {self.request_count} requests correct ({len(self.misclassified)} misclassified, "
            f"{len(self.false_rejections)} refused)"
        )


def measure_prompt_accuracy(parser: PromptParser, split: str = "test", set_name: str = "requests") -> PromptAccuracy:
    """Evaluate `parser`, and its copies for other categories, on one `split` of the request set `set_name`."""
    results = [
        (row, _parse_clauses(row["prompt"], note_parser)) for row, note_parser in _pair_rows(parser, set_name, split)
    ]
    return PromptAccuracy(
        request_count=len(results),
        misclassified=[row["prompt"] for row, clauses in results if clauses and not _is_expected(row, clauses)],
        false_rejections=[row["prompt"] for row, clauses in results if not clauses],
    )


def find_accepted_prompts(parser: PromptParser, split: str, set_name: str) -> tuple[list[str], int]:
    """Parse a set of prompts that has no labels.

    Returns:
        The prompts of `split` that are accepted as any kind of request, and the number of prompts in `split`.
    """
    pairs = list(_pair_rows(parser, set_name, split))
    return [row["prompt"] for row, note_parser in pairs if _is_accepted(row["prompt"], note_parser)], len(pairs)


def _pair_rows(parser: PromptParser, set_name: str, split: str) -> Iterator[tuple[Row, NoteParser]]:
    """Yield each row of a split with the parser that an edit of its category uses."""

    @cache
    def create_note_parser(category: Category) -> NoteParser:
        part_parser = parser.create_for_category(category)
        return NoteParser(part_parser, MemberPromptParser(part_parser, category, parser), category)

    for row in load_prompt_rows(set_name, split):
        yield row, create_note_parser(load_category(row.get("category", DEFAULT_CATEGORY.name)))


def _parse_clauses(prompt: str, parser: NoteParser) -> list[Clause | MemberClause]:
    """Return the clauses of `prompt`, or an empty list if it is refused."""
    try:
        return parser.parse_prompt(prompt).list_clauses()
    except LadisError:
        return []


def _is_expected(row: Row, clauses: list[Clause | MemberClause]) -> bool:
    """Compare `clauses` with a row that has either a sign, or the kind of a label, which also tells a limit."""
    clause, *other_clauses = clauses
    if other_clauses or isinstance(clause, MemberClause) or clause.attribute != row["axis"]:
        return False
    if "sign" in row:
        return clause.sign == int(row["sign"])
    return (clause.sign, clause.is_limit) == (SIGNS[row["kind"]], IntentLabel(row["kind"]).is_limit)


def _is_accepted(prompt: str, parser: NoteParser) -> bool:
    """Return whether `prompt` parses. A noun that can only refer to a selection finds no member, and is refused."""
    try:
        nouns = [clause.selector.noun for clause in parser.parse_prompt(prompt).member_clauses]
    except LadisError:
        return False
    return all(noun and (noun.slots or noun.fallback_slots or noun.detector) for noun in nouns)


def main() -> None:
    """Print the results of the shipped weights on every set and split."""
    parser = PromptParser(DEFAULT_WEIGHTS_DIRECTORY)
    for set_name, split in product(REQUEST_SETS, SPLITS):
        print(f"{set_name}, {split}: {measure_prompt_accuracy(parser, split, set_name)}")
    for split in SPLITS:
        accepted, prompt_count = find_accepted_prompts(parser, split, SUPPORTED_SET)
        print(f"{SUPPORTED_SET}, {split}: {len(accepted)} of {prompt_count} accepted")
    for set_name, split in product(REFUSAL_SETS, SPLITS):
        accepted, prompt_count = find_accepted_prompts(parser, split, set_name)
        print(f"{set_name}, {split}: {len(accepted)} of {prompt_count} accepted: {accepted}")


if __name__ == "__main__":
    main()
