"""The report, and the options `subdivide`, `extend_uvs` and `true_size`."""

import bpy
import numpy as np
import pytest
from scene_helpers import (
    create_multi_object_chair,
    create_selected_chair,
    get_evaluated_vertices,
    get_object,
    get_vertices,
    open_file,
    save_file,
    snapshot_scene,
)


def compute_uv_areas(mesh):
    uvs = np.array([item.vector for item in mesh.uv_layers["UVMap"].uv])
    areas = []
    for face in mesh.polygons:
        u, v = uvs[list(face.loop_indices)].T
        areas.append(abs(np.sum(u * np.roll(v, 1) - v * np.roll(u, 1))) / 2)
    return np.array(areas)


def test_report_uses_real_units(api):
    edit = api.edit(create_selected_chair(), "thinner legs", steps=2)
    assert any("44" in line and "mm" in line for line in edit.report)


@pytest.mark.parametrize("shape_key", [False, True])
def test_bending_coarse_mesh_requires_subdivide(shape_key, tmp_path):
    mesh = create_selected_chair(loops=0).data
    mesh.normals_split_custom_set([face.normal for face in mesh.polygons for _ in face.vertices])
    original = snapshot_scene()
    uv_area = compute_uv_areas(mesh).sum()
    with pytest.raises(RuntimeError, match="Add Edge Loops"):
        bpy.ops.ladis.edit(prompt="curved back")
    assert snapshot_scene() == original

    bpy.ops.ladis.edit(prompt="curved back", steps=2, subdivide=True, shape_key=shape_key)
    mesh = get_object().data
    edited_vertices = get_evaluated_vertices()
    assert np.ptp(edited_vertices[edited_vertices[:, 2] > 0.85, 1]) > 0.05  # The flat back was 36 mm thick.
    assert (edited_vertices[:, 2] < 0.1).sum() == 16  # The legs received no loops.
    assert {len(face.vertices) for face in mesh.polygons} == {4}
    assert compute_uv_areas(mesh).sum() == pytest.approx(uv_area)
    assert (
        min(mesh.corner_normals[i].vector.dot(face.normal) for face in mesh.polygons for i in face.loop_indices) > 0.9
    )
    assert len(bpy.data.meshes) == 2

    save_file(tmp_path / "cut.blend")
    bpy.ops.ed.undo()
    bpy.ops.ed.undo()
    assert snapshot_scene() == original
    open_file(tmp_path / "cut.blend")
    bpy.ops.ladis.show_step(step=1)
    bpy.ops.ladis.show_step(step=2)
    assert np.allclose(get_evaluated_vertices(), edited_vertices, atol=1e-6)
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


def test_rejected_edit_removes_added_edge_loops():
    create_multi_object_chair()
    original = snapshot_scene()
    with pytest.raises(RuntimeError, match="arms"):
        bpy.ops.ladis.edit(prompt="curved arms", subdivide=True)
    assert snapshot_scene() == original


def test_extend_uvs_preserves_uv_density():
    def compute_leg_uv_density():
        return (compute_uv_areas(mesh) / [face.area for face in mesh.polygons])[leg_face_mask]

    mesh = create_selected_chair().data
    leg_face_mask = [face.center.z < 0.3 and abs(face.normal.z) < 0.5 for face in mesh.polygons]
    original = snapshot_scene()
    original_density = compute_leg_uv_density()
    bpy.ops.ladis.edit(prompt="much longer legs", steps=2)
    assert np.median(compute_leg_uv_density() / original_density) < 0.85
    bpy.ops.ladis.try_again(prompt="much longer legs", steps=2, extend_uvs=True)
    assert np.median(compute_leg_uv_density() / original_density) == pytest.approx(1, abs=0.05)
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original


def test_unscaled_mesh_requires_true_size_for_numeric_target():
    create_selected_chair().scale = (0.02, 0.02, 0.02)
    with pytest.raises(RuntimeError, match="True Size"):
        bpy.ops.ladis.edit(prompt="seat height 50 cm")
    bpy.ops.ladis.edit(prompt="seat height 50 cm", steps=2, true_size="seat height 46 cm")
    assert get_vertices(get_object().data)[:, 2].max() == pytest.approx(0.94, abs=0.003)
