"""Results that are checked against their request: counts of welded members, and both sides of a removal."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from segmented_meshes import encode_canonical_mesh

from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.restructuring.members.pieces import Pieces
from ladis_core.assembly.restructuring.verification import validate_both_sides_removed


@pytest.mark.parametrize("cushion_count", [1, 2, 3])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_welded_cushions_are_split_at_their_seams(cushion_count, is_inverted):
    edges = np.linspace(-0.5, 0.5, cushion_count + 1)
    boxes = [trimesh.creation.box(bounds=[(x, 0, 0), (x + 1 / cushion_count, 0.3, 0.1)]) for x in edges[:-1]]
    mesh = trimesh.util.concatenate(boxes).subdivide().subdivide()
    faces = mesh.faces[:, ::-1] if is_inverted else mesh.faces
    pieces = Pieces(mesh.vertices, faces, np.zeros(len(faces), int)).split_at_seams(np.array([0]), 0.15)
    np.testing.assert_allclose(pieces.bounds[..., 0], [edges[:-1], edges[1:]], atol=1e-9)


@pytest.mark.parametrize(("removed_legs", "is_refused"), [((0, 1, 2, 3), False), ((0, 2), False), ((0, 1), True)])
def test_removal_from_one_side_is_refused(editor, planks, removed_legs, is_refused):
    landmarks = ChairLandmarks(encode_canonical_mesh(editor.models.segmenter, planks))
    graft = replace(landmarks.identity_graft, kept=~np.isin(np.arange(len(planks.faces)) // 12, removed_legs))
    with pytest.raises(UnsupportedChangeError, match="one side only") if is_refused else nullcontext():
        validate_both_sides_removed(landmarks, graft, "legs")


def test_new_rails_have_the_vertex_colors_of_each_side(editor, chair):
    chair.visual.vertex_colors = np.where(chair.vertices[:, :1] > 0, (255, 0, 0, 255), (0, 0, 0, 255)).astype(np.uint8)
    mesh = editor.edit(chair, "ladder back", steps=1, up="+Z", front="-Y").mesh
    x = mesh.vertices[:, 0]
    assert ((mesh.visual.vertex_colors[:, 0] > 127) == (x > 0))[np.abs(x) > 0.15].all()
