"""The node group that evaluates `parameters.compute_weights`, and adds the weighted fields to the positions."""

from typing import Any

import bpy

from ..parameters import Parameter, Parameters
from ..tasks import Task
from . import ids
from .parameter_modifiers import ATTRIBUTE_NAMESPACE, ATTRIBUTE_PREFIX_KEY, MODIFIER_NAME, get_blender_factor

_SOCKET_SUBTYPES = {"length": "DISTANCE", "angle": "ANGLE", "fraction": "NONE"}
_COLUMN_WIDTH = 200  # in the node editor
_ROW_HEIGHT = 300


def create_node_group(template: Any = None) -> Any:
    """Returns a group without nodes. A copy of `template` keeps the input identifiers, to which keyframes refer."""
    if template:
        node_group = template.copy()
        node_group.nodes.clear()
        return node_group
    node_groups: Any = bpy.data.node_groups
    node_group = node_groups.new(MODIFIER_NAME, "GeometryNodeTree")
    node_group.is_modifier = True
    for direction in ("INPUT", "OUTPUT"):
        node_group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    return node_group


def build_nodes(
    group_uid: int, parameters: Parameters, input_names: dict[str, str], attribute_prefix: str
) -> Task[None]:
    """Fills the empty node group with the session UID `group_uid`.

    Args:
        group_uid: A result of `create_node_group`.
        parameters: With lengths in Blender units.
        input_names: The name of each parameter's input.
        attribute_prefix: Field `i` is the point attribute with this prefix and the suffix `i`.
    """
    node_group = ids.find_datablock("node_groups", group_uid)
    node_group[ATTRIBUTE_PREFIX_KEY] = attribute_prefix
    _update_interface(node_group.interface, {input_names[name]: parameter for name, parameter in parameters.items()})
    graph = _Graph(node_group)
    inputs = graph.add_node("NodeGroupInput").outputs
    weights = {}
    for index, (name, parameter) in enumerate(parameters.items()):
        for field_index, end in enumerate((parameter.minimum, parameter.maximum), 2 * index):
            if end != parameter.value:
                graph.start_row(field_index)
                weights[field_index] = graph.add_weight(inputs[input_names[name]], parameter, end)
                yield None
    couplings = [coupling for parameter in parameters.values() for coupling in parameter.couplings]
    offset: Any = (0, 0, 0)
    for field_index, weight in weights.items():
        graph.start_row(field_index, first_column=2)
        for _, first_field, second_field, factor in (item for item in couplings if item[0] == field_index):
            term = graph.add_math("MULTIPLY", weights[first_field], weights[second_field])
            weight = graph.add_math("MULTIPLY_ADD", term, factor, weight)
            yield None
        offset = graph.add_field(offset, f"{attribute_prefix}{field_index}", weight)
        yield None
    graph.start_row(-1)
    geometry = graph.add_node("GeometryNodeSetPosition", inputs["Geometry"], None, None, offset).outputs[0]
    # Later modifiers would otherwise interpolate the fields, and exporters would write them.
    removal = graph.add_node("GeometryNodeRemoveAttribute", geometry)
    removal.inputs["Name"].default_value = f"{ATTRIBUTE_NAMESPACE}*"
    if "Pattern Mode" in removal.inputs:  # It is a socket from Blender 5.0.
        removal.inputs["Pattern Mode"].default_value = "Wildcard"
    else:
        removal.pattern_mode = "WILDCARD"
    graph.add_node("NodeGroupOutput", removal.outputs[0])


def _update_interface(interface: Any, parameters_by_input: dict[str, Parameter]) -> None:
    for item in list(interface.items_tree):
        if item.item_type == "SOCKET" and item.name not in ("Geometry", *parameters_by_input):
            interface.remove(item)
    for input_name, parameter in parameters_by_input.items():
        if input_name not in interface.items_tree:
            socket = interface.new_socket(input_name, socket_type="NodeSocketFloat")
            socket.subtype = _SOCKET_SUBTYPES[parameter.kind]
        socket, factor = interface.items_tree[input_name], get_blender_factor(parameter)
        socket.min_value, socket.max_value = factor * parameter.minimum, factor * parameter.maximum
        socket.default_value = factor * parameter.value
        socket.force_non_field = True


class _Graph:
    """Adds linked nodes to `node_group`, from left to right in rows."""

    def __init__(self, node_group: Any) -> None:
        self._node_group = node_group
        self._row = self._column = 0

    def start_row(self, row: int, first_column: int = 1) -> None:
        self._row, self._column = row, first_column

    def add_node(self, node_type: str, *input_values: Any, **properties: Any) -> Any:
        """Adds a node. Each of `input_values` is an output socket, a constant, or None for the default."""
        node = self._node_group.nodes.new(node_type)
        node.location = self._column * _COLUMN_WIDTH, -self._row * _ROW_HEIGHT
        self._column += 1
        for name, value in properties.items():
            setattr(node, name, value)
        for socket, value in zip(node.inputs, input_values, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                self._node_group.links.new(value, socket)
            elif value is not None:
                socket.default_value = value
        return node

    def add_math(self, operation: str, *operands: Any) -> Any:
        return self.add_node("ShaderNodeMath", *operands, operation=operation).outputs[0]

    def add_weight(self, socket: Any, parameter: Parameter, end: float) -> Any:
        """Returns a clamped weight of `socket`, the input of `parameter`, that is 0 at its value and 1 at `end`."""
        source_range = (get_blender_factor(parameter) * value for value in (parameter.value, end))
        return self.add_node("ShaderNodeMapRange", socket, *source_range).outputs[0]

    def add_field(self, offset: Any, attribute_name: str, weight: Any) -> Any:
        """Returns `offset` plus the weighted attribute. The switch skips the attribute while `weight` is 0."""
        field = self.add_node("GeometryNodeInputNamedAttribute", attribute_name, data_type="FLOAT_VECTOR").outputs[0]
        total = self.add_node("ShaderNodeVectorMath", field, weight, offset, operation="MULTIPLY_ADD").outputs[0]
        return self.add_node(
            "GeometryNodeSwitch", self.add_math("ABSOLUTE", weight), offset, total, input_type="VECTOR"
        ).outputs[0]
