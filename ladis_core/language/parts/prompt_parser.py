"""Parses a prompt: rules split it into clauses, the text encoder labels them, and rules extract their quantities."""

import re
import unicodedata
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ladis_core.categories.registry import DEFAULT_CATEGORY, GENERIC_NAME, list_category_names, load_category
from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.language.coverage.word_coverage import CoverageChecker
from ladis_core.language.encoding.intent_model import IntentModel
from ladis_core.language.encoding.label_set import ADVERB_AMOUNTS, SIGNS, IntentLabel
from ladis_core.language.encoding.tagged_prompt import PromptTagger
from ladis_core.language.parts.clause_classification import (
    MIN_CONFIDENCE,
    ClauseClassifier,
    ClausePrediction,
    merge_trailing_modifiers,
)
from ladis_core.language.parts.clause_validation import Clause, reconcile_clauses
from ladis_core.language.parts.error_messages import ClauseError, format_cause
from ladis_core.language.quantities.quantity_parser import (
    follows_verb_and_object,
    is_bare_amount,
    is_relative_change,
    mask_increment,
    parse_member_count,
    parse_quantity,
    remove_amount,
)
from ladis_core.language.rules.grammar import load_grammar
from ladis_core.language.rules.lexicon import Lexicon
from ladis_core.language.splitting.clause_splitting import TextSpan, split_clauses
from ladis_core.language.splitting.comments import CommentDetector
from ladis_core.language.translation.translator import Translator

# A line break separates clauses, unless the line is unfinished.
_WRAPPED_LINE = re.compile(r"\b(by|to|than|from|of|at|the|an?) *\n", re.IGNORECASE)
MAX_PROMPT_LENGTH = 500  # characters
_CACHED_PROMPT_COUNT = 256  # A batch run repeats each prompt for every shape.
STOCK_ATTRIBUTE = "frame section"  # has a value or is kept, and has no direction
WIDTH_WORD = re.compile(r"\b(?:wid(?:e|th)|narrow|broad|breadth)")
_PAIR_PREFIX = re.compile(r"^(?:front|rear) ")
_OPPOSITE_DIRECTIONS = {"more": "less", "less": "more"}
_PROTOTYPE_WEIGHT = 2.0
_MIN_LIMIT_AMOUNT = 0.775  # "straight legs, but only slightly" is a graded request
_MIN_LARGE_AMOUNT = 1.2  # below the midpoint, because "much smaller handles" is predicted as 1.29


class PromptParser:
    """Converts prompts for one category to clauses.

    Args:
        weights_directory: Contains `text.safetensors` and the files of `LabelSet`.
        device: Where the text encoder runs.
        category: Supplies the grammar and the coverage rules.

    Attributes:
        tagger: Tags the words of a whole prompt.
    """

    def __init__(
        self, weights_directory: Path, device: torch.device | str = "cpu", category: Category = DEFAULT_CATEGORY
    ) -> None:
        lexicon = Lexicon(category)
        self.device = torch.device(device)
        self._model = IntentModel(weights_directory, self.device, lexicon.term_words)
        self.tagger = PromptTagger(self._model)
        english_words = {*self._model.label_set.lexicon, *lexicon.term_words}
        self._translator = Translator(weights_directory, english_words, self._model.tokenizer.normalize_text)
        self._bind_category(category, lexicon)

    def create_for_category(self, category: Category) -> "PromptParser":
        """Return a parser for `category` that shares this one's encoder, or raise LadisError if it is untrained."""
        parser = copy(self)
        parser._bind_category(category, Lexicon(category))
        return parser

    def _bind_category(self, category: Category, lexicon: Lexicon) -> None:
        label_set = self._model.label_set
        if category.name not in label_set.category_labels:
            raise LadisError(
                f"The text files in {self._model.weights_directory} cannot read a prompt about this {category.noun}: "
                f"they cover only {', '.join(label_set.category_labels)}. Use the shipped weights."
            )
        self.intent_labels = labels = label_set.category_labels[category.name]
        self._prototype_rows = label_set.get_prototype_rows(category.name)
        # The probabilities of a limit and of its direction add, and so do those of the holds of each pair of legs.
        groups = [
            (label.direction, label.part, label.attribute if label.is_edit else _PAIR_PREFIX.sub("", label.attribute))
            for label in labels
        ]
        self._group_indices = torch.tensor(list(map(groups.index, groups)), device=self.device)
        opposites = [(_OPPOSITE_DIRECTIONS.get(direction), *subject) for direction, *subject in groups]
        self._is_opposite = torch.tensor([[group == other for group in groups] for other in opposites]).to(self.device)
        self._grammar = load_grammar(category)
        other_names = [name for name in list_category_names() if name not in (category.name, GENERIC_NAME)]
        other_object_noun = "|".join(load_grammar(load_category(name)).object_noun for name in other_names)
        self._coverage_checker = CoverageChecker(lexicon, self._grammar, other_object_noun)
        classifier = ClauseClassifier(self._grammar, self._predict_intents, CommentDetector(lexicon, self._grammar))
        self._predict_part = cache(
            lambda noun: self._predict_intents([f"keep the {noun} as it is"])[0].intent_label.part
        )
        self.check_skipped_clause = self._coverage_checker.check_skipped_clause
        self.is_comment = classifier.is_comment
        self.predict_clauses = lru_cache(_CACHED_PROMPT_COUNT)(classifier.classify_prompt)

    def parse_prompt(self, prompt: str, requires_edit: bool = True) -> list[Clause]:
        """Return the clauses of `prompt`. With `requires_edit`, at least one is an edit and not a hold.

        Raises:
            LadisError: A clause is unsupported or ambiguous, or contradicts another.
        """
        prompt = self.normalize_prompt(prompt)
        requests = self._predict_requests(prompt, requires_edit)
        spans = split_clauses(self._grammar, prompt)
        for span in spans:
            self._coverage_checker.check_no_relation(span.text)
        clauses = [
            self._create_clause(prediction)
            for request in requests
            for prediction in self._narrow_pair_hold(request, requests)
        ]
        self._check_coverage(spans, requests)
        return reconcile_clauses(self._resolve_unnamed_width(prompt, clauses), self._grammar.category_name)

    def compute_features(self, texts: list[str]) -> Tensor:
        """Compute the (len(texts), 384) unit-length sentence features of `texts`."""
        return self._model.compute_features(texts)

    def prefetch_features(self, prompts: list[str]) -> None:
        """Encode the clauses of the lower-case `prompts` in one pass, which costs about as much as two single ones."""
        spans = [span for prompt in prompts for span in split_clauses(self._grammar, prompt)]
        if texts := [mask_increment(text) for span in spans for text in (span.text, span.text_with_part)]:
            self._model.get_features(texts)

    def clear_caches(self) -> None:
        """Clear the cached results of earlier prompts, so that a benchmark times an uncached parse."""
        self.predict_clauses.cache_clear()
        self._translator.translate_prompt.cache_clear()
        self.tagger.tag_prompt.cache_clear()
        self._model.cached_features.clear()

    def get_attribute_feature(self, attribute: str) -> Tensor:
        """Return the (384,) feature of the canonical prompt that increases `attribute`."""
        return self._model.get_example_feature(self.get_example_prompt(attribute, 1))

    def get_example_prompt(self, attribute: str, sign: int, is_limit: bool = False) -> str:
        """Return the canonical prompt that changes `attribute` in the direction `sign`, or runs it to that limit."""
        return next(
            label.example
            for label in self.intent_labels
            if (label.attribute, SIGNS.get(label.kind), label.is_limit) == (attribute, sign, is_limit)
        )

    def rank_intent_labels(self, feature: Tensor) -> list[IntentLabel]:
        """Return the labels that have a canonical prompt, by decreasing similarity to the (384,) `feature`."""
        order = (self._model.encoder.prototypes[self._prototype_rows] @ feature).argsort(descending=True).tolist()
        return [self.intent_labels[index] for index in order if self.intent_labels[index].example]

    def rank_suggestions(self, feature: Tensor, part: str) -> list[IntentLabel]:
        """Return the nearest graded label of each attribute, by similarity to the (384,) `feature`.

        The labels of `part` come first, and then the dimensions of the whole object.
        """
        labels: dict[str, IntentLabel] = {}
        for label in self.rank_intent_labels(feature):
            if label.kind in ("more", "less") and not _PAIR_PREFIX.match(label.attribute):
                labels.setdefault(label.attribute, label)
        part_labels = [label for label in labels.values() if label.part == part != self._grammar.category_name]
        overall_names = [f"{self._grammar.category_name} {measure}" for measure in ("width", "depth", "height")]
        return part_labels + [label for label in labels.values() if label.attribute in overall_names]

    def replace_attribute(self, clause: Clause, attribute: str) -> Clause:
        """Return `clause` as the same request about `attribute`."""
        return replace(clause, attribute=attribute, feature=self._get_example_feature(attribute, clause.sign or 1))

    def translate_prompt(self, prompt: str) -> str:
        """Validate the type and length of `prompt`, and return it in English: unchanged, if it already is."""
        if not isinstance(prompt, str) or not prompt.strip():
            example = self._grammar.examples["request"]
            raise LadisError(f'The prompt is empty or is not text. Say what to change, such as "{example}".')
        if len(prompt) > MAX_PROMPT_LENGTH:
            raise LadisError(
                f"The prompt is over {MAX_PROMPT_LENGTH} characters long: it has {len(prompt)}. "
                "Ask for a few changes at a time."
            )
        return _WRAPPED_LINE.sub(r"\1 ", self._translator.translate_prompt(re.sub("\r\n?", "\n", prompt)))

    def normalize_prompt(self, prompt: str) -> str:
        """Return the result of `translate_prompt` normalized, and refuse another script or any condition in it."""
        prompt = self._model.tokenizer.normalize_text(self.translate_prompt(prompt)).strip()
        # The encoder has no tokens for most other scripts, so it would ignore their words.
        if any(letter.isalpha() and "LATIN" not in unicodedata.name(letter, "") for letter in prompt):
            raise self._create_error(prompt, "unrelated", self.compute_features([prompt])[0])
        self._coverage_checker.check_unconditional(prompt)
        return prompt

    def _predict_intents(self, texts: list[str]) -> list[ClausePrediction]:
        features = self._model.get_features(list(map(mask_increment, texts)))
        probabilities, amounts = self._model.encoder.predict_intents(features, self._prototype_rows)
        totals = torch.zeros_like(probabilities).index_add_(1, self._group_indices, probabilities)
        confidences, group_indices = totals.max(-1)
        confidences -= (probabilities * self._is_opposite[group_indices]).sum(-1)  # The wrong sign is the worst error.
        label_indices = (probabilities * (self._group_indices == group_indices[:, None])).argmax(-1)
        labels = [self.intent_labels[index] for index in label_indices.tolist()]
        rows = zip(texts, features, labels, confidences.tolist(), map(_round_amount, amounts.tolist()), strict=True)
        return [ClausePrediction(*row) for row in rows]

    def _predict_requests(self, prompt: str, requires_edit: bool) -> list[ClausePrediction]:
        """Return the edits and holds of `prompt`. Any other clause, apart from a pleasantry, raises LadisError."""
        predictions = self.predict_clauses(prompt)
        requests = [prediction for prediction in predictions if not prediction.has_kind("pleasantry")]
        requests = merge_trailing_modifiers(requests)
        for request in requests:
            if not request.has_kind(*SIGNS, "keep"):
                raise self._create_refusal(request)
        if requires_edit and not any(request.intent_label.is_edit for request in requests):
            raise self._create_refusal((requests or predictions)[0])
        return requests

    def _check_coverage(self, spans: list[TextSpan], requests: list[ClausePrediction]) -> None:
        for request in requests:
            self._coverage_checker.check_clause(request.text, request.intent_label, request.confidence)
        texts = [request.text for request in requests]
        for span in spans:
            if not any(text in span.text_with_part or span.text in text or text in span.text for text in texts):
                self._coverage_checker.check_skipped_clause(span.text, texts)

    def _resolve_unnamed_width(self, prompt: str, clauses: list[Clause]) -> list[Clause]:
        """Make a width run from left to right, as in every other category, unless `prompt` implies the short side.

        A table's width is its short side. Without that noun or a length, the axis would depend on whether a bench or
        a low cabinet is detected as a table.
        """
        grammar = self._grammar
        if not grammar.width_sides or re.search(rf"\b(?:{grammar.width_noun})\b", prompt):
            return clauses
        short_side, long_side = grammar.width_sides
        if any(clause.attribute == long_side for clause in clauses):
            return clauses
        return [
            self.replace_attribute(clause, long_side)
            if clause.attribute == short_side and WIDTH_WORD.search(clause.text)
            else clause
            for clause in clauses
        ]

    def _narrow_pair_hold(self, hold: ClausePrediction, requests: list[ClausePrediction]) -> list[ClausePrediction]:
        """Replace a hold of one pair with holds of the attributes that `requests` edit on the other pair.

        In "longer front legs but keep the rear legs" both pairs belong to one part, which cannot be frozen.
        """
        part = self._grammar.paired_part
        match = re.search(r"\b(?:(front)|rear|back|hind)\b", hold.text)
        if (hold.intent_label.kind, hold.intent_label.part) != ("keep", part) or not match:
            return [hold]
        held_prefix, edited_prefix = ("front ", "rear ") if match[1] else ("rear ", "front ")
        if hold.intent_label.attribute.startswith("leg "):
            return [hold._replace(intent_label=IntentLabel("keep", held_prefix + hold.intent_label.attribute, part))]
        if hold.intent_label.attribute:
            return [hold]
        labels = [request.intent_label for request in requests]
        attributes = [label.attribute for label in labels if label.is_edit and label.part == part]
        if not attributes or not all(attribute.startswith(edited_prefix) for attribute in attributes):
            return [hold]
        return [
            hold._replace(intent_label=IntentLabel("keep", attribute.replace(edited_prefix, held_prefix), part))
            for attribute in attributes
        ]

    def _create_clause(self, prediction: ClausePrediction) -> Clause:
        label = prediction.intent_label
        if label.is_restructuring:
            return self._create_restructuring_clause(prediction)
        if label.is_edit:
            return self._create_reshaping_clause(prediction)
        has_direction = label.attribute not in ("", STOCK_ATTRIBUTE)
        feature = self._get_example_feature(label.attribute, 1) if has_direction else prediction.feature
        return Clause(prediction.text, feature, label.attribute, 0, label.part, is_hold=True)

    def _create_restructuring_clause(self, prediction: ClausePrediction) -> Clause:
        text, feature, label, _, _ = prediction
        sign = SIGNS[label.kind]
        is_countable = label.attribute in self._grammar.counted_members
        quantity = parse_member_count(self._grammar, text, sign) if is_countable else None
        if not quantity and remove_amount(text) != text:
            raise LadisError(f'"{text}" puts a figure on a part that comes or goes. Give it a request of its own.')
        return Clause(text, feature, label.attribute, sign, label.part, quantity=quantity, is_restructuring=True)

    def _create_reshaping_clause(self, prediction: ClausePrediction) -> Clause:
        text, feature, label, _, amount = prediction
        if is_bare_amount(text):
            raise self._create_error(text, "degree", feature)
        if label.attribute == STOCK_ATTRIBUTE:
            raise LadisError(f'"{text}" gives a stock size. Say it as in "use 32 mm tube for the frame".')
        text_sign = SIGNS[label.kind]
        if not text_sign and is_relative_change(text):
            text_sign = self._predict_sign(remove_amount(text), label.attribute)
        elif not text_sign and follows_verb_and_object(text):
            (verb_prediction,) = self._predict_intents([remove_amount(text)])
            if verb_prediction.has_kind(*SIGNS) and verb_prediction.intent_label.attribute == label.attribute:
                text_sign = SIGNS[verb_prediction.intent_label.kind]
        quantity = parse_quantity(self._grammar, text, text_sign)
        sign = quantity.sign if quantity else text_sign
        if not sign and not quantity:
            labels = [other for other in self.intent_labels if other.attribute == label.attribute and other.example]
            raise ClauseError(format_cause(self._grammar.noun, text, "vague"), self._grammar.category_name, labels[:2])
        is_limit = label.is_limit and not quantity and amount >= _MIN_LIMIT_AMOUNT
        # The text cannot guide the edit if the quantity determines the direction, or an amount grades a limit.
        if sign != SIGNS[label.kind] or not sign or is_limit != label.is_limit:
            feature = self._get_example_feature(label.attribute, sign or 1)
        else:
            feature = self._add_prototype(feature, label)
        amount = 1.0 if quantity or is_limit else amount
        return Clause(text, feature, label.attribute, sign, label.part, amount, quantity=quantity, is_limit=is_limit)

    def _get_example_feature(self, attribute: str, sign: int) -> Tensor:
        example = self.get_example_prompt(attribute, sign)
        label = next(label for label in self.intent_labels if (label.attribute, label.example) == (attribute, example))
        return self._add_prototype(self._model.get_example_feature(example), label)

    def _add_prototype(self, feature: Tensor, label: IntentLabel) -> Tensor:
        """Move `feature` toward its label. "Shorter" alone lies between one category's height and another's length."""
        prototype = self._model.encoder.prototypes[self._prototype_rows][self.intent_labels.index(label)]
        return normalize(feature + _PROTOTYPE_WEIGHT * prototype, dim=-1)

    def _predict_sign(self, text: str, attribute: str) -> int:
        """Return the direction of `attribute` whose canonical prompt is more similar to `text`."""
        direction = self._get_example_feature(attribute, 1) - self._get_example_feature(attribute, -1)
        return 1 if self.compute_features([text])[0] @ direction > 0 else -1

    def _create_refusal(self, prediction: ClausePrediction) -> LadisError:
        kind = prediction.intent_label.kind if prediction.confidence >= MIN_CONFIDENCE else ""
        nearest_label = next(
            label for label in self.rank_intent_labels(prediction.feature) if not label.is_restructuring
        )
        specific_error = self._coverage_checker.explain_refusal(prediction.text, kind, nearest_label)
        word = self._coverage_checker.find_unknown_word(prediction.text, kind, nearest_label)
        return specific_error or self._create_error(prediction.text, kind, prediction.feature, word)

    def _create_error(self, text: str, kind: str, feature: Tensor, unknown_word: str = "") -> LadisError:
        """Create the error for a clause, which suggests the requests about its part that are nearest to `feature`."""
        part = self._grammar.category_name
        if noun := self._grammar.part_pattern.search(text):
            part = self._predict_part(noun[0]) or part
        cause = format_cause(self._grammar.noun, text, kind, unknown_word)
        return ClauseError(cause, self._grammar.category_name, self.rank_suggestions(feature, part))


def _round_amount(amount: float) -> float:
    """Round to a trained amount, so that the interpretation of a request has the same amount as the request."""
    return ADVERB_AMOUNTS[
        "much" if amount > _MIN_LARGE_AMOUNT else "plainly" if amount >= _MIN_LIMIT_AMOUNT else "slightly"
    ]
