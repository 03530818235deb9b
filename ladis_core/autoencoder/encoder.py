"""Encodes a mesh: samples its surface, labels the samples, estimates the cages and fits the primitives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.cages.estimation import estimate_layout
from ladis_core.autoencoder.latent import LatentLayout, get_latent_layout
from ladis_core.autoencoder.primitive_fitting import fit_primitives
from ladis_core.background import prefetch_properties
from ladis_core.categories.schema import Category, SlotRole
from ladis_core.errors import LadisError
from ladis_core.geometry.centerlines import compute_squareness, mirror_to_positive_x
from ladis_core.geometry.components import LabeledComponents
from ladis_core.geometry.pose import Pose
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.geometry.topology import MeshTopology
from ladis_core.geometry.triangles import compute_area_vectors, find_used_vertices
from ladis_core.perception.label_postprocessing import MIN_SLOT_SAMPLE_COUNT, label_samples
from ladis_core.perception.segmenter import Segmenter, sample_category_surface

_PROXY_FACE_SIZE = 0.002


@dataclass(frozen=True)
class Encoding:
    """A latent and its correspondence to the mesh. Positions are in the canonical frame of `pose`."""

    category: Category
    latent: Tensor
    pose: Pose
    vertices: FloatArray
    faces: IntArray
    used_vertex_indices: IntArray  # the vertices that some face references
    samples: SurfaceSamples
    slot_indices: IntArray  # (sample_count,)
    confidence: FloatArray  # (sample_count,) the probability of each sample's part
    known_topology: MeshTopology | None = None  # ignored unless it is of `faces`
    proxied_encoding: "Encoding | None" = None  # set by `create_dense_proxy`

    @property
    def is_dense_proxy(self) -> bool:
        """Whether this is the result of `create_dense_proxy`."""
        return self.proxied_encoding is not None

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the parts that have samples."""
        return tuple(self.category.parts[index] for index in np.unique(self.part_indices))

    @property
    def part_indices(self) -> IntArray:
        """(sample_count,) index into `category.parts` for each sample."""
        return self.category.slot_part_indices[self.slot_indices]

    @property
    def latent_layout(self) -> LatentLayout:
        """The meaning of each coordinate of `latent`."""
        return get_latent_layout(self.category)

    def compute_slot_mask(self, *selectors: str) -> BoolArray:
        """Return the (sample_count,) mask of the named slots, as in `Category.compute_slot_mask`."""
        return self.category.compute_slot_mask(self.slot_indices, *selectors)

    def compute_role_mask(self, *roles: SlotRole) -> BoolArray:
        """Return the (sample_count,) mask of the slots that have any of `roles`."""
        return np.isin(self.slot_indices, self.category.find_slots(*roles))

    @cached_property
    def topology(self) -> MeshTopology:
        """The mesh's connectivity."""
        if self.known_topology and self.known_topology.faces is self.faces:
            return self.known_topology
        return MeshTopology(self.vertices, self.faces)

    @cached_property
    def components(self) -> LabeledComponents:
        """The mesh's connected components."""
        return LabeledComponents(self.vertices, self.topology, self.samples)

    @cached_property
    def measurement_cache(self) -> dict[object, object]:
        """The results of the dimension operators that depend only on the undeformed mesh."""
        return {}

    @cached_property
    def area_vectors(self) -> FloatArray:
        """(face_count, 3) face normals, each with a length of twice the face's area."""
        return compute_area_vectors(self.vertices, self.faces)

    def create_dense_proxy(self) -> "Encoding":
        """Replace the mesh by a small face at each sample and a point opposite it, to emulate unlimited resolution."""
        samples = self.samples
        count = len(self.slot_indices)
        corner_offsets = np.stack([0 * samples.points, *samples.frames[:2]], axis=1)
        triangles = samples.points[:, None] + _PROXY_FACE_SIZE * corner_offsets
        vertices = np.concatenate([triangles.reshape(-1, 3), 2 * samples.medial_points - samples.points])
        indices = np.arange(count)
        faces = np.concatenate([np.arange(3 * count), 3 * count + indices.repeat(3)]).reshape(-1, 3)
        first_corner_weights = np.tile([1.0, 0, 0], (count, 1))
        samples = replace(
            samples,
            face_indices=indices,
            barycentric_weights=first_corner_weights,
            opposite_face_indices=count + indices,
            opposite_weights=first_corner_weights,
        )
        proxy = replace(self, vertices=vertices, faces=faces, used_vertex_indices=3 * indices, samples=samples)
        return replace(proxy, proxied_encoding=self)


def encode_mesh(
    segmenter: Segmenter,
    vertices: FloatArray,
    faces: IntArray,
    axes: FloatArray,
    corrections: IntArray,
    ray_caster: RayCaster | None = None,
) -> Encoding:
    """Encode a mesh of the category of `segmenter`.

    Args:
        segmenter: Labels the surface samples.
        vertices: (n, 3) positions in the world frame.
        faces: (m, 3) vertex indices.
        axes: (3, 3) the canonical x, y and z axes, as rows.
        corrections: (m,) part index of each face, or -1 where `segmenter` decides.
        ray_caster: An existing caster for the mesh, in the world frame.

    Raises:
        LadisError: The category's reference slot was not found.
    """
    category = segmenter.category
    used_indices = find_used_vertices(faces)  # An unreferenced vertex must not affect the size.
    pose = Pose.from_vertices(vertices.take(used_indices, axis=0), axes)
    vertices = pose.to_canonical_points(vertices)
    topology = MeshTopology(vertices, faces)
    prefetch_properties(topology, "vertex_components", "t_junctions")
    ray_caster = ray_caster and ray_caster.transform_frame(pose.axes * pose.size, pose.origin)
    samples = sample_category_surface(category, vertices, faces, ray_caster)
    slot_indices, confidence = label_samples(segmenter, samples, corrections[samples.face_indices])
    if (slot_indices == category.reference_slot_index).sum() < MIN_SLOT_SAMPLE_COUNT:
        raise LadisError(
            f"No {category.reference_slot} was found in this mesh. If it is a {category.name}, set `up` and `front`."
        )

    latent, origin = fit_latent(category, samples, slot_indices, next(segmenter.parameters()).device)
    samples = replace(samples, points=samples.points - origin)
    pose = replace(pose, origin=pose.to_world_points(origin))
    return Encoding(
        category,
        latent,
        pose,
        vertices - origin,
        faces,
        used_indices,
        samples,
        slot_indices,
        confidence,
        known_topology=topology,
    )


def fit_latent(
    category: Category, samples: SurfaceSamples, slot_indices: IntArray, device: torch.device
) -> tuple[Tensor, FloatArray]:
    """Fit cages and primitives to `samples`, whose slots are the (sample_count,) `slot_indices`.

    Returns:
        The (latent_size,) latent on `device`, and its (3,) origin in the frame of `samples`.
    """
    cpu_layout, origin = estimate_layout(category, samples, slot_indices)
    layout = replace(cpu_layout, values=cpu_layout.values.to(device))
    points, medial_points = layout.values.new_tensor(np.stack([samples.points, samples.medial_points]) - origin)
    primitives = fit_primitives(category, points, medial_points, torch.from_numpy(slot_indices).to(device), layout)
    # Normals distinguish a round shaft from a square one more reliably than positions do.
    for slot_index in category.find_slots("shaft"):
        slot_mask = slot_indices == slot_index
        normals = mirror_to_positive_x(samples.normals[slot_mask], samples.points[slot_mask] - origin)
        flat_fraction = min(1.0, abs(compute_squareness(normals)))  # of the perimeter
        primitives["section"][slot_index] = (1 - flat_fraction) / (1 - flat_fraction + flat_fraction * np.pi / 4)
    return get_latent_layout(category).pack_latent(layout, primitives), origin
