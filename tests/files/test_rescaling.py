"""A conversion to glTF is in metres, and no other save changes the scale."""

import numpy as np
import pytest

from ladis_core import LadisError
from ladis_core.files import open_mesh
from ladis_core.preview import save_steps


def export_scaled_mesh(chair, path, factor):
    chair.copy().apply_scale(factor).export(path)
    return path


def measure_size(path):
    return np.ptp(open_mesh(path).surface.vertices, axis=0).max()


@pytest.mark.parametrize(("factor", "unit_name"), [(1000, "millimetres"), (1 / 0.0254, "inches")])
def test_edit_is_rescaled_only_for_gltf(editor, chair, tmp_path, factor, unit_name):
    edit = editor.edit(export_scaled_mesh(chair, tmp_path / "in.stl", factor), "thinner legs", steps=2)
    (note,) = edit.save(tmp_path / "out.glb")
    save_steps(edit, tmp_path / "steps.glb")
    assert unit_name in note
    assert edit.save(tmp_path / "out.stl") == edit.save(tmp_path / "out.obj") == []
    sizes = [measure_size(tmp_path / name) for name in ("out.glb", "steps.glb", "out.stl", "out.obj")]
    assert sizes == pytest.approx(chair.extents.max() * np.array([1, 1, factor, factor]), rel=0.01)


def test_unknown_unit_is_rejected_until_specified(editor, chair, tmp_path):
    source = export_scaled_mesh(chair, tmp_path / "in.ply", 10_000)
    output = tmp_path / "out.gltf"
    with pytest.raises(LadisError, match="`units`"):
        editor.edit(source, "thinner legs", steps=2).save(output)
    assert not output.exists()
    editor.edit(source, "thinner legs", steps=2, units="mm").save(output)
    assert measure_size(output) == pytest.approx(10 * chair.extents.max(), rel=0.01)


def test_unknown_unit_with_furniture_size_is_written_unscaled(editor, chair, tmp_path):
    edit = editor.edit(export_scaled_mesh(chair, tmp_path / "in.ply", 2), "thinner legs", steps=2)
    assert edit.options.scale.metres_per_unit is None
    edit.save(tmp_path / "out.glb")
    assert measure_size(tmp_path / "out.glb") == pytest.approx(2 * chair.extents.max(), rel=0.01)


def test_gltf_source_is_not_rescaled(editor, chair, tmp_path):
    editor.edit(export_scaled_mesh(chair, tmp_path / "in.glb", 1000), "thinner legs", steps=2).save(
        tmp_path / "out.gltf"
    )
    assert measure_size(tmp_path / "out.gltf") == pytest.approx(1000 * chair.extents.max(), rel=0.01)


@pytest.mark.parametrize("factor", [1, 100, 1000, 1 / 0.0254])
def test_document_scale_is_estimated_from_bounds(chair, tmp_path, factor):
    document = open_mesh(export_scaled_mesh(chair, tmp_path / "in.stl", factor))
    document.save(document.surface.vertices, tmp_path / "out.glb")
    assert measure_size(tmp_path / "out.glb") == pytest.approx(chair.extents.max())


@pytest.mark.parametrize(("factor", "unit_name"), [(1000, "millimetres"), (1 / 0.3048, "feet")])
@pytest.mark.parametrize("feature", ["suggest", "complete"])
def test_assembled_chair_is_saved_in_meters(editor, chair, tmp_path, feature, factor, unit_name):
    path = export_scaled_mesh(chair, tmp_path / "in.ply", factor)
    result = editor.suggest(path, "arms", count=1)[0] if feature == "suggest" else editor.complete(path)
    assert unit_name in result.save(tmp_path / "out.glb")[0]
    assert measure_size(tmp_path / "out.glb") == pytest.approx(chair.extents.max(), rel=0.01)
