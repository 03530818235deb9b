"""Divide a labeled mesh into members: each leg, stretcher, rail, post, slat, cushion and caster."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.schema import Category, Repetition, Slot
from ladis_core.geometry.contacts import ContactCloud
from ladis_core.geometry.face_partition import FaceGraph, label_components
from ladis_core.geometry.surface_sampling import SurfaceSamples

MAX_DETAIL_AREA_RATIO = 0.15  # a region this much smaller than one of its slot that it touches is a detail of that one
MIN_SIDE_OFFSET = 0.04  # from the mirror plane, as a fraction of the longest side


@dataclass(frozen=True, eq=False)
class MemberPartition:
    """The members of one shape, in its canonical frame. Every face belongs to exactly one."""

    graph: FaceGraph
    cloud: ContactCloud
    face_regions: IntArray  # (m,) a region is connected and has one slot; a member is one region or several that touch
    face_members: IntArray  # (m,)
    member_slots: IntArray  # (member_count,) indices into `Category.slots`


def extract_members(
    category: Category, vertices: FloatArray, faces: IntArray, samples: SurfaceSamples, sample_slots: IntArray
) -> MemberPartition:
    """Split the faces by slot, side and connectivity, then join the regions that form one member.

    Args:
        category: Schema that defines the slots.
        vertices: (n, 3) in the canonical frame.
        faces: (m, 3) vertex indices.
        samples: Samples of the visible surface.
        sample_slots: (sample_count,) index into `category.slots` for each sample.
    """
    graph = FaceGraph(vertices, faces, samples)
    face_slots = graph.propagate_labels(sample_slots)
    face_regions = graph.split_by_connectivity(face_slots)
    face_offsets = vertices[faces, 0].mean(axis=1)

    # One bent tube can form the left and the right member of a mirrored slot.
    is_mirrored = np.array([slot.repetition is Repetition.MIRROR for slot in category.slots])[face_slots]
    side_areas = np.array(
        [np.bincount(face_regions, graph.areas * (sign * face_offsets > 2 * MIN_SIDE_OFFSET)) for sign in (1, -1)]
    )
    center_areas = np.bincount(face_regions, graph.areas * (np.abs(face_offsets) < MIN_SIDE_OFFSET))
    is_pair = (side_areas.min(axis=0) > 0.5 * side_areas.max(axis=0)) & (side_areas.min(axis=0) > 2 * center_areas)
    is_left_half = is_mirrored & (is_pair & (center_areas > 0))[face_regions] & (face_offsets > 0)
    face_regions = graph.split_by_connectivity(2 * face_slots + is_left_half)

    cloud = ContactCloud(vertices, graph.faces, graph.areas, face_regions)
    region_slots = np.zeros(face_regions.max() + 1, int)
    region_slots[face_regions] = face_slots
    areas = np.bincount(face_regions, graph.areas)
    offsets = np.bincount(face_regions, graph.areas * face_offsets) / (areas + 1e-30)
    sides = np.sign(offsets) * (np.abs(offsets) > MIN_SIDE_OFFSET)

    touching = face_regions[cloud.samples.face_indices][cloud.pairs]
    touching = np.unique(touching[np.equal(*region_slots[touching].T)], axis=0)
    first, second = touching.T
    is_whole = np.array([_is_one_member_per_side(slot) for slot in category.slots])[region_slots[first]]
    is_detail = areas[first] < MAX_DETAIL_AREA_RATIO * areas[second]
    # A detail joins only its largest neighbor, since it could otherwise bridge two members of a row.
    details = touching[is_detail][np.argsort(-areas[second[is_detail]], kind="stable")]
    details = details[np.unique(details[:, 0], return_index=True)[1]]
    joined = np.concatenate([touching[is_whole & (sides[first] == sides[second])], details])
    region_members = label_components(joined, len(areas))
    member_slots = np.zeros(region_members.max() + 1, int)
    member_slots[region_members] = region_slots
    return MemberPartition(graph, cloud, face_regions, region_members[face_regions], member_slots)


def _is_one_member_per_side(slot: Slot) -> bool:
    """Return whether touching regions of `slot` are one member, unlike adjacent slats, cushions or spokes."""
    if not slot.stretch_axes:  # a rigid assembly
        return True
    return slot.stretch_axes == "w" and slot.repetition is Repetition.MIRROR
