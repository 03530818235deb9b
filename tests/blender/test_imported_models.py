"""Third-party chair models, loaded by Blender's importers."""

import os

import bpy
import numpy as np
import pytest
from scene_helpers import REPOSITORY_ROOT, get_evaluated_vertices, snapshot_scene

MODEL_DIRECTORY = REPOSITORY_ROOT.parent / "shared/chairs"
MODEL_NAMES = ["basemesh_dining-chair-01", "basemesh_office-chair", "eteks_chair"]
if "LADIS_TEST_ALL_CHAIRS" in os.environ:
    MODEL_NAMES = sorted(path.name for path in MODEL_DIRECTORY.glob("*/"))


@pytest.mark.skipif(not MODEL_DIRECTORY.is_dir(), reason="../shared/chairs does not exist")
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_imported_model_is_edited_and_reverted(name):
    importers = {".glb": bpy.ops.import_scene.gltf, ".gltf": bpy.ops.import_scene.gltf, ".obj": bpy.ops.wm.obj_import}
    if not (model_paths := [path for path in sorted((MODEL_DIRECTORY / name).iterdir()) if path.suffix in importers]):
        pytest.skip("the model has no glTF or OBJ file")
    importers[model_paths[0].suffix](filepath=str(model_paths[0]))
    original = snapshot_scene()
    original_vertices = get_evaluated_vertices()
    bpy.ops.ladis.edit(prompt="wider seat", steps=2)
    assert np.abs(get_evaluated_vertices() - original_vertices).max() > 0.01 * np.ptp(original_vertices, axis=0).max()
    bpy.ops.ladis.revert()
    assert snapshot_scene() == original
