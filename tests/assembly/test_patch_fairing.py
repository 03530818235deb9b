"""Patches that continue a smooth surface."""

import numpy as np
import pytest
import trimesh

from ladis_core.assembly.mesh_operations.hole_filling import compute_cap_weights, fill_holes
from ladis_core.assembly.mesh_operations.patch_fairing import fair_caps
from ladis_core.geometry.graft import Graft

RADIUS = 0.25


def remove_and_fair(mesh, is_removed):
    """Return the graft that closes the hole of the faces `is_removed` with a flat cap, and its faired version."""
    faces, donors = fill_holes(mesh.vertices, mesh.faces[~is_removed], lambda points: np.ones(len(points), bool))
    weights = compute_cap_weights(np.tile(np.eye(3), (len(faces), 1, 1)))
    graft = Graft(np.array(mesh.vertices), ~is_removed, faces, donors, weights, np.zeros(len(faces), bool))
    return graft, fair_caps(graft, np.array(mesh.faces))


@pytest.mark.parametrize("seed", range(3))
def test_patch_restores_a_sphere_under_a_blended_stub(seed):
    sphere = trimesh.creation.icosphere(4, RADIUS)
    direction = trimesh.unitize(np.random.default_rng(seed).normal(size=3))
    distances = np.linalg.norm(sphere.vertices - RADIUS * direction, axis=1)
    sphere.vertices += 0.04 * np.outer((1 - distances / 0.1).clip(0) ** 2, direction)
    _, graft = remove_and_fair(sphere, (distances[sphere.faces] < 0.05).any(axis=1))
    result = trimesh.Trimesh(graft.vertices, graft.get_result_faces(sphere.faces), process=False)
    assert result.is_watertight and result.is_winding_consistent
    assert np.linalg.norm(result.triangles, axis=2) == pytest.approx(RADIUS, abs=0.003)
    assert result.face_adjacency_angles.max() < np.radians(12)
    assert np.array_equal(graft.vertices[: len(sphere.vertices)], sphere.vertices)


def test_cap_between_long_faces_stays_flat():
    post = trimesh.creation.cylinder(0.03, 0.5)
    flat_graft, graft = remove_and_fair(post, post.face_normals[:, 2] > 0.9)
    assert len(flat_graft.faces) == 30 and graft is flat_graft


def test_cap_between_creases_stays_flat():
    post = trimesh.creation.box((0.05, 0.05, 0.2)).subdivide().subdivide().subdivide()
    flat_graft, graft = remove_and_fair(post, post.face_normals[:, 2] > 0.9)
    assert len(flat_graft.faces) == 30 and graft is flat_graft
