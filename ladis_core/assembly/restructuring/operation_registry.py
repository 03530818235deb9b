"""Maps each (structure feature, sign) to the function that applies it to a mesh, independently of the prompt."""

from collections.abc import Callable
from functools import partial

from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
from ladis_core.assembly.restructuring import backs, bases, removal_operations
from ladis_core.assembly.restructuring.base_attachments import add_footrest, add_stretchers, add_wheels
from ladis_core.assembly.restructuring.cushions import add_cushion, add_headrest
from ladis_core.assembly.restructuring.designed_parts import add_arms, add_back
from ladis_core.geometry.graft import Graft

# The slat count is not listed, because it takes a parameter. See `SlatRow`.
OPERATION_REGISTRY: dict[tuple[str, int], Callable[[ChairLandmarks], Graft]] = {
    ("arms", 1): add_arms,
    ("arms", -1): removal_operations.remove_arms,
    ("stretchers", 1): add_stretchers,
    ("stretchers", -1): removal_operations.remove_stretchers,
    ("wheels", 1): add_wheels,
    ("wheels", -1): removal_operations.remove_wheels,
    ("headrest", 1): add_headrest,
    ("headrest", -1): removal_operations.remove_headrest,
    ("footrest", 1): add_footrest,
    ("footrest", -1): removal_operations.remove_footrest,
    ("cushion", 1): add_cushion,
    ("cushion", -1): removal_operations.remove_cushion,
    ("back", 1): add_back,
    ("back", -1): removal_operations.remove_back,
    ("solid back", 1): partial(backs.replace_back_infill, create_infill=backs.create_panel_infill),
    ("open back", 1): partial(backs.replace_back_infill, create_infill=backs.create_empty_infill),
    ("slatted back", 1): partial(backs.replace_back_infill, create_infill=backs.create_slat_infill),
    ("ladder back", 1): partial(backs.replace_back_infill, create_infill=backs.create_ladder_infill),
    ("four legs", 1): partial(bases.replace_base, create_base=bases.create_four_leg_base),
    ("pedestal", 1): partial(bases.replace_base, create_base=bases.create_pedestal_base),
    ("star base", 1): partial(bases.replace_base, create_base=bases.create_star_base),
    ("sled base", 1): partial(bases.replace_base, create_base=bases.create_sled_base),
}
