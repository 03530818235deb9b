"""Apply a trained attribute of a part to one side: solve for both sides, and mask the displacement."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.editing.members.member_graph import build_joint_graph
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.reshape_validation import validate_reshaping
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.editing.subdivision import mark_bent_edges
from ladis_core.errors import LadisError
from ladis_core.geometry.triangles import compute_norms
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.measurement.unit_scale import UnitScale
from ladis_core.transfer.edge_refinement import compute_cut_counts
from ladis_core.transfer.members.propagation import Propagation
from ladis_core.transfer.members.validation import find_defect

SIDE_RAMP = (0.005, 0.05)  # the distances from the mirror plane between which the mask rises from 0 to 1
NOISE_RAMP = (0.02, 0.06)  # the same for the length of a displacement, as a fraction of the largest
MIN_COVERED_FRACTION = 0.6  # of the displacement
MIN_UNLOCKED_FRACTION = 0.5  # of the displacement


class OneSidedSolver:
    """One clause such as "raise the left arm". The other side stays exactly still."""

    def __init__(
        self,
        models: ModelBundle,
        context: ShapeContext,
        clause: MemberClause,
        members: list[IntArray],
        unit_scale: UnitScale,
        options: EditOptions,
        lock_weights: FloatArray,
    ) -> None:
        assert clause.proxy_clause
        self.clause, self._members, self._lock_weights = clause, members, lock_weights
        self._reshape_solver = ReshapeSolver(
            models, context, [replace(clause.proxy_clause, text=clause.text)], unit_scale, options
        )
        left_sign = models.category.member_vocabulary.left_sign
        self._side_sign = left_sign if clause.selector.side == "left" else -left_sign
        self.lift = 0.0

    @cached_property
    def displacements(self) -> FloatArray:
        """(n, 3) of the shape's vertices, in its canonical frame."""
        return (1 - self._lock_weights)[:, None] * self._masked_displacements

    def validate_result(self, may_subdivide: bool) -> None:
        """Raise LadisError if the clause cannot be carried out."""
        validate_reshaping(self._reshape_solver, may_subdivide)
        for name in ("displacements", "_masked_displacements"):  # Validation may have scaled the edit.
            vars(self).pop(name, None)
        if (
            compute_norms(self.displacements).sum()
            <= MIN_UNLOCKED_FRACTION * compute_norms(self._masked_displacements).sum()
        ):
            raise LadisError(f'"{self.clause.text}" cannot be done while that region is locked.')

    def find_combined_defect(self, displacements: FloatArray) -> str | None:
        """Return None: this displacement is a smooth function of position, so it opens no joint."""
        return None

    def format_report(self) -> list[str]:
        """Return the change of the part's dimension, which holds for the edited side."""
        return [
            f"{self.clause.selector.format_phrase()} only: {line}" for line in self._reshape_solver.build_report()[:1]
        ]

    def count_cuts(self, segments: FloatArray, normals: FloatArray) -> IntArray:
        """Return how often to cut each of the canonical (k, 2, 3) `segments`, on faces with (k, 3) `normals`."""
        if not self._reshape_solver.needs_edge_loops:
            return np.zeros(len(segments), int)
        dense_solver = self._reshape_solver.dense_solver
        return compute_cut_counts(
            dense_solver.deformer, dense_solver.final_latent, segments, normals
        ) * self._is_on_side(segments).all(axis=1)

    def mark_edges(self, triangles: FloatArray) -> BoolArray:
        """Return the (k, 3) mask of the edges of the canonical (k, 3, 3) `triangles` that need halving."""
        is_on_side = self._is_on_side(triangles)
        return mark_bent_edges(self._reshape_solver, triangles) & is_on_side & np.roll(is_on_side, -1, axis=1)

    def _is_on_side(self, points: FloatArray) -> BoolArray:
        return self._side_sign * points[..., 0] > 0

    @cached_property
    def _masked_displacements(self) -> FloatArray:
        """The members' own displacement and what must follow it, or failing that, the displacement of one half."""
        context, displacements = self._reshape_solver.context, self._reshape_solver.final_displacements
        if self._members:
            joints, indices = build_joint_graph(context, self._members)
            edited = {member: displacements[joints.get_vertex_indices(member)] for member in indices}
            propagation = Propagation(joints, edited, joints.find_dependents(indices), True, False)
            result = propagation.displacements[joints.graph.welded_indices]
            # The members carry nearly all of the motion on their side, unless some of their faces are mislabeled.
            is_on_side = self._is_on_side(context.encoding.samples.points)
            corners = context.encoding.faces[context.encoding.samples.face_indices[is_on_side]].ravel()
            is_complete = (
                compute_norms(result[corners]).sum()
                > MIN_COVERED_FRACTION * compute_norms(displacements[corners]).sum()
            )
            if is_complete and not find_defect(joints, result, indices, propagation.moved_members, False):
                return result
        distances = compute_norms(displacements)
        weights = np.interp(self._side_sign * context.encoding.vertices[:, 0], SIDE_RAMP, (0, 1))
        weights *= np.interp(distances / max(distances.max(), 1e-12), NOISE_RAMP, (0, 1))
        return weights[:, None] * displacements
