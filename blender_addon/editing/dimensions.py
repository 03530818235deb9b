"""Lists, sets, drags and pins the dimensions of a model. Lengths are in Blender units, and angles in degrees.

Setting a dimension is an edit whose prompt states the value. The engine takes its result from a parametric model, so
the other dimensions stay, and the History treats it like any other edit.
"""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import LadisError
from ..messages import Reply
from ..options import CLAUSE_SEPARATOR, AddonOptions
from ..parameters import (
    Parameter,
    find_parameter,
    format_target_sentence,
    get_parameter,
    parse_target_sentence,
    validate_value,
)
from ..scene import arrays, history, ids, last_edit, parameter_modifiers, pins, records, reversible_changes, undo
from ..scene.arrays import Array
from ..scene.edit_target import TargetObjects, collect_target_objects, require_editable
from ..scene.mesh_snapshot import MeshSnapshot
from ..scene.modes import use_object_mode
from ..scene.transaction import Transaction
from ..tasks import Progress, Task, WaitRequest
from . import actions, edit_runner
from .local_displacement import compute_base_displacements
from .mesh_export import MeshExport
from .segmentation import record_detection
from .session import EditSession

MAX_ZERO_VALUE = 0.005  # of the shorter side of a range around 0; a level seat would otherwise show "-0.00222°"
MIN_PREVIEW_CHANGE = 1e-4  # of a range; a smaller change is too imprecise to be extrapolated


class Handle(NamedTuple):
    """Where a gizmo drags a parameter, in the anchor's object space."""

    point: Array  # (3,) at the listed value
    velocity: Array  # (3,) the displacement of `point` for a unit change of the value


@dataclass(frozen=True)
class DimensionList:
    """The dimensions of a model.

    Attributes:
        target: The objects of the model.
        parameters: The independent dimensions, by name, with their current values.
        handles: Those of the main parameters, by name.
        dimensions: The noun and the kind of every dimension that a prompt can set, by name.
        meters_per_unit: The length of one Blender unit.
    """

    target: TargetObjects
    parameters: dict[str, Parameter]
    handles: dict[str, Handle]
    dimensions: dict[str, tuple[str, str]]
    meters_per_unit: float

    def format_prompt(self, noun: str, kind: str, value: float) -> str:
        """Returns the prompt that sets the dimension `noun`, of this `kind`, to `value`."""
        return format_target_sentence(noun, kind, value * self.meters_per_unit if kind == "length" else value)


def find_dimensions(selection: list[int], **input_options: Any) -> Task[DimensionList]:
    """Lists the dimensions of the objects `selection` (session UIDs). `input_options` are fields of `AddonOptions`."""
    with use_object_mode():
        target = collect_target_objects(selection)
        with (
            Transaction(list(target.roles), is_read_only=True),
            contextlib.closing(EditSession(target, AddonOptions("its dimensions", **input_options))) as session,
        ):
            yield from session.export_meshes()
            yield Progress("Solving the dimensions", 0)
            reply = yield from session.send_request("dimensions")
    record_detection(target, reply)
    export, meters_per_unit = session.export, _get_meters_per_unit(session.export)
    to_anchor = np.linalg.inv(export.objects[target.anchor.session_uid].to_target)
    handles = {
        name: Handle(
            arrays.transform_points(to_anchor, np.array([point]))[0],
            gain * meters_per_unit * to_anchor[:3, :3] @ direction,
        )
        for name, (point, direction, gain) in reply.handles.items()
    }
    return DimensionList(target, convert_parameters(reply, export), handles, reply.dimensions, meters_per_unit)


def convert_parameters(reply: Reply, export: MeshExport) -> dict[str, Parameter]:
    """Returns the parameters of `reply` by name, with lengths in Blender units."""
    meters_per_unit = _get_meters_per_unit(export)
    parameters = {}
    for record in reply.parameters:
        factor = 1 / meters_per_unit if record["kind"] == "length" else 1
        values = {key: factor * record[key] for key in ("value", "minimum", "maximum")}
        if abs(values["value"]) < MAX_ZERO_VALUE * min(-values["minimum"], values["maximum"]):
            values["value"] = 0.0
        fields: dict[str, Any] = record | values
        parameters[record["name"]] = Parameter(**fields)
    return parameters


def set_dimension(selection: list[int], name: str, value: float, **input_options: Any) -> Task[TargetObjects]:
    """Sets the dimension `name` of `selection` to `value`, in one undo step, and returns the objects.

    A dimension that is no parameter, and a value outside the range, are solved for as a prompt would be. On a
    parametric model, this sets the modifier's input instead.
    """
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise LadisError(f"value must be a finite number, not {value!r}.")
    with use_object_mode():
        target = collect_target_objects(selection)
    if controller := parameter_modifiers.find_controller(ids.find_objects(target.member_uids)):
        parameters = parameter_modifiers.read_parameters(controller)
        parameter = get_parameter(parameters, name)
        values = {parameter.name: validate_value(parameter, value)}
        undo.push_baseline_step("Before LADIS: Set Dimension")
        parameter_modifiers.write_inputs(controller, parameters, values)
        undo.push_undo_step("LADIS: Set Dimension")
        return target

    listing = yield from find_dimensions(selection, **input_options)
    listed_parameter = find_parameter(listing.parameters, name)
    name = listed_parameter.name if listed_parameter else str(name).strip().lower()
    if listed_parameter and listed_parameter.is_in_range(value):
        sentences = [listing.format_prompt(listed_parameter.label, listed_parameter.kind, value)]
    elif name not in listing.dimensions:
        raise LadisError(f"This model has no dimension {name!r}. It has: {', '.join(listing.dimensions)}.")
    elif value < 0:
        raise LadisError(f"The {name} of this model cannot be {value:g}.")
    else:
        holds = pins.read_pins(ids.find_objects(target.member_uids))
        sentences = [listing.format_prompt(*listing.dimensions[name], value)]
        sentences += [clause for pinned_name, clause in holds.items() if pinned_name != name]
    options = AddonOptions(CLAUSE_SEPARATOR.join(sentences), steps=1, sets_parameter=True, **input_options)
    return (yield from actions.edit_objects(selection, options)) or target


def pin_dimension(
    selection: list[int], name: str, is_pinned: bool, listing: DimensionList | None = None, **input_options: Any
) -> Task[None]:
    """Makes later edits of `selection` keep the parameter `name`, or releases it. A known `listing` saves a request."""
    listing = listing or (yield from find_dimensions(selection, **input_options))
    require_editable(listing.target)
    objects = [obj for obj in ids.find_objects(listing.target.member_uids) if obj.is_editable]
    holds = pins.read_pins(objects)
    name = name if name in holds else get_parameter(listing.parameters, name).name
    if is_pinned:
        holds.setdefault(name, f"keep the {listing.dimensions[name][0]} unchanged")
    else:
        holds.pop(name, None)
    pins.write_pins(objects, holds)
    undo.push_undo_step("LADIS: Pin Dimension" if is_pinned else "LADIS: Unpin Dimension")


def track_dimension(
    selection: list[int], listing: DimensionList, name: str, values: Mapping[str, float], **input_options: Any
) -> Task[None]:
    """Follows the parameter `name` while the user drags it. The caller may change `values[name]` at each pause.

    The first value makes an edit, or replaces that of the last edit if it set the same parameter. Later frames scale
    its displacements, and the engine computes the value at which the drag rests. No undo step is pushed.
    """
    parameter = listing.parameters[name]

    def create_options(value: float) -> AddonOptions:
        prompt = listing.format_prompt(parameter.label, parameter.kind, value)
        return AddonOptions(prompt, steps=1, sets_parameter=True, **input_options)

    with use_object_mode():
        target = collect_target_objects(selection)
        require_editable(target)
        session = _take_last_session(selection, target, parameter)
        with Transaction(list(target.roles)) as transaction:
            shown_value = math.nan
            if not session:
                shown_value = values[name]
                yield from edit_runner.repeat_edit(target, create_options(shown_value), 1, transaction)
            edit_id = history.load_last_entry(target.anchor).edit_id
            if not (session := session or edit_runner.take_cached_session(edit_id, target)):
                return
            with edit_runner.cache_on_success(edit_id, session):
                yield from history.detach_last_entries(target.roles)
                show_value = yield from _prepare_preview(session, listing, name, transaction)
                last_change_time = time.monotonic()
                while values[name] != shown_value or time.monotonic() - last_change_time < actions.SLIDER_IDLE_SECONDS:
                    if values[name] == shown_value:
                        yield WaitRequest(is_waiting_for_user=True)
                        continue
                    shown_value = values[name]
                    yield from show_value(shown_value)
                    last_change_time = time.monotonic()
                    yield Progress("", 0)
                yield from session.solve_edit(create_options(shown_value), transaction)
                yield from session.show_step(1, transaction)
                yield from reversible_changes.store_results(target)


def _get_meters_per_unit(export: MeshExport) -> float:
    return float(np.linalg.norm(export.world_to_target[0, :3]))


def _take_last_session(selection: list[int], target: TargetObjects, parameter: Parameter) -> EditSession | None:
    """Returns the cached session of the last edit, if that edit set `parameter` and is shown unmodified."""
    if not records.has_history(target.anchor):
        return None
    entry = history.load_last_entry(target.anchor)
    stated_target = entry.options.get("sets_parameter") and parse_target_sentence(entry.options["prompt"])
    if not stated_target or stated_target[0] != parameter.label or last_edit.has_modified_objects(selection):
        return None
    session = edit_runner.take_cached_session(entry.edit_id, target)
    if session and (entry.step, AddonOptions(**entry.options), entry.options["strength"]) != (1, session.options, 1):
        session.close()
        return None
    return session


def _prepare_preview(
    session: EditSession, listing: DimensionList, name: str, transaction: Transaction
) -> Task[Callable[[float], Task[None]]]:
    """Returns a function that shows another value of the parameter `name`, by scaling the displayed edit."""
    reply, displacements, _ = yield from session.fetch_step(1)
    export = session.export
    parameter = convert_parameters(reply, export).get(name)  # It is missing if the engine solved a prompt instead.
    change = 0.0
    if parameter and (stated_target := parse_target_sentence(session.options.prompt)):
        change = stated_target[2] / (listing.meters_per_unit if parameter.kind == "length" else 1) - parameter.value
    users_by_mesh = export.group_objects_by_mesh()
    # Moving only the vertices is several times faster. It cannot move two users of one mesh differently.
    moves_only_vertices = not export.dependent_uids and all(len(users) == 1 for users in users_by_mesh.values())
    fields: dict[int, tuple[MeshSnapshot, Array]] = {}
    for mesh_uid, (user, *_) in users_by_mesh.items() if moves_only_vertices else ():
        if (field := compute_base_displacements(user, displacements[user.base_rows])).any():
            fields[mesh_uid] = MeshSnapshot.from_mesh(ids.find_mesh(mesh_uid)), field
        yield None

    def show_value(value: float) -> Task[None]:
        if not parameter or abs(change) < MIN_PREVIEW_CHANGE * (parameter.maximum - parameter.minimum):
            return
        scale = (value - parameter.value) / change
        if not moves_only_vertices:
            yield from session.show_step(1, transaction, scale)
        for mesh_uid, (snapshot, field) in fields.items():
            snapshot.write_displaced(ids.find_mesh(mesh_uid), np.float32(scale - 1) * field)

    return show_value
