"""The Geometry Nodes modifiers of a parametric model, which work without the add-on.

One object, the controller, has the named inputs. Drivers copy them to the modifiers of the model's other objects.
"""

import json
import math
from collections.abc import Iterable
from typing import Any

import bpy

from ..parameters import Parameter, Parameters
from ..tasks import Task
from . import ids

MODIFIER_NAME = "LADIS Parameters"
# Custom properties of the node groups.
ATTRIBUTE_PREFIX_KEY = "ladis_attribute_prefix"
PARAMETERS_KEY = "ladis_parameters"  # JSON, only on the controller's group
FORMAT_VERSION = 2  # Format 1 differs only in `couplings`, which are not read back.
ATTRIBUTE_NAMESPACE = "ladis_field_"


def find_modifier(obj: Any) -> Any:
    """Returns the parameter modifier of `obj`, or None. The user may have renamed it."""
    modifiers = (modifier for modifier in obj.modifiers if modifier.type == "NODES" and modifier.node_group)
    return next((modifier for modifier in modifiers if ATTRIBUTE_PREFIX_KEY in modifier.node_group), None)


def find_controller(objects: Iterable[Any]) -> Any:
    """Returns the parameter modifier with named inputs among those of `objects`, or None."""
    modifiers = filter(None, map(find_modifier, objects))
    return next((modifier for modifier in modifiers if PARAMETERS_KEY in modifier.node_group), None)


def read_parameters(controller: Any) -> dict[str, Parameter]:
    """Returns the parameters of the modifier `controller` that still have an input, with lengths in Blender units."""
    records = json.loads(controller.node_group[PARAMETERS_KEY])["parameters"]
    parameters = (Parameter(**record) for record in records)
    input_names = controller.node_group.interface.items_tree.keys()
    return {parameter.name: parameter for parameter in parameters if get_input_name(parameter) in input_names}


def get_input_name(parameter: Parameter) -> str:
    """Returns the name of the controller's input for `parameter`, such as "Seat Height"."""
    return parameter.label.title()


def get_blender_factor(parameter: Parameter) -> float:
    """Returns the factor from a value of `parameter` to that of a Blender property, whose angles are in radians."""
    return math.radians(1) if parameter.kind == "angle" else 1.0


def get_input_reference(modifier: Any, input_name: str) -> tuple[Any, str]:
    """Returns the struct that holds the input `input_name` of `modifier`, and the path of its value in that struct."""
    identifier = modifier.node_group.interface.items_tree[input_name].identifier
    if bpy.app.version >= (5, 2, 0):
        return getattr(modifier.properties.inputs, identifier), "value"
    return modifier, f'["{identifier}"]'


def get_input_path(modifier: Any, input_name: str) -> str:
    """Returns the data path from the object of `modifier` to its input `input_name`."""
    owner, path = get_input_reference(modifier, input_name)
    return str(owner.path_from_id()) + (path if path.startswith("[") else f".{path}")


def write_inputs(controller: Any, parameters: Parameters, values: dict[str, float]) -> None:
    """Sets the inputs of the modifier `controller` to `values` of `parameters`, by name."""
    for name, value in values.items():
        owner, path = get_input_reference(controller, get_input_name(parameters[name]))
        if path.startswith("["):
            owner[path[2:-2]] = value * get_blender_factor(parameters[name])
        else:
            owner.value = value * get_blender_factor(parameters[name])
    controller.id_data.update_tag()


def read_inputs(controller: Any, parameters: Parameters) -> dict[str, float]:
    """Returns the value of each of `parameters` in the modifier `controller`, by name."""
    paths = {name: get_input_path(controller, get_input_name(parameter)) for name, parameter in parameters.items()}
    obj = controller.id_data
    return {name: obj.path_resolve(path) / get_blender_factor(parameters[name]) for name, path in paths.items()}


def add_modifier(obj: Any, node_group: Any) -> Any:
    """Adds a modifier with `node_group` at the top of the stack of `obj`, where the base vertices still exist."""
    modifier = obj.modifiers.new(MODIFIER_NAME, "NODES")
    modifier.node_group = node_group
    modifier.show_in_editmode = False
    obj.modifiers.move(obj.modifiers.find(modifier.name), 0)
    return modifier


def drive_input(modifier: Any, input_name: str, source_object: Any, source_path: str) -> None:
    """Makes the input `input_name` of `modifier` copy a property, by a driver that needs no Python."""
    curve = modifier.id_data.driver_add(get_input_path(modifier, input_name))
    curve.driver.type = "SUM"
    target = curve.driver.variables.new().targets[0]
    target.id, target.data_path = source_object, source_path


def remove_modifier(modifier: Any) -> None:
    """Removes `modifier` with its drivers."""
    obj, path_prefix = modifier.id_data, modifier.path_from_id()
    for curve in list(obj.animation_data.drivers if obj.animation_data else ()):
        if curve.data_path.startswith(path_prefix):
            obj.animation_data.drivers.remove(curve)
    obj.modifiers.remove(modifier)


def remove_unused_data(meshes: set[Any]) -> Task[None]:
    """Removes the field attributes of `meshes` that no modifier reads, and the node groups without a user."""
    prefixes_by_mesh: dict[Any, list[str]] = {mesh: [] for mesh in meshes if mesh.is_editable}
    for obj in bpy.data.objects:
        if obj.data in prefixes_by_mesh and (modifier := find_modifier(obj)):
            prefixes_by_mesh[obj.data].append(modifier.node_group[ATTRIBUTE_PREFIX_KEY])
    for uid, prefixes in zip(ids.get_uids(prefixes_by_mesh), prefixes_by_mesh.values(), strict=True):
        yield None
        if not (mesh := ids.find_mesh(uid)):
            continue
        for name in mesh.attributes.keys():  # noqa: SIM118 (iteration yields the attributes, which removal invalidates)
            if name.startswith(ATTRIBUTE_NAMESPACE) and not name.startswith(tuple(prefixes)):
                mesh.attributes.remove(mesh.attributes[name])
    for node_group in list(bpy.data.node_groups):
        if node_group.get(ATTRIBUTE_PREFIX_KEY) and not node_group.users:
            bpy.data.node_groups.remove(node_group)
