"""What the history stores, and which files it reaches."""

import os
import subprocess
import sys

import bpy
import numpy as np
import pytest
from scene_helpers import (
    ENGINE_PYTHON,
    REPOSITORY_ROOT,
    create_selected_chair,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    open_file,
    reset_scene,
    save_and_reopen,
    select_objects,
    snapshot_objects,
)

MARKER = "a tad more slender"
PROMPT = f"please make the legs {MARKER}"
TRUE_SIZE = "the seat is roughly 46 centimetres off the ground"
TYPED_TEXT = (MARKER.encode(), b"slender", b"centimetres off")


def save_uncompressed(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False, copy=True)
    return path.read_bytes()


def find_typed_text(content):
    return [text for text in TYPED_TEXT if text in content]


def append_object(path, name, link=False):
    with bpy.data.libraries.load(str(path), link=link) as (_, target):
        target.objects = [name]
    bpy.context.scene.collection.objects.link(target.objects[0])
    return target.objects[0]


def test_saved_file_contains_interpretation_and_no_typed_text(api, tmp_path):
    create_selected_chair()
    settings = bpy.context.window_manager.ladis
    settings.prompt = PROMPT
    settings.true_size = TRUE_SIZE
    bpy.ops.ladis.edit(prompt=PROMPT, true_size=TRUE_SIZE, steps=2, shape_key=True)
    settings.property_unset("true_size")
    expected = get_evaluated_vertices()
    content = save_uncompressed(tmp_path / "saved.blend")
    assert find_typed_text(content) == []
    assert b"thinner legs" in content
    save_and_reopen(tmp_path)
    bpy.ops.ladis.show_step(step=0)
    assert not np.allclose(get_evaluated_vertices(), expected, atol=1e-3)
    bpy.ops.ladis.show_step(step=2)
    assert np.array_equal(get_evaluated_vertices(), expected)


def test_exports_with_custom_properties_contain_no_history(api, tmp_path):
    create_selected_chair()["own_property"] = "exported_value"
    api.edit(get_object(), PROMPT, steps=1, shape_key=True)
    exporters = {
        "glb": lambda path: bpy.ops.export_scene.gltf(filepath=path, export_extras=True),
        "fbx": lambda path: bpy.ops.export_scene.fbx(filepath=path, use_custom_props=True),
        "usda": lambda path: bpy.ops.wm.usd_export(filepath=path),
    }
    for suffix, export in exporters.items():
        export(str(tmp_path / f"chair.{suffix}"))
        content = (tmp_path / f"chair.{suffix}").read_bytes()
        assert b"exported_value" in content
        assert [text for text in (*TYPED_TEXT, b"thinner", b"ladis_", b"LADIS edit") if text in content] == [], suffix


@pytest.mark.parametrize("link", [False, True])
def test_appended_or_linked_asset_has_no_history(api, tmp_path, link):
    api.edit(create_selected_chair(), PROMPT, steps=1)
    api.edit(get_object(), "taller back", steps=1, result="DECODED", resolution=32)
    get_object().asset_mark()
    save_uncompressed(tmp_path / "library.blend")
    reset_scene()
    obj = append_object(tmp_path / "library.blend", "Chair", link)
    assert (list(bpy.data.meshes), list(bpy.data.texts)) == ([obj.data], [])
    with pytest.raises(api.LadisError, match="no stored edit"):
        api.revert(obj)
    if not link:
        expected = snapshot_objects()
        api.edit(obj, "wider seat", steps=1)
        api.revert(obj)
        assert snapshot_objects() == expected


def test_deleted_object_history_is_not_saved_and_undo_restores_it(api, tmp_path):
    original = get_evaluated_vertices(create_selected_chair())
    api.edit(get_object(), PROMPT, steps=1)
    bpy.ops.object.delete()
    bpy.ops.ed.undo_push()
    assert b"thinner legs" not in save_uncompressed(tmp_path / "deleted.blend")
    bpy.ops.ed.undo()
    save_and_reopen(tmp_path)
    api.revert(get_object())
    assert np.array_equal(get_evaluated_vertices(), original)


def test_undo_restores_history_removed_by_revert(api):
    original = get_evaluated_vertices(create_selected_chair())
    api.edit(get_object(), PROMPT, steps=1)
    edited = get_evaluated_vertices()
    for _ in range(2):
        api.revert(get_object())
        assert np.array_equal(get_evaluated_vertices(), original)
        assert not bpy.data.texts
        bpy.ops.ed.undo()
        assert np.array_equal(get_evaluated_vertices(), edited)


def test_ten_edits_use_less_space_than_two_meshes_and_revert_exactly(api, tmp_path):
    empty_size = len(save_uncompressed(tmp_path / "empty.blend"))
    create_selected_chair(loops=15)
    original_size = len(save_uncompressed(tmp_path / "original.blend"))
    expected_positions = []
    for prompt in ["wider seat", "narrower seat"] * 5:  # More than MAX_CHAIN_LENGTH edits.
        expected_positions.append(get_vertices(get_object().data))
        api.edit(get_object(), prompt, steps=1)
    assert len(bpy.data.texts) == 10
    assert len(save_uncompressed(tmp_path / "edited.blend")) - original_size < 2 * (original_size - empty_size)
    save_and_reopen(tmp_path)
    for expected in reversed(expected_positions):
        api.revert(get_object())
        assert np.array_equal(get_vertices(get_object().data), expected)


# Runs on the released source tree, so it uses the test helpers of that tree.
WRITE_FORMAT_1 = f"""
import os, sys, bpy, numpy as np
from workbench import chair, chair_of_pieces, named, new_file, seen, select
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
from bl_ext.user_default.ladis import api
new_file()
pieces = chair_of_pieces()
solid = chair("Solid")
for polygon in solid.data.polygons:
    polygon.select = polygon.center.z > 0.5
bpy.ops.ladis.correct(part="BACK")
states = {{"pieces": seen(*pieces.children)}}
api.edit(pieces, "seat 10 cm higher", steps=1)
named("Seat").data.vertices[0].co.x += 0.01
select(named("Back"))
bpy.ops.object.transform_apply()
for index, (prompt, options) in enumerate([
    ({PROMPT!r}, dict(shape_key=True)),
    ("add arms", dict()),
    ({PROMPT!r}, dict(true_size={TRUE_SIZE!r})),
]):
    states[f"solid_{{index}}"] = seen(solid)
    api.edit(solid, prompt, steps=2, **options)
states["solid_3"] = seen(solid)
np.savez(sys.argv[2] + ".npz", **states)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[2], compress=False)
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.ladis")
os._exit(0)
"""


@pytest.fixture(scope="module")
def format_1_file(released_tree, tmp_path_factory):
    """A .blend file written by the released add-on and engine, and the positions before and after each edit."""
    directory = tmp_path_factory.mktemp("format_1")
    environment = os.environ | {
        "BLENDER_USER_RESOURCES": str(tmp_path_factory.mktemp("user")),
        "LADIS_PYTHON": ENGINE_PYTHON,
        "PIP_NO_BUILD_ISOLATION": "0",
        "PYTHONPATH": os.pathsep.join([str(released_tree), str(released_tree / "tests/blender")]),
    }
    options = {"env": environment, "cwd": directory, "check": True, "timeout": 900}
    subprocess.run([ENGINE_PYTHON, released_tree / "build_addon.py", "-o", directory], **options)
    path = directory / "format_1.blend"
    subprocess.run([sys.executable, "-c", WRITE_FORMAT_1, next(directory.glob("*.zip")), path], **options)
    assert find_typed_text(path.read_bytes()) == list(TYPED_TEXT)
    return path, dict(np.load(f"{path}.npz"))


@pytest.mark.parametrize("method", ["open", "append"])
def test_format_1_migration_keeps_history_and_removes_typed_text(api, format_1_file, tmp_path, method):
    path, positions = format_1_file
    if method == "open":
        open_file(path)
    else:
        append_object(path, "Solid")
    if method == "open" or bpy.app.version >= (4, 3):  # 4.2 has no handler for Append
        bpy.ops.export_scene.gltf(filepath=str(tmp_path / "chair.glb"), export_extras=True)
        assert find_typed_text((tmp_path / "chair.glb").read_bytes()) == []
    content = save_uncompressed(tmp_path / "migrated.blend")
    assert find_typed_text(content) == []
    assert b"before LADIS" not in content
    open_file(tmp_path / "migrated.blend")
    solid = select_objects(get_object("Solid"))
    assert np.array_equal(get_evaluated_vertices(solid), positions["solid_3"])
    bpy.ops.ladis.show_step(step=0)
    assert np.array_equal(get_evaluated_vertices(solid), positions["solid_2"])
    for index in (2, 1, 0):
        api.revert(solid)
        assert np.array_equal(get_evaluated_vertices(solid), positions[f"solid_{index}"])
    assert solid.data.shape_keys is None
    corrections = [item.value for item in solid.data.attributes["ladis_part_v1"].data]
    assert corrections == [3 * (polygon.center.z > 0.5) for polygon in solid.data.polygons]
    if method == "open":
        with pytest.raises(api.LadisError, match="changed since the last edit"):
            api.revert(get_object())
        api.revert(get_object(), force=True)
        assert np.allclose(get_evaluated_vertices(*get_object().children), positions["pieces"], atol=1e-6)
        assert not bpy.data.texts


CONVERT = """
import os, runpy, sys
script, *paths = sys.argv[1:]
for source, target in zip(paths[::2], paths[1::2]):
    sys.argv[1:] = ["--", source, target]
    runpy.run_path(script, run_name="__main__")
os._exit(0)
"""


def test_conversion_script_removes_history_of_both_formats(api, format_1_file, tmp_path):
    api.edit(create_selected_chair(), PROMPT, steps=1)
    api.edit(get_object(), "taller back", steps=1, result="DECODED", resolution=32)
    save_uncompressed(tmp_path / "format_2.blend")
    pairs = [
        (source, tmp_path / f"{source.stem}_converted{suffix}")
        for source in (format_1_file[0], tmp_path / "format_2.blend")
        for suffix in (".glb", ".fbx", ".blend")
    ]
    script = REPOSITORY_ROOT / "ladis_core/scripts/blender_convert.py"
    command = [sys.executable, "-c", CONVERT, script, *(path for pair in pairs for path in pair)]
    subprocess.run(command, check=True, timeout=300)
    for _, target in pairs:
        content = target.read_bytes()
        assert [text for text in (*TYPED_TEXT, b"thinner", b"ladis_history", b"before LADIS") if text in content] == []
    open_file(pairs[-1][1])
    assert (list(bpy.data.meshes), list(bpy.data.texts)) == ([get_object().data], [])
