"""Exports the words of each attribute's training patterns, with which the parser validates a clause.

Run `python -m ladis_core.dataset.training_words` after changing a file in a `vocabulary/` directory.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.categories.schema import Category
from ladis_core.dataset.edit_attributes import EditAttribute
from ladis_core.dataset.pattern_grammar import iterate_patterns, load_tables
from ladis_core.dataset.vocabulary import load_vocabulary
from ladis_core.language.rules.lexicon import get_training_words_path

_REFERENCE = re.compile(r"<([^<>]+)>")


def collect_training_words(category: Category) -> dict[str, Any]:
    """Collect the words of the training patterns of `category`.

    Returns:
        The content of its `training_words.json`. "common" and "keep" hold the words of the sentence forms that all
        requests and all keep clauses share. "axes" maps each attribute and structure feature to its "part", the
        "attribute" words that name the change, and the other "context" words. Words are sorted and space-separated.
    """
    vocabulary = load_vocabulary(category.name)
    definitions = load_tables("common", "words") | load_tables(category.name, "index")["words"]
    entries = {name: _collect_attribute_words(entry, definitions) for name, entry in vocabulary.attributes.items()}
    for name, feature in vocabulary.features.items():
        attribute_patterns = [feature.get(key, "") for key in ("noun", "one", "member", "adjective", "filling")]
        context_patterns = [feature.get("old", "")]
        for kind in {"add", "drop"} & feature.keys():
            context_patterns += [feature[kind].get("sentence", "")]
            context_patterns += [vocabulary.feature_forms[form] for form in feature[kind].get("forms", [kind])]
        entries[name] = {
            "part": feature["part"],
            "attribute": _join_words(attribute_patterns, definitions),
            "context": _join_words(context_patterns, definitions),
        }
    return {
        "common": _join_words(iterate_patterns(load_tables("common", "forms")), {}),
        "keep": _join_words([vocabulary.non_edit_patterns["keep"], *vocabulary.kept_parts.values()], {}),
        "axes": entries,
    }


def _collect_attribute_words(attribute: EditAttribute, definitions: Mapping[str, str]) -> dict[str, str]:
    attribute_patterns, context_patterns = [], []
    for variant in (attribute, *attribute.variants):
        attribute_patterns += [variant.measure]
        context_patterns += [variant.noun, variant.target, variant.hold]
        for direction in (variant.more, variant.less):
            limit = direction.limit
            attribute_patterns += [direction.adjective, direction.verb, direction.fault, limit.adjective, limit.verb]
            context_patterns += [direction.example, direction.sentence, direction.free, limit.sentence]
    return {
        "part": attribute.part,
        "attribute": _join_words(attribute_patterns, definitions),
        "context": _join_words(context_patterns, definitions),
    }


def _join_words(patterns: Iterable[str], definitions: Mapping[str, str]) -> str:
    """Join the distinct words of `patterns`, after expanding the references that `definitions` contains."""
    text = " ".join(patterns)
    while _REFERENCE.search(text):
        text = _REFERENCE.sub(lambda reference: f" {definitions.get(reference[1], '')} ", text)
    return " ".join(sorted(set(re.findall(r"[a-z]{2,}", text.lower()))))


def main() -> None:
    """Write the `training_words.json` of every category."""
    for category in map(load_category, list_category_names()):
        text = json.dumps(collect_training_words(category), indent=1) + "\n"
        get_training_words_path(category).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
