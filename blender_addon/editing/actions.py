"""The operations that the operators and the scripting API call.

A `selection` is a list of object session UIDs, with the active object first.
"""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from ..errors import LadisError
from ..options import AddonOptions
from ..scene import (
    dependencies,
    duplication,
    face_selection,
    frame,
    history,
    ids,
    last_edit,
    records,
    related_objects,
    reversible_changes,
    revert_checks,
    undo,
)
from ..scene.edit_target import TargetObjects, collect_target_objects, require_editable
from ..scene.history import HistoryEntry
from ..scene.meshes import remove_unused_meshes
from ..scene.modes import use_object_mode
from ..scene.transaction import Transaction
from ..tasks import Progress, Task, WaitRequest
from . import edit_runner, follow_ups, interpretations
from .session import AlreadyCompleteError, EditSession

SLIDER_IDLE_SECONDS = 0.15


def edit_objects(
    selection: list[int], options: AddonOptions, copy: bool = False, edit_mode_uids: Collection[int] = ()
) -> Task[TargetObjects | None]:
    """Edits `selection`, or a duplicate of it if `copy` is set, and returns the edited objects.

    The selected faces of the objects `edit_mode_uids` are the subject of a prompt that names none. A follow-up may
    replace the last edit instead, or revert it, which returns None.
    """
    action, options = yield from follow_ups.resolve_follow_up(selection, options)
    if action in ("replace", "undo"):
        if copy:
            raise LadisError("This prompt corrects the last edit, so it cannot edit a copy. Use Edit.")
        return (yield from _correct_last_edit(selection, action, options, edit_mode_uids))
    with use_object_mode():
        target = collect_target_objects(selection)
        if not copy:
            require_editable(target)
        options = _add_face_selection(target, options, edit_mode_uids)
        with _open_edit_transaction(target, options) as (transaction, begin_changes):
            if copy:
                begin_changes()
                target = duplication.duplicate_objects(target, frame.compute_world_to_target(target, options))
                transaction.track_created_objects(list(target.roles))
            with face_selection.override_selection(target, options.selection if action else ""):
                yield from edit_runner.run_edit(target, options, transaction, begin_changes)
            if copy:
                duplication.replace_selection(target)
    return target


def replace_last_edit(
    selection: list[int], options: AddonOptions, edit_mode_uids: Collection[int] = ()
) -> Task[TargetObjects | None]:
    """Reverts the last edit of `selection` and makes a new one. If that fails, the last edit is restored."""
    action, options = yield from follow_ups.resolve_follow_up(selection, options)
    return (yield from _correct_last_edit(selection, action, options, edit_mode_uids))


def complete_objects(selection: list[int], **input_options: Any) -> Task[TargetObjects | str | None]:
    """Adds the missing parts of `selection`. `input_options` are fields of `AddonOptions`, such as `up`.

    Returns:
        The edited objects, or the engine's report if nothing is missing.
    """
    try:
        return (yield from edit_objects(selection, AddonOptions("Complete", steps=1, completes=True, **input_options)))
    except AlreadyCompleteError as error:
        return str(error)


def preview_edit(selection: list[int], step: int | None = None, strength: float | None = None) -> Task[None]:
    """Shows the last edit of `selection` at another `step` or `strength`. Pushes no undo step."""
    slider_values = {name: value for name, value in (("step", step), ("strength", strength)) if value is not None}
    return track_sliders(selection, slider_values, timeout_seconds=0)


def track_sliders(
    selection: list[int], slider_values: Mapping[str, Any], timeout_seconds: float = SLIDER_IDLE_SECONDS
) -> Task[None]:
    """Updates the last edit while the user drags a slider.

    A search is too slow for every frame. Intermediate strengths are therefore shown by scaling the last result, and
    only the final strength is searched for.

    Args:
        selection: The objects of the edit.
        slider_values: "step", "strength" or both. The caller may change them whenever the task pauses.
        timeout_seconds: How long the values must be constant for the task to finish. With 0, they are read once.
    """
    with use_object_mode():
        target = last_edit.get_target_objects(selection)
        entry = history.load_last_entry(target.anchor)
        entry.options |= yield from interpretations.resolve_text_options(entry)
        shown_step = entry.step
        shown_options = AddonOptions(**entry.options)
        step, options = _resolve_slider_values(entry, slider_values)
        if timeout_seconds and (step, options) == (shown_step, shown_options):
            return
        with Transaction(list(target.roles), options.extend_uvs) as transaction:
            yield from history.detach_last_entries(target.roles)
            cached_session = edit_runner.take_cached_session(entry.edit_id, target)
            session = cached_session or EditSession(target, options)
            with edit_runner.cache_on_success(entry.edit_id, session):
                if not cached_session:  # The file was reopened, or another target has been edited since.
                    reversible_changes.restore_original_state(ids.find_objects(target.roles))
                    transaction.track_current_meshes()
                    yield from session.prepare_meshes(transaction)
                    shown_step = -1
                last_change_time = time.monotonic()
                while timeout_seconds:
                    if (step, options) != (shown_step, shown_options):
                        if session.can_be_scaled:
                            yield from session.show_step(step, transaction, options.strength / session.options.strength)
                        elif step != shown_step:
                            yield from session.show_step(step, transaction)
                        shown_step, shown_options = step, options
                        last_change_time = time.monotonic()
                        yield Progress("", 0)
                    elif time.monotonic() - last_change_time < timeout_seconds:
                        yield WaitRequest(is_waiting_for_user=True)
                    else:
                        break
                    step, options = _resolve_slider_values(entry, slider_values)
                needs_search = session.options != options
                if needs_search:
                    yield from session.solve_edit(options, transaction)
                if needs_search or not timeout_seconds:
                    yield from session.show_step(step, transaction)
                yield from reversible_changes.store_results(target)


def revert_last_edit(selection: list[int], force: bool = False) -> Task[None]:
    """Reverts the last edit of each shape in `selection`. With `force`, later changes by the user are discarded."""
    yield Progress("Reverting", 0)
    with use_object_mode():
        groups = last_edit.find_edit_groups(selection)
        objects = [obj for group in groups for obj in group]
        with Transaction(ids.get_uids(objects), is_read_only=True):
            applied_transforms: dict[Any, Any] = {}
            for group in groups:
                yield None
                applied_transforms |= revert_checks.check_revert(group)
            yield None
            if not force:
                consequence = "and reverting would discard that work. Pass force=True to do so"
                last_edit.require_unmodified(objects, consequence)
            yield None
        with Transaction(ids.get_uids(objects)):
            yield None
            yield from reversible_changes.revert_objects(objects, applied_transforms)
            yield WaitRequest(0)  # Blender then evaluates the meshes before the undo step's UI block.
        undo.push_undo_step("LADIS: Revert")


def clear_history(selection: list[int]) -> Task[None]:
    """Deletes the stored history of `selection` and its related objects, and leaves their geometry unchanged."""
    yield Progress("Clearing", 0)
    objects = history.filter_with_history(related_objects.collect_related_objects(ids.find_objects(selection)))
    if not objects:
        raise LadisError("There is no stored edit to clear.")
    referenced_objects = {*dependencies.find_cutters(objects), *dependencies.find_armatures(objects)}
    objects += history.filter_with_history(referenced_objects - set(objects))
    objects += [obj for obj in related_objects.find_linked_duplicates(objects) if obj.is_editable]
    for obj in objects:
        history.replace_entries(obj, [])
    remove_unused_meshes(history.collect_garbage())
    undo.push_undo_step("LADIS: Clear Stored Edits")


def _correct_last_edit(
    selection: list[int], action: str, options: AddonOptions, edit_mode_uids: Collection[int]
) -> Task[TargetObjects | None]:
    """Reverts the last edit of `selection` and, unless the follow-up's `action` is "undo", makes a new one."""
    if action == "undo":
        yield from revert_last_edit(selection)
        return None
    with use_object_mode():
        target = last_edit.get_target_objects(selection)
        with Transaction(list(target.roles), is_read_only=True):
            yield None
            applied_transforms = revert_checks.check_revert(ids.find_objects(target.roles))
            yield None
        with _open_edit_transaction(target, options) as (transaction, begin_changes):
            begin_changes()
            yield from reversible_changes.revert_objects(ids.find_objects(target.roles), applied_transforms)
            transaction.track_objects(list(target.roles))
            yield WaitRequest(0)  # Blender then evaluates the reverted meshes between two UI blocks.
            options = _add_face_selection(target, options, edit_mode_uids)
            with face_selection.override_selection(target, options.selection if action else ""):
                yield from edit_runner.run_edit(target, options, transaction, begin_changes)
    return target


def _add_face_selection(target: TargetObjects, options: AddonOptions, edit_mode_uids: Collection[int]) -> AddonOptions:
    """Returns `options` with the selected faces, unless they have those of the edit that a follow-up refers to."""
    return replace(options, selection=options.selection or face_selection.encode_selection(target, edit_mode_uids))


def _resolve_slider_values(entry: HistoryEntry, slider_values: Mapping[str, Any]) -> tuple[int, AddonOptions]:
    """Returns the step and the options of `entry`, overridden by `slider_values`."""
    options = AddonOptions(**entry.options)
    if options.is_disabled:
        raise LadisError("The last edit is switched off. Switch it on in the History first.")
    if "strength" in slider_values:
        if not options.is_prompted:
            raise LadisError("The last edit came from no prompt, so it has no strength.")
        options = replace(options, strength=slider_values["strength"])
    step = slider_values.get("step", entry.step or options.steps)
    if step not in range(options.steps + 1):
        raise LadisError(f"step={step} is out of range: the last edit has steps 0 to {options.steps}.")
    return step, options


def _open_edit_transaction(
    target: TargetObjects, options: AddonOptions
) -> AbstractContextManager[tuple[Transaction, Callable[[], None]]]:
    """Returns the `edit_runner.open_undoable_transaction` of an edit of `target`, which may replace its last one."""
    anchor = target.anchor
    had_extended_uvs = records.has_history(anchor) and history.load_last_entry(anchor).options["extend_uvs"]
    with_uvs = options.extend_uvs or had_extended_uvs
    return edit_runner.open_undoable_transaction(list(target.roles), with_uvs, options.prompt, options.steps)
