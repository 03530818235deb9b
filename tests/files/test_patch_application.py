"""Grafts of meshes in memory and of OBJ, PLY and STL files."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from sample_files import (
    OBJ_TEXT,
    SHEAR,
    SUFFIXES,
    add_box,
    add_mirror_copy,
    create_removal_graft,
    normalize_vectors,
    save_document,
    write_file,
    write_sphere,
    write_textured_obj,
)

from ladis_core import LadisError
from ladis_core.editing.subdivision import create_edge_split_graft
from ladis_core.files import open_mesh


def subdivide_document(document):
    surface = document.surface
    return document.grafted(
        create_edge_split_graft(surface.vertices, surface.faces, np.ones(surface.faces.shape, bool))[0]
    )


def compute_face_descriptors(surface):
    """Compute each triangle's centroid, area vector and mean UV, color and normal, sorted by centroid."""
    triangles = surface.vertices[surface.faces]
    columns = [triangles.mean(axis=1), trimesh.triangles.cross(triangles)]
    fields = (surface.uv, surface.faces), (surface.colors, surface.faces), (surface.normals, surface.normal_indices)
    for values, corner_indices in fields:
        columns += [] if values is None else [values[corner_indices].mean(axis=1)]
    return np.hstack(columns)[np.argsort(columns[0] @ [1, np.e, np.pi])]


def create_textured_sphere():
    """Create a sphere with smooth normals and a UV seam along its equator."""
    mesh = trimesh.creation.icosphere(1).apply_translation([1, 5, 9])
    upper_mask = (mesh.triangles_center[:, 2] > 9.01)[:, None]
    vertex_keys, faces = np.unique(mesh.faces + 42 * upper_mask, return_inverse=True)
    vertices = mesh.vertices[vertex_keys % 42]
    visual = trimesh.visual.TextureVisuals(vertices[:, :2] / 9 + (vertex_keys // 42)[:, None])
    return trimesh.Trimesh(vertices, faces.reshape(-1, 3), None, vertices - [1, 5, 9], visual=visual, process=False)


def test_graft_preserves_order_and_removes_only_orphaned_vertices():
    mesh = trimesh.Trimesh(np.arange(21.0).reshape(7, 3) ** 2, [[0, 2, 3], [3, 2, 4], [4, 5, 6]], process=False)
    mesh.vertex_attributes["wear"] = np.arange(7.0)
    mesh.face_attributes["part"] = np.array([7, 8, 9])
    mesh.metadata["name"] = "Strip"
    document = open_mesh(mesh)
    graft = create_removal_graft(document.surface, [0])
    weights = np.array([[[1, 0, 0], [0, 1, 0], [0.5, 0, 0.5]]])
    graft = graft.add_submesh(np.ones((2, 3)), np.array([[4, 5, 8]]) - 7, [2], weights)
    result = document.grafted(graft).mesh
    assert np.array_equal(result.vertices, graft.vertices[[1, 2, 3, 4, 5, 6, 8]])
    assert np.array_equal(result.triangles, graft.vertices[graft.get_result_faces(mesh.faces)])
    assert result.vertex_attributes["wear"].tolist() == [1, 2, 3, 4, 5, 6, 5]
    assert (result.face_attributes["part"].tolist(), result.metadata["name"]) == ([8, 9, 9], "Strip")


def test_new_faces_take_donor_attributes(tmp_path):
    source = (document := open_mesh(write_textured_obj(tmp_path))).surface
    graft = add_box(create_removal_graft(source, [0]), 2)
    result = document.grafted(graft).surface
    assert np.allclose(result.uv[result.faces[3:]], graft.weights @ source.uv[source.faces[2]])
    assert {result.object_names[object_index] for object_index in result.face_object_indices[3:]} == {"Leg"}
    assert {result.materials[material_index].name for material_index in result.face_material_indices[3:]} == {
        "red paint"
    }


def test_copied_normals_are_mirrored_and_generated_normals_are_smoothed():
    source = (document := open_mesh(create_textured_sphere())).surface
    cylinder = trimesh.creation.cylinder(0.5, 4, sections=12)
    graft = add_mirror_copy(create_removal_graft(source, []), source, range(80))
    graft = graft.add_submesh(cylinder.vertices, cylinder.faces, np.zeros(48, int), np.full((48, 3, 3), 1 / 3))
    mesh = document.grafted(graft).mesh
    normals = mesh.vertex_normals[mesh.faces]
    assert np.array_equal(normals[:80], source.normals[source.faces])
    assert np.allclose(normals[80:160], normals[:80, ::-1] * [-1, 1, 1])
    cap_mask = (np.abs(cylinder.face_normals[:, 2]) > 0.5)[:, None, None]
    assert np.allclose(normals[160:], normalize_vectors(np.where(cap_mask, [0, 0, 1], [1, 1, 0]) * cylinder.triangles))
    assert len(mesh.vertices) == 2 * len(source.vertices) + 2 * 12 + 2 * 13


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(4))
def test_composed_grafts_round_trip(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    mesh = create_textured_sphere()
    open_mesh(mesh).save(mesh.vertices, tmp_path / f"in{suffix}")
    document = open_mesh(tmp_path / f"in{suffix}")
    for _ in range(3):
        surface = document.surface
        faces = rng.permutation(len(document.surface.faces))
        graft = add_mirror_copy(create_removal_graft(surface, faces[:30]), surface, faces[20:40])
        graft = replace(graft, vertices=graft.vertices @ SHEAR.T + rng.random(3))
        document = document.grafted(graft)
        assert np.array_equal(document.mesh.triangles, graft.vertices[graft.get_result_faces(surface.faces)])
        if surface.uv is not None:
            document = document.with_uv(document.surface.uv + document.surface.vertices[:, 1:] / 7)
    expected = document.surface.deformed(document.surface.vertices * [1, 2, 1])
    path = tmp_path / f"out{suffix}"
    assert document.save(expected.vertices, path) == []
    saved = open_mesh(path).surface
    assert np.allclose(compute_face_descriptors(saved), compute_face_descriptors(expected), atol=1e-4)
    assert len(np.unique(saved.faces)) == len(saved.vertices)
    assert trimesh.load_mesh(path, process=False).area == pytest.approx(
        trimesh.triangles.area(expected.vertices[expected.faces]).sum()
    )


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_subdivision_keeps_smooth_mesh_welded(tmp_path, suffix):
    mesh = trimesh.load_mesh(write_sphere(tmp_path, suffix), process=False)
    mesh.export(tmp_path / f"in{suffix}", **{"vertex_normal" if suffix == ".ply" else "include_normals": True})
    subdivided = subdivide_document(subdivide_document(open_mesh(tmp_path / f"in{suffix}")))
    assert subdivided.surface.normals is not None and subdivided.mesh.is_watertight
    assert len(open_mesh(save_document(subdivided, tmp_path / f"out{suffix}")).surface.vertices) == 642


def test_subdivision_keeps_obj_uv_seam_welded(tmp_path):
    square = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nf 1/1 2/2 3/3\nf 1/3 3/1 4/2\n"
    subdivided = subdivide_document(open_mesh(write_file(tmp_path / "in.obj", square)))
    assert len(subdivided.surface.vertices) == 12
    assert save_document(subdivided, tmp_path / "out.obj").read_text().count("v ") == 9


def test_obj_graft_preserves_statements_and_creates_quads(tmp_path):
    document = open_mesh(
        write_textured_obj(tmp_path, OBJ_TEXT.replace(b"\n", b"\r\n").replace(b"4/4/1", b"4/4/1  # top"))
    )
    result = document.grafted(add_box(create_removal_graft(document.surface, [3]), 0))
    lines = save_document(result, tmp_path / "out.obj").read_bytes().decode().split("\r\n")
    assert [line for line in lines if not line.startswith(("v", "f"))] == [
        *("# a seat and a leg", "mtllib chair.mtl", "o Seat", "usemtl wood", "s off"),
        *("o Leg", "usemtl red paint", "l 13 14", ""),
    ]
    assert {"v 2 0 0  # rear corner", "f 1/1/1 2/2/1 3/3/1 4/4/1  # top"} < set(lines)
    seat_lines = [line.partition("#")[0] for line in lines[: lines.index("o Leg")]]
    assert [len(line.split()) - 1 for line in seat_lines if line.startswith("f")] == [4] * 7
    assert np.allclose(
        compute_face_descriptors(open_mesh(tmp_path / "out.obj").surface),
        compute_face_descriptors(result.surface),
        atol=1e-6,
    )


STOOL_OBJ = b"""o Top
v 0 0 0 1 0 0
v 1 0 0 1 0 0
v 1 1 0 0 0 1
v 0 1 0 0 0 1
v -1 0.5 0 0 1 0
v 7 7 7 1 1 1
s 1
f 1 2 3 4 5
o Arm
v 5 0 0
v 6 0 0
v 6 1 0
f -3 -2 -1
o Foot
v 0 0 -5
v 1 0 -5
v 1 1 -5
f -3 -2 -1"""


def test_obj_graft_removes_object_and_part_of_polygon(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.obj", STOOL_OBJ))
    lines = (
        save_document(document.grafted(create_removal_graft(document.surface, [2, 3])), tmp_path / "out.obj")
        .read_bytes()
        .splitlines()
    )
    source_lines = STOOL_OBJ.splitlines()
    assert lines[:7] + lines[8:] == [*source_lines[:5], *source_lines[6:8], *source_lines[14:18], b"f 6 7 8"]
    assert lines[7] in (b"f 1 2 3 4", b"f 3 4 1 2")


def test_generated_obj_faces_are_colored_and_flat_shaded(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.obj", STOOL_OBJ))
    result = document.grafted(add_box(create_removal_graft(document.surface, []), 0))
    text = save_document(result, tmp_path / "out.obj").read_text()
    assert [line[0] if line[0] == "f" else line for line in text.splitlines() if line[0] in "sf"] == [
        *("s 1", "f", "s off", *"ffffff", "s 1", "f", "f")
    ]
    assert np.allclose(
        compute_face_descriptors(open_mesh(tmp_path / "out.obj").surface),
        compute_face_descriptors(result.surface),
        atol=1e-5,
    )


def test_obj_face_references_only_preceding_vertices(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.obj", STOOL_OBJ))
    graft = create_removal_graft(document.surface, []).add_submesh(
        np.zeros((0, 3)), np.array([[0, 1, 11]]) - 12, [0], np.eye(3)[None]
    )
    vertex_count = 0
    for keyword, *tokens in map(
        str.split, save_document(document.grafted(graft), tmp_path / "out.obj").read_text().splitlines()
    ):
        vertex_count += keyword == "v"
        assert keyword != "f" or max(map(int, tokens)) <= vertex_count
    assert np.allclose(
        compute_face_descriptors(open_mesh(tmp_path / "out.obj").surface),
        compute_face_descriptors(document.grafted(graft).surface),
    )


PLY_TEXT = """ply
format ascii 1.0
comment by Ada
element vertex 8
property float x
property float y
property float z
property float wear
property uchar tag
element face 2
property list uchar int vertex_indices
property list uchar float texcoord
property short part
element edge 1
property int vertex1
property int vertex2
end_header
5 0 0 0 1
6 0 0 0 1
6 1 0 0 1
0 0 0 0 2
1 0 0 1 2
1 1 0 1 2
0 1 0 0.25 2
9 9 9 0 3
3 0 1 2 6 0 0 1 0 1 1 -7
4 3 4 5 6 8 0 0 2 0 2 2 0 2 8
2 7
"""


def test_ply_graft_preserves_polygons_and_properties(tmp_path):
    document = open_mesh(write_file(tmp_path / "in.ply", PLY_TEXT.encode()))
    graft = add_box(create_removal_graft(document.surface, [0]), 1)
    header, body = save_document(document.grafted(graft), tmp_path / "out.ply").read_text().split("end_header\n")
    assert header == PLY_TEXT.split("end_header")[0].replace("vertex 8", "vertex 14").replace("face 2", "face 7")
    rows = body.splitlines()
    assert rows[:6] == PLY_TEXT.splitlines()[19:25]
    assert (rows[14], rows[-1]) == ("4 1 2 3 4 8 0 0 2 0 2 2 0 2 8", "0 5")
    corners = np.loadtxt(rows[6:14])
    quads = np.loadtxt(rows[15:21])
    assert np.allclose(corners[graft.faces - 8, 3], graft.weights @ [0, 1, 1]) and (corners[:, 4] == 2).all()
    assert (quads[:, [0, 5, 14]] == [4, 8, 8]).all()
    assert np.allclose(quads[:, 6:14:2], 2 * corners[quads[:, 1:5].astype(int) - 6, 3])


def test_binary_ply_graft_preserves_colors_and_triangles(tmp_path):
    colors = np.random.default_rng(0).integers(0, 256, (12, 4), dtype=np.uint8)
    trimesh.creation.box(face_colors=colors).export(tmp_path / "in.ply")
    document = open_mesh(tmp_path / "in.ply")
    actual = trimesh.load(
        save_document(document.grafted(add_box(create_removal_graft(document.surface, [0]), 5)), tmp_path / "out.ply")
    )
    assert np.array_equal(actual.visual.face_colors, colors[[*range(1, 12), *[5] * 12]])


def test_ply_graft_updates_face_normals(tmp_path):
    normals = "".join(f"property float n{axis}\n" for axis in "xyz")
    text = (
        PLY_TEXT.replace("property short part\n", normals)
        .replace(" -7\n", " 0 0 1\n")
        .replace(" 2 8\n", " 2 0 0.6 0.8\n")
    )
    document = open_mesh(write_file(tmp_path / "in.ply", text.encode()))
    output_text = save_document(
        document.grafted(add_box(create_removal_graft(document.surface, [0]), 1)), tmp_path / "out.ply"
    ).read_text()
    retained_normal, *box_normals = np.loadtxt(output_text.splitlines()[-8:-1])[:, -3:].tolist()
    assert (retained_normal, sorted(box_normals)) == ([0, 0.6, 0.8], sorted(np.r_[np.eye(3), -np.eye(3)].tolist()))


def test_new_stl_facets_join_donor_solid(tmp_path):
    solid = trimesh.exchange.stl.export_stl_ascii(trimesh.creation.box())
    text = "".join(solid.replace("solid ", f"solid {name}", 1) + "\n" for name in ("seat", "leg"))
    document = open_mesh(write_file(tmp_path / "in.stl", text.encode()))
    path = save_document(
        document.grafted(add_box(create_removal_graft(document.surface, [12, 13]), 0)), tmp_path / "out.stl"
    )
    solids = trimesh.load(path).geometry
    assert (len(solids["seat"].faces), solids["seat"].volume, len(solids["leg"].faces)) == (24, pytest.approx(2), 10)


def test_invalid_graft_is_rejected():
    document = open_mesh(trimesh.creation.box())
    identity_graft = create_removal_graft(document.surface, [])
    for graft, cause in [
        (create_removal_graft(document.surface, slice(None)), "every face"),
        (add_box(identity_graft, 12), "another mesh"),
        (replace(identity_graft, kept=identity_graft.kept[1:]), "another mesh"),
        (add_box(identity_graft, 0, position=np.nan), "NaN"),
    ]:
        with pytest.raises(LadisError, match=cause):
            document.grafted(graft)
