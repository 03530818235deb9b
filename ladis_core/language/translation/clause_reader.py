"""Runs the reader's network on a prompt, and refuses whatever it does not predict with confidence."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, islice, pairwise
from pathlib import Path

import torch
from torch import Tensor

from ladis_core.language.translation.figures import PLACEHOLDERS, Figure, extract_figures
from ladis_core.language.translation.frames import Frame, ReadingError, Subject
from ladis_core.language.translation.languages import TOKEN_PATTERN, Language, get_script, load_languages, load_table
from ladis_core.language.translation.network import CLAUSE_LABELS, TOKEN_LABELS, is_unspaced
from ladis_core.language.translation.reader_files import load_reader

MIN_CLAUSE_CONFIDENCE = 0.7
MIN_TAG_CONFIDENCE = 0.5
MAX_RESIDUAL_TAG_PROBABILITY = 0.25  # that some token is a part or a side, in a clause that is read without one
# Of the flag "unknown", for a token that the training patterns have, and for any other.
MAX_UNKNOWN_PROBABILITY = 0.6
MAX_UNSEEN_UNKNOWN_PROBABILITY = 0.1

_MAX_PREPOSITION_LENGTH = 2
_LOANWORDS = ("king", "queen", "size")  # which every language writes in Latin letters
_CONTAINERS = load_table("english")["containers"]
_FOLLOW_UP_ACTIONS = ("undo", "again")  # Their ordinal is that of "the last change".
_HEIGHT_PROPERTIES = ("height", "elevation")
_GENERAL_PROPERTIES = {"size", "elevation"}  # Their verbs also apply to a measure: "enlarge the width".


class UnknownWordError(ReadingError):
    """The prompt has `words` that the network does not know."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(*words)
        self.words = words


class ClauseReader:
    """Loads the network in `weights_directory`. It runs on the CPU, where a prompt takes about a millisecond."""

    def __init__(self, weights_directory: Path) -> None:
        self._network, self._index = load_reader(weights_directory)

    def read_frames(self, text: str, languages: Sequence[Language]) -> list[Frame]:
        """Return the frame of each clause of `text`, a result of `fold_text` in one of `languages`.

        Raises:
            ReadingError: If a word is unknown, or a clause is unsupported or uncertain.
        """
        text, figures = extract_figures(languages[0], text)
        if not (tokens := TOKEN_PATTERN.findall(re.sub(r"([.!?,;])[.!?,; ]+", r"\1", text).strip(" .!?,;"))):
            raise ReadingError("does not ask for a change")
        is_figure = [token in PLACEHOLDERS.values() for token in tokens]
        if sum(is_figure) != len(figures):
            raise ReadingError("has a character that is not text")
        scripts = languages[0].script.split("|")
        words = [token for token in tokens if token.isalpha() and token not in _LOANWORDS]
        if other_words := [word for word in words if get_script(word[0]) not in scripts]:
            raise UnknownWordError(other_words)  # Training has no prompt that mixes scripts.
        language_id = load_languages().index(languages[0]) + 1 if len(languages) == 1 else 0
        states = self._network(self._index.encode_prompts([tokens], [language_id]))
        tags = {head: logits.softmax(1) for head, logits in self._network.tag_tokens(states).items()}
        if unknown_words := self._find_unknown_words(tokens, tags["unknown"][:, 1].tolist()):
            raise UnknownWordError(unknown_words)
        if languages[0].is_spaced:  # A preposition belongs to a side only together with its noun: "do meio".
            tags["side"][[len(token) <= _MAX_PREPOSITION_LENGTH for token in tokens]] = 0
        is_start = (tags["start"][:, 1] > 0.5).tolist()
        starts = [index for index, token in enumerate(tokens) if not index or is_start[index] or token in ".;!?"]
        bounds = [*starts, len(tokens)]
        predictions = self._network.classify_clauses(states, torch.tensor(bounds).diff())
        remaining_figures = iter(figures)
        return [
            _create_frame(
                {head: logits[row].softmax(0) for head, logits in predictions.items()},
                {head: probabilities[start:stop] for head, probabilities in tags.items()},
                list(islice(remaining_figures, sum(is_figure[start:stop]))),
            )
            for row, (start, stop) in enumerate(pairwise(bounds))
        ]

    def _find_unknown_words(self, tokens: Sequence[str], probabilities: Sequence[float]) -> list[str]:
        def is_unknown(token: str, probability: float) -> bool:
            if self._index.has_token(token):
                return probability > MAX_UNKNOWN_PROBABILITY
            return len(token) == 1 or probability > MAX_UNSEEN_UNKNOWN_PROBABILITY

        words = []
        for is_flagged, group in groupby(zip(tokens, probabilities, strict=True), lambda pair: is_unknown(*pair)):
            run = [token for token, _ in group] if is_flagged else []
            words += ["".join(run)] if run and all(map(is_unspaced, run)) else run
        return words


def _create_frame(predictions: dict[str, Tensor], tags: dict[str, Tensor], figures: Sequence[Figure]) -> Frame:
    """Combine the (class_count,) `predictions` of a clause with the (token_count, class_count) `tags` of its tokens."""
    ordinals = [figure.text for figure in figures if figure.kind == "ordinal"]
    amounts = [figure for figure in figures if figure.kind != "ordinal"]
    if len(amounts) > 1 or len(ordinals) > 1:
        raise ReadingError("has several figures in one request. Give each a request of its own")
    labels = {head: CLAUSE_LABELS[head][int(probabilities.argmax())] for head, probabilities in predictions.items()}
    if labels["action"] == "unsupported":
        raise ReadingError("is not a supported edit of shape")
    confidence = _compute_confidence(predictions, labels, amounts)
    properties = _find_tags(tags, "property")
    if confidence < MIN_CLAUSE_CONFIDENCE or properties.keys() - _GENERAL_PROPERTIES - {labels["property"]}:
        raise ReadingError("is not clear enough to act on. Use a short request for each change")
    is_reference = tags["reference"][:, 1:] > 0.5
    subject_tags, reference_tags = (
        {head: tags[head] * mask for head in ("part", "object", "side")} for mask in (~is_reference, is_reference)
    )
    noun_index = min((_find_tags(subject_tags, "part") | _find_tags(subject_tags, "object")).values(), default=0)
    subject = _create_subject(subject_tags)
    # Only a comparison has a second noun. That of a clearance or a stock size is no part of the object.
    reference = _create_subject(reference_tags, subject.part) if labels["property"] else Subject()
    if ordinals and labels["action"] not in _FOLLOW_UP_ACTIONS:
        if reference or not subject.part or len(subject.sides) > 1:
            raise ReadingError("does not say clearly what its ordinal counts. Name one member in each request")
        subject = replace(subject, ordinal=ordinals[0])
    return Frame(
        **labels,
        subject=subject,
        reference=reference,
        figure=next(iter(amounts), None),
        token_count=len(is_reference),
        subject_index=noun_index if noun_index > min(properties.values(), default=0) else 0,
    )


def _compute_confidence(predictions: dict[str, Tensor], labels: dict[str, str], amounts: Sequence[Figure]) -> float:
    """Return the least probability of a clause's `labels`, where classes that give the same sentence count as one."""

    def sum_probabilities(head: str, *names: str) -> float:
        return sum(float(predictions[head][CLAUSE_LABELS[head].index(name)]) for name in names)

    action, name, relation = (sum_probabilities(head, labels[head]) for head in ("action", "property", "relation"))
    if labels["property"] in _HEIGHT_PROPERTIES:
        name = sum_probabilities("property", *_HEIGHT_PROPERTIES)
    if labels["action"] in ("noun", "count") and [figure.kind for figure in amounts] == ["count"]:
        action = sum_probabilities("action", "noun", "count")
    is_target = (labels["action"], labels["relation"]) in (("set", ""), ("set", "to"), ("more", "to"), ("less", "to"))
    if is_target and [figure.kind for figure in amounts] == ["length"]:  # "set it to 5 cm" or "raise it to 5 cm"
        action = sum_probabilities("action", "set", "more", "less")
        relation = sum_probabilities("relation", "to") + min(
            sum_probabilities("relation", ""), sum_probabilities("action", "set")
        )
    return min(action, name, relation)


def _find_tags(tags: dict[str, Tensor], head: str) -> dict[str, int]:
    """Return each class of `head` that some token has, with the index of the token that most surely has it."""
    probabilities, indices = tags[head].max(0)
    rows = zip(TOKEN_LABELS[head], probabilities.tolist(), indices.tolist(), strict=True)
    return {name: index for name, probability, index in rows if name and probability > MIN_TAG_CONFIDENCE}


def _create_subject(tags: dict[str, Tensor], implied_part: str = "") -> Subject:
    """Return the noun phrase of `tags`. Sides without a noun, as in "than the rear ones", refer to `implied_part`."""
    parts, objects, sides = (list(_find_tags(tags, head)) for head in ("part", "object", "side"))
    if sides and implied_part and not parts:
        parts = [implied_part]
    if "stretchers" in parts:  # "the stretchers between the legs"
        parts = [name for name in parts if name != "legs"]
    parts.sort(key=_CONTAINERS.__contains__)
    objects = [name for name in objects if name != "object"] or objects
    # A noun that is missed would turn a request about a part into one about the whole object.
    is_uncertain = any(
        tags[head][:, 1:].sum(1).max() > MAX_RESIDUAL_TAG_PROBABILITY and not names
        for head, names in (("part", parts), ("side", sides))
    )
    has_several_parts = len(parts) > 2 or (len(parts) == 2 and (parts[0] in _CONTAINERS) == (parts[1] in _CONTAINERS))
    if is_uncertain or has_several_parts or len(objects) > 1 or (sides and not parts):
        raise ReadingError("does not say clearly which part is to change. Name one part in each request")
    part, *containers = parts or [""]
    if part in ("leg", "legs", "arm", "arms") and {*sides} & {"top", "bottom"}:  # "the legs at the bottom"
        raise ReadingError("is about a region of a part, and a change applies to the whole part")
    return Subject(part, next(iter(containers + objects), ""), tuple(sides))
