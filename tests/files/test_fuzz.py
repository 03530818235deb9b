"""Seeded corruption of each format that LADIS parses. LADIS_FUZZ sets the number of files for each test."""

import json
import os
import re
import sys

import numpy as np
import pytest
import trimesh
from sample_files import (
    GltfBuilder,
    add_box,
    create_png,
    create_removal_graft,
    write_file,
    write_sphere,
    write_textured_obj,
)

from ladis_core import LadisError
from ladis_core.batch import read_jobs
from ladis_core.files import open_mesh

ITERATION_COUNT = int(os.environ.get("LADIS_FUZZ", 100))
INVALID_TOKENS = [
    b"",
    b"-1",
    b"0",
    b"1e39",
    b"1e999",
    b"nan",
    b"9" * 20,
    b"2147483648",
    b"0.5",
    b"/",
    b"\n",
    b"\0",
    b"\xff",
    b'"',
]
INVALID_VALUES = [None, -1, 0, 1, 3, 7, 2**31, 10**30, 0.5, 1e300, "", "x", "\0", "\ud800", [], [0], [[0]], {}, True]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A changed exponent can overflow.


def can_round_trip(path):
    """Return whether `path` can be read and written. Any failure must be a one-line LadisError."""
    try:
        document = open_mesh(path)
        for suffix in (path.suffix, ".obj" if path.suffix == ".gltf" else ".glb"):
            document.save(document.mesh.vertices * 0.5, path.with_name(f"out{suffix}"), overwrite=True)
        grafted = document.grafted(add_box(create_removal_graft(document.surface, [0]), 0))
        grafted.save(grafted.mesh.vertices, path.with_name(f"out{path.suffix}"), overwrite=True)
    except LadisError as error:
        assert "\n" not in str(error)
        return False
    return True


def corrupt_bytes(data, rng):
    """Replace a token, change a byte, delete or repeat a span, or truncate `data`."""
    offset = rng.integers(min(len(data), 1200))
    tokens = list(re.finditer(rb"[-\w.]+", data[:1200]))
    token = tokens[rng.integers(len(tokens))]
    span_length = rng.integers(1, 40)
    return [
        data[: token.start()] + INVALID_TOKENS[rng.integers(len(INVALID_TOKENS))] + data[token.end() :],
        data[:offset] + rng.bytes(1) + data[offset + 1 :],
        data[:offset] + data[offset + span_length :],
        data[: offset + span_length] + data[offset:],
        data[: rng.integers(len(data))],
    ][rng.choice(5, p=[0.5, 0.2, 0.1, 0.1, 0.1])]


def write_ascii_icosahedron(directory, suffix):
    options = {"file_type": "stl_ascii"} if suffix == ".stl" else {"encoding": "ascii", "vertex_normal": True}
    trimesh.creation.icosahedron().export(directory / f"ball{suffix}", **options)
    return directory / f"ball{suffix}"


@pytest.mark.parametrize(
    ("write_sample", "corrupted_suffix"),
    [
        (write_textured_obj, ".obj"),
        (write_textured_obj, ".mtl"),
        (lambda directory: GltfBuilder().write(directory / "ball.glb"), ".glb"),
        (lambda directory: write_sphere(directory, ".ply"), ".ply"),
        (lambda directory: write_sphere(directory, ".stl"), ".stl"),
        (lambda directory: write_ascii_icosahedron(directory, ".ply"), ".ply"),
        (lambda directory: write_ascii_icosahedron(directory, ".stl"), ".stl"),
    ],
)
def test_corrupt_bytes_are_read_or_rejected(tmp_path, monkeypatch, write_sample, corrupted_suffix):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    path = write_sample(tmp_path)
    rng = np.random.default_rng(0)
    valid_data = path.with_suffix(corrupted_suffix).read_bytes()
    accepted_count = 0
    for _ in range(ITERATION_COUNT):
        write_file(path.with_suffix(corrupted_suffix), corrupt_bytes(valid_data, rng))
        accepted_count += can_round_trip(path)
    assert (
        0 < accepted_count < ITERATION_COUNT + (corrupted_suffix == ".mtl")
    )  # A corrupt library need not be rejected.


def iterate_entries(tree):
    for key in range(len(tree)) if isinstance(tree, list) else tree if isinstance(tree, dict) else ():
        yield tree, key
        yield from iterate_entries(tree[key])


def test_corrupt_gltf_tree_is_read_or_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    gltf = GltfBuilder()
    rng = np.random.default_rng(0)
    points = gltf.sphere.vertices
    gltf.attributes |= {
        "TEXCOORD_0": gltf.add_accessor(points[:, :2]),
        "TANGENT": gltf.add_accessor(np.c_[points, points[:, 0] * 0 + 1]),
    }
    gltf.primitive |= {"material": 0, "mode": 4, "targets": [{"POSITION": gltf.add_accessor(points)}]}
    pbr_fields = {"baseColorTexture": {"index": 0}, "baseColorFactor": [1, 1, 1, 1], "roughnessFactor": 0.5}
    material = {"name": "oak", "pbrMetallicRoughness": pbr_fields, "alphaMode": "MASK", "emissiveFactor": [0, 0, 0]}
    gltf.tree |= {"materials": [material], "textures": [{"source": 0}], "images": [{"uri": "oak.png"}]}
    gltf.tree["nodes"] = [{"children": [1, 2], "scale": [1, 2, 1]}, {"mesh": 0, "weights": [0.5]}, {"mesh": 0}]
    write_file(tmp_path / "oak.png", create_png())
    valid_data = (path := gltf.write(tmp_path / "ball.gltf")).read_bytes()
    accepted_count = 0
    for _ in range(2 * ITERATION_COUNT):
        entries = list(iterate_entries(tree := json.loads(valid_data)))
        (container, key) = entries[rng.integers(len(entries))]
        value_index = rng.integers(len(INVALID_VALUES) + 3)
        if value_index < len(INVALID_VALUES):
            container[key] = INVALID_VALUES[value_index]
        else:
            del container[key]
        accepted_count += can_round_trip(write_file(path, json.dumps(tree).encode()))
    assert 0 < accepted_count < 2 * ITERATION_COUNT


@pytest.mark.parametrize(("attribute", "accessor"), [("TANGENT", 1), ("NORMAL", -2)])
def test_invalid_accessor_is_rejected_on_load(tmp_path, attribute, accessor):
    gltf = GltfBuilder()
    gltf.attributes[attribute] = accessor
    with pytest.raises(LadisError, match="damaged"):
        open_mesh(gltf.write(tmp_path / "ball.glb"))


def test_corrupt_job_table_is_read_or_rejected(tmp_path):
    valid_data = (
        b'file,prompt,strength,steps,up,out,subdivide\na.glb,"wider, lower",0.5,20,-Y,b,yes\nc.obj,taller,1,5,Z,,no\n'
    )
    rng = np.random.default_rng(0)
    accepted_count = 0
    for _ in range(ITERATION_COUNT):
        try:
            path = write_file(tmp_path / "jobs.csv", corrupt_bytes(valid_data, rng))
            jobs = read_jobs(path, [], tmp_path / "out", {}, None, sys.stderr.write)
        except LadisError:
            continue
        accepted_count += 1
        assert all(job.error_message or re.fullmatch(r"[^/\\]+", job.output_name) for job in jobs)
    assert 0 < accepted_count < ITERATION_COUNT
