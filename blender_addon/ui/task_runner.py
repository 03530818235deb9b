"""Advances the running task from a timer, one time slice per tick, and interrupts it if the scene changes."""

import contextlib
import functools
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import bpy
from bpy.app.handlers import persistent

from .. import lazy_imports
from ..engine import environment
from ..errors import LadisError
from ..messages import Request
from ..option_table import translate_option_names
from ..scene import undo
from ..task_start import prepare_task
from ..task_state import RunningTask, status, stop_passive_task
from ..tasks import Progress, Task, WaitRequest
from . import overlay

MIN_SLICE_SECONDS = 0.008
SLIDER_SLICE_SECONDS = 0.018  # Long enough that a frame is computed within one tick.
# A slice lasts at least this multiple of the time by which validating the scene exceeds `MIN_SLICE_SECONDS`. Both the
# validation and the number of slices would otherwise grow with the object count.
WORK_TO_VALIDATION_RATIO = 3
MIN_POLL_SECONDS = 0.01  # While a non-interactive task waits for another process.
SUSPENDED_POLL_SECONDS = 0.05  # While the user transforms or renders.
UNDO_DEBOUNCE_SECONDS = 0.6  # A slider drag becomes one undo step after this much idle time.


def _preload_modules() -> Iterator[float]:
    """Import the slow modules, and then start the engine. Yields the seconds to wait before the next increment."""
    yield from lazy_imports.import_incrementally()
    if environment.get_engine_state() is environment.EngineState.READY and not status.running_task:
        with contextlib.suppress(LadisError):  # The first edit reports it.
            lazy_imports.process.start_engine().send_request(Request("load", ""))


_preloader = _preload_modules()


def start_task(task: Task[Any], is_interactive: bool = False) -> RunningTask:
    """Start `task` in the background, or raise `LadisError` if one is running. A slider's task `is_interactive`."""
    prepare_task()
    if not is_interactive and bpy.app.timers.is_registered(_push_slider_undo_step):
        bpy.app.timers.unregister(_push_slider_undo_step)
        _push_slider_undo_step()
    set_status_message("")
    return _schedule_task(RunningTask(task, is_interactive, starts_in_object_mode=bpy.context.mode == "OBJECT"))


def start_passive_task(task: Task[Any]) -> None:
    """Start `task`, which only reads the scene, without a progress bar or a message. No task may be running."""
    _schedule_task(RunningTask(task, is_passive=True))


def queue_slider_task(task_factory: Callable[[], Task[Any]]) -> None:
    """Start the task from `task_factory`, now or after the running slider task. Only the latest request is queued."""
    stop_passive_task()
    if not status.running_task:
        start_task(task_factory(), is_interactive=True)
    elif status.is_slider_active:
        status.queued_task_factory = task_factory


def cancel_task(reason: str = "Cancelled.") -> None:
    """Roll back the running task, if any, discard the queued one, and show `reason` as the status message."""
    stop_passive_task()
    if running_task := status.running_task:
        status.running_task = None
        status.queued_task_factory = None
        with _ensure_window_context():
            running_task.task.close()
        set_status_message(reason, has_failed=True)


def set_status_message(message: str, has_failed: bool = False, suggested_prompts: Sequence[str] = ()) -> None:
    """Show `message` in the panels, with option keywords replaced by field labels, as an error if `has_failed`."""
    status.suggested_prompts = suggested_prompts
    status.message = translate_option_names(message, "panel")
    status.has_failed = has_failed
    _redraw_panels()


@functools.cache
def schedule_preload() -> None:
    """Start to load the slow modules and the engine, from a timer. Only the first call has an effect."""
    bpy.app.timers.register(_advance_preloader, persistent=True)


def advance_task() -> float | None:
    """Run one time slice of the running task. This is the timer callback.

    Returns:
        The seconds until the next tick, or None if no task remains.
    """
    if not (running_task := status.running_task):
        return None
    if _is_transforming_or_rendering():
        return SUSPENDED_POLL_SECONDS
    try:
        with _ensure_window_context():
            return _run_time_slice(running_task)
    except StopIteration as completion:
        if not running_task.is_passive:
            set_status_message(completion.value if isinstance(completion.value, str) else "")
        if running_task.is_interactive:
            unregister_timer(_push_slider_undo_step)
            bpy.app.timers.register(_push_slider_undo_step, first_interval=UNDO_DEBOUNCE_SECONDS)
    except LadisError as error:
        if not running_task.is_passive:
            set_status_message(str(error), has_failed=True, suggested_prompts=error.suggestions)
    except Exception as error:
        traceback.print_exc()
        set_status_message(f"LADIS failed ({type(error).__name__}: {error}). Please report this.", has_failed=True)

    task_factory = status.queued_task_factory
    status.queued_task_factory = None
    status.running_task = None
    if task_factory and not running_task.is_undone:
        status.running_task = RunningTask(task_factory(), is_interactive=True)
    return 0 if status.running_task else None


def register() -> None:
    """Add the undo, redo and load handlers."""
    for handler_list, handler in _list_handlers():
        handler_list.append(handler)


def unregister() -> None:
    """Cancel the running task, and remove the timers and the handlers."""
    stop_passive_task()
    if status.running_task:
        cancel_task("The add-on was disabled, so the edit was cancelled.")
        print("LADIS:", status.message)  # The panel is about to be removed.
    _clear_scene_caches()
    for timer in (advance_task, _push_slider_undo_step, _advance_preloader):
        unregister_timer(timer)
    for handler_list, handler in _list_handlers():
        handler_list.remove(handler)


def unregister_timer(callback: Callable[[], float | None]) -> None:
    """Unregister the timer `callback`, if it is registered."""
    if bpy.app.timers.is_registered(callback):
        bpy.app.timers.unregister(callback)


def _schedule_task(running_task: RunningTask) -> RunningTask:
    status.running_task = running_task
    if not bpy.app.timers.is_registered(advance_task):
        bpy.app.timers.register(advance_task, persistent=True)
    return running_task


def _run_time_slice(running_task: RunningTask) -> float:
    """Advance `running_task` until it reports progress, waits or uses up its slice. Return the seconds to pause."""
    start_time = time.perf_counter()
    try:
        if transaction := _get_open_transaction():
            transaction.validate_scene_unchanged(running_task.is_undone)
    except LadisError as interruption:
        running_task.task.throw(interruption)
    running_task.is_undone = False
    resume_time = time.perf_counter()

    slice_seconds = SLIDER_SLICE_SECONDS if running_task.is_interactive else MIN_SLICE_SECONDS
    validation_seconds = resume_time - start_time
    deadline = resume_time + max(slice_seconds, WORK_TO_VALIDATION_RATIO * (validation_seconds - MIN_SLICE_SECONDS))
    while not isinstance(event := next(running_task.task), Progress) and time.perf_counter() < deadline:
        if isinstance(event, WaitRequest):
            if event.is_waiting_for_user or not running_task.is_interactive:
                break
            time.sleep(event.seconds)  # The engine returns a step sooner than the next tick would occur.

    is_still_waiting = isinstance(event, WaitRequest) and event is running_task.last_event
    running_task.last_event = event
    if not is_still_waiting and (transaction := _get_open_transaction()):
        # Between two frames of a drag the user cannot move vertices, and checksums would take a third of each frame.
        is_between_frames = isinstance(event, Progress) or (event is not None and event.is_waiting_for_user)
        transaction.record_fingerprints(with_checksums=not (running_task.is_interactive and is_between_frames))
    if isinstance(event, Progress):
        running_task.progress = event
        _redraw_panels()
    if isinstance(event, WaitRequest):
        if running_task.is_interactive:
            return event.seconds
        # Validating many objects at each poll would take the processor from the engine.
        return max(event.seconds, MIN_POLL_SECONDS, is_still_waiting * WORK_TO_VALIDATION_RATIO * validation_seconds)
    return 0


def _advance_preloader() -> float | None:
    return next(_preloader, None)


def _get_open_transaction() -> "lazy_imports.transaction.Transaction | None":
    return lazy_imports.transaction.Transaction.current if lazy_imports.is_loaded("transaction") else None


def _clear_scene_caches() -> None:
    overlay.hide_overlay()
    if lazy_imports.is_loaded("edit_runner"):
        lazy_imports.edit_runner.close_sessions()


def _push_slider_undo_step() -> float | None:
    if status.running_task or _is_transforming_or_rendering():
        return UNDO_DEBOUNCE_SECONDS
    with _ensure_window_context():
        undo.push_undo_step("LADIS: Preview")
    return None


def _is_transforming_or_rendering() -> bool:
    """Return whether tasks must pause. An undo step pushed during a transform would keep it even if it is cancelled."""
    windows = bpy.context.window_manager.windows
    operator_ids = [operator.bl_idname for window in windows for operator in window.modal_operators]
    return bpy.app.is_job_running("RENDER") or any(name.startswith("TRANSFORM_OT") for name in operator_ids)


def _ensure_window_context() -> Any:
    """Return a context manager that provides a window. The undo and mode operators need one, and a timer has none."""
    windows = bpy.context.window_manager.windows
    if windows and not bpy.context.window:
        return bpy.context.temp_override(window=windows[0])
    return contextlib.nullcontext()


def _redraw_panels() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "PREFERENCES" or (area.type, region.type) == ("VIEW_3D", "UI"):
                    region.tag_redraw()


@persistent
def _handle_undo(*_: object) -> None:
    stop_passive_task()
    overlay.hide_overlay()
    unregister_timer(_push_slider_undo_step)
    if status.running_task:
        status.running_task.is_undone = True


@persistent
def _handle_file_load(*_: object) -> None:
    stop_passive_task()
    if _get_open_transaction():  # A task without one, such as the engine's installation, is independent of the file.
        cancel_task("Another file was loaded, so the edit was cancelled.")
    _clear_scene_caches()


def _list_handlers() -> list[tuple[Any, Callable[..., None]]]:
    handlers = bpy.app.handlers
    return [
        (handlers.undo_pre, _handle_undo),
        (handlers.redo_pre, _handle_undo),
        (handlers.load_pre, _handle_file_load),
    ]
