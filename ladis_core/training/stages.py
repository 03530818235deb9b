"""`ladis train`: trains every shipped weights file from scratch."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ladis_core.categories.registry import list_category_names, load_category
from ladis_core.errors import LadisError
from ladis_core.runtime.devices import select_device
from ladis_core.training.completion import train_completion
from ladis_core.training.joint import train_joint_spaces
from ladis_core.training.languages import train_language_reader
from ladis_core.training.pose import train_pose
from ladis_core.training.run_scale import validate_scale
from ladis_core.training.scope import train_scope_tagger
from ladis_core.training.segmenter import train_segmenters
from ladis_core.training.suggestions import train_suggestions
from ladis_core.training.text import train_text_encoder

STAGES = ("pose", "parts", "text", "scope", "joint", "suggestions", "completion", "languages")  # in execution order


def run_training_stages(
    output_directory: Path,
    checkpoint_directory: Path,
    stages: Sequence[str] | None,
    device: str,
    scale: float,
    category_name: str | None = None,
) -> None:
    """Run or resume training stages.

    Args:
        output_directory: Receives the weights. Later stages read those of earlier stages from it.
        checkpoint_directory: Holds the checkpoints and the generated data.
        stages: Names from `STAGES`, or None for all.
        device: Name of the torch device, or "auto".
        scale: Factor for the data set sizes and the step counts.
        category_name: The only category whose segmenter and joint space are trained, or None for all.
    """
    if unknown_names := set(stages or ()) - set(STAGES):
        raise LadisError(f"There is no stage called {min(unknown_names)!r}. The stages are {', '.join(STAGES)}.")
    validate_scale(scale)
    if scale != 1:  # Another scale has another schedule, so it must not resume from the same checkpoints.
        checkpoint_directory /= f"scale-{scale:g}"
    categories = list(map(load_category, [category_name] if category_name else list_category_names()))
    functions: dict[str, Callable[..., None]] = {
        "pose": train_pose,
        "parts": partial(train_segmenters, categories=categories),
        "text": train_text_encoder,
        "scope": train_scope_tagger,
        "joint": partial(train_joint_spaces, categories=categories),
        "suggestions": train_suggestions,
        "completion": train_completion,
        "languages": train_language_reader,
    }
    for name in STAGES:
        if not stages or name in stages:
            functions[name](output_directory, checkpoint_directory, select_device(device), scale)
