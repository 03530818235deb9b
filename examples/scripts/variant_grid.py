"""Arrange edited copies of a chair in a grid, with a row for each prompt and a column for each strength.

blender -b --python-exit-code 1 -P variant_grid.py -- INPUT.blend Chair OUTPUT.blend "thinner legs" "taller back"
"""

import sys
from pathlib import Path

import bpy
from bl_ext.user_default.ladis import api
from mathutils import Vector

STRENGTHS = (0.5, 1.0, 1.5)
GRID_SPACING = 1.0  # In scene units.


def main(input_path: str, object_name: str, output_path: str, *prompts: str) -> None:
    """Add the variants of `object_name` beside it, and save the scene to `output_path`, which must not exist."""
    if Path(output_path).exists():
        raise FileExistsError(output_path)
    bpy.ops.wm.open_mainfile(filepath=input_path)
    chair = bpy.data.objects[object_name]
    for row_index, prompt in enumerate(prompts):
        for column_index, strength in enumerate(STRENGTHS, 1):
            variant = api.edit(chair, prompt, strength=strength, copy=True).objects[0]
            variant.name = f"{prompt} x{strength}"
            variant.location = chair.location + GRID_SPACING * Vector((column_index, row_index, 0))
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(output_path).resolve()))


if __name__ == "__main__":
    main(*sys.argv[sys.argv.index("--") + 1 :])
