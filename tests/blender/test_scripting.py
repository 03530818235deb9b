"""The `api` module, the example scripts, and an edited file in a Blender without the add-on."""

import os
import runpy
import sys

import bpy
import numpy as np
import pytest
from scene_helpers import (
    CHAIR_BOXES,
    REPOSITORY_ROOT,
    add_object,
    create_box_object,
    create_selected_chair,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    measure_leg_width,
    open_file,
    save_file,
    select_objects,
    start_blender_script,
)


@pytest.fixture
def run_example(monkeypatch):
    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", ["blender", "-b", "--", *map(str, arguments)])
        runpy.run_path(str(REPOSITORY_ROOT / "examples/scripts" / name), run_name="__main__")

    return run_script


def add_silhouette_camera():
    """Configure a 64-pixel orthographic front view with a transparent background."""
    scene = bpy.context.scene
    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"), location=(0, -3, 0.55))
    scene.camera.rotation_euler.x = np.pi / 2
    scene.camera.data.type = "ORTHO"
    scene.camera.data.ortho_scale = 1.3
    scene.render.engine = "CYCLES"
    scene.render.film_transparent = True
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.cycles.samples = 4
    scene.cycles.use_denoising = False


def measure_coverage(path):
    return np.array(bpy.data.images.load(str(path)).pixels)[3::4].sum()


def test_api_ignores_selection_and_returns_steps_and_scores(api):
    obj = create_selected_chair()
    selected_object = create_selected_chair("Other")
    before = get_evaluated_vertices(obj)
    edit = api.edit(obj, "thinner legs", steps=4)
    assert edit.objects == [obj]
    assert [step.number for step in edit.steps] == [1, 2, 3, 4]
    assert [step.score for step in edit.steps] == edit.scores
    assert edit.scores[-1] > 0.5
    widths = []
    for step in edit.steps:
        step.show()
        widths.append(measure_leg_width(get_evaluated_vertices(obj)))
    assert widths == sorted(set(widths), reverse=True)
    edit.set_strength(1.5)
    assert measure_leg_width(get_evaluated_vertices(obj)) < widths[-1]
    api.revert([obj])
    assert np.array_equal(get_evaluated_vertices(obj), before)
    assert np.array_equal(get_evaluated_vertices(selected_object), before)
    assert bpy.context.selected_objects == [selected_object]
    with pytest.raises(api.LadisError, match="reverted"):
        edit.show(1)
    with pytest.raises(api.LadisError, match="Pass an object"):
        api.edit("Chair", "thinner legs")


def test_edit_folder_script_edits_each_mesh_once(run_example, tmp_path, capsys):
    before = get_vertices(create_selected_chair().data)
    add_object("Chair twin", get_object().data, location=(1, 0, 0))
    create_box_object("Chair_LOD1", CHAIR_BOXES, loops=1)
    save_file(tmp_path / "a.blend")
    bpy.ops.ladis.edit(prompt="thinner legs")
    edited = get_vertices(get_object().data)
    bpy.ops.ladis.revert()
    get_object().scale.z = 0
    save_file(tmp_path / "b.blend")
    run_example("edit_folder.py", tmp_path, tmp_path / "out", "thinner legs")
    assert "b.blend, Chair: unchanged" in capsys.readouterr().out
    for path, expected in ((tmp_path / "a.blend", before), (tmp_path / "out/a.blend", edited)):
        open_file(path)
        assert np.array_equal(get_vertices(get_object().data), expected)


def test_variant_grid_script_orders_copies_by_strength(run_example, tmp_path):
    create_selected_chair()
    run_example("variant_grid.py", save_file(tmp_path / "in.blend"), "Chair", tmp_path / "grid.blend", "thinner legs")
    open_file(tmp_path / "grid.blend")
    objects = sorted(bpy.data.objects, key=lambda obj: obj.location.x)
    assert [obj.location.x for obj in objects] == [0, 1, 2, 3]
    assert (np.diff([measure_leg_width(get_vertices(obj.data)) for obj in objects]) < 0).all()


def test_render_steps_script_writes_one_frame_per_step(run_example, tmp_path):
    create_selected_chair()
    add_silhouette_camera()
    run_example("render_steps.py", save_file(tmp_path / "in.blend"), "Chair", tmp_path / "frames", "taller back", 2)
    first, middle, last = (measure_coverage(path) for path in sorted((tmp_path / "frames").iterdir()))
    assert first < middle < last


RENDER_WITHOUT_ADDON_SCRIPT = """
import sys, bpy
assert not hasattr(bpy.types.Object, "ladis_history")
bpy.ops.wm.open_mainfile(filepath=sys.argv[-1])
bpy.context.scene.render.filepath = sys.argv[-1] + ".png"
bpy.ops.render.render(write_still=True)
bpy.ops.wm.save_mainfile()
"""


def test_saved_edit_renders_without_addon(tmp_path):
    def render_coverage(name):
        bpy.context.scene.render.filepath = str(tmp_path / name)
        bpy.ops.render.render(write_still=True)
        return measure_coverage(tmp_path / name)

    original = get_evaluated_vertices(create_selected_chair())
    add_silhouette_camera()
    select_objects(get_object())
    before = render_coverage("before.png")
    bpy.ops.ladis.edit(prompt="taller back", steps=1)
    after = render_coverage("after.png")
    (tmp_path / "user").mkdir()
    (tmp_path / "render.py").write_text(RENDER_WITHOUT_ADDON_SCRIPT)
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "user")}
    assert (
        start_blender_script(tmp_path / "render.py", save_file(tmp_path / "edited.blend"), env=environment).wait(300)
        == 0
    )
    assert measure_coverage(tmp_path / "edited.blend.png") == after > 1.05 * before

    open_file(tmp_path / "edited.blend")  # As the other process saved it.
    bpy.ops.ladis.revert()
    assert np.array_equal(get_evaluated_vertices(), original)
