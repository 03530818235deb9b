import pytest

from ladis_core.categories.chair import CHAIR
from ladis_core.editing.targets.paired_limits import split_paired_limits


class FixedDimensions(dict):
    definitions = CHAIR.dimensions


@pytest.mark.parametrize(
    ("front_curve", "expected_attributes"), [(0.02, ["front leg curve", "rear leg curve"]), (0.001, ["leg curve"])]
)
def test_limit_is_split_only_if_both_pairs_are_curved(editor, front_curve, expected_attributes):
    parser = editor.models.prompt_parser
    dimensions = FixedDimensions({"front leg curve": front_curve, "rear leg curve": 0.01})
    clauses = split_paired_limits(parser.parse_prompt("straight legs"), [dimensions], parser)
    assert [(clause.attribute, clause.is_limit) for clause in clauses] == [(name, True) for name in expected_attributes]
