"""Remove from a refusal the suggested prompts that the same mesh would refuse too."""

from collections.abc import Callable
from contextlib import suppress

from ladis_core.errors import LadisError
from ladis_core.language.parts.error_messages import format_suggestions

MAX_VERIFIED_FACE_COUNT = 200_000  # Each trial costs as much as an edit, so it would delay a larger mesh's refusal.


def verify_suggestions(error: LadisError, run_prompt: Callable[[str], object]) -> LadisError:
    """Return `error` with only those of its suggestions for which `run_prompt` raises no LadisError."""
    prompts = []
    for prompt in error.suggestions:
        with suppress(LadisError):
            run_prompt(prompt)
            prompts.append(prompt)
    cause = str(error).removesuffix(format_suggestions(error.suggestions))
    return LadisError(cause + format_suggestions(prompts), suggestions=prompts)
