"""Export a sequence of deformations as an animated GLB with one morph target per step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.convert import build_gltf, split_vertices_by_attributes
from ladis_core.files.formats import GLB, MeshFormat, compute_format_rotation
from ladis_core.files.gltf.accessors import add_accessor
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.output import OutputFile
from ladis_core.files.size_limits import check_limit

_DURATION_SECONDS = 2.0
_HOLD_SECONDS = 1.0  # Without a final hold, a looping player would skip a stage that starts on the last keyframe.
_TARGET_BYTES_PER_VERTEX = 24  # A position offset and a normal offset, in float32.


@dataclass(frozen=True, eq=False)
class MorphSequence:
    """One stage of an animation: consecutive steps that share a topology.

    Attributes:
        surface: The rest mesh. That of the first stage is step 0.
        step_positions: (n, 3) vertex positions for each step of the stage.
        first_step: The step number of `step_positions[0]`.
    """

    surface: MeshData
    step_positions: Sequence[FloatArray]
    first_step: int = 1

    def scale_positions(self, factor: float) -> "MorphSequence":
        """Return a copy with all positions multiplied by `factor`."""
        surface = replace(self.surface, vertices=self.surface.vertices * factor)
        return MorphSequence(surface, [positions * factor for positions in self.step_positions], self.first_step)


def export_morph_glb(stages: Sequence[MorphSequence], source_format: MeshFormat, output: OutputFile) -> bytes:
    """Serialize `stages`, which use the axes of `source_format`, as a GLB whose rest pose is step 0.

    Core glTF cannot animate visibility, so each stage has a parent node that is scaled to zero while it is inactive.
    """
    target_vertex_count = sum(len(stage.surface.vertices) * len(stage.step_positions) for stage in stages)
    check_limit(_TARGET_BYTES_PER_VERTEX * target_vertex_count, "bytes")
    rotation = compute_format_rotation(source_format, GLB)
    transform = block_diag(rotation, 1)
    rest_meshes = [split_vertices_by_attributes(stage.surface.apply_transform(transform)) for stage in stages]
    gltf, mesh_sources = build_gltf(rest_meshes, output)
    keyframe_count = stages[-1].first_step + len(stages[-1].step_positions)
    times = np.linspace(0, _DURATION_SECONDS, keyframe_count)
    time_accessor = add_accessor(gltf, times[:, None], is_vertex_data=False)
    animation: Json = {"name": "Steps", "samplers": [], "channels": []}

    stage_nodes = []
    for stage_index, (stage, rest_mesh) in enumerate(zip(stages, rest_meshes, strict=True)):
        vertices_by_mesh = {
            mesh_index: vertex_indices
            for mesh_index, (surface_index, vertex_indices) in enumerate(mesh_sources)
            if surface_index == stage_index
        }
        animated_meshes = _add_morph_targets(gltf, stage, rest_mesh, rotation, vertices_by_mesh)
        nodes = gltf.tree["nodes"]
        node_indices = [index for index, node in enumerate(nodes) if node.get("mesh") in vertices_by_mesh]
        stage_nodes.append(node_indices)
        if animated_meshes:
            # Outside its steps a stage holds its nearest target. Only the first starts at rest, which is index -1.
            target_count = len(stage.step_positions)
            active_targets = np.minimum(np.arange(keyframe_count) - stage.first_step, target_count - 1)
            active_targets = active_targets.clip(0 if stage_index else -1)
            weights = active_targets[:, None] == np.arange(target_count)
            weight_accessor = add_accessor(gltf, weights.reshape(-1, 1), is_vertex_data=False)
            animated_nodes = [index for index in node_indices if nodes[index]["mesh"] in animated_meshes]
            _add_channels(animation, animated_nodes, "weights", {"input": time_accessor, "output": weight_accessor})
    if len(stages) > 1:
        start_times = times[[stage.first_step for stage in stages[1:]]]
        _animate_visibility(gltf, animation, stage_nodes, np.r_[0, start_times, _DURATION_SECONDS + _HOLD_SECONDS])
    if animation["channels"]:
        gltf.tree["animations"] = [animation]
    return gltf.to_bytes(output)


def _add_morph_targets(
    gltf: GltfContainer,
    stage: MorphSequence,
    rest_mesh: MeshData,
    rotation: FloatArray,
    vertices_by_mesh: dict[int, IntArray],
) -> set[int]:
    """Add a morph target per step to each glTF mesh that moves during `stage`, and return those meshes' indices.

    `rest_mesh` is the stage's surface after `rotation` and vertex splitting, and `vertices_by_mesh` indexes it.
    """
    surface = stage.surface
    source_indices = np.arange(len(rest_mesh.vertices))
    source_indices[rest_mesh.faces] = surface.faces
    moved_mask = np.zeros(len(surface.vertices), bool)
    for positions in stage.step_positions:
        moved_mask |= (positions != surface.vertices).any(axis=1)
    animated_meshes = {
        mesh_index: vertex_indices
        for mesh_index, vertex_indices in vertices_by_mesh.items()
        if moved_mask[source_indices[vertex_indices]].any()
    }
    if not animated_meshes:
        return set()
    for step_number, positions in enumerate(stage.step_positions, stage.first_step):
        displacements = (positions - surface.vertices)[source_indices] @ rotation.T
        deformed_mesh = rest_mesh.deformed(rest_mesh.vertices + displacements)
        offsets = {"POSITION": deformed_mesh.vertices - rest_mesh.vertices}
        if rest_mesh.normals is not None:
            offsets["NORMAL"] = deformed_mesh.normals - rest_mesh.normals
        for mesh_index, vertex_indices in animated_meshes.items():
            mesh = gltf.tree["meshes"][mesh_index]
            target = {name: add_accessor(gltf, values[vertex_indices]) for name, values in offsets.items()}
            mesh["primitives"][0].setdefault("targets", []).append(target)
            mesh.setdefault("extras", {}).setdefault("targetNames", []).append(f"Step {step_number}")
    return set(animated_meshes)


def _animate_visibility(gltf: GltfContainer, animation: Json, stage_nodes: list[list[int]], times: FloatArray) -> None:
    """Show the nodes of stage i from `times[i]` until `times[i + 1]`, in seconds."""
    time_accessor = add_accessor(gltf, times[:, None], is_vertex_data=False)
    nodes = gltf.tree["nodes"]
    visible_stages = np.minimum(np.arange(len(times)), len(stage_nodes) - 1)
    gltf.tree["scenes"] = [{"nodes": list(range(len(nodes), len(nodes) + len(stage_nodes)))}]
    for stage_index, children in enumerate(stage_nodes):
        scale_accessor = add_accessor(gltf, np.outer(visible_stages == stage_index, np.ones(3)), is_vertex_data=False)
        sampler = {"input": time_accessor, "output": scale_accessor, "interpolation": "STEP"}
        _add_channels(animation, [len(nodes)], "scale", sampler)
        nodes.append({"name": f"Stage {stage_index + 1}", "children": children, "scale": [float(stage_index == 0)] * 3})


def _add_channels(animation: Json, node_indices: list[int], path: str, sampler: Json) -> None:
    sampler_index = len(animation["samplers"])
    animation["samplers"].append(sampler)
    for node_index in node_indices:
        animation["channels"].append({"sampler": sampler_index, "target": {"node": node_index, "path": path}})
