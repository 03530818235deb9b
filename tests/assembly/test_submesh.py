import numpy as np
import pytest
import trimesh

from ladis_core.assembly.mesh_operations.hole_filling import fill_holes
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.geometry.graft import Graft


def create_slicing_graft(vertices, faces, height):
    sliced = Submesh.from_mesh(vertices, faces).slice_at_height(height)
    return sliced.add_to_graft(Graft.from_unchanged_mesh(vertices, faces))


@pytest.mark.parametrize("seed", range(5))
def test_sliced_and_capped_solid_is_watertight(seed):
    rng = np.random.default_rng(seed)
    rotation = trimesh.transformations.random_rotation_matrix(rng.random(3))
    torus = trimesh.creation.torus(0.3, 0.1).apply_transform(rotation)
    height = rng.uniform(-0.05, 0.05)
    sliced = Submesh.from_mesh(torus.vertices, torus.faces).slice_at_height(height)
    triangles = sliced.vertices[sliced.faces]
    assert np.allclose(sliced.barycentric_weights @ torus.triangles[sliced.source_face_indices], triangles)
    lower_faces = sliced.faces[triangles[..., 2].mean(axis=1) < height]
    cap_faces, _ = fill_holes(sliced.vertices, lower_faces, lambda points: np.ones(len(points), bool))
    assert trimesh.Trimesh(sliced.vertices, np.concatenate([lower_faces, cap_faces]), process=False).is_watertight


def test_composed_graft_weights_refer_to_source_faces():
    box = trimesh.creation.box()
    first = create_slicing_graft(box.vertices, box.faces, 0.1)
    second = create_slicing_graft(first.vertices, first.get_result_faces(box.faces), -0.2)
    composed = first.compose_with(second)
    assert np.allclose(composed.weights @ box.triangles[composed.donors], composed.vertices[composed.faces])
