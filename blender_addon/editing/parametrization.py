"""Make Parametric, which stores the engine's fields on the meshes for a modifier to sum, and its variants."""

import contextlib
import json
import math
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import bpy
import numpy as np

from ..errors import LadisError
from ..messages import PARAMETER_FIELDS_FILE
from ..options import AddonOptions
from ..parameters import Parameters, list_variants, parse_ranges
from ..scene import arrays, duplication, frame, ids, modifiers, parameter_modifiers, parameter_nodes, undo
from ..scene.edit_target import FOLLOWER_ROLE, PART_ROLE, TargetObjects, collect_target_objects, require_editable
from ..scene.modes import use_object_mode
from ..scene.parameter_modifiers import find_controller, find_modifier, get_input_name
from ..scene.transaction import Transaction
from ..tasks import Progress, Task, WaitRequest, run_to_completion
from .dimensions import convert_parameters
from .local_displacement import compute_base_displacements
from .mesh_export import MeshExport
from .session import MAX_LISTED_NAME_COUNT, EditSession

DRIVEN_INPUT_SUFFIX = " (driven)"
MIN_DISPLACEMENT = 1e-7  # relative to the target's size; an object stores no field that moves it less
VARIANT_SPACING = 1.25  # relative to the largest variant


def make_parametric(selection: list[int], **input_options: Any) -> Task[str]:
    """Gives the objects `selection` (session UIDs) their modifiers, in one undo step, and returns a summary.

    A model that has them gets new fields for its current meshes, and keeps its inputs' values and keyframes.
    `input_options` are fields of `AddonOptions`, such as `up`.
    """
    with use_object_mode():
        target = collect_target_objects(selection)
        undo.push_baseline_step("Before LADIS: Make Parametric")
        summary = yield from _add_modifiers(target, selection, input_options)
    undo.push_undo_step("LADIS: Make Parametric")
    return summary


def remove_parametric(selection: list[int]) -> Task[None]:
    """Removes the modifiers and the fields of the objects `selection`, which return to the shape of their meshes."""
    yield Progress("Removing", 0)
    with use_object_mode():
        target = collect_target_objects(selection)
        require_editable(target)
        if not any(map(find_modifier, _list_deformed_objects(target))):
            raise LadisError("The selection is not parametric.")
        try:
            yield from _remove_modifiers(target)
            yield WaitRequest(0)
        except GeneratorExit:  # The removed modifiers cannot be restored, so a cancellation removes the others too.
            run_to_completion(_remove_modifiers(target))
            undo.push_undo_step("LADIS: Remove Parameters")
            raise
    undo.push_undo_step("LADIS: Remove Parameters")


def make_variants(
    selection: list[int], range_texts: Sequence[str], count: int, seed: int | None = None, **input_options: Any
) -> Task[list[TargetObjects]]:
    """Lays out linked duplicates of `selection` with other parameter values, beside it, and returns them.

    The model is first made parametric if it is not. `parameters.parse_ranges` describes `range_texts`, whose lengths
    are in Blender units, and `parameters.list_variants` describes `count` and `seed`.
    """
    with use_object_mode():
        target = collect_target_objects(selection)
        undo.push_baseline_step("Before LADIS: Make Variants")
        was_parametric = find_controller(_list_deformed_objects(target)) is not None
        if not was_parametric:
            yield from _add_modifiers(target, selection, input_options)
        try:
            parameters = parameter_modifiers.read_parameters(find_controller(_list_deformed_objects(target)))
            variants = list_variants(parameters, parse_ranges(parameters, range_texts), count, seed)
            column_count = count if seed is None else math.ceil(math.sqrt(count))
            copies = yield from _lay_out_variants(target, parameters, variants, column_count)
        except BaseException:
            if not was_parametric:
                run_to_completion(_remove_modifiers(target))
            raise
    undo.push_undo_step("LADIS: Make Variants")
    return copies


def _list_deformed_objects(target: TargetObjects) -> list[Any]:
    return target.find_objects_by_role(PART_ROLE, FOLLOWER_ROLE)


def _remove_modifiers(target: TargetObjects) -> Task[None]:
    """Removes the modifiers, the controller's last because the others' drivers read it, and then the unused data."""
    objects = _list_deformed_objects(target)
    for uid in ids.get_uids(sorted(objects, key=lambda obj: bool(find_controller([obj])))):
        if (obj := ids.find_object(uid)) and (modifier := find_modifier(obj)):
            parameter_modifiers.remove_modifier(modifier)
            yield None
    yield from _remove_unused_data(target)


def _remove_unused_data(target: TargetObjects) -> Task[None]:
    return parameter_modifiers.remove_unused_data({obj.data for obj in _list_deformed_objects(target)})


@contextlib.contextmanager
def _disable_modifiers(target: TargetObjects) -> Iterator[None]:
    objects = _list_deformed_objects(target)
    uids = ids.get_uids(obj for obj in objects if (modifier := find_modifier(obj)) and modifier.show_viewport)
    try:
        for obj in ids.find_objects(uids):
            find_modifier(obj).show_viewport = False
        yield
    finally:
        for modifier in filter(None, map(find_modifier, ids.find_objects(uids))):
            modifier.show_viewport = True


def _add_modifiers(target: TargetObjects, selection: list[int], input_options: dict[str, Any]) -> Task[str]:
    require_editable(target)
    old_controller = find_controller(_list_deformed_objects(target))
    part_uids = target.get_uids_by_role(PART_ROLE)
    controller_uid = next((uid for uid in selection[:1] if uid in part_uids), part_uids[0])
    controller_uid = old_controller.id_data.session_uid if old_controller else controller_uid
    is_rebuild = old_controller is not None
    with (
        Transaction(list(target.roles), is_read_only=True),
        contextlib.closing(EditSession(target, AddonOptions("its dimensions", **input_options))) as session,
    ):
        with _disable_modifiers(target):
            yield from session.export_meshes()
            inexact_names = _list_inexact_objects(session.export)
        yield Progress("Solving the dimensions", 0)
        parameters = convert_parameters((yield from session.send_request("parametrize")), session.export)
        try:
            prefixes = yield from _write_fields(session.export)
            task = _assign_modifiers(controller_uid, prefixes, parameters)
            if is_rebuild:  # The old modifiers cannot be restored, so their replacement must not pause.
                run_to_completion(task)
            else:
                yield from task
                yield WaitRequest(0)  # Blender then evaluates the modifiers before the undo step's UI block.
        except BaseException:
            if not is_rebuild:
                run_to_completion(_remove_modifiers(target))
            run_to_completion(_remove_unused_data(target))
            raise
        if is_rebuild:
            run_to_completion(_remove_unused_data(target))
    summary = f'The modifier of "{ids.find_object(controller_uid).name}" has {len(parameters)} inputs.'
    if inexact_names:
        names = ", ".join(inexact_names[:MAX_LISTED_NAME_COUNT])
        summary += f" These keep the settings of their other modifiers, and may miss the stated sizes: {names}."
    return summary


def _list_inexact_objects(export: MeshExport) -> list[str]:
    """Returns the names of the parts whose generated geometry need not follow their base vertices."""
    return [
        part.name
        for part in export.parts
        if any(modifier.type != "MIRROR" for modifier in modifiers.list_generative_modifiers(ids.find_object(part.uid)))
    ]


def _write_fields(export: MeshExport) -> Task[dict[int, str]]:
    """Stores the fields as new point attributes, and returns the prefix of their names for each object's UID."""
    fields = np.load(export.exchange_directory / PARAMETER_FIELDS_FILE, mmap_mode="r")
    build_id = secrets.token_hex(3)
    user_counts: Counter[int] = Counter()  # The users of one mesh, such as four legs, move differently.
    prefixes = {}
    for exported in filter(lambda exported: exported.mesh_uid, export.objects.values()):
        prefix = f"{parameter_modifiers.ATTRIBUTE_NAMESPACE}{build_id}_{user_counts[exported.mesh_uid]}_"
        prefixes[exported.uid] = prefix
        user_counts[exported.mesh_uid] += 1
        for field_index, field in enumerate(fields):
            if np.abs(displacements := np.array(field[exported.base_rows])).max() > MIN_DISPLACEMENT * export.size:
                attributes = ids.find_mesh(exported.mesh_uid).attributes
                attribute = attributes.new(f"{prefix}{field_index}", "FLOAT_VECTOR", "POINT")
                arrays.write_array(attribute.data, "vector", compute_base_displacements(exported, displacements))
                yield None
    return prefixes


def _assign_modifiers(controller_uid: int, prefixes: dict[int, str], parameters: Parameters) -> Task[None]:
    input_names = {name: get_input_name(parameter) for name, parameter in parameters.items()}
    yield from _assign_controller(controller_uid, prefixes[controller_uid], parameters, input_names)
    driven_names = {name: input_name + DRIVEN_INPUT_SUFFIX for name, input_name in input_names.items()}
    group_uids: dict[str, int] = {}
    for uid, prefix in prefixes.items():
        if uid == controller_uid:
            continue
        if prefix not in group_uids:
            group_uids[prefix] = ids.register_datablock(parameter_nodes.create_node_group())
            yield from parameter_nodes.build_nodes(group_uids[prefix], parameters, driven_names, prefix)
        obj, controller = ids.find_object(uid), find_modifier(ids.find_object(controller_uid))
        if old_modifier := find_modifier(obj):
            parameter_modifiers.remove_modifier(old_modifier)
        modifier = parameter_modifiers.add_modifier(obj, ids.find_datablock("node_groups", group_uids[prefix]))
        for name, driven_name in driven_names.items():
            source_path = parameter_modifiers.get_input_path(controller, input_names[name])
            parameter_modifiers.drive_input(modifier, driven_name, controller.id_data, source_path)
        yield None


def _assign_controller(uid: int, prefix: str, parameters: Parameters, input_names: dict[str, str]) -> Task[None]:
    """Gives the object `uid` the modifier with named inputs. Inputs that the user has changed keep their values."""
    values = {name: parameter.value for name, parameter in parameters.items()}
    if controller := find_controller([ids.find_object(uid)]):
        old_parameters = parameter_modifiers.read_parameters(controller)
        for name, value in parameter_modifiers.read_inputs(controller, old_parameters).items():
            if name in values and not math.isclose(value, old_parameters[name].value, rel_tol=1e-5, abs_tol=1e-7):
                values[name] = min(max(value, parameters[name].minimum), parameters[name].maximum)
    group_uid = ids.register_datablock(parameter_nodes.create_node_group(controller and controller.node_group))
    yield from parameter_nodes.build_nodes(group_uid, parameters, input_names, prefix)
    obj, node_group = ids.find_object(uid), ids.find_datablock("node_groups", group_uid)
    records = [asdict(parameter) for parameter in parameters.values()]
    node_group[parameter_modifiers.PARAMETERS_KEY] = json.dumps(
        {"format": parameter_modifiers.FORMAT_VERSION, "parameters": records}
    )
    controller = find_modifier(obj) or parameter_modifiers.add_modifier(obj, node_group)
    controller.node_group = node_group
    parameter_modifiers.write_inputs(controller, parameters, values)


def _lay_out_variants(
    target: TargetObjects, parameters: Parameters, variants: list[dict[str, float]], column_count: int
) -> Task[list[TargetObjects]]:
    """Creates a linked duplicate of `target` for each of `variants`, in rows behind each other to its right."""
    world_to_target = frame.compute_world_to_target(target, AddonOptions("its variants"))
    extents = np.ptp(frame.compute_bounds(target, world_to_target), axis=0)
    growth = max(
        max(values[name] - parameters[name].value, 0) if parameters[name].kind == "length" else 0
        for values in variants
        for name in values
    )
    spacing = VARIANT_SPACING * (extents + growth * np.linalg.norm(world_to_target[0, :3]))
    copies = []
    with Transaction(list(target.roles)) as transaction:
        for index, values in enumerate(variants):
            yield Progress(f"Variant {index + 1} of {len(variants)}", index / len(variants))
            row, column = divmod(index, column_count)
            copy = duplication.duplicate_objects(
                target, world_to_target, spacing * (column + 1, row, 0), is_linked=True
            )
            transaction.track_created_objects(list(copy.roles))
            parameter_modifiers.write_inputs(find_controller(_list_deformed_objects(copy)), parameters, values)
            for obj in ids.find_objects(copy.roles):  # The next operator would take all variants as one model.
                obj.select_set(False)
            copies.append(copy)
    bpy.context.view_layer.update()
    return copies
