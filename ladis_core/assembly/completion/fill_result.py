"""One attempt to complete a chair, and the checks that refuse an ambiguous or disconnected result."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.fill_state import FillState, MeshFillState, PartMeshes
from ladis_core.assembly.completion.part_boxes import compute_part_type_mask
from ladis_core.assembly.completion.structure_inference import PartConfiguration
from ladis_core.assembly.completion.stumps import find_stumps
from ladis_core.assembly.mesh_operations.graft_validation import find_graft_defect
from ladis_core.assembly.mesh_operations.welded_mesh import WeldedMesh
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.errors import LadisError

_MAX_STOOL_BACK_FRACTION = 0.1  # of the samples
_MAX_CLOSED_RATIO = 0.7  # of the lengths of two exposed boundaries
_MIN_STUMP_HEIGHT = 0.015  # above the seat, relative to the complete chair's longest side


@dataclass(frozen=True, eq=False)
class FillResult:
    """A filled shape, with the evidence for and against it."""

    state: FillState
    structure: PartConfiguration  # of the input
    report: list[str]
    max_open_fraction: float  # of the input's exposed boundary, that confirms the mirror plane
    library_parts: PartMeshes

    @property
    def exposed_boundary_length(self) -> float:
        """The length of the result's boundary that faces empty space, in the caller's units. 0 for a point cloud."""
        if not isinstance(self.state, MeshFillState):
            return 0.0
        return self.state.welded_mesh.exposed_boundary_length * self.state.partial_shape.pose.size

    @property
    def is_plane_ambiguous(self) -> bool:
        """Whether the result closes the cut of a mesh too poorly to confirm its mirror plane."""
        shape = self.state.partial_shape
        input_length = max(shape.welded_mesh.exposed_boundary_length, 1) * shape.pose.size
        return self.exposed_boundary_length > self.max_open_fraction * input_length

    @property
    def is_open_stool(self) -> bool:
        """Whether the input is a mesh without a back, and the result still has an exposed boundary."""
        counts = self.structure.sample_counts
        return bool(
            isinstance(self.state, MeshFillState)
            and counts @ compute_part_type_mask("back") < _MAX_STOOL_BACK_FRACTION * counts.sum()
            and self.state.welded_mesh.has_exposed_boundary()
        )

    def closes_cut_better(self, other: "FillResult") -> bool:
        """Return whether this result leaves much less exposed boundary than `other`, which has the same input."""
        return self.exposed_boundary_length < _MAX_CLOSED_RATIO * other.exposed_boundary_length


def validate_fill_result(result: FillResult, constraints: InputConstraints) -> None:
    """Raise LadisError if a mesh was mirrored about an uncertain plane, or remains damaged, or a new part floats."""
    state, shape = result.state, result.state.partial_shape
    if not isinstance(state, MeshFillState):
        return
    if not len(state.graft.faces):
        _validate_no_stumps(state.welded_mesh, result.structure.get_box("seat"))
        return
    has_stated_pose = constraints.up is not None and constraints.front is not None
    if not has_stated_pose and (result.is_plane_ambiguous or _leaves_cut_open(result)):
        raise LadisError("The mirror plane of this chair is ambiguous. State `up` and `front`.")
    if result.is_plane_ambiguous:
        raise LadisError(
            "The width of this chair is ambiguous: too little of one side remains to locate the mirror plane. "
            "Move the origin into that plane, or add a member on that side, such as a copy of a leg."
        )
    if result.library_parts and (defect := find_graft_defect(shape.vertices, shape.faces, state.graft)):
        raise LadisError(
            f"Completing this chair from the library {defect}. Use `suggest`, which fits parts to the mesh."
        )


def _validate_no_stumps(mesh: WeldedMesh, seat_box: FloatArray) -> None:
    """Raise LadisError if `mesh` has stumps on both sides above the (2, 3) `seat_box`, as when it lost both arms."""
    centers = np.reshape([stump.segments.mean(axis=(0, 1)) for stump in find_stumps(mesh, 1)], (-1, 3))
    x = centers[centers[:, 2] > seat_box[1, 2] + _MIN_STUMP_HEIGHT, 0]
    if min(x.max(initial=0), -x.min(initial=0)) > np.ptp(seat_box[:, 0]) / 4:
        raise LadisError(
            "This chair has open stumps above the seat on both sides, and nothing to copy onto them. "
            "Use `suggest` to replace the arms or the back."
        )


def _leaves_cut_open(result: FillResult) -> bool:
    """Return whether a stool's seat was extended without closing its cut, which the correct mirror plane would do."""
    shape = result.state.partial_shape
    input_length = shape.welded_mesh.exposed_boundary_length * shape.pose.size
    added_labels = result.state.labels[len(shape.points) :]
    return bool(
        result.is_open_stool
        and result.exposed_boundary_length > _MAX_CLOSED_RATIO * input_length
        and compute_part_type_mask("seat")[added_labels].any()
    )
