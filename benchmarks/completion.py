"""Measure completion on real chairs. docs/completion.md has the method and the results.

Lengths are in the canonical frame, where Z is up, the sitter faces -Y and the chair's longest side is 1.
"""

import argparse
import csv
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh import Trimesh
from trimesh.intersections import slice_faces_plane
from trimesh.triangles import area, closest_point

from ladis_core import Editor, LadisError
from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.fill_state import PointCloudFillState
from ladis_core.assembly.completion.library_fill import retrieve_library_parts
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.pipeline import fill_from_symmetry
from ladis_core.assembly.completion.structure_inference import estimate_structure
from ladis_core.assembly.completion.symmetry_plane import center_on_symmetry_plane
from ladis_core.assembly.completion.symmetry_transforms import generate_symmetry_transforms
from ladis_core.assembly.mesh_operations.welded_mesh import sample_triangles, weld_vertices
from ladis_core.geometry.connectivity import label_face_components
from ladis_core.geometry.pose import CANONICAL_AXES
from ladis_core.geometry.ray_casting import RayCaster
from ladis_core.geometry.surface_sampling import sample_surface
from ladis_core.geometry.vectors import compute_tangent_basis
from ladis_core.preview.camera import compute_view_direction

DISTANCE_THRESHOLD = 0.01
MIN_RESTORED_FRACTION = 0.9
MAX_SPURIOUS_FRACTION = 0.02
MIN_CUT_AREA_FRACTION = 0.01
SEAT_RAY_COUNT = 64
SCAN_RESOLUTION = 200
CAMERA_DISTANCE = 2.5
DEPTH_NOISE = 0.001
CHAMFER_VOXEL_SIZE = 0.02

# An intersection of half-spaces. Each (axis, sign, bound) selects the points p with sign * (p[axis] - bound) > 0.
Region = list[tuple[int, int, float]]
ManifestRow = dict[str, str]


def generate_cut_regions(row: ManifestRow, mesh: Trimesh, rng: np.random.Generator) -> Iterator[tuple[str, Region]]:
    """Yield named random regions of `mesh`: a leg and an arm if its manifest `row` lists them, and one side."""
    (_, front, _), (half_width, rear, _) = mesh.bounds
    xs = rng.uniform(-0.4, 0.4, SEAT_RAY_COUNT) * half_width
    ys = rng.uniform(-0.5, 0, SEAT_RAY_COUNT) * rear
    origins = np.column_stack([xs, ys, np.full(SEAT_RAY_COUNT, 2)])
    directions = np.tile([0, 0, -1], (SEAT_RAY_COUNT, 1))
    *_, hit_points = RayCaster.from_mesh(mesh.vertices, mesh.faces).find_first_hits(origins, directions)
    seat_height = np.median(hit_points[:, 2])

    x_sign, y_sign = rng.choice([-1, 1], 2)
    if row["base"] in ("four-legs", "three-legs", "star", "sled"):
        cut_height = rng.uniform(0.5, 0.75) * seat_height
        yield "leg", [(2, -1, cut_height), (0, x_sign, x_sign * 0.2 * half_width), (1, y_sign, 0)]
    if row["has_arms"] == "1":
        cut_y = front + 0.7 * (rear - front)
        yield "arm", [(2, 1, seat_height + 0.03), (0, x_sign, x_sign * 0.6 * half_width), (1, -1, cut_y)]
    yield "side", [(0, x_sign, x_sign * half_width * rng.choice([0, 0.1, 0.3, 0.5]))]


def cut_region(mesh: Trimesh, region: Region, method: str) -> tuple[Trimesh, FloatArray]:
    """Remove `region` from `mesh` by `method`: "sliced", "faces deleted" or "components deleted".

    Returns:
        The remaining mesh, and the (m, 3, 3) removed triangles.
    """
    if method == "sliced":
        return _slice_region(mesh, region)
    centers = mesh.triangles_center
    removed_mask = np.all([sign * (centers[:, axis] - bound) > 0 for axis, sign, bound in region], axis=0)
    if method == "components deleted":
        labels = label_face_components(weld_vertices(mesh.vertices)[mesh.faces])
        removed_areas = np.bincount(labels, mesh.area_faces * removed_mask)
        removed_mask = (removed_areas > 0.5 * np.bincount(labels, mesh.area_faces))[labels]
    remainder = Trimesh(mesh.vertices, mesh.faces[~removed_mask], process=False)
    remainder.remove_unreferenced_vertices()
    return remainder, mesh.triangles[removed_mask]


def _slice_region(mesh: Trimesh, region: Region) -> tuple[Trimesh, FloatArray]:
    remainder = Trimesh()
    vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    for axis, sign, bound in region:
        normal = sign * np.eye(3)[axis]
        origin = bound * np.eye(3)[axis]
        outside_vertices, outside_faces, _ = slice_faces_plane(vertices, faces, -normal, origin)
        remainder += Trimesh(outside_vertices, outside_faces, process=False)
        vertices, faces, _ = slice_faces_plane(vertices, faces, normal, origin)
    return remainder, vertices[faces]


def compute_surface_distances(points: FloatArray, triangles: FloatArray) -> FloatArray:
    """Approximate the distance from (n, 3) `points` to (m, 3, 3) `triangles`, over those of the nearest samples."""
    candidate_count = 3
    samples, triangle_indices = sample_triangles(triangles, 40_000)
    _, sample_indices = KDTree(samples, balanced_tree=False).query(points, candidate_count)
    candidates = triangles[triangle_indices[sample_indices.ravel()]]
    queries = points.repeat(candidate_count, axis=0)
    distances = np.linalg.norm(closest_point(candidates, queries) - queries, axis=1)
    return distances.reshape(-1, candidate_count).min(axis=1)


def compute_chamfer_distance(points: FloatArray, mesh: Trimesh, mesh_samples: FloatArray) -> float:
    """Compute the symmetric Chamfer distance between (n, 3) `points` and `mesh`, which has (k, 3) `mesh_samples`."""
    # One point is kept per voxel, so that a sparse completion has the same weight as a dense scan.
    voxel_keys = np.floor(points / CHAMFER_VOXEL_SIZE).astype(int) @ (1 << 20, 1 << 10, 1)
    uniform_points = points[np.unique(voxel_keys, return_index=True)[1]]
    accuracy = compute_surface_distances(uniform_points, mesh.triangles).mean()
    completeness = KDTree(points).query(mesh_samples)[0].mean()
    return (accuracy + completeness) / 2


def simulate_scan(mesh: Trimesh, rng: np.random.Generator) -> FloatArray:
    """Return the (n, 3) points of a noisy depth image of `mesh`, from a random azimuth and elevation."""
    view_direction = compute_view_direction(rng.uniform(0, 360), rng.uniform(10, 40))
    camera_offset = CAMERA_DISTANCE * view_direction
    coordinates = np.linspace(-0.8, 0.8, SCAN_RESOLUTION)
    pixels = np.stack(np.meshgrid(coordinates, coordinates), axis=-1).reshape(-1, 2)
    rays = pixels @ np.concatenate(compute_tangent_basis(view_direction[None])) - camera_offset
    ray_caster = RayCaster.from_mesh(mesh.vertices, mesh.faces)
    ray_indices, _, _, points = ray_caster.find_first_hits(mesh.bounds.mean(axis=0) + camera_offset, rays)
    return points + rays[ray_indices] / CAMERA_DISTANCE * rng.normal(0, DEPTH_NOISE, (len(ray_indices), 1))


class CompletionBenchmark:
    """Runs `Editor.complete` on shapes at a random scale and offset, and accumulates the results.

    Attributes:
        editor: The editor under test.
        pose_mode: "stated" gives the engine the axes. "square" rotates each shape by a random symmetry of the cube,
            and "any" by a uniformly random rotation.
        keeps_origin: Whether the shapes are not offset, so that the origin is in the mirror plane.
        results: The outcomes or values so far, by metric.
        durations: The CPU seconds of each completion.
    """

    def __init__(self, pose_mode: str, keeps_origin: bool) -> None:
        self.editor = Editor("cpu")
        self.pose_mode = pose_mode
        self.keeps_origin = keeps_origin
        self.results: dict[str, list[Any]] = defaultdict(list)
        self.durations: list[float] = []

    def complete_shape(
        self, vertices: FloatArray, faces: FloatArray | None, rng: np.random.Generator
    ) -> tuple[FloatArray, bool]:
        """Complete a mesh, or a point cloud if `faces` is None.

        Returns:
            The result's (m, 3, 3) triangles or (n, 3) points in the input's frame, and whether the engine changed the
            shape. A refusal returns the input and counts as a change, so that it fails every check.
        """
        scale = 10 ** rng.uniform(-1, 2)
        offset = rng.normal(0, 3, 3) * (not self.keeps_origin)
        rotation = self._sample_rotation(rng)
        axes: dict[str, Any] = {"up": "+Z", "front": "-Y"} if self.pose_mode == "stated" else {}
        input_vertices = (vertices + offset) @ rotation * scale
        start = time.process_time()
        try:
            shape = input_vertices if faces is None else Trimesh(input_vertices, faces, process=False)
            completion = self.editor.complete(shape, **axes)
            result = completion.mesh
        except LadisError as error:
            print(f"  refused: {error}")
            self.results["refusals"].append(True)
            return vertices if faces is None else vertices[faces], True
        self.results["refusals"].append(False)
        self.durations.append(time.process_time() - start)
        result_vertices = result.vertices / scale @ rotation.T - offset
        return result_vertices[result.faces] if isinstance(result, Trimesh) else result_vertices, completion.changed

    def check_complete_mesh(self, row: ManifestRow, mesh: Trimesh, rng: np.random.Generator) -> None:
        """Record whether the undamaged `mesh` is left unchanged."""
        _, has_changed = self.complete_shape(mesh.vertices, mesh.faces, rng)
        self._record_outcome("whole: unchanged", row, not has_changed)

    def check_complete_cloud(self, row: ManifestRow, mesh: Trimesh, rng: np.random.Generator) -> None:
        """Record whether a point cloud of the undamaged `mesh` is left unchanged."""
        _, has_changed = self.complete_shape(sample_triangles(mesh.triangles, 10_000)[0], None, rng)
        self._record_outcome("whole cloud: unchanged", row, not has_changed)

    def check_cuts(self, row: ManifestRow, mesh: Trimesh, rng: np.random.Generator) -> None:
        """Cut each region from `mesh` by a random method that removes enough area, and record if it is repaired."""
        for region_name, region in generate_cut_regions(row, mesh, rng):
            methods = ["faces deleted", "sliced"] + ([] if region_name == "side" else ["components deleted"])
            for method in rng.permutation(methods):
                remainder, removed_triangles = cut_region(mesh, region, method)
                if not len(removed_triangles) or area(removed_triangles).sum() <= MIN_CUT_AREA_FRACTION * mesh.area:
                    continue
                triangles, _ = self.complete_shape(remainder.vertices, remainder.faces, rng)
                removed_distances = compute_surface_distances(sample_triangles(removed_triangles, 1000)[0], triangles)
                result_distances = compute_surface_distances(sample_triangles(triangles, 2000)[0], mesh.triangles)
                restored_fraction = (removed_distances < DISTANCE_THRESHOLD).mean()
                spurious_fraction = (result_distances > DISTANCE_THRESHOLD).mean()
                is_repaired = restored_fraction >= MIN_RESTORED_FRACTION and spurious_fraction < MAX_SPURIOUS_FRACTION
                detail = f"restored {restored_fraction:.0%}, spurious {spurious_fraction:.1%}"
                self._record_outcome(f"cut: {region_name}, {method}", row, is_repaired, detail)
                self.results["cut: all"].append(is_repaired)
                self.results["cut: spurious surface"].append(spurious_fraction >= MAX_SPURIOUS_FRACTION)
                break

    def check_scans(self, row: ManifestRow, mesh: Trimesh, rng: np.random.Generator) -> None:
        """Record the Chamfer distances to `mesh` of a simulated scan, its completion, and the two ablations."""
        points = simulate_scan(mesh, rng)
        mesh_samples = sample_surface(mesh.vertices, mesh.faces).points
        clouds = {"input": points, "both": self.complete_shape(points, None, rng)[0], **self._run_ablations(points)}
        errors = {name: compute_chamfer_distance(cloud, mesh, mesh_samples) for name, cloud in clouds.items()}
        for name, error in errors.items():
            self.results[f"scan: Chamfer distance of {name}, %"].append(100 * error)
            if name != "both":
                self.results[f"scan: both closer than {name}"].append(errors["both"] < error)

    def print_report(self) -> None:
        """Print the pass count or the mean of each metric, and the timings without the first, cold run."""
        for metric, values in sorted(self.results.items()):
            is_outcome = isinstance(values[0], bool | np.bool_)
            summary = f"{sum(values)} of {len(values)}" if is_outcome else f"{np.mean(values):.3f}"
            print(f"{metric:48} {summary}")
        if warm_durations := self.durations[1:]:
            median, high, maximum = np.quantile(warm_durations, (0.5, 0.95, 1))
            print(f"seconds: median {median:.2f}, 95th percentile {high:.2f}, maximum {maximum:.2f}")

    def _sample_rotation(self, rng: np.random.Generator) -> FloatArray:
        if self.pose_mode == "stated":
            return np.eye(3)
        # Both are drawn, so that the two modes consume the same random numbers.
        uniform_rotation = Rotation.from_quat(rng.normal(size=4))
        cube_rotation = Rotation.create_group("O")[rng.integers(24)]
        return (cube_rotation if self.pose_mode == "square" else uniform_rotation).as_matrix().round(12)

    def _run_ablations(self, points: FloatArray) -> dict[str, FloatArray]:
        """Complete `points`, in their true pose, from symmetry alone and from the part library alone."""
        model = self.editor.assembly_models.completion_models.shape_model
        shape = PartialShape.from_geometry(points, np.zeros((0, 3), int), CANONICAL_AXES).estimate_viewpoint()
        shape, _ = center_on_symmetry_plane(model, shape)
        structure = estimate_structure(model, shape)
        symmetry_state = PointCloudFillState(shape, structure.labels)
        library_state = PointCloudFillState(shape, structure.labels)
        fill_from_symmetry(symmetry_state, generate_symmetry_transforms(shape, structure))
        library_state.add_library_parts(retrieve_library_parts(shape, structure, structure.presence_mask))
        states = {"symmetry alone": symmetry_state, "library alone": library_state}
        return {name: shape.pose.to_world_points(state.graft.vertices) for name, state in states.items()}

    def _record_outcome(self, metric: str, row: ManifestRow, has_passed: bool, detail: str = "") -> None:
        self.results[metric].append(has_passed)
        if not has_passed:
            print(f"{row['id']}  failed {metric}  {detail}")


CHECKS_BY_TASK = {
    "whole": CompletionBenchmark.check_complete_mesh,
    "cloud": CompletionBenchmark.check_complete_cloud,
    "cuts": CompletionBenchmark.check_cuts,
    "scans": CompletionBenchmark.check_scans,
}


def read_seat_rows(chairs_directory: Path) -> list[ManifestRow]:
    """Read the rows of the seats from the manifest in `chairs_directory`."""
    with (chairs_directory / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["kind"] != "not-a-seat"]


def load_canonical_mesh(chair_directory: Path) -> Trimesh:
    """Load the chair in `chair_directory`, in the canonical frame."""
    with np.load(chair_directory / "canonical.npz") as arrays:
        return Trimesh(arrays["vertices"], arrays["faces"], process=False)


def main() -> None:
    """Run the selected tasks on the selected chairs, and print the report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(CHECKS_BY_TASK), help=f"any of {', '.join(CHECKS_BY_TASK)}")
    parser.add_argument("--shared", type=Path, default="../shared", help="directory with chairs/")
    parser.add_argument("--pose", choices=("stated", "square", "any"), default="stated")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth chair")
    parser.add_argument("--keep-origin", action="store_true", help="do not offset the chairs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    benchmark = CompletionBenchmark(arguments.pose, arguments.keep_origin)
    chairs_directory = arguments.shared / "chairs"
    for row in read_seat_rows(chairs_directory)[arguments.seed % arguments.every :: arguments.every]:
        for task in arguments.tasks:
            rng = np.random.default_rng([arguments.seed, zlib.crc32(row["id"].encode())])
            CHECKS_BY_TASK[task](benchmark, row, load_canonical_mesh(chairs_directory / row["id"]), rng)
    benchmark.print_report()


if __name__ == "__main__":
    main()
