"""Caps, stubs and supports after a removal."""

import numpy as np
import pytest
import trimesh

from ladis_core.assembly.mesh_operations.mesh_cut import MeshCut
from ladis_core.assembly.mesh_operations.polygon_triangulation import compute_polygon_area_vector, triangulate_polygon
from ladis_core.assembly.mesh_operations.section_caps import create_section_cap
from ladis_core.assembly.mesh_operations.stub_trimming import trim_stubs
from ladis_core.assembly.mesh_operations.submesh import create_plane
from ladis_core.assembly.mesh_operations.support_graph import SupportGraph
from ladis_core.geometry.connectivity import compute_boundary_mask
from ladis_core.geometry.primitives import create_swept_mesh, create_unit_circle, fillet_path

FLOOR_PLANE = create_plane((0, 0, 0), (0, 0, 1))


def create_box(minimum, maximum):
    return trimesh.creation.box(bounds=[minimum, maximum])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [7, 150])
def test_triangles_tile_a_concave_polygon(seed, count):
    radii = np.random.default_rng(seed).uniform(0.05, 0.5, (count, 1))
    points = np.pad(radii * create_unit_circle(count), ((0, 0), (0, 1)))
    areas = trimesh.triangles.cross(points[triangulate_polygon(points)])[:, 2] / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(compute_polygon_area_vector(points)[2])


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("side_count, expected_height", [(4, 0), (16, 0.0055)])
def test_cap_is_rounded_only_on_a_round_section(side_count, expected_height, direction):
    rim = np.pad(0.02 * create_unit_circle(side_count), ((0, 0), (0, 1)))[::direction]
    vertices, faces = create_section_cap(rim, FLOOR_PLANE[None], is_rounded=True)
    assert vertices[:, 2].max() == pytest.approx(expected_height, abs=2e-4)
    assert (direction * trimesh.triangles.cross(vertices[faces])[:, 2] > 0).all()


def test_cap_on_two_planes_has_no_diagonal_faces():
    rim = np.array([(0, -0.5, 0), (0.1, -0.5, 0), (0.1, 0, 0), (0.1, 0, 0.2), (0, 0, 0.2), (0, 0, 0)])
    vertices, faces = create_section_cap(rim, np.array([FLOOR_PLANE, create_plane((0, 0, 0), (0, -1, 0))]), True)
    assert np.abs(trimesh.triangles.cross(vertices[faces])).sum(axis=0) / 2 == pytest.approx((0, 0.02, 0.05))


def test_bent_stub_is_trimmed_up_to_its_joint():
    path = fillet_path([(0, -0.3, 0.4), (0, 0.1, 0.4), (0, 0.1, 0.8)], 0.05)
    tube = trimesh.Trimesh(*create_swept_mesh(path, 0.01, is_round=True))
    mesh = tube + create_box((-0.2, -0.4, 0.41), (0.2, 0, 0.45))
    cut, _ = MeshCut.from_mesh(mesh.vertices, mesh.faces).slice_by_plane(create_plane((0, 0, 0.5), (0, 0, 1)))
    cut = trim_stubs(cut.remove_faces(cut.mesh.vertices[cut.mesh.faces, 2].mean(axis=1) > 0.5))
    retained = cut.mesh.select_faces(~cut.is_removed).vertices
    assert retained.min(axis=0) == pytest.approx(mesh.bounds[0])
    assert retained.max(axis=0) == pytest.approx((0.2, 0.004, 0.45), abs=0.004)


def test_piece_beyond_a_removed_link_is_detached():
    heights = [(0, 0.4), (0.4, 0.43), (0.43, 0.5), (0.7, 0.8)]
    mesh = trimesh.util.concatenate(
        [
            create_box((0, 0, low), (0.1 + 0.01 * index, 0.1, high)).apply_translation((0.001 * index, 0, 0))
            for index, (low, high) in enumerate(heights)
        ]
    )
    cut = MeshCut.from_mesh(mesh.vertices, mesh.faces).remove_faces(np.arange(48) // 12 == 1)
    labels = SupportGraph(cut).label_detached_pieces(np.arange(4) == 0)[cut.piece_indices]
    assert (labels[::12] > 0).tolist() == [False, False, True, False]


def test_back_that_only_the_arms_held_gets_supports(editor):
    boxes = [((-0.22, -0.22, 0.42), (0.22, 0.22, 0.46)), ((-0.22, 0.18, 0.6), (0.22, 0.22, 0.88))]
    for min_x, max_x in ((-0.255, -0.219), (0.219, 0.255)):
        boxes += [((min_x, -0.21, 0), (max_x, -0.17, 0.64)), ((min_x, 0.17, 0), (max_x, 0.21, 0.45))]
        boxes += [((min_x, -0.23, 0.64), (max_x, 0.21, 0.67))]
    chair = trimesh.util.concatenate([create_box(*box) for box in boxes])
    result = editor.edit(chair, "no arms", steps=1, up="+Z", front="-Y").mesh
    x, _, z = result.vertices[np.unique(result.faces)].T
    assert np.abs(x[z > 0.5]).max() < 0.221
    assert len(result.section((0, 0, 1), (0, 0, 0.55)).discrete) == 2


def test_panel_arms_are_removed_with_the_ends_of_the_back_and_the_feet_move_inward(editor):
    boxes = [((-0.302, -0.35, 0.1), (0.302, 0.23, 0.42)), ((-0.449, 0.22, 0.101), (0.449, 0.38, 0.85))]
    for min_x in (-0.45, 0.3):
        boxes += [((min_x, -0.35, 0.1), (min_x + 0.15, 0.22, 0.62))]
        boxes += [((min_x + 0.05, y, 0), (min_x + 0.1, y + 0.05, 0.105)) for y in (-0.32, 0.3)]
    chair = trimesh.util.concatenate([create_box(*box) for box in boxes])
    result = editor.edit(chair, "no arms", steps=1, up="+Z", front="-Y").mesh
    assert result.bounds == pytest.approx(np.array([(-0.3, -0.35, 0), (0.3, 0.38, 0.85)]), abs=0.005)
    assert len(result.section((0, 0, 1), (0, 0, 0.05)).discrete) == 4
    result.merge_vertices()
    assert not compute_boundary_mask(result.faces).any()


def test_rear_legs_under_a_removed_back_move_under_the_seat(editor):
    boxes = [((-0.22, -0.22, 0.34), (0.22, 0.16, 0.46)), ((-0.221, 0.159, 0.339), (0.221, 0.23, 0.95))]
    boxes += [((x, y, 0), (x + 0.04, y + 0.04, 0.345)) for x in (-0.21, 0.17) for y in (-0.21, 0.167)]
    chair = trimesh.util.concatenate([create_box(*box) for box in boxes])
    result = editor.edit(chair, "remove the back", steps=1, up="+Z", front="-Y").mesh
    assert result.bounds[1, 2] == pytest.approx(0.46, abs=0.005)
    feet = result.section((0, 0, 1), (0, 0, 0.1))
    assert len(feet.discrete) == 4 and feet.bounds[1, 1] == pytest.approx(0.146, abs=0.005)


def test_crossbar_that_held_the_arms_is_shortened(editor, planks):
    boxes = [((-0.29, 0.219, 0.63), (0.29, 0.24, 0.66))]
    for min_x in (-0.28, 0.24):
        boxes += [((min_x, -0.2, 0.635), (min_x + 0.04, 0.225, 0.665))]
        boxes += [((min_x - 0.025 * np.sign(min_x), -0.19, 0.43), (min_x + 0.04 - 0.025 * np.sign(min_x), -0.16, 0.64))]
    chair = trimesh.util.concatenate(
        [trimesh.Trimesh(planks.vertices, planks.faces), *(create_box(*box) for box in boxes)]
    )
    result = editor.edit(chair, "no arms", steps=1, up="+Z", front="-Y").mesh
    assert result.bounds[:, 0] == pytest.approx([-0.22, 0.22], abs=0.003)
    assert result.bounds[1, 1] == pytest.approx(0.24)
