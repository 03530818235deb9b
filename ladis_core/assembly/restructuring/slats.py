"""The operation that changes the number of slats or rungs, using copies of the existing ones."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh
from ladis_core.assembly.mesh_operations.part_removal import remove_part
from ladis_core.assembly.mesh_operations.submesh import Submesh, label_mesh_components
from ladis_core.assembly.restructuring.back_frame import BackFrame
from ladis_core.assembly.restructuring.back_pattern import BackPattern
from ladis_core.assembly.restructuring.verification import RowScan, validate_row_count
from ladis_core.geometry.connectivity import label_connected_components
from ladis_core.geometry.graft import Graft

MAX_SLAT_COUNT = 40
MAX_FILL_FRACTION = 0.72  # of the pitch; wider slats are narrowed
FRAME_MARGIN = 0.4  # of the pitch, from the position of the frame to where the count of the slats starts
_RAIL_RAY_COUNT = 200
_RAIL_RAY_OFFSET = 0.06  # in front of the back
_LENGTH_EXTENSION = 0.006  # makes a slat that was welded to the frame's surface penetrate the frame


class SlatRow:
    """The vertical slats or horizontal rungs of a back, separated from its frame.

    Attributes:
        axis: The axis along which they are spaced: 0 for slats and 2 for rungs.
        submeshes: Each slat as a closed mesh, in order along `axis`.
        removal_graft: The patch that removes them all.

    Raises:
        UnsupportedChangeError: The back has no frame, or no slats that can be separated from it.
    """

    def __init__(self, landmarks: ChairLandmarks) -> None:
        kind = BackPattern.from_landmarks(landmarks).kind if landmarks.has_slots("all back") else ""
        slot = "slat" if kind == "slatted back" else "rung"
        removal = remove_part(landmarks.encoding, landmarks.get_slot_mask("panel", slot))
        has_slats = kind in ("slatted back", "ladder back")
        if not has_slats or not (frame := BackFrame.from_existing_posts(landmarks, ~removal.removed_mask)):
            raise UnsupportedChangeError("needs a back with slats in a frame, and this chair has none")
        self._landmarks = landmarks
        self.frame = frame
        self.axis = 0 if slot == "slat" else 2
        self._length_axis = 2 - self.axis
        self.removal_graft = removal.graft
        self.submeshes = self._split_slats(removal.removed_submesh)
        if not self.submeshes:
            raise UnsupportedChangeError("needs edges along which to separate the slats, and this mesh has none")

    def redistribute_slats(self, count: int) -> Graft:
        """Replace the slats by `count` evenly spaced copies, each of the nearest original."""
        if not 0 < count <= MAX_SLAT_COUNT:
            raise UnsupportedChangeError(f"would leave {count} slats (minimum 1, maximum {MAX_SLAT_COUNT})")
        source_positions = np.array([self._compute_position(slat) for slat in self.submeshes])
        start, end = self._compute_span(source_positions, count)
        pitch = (end - start) / (count + 1)
        graft = self.removal_graft
        for position in np.linspace(start, end, count + 2)[1:-1]:
            slat = self.submeshes[np.abs(source_positions - position).argmin()]
            graft = self._move_slat(slat, position, pitch).add_to_graft(graft)
        points = graft.vertices[len(self.removal_graft.vertices) :]
        bounds = np.array([points.min(axis=0), points.max(axis=0)]) + np.outer([-1, 1], (0, _LENGTH_EXTENSION, 0))
        bounds[:, self.axis] = start + FRAME_MARGIN * pitch, end - FRAME_MARGIN * pitch
        validate_row_count(self._landmarks, graft, RowScan(bounds, self.axis, view_axis=1), count, "slats")
        return graft

    def _split_slats(self, mesh: Submesh) -> list[Submesh]:
        """Group the components of `mesh` that overlap along `axis`, and discard groups that are too short."""
        if not len(mesh.faces):
            return []
        component_indices = label_mesh_components(mesh.vertices, mesh.faces)
        coordinates = [
            mesh.vertices[mesh.faces[component_indices == index], self.axis] for index in np.unique(component_indices)
        ]
        minima, maxima = np.array([(values.min(), values.max()) for values in coordinates]).T
        centers = (minima + maxima) / 2
        containing, contained = np.nonzero((minima[:, None] < centers) & (centers < maxima[:, None]))
        slat_indices = label_connected_components(containing, contained, len(centers))[component_indices]
        slats = [cap_submesh(mesh.select_faces(slat_indices == index)) for index in np.unique(slat_indices)]
        lengths = [np.ptp(slat.vertices[:, self._length_axis]) for slat in slats]
        long_slats = [slat for slat, length in zip(slats, lengths, strict=True) if length > max(lengths) / 2]
        return sorted(long_slats, key=self._compute_position)

    def _compute_position(self, slat: Submesh) -> float:
        return float(slat.vertices[:, self.axis].min() + slat.vertices[:, self.axis].max()) / 2

    def _compute_span(self, positions: FloatArray, count: int) -> tuple[float, float]:
        """Return the positions one pitch before the first and after the last of `count` slats, within the frame."""
        pitch = np.ptp(positions) / (len(positions) - 1) if len(positions) > 1 else np.inf
        if self.axis == 0:
            return max(-self.frame.half_width, positions[0] - pitch), min(self.frame.half_width, positions[-1] + pitch)
        start, end = max(self.frame.bottom_height, positions[0] - pitch), self.frame.top_rail_height
        # Narrow rungs must clear a deep top rail.
        rung = self.submeshes[-1].vertices
        x, y, z = self.frame.evaluate_points(0, np.linspace(0.5, 1, _RAIL_RAY_COUNT)).T
        is_clear = z > rung[:, 2].max()
        hits = self._landmarks.intersect_rays(np.column_stack([x, y - _RAIL_RAY_OFFSET, z]), (0, 1, 0))
        rail_depth = z[-1] - z[is_clear & np.isnan(hits[:, 0])].max(initial=rung[:, 2].max())
        half_height = min(np.ptp(rung[:, 2]), MAX_FILL_FRACTION * (end - rail_depth - start) / (count + 1)) / 2
        return start, end - max(rail_depth - half_height, 0)

    def _move_slat(self, slat: Submesh, position: float, pitch: float) -> Submesh:
        """Move `slat` to `position` along the frame's surface, so that its ends stay inside the rails or posts."""
        frame = self.frame
        source_position = self._compute_position(slat)
        vertices = slat.vertices.copy()
        width_scale = min(1, MAX_FILL_FRACTION * pitch / np.ptp(vertices[:, self.axis]))
        vertices[:, self.axis] = source_position + width_scale * (vertices[:, self.axis] - source_position)
        coordinates = vertices[:, self._length_axis]
        vertices[:, self._length_axis] += _LENGTH_EXTENSION * (
            (coordinates - coordinates.min()) / np.ptp(coordinates) - 0.5
        )

        u = vertices[:, 0] / frame.half_width
        v = ((vertices[:, 2] - frame.bottom_height) / frame.height).clip(0, 1)
        if self.axis == 0:
            target_points = frame.evaluate_points(u + (position - source_position) / frame.half_width, v)
        else:
            target_points = frame.evaluate_points(u, v + (position - source_position) / frame.height)
        return replace(slat, vertices=vertices + target_points - frame.evaluate_points(u, v))
