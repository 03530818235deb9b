"""Inherited motion, Boolean operands, instances, follower names and bones."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from scene_helpers import (
    BACK_BOXES,
    CHAIR_BOXES,
    LEG_BOXES,
    SEAT_BOXES,
    add_modifier,
    add_object,
    bind_to_bone,
    create_box_object,
    create_selected_chair,
    get_evaluated_vertices,
    get_object,
    save_and_reopen,
    select_objects,
    snapshot_scene,
)

PROMPT = "seat 10 cm higher"
TOLERANCE = 0.004  # In meters.
BUTTON = {"Button": ((0.1, -0.1, 0.463), (0.02, 0.02, 0.006))}


def create_chair_pieces():
    """Return the root empty, the frame and the seat, whose origin is at its center."""
    root = add_object("Root")
    frame = create_box_object("Frame", LEG_BOXES | BACK_BOXES, parent=root)
    seat = create_box_object("Seat", SEAT_BOXES, (0, 0, 0.44), parent=root)
    return select_objects(root), frame, seat


def set_parent(obj, parent, **properties):
    """Parent `obj` and keep its world transform."""
    bpy.context.view_layer.update()
    matrix = obj.matrix_world.copy()
    obj.parent = parent
    for name, value in properties.items():
        setattr(obj, name, value)
    bpy.context.view_layer.update()
    obj.matrix_parent_inverse = obj.matrix_basis @ obj.matrix_world.inverted() @ matrix @ obj.matrix_basis.inverted()
    bpy.context.view_layer.update()


def add_constraint(obj, constraint_type, **properties):
    constraint = obj.constraints.new(constraint_type)
    for name, value in properties.items():
        setattr(constraint, name, value)


def create_armature(name="Rig"):
    """Return an armature with a Column bone up to the seat and a connected Back bone above it."""
    rig = select_objects(add_object(name, bpy.data.armatures.new(name)))
    bpy.ops.object.mode_set(mode="EDIT")
    column = rig.data.edit_bones.new("Column")
    back = rig.data.edit_bones.new("Back")
    column.head = (0.19, 0.19, 0)
    column.tail = (0.19, 0.19, 0.44)
    back.tail = (0.19, 0.2, 0.9)
    back.parent = column
    back.use_connect = True
    back.roll = 0.3
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def get_joints(rig):
    return np.array([(bone.head_local, bone.tail_local) for bone in rig.data.bones])


def attach_button(mechanism, button, root, seat):
    """Make `button` inherit the motion of `seat` through `mechanism`."""
    pivot = add_object("Pivot", parent=root, location=button.location)
    bpy.context.view_layer.update()
    match mechanism:
        case "vertex":
            set_parent(button, seat, parent_type="VERTEX")
        case "three_vertices":
            set_parent(button, seat, parent_type="VERTEX_3", parent_vertices=(1, 3, 5))
        case "child_of":
            add_constraint(button, "CHILD_OF", target=pivot, inverse_matrix=pivot.matrix_world.inverted())
        case "copy_location" | "partial_influence":
            add_constraint(button, "COPY_LOCATION", target=pivot, influence=1 if mechanism == "copy_location" else 0.5)
        case "limit_location":
            add_constraint(button, "LIMIT_LOCATION", use_max_z=True, max_z=0.47)
        case "external_chain":
            set_parent(pivot, seat, parent_type="VERTEX")
            external = add_object("External")
            add_constraint(external, "COPY_LOCATION", target=pivot)
            add_constraint(button, "COPY_TRANSFORMS", target=external)
        case "driver":
            driver = button.driver_add("location", 2).driver
            driver.type = "SUM"
            variable = driver.variables.new()
            variable.targets[0].id = pivot
            variable.targets[0].data_path = "location.z"
        case "hook":
            set_parent(pivot, seat, parent_type="VERTEX")
            add_modifier(button, "HOOK", object=pivot).vertex_indices_set(range(len(button.data.vertices)))
        case "bone":
            set_parent(button, create_armature(), parent_type="BONE", parent_bone="Column")
        case "shrinkwrap":
            add_modifier(button, "SHRINKWRAP", target=seat, offset=0.001)
        case "surface_deform":
            modifier = add_modifier(select_objects(button), "SURFACE_DEFORM", target=seat)
            bpy.ops.object.surfacedeform_bind(modifier=modifier.name)
        case "mesh_deform":
            cage = create_box_object("Cage", {"Cage": ((0.1, -0.1, 0.46), (0.05, 0.05, 0.03))}, loops=0, parent=root)
            cage.display_type = "WIRE"
            modifier = add_modifier(select_objects(button), "MESH_DEFORM", object=cage, precision=3)
            bpy.ops.object.meshdeform_bind(modifier=modifier.name)
    bpy.context.view_layer.update()
    assert get_evaluated_vertices(button).mean(axis=0) == pytest.approx(BUTTON["Button"][0], abs=0.004)


MECHANISMS = [
    *("vertex", "three_vertices", "child_of", "copy_location", "partial_influence", "limit_location"),
    *("external_chain", "driver", "hook", "bone", "shrinkwrap", "surface_deform", "mesh_deform"),
]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_inherited_motion_is_applied_once_at_every_step(api, mechanism):
    root, _, seat = create_chair_pieces()
    button = create_box_object("Button", BUTTON, BUTTON["Button"][0], loops=0, parent=root)
    attach_button(mechanism, button, root, seat)
    original = snapshot_scene()
    button_before = get_evaluated_vertices(button)
    seat_before = get_evaluated_vertices(seat)
    edit = api.edit([root, button], PROMPT, steps=3)
    assert get_evaluated_vertices(button) - button_before == pytest.approx(np.tile((0, 0, 0.1), (8, 1)), abs=TOLERANCE)
    for step in (1, 0, 2):
        edit.show(step)
        seat_displacement = (get_evaluated_vertices(seat) - seat_before).mean(axis=0)
        assert np.abs(get_evaluated_vertices(button) - button_before - seat_displacement).max() < 0.001
    api.revert(root)
    assert snapshot_scene() == original
    assert np.allclose(get_evaluated_vertices(button), button_before, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"shape_key": True}, {"subdivide": True}])
def test_vertex_children_that_share_a_mesh_follow_a_moved_chair(api, options):
    root, _, seat = create_chair_pieces()
    first = create_box_object("Button", BUTTON, BUTTON["Button"][0], loops=0)
    buttons = [first, add_object("Second", first.data, location=(-0.1, -0.1, 0.463))]
    for button in buttons:
        set_parent(button, seat, parent_type="VERTEX")
    before = get_evaluated_vertices(*buttons)
    edit = api.edit(root, PROMPT, steps=2, **options)
    assert np.abs(get_evaluated_vertices(*buttons) - before - (0, 0, 0.1)).max() < TOLERANCE
    root.location.x = 2
    edit.show(1)
    edit.show(2)
    assert np.abs(get_evaluated_vertices(*buttons) - before - (2, 0, 0.1)).max() < TOLERANCE


def create_armchair(boxes=CHAIR_BOXES):
    arms = {f"Arm {x}": ((x, 0, 0.66), (0.04, 0.4, 0.03)) for x in (-0.2, 0.2)}
    posts = {f"Post {x}": ((x, -0.18, 0.555), (0.035, 0.035, 0.19)) for x in (-0.2, 0.2)}
    return create_box_object("Chair", arms | posts | boxes)


@pytest.mark.parametrize(("mechanism", "message"), [("hook", "vertex indices"), ("surface_deform", "binding")])
def test_topology_change_that_invalidates_a_modifier_is_refused(api, mechanism, message):
    body = create_armchair()
    if mechanism == "hook":
        add_modifier(body, "HOOK", object=add_object("Hook")).vertex_indices_set([40])
    else:
        attach_button(
            mechanism, create_box_object("Button", BUTTON, BUTTON["Button"][0], loops=0, parent=body), body, body
        )
    original = snapshot_scene()
    with pytest.raises(api.LadisError, match=message):
        api.edit(body, "no arms", steps=2)
    assert snapshot_scene() == original


def test_stated_length_that_subdivision_would_reduce_is_refused(api):
    body = create_armchair(LEG_BOXES | BACK_BOXES)
    add_modifier(body, "BEVEL", width=0.002)
    add_modifier(create_box_object("Seat", SEAT_BOXES, loops=0, parent=body), "SUBSURF", levels=2)
    with pytest.raises(api.LadisError, match="would reduce the stated length"):
        api.edit(body, "no arms and seat 10 cm wider", steps=2)


@pytest.mark.parametrize("rotation_mode", ["XYZ", "QUATERNION"])
def test_socket_rotates_with_the_back_and_revert_restores_it(api, rotation_mode):
    body = create_selected_chair()
    socket = add_object("Head", parent=body, location=(0, 0.182, 0.8))
    seat_socket = add_object("Hip", parent=body, location=(0, 0, 0.46))
    socket.rotation_mode = rotation_mode
    socket.rotation_euler.z = 1
    original = snapshot_scene()
    before = get_evaluated_vertices(body)
    bottom, top = (np.linalg.norm(before - (0, 0.182, height), axis=1).argmin() for height in (0.79, 0.9))
    api.edit(body, "recline the back by 10 degrees", steps=2)
    after = get_evaluated_vertices(body)
    direction = (after[top] - after[bottom]) / np.linalg.norm(after[top] - after[bottom])
    assert direction[1] > 0.15
    assert np.array(socket.matrix_world)[:3, 2] == pytest.approx(direction, abs=0.03)
    assert np.array(socket.matrix_world)[:3, 3] == pytest.approx(after[bottom] + 0.01 * direction, abs=0.002)
    assert np.allclose(seat_socket.matrix_world.to_3x3(), np.eye(3))
    api.revert(body)
    assert snapshot_scene() == original


def test_vertex_child_stays_in_position_when_its_parent_is_renumbered(api):
    body = create_armchair()
    button = create_box_object("Button", BUTTON, BUTTON["Button"][0], loops=0)
    set_parent(button, body, parent_type="VERTEX", parent_vertices=(33, 0, 0))
    before = get_evaluated_vertices(button)
    vertex_count = len(body.data.vertices)
    api.edit(body, "no arms", steps=2)
    assert len(body.data.vertices) < vertex_count
    assert np.abs(get_evaluated_vertices(button) - before).max() < 0.001


def test_decoded_mesh_does_not_inherit_motion(api):
    root, frame, _ = create_chair_pieces()
    pivot = add_object("Pivot", parent=root, location=(0, 0, 0.44))
    add_constraint(frame, "CHILD_OF", target=pivot, inverse_matrix=Matrix.Translation((0, 0, -0.44)))
    api.edit(root, PROMPT, steps=2, result="DECODED", resolution=48)
    assert [get_evaluated_vertices(frame)[:, 2].min(), get_evaluated_vertices(frame)[:, 2].max()] == pytest.approx(
        [0, 1], abs=0.03
    )


@pytest.mark.parametrize("mechanism", ["child_of", "copy_location", "driver", "bone"])
def test_copy_depends_on_its_own_objects(api, mechanism):
    root, _, seat = create_chair_pieces()
    button = create_box_object("Button", BUTTON, BUTTON["Button"][0], loops=0, parent=root)
    attach_button(mechanism, button, root, seat)
    before = get_evaluated_vertices(button)
    seat_before = get_evaluated_vertices(seat)
    api.edit([root, button], PROMPT, steps=2, copy=True)
    displacement = (get_evaluated_vertices(get_object("Seat.001")) - seat_before).mean(axis=0)
    assert displacement == pytest.approx((0.55, 0, 0.1), abs=TOLERANCE)
    assert np.abs(get_evaluated_vertices(get_object("Button.001")) - before - displacement).max() < 0.001
    assert np.array_equal(get_evaluated_vertices(button), before)


def create_cutter(obj, operand_type="OBJECT"):
    """Cut a slot through the back of `obj` at a height of 0.83 m, and return the operand."""
    cutter = create_box_object("Cutter", {"Cutter": ((0, 0.2, 0.83), (0.1, 0.3, 0.03))}, (0, 0.2, 0.83), loops=0)
    cutter.display_type = "WIRE"
    collection = bpy.data.collections.new("Cutters")
    collection.objects.link(cutter)
    add_modifier(obj, "BOOLEAN", operand_type=operand_type, object=cutter, collection=collection)
    return cutter


def has_hole(obj, height):
    bpy.context.view_layer.update()
    return not obj.ray_cast((0.02, 1, height), (0, -1, 0))[0]


@pytest.mark.parametrize("variant", ["OBJECT", "COLLECTION", "shared_mesh", "distant_user"])
def test_boolean_hole_moves_with_the_surface(api, variant):
    root, frame, _ = create_chair_pieces()
    cutter = create_cutter(frame, "COLLECTION" if variant == "COLLECTION" else "OBJECT")
    other = add_object("Other", cutter.data if variant == "shared_mesh" else cutter.data.copy(), location=(3, 0, 0))
    if variant == "distant_user":
        add_modifier(other, "BOOLEAN", object=cutter)
    original = snapshot_scene()
    other_before = get_evaluated_vertices(other)
    api.edit(root, PROMPT, steps=2)
    assert (has_hole(frame, 0.83), has_hole(frame, 0.93)) == (False, True)
    assert np.array_equal(get_evaluated_vertices(other), other_before)
    api.revert(root)
    assert snapshot_scene() == original
    api.edit(root, PROMPT, steps=2)
    api.clear(root)
    with pytest.raises(api.LadisError, match="no stored edit"):
        api.revert(cutter)


def test_distant_boolean_operand_stays(api):
    cutter = create_cutter(create_box_object("Original", CHAIR_BOXES))
    obj = create_selected_chair()
    obj.location.x = 3
    add_modifier(obj, "BOOLEAN", object=cutter)
    before = get_evaluated_vertices(cutter)
    api.edit(obj, PROMPT, steps=2)
    assert get_evaluated_vertices(obj)[:, 2].max() == pytest.approx(1, abs=TOLERANCE)
    assert np.array_equal(get_evaluated_vertices(cutter), before)


def test_copy_of_an_unparented_constrained_piece_is_translated_once(api):
    root, _, seat = create_chair_pieces()
    pivot = add_object("Pivot", parent=root, location=(0, 0, 0.44))
    seat.parent = None
    add_constraint(seat, "CHILD_OF", target=pivot, inverse_matrix=Matrix.Translation((0, 0, -0.44)))
    before = get_evaluated_vertices(seat)
    api.edit([root, seat], PROMPT, steps=2, copy=True)
    assert np.abs(get_evaluated_vertices(get_object("Seat.001")) - before - (0.55, 0, 0.1)).max() < TOLERANCE


@pytest.mark.parametrize(("variant", "message"), [("shared", '"Cutter", which also cuts "Wall"'), ("solid", "Boolean")])
def test_boolean_operand_that_cannot_move_refuses_only_edits_that_move_its_hole(api, variant, message):
    root, frame, _ = create_chair_pieces()
    cutter = create_cutter(frame)
    if variant == "shared":
        add_modifier(create_box_object("Wall", {"Wall": ((0, 0.3, 1), (2, 0.05, 2))}), "BOOLEAN", object=cutter)
    else:
        cutter.display_type = "TEXTURED"
    original = snapshot_scene()
    with pytest.raises(api.LadisError, match=message):
        api.edit(root, PROMPT, steps=2)
    assert snapshot_scene() == original
    api.edit(root, "thinner legs", steps=2)
    assert has_hole(frame, 0.83)


def add_instancing_nodes(obj, source=None):
    """Convert the mesh of `obj` to an instance, or instance the object `source` on its vertices."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    node = tree.nodes.new("GeometryNodeInstanceOnPoints" if source else "GeometryNodeGeometryToInstance")
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], node.inputs[0])
    tree.links.new(node.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    if source:
        object_info = tree.nodes.new("GeometryNodeObjectInfo")
        object_info.inputs["Object"].default_value = source
        tree.links.new(object_info.outputs["Geometry"], node.inputs["Instance"])
    add_modifier(obj, "NODES", node_group=tree)


def get_instance_positions():
    instances = bpy.context.evaluated_depsgraph_get().object_instances
    return np.array(
        [
            instance.matrix_world @ vertex.co
            for instance in instances
            if instance.is_instance
            for vertex in instance.object.data.vertices
        ]
    )


def create_leg_instancer():
    """Return the root of a chair without legs, a mesh with one vertex for each leg, and one leg at the origin."""
    root = add_object("Root")
    create_box_object("Top", SEAT_BOXES | BACK_BOXES, parent=root)
    points = add_object("Legs", bpy.data.meshes.new("Legs"), root)
    points.data.from_pydata([center for center, _ in LEG_BOXES.values()], [], [])
    return root, points, create_box_object("Leg", {"Leg": ((0, 0, 0), LEG_BOXES["Leg FL"][1])})


def test_chair_of_instances_is_edited(api):
    obj = create_selected_chair()
    add_instancing_nodes(obj)
    api.edit(obj, PROMPT, steps=2)
    heights = get_instance_positions()[:, 2]
    assert [heights.min(), heights.max()] == pytest.approx([0, 1], abs=TOLERANCE)
    assert (len(obj.modifiers), len(bpy.data.node_groups)) == (1, 1)


def test_instances_on_points_move_but_cannot_lengthen(api):
    root, points, leg = create_leg_instancer()
    add_instancing_nodes(points, leg)
    original = snapshot_scene()
    with pytest.raises(api.LadisError, match='instances of "Legs"'):
        api.edit(root, PROMPT, steps=2)
    assert snapshot_scene() == original
    api.edit(root, "seat 6 cm wider", steps=2)
    assert get_instance_positions()[:, 0].max() == pytest.approx(0.212 + 0.03, abs=0.006)


def test_vertex_instancing_is_refused_by_name(api):
    root, points, leg = create_leg_instancer()
    points.instance_type = "VERTS"
    leg.parent = points
    with pytest.raises(api.LadisError, match='"Legs" generates instances'):
        api.edit(root, PROMPT)


@pytest.mark.parametrize(
    ("related_names", "other_names"),
    [
        (["Chair", "Chair_LOD1", "UCX_Chair_01"], ["Chair_02", "Chair_02_LOD1", "UCX_Chair_02", "UCX_Chair_02_01"]),
        (["Chair_02", "Chair_02_LOD1", "UCX_Chair_02", "UCX_Chair_02_01"], ["Chair", "Chair_LOD1", "UCX_Chair_01"]),
        (["Chair", "UCX_Chair"], ["Chair.001", "Chair_LOD1.001", "Chair.001_LOD2", "UCX_Chair.001"]),
        (["Chair", "UCX_Chair", "UCX_Chair.001"], ["Chair2", "Chair2_LOD1", "UCX_Chair2", "UCX_Chair.002"]),
        (["Chair", "UCX_Chair_01", "UCX_Chair_02"], ["Chair_01", "Chair_01_LOD1", "UCX_Chair_01_01"]),
        (["Chair_LOD0", "Chair_LOD1"], ["Chair_02_LOD0", "Chair_02_LOD1", "SOCKET_Chair_02"]),
        (["Chair"], ["Chair_02_LOD1", "UCX_Chair_02"]),
    ],
)
def test_followers_belong_to_one_chair(addon, related_names, other_names):
    objects = [create_box_object(name, CHAIR_BOXES, loops=0) for name in related_names]
    for name in other_names:
        create_box_object(name, CHAIR_BOXES, loops=0).location.x = 3
    select_objects(objects[0])
    assert {obj.name for obj in addon.scene.related_objects.collect_related_objects(objects[:1])} == set(related_names)


def create_rigged_chair():
    rig = create_armature()
    body = create_box_object("Chair", CHAIR_BOXES, parent=rig)
    bind_to_bone(body, rig, "Back")
    return rig, select_objects(body)


@pytest.mark.parametrize("is_hidden", [False, True])
def test_bones_follow_steps_undo_and_revert(api, tmp_path, is_hidden):
    rig, body = create_rigged_chair()
    rig.hide_viewport = is_hidden
    before = get_joints(rig)
    rest_matrix = np.array(rig.data.bones["Back"].matrix_local)
    edit = api.edit(body, PROMPT, steps=2)
    assert (get_joints(rig) - before)[..., 2].ravel() == pytest.approx([0, 0.1, 0.1, 0.1], abs=TOLERANCE)
    assert bpy.context.view_layer.objects.active == body
    edit.show(1)
    assert get_joints(rig)[1, 1, 2] == pytest.approx(get_evaluated_vertices(body)[:, 2].max(), abs=0.002)
    edit.show(2)
    bpy.ops.ed.undo()
    bpy.ops.ed.undo()
    assert np.array_equal(get_joints(get_object("Rig")), before)
    bpy.ops.ed.redo()
    bpy.ops.ed.redo()
    save_and_reopen(tmp_path)
    api.revert(get_object())
    assert np.array_equal(get_joints(get_object("Rig")), before)
    assert np.allclose(get_object("Rig").data.bones["Back"].matrix_local, rest_matrix, atol=1e-6)


def test_posed_chair_reaches_its_target_when_its_bones_move(api):
    rig, body = create_rigged_chair()
    bone = rig.pose.bones["Back"]
    bone.matrix_basis = Matrix.Rotation(0.8, 4, "X")
    bpy.context.view_layer.update()
    body.data.transform(bone.bone.matrix_local @ bone.matrix.inverted())
    edit = api.edit(rig, "longer legs", steps=2)
    edit.set_strength(1.5)
    assert get_evaluated_vertices(body)[:, 2].min() == pytest.approx(0, abs=0.001)
    assert get_evaluated_vertices(body)[:, 2].max() > 0.93
    assert bone.head.z - 0.44 == pytest.approx(get_evaluated_vertices(body)[:, 2].max() - 0.9, abs=TOLERANCE)


def test_shared_armature_data_is_copied_and_revert_shares_it_again(api):
    rig, body = create_rigged_chair()
    other = add_object("Other rig", rig.data, location=(3, 0, 0))
    before = get_joints(other)
    api.edit(body, PROMPT, steps=2)
    assert np.array_equal(get_joints(other), before)
    assert get_joints(rig)[0, 1, 2] == pytest.approx(0.54, abs=TOLERANCE)
    api.revert(body)
    assert (rig.data, len(bpy.data.armatures)) == (other.data, 1)


def test_bones_of_another_object_stay(api):
    rig, body = create_rigged_chair()
    bind_to_bone(create_box_object("Table", SEAT_BOXES), rig, "Column")
    before = get_joints(rig)
    api.edit(body, PROMPT, steps=2)
    assert (get_joints(rig) - before)[..., 2].ravel() == pytest.approx([0, 0, 0, 0.1], abs=TOLERANCE)


def test_refusal_rolls_back_bones(api):
    rig, body = create_rigged_chair()
    create_cutter(body).display_type = "TEXTURED"
    before = get_joints(rig)
    with pytest.raises(api.LadisError, match="Boolean"):
        api.edit(body, PROMPT, steps=2)
    assert np.array_equal(get_joints(rig), before)
