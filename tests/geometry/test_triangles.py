import numpy as np
import pytest
import trimesh

from ladis_core.geometry.triangles import compact_faces, compute_area_vectors


def test_area_vectors_equal_cross_products():
    sphere = trimesh.creation.icosphere(5)
    np.testing.assert_allclose(compute_area_vectors(sphere.vertices, sphere.faces), sphere.triangles_cross, atol=1e-15)


@pytest.mark.parametrize("seed", range(8))
def test_compacted_faces_reference_the_same_vertices(seed):
    rng = np.random.default_rng(seed)
    faces = 1000 * seed + rng.integers(20, size=(seed**2, 3))
    used_indices, local_faces = compact_faces(faces)
    assert np.array_equal(used_indices, np.unique(faces))
    assert np.array_equal(used_indices[local_faces], faces)
