"""Hollow members, fused floors and seats without legs."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.creation import annulus, box, cylinder, icosphere

from ladis_core import LadisError
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.geometry.triangles import compute_area_vectors
from ladis_core.perception.fused_floors import find_floors

POSE = {"up": "+Z", "front": "-Y"}


def create_block(width, depth, height, bottom=0.0):
    return box((width, depth, height)).apply_translation((0, 0, bottom + height / 2))


def create_cylinder(radius, height, bottom=0.0):
    return cylinder(radius, height).apply_translation((0, 0, bottom + height / 2))


def create_rounded_pouf(exponent, button_depth=0.0):
    sphere = icosphere(3)
    vertices = sphere.vertices / np.linalg.norm(sphere.vertices, exponent, axis=1, keepdims=True) * (0.26, 0.26, 0.2)
    button_weights = np.exp(-np.square(np.abs(vertices[:, :2]) - 0.11).sum(axis=1) / 0.05**2)
    vertices[:, 2] += 0.2 - button_depth * button_weights * (vertices[:, 2] > 0)
    return trimesh.Trimesh(vertices, sphere.faces, process=False)


def create_fused_scene(noise=0.0):
    """Return the boundary of a voxel chair on a voxel floor, as one surface. The floor's top is at z = 0."""
    occupancy = np.zeros((44, 44, 48), bool)
    occupancy[1:43, 1:43, 1] = True
    for x in (12, 30):
        for y in (12, 30):
            occupancy[x : x + 2, y : y + 2, 2:23] = True
    occupancy[11:33, 11:33, 23:25] = occupancy[11:33, 31:33, 25:47] = True
    quads = []
    for axis in range(3):
        tangent, bitangent = np.eye(3, dtype=int)[[(axis + 1) % 3, (axis + 2) % 3]]
        offsets = np.array([0 * tangent, tangent, tangent + bitangent, bitangent])
        transitions = occupancy.astype(int) - np.roll(occupancy, 1, axis)
        quads += [np.argwhere(transitions == sign)[:, None] + offsets[::-sign] for sign in (1, -1)]
    corners, indices = np.unique(np.concatenate(quads).reshape(-1, 3), axis=0, return_inverse=True)
    vertices = 0.02 * (corners - (22, 22, 2))
    vertices[:, 2] += np.random.default_rng(0).normal(0, noise, len(vertices)) * (vertices[:, 2] <= 0)
    return trimesh.Trimesh(vertices, indices.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), process=False)


@pytest.mark.parametrize("wall_thickness", [0.002, 0.006])
def test_inner_shell_does_not_change_leg_thickness(editor, planks, wall_thickness):
    shells = [box(bounds=part.bounds + np.array([[wall_thickness], [-wall_thickness]])) for part in planks.split()]
    hollow = trimesh.util.concatenate([trimesh.Trimesh(planks.vertices, planks.faces), *shells])
    assert editor.measure(hollow, **POSE)["leg thickness"] == pytest.approx(0.04, abs=0.001)


def test_open_tube_measures_its_outer_diameter():
    tube = annulus(0.018, 0.02, 1.0)
    assert np.median(sample_surface(tube.vertices, tube.faces).ray_distances[:, 0]) == pytest.approx(0.04, abs=0.001)


def test_parallel_slats_measure_their_own_thickness():
    slats = box((0.01, 0.05, 1)) + box((0.01, 0.05, 1)).apply_translation((0.04, 0, 0))
    surface = sample_surface(slats.vertices, slats.faces)
    assert surface.ray_distances[np.abs(surface.normals[:, 0]) > 0.9, 0].max() == pytest.approx(0.01, abs=0.001)


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_fused_floor_is_not_moved_or_measured(editor, noise):
    source = create_fused_scene(noise)
    edited = editor.edit(source, "chair 54 cm wide", steps=2).mesh
    assert np.ptp(edited.vertices[source.vertices[:, 2] > 0.05, 0]) == pytest.approx(0.54, abs=0.005)
    displacements = edited.vertices - source.vertices
    assert not displacements[np.abs(source.vertices[:, :2]).max(axis=1) > 0.32].any()
    assert np.abs(displacements[source.vertices[:, 2] < 0.01, 2]).max() < 0.002
    assert ((edited.face_normals * source.face_normals).sum(axis=1) > 0).all()


@pytest.mark.parametrize(("prompt", "cause"), [("add wheels", "detach"), ("chair 100 cm wide", "edge of the floor")])
def test_edit_that_leaves_a_fused_floor_is_refused(editor, prompt, cause):
    with pytest.raises(LadisError, match=cause):
        editor.edit(create_fused_scene(), prompt, steps=2)


@pytest.mark.parametrize("seed", range(3))
def test_round_plinth_is_found_in_any_pose(chair, seed):
    scene = chair + create_cylinder(0.42, 0.06, -0.059)
    rotation = Rotation.random(random_state=seed)
    vertices = rotation.apply(np.array(scene.vertices)) * 10**seed
    ((floor_mask, up),) = find_floors(vertices, scene.faces, compute_area_vectors(vertices, scene.faces))
    assert floor_mask[len(chair.faces) :].all()
    assert scene.triangles[floor_mask, :, 2].max() < 0.005
    assert up == pytest.approx(rotation.apply((0, 0, 1)), abs=1e-3)


def test_disc_base_and_runners_are_not_floors(planks):
    stool = create_cylinder(0.24, 0.02) + create_cylinder(0.03, 0.7, 0.02) + create_cylinder(0.17, 0.05, 0.72)
    runners = [create_block(0.05, 0.8, 0.02).apply_translation((x, 0, 0)) for x in (-0.2, 0.2)]
    for seat in (stool, trimesh.util.concatenate([trimesh.Trimesh(planks.vertices, planks.faces), *runners])):
        assert not [up for _, up in find_floors(seat.vertices, seat.faces, seat.triangles_cross) if up[2] > 0]


@pytest.mark.parametrize(
    "pouf",
    [create_block(0.45, 0.45, 0.42), create_cylinder(0.22, 0.42), create_rounded_pouf(3), create_rounded_pouf(8, 0.03)],
    ids=["box", "cylinder", "rounded", "tufted"],
)
def test_pouf_is_made_taller(editor, pouf):
    edited = editor.edit(pouf, "taller", steps=2).mesh
    assert edited.extents / pouf.extents == pytest.approx((1, 1, 1.2), abs=0.03)
    assert edited.bounds[0, 2] == pytest.approx(0, abs=0.002)
    assert editor.edit(pouf, "5 cm taller", steps=2).mesh.extents[2] == pytest.approx(pouf.extents[2] + 0.05, abs=0.002)


def test_crate_beside_a_chair_is_not_edited(editor, chair):
    scene = chair + create_block(0.45, 0.45, 0.42).apply_translation((1, 0, 0))
    displacements = editor.edit(scene, "taller", steps=2).mesh.vertices - scene.vertices
    assert displacements[: len(chair.vertices), 2].max() > 0.1
    assert not displacements[len(chair.vertices) :].any()


def test_sofa_on_the_floor_gets_a_higher_seat(editor):
    sofa = create_block(1.6, 0.8, 0.4) + create_block(1.6, 0.2, 0.4, 0.4).apply_translation((0, 0.3, 0))
    edited = editor.edit(sofa, "seat 6 cm higher", steps=2, **POSE).mesh
    assert edited.vertices[:, 2] == pytest.approx(sofa.vertices[:, 2] + 0.06 * (sofa.vertices[:, 2] > 0), abs=0.004)
