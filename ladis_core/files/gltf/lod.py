"""The `MSFT_lod` levels of a glTF scene, which are outside its scene graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.errors import LadisError
from ladis_core.files.followers import Attachment
from ladis_core.files.gltf.container import GltfContainer
from ladis_core.files.gltf.scene import (
    NodeHierarchy,
    PrimitiveInstance,
    compute_vertex_slices,
    concatenate_instances,
    instantiate_primitives,
)
from ladis_core.files.mesh_data import MeshData
from ladis_core.files.polygons import check_geometry
from ladis_core.files.size_limits import check_limit
from ladis_core.geometry.vectors import apply_matrices

_DISPLACEMENT_TOLERANCE = 1e-3  # As a fraction of the level's extent.


class LodChain(NamedTuple):
    """All the lower levels of detail of one node, in world coordinates."""

    instances: list[PrimitiveInstance]
    surface: MeshData
    attachment: Attachment


def find_lod_chains(
    gltf: GltfContainer, hierarchy: NodeHierarchy, instances: Sequence[PrimitiveInstance]
) -> list[LodChain]:
    """Return a chain for each node with `MSFT_lod`. Its leaders are those of `instances` in the node's subtree."""
    if not hierarchy.lod_levels:
        return []
    objects_by_ancestor = defaultdict(list)
    for object_index, instance in enumerate(instances):
        for node_index in (instance.node, *hierarchy.list_ancestors(instance.node)):
            objects_by_ancestor[node_index].append(object_index)
    chains = []
    vertex_count = 0
    for node_index, matrices in hierarchy.lod_levels.items():
        if level_instances := instantiate_primitives(gltf, matrices, hierarchy.world_matrices):
            surface = concatenate_instances(level_instances)
            check_geometry(surface.vertices, surface.faces)
            vertex_count += len(surface.vertices)
            check_limit(vertex_count, "vertices")
            attachment = Attachment(surface.vertices, tuple(objects_by_ancestor[node_index]))
            chains.append(LodChain(level_instances, surface, attachment))
    return chains


def merge_shared_levels(
    chains: Sequence[LodChain], positions: Sequence[FloatArray]
) -> Iterator[tuple[LodChain, FloatArray]]:
    """Yield each of `chains` that moves, with its (n, 3) `positions`. A shared level moves only in the first chain.

    Raises:
        LadisError: Chains that share a level require different shapes for it.
    """
    displacements_by_level: dict[tuple[int, int], FloatArray] = {}
    for chain, vertices in zip(chains, positions, strict=True):
        displacements = vertices - chain.surface.vertices
        for instance, rows in zip(chain.instances, compute_vertex_slices(chain.instances), strict=True):
            local_displacements = apply_matrices(np.linalg.pinv(instance.matrix[..., :3, :3]), displacements[rows])
            level_key = (instance.node, instance.primitives[0])
            if level_key not in displacements_by_level:
                displacements_by_level[level_key] = local_displacements
                continue
            tolerance = _DISPLACEMENT_TOLERANCE * np.ptp(instance.local_mesh.vertices, axis=0).max()
            if not np.allclose(displacements_by_level[level_key], local_displacements, rtol=0, atol=tolerance):
                raise LadisError(
                    f"Several nodes share the MSFT_lod level {instance.local_mesh.object_names[0]!r}, and this edit "
                    "changes them differently. Edit all of them, or give each its own levels."
                )
            displacements[rows] = 0
        if displacements.any():
            yield chain, chain.surface.vertices + displacements
