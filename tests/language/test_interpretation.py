"""Canonical sentences contain no typed text, and parse to the clauses that they were formatted from."""

import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from ladis_core import LadisError
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.dataset.scope_prompts import generate_scope_prompt
from ladis_core.language import Clause, Quantity
from ladis_core.language.encoding.label_set import SIGNS
from ladis_core.language.parts.clause_validation import reconcile_clauses
from ladis_core.language.parts.interpretation import format_interpretation, get_height_reference
from ladis_core.language.parts.prompt_parser import STOCK_ATTRIBUTE
from ladis_core.language.rules.grammar import load_grammar


@pytest.fixture(scope="module")
def parser(editor):
    return editor.models.prompt_parser


def generate_clauses(category, parser):
    """Yields a clause for each label, with each amount and each kind of quantity that the label takes."""
    for label in parser.intent_labels:
        kind, attribute, part, _ = label
        clause = Clause("", None, attribute, SIGNS.get(kind, 0), part, is_hold=kind == "keep")
        if kind == "keep" and (attribute or part != category.name):
            yield clause
        elif label.is_limit:
            yield replace(clause, is_limit=True)
        elif kind in ("add", "drop"):
            clause = replace(clause, is_restructuring=True)
            yield clause
            if attribute in load_grammar(category).counted_members:
                yield replace(clause, quantity=Quantity(clause.sign, "count"))
                yield replace(clause, quantity=Quantity(2 * clause.sign, "count"))
                yield replace(clause, quantity=Quantity(1 + clause.sign / 2, "ratio"))
                yield replace(clause, quantity=Quantity(5, "count", "to"))
        elif kind in SIGNS and attribute != STOCK_ATTRIBUTE:
            dimension_kind = category.dimensions[attribute].kind if attribute in category.dimensions else None
            value, unit = (7.5, "degrees") if dimension_kind == "angle" else (0.4445, "metres")
            if kind == "target":
                for relation in ("to", "at most", "at least"):
                    for text in (
                        ("", "off the ground", "over the seat") if attribute in ("back height", "arm height") else ("",)
                    ):
                        yield replace(clause, text=text, quantity=Quantity(value, unit, relation))
                continue
            yield from (replace(clause, amount=amount) for amount in (0.55, 1.0, 1.7))
            if dimension_kind:
                yield replace(clause, quantity=Quantity(1.5**clause.sign, "ratio"))
            if dimension_kind in ("size", "offset", "angle"):
                yield replace(clause, quantity=Quantity(clause.sign * value / 5, unit))


def summarize_clause(category, clause):
    """Returns the fields that determine the edit, with the amount as one of three classes."""
    quantity = clause.quantity and replace(clause.quantity, value=round(clause.quantity.value, 5))
    amount = "small" if clause.amount < 0.8 else "large" if clause.amount > 1.2 else "default"
    sign = 0 if quantity and quantity.relation != "by" else clause.sign
    return (
        clause.attribute,
        clause.part,
        sign,
        clause.is_hold,
        clause.is_limit,
        amount,
        quantity,
        get_height_reference(category, clause),
    )


def find_mismatches(category, parser, clause_lists):
    """Returns the canonical prompts that are refused or that parse to other clauses, with the actual result."""
    mismatches = {}
    for clauses in clause_lists:
        prompt = "; ".join(format_interpretation(category, clauses, parser))
        try:
            actual = [summarize_clause(category, clause) for clause in parser.parse_prompt(prompt)]
        except LadisError as error:
            actual = str(error)
        if actual != [summarize_clause(category, clause) for clause in clauses]:
            mismatches[prompt] = actual
    return mismatches


@pytest.mark.parametrize("category", [*map(load_category, list_category_names())], ids=list_category_names())
def test_every_label_round_trips(parser, category):
    parser = parser.create_for_category(category)
    clauses = list(generate_clauses(category, parser))
    edits = [clause for clause in clauses if not clause.is_hold]

    def find_independent_edit(hold):
        return next(
            edit for edit in edits if (edit.attribute != hold.attribute if hold.attribute else edit.part != hold.part)
        )

    clause_lists = [[find_independent_edit(clause), clause] if clause.is_hold else [clause] for clause in clauses]
    assert find_mismatches(category, parser, clause_lists) == {}


def test_random_clause_lists_round_trip(parser):
    clauses = list(generate_clauses(CHAIR, parser))
    generator = random.Random(0)
    clause_lists = []
    while len(clause_lists) < 100:
        sample = generator.sample(clauses, 3)
        parts = [clause.part for clause in sample]
        is_independent = all(parts.count(clause.part) == 1 for clause in sample if clause.is_hold)
        if is_independent and len({clause.attribute for clause in sample}) == 3 and not sample[0].is_hold:
            clause_lists.append(reconcile_clauses(sample, CHAIR.name))
    assert find_mismatches(CHAIR, parser, clause_lists) == {}


@pytest.mark.parametrize("category_name", ["chair", "table", "bed", "storage", "lamp"])
def test_interpretation_of_a_generated_note_parses_to_itself(editor, category_name):
    parser, rng = editor.model_registry.load_bundle(category_name).note_parser, np.random.default_rng(0)
    interpretations = []
    while len(interpretations) < 12:
        with suppress(LadisError):  # Most generated notes are about another category.
            note = parser.parse_prompt(generate_scope_prompt(rng)[0].translate(dict.fromkeys(map(ord, "[]{}*"))))
            interpretations.append(parser.format_note(note))
    for sentences in interpretations:
        assert sorted(parser.format_note(parser.parse_prompt("; ".join(sentences)))) == sorted(sentences)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("please slim down those legs a bit", ["slightly thinner legs"]),
        ("raise the seat by two inches", ["higher seat by 5.08 cm"]),
        ("wider seat by\n4 cm\n5 cm taller back", ["wider seat by 4 cm", "taller back by 5 cm"]),
        ("add armrests, and make the seat 10% wider", ["add arms", "wider seat by 10%"]),
    ],
)
def test_interpretation_reproduces_the_edit(editor, chair, prompt, expected):
    edit = editor.edit(chair, prompt, steps=3)
    assert edit.interpretation == expected
    repeated = editor.edit(chair, "; ".join(edit.interpretation), steps=3)
    np.testing.assert_allclose(repeated.mesh.vertices, edit.mesh.vertices, atol=0.002)
