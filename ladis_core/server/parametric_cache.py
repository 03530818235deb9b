"""The add-on's last parametric model, which serves for as long as only its parameters change the mesh."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from trimesh import Trimesh

from ladis_core import messages
from ladis_core.array_types import FloatArray
from ladis_core.editing.scale_resolution import create_unit_scale
from ladis_core.editing.scene import Scene
from ladis_core.editor import Editor
from ladis_core.language.rules.grammar import load_grammar
from ladis_core.messages import Reply, Request
from ladis_core.parameters import find_parameter, parse_target_sentence
from ladis_core.parametric.builder import PARAMETER_KINDS
from ladis_core.parametric.model import ParametricModel
from ladis_core.server.step_writer import SingleStep

MAX_STATE_COUNT = 64  # the states to which undo can return without a new model
VERTEX_TOLERANCE = 3e-4  # relative to the object's size; the add-on ignores smaller translations of objects
SAMPLE_COUNT = 2000  # of the vertices that identify a state before all are compared


@dataclass(frozen=True, eq=False)
class DisplacementStep(SingleStep):
    """A step of (n + p, 3) `displacements`: those of the source's vertices, and then those of the probe points."""

    displacements: FloatArray

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the displaced vertices."""
        return self.source.vertices + self.displacements[: len(self.source.vertices)]

    def move(self, points: FloatArray) -> FloatArray:
        """Return the displaced (p, 3) probe `points`."""
        return points + self.displacements[len(self.source.vertices) :]


class ParametricCache:
    """Answers the requests about dimensions. Lengths are in meters, as in the add-on's arrays.

    Args:
        editor: Builds the models.
        describe_scene: Returns the fields that every reply about a scene has.
    """

    def __init__(self, editor: Editor, describe_scene: Callable[[Scene], Reply]) -> None:
        self._editor, self._describe_scene = editor, describe_scene
        self._model: ParametricModel | None = None
        self._key: object = None
        self._rest_points = np.zeros((0, 3))  # its vertices, and then its probe points
        self._states: deque[dict[str, float]] = deque(maxlen=MAX_STATE_COUNT)  # the newest first

    def list_dimensions(self, request: Request, mesh: Trimesh, constraints: dict[str, Any]) -> Reply:
        """Reply with the parameters of `mesh` and, to a "parametrize" request, write their fields."""
        writes_fields = request.kind == "parametrize"
        model, values = self._load_model(request, mesh, constraints, must_be_at_rest=writes_fields)
        if writes_fields:
            np.save(Path(request.directory, messages.PARAMETER_FIELDS_FILE), model.fields)
        return self._describe_state(model, values)

    def set_parameter(
        self, request: Request, mesh: Trimesh, constraints: dict[str, Any]
    ) -> tuple[list[DisplacementStep], Reply] | None:
        """Return the steps of the prompt, and their reply, or None unless it sets one parameter within its range."""
        if not (target := parse_target_sentence(request.prompt)) or request.result != "keep":
            return None
        label, kind, value = target
        model, values = self._load_model(request, mesh, constraints)
        if not (parameter := find_parameter(model.parameters, label)) or parameter.kind != kind:
            return None
        name = parameter.name
        source_value = values.get(name, parameter.value)
        value = source_value + request.strength * (value - source_value)
        if not parameter.is_in_range(value):
            return None
        self._states.appendleft(values | {name: value})
        displacements = model.compute_displacements(self._states[0]) - model.compute_displacements(values)
        fractions = np.arange(1, request.steps + 1) / request.steps
        steps = [DisplacementStep(mesh, None, fraction * displacements) for fraction in fractions]
        unit_scale = create_unit_scale(model.scene.objects[0], model.scale)
        unit = unit_scale.to_physical_units(name, 1)
        report = [unit_scale.format_dimension(name, source_value / unit, value / unit)]
        return steps, replace(self._describe_state(model, values), report=report, interpretation=[request.prompt])

    def _load_model(
        self, request: Request, mesh: Trimesh, constraints: dict[str, Any], must_be_at_rest: bool = False
    ) -> tuple[ParametricModel, dict[str, float]]:
        """Return a model and the values at which it equals `mesh`, which are empty if `must_be_at_rest` is set."""
        probe_points = np.load(Path(request.directory, messages.PROBE_POINTS_FILE))
        constraint_values = [
            np.asarray(value).tobytes() if value is not None else b"" for value in constraints.values()
        ]
        key = mesh.faces.tobytes(), len(mesh.vertices), len(probe_points), constraint_values
        if self._model and key == self._key:
            points = np.concatenate([mesh.vertices, probe_points])
            for values in [{}] if must_be_at_rest else [*self._states, {}]:
                if self._is_state(self._model, values, points):
                    return self._model, values
        self._model = None
        self._states.clear()
        self._model = self._editor.build_parametric_model(mesh, units="m", probe_points=probe_points, **constraints)
        self._key, self._rest_points = key, np.concatenate([mesh.vertices, probe_points])
        return self._model, {}

    def _is_state(self, model: ParametricModel, values: Mapping[str, float], points: FloatArray) -> bool:
        """Return whether `values` take the model's vertices and probe points to the (n + p, 3) `points`."""
        tolerance = VERTEX_TOLERANCE * model.scene.objects[0].pose.size
        for rows in (slice(None, None, 1 + len(points) // SAMPLE_COUNT), slice(None)):
            displacements = replace(model, fields=model.fields[:, rows]).compute_displacements(values)
            if np.abs(self._rest_points[rows] + displacements - points[rows]).max() > tolerance:
                return False
        return True

    def _describe_state(self, model: ParametricModel, values: Mapping[str, float]) -> Reply:
        category, scene_object = model.scene.category, model.scene.objects[0]
        parameters = [
            replace(parameter, value=values.get(name, parameter.value)) for name, parameter in model.parameters.items()
        ]
        handles = {}
        for name, handle in model.handles.items():
            parameter, point_model = model.parameters[name], replace(model, fields=handle.fields)
            low, high = (
                point_model.compute_displacements({name: end}) for end in (parameter.minimum, parameter.maximum)
            )
            gain = float((high - low) @ handle.direction) / (parameter.maximum - parameter.minimum)
            point = handle.point + point_model.compute_displacements(values)
            handles[name] = point.tolist(), handle.direction.tolist(), gain
        label_nouns = load_grammar(category).label_nouns
        labels = self._editor.model_registry.load_bundle(category.name).prompt_parser.intent_labels
        attributes = dict.fromkeys(label.attribute for label in labels if label.attribute in category.dimensions)
        return replace(
            self._describe_scene(model.scene),
            parameters=[asdict(parameter) for parameter in parameters],
            handles=handles,
            dimensions={
                name: (label_nouns.get(name, name), PARAMETER_KINDS[category.dimensions[name].kind])
                for name in attributes
                if name in scene_object.context.dimensions
            },
        )
