"""The nouns of a category, which parameterize the rule-based stages of prompt parsing."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ladis_core.categories.schema import Category


@dataclass(frozen=True, eq=False)
class Grammar:
    """The content of a category's `grammar.toml`. Each `*_noun` is a regular expression without capturing groups."""

    category_name: str  # also the name of the part that is the whole object
    noun: str  # the word for the whole object in messages
    part_noun: str  # a part or a slot
    object_noun: str  # the whole object
    measured_noun: str  # follows a length that describes the object itself: "a 45 cm seat"
    counted_noun: str  # follows a number that is a count: "4 legs"
    counted_member_noun: str  # one member of a key of `counted_members`
    variant_modifier: str  # before a part noun, it requests a variant of the part: "star base"
    part_names: str  # the list of the parts that error messages quote
    paired_part: str  # the part whose attributes have "front" and "rear" variants, if any
    long_sides: Sequence[str]  # the attributes along Y and X, if "long" means whichever is the longer
    min_long_side_ratio: float  # the size along X over that along Y, from which X is the long side
    width_sides: Sequence[str]  # the attributes along Y and X, if the width is the former only with a `width_noun`
    width_noun: str
    counted_members: Mapping[str, str]  # the singular of each restructuring attribute that takes a member count
    rewrites: Mapping[str, str]  # replacement for each pattern, applied before a prompt is split
    label_nouns: Mapping[str, str]  # the noun of each label whose name contains no part noun
    examples: Mapping[str, str]  # prompts that error messages quote

    @cached_property
    def part_pattern(self) -> re.Pattern[str]:
        """Matches `part_noun` as whole words."""
        return re.compile(rf"\b(?:{self.part_noun})\b")

    @cached_property
    def object_pattern(self) -> re.Pattern[str]:
        """Matches `object_noun` as whole words, in the singular or the plural."""
        return re.compile(rf"\b(?:{self.object_noun})(?:e?s)?\b")

    def find_parts(self, text: str) -> set[str]:
        """Return the distinct part nouns in `text`."""
        return set(self.part_pattern.findall(text))

    def is_object_dimension(self, attribute: str) -> bool:
        """Return whether `attribute` is a dimension of the whole object, as opposed to a style or a part's."""
        return attribute.startswith(f"{self.category_name} ")


def get_language_directory(category: Category) -> Path:
    """Return the directory of the grammar, word lists and coverage rules of `category`."""
    return category.directory / "language"


def load_language_tables(category: Category, filename: str) -> dict[str, Any]:
    """Load the shared TOML file `filename`, extended by the category's, if it has one.

    The category's arrays and tables are appended to the shared ones, and its other values replace them.
    """
    tables = dict(_load_toml(category.directory.parent / "common" / "language" / filename))
    for key, value in _load_toml(get_language_directory(category) / filename).items():
        if isinstance(value, dict):
            tables[key] = tables.get(key, {}) | value
        else:
            tables[key] = tables.get(key, []) + value if isinstance(value, list) else value
    return tables


@cache
def load_grammar(category: Category) -> Grammar:
    """Load the `grammar.toml` of `category`."""
    table = load_language_tables(category, "grammar.toml")
    table |= {key: "|".join(value.splitlines()) for key, value in table.items() if key.endswith("_noun")}
    return Grammar(category.name, category.noun, **table)


@cache
def _load_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
