"""The parameters of a parametric model, without its geometry. The build copies this module into the add-on.

Each parameter has two displacement fields, which take the mesh to its minimum and to its maximum. Field `2 i` is the
first of parameter `i`, and field `2 i + 1` the second. A mesh is the source plus a weighted sum of the fields.
"""

import itertools
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from .errors import LadisError

MAX_VARIANT_COUNT = 1000
_RANGE_TOLERANCE = 1e-5  # of a range's length; Blender stores the ends as float32
_SENTENCE_UNITS = {"length": (100, " cm"), "angle": (1, " degrees"), "fraction": (100, "%")}
_TARGET_SENTENCE = re.compile(r"set the (?P<label>[a-z ]+) to (?P<figure>-?[\d.]+)(?P<suffix> cm| degrees|%)")


class Coupling(NamedTuple):
    """Adds `factor` times the product of the uncoupled weights of two fields to the weight of `field`.

    A taller back, for example, needs more of the recline's field to reach the same angle.
    """

    field: int
    first_field: int
    second_field: int
    factor: float


@dataclass(frozen=True)
class Parameter:
    """One dimension that can be set. A length is in the model's unit, and an angle in degrees.

    Attributes:
        name: Its key in `Editor.measure`.
        label: The name for users: "object height" for "generic height".
        kind: "length", "angle" or "fraction".
        value: The dimension of the source.
        minimum: The smallest value at which the mesh is clean.
        maximum: The largest.
        couplings: Those that add to this parameter's fields.
    """

    name: str
    label: str
    kind: str
    value: float
    minimum: float
    maximum: float
    couplings: Sequence[Coupling] = ()

    def is_in_range(self, value: float) -> bool:
        """Return whether `value` is from `minimum` to `maximum`, up to round-off."""
        tolerance = _RANGE_TOLERANCE * (self.maximum - self.minimum)
        return self.minimum - tolerance <= value <= self.maximum + tolerance


Parameters = Mapping[str, Parameter]  # by name, in the order of their fields


def find_parameter(parameters: Parameters, name: str) -> Parameter | None:
    """Return the parameter that has `name` as its name or its label, in any case."""
    key = str(name).strip().lower()
    return next((parameter for parameter in parameters.values() if key in (parameter.name, parameter.label)), None)


def get_parameter(parameters: Parameters, name: str) -> Parameter:
    """Return the result of `find_parameter`, or raise LadisError if there is none."""
    if not (parameter := find_parameter(parameters, name)):
        raise LadisError(f"This model has no parameter {name!r}. It has: {', '.join(parameters)}.")
    return parameter


def validate_value(parameter: Parameter, value: object) -> float:
    """Return `value` as a float, or raise LadisError if it is not a number in the range of `parameter`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not parameter.is_in_range(float(value)):
        raise LadisError(
            f"The {parameter.label} must be a number from {parameter.minimum:.5g} to {parameter.maximum:.5g}, "
            f"not {value!r}."
        )
    return float(value)


def compute_weights(parameters: Parameters, values: Mapping[str, float]) -> list[float]:
    """Compute the weight of each field for `values`, by name. An omitted parameter keeps the source's value."""
    if not isinstance(values, Mapping):
        raise LadisError(f"values must be a dictionary from parameter names to numbers, not {values!r}.")
    changes = dict.fromkeys(parameters, 0.0)
    for name, value in values.items():
        parameter = get_parameter(parameters, name)
        changes[parameter.name] = validate_value(parameter, value) - parameter.value
    weights = [
        max(changes[name] / span, 0) if span else 0.0
        for name, parameter in parameters.items()
        for span in (parameter.minimum - parameter.value, parameter.maximum - parameter.value)
    ]
    coupled_weights = weights.copy()
    for parameter in parameters.values():
        for field, first_field, second_field, factor in parameter.couplings:
            coupled_weights[field] += factor * weights[first_field] * weights[second_field]
    return coupled_weights


def format_target_sentence(label: str, kind: str, value: float) -> str:
    """Return the prompt that sets the dimension `label` to `value`, in meters if `kind` is "length"."""
    factor, suffix = _SENTENCE_UNITS[kind]
    figure = f"{factor * value:z.4f}".rstrip("0").rstrip(".")
    return f"set the {label} to {figure}{suffix}"


def parse_target_sentence(sentence: str) -> tuple[str, str, float] | None:
    """Return the arguments of `format_target_sentence` for `sentence`, or None if it has another form."""
    if not (match := _TARGET_SENTENCE.fullmatch(sentence)):
        return None
    kind = next(kind for kind, (_, suffix) in _SENTENCE_UNITS.items() if suffix == match["suffix"])
    return match["label"], kind, float(match["figure"]) / _SENTENCE_UNITS[kind][0]


def parse_ranges(parameters: Parameters, texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Parse `texts` such as "seat height=0.4:0.6", or "seat height" for the whole range, into ranges by name."""
    ranges = {}
    for text in texts:
        name, separator, figures = text.partition("=")
        parameter = get_parameter(parameters, name)
        try:
            low, high = map(float, figures.split(":")) if separator else (parameter.minimum, parameter.maximum)
        except ValueError:
            raise LadisError(f'{text!r} is not a range. Write it as "{parameter.label}=LOW:HIGH".') from None
        ranges[parameter.name] = low, high
    return ranges


def list_variants(
    parameters: Parameters, ranges: Mapping[str, tuple[float, float]], count: int, seed: int | None = None
) -> list[dict[str, float]]:
    """List the parameter values of each variant.

    Args:
        parameters: Those of the model.
        ranges: The lowest and the highest value of each parameter to vary, by name. If it is empty, random variants
            vary every length over the nearer half of its range.
        count: The number of evenly spaced values of each range or, with `seed`, the number of variants.
        seed: Selects uniformly random values instead of a grid. The last of `ranges` varies fastest in a grid.
    """
    limits = {}
    for name, ends in ranges.items():
        parameter = get_parameter(parameters, name)
        limits[parameter.name] = [validate_value(parameter, end) for end in ends]
    if not limits and seed is None:
        raise LadisError(f"A grid needs at least one parameter to vary. This model has: {', '.join(parameters)}.")
    min_count = 2 if seed is None else 1
    if not isinstance(count, int) or count < min_count:
        raise LadisError(f"count must be an integer of at least {min_count}, not {count!r}.")
    if (variant_count := count ** len(limits) if seed is None else count) > MAX_VARIANT_COUNT:
        raise LadisError(f"That would make {variant_count:,} variants, and the limit is {MAX_VARIANT_COUNT:,}.")
    if seed is None:
        axes = [[low + (high - low) * index / (count - 1) for index in range(count)] for low, high in limits.values()]
        return [dict(zip(limits, values, strict=True)) for values in itertools.product(*axes)]
    limits = limits or {
        name: [(parameter.value + end) / 2 for end in (parameter.minimum, parameter.maximum)]
        for name, parameter in parameters.items()
        if parameter.kind == "length"
    }
    generator = random.Random(seed)
    return [{name: generator.uniform(*ends) for name, ends in limits.items()} for _ in range(count)]
