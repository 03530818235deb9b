"""Classifies the clauses of a prompt with the text encoder, whose confidence also refines the rule-based split."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from ladis_core.language.encoding.label_set import SIGNS, IntentLabel
from ladis_core.language.rules.grammar import Grammar
from ladis_core.language.splitting.clause_splitting import TextSpan, iterate_binary_splits, split_clauses
from ladis_core.language.splitting.comments import CommentDetector
from ladis_core.language.splitting.ellipsis_resolution import PRONOUN_PATTERN

MIN_CONFIDENCE = 0.5
MIN_HIGH_CONFIDENCE = 0.9  # for predictions that would drop a request or a part if they were wrong
_MIN_CONFIDENCE_BY_KIND = {"pleasantry": MIN_HIGH_CONFIDENCE, "drop": MIN_HIGH_CONFIDENCE, "add": 0.7}
MAX_RUN_ON_WORD_COUNT = 24  # Every binary split of a run-on clause is encoded, so the cost is quadratic.
# Factors on the score of a binary split whose tail is not a single request.
_RUN_ON_TAIL_PENALTY = 0.9
_MULTIPLE_PART_TAIL_PENALTY = 0.5
_COMPLETE_KINDS = (*SIGNS, "keep", "appearance", "impossible", "unsupported")


class ClausePrediction(NamedTuple):
    """The text encoder's output for one clause."""

    text: str
    feature: Tensor  # (384,)
    intent_label: IntentLabel
    confidence: float  # the probability of `intent_label`
    amount: float  # relative to a request without an adverb

    def has_kind(self, *kinds: str) -> bool:
        """Return whether the label is one of `kinds`, with the confidence that its kind requires."""
        min_confidence = _MIN_CONFIDENCE_BY_KIND.get(self.intent_label.kind, MIN_CONFIDENCE)
        return self.intent_label.kind in kinds and self.confidence >= min_confidence


class ClauseClassifier:
    """Chooses among the candidate splits and completions of a prompt by the confidence of their predictions.

    Args:
        grammar: Supplies the part nouns.
        predict_intents: Runs the text encoder on a list of texts.
        comment_detector: Finds the text that accompanies a request.
    """

    def __init__(
        self,
        grammar: Grammar,
        predict_intents: Callable[[list[str]], list[ClausePrediction]],
        comment_detector: CommentDetector,
    ) -> None:
        self._comment_detector = comment_detector
        self._grammar = grammar
        self._predict_intents = predict_intents
        # "A pedestal with a footrest" is two requests, and "replace the pedestal with legs" is one.
        exclusion = rf"replac|swap|switch|change|trade|\b(?:{grammar.object_noun})"
        self._with_pattern = re.compile(rf"((?:(?!{exclusion}).)+?) (with(?:out)? .+)")

    def classify_prompt(self, prompt: str) -> list[ClausePrediction]:
        """Return a prediction for each clause of the normalized `prompt`, omitting redundant remarks."""
        spans = split_clauses(self._grammar, prompt) or [TextSpan(prompt, prompt)]
        spans, predictions = self._remove_comments(spans, self._classify_spans(spans))
        predictions = self._remove_redundant_remarks(spans, list(map(self._ignore_trailing_comment, predictions)))
        predictions = [request for prediction in predictions for request in self._split_run_on(prediction)]
        clear_predictions = [
            prediction
            for prediction in predictions
            if prediction.confidence >= MIN_CONFIDENCE and prediction.intent_label.kind != "vague"
        ]
        has_request = not all(prediction.has_kind("pleasantry") for prediction in clear_predictions)
        if len(spans) > 1 and len(clear_predictions) < len(predictions) and not has_request:
            return self._predict_intents([prompt])  # No span is a request, so a single request was split.
        return predictions

    def _classify_spans(self, spans: list[TextSpan]) -> list[ClausePrediction]:
        texts = list(dict.fromkeys(text for span in spans for text in (span.text, span.text_with_part)))
        predictions = dict(zip(texts, self._predict_intents(texts), strict=True))
        return [
            self._select_prediction(predictions[span.text], predictions[span.text_with_part], span.may_refer_to_object)
            for span in spans
        ]

    def _select_prediction(
        self, isolated: ClausePrediction, with_part: ClausePrediction, may_refer_to_object: bool
    ) -> ClausePrediction:
        """Prefer the prediction `with_part` of an adjacent clause, unless the `isolated` text is clear by itself."""
        if isolated.has_kind("pleasantry", "degree"):
            return isolated
        subject, _, measure = isolated.intent_label.attribute.rpartition(" ")
        if subject and isolated.has_kind(*SIGNS, "keep") and f"{subject} {measure}" in isolated.text:
            return isolated  # "(thinner legs, and a bigger) corner radius" names its attribute in full
        if isolated.has_kind(*SIGNS) and isolated.intent_label.part == self._grammar.category_name:
            # An uncertain clause about a part must not resize the whole object, but a style may apply to it:
            # "more comfortable, thinner legs" does not request comfortable legs.
            is_dimension = self._grammar.is_object_dimension(isolated.intent_label.attribute)
            is_style = not is_dimension and not re.search(r"\bthe[my]\b", isolated.text)
            is_part_edit = with_part.intent_label.is_edit and with_part.confidence >= MIN_HIGH_CONFIDENCE
            return isolated if is_style and (may_refer_to_object or not is_part_edit) else with_part
        if isolated.has_kind("add", "drop") and not PRONOUN_PATTERN.search(isolated.text):
            return isolated  # "(wider seat,) armless" needs no part
        is_unsupported = isolated.has_kind("appearance", "impossible", "unsupported", "unrelated")
        if is_unsupported and isolated.confidence >= with_part.confidence:
            return isolated
        return with_part if with_part.has_kind(*SIGNS, "keep", "several") else isolated

    def is_comment(self, text: str) -> bool:
        """Return whether the clause `text` requests nothing of the object, so that it can be skipped beside an edit."""
        if not self._comment_detector.has_comment_form(text):
            return False
        (prediction,) = self._predict_intents([text])
        is_request = prediction.has_kind(*SIGNS, "keep", "degree", "appearance", "impossible", "unsupported")
        return not (is_request and self._comment_detector.may_describe_object(text))

    def _remove_comments(
        self, spans: list[TextSpan], predictions: list[ClausePrediction]
    ) -> tuple[list[TextSpan], list[ClausePrediction]]:
        """Remove "do me a favour" and "they scratch the floor", if another clause is a request."""
        indices = [index for index, span in enumerate(spans) if len(spans) == 1 or not self.is_comment(span.text)]
        if not any(predictions[index].has_kind(*SIGNS, "several") for index in indices):
            return spans, predictions
        return [spans[index] for index in indices], [predictions[index] for index in indices]

    def _ignore_trailing_comment(self, prediction: ClausePrediction) -> ClausePrediction:
        """Classify an unclear clause without its purpose: "narrow the seat (to save on plywood)"."""
        is_clear = prediction.confidence >= MIN_HIGH_CONFIDENCE and prediction.intent_label.kind != "several"
        if is_clear or not (texts := self._comment_detector.list_heads(prediction.text)):
            return prediction
        for head in self._predict_intents(texts):
            if head.intent_label.is_edit and head.confidence >= MIN_HIGH_CONFIDENCE:
                return head._replace(text=prediction.text)
        return prediction

    def _split_run_on(self, prediction: ClausePrediction) -> list[ClausePrediction]:
        """Recursively split requests that have no separator, at the binary split with the highest score."""
        text = prediction.text
        if prediction.has_kind("add", "drop") and (match := self._with_pattern.fullmatch(text)):
            head, tail = self._predict_intents([match[1], match[2]])
            if head.has_kind("add", "drop") and tail.has_kind(*SIGNS) and head.intent_label != tail.intent_label:
                return [head, tail]
        if not prediction.has_kind("several") or len(text.split()) > MAX_RUN_ON_WORD_COUNT:
            return [prediction]
        halves = self._classify_spans([span for pair in iterate_binary_splits(self._grammar, text) for span in pair])
        splits = [
            (head, tail)
            for head, tail in zip(halves[::2], halves[1::2], strict=True)
            if head.has_kind(*_COMPLETE_KINDS) and tail.has_kind(*_COMPLETE_KINDS, "several")
            if len(tail.text) < len(text) and not self._is_split_noun_phrase(head, tail, text)
        ]
        if not splits:
            return [prediction]
        head, tail = max(splits, key=lambda split: self._score_split(*split))
        return [head, *self._split_run_on(tail)]

    def _is_split_noun_phrase(self, head: ClausePrediction, tail: ClausePrediction, text: str) -> bool:
        """Return whether the split gives the whole object an adjective of the next noun: "thicker | sled runners"."""
        is_adjacent = text == f"{head.text} {tail.text}" and not re.match(r"(?:no|with|add|remove)", tail.text)
        is_dimension = self._grammar.is_object_dimension(head.intent_label.attribute)
        return is_adjacent and is_dimension and tail.intent_label.is_restructuring

    def _score_split(self, head: ClausePrediction, tail: ClausePrediction) -> float:
        score = head.confidence * tail.confidence
        if tail.intent_label.kind == "several":
            return score * _RUN_ON_TAIL_PENALTY
        return score * _MULTIPLE_PART_TAIL_PENALTY if len(self._grammar.find_parts(tail.text)) > 1 else score

    def _remove_redundant_remarks(
        self, spans: list[TextSpan], predictions: list[ClausePrediction]
    ) -> list[ClausePrediction]:
        """Remove "the legs are fat" or "the legs look wrong" if an adjacent request addresses it."""
        retained_predictions = []
        for index, prediction in enumerate(predictions):
            adjacent_requests = [
                predictions[other_index]
                for other_index in range(max(index - 1, 0), min(index + 2, len(spans)))
                if not spans[other_index].is_remark and predictions[other_index].has_kind(*SIGNS)
            ]
            if not (spans[index].is_remark and self._is_addressed(prediction, adjacent_requests)):
                retained_predictions.append(prediction)
        return retained_predictions

    def _is_addressed(self, remark: ClausePrediction, requests: Sequence[ClausePrediction]) -> bool:
        label = remark.intent_label
        if label.kind == "vague":
            parts = self._grammar.find_parts(remark.text)
            return any(parts <= self._grammar.find_parts(request.text) for request in requests)
        return label.is_edit and any(label.attribute == request.intent_label.attribute for request in requests)


def merge_trailing_modifiers(predictions: list[ClausePrediction]) -> list[ClausePrediction]:
    """Apply the amount of "but only slightly" to the previous edit. Without such an edit the modifier remains."""
    merged_predictions: list[ClausePrediction] = []
    for prediction in predictions:
        if prediction.has_kind("degree") and merged_predictions and merged_predictions[-1].intent_label.is_edit:
            merged_predictions[-1] = merged_predictions[-1]._replace(amount=prediction.amount)
        else:
            merged_predictions.append(prediction)
    return merged_predictions
