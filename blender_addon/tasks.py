"""Long operations as generators. A script runs a task to completion, and the UI advances it in time slices.

Undo invalidates every datablock, and the user can delete one at any `yield`. A task therefore keeps only UIDs across
a `yield`.
"""

import time
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    """A progress update: a label, and the completed `fraction` in [0, 1]."""

    text: str
    fraction: float


class WaitRequest(NamedTuple):
    """A request to resume the task after `seconds`, because it is waiting for another process or for the user.

    A task that yields the same object again has not changed the scene in between.
    """

    seconds: float = 0.002
    is_waiting_for_user: bool = False


# Yielding None marks a point at which the task can be suspended.
Task: TypeAlias = Generator[Progress | WaitRequest | None, None, T]


def run_to_completion(task: Task[T]) -> T:
    """Run `task` synchronously, and return its result."""
    try:
        while True:
            if isinstance(event := next(task), WaitRequest):
                time.sleep(event.seconds)
    except StopIteration as completion:
        return completion.value
    finally:
        task.close()  # After a KeyboardInterrupt, this rolls back the task's transaction.


def iterate_batch_slices(count: int, size: int) -> Iterator[slice]:
    """Return consecutive slices of at most `size` elements that cover `count` elements."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
