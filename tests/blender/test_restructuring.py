"""Topology changes: restructuring prompts, part suggestions and completion."""

import importlib
from collections import Counter
from functools import partial

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from scene_helpers import (
    BACK_BOXES,
    CHAIR_BOXES,
    LEG_BOXES,
    REPOSITORY_ROOT,
    SEAT_BOXES,
    add_modifier,
    add_object,
    advance_task_until,
    bind_to_bone,
    create_box_object,
    create_posed_armature,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    measure_hausdorff_distance,
    open_file,
    reset_scene,
    save_and_reopen,
    save_file,
    select_objects,
    snapshot_mesh_attributes,
    snapshot_objects,
    snapshot_scene,
)

ARM_BOXES = {
    f"{name} {side}": ((x, y, z), size)
    for side, x in (("L", 0.2), ("R", -0.2))
    for name, y, z, size in (("Arm", 0, 0.68, (0.04, 0.4, 0.03)), ("Post", -0.17, 0.5625, (0.034, 0.034, 0.205)))
}


def create_chair(boxes=CHAIR_BOXES, loops=1):
    return select_objects(create_box_object("Chair", boxes, loops=loops))


def create_armchair():
    return create_chair(CHAIR_BOXES | ARM_BOXES)


def create_multi_object_armchair():
    """The arms share one mesh."""
    root = add_object("Chair")
    for name, box in CHAIR_BOXES.items():
        create_box_object(name, {name: box}, origin=box[0], loops=1, parent=root)
    left_arm = create_box_object(
        "Arm L", {name: ARM_BOXES[name] for name in ("Arm L", "Post L")}, (0.2, 0, 0.68), loops=1, parent=root
    )
    add_object("Arm R", left_arm.data, root, (-0.2, 0, 0.68))
    return select_objects(root)


def run_edit(prompt, **options):
    bpy.ops.ladis.edit(prompt=prompt, **{"steps": 2} | options)


def select_arm_vertices(vertices):
    return vertices[(vertices[:, 2] > 0.5) & (vertices[:, 1] < 0.05)]


def index_polygons(obj):
    """Return the polygons of `obj`, keyed by their material and corner data, which renumbering does not affect."""
    mesh = obj.data
    keys = obj.data.shape_keys.key_blocks if obj.data.shape_keys else []
    creases = mesh.attributes.get("crease_edge")

    def describe_corner(index):
        loop = mesh.loops[index]
        vertex = mesh.vertices[loop.vertex_index]
        return (
            *(tuple(np.round(item.co, 5)) for item in (vertex, *(key.data[vertex.index] for key in keys))),
            *(tuple(layer.uv[index].vector) for layer in mesh.uv_layers),
            *(tuple(layer.data[vertex.index].color) for layer in mesh.color_attributes),
            *((item.group, item.weight) for item in vertex.groups),
            creases and creases.data[loop.edge_index].value,
        )

    return {(face.material_index, *map(describe_corner, face.loop_indices)): face for face in mesh.polygons}


def compute_perturbed_normal(face):
    return (face.normal + face.center / 4).normalized()


def set_perturbed_normals(mesh):
    mesh.normals_split_custom_set([compute_perturbed_normal(face) for face in mesh.polygons for _ in face.vertices])


def add_mesh_data(obj):
    mesh = obj.data
    sample_uniform = np.random.default_rng(0).random
    mesh.uv_layers.new(name="Lightmap").uv.foreach_set("vector", sample_uniform(2 * len(mesh.loops)))
    mesh.color_attributes.new("Paint", "FLOAT_COLOR", "POINT").data.foreach_set(
        "color", sample_uniform(4 * len(mesh.vertices))
    )
    mesh.attributes.new("crease_edge", "FLOAT", "EDGE").data.foreach_set("value", sample_uniform(len(mesh.edges)))
    obj.vertex_groups.new(name="All").add(range(len(mesh.vertices)), 0.5, "REPLACE")
    set_perturbed_normals(mesh)
    obj.shape_key_add(name="Basis")
    lift = obj.shape_key_add(name="Lift")
    lift.points.foreach_set("co", (get_vertices(mesh) + np.array((0, 0, 0.01))).ravel())
    lift.value = 0.5


@pytest.mark.parametrize(("create_scene", "prompt"), [(create_armchair, "no arms"), (create_chair, "add arms")])
def test_retained_faces_keep_data_and_new_faces_inherit_it(create_scene, prompt):
    def collect_corner_normals(faces):
        corner_normals = np.array([item.vector for item in get_object().data.corner_normals])
        return {key: corner_normals[face.loop_indices] for key, face in faces.items()}

    add_mesh_data(create_scene())
    original = snapshot_scene()
    before = index_polygons(get_object())
    normals_before = collect_corner_normals(before)
    run_edit(prompt)
    mesh = get_object().data
    after = index_polygons(get_object())
    assert not mesh.validate()
    retained_keys = before.keys() & after.keys()
    normals_after = collect_corner_normals(after)
    assert len(retained_keys) == 24 * len(CHAIR_BOXES)
    assert max(np.abs(normals_after[key] - normals_before[key]).max() for key in retained_keys) < 0.01
    original_attributes = set(snapshot_mesh_attributes(bpy.data.meshes["Chair"]))
    assert set(snapshot_mesh_attributes(mesh)) ^ original_attributes <= {"sharp_edge"}
    assert all(vertex.groups[0].weight == pytest.approx(0.5) for vertex in mesh.vertices)
    basis, lift = (np.array([point.co for point in key.data]) for key in mesh.shape_keys.key_blocks)
    assert np.allclose(lift - basis, (0, 0, 0.01), atol=1e-6)
    assert np.array_equal(basis, get_vertices(mesh))

    new_faces = [face for key, face in after.items() if key not in before]
    if prompt == "no arms":
        assert not new_faces
        assert not len(select_arm_vertices(get_evaluated_vertices()))
        assert len(mesh.vertices) == 26 * len(CHAIR_BOXES)
    else:
        assert np.ptp(select_arm_vertices(get_evaluated_vertices())[:, 0]) > 0.35
        assert Counter(len(face.vertices) for face in new_faces)[4] > 0.6 * len(new_faces)
        cosines = [mesh.corner_normals[i].vector.dot(face.normal) for face in new_faces for i in face.loop_indices]
        assert min(cosines) > 0.5
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


@pytest.mark.parametrize("create_scene", [create_armchair, create_multi_object_armchair])
def test_topology_change_supports_undo_preview_and_revert(create_scene, tmp_path):
    before = get_evaluated_vertices(*[obj for obj in [create_scene(), *get_object().children] if obj.data])
    original = snapshot_scene()
    step_vertices = []
    run_edit("no arms and a wider seat", steps=4)
    edited = snapshot_objects()
    assert not len(select_arm_vertices(get_evaluated_vertices()))
    assert np.ptp(get_evaluated_vertices()[:, 0]) > np.ptp(before[:, 0]) + 0.02
    save_file(tmp_path / "chair.blend")
    for _ in range(4):
        step_vertices.insert(0, get_evaluated_vertices())
        bpy.ops.ed.undo()
    assert len({shape.tobytes() for shape in step_vertices}) == 4
    assert snapshot_scene() == original

    open_file(tmp_path / "chair.blend")
    for step in (2, 1, 3):
        bpy.ops.ladis.show_step(step=step)
        assert np.allclose(get_evaluated_vertices(), step_vertices[step - 1], atol=1e-5)
    bpy.ops.ladis.show_step(step=0)
    assert np.array_equal(np.unique(get_evaluated_vertices(), axis=0), np.unique(before, axis=0))
    bpy.ops.ladis.show_step(step=4)
    assert snapshot_objects() == edited
    bpy.ops.ladis.set_strength(strength=1.6)
    assert np.ptp(get_evaluated_vertices()[:, 0]) > np.ptp(step_vertices[-1][:, 0]) + 0.005
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


def test_topology_change_supports_cancel_try_again_and_copy(addon):
    create_multi_object_armchair()
    original = snapshot_scene()
    options = addon.options.AddonOptions("add a headrest", steps=4)
    addon.ui.task_runner.start_task(addon.lazy_imports.actions.edit_objects([get_object().session_uid], options))
    advance_task_until(addon, "Step 3 of 4")
    assert snapshot_objects() != original.objects
    bpy.ops.ladis.cancel()
    assert snapshot_scene() == original

    run_edit("no arms")
    assert not get_object("Arm L").data.vertices
    armless = snapshot_scene()
    with pytest.raises(RuntimeError, match="shape key cannot"):
        bpy.ops.ladis.try_again(prompt="no arms", shape_key=True)
    assert snapshot_scene() == armless
    bpy.ops.ladis.try_again(prompt="taller back", steps=1)
    assert get_object("Arm L").data == get_object("Arm R").data
    assert len(select_arm_vertices(get_evaluated_vertices()))
    bpy.ops.ladis.revert()

    run_edit("no arms", copy=True)
    assert {name: snapshot_objects()[name] for name in original.objects} == original.objects
    assert not get_object("Arm L.001").data.vertices


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="custom normals are an attribute only since Blender 4.5")
@pytest.mark.parametrize(
    ("create_scene", "prompt", "has_shape_keys"),
    [
        (create_armchair, "no arms", True),
        (create_chair, "add arms", False),
        (lambda: create_mirrored_chair(CHAIR_BOXES), "add a headrest", True),
    ],
)
def test_regional_patch_equals_patch_of_whole_mesh(addon, monkeypatch, create_scene, prompt, has_shape_keys):
    create_scene()
    add_mesh_data(obj := get_object())
    if not has_shape_keys:
        obj.shape_key_clear()
    obj.data.uv_layers["Lightmap"].active_render = True
    obj.data.shade_smooth()
    set_perturbed_normals(obj.data)
    regional_patch = importlib.import_module(f"{addon.__name__}.scene.regional_patch")
    assert addon.tasks.run_to_completion(regional_patch.is_representable(obj.data.session_uid))

    def describe_result():
        run_edit(prompt)
        mesh = obj.data
        assert not mesh.validate()
        faces = index_polygons(obj)
        normals = [mesh.corner_normals[index].vector for key in sorted(faces) for index in faces[key].loop_indices]
        layers = [(layer.name, layer.active, layer.active_render) for layer in mesh.uv_layers]
        description = sorted(faces), len(mesh.vertices), len(mesh.edges), layers, obj.vertex_groups.keys()
        normals = np.array(normals)
        bpy.ops.ladis.revert()
        return description, normals

    expected, expected_normals = describe_result()
    monkeypatch.setattr(regional_patch, "MIN_CORNER_COUNT", 0)
    description, normals = describe_result()
    assert description == expected
    assert np.abs(normals - expected_normals).max() < 0.01


def test_large_removal_shows_its_result_at_every_step(addon, monkeypatch):
    monkeypatch.setattr(importlib.import_module(f"{addon.__name__}.editing.session"), "MAX_ANIMATED_TRIANGLE_COUNT", 0)
    create_armchair()
    original = snapshot_scene()
    run_edit("no arms", steps=3)
    expected = get_evaluated_vertices()
    bpy.ops.ed.undo()
    bpy.ops.ed.undo()
    assert not len(select_arm_vertices(expected))
    np.testing.assert_allclose(get_evaluated_vertices(), expected, atol=1e-6)
    bpy.ops.ed.undo()
    assert snapshot_scene() == original


def create_mirrored_chair(boxes):
    half_boxes = {
        name: ((0.11, y, z), (0.22, *size[1:])) for name, ((_, y, z), size) in (SEAT_BOXES | BACK_BOXES).items()
    }
    left_boxes = {name: box for name, box in boxes.items() if box[0][0] > 0}
    add_modifier(create_chair(half_boxes | left_boxes), "MIRROR")


def create_modified_chair(modifier_type, boxes, **properties):
    add_modifier(create_chair(boxes, loops=5), modifier_type, **properties)


def create_posed_chair(boxes):
    """The rest shape is mirrored and lies on its side, and the pose rotates it upright."""
    rig = create_posed_armature("Rig", Matrix.Rotation(1.2, 4, "Y"))
    obj = create_chair(boxes)
    obj.data.transform(Matrix.Scale(-1, 4, (1, 0, 0)) @ Matrix.Rotation(-1.2, 4, "Y"))
    obj.data.flip_normals()
    obj.scale.x = -1
    bind_to_bone(obj, rig, "Bone")


def compute_signed_volume():
    mesh = get_object().evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    matrix = get_object().matrix_world
    return sum(face.area * face.normal.dot(face.center) for face in mesh.polygons) / 3 * abs(matrix.determinant())


@pytest.mark.parametrize(
    "create_scene",
    [
        create_mirrored_chair,
        partial(create_modified_chair, "BEVEL", width=0.002),
        partial(create_modified_chair, "SUBSURF", levels=1),
        create_posed_chair,
    ],
    ids=["mirror", "bevel", "subdivision", "armature"],
)
def test_parts_are_added_and_removed_under_modifiers(create_scene):
    create_scene(CHAIR_BOXES | ARM_BOXES)
    original = snapshot_scene()
    run_edit("no arms")
    assert not len(select_arm_vertices(get_evaluated_vertices()))
    assert snapshot_objects()["Chair"]["modifiers"] == original.objects["Chair"]["modifiers"]
    armless_volume = compute_signed_volume()

    run_edit("add arms")
    arms = select_arm_vertices(get_evaluated_vertices())
    assert arms[:, 0].max() == pytest.approx(-arms[:, 0].min(), abs=0.003)
    assert 0.15 < np.abs(arms[:, 0]).min() < np.abs(arms[:, 0]).max() < 0.3
    assert 0.0002 < compute_signed_volume() - armless_volume < 0.003  # Positive only if the new faces point outward.
    if create_scene is create_mirrored_chair:
        assert get_vertices(get_object().data)[:, 0].min() > -1e-6
    bpy.ops.ladis.revert()
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


def test_new_part_under_array_modifier_is_rejected():
    root = add_object("Chair")
    create_box_object("Top", SEAT_BOXES | BACK_BOXES, parent=root)
    legs = create_box_object("Legs", {"Leg": LEG_BOXES["Leg FR"]}, parent=root)
    for offset in ((0.38, 0, 0), (0, 0.38, 0)):
        legs.modifiers.new("Array", "ARRAY").relative_offset_displace = np.divide(offset, 0.044)
    select_objects(root)
    expected = snapshot_scene()
    with pytest.raises(RuntimeError, match=r'Array.* modifier of "Legs".*Apply the modifier'):
        run_edit("add stretchers")
    assert snapshot_scene() == expected


def test_new_part_detached_by_subdivision_is_rejected():
    create_chair(loops=0).modifiers.new("Subdivision", "SUBSURF").levels = 2
    expected = snapshot_scene()
    with pytest.raises(RuntimeError, match=r"Subdivision modifier.*hang in the air"):
        run_edit("add arms", any_shape=True, up="+Z", front="-Y")
    assert snapshot_scene() == expected


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        ("no arms and a curved back", {"subdivide": True}),
        ("no arms and longer legs", {"extend_uvs": True}),
        ("no arms", {"result": "DECODED", "resolution": 48}),
    ],
)
def test_topology_change_combines_with_options(prompt, options):
    create_chair(CHAIR_BOXES | ARM_BOXES, loops=0)
    original = snapshot_scene()
    run_edit(prompt, **options)
    edited = snapshot_scene()
    assert not len(select_arm_vertices(get_evaluated_vertices()[get_evaluated_vertices()[:, 2] > 0.6]))
    for step in (1, 2):
        bpy.ops.ladis.show_step(step=step)
    assert snapshot_scene() == edited
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="vector custom normals require Blender 4.5")
def test_new_part_gets_vector_custom_normals():
    mesh = create_chair().data
    mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "POINT").data.foreach_set("vector", [0, 0, 1] * 26 * 6)
    run_edit("add arms", steps=1)
    corner_normals = np.array([item.vector for item in get_object().data.corner_normals])
    assert np.allclose(np.linalg.norm(corner_normals, axis=1), 1, atol=1e-4)
    assert (corner_normals[: len(mesh.loops), 2] == 1).all()
    assert corner_normals[len(mesh.loops) :, 2].min() < -0.9


def test_cut_member_is_capped_and_linked_duplicates_follow(api):
    posts = {name: ((x, 0.19, 0.45), (0.044, 0.044, 0.9)) for name, x in (("Leg RL", 0.19), ("Leg RR", -0.19))}
    rails = {z: ((0, 0.19, z), (0.34, 0.02, 0.1)) for z in (0.66, 0.84)}
    obj = create_chair(SEAT_BOXES | LEG_BOXES | posts | rails, loops=0)
    add_object("Other", obj.data, location=(2, 0, 0))
    create_box_object("Chair_LOD1", CHAIR_BOXES, loops=0)
    original = snapshot_scene()
    api.edit(obj, "no back", steps=2)
    assert get_vertices(get_object("Chair_LOD1").data)[:, 2].max() < 0.48
    assert get_vertices(obj.data)[:, 2].max() < 0.48
    assert set(Counter(key for face in obj.data.polygons for key in face.edge_keys).values()) == {2}
    assert sum(face.normal.z < 0.5 for face in obj.data.polygons) == 5 * 5  # Each cut side remains one polygon.
    assert get_object("Other").data == obj.data
    api.revert(obj)
    assert snapshot_scene() == original


def test_suggestion_replaces_previous_suggestion_and_reverts(addon, tmp_path):
    create_chair()
    original = snapshot_scene()
    bpy.ops.ladis.suggest(part="BACK")
    assert snapshot_scene() == original
    suggestion_set, thumbnails = addon.ui.suggestions_panel.displayed_suggestions
    assert len(thumbnails) == len(suggestion_set.suggestions) > 1
    assert len({item.thumbnail.read_bytes() for item in suggestion_set.suggestions}) == len(thumbnails)
    bpy.ops.ladis.use_suggestion(index=0)
    first = snapshot_objects()
    bpy.ops.ladis.use_suggestion(index=1)
    second = snapshot_objects()
    assert original.objects != first != second
    assert len(bpy.data.texts) == 1
    save_and_reopen(tmp_path)
    bpy.ops.ladis.show_step(step=0)
    assert snapshot_objects()["Chair"]["points"] == original.objects["Chair"]["points"]
    bpy.ops.ladis.show_step(step=1)
    assert snapshot_objects() == second
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


def compute_new_bounds(vertices, source_vertices):
    """Return the (2, 3) bounds of the `vertices` that are far from all `source_vertices`."""
    new_vertices = vertices[np.linalg.norm(vertices[:, None] - source_vertices, axis=2).min(axis=1) > 0.08]
    return np.array([new_vertices.min(axis=0), new_vertices.max(axis=0)])


@pytest.mark.parametrize("operation", ["suggest", "complete"])
def test_detail_level_and_hull_follow_a_suggestion_and_a_completion(api, operation):
    boxes = {name: box for name, box in CHAIR_BOXES.items() if operation == "suggest" or name != "Leg FL"}
    chair = create_chair(boxes)
    create_box_object("Chair_LOD1", boxes, loops=0)
    create_box_object("UCX_Chair", SEAT_BOXES, loops=0)
    original, source_vertices = snapshot_scene(), get_vertices(chair.data)
    if operation == "suggest":
        api.suggest(chair, "arms")[0].apply()
    else:
        api.complete(chair)
    chair_bounds, level_bounds, hull_bounds = (
        compute_new_bounds(get_vertices(get_object(name).data), source_vertices)
        for name in ("Chair", "Chair_LOD1", "UCX_Chair")
    )
    np.testing.assert_allclose(level_bounds[:, :2], chair_bounds[:, :2], atol=0.005)
    end = int(operation == "suggest")  # the top of the arms, or the foot of the leg
    assert level_bounds[end, 2] == pytest.approx(chair_bounds[end, 2], abs=0.005)
    assert hull_bounds[end, 2] == pytest.approx(chair_bounds[end, 2], abs=0.01)
    api.revert(chair)
    assert snapshot_scene() == original


def test_user_library_is_indexed_suggested_and_removed(addon, api, tmp_path):
    (tmp_path / "heirloom.glb").write_bytes((REPOSITORY_ROOT / "examples/chair.glb").read_bytes())
    (tmp_path / "broken.obj").write_text("nothing")
    assert "Chairs indexed: 1. Skipped broken.obj" in api.index_folder(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    (index_path,) = addon.engine.library_indexes.list_index_files()
    reset_scene()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "heirloom.glb"))
    suggestions = api.suggest(bpy.data.objects, "back")
    assert any("heirloom" in item.title for item in suggestions)
    assert "back" in suggestions[0].apply().report[0]
    bpy.ops.ladis.remove_index(name=index_path.name)
    assert not index_path.exists()
    with pytest.raises(api.LadisError, match="not a folder"):
        api.index_folder(tmp_path / "none")


def test_complete_mirrors_missing_leg_and_preserves_complete_chair(api):
    complete_vertices = get_evaluated_vertices(create_chair())
    expected = snapshot_scene()
    assert api.complete(get_object()) is None
    assert snapshot_scene() == expected

    reset_scene()
    mesh = create_chair({name: box for name, box in CHAIR_BOXES.items() if name != "Leg FL"}).data
    set_perturbed_normals(mesh)
    original = snapshot_scene()
    bpy.ops.ladis.complete()
    mesh = get_object().data
    assert measure_hausdorff_distance(complete_vertices, get_evaluated_vertices()) < 0.003
    leg = [face for face in mesh.polygons if face.center.x > 0 > face.center.y and face.center.z < 0.4]
    assert {len(face.vertices) for face in leg} == {4}
    for face in leg:
        expected = compute_perturbed_normal(face)
        assert (mesh.corner_normals[face.loop_start].vector - expected).length < 0.02
    bpy.ops.ed.undo()
    assert snapshot_scene() == original
