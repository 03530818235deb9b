"""Translates a prompt to canonical English: detection, the reader, and then one sentence for each request."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ladis_core.errors import LadisError
from ladis_core.language.translation.clause_reader import ClauseReader, UnknownWordError
from ladis_core.language.translation.detection import LanguageDetector
from ladis_core.language.translation.figures import extract_figures
from ladis_core.language.translation.frames import ReadingError, complete_frames, format_sentence
from ladis_core.language.translation.languages import TOKEN_PATTERN, Language, fold_text
from ladis_core.language.translation.reader_files import NETWORK_FILE_NAME
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

_CACHED_PROMPT_COUNT = 256  # Each parser that a prompt passes through asks for its translation.


class Translator:
    """Takes the arguments of `LanguageDetector`, and loads the network for the first prompt that is not English.

    The reader does not depend on the other networks, so the shipped one serves a `weights_directory` that has none.

    Attributes:
        translate_prompt: Returns a prompt in English, unchanged if it already is. Raises LadisError if its language is
            not supported, or it is not understood.
    """

    def __init__(
        self, weights_directory: Path, english_words: Collection[str], correct_spelling: Callable[[str], str]
    ) -> None:
        has_reader = (weights_directory / NETWORK_FILE_NAME).exists()
        self._weights_directory = weights_directory if has_reader else DEFAULT_WEIGHTS_DIRECTORY
        self._detector = LanguageDetector(self._weights_directory, english_words, correct_spelling)
        self.translate_prompt = lru_cache(_CACHED_PROMPT_COUNT)(self._translate_prompt)

    @cached_property
    def _reader(self) -> ClauseReader:
        return ClauseReader(self._weights_directory)

    def _translate_prompt(self, prompt: str) -> str:
        if not (languages := self._detector.detect_languages(prompt)):
            return prompt
        language = languages[0]
        text = re.sub(language.boundary, ",", language.normalize_text(prompt))
        for pattern, synonym in language.synonyms.items() if len(languages) == 1 else ():
            text = re.sub(pattern, synonym, text)
        if (request := _remove_purposes(language, text)) != text:
            with suppress(ReadingError):  # The purpose may be the request itself: "make it so that ...".
                return self._translate_text(request, languages)
        try:
            return self._translate_text(text, languages)
        except UnknownWordError as error:
            with suppress(ReadingError):
                return self._translate_text(_remove_beneficiary(language, request), languages, requires_subject=True)
            typed_words = {fold_text(word): word for word in TOKEN_PATTERN.findall(prompt)}
            words = ", ".join(dict.fromkeys(f'"{typed_words.get(word, word)}"' for word in error.words))
            cause = f"has words that are not understood in a request about shape: {words}"
        except ReadingError as error:
            cause = str(error)
        raise LadisError(f'"{prompt}", read as {language.name}, {cause}. English has a larger vocabulary.')

    def _translate_text(self, text: str, languages: Sequence[Language], requires_subject: bool = False) -> str:
        language = languages[0]
        pronoun = "them" if re.search(language.plural_pronoun, text) else "it"
        is_continuation = bool(re.search(rf"(?<![a-z])(?:{language.continuation})(?![a-z])", text))
        frames = complete_frames(self._reader.read_frames(text, languages))
        if requires_subject and not all(frame.subject for frame in frames):  # "more thickness for the finials"
            raise ReadingError("does not name a part")
        return "; ".join(dict.fromkeys(format_sentence(frame, pronoun, is_continuation) for frame in frames))


def _remove_beneficiary(language: Language, text: str) -> str:
    """Return `text` without each phrase such as "for the guests" that ends a clause and has no figure."""
    pattern = rf"(?:{language.beneficiary})(?=[,.;!?]|$)"
    return re.sub(pattern, lambda match: match[0] if extract_figures(language, match[0])[1] else "", text)


def _remove_purposes(language: Language, text: str) -> str:
    """Return `text` without each stated purpose that has no figure."""
    return re.sub(language.purpose, lambda match: match[0] if extract_figures(language, match[0])[1] else "", text)
