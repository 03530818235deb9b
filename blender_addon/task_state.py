"""The state that lets only one task run at a time, whether a script or the UI starts it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .tasks import Progress, Task

_INITIAL_PROGRESS = Progress("", 0)


@dataclass
class RunningTask:
    """A task that the UI is advancing.

    Attributes:
        task: The generator.
        is_interactive: Whether a slider started it. It then has no progress bar, and another can be queued after it.
        is_passive: Whether it only reads the scene, unasked. It then shows nothing, and yields to any other task.
        starts_in_object_mode: Whether Blender was in Object Mode when it started.
        progress: Its latest progress update.
        last_event: What it last yielded.
        is_undone: Whether an undo or redo has occurred since it was last advanced.
    """

    task: Task[Any]
    is_interactive: bool = False
    is_passive: bool = False
    starts_in_object_mode: bool = False
    progress: Progress = _INITIAL_PROGRESS
    last_event: object = None
    is_undone: bool = False


@dataclass
class RunnerStatus:
    """The running task and the queued one, and the outcome of the last finished task."""

    running_task: RunningTask | None = None
    queued_task_factory: Callable[[], Task[Any]] | None = None
    message: str = ""
    has_failed: bool = False
    suggested_prompts: Sequence[str] = ()

    @property
    def has_progress_bar(self) -> bool:
        """Whether a task that the user started with a button is running."""
        return self.running_task is not None and not (self.running_task.is_interactive or self.running_task.is_passive)

    @property
    def is_slider_active(self) -> bool:
        """Whether the running task belongs to a slider."""
        return self.running_task is not None and self.running_task.is_interactive


status = RunnerStatus()


def stop_passive_task() -> None:
    """End the running task if it is passive."""
    if (running_task := status.running_task) and running_task.is_passive:
        status.running_task = None
        running_task.task.close()
