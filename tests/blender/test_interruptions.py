"""After any interruption of an edit, the scene is consistent, a message gives the cause, and the next edit works."""

import signal
import subprocess
import time

import bpy
import pytest
from scene_helpers import (
    PACKAGE,
    advance_task_until,
    create_multi_object_chair,
    create_selected_chair,
    finish_task,
    get_evaluated_vertices,
    get_object,
    measure_leg_width,
    open_file,
    save_file,
    select_objects,
    snapshot_objects,
    snapshot_scene,
    start_blender_script,
)


def start_edit(addon, **options):
    """Start an edit as the panel does, advance it to step 4 of 6, and return the engine's process."""
    selected_uids = [bpy.context.object.session_uid]
    edit_options = addon.options.AddonOptions("wider seat", steps=6, resolution=48, **options)
    addon.ui.task_runner.start_task(addon.lazy_imports.actions.edit_objects(selected_uids, edit_options))
    advance_task_until(addon, "Step 4 of 6")
    return addon.lazy_imports.process.start_engine().process


def is_process_alive(pid):
    result = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return result.stdout.strip()[:1] not in ("", "Z")


def assert_next_edit_works():
    if "Chair" not in bpy.data.objects:
        create_selected_chair()
    select_objects(get_object())
    original_vertices = get_evaluated_vertices()
    bpy.ops.ladis.edit(prompt="thinner legs", steps=1)
    assert measure_leg_width(get_evaluated_vertices()) < 0.92 * measure_leg_width(original_vertices)


@pytest.mark.parametrize("options", [{}, {"result": "DECODED"}, {"shape_key": True}, {"extend_uvs": True}])
def test_cancel_rolls_back_live_preview(addon, options):
    create_multi_object_chair()
    original = snapshot_scene()
    start_edit(addon, **options)
    assert snapshot_objects() != original.objects
    with pytest.raises(RuntimeError, match="busy"):
        bpy.ops.ladis.revert()
    bpy.ops.ladis.cancel()
    assert snapshot_scene() == original
    assert_next_edit_works()
    bpy.ops.ed.undo()
    assert snapshot_scene() == original


@pytest.mark.parametrize(
    ("signal_name", "message"), [("SIGKILL", "stopped unexpectedly"), ("SIGSTOP", "stopped answering")]
)
def test_engine_crash_or_timeout_rolls_back_edit(addon, preferences, signal_name, message):
    create_selected_chair()
    original = snapshot_scene()
    engine = start_edit(addon)
    preferences.timeout_seconds = 1
    engine.send_signal(getattr(signal, signal_name))
    assert message in finish_task(addon)
    assert snapshot_scene() == original
    assert engine.poll() is not None
    preferences.property_unset("timeout_seconds")
    assert_next_edit_works()


def test_object_deletion_rolls_back_edit(addon):
    create_multi_object_chair()
    original = snapshot_objects()
    start_edit(addon)
    select_objects(get_object("Back"))
    bpy.ops.object.delete()
    assert "deleted" in finish_task(addon)
    del original["Back"]
    assert snapshot_objects() == original
    assert_next_edit_works()


@pytest.mark.parametrize("result", ["KEEP", "DECODED"])
@pytest.mark.parametrize("undo_count", [1, 3])
def test_undo_rolls_back_edit(addon, result, undo_count):
    create_selected_chair()
    original = snapshot_scene()
    start_edit(addon, result=result)
    for _ in range(undo_count):
        bpy.ops.ed.undo()
    assert "Undo" in finish_task(addon)
    assert snapshot_scene() == original
    assert_next_edit_works()


@pytest.mark.parametrize("mode", ["EDIT", "VERTEX_PAINT"])
def test_mode_change_rolls_back_edit(addon, mode):
    original = get_evaluated_vertices(create_selected_chair())
    start_edit(addon)
    bpy.ops.object.mode_set(mode=mode)
    assert "mode changed" in finish_task(addon)
    assert get_object().mode == mode
    bpy.ops.object.mode_set(mode="OBJECT")
    assert (get_evaluated_vertices() == original).all()
    assert_next_edit_works()


def test_external_mesh_change_stops_edit_and_is_preserved(addon):
    create_selected_chair().scale = (1.1, 1.1, 1.1)
    original = snapshot_scene()
    start_edit(addon)
    bpy.ops.object.transform_apply()
    expected = snapshot_objects()
    assert "changed from outside" in finish_task(addon)
    assert snapshot_objects() == expected
    bpy.ops.ladis.revert(force=True)
    assert snapshot_scene() == original


def test_file_load_cancels_edit(addon, tmp_path):
    create_selected_chair().location.x = 1
    saved_scene = snapshot_scene()
    save_file(tmp_path / "other.blend")
    get_object().location.x = 0
    start_edit(addon)
    open_file(tmp_path / "other.blend")
    assert "Another file" in finish_task(addon)
    assert snapshot_scene() == saved_scene
    get_object().location.x = 0
    assert_next_edit_works()


def test_disabling_addon_rolls_back_edit(addon, capfd):
    create_selected_chair()
    original = snapshot_scene()
    engine = start_edit(addon)
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    assert engine.poll() is not None
    assert "disabled" in capfd.readouterr().out
    bpy.ops.preferences.addon_enable(module=PACKAGE)
    assert snapshot_scene() == original
    assert_next_edit_works()


SECOND_BLENDER_SCRIPT = f"""
import sys, time, bpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[-1])
bpy.ops.ladis.edit(prompt="taller back", steps=1)
assert "torch" not in sys.modules
print("engine", sys.modules[{PACKAGE!r}].lazy_imports.process.start_engine().process.pid, flush=True)
time.sleep(600)
"""


def test_second_blender_has_separate_engine_that_exits_with_it(addon, tmp_path):
    original_vertices = get_evaluated_vertices(create_selected_chair())
    save_file(tmp_path / "chair.blend")
    (tmp_path / "second.py").write_text(SECOND_BLENDER_SCRIPT)
    first_engine = start_edit(addon)
    with start_blender_script(
        tmp_path / "second.py", tmp_path / "chair.blend", stdout=subprocess.PIPE
    ) as second_blender:
        second_engine_pid = int(next(line for line in second_blender.stdout if line.startswith("engine")).split()[1])
        second_blender.kill()
    assert second_engine_pid != first_engine.pid
    assert finish_task(addon) == ""
    assert get_evaluated_vertices()[:, 0].max() > original_vertices[:, 0].max() + 0.01
    assert get_evaluated_vertices()[:, 2].max() == pytest.approx(original_vertices[:, 2].max(), abs=0.002)
    for _ in range(600):
        if not is_process_alive(second_engine_pid):
            break
        time.sleep(0.1)
    assert not is_process_alive(second_engine_pid)


@pytest.mark.parametrize("change", ["one vertex", "reflection"])
def test_transient_checksum_of_a_large_mesh_detects_a_change(addon, change):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=129, y_subdivisions=129)
    mesh, compute_checksum = bpy.context.object.data, addon.scene.mesh_snapshot.compute_transient_checksum
    checksum = compute_checksum(mesh)
    assert compute_checksum(mesh) == checksum
    for vertex in mesh.vertices[1:2] if change == "one vertex" else mesh.vertices:
        vertex.co.x *= -1
    assert compute_checksum(mesh) != checksum
