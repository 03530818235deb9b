"""Finds the text of a client's note that accompanies a request, by its grammatical form."""

import re

from ladis_core.language.rules.grammar import Grammar
from ladis_core.language.rules.lexicon import Lexicon


class CommentDetector:
    """Applies the `[comments]` patterns of the `rules.toml` of one category to lower-case clauses."""

    def __init__(self, lexicon: Lexicon, grammar: Grammar) -> None:
        self._lexicon = lexicon
        self._grammar = grammar

    def has_comment_form(self, text: str) -> bool:
        """Return whether `text` is a statement, or an order to the reader, that names no part and no figure."""
        if self._names_part_or_figure(text):
            return False
        is_statement = self._get_pattern("statement").match(text) and not self._get_pattern("request").search(text)
        return bool(is_statement or self._get_pattern("courtesy").fullmatch(text))

    def may_describe_object(self, text: str) -> bool:
        """Return whether the statement `text` may be about how the object should be: "it is red", "they curve"."""
        return bool(self._get_pattern("description").match(text))

    def list_heads(self, text: str) -> list[str]:
        """List each start of `text` that is followed by a purpose or a consequence with no part and no figure."""
        markers = self._get_pattern("trailer").finditer(text)
        return [
            text[: marker.start()].strip() for marker in markers if not self._names_part_or_figure(text[marker.end() :])
        ]

    def _names_part_or_figure(self, text: str) -> bool:
        return bool(self._grammar.part_pattern.search(text) or re.search(r"\d", text))

    def _get_pattern(self, name: str) -> re.Pattern[str]:
        return self._lexicon.compile_pattern(self._lexicon.rules["comments"][name])
