"""The resizing of objects without parts."""

import numpy as np
import pytest
import trimesh
from segmented_meshes import encode_canonical_mesh

from ladis_core.transfer.deformation_system import DeformationSystem
from ladis_core.transfer.deformer import Deformer
from ladis_core.transfer.symmetry import is_mirror_symmetric

DOOR = [((-0.45, -0.02, 0), (0.45, 0.02, 2)), ((0.33, -0.08, 1), (0.39, 0.08, 1.05))]
# Its pickets are unevenly spaced, and one post is taller.
FENCE = [
    *(((x, -0.02, 0), (x + 0.06, 0.02, height)) for x, height in ((-1, 1.4), (-0.7, 1), (-0.2, 1), (0.94, 1))),
    ((-1, 0.02, 0.6), (1, 0.05, 0.68)),
]


def encode_boxes(editor, boxes):
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(bounds)) for bounds in boxes])
    segmenter = editor.model_registry.load_bundle("generic").segmenter
    return encode_canonical_mesh(segmenter, mesh)


def measure_ratios(encoding, parameter, ratio):
    """Return the (3,) ratios of the whole object's extents, and the (box_count, 3) ratios of each box's."""
    latent = encoding.latent.clone()
    latent[encoding.latent_layout.parameter_indices[parameter]] += np.log(ratio)
    before = encoding.vertices
    after = before + Deformer(DeformationSystem(encoding), latent).compute_vertex_displacements(latent)
    box_extents = [np.ptp(vertices.reshape(-1, 8, 3), axis=1) for vertices in (before, after)]
    return np.ptp(after, axis=0) / np.ptp(before, axis=0), box_extents[1] / box_extents[0]


def test_plain_resize_keeps_the_sections_of_an_asymmetric_fence(editor):
    encoding = encode_boxes(editor, FENCE)
    assert not is_mirror_symmetric(encoding)
    ratios, box_ratios = measure_ratios(encoding, "platform.width", 1.2)
    assert ratios == pytest.approx([1.2, 1, 1], abs=0.02)
    np.testing.assert_allclose(box_ratios[:-1], 1, atol=0.02)


def test_wider_door_keeps_its_handle_and_deeper_door_is_thicker(editor):
    encoding = encode_boxes(editor, DOOR)
    assert is_mirror_symmetric(encoding)
    np.testing.assert_allclose(measure_ratios(encoding, "platform.width", 1.3)[1], [[1.3, 1, 1], [1, 1, 1]], atol=0.03)
    np.testing.assert_allclose(measure_ratios(encoding, "platform.depth", 1.5)[1], [[1, 1.5, 1]] * 2, atol=1e-4)
