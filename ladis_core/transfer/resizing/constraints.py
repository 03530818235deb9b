"""Linear constraints on a scalar displacement, and their least-squares solution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ladis_core.array_types import FloatArray

SAMPLE_AREA = 3e-4  # the area that one surface sample represents
MAX_DETAIL_SIZE = 0.085  # the largest extent of a component that is a detail, such as a knob or a wheel
MIN_DOUBLE_AREA = 1e-10  # a smaller face is degenerate


class Constraint(NamedTuple):
    """The energy Σᵢ weights[i, axis] (matrix[i] · d)², for the displacement d along one axis."""

    matrix: sparse.csr_array  # (row_count, vertex_count)
    weights: FloatArray  # (row_count, 3)


def stack_constraints(constraints: Sequence[Constraint]) -> Constraint:
    """Concatenate `constraints` into one."""
    matrices, weights = zip(*constraints, strict=True)
    return Constraint(sparse.vstack(matrices, format="csr"), np.concatenate(weights))
