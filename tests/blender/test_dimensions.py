"""Dimensions, pins, Make Parametric and variants, on chairs of boxes whose sizes can be read off their vertices."""

import bpy
import numpy as np
import pytest
from scene_helpers import (
    PACKAGE,
    add_modifier,
    create_multi_object_chair,
    create_selected_chair,
    finish_task,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    save_and_reopen,
    snapshot_scene,
)

SEAT_HEIGHT = 0.46
CHAIR_HEIGHT = 0.9


def measure_height(*objects):
    return np.ptp(get_evaluated_vertices(*objects)[:, 2])


def approximate_height(seat_height):
    return pytest.approx(CHAIR_HEIGHT - SEAT_HEIGHT + seat_height, abs=0.002)


def list_prompts(api):
    return [[clause.text for clause in edit.clauses] for edit in api.list_edits(get_object())]


def get_input_path(addon, obj, input_name):
    parameter_modifiers = addon.scene.parameter_modifiers
    return parameter_modifiers.get_input_path(parameter_modifiers.find_controller([obj]), input_name)


def test_set_dimension_is_an_undoable_edit_of_the_history(api):
    create_selected_chair()
    bpy.ops.ladis.set_dimension(name="seat height", value=0.6)
    assert measure_height() == approximate_height(0.6)
    bpy.ops.ladis.set_dimension(name="seat width", value=0.5)
    assert list_prompts(api) == [["set the seat height to 60 cm"], ["set the seat width to 50 cm"]]
    assert np.ptp(get_evaluated_vertices()[:, 0]) == pytest.approx(0.5, abs=0.002)

    api.change_edit(get_object(), 0, enabled=False)
    assert measure_height() == approximate_height(SEAT_HEIGHT)
    assert np.ptp(get_evaluated_vertices()[:, 0]) == pytest.approx(0.5, abs=0.002)
    bpy.ops.ed.undo()
    assert measure_height() == approximate_height(0.6)


def test_other_dimension_is_solved_and_invalid_ones_change_nothing(api):
    chair = create_selected_chair()
    expected_scene = snapshot_scene()
    for name, value, message in (("wing span", 1, "no dimension"), ("seat height", -1, "cannot be -1")):
        with pytest.raises(api.LadisError, match=message):
            api.set_dimension(chair, name, value)
    assert snapshot_scene() == expected_scene
    api.set_dimension(chair, "chair height", 1.0)
    assert measure_height() == pytest.approx(1.0, abs=0.002)


@pytest.mark.parametrize("create_chair", [create_selected_chair, create_multi_object_chair])
def test_drag_moves_the_mesh_live_and_makes_one_edit(addon, api, create_chair):
    create_chair()
    bpy.ops.ladis.find_dimensions()
    field = bpy.context.window_manager.ladis_dimensions["seat height"]
    assert field.length == pytest.approx(SEAT_HEIGHT, abs=0.001)
    for value in (0.47, 0.55):
        field.length = value
        while measure_height() != approximate_height(value):
            assert addon.ui.task_runner.advance_task() is not None, addon.task_state.status.message
    assert finish_task(addon) == ""
    field.length = 0.4
    assert finish_task(addon) == ""
    assert measure_height() == approximate_height(0.4)
    assert list_prompts(api) == [["set the seat height to 40 cm"]]
    api.revert(get_object())
    assert measure_height() == pytest.approx(CHAIR_HEIGHT, abs=1e-6)


def test_pinned_dimension_survives_a_prompt(api):
    chair = create_selected_chair()
    api.pin_dimension(chair, "seat height")
    api.edit(chair, "make the chair taller", steps=2)
    assert measure_height() > CHAIR_HEIGHT + 0.03
    assert api.list_dimensions(chair)["seat height"].value == pytest.approx(SEAT_HEIGHT, abs=0.002)
    with pytest.raises(api.LadisError, match="seat height"):
        api.edit(chair, "raise the seat", steps=2)


def test_keyed_inputs_move_many_objects_without_the_addon(addon, tmp_path):
    create_multi_object_chair()
    for name in ("Leg FR", "Leg RL", "Leg RR"):
        get_object(name).data = get_object("Leg FL").data
    add_modifier(get_object("Seat"), "BEVEL", width=0.002)
    expected_vertices = get_evaluated_vertices()
    bpy.ops.ladis.make_parametric()
    np.testing.assert_allclose(get_evaluated_vertices(), expected_vertices, atol=1e-6)

    controller = addon.scene.parameter_modifiers.find_controller(bpy.data.objects).id_data
    for frame, seat_height in ((1, 0.4), (11, 0.6)):
        bpy.ops.ladis.set_dimension(name="Seat Height", value=seat_height)
        controller.keyframe_insert(get_input_path(addon, controller, "Seat Height"), frame=frame)
    bpy.ops.ladis.set_dimension(name="seat width", value=0.6)
    controller.asset_mark()
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    try:
        save_and_reopen(tmp_path)
        bpy.context.scene.frame_set(11)
        assert measure_height() == approximate_height(0.6)
        legs = get_evaluated_vertices(get_object("Leg FL"), get_object("Leg FR"))
        assert np.ptp(legs[:, 0]) > 0.55
    finally:
        bpy.ops.preferences.addon_enable(module=PACKAGE)


def test_inputs_are_in_scene_units_and_survive_an_update(addon, api):
    bpy.context.scene.unit_settings.scale_length = 0.5
    chair = create_selected_chair()
    expected_scene, expected_vertices = snapshot_scene(), get_vertices(chair.data)
    api.make_parametric(chair)
    api.set_dimension(chair, "seat height", 0.55)
    attribute_count = len(chair.data.attributes)
    api.make_parametric(chair)
    assert (len(chair.modifiers), len(chair.data.attributes), len(bpy.data.node_groups)) == (1, attribute_count, 1)
    assert measure_height() == approximate_height(0.55)
    np.testing.assert_array_equal(get_vertices(chair.data), expected_vertices)
    bpy.ops.ladis.remove_parametric()
    assert snapshot_scene() == expected_scene


def test_modifier_applies_the_couplings_as_compute_weights_does(addon, api):
    chair = create_selected_chair()
    source_vertices = get_vertices(chair.data)
    api.make_parametric(chair)
    parameter_modifiers = addon.scene.parameter_modifiers
    controller = parameter_modifiers.find_controller([chair])
    parameters = parameter_modifiers.read_parameters(controller)
    values = {name: (item.value + (item.minimum, item.maximum)[len(name) % 2]) / 2 for name, item in parameters.items()}
    parameter_modifiers.write_inputs(controller, parameters, values)

    weights = addon.parameters.compute_weights(parameters, values)
    assert any(weight not in (0, pytest.approx(0.5)) for weight in weights)
    expected_vertices = source_vertices + sum(
        weights[int(name.rpartition("_")[2])] * addon.scene.arrays.read_array(attribute.data, "vector", 3)
        for name, attribute in chair.data.attributes.items()
        if name.startswith(parameter_modifiers.ATTRIBUTE_NAMESPACE)
    )
    np.testing.assert_allclose(get_evaluated_vertices(), expected_vertices, atol=1e-5)


def test_variants_form_a_grid(api):
    root = create_multi_object_chair()
    expected_scene = snapshot_scene()
    with pytest.raises(api.LadisError, match="must be a number from"):
        api.make_variants(root, ["seat height=0.4:6"])
    assert snapshot_scene() == expected_scene

    variants = api.make_variants(root, ["seat height=0.4:0.6", "seat width=0.4:0.5"], count=2)
    boxes = [get_evaluated_vertices(*(obj for obj in objects if obj.type == "MESH")) for objects in variants]
    expected_sizes = [(width, CHAIR_HEIGHT - SEAT_HEIGHT + height) for height in (0.4, 0.6) for width in (0.4, 0.5)]
    np.testing.assert_allclose([np.ptp(box, axis=0)[::2] for box in boxes], expected_sizes, atol=0.002)
    assert boxes[0][:, 0].max() < boxes[1][:, 0].min()
    assert boxes[0][:, 1].max() < boxes[2][:, 1].min()
    assert bpy.context.selected_objects == [root]
    assert measure_height(*root.children) == approximate_height(SEAT_HEIGHT)


@pytest.mark.parametrize(("value", "expected"), [(-0.002, 0), (0.1, 0.1)])
def test_angle_that_is_zero_up_to_round_off_is_shown_as_zero(addon, monkeypatch, value, expected):
    dimensions = addon.lazy_imports.dimensions
    monkeypatch.setattr(dimensions, "_get_meters_per_unit", lambda _: 1)
    record = {"name": "seat tilt", "label": "seat tilt", "kind": "angle"}
    reply = addon.messages.Reply(parameters=[record | {"value": value, "minimum": -4, "maximum": 4}])
    assert dimensions.convert_parameters(reply, None)["seat tilt"].value == expected
