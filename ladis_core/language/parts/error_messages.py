"""The error for each kind of clause that is not an edit, with the supported requests that it suggests."""

from collections.abc import Collection, Sequence

from ladis_core.errors import LadisError
from ladis_core.language.encoding.label_set import IntentLabel

SUGGESTION_COUNT = 3
_NOT_AN_EDIT = "is not an edit of {article} {noun}'s shape, or is not in English"
_CAUSES = {  # by `IntentLabel.kind`
    "appearance": "is about colour or material, and only shape can be edited",
    "impossible": "asks for a part that cannot be made, or to remove one that {article} {noun} needs",
    "unsupported": "asks for a modelling operation, a detail or a mechanism, which a prompt cannot make",
    "unshapeable": "reshapes a part that cannot be edited as a whole",
    "lopsided": "is about one side alone, and only a single member can be edited on one side",
    "unrelated": _NOT_AN_EDIT,
    "pleasantry": _NOT_AN_EDIT,
    "degree": "says how much, but not what to change",
    "vague": "is too vague: say which part is to change, and which way",
    "keep": "says only what to keep, and not what to change",
    "several": 'seems to hold several requests: put "and" between them',
}


class ClauseError(LadisError):
    """A refusal whose message ends with the canonical prompts of its first `candidates`.

    Args:
        cause: The sentence that says why the clause is refused.
        category_name: The category of the labels.
        candidates: The labels to suggest, the most relevant first.
    """

    def __init__(self, cause: str, category_name: str = "", candidates: Sequence[IntentLabel] = ()) -> None:
        examples = [label.example for label in candidates[:SUGGESTION_COUNT]]
        super().__init__(cause + format_suggestions(examples), suggestions=examples)
        self.cause = cause
        self.category_name = category_name
        self.candidates = candidates

    @property
    def is_about_part(self) -> bool:
        """Whether the suggestions concern a part, which a mesh may lack."""
        return bool(self.candidates) and self.candidates[0].part != self.category_name

    def restrict_to_attributes(self, attributes: Collection[str]) -> "ClauseError":
        """Return this error with only the candidates that change one of `attributes`."""
        candidates = [label for label in self.candidates if label.attribute in attributes]
        return ClauseError(self.cause, self.category_name, candidates)


def format_cause(noun: str, text: str, kind: str, unknown_word: str = "") -> str:
    """Return the sentence that explains why a clause is refused.

    Args:
        noun: The word for the edited object.
        text: The clause.
        kind: Its `IntentLabel.kind`, or "" if the prediction is uncertain.
        unknown_word: The word of `text` that was not understood, if there is one.
    """
    article = "an" if noun[0] in "aeiou" else "a"
    cause = _CAUSES.get(kind, "is not clear enough to act on").format(article=article, noun=noun)
    return f'"{text}" {cause}.' + f' The word "{unknown_word}" was not understood.' * bool(unknown_word)


def format_suggestions(prompts: Sequence[str]) -> str:
    """Return a sentence that suggests `prompts`, with a leading space, or "" if there is none."""
    if not prompts:
        return ""
    *leading_prompts, last_prompt = (f'"{prompt}"' for prompt in prompts)
    return f" Try {', '.join(leading_prompts)}{' or ' * bool(leading_prompts)}{last_prompt}."
