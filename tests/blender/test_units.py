"""The `units` option: one Blender unit is the stated unit."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from scene_helpers import create_selected_chair, get_evaluated_vertices, get_object, save_and_reopen, snapshot_scene


@pytest.mark.parametrize(("units", "meters_per_unit"), [("ft", 0.3048), ("mm", 0.001)])
def test_prompt_length_is_converted_to_units(units, meters_per_unit, tmp_path):
    create_selected_chair().data.transform(Matrix.Scale(1 / meters_per_unit, 4))
    bpy.ops.ladis.edit(prompt="seat 10 cm higher", units=units, steps=1)
    assert np.ptp(get_evaluated_vertices()[:, 2]) * meters_per_unit == pytest.approx(1, abs=0.005)
    save_and_reopen(tmp_path)
    bpy.ops.ladis.set_strength(strength=0.5)
    assert np.ptp(get_evaluated_vertices()[:, 2]) * meters_per_unit == pytest.approx(0.95, abs=0.005)


def test_unknown_units_are_rejected(api):
    create_selected_chair()
    expected = snapshot_scene()
    with pytest.raises(api.LadisError, match="mm, cm, m, in, ft, not 'yd'"):
        api.edit(get_object(), "wider seat", units="yd")
    assert snapshot_scene() == expected


def test_stated_units_override_scene_unit_scale(api):
    bpy.context.scene.unit_settings.scale_length = 0.01
    api.edit(create_selected_chair(), "seat 10 cm higher", units="m", steps=1)
    assert np.ptp(get_evaluated_vertices()[:, 2]) == pytest.approx(1, abs=0.005)
