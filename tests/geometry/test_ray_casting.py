import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from ladis_core.geometry.ray_casting import RayCaster


def test_transformed_caster_equals_caster_of_transformed_mesh():
    box = trimesh.creation.box((0.5, 0.4, 0.3))
    matrix = 2 * Rotation.from_rotvec((1, 2, 3)).as_matrix()
    translation = np.array([0.1, 0, -0.05])
    actual = RayCaster.from_mesh(box.vertices, box.faces).transform_frame(matrix, translation)
    expected = RayCaster.from_mesh((box.vertices - translation) @ np.linalg.inv(matrix), box.faces)
    rays = np.zeros((50, 3)), np.random.default_rng(0).normal(size=(50, 3))
    np.testing.assert_allclose(actual.compute_hit_distances(*rays), expected.compute_hit_distances(*rays), atol=1e-5)
    assert np.array_equal(actual.find_hits(*rays)[0], expected.find_hits(*rays)[0])
    np.testing.assert_allclose(actual.find_first_hits(*rays)[3], expected.find_first_hits(*rays)[3], atol=1e-5)
