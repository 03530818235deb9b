"""Score and time the reading of model-written client notes, without a mesh.

python -m benchmarks.notes.wordings [development|test]

A note is right if it requires the same as its plain wording, or if it is refused and has no such wording. A prompt that
starts with "> " follows `PREVIOUS_PROMPT`.
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from ladis_core import Editor, LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.notes.clauses import Constraint, MemberConstraint
from ladis_core.language.notes.follow_ups import resolve_follow_up
from ladis_core.language.notes.note_parser import NoteParser
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.interpretation import LARGE_AMOUNT_THRESHOLD, SMALL_AMOUNT_THRESHOLD

PREVIOUS_PROMPT = "thinner legs"
SPLITS = ("development", "test")

Requirement = tuple[object, ...]


def summarize_clause(clause: Clause | MemberClause) -> Requirement:
    """Return what `clause` requires, which is the same for "must fit under 2 m" and "at most 2 m high"."""
    relation: Requirement = ()
    if isinstance(clause, Constraint | MemberConstraint) and (clause.reference or clause.member_reference):
        relation = clause.reference, clause.member_reference, clause.factor
    if isinstance(clause, MemberClause):
        change = clause.proxy_clause and summarize_clause(clause.proxy_clause)[1:]
        return clause.selector, clause.action, clause.direction, change, *relation
    quantity = clause.quantity and (clause.quantity.relation, round(clause.quantity.value, 4))
    degree = np.searchsorted([SMALL_AMOUNT_THRESHOLD, LARGE_AMOUNT_THRESHOLD], clause.amount)
    return clause.attribute or clause.part, clause.sign, clause.is_limit, degree, quantity, *relation


def read_note(parser: NoteParser, prompt: str, has_selection: bool) -> set[Requirement]:
    """Return the requirements of `prompt`, which are none if it is refused."""
    try:
        follow_up = resolve_follow_up(parser, prompt[2:], PREVIOUS_PROMPT) if prompt.startswith("> ") else None
        if follow_up and not follow_up.prompt:
            return {("undo",)}
        note = parser.parse_prompt(
            follow_up.prompt if follow_up else prompt.removeprefix("> "), () if has_selection else None
        )
    except LadisError:
        return set()
    clauses = [clause for clause in note.list_clauses() if not (isinstance(clause, Constraint) and clause.requires)]
    # Only the direction of a correction counts, since "more" and "a bit more" are both fair readings of most wordings.
    overall = np.sign(note.strength - 1), note.scaling and note.scaling.sentence, follow_up and follow_up.action
    return {overall, *map(summarize_clause, clauses)}


def main() -> None:
    """Print the outcomes of a split, and percentiles of the CPU time of a note that was not read before."""
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("split", choices=SPLITS, help="only the former lists its failures")
    split = argument_parser.parse_args().split
    torch.set_num_threads(1)
    registry = Editor("cpu").model_registry
    with Path(__file__).with_name(f"wordings_{split}.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))
    parsers = {row["category"]: registry.load_bundle(row["category"]).note_parser for row in rows}
    # Reading these first also compiles the patterns, and encodes the canonical prompts.
    expectations = [read_note(parsers[row["category"]], row["expected"], row["kind"] == "selection") for row in rows]
    outcomes, durations = Counter[str](), []
    for row, expected in zip(rows, expectations, strict=True):
        for parser in parsers.values():
            parser.grammar.parser.clear_caches()
        start_time = time.process_time()
        actual = read_note(parsers[row["category"]], row["prompt"], row["kind"] == "selection")
        durations.append(time.process_time() - start_time)
        outcome = (
            "right"
            if actual == expected and bool(actual) == bool(row["expected"])
            else "wrong"
            if actual
            else "refused"
        )
        outcomes[f"{'in' if row['expected'] else 'out of'} scope, {outcome}"] += 1
        if outcome != "right" and split == "development":
            print(f"{outcome}: {row['prompt']}")
    for name, count in sorted(outcomes.items()):
        print(f"{name}: {count}")
    median, high = 1000 * np.percentile(durations, [50, 95])
    print(f"CPU time: median {median:.1f} ms, 95th percentile {high:.1f} ms")


if __name__ == "__main__":
    main()
