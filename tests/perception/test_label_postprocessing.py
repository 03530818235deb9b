"""Corrections of the segmenter's labels."""

import numpy as np
import pytest
import trimesh

from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception import label_postprocessing


@pytest.mark.parametrize(
    ("direction", "expected"),
    [((0, 0, 1), "front_leg"), ((0, 1, 0), "side_stretcher"), ((0.9, 0.4, 0), "side_stretcher")],
)
def test_stretcher_label_is_dropped_only_from_a_vertical_member(editor, monkeypatch, direction, expected):
    member = trimesh.creation.cylinder(0.03, segment=[(0, 0, 0), direction])
    samples = sample_surface(member.vertices, member.faces, 256)
    probabilities = np.full((len(samples.points), len(CHAIR.slots)), 1e-9)
    probabilities[:, CHAIR.slot_indices["front_leg"]] = 0.4
    probabilities[30:, CHAIR.slot_indices["side_stretcher"]] = 0.6
    monkeypatch.setattr(label_postprocessing, "_predict_smoothed_probabilities", lambda *arguments: probabilities)
    corrections = np.full(len(samples.points), -1)
    slot_indices, _ = label_postprocessing.label_samples(editor.models.segmenter, samples, corrections)
    assert {CHAIR.slots[index].name for index in slot_indices[30:]} == {expected}
