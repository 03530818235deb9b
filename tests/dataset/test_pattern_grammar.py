import numpy as np
import pytest

from ladis_core.dataset.pattern_grammar import expand_pattern


def test_expansion_resolves_nested_groups_and_references():
    rng = np.random.default_rng(0)
    expansions = {expand_pattern("(a|b(c|d)) <name>", {"name": "e"}, rng) for _ in range(60)}
    assert expansions == {"a e", "bc e", "bd e"}


def test_undefined_reference_raises_key_error():
    with pytest.raises(KeyError):
        expand_pattern("<missing>", {}, np.random.default_rng(0))
