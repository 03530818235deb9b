"""Assign the clauses of a prompt to categories, by the nouns of each category's grammar."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ladis_core.categories.registry import DEFAULT_CATEGORY, GENERIC_NAME, load_category
from ladis_core.errors import LadisError
from ladis_core.language.rules.grammar import load_grammar

_SEPARATOR = re.compile(r"(?:\s*(?:[,.](?!\d)|[;!\n&]|\b(?:and|but|then|while|plus)\b))+\s*")
_LIST_SEPARATOR = re.compile(r"(?:,|,? (?:and|&)) (?:all )?(?:the )?")
# From here to the end of a clause, a noun names what the subject is compared with or must fit.
_REFERENCE = re.compile(
    r"\b(?:under|beneath|below|than|(?<!'d )(?<!would )(?<!\bi )like|as|into|at(?! least| most)|beside|near|around"
    r"|against|behind|match\w*|fit\w*|suit\w*|clears?|(?:level|flush) with|(?:next|closer) to|enough"
    r"|so (?:that|it|they)|(?:it|them) an?(?! (?:bit|little|lot)))\b.*"
)
# Part nouns that are adverbs here. The group is the text to keep.
_IDIOM = re.compile(
    r"\ba shade(?= (?:\w+er|more|less|too)\b)|(\b(?:move|shift|slide|push|pull|nudge)\b.*?)(?<!the)(?<!its) back\b"
)
_PREPOSITION = re.compile(r"\b(?:to|from|for|with|by|above|over) (?:\S+ ){0,4}$")
_ADDITION = re.compile(r"\b(?:add|attach|fit|give|put)\b.*\ban? (?:\S+ ){0,2}$")
_NEUTRAL_NOUN = re.compile(r"(?:object|model|mesh|thing|asset|piece|prop|item|shape)(?:e?s)?")


class _Mention(NamedTuple):
    """A noun for a whole object."""

    start: int
    end: int
    category_names: tuple[str, ...]


@dataclass(frozen=True)
class PromptRouter:
    """Divides prompts among the categories of one scene. All fields hold category names.

    Attributes:
        trained: The categories whose nouns are recognized.
        present: The most probable category of each object.
        plausible: The other categories to which some object may belong.
        defaults: The categories that a clause is about if its nouns do not decide. It may be empty.
    """

    trained: Sequence[str]
    present: Sequence[str]
    plausible: Sequence[str]
    defaults: Sequence[str]

    def split_prompt(self, prompt: str) -> dict[str, str]:
        """Return the text for each category that `prompt` is about, in order of first mention.

        Raises:
            LadisError: If a clause fits several categories, none of which is a default.
        """
        if [*self.present, *self.plausible] == [DEFAULT_CATEGORY.name]:
            return {DEFAULT_CATEGORY.name: re.sub(f"(^|; ){format_label(DEFAULT_CATEGORY.name)}", r"\1", prompt)}
        text = " ".join(prompt.lower().replace("\n", "; ").split())
        clauses, separators = self._split_clauses(text)
        texts: dict[str, str] = {}
        previous_names: Sequence[str] = ()
        for clause, separator, names in zip(clauses, separators, self._assign_clauses(clauses), strict=True):
            for name in names:
                joiner = separator if name in previous_names else ", "
                own_clause = self._rewrite_clause(clause, name)
                texts[name] = texts[name] + joiner + own_clause if name in texts else own_clause
            previous_names = names
        return texts

    def find_missing_category(self, prompt: str, category_name: str) -> str | None:
        """Return an absent category that `prompt` names, by a noun that `category_name` does not have."""
        for clause in self._split_clauses(prompt.lower())[0]:
            for mention in self._find_subjects(clause):
                is_addition = _ADDITION.search(clause[: mention.start])
                if not is_addition and not {*mention.category_names} & {*self.present, category_name}:
                    return mention.category_names[0]
            counts = self._count_part_words(clause, self.trained)
            is_foreign = category_name != DEFAULT_CATEGORY.name and not counts.get(category_name)
            if is_foreign and (names := [name for name in counts if counts[name] and name not in self.present]):
                return max(names, key=counts.__getitem__)
        return None

    def _split_clauses(self, text: str) -> tuple[list[str], list[str]]:
        """Return the clauses of `text`, and the separator before each. A list of objects stays in one clause."""
        mentions = self._find_mentions(text)
        list_gaps = [
            range(first.end, second.start)
            for first, second in pairwise(mentions)
            if _LIST_SEPARATOR.fullmatch(text[first.end : second.start])
            and _has_shared_predicate(text[: first.start], text[second.end :])
        ]
        clauses, separators, start = [], [""], 0
        for match in _SEPARATOR.finditer(text):
            if match.start() > start and not any(match.start() in gap for gap in list_gaps):
                clauses.append(text[start : match.start()])
                separators.append(match[0])
                start = match.end()
        clauses += [text[start:]] if text[start:] or not clauses else []
        return clauses, separators[: len(clauses)]

    def _assign_clauses(self, clauses: Sequence[str]) -> list[Sequence[str]]:
        """Return the categories of each clause. An undecided one continues its neighbors, or else has the defaults."""
        candidates = [self._find_candidates(clause) for clause in clauses]
        assignments: list[Sequence[str]] = []
        for index, (names, is_decided) in enumerate(candidates):
            later_names = [names for names, is_decided in candidates[index:] if is_decided]
            contexts = [names] if is_decided else [*assignments[::-1], *later_names, self.defaults]
            matches = ([name for name in context if name in names] for context in contexts)
            if not (match := next(filter(None, matches), None)):
                nouns = [load_category(name).noun for name in names]
                raise LadisError(
                    f'"{clauses[index]}" does not say which kind of object to edit: {", ".join(nouns)}. '
                    f'Name one, as in "taller {nouns[0]}", or set `category`.'
                )
            assignments.append(match)
        return assignments

    def _find_candidates(self, clause: str) -> tuple[Sequence[str], bool]:
        """Return the categories that `clause` may be about, and whether it is certainly about all of them."""
        preferred_names = [*self.defaults, *self.present, *self.plausible]
        if labeled_names := [name for name in preferred_names if clause.startswith(format_label(name))]:
            return labeled_names[:1], True
        counts = self._count_part_words(clause, self.present)
        named = []
        for mention in self._find_subjects(clause):
            name = next((name for name in preferred_names if name in mention.category_names), None)
            # "Raise the seat for the table" is not about the table, and "add a shelf to the table" is.
            is_oblique = name == GENERIC_NAME or _PREPOSITION.search(clause[: mention.start])
            if name and not (is_oblique and self._count_part_words(clause, [name])[name] < max(counts.values())):
                named.append(name)
        if named:
            return list(dict.fromkeys(named)), True
        if not any(counts.values()):
            counts = self._count_part_words(clause, self.plausible)
        if not any(counts.values()):
            return [*self.present, *(self.plausible if self.defaults else ())], False
        best_count = max(counts.values())
        names = [name for name, count in counts.items() if count == best_count or (count and name in self.defaults)]
        if set(names) <= set(self.plausible):
            return names[:1], True
        # A part that the present category shares with a plausible one leaves the decision to the other clauses.
        names += [name for name, count in self._count_part_words(clause, self.plausible).items() if count >= best_count]
        own_names = [name for name in names if name in self.present]
        is_decided = len(names) == 1 or (len(own_names) == 1 and own_names[0] not in self.defaults)
        return (own_names if is_decided else names), is_decided

    def _find_mentions(self, text: str) -> list[_Mention]:
        """Return the object nouns in `text`. Of overlapping nouns it keeps the longest, and of a compound the head."""
        names_by_span: dict[tuple[int, int], list[str]] = {}
        for name in self.trained:
            for match in _compile_object_pattern(name).finditer(text):
                if not _NEUTRAL_NOUN.fullmatch(match[0]):
                    names_by_span.setdefault(match.span(), []).append(name)
        mentions: list[_Mention] = []
        for start, end in sorted(names_by_span, key=lambda span: (span[0], -span[1])):
            names = tuple(names_by_span[start, end])
            if not mentions or start > mentions[-1].end + 1:
                mentions.append(_Mention(start, end, names))
            elif end > mentions[-1].end and names != (GENERIC_NAME,) and not text.startswith(" height", end):
                mentions[-1] = _Mention(mentions[-1].start, end, names)  # "table lamp", but not "cabinet door"
        return mentions

    def _find_subjects(self, clause: str) -> list[_Mention]:
        """Return the first object noun of `clause`, and those that form a list with it."""
        mentions = self._find_mentions(_REFERENCE.sub("", clause))
        subjects = mentions[:1]
        for mention in mentions[1:]:
            if _LIST_SEPARATOR.fullmatch(clause[subjects[-1].end : mention.start]):
                subjects.append(mention)
        return subjects

    def _count_part_words(self, clause: str, category_names: Collection[str]) -> dict[str, int]:
        """Count the words of `clause` that belong to a part noun or a member noun, for each category."""
        text = _IDIOM.sub(r"\1", _REFERENCE.sub("", clause))
        return {
            name: len(" ".join(match[0] for match in _compile_part_pattern(name).finditer(text)).split())
            if name in self.trained
            else 0
            for name in category_names
        }

    def _rewrite_clause(self, clause: str, category_name: str) -> str:
        """Return `clause` without a label such as "table:", and without other categories' nouns in its subject."""
        clause = clause.removeprefix(format_label(category_name))
        if not (subjects := self._find_subjects(clause)):
            return clause
        own_nouns = [clause[start:end] for start, end, names in subjects if category_name in names]
        if category_name == GENERIC_NAME and (own_nouns or DEFAULT_CATEGORY.name not in subjects[0].category_names):
            is_other_object = not own_nouns and len(self.present) > 1
            own_nouns = [] if is_other_object else [load_category(GENERIC_NAME).noun]  # an articulated "lamp"
        return clause[: subjects[0].start] + own_nouns[0] + clause[subjects[-1].end :] if own_nouns else clause


def format_label(category_name: str) -> str:
    """Return the prefix that assigns a clause to a category, such as "table: "."""
    return f"{load_category(category_name).noun}: "


def _has_shared_predicate(before: str, after: str) -> bool:
    """Return whether two listed nouns share one request, unlike those of "lower the table and the chairs wider"."""
    head, tail = _SEPARATOR.split(before)[-1], _SEPARATOR.split(after)[0]
    return not tail.strip() or bool(re.fullmatch(r"(?:(?:please|make|set|both|all|the) )*", head))


@cache
def _compile_object_pattern(category_name: str) -> re.Pattern[str]:
    category = load_category(category_name)
    nouns = category.noun, load_grammar(category).object_noun, category.member_vocabulary.object_noun
    return re.compile(rf"\b(?:{'|'.join(nouns)})(?:e?s)?\b")


@cache
def _compile_part_pattern(category_name: str) -> re.Pattern[str]:
    category = load_category(category_name)
    nouns = *(noun.pattern for noun in category.member_vocabulary.nouns), load_grammar(category).part_noun
    return re.compile(rf"\b(?:{'|'.join(nouns)})s?\b")
