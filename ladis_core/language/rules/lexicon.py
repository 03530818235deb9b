"""Loads a category's word lists and patterns, against which `coverage/` checks a clause."""

import json
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ladis_core.categories.schema import Category
from ladis_core.language.encoding.label_set import IntentLabel
from ladis_core.language.rules.grammar import get_language_directory, load_grammar, load_language_tables

_PLURAL_SUFFIX = re.compile(r"(?:(?<=ch|sh|ss)es|(?<=\w\w[^s])s)\b")
_INFLECTION_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed)$")
_DERIVATION_SUFFIX = re.compile(r"(?<=\w{3})(?:ness|est|er|ish)$")
_STEM_ENDING = re.compile(r"(?<=\w{3})(?:ie|[eiy])$|(?<=(\w))\1$")


class Vocabulary(NamedTuple):
    """The words that one label accounts for, as results of `get_root`."""

    attribute_roots: frozenset[str]  # words that name the change, such as "thick"
    all_roots: frozenset[str]


def remove_plurals(text: str) -> str:
    """Return `text` without the regular plural suffix of any word."""
    return _PLURAL_SUFFIX.sub("", text)


def get_stem(word: str) -> str:
    """Return a key that the inflections of `word` share: "carve", "carves", "carved" and "carving"."""
    return _STEM_ENDING.sub("", _INFLECTION_SUFFIX.sub("", remove_plurals(word)))


def get_root(word: str) -> str:
    """Return a key that the derivations of `word` also share: "chunk", "chunky", "chunkier" and "chunkiness"."""
    return get_stem(_DERIVATION_SUFFIX.sub("", word))


def get_training_words_path(category: Category) -> Path:
    """Return the path of the file that `dataset/training_words.py` writes for `category`."""
    return get_language_directory(category) / "training_words.json"


class Lexicon:
    """The word lists and coverage rules of a category. The comments in its TOML files define each table.

    Attributes:
        neutral_stems: Results of `get_stem` for the words that any clause may contain.
        function_words: The uninflected neutral words that are never a noun's head or a predicate.
        member_parts: Maps the singular name of a member to the part that contains it, or to "any".
        operation_tools: Maps the stems of an operation's name to the Blender tool that performs it.
        term_words: Technical words, with their inflections, that spelling correction must leave alone.
        rules: The tables of `rules.toml`.
        get_rules: Returns the rules of a table, such as "supports", whose `attributes` match a label.
    """

    def __init__(self, category: Category) -> None:
        words = load_language_tables(category, "words.toml")
        self.rules = load_language_tables(category, "rules.toml")
        self._category_name = category.name
        self._fragments = self.rules["fragments"] | {"object": load_grammar(category).object_noun}
        self._training_words = json.loads(get_training_words_path(category).read_text(encoding="utf-8"))
        self._synonyms: dict[str, str] = words["synonyms"]
        self._generic_stems = frozenset(map(get_stem, " ".join(words["neutral"].values()).split()))
        self.neutral_stems = self._generic_stems | set(map(get_stem, self._training_words["common"].split()))
        self.function_words = frozenset(f"{words['neutral']['function']} {words['neutral']['degree']}".split())
        term_words = re.findall("[a-z]+", " ".join([*words["members"].values(), *words["operations"].values()]))
        self.term_words = {word + suffix for word in term_words for suffix in ("", "s", "d", "ed")}
        self.term_words.update(words["uncorrected"].split())
        self.member_parts = {
            remove_plurals(name): part for part, names in words["members"].items() for name in _split_names(names)
        }
        self.operation_tools = {
            " ".join(map(get_stem, name.split())): tool
            for tool, names in words["operations"].items()
            for name in _split_names(names)
        }
        self.get_vocabulary = cache(self._build_vocabulary)
        self.get_rules = cache(self._select_rules)
        self.compile_pattern = cache(self._compile_pattern)

    @cached_property
    def all_roots(self) -> frozenset[str]:
        """The roots of the words that any label accounts for."""
        entries = self._training_words["axes"].values()
        texts = [*self._synonyms.values(), *(entry[key] for entry in entries for key in ("attribute", "context"))]
        return frozenset(map(get_root, set(" ".join(texts).split())))

    def _select_rules(self, table_name: str, label: IntentLabel) -> list[dict[str, Any]]:
        subject = f"{self._generalize_name(label.attribute)} {label.direction}"
        return [rule for rule in self.rules[table_name] if re.match(rule.get("attributes", ""), subject)]

    def _build_vocabulary(self, label: IntentLabel) -> Vocabulary:
        is_keep = label.kind == "keep"
        attribute_words = []
        context_words = [self._training_words["keep"]] if is_keep else []
        for attribute, entry in self._training_words["axes"].items():
            if attribute == label.attribute or (is_keep and entry["part"] == label.part):
                attribute_words += [entry["attribute"]]
                name = self._generalize_name(attribute)
                attribute_words += [words for pattern, words in self._synonyms.items() if re.fullmatch(pattern, name)]
                context_words += [entry["context"]]
        attributes = " ".join(attribute_words).split()
        return Vocabulary(
            frozenset(get_root(word) for word in attributes if get_stem(word) not in self._generic_stems),
            frozenset(map(get_root, {*attributes, *" ".join(context_words).split()})),
        )

    def _generalize_name(self, attribute: str) -> str:
        return re.sub(rf"^{self._category_name} ", "object ", attribute)

    def _compile_pattern(self, pattern: str) -> re.Pattern[str]:
        """Compile a pattern of `rules.toml`: each line is an alternative, and `<name>` is a fragment."""
        pattern = _join_alternatives(pattern)
        while (reference := re.search(r"(?<!\?P)<([a-z]+)>", pattern)) is not None:
            pattern = pattern.replace(reference[0], _join_alternatives(self._fragments[reference[1]]))
        return re.compile(rf"(?<![a-z]){pattern}(?!(?<=[a-z])[a-z])")


def _split_names(names: str) -> list[str]:
    return [name.strip() for name in re.split(r"[,\n]", names) if name.strip()]


def _join_alternatives(pattern: str) -> str:
    return f"(?:{'|'.join(pattern.splitlines())})"
