"""The conversion script, run by the bpy module as Blender runs it."""

import importlib.util
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sample_files import create_png, create_removal_graft, write_file, write_sphere

from ladis_core import LadisError
from ladis_core.files import open_mesh
from ladis_core.files.formats import BLENDER_SCRIPT

needs_bpy = pytest.mark.skipif(not importlib.util.find_spec("bpy"), reason="needs the bpy module")
SUFFIXES = [".fbx", ".dae", ".usdz", ".abc", ".blend"]
ROUND_TRIP_SCRIPT = f"""
import os, runpy, sys
directory = os.getcwd()  # Blender's USDZ exporter changes the working directory.
for suffix in {SUFFIXES}:
    for names in (["ball.glb", "ball" + suffix], ["ball" + suffix, suffix[1:] + ".glb"]):
        sys.argv[1:] = ["--", *(os.path.join(directory, name) for name in names)]
        runpy.run_path({str(BLENDER_SCRIPT)!r}, run_name="__main__")
runpy.run_path({str(BLENDER_SCRIPT)!r}, run_name="__main__")
"""


def test_missing_blender_error_names_script(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(LadisError) as error:
        open_mesh("chair.fbx")
    assert str(BLENDER_SCRIPT) in str(error.value)
    assert BLENDER_SCRIPT.is_file()


@needs_bpy
def test_formats_round_trip_and_existing_output_is_preserved(tmp_path):
    expected_bounds = open_mesh(write_sphere(tmp_path, ".glb")).mesh.bounds
    result = subprocess.run([sys.executable, "-c", ROUND_TRIP_SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert "blend.glb already exists" in result.stderr
    for suffix in SUFFIXES:
        assert np.allclose(open_mesh(tmp_path / f"{suffix[1:]}.glb").mesh.bounds, expected_bounds, atol=1e-4), suffix
    assert len(list(tmp_path.iterdir())) == 1 + 2 * len(SUFFIXES)


@pytest.mark.parametrize(
    ("version", "wm_operators", "expected_fbx_importer"),
    [("4.2.0", ["collada_import"], "import_scene.fbx"), ("5.3.0", ["fbx_import"], "wm.fbx_import")],
)
def test_operators_depend_on_blender_version(monkeypatch, version, wm_operators, expected_fbx_importer):
    operators = SimpleNamespace(
        wm=SimpleNamespace(**{name: lambda name=name: f"wm.{name}" for name in wm_operators}),
        import_scene=SimpleNamespace(fbx=lambda: "import_scene.fbx"),
    )
    monkeypatch.setitem(sys.modules, "bpy", SimpleNamespace(ops=operators, app=SimpleNamespace(version_string=version)))
    monkeypatch.setitem(sys.modules, "mathutils", SimpleNamespace(Vector=None))
    monkeypatch.setitem(sys.modules, "mathutils.kdtree", SimpleNamespace(KDTree=None))
    script = SimpleNamespace(**runpy.run_path(str(BLENDER_SCRIPT)))
    assert script.find_operator(script.IMPORTERS, Path("a.FBX"))() == expected_fbx_importer
    if "collada_import" in wm_operators:
        assert script.find_operator(script.IMPORTERS, Path("a.dae"))() == "wm.collada_import"
    else:
        with pytest.raises(ValueError, match=r"Blender 5\.3\.0 does not support \.dae files"):
            script.find_operator(script.IMPORTERS, Path("a.dae"))


@pytest.fixture
def blender_on_path(tmp_path_factory, monkeypatch):
    """A `blender` command that runs the script after `--python` with the bpy module."""
    executable = tmp_path_factory.mktemp("bin") / "blender"
    executable.write_text(
        f'''#!/bin/sh\nwhile [ "$1" != --python ]; do shift; done\nshift\nexec "{sys.executable}" "$@"\n'''
    )
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", f"{executable.parent}{os.pathsep}{os.environ['PATH']}")


def run_bpy(code, directory):
    result = subprocess.run(
        [sys.executable, "-c", f"import bpy, os\n{code}"], cwd=directory, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


# Three instances of the default cube, of which the last is rotated and scaled, and a bevel modifier on the first.
CUBES_SCRIPT = """
cube = bpy.data.objects["Cube"]
for x in (4, 8):
    bpy.context.collection.objects.link(copy := cube.copy())
    copy.location.x = x
copy.rotation_euler.x, copy.scale.y = 0.5, 2
cube.modifiers.new("Bevel", "BEVEL").width = 0.02
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("-it's $a cube.blend"))
"""
DESCRIBE_SCRIPT = """
bpy.ops.wm.open_mainfile(filepath=os.path.abspath("out.blend"))
print([(len(obj.data.polygons), obj.data.users, len(obj.modifiers)) for obj in bpy.data.objects if obj.type == "MESH"])
"""


@needs_bpy
@pytest.mark.usefixtures("blender_on_path")
def test_reshaped_blend_keeps_quads_instances_and_modifiers(tmp_path):
    run_bpy(CUBES_SCRIPT, tmp_path)
    document = open_mesh(tmp_path / "-it's $a cube.blend")
    vertices = document.mesh.vertices.copy()
    vertices[vertices[:, 0] > 6] *= [1, 1.5, 1.2]
    assert document.save(vertices, tmp_path / "out.blend") == []
    assert "[(6, 2, 1), (6, 2, 0), (6, 1, 0)]" in run_bpy(DESCRIBE_SCRIPT, tmp_path)
    assert np.allclose(open_mesh(tmp_path / "out.blend").mesh.bounds, document.moved(vertices).bounds, atol=1e-5)

    # The base mesh cannot express a change to one vertex of the bevel.
    vertices = document.mesh.vertices.copy()
    vertices[np.linalg.norm(vertices - [0.98, 1, 0.98], axis=1) < 1e-4, 1] += 1
    (note,) = document.save(vertices, tmp_path / "out.fbx")
    assert "out.fbx was rebuilt from triangles" in note
    assert np.allclose(open_mesh(tmp_path / "out.fbx").mesh.bounds, document.moved(vertices).bounds, atol=1e-4)


# The default cube with a relative texture, skinned to two connected bones, and an empty with a child on its top face.
RIGGED_SCRIPT = """
cube = bpy.data.objects["Cube"]
bpy.data.batch_remove([bpy.data.objects["Light"], bpy.data.objects["Camera"]])
bpy.ops.object.armature_add(location=(0, 0, -1), enter_editmode=True)
rig = bpy.context.object
upper = rig.data.edit_bones.new("Upper")
upper.parent, upper.use_connect, upper.tail = rig.data.edit_bones[0], True, (0, 0, 2)
bpy.ops.object.mode_set(mode="OBJECT")
cube.vertex_groups.new(name="Upper").add(range(8), 1, "REPLACE")
cube.modifiers.new("Armature", "ARMATURE").object = rig
cube.parent, cube.matrix_parent_inverse = rig, rig.matrix_world.inverted()
for name, parent, location in [("Socket", cube, (0, 0, 1)), ("Tip", None, (0.5, 0, 0))]:
    bpy.context.collection.objects.link(empty := bpy.data.objects.new(name, None))
    empty.parent, empty.location, empty.rotation_euler.z = parent or bpy.data.objects["Socket"], location, 1
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("in.blend"))
bpy.data.images.load("//oak.png").use_fake_user = True
bpy.ops.wm.save_mainfile()
"""


@needs_bpy
@pytest.mark.usefixtures("blender_on_path")
def test_reshaped_blend_moves_empties_and_bones_and_keeps_relative_paths(tmp_path):
    texture_path = write_file(tmp_path / "oak.png", create_png())
    run_bpy(RIGGED_SCRIPT, tmp_path)
    document = open_mesh(tmp_path / "in.blend")
    assert texture_path in document.file.references

    def stretch_points(points):
        return points * [1.2, 1.5, 1] + [0, 0.5, 0]

    expected_points = [stretch_points(attachment.points) for attachment in document.attachments]
    (output_directory := tmp_path / "results").mkdir()
    moved_document = document.move_attachments(expected_points)
    assert moved_document.save(stretch_points(document.mesh.vertices), output_directory / "out.blend") == []
    result = open_mesh(output_directory / "out.blend")
    assert sorted(result.file.marker_names) == ["Bone", "Socket", "Tip", "Upper"]
    assert np.allclose([attachment.points for attachment in result.attachments], expected_points, atol=1e-5)
    assert np.allclose(result.mesh.bounds, stretch_points(document.mesh.bounds), atol=1e-5)
    assert b"//../oak.png" in (output_directory / "out.blend").read_bytes()
    assert [path.name for path in output_directory.iterdir()] == ["out.blend"]


@needs_bpy
@pytest.mark.usefixtures("blender_on_path")
def test_topology_change_is_written_to_usd(tmp_path):
    document = open_mesh(write_sphere(tmp_path, ".glb"))
    grafted = document.grafted(create_removal_graft(document.surface, np.arange(30)))
    grafted.save(grafted.surface.vertices, tmp_path / "out.usdc")
    assert len(open_mesh(tmp_path / "out.usdc").mesh.faces) == len(document.mesh.faces) - 30


@needs_bpy
@pytest.mark.usefixtures("blender_on_path")
def test_damaged_blend_is_refused_with_the_cause(tmp_path):
    (tmp_path / "a.blend").write_text("not a model")
    with pytest.raises(LadisError, match=r"Cannot read .*a\.blend: .*not supported"):
        open_mesh(tmp_path / "a.blend")
