"""Edit every chair in a directory of .blend files, and save the results to another directory.

    blender -b --python-exit-code 1 -P edit_folder.py -- INPUT_DIRECTORY OUTPUT_DIRECTORY "thinner legs"

A chair is a top-level object with "chair" in its name, together with its children.
"""

import sys
from pathlib import Path

import bpy
from bl_ext.user_default.ladis import api


def main(input_directory: str, output_directory: str, prompt: str) -> None:
    """Apply `prompt` to each file in `input_directory`. A file that exists in `output_directory` is skipped."""
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    for input_path in sorted(Path(input_directory).glob("*.blend")):
        output_path = Path(output_directory, input_path.name).resolve()
        if output_path.exists():
            print(f"{input_path.name}: skipped, because {output_path} exists")
            continue
        bpy.ops.wm.open_mainfile(filepath=str(input_path))
        chairs = [obj for obj in bpy.context.view_layer.objects if not obj.parent and "chair" in obj.name.lower()]
        for chair in api.distinct(chairs):
            try:
                outcome = "; ".join(api.edit(chair, prompt).report)
            except api.LadisError as error:
                outcome = f"unchanged. {error}"
            print(f"{input_path.name}, {chair.name}: {outcome}")
        bpy.ops.wm.save_as_mainfile(filepath=str(output_path))


if __name__ == "__main__":
    main(*sys.argv[sys.argv.index("--") + 1 :])
