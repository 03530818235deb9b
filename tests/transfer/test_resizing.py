import re

import numpy as np
import pytest
import trimesh

from ladis_core import LadisError
from ladis_core.geometry.t_junctions import TJunctions
from ladis_core.geometry.topology import MAX_UNDECIMATED_FACE_COUNT
from ladis_core.transfer.resizing import system

POSE = {"up": "+Z", "front": "-Y"}


def create_slatted_chair():
    """Return a chair of separate boxes, and the axes along which each box must keep its size."""
    boxes = [
        ((x - 0.018, y - 0.018, 0), (x + 0.018, y + 0.018, 0.42), "xy") for x in (-0.2, 0.2) for y in (-0.19, 0.19)
    ]
    boxes += [((-0.22, -0.22, 0.42), (0.22, 0.22, 0.45), "z"), ((-0.22, 0.185, 0.84), (0.22, 0.215, 0.89), "yz")]
    boxes += [((x - 0.012, 0.19, 0.44), (x + 0.012, 0.21, 0.85), "xy") for x in np.linspace(-0.2, 0.2, 6)]
    boxes += [((x - 0.01, -0.19, 0.15), (x + 0.01, 0.19, 0.18), "xz") for x in (-0.2, 0.2)]
    members = [trimesh.creation.box(bounds=np.array(box[:2])).subdivide().subdivide() for box in boxes]
    return trimesh.util.concatenate(members), [box[2] for box in boxes]


@pytest.mark.parametrize(
    ("prompt", "axis", "ratio"),
    [
        ("make the chair 80% wider", 0, 1.8),
        ("make the chair 25% narrower", 0, 0.75),
        ("make the chair 30% deeper", 1, 1.3),
        ("make the chair 40% taller", 2, 1.4),
    ],
)
def test_large_resize_preserves_sections_and_orientations(editor, prompt, axis, ratio):
    source, fixed_axes = create_slatted_chair()
    edited = editor.edit(source, prompt, steps=2, **POSE).mesh
    expected_ratios = np.where(np.arange(3) == axis, ratio, 1)
    assert edited.extents / source.extents == pytest.approx(expected_ratios, abs=0.025)
    assert np.degrees(np.arccos((edited.face_normals * source.face_normals).sum(axis=1).clip(-1, 1))).max() < 1.5
    before, after = (np.ptp(mesh.vertices.reshape(len(fixed_axes), -1, 3), axis=1) for mesh in (source, edited))
    is_fixed = np.array([[name in axes for name in "xyz"] for axes in fixed_axes])
    assert after[is_fixed] == pytest.approx(before[is_fixed], rel=0.06)


def test_large_resize_keeps_rows_evenly_spaced_and_symmetric(editor):
    source, fixed_axes = create_slatted_chair()
    edited = editor.edit(source, "make the chair 80% wider", steps=2, **POSE).mesh
    slat_positions = edited.vertices.reshape(len(fixed_axes), -1, 3)[6:12, :, 0].mean(axis=1)
    assert slat_positions == pytest.approx(-slat_positions[::-1], abs=1e-3)
    assert np.diff(slat_positions) == pytest.approx(np.diff(slat_positions).mean(), rel=0.1)


def test_other_mesh_follows_large_resize(editor):
    source, _ = create_slatted_chair()
    edit = editor.edit(source, "make the chair 80% wider", steps=2, **POSE)
    errors = np.linalg.norm(edit.apply_to(source.subdivide()).vertices - edit.mesh.subdivide().vertices, axis=1)
    assert np.quantile(errors, 0.95) < 0.002  # Where two members overlap, a point may follow either.


def test_lattice_basis_keeps_legs_plumb(editor, monkeypatch):
    monkeypatch.setattr(system, "MAX_VERTEX_BASIS_FACE_COUNT", 0)
    source, fixed_axes = create_slatted_chair()
    source.apply_scale(1.01)  # The editor caches the last mesh's system.
    edited = editor.edit(source, "make the chair 60% wider", steps=2, **POSE).mesh
    leg_displacements = (edited.vertices - source.vertices).reshape(len(fixed_axes), -1, 3)[:4, :, 0]
    assert np.abs(leg_displacements).min() > 0.1
    assert np.ptp(leg_displacements, axis=1).max() < 0.005


def test_dense_mesh_is_resized_on_its_decimation(editor):
    coarse, _ = create_slatted_chair()
    members = [member.subdivide().subdivide() for member in coarse.split()]
    source = trimesh.util.concatenate(members)
    assert len(source.faces) > MAX_UNDECIMATED_FACE_COUNT
    edited = editor.edit(source, "make the chair 80% wider", steps=2, **POSE).mesh
    assert edited.extents[0] == pytest.approx(1.8 * source.extents[0], rel=0.02)
    assert np.degrees(np.arccos((edited.face_normals * source.face_normals).sum(axis=1).clip(-1, 1))).max() < 1.5
    before, after = (np.ptp(mesh.vertices.reshape(len(members), -1, 3)[..., 0], axis=1) for mesh in (source, edited))
    assert after[before < 0.05] == pytest.approx(before[before < 0.05], rel=0.06)


def test_large_resize_combines_with_change_of_form(editor, chair):
    before = editor.measure(chair, **POSE)
    edited = editor.edit(chair, "make the chair 60% wider and the legs thinner", steps=2, **POSE).mesh
    assert edited.extents[0] == pytest.approx(1.6 * chair.extents[0], rel=0.02)
    assert editor.measure(edited, **POSE)["leg thickness"] < 0.9 * before["leg thickness"]


def test_refusal_states_an_amount_that_works(editor, chair, monkeypatch):
    monkeypatch.setattr(
        "ladis_core.editing.reshape_defects.find_side_effect", limit_height(1.2 * chair.extents[2], chair)
    )
    with pytest.raises(LadisError, match="Go no further than chair") as error:
        editor.edit(chair, "make the chair 40% taller", steps=2, **POSE)
    millimeters = int(re.search(r"(\d+) mm high", str(error.value))[1])
    edited = editor.edit(chair, f"chair height {millimeters} mm", steps=2, **POSE).mesh
    assert 1.13 < edited.extents[2] / chair.extents[2] <= 1.2


def limit_height(max_height, source):
    def find_side_effect(encoding, vertices, latent, requested_parts, tolerance):
        return "grow too tall" if np.ptp(vertices[:, 2]) * source.extents.max() > max_height else None

    return find_side_effect


@pytest.mark.parametrize("seed", range(5))
def test_t_junction_stays_on_its_edge(seed):
    rng = np.random.default_rng(seed)
    start, end, left, right = rng.uniform(-0.5, 0.5, (4, 3))
    vertices = np.array([start, end, left, right, start + rng.uniform(0.1, 0.9) * (end - start)])
    displacements = rng.normal(0, 0.02, (5, 3))
    closed = TJunctions(vertices, np.array([[0, 1, 2], [0, 3, 4], [4, 3, 1]])).close_gaps(displacements.copy())
    start, end, *_, junction = vertices + closed
    assert np.linalg.norm(np.cross(junction - start, end - start)) < 1e-9
    assert np.array_equal(closed[:4], displacements[:4])
