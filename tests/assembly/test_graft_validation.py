"""The defects that are found in any graft, and the followers of a suggestion and of a completion."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

from ladis_core import LadisError
from ladis_core.assembly.mesh_operations.graft_validation import find_graft_defect
from ladis_core.assembly.mesh_operations.member_ends import find_member_ends
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import create_swept_mesh, fillet_path

IS_BACK = np.arange(72) >= 60  # among the faces of `planks`


def find_defect(mesh, is_removed=False, paths=()):
    graft = Graft.from_unchanged_mesh(mesh.vertices, mesh.faces)
    graft = replace(graft, kept=graft.kept & ~np.asarray(is_removed))
    for path in paths:
        vertices, faces = create_swept_mesh(np.array(path, float), 0.01, is_round=True)
        graft = graft.add_submesh(vertices, faces, np.zeros(len(faces), int), np.full((len(faces), 3, 3), 1 / 3))
    return find_graft_defect(mesh.vertices, mesh.faces, graft)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_opening_is_found_with_either_winding(planks, is_inverted):
    is_seat_top = (np.arange(72) // 12 == 4) & (planks.face_normals[:, 2] > 0.5)
    mesh = trimesh.Trimesh(planks.vertices, planks.faces[:, :: -1 if is_inverted else 1], process=False)
    assert find_defect(mesh, IS_BACK) is None
    assert "expose the inside" in find_defect(mesh, IS_BACK | is_seat_top)


def test_floating_remnant_is_found_unless_a_member_carries_it(planks):
    finial = trimesh.creation.box(bounds=[(-0.02, 0.185, 0.9), (0.02, 0.225, 0.94)])
    mesh, is_removed = trimesh.util.concatenate([planks, finial]), np.pad(IS_BACK, (0, 12))
    assert "leave pieces" in find_defect(mesh, is_removed)
    assert find_defect(mesh, is_removed, [[(0, 0.205, 0.44), (0, 0.205, 0.92)]]) is None


@pytest.mark.parametrize(
    ("path", "expected_text"),
    [
        ([(-0.18, -0.18, 0.2), (0.18, -0.18, 0.2)], None),
        ([(0, 0, 0), (0, 0, 0.44)], None),
        ([(-0.1, -0.18, 0.2), (0.1, -0.18, 0.2)], "member that is attached to nothing"),
        ([(-0.18, -0.18, 0.2), (0.14, -0.18, 0.2)], "an end that is attached to nothing"),
        ([(0, 0, 0.1), (0, 0, 0.44)], "an end that is attached to nothing"),
        ([(0, 0, 0), (0, 0, 0.47)], "protrudes"),
    ],
)
def test_member_must_end_inside_its_supports(planks, path, expected_text):
    defect = find_defect(planks, paths=[path])
    assert expected_text in defect if expected_text else defect is None


@pytest.mark.parametrize("seed", range(5))
def test_ends_of_a_bent_tube_are_found(seed):
    corners = np.array([(0, 0, 0.4), (0, 0, 0), (0.4, 0, 0), (0.4, 0, 0.4)])
    corners += np.random.default_rng(seed).uniform(-0.08, 0.08, corners.shape)
    ends = find_member_ends(*create_swept_mesh(fillet_path(corners, 0.05), 0.01, is_round=True))
    centers = sorted((end.center for end in ends), key=lambda center: center[0])
    assert np.array(centers) == pytest.approx(corners[[0, -1]], abs=0.005)


def test_removal_that_opens_the_seat_is_refused(editor, planks):
    """The seat lacks its top, which the cushion hides. Its mixed winding leaves no loop that could be capped."""
    is_seat_top = (np.arange(72) // 12 == 4) & (planks.face_normals[:, 2] > 0.5)
    faces = planks.faces[~is_seat_top]
    faces[48:58:2] = faces[48:58:2, ::-1]
    cushion = trimesh.creation.box(bounds=[(-0.22, -0.22, 0.459), (0.22, 0.19, 0.52)])
    chair = trimesh.util.concatenate([trimesh.Trimesh(planks.vertices, faces, process=False), cushion])
    with pytest.raises(LadisError, match="expose the inside"):
        editor.edit(chair, "remove the seat cushion", up="+Z", front="-Y")


def write_asset(mesh, path):
    lines, vertex_count = [], 1
    for name, item in (("Chair_LOD0", mesh.subdivide()), ("Chair_LOD1", mesh), ("UCX_Chair", mesh.convex_hull)):
        lines += [f"o {name}", *(f"v {x} {z} {-y}" for x, y, z in item.vertices)]
        lines += [f"f {a} {b} {c}" for a, b, c in item.faces + vertex_count]
        vertex_count += len(item.vertices)
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("task", ["suggest", "complete"])
def test_detail_level_and_hull_follow_the_new_part(editor, planks, tmp_path, task):
    faces = planks.faces[12:] if task == "complete" else planks.faces
    mesh = trimesh.Trimesh(planks.vertices, faces)
    source = write_asset(mesh, tmp_path / "in.obj")
    result = editor.complete(source) if task == "complete" else editor.suggest(source, "arms", count=1)[0]
    result.save(tmp_path / "out.obj")
    objects = trimesh.load_scene(tmp_path / "out.obj", split_objects=True, group_material=False).geometry
    assert objects["Chair_LOD0"].area > mesh.area + 0.03
    assert objects["Chair_LOD1"].area == pytest.approx(objects["Chair_LOD0"].area)
    hull = objects["UCX_Chair"]
    offsets = objects["Chair_LOD0"].vertices[:, None] - hull.triangles_center
    assert (offsets * hull.face_normals).sum(axis=2).max() < 1e-4
