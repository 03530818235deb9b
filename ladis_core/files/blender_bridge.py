"""Read and write the formats that need Blender, by running `blender_convert.py` with GLB as the intermediate format."""

import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray
from ladis_core.errors import LadisError
from ladis_core.files.formats import BLENDER_SCRIPT, GLB, PLY, compute_format_rotation, find_blender
from ladis_core.files.gltf import GltfFile
from ladis_core.files.output import OutputFile
from ladis_core.files.references import read_file_bytes

TIMEOUT_SECONDS = 900
MAX_RELATIVE_ERROR = 0.1  # of the largest displacement. A modifier reproduces a deformation only approximately.
_ERROR_PREFIX = "Cannot convert"
_REBUILD_NOTE = (
    "{name} was rebuilt from triangles, through GLB. It does not keep polygons, modifiers, or materials and other "
    "data that glTF cannot store. The add-on keeps them."
)


class BlenderFile(GltfFile):
    """A file that Blender has converted to GLB. Its surface is in glTF's frame and in meters.

    Attributes:
        path: The absolute path of the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with TemporaryDirectory(prefix="ladis-") as directory:
            glb_path, references_path = Path(directory, "model.glb"), Path(directory, "references.json")
            _run_conversion(self.path, glb_path, "--list-references", references_path)
            super().__init__(read_file_bytes(glb_path), self.path.parent)
            self.references = list(map(Path, json.loads(references_path.read_bytes())))
        self._moved_marker_positions = _get_marker_positions(self)

    def move_attachments(self, points: Sequence[np.ndarray]) -> Self:
        """Return a copy in which each of `attachments` has the corresponding (k, 3) `points`."""
        result = super().move_attachments(points)
        result._moved_marker_positions = np.reshape(points[: len(self.marker_names)], (-1, 3))
        return result

    def convert_deformed(self, vertices: FloatArray, output_path: Path, final_directory: Path) -> bool:
        """Displace the original scene to match the (n, 3) `vertices` and the markers, and export it to `output_path`.

        The relative paths of a .blend start from `final_directory`.

        Returns:
            Whether the evaluated scene matches. It does not if a modifier or a constraint distorts the displacements.
        """
        surface = self.surface
        object_indices = np.full(len(vertices), -1)
        object_indices[surface.faces] = surface.broadcast_to_faces(surface.face_object_indices)[:, None]
        to_blender = compute_format_rotation(GLB, PLY).T  # Blender, like PLY, has Z up.
        displacements = vertices - surface.vertices
        with TemporaryDirectory(prefix="ladis-") as directory:
            displacements_path, evaluated_path = Path(directory, "displacements.npz"), Path(directory, "evaluated.glb")
            np.savez(
                displacements_path,
                names=[names[0] for names in surface.get_name_paths()],
                name_indices=object_indices,
                positions=surface.vertices @ to_blender,
                displacements=displacements @ to_blender,
                marker_names=np.array(self.marker_names, str),
                marker_offsets=(self._moved_marker_positions - _get_marker_positions(self)) @ to_blender,
            )
            flags = "--displace", displacements_path, "--also-write", evaluated_path, "--relative-to", final_directory
            _run_conversion(self.path, output_path, *flags)
            evaluated = GltfFile(read_file_bytes(evaluated_path), self.path.parent)
        error = max(
            _compute_hausdorff_distance(vertices, evaluated.surface.vertices),
            _compute_hausdorff_distance(self._moved_marker_positions, _get_marker_positions(evaluated)),
        )
        round_off = 8 * np.finfo(np.float32).eps * np.abs(vertices).max()
        return bool(error <= MAX_RELATIVE_ERROR * np.linalg.norm(displacements, axis=1).max() + round_off)


def write_with_blender(
    output: OutputFile,
    save_glb: Callable[[Path], list[str]],
    convert_original: Callable[[Path, Path], bool] | None = None,
) -> list[str]:
    """Write `output` and its textures in a format that needs Blender.

    Args:
        output: The destination.
        save_glb: Writes the model to a GLB path, and returns its notes.
        convert_original: Tried first. Writes the model to a path in the format of `output`, for use in a directory,
            and returns whether that file is accurate.

    Returns:
        Notes on the features that the output does not keep.
    """
    notes: list[str] = []

    def serialize_file() -> bytes:
        with TemporaryDirectory(prefix="ladis-") as directory:
            staged_path = Path(directory, "original", output.path.name)
            staged_path.parent.mkdir()
            if not (convert_original and convert_original(staged_path, output.path.parent.absolute())):
                glb_path, staged_path = Path(directory, "model.glb"), Path(directory, "rebuilt", output.path.name)
                staged_path.parent.mkdir()
                notes.extend([*save_glb(glb_path), _REBUILD_NOTE.format(name=output.path.name)])
                _run_conversion(glb_path, staged_path)
            _add_textures(staged_path, output)
            return staged_path.read_bytes()

    output.write(serialize_file)
    return notes


def _get_marker_positions(file: GltfFile) -> FloatArray:
    return np.reshape([marker.points for marker in file.attachments[: len(file.marker_names)]], (-1, 3))


def _compute_hausdorff_distance(first: FloatArray, second: FloatArray) -> float:
    return max(KDTree(first).query(second)[0].max(initial=0), KDTree(second).query(first)[0].max(initial=0))


def _add_textures(staged_path: Path, output: OutputFile) -> None:
    """Add the files that Blender wrote beside `staged_path` as sidecars, whose names the model has already fixed."""
    for path in staged_path.parent.rglob("*"):
        name = path.relative_to(staged_path.parent).as_posix()
        if path.is_file() and path != staged_path and output.add_sidecar(name, path.read_bytes()) != name:
            raise LadisError(f"its texture would replace {output.path.parent / name}. Write to another directory")


def _run_conversion(input_path: Path, output_path: Path, *flags: str | Path) -> None:
    """Convert between two absolute paths, or raise a LadisError with the cause that Blender printed."""
    blender_flags: list[str | Path] = ["--background", "--factory-startup", "--python", BLENDER_SCRIPT]
    try:
        process = subprocess.run(
            [find_blender(input_path), *blender_flags, "--", input_path, output_path, *flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise LadisError(f"Blender did not finish within {TIMEOUT_SECONDS} s") from error
    if not output_path.exists():  # Blender's exit code is 0 even if a script raises.
        last_line = process.stderr.strip().rpartition("\n")[2] or f"exit code {process.returncode}"
        cause = process.stderr.partition(f"{_ERROR_PREFIX} {input_path}: ")[2].partition("\n")[0]
        raise LadisError((cause or f"Blender failed ({last_line})").rstrip("."))
