"""Operations that add arms or a back, as the first plain design that suits the chair and has no defect on it."""

from collections.abc import Sequence

from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.suggestions.assembly_state import AssemblyState
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.designs.catalog import DESIGNS_BY_PART, measure_site
from ladis_core.assembly.suggestions.designs.selection import copy_legs
from ladis_core.geometry.graft import Graft

# In order of preference. Each suits only some constructions, but the last is tried on any.
_ARM_TITLES = ("track arms", "T arms", "padded loop arms", "bent arms", "arms on posts", "sloping arms", "hoop arms")
_BACK_TITLES = ("cushion back", "rounded pad back", "slat back", "spindle back", "tablet back")
_MIN_SEAT_ROUNDNESS = 0.5


def add_arms(landmarks: ChairLandmarks) -> Graft:
    """Add panels to upholstery, pads on metal to a metal or office chair, and otherwise a bent rod or a rest."""
    style = landmarks.leg_style
    is_bentwood = style.is_round and style.turning is None and landmarks.seat_roundness > _MIN_SEAT_ROUNDNESS
    return _add_design(landmarks, "arms", [title for title in _ARM_TITLES if is_bentwood or title != "bent arms"])


def add_back(landmarks: ChairLandmarks) -> Graft:
    """Add a slab to upholstery, a pad to a seat on a column, planks to a bench, and otherwise slats or spindles."""
    titles = list(_BACK_TITLES)
    if landmarks.half_width > 1.5 * landmarks.half_depth:
        titles.insert(1, "plank back")
    elif landmarks.leg_style.is_round:
        titles.insert(2, "hoop back" if landmarks.seat_roundness > _MIN_SEAT_ROUNDNESS else "spindle back")
    return _add_design(landmarks, "back", titles)


def _add_design(landmarks: ChairLandmarks, part_name: str, titles: Sequence[str]) -> Graft:
    state = AssemblyState.from_encoding(landmarks.encoding)
    site = measure_site(AttachmentRegion(part_name, state), landmarks)
    designs = {design.title: design for design in DESIGNS_BY_PART[part_name]}
    suitable_titles = [title for title in titles if site.construction & designs[title].constructions]
    defects = []
    for title in dict.fromkeys([*suitable_titles, titles[-1]]):
        if part := designs[title].build_part(part_name, site, site.units_per_meter):
            if not (defect := site.region.validator.find_defect((part.vertices, part.faces))):
                return state.add_part(part, copy_legs(part, site)).graft
            defects.append(defect)
    raise UnsupportedChangeError(defects[0] if defects else f"needs room for the {part_name}, and this seat has none")
