"""All designs by part, and their construction on one chair."""

from typing import Any

from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.designs.arm_site import ArmSite
from ladis_core.assembly.suggestions.designs.arms import ARM_DESIGNS
from ladis_core.assembly.suggestions.designs.back_site import BackSite
from ladis_core.assembly.suggestions.designs.base_site import BaseSite
from ladis_core.assembly.suggestions.designs.column_bases import COLUMN_BASE_DESIGNS
from ladis_core.assembly.suggestions.designs.design import Design, DesignPart
from ladis_core.assembly.suggestions.designs.framed_backs import FRAMED_BACK_DESIGNS
from ladis_core.assembly.suggestions.designs.leg_bases import LEG_BASE_DESIGNS
from ladis_core.assembly.suggestions.designs.padded_backs import PADDED_BACK_DESIGNS
from ladis_core.assembly.suggestions.designs.seats import SEAT_DESIGNS, SeatSite
from ladis_core.assembly.suggestions.designs.site import Site

DESIGNS_BY_PART: dict[str, tuple[Design[Any], ...]] = {
    "base": LEG_BASE_DESIGNS + COLUMN_BASE_DESIGNS,
    "seat": SEAT_DESIGNS,
    "back": FRAMED_BACK_DESIGNS + PADDED_BACK_DESIGNS,
    "arms": ARM_DESIGNS,
}
DESIGN_TITLES = [design.title for designs in DESIGNS_BY_PART.values() for design in designs]  # the ranking's outputs
_SITE_TYPES = {"base": BaseSite, "seat": SeatSite, "back": BackSite, "arms": ArmSite}


def measure_site(region: AttachmentRegion, landmarks: ChairLandmarks) -> Site:
    """Return the site for the part of `region`, on the input chair that has `landmarks`."""
    return _SITE_TYPES[region.part_name](region, landmarks)


def build_designs(site: Site) -> list[DesignPart]:
    """Build each design that suits the construction of the chair at `site`, and that its dimensions permit."""
    if not site.is_usable:
        return []
    part_name = site.region.part_name
    designs = (design for design in DESIGNS_BY_PART[part_name] if site.construction & design.constructions)
    parts = (design.build_part(part_name, site, site.units_per_meter) for design in designs)
    return [part for part in parts if part]
