"""The last stage of a reshaping: calibration, joint closing and reduction."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from segmented_meshes import create_welded_cells, encode_canonical_mesh

from ladis_core import LadisError
from ladis_core.editing.open_joints import JointInspector
from ladis_core.editing.reshape_defects import DefectFinder
from ladis_core.transfer.deformer import Deformer
from ladis_core.transfer.refinement.joint_closing import compute_closing_displacements

POSE = {"up": "+Z", "front": "-Y"}
SEAT_BOTTOM = 0.42


@pytest.mark.parametrize(
    ("prompt", "opposite"),
    [
        ("longer legs", "shorter legs"),
        ("deeper seat", "shallower seat"),
        ("shorter back", "taller back"),
        ("more reclined back", "more upright back"),
    ],
)
def test_opposite_request_restores_the_mesh(editor, planks, prompt, opposite):
    source = planks.copy()
    source.vertices[40:, 1] += 0.3 * (source.vertices[40:, 2] - 0.46)
    edited = editor.edit(source, prompt, steps=2, **POSE).mesh
    assert np.abs(edited.extents - source.extents).max() > 0.04
    assert editor.edit(edited, opposite, steps=2, **POSE).mesh.extents == pytest.approx(source.extents, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_legs_extend_to_a_seat_that_has_left_them(editor, planks, seed):
    encoding = encode_canonical_mesh(editor.models.segmenter, planks)
    lift = np.random.default_rng(seed).uniform(0.002, 0.014)
    vertices = encoding.vertices.copy()
    vertices[32:, 2] += lift
    gaps = JointInspector(encoding).find_gaps(vertices)
    assert [gap.width for gap in gaps] == pytest.approx([lift] * 4)

    expected = np.zeros_like(vertices)
    expected[:32, 2] = lift * (planks.vertices[:32, 2] > 0)
    assert compute_closing_displacements(encoding, vertices, gaps) == pytest.approx(expected, abs=1e-6)


def test_gap_of_the_source_is_not_a_joint(editor, planks):
    encoding = encode_canonical_mesh(editor.models.segmenter, planks)
    lift = (np.arange(48) >= 32)[:, None] * (0, 0, 0.004)
    encoding = replace(encoding, vertices=encoding.vertices + lift)
    assert JointInspector(encoding).find_gaps(encoding.vertices + lift) == []


def test_edit_closes_a_gap_that_its_deformation_opens(editor, planks, monkeypatch):
    deform_vertices = Deformer._deform_vertices

    def lift_seat(deformer, latent):
        fine, coarse = deform_vertices(deformer, latent)
        return fine + (np.arange(48) >= 32)[:, None] * (0, 0, 0.008), coarse

    monkeypatch.setattr(Deformer, "_deform_vertices", lift_seat)
    heights = editor.edit(planks, "longer legs", steps=2, **POSE).mesh.vertices[:, 2]
    assert heights[32:].min() > SEAT_BOTTOM + 0.05
    assert heights[:32].reshape(4, 8).max(axis=1) == pytest.approx(heights[32:].min(), abs=0.001)


@pytest.fixture
def height_limit(monkeypatch):
    """Make a rise of over 7.5% of the size a defect."""

    def find_side_effect(finder, fraction=1.0, tolerance=1.0):
        return "tilt the leg" if fraction * finder.displacements[:, 2].max() > 0.075 else None

    monkeypatch.setattr(DefectFinder, "find_side_effect", find_side_effect)


@pytest.mark.usefixtures("height_limit")
def test_plain_request_is_reduced_to_avoid_a_defect(editor, planks):
    edit = editor.edit(planks, "longer legs", steps=2, **POSE)
    assert 0.06 < edit.mesh.extents[2] / planks.extents[2] - 1 < 0.075
    assert any(line.startswith("reduced to") and "tilt the leg" in line for line in edit.report)


@pytest.mark.usefixtures("height_limit")
@pytest.mark.parametrize("prompt", ["legs 20% longer", "much longer legs"])
def test_stated_amount_is_refused_instead_of_reduced(editor, planks, prompt):
    with pytest.raises(LadisError, match=r"tilt the leg.*Go no further than"):
        editor.edit(planks, prompt, steps=2, **POSE)


def create_box(lower, upper):
    return trimesh.creation.box(bounds=np.array([lower, upper])).subdivide().subdivide()


def create_sofa_with_leaning_cushion():
    """Return a sofa whose back is a vertical frame, and a taller cushion that leans by 20°."""
    cushion = create_box((-0.5, 0.1, 0.42), (0.5, 0.24, 0.85))
    cushion.apply_transform(trimesh.transformations.rotation_matrix(np.radians(-20), (1, 0, 0), (0, 0.1, 0.42)))
    frame = [create_box((-0.5, -0.4, 0.08), (0.5, 0.3, 0.42)), create_box((-0.5, 0.3, 0.08), (0.5, 0.45, 0.6))]
    arms = [create_box((x, -0.4, 0.08), (x + 0.15, 0.45, 0.6)) for x in (-0.65, 0.5)]
    feet = [create_box((x, y, 0), (x + 0.05, y + 0.05, 0.08)) for x in (-0.6, 0.55) for y in (-0.35, 0.35)]
    return trimesh.util.concatenate([cushion, *frame, *arms, *feet])


def create_welded_armchair():
    """Return one closed surface, in which the top of each arm is a quad that ends at the back."""
    planes = [(-0.45, -0.3, 0.3, 0.45), (-0.4, 0.25, 0.4), (0, 0.42, 0.64, 0.95)]
    cells = [(x, y, z) for x, y, z in np.ndindex(3, 2, 3) if z == 0 or y == 1 or (z == 1 and x != 1)]
    mesh = create_welded_cells(planes, cells)
    mesh.vertices[mesh.vertices[:, 2] > 0.9, 1] += 0.08
    return mesh


def test_thicker_back_keeps_its_recline(editor, monkeypatch):
    def edit_sofa():
        return editor.edit(create_sofa_with_leaning_cushion(), "thicker back", steps=2, **POSE).steps[-1]._solvers[0]

    solver = edit_sofa()
    source = solver.context.dimensions
    assert solver.dimensions["back thickness"] > 1.2 * source["back thickness"]
    assert solver.dimensions["back recline"] == pytest.approx(source["back recline"], abs=0.5)
    monkeypatch.setattr("ladis_core.editing.reshape_adjustments.create_angle_holds", lambda *arguments: [])
    assert edit_sofa().dimensions["back recline"] != pytest.approx(source["back recline"], abs=1)


def test_arms_that_share_vertices_with_the_back_stay_level(editor):
    source = create_welded_armchair()
    is_arm_top = np.isclose(source.triangles[..., 2], 0.64).all(axis=1)
    edited = editor.edit(source, "lower arms", steps=2, **POSE).mesh
    assert edited.triangles[is_arm_top, :, 2].mean() < 0.605
    assert np.abs(edited.face_normals[is_arm_top, 1]).max() < np.sin(np.radians(1.5))


def test_small_remainder_of_an_angle_is_removed(editor, planks):
    source = planks.copy()
    is_foot = source.vertices[:, 2] == 0
    centers = source.vertices[:32].reshape(4, 8, 3).mean(axis=1).repeat(4, axis=0)
    source.vertices[is_foot, :2] += 0.052 * np.sign(centers[:, :2])
    edited = editor.edit(source, "more vertical legs", steps=2, **POSE).mesh
    assert editor.measure(source, **POSE)["leg splay"] > 9
    assert editor.measure(edited, **POSE)["leg splay"] == pytest.approx(0, abs=0.3)


def test_flare_changes_about_equally_in_both_directions(editor, planks):
    flares = [
        editor.measure(editor.edit(planks, f"back {adjective} at the top", steps=2, **POSE).mesh, **POSE)["back flare"]
        for adjective in ("wider", "narrower")
    ]
    assert flares[0] > 0.03
    assert -flares[1] > 0.65 * flares[0]


def test_foot_below_the_floor_is_refused(editor, planks, monkeypatch):
    deform_vertices = Deformer._deform_vertices

    def lower_feet(deformer, latent):
        fine, coarse = deform_vertices(deformer, latent)
        return fine - (planks.vertices[:, 2:] == 0) * (0, 0, 0.02), coarse

    monkeypatch.setattr(Deformer, "_deform_vertices", lower_feet)
    with pytest.raises(LadisError, match="through the floor"):
        editor.edit(planks, "wider seat", steps=2, **POSE)


def test_level_seat_tilts_forward_visibly(editor, planks):
    edited = editor.edit(planks, "tilt the seat forward", steps=2, **POSE).mesh
    assert editor.measure(edited, **POSE)["seat tilt"] < -3.5


@pytest.mark.parametrize(
    ("prompt", "noun", "count"), [("vertical legs", "leg", 2), ("level seat", "seat", 2), ("higher arms", "arm", 0)]
)
def test_refusal_suggests_working_requests_about_the_same_part(editor, planks, prompt, noun, count):
    with pytest.raises(LadisError) as refusal:
        editor.edit(planks, prompt, steps=2, **POSE)
    assert len(refusal.value.suggestions) == count
    for suggestion in refusal.value.suggestions:
        assert noun in suggestion and suggestion in str(refusal.value)
        assert not np.allclose(editor.edit(planks, suggestion, steps=2, **POSE).mesh.vertices, planks.vertices)


def test_suggestion_that_the_mesh_refuses_is_omitted(editor, planks, monkeypatch):
    def list_suggestions():
        with pytest.raises(LadisError) as refusal:
            editor.edit(planks, "level seat", steps=2, **POSE)
        return refusal.value.suggestions, str(refusal.value)

    (refused_prompt, remaining_prompt), _ = list_suggestions()
    monkeypatch.setattr(
        DefectFinder,
        "find_damage",
        lambda finder, fraction=1.0: "fold" * (finder.targets[0].clause.text == refused_prompt),
    )
    suggestions, message = list_suggestions()
    assert suggestions == (remaining_prompt,)
    assert message.endswith(f'°). Try "{remaining_prompt}".')
