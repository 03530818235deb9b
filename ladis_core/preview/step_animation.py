"""Export the steps of an edit as an animated GLB."""

import os
from collections.abc import Sequence
from itertools import groupby
from typing import Protocol

from trimesh import Trimesh

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files import Document, OutputFile
from ladis_core.files.document import describe_lost_features
from ladis_core.files.formats import GLB
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.morph_targets import MorphSequence, export_morph_glb
from ladis_core.files.patch_application import apply_graft
from ladis_core.files.rescaling import is_rescaling_required
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.units import Scale

_INVERSION_ITERATION_COUNT = 3


class AnimationStep(Protocol):
    """The part of an edit's step that an animation needs. Coordinates are in the source's frame and units."""

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) deformed positions of the source's vertices."""

    @property
    def graft(self) -> Graft | None:
        """The change of topology, if any."""

    @property
    def mesh(self) -> Trimesh:
        """The resulting mesh."""

    @property
    def source_faces(self) -> IntArray:
        """For each face of a decoded mesh, the index of the source face that supplies its color."""

    def move(self, points: FloatArray) -> FloatArray:
        """Return the deformed positions of (k, 3) `points`."""


class AnimationOptions(Protocol):
    """The options of an edit that an animation needs."""

    @property
    def result(self) -> str:
        """The result mode: "keep" or "decoded"."""

    @property
    def scale(self) -> Scale:
        """The length of the source's unit."""


class AnimatedEdit(Protocol):
    """The part of an edit that an animation needs."""

    @property
    def source(self) -> Document:
        """The input document."""

    @property
    def steps(self) -> Sequence[AnimationStep]:
        """The steps, of which the last is the result."""

    @property
    def options(self) -> AnimationOptions:
        """The options that the edit was made with."""


def save_steps(edit: AnimatedEdit, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
    """Write the steps of an edit as a GLB with one morph target for each.

    Args:
        edit: A result of `Editor.edit`.
        path: The output file, which must end in ".glb".
        overwrite: Whether an existing file may be replaced.

    Returns:
        Notes on the source's features that the file does not keep.
    """
    output = OutputFile.from_path(path, overwrite, ".glb")
    source = edit.source
    if edit.options.result == "decoded":
        stages = [_build_decoded_stage(source, edit.steps)]
        retained_features = frozenset({"normals", "colours"})
    else:
        stages = _build_stages(source.surface, edit.steps)
        retained_features = GLB.supported_features
    # An unknown unit is not an error here, because the file is only a preview.
    if is_rescaling_required(source.format, GLB) and (factor := edit.options.scale.metres_per_unit or 1) != 1:
        stages = [stage.scale_positions(factor) for stage in stages]
    output.write(lambda: export_morph_glb(stages, source.format, output))
    return describe_lost_features("The steps file", source.surface.get_features() - retained_features)


def _build_decoded_stage(source: Document, steps: Sequence[AnimationStep]) -> MorphSequence:
    """Animate only the last decoded mesh, because marching cubes gives each step a different topology.

    Its rest positions are found by inverting the last step's deformation with fixed-point iteration.
    """
    last_step = steps[-1]
    final_mesh = source.transfer_colors(last_step.mesh, last_step.source_faces)
    rest_positions = final_mesh.vertices
    for _ in range(_INVERSION_ITERATION_COUNT):
        rest_positions = rest_positions + final_mesh.vertices - last_step.move(rest_positions)
    residuals = final_mesh.vertices - last_step.move(rest_positions)
    step_positions = [step.move(rest_positions) + residuals for step in steps]
    return MorphSequence(final_mesh.deformed(rest_positions + residuals), step_positions)


def _build_stages(source: MeshData, steps: Sequence[AnimationStep]) -> list[MorphSequence]:
    """Create a stage for each run of `steps` that share a topology."""
    grafts = [graft for step in steps if (graft := step.graft)]
    if not grafts:
        return [MorphSequence(source, [step.vertices for step in steps])]
    stages = [MorphSequence(source, [])]
    first_step = 1
    for _, group in groupby(grafts, _get_topology_key):
        stage_grafts = list(group)
        # At the middle step neither growing nor shrinking parts are degenerate, so both have valid normals.
        surface, vertex_indices, _ = apply_graft(source, stage_grafts[len(stage_grafts) // 2])
        stages.append(MorphSequence(surface, [graft.vertices[vertex_indices] for graft in stage_grafts], first_step))
        first_step += len(stage_grafts)
    return stages


def _get_topology_key(graft: Graft) -> tuple[bytes, bytes]:
    return graft.kept.tobytes(), graft.faces.tobytes()
