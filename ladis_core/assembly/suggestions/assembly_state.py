"""A chair after parts have been removed or added, in its canonical frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.part_library import PART_SAMPLE_COUNT
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.mesh_operations.attribute_transfer import add_textured_member
from ladis_core.assembly.mesh_operations.crossbars import shorten_crossbars
from ladis_core.assembly.mesh_operations.part_removal import PartRemoval, remove_faces, remove_part
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.chair import CHAIR
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception.label_postprocessing import MIN_PART_SAMPLE_COUNT

RAIL_SLOTS = ("side_rail", "front_rail", "rear_rail")
_PANEL_SLOTS = ("seat", "panel", "arm_panel")  # boards or upholstery; the other slots are frame
_MIN_REMOVED_FRACTION = 0.5  # of a part's samples
_MAX_LOST_SAMPLE_COUNT = 30  # of the arms, when another part is removed
_MIN_OWN_FRACTION = 0.6  # of the samples of a component, for it to count as one part
_FRAME_SLOTS = {"back": ("post",), "seat": RAIL_SLOTS}
_MAX_REMNANT_FRACTIONS = {"back": 0.03, "seat": 0.25}  # of the part's remaining samples, that are not on its frame
_MIN_FACING_COSINE = 0.6
_MIN_FREE_DISTANCE = 0.1  # in front of a visible sample
_CUT_CLEARANCE = 0.002  # between a cutting plane and the seat
_FLOOR_TOLERANCE = 0.03  # a part that reaches below this height stands on the floor


@dataclass(frozen=True, eq=False)
class AssemblyState:
    """The input chair, the topology change made to it so far, and labeled samples of the result."""

    encoding: Encoding  # of the input
    graft: Graft
    samples: FloatArray  # (n, 7) sample features of the current surface
    slot_indices: IntArray  # (n,)
    removed_submesh: Submesh | None = None
    is_jagged: bool = False  # whether the removal left a jagged edge

    @classmethod
    def from_encoding(cls, encoding: Encoding) -> "AssemblyState":
        """Create the state in which the chair `encoding` is unchanged."""
        graft = Graft.from_unchanged_mesh(encoding.vertices, encoding.faces)
        return cls(encoding, graft, extract_sample_features(encoding.samples), encoding.slot_indices)

    @classmethod
    def from_part_removal(cls, encoding: Encoding, part_name: str) -> "AssemblyState":
        """Create the state in which the part `part_name` is removed from the chair `encoding`.

        Raises:
            LadisError: The part cannot be separated.
        """
        removal = compute_part_removal(encoding, part_name)
        part_mask = CHAIR.compute_slot_mask(encoding.slot_indices, f"all {part_name}")
        if removal.removed_mask[part_mask].mean() < _MIN_REMOVED_FRACTION or removal.removed_mask.all():
            raise LadisError(f"The {part_name} cannot be separated from the rest of this chair.")
        arms_mask = encoding.compute_slot_mask("all arms")
        if part_name != "arms" and removal.removed_mask[arms_mask].sum() > max(
            arms_mask.sum() / 3, _MAX_LOST_SAMPLE_COUNT
        ):
            raise LadisError(f"The {part_name} of this chair cannot be removed without its arms.")
        if part_name == "arms":  # The feet of a sofa may hang from its arms alone.
            is_foot = encoding.components.compute_fractions(encoding.compute_slot_mask("all base")) > _MIN_OWN_FRACTION
            is_foot &= encoding.components.compute_fractions(removal.removed_mask) == 1
            is_kept = removal.graft.kept | is_foot[encoding.components.face_components]
            submesh = removal.removed_submesh.select_faces(~is_kept[removal.removed_submesh.source_face_indices])
            graft = shorten_crossbars(encoding, replace(removal.graft, kept=is_kept), removal.removed_mask)
            removal = replace(removal, graft=graft, removed_submesh=submesh)
        return cls._from_removal(encoding, removal, part_mask)

    @classmethod
    def from_infill_removal(cls, encoding: Encoding, part_name: str) -> "AssemblyState | None":
        """Create the state in which only the frame of a part remains: the posts of a back, or the rails of a seat.

        Returns:
            None unless the rest of the part consists of whole connected components.
        """
        if part_name not in _FRAME_SLOTS:
            return None
        frame_mask = encoding.compute_slot_mask(*_FRAME_SLOTS[part_name])
        part_mask = encoding.compute_slot_mask(f"all {part_name}")
        face_mask = _select_component_faces(encoding, part_mask & ~frame_mask)
        infill_mask = face_mask[encoding.samples.face_indices]
        if frame_mask.sum() < 4 * MIN_PART_SAMPLE_COUNT or not infill_mask.any():
            return None
        x = abs(encoding.samples.points[:, 0])
        is_remnant = (
            part_mask & ~infill_mask & (x < 0.7 * np.median(x[frame_mask]) if part_name == "back" else ~frame_mask)
        )
        if is_remnant.sum() > _MAX_REMNANT_FRACTIONS[part_name] * (part_mask & ~infill_mask).sum():
            return None
        removal = remove_faces(encoding, face_mask)
        return cls._from_removal(encoding, removal, infill_mask)

    @classmethod
    def _from_removal(cls, encoding: Encoding, removal: PartRemoval, part_mask: BoolArray) -> "AssemblyState":
        indices = np.flatnonzero(~removal.removed_mask)
        other_indices = np.flatnonzero(~part_mask)
        # What remains of the part, such as the top of a leg, now belongs to its neighbor.
        nearest_indices = KDTree(encoding.samples.points[other_indices]).query(encoding.samples.points[indices])[1]
        samples = extract_sample_features(encoding.samples[indices])
        slot_indices = encoding.slot_indices[other_indices[nearest_indices]]
        return cls(encoding, removal.graft, samples, slot_indices, removal.removed_submesh, removal.is_jagged)

    @property
    def points(self) -> FloatArray:
        """(n, 3) sample positions."""
        return self.samples[:, :3]

    @cached_property
    def faces(self) -> IntArray:
        """(m, 3) faces of the current surface, as indices into `graft.vertices`."""
        return self.graft.get_result_faces(self.encoding.faces)

    def compute_slot_mask(self, *selectors: str) -> BoolArray:
        """Return the (n,) mask of the samples that match `selectors`, as in `Category.compute_slot_mask`."""
        return CHAIR.compute_slot_mask(self.slot_indices, *selectors)

    def find_nearest_slots(self, points: FloatArray) -> IntArray:
        """Return the slot index of the sample that is nearest to each of (k, 3) `points`."""
        return self.slot_indices[self._sample_tree.query(points)[1]]

    def add_part(self, part: LibraryPart, copies: Mapping[int, Submesh]) -> "AssemblyState":
        """Return the state with the fitted `part` added.

        `copies` of the input's faces replace some members, by index. The others take the material of a similar region.
        """
        graft = self.graft
        for member_index in np.unique(part.member_indices):
            if member_index in copies:
                graft = copies[member_index].add_to_graft(graft)
                continue
            member = part.select_faces(part.member_indices == member_index)
            dominant_slot = int(np.bincount(member.slot_indices).argmax())
            material_mask = _select_material_samples(self.encoding, part.name, dominant_slot)
            graft = add_textured_member(graft, self.encoding, member.vertices, member.faces, material_mask)
        part_samples = sample_surface(part.vertices, part.faces, PART_SAMPLE_COUNT)
        return replace(
            self,
            graft=graft,
            samples=np.vstack([self.samples, extract_sample_features(part_samples)]),
            slot_indices=np.append(self.slot_indices, part.slot_indices[part_samples.face_indices]),
        )

    @cached_property
    def _sample_tree(self) -> KDTree:
        return KDTree(self.points)


def compute_part_removal(encoding: Encoding, part_name: str) -> PartRemoval:
    """Remove the part `part_name` from the chair `encoding`.

    A base is cut below the seat's rails. A back or arms that continue down as legs are cut above the seat.
    """
    heights = encoding.samples.points[:, 2]
    slot_indices = encoding.slot_indices
    part_mask = CHAIR.compute_slot_mask(slot_indices, f"all {part_name}")
    seat_mask = CHAIR.compute_slot_mask(slot_indices, "seat")
    if part_name == "seat" or not seat_mask.any():
        return remove_part(encoding, part_mask)
    if part_name == "base":
        rail_mask = CHAIR.compute_slot_mask(slot_indices, *RAIL_SLOTS)
        underside = float(np.quantile(heights[rail_mask | seat_mask], 0.01))
        has_rails = rail_mask.sum() > 4 * MIN_PART_SAMPLE_COUNT
        return remove_part(encoding, part_mask, underside - _CUT_CLEARANCE, keep_above=has_rails)
    seat_top = float(np.quantile(heights[seat_mask], 0.98))
    is_leg = CHAIR.compute_slot_mask(slot_indices, "post") | (heights[part_mask].min() < _FLOOR_TOLERANCE)
    return remove_part(encoding, part_mask & ~(is_leg & (heights < seat_top)), seat_top + _CUT_CLEARANCE)


def _select_component_faces(encoding: Encoding, sample_mask: BoolArray) -> BoolArray:
    """Return the (m,) mask of the faces of the connected components that lie mostly in the (n,) `sample_mask`."""
    is_selected = encoding.components.compute_fractions(sample_mask) > _MIN_OWN_FRACTION
    return np.asarray(is_selected[encoding.components.face_components])


def _select_material_samples(encoding: Encoding, part_name: str, member_slot: int) -> BoolArray:
    """Return the mask of the input region that is most similar to a new member and has enough samples."""
    slot_indices, normals = encoding.slot_indices, encoding.samples.normals
    is_panel_member = CHAIR.slots[member_slot].name in _PANEL_SLOTS
    is_same_type = CHAIR.compute_slot_mask(slot_indices, *_PANEL_SLOTS) == is_panel_member
    part_names = (part_name, "seat", "back") if is_panel_member else (part_name, "back", "seat")
    masks = [is_same_type & CHAIR.compute_slot_mask(slot_indices, f"all {name}") for name in part_names]
    if is_panel_member:  # The side that faces the sitter is upholstered, even if the other is wood or metal.
        is_facing = np.where(encoding.compute_slot_mask("all back"), -normals[:, 1], normals[:, 2]) > _MIN_FACING_COSINE
        masks = [
            mask & is_facing & (encoding.samples.ray_distances[:, 1] > _MIN_FREE_DISTANCE) for mask in masks
        ] + masks
    else:
        masks.insert(1, CHAIR.compute_slot_mask(slot_indices, "post", "front_leg", "rear_leg"))
    masks += [is_same_type, CHAIR.compute_slot_mask(slot_indices, f"all {part_name}")]
    return next((mask for mask in masks if mask.sum() >= 2 * MIN_PART_SAMPLE_COUNT), np.ones(len(slot_indices), bool))
