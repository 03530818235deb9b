"""Depth cubes, and the equivariance of the network that classifies them."""

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

from ladis_core.geometry.directions import CUBE_ROTATIONS
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.perception.category_classifier import TILTED_CLASS, CategoryClassifier
from ladis_core.perception.depth_cube import DEPTH_SHAPE, RESOLUTION, DepthCube


def render_cube(mesh, axes):
    vertices = np.array(mesh.vertices)
    return DepthCube.from_mesh(vertices, RayCaster.from_mesh(vertices, mesh.faces), axes)


def create_steps():
    """Return boxes in the unit cube whose faces lie between pixels, so that no ray's offset affects its depth."""
    bounds = [((0, 0, 0), (1, 1, 0.25)), ((0, 0.75, 0.25), (1, 1, 1)), ((0, 0.25, 0.25), (0.125, 0.75, 0.5))]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in bounds])


def test_depths_are_distances_from_the_box():
    cube = render_cube(create_steps().apply_scale((0.5, 1, 0.8)), np.eye(3))
    np.testing.assert_allclose(cube.extents, (0.5, 1, 0.8))
    np.testing.assert_allclose(cube.depths[2, 1, -1], np.repeat([0.75, 0.75, 0.75, 0], RESOLUTION // 4), atol=1e-5)
    assert cube.depths[0, 0, 0, -1] == 1


@pytest.mark.parametrize(("degrees", "expected"), [(0, [True] * 3), (1, [False, False, True])])
def test_alignment_mask_detects_a_slight_yaw(degrees, expected):
    axes = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    assert render_cube(create_steps(), axes).compute_alignment_mask().tolist() == expected


@pytest.mark.parametrize("rotation", CUBE_ROTATIONS[::5])
def test_symmetry_mask_detects_only_the_mirror_plane(rotation):
    bounds = [((0, 0, 0), (1, 1, 0.25)), ((0.3, 0.8, 0.25), (0.7, 1, 1))]
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in bounds])
    np.testing.assert_array_equal(render_cube(mesh, rotation).compute_symmetry_mask(), rotation[:, 0] != 0)


def test_rotating_the_box_permutes_the_frames():
    torch.manual_seed(0)
    network = CategoryClassifier().eval().requires_grad_(False)
    cubes = [render_cube(create_steps().apply_scale((0.5, 1, 0.8)), axes) for axes in CUBE_ROTATIONS]
    depths, extents = (
        torch.tensor(np.array([getattr(c, name) for c in cubes])).float() for name in ("depths", "extents")
    )
    scores_by_frame = []
    for cube, scores in zip(cubes, network(depths, extents).numpy(), strict=True):
        scores_by_frame.append(scores[np.lexsort((CUBE_ROTATIONS @ cube.axes + 0.0).reshape(-1, 9).T)])
    assert np.ptp(scores_by_frame[0], axis=0).min() > 0.01
    assert np.ptp(scores_by_frame, axis=0).max() < 1e-3


def test_network_runs_on_meta_device():
    network = CategoryClassifier().to("meta")
    output = network(torch.empty(2, *DEPTH_SHAPE, device="meta"), torch.empty(2, 3, device="meta"))
    output.sum().backward()
    assert output.shape == (2, 24, TILTED_CLASS + 1)
