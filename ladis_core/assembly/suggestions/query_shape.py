"""Analysis of the input chair, complete or partial: its pose, its missing parts and its segmentation.

The segmenter was trained on complete chairs. A chair without a seat or a base is therefore completed with placeholder
parts from the library and segmented, and the placeholders are then discarded.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
from ladis_core.assembly.landmarks.part_masks import compute_arms_mask
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.part_library import PartLibrary
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.library.retrieval_model import COMPLETE_CLASS, PARTIAL_CLASS
from ladis_core.assembly.mesh_operations.back_stubs import MAX_STUB_SAMPLE_RATIO, has_open_back_stubs
from ladis_core.assembly.mesh_operations.welded_mesh import WeldedMesh
from ladis_core.assembly.suggestions.attachment_region import INSERTION_DEPTH
from ladis_core.assembly.suggestions.query_pose import estimate_query_axes
from ladis_core.assembly.suggestions.seat_frame import SeatFrame
from ladis_core.autoencoder.encoder import Encoding, encode_mesh
from ladis_core.categories.chair import CHAIR
from ladis_core.editing.detected_scene import DetectedScene
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.scene import SceneObject
from ladis_core.errors import LadisError
from ladis_core.files import Document
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.pose import Pose
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.perception.label_postprocessing import MIN_PART_SAMPLE_COUNT

COMPLETENESS_THRESHOLD = 0.5
_CONFIDENT_COMPLETENESS_THRESHOLD = 0.8
_MISSING_PART_THRESHOLD = 0.45  # on the probability that a part is missing
_MISSING_BASE_ON_FLOOR_THRESHOLD = 0.85  # Many armchairs stand on the floor and are complete without a base.
_MAX_MISSING_PART_FRACTION = 0.15  # A part with a larger fraction of the samples is not missing.
_FLOOR_TOLERANCE = 0.01
_MIN_HEIGHT_ABOVE_SEAT = 0.03  # of a back or arms
_BACK_CENTER_HALF_WIDTH = 0.08  # Back samples further from the mirror plane can be the ends of the arms.
_MIN_VISIBLE_SAMPLE_COUNT = 6


@dataclass(frozen=True, eq=False)
class QueryShape:
    """The chair for which parts are suggested."""

    encoding: Encoding
    vertex_indices: IntArray  # of the chair, into the document
    face_indices: IntArray  # likewise
    part_names: tuple[str, ...]  # the parts that it has
    is_whole: bool
    missing_parts: tuple[str, ...] = ()  # a subset of the seat and the base
    placeholder_seat_frame: SeatFrame | None = None  # if the seat is missing
    vertical_offset: float = 0.0  # the translation that makes room for a base, if the chair lies on the caller's floor

    @cached_property
    def landmarks(self) -> ChairLandmarks:
        """The measurements of the chair. `encoding` is centered on the same mirror plane."""
        return ChairLandmarks(self.encoding)

    @property
    def addable_parts(self) -> tuple[str, ...]:
        """The missing parts, followed by the optional parts that the chair does not have."""
        return (*self.missing_parts, *(name for name in ("back", "arms") if name not in self.part_names))


def analyze_query_shape(
    models: ModelBundle, library: PartLibrary, document: Document, constraints: InputConstraints
) -> QueryShape:
    """Orient and segment the chair that `constraints` selects in `document`.

    Raises:
        LadisError: The selection is neither a partial chair nor exactly one complete chair.
    """
    query = _segment_query(models, library, document, constraints)
    # The hinges of a folding chair and the sides of a bucket seat are labeled as arms, but have no rest.
    has_false_arms = "seat" in query.part_names and not compute_arms_mask(query.landmarks).any()
    part_names = tuple(name for name in query.part_names if name != "arms" or not has_false_arms)
    return replace(query, encoding=query.landmarks.encoding, part_names=part_names)


def _segment_query(
    models: ModelBundle, library: PartLibrary, document: Document, constraints: InputConstraints
) -> QueryShape:
    @cache
    def detect_chair() -> SceneObject:
        return DetectedScene(models.registry, document, constraints).encode_seats().get_single_object()

    with suppress(LadisError):  # Most inputs are plainly complete, and need no search for the pose of a partial chair.
        chair = detect_chair()
        encoding = chair.context.encoding
        part_names = _find_present_parts(encoding)
        probabilities = library.model.classify_completeness(extract_sample_features(encoding.samples))
        has_main_parts = {"base", "seat", "back"} <= set(part_names) and not _has_severed_back(encoding)
        if has_main_parts and probabilities[COMPLETE_CLASS] > _CONFIDENT_COMPLETENESS_THRESHOLD:
            return QueryShape(encoding, chair.vertex_indices, chair.face_indices, part_names, is_whole=True)

    axes, samples = estimate_query_axes(models.pose_estimator, library.model, document, constraints)
    selected_faces = document.surface.faces[constraints.face_indices]
    pose = Pose.from_vertices(document.surface.vertices[selected_faces.ravel()], axes)
    if missing_parts := _detect_missing_parts(library, samples, pose, constraints.any_shape):
        query = _segment_with_placeholders(
            models, library, document, constraints, constraints.face_indices, axes, missing_parts
        )
        part_masks = (CHAIR.compute_slot_mask(query.encoding.slot_indices, f"all {name}") for name in missing_parts)
        if all(mask.mean() < _MAX_MISSING_PART_FRACTION for mask in part_masks):
            return query

    chair = detect_chair()
    encoding = chair.context.encoding
    part_names = _find_present_parts(encoding)
    is_whole = (
        part_names == CHAIR.parts
        or library.estimate_completeness(extract_sample_features(encoding.samples)) > COMPLETENESS_THRESHOLD
    )
    if _has_severed_back(encoding):
        part_names, is_whole = tuple(name for name in part_names if name != "back"), False
    if "base" not in part_names:  # A base can be added even if the chair is complete without one.
        query = _segment_with_placeholders(
            models, library, document, constraints, chair.face_indices, chair.pose.axes, ("base",)
        )
        return replace(query, is_whole=is_whole)
    return QueryShape(encoding, chair.vertex_indices, chair.face_indices, part_names, is_whole)


def _has_severed_back(encoding: Encoding) -> bool:
    """Return whether open stubs remain of a back, which distinguishes a damaged chair from a stool."""
    seat_points = encoding.samples.points[encoding.compute_slot_mask("seat")]
    if encoding.compute_slot_mask("all back", "all arms").sum() >= MAX_STUB_SAMPLE_RATIO * len(seat_points):
        return False
    seat_box = np.quantile(seat_points, (0.03, 0.97), axis=0)
    return has_open_back_stubs(WeldedMesh(encoding.vertices, encoding.faces), seat_box)


def _detect_missing_parts(library: PartLibrary, samples: FloatArray, pose: Pose, any_shape: bool) -> tuple[str, ...]:
    if any_shape:
        partial_probability = 1 - library.estimate_completeness(samples)
    else:
        partial_probability = library.model.classify_completeness(samples)[PARTIAL_CLASS]
    is_on_floor = abs(_compute_origin_height(pose)) < _FLOOR_TOLERANCE
    thresholds = {
        "seat": _MISSING_PART_THRESHOLD,
        "base": _MISSING_BASE_ON_FLOOR_THRESHOLD if is_on_floor else _MISSING_PART_THRESHOLD,
    }
    probabilities = library.predict_missing_parts(samples)
    return tuple(
        name for name, threshold in thresholds.items() if probabilities[name] * partial_probability > threshold
    )


def _segment_with_placeholders(
    models: ModelBundle,
    library: PartLibrary,
    document: Document,
    constraints: InputConstraints,
    face_indices: IntArray,
    axes: FloatArray,
    missing_parts: tuple[str, ...],
) -> QueryShape:
    vertex_indices, corner_indices = np.unique(document.surface.faces[face_indices], return_inverse=True)
    vertices = np.asarray(document.surface.vertices[vertex_indices], float)
    faces = corner_indices.reshape(-1, 3)
    pose = Pose.from_vertices(vertices, axes)
    floor_height = _compute_origin_height(pose)
    samples = extract_sample_features(sample_surface(pose.to_canonical_points(vertices), faces))
    placeholders = [
        _stretch_base_to_floor(part, floor_height)
        for part in library.create_placeholder_parts(samples, missing_parts)
        if part.name in missing_parts
    ]

    placeholder_meshes = [(pose.to_world_points(part.vertices), part.faces) for part in placeholders]
    placeholder_labels = [np.full(len(part.faces), CHAIR.parts.index(part.name)) for part in placeholders]
    completed_mesh = concatenate_meshes([(vertices, faces), *placeholder_meshes])
    face_labels = np.concatenate([constraints.corrections[face_indices], *placeholder_labels])
    completed = encode_mesh(models.segmenter, *completed_mesh, axes, face_labels)

    placeholder_mask = completed.samples.face_indices >= len(faces)
    sample_indices = np.flatnonzero(~placeholder_mask)
    encoding = replace(
        completed,
        vertices=completed.vertices[: len(vertices)],
        faces=faces,
        used_vertex_indices=np.arange(len(vertices)),
        samples=completed.samples[sample_indices],
        slot_indices=completed.slot_indices[sample_indices],
        confidence=completed.confidence[sample_indices],
    )
    needs_raising = "base" in missing_parts and abs(floor_height) < _FLOOR_TOLERANCE
    return QueryShape(
        encoding=encoding,
        vertex_indices=vertex_indices,
        face_indices=face_indices,
        part_names=tuple(name for name in _find_present_parts(encoding) if name not in missing_parts),
        is_whole=False,
        missing_parts=missing_parts,
        placeholder_seat_frame=_fit_seat_frame(completed, placeholder_mask) if "seat" in missing_parts else None,
        vertical_offset=encoding.vertices[:, 2].min() if needs_raising else 0.0,
    )


def _compute_origin_height(pose: Pose) -> float:
    """Return the z coordinate of the caller's origin in the canonical frame of `pose`."""
    return float(pose.to_canonical_points(np.zeros(3))[2])


def _stretch_base_to_floor(part: LibraryPart, floor_height: float) -> LibraryPart:
    """Stretch a base to end at `floor_height`, if that changes its height by less than a factor of 2."""
    if part.name != "base" or floor_height > -_FLOOR_TOLERANCE:
        return part
    bottom, top = part.bounds[:, 2]
    z_scale = (top - floor_height) / (top - bottom)
    if not 0.5 < z_scale < 2:
        return part
    pivot = (0, 0, top)
    scale = (1, 1, z_scale)
    return part.move_medial_points((part.medial_points - pivot) * scale + pivot, scale)


def _fit_seat_frame(completed: Encoding, placeholder_mask: BoolArray) -> SeatFrame:
    """Return the frame of the placeholder seat, moved onto the top of the input's base and enlarged to cover it."""
    points = completed.samples.points
    slot_indices = completed.slot_indices
    frame = SeatFrame.from_samples(points[placeholder_mask], slot_indices[placeholder_mask], "seat")
    is_under_front = (points[:, 1] < frame.center_y + frame.depth / 20) & (points[:, 2] < frame.top + 0.03)
    is_base = ~placeholder_mask & ~CHAIR.compute_slot_mask(slot_indices, "all back", "all arms")
    base_points = points[is_base & is_under_front]
    if len(base_points) < MIN_PART_SAMPLE_COUNT or base_points[:, 2].max() < frame.underside - frame.depth / 2:
        return frame
    underside = base_points[:, 2].max() - INSERTION_DEPTH / 2
    top_points = base_points[base_points[:, 2] > underside - 2 * INSERTION_DEPTH]
    return SeatFrame(
        half_width=max(frame.half_width, abs(top_points[:, 0]).max()),
        front=min(frame.front, top_points[:, 1].min()),
        rear=frame.rear,
        underside=underside,
        top=underside + frame.top - frame.underside,
    )


def _find_present_parts(encoding: Encoding) -> tuple[str, ...]:
    """Ignore a back or arms that barely rise above the seat, and a base that is only the underside on the floor."""
    points = encoding.samples.points
    seat_heights = points[CHAIR.compute_slot_mask(encoding.slot_indices, "seat"), 2]
    seat_top = np.quantile(seat_heights, 0.97) if len(seat_heights) else 0.0
    min_heights = {
        "base": _FLOOR_TOLERANCE,
        "seat": -np.inf,
        "back": seat_top + _MIN_HEIGHT_ABOVE_SEAT,
        "arms": seat_top + _MIN_HEIGHT_ABOVE_SEAT,
    }
    part_masks = {
        name: CHAIR.compute_slot_mask(encoding.slot_indices, f"all {name}") & (points[:, 2] > min_heights[name])
        for name in CHAIR.parts
    }
    part_masks["back"] &= abs(points[:, 0]) < _BACK_CENTER_HALF_WIDTH
    return tuple(name for name in CHAIR.parts if part_masks[name].sum() >= _MIN_VISIBLE_SAMPLE_COUNT)
