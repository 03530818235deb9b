import numpy as np
import pytest
import trimesh

from ladis_core.geometry.edge_split import split_edges


@pytest.mark.parametrize("seed", range(5))
def test_split_preserves_closed_surface(planks, seed):
    split_mask = (np.random.default_rng(seed).random(len(planks.edges_unique)) < 0.5)[planks.faces_unique_edges]
    interpolation_matrix, faces, parent_indices = split_edges(planks.faces, split_mask, len(planks.vertices))
    mesh = trimesh.Trimesh(interpolation_matrix @ planks.vertices, faces, process=False)
    assert mesh.is_watertight and mesh.volume == pytest.approx(planks.volume)
    assert np.allclose(np.bincount(parent_indices, mesh.area_faces), planks.area_faces)
    assert np.array_equal(np.bincount(parent_indices), 1 + split_mask.sum(axis=1))
