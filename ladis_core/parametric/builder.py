"""Build the parametric model of a scene's only object."""

from itertools import islice

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.editing.follower_assignment import include_followers
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.scale_resolution import create_unit_scale
from ladis_core.editing.scene import Scene, SceneObject
from ladis_core.errors import LadisError
from ladis_core.geometry.pose import parse_direction
from ladis_core.geometry.units import Scale
from ladis_core.measurement.unit_scale import UnitScale
from ladis_core.parameters import Coupling, Parameter
from ladis_core.parametric.candidates import Candidate, generate_candidates
from ladis_core.parametric.model import Handle, ParametricModel
from ladis_core.parametric.range_search import RangeEnd
from ladis_core.parametric.selection import select_parameters

PARAMETER_KINDS = {"size": "length", "offset": "length", "angle": "angle", "fraction": "fraction"}
_MAX_CANDIDATE_COUNT = 13  # The time to build a model grows with its square.
_HANDLE_QUANTILE = 0.9  # A handle is the mean of the samples beyond this, along its axis.


def build_model(
    models: ModelBundle, scene: Scene, scale: Scale, has_metric_lengths: bool, probe_points: FloatArray | None = None
) -> ParametricModel:
    """Build the model of `scene`.

    Args:
        models: The networks of the scene's category.
        scene: Has one object.
        scale: The real length of one mesh unit.
        has_metric_lengths: Whether to give lengths in meters rather than in mesh units.
        probe_points: (p, 3) further points that follow the object. The default is those of the document's attachments.

    Raises:
        LadisError: The scene has several objects, or no dimension of its object can be changed cleanly.
    """
    scene_object, document = scene.get_single_object(), scene.document
    pose, vertex_count = scene_object.pose, len(document.surface.vertices)
    if probe_points is None:
        probe_points = np.concatenate([np.zeros((0, 3)), *(item.points for item in document.attachments)])
    points = np.concatenate([document.surface.vertices, probe_points])
    followed_scene = include_followers(scene)
    following_rows = np.r_[followed_scene.follower_vertices[0], vertex_count : len(points)]
    if len(following_rows):
        following_rows = following_rows[followed_scene.find_object_indices(points[following_rows]) == 0]

    generator = generate_candidates(models, scene_object.context, pose.to_canonical_points(points[following_rows]))
    selection = select_parameters(models, scene, list(islice(generator, _MAX_CANDIDATE_COUNT)))
    ends_by_candidate = selection.ends
    if not ends_by_candidate:
        raise LadisError(f"No dimension of this {scene.category.noun} can be changed without damaging its mesh.")
    coefficients = np.array([end.coefficients for ends in ends_by_candidate.values() for end in ends], np.float32)
    candidate_fields = np.zeros((len(selection.candidates), len(points), 3), np.float32)
    for field, candidate in zip(candidate_fields, selection.candidates, strict=True):
        field[scene_object.vertex_indices] = pose.to_world_vectors(candidate.vertex_field)
        field[following_rows] = pose.to_world_vectors(candidate.point_field)
    fields = np.tensordot(coefficients, candidate_fields, 1)
    for joint in scene.floor_joints:
        for field in fields:
            moved_points = points + field
            joint.move_floor(points, moved_points)
            field[:] = moved_points - points

    unit_scale = create_unit_scale(scene_object, scale if has_metric_lengths else Scale())
    parameters = {}
    for index, (candidate, ends) in enumerate(ends_by_candidate.items()):
        couplings = [coupling for coupling in selection.couplings if coupling.field // 2 == index]
        parameters[candidate.name] = _create_parameter(candidate, ends, couplings, unit_scale)
    handles = {
        candidate.name: _create_handle(scene_object, candidate, fields)
        for candidate in ends_by_candidate
        if candidate.settings.handle
    }
    return ParametricModel(parameters, scene, fields, handles, scale, has_metric_lengths)


def _create_parameter(
    candidate: Candidate, ends: list[RangeEnd], couplings: list[Coupling], unit_scale: UnitScale
) -> Parameter:
    name = candidate.name
    value, minimum, maximum = (
        float(unit_scale.to_physical_units(name, candidate.value + change))
        for change in (0, ends[0].change, ends[1].change)
    )
    label = unit_scale.category.format_dimension_name(name)
    return Parameter(name, label, PARAMETER_KINDS[candidate.definition.kind], value, minimum, maximum, couplings)


def _create_handle(scene_object: SceneObject, candidate: Candidate, fields: FloatArray) -> Handle:
    """Place a handle on the outermost surface of the candidate's slots that faces along its axis."""
    encoding, pose = scene_object.context.encoding, scene_object.pose
    samples, direction = encoding.samples, parse_direction(candidate.settings.handle)
    # A sample in the slots outranks all others, and one that also faces along the axis outranks those.
    ranks = 1 * (samples.normals @ direction > 0.5)
    if candidate.settings.slots:
        ranks += 2 * encoding.compute_slot_mask(*candidate.settings.slots)
    indices = np.flatnonzero(ranks == ranks.max())
    heights = samples.points[indices] @ direction
    indices = indices[heights >= np.quantile(heights, _HANDLE_QUANTILE) - 0.02]
    corner_indices = scene_object.vertex_indices[encoding.faces[samples.face_indices[indices]]]
    displacements = np.einsum("sc,fscd->fd", samples.barycentric_weights[indices], fields[:, corner_indices])
    point = pose.to_world_points(samples.points[indices].mean(axis=0))
    return Handle(point, direction @ pose.axes, displacements / len(indices))
