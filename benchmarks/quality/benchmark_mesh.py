"""The real chair under test, the types of a check, and comparisons of measurements."""

from __future__ import annotations

import copy
import csv
import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh
from gauge import Gauge, Pins
from verdict import DRIFT, DRIFT_DEG, UNSEEN, Chair

from .part_measurements import MEASURE_FACTORIES, MeasureFunction, Measurements

EditFunction = Callable[..., trimesh.Trimesh]  # Maps (mesh, prompt, **options of Editor.edit) to the edited mesh.
ANGLE_MEASURES = ("splay", "recline", "lean", "tilt", "slope")  # Suffixes of the measures that are in degrees.
THICKNESS_MEASURES = ("leg_girth", "seat_thickness", "back_thickness")
_MIN_LENGTH = 1e-6  # Keeps logarithms finite.


@dataclass
class CheckResult:
    """The outcome of one case.

    Attributes:
        failures: Labels of the failed criteria. Empty if the case passes.
        detail: The measured values, printed with `--verbose`.
        metrics: Values that the report summarizes over all cases.
    """

    failures: list[str]
    detail: str = ""
    metrics: Measurements = field(default_factory=dict)


@dataclass
class CheckCase:
    """One prompt on one chair.

    Attributes:
        request: The report row that the case counts towards.
        prompt: The text that is sent to the engine.
        check: Runs the case with a given edit function.
    """

    request: str
    prompt: str
    check: Callable[[EditFunction], CheckResult]


class BenchmarkMesh(Chair):
    """The referee's chair, extended with the measures of `part_measurements`."""

    @cached_property
    def measure_functions(self) -> list[MeasureFunction]:
        """The measure function of each part that this chair has."""
        return [measure for create_measure in MEASURE_FACTORIES if (measure := create_measure(self))]

    @cached_property
    def source_measurements(self) -> Measurements:
        """All measurements of the unedited mesh."""
        return self.measure_vertices(np.asarray(self.mesh.vertices))

    @cached_property
    def subdivision_cache(self) -> dict[bytes, BenchmarkMesh]:
        """The unedited chair in each topology encountered so far, keyed by the bytes of the face array."""
        return {self.mesh.faces.tobytes(): self}

    def measure_vertices(self, vertices: np.ndarray) -> Measurements:
        """Take all measurements on (n, 3) `vertices`, which have the topology of `mesh`."""
        measurements = self.gauge.read(vertices)
        names = [name for name in THICKNESS_MEASURES if self.measures.get(name, 0) > UNSEEN]
        if names:
            measurements["bulk"] = np.exp(np.log([max(measurements[name], _MIN_LENGTH) for name in names]).mean())
        for measure in self.measure_functions:
            measurements |= measure(vertices)
        return measurements

    def edit_with_subdivision(self, prompt: str, edit: EditFunction) -> tuple[BenchmarkMesh, np.ndarray]:
        """Apply `prompt` with `subdivide=True`.

        Returns:
            The unedited chair in the result's topology, and the result's (n, 3) vertices.
        """
        uv = np.random.default_rng(0).random((len(self.mesh.vertices), 2))
        visual = trimesh.visual.TextureVisuals(uv=uv.copy())
        mesh_with_uv = trimesh.Trimesh(self.mesh.vertices, self.mesh.faces, visual=visual, process=False)
        result = edit(mesh_with_uv, prompt, subdivide=True)
        key = result.faces.tobytes()
        if key not in self.subdivision_cache:
            self.subdivision_cache[key] = self._replace_mesh(map_topology_to_source(self.mesh, uv, result))
        return self.subdivision_cache[key], np.asarray(result.vertices)

    def _replace_mesh(self, mesh: trimesh.Trimesh) -> BenchmarkMesh:
        """Return a copy that has `mesh` and none of the cached properties, the referee's included."""
        chair = copy.copy(self)
        for name, _ in inspect.getmembers(type(self), lambda member: isinstance(member, cached_property)):
            chair.__dict__.pop(name, None)
        chair.mesh = mesh
        chair.gauge = Gauge(mesh, self.has_back, self.has_arms)
        chair.measures = chair.gauge.read(mesh.vertices)
        return chair


def map_topology_to_source(source: trimesh.Trimesh, uv: np.ndarray, result: trimesh.Trimesh) -> trimesh.Trimesh:
    """Place the vertices of a subdivided result on the source's surface, so that measurements can follow them.

    The engine emits the unsplit faces first. The children of the split faces follow in the order of their parents, and
    tile their parents' UV triangles. So the cumulative UV area identifies the parent of each face, and the UV of a new
    vertex gives its barycentric coordinates in that parent.

    Args:
        source: The unedited mesh.
        uv: (n, 2) random texture coordinates with which `source` was edited.
        result: The edited and subdivided mesh, with interpolated texture coordinates.

    Returns:
        A mesh with the faces of `result` and the shape of `source`.
    """
    result_faces = set(map(tuple, result.faces.tolist()))
    is_split = [tuple(face) not in result_faces for face in source.faces.tolist()]
    source_faces = source.faces[np.argsort(is_split, kind="stable")]
    source_triangles = np.pad(uv, ((0, 0), (0, 1)))[source_faces]
    result_triangles = np.pad(np.asarray(getattr(result.visual, "uv", None)), ((0, 0), (0, 1)))[result.faces]
    source_areas = trimesh.triangles.area(source_triangles)
    result_areas = trimesh.triangles.area(result_triangles)
    if not np.isclose(source_areas.sum(), result_areas.sum()):
        raise ValueError(f"Subdivision changed the UV area from {source_areas.sum():g} to {result_areas.sum():g}.")

    has_area = result_areas > 1e-12  # Real meshes have degenerate faces.
    new_corner_mask = (result.faces >= len(source.vertices)) & has_area[:, None]
    face_parents = np.searchsorted(source_areas.cumsum(), result_areas.cumsum() - result_areas / 2)
    parent_indices = face_parents[np.nonzero(new_corner_mask)[0]]
    weights = trimesh.triangles.points_to_barycentric(
        source_triangles[parent_indices], result_triangles[new_corner_mask], method="cross"
    )
    if not (weights > -1e-3).all():
        raise ValueError(f"A new vertex lies outside its parent face: it has barycentric weight {weights.min():g}.")

    vertices = np.array(result.vertices)
    vertices[: len(source.vertices)] = source.vertices
    vertices[result.faces[new_corner_mask]] = Pins(source_faces[parent_indices], weights).at(source.vertices)
    return trimesh.Trimesh(vertices, result.faces, process=False)


def load_benchmark_meshes(directory: Path, id_filter: str = "") -> Iterator[BenchmarkMesh]:
    """Load the scored chairs in `directory` whose id contains one of the comma-separated texts in `id_filter`."""
    with (directory / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["scored"] == "1"]
    return (BenchmarkMesh(directory, row) for row in rows if any(text in row["id"] for text in id_filter.split(",")))


def compute_change(name: str, before: float, after: float) -> float:
    """Compute the change of the measure `name`: a difference in degrees for an angle, or else a log ratio."""
    if name.endswith(ANGLE_MEASURES):
        return after - before
    return float(np.log(max(after, _MIN_LENGTH) / max(before, _MIN_LENGTH)))


def find_drifted_measures(
    before: Measurements,
    after: Measurements,
    names: Collection[str],
    max_log_ratio: float = DRIFT,
    max_degrees: float = DRIFT_DEG,
) -> list[str]:
    """Return those of `names` that changed visibly, and by more than `max_log_ratio` or, for angles, `max_degrees`."""
    limits = {name: max_degrees if name.endswith(ANGLE_MEASURES) else max_log_ratio for name in before if name in names}
    return [
        name
        for name, limit in limits.items()
        if abs(compute_change(name, before[name], after[name])) > limit and abs(after[name] - before[name]) > UNSEEN
    ]


def check_change_magnitude(change: float, minimum: float, maximum: float) -> list[str]:
    """Return the failure, if `change` is outside [`minimum`, `maximum`]. The requested direction is positive."""
    if not change >= minimum:  # NaN fails too.
        return ["wrong way" if change < -minimum / 2 else "too weak"]
    return ["too strong"] if change > maximum else []


def format_comparison(before: Measurements, after: Measurements, names: Collection[str]) -> str:
    """Format the measures `names` as "name before -> after"."""
    return ", ".join(f"{name} {before[name]:.3f} -> {after[name]:.3f}" for name in names)
