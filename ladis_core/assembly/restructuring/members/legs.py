"""Changes the number of legs, with copies of the existing ones. Lengths are relative to the longest side."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import Landmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.hole_filling import cap_submesh
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.assembly.restructuring.members.pieces import Pieces
from ladis_core.assembly.restructuring.members.rows import remove_and_cap
from ladis_core.assembly.restructuring.verification import validate_leg_count
from ladis_core.geometry.graft import Graft

CORNER_COUNT = 4
MAX_LEG_COUNT = 16
_CUT_HEIGHTS = (0.97, 0.8, 0.6, 0.4, 0.2)  # of the clearance; a welded leg is cut at the first that frees it
_MAX_LEG_WIDTH = 0.45  # of the smaller side of the platform
_MAX_EMBEDDED_LENGTH = 0.03
_MAX_SLANT = 0.4
_OVERLAP = 0.002


class LegSet:
    """The separate legs on which an object stands.

    Attributes:
        feet: (k, 2) the centers of their footprints. It is empty for runners, panels, a plinth or a pedestal.
        long_axis: The horizontal axis along which they are furthest apart.
    """

    def __init__(self, landmarks: Landmarks) -> None:
        self._landmarks = landmarks
        self._mesh = Submesh.from_mesh(landmarks.encoding.vertices, landmarks.encoding.faces)
        self._max_width = 2 * _MAX_LEG_WIDTH * min(landmarks.half_width, landmarks.half_depth)
        centers, half_sizes = landmarks.footprints
        has_legs = len(centers) > 2 and 2.5 * half_sizes.max() < self._max_width and not landmarks.has_slots("spoke")
        self.feet = centers[: len(centers) * bool(has_legs), :2]
        self.long_axis = int(np.ptp(self.feet, axis=0).argmax()) if has_legs else 0

    @property
    def span(self) -> float:
        """The distance between the outermost legs along `long_axis`."""
        return float(np.ptp(self.feet[:, self.long_axis]))

    def change_count(self, count: int) -> Graft:
        """Keep the corner legs, and space the others evenly along the long sides. An odd one goes in the center.

        Legs that form a regular polygon under a round platform are rearranged in another one.
        """
        if not len(self.feet):
            raise UnsupportedChangeError(
                f"needs separate legs, and this {self._landmarks.noun} has another type of base"
            )
        is_radial = 3 <= count <= MAX_LEG_COUNT and self._is_radial()
        graft = self._arrange_in_circle(count) if is_radial else self._arrange_along_sides(count)
        validate_leg_count(self._landmarks, graft, count)
        return graft

    def _arrange_along_sides(self, count: int) -> Graft:
        noun = self._landmarks.noun
        signs = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])[:, :: 1 - 2 * self.long_axis]
        corner_indices = (signs @ (self.feet / np.ptp(self.feet, axis=0).clip(1e-9)).T).argmax(axis=1)
        if len(set(corner_indices)) < CORNER_COUNT:
            raise UnsupportedChangeError(f"needs a leg at each corner, and this {noun} has {len(self.feet)} legs")
        if not CORNER_COUNT <= count <= MAX_LEG_COUNT:
            raise UnsupportedChangeError(f"would leave {count} legs (minimum {CORNER_COUNT}, maximum {MAX_LEG_COUNT})")

        middle_indices = np.setdiff1d(np.arange(len(self.feet)), corner_indices)
        graft = self.remove_legs(middle_indices)
        pair_count, has_center_leg = divmod(count - CORNER_COUNT, 2)
        fractions = np.linspace(0, 1, pair_count + 2)[1:-1]
        sides = corner_indices.reshape(2, 2)
        if pair_count and len({self._extract_leg(start)[0].source_face_indices.tobytes() for start, _ in sides}) == 1:
            sides = sides[:1]  # One trestle or board has both feet.
        for start, end in sides:
            for fraction in fractions:
                foot = (1 - fraction) * self.feet[start] + fraction * self.feet[end]
                graft = self._copy_leg(start, foot, [self.long_axis]).add_to_graft(graft)
        if has_center_leg:
            graft = self._copy_leg(corner_indices[0], self.feet[corner_indices].mean(axis=0), [0, 1]).add_to_graft(
                graft
            )
        return graft

    def _is_radial(self) -> bool:
        """Return whether the legs are equidistant from their center, under a platform that has no corners."""
        landmarks, center = self._landmarks, self.feet.mean(axis=0)
        radii = np.linalg.norm(self.feet - center, axis=1)
        platform_radius = np.linalg.norm(landmarks.points[landmarks.reference_mask, :2] - center, axis=1).max(initial=0)
        is_round = platform_radius < 1.1 * min(landmarks.half_width, landmarks.half_depth)
        return bool(is_round and np.ptp(radii) < 0.1 * radii.mean())

    def _arrange_in_circle(self, count: int) -> Graft:
        landmarks = self._landmarks
        graft = self.remove_legs(np.arange(len(self.feet)))
        if landmarks.compute_min_height(graft) < 0.75 * landmarks.clearance:
            raise UnsupportedChangeError("would detach the legs from the stretchers that join them")
        leg, center = self._extract_leg(0)[0], np.append(self.feet.mean(axis=0), 0)
        # The legs are symmetric in x, with a gap at the front.
        x, y = self.feet[0] - center[:2]
        for angle in np.pi * (2 * np.arange(count) + 1) / count - np.pi / 2 - np.arctan2(y, x):
            vertices = Rotation.from_rotvec((0, 0, angle)).apply(leg.vertices - center) + center
            graft = replace(leg, vertices=vertices).add_to_graft(graft)
        return graft

    def remove_legs(self, indices: IntArray) -> Graft:
        """Remove the legs on the feet `indices`, or raise `UnsupportedChangeError` unless each is separate."""
        is_removed = np.zeros(len(self._mesh.faces), bool)
        for index in indices:
            leg, is_whole = self._extract_leg(index)
            if not is_whole:
                raise UnsupportedChangeError("would remove a leg that is one surface with the frame")
            is_removed[leg.source_face_indices] = True
        return remove_and_cap(self._landmarks.identity_graft, self._mesh.faces, is_removed)

    def _extract_leg(self, index: int) -> tuple[Submesh, bool]:
        """Return the leg on the foot `index`, and whether it is whole. Otherwise it is cut off and capped."""
        landmarks, foot = self._landmarks, self.feet[index]
        for fraction in (None, *_CUT_HEIGHTS):
            height = landmarks.clearance * (fraction or 1)
            mesh = self._mesh
            if fraction:
                mesh = mesh.slice_at_height(height)
                mesh = mesh.select_faces(mesh.vertices[mesh.faces, 2].mean(axis=1) < height)
            pieces = Pieces.from_components(mesh.vertices, mesh.faces)
            low, high = pieces.bounds
            is_narrow = pieces.extents[:, :2].max(axis=1) < self._max_width
            is_narrow &= high[:, 2] < max(landmarks.platform_top, landmarks.clearance) + _MAX_EMBEDDED_LENGTH
            is_narrow &= low[:, 2] < 0.8 * height
            is_over_foot = is_narrow & ((low[:, :2] < foot + 0.02) & (high[:, :2] > foot - 0.02)).all(axis=1)
            if is_over_foot.any() and pieces.extents[is_over_foot, 2].max() > 0.3 * height:
                box_low, box_high = low[is_over_foot].min(axis=0), high[is_over_foot].max(axis=0)
                is_tall_post = box_high[2] > landmarks.clearance + 0.25 * landmarks.units_per_meter
                if box_high[2] > (0.9 if fraction else 0.7) * height and not is_tall_post:
                    leg = mesh.select_faces(pieces.select_inside(box_low - 0.005, box_high + 0.005)[pieces.labels])
                    return (cap_submesh(leg), False) if fraction else (leg, True)
        raise UnsupportedChangeError(f"cannot separate a leg from the rest of this {landmarks.noun}")

    def _copy_leg(self, index: int, foot: FloatArray, plumb_axes: list[int]) -> Submesh:
        """Copy the leg `index` to the (2,) `foot`, without its slant along `plumb_axes`, and up to the underside."""
        landmarks, (leg, is_whole) = self._landmarks, self._extract_leg(index)
        vertices = leg.vertices.copy()
        heights = vertices[:, 2] / vertices[:, 2].max()
        top_points, bottom_points = vertices[heights > 0.9, :2], vertices[heights < heights.min() + 0.1, :2]
        top, bottom = ((points.min(axis=0) + points.max(axis=0)) / 2 for points in (top_points, bottom_points))
        if np.linalg.norm(top - bottom) > _MAX_SLANT * np.ptp(vertices[:, 2]) and not is_whole:
            raise UnsupportedChangeError(f"needs upright legs to copy, and those of this {landmarks.noun} cross")
        is_plumb = np.isin((0, 1), plumb_axes)
        vertices[:, :2] += foot - np.where(is_plumb, bottom + heights[:, None] * (top - bottom), self.feet[index])
        top = foot + np.where(is_plumb, 0, top - self.feet[index])

        probes = top + 0.4 * np.ptp(top_points, axis=0) * np.array([(0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
        hits = landmarks.intersect_rays(np.column_stack([probes, np.full(5, 0.7 * landmarks.clearance)]), (0, 0, 1))
        undersides = hits[hits[:, 2] < landmarks.platform_top + _OVERLAP, 2]
        if not len(undersides):
            raise UnsupportedChangeError(f"needs a surface above each new leg, and this {landmarks.noun} has none")
        if is_whole:
            vertices[:, 2] *= max(1, (undersides.min() + _OVERLAP) / vertices[:, 2].max())
        else:
            vertices[heights > 0.999, 2] = max(undersides.max() + _OVERLAP / 2, vertices[:, 2].max())
        return replace(leg, vertices=vertices)
