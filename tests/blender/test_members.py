import bpy
import numpy as np
import pytest
from scene_helpers import (
    CHAIR_BOXES,
    add_modifier,
    create_box_object,
    create_multi_object_chair,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    save_and_reopen,
    select_objects,
    snapshot_scene,
)

STRETCHER_BOXES = {f"Stretcher {x}": ((x, 0, 0.16), (0.02, 0.34, 0.02)) for x in (0.19, -0.19)}


def create_chair():
    return select_objects(create_box_object("Chair", CHAIR_BOXES | STRETCHER_BOXES))


def create_mirrored_chair():
    boxes = {name: box for name, box in (CHAIR_BOXES | STRETCHER_BOXES).items() if box[0][0] > 0}
    boxes |= {"Seat": ((0.11, 0, 0.44), (0.22, 0.44, 0.04)), "Back": ((0.11, 0.2, 0.68), (0.22, 0.036, 0.44))}
    obj = select_objects(create_box_object("Chair", boxes))
    add_modifier(obj, "MIRROR")
    return obj


def is_left_stretcher(point):
    return bool((np.abs(np.subtract(point, (0.19, 0, 0.16))) < (0.0101, 0.16, 0.0101)).all())


def select_faces(obj, is_selected):
    for elements in (obj.data.vertices, obj.data.edges):
        elements.foreach_set("select", [False] * len(elements))
    for face in obj.data.polygons:
        face.select = is_selected(face.center)
        for index in face.vertices if face.select else ():
            obj.data.vertices[index].select = True
    bpy.context.tool_settings.mesh_select_mode = (False, False, True)


def run_in_edit_mode(prompt, operator="edit", **options):
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        getattr(bpy.ops.ladis, operator)(prompt=prompt, steps=2, up="+Z", front="-Y", **options)
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")


def measure_stretcher_heights(vertices):
    is_middle = (np.abs(vertices[:, 1]) < 0.1) & (vertices[:, 2] < 0.3)
    return [np.ptp(vertices[is_middle & (side * vertices[:, 0] > 0), 2]) for side in (1, -1)]


def test_selected_faces_are_the_subject(tmp_path):
    select_faces(create_chair(), is_left_stretcher)
    run_in_edit_mode("50% thicker")
    assert measure_stretcher_heights(get_evaluated_vertices()) == pytest.approx([0.03, 0.02], abs=3e-4)
    run_in_edit_mode("twice as thick", "try_again")
    assert measure_stretcher_heights(get_evaluated_vertices()) == pytest.approx([0.04, 0.02], abs=3e-4)

    save_and_reopen(tmp_path)
    bpy.ops.ladis.set_strength(strength=0.5)
    assert measure_stretcher_heights(get_evaluated_vertices()) == pytest.approx([0.02 * 2**0.5, 0.02], abs=3e-4)

    select_faces(get_object(), lambda center: center[2] > 0.8)
    save_and_reopen(tmp_path)
    with pytest.raises(RuntimeError, match="Other faces are selected"):
        bpy.ops.ladis.set_strength(strength=1.5)


def test_selection_is_ignored_by_a_prompt_that_names_a_part():
    obj = create_chair()
    select_faces(obj, lambda center: center[0] > 0 and center[1] < -0.15 and center[2] < 0.1)
    run_in_edit_mode("legs 30% thicker")
    vertices = get_vertices(get_object().data)
    foot = vertices[(vertices[:, 0] < 0) & (vertices[:, 1] > 0) & (vertices[:, 2] < 0.01)]
    assert np.ptp(foot[:, 0]) == pytest.approx(1.3 * 0.044, rel=0.1)


def test_only_objects_in_edit_mode_are_selected():
    create_multi_object_chair()
    for name in CHAIR_BOXES:
        select_faces(get_object(name), lambda center: True)
    select_objects(get_object("Leg FL"), get_object())
    run_in_edit_mode("50% thicker", copy=True)
    widths = {obj.name: np.ptp(get_evaluated_vertices(obj)[:, 0]) for obj in bpy.data.objects if "Leg" in obj.name}
    (name,) = (name for name, width in widths.items() if width > 0.045)
    assert name.startswith("Leg FL.")
    assert widths[name] == pytest.approx(0.066, abs=1e-3)


def test_edge_loops_keep_the_selection():
    obj = select_objects(create_box_object("Chair", CHAIR_BOXES | STRETCHER_BOXES, loops=0))
    select_faces(obj, is_left_stretcher)
    run_in_edit_mode("more curved by 2 cm", subdivide=True)
    vertices = get_evaluated_vertices()
    assert vertices[(np.abs(vertices[:, 1]) < 0.1) & (vertices[:, 2] < 0.3), 2].max() == pytest.approx(0.19, abs=2e-3)


def test_named_member_is_removed(api):
    obj = create_chair()
    face_count = len(obj.data.polygons)
    assert "left and right are the sitter's" in api.edit(obj, "remove the left stretcher", steps=2).report
    assert len(get_object().data.polygons) == face_count - 6 * 16
    assert not any(map(is_left_stretcher, get_evaluated_vertices()))


@pytest.mark.parametrize("prompt", ["thicker left stretcher", "remove the right stretcher"])
def test_one_sided_edit_under_mirror_is_refused(api, prompt):
    obj = create_mirrored_chair()
    expected = get_evaluated_vertices(), snapshot_scene().history_lengths
    with pytest.raises(api.LadisError, match="one side only, and the Mirror modifier"):
        api.edit(obj, prompt, steps=2)
    assert np.array_equal(get_evaluated_vertices(), expected[0])
    assert snapshot_scene().history_lengths == expected[1]


def test_selection_under_mirror_changes_both_sides():
    select_faces(create_mirrored_chair(), is_left_stretcher)
    run_in_edit_mode("50% thicker")
    assert measure_stretcher_heights(get_evaluated_vertices()) == pytest.approx([0.03, 0.03], abs=3e-4)


def test_one_user_of_a_shared_mesh_is_refused(api):
    root = create_multi_object_chair()
    get_object("Leg FR").data = get_object("Leg FL").data
    with pytest.raises(api.LadisError, match="share one mesh"):
        api.edit(root, "make the front left leg 10% thicker", steps=2)
