"""Limits of an offset that the front and the rear legs have separately: "straight legs"."""

from collections.abc import Sequence
from dataclasses import replace

from ladis_core.categories.dimension import DimensionValues
from ladis_core.language import Clause, PromptParser

MIN_SPLIT_CHANGE = 2  # of each pair, in noticeable changes


def split_paired_limits(
    clauses: Sequence[Clause], object_dimensions: Sequence[DimensionValues], parser: PromptParser
) -> list[Clause]:
    """Replace a limit with one for each pair, if both pairs of every object are far from it.

    One search amount cannot straighten two pairs that bow by different distances.
    """

    def is_far_from_limit(name: str, dimensions: DimensionValues) -> bool:
        definition = dimensions.definitions.get(name)
        if not definition or definition.kind != "offset" or name not in dimensions:
            return False
        return definition.compute_change(0, dimensions[name]) > MIN_SPLIT_CHANGE

    split_clauses = []
    for clause in clauses:
        names = [f"{pair} {clause.attribute}" for pair in ("front", "rear")]
        if clause.is_limit and all(is_far_from_limit(name, values) for name in names for values in object_dimensions):
            prompts = (parser.get_example_prompt(name, clause.sign, is_limit=True) for name in names)
            pair_clauses = (parser.parse_prompt(prompt)[0] for prompt in prompts)
            split_clauses += [replace(other, text=clause.text, strength=clause.strength) for other in pair_clauses]
        else:
            split_clauses.append(clause)
    return split_clauses
