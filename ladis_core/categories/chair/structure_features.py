"""The discrete features of a chair's structure, which no reshaping changes. The experts read them with the latent."""

from typing import TYPE_CHECKING

import numpy as np

from ladis_core.array_types import FloatArray

if TYPE_CHECKING:
    from torch import Tensor

OPTIONAL_PARTS = ("arms", "stretchers", "wheels", "headrest", "footrest", "cushion", "back")
BACK_TYPES = ("solid back", "open back", "slatted back", "ladder back")
BASE_TYPES = ("four legs", "pedestal", "star base", "sled base")
STRUCTURE_FEATURES = (*OPTIONAL_PARTS, *BACK_TYPES, *BASE_TYPES, "slats")
# Each (feature, sign) that an edit can apply. A back type or base type is removed only by selecting another.
STRUCTURE_OPERATIONS = tuple(
    (feature, sign)
    for feature in STRUCTURE_FEATURES
    for sign in (1, -1)
    if sign > 0 or feature not in (*BACK_TYPES, *BASE_TYPES)
)


def build_operation_pairs(structure: "Tensor") -> "tuple[Tensor, Tensor]":
    """Build the nearest structures that each operation can start from, and their results.

    Args:
        structure: (feature_count,) values of `STRUCTURE_FEATURES`.

    Returns:
        Two (operation_count, feature_count) tensors: before and after each of `STRUCTURE_OPERATIONS`.
    """
    before, after = structure.repeat(2, len(STRUCTURE_OPERATIONS), 1)
    for row, (feature, sign) in enumerate(STRUCTURE_OPERATIONS):
        column = STRUCTURE_FEATURES.index(feature)
        if feature == "slats":
            after[row, column] += sign
            continue
        alternatives = next((types for types in (BACK_TYPES, BASE_TYPES) if feature in types), ())
        after[row, [STRUCTURE_FEATURES.index(alternative) for alternative in alternatives]] = 0
        before[row, column], after[row, column] = float(sign < 0), float(sign > 0)
    return before, after


def sample_structure(rng: np.random.Generator) -> FloatArray:
    """Draw (feature_count,) random features. The back and the base each have no named type with probability 0.2."""
    has_parts = rng.integers(2, size=len(OPTIONAL_PARTS))
    back_type, base_type = np.eye(5, 4)[rng.integers(5, size=2)]
    return np.concatenate([has_parts, back_type, base_type, rng.random(1)])
