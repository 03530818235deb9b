"""A row in which an unquoted delimiter shifts text into the next column fails, and similar valid rows do not."""

import csv
import shutil

import pytest

from ladis_core import LadisError
from ladis_core.batch import REPORT_FILE_NAME, BatchRunner, read_jobs
from ladis_core.training.pair_table_formats import read_pair_table


@pytest.fixture
def run_table(editor, example, tmp_path):
    """Return a function that runs a table with one row, and returns that row of the report."""

    def run_rows(header, row):
        shutil.copy(example, tmp_path / "chair.glb")
        (tmp_path / "jobs.csv").write_text(f"{header}\n{row}\n")
        jobs = read_jobs(tmp_path / "jobs.csv", [], tmp_path / "out", {"steps": 2}, None, print)
        with BatchRunner(jobs, tmp_path / "out") as runner:
            runner.run_jobs(lambda: editor, worker_count=1)
        (report_row,) = csv.DictReader((tmp_path / "out" / REPORT_FILE_NAME).read_text("utf-8-sig").splitlines())
        return report_row

    return run_rows


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,prompt,out", "chair.glb,wider seat, taller back"),
        ("file,prompt,out", "chair.glb,wider seat,taller back"),
        ("file,prompt,out", "chair.glb,wider seat,sturdier"),
        ("file,prompt,out", "chair.glb,wider seat,bevelled,"),
        ("file, prompt, out", "chair.glb, wider seat, but only slightly"),
        ("file;prompt;out", "chair.glb;wider seat; taller back"),
        ("file,prompt,notes", "chair.glb,wider seat,no stretchers"),
        ("file,prompt,", "chair.glb,wider seat, taller back"),
        ("file,prompt,true_size", "chair.glb,wider seat, seat height 50 cm"),
        ("file,prompt,strength", "chair.glb,thinner legs, 20%"),
        ("file,prompt,strength,out", "chair.glb,wider seat,1,5"),
        ("file,prompt,objects,out", "chair.glb,wider seat,Cloth, Wood"),
    ],
)
def test_shifted_cell_fails_its_row(run_table, header, row):
    report_row = run_table(header, row)
    assert report_row["status"] == "failed"
    assert "looks like the rest of it" in report_row["notes"]


@pytest.mark.parametrize(
    ("header", "row", "expected_name"),
    [
        ("file,prompt,out", "chair.glb,wider seat,roomy", "roomy.glb"),
        ("file,prompt,out", "chair.glb,wider seat,wide seat", "wide seat.glb"),
        ("file,prompt,out", "chair.glb,wider seat, taller back.glb", "taller back.glb"),
        ("file,prompt,out", 'chair.glb,"wider seat", taller back', "taller back.glb"),
        ("file, prompt, out", "chair.glb, wider seat, version 2", "version 2.glb"),
        ("file,prompt,notes", "chair.glb,wider seat,due on Monday", "chair_wider-seat.glb"),
        ("file,prompt,true_size", "chair.glb,wider seat,seat height 45 cm", "chair_wider-seat.glb"),
        ("file,prompt,strength", "chair.glb,wider seat, 0.5", "chair_wider-seat.glb"),
    ],
)
def test_aligned_row_is_done(run_table, header, row, expected_name):
    report_row = run_table(header, row)
    assert (report_row["status"], report_row["out"]) == ("done", expected_name)


def test_shifted_utterance_is_refused(tmp_path):
    (tmp_path / "pairs.csv").write_text("source,target,utterance,labeller\na.obj,b.obj,taller back, wider seat\n")
    with pytest.raises(LadisError, match=r"Row 2 .* 'wider seat', looks like the rest"):
        read_pair_table(tmp_path / "pairs.csv", "studio")
