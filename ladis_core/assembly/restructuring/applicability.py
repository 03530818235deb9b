"""Decides from detection alone whether a restructuring request has something to change on an object."""

from functools import cached_property

from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, create_landmarks
from ladis_core.assembly.restructuring.members.bed_parts import has_end_board
from ladis_core.assembly.restructuring.members.legs import CORNER_COUNT, LegSet
from ladis_core.assembly.restructuring.members.operations import select_rows
from ladis_core.assembly.restructuring.structure_features import classify_base, compute_structure_features
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.chair.structure_features import BACK_TYPES, BASE_TYPES, STRUCTURE_FEATURES


class PartInventory:
    """The optional parts and the repeated members of the object `encoding`."""

    def __init__(self, encoding: Encoding) -> None:
        self._landmarks = create_landmarks(encoding, None)
        self._category_name = encoding.category.name

    def is_applicable(self, name: str, sign: int) -> bool:
        """Return whether the object lacks what a request adds (`sign` 1), or has what it removes or repeats.

        `name` is the request's attribute. The operation may still fail, as on a part that cannot be separated.
        """
        landmarks, features = self._landmarks, self._chair_features
        if name in ("slats", "cushions", "shelves"):
            starts_row = sign > 0 and (name == "shelves" or self._category_name == "bed")
            return starts_row or bool(features.get(name) or select_rows(landmarks, name))
        if name == "legs":
            if self._category_name == "storage":
                return bool(self._leg_count) == (sign < 0)
            return self._leg_count > CORNER_COUNT if sign < 0 else self._leg_count > 0
        if name in BASE_TYPES:
            return name != classify_base(landmarks)
        if features and name in (*BACK_TYPES, "headrest") and not features["back"]:
            return False
        if features:
            has_part = bool(features[name])
        elif name in part_masks.PART_MASK_FUNCTIONS:
            has_part = bool(part_masks.PART_MASK_FUNCTIONS[name](landmarks).any())  # type: ignore[arg-type]
        else:
            has_part = has_end_board(landmarks, name)
        return has_part == (sign < 0)

    @cached_property
    def _chair_features(self) -> dict[str, float]:
        """The values of `STRUCTURE_FEATURES` by name. It is empty for another category."""
        if not isinstance(self._landmarks, ChairLandmarks):
            return {}
        return dict(zip(STRUCTURE_FEATURES, compute_structure_features(self._landmarks).tolist(), strict=True))

    @cached_property
    def _leg_count(self) -> int:
        return len(LegSet(self._landmarks).feet)
