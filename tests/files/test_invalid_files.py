import json
import os
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from sample_files import SUFFIXES, snapshot_directory, write_file, write_sphere

from ladis_core import LadisError
from ladis_core.files import open_mesh, open_points, size_limits

TRIANGLE = b"v 0 0 0\nv 1 0 0\nv 0 1 0\n"
PLY_HEADER = b"ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
PLY_WITH_FACE_HEADER = (
    PLY_HEADER + b"element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n"
)


def get_error_message(source):
    with pytest.raises(LadisError) as error_info:
        open_mesh(source)
    assert "\n" not in str(error_info.value)
    return str(error_info.value)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.obj", TRIANGLE, "no faces"),
        ("a.obj", TRIANGLE + b"f 1 2 4\n", "vertex that does not exist"),
        ("a.obj", TRIANGLE + b"f 0 1 2\n", "vertex that does not exist"),
        ("a.obj", TRIANGLE + b"f 1 2 -4\n", "vertex that does not exist"),
        ("a.obj", TRIANGLE + b"vt 0 0\nf 1/1 2/1 3/2\n", "UV that does not exist"),
        ("a.obj", TRIANGLE + b"f 1 2 3\nf 1 2", "truncated"),
        ("a.obj", TRIANGLE + b"f 1 2 3\nf 1 two 3\n", "line 5"),
        ("a.obj", TRIANGLE + b"v 0 nan 0\nf 1 2 3\n", "vertex 4 has a NaN"),
        ("a.obj", TRIANGLE + b"v 0,5 1,5 0\nf 1 2 3\n", "line 4"),
        ("a.obj", TRIANGLE + b"v 1 1\nf 1 2 3\n", "line 4"),
        ("a.obj", (TRIANGLE + b"f 1 2 3\n").decode().encode("utf-16"), "UTF-16"),
        ("a.obj", b"Kaydara FBX Binary  \0", "signature of a FBX"),
        ("a.glb", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.gltf", b'{"asset": {"version": "1.0"}}', "glTF 1.0"),
        ("a.gltf", b'{"asset": {"version": "2.0"}}', "no faces"),
        ("a.ply", PLY_HEADER + b"end_header\n0 0 0\n1 0 0\n0 1 0\n", "no faces"),
        ("a.ply", PLY_WITH_FACE_HEADER + b"3 0 1 3\n", "does not exist"),
        ("a.ply", PLY_WITH_FACE_HEADER + b"3 0 1 two\n", "other than numbers"),
        ("a.ply", PLY_WITH_FACE_HEADER + b"3 0 1 2\n3 0 1 2\n", "more numbers"),
        ("a.ply", PLY_HEADER.replace(b"vertex 3", b"vertex 3000000000") + b"end_header\n", "the limit is"),
        ("a.stl", bytes(84), "no faces"),
        ("a.stl", b"solid\nfacet normal 0 0 1\nvertex 0 0 0\n", "truncated"),
        ("a.fbx", b"x", "add-on"),
        ("a.DAE", b"x", "add-on"),
        ("a.usdz", b"x", "add-on"),
        ("a.blend", b"x", "add-on"),
        ("a.txt", b"x", "unsupported format"),
    ],
)
def test_error_names_file_and_cause(tmp_path, name, data, cause):
    message = get_error_message(write_file(tmp_path / name, data))
    assert name in message and cause in message


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_missing_empty_and_truncated_files_are_rejected(tmp_path, suffix):
    path = tmp_path / f"chair{suffix}"
    assert "no such file" in get_error_message(path)
    assert "is empty" in get_error_message(write_file(path, b""))
    data = write_sphere(tmp_path, suffix).read_bytes()
    assert path.name in get_error_message(write_file(path, data[: len(data) // 2]))


@pytest.mark.parametrize("actual_suffix", SUFFIXES)
def test_mislabeled_files_are_rejected(tmp_path, actual_suffix):
    data = write_sphere(tmp_path, actual_suffix).read_bytes()
    for declared_suffix in set(SUFFIXES) - {actual_suffix}:
        if (actual_suffix, declared_suffix) != (".gltf", ".glb"):  # JSON with a .glb suffix is read correctly.
            assert f"chair{declared_suffix}" in get_error_message(
                write_file(tmp_path / f"chair{declared_suffix}", data)
            )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("unit", ["bytes", "vertices"])
def test_size_limits_are_enforced(tmp_path, monkeypatch, suffix, unit):
    monkeypatch.setitem(size_limits.SIZE_LIMITS, unit, 10)
    assert f"{unit}, and the limit is 10" in get_error_message(write_sphere(tmp_path, suffix))


RESOURCE_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from ladis_core.cli import main
for path in sys.argv[1:]:
    print(main(["edit", path, "thinner legs", "-o", path + ".out.glb"]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on a process's memory")
def test_invalid_files_are_rejected_within_resource_limits(tmp_path):
    causes = {}
    for suffix, other_suffix in zip(SUFFIXES, [".glb", ".ply", ".ply", ".glb", ".glb"], strict=True):
        data = write_sphere(tmp_path, suffix).read_bytes()
        causes[write_file(tmp_path / f"empty{suffix}", b"")] = "is empty"
        truncated_data = data[: data.rindex(b" ")] if suffix == ".obj" else data[: len(data) // 2]
        causes[write_file(tmp_path / f"truncated{suffix}", truncated_data)] = (
            "damaged" if suffix == ".gltf" else "truncated"
        )
        causes[write_file(tmp_path / f"mislabelled{suffix}", write_sphere(tmp_path, other_suffix).read_bytes())] = (
            "has the signature of"
        )
        os.truncate(path := write_file(tmp_path / f"huge{suffix}", data), 3 * 10**9)  # It is a sparse file.
        causes[path] = "3,000,000,000 bytes, and the limit is"

    # These small files declare more data than the memory limit allows. Only some exceed SIZE_LIMITS.
    tree = json.loads(write_sphere(tmp_path, ".gltf").read_text())
    tree["accessors"].append({"componentType": 5126, "type": "VEC3", "count": 10**9})
    causes[write_file(tmp_path / "oversized.gltf", json.dumps(tree).encode())] = "the limit is"
    causes[
        write_file(tmp_path / "oversized.ply", PLY_WITH_FACE_HEADER.replace(b"face 1", b"face 39000000") + b"3 0 1 2")
    ] = "truncated"
    causes[write_file(tmp_path / "oversized.stl", bytes(80) + (6 * 10**6).to_bytes(4, "little") + bytes(50))] = (
        "truncated"
    )

    original_paths = set(tmp_path.iterdir())
    thread_variables = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, *causes]
    process = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | thread_variables, timeout=300, check=False
    )
    assert (process.returncode, process.stdout.split()) == (0, ["1"] * len(causes)), process.stderr
    for line, (path, cause) in zip(process.stderr.splitlines(), causes.items(), strict=True):
        assert line.startswith("ladis: ") and str(path) in line and cause in line
    assert set(tmp_path.iterdir()) == original_paths


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".glb", None])
def test_point_cloud_is_accepted_only_by_open_points(tmp_path, suffix):
    source = cloud = trimesh.PointCloud(np.random.default_rng(0).random((20, 3)))
    if suffix:
        cloud.export(source := tmp_path / f"scan{suffix}")
    document = open_points(source)
    assert np.allclose(document.surface.vertices, cloud.vertices, atol=1e-6)
    assert document.surface.faces.shape == (0, 3)
    assert "faces" in get_error_message(source) and "no faces" in get_error_message(document)


def test_invalid_meshes_in_memory_are_rejected():
    vertices = np.eye(3)
    assert "no faces" in get_error_message(trimesh.Trimesh(vertices))
    assert "no faces" in get_error_message(trimesh.Scene())
    assert "NaN or infinite" in get_error_message(trimesh.Trimesh(vertices + np.inf, [[0, 1, 2]], process=False))
    assert "does not exist" in get_error_message(trimesh.Trimesh(vertices, [[0, 1, 3]], process=False))
    assert "PointCloud" in get_error_message(trimesh.PointCloud(vertices))


@pytest.mark.parametrize(
    ("name", "scale", "cause"),
    [
        ("nowhere/out.glb", 1, "does not exist"),
        ("out.fbx", 1, "add-on"),
        ("out", 1, "unsupported format"),
        (".", 1, "is a directory"),
        ("out.glb", np.nan, "NaN"),
    ],
)
def test_rejected_save_writes_nothing(tmp_path, name, scale, cause):
    document = open_mesh(trimesh.creation.box())
    with pytest.raises(LadisError, match=cause):
        document.save(document.mesh.vertices * scale, tmp_path / name)
    assert not snapshot_directory(tmp_path)


@pytest.mark.parametrize("prefix", ["http://127.0.0.1:1/", "file://host/", "//host/share/", "\\\\host\\share\\"])
def test_remote_reference_is_not_accessed(tmp_path, monkeypatch, prefix):
    write_file(tmp_path / "a.mtl", b"newmtl oak\nmap_Kd %soak.png\n" % prefix.encode())
    obj_path = write_file(
        tmp_path / "a.obj", b"mtllib a.mtl %sb.mtl\n%susemtl oak\nf 1 2 3\n" % (prefix.encode(), TRIANGLE)
    )
    comment = b"comment TextureFile %soak.png\nelement vertex" % prefix.encode()
    ply_path = write_file(tmp_path / "a.ply", PLY_WITH_FACE_HEADER.replace(b"element vertex", comment) + b"3 0 1 2\n")
    accessed_paths = []
    original_stat = os.stat
    monkeypatch.setattr(
        os, "stat", lambda path, **options: accessed_paths.append(str(path)) or original_stat(path, **options)
    )
    assert [open_mesh(path).file.references for path in (obj_path, ply_path)] == [[tmp_path / "a.mtl"], []]
    assert not [path for path in accessed_paths if not path.startswith(str(tmp_path))]
