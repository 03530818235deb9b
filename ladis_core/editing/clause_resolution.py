"""Resolve the clauses and the suggestions whose meaning depends on the shape, after the mesh has been encoded."""

from collections.abc import Sequence
from dataclasses import replace

from ladis_core.editing.scene import Scene
from ladis_core.errors import LadisError
from ladis_core.language import Clause, PromptParser, Quantity
from ladis_core.language.notes.clauses import Constraint, Note
from ladis_core.language.notes.note_grammar import load_note_table
from ladis_core.language.parts.prompt_parser import STOCK_ATTRIBUTE
from ladis_core.language.rules.grammar import load_grammar


def resolve_note(note: Note, scene: Scene, parser: PromptParser) -> Note:
    """Return `note` with only the attributes that the solvers of the category of `scene` have."""
    clauses = [resolve_long_side(clause, scene, parser) for clause in _remove_stock_holds(note.part_clauses)]
    clauses += _create_proportion_constraints(clauses, scene, parser)
    scaling = note.scaling
    if scaling and scaling.clause:
        scaling = replace(scaling, clause=resolve_long_side(scaling.clause, scene, parser))
    return replace(note, part_clauses=clauses, scaling=scaling)


def resolve_long_side(clause: Clause, scene: Scene, parser: PromptParser) -> Clause:
    """Return `clause` with the width or the depth in place of a length that means the longer horizontal side.

    Raises:
        LadisError: The objects of `scene` are long in different directions.
    """
    grammar = load_grammar(scene.category)
    if not grammar.long_sides or clause.attribute != f"{scene.category.name} length":
        return clause
    depth, width = grammar.long_sides
    sides = {
        width if dimensions[width] >= grammar.min_long_side_ratio * dimensions[depth] else depth
        for dimensions in (scene_object.context.dimensions for scene_object in scene.objects)
    }
    if len(sides) > 1:
        raise LadisError(f'"{clause.text}" is the width of some objects and the depth of others. Say which one.')
    clause = parser.replace_attribute(clause, *sides)
    return replace(clause, dimension=clause.attribute) if isinstance(clause, Constraint) else clause


def list_editable_sizes(scene: Scene) -> list[str]:
    """List the sizes that every object of `scene` has, which are the attributes that a refusal may suggest."""
    return [
        name
        for name, dimension in scene.category.dimensions.items()
        if dimension.kind == "size" and all(name in scene_object.context.dimensions for scene_object in scene.objects)
    ]


def _create_proportion_constraints(clauses: Sequence[Clause], scene: Scene, parser: PromptParser) -> list[Clause]:
    """Create the relations that keep a round top round, while its mean diameter is solved for."""
    proportions = load_note_table(scene.category.directory).get("proportions", {})
    dimensions = scene.objects[0].context.dimensions
    constraints: list[Clause] = []
    for clause in clauses:
        if clause.quantity and clause.attribute in proportions and clause.attribute in dimensions:
            name, reference = proportions[clause.attribute]
            constraints.append(
                Constraint(
                    clause.text,
                    parser.get_attribute_feature(name),
                    name,
                    0,
                    clause.part,
                    quantity=Quantity(0.0, "metres", "to"),
                    sentence="",
                    dimension=name,
                    reference=reference,
                    factor=dimensions[name] / dimensions[reference],
                    requires=clause.attribute,
                )
            )
    return constraints


def _remove_stock_holds(clauses: Sequence[Clause]) -> list[Clause]:
    """Remove "without changing the timber sizes", which every edit but that of a thickness satisfies."""
    holds = [clause for clause in clauses if clause.attribute == STOCK_ATTRIBUTE]
    edits = [clause for clause in clauses if clause.attribute.endswith((" thickness", " bulk")) and not clause.is_hold]
    if holds and edits:
        raise LadisError(f'"{edits[0].text}" and "{holds[0].text}" contradict each other. Ask for one or the other.')
    return [clause for clause in clauses if clause not in holds]
