"""Detects the structure features of a chair, which the joint space reads in addition to its latent."""

import numpy as np
import torch
from torch import Tensor

from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, ChairLandmarks, Landmarks
from ladis_core.assembly.landmarks.part_masks import PART_MASK_FUNCTIONS
from ladis_core.assembly.restructuring.back_pattern import BackPattern
from ladis_core.categories.chair.structure_features import OPTIONAL_PARTS, STRUCTURE_FEATURES


def compute_structure_features(landmarks: ChairLandmarks) -> Tensor:
    """Return the values of `STRUCTURE_FEATURES`: 0 or 1 for each part and type, and the log of the slat count."""
    values: dict[str, float] = {part: bool(PART_MASK_FUNCTIONS[part](landmarks).any()) for part in OPTIONAL_PARTS}
    values[classify_base(landmarks)] = 1
    if values["back"]:
        pattern = BackPattern.from_landmarks(landmarks)
        values[pattern.kind] = pattern.slat_count != 1  # a single splat or rung is no slatted or ladder back
        values["slats"] = np.log(max(pattern.slat_count, 1))
    return torch.tensor([float(values.get(feature, 0)) for feature in STRUCTURE_FEATURES])


def classify_base(landmarks: Landmarks) -> str:
    """Return one of `BASE_TYPES`, or "other"."""
    count_samples = landmarks.count_samples
    if landmarks.has_slots("column"):
        return "star base" if count_samples("spoke", "wheel") > count_samples("disc") else "pedestal"
    if landmarks.has_slots("runner") and count_samples("runner") > 0.2 * count_samples(*LEG_SLOTS):
        return "sled base"
    foot_mask = landmarks.get_slot_mask(*LEG_SLOTS) & (landmarks.points[:, 2] < 0.3 * landmarks.clearance)
    x, y = landmarks.points[foot_mask, :2].T
    is_off_axis = np.minimum(np.abs(x) / landmarks.half_width, np.abs(y) / landmarks.half_depth) > 0.3
    quadrants = np.unique((2 * (x > 0) + (y > 0))[is_off_axis])
    return "four legs" if len(quadrants) == 4 and not landmarks.has_slots("plinth") else "other"
