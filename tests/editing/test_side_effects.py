"""Side effects of a reshaping, and point clouds that include a floor."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from segmented_meshes import encode_canonical_mesh

from ladis_core import LadisError
from ladis_core.editing.open_joints import JointInspector
from ladis_core.editing.side_effects import find_side_effect
from ladis_core.editing.surface_defects import SurfaceInspector

POSE = {"up": "+Z", "front": "-Y"}


@pytest.fixture
def encoding(editor, planks):
    return encode_canonical_mesh(editor.models.segmenter, planks)


@pytest.mark.parametrize(("angle", "expected"), [(0, None), (2.5, None), (10, "tilt the front leg by 10.0°")])
def test_tilt_that_the_latent_does_not_describe_is_found(encoding, angle, expected):
    vertices = encoding.vertices.copy()
    vertices[vertices[:, 2] < 0.01, 0] += np.tan(np.radians(angle)) * 0.42 / 0.9
    assert find_side_effect(encoding, vertices, encoding.latent, {"back"}) == expected


def test_diagonal_lean_is_found_although_each_side_tilts_less(encoding):
    vertices = encoding.vertices.copy()
    foot_mask = vertices[:, 2] < 0.01
    vertices[foot_mask, :2] -= np.sign(vertices[foot_mask, :2]) * np.tan(np.radians(3.5)) * 0.42 / 0.9
    assert find_side_effect(encoding, vertices, encoding.latent, {"base"}) == "tilt the front leg by 4.9°"


@pytest.mark.parametrize(("angle", "expected"), [(2, None), (4, "slope the top of the seat by 3.9°")])
def test_slope_of_a_level_top_is_found(encoding, angle, expected):
    vertices = encoding.vertices.copy()
    vertices[32:40, 2] += np.tan(np.radians(angle)) * vertices[32:40, 1]
    assert find_side_effect(encoding, vertices, encoding.latent, {"seat"}) == expected


@pytest.mark.parametrize(("height", "is_creased"), [(0.01, False), (0.25, True)])
def test_new_crease_in_a_flat_face_is_found(encoding, height, is_creased):
    source_vertices, faces = trimesh.remesh.subdivide(encoding.vertices, encoding.faces)
    inspector = SurfaceInspector(replace(encoding, vertices=source_vertices, faces=faces))
    vertices = source_vertices.copy()
    vertices[np.linalg.norm(vertices - (0, 0, 0.46 / 0.9), axis=1).argmin(), 2] += height
    defect = inspector.find_fold_or_crease(vertices)
    assert defect.startswith("crease") if is_creased else defect is None


@pytest.mark.parametrize(("offset", "is_open"), [((0, 0, 0), False), ((0.1, 0, 0), False), ((0, 0, -0.03), True)])
def test_joint_may_slide_but_not_open(encoding, offset, is_open):
    vertices = encoding.vertices.copy()
    vertices[:8] += offset
    defect = JointInspector(encoding).find_open_joint(vertices)
    assert defect.startswith("open a joint") if is_open else defect is None


@pytest.mark.parametrize(("has_rigid_halves", "expected"), [(False, None), (True, "open a wide gap at the panel")])
def test_seam_may_stretch_but_not_take_a_whole_resize(editor, planks, has_rigid_halves, expected):
    halves = [trimesh.creation.box(bounds=[(x, 0.18, 0.46), (x + 0.217, 0.21, 0.9)]) for x in (-0.22, 0.003)]
    mesh = trimesh.util.concatenate([trimesh.Trimesh(planks.vertices[:40], planks.faces[:60], process=False), *halves])
    encoding = encode_canonical_mesh(editor.models.segmenter, mesh)
    vertices = encoding.vertices * (1.5, 1, 1)
    if has_rigid_halves:
        vertices[40:, 0] = encoding.vertices[40:, 0] + 0.5 * vertices[:, 0].max() / 1.5 * np.repeat([-1, 1], 8)
    assert JointInspector(encoding).find_widened_seam(vertices) == expected


def test_plain_request_with_a_lock_that_opens_a_joint_is_refused(editor, planks):
    locked = np.zeros(len(planks.vertices))
    locked[:8] = 1
    with pytest.raises(LadisError, match="open a joint"):
        editor.edit(planks, "longer legs", locked=locked, steps=1, **POSE)


def test_tolerance_scales_the_limits(encoding):
    vertices = encoding.vertices.copy()
    vertices[vertices[:, 2] < 0.01, 0] += np.tan(np.radians(10)) * 0.42 / 0.9
    assert find_side_effect(encoding, vertices, encoding.latent, {"back"}, tolerance=3) is None
    assert find_side_effect(encoding, vertices, encoding.latent, {"back"}, tolerance=1.5).startswith("tilt")


def test_thickness_drift_is_found_only_in_an_unrequested_part(encoding):
    vertices = encoding.vertices.copy()
    back_depths = vertices[-8:, 1]
    back_depths += 0.6 * (back_depths - back_depths.min())
    assert "thickness of the panel by 6" in find_side_effect(encoding, vertices, encoding.latent, {"base"})
    assert find_side_effect(encoding, vertices, encoding.latent, {"back"}) is None


def test_requested_tilt_is_accepted(editor, planks):
    edited = editor.edit(planks, "recline the back by 15 degrees", steps=2, **POSE).mesh
    assert edited.bounds[1, 1] - planks.bounds[1, 1] == pytest.approx(0.44 * np.sin(np.radians(15)), abs=0.02)


def test_point_cloud_with_a_floor_is_refused(editor, chair):
    floor = np.random.default_rng(0).uniform(-0.6, 0.6, (10_000, 3)) * (1, 1, 0.001)
    points = np.concatenate([trimesh.sample.sample_surface(chair, 10_000, seed=0)[0], floor])
    with pytest.raises(LadisError, match="includes a floor"):
        editor.complete(points, **POSE)
