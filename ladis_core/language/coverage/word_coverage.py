"""Checks that the label assigned to a clause accounts for each of its nouns, verbs and comparisons.

The text encoder assigns every clause to its nearest label, so it reads "thicker back posts" as thicker rear legs.
This module only rejects such a prediction. It never chooses an attribute or a direction.
"""

import re
from collections.abc import Iterator

from ladis_core.errors import LadisError
from ladis_core.language.encoding.label_set import IntentLabel
from ladis_core.language.rules.grammar import Grammar
from ladis_core.language.rules.lexicon import Lexicon, get_root, get_stem, remove_plurals

MAX_TERM_WORD_COUNT = 3
MIN_IMPLICIT_CONFIDENCE = 0.85  # for an edit whose clause has no word that names the change

_OWN_NOUN = "thing"  # a neutral word that replaces a noun of the edited object
_WORD = re.compile(r"[^\W\d_]{2,}")
_CONTRACTION = re.compile(r"\b(?:can|won|ain)'t\b|n't\b|'(?:s|d|ll|re|ve|m)\b|(?<=s)'")


class CoverageChecker:
    """Creates a LadisError that names the word of a prompt that its interpretation would ignore.

    Args:
        lexicon: The word lists and rules of the category.
        grammar: Its nouns.
        other_object_noun: A regular expression for the objects of other categories.
    """

    def __init__(self, lexicon: Lexicon, grammar: Grammar, other_object_noun: str) -> None:
        self._foreign_pattern = f"(?:{other_object_noun})s?\n{lexicon.rules['patterns']['foreign']}"
        self._grammar = grammar
        self._lexicon = lexicon

    def check_unconditional(self, prompt: str) -> None:
        """Raise LadisError if the lower-case `prompt` makes a request depend on a condition."""
        if condition := self._get_pattern("condition").search(self._get_pattern("courtesy").sub("", prompt)):
            raise LadisError(
                f'"{prompt}" depends on a condition ("{condition[0]}"), and conditions are not evaluated. '
                f'Ask for the change itself, or give a bound, as in "{self._grammar.examples["bound"]}".'
            )

    def check_no_relation(self, text: str) -> None:
        """Raise LadisError if the lower-case `text`, which may hold several requests, compares two things."""
        if relation := self._get_pattern("relation").search(_normalize_clause(text)):
            raise self._create_error(text, "relation", relation[0])

    def check_clause(self, text: str, label: IntentLabel, confidence: float) -> None:
        """Raise LadisError unless `label` accounts for every word of a clause.

        Args:
            text: One lower-case clause.
            label: The edit or keep that the text encoder assigned to `text`.
            confidence: The probability of `label`.
        """
        normalized = _normalize_clause(text)
        request = self._remove_purpose(normalized, label)
        if error := self._create_foreign_noun_error(text, request):
            raise error
        if label.is_edit:
            self._check_restrictions(text, normalized, request, label)
        self._check_words(text, normalized, request, label)
        if confidence < MIN_IMPLICIT_CONFIDENCE and not self._has_change_word(normalized, label):
            raise self._create_error(text, "implicit", label.example or self._grammar.examples["request"])

    def _check_words(self, text: str, normalized: str, request: str, label: IntentLabel) -> None:
        """Raise LadisError if a word of `request`, outside its asides, is unexplained or has an unsupported role."""
        has_unexplained_term = bool(self._find_unexplained_terms(request, normalized, label))
        if not has_unexplained_term and not self._find_role_violation(request, label):
            return  # Most clauses end here, which avoids compiling the patterns of the asides.
        request = self._remove_asides(request, "asides", label)
        terms = self._find_unexplained_terms(request, normalized, label)
        for term in terms:
            if error := self._create_term_error(text, term):
                raise error
        request = self._remove_asides(request, "lead_ins", label)
        if unknown_words := [term for term in terms if term in _WORD.findall(request)]:
            is_part = self._grammar.part_pattern.fullmatch(unknown_words[0])
            raise self._create_error(text, "attribute" if is_part else "unknown", unknown_words[0])
        if violation := self._find_role_violation(request, label):
            raise self._create_error(text, *violation)

    def check_skipped_clause(self, text: str, request_texts: list[str]) -> None:
        """Raise LadisError if a clause that was read as a remark names an operation or the subject of a request.

        Args:
            text: The lower-case clause that would be ignored, such as "the apron is heavy".
            request_texts: The clauses that would be carried out, such as "slim it down".
        """
        terms = list(self._split_terms(_normalize_clause(text)))
        lacks_subject = not all(map(self._get_pattern("subject").search, request_texts))
        for index, term in enumerate(terms):
            is_subject = lacks_subject and self._is_member(term)
            is_command = index == 0 and self._find_tool(term)
            if (is_subject or is_command) and (error := self._create_term_error(text, term)):
                raise error

    def explain_refusal(self, text: str, kind: str, nearest_label: IntentLabel) -> LadisError | None:
        """Return an error that names the word at fault, if there is one, in a clause that the encoder refused.

        Args:
            text: The lower-case clause.
            kind: The `IntentLabel.kind` of its prediction, or "" if the prediction is uncertain.
            nearest_label: The reshaping label that is most similar to the clause.
        """
        normalized = _normalize_clause(text)
        terms = list(self._split_terms(normalized))
        is_unclear = kind in ("", "several", "vague", "add", "drop", "unsupported")
        candidates = list(filter(self._find_tool, terms))
        if not candidates and kind != "impossible" and (error := self._create_foreign_noun_error(text, normalized)):
            return error
        if is_unclear or kind == "unrelated":
            candidates += filter(self._is_member, terms)
        if candidates:
            return self._create_term_error(text, candidates[0])
        if is_unclear:
            known_roots = self._lexicon.all_roots
            for term in terms:
                if not self._is_known(term, known_roots):
                    return self._create_error(text, "unknown", term)
        violation = self._find_role_violation(normalized, nearest_label) if kind in ("", "add") else None
        return self._create_error(text, *violation) if violation and violation[0] == "member" else None

    def find_unknown_word(self, text: str, kind: str, nearest_label: IntentLabel) -> str:
        """Return the first word of a refused clause that no request explains, or "". See `explain_refusal`."""
        if kind not in ("unsupported", "unshapeable", "unrelated", "impossible"):
            return ""
        terms = [term for term in self._split_terms(_normalize_clause(text)) if not self._is_technical_term(term)]
        vocabularies = [self._lexicon.all_roots]
        if kind == "unsupported":  # "Live" occurs in training prompts, but never as a change of the top.
            vocabularies.append(self._lexicon.get_vocabulary(nearest_label).all_roots)
        return next((term for roots in vocabularies for term in terms if not self._is_known(term, roots)), "")

    def _create_foreign_noun_error(self, text: str, request: str) -> LadisError | None:
        """Return an error if `request` is about another kind of object, or about a part that only another has."""
        request = self._grammar.part_pattern.sub(_OWN_NOUN, self._grammar.object_pattern.sub(_OWN_NOUN, request))
        for match in self._lexicon.compile_pattern(self._foreign_pattern).finditer(request):
            is_modifier = request.startswith(f" {_OWN_NOUN}", match.end()) and self._grammar.object_pattern.search(text)
            is_own_part = self._lexicon.compile_pattern("<part>").fullmatch(match[0])
            if not (is_modifier or is_own_part or self._get_pattern("reference").search(request[: match.start()])):
                return self._create_error(text, "foreign", match[0])
        return None

    def _find_unexplained_terms(self, request: str, clause: str, label: IntentLabel) -> list[str]:
        """Return the members, operations and unknown words in `request`, a part of `clause`, that lack support."""
        known_roots = self._lexicon.get_vocabulary(label).all_roots
        return [
            term
            for term in self._split_terms(request)
            if self._is_technical_term(term) or not self._is_known(term, known_roots)
            if not self._is_supported(term, clause, label)
        ]

    def _find_role_violation(self, request: str, label: IntentLabel) -> tuple[str, str] | None:
        """Return the cause and the word if a grammatical role in `request` has a word that does not belong to `label`.

        A word that is neutral elsewhere is not neutral as the predicate, or as the head of the part's noun phrase.
        """
        if not label.is_edit:
            return None
        vocabulary = self._lexicon.get_vocabulary(label)
        roots_by_evidence = {
            "none": frozenset(),
            "attribute": vocabulary.attribute_roots,
            "context": vocabulary.all_roots,
        }
        for role in self._lexicon.get_rules("roles", label):
            roots = roots_by_evidence[role["evidence"]]
            for match in self._lexicon.compile_pattern(role["pattern"]).finditer(request):
                word = match["word"]
                if get_root(word) in roots or word in self._lexicon.function_words:
                    continue
                is_allowed = "allowed" in role and self._lexicon.compile_pattern(role["allowed"]).fullmatch(word)
                is_object = any(
                    noun.end() == match.end("word") for noun in self._grammar.object_pattern.finditer(request)
                )
                if not is_allowed and not is_object and not self._is_supported(word, request, label):
                    return role["cause"], word
        return None

    def _is_technical_term(self, term: str) -> bool:
        """Return whether `term` names a member, a region or a modeling operation."""
        return remove_plurals(term) in self._lexicon.member_parts or bool(self._find_tool(term))

    def _is_member(self, term: str) -> bool:
        return self._lexicon.member_parts.get(remove_plurals(term), "region") != "region"

    def _is_known(self, word: str, known_roots: frozenset[str]) -> bool:
        return get_stem(word) in self._lexicon.neutral_stems or get_root(word) in known_roots

    def _get_pattern(self, name: str) -> re.Pattern[str]:
        return self._lexicon.compile_pattern(self._lexicon.rules["patterns"][name])

    def _has_change_word(self, text: str, label: IntentLabel) -> bool:
        roots = set(map(get_root, _WORD.findall(text)))
        has_attribute = not roots.isdisjoint(self._lexicon.get_vocabulary(label).attribute_roots)
        return has_attribute or label.kind == "keep" or bool(self._get_pattern("change").search(text))

    def _remove_purpose(self, text: str, label: IntentLabel) -> str:
        """Remove a trailing purpose or reason, unless it contains the request: "adjust it so that it is wider"."""
        for marker in self._get_pattern("purpose").finditer(text):
            if self._has_change_word(text[: marker.start()], label):
                return text[: marker.start()]
        return text

    def _remove_asides(self, text: str, list_name: str, label: IntentLabel) -> str:
        """Remove the matches of the patterns in `list_name`, if `text` still names its subject and its change."""
        for pattern in self._lexicon.rules["patterns"][list_name]:
            remainder = " ".join(self._lexicon.compile_pattern(pattern).sub(_get_request_group, text).split())
            has_subject = self._get_pattern("subject").search(remainder) or (
                label.part == self._grammar.category_name and self._get_pattern("pronoun").search(remainder)
            )
            if has_subject and self._has_change_word(remainder, label):
                text = remainder
        return self._get_pattern("idiom").sub(" ", text)

    def _check_restrictions(self, text: str, normalized: str, request: str, label: IntentLabel) -> None:
        for rule in self._lexicon.get_rules("restrictions", label):
            searched_text = normalized if rule.get("includes_purpose") else request
            match = self._lexicon.compile_pattern(rule["pattern"]).search(searched_text)
            if match and not ("unless" in rule and self._lexicon.compile_pattern(rule["unless"]).search(normalized)):
                raise self._create_error(text, rule["cause"], rule.get("term", match[0]), rule.get("tool", ""))

    def _split_terms(self, text: str) -> Iterator[str]:
        """Yield the words of `text`, joining the longest runs that name one member or operation."""
        words = _WORD.findall(self._grammar.object_pattern.sub(_OWN_NOUN, text))
        while words:
            candidates = (" ".join(words[:count]) for count in range(MAX_TERM_WORD_COUNT, 1, -1))
            term = next(filter(self._is_technical_term, candidates), words[0])
            yield term
            words = words[len(term.split()) :]

    def _find_tool(self, term: str) -> str | None:
        return self._lexicon.operation_tools.get(" ".join(map(get_stem, term.split())))

    def _is_supported(self, term: str, text: str, label: IntentLabel) -> bool:
        """Return whether a `supports` rule allows `term`, or a keep of the whole part holds that member too."""
        singular = remove_plurals(term)
        if label.kind == "keep" and self._lexicon.member_parts.get(singular) in (label.part, "any", "region"):
            return True
        return any(
            self._lexicon.compile_pattern(rule["terms"]).fullmatch(singular)
            and ("context" not in rule or self._lexicon.compile_pattern(rule["context"]).search(text))
            for rule in self._lexicon.get_rules("supports", label)
        )

    def _create_term_error(self, text: str, term: str) -> LadisError | None:
        if part := self._lexicon.member_parts.get(remove_plurals(term)):
            return self._create_error(text, "region" if part == "region" else "member", term)
        tool = self._find_tool(term)
        return self._create_error(text, "operation", term, tool) if tool else None

    def _create_error(self, text: str, cause: str, term: str, tool: str = "") -> LadisError:
        grammar, message = self._grammar, self._lexicon.rules["messages"][cause]
        fields = {"term": term, "tool": tool, "noun": grammar.noun, "parts": grammar.part_names, **grammar.examples}
        return LadisError(f'"{text}" {message.format(**fields)}')


def _get_request_group(match: re.Match[str]) -> str:
    """Return the part of a matched aside that belongs to the request: its group named "request", if any."""
    return f" {match.groupdict().get('request', '')} "


def _normalize_clause(text: str) -> str:
    """Replace the hyphens between words with spaces, and remove contractions and possessive endings."""
    text = _CONTRACTION.sub(lambda match: " not" if match[0].endswith("t") else "", text)
    return " ".join(re.sub(r"(?<=[a-z])-(?=[a-z])", " ", text).split())
