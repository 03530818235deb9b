import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh.intersections import slice_faces_plane

from ladis_core import LadisError
from ladis_core.assembly.completion import pipeline, symmetry_plane
from ladis_core.assembly.completion.library_fill import retrieve_missing_parts
from ladis_core.assembly.library.generated_parts import generate_library_parts
from ladis_core.assembly.mesh_operations.welded_mesh import WeldedMesh, sample_triangles
from ladis_core.cli import main
from ladis_core.geometry.ray_casting import RayCaster

CANONICAL_POSE = {"up": "+Z", "front": "-Y"}


def delete_faces(mesh, predicate):
    """Return a copy without the faces whose centroids satisfy `predicate(x, y, z)`."""
    result = mesh.copy()
    result.update_faces(~predicate(*mesh.triangles_center.T))
    result.remove_unreferenced_vertices()
    return result


def slice_mesh(mesh, normal, offset):
    vertices, faces, _ = slice_faces_plane(mesh.vertices, mesh.faces, -np.array(normal), offset * np.array(normal))
    return trimesh.Trimesh(vertices, faces, process=False)


def sample_points(shape, count=40_000):
    return shape.vertices if isinstance(shape, trimesh.PointCloud) else sample_triangles(shape.triangles, count)[0]


def compute_distances(source, target):
    return KDTree(sample_points(target)).query(sample_points(source, 3000))[0]


def is_same_surface(actual, expected):
    distance_arrays = compute_distances(actual, expected), compute_distances(expected, actual)
    return max(np.quantile(distances, 0.998) for distances in distance_arrays) < 0.012


def add_boxes(mesh, *box_bounds):
    return trimesh.util.concatenate([mesh, *(trimesh.creation.box(bounds=np.array(bounds)) for bounds in box_bounds)])


def is_in_front_leg(x, y, z):
    return (x > 0.1) & (y < -0.1) & (z < 0.41) & (abs(x + y) < 0.05)


@pytest.fixture
def box_chair(planks):
    """The geometry of `planks`, without UVs."""
    return trimesh.Trimesh(planks.vertices, planks.faces, process=False)


def test_missing_leg_is_mirrored_with_uvs(editor, planks):
    partial = planks.submesh([np.r_[0:24, 36:72]], append=True, repair=False)
    completion = editor.complete(partial, **CANONICAL_POSE)
    assert completion.changed and completion.report == ["Mirrored from the other side: front leg."]
    mesh = completion.mesh
    assert np.array_equal(mesh.triangles[: len(partial.faces)], partial.triangles)
    assert len(mesh.faces) == len(planks.faces) and mesh.volume == pytest.approx(planks.volume)
    new_vertex_indices = mesh.faces[len(partial.faces) :].ravel()
    source_indices = KDTree(partial.vertices).query(mesh.vertices[new_vertex_indices] * (-1, 1, 1))[1]
    assert np.allclose(mesh.visual.uv[new_vertex_indices], partial.visual.uv[source_indices])


@pytest.mark.parametrize("cut_offset", [0, 0.04, 0.12])
@pytest.mark.parametrize("cut_method", ["slice", "delete"])
def test_missing_side_is_stitched_watertight(editor, box_chair, cut_method, cut_offset):
    box_chair.vertices[40:] *= (0.95, 0.95, 0.99)  # No two boxes may share an edge.
    box_chair.vertices[:32] += (0, 0.007, 0.02)
    if cut_method == "slice":
        partial = slice_mesh(box_chair, (1, 0, 0), cut_offset)
    else:
        partial = delete_faces(box_chair, lambda x, y, z: x > cut_offset)
    partial.merge_vertices()
    mesh = editor.complete(partial, **CANONICAL_POSE).mesh
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(box_chair.volume, rel=1e-3)
    assert mesh.area == pytest.approx(box_chair.area, rel=1e-3)


def test_pose_is_recovered_under_similarity_transform(editor, chair):
    matrix = trimesh.transformations.compose_matrix(scale=[70] * 3, angles=(0.9, -0.4, 2.2), translate=(500, -30, 8))
    completion = editor.complete(slice_mesh(chair, (-1, 0, 0), 0.05).apply_transform(matrix))
    assert np.allclose(completion.axes, matrix[:3, :3].T / 70, atol=0.02)
    assert is_same_surface(completion.mesh.apply_transform(np.linalg.inv(matrix)), chair)


def test_half_stool_is_mirrored_across_its_cut_without_front(editor, box_chair):
    box_chair.vertices[:32] += (0, 0, 0.02)
    stool = box_chair.submesh([np.r_[0:60]], append=True).subdivide().subdivide()
    for axis in (0, 1):
        partial = delete_faces(stool, lambda *coordinates, axis=axis: coordinates[axis] > 0.11)
        assert is_same_surface(editor.complete(partial, up="+Z").mesh, stool)


@pytest.mark.parametrize(("pose", "expected_message"), [({}, "State `up` and `front`"), (CANONICAL_POSE, "width")])
def test_tie_between_mirror_planes_is_refused(editor, box_chair, monkeypatch, pose, expected_message):
    def score_both_extremes(model, shape, offsets, features):
        return 10.0 * np.isin(offsets, (shape.vertices[:, 0].min(), shape.vertices[:, 0].max()))

    monkeypatch.setattr(symmetry_plane, "_score_planes", score_both_extremes)
    with pytest.raises(LadisError, match=expected_message):
        editor.complete(slice_mesh(box_chair, (1, 0, 0), 0).apply_translation((9, 0, 0)), any_shape=True, **pose)


def test_origin_locates_the_mirror_plane_of_a_plain_cut(editor, box_chair):
    # The cut severs no quad diagonal, so the surface fits a chair of any width.
    for _ in range(2):
        box_chair = box_chair.subdivide()
    partial = delete_faces(box_chair, lambda x, y, z: x > 0.11)
    assert editor.complete(partial, **CANONICAL_POSE).mesh.bounds == pytest.approx(box_chair.bounds, abs=1e-4)


def test_mirror_that_creases_the_cut_is_refused(editor):
    body = trimesh.creation.icosphere(3, 0.4).apply_scale((1, 1, 0.8))
    body.vertices += np.random.default_rng(0).normal(0, 0.004, body.vertices.shape)
    with pytest.raises(LadisError, match="width of this chair is ambiguous"):
        editor.complete(
            slice_mesh(body, (1, 0, 0), -0.2).apply_translation((9, 0, 0)), any_shape=True, **CANONICAL_POSE
        )


def test_plane_of_one_member_is_refused_because_the_cut_stays_open(editor, box_chair, monkeypatch):
    def score_leg_center(model, shape, offsets, features):
        return -1000 * abs(offsets - shape.vertices[:, 0].min() - 0.03)

    monkeypatch.setattr(symmetry_plane, "_score_planes", score_leg_center)
    with pytest.raises(LadisError, match="width of this chair is ambiguous"):
        editor.complete(
            slice_mesh(box_chair, (1, 0, 0), 0).apply_translation((9, 0, 0)), any_shape=True, **CANONICAL_POSE
        )


def test_chair_with_the_stumps_of_both_arms_is_refused(editor, box_chair):
    armchair = add_boxes(box_chair, *(((x, -0.2, 0.45), (x + 0.03, -0.17, 0.55)) for x in (-0.21, 0.18)))
    with pytest.raises(LadisError, match="open stumps above the seat"):
        editor.complete(delete_faces(armchair, lambda x, y, z: (y < 0) & (z > 0.549)), **CANONICAL_POSE)


def test_floating_library_part_is_refused(editor, planks, monkeypatch):
    def retrieve_lowered_parts(*arguments):
        parts = retrieve_missing_parts(*arguments)
        return {label: (vertices - (0, 0, 0.08), faces) for label, (vertices, faces) in parts.items()}

    monkeypatch.setattr(pipeline, "retrieve_missing_parts", retrieve_lowered_parts)
    with pytest.raises(LadisError, match="attached to nothing"):
        editor.complete(planks.submesh([np.r_[48:72]], append=True), any_shape=True, **CANONICAL_POSE)


def test_complete_chair_is_unchanged_despite_asymmetric_accessories(editor, box_chair, chair):
    pillow_bounds = (0.02, 0.08, 0.46), (0.2, 0.19, 0.66)
    lever_bounds = (0, -0.01, 0.4), (0.27, 0.01, 0.42)
    stool = delete_faces(box_chair, lambda x, y, z: np.arange(len(x)) >= 60)
    for mesh in (chair, add_boxes(box_chair, pillow_bounds, lever_bounds), stool):
        completion = editor.complete(mesh)
        assert not completion.changed and "already complete" in completion.report[0]
        assert np.array_equal(completion.mesh.vertices, mesh.vertices)
        assert np.array_equal(completion.mesh.faces, mesh.faces)


def test_pillow_is_not_mirrored_with_missing_leg(editor, box_chair):
    expected = add_boxes(box_chair, ((-0.2, 0.08, 0.46), (-0.02, 0.19, 0.66)))
    completion = editor.complete(delete_faces(expected, is_in_front_leg), **CANONICAL_POSE)
    assert is_same_surface(completion.mesh, expected)


def test_rear_legs_are_copied_from_front_legs(editor, box_chair):
    completion = editor.complete(box_chair.submesh([np.r_[0:12, 24:36, 48:72]], append=True), **CANONICAL_POSE)
    assert completion.graft.is_copy.all() and is_same_surface(completion.mesh, box_chair)


def test_missing_base_is_retrieved_from_library(editor, planks):
    completion = editor.complete(planks.submesh([np.r_[48:72]], append=True), **CANONICAL_POSE)
    assert completion.report[0].startswith("Taken from the library") and not completion.graft.is_copy.any()
    mesh = completion.mesh
    assert abs(mesh.bounds[0, 2]) < 0.25 and mesh.triangles[24:, :, 2].max() >= 0.42
    assert len(mesh.visual.uv) == len(mesh.vertices)


@pytest.mark.parametrize(("direction", "height", "part_name"), [((0, 0, 1), 0.52, "back"), ((0, 0, -1), -0.3, "leg")])
def test_stumps_are_continued_and_closed(editor, box_chair, direction, height, part_name):
    partial = slice_mesh(box_chair, direction, height)
    completion = editor.complete(partial, **CANONICAL_POSE)
    (line,) = completion.report
    assert line.startswith("Continued from what remains") and part_name in line
    assert completion.mesh.extents[2] > partial.extents[2] + 0.15
    faces = completion.graft.get_result_faces(partial.faces)
    assert (completion.graft.faces < len(partial.vertices)).any()  # The new walls share the vertices of the cut.
    assert not len(WeldedMesh(completion.graft.vertices, faces).boundary_edges)


def test_star_base_is_filled_by_rotation(editor):
    chairs = map(generate_library_parts, range(99))
    parts = next(parts for parts in chairs if "base" in parts and "star" in parts["base"].title)
    # The rotation of the base breaks its mirror symmetry.
    expected = trimesh.util.concatenate(
        [
            trimesh.Trimesh(Rotation.from_euler("z", 0.25 * (name == "base")).apply(part.vertices), part.faces)
            for name, part in parts.items()
        ]
    )
    partial = delete_faces(expected, lambda x, y, z: (x > 0.05) & (y < 0.05) & (z < 0.17))
    completion = editor.complete(partial, **CANONICAL_POSE)
    assert completion.report[0].startswith("Repeated round the base") and not is_same_surface(partial, expected)
    assert np.quantile(compute_distances(completion.mesh, expected), 0.995) < 0.015
    assert np.quantile(compute_distances(expected, completion.mesh), 0.99) < 0.015


def test_each_chair_in_scene_is_completed(editor, box_chair):
    partial = delete_faces(box_chair, is_in_front_leg).apply_translation((2, 0, 0))
    completion = editor.complete(trimesh.util.concatenate([box_chair, partial]), **CANONICAL_POSE)
    assert [line[:16] for line in completion.report] == ["chair 1: This ch", "chair 2: Mirrore"]
    assert completion.mesh.area == pytest.approx(2 * box_chair.area)


@pytest.mark.parametrize(
    "create_cloud", [np.asarray, trimesh.PointCloud, lambda points: trimesh.Trimesh(points, process=False)]
)
def test_missing_leg_is_added_to_point_cloud(editor, box_chair, create_cloud):
    points = sample_points(box_chair, 12_000)
    points = points[~is_in_front_leg(*points.T)]
    cloud = editor.complete(create_cloud(points)).mesh
    assert np.array_equal(cloud.vertices[: len(points)], points)
    assert compute_distances(cloud, box_chair).max() < 0.015
    assert compute_distances(box_chair, cloud).max() < 0.04


def test_occluded_surface_is_added_to_scan(editor, chair):
    points = sample_points(chair, 30_000)
    directions = np.array([1.2, -2, 1.5]) - points
    ray_caster = RayCaster.from_mesh(chair.vertices, chair.faces)
    scan = trimesh.PointCloud(points[ray_caster.compute_visibility_mask(points + 1e-3 * directions, directions)])
    completion = editor.complete(scan, **CANONICAL_POSE)
    sources = [line.split(":")[0] for line in completion.report]
    assert sources == ["Mirrored from the other side", "Taken from the library"]
    assert compute_distances(chair, completion.mesh).mean() < 0.7 * compute_distances(chair, scan).mean()
    assert compute_distances(completion.mesh, chair).mean() < 0.008


def test_command_preserves_point_colors(box_chair, tmp_path, capsys):
    points = sample_points(box_chair, 8000)
    points = points[~is_in_front_leg(*points.T)]
    colors = np.where(points[:, 2:] < 0.41, (200, 0, 0, 255), (0, 0, 200, 255))
    trimesh.PointCloud(points, colors).export(tmp_path / "in.ply")
    arguments = ["complete", str(tmp_path / "in.ply"), "-o", str(tmp_path / "out.ply")]
    assert main(arguments) == 0 and "front leg" in capsys.readouterr().out
    cloud = trimesh.load(tmp_path / "out.ply")
    assert len(cloud.vertices) > len(points) and (cloud.colors[cloud.vertices[:, 2] < 0.4] == (200, 0, 0, 255)).all()
    assert main(arguments) == 1 and "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        (np.zeros((500, 2)), "an .n, 3. array"),
        (np.zeros((500, 3)), "200 different points, not 1"),
        (np.zeros((0, 3)), "no|points"),
        (np.full((500, 3), np.nan), "NaN"),
        (np.outer(np.arange(500), (1, 0, 0)), "seat"),
        (np.random.default_rng(0).normal(size=(3000, 3)), "seat"),
        (trimesh.Trimesh(np.eye(3), [[0, 1, 2]]), "seat"),
        (trimesh.Trimesh(np.eye(3), [[0, 1, 1]], process=False), "no area"),
        (7, "not int"),
    ],
)
def test_invalid_input_raises_error_with_cause(editor, source, expected_message):
    with pytest.raises(LadisError, match=expected_message):
        editor.complete(source)
