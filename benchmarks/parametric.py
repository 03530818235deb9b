"""Check parametric models of the real furniture. Needs the referee's packages, libigl and rtree.

Each case sets one parameter to an end of its range, or three to random ends. The dimensions are then measured on the
source's own probes and, with --remeasure, by `Editor.measure`, which segments, samples and slices the result anew.
"""

import argparse
import csv
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ladis_core import Editor, LadisError
from ladis_core.categories.dimension import DimensionValues
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.parameters import Parameter
from ladis_core.parametric.model import ParametricModel

DEFAULT_SIZE = 1.0  # meters, for a model whose manifest gives no size
LENGTH_TOLERANCE = 0.002  # meters
TOLERANCES = {"angle": 0.3, "fraction": 0.01}  # 0.3° is 2 mm over 40 cm
MAX_DRIFT = 0.01  # relative to the dimension
MIN_DRIFT_TOLERANCE = 0.25  # in tolerances, for a dimension near zero that is not a size
TRIPLE_COUNT = 8
DEVELOPMENT_IDS_PATH = Path(__file__).with_name("parametric_development.txt")


def list_cases(model: ParametricModel, generator: random.Random) -> Iterator[dict[str, float]]:
    """Yield the values of each end of each parameter, and then those of random triples of ends."""
    ends = {
        name: [end for end in (parameter.minimum, parameter.maximum) if end != parameter.value]
        for name, parameter in model.parameters.items()
    }
    yield from ({name: end} for name in ends for end in ends[name])
    for _ in range(TRIPLE_COUNT if len(ends) >= 3 else 0):
        yield {name: generator.choice(ends[name]) for name in generator.sample(list(ends), 3)}


def measure_samples(model: ParametricModel, values: Mapping[str, float]) -> Mapping[str, float]:
    """Measure the mesh for `values` on the samples of the source, in mesh units."""
    scene_object = model.scene.objects[0]
    vertices = scene_object.pose.to_canonical_points(model.compute_vertices(values)[scene_object.vertex_indices])
    shape = DeformedSamples(scene_object.context.encoding, vertices)
    dimensions = DimensionValues(model.scene.category.dimensions, shape)
    return {
        name: dimensions[name] * (scene_object.pose.size if parameter.kind == "length" else 1)
        for name, parameter in model.parameters.items()
    }


def find_misses(
    model: ParametricModel,
    values: Mapping[str, float],
    measured: Mapping[str, float],
    size: float,
    min_angle_drift: float = 0.0,
) -> Iterator[str]:
    """Describe each parameter that misses its value or drifts.

    `size` is the length of a mesh unit in meters. A held angle may drift by at least `min_angle_drift` degrees.
    """
    for name, parameter in model.parameters.items():
        tolerance = TOLERANCES.get(parameter.kind, LENGTH_TOLERANCE / size)
        if name not in values:
            is_size = model.scene.category.dimensions[name].kind == "size"
            tolerance = max(MAX_DRIFT * abs(parameter.value), 0 if is_size else MIN_DRIFT_TOLERANCE * tolerance)
            tolerance = max(tolerance, min_angle_drift * (parameter.kind == "angle"))
        if not abs(error := measured.get(name, np.nan) - values.get(name, parameter.value)) <= tolerance:
            yield f"{name} {'misses' if name in values else 'drifts'} by {error / tolerance:.1f} tolerances"


def print_ranges(parameters_by_kind: Mapping[str, list[list[Parameter]]]) -> None:
    """Print the parameter counts of each kind of model, and the median width of the ranges of its positive lengths."""
    for kind, models in parameters_by_kind.items():
        counts = list(map(len, models))
        lengths = [item for parameters in models for item in parameters if item.kind == "length" and item.minimum > 0]
        width = np.median([(item.maximum - item.minimum) / item.value for item in lengths])
        print(
            f"{kind}: {len(models)} models with {min(counts)} to {max(counts)} parameters, "
            f"median {np.median(counts):g}; a range spans a median of {width:.0%} of its length"
        )


def load_models(arguments: argparse.Namespace) -> list[Any]:
    """Load the referee's `Model` for a seeded sample of each category."""
    from suites import Model

    excluded_ids = DEVELOPMENT_IDS_PATH.read_text().split() if arguments.held_out else []
    rows_by_category = defaultdict(list)
    for directory in (arguments.shared / "chairs", arguments.shared / "furniture"):
        with (directory / "manifest.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                is_selected = any(part in row["id"] for part in arguments.model.split(","))
                if row.get("scored", "1") == "1" and is_selected and row["id"] not in excluded_ids:
                    rows_by_category[row.get("category", "chair")].append((directory, row))
    generator = random.Random(arguments.seed)
    samples = (generator.sample(rows, min(arguments.each, len(rows))) for rows in rows_by_category.values())
    return [Model(*item) for sample in samples for item in sample]


def main() -> None:
    """Run the cases that the command line selects, and print the pass rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="has chairs/, furniture/ and referee/")
    parser.add_argument("--model", default="", help="only models whose id contains one of these, comma-separated")
    parser.add_argument("--each", type=int, default=1000, help="models of each category (default: all)")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--held-out", action="store_true", help="omit the models that were used in development")
    parser.add_argument("--generic", action="store_true", help="take every model as a generic object")
    parser.add_argument("--remeasure", action="store_true", help="also measure with Editor.measure")
    parser.add_argument("--verbose", "-v", action="store_true", help="list every range and every failing case")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.shared / "referee"))
    editor = Editor("cpu")
    totals: Counter[tuple[str, str, int]] = Counter()
    passes: Counter[tuple[str, str, int]] = Counter()
    parameters_by_kind = defaultdict(list)
    for source in load_models(arguments):
        category = "generic" if arguments.generic else source.category
        options: dict[str, Any] = {"up": "+Z", "front": "-Y", "category": category}
        start_time = time.process_time()
        try:
            model = editor.build_parametric_model(source.mesh, **options)
        except LadisError as error:
            print(f"{source.id}: {error}")
            continue
        seconds = time.process_time() - start_time
        print(f"{source.id}: {len(source.mesh.vertices)} vertices, {len(model.parameters)} parameters, {seconds:.1f} s")
        is_dining_chair = (category, source.row["kind"]) == ("chair", "dining")
        parameters_by_kind["dining chair" if is_dining_chair else category].append(list(model.parameters.values()))
        if arguments.verbose:
            ranges = (f"{p.name} {p.minimum:.3g}<{p.value:.3g}<{p.maximum:.3g}" for p in model.parameters.values())
            print("   ", ", ".join(ranges))
        for values in list_cases(model, random.Random(source.id)):
            mesh = model.compute_mesh(values)
            size = float(source.row.get("size_m") or DEFAULT_SIZE)
            misses = {"source probes": list(find_misses(model, values, measure_samples(model, values), size))}
            if arguments.remeasure:
                measured = editor.measure(mesh, **options)
                misses["measure"] = list(find_misses(model, values, measured, size))
                misses["measure, angles 0.3°"] = list(find_misses(model, values, measured, size, TOLERANCES["angle"]))
            faults = source.inspector.faults(np.asarray(mesh.vertices))
            for method, method_misses in misses.items():
                failures = [*method_misses, *faults]
                for key in ((method, category, len(values)), (method, "all", len(values))):
                    totals[key] += 1
                    passes[key] += not failures
                if failures and arguments.verbose:
                    case = ", ".join(f"{name}={value:.3g}" for name, value in values.items())
                    print(f"    FAILED on {method}, {case}: {'; '.join(failures)}")
    print_ranges(parameters_by_kind)
    for key, total in sorted(totals.items()):
        print("{:25} {:8} {} at once:".format(*key), f"{passes[key] / total:.1%} of {total}")


if __name__ == "__main__":
    main()
