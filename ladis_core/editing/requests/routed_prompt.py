"""A prompt divided among categories, with or without a mesh, and the parsing of each category's text."""

from collections.abc import Collection
from contextlib import suppress

from ladis_core.array_types import BoolArray
from ladis_core.categories.registry import DEFAULT_CATEGORY
from ladis_core.editing.clause_resolution import list_editable_sizes
from ladis_core.editing.detected_scene import DetectedScene
from ladis_core.editing.model_bundle import ModelRegistry
from ladis_core.errors import LadisError
from ladis_core.language.notes.clauses import Note
from ladis_core.language.notes.comment_removal import remove_comments
from ladis_core.language.parts.error_messages import ClauseError
from ladis_core.language.prompt_routing import PromptRouter, format_label


class RoutedPrompt:
    """The text of `prompt` for each category of `detected` that it changes.

    Args:
        detected: The objects of the mesh.
        prompt: The text as it was typed.
        target_faces: (face_count,) mask of the selected faces, whose categories are the default, or None.

    Attributes:
        texts: The text for each category name, in order of first mention.
    """

    def __init__(self, detected: DetectedScene, prompt: str, target_faces: BoolArray | None = None) -> None:
        self._detected = detected
        self._router = detected.create_router(target_faces)
        prompt = detected.registry.prompt_parser.translate_prompt(prompt)
        detected.registry.prompt_parser.normalize_prompt(prompt)  # refuses a condition, which may span categories
        self.texts = _drop_held_categories(detected.registry, self._router.split_prompt(prompt))

    def parse_text(self, category_name: str, selected_slots: Collection[str] | None = None) -> Note:
        """Parse the text of a category. A refusal of a noun that no object has names the detected categories."""
        text = self.texts[category_name]
        try:
            return self._detected.registry.load_bundle(category_name).note_parser.parse_prompt(text, selected_slots)
        except LadisError as error:
            if missing_name := self._router.find_missing_category(text, category_name):
                raise LadisError(self._detected.format_missing_category(missing_name)) from error
            if isinstance(error, ClauseError) and error.is_about_part:
                (scene,) = self._detected.encode_scenes([category_name])
                raise error.restrict_to_attributes(list_editable_sizes(scene)) from None
            raise

    def format_label(self, category_name: str) -> str:
        """Return the prefix that routes a canonical sentence back to its category, or "" if it needs none."""
        return "" if list(self.texts) == self._detected.create_router().defaults else format_label(category_name)

    def format_interpretation(self, has_selection: bool = False) -> list[str]:
        """Return the canonical sentences of all categories. With `has_selection`, they may refer to selected faces."""
        sentences = []
        for name in self.texts:
            note = self.parse_text(name, () if has_selection else None)
            parser = self._detected.registry.load_bundle(name).note_parser
            sentences += [self.format_label(name) + sentence for sentence in parser.format_note(note)]
        return sentences


def interpret_without_mesh(registry: ModelRegistry, prompt: str, category_name: str | None) -> list[str]:
    """Return the canonical sentences for the stated category, or those that `prompt` names, or the first to accept it.

    Raises:
        LadisError: If no category accepts `prompt`. The message is that of the category that its nouns suggest.
    """
    names = [category_name] if category_name else registry.trained_category_names
    errors = []
    for texts in (_split_without_mesh(registry, prompt, category_name), *({name: prompt} for name in names)):
        try:
            sentences = []
            for name, text in _drop_held_categories(registry, texts).items():
                parser = registry.load_bundle(name).note_parser
                label = format_label(name) if len(texts) > 1 else ""
                sentences += [label + sentence for sentence in parser.format_note(parser.parse_prompt(text))]
        except LadisError as error:
            errors.append(error)
        else:
            return sentences
    raise errors[0]


def validate_without_mesh(registry: ModelRegistry, prompt: str, category_name: str | None) -> None:
    """Raise LadisError for a prompt that no category accepts, which is cheaper than reading the mesh.

    If its nouns suggest another category than the default, only the mesh can tell whose refusal explains it.
    Likewise, only the mesh can tell which requests about a part a refusal may suggest.
    """
    with suppress(LadisError):  # Most prompts pass here, without the cost of loading the other categories.
        registry.load_bundle(category_name or DEFAULT_CATEGORY.name).note_parser.parse_prompt(prompt)
        return
    if category_name or list(_split_without_mesh(registry, prompt, None)) == [DEFAULT_CATEGORY.name]:
        try:
            interpret_without_mesh(registry, prompt, category_name)
        except ClauseError as error:
            if not error.is_about_part:
                raise


def _split_without_mesh(registry: ModelRegistry, prompt: str, category_name: str | None) -> dict[str, str]:
    prompt = registry.prompt_parser.translate_prompt(prompt)
    registry.prompt_parser.normalize_prompt(prompt)
    trained_names = registry.trained_category_names
    names = [category_name] if category_name else trained_names
    try:
        return PromptRouter(trained_names, names, (), names[:1]).split_prompt(prompt)
    except LadisError:  # Several categories have its part, and the default does not.
        return {names[-1]: prompt}


def _drop_held_categories(registry: ModelRegistry, texts: dict[str, str]) -> dict[str, str]:
    """Return `texts` without those that only hold or comment, as "keep the chairs" does, unless all are like that."""
    edited_texts = dict(texts)
    for name, text in texts.items() if len(texts) > 1 else ():
        with suppress(LadisError):  # The note parser may accept it, and otherwise raises the error again.
            grammar = registry.load_bundle(name).note_parser.grammar
            request = remove_comments(grammar, grammar.parser.normalize_prompt(text)).text
            if not request or all(
                clause.is_hold for clause in grammar.parser.parse_prompt(request, requires_edit=False)
            ):
                del edited_texts[name]
    return edited_texts or texts
