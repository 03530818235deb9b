"""The change of basis after which each parameter changes only its own dimension.

With candidate fields B_j and measurements m_i, the end of parameter i at a change Δ has the coefficients c for which

    m(x + sum_j c_j B_j) = m(x) + Δ e_i.

Broyden's method solves this from a finite-difference Jacobian.
"""

from collections.abc import Sequence

import numpy as np
import torch

from ladis_core.array_types import FloatArray
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.editing.side_effects import find_side_effect
from ladis_core.geometry.sample_regions import X, Y, Z
from ladis_core.parametric.candidates import Candidate, measure_candidates

_FINITE_DIFFERENCE_STEP = 0.5  # of a candidate's field
# No parameter's widest range may need more of another's field than this multiple of that field's own widest range.
_MAX_COMPENSATION = 1.1
_MIN_PIVOT = 0.35  # the part of a field's effect on its dimension that remains while the earlier ones are held
_MAX_ITERATION_COUNT = 5
_MAX_RESIDUAL = 0.004  # in widest ranges; the residual of an angle at its end may be this large
_MAX_RELATIVE_RESIDUAL = 0.003  # of a dimension that is held
_MAX_LENGTH_RESIDUAL = 0.0003  # relative to the shape's longest side
_MIN_TOLERANCE = 1e-4  # in widest ranges, for a dimension near zero
_OVERSHOOT = 1.3  # Defects are sought this far beyond an end, which leaves a margin for combined parameters.
_FOOT_HEIGHT = 0.002
_MAX_FOOT_LIFT = 0.004


class ParameterBasis:
    """Selects independent `candidates`, by priority, and combines their fields.

    Attributes:
        candidates: Those that were selected.
    """

    def __init__(self, context: ShapeContext, candidates: Sequence[Candidate]) -> None:
        self._context, self._encoding = context, context.encoding
        self._set_candidates(candidates)
        steps = _FINITE_DIFFERENCE_STEP * np.eye(len(candidates))
        jacobian = np.transpose([self._measure_changes(step) for step in steps]) / _FINITE_DIFFERENCE_STEP
        indices = _select_independent_columns(jacobian)
        self._set_candidates([candidates[index] for index in indices])
        self._inverse_jacobian = np.linalg.inv(jacobian[np.ix_(indices, indices)])
        vertex_indices = self._encoding.used_vertex_indices
        foot_indices = vertex_indices[self._encoding.vertices[vertex_indices, Z] < _FOOT_HEIGHT]
        quadrants = (self._encoding.vertices[foot_indices][:, [X, Y]] > 0) @ (2, 1)
        self._feet = [foot_indices[quadrants == quadrant] for quadrant in np.unique(quadrants)]

    def compute_vertices(self, coefficients: FloatArray) -> FloatArray:
        """Displace the (n, 3) vertices by the candidates' fields, weighted by the (k,) `coefficients`."""
        return self._encoding.vertices + np.tensordot(coefficients, self._fields, 1)

    def solve_coefficients(self, index: int, change: float) -> FloatArray | None:
        """Return the (k,) coefficients that change only dimension `index`, by `change`, or None if that diverges."""
        target = change * np.eye(len(self.candidates))[index] / self._spans
        is_length = np.array([candidate.is_length for candidate in self.candidates])
        tolerances = np.where(np.arange(len(target)) == index, np.inf, _MAX_RELATIVE_RESIDUAL * np.abs(self._values))
        tolerances = np.minimum(tolerances, np.where(is_length, _MAX_LENGTH_RESIDUAL, _MAX_RESIDUAL * self._spans))
        tolerances = np.maximum(tolerances / self._spans, _MIN_TOLERANCE)

        inverse_jacobian, coefficients, residuals = self._inverse_jacobian, np.zeros(len(target)), -target
        for iteration in range(_MAX_ITERATION_COUNT):
            step = -inverse_jacobian @ residuals
            coefficients = coefficients + step
            previous_residuals, residuals = residuals, self._measure_changes(coefficients) - target
            if (np.abs(residuals) < tolerances).all():
                return coefficients
            if not np.linalg.norm(residuals) < np.linalg.norm(previous_residuals) and iteration < 2:
                return None
            predicted_step = inverse_jacobian @ (residuals - previous_residuals)
            update = np.outer(step - predicted_step, step @ inverse_jacobian) / (step @ predicted_step + 1e-30)
            inverse_jacobian = inverse_jacobian + update
        # A dimension near zero, such as the tilt of a level seat, is noisy relative to its own value.
        is_size = np.array([candidate.definition.kind == "size" for candidate in self.candidates])
        is_close = np.abs(residuals) < np.where(is_size, 2 * tolerances, _MAX_RESIDUAL)
        return coefficients if is_close.all() else None

    def is_clean(self, coefficients: FloatArray) -> bool:
        """Return whether the (k,) `coefficients` cause no lifted foot, fold, crease, open joint or side effect."""
        encoding, inspector = self._encoding, self._context.surface_inspector
        vertices = self.compute_vertices(_OVERSHOOT * coefficients)
        if any(abs(vertices[foot, Z].min()) > _MAX_FOOT_LIFT for foot in self._feet):
            return False
        if inspector.find_fold_or_crease(vertices) or self._context.joint_inspector.find_open_joint(vertices):
            return False
        offsets = torch.stack([candidate.latent_offset for candidate in self.candidates])
        latent = encoding.latent + offsets.new_tensor(coefficients) @ offsets
        # Every part counts as requested, because the thicknesses that matter are held as parameters.
        return not find_side_effect(encoding, self.compute_vertices(coefficients), latent, encoding.category.parts)

    def _set_candidates(self, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates
        self._fields = np.array([candidate.vertex_field for candidate in candidates])
        self._values = np.array([candidate.value for candidate in candidates])
        self._spans = np.array([candidate.max_changes[1] for candidate in candidates])

    def _measure_changes(self, coefficients: FloatArray) -> FloatArray:
        """Measure the (k,) changes of the dimensions, in widest ranges."""
        values = measure_candidates(self.candidates, self._encoding, self.compute_vertices(coefficients))
        return (values - self._values) / self._spans


def _select_independent_columns(jacobian: FloatArray) -> list[int]:
    """Select, in order, the dimensions of the (k, k) `jacobian` that can be set without distorting the earlier ones."""
    unit_jacobian = jacobian / np.diag(jacobian)  # Each field then spans the widest range of its own dimension.
    indices: list[int] = []
    for index in range(len(jacobian)):
        block = unit_jacobian[np.ix_([*indices, index], [*indices, index])]
        if np.isfinite(block).all() and np.linalg.matrix_rank(block) == len(block):
            inverse = np.linalg.inv(block)
            compensations = inverse - np.diag(np.diag(inverse))
            if 0 < inverse[-1, -1] < 1 / _MIN_PIVOT and np.abs(compensations).max() < _MAX_COMPENSATION:
                indices.append(index)
    return indices
