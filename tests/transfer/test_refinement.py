import numpy as np
import pytest
import trimesh
from segmented_meshes import create_welded_cells

from ladis_core.transfer.refinement import solver
from tests.transfer.test_resizing import POSE, create_slatted_chair


def measure_tilts(source, edited, face_mask):
    """Return the degrees by which the faces in `face_mask` turn toward or away from the vertical."""
    before, after = (np.degrees(np.arcsin(mesh.face_normals[face_mask, 2].clip(-1, 1))) for mesh in (source, edited))
    return np.abs(after - before)


def measure_bends(source, edited, member_count):
    """Return each member's largest offsets along x, y and z from the best affine image of its source."""
    before, after = (mesh.vertices.reshape(member_count, -1, 3) for mesh in (source, edited))
    bases = np.concatenate([before, np.ones((*before.shape[:2], 1))], axis=2)
    return np.abs(bases @ np.linalg.pinv(bases) @ after - after).max(axis=1)


def test_legs_stay_plumb_when_moved_apart(editor, planks):
    edited = editor.edit(planks, "legs further apart", steps=2, **POSE).mesh
    assert np.ptp(edited.vertices[:32, 0]) > 1.05 * np.ptp(planks.vertices[:32, 0])
    assert measure_tilts(planks, edited, np.arange(48)).max() < 1
    assert edited.vertices[32:] == pytest.approx(planks.vertices[32:], abs=0.004)


def test_back_stays_rectangular_when_widened(editor, planks):
    edited = editor.edit(planks, "wider back", steps=2, **POSE).mesh
    assert np.ptp(edited.vertices[40:, 0]) > 1.1 * np.ptp(planks.vertices[40:, 0])
    assert measure_tilts(planks, edited, np.arange(60, 72)).max() < 2


def test_correction_grows_with_the_steps_and_moves_other_meshes(editor, planks):
    edit = editor.edit(planks, "legs further apart", steps=4, **POSE)
    halfway, final = edit.steps[1].vertices - planks.vertices, edit.mesh.vertices - planks.vertices
    assert halfway == pytest.approx(final / 2, abs=0.003)
    leg_faces = planks.submesh([np.arange(48)], append=True)
    centers = leg_faces.triangles_center[np.abs(leg_faces.face_normals[:, 2]) < 0.5]
    expected = edit.mesh.triangles_center[:48][np.abs(planks.face_normals[:48, 2]) < 0.5]
    assert edit.steps[-1].move(centers) == pytest.approx(expected, abs=0.01)


def test_stretchers_stay_straight_under_a_rounder_seat(editor):
    source, fixed_axes = create_slatted_chair()
    edited = editor.edit(source, "rounder seat", steps=2, **POSE).mesh
    bends = measure_bends(source, edited, len(fixed_axes))
    assert bends[4, 0] > 0.01
    assert bends[-2:, 0].max() < 0.002


def test_locked_leg_stays_while_the_others_move_plumb(editor, planks):
    is_locked = np.arange(len(planks.vertices)) < 8
    edited = editor.edit(planks, "legs closer together", steps=2, locked=is_locked, **POSE).mesh
    assert np.array_equal(edited.vertices[is_locked], planks.vertices[is_locked])
    assert np.ptp(edited.vertices[:32, 0]) < 0.95 * np.ptp(planks.vertices[:32, 0])
    assert measure_tilts(planks, edited, np.arange(48)).max() < 1.5


@pytest.mark.parametrize(
    ("prompt", "lock_weight"), [("make the chair 50% wider", 1), ("make the back 50% taller, keep the legs", 0)]
)
def test_large_resize_keeps_its_structure_beside_a_fixed_leg(editor, prompt, lock_weight):
    source, fixed_axes = create_slatted_chair()
    is_first_leg = np.arange(len(source.vertices)) < len(source.vertices) // len(fixed_axes)
    edited = editor.edit(source, prompt, steps=2, locked=lock_weight * is_first_leg, **POSE).mesh
    assert (edited.extents / source.extents).max() > 1.2
    assert edited.vertices[is_first_leg] == pytest.approx(source.vertices[is_first_leg], abs=1e-3)
    assert np.degrees(np.arccos((edited.face_normals * source.face_normals).sum(axis=1).clip(-1, 1))).max() < 1.5


def test_undistorted_edit_solves_no_correction(editor, planks, monkeypatch):
    monkeypatch.delattr(solver, "_solve_axis")
    edited = editor.edit(planks, "longer legs", steps=2, **POSE).mesh
    assert edited.extents[2] > planks.extents[2] + 0.05


@pytest.mark.parametrize("prompt", ["higher arms", "lower arms"])
def test_arms_stay_level_where_they_meet_the_back(editor, planks, prompt):
    panels = [trimesh.creation.box(bounds=[(x - 0.02, -0.2, 0.46), (x + 0.02, 0.2, 0.68)]) for x in (-0.2, 0.2)]
    source = trimesh.util.concatenate([trimesh.Trimesh(planks.vertices, planks.faces, process=False), *panels])
    edited = editor.edit(source, prompt, steps=2, **POSE).mesh
    assert abs(edited.vertices[48:, 2].max() - 0.68) > 0.03
    assert measure_tilts(source, edited, np.arange(72, 96)).max() < 2
    assert edited.vertices[:48] == pytest.approx(source.vertices[:48], abs=0.003)


def test_leg_that_is_flush_with_the_seat_thickens_inward(editor):
    planes = [(-0.22, -0.13, 0.13, 0.22), (-0.22, -0.13, 0.13, 0.22), (0, 0.38, 0.48)]
    legs = [(x, y, 0) for x in (0, 2) for y in (0, 2)]
    frame = create_welded_cells(planes, [*legs, *((x, y, 1) for x, y in np.ndindex(3, 3))])
    source = frame + trimesh.creation.box(bounds=[(-0.22, 0.17, 0.48), (0.22, 0.22, 1)])
    edited = editor.edit(source, "thicker legs", steps=2, **POSE).mesh
    foot_coordinates = np.abs(edited.vertices[source.vertices[:, 2] == 0, :2])
    assert foot_coordinates.min() < 0.115
    assert foot_coordinates.max() < 0.227
