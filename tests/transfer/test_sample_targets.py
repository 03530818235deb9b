"""Targets of members that differ from their fitted primitives."""

import numpy as np
import pytest
import trimesh

POSE = {"up": "+Z", "front": "-Y"}


def test_thicker_back_keeps_its_wave(editor, planks):
    back = trimesh.creation.box(bounds=[(-0.22, 0.17, 0.46), (0.22, 0.22, 0.95)])
    back = back.subdivide().subdivide().subdivide().subdivide()
    heights = (back.vertices[:, 2] - 0.46) / 0.49
    is_front, is_rear = (np.isclose(back.vertices[:, 1], y) for y in (0.17, 0.22))
    wave = np.sin(2 * np.pi * heights)
    back.vertices[:, 1] += 0.025 * wave
    source = trimesh.util.concatenate([back, trimesh.Trimesh(planks.vertices[:40], planks.faces[:60], process=False)])

    shifts = (editor.edit(source, "thicker back", steps=2, **POSE).mesh.vertices - source.vertices)[: len(wave), 1]
    assert shifts[is_rear].mean() - shifts[is_front].mean() > 0.01
    is_upper = heights > 0.15
    assert np.polyfit(wave[is_upper], shifts[is_upper], 1)[0] == pytest.approx(0, abs=0.0015)


def test_leg_on_the_mirror_plane_keeps_its_section_when_splayed(editor):
    feet = 0.2 * np.array([(0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)])
    legs = [trimesh.creation.cylinder(0.022, segment=[foot, 0.8 * foot + (0, 0, 0.6)], sections=12) for foot in feet]
    seat = trimesh.creation.cylinder(0.21, segment=[(0, 0, 0.59), (0, 0, 0.63)])
    source = trimesh.util.concatenate([*legs, seat])

    edited = editor.edit(source, "more splayed legs", steps=2, category="chair", **POSE).mesh
    is_foot = source.vertices[:, 2] < 0.01
    sections = edited.vertices[is_foot, :2].reshape(4, -1, 2)
    assert np.linalg.norm(sections.mean(axis=1), axis=1).min() > 0.22
    assert np.ptp(sections, axis=1) == pytest.approx(np.full((4, 2), 0.044), abs=0.005)
