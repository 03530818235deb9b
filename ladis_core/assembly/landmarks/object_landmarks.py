"""Measurements of an object to which new parts are fitted: its platform, its member size and slot masks."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, KDTree

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.landmarks.cross_sections import find_cross_sections
from ladis_core.assembly.landmarks.leg_style import LegStyle
from ladis_core.assembly.mesh_operations.attribute_transfer import add_textured_member
from ladis_core.assembly.mesh_operations.submesh import label_mesh_components
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.chair import CHAIR
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RayCaster
from ladis_core.geometry.regression import fit_robust_regression

LEG_SLOTS = ("front_leg", "rear_leg")
MIN_SAMPLE_COUNT = 10  # a slot with fewer samples is considered absent

_TYPICAL_SEAT_DEPTH = 0.45  # meters; it varies little between chairs, so it gives the scale
_SYMMETRY_SAMPLE_COUNT = 300
_FOOTPRINT_HEIGHT = 0.014
_MIN_ROUND_SECTION = 0.55  # a primitive's section is 0 for a square and 1 for a circle


class UnsupportedChangeError(Exception):
    """An operation cannot be applied to this object. The message is a predicate whose subject is the quoted clause."""


class Landmarks:
    """An encoded object in its canonical frame, translated so that its symmetry plane is x = 0.

    Attributes:
        encoding: The translated encoding. Its pose maps results back to the caller's frame.
        points: (n, 3) surface samples. Every mask refers to these.
        noun: The word for the object in messages.
        half_width: Half the extent of the platform along X. The platform is a seat, tabletop, mattress or carcass.
        half_depth: Half its extent along Y.
        clearance: Height of the free space under the platform and any apron.
        platform_top: Height of the platform's top.
        units_per_meter: Estimated scale, which converts ergonomic dimensions to canonical units.
        identity_graft: The patch that changes nothing.
    """

    def __init__(self, encoding: Encoding, units_per_meter: float) -> None:
        self.category = encoding.category
        self.noun = self.category.noun
        self.encoding = _center_on_symmetry_plane(encoding)
        self.points = self.encoding.samples.points
        self.normals = self.encoding.samples.normals
        self.medial_points = self.encoding.samples.medial_points
        self.layout, self.primitives = encoding.latent_layout.decode_latent(encoding.latent.cpu())
        self.half_width = float(self.layout["platform.width"])
        self.half_depth = float(self.layout["platform.depth"])
        self.clearance = float(self.layout.clearance)
        self.platform_top = float(self.layout.platform_top)
        self.units_per_meter = units_per_meter
        self.identity_graft = Graft.from_unchanged_mesh(self.encoding.vertices, encoding.faces)

    def get_slot_mask(self, *slots: str) -> BoolArray:
        """Select the samples of `slots`, each a slot name or "all " followed by a part name."""
        return self.encoding.compute_slot_mask(*slots)

    def count_samples(self, *slots: str) -> int:
        """Count the samples of `slots`."""
        return int(self.get_slot_mask(*slots).sum())

    def has_slots(self, *slots: str) -> bool:
        """Return whether `slots` together have at least `MIN_SAMPLE_COUNT` samples."""
        return self.count_samples(*slots) >= MIN_SAMPLE_COUNT

    def get_first_present_mask(self, *slot_groups: tuple[str, ...]) -> BoolArray:
        """Select the samples of the first of `slot_groups` that the object has, or else `reference_mask`."""
        masks = (self.get_slot_mask(*slots) for slots in slot_groups if self.has_slots(*slots))
        return next(masks, self.reference_mask)

    @property
    def reference_mask(self) -> BoolArray:
        """The samples of the category's reference slot, such as the seat."""
        return np.equal(self.encoding.slot_indices, self.category.reference_slot_index)

    @cached_property
    def face_component_indices(self) -> IntArray:
        """(m,) the connected component of each face."""
        return label_mesh_components(self.encoding.vertices, self.encoding.faces)

    @cached_property
    def sample_component_indices(self) -> IntArray:
        """(n,) the connected component of each sample."""
        return self.face_component_indices[self.encoding.samples.face_indices]

    def select_components(self, mask: BoolArray, min_fraction: float = 1.0) -> BoolArray:
        """Select all samples of each connected component that has at least `min_fraction` of its samples in `mask`."""
        indices = self.sample_component_indices
        return (np.bincount(indices, mask) >= min_fraction * np.bincount(indices))[indices]

    @cached_property
    def frame_mask(self) -> BoolArray:
        """The samples of the structural members whose material a new member should have."""
        return self.get_first_present_mask(("post",), LEG_SLOTS, ("arm_post",), ("spoke", "disc"), ("column",))

    @cached_property
    def member_radius(self) -> float:
        """The half thickness of a new leg or post: the smaller of those of the object's posts and its base."""
        meter = self.units_per_meter
        side_mask = (np.abs(self.normals[:, 2]) < 0.6) & ~self.reference_mask
        masks = (
            side_mask & self.get_first_present_mask(("post",), LEG_SLOTS),
            side_mask & self.get_first_present_mask(LEG_SLOTS, ("spoke",), ("column",)),
        )
        thicknesses = [np.quantile(self.thicknesses[mask], 0.45) for mask in masks if mask.any()]
        return float(np.clip(min(thicknesses, default=0.04 * meter) / 2, 0.007 * meter, 0.055 * meter))

    @property
    def thicknesses(self) -> FloatArray:
        """(n,) the distance from each sample to the opposite surface, along its inward normal."""
        return self.encoding.samples.ray_distances[:, 0]

    @cached_property
    def is_round(self) -> bool:
        """Whether the legs or the column have a round cross-section."""
        slot = next((slot for slot in (*LEG_SLOTS, "column") if self.has_slots(slot)), None)
        return slot is not None and bool(
            self.primitives["section"][self.category.slot_indices[slot]] > _MIN_ROUND_SECTION
        )

    def find_cross_sections(self, height: float) -> tuple[FloatArray, FloatArray]:
        """Return the (k, 3) centers and (k, 2) half extents of the members at `height`."""
        return find_cross_sections(self.encoding.vertices, self.encoding.faces, height)

    @property
    def footprint_height(self) -> float:
        """A height just above the floor."""
        return float(np.clip(0.5 * self.clearance, 0.002, _FOOTPRINT_HEIGHT))

    @cached_property
    def footprints(self) -> tuple[FloatArray, FloatArray]:
        """The cross-sections at `footprint_height`."""
        return self.find_cross_sections(self.footprint_height)

    @cached_property
    def leg_style(self) -> LegStyle:
        """The section and the turning of the frontmost leg."""
        if not self.has_slots(*LEG_SLOTS) or self.has_slots("column") or len(feet := self.footprints[0]) < 3:
            return LegStyle.create_plain(self.is_round)
        foot = feet[feet[:, 1].argmin()]
        return LegStyle.from_leg(self.encoding, self.ray_caster, foot, self.clearance, self.is_round)

    def create_ray_caster(self, graft: Graft) -> RayCaster:
        """Create a ray caster for the object with `graft` applied."""
        return RayCaster.from_mesh(graft.vertices, graft.get_result_faces(self.encoding.faces))

    def compute_min_height(self, graft: Graft) -> float:
        """Return the height of the lowest face corner of the object with `graft` applied."""
        return graft.vertices[graft.get_result_faces(self.encoding.faces), 2].min()

    def intersect_rays(
        self, origins: ArrayLike, direction: ArrayLike, ray_caster: RayCaster | None = None
    ) -> FloatArray:
        """Cast parallel rays.

        Args:
            origins: (k, 3) or (3,) ray origins.
            direction: (3,) unit direction.
            ray_caster: The geometry to intersect. The default is the unmodified object.

        Returns:
            (k, 3) first hit points, which are NaN for a miss.
        """
        origins = np.atleast_2d(np.asarray(origins, float))
        directions = np.broadcast_to(np.asarray(direction, float), origins.shape)
        distances = (ray_caster or self.ray_caster).compute_hit_distances(origins, directions)
        return origins + np.where(distances < MAX_RAY_DISTANCE, distances, np.nan)[:, None] * direction

    def add_solids(self, graft: Graft, reference_mask: BoolArray, *solids: SolidMesh) -> Graft:
        """Return `graft` with `solids` added, textured like the surface under the samples of `reference_mask`."""
        for vertices, faces in solids:
            graft = add_textured_member(graft, self.encoding, vertices, faces, reference_mask)
        return graft

    @cached_property
    def ray_caster(self) -> RayCaster:
        """The ray caster of the unmodified object."""
        return self.create_ray_caster(self.identity_graft)


class ChairLandmarks(Landmarks):
    """The landmarks of a chair, whose platform is its seat and gives its scale."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__(encoding, units_per_meter=1)
        self.units_per_meter = max(2 * self.half_depth, 0.5 * self.platform_top) / _TYPICAL_SEAT_DEPTH

    @cached_property
    def is_upholstered(self) -> bool:
        """Whether the chair has a thick back panel and a thick, low seat, and no column."""
        if self.has_slots("column"):
            return False
        panel_thicknesses = self.thicknesses[self.get_slot_mask("panel") & (np.abs(self.normals[:, 1]) > 0.7)]
        return bool(
            len(panel_thicknesses) > MIN_SAMPLE_COUNT
            and np.median(panel_thicknesses) > 0.06 * self.units_per_meter
            and self.platform_top - self.clearance > 0.13 * self.units_per_meter
            and self.clearance < 0.6 * self.platform_top
        )

    @cached_property
    def seating_mask(self) -> BoolArray:
        """The seat's unoccluded, upward-facing samples. The conditions are relaxed if too few samples meet them."""
        seat_mask = self.get_slot_mask("seat")
        upward_mask = seat_mask & (self.normals[:, 2] > 0.6)
        unoccluded_mask = upward_mask & (self.encoding.samples.ray_distances[:, 2] > 0.05)
        return next(mask for mask in (unoccluded_mask, upward_mask, seat_mask) if mask.sum() >= MIN_SAMPLE_COUNT)

    @cached_property
    def seat_roundness(self) -> float:
        """The roundness of the seat's outline, from 0 for a rectangle to 1 for an ellipse."""
        xy_points = self.points[self.get_slot_mask("seat"), :2]
        box_coverage = ConvexHull(xy_points, qhull_options="QJ").volume / np.ptp(xy_points, axis=0).prod()
        return float(np.clip((0.92 - box_coverage) / 0.13, 0, 1))  # an ellipse covers π/4 = 0.79

    def compute_seat_height(self, x: FloatArray | float, y: FloatArray | float) -> FloatArray:
        """Evaluate a quadratic fit to the seat's top surface at (`x`, `y`)."""
        height, x_curvature, y_slope, y_curvature = self._seat_coefficients
        return np.asarray(height + x_curvature * np.square(x) + y_slope * y + y_curvature * np.square(y))

    def compute_heights_above_seat(self, x: FloatArray | float) -> FloatArray:
        """Return each sample's (n,) height above the seat at `x` and at its own y, clamped to the seat's depth."""
        y = self.points[:, 1].clip(-self.half_depth, self.half_depth)
        return self.points[:, 2] - self.compute_seat_height(x, y)

    def compute_seat_half_width(self, y: float) -> float:
        """Estimate the seat's half width at `y`."""
        seat_points = self.points[self.get_slot_mask("seat")]
        neighbor_count = max(MIN_SAMPLE_COUNT, len(seat_points) // 7)
        neighbor_indices = np.argsort(np.abs(seat_points[:, 1] - y))[:neighbor_count]
        return float(np.quantile(np.abs(seat_points[neighbor_indices, 0]), 0.98))

    def validate_seat_ratio(self, max_ratio: float, requirement: str) -> None:
        """Raise `UnsupportedChangeError`, citing `requirement`, if the seat's width / depth exceeds `max_ratio`."""
        if self.half_width > max_ratio * self.half_depth:
            ratio = self.half_width / self.half_depth
            raise UnsupportedChangeError(
                f"{requirement}, and this seat is {ratio:.2f} times as wide as it is deep (limit {max_ratio})"
            )

    @cached_property
    def _seat_coefficients(self) -> FloatArray:
        x, y, z = self.points[self.seating_mask].T
        return fit_robust_regression(z, x**2, y, y**2, ridge=1e-6)


def create_landmarks(encoding: Encoding, meters_per_unit: float | None, world_size: float = 1.0) -> Landmarks:
    """Return the landmarks of an object of any category.

    Args:
        encoding: The object.
        meters_per_unit: The length of the caller's unit, or None if the category's typical size must give the scale.
        world_size: The length, in that unit, of one unit of the world frame of `encoding`.
    """
    if encoding.category is CHAIR:
        return ChairLandmarks(encoding)
    size = meters_per_unit * world_size * encoding.pose.size if meters_per_unit else encoding.category.typical_size
    return Landmarks(encoding, 1 / size)


def _center_on_symmetry_plane(encoding: Encoding) -> Encoding:
    """Center the bounding box on x = 0, unless an asymmetric detail such as a lever makes that less symmetric."""
    x = encoding.vertices[encoding.used_vertex_indices, 0]
    center = np.array([(x.min() + x.max()) / 2, 0, 0])
    points = encoding.samples.points
    tree = KDTree(points)
    centered_error, current_error = (
        tree.query((2 * origin - points[:_SYMMETRY_SAMPLE_COUNT]) * (1, -1, -1))[0].mean() for origin in (center, 0)
    )
    offset = center * (centered_error < 1.05 * current_error)
    return replace(
        encoding,
        vertices=encoding.vertices - offset,
        samples=replace(encoding.samples, points=points - offset),
        pose=replace(encoding.pose, origin=encoding.pose.to_world_points(offset)),
    )
