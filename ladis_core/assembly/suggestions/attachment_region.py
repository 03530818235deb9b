"""The region of a chair to which a new part is attached."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import cross

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.part_library import PART_SAMPLE_COUNT
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.mesh_operations.contacts import find_edge_intersections
from ladis_core.assembly.mesh_operations.graft_validation import GraftValidator
from ladis_core.assembly.mesh_operations.welded_mesh import sample_triangles
from ladis_core.assembly.suggestions.assembly_state import RAIL_SLOTS, AssemblyState
from ladis_core.assembly.suggestions.seat_frame import SIDE_ZONE_THRESHOLD, AttachmentPoints, SeatFrame
from ladis_core.assembly.suggestions.seat_height_map import SeatHeightMap
from ladis_core.assembly.suggestions.section_style import SectionStyle
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.geometry.vectors import fold_points, normalize_vectors
from ladis_core.perception.label_postprocessing import MIN_PART_SAMPLE_COUNT

INSERTION_DEPTH = 0.006  # how far a member extends into its support
_SNAP_DISTANCE = 0.22  # as a fraction of the seat's depth
_MIN_MEMBER_RADIUS = 0.006
_MAX_UPRIGHT_DISTANCE = 0.03  # between a contact point and the leg or post to which it belongs
_CUT_SAMPLE_COUNT = 64
_BACK_NEIGHBOR_COUNT = 4
_UPRIGHT_SLOTS = {"base": ("front_leg", "rear_leg"), "back": ("post",), "arms": ("arm_post",)}
_COLLINEAR_SLOTS = {"base": ("post", "arm_post"), "back": ("rear_leg",), "arms": ("front_leg",)}  # of other parts
_DEPENDENT_PARTS = {"seat": CHAIR.parts, "back": ("arms",), "arms": ("base",), "base": ()}


class AttachmentRegion:
    """Answers where the joints of a new part should go.

    Args:
        part_name: The part to attach.
        state: The chair without that part.
        placeholder_seat_frame: The target for a new seat, if the input chair has no seat.
    """

    def __init__(self, part_name: str, state: AssemblyState, placeholder_seat_frame: SeatFrame | None = None) -> None:
        self.part_name = part_name
        self.state = state
        if part_name != "seat":
            self.seat_frame = SeatFrame.from_samples(state.points, state.slot_indices, part_name)
        elif placeholder_seat_frame:
            self.seat_frame = placeholder_seat_frame
        else:
            encoding = state.encoding
            self.seat_frame = SeatFrame.from_samples(encoding.samples.points, encoding.slot_indices, part_name)
        self.validator = GraftValidator(state.encoding.vertices, state.encoding.faces, state.graft)
        self.ray_caster = self.validator.ray_caster

    @property
    def is_replacement(self) -> bool:
        """Whether a part was removed to make room for the new one."""
        return self.state.removed_submesh is not None

    @cached_property
    def section_style(self) -> SectionStyle | None:
        """The cross-section of the input chair's legs and posts, if it has any."""
        return SectionStyle.from_encoding(self.state.encoding)

    @cached_property
    def removed_samples(self) -> FloatArray:
        """(n, 7) sample features of the removed part. Requires `is_replacement`."""
        submesh = self.state.removed_submesh
        assert submesh is not None
        return extract_sample_features(sample_surface(submesh.vertices, submesh.faces, PART_SAMPLE_COUNT))

    @cached_property
    def removed_surface(self) -> tuple[FloatArray, FloatArray]:
        """(n, 3) points and normals of the removed part, without the rays of `removed_samples`."""
        submesh = self.state.removed_submesh
        assert submesh is not None
        return _sample_points_and_normals(submesh.vertices[submesh.faces], PART_SAMPLE_COUNT)

    @cached_property
    def cut_samples(self) -> tuple[FloatArray, FloatArray]:
        """The (k, 3) points and normals of the visible faces that close the cuts of the removed part."""
        graft = self.state.graft
        triangles = graft.vertices[graft.faces[~graft.is_copy]]
        if not self.is_replacement or not len(triangles):
            return np.zeros((0, 3)), np.zeros((0, 3))
        points, normals = _sample_points_and_normals(triangles, _CUT_SAMPLE_COUNT)
        is_visible = self.ray_caster.compute_hit_distances(points + 1e-4 * normals, normals) > 0.05
        return points[is_visible], normals[is_visible]

    @cached_property
    def height_map(self) -> SeatHeightMap:
        """The heights of the seat's underside and top."""
        heights = self.state.points[self.state.compute_slot_mask("seat", *RAIL_SLOTS), 2]
        min_height = np.quantile(heights, 0.01) if len(heights) else self.seat_frame.underside
        return SeatHeightMap(self.ray_caster, self.seat_frame, min_height)

    def find_seat_attachment(self, joint: FloatArray, radius: float, is_post: bool) -> FloatArray:
        """Find the point inside the seat at which a member should end.

        Args:
            joint: (3,) current end of the member, with x >= 0.
            radius: The member's radius.
            is_post: Whether the member is an upright of a back or of arms.
        """
        is_leg = self.part_name == "base"
        is_upright = is_leg or is_post
        is_at_side = joint[0] > SIDE_ZONE_THRESHOLD * self.seat_frame.half_width
        inset = 0.8 * radius if is_upright else INSERTION_DEPTH / 2
        if is_post and is_at_side and self.part_name == "back":  # Back posts belong at the seat's corners.
            joint = np.array([max(joint[0], self.seat_frame.half_width - 2 * radius), *joint[1:]])
        snap_distances = np.linalg.norm(self._snap_points[:, :2] - joint[:2], axis=1)
        if is_upright and is_at_side and snap_distances.min(initial=1) < _SNAP_DISTANCE * self.seat_frame.depth:
            joint = np.append(self._snap_points[snap_distances.argmin(), :2], joint[2])
            inset = 0
        xy, underside, top = self.height_map.find_nearest_solid_point(joint, inset, max(radius, _MIN_MEMBER_RADIUS))
        depth = min(INSERTION_DEPTH, (top - underside) / 2)
        return np.append(xy, underside + depth if is_leg else np.clip(joint[2], underside + depth, top - depth))

    def find_back_attachment(self, joint: FloatArray) -> FloatArray | None:
        """Find the point inside the back at which an arm that ends at `joint` should end. None if there is no back."""
        samples = self.state.samples[self.state.compute_slot_mask("all back")]
        if not len(samples):
            return None
        depths = np.minimum(samples[:, 6:] / 2, 2 * INSERTION_DEPTH)
        interior_points = fold_points(samples[:, :3] - samples[:, 3:6] * depths)
        distances = np.linalg.norm((interior_points - joint) * (1, 1, 2), axis=1)  # Height matters most for an arm.
        return interior_points[np.argsort(distances)[:_BACK_NEIGHBOR_COUNT]].mean(axis=0)

    @cached_property
    def load_points(self) -> FloatArray:
        """(k, 3) points with x >= 0 at which other parts depend on this one, and which the new part must reach."""
        if not self.state.compute_slot_mask(*(f"all {name}" for name in _DEPENDENT_PARTS[self.part_name])).any():
            return np.zeros((0, 3))
        slot_indices = self.state.find_nearest_slots(self.contact_points)
        # An upholstered arm does not need the support of the back.
        is_load = ~CHAIR.compute_slot_mask(slot_indices, "arm_panel") | (self.part_name != "back")
        joints = AttachmentPoints.from_contacts(self.contact_points[is_load], slot_indices[is_load], self.seat_frame)
        return joints.select_by_support(*_DEPENDENT_PARTS[self.part_name])

    @cached_property
    def contact_points(self) -> FloatArray:
        """(k, 3) points at which the removed part met the chair, or at which an added seat will."""
        if self.state.removed_submesh is None:
            return self._find_seat_supports() if self.part_name == "seat" else np.zeros((0, 3))
        vertices, faces = self.state.removed_submesh.vertices, self.state.removed_submesh.faces
        contacts = find_edge_intersections(vertices[faces], self.ray_caster)[2]
        if self.part_name not in ("seat", "back"):
            return contacts
        # A thin member can end inside a large face without meeting its edges, so test the chair's edges too.
        chair_triangles = self.state.graft.vertices[self.state.faces]
        heights = chair_triangles[..., 2]
        chair_triangles = chair_triangles[heights.max(axis=1) > vertices[:, 2].min() - INSERTION_DEPTH]
        return np.vstack([contacts, find_edge_intersections(chair_triangles, RayCaster.from_mesh(vertices, faces))[2]])

    def _find_seat_supports(self) -> FloatArray:
        """Return the samples at the top of the base, or else the one that is nearest to the seat's box."""
        frame = self.seat_frame
        points = self.state.points
        is_level = abs(points[:, 2] - frame.underside) < 2 * INSERTION_DEPTH
        is_support = is_level & ~self.state.compute_slot_mask("all back", "all arms")
        if is_support.any():
            return points[is_support]
        min_corner = (-frame.half_width, frame.front, frame.underside)
        max_corner = (frame.half_width, frame.rear, frame.top)
        distances = np.linalg.norm(points - points.clip(min_corner, max_corner), axis=1)
        return points[np.argsort(distances)[:1]]

    @cached_property
    def _snap_points(self) -> FloatArray:
        """Where the removed legs or posts met the seat, or else where those that the new ones continue meet it."""
        samples = self.state.encoding.samples
        slot_indices = self.state.encoding.slot_indices
        frame = self.seat_frame
        upright_points = samples.points[CHAIR.compute_slot_mask(slot_indices, *_UPRIGHT_SLOTS[self.part_name])]
        if self.is_replacement and len(upright_points) > MIN_PART_SAMPLE_COUNT:
            points = self.contact_points[self.contact_points[:, 2] < frame.top + 2 * INSERTION_DEPTH]
            points = points[KDTree(upright_points).query(points)[0] < _MAX_UPRIGHT_DISTANCE]
        else:
            points = samples.medial_points[CHAIR.compute_slot_mask(slot_indices, *_COLLINEAR_SLOTS[self.part_name])]
            points = points[(points[:, 2] > frame.underside - 0.1) & (points[:, 2] < frame.top + 0.04)]
        joints = AttachmentPoints.from_contacts(points, np.zeros(len(points), int), frame).points
        return joints[joints[:, 0] > 0.6 * frame.half_width]


def _sample_points_and_normals(triangles: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    points, indices = sample_triangles(triangles, count)
    return points, normalize_vectors(cross(triangles[indices]))
