"""Weights, a batch table and resume database, and a part index that the released code wrote still load."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file

from ladis_core import Editor
from ladis_core.assembly.library.index_file import INDEX_FILE_NAME, open_indexes
from ladis_core.assembly.library.part_library import PartLibrary
from ladis_core.batch import REPORT_FILE_NAME, BatchRunner, read_jobs
from ladis_core.batch.resume_database import DATABASE_FILE_NAME, DATABASE_FORMAT_VERSION
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY


@pytest.fixture(scope="module")
def released_files(released_tree, tmp_path_factory):
    """The directory in which write_released_fixtures.py ran."""
    directory = tmp_path_factory.mktemp("released_files")
    command = [sys.executable, Path(__file__).with_name("write_released_fixtures.py")]
    subprocess.run(command, cwd=directory, env=os.environ | {"PYTHONPATH": str(released_tree)}, check=True, timeout=600)
    assert released_tree.samefile((directory / "source_tree.txt").read_text())
    return directory


@pytest.fixture
def batch_directory(released_files, tmp_path):
    return shutil.copytree(released_files, tmp_path / "batch", ignore=shutil.ignore_patterns("weights", "runs"))


def run_table(table_path, create_editor):
    """Return the number of failed rows."""
    output_directory = table_path.parent / "results"
    with BatchRunner(read_jobs(table_path, [], output_directory, {}, None, pytest.fail), output_directory) as runner:
        return runner.run_jobs(create_editor, worker_count=1)


def test_released_weights_load(released_tree, chair):
    released_editor = Editor("cpu", released_tree / "weights")
    assert released_editor.edit(chair, "thinner legs", steps=2).changes[0].startswith("legs 41 to 3")
    assert len(released_editor.assembly_models.library.generated_index.shape_indices) > 0
    shape_model = released_editor.assembly_models.completion_models.shape_model
    expected = load_file(released_tree / "weights/completion.safetensors")
    torch.testing.assert_close(dict(shape_model.state_dict()), expected, check_dtype=False)


def test_fine_tuned_weights_load(released_files, chair):
    tuned_editor = Editor("cpu", released_files / "weights")
    expected = load_file(released_files / "weights/joint.safetensors")
    torch.testing.assert_close(dict(tuned_editor.models.joint_space.state_dict()), expected, check_dtype=False)
    assert tuned_editor.edit(chair, "wider chair", steps=2).mesh.extents[0] > 1.05 * chair.extents[0]


def test_batch_resumes_and_then_protects_its_results(batch_directory, editor):
    expected_report = (batch_directory / "results" / REPORT_FILE_NAME).read_bytes()
    create_editor = Mock(return_value=editor)
    assert run_table(batch_directory / "jobs.csv", create_editor) == 0
    create_editor.assert_not_called()
    assert (batch_directory / "results" / REPORT_FILE_NAME).read_bytes() == expected_report
    with closing(sqlite3.connect(batch_directory / "results" / DATABASE_FILE_NAME)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (DATABASE_FORMAT_VERSION,)
    (batch_directory / "other.csv").write_text("file,prompt,steps,out\nwide.glb,thinner legs,2,roomy.glb\n")
    assert run_table(batch_directory / "other.csv", create_editor) == 1


def test_format_1_results_are_recognized_as_batch_outputs(batch_directory, editor):
    previous_result = (batch_directory / "results/roomy.glb").read_bytes()
    shutil.copy(batch_directory / "wide.glb", batch_directory / "chairs/chair.glb")
    assert run_table(batch_directory / "jobs.csv", lambda: editor) == 0
    assert (batch_directory / "results/roomy.glb").read_bytes() != previous_result


def test_index_loads_with_its_stored_embeddings(released_files, released_tree):
    library = PartLibrary(released_tree / "weights", torch.device("cpu"))
    (index,) = open_indexes(library, released_files / "chairs")
    assert (index.get_shape_name(0), list(index.load_parts(0))) == ("chair.glb", ["base", "seat", "back"])
    assert torch.equal(index.dual_embeddings, load_file(released_files / "chairs" / INDEX_FILE_NAME)["duals"].float())


def test_index_is_reembedded_for_other_weights(released_files, tmp_path):
    other_editor = Editor("cpu", DEFAULT_WEIGHTS_DIRECTORY)
    library = other_editor.assembly_models.library
    for parameter in library.model.parameters():
        parameter.mul_(0.9)
    index_path = released_files / "chairs" / INDEX_FILE_NAME
    stored_bytes = index_path.read_bytes()
    new_index_path = other_editor.index(released_files / "chairs", tmp_path / INDEX_FILE_NAME).path
    actual, expected = open_indexes(library, [index_path, new_index_path])
    stale_error = (load_file(index_path)["duals"] - expected.dual_embeddings).abs().mean()
    assert (actual.dual_embeddings - expected.dual_embeddings).abs().mean() < 0.2 * stale_error
    assert torch.equal(actual.part_mask, expected.part_mask)
    assert index_path.read_bytes() == stored_bytes
