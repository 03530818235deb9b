"""Pairs of generated meshes that differ in generator parameters. The difference of their latents is the supervision.

Both meshes of a pair are encoded in one frame and at the same points of their surfaces. With independent samples, the
noise of the fit would exceed most differences.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import fit_latent
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.generation import LabeledMesh
from ladis_core.categories.parameter_changes import Change, ParameterChanges
from ladis_core.categories.registry import load_generator
from ladis_core.categories.schema import Category
from ladis_core.dataset.latent_offsets import compute_sparsest_offset
from ladis_core.geometry.pose import Pose
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.geometry.triangles import compute_area_vectors
from ladis_core.perception.segmenter import sample_category_surface

CHANGES_PER_SHAPE = 6
_MAX_ATTEMPT_COUNT = 14  # for one shape, since a change has no effect on a shape that lacks its part


class ShapeFamily:
    """The generated mesh of `seed`, and its variants under changes of its parameters.

    Attributes:
        latent: (latent_size,) the encoding of the unchanged mesh, with the generator's own slot labels.
    """

    def __init__(self, category: Category, seed: int) -> None:
        self._category, self._seed = category, seed
        self._mesh = load_generator(category)(seed)
        self._pose = Pose.from_vertices(self._mesh.vertices)
        vertices = self._pose.to_canonical_points(self._mesh.vertices)
        self._samples = sample_category_surface(category, vertices, self._mesh.faces)
        self.latent = self._fit_latent(self._mesh, self._samples)

    def measure_offset(self, changes: ParameterChanges, change: Change) -> FloatArray | None:
        """Return the (latent_size,) effect of `change`, or None if it has none or changes which members exist."""
        target_parameters = changes.apply_change(self._mesh.parameters, change)
        source, target = self._mesh, self._generate_variant(target_parameters)
        if changes.ranges and not changes.has_fixed_target(change):  # Stepping back undoes any shortening by a clamp.
            source_parameters = changes.apply_change(target_parameters, change, -1)
            if any(
                not np.isclose(*(getattr(row, name) for row in (source_parameters, source.parameters)))
                for name in changes.ranges
            ):
                source = self._generate_variant(source_parameters)
        if _is_same_mesh(source, target) or not np.array_equal(np.unique(source.slots), np.unique(target.slots)):
            return None
        latents = (torch.from_numpy(self._encode_variant(mesh)) for mesh in (source, target))
        return compute_sparsest_offset(get_latent_layout(self._category), *latents).numpy()

    def _generate_variant(self, parameters: Any) -> LabeledMesh[Any]:
        return load_generator(self._category)(self._seed, lambda _: parameters)

    def _encode_variant(self, mesh: LabeledMesh[Any]) -> FloatArray:
        if mesh is self._mesh:
            return self.latent
        vertices = self._pose.to_canonical_points(mesh.vertices)
        if np.array_equal(mesh.faces, self._mesh.faces):
            return self._fit_latent(mesh, self._move_samples(vertices))
        return self._fit_latent(mesh, sample_category_surface(self._category, vertices, mesh.faces))

    def _move_samples(self, vertices: FloatArray) -> SurfaceSamples:
        """Return the samples of the unchanged mesh at the same barycentric coordinates of a variant's `vertices`."""
        samples, faces = self._samples, self._mesh.faces
        points = np.einsum("nk,nkd->nd", samples.barycentric_weights, vertices[faces[samples.face_indices]])
        opposite_points = np.einsum(
            "nk,nkd->nd", samples.opposite_weights, vertices[faces[samples.opposite_face_indices]]
        )
        normals = compute_area_vectors(vertices, faces[samples.face_indices]) + 1e-12 * samples.normals
        normals *= np.sign((normals * samples.normals).sum(1, keepdims=True)) / np.linalg.norm(
            normals, axis=1, keepdims=True
        )
        thicknesses = np.abs(((points - opposite_points) * normals).sum(1)) * (samples.ray_distances[:, 0] > 0)
        ray_distances = np.column_stack([thicknesses, samples.ray_distances[:, 1:]])
        return replace(samples, points=points, normals=normals, ray_distances=ray_distances)

    def _fit_latent(self, mesh: LabeledMesh[Any], samples: SurfaceSamples) -> FloatArray:
        return fit_latent(self._category, samples, mesh.slots[samples.face_indices], torch.device("cpu"))[0].numpy()


def generate_pair_record(category: Category, seed: int, fixed_targets_only: bool = False) -> FloatArray:
    """Encode the mesh of `seed` and up to CHANGES_PER_SHAPE of its variants.

    Args:
        category: Supplies the generator.
        seed: Selects the mesh and its changes.
        fixed_targets_only: Whether to try only the changes whose size depends on the source.

    Returns:
        (1 + CHANGES_PER_SHAPE, 1 + latent_size) rows: the latent, and then the offset of each variant. The first
        column has the variant's index into `ParameterChanges.list_changes`, or -1 in the first and in unused rows.
    """
    changes, family = ParameterChanges.from_category(category), ShapeFamily(category, seed)
    change_list = changes.list_changes()
    rows = [np.r_[-1, family.latent]]
    indices = [
        index for index, change in enumerate(change_list) if not fixed_targets_only or changes.has_fixed_target(change)
    ]
    for index in np.random.default_rng(seed).permutation(indices)[:_MAX_ATTEMPT_COUNT]:
        if (
            len(rows) <= CHANGES_PER_SHAPE
            and (offset := family.measure_offset(changes, change_list[index])) is not None
        ):
            rows.append(np.r_[index, offset])
    unused_row = np.r_[-1, np.zeros_like(family.latent)]
    return np.array(rows + [unused_row] * (1 + CHANGES_PER_SHAPE - len(rows)), np.float32)


def _is_same_mesh(first: LabeledMesh[Any], second: LabeledMesh[Any]) -> bool:
    return first.vertices.shape == second.vertices.shape and np.allclose(first.vertices, second.vertices, atol=1e-6)
