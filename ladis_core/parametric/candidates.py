"""The dimensions that may become parameters, each with the deformation of its plain prompt."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.dimension import Dimension
from ladis_core.categories.schema import Category
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.language import Clause
from ladis_core.measurement.unit_scale import UnitScale

_DEFAULT_CHANGES = {"offset": 0.02, "angle": 4.0, "fraction": 0.15}
_TOLERANCES = {"size": 0.001, "offset": 0.001, "angle": 0.3, "fraction": 0.01}  # 0.001 is 2 mm of a bed
_MAX_DRIFT = 0.01  # relative to the dimension
_MIN_DRIFT_TOLERANCES = {"size": 1e-5, "offset": 0.0004, "angle": 0.075, "fraction": 0.0025}
_SIZE_STRENGTH = 1.4  # large enough to select the solver that preserves structure
_MIN_RESPONSE = 1.0  # in noticeable changes


@dataclass(frozen=True)
class ParameterSettings:
    """One entry of a category's `parameters.toml`.

    Attributes:
        ratios: The widest range of a size, relative to the source's value.
        change: The largest change of any other dimension, in its canonical unit. The default depends on its kind.
        handle: The canonical axis along which a viewport handle drags the dimension, or "" for no handle.
        slots: The selectors of the slots on which that handle lies. The default is the whole shape.
        is_optional: Whether to omit the parameter if it interferes with others, rather than shorten their ranges.
    """

    ratios: Sequence[float] = (0.7, 1.4)
    change: float = 0.0
    handle: str = ""
    slots: Sequence[str] = ()
    is_optional: bool = False


class ParameterTable(NamedTuple):
    """A category's `parameters.toml`."""

    settings: dict[str, ParameterSettings]  # by the name of the dimension, in decreasing priority
    min_count: int  # of the parameters, even if a new measurement does not reproduce all of them
    min_count_sizes: dict[str, float]  # `min_count` applies to a shape whose dimensions are at least these

    def get_min_count(self, dimensions: Mapping[str, float]) -> int:
        """Return the number of parameters that a shape with the canonical `dimensions` keeps."""
        is_applicable = all(dimensions.get(name, 0) >= size for name, size in self.min_count_sizes.items())
        return self.min_count if is_applicable else 0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A dimension, and a deformation that changes it, possibly along with others. Values are canonical."""

    name: str
    definition: Dimension
    settings: ParameterSettings
    value: float
    change: float  # of `value`, by the whole deformation
    latent_offset: Tensor  # (latent_size,)
    vertex_field: FloatArray  # (n, 3) displacements of the shape's vertices
    point_field: FloatArray  # (k, 3) displacements of the other points that follow the shape

    @property
    def is_length(self) -> bool:
        """Whether the dimension scales with the shape."""
        return self.definition.kind in ("size", "offset")

    @property
    def drift_tolerance(self) -> float:
        """How far the dimension may drift while it is held."""
        return max(_MAX_DRIFT * abs(self.value), _MIN_DRIFT_TOLERANCES[self.definition.kind])

    @property
    def tolerance(self) -> float:
        """How far the dimension may be from a value that is set."""
        return _TOLERANCES[self.definition.kind]

    @property
    def max_changes(self) -> tuple[float, float]:
        """The signed changes of `value` to the two ends of the widest range."""
        if self.definition.kind == "size":
            return self.value * (self.settings.ratios[0] - 1), self.value * (self.settings.ratios[1] - 1)
        change = self.settings.change or _DEFAULT_CHANGES[self.definition.kind]
        return -change, change


def load_parameter_table(category: Category) -> ParameterTable:
    """Load the `parameters.toml` of `category`."""
    table = tomllib.loads((category.directory / "parameters.toml").read_text(encoding="utf-8"))
    minimum = table.pop("min_count", 0), table.pop("min_count_sizes", {})
    return ParameterTable({name: ParameterSettings(**entry) for name, entry in table.items()}, *minimum)


def measure_candidates(candidates: Sequence[Candidate], encoding: Encoding, vertices: FloatArray) -> FloatArray:
    """Measure the (k,) `candidates` where the (n, 3) `vertices` take `encoding`, with NaN for a missing one."""
    shape = DeformedSamples(encoding, vertices)
    return np.array([candidate.definition.measure_value(shape) for candidate in candidates], float)


def generate_candidates(models: ModelBundle, context: ShapeContext, points: FloatArray) -> Iterator[Candidate]:
    """Yield the dimensions that the shape has and that a prompt changes. (k, 3) canonical `points` follow it."""
    category, dimensions = models.category, context.dimensions
    for name, settings in load_parameter_table(category).settings.items():
        successor = category.dimensions[name].superseded_by
        if name not in dimensions or (successor and successor in dimensions):
            continue
        for sign in (1, -1):  # The latent may be at a bound in one direction.
            if candidate := _create_candidate(models, context, points, name, sign, settings):
                yield candidate
                break


def _create_candidate(
    models: ModelBundle, context: ShapeContext, points: FloatArray, name: str, sign: int, settings: ParameterSettings
) -> Candidate | None:
    """Deform the shape by the predicted end of the search for `name`, or return None if that does not change it."""
    category, encoding, value = models.category, context.encoding, context.dimensions[name]
    definition = category.dimensions[name]
    clause = models.prompt_parser.replace_attribute(Clause(name, encoding.latent, name, sign, category.name), name)
    options = EditOptions(_SIZE_STRENGTH if definition.kind == "size" else 1)
    deformer = ReshapeSolver(models, context, [clause], UnitScale(category, 1), options).deformer
    latent = deformer.final_latent
    if latent.equal(encoding.latent):
        return None
    vertex_field = deformer.compute_vertex_displacements(latent)
    reached_value = definition.measure_value(DeformedSamples(encoding, encoding.vertices + vertex_field))
    if reached_value is None or not sign * definition.compute_change(value, reached_value) > _MIN_RESPONSE:
        return None
    point_field = deformer.compute_point_displacements(points, latent) if len(points) else points
    latent_offset = latent - encoding.latent
    return Candidate(name, definition, settings, value, reached_value - value, latent_offset, vertex_field, point_field)
