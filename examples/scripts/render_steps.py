"""Render the steps of an edit as numbered frames, with the file's camera and render settings.

blender -b --python-exit-code 1 -P render_steps.py -- INPUT.blend Chair OUTPUT_DIRECTORY "thinner legs" 20
"""

import sys
from pathlib import Path

import bpy
from bl_ext.user_default.ladis import api


def main(input_path: str, object_name: str, output_directory: str, prompt: str, step_count: str = "20") -> None:
    """Apply `prompt` to `object_name`, and render the original as frame 0 and then each step."""
    bpy.ops.wm.open_mainfile(filepath=input_path)
    edit = api.edit(bpy.data.objects[object_name], prompt, steps=int(step_count))
    for step_number in range(len(edit.steps) + 1):
        edit.show(step_number)
        bpy.context.scene.render.filepath = str(Path(output_directory, f"step-{step_number:03}").resolve())
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    main(*sys.argv[sys.argv.index("--") + 1 :])
