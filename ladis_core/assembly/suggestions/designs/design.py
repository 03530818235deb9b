"""A design, and the conversion of its members to a library part."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.leg_copies import Spindle
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.primitives import SolidMesh, mirror_solid

_CENTER_TOLERANCE = 1e-4

SiteType = TypeVar("SiteType")


class Construction(Flag):
    """How a chair is made, which limits the designs that suit it."""

    JOINERY = auto()  # a frame of solid wood or other thick stock
    TUBE = auto()  # a frame of thin metal
    SWIVEL = auto()  # a seat on a column
    UPHOLSTERY = auto()  # an armchair or a sofa
    FRAME = JOINERY | TUBE
    METAL = TUBE | SWIVEL


class Member(NamedTuple):
    """One solid of a design. Its slot selects its material."""

    slot: str
    solid: SolidMesh
    spindle: Spindle | None = None  # if a copy of the chair's leg may replace `solid`

    def create_mirror_image(self) -> "Member":
        """Return the image in the plane x = 0."""
        return Member(self.slot, mirror_solid(self.solid), self.spindle and self.spindle.create_mirror_image())

    def apply_translation(self, offset: ArrayLike) -> "Member":
        """Return a copy that is translated by the (3,) `offset`."""
        return Member(self.slot, (self.solid[0] + offset, self.solid[1]))


@dataclass(frozen=True, eq=False)
class DesignPart(LibraryPart):
    """A design that is built for one chair."""

    spindles: dict[int, Spindle]  # by member index


@dataclass(frozen=True)
class Design(Generic[SiteType]):
    """A named part.

    Attributes:
        title: Unique among all designs. It identifies the design in the ranking's weights and in saved histories.
        constructions: The chairs that it suits.
        create_members: Yields the members whose centers have x >= 0, or none if the site does not permit the design.
    """

    title: str
    constructions: Construction
    create_members: Callable[[SiteType], Iterable[Member]]

    def build_part(self, part_name: str, site: SiteType, units_per_meter: float) -> DesignPart | None:
        """Return the members for `site` and their mirror images, in canonical units. None unless all are valid."""
        members = list(self.create_members(site))
        # A site that is too small for a design gives it a negative extent, which turns a solid inside out.
        if not members or not all(np.linalg.det(vertices[faces]).sum() > 0 for _, (vertices, faces), _ in members):
            return None
        members += [
            member.create_mirror_image() for member in members if member.solid[0][:, 0].mean() > _CENTER_TOLERANCE
        ]
        vertices, faces = concatenate_meshes(member.solid for member in members)
        vertices = units_per_meter * np.maximum(vertices, (-np.inf, -np.inf, 0))  # A bend may dip below the floor.
        member_indices = np.arange(len(members)).repeat([len(member.solid[1]) for member in members])
        slot_indices = np.array([CHAIR.slot_indices[member.slot] for member in members])[member_indices]
        spindles = {
            index: spindle._replace(ends=units_per_meter * spindle.ends, radius=units_per_meter * spindle.radius)
            for index, (_, _, spindle) in enumerate(members)
            if spindle
        }
        return DesignPart(part_name, self.title, vertices, vertices, faces, slot_indices, member_indices, spindles)


def divide_width(half_width: float, pitch: float, min_count: int = 1) -> tuple[FloatArray, float]:
    """Divide a width into equal bays of about `pitch`. Return the centers with x >= 0, and the half width of a bay."""
    count = max(round(2 * half_width / pitch), min_count)
    return half_width / count * np.arange(1 - count % 2, count, 2), half_width / count


def space_members(half_width: float, pitch: float, min_count: int = 2) -> FloatArray:
    """Return the positions with x >= 0 of at least `min_count` members at about `pitch`, between two posts."""
    count = max(round(2 * half_width / pitch) - 1, min_count)
    return half_width / (count + 1) * np.arange(1 - count % 2, count, 2)
