"""The command line, with a spec of the editor. test_install.py runs it with the real one."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY, create_autospec, patch

import pytest
import trimesh
from fake_editor import assert_valid_keywords

from ladis_core import Editor, LadisError
from ladis_core.cli import main
from ladis_core.cli.arguments import parse_arguments
from ladis_core.editing.results.edit_result import Edit

EDIT_COMMAND = ["edit", "a.glb", "thinner legs", "-o", "b.glb"]
# For each keyword of Editor.edit that has a flag: the arguments, and the value that they give.
EDIT_FLAGS = {
    "strength": (["--strength", "0.5"], 0.5),
    "steps": (["--steps", "7"], 7),
    "result": (["--result", "decoded"], "decoded"),
    "resolution": (["--resolution", "64"], 64),
    "subdivide": (["--subdivide"], True),
    "extend_uvs": (["--extend-uvs"], True),
    "repeat_members": (["--repeat-members"], True),
    "up": (["--up", "z"], "+Z"),
    "front": (["--front", "-Y"], "-Y"),
    "objects": (["--object", "Seat", "--object", "Left leg"], ["Seat", "Left leg"]),
    "any_shape": (["--any-shape"], True),
    "category": (["--category", "Table"], "table"),
    "true_size": (["--true-size", "seat height 45 cm"], "seat height 45 cm"),
    "units": (["--units", "MM"], "mm"),
}


@pytest.fixture
def editor_class(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box().export("a.glb")
    edit = create_autospec(Edit, instance=True)
    edit.steps = [SimpleNamespace(score=0.875)]
    edit.report = ["legs 42 to 33 mm thick"]
    edit.save.return_value = ["The STL file does not keep the UVs."]
    with patch("ladis_core.editor.Editor", autospec=True) as editor_class:
        editor_class.return_value.edit.return_value = edit
        yield editor_class


@pytest.mark.parametrize(
    ("command", "heavy_modules"),
    [
        ("--help", {"torch", "numpy"}),
        ("--version", {"torch", "numpy"}),
        ("edit --help", {"torch", "numpy"}),
        ("edit a.glb thinner -o missing/b.glb", {"torch"}),
    ],
)
def test_help_and_early_errors_do_not_import_heavy_modules(command, heavy_modules):
    code = (
        "import sys\nfrom ladis_core.cli import main\ntry: main()\n"
        f"finally: print(sorted({heavy_modules} & sys.modules.keys()))"
    )
    process = subprocess.run([sys.executable, "-c", code, *command.split()], capture_output=True, text=True, check=True)
    assert "ladis" in process.stdout + process.stderr
    assert process.stdout.endswith("[]\n")


def test_every_edit_flag_is_tested():
    other_names = {"run", "version", "file", "prompt", "out", "steps_out", "preview", "overwrite", "device", "weights"}
    assert vars(parse_arguments(EDIT_COMMAND)).keys() - other_names == EDIT_FLAGS.keys()
    assert_valid_keywords(Editor.edit, EDIT_FLAGS)


@pytest.mark.parametrize("name", EDIT_FLAGS)
def test_edit_forwards_flag(editor_class, name):
    flags, expected = EDIT_FLAGS[name]
    assert main([*EDIT_COMMAND, *flags]) == 0
    editor_class.return_value.edit.assert_called_once_with(ANY, "thinner legs", **{name: expected})


def test_edit_saves_and_prints_the_result(editor_class, capsys):
    assert (
        main(["edit", "a.glb", "thinner legs", "-o", "b.stl", "--device", "cpu", "--weights", "w", "--overwrite"]) == 0
    )
    editor_class.assert_called_once_with("cpu", Path("w"))
    edit_method = editor_class.return_value.edit
    edit_method.assert_called_once_with(ANY, "thinner legs")
    assert len(edit_method.call_args.args[0].surface.faces) == 12
    edit_method.return_value.save.assert_called_once_with(Path("b.stl"), overwrite=True)
    assert capsys.readouterr() == (
        "legs 42 to 33 mm thick\nWrote b.stl (score 0.875)\n",
        "ladis: The STL file does not keep the UVs.\n",
    )


def test_path_that_standard_output_cannot_encode_is_escaped(editor_class, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer := io.BytesIO(), "cp1252", write_through=True))
    assert main([*EDIT_COMMAND[:-1], "椅.glb"]) == 0
    assert rb"Wrote \u6905.glb" in buffer.getvalue()


def test_report_names_options_by_flag(editor_class, capsys):
    editor_class.return_value.edit.return_value.report = ["Give `true_size`."]
    assert main(EDIT_COMMAND) == 0
    assert capsys.readouterr().out.startswith("Give --true-size.\n")


@pytest.mark.parametrize(
    ("output_arguments", "cause"),
    [
        ("a.glb", "already exists"),
        ("a.glb", "--overwrite"),
        ("b.fbx", "blender_convert.py"),
        ("missing/b.glb", "does not exist"),
        ("b.glb --steps-out a.glb", "already exists"),
        ("b.glb --steps-out a.glb --overwrite", "a file of its own"),
        ("b.glb --steps-out b.glb", "a file of its own"),
        ("b.glb --steps-out c.obj", "must end in .glb"),
        ("b.glb --preview a.png", "already exists"),
        ("b.glb --preview b.jpg", "must end in .png"),
        ("b.glb", "Cannot read a.glb"),
    ],
)
def test_invalid_path_is_refused_before_the_editor_loads(editor_class, capsys, output_arguments, cause):
    expected_files = {Path(name): b"user data" for name in ("a.glb", "a.png")}
    for path, contents in expected_files.items():
        path.write_bytes(contents)
    assert main(["edit", "a.glb", "thinner legs", "-o", *output_arguments.split()]) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected_files
    assert cause in capsys.readouterr().err
    editor_class.assert_not_called()


def test_measure_prints_each_dimension_with_its_unit(editor_class, capsys):
    dimensions = {"chair height": 0.9044, "back recline": 8.21, "leg taper": 0.25, "leg curve": -1e-6}
    editor_class.return_value.measure.return_value = dimensions
    assert main(["measure", "a.glb", "--true-size", "seat height 45 cm"]) == 0
    editor_class.return_value.measure.assert_called_once_with(ANY, true_size="seat height 45 cm")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines == ["chair height 0.904 m", "back recline 8.2 degrees", "leg taper 25%", "leg curve 0.000 m"]
    assert main(["measure", "a.glb", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == dimensions


def test_measure_calls_a_generic_object_an_object(editor_class, capsys):
    editor_class.return_value.measure.return_value = {"generic height": 2.04}
    assert main(["measure", "a.glb", "--category", "generic", "--units", "m"]) == 0
    editor_class.return_value.measure.assert_called_once_with(ANY, category="generic", units="m")
    assert capsys.readouterr().out == "object height  2.040 m\n"


def test_score_prints_one_number(editor_class, capsys):
    score_method = editor_class.return_value.score
    score_method.return_value = -0.25
    assert main(["score", "a.glb", "b.glb", "thinner legs", "--up", "-x"]) == 0
    score_method.assert_called_once_with(Path("a.glb"), Path("b.glb"), "thinner legs", up="-X")
    assert float(capsys.readouterr().out) == -0.25


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_line"),
    [
        (LadisError("Two\nlines."), 1, "ladis: Two lines.\n"),
        (LadisError("Enable `any_shape`."), 1, "ladis: Enable --any-shape.\n"),
        (KeyboardInterrupt, 130, "ladis: interrupted.\n"),
    ],
)
def test_error_or_interrupt_prints_one_line(editor_class, capsys, error, expected_status, expected_line):
    editor_class.return_value.edit.side_effect = error
    assert main(EDIT_COMMAND) == expected_status
    assert capsys.readouterr() == ("", expected_line)


@pytest.mark.parametrize(
    "command",
    ["", "edit a.glb thinner", "score a b c --up W", "train --scale 0", "sit", "measure a --units m --true-size 1m"],
)
def test_usage_error_prints_one_line(capsys, command):
    with pytest.raises(SystemExit) as exit_info:
        main(command.split())
    assert exit_info.value.code == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize(
    ("command", "function_name", "expected_arguments", "expected_output"),
    [
        ("train", "training.stages.run_training_stages", (Path("weights"), Path("runs"), None, "auto", 1.0, None), ""),
        (
            "train --out o --work w --stage a --stage b --scale 0.1 --device cpu --category Table",
            "training.stages.run_training_stages",
            (Path("o"), Path("w"), ["a", "b"], "cpu", 0.1, "table"),
            "",
        ),
        ("bench --device cpu", "evaluation.speed.benchmark.run_benchmark", ("cpu",), "summary\n"),
        ("doctor", "server.diagnostics.build_diagnostic_report", (), "summary\n"),
    ],
)
def test_command_calls_its_function(capsys, command, function_name, expected_arguments, expected_output):
    with patch(f"ladis_core.{function_name}", autospec=True, return_value="summary") as function:
        assert main(command.split()) == 0
    function.assert_called_once_with(*expected_arguments)
    assert capsys.readouterr().out == expected_output
