"""The names that the user docs show, which users' programs depend on. tests/blender/ covers those of the add-on."""

import csv
import inspect
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import trimesh

import ladis_core
from ladis_core import Editor
from ladis_core.batch import BatchRunner, read_jobs
from ladis_core.cli import main
from ladis_core.files import open_mesh, open_points
from ladis_core.geometry.graft import Graft
from ladis_core.preview import render

POSE = {"up": "+Z", "front": "-Y"}
SELECTION = {"objects": None, "any_shape": False, "corrections": None}
DETECTION_FLAGS = "--device --weights --up --front --object --any-shape"
EDIT_FLAGS = f"{DETECTION_FLAGS} --true-size --units --strength --steps --result --resolution --subdivide --extend-uvs"


def get_positional_names(function):
    parameters = inspect.signature(function).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
    return " ".join(name for name in names if name != "self")


def assert_has_attributes(instance, names):
    assert [name for name in names.split() if not hasattr(instance, name)] == []


@pytest.mark.parametrize(
    ("method_name", "positional_names", "keyword_names"),
    [
        ("__init__", "device weights", ""),
        (
            "edit",
            "mesh prompt strength steps result up front",
            "resolution locked subdivide extend_uvs true_size units",
        ),
        ("measure", "mesh up front true_size", "units"),
        ("score", "source target prompt up front", ""),
        ("encode", "mesh up front", ""),
        ("suggest", "mesh part up front", "count library"),
        ("assemble", "mesh up front", "library"),
        ("complete", "mesh up front", "objects any_shape"),
        ("index", "folder out overwrite up front", ""),
        ("parts", "mesh up front", ""),
        ("survey", "mesh up front", ""),
        ("rehearse", "mesh requests steps up front", ""),
        ("cuts", "mesh prompt segments normals strength up front true_size", "units"),
    ],
)
def test_editor_signature(method_name, positional_names, keyword_names):
    method = getattr(Editor, method_name)
    assert get_positional_names(method) == positional_names
    assert set(keyword_names.split()) <= inspect.signature(method).parameters.keys()


def test_package_exports():
    assert sorted(ladis_core.__all__) == ["Editor", "LadisError"]


def test_edit_and_step(editor, chair, tmp_path):
    edit = editor.edit(mesh=chair, prompt="thinner legs", steps=2, result="keep", **POSE, **SELECTION)
    step = edit.steps[-1]
    assert_has_attributes(edit, "mesh report steps axes interpretation")
    assert_has_attributes(step, "score latent mesh vertices graft move")
    assert step.latent.shape == (256,)
    assert len(edit.apply_to(mesh=chair).vertices) == len(chair.vertices)
    assert edit.save(path=tmp_path / "edit.obj", overwrite=False) == []
    assert step.save(path=tmp_path / "step.obj") == []
    assert render(edit.source.surface.deformed(step.vertices), edit.axes, size=16).size == (16, 16)


def test_survey_parts_and_dimensions(editor, chair):
    survey = editor.survey(chair, **POSE, **SELECTION)
    assert (survey.up.tolist(), survey.front.tolist()) == ([[0, 0, 1]], [[0, -1, 0]])
    assert set(survey.face_parts) == {0, 1, 2}
    assert editor.parts(chair, **POSE) == ("base", "seat", "back")
    assert editor.models.category.parts == ("base", "seat", "back", "arms")
    assert {"seat height", "seat width", "leg thickness", "chair height"} <= editor.measure(chair, **POSE).keys()


def test_suggestions(editor, chair):
    suggestions = editor.suggest(chair, part="back", count=1, library=None, **POSE, **SELECTION)
    assert_has_attributes(suggestions, "is_whole axes")
    assert_has_attributes(suggestions[0], "mesh graft score report title parts name")
    assert get_positional_names(suggestions[0].save) == "path overwrite"
    assert get_positional_names(suggestions[0].thumbnail) == "size"


def test_completion(editor, planks):
    completion = editor.complete(planks, **POSE)
    assert_has_attributes(completion, "mesh report changed graft axes")
    assert get_positional_names(completion.save) == "path overwrite"


def test_documents_and_grafts():
    document = open_mesh(trimesh.creation.box())
    assert len(document.mesh.faces) == 12
    assert len(open_points(trimesh.PointCloud(np.eye(3))).surface.vertices) == 3
    assert get_positional_names(document.moved) == "vertices"
    assert get_positional_names(document.grafted) == "graft"
    assert get_positional_names(document.with_uv) == "uv"
    assert get_positional_names(document.save).startswith("vertices path overwrite")
    assert get_positional_names(document.save_new).startswith("mesh source_faces path overwrite")
    assert [field.name for field in fields(Graft)] == ["vertices", "kept", "faces", "donors", "weights", "is_copy"]


@pytest.mark.parametrize(
    ("command", "expected_words"),
    [
        ("edit", f"{EDIT_FLAGS} -o --out --steps-out --preview --overwrite keep decoded"),
        ("batch", f"{EDIT_FLAGS} -o --out --prompt --format --workers --contact-sheet --overwrite"),
        ("suggest", f"{DETECTION_FLAGS} -o --out --part --assemble --count --library --preview --overwrite arms rest"),
        ("index", "--device --weights -o --out --overwrite"),
        ("complete", f"{DETECTION_FLAGS} -o --out --overwrite"),
        ("measure", f"{DETECTION_FLAGS} --true-size --units --json"),
        ("score", DETECTION_FLAGS),
        ("train", "--device --out --work --stage --pairs --layout --meshes --scale studio shapetalk shapeglot"),
        ("evaluate", "--device --out --work --scale --workers --only"),
        ("bench", "--device"),
        ("doctor", "--help"),
    ],
)
def test_command_flags(capsys, command, expected_words):
    with pytest.raises(SystemExit) as exit_info:
        main([command, "--help"])
    assert exit_info.value.code == 0
    help_words = capsys.readouterr().out.translate(str.maketrans("[]{},", "     ")).split()
    assert set(expected_words.split()) <= set(help_words)


def test_batch_columns(tmp_path):
    header = (
        "file,prompt,out,ladis_format,strength,steps,result,resolution,up,front,objects,any_shape,subdivide,"
        "extend_uvs,true_size,units"
    )
    (tmp_path / "jobs.csv").write_text(f"{header}\nmissing.glb,wider\n")
    jobs = read_jobs(tmp_path / "jobs.csv", [], tmp_path / "out", {}, None, pytest.fail)
    with BatchRunner(jobs, tmp_path / "out") as runner:
        runner.run_jobs(pytest.fail)
    (row,) = csv.DictReader((tmp_path / "out/report.csv").read_text("utf-8-sig").splitlines())
    assert ",".join(row) == "row,file,prompt,options,status,out,score,report,notes,ladis_format"
    assert row["status"] == "failed"


@pytest.mark.parametrize("path", ["ladis_core/scripts/blender_convert.py", "build_addon.py"])
def test_script_exists(path):
    assert (Path(__file__).parents[1] / path).is_file()
