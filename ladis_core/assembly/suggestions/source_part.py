"""A library part in the context of its chair, which defines its seat frame and its joints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.mesh_operations.contacts import find_edge_intersections
from ladis_core.assembly.suggestions.seat_frame import AttachmentPoints, SeatFrame
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.ray_casting import RayCaster

_SUPPORTING_PARTS = {"base": ("seat", "back", "arms"), "back": ("seat",), "arms": ("seat", "back"), "seat": ()}


@dataclass(frozen=True, eq=False)
class SourcePart:
    """The part `name` among `shape_parts`, which are all parts of one library chair."""

    shape_parts: Mapping[str, LibraryPart]
    name: str

    @property
    def part(self) -> LibraryPart:
        """The part itself."""
        return self.shape_parts[self.name]

    @cached_property
    def seat_frame(self) -> SeatFrame:
        """The seat frame of the library chair."""
        parts = self.shape_parts.values()
        points = np.concatenate([part.sample_points for part in parts])
        slot_indices = np.concatenate([part.slot_indices[part.sample_face_indices] for part in parts])
        return SeatFrame.from_samples(points, slot_indices, self.name)

    @cached_property
    def attachment_points(self) -> AttachmentPoints:
        """The joints to the supporting parts. All count as joints to the seat, except those of arms to the back."""
        supports = [part for name, part in self.shape_parts.items() if name in _SUPPORTING_PARTS[self.name]]
        if not supports:
            return AttachmentPoints(np.zeros((0, 3)), np.zeros(0, int))
        ray_caster = RayCaster.from_mesh(*concatenate_meshes((support.vertices, support.faces) for support in supports))
        _, hit_faces, contacts = find_edge_intersections(self.part.vertices[self.part.faces], ray_caster)
        support_slots = [
            CHAIR.slot_indices["panel" if self.name == "arms" and support.name == "back" else "seat"]
            for support in supports
        ]
        face_slots = np.repeat(support_slots, [len(support.faces) for support in supports])
        return AttachmentPoints.from_contacts(contacts, face_slots[hit_faces], self.seat_frame)
