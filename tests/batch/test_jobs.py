"""Reading jobs from a table or a directory."""

from itertools import permutations

import pytest
from sample_files import write_file

from ladis_core import LadisError
from ladis_core.batch import read_jobs

HEADER = "file,prompt,strength,steps,front,subdivide\n"
VALID_TABLE = HEADER + 'old/café.glb,"wider seat, 2"" taller",0.5,20,-Y,yes\n'


def read_table_jobs(directory, data, prompts=(), defaults=None, warn=None):
    path = write_file(directory / "jobs.csv", data.encode() if isinstance(data, str) else data)
    return read_jobs(path, prompts, directory / "out", defaults or {}, None, [].append if warn is None else warn)


@pytest.mark.parametrize(
    "contents",
    [
        VALID_TABLE,
        VALID_TABLE.encode("utf-8-sig"),
        VALID_TABLE.replace("\n", "\r\n").encode("cp1252"),
        VALID_TABLE.replace("\n", "\r"),
        VALID_TABLE.replace('taller",', 'taller"   , '),
        (HEADER.title().replace(",", "\t") + 'old/café.glb\twider seat, 2" taller\t50%\t20\t=-Y\tTRUE').encode(
            "utf-16"
        ),
        "sep=;\n" + HEADER.replace(",", ";") + "old\\café.glb;wider seat, 2\" taller;0,5;20,0;'-y;WAHR\n;;;;;\n",
        "Chairs for Monday\n\n" + VALID_TABLE.replace("\n", ",,\n").replace(",0.5,", ", 0.5 , ") + "# later: stools\n",
    ],
)
def test_encoding_delimiter_and_locale_do_not_change_a_job(tmp_path, contents):
    (job,) = read_table_jobs(tmp_path, contents)
    assert (job.path, job.prompt, job.error_message) == (tmp_path / "old/café.glb", 'wider seat, 2" taller', "")
    assert job.options == {"strength": 0.5, "steps": 20, "front": "-Y", "subdivide": True}
    assert job.output_name == "old-café_wider-seat-2-taller.glb"


def test_mixed_scripts_are_decoded_as_utf8(tmp_path):
    assert read_table_jobs(tmp_path, f"file,prompt\ncafé.glb,{'狗肮酪病' * 4}\n")[0].file == "café.glb"


def test_line_breaks_of_a_prompt_are_kept(tmp_path):
    (job,) = read_table_jobs(tmp_path, 'file,prompt\r\na.glb,"wider  seat \r\n\r\n5 cm taller back"\r\n')
    assert job.prompt == "wider seat\n5 cm taller back"


@pytest.mark.parametrize(("stored_name", "typed_name"), list(permutations(["caf\u00e9.glb", "cafe\u0301.glb"])))
def test_file_is_found_in_either_unicode_normal_form(tmp_path, stored_name, typed_name):
    path = write_file(tmp_path / stored_name, b"")
    assert read_table_jobs(tmp_path, f"file,prompt\n{typed_name},wider\n")[0].path.samefile(path)


def test_file_is_found_in_another_case_and_in_the_home_directory(tmp_path, monkeypatch):
    path = write_file(tmp_path / "home/Oak/Chair.glb", b"")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    jobs = read_table_jobs(tmp_path, "file\nhome\\oak\\CHAIR.GLB\n~/Oak/Chair.glb\n~draft.glb\n", ["wider"])
    assert [job.path for job in jobs] == [path, path, tmp_path / "~draft.glb"]


def test_category_column_ignores_a_studios_own_labels(tmp_path):
    rows = ["a.obj,wider,Table,x", "b.obj,wider,dining,x", "c.obj,wider,dining,x", "d.obj,wider,tabel,x"]
    warnings = []
    jobs = read_table_jobs(tmp_path, "\n".join(["file,prompt,category,subcategory", *rows]), warn=warnings.append)
    # The editor refuses the misspelled name.
    assert [job.options for job in jobs] == [{"category": "table"}, {}, {}, {"category": "tabel"}]
    assert [warning.split('"')[1] for warning in warnings] == ["subcategory", "dining"]


def test_defaults_apply_to_empty_cells(tmp_path):
    table = "file,prompt,steps,objects,Client\na.obj,,,\nb.obj,wider,7,Seat | Leg.001,Ada\n"
    warnings = []
    jobs = read_table_jobs(tmp_path, table, ["taller", "lower"], {"steps": 2}, warnings.append)
    assert [(job.row_number, job.prompt, job.options) for job in jobs] == [
        (2, "taller", {"steps": 2}),
        (2, "lower", {"steps": 2}),
        (3, "wider", {"steps": 7, "objects": ["Seat", "Leg.001"]}),
    ]
    assert warnings == ['The "client" column is not an option, and is ignored.']


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("strength", "n/a", "'n/a', and needs a number"),
        ("steps", "1.000", "whole number"),
        ("up", "#NAME?", "type '-Y"),
        ("subdivide", "maybe", "yes or no"),
        ("strength", "1,more", "more cells than the header"),
        ("out", "../b.glb", "plain file name"),
        ("out", "C:b.glb", "plain file name"),
        ("ladis_format", "2", "format 2"),
    ],
)
def test_invalid_cell_fails_only_its_row(tmp_path, column, cell, cause):
    invalid_job, valid_job = read_table_jobs(tmp_path, f"file,prompt,{column}\na.glb,wider,{cell}\na.glb,taller,\n")
    assert cause in invalid_job.error_message
    assert not valid_job.error_message


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no header"),
        ("a.glb,wider\n", "no header"),
        ("file,prompt\n", "no rows"),
        ("file\na.glb\n", 'no "prompt" column'),
        ("file,prompt,strenght\na.glb,wider,2\n", 'Call it "strength"'),
        ("file,prompt,prompt\na.glb,wider,taller\n", 'two "prompt" columns'),
        ('file,prompt\na.glb,"wider\nb.glb,taller\n', "row 2 has a misplaced quotation mark"),
        (b"PK\x03\x04\0\0", "Save it as CSV"),
    ],
)
def test_invalid_table_is_refused(tmp_path, table, cause):
    with pytest.raises(LadisError, match=cause):
        read_table_jobs(tmp_path, table)


def test_output_names_are_distinct_short_and_inside_the_directory(tmp_path):
    rows = [
        "a.glb,Wider,",
        "A.glb,wider!,",
        "a.glb,../../x: <y>,",
        f"a.glb,{'é' * 400},",
        "a.glb,low,",
        "b.glb,x,a_low",
    ]
    jobs = read_table_jobs(tmp_path, "\n".join(["file,prompt,out", *rows, "c.glb,x,A_LOW.glb"]))
    expected_names = ["a_wider.glb", "A_wider_2.glb", "a_x-y.glb", f"a_{'é' * 40}.glb", "a_low_2.glb", "a_low.glb", ""]
    assert [job.output_name for job in jobs] == expected_names
    assert "earlier row" in jobs[-1].error_message


def test_directory_pairs_each_mesh_with_each_prompt_and_excludes_outputs(tmp_path):
    for name in ("b.OBJ", "b.mtl", "oak/scene.gltf", "._b.obj", "out/b_wider.obj"):
        write_file(tmp_path / name, b"")
    jobs = read_jobs(tmp_path, ["wider", "taller"], tmp_path / "out", {}, "glb", print)
    assert [job.output_name for job in jobs] == [
        "b_wider.glb",
        "b_taller.glb",
        "oak-scene_wider.glb",
        "oak-scene_taller.glb",
    ]
    with pytest.raises(LadisError, match="a directory other than"):
        read_jobs(tmp_path, ["wider"], tmp_path, {}, None, print)
