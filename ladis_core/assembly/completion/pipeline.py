"""From a partial chair to a complete one.

partial shape -> pose -> mirror plane -> structure -> fill by symmetry -> continue stumps -> fill from the library
"""

from collections.abc import Iterable

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.completion.back_top import restore_back_top
from ladis_core.assembly.completion.fill_result import FillResult, validate_fill_result
from ladis_core.assembly.completion.fill_state import FillState, MeshFillState, PartMeshes, PointCloudFillState
from ladis_core.assembly.completion.inputs import separate_objects
from ladis_core.assembly.completion.library_fill import retrieve_missing_parts
from ladis_core.assembly.completion.models import CompletionModels
from ladis_core.assembly.completion.part_boxes import PART_TYPE_INDICES, PART_TYPES, compute_part_type_mask
from ladis_core.assembly.completion.partial_pose import estimate_partial_axes
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.result import Completion
from ladis_core.assembly.completion.seat_validation import validate_completed_seat
from ladis_core.assembly.completion.shape_model import POSE_POINT_COUNT
from ladis_core.assembly.completion.structure_inference import (
    FLOOR_CONTACT_THRESHOLD,
    PartConfiguration,
    estimate_structure,
)
from ladis_core.assembly.completion.stumps import find_stumps
from ladis_core.assembly.completion.symmetry_plane import center_on_symmetry_plane
from ladis_core.assembly.completion.symmetry_transforms import (
    LEG_PART_MASK,
    SymmetryTransform,
    generate_leg_transforms,
    generate_symmetry_transforms,
)
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.errors import LadisError
from ladis_core.files import Document
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.directions import build_frame
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.pose import CANONICAL_AXES, parse_direction
from ladis_core.perception.fused_floors import fit_floor_plane

ALREADY_COMPLETE_MESSAGE = "This chair is already complete, and is unchanged."
_MIN_LEG_COUNT = 3
_MIN_REPORTED_FRACTION = 0.15  # of the sample count of the largest added part type


def complete_document(
    loader: SceneLoader, models: CompletionModels, document: Document, constraints: InputConstraints
) -> Completion:
    """Complete each chair that `constraints` selects in `document`. Other objects are unchanged.

    Raises:
        LadisError: No object is a seat or part of one, or the completion of one is ambiguous or disconnected.
    """
    surface = document.surface
    default_directions = np.array([parse_direction(document.format.up), parse_direction(document.format.front)])
    graft = Graft.from_unchanged_mesh(surface.vertices, surface.faces)
    objects = separate_objects(document, constraints)
    states = []
    reports = []
    chairs = []
    for face_indices in objects:
        object_faces = surface.faces[face_indices]
        vertex_indices = np.unique(object_faces) if len(object_faces) else np.arange(len(surface.vertices))
        vertices = surface.vertices[vertex_indices].astype(float)
        faces = np.searchsorted(vertex_indices, object_faces)
        try:
            result = complete_object(models, vertices, faces, constraints, default_directions)
        except LadisError:
            if len(objects) == 1:
                raise
            continue
        validate_fill_result(result, constraints)
        state, shape = result.state, result.state.partial_shape
        object_graft = state.graft.to_world_frame(shape.pose, shape.vertices, vertices)
        graft = graft.merge_graft(object_graft, vertex_indices, face_indices)
        states.append(state)
        chairs.append((face_indices, shape.pose.axes))
        reports.append(result.report)
    if not states:
        raise LadisError("Nothing in this mesh looks like a seat or part of one. Choose some with `objects`.")

    report = reports[0]
    if len(reports) > 1:
        report = [f"chair {number}: {line}" for number, lines in enumerate(reports, 1) for line in lines]
    first_state = states[0]
    source_point_indices = first_state.source_point_indices if isinstance(first_state, PointCloudFillState) else None
    return Completion(loader, document, graft, report, chairs, source_point_indices)


def complete_object(
    models: CompletionModels,
    vertices: FloatArray,
    faces: IntArray,
    constraints: InputConstraints,
    default_directions: FloatArray,
) -> FillResult:
    """Orient and fill one partial chair.

    Args:
        models: The pose estimator and the shape model.
        vertices: (n, 3) in the caller's frame.
        faces: (m, 3), or empty for a point cloud.
        constraints: The caller's `up`, `front` and `any_shape`.
        default_directions: (2, 3) the file format's up and front.

    Raises:
        LadisError: A point cloud includes a floor, or the result is not a seat and `any_shape` is false.
    """
    up, front = constraints.up, constraints.front
    if not len(faces) and not constraints.any_shape:
        cloud = PartialShape.from_geometry(vertices, faces, CANONICAL_AXES)
        sample_area = np.pi * cloud.sample_spacing**2 / 4
        if fit_floor_plane(cloud.points, cloud.normals, default_directions[0] if up is None else up, sample_area):
            raise LadisError("This point cloud includes a floor. Delete the floor's points, and keep one chair.")
    if up is not None and front is not None:
        axes = build_frame(up, front)
    else:
        coarse_shape = PartialShape.from_geometry(vertices, faces, CANONICAL_AXES, 2 * POSE_POINT_COUNT)
        axes = estimate_partial_axes(models, coarse_shape, up, front, default_directions)
    result = fill_partial_shape(models, PartialShape.from_geometry(vertices, faces, axes).estimate_viewpoint())
    if front is None and result.is_open_stool:
        # Half a stool is still symmetric about the plane that is perpendicular to the correct one.
        rotated_result = fill_partial_shape(
            models, PartialShape.from_geometry(vertices, faces, build_frame(axes[2], axes[0]))
        )
        if rotated_result.closes_cut_better(result):
            result = rotated_result
    if not constraints.any_shape:
        validate_completed_seat(models, result.state, result.structure)
    return result


def fill_partial_shape(models: CompletionModels, upright_shape: PartialShape) -> FillResult:
    """Find the mirror plane of `upright_shape`, and fill it by symmetry, from its stumps and from the library."""
    shape, max_open_fraction = center_on_symmetry_plane(models.shape_model, upright_shape)
    structure = estimate_structure(models.shape_model, shape)
    state = (MeshFillState if shape.is_mesh else PointCloudFillState)(shape, structure.labels)

    added_labels = fill_from_symmetry(state, generate_symmetry_transforms(shape, structure))
    added_labels |= fill_from_symmetry(state, generate_leg_transforms(structure, state.points, state.labels))
    if isinstance(state, MeshFillState) and (parts := _continue_members(state, structure)):
        added_labels["Continued from what remains"] = state.add_library_parts(parts)
    if parts := retrieve_missing_parts(models.shape_model, state, structure):
        added_labels["Taken from the library"] = state.add_library_parts(parts)

    report = [f"{source}: {_format_part_types(labels)}." for source, labels in added_labels.items() if len(labels)]
    return FillResult(state, structure, report or [ALREADY_COMPLETE_MESSAGE], max_open_fraction, parts)


def fill_from_symmetry(state: FillState, transforms: Iterable[SymmetryTransform]) -> dict[str, IntArray]:
    """Apply `transforms` to `state` in order. Return the labels of the new samples, by transform description."""
    added_labels: dict[str, IntArray] = {}
    for transform in transforms:
        previous_labels = added_labels.get(transform.description, np.zeros(0, int))
        added_labels[transform.description] = np.concatenate([previous_labels, state.add_symmetry_copies(transform)])
    return added_labels


def _continue_members(state: MeshFillState, structure: PartConfiguration) -> PartMeshes:
    """Return the missing top of the back and, if all legs end above the floor, their continuations."""
    mesh, seat_box = state.welded_mesh, structure.get_box("seat")
    parts: PartMeshes = {}
    if back_top := restore_back_top(mesh, seat_box):
        parts[int(compute_part_type_mask("back").argmax())] = back_top
    if state.points[:, 2].min() > FLOOR_CONTACT_THRESHOLD:
        stumps = [stump for stump in find_stumps(mesh, -1) if stump.segments[..., 2].min() < seat_box[0, 2] - 0.02]
        if len(stumps) >= _MIN_LEG_COUNT:
            parts[int(LEG_PART_MASK.argmax())] = concatenate_meshes(stump.extend_member(0) for stump in stumps)
    return parts


def _format_part_types(labels: IntArray) -> str:
    """List the significant part types among `labels`, most frequent first."""
    counts = np.bincount(PART_TYPE_INDICES[labels])
    min_count = _MIN_REPORTED_FRACTION * counts.max()
    return ", ".join(PART_TYPES[index].name for index in np.argsort(-counts) if counts[index] > min_count)
