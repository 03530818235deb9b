"""The thickness and squareness of a chair's frame members, which a new part should match."""

from dataclasses import dataclass

import numpy as np
from trimesh.triangles import cross

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.centerlines import compute_squareness
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.perception.label_postprocessing import MIN_PART_SAMPLE_COUNT

_UPRIGHT_SLOTS = ("front_leg", "rear_leg", "post", "arm_post")
_NON_FRAME_SLOTS = ("seat", "panel", "arm_panel", "plinth", "disc", "wheel")
_MIN_THICKNESS = 1e-4  # Thinner samples lie on open sheets.
_MIN_SECTION_SCALE = 0.7
_MAX_SECTION_SCALE = 1.4
_THICKNESS_WEIGHT = 1.5
_SQUARENESS_WEIGHT = 0.5


@dataclass(frozen=True)
class SectionStyle:
    """The cross-section of the legs and posts."""

    member_thickness: float  # the median diameter
    squareness: float  # from 0 (round) to 1

    @classmethod
    def from_encoding(cls, encoding: Encoding) -> "SectionStyle | None":
        """Measure the chair `encoding`. None if it has too few samples on legs and posts."""
        return cls._from_samples(encoding.slot_indices, encoding.samples.normals, encoding.samples.ray_distances[:, 0])

    @classmethod
    def from_part(cls, part: LibraryPart) -> "SectionStyle | None":
        """Measure `part` against its medial axis. None if it has too few samples on legs and posts."""
        faces = part.faces[part.sample_face_indices]
        normals = normalize_vectors(cross(part.vertices[faces]))
        medial_offsets = (part.vertices - part.medial_points)[faces].mean(axis=1)
        thicknesses = 2 * (normals * medial_offsets).sum(axis=1)
        return cls._from_samples(part.slot_indices[part.sample_face_indices], normals, thicknesses)

    @classmethod
    def _from_samples(
        cls, slot_indices: IntArray, normals: FloatArray, thicknesses: FloatArray
    ) -> "SectionStyle | None":
        upright_mask = CHAIR.compute_slot_mask(slot_indices, *_UPRIGHT_SLOTS) & (thicknesses > _MIN_THICKNESS)
        if upright_mask.sum() < 2 * MIN_PART_SAMPLE_COUNT:
            return None
        return cls(float(np.median(thicknesses[upright_mask])), abs(compute_squareness(normals[upright_mask])))


def match_section_style(part: LibraryPart, target_style: SectionStyle | None) -> tuple[LibraryPart, float]:
    """Scale the cross-sections of the frame members of `part` toward the thickness of `target_style`.

    Returns:
        The scaled part, and a penalty for the remaining difference in thickness and in squareness. If either style is
        unknown, the part is unchanged and the penalty is 0.
    """
    if not target_style or not (part_style := SectionStyle.from_part(part)):
        return part, 0.0
    thickness_ratio = target_style.member_thickness / part_style.member_thickness
    scale = np.clip(thickness_ratio, _MIN_SECTION_SCALE, _MAX_SECTION_SCALE)
    section_scales = np.ones((len(part.vertices), 1))
    section_scales[part.faces[~CHAIR.compute_slot_mask(part.slot_indices, *_NON_FRAME_SLOTS)]] = scale
    thickness_error = abs(np.log(thickness_ratio / scale))
    squareness_error = abs(target_style.squareness - part_style.squareness)
    penalty = _THICKNESS_WEIGHT * thickness_error + _SQUARENESS_WEIGHT * squareness_error
    return part.move_medial_points(part.medial_points, section_scales), float(penalty)
