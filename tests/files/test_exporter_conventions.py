"""Files as other programs and operating systems write them."""

import numpy as np
import pytest
import trimesh
from sample_files import create_png, create_removal_graft, write_file

from ladis_core import LadisError
from ladis_core.files import open_mesh

TRIANGLE_OBJ = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 5 5 5\nvt 0 0\nusemtl oak\nf 1/1 2/1 3/1\n"
SQUARE_POSITIONS = ["0 0 0", "1 0 0", "1 1 0", "0 1 0"]
FACE_HEADER = "element face {}\nproperty list uchar int vertex_indices\n"


def write_square_ply(directory, header, face_rows, vertex_values=""):
    """Write a PLY whose `header` follows the vertex positions' properties."""
    text = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    rows = [*(f"{position} {vertex_values}" for position in SQUARE_POSITIONS), *face_rows]
    return write_file(directory / "in.ply", "\n".join([f"{text}{header}end_header", *rows, ""]).encode())


def test_obj_comment_that_ends_in_a_backslash_does_not_hide_the_next_vertex(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.obj", b"# from C:\\models\\2024\\\n" + TRIANGLE_OBJ))
    assert document.mesh.triangles.tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]


@pytest.mark.parametrize(
    ("reference", "stored_name"),
    [
        ("Textures\\Oak.PNG", "textures/oak.png"),
        ("che\u0302ne.png", "ch\u00eane.png"),
        ("C:\\Users\\Ann\\textures\\oak.png", "textures/oak.png"),
    ],
)
@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_texture_that_was_named_on_another_system_is_kept(tmp_path, reference, stored_name, suffix):
    write_file(tmp_path / "in" / stored_name, create_png((9, 8, 7)))
    write_file(tmp_path / "in/chair.mtl", f"newmtl oak\nmap_Kd {reference}\n".encode())
    document = open_mesh(write_file(tmp_path / "in/chair.obj", b"mtllib CHAIR.MTL\n" + TRIANGLE_OBJ))
    assert document.save(document.mesh.vertices, tmp_path / f"out{suffix}") == []
    (material,) = open_mesh(tmp_path / f"out{suffix}").surface.materials
    assert material.baseColorTexture.getpixel((0, 0))[:3] == (9, 8, 7)


def test_conversion_does_not_store_the_output_name(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.obj", TRIANGLE_OBJ))
    document.save(document.mesh.vertices, tmp_path / "chair_thinner-legs.glb")
    assert b"thinner" not in (tmp_path / "chair_thinner-legs.glb").read_bytes()


def test_ply_with_untextured_faces_keeps_the_uvs_of_the_others(tmp_path):
    header = FACE_HEADER.format(2) + "property list uchar float texcoord\n"
    document = open_mesh(write_square_ply(tmp_path, header, ["3 0 2 3 0", "3 0 1 2 6 0 0.5 1 0 1 1"]))
    expected_uvs = [[0, 0.5], [1, 0], [1, 1]]
    assert document.corner_uvs.tolist() == [[[0, 0]] * 3, expected_uvs]
    grafted = document.grafted(create_removal_graft(document.surface, [0]))
    grafted.save(grafted.surface.vertices, tmp_path / "out.ply")
    assert open_mesh(tmp_path / "out.ply").corner_uvs.tolist() == [expected_uvs]


@pytest.mark.parametrize("values", ["255 51 0", "1 0.2 0"])
def test_ply_float_colors_may_range_to_255(tmp_path, values):
    header = "property float red\nproperty float green\nproperty float blue\n" + FACE_HEADER.format(1)
    colors = open_mesh(write_square_ply(tmp_path, header, ["3 0 1 2"], values)).surface.colors
    assert np.allclose(colors, [1, 0.2, 0, 1])


def test_ply_indices_may_have_64_bits(tmp_path):
    path = write_square_ply(tmp_path, FACE_HEADER.format(1).replace(" int ", " int64 "), ["3 0 2 3"])
    assert open_mesh(path).mesh.faces.tolist() == [[0, 2, 3]]


def test_ply_triangle_strips_are_refused_by_name(tmp_path):
    path = write_square_ply(tmp_path, "element tristrips 1\nproperty list int int vertex_indices\n", ["4 0 1 3 2"])
    with pytest.raises(LadisError, match="triangle strips"):
        open_mesh(path)


def test_binary_stl_may_be_padded_with_zeros(tmp_path):
    data = trimesh.creation.box().export(file_type="stl").ljust(1024, b"\0")
    assert open_mesh(write_file(tmp_path / "in.stl", data)).mesh.area == 6
