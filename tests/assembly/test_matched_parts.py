import numpy as np
import pytest
import trimesh

POSE = {"up": "+Z", "front": "-Y"}
SEAT_TOP = 0.47


def create_box(center, extents):
    return trimesh.creation.box(extents).apply_translation(center)


def create_chair(is_turned=False, has_top_rail=True):
    heights = np.linspace(0, 0.44, 49)
    radii = 0.017 + 0.005 * is_turned * np.sin(heights / 0.44 * 8 * np.pi)
    leg = trimesh.creation.revolve([(0, 0), *zip(radii, heights, strict=True), (0, 0.44)], sections=16)
    members = [leg.copy().apply_translation((x, y, 0)) for x in (-0.19, 0.19) for y in (-0.19, 0.19)]
    members.append(create_box((0, 0, SEAT_TOP - 0.02), (0.44, 0.44, 0.04)))
    members += [create_box((x, 0.2, 0.66), (0.035, 0.03, 0.4)) for x in (-0.2, -0.07, 0.07, 0.2)]
    if has_top_rail:
        members.append(create_box((0, 0.2, 0.88), (0.44, 0.035, 0.06)))
    return trimesh.util.concatenate(members)


def cast_rays(mesh, origins, direction):
    points, ray_indices, _ = mesh.ray.intersects_location(
        origins, np.tile(direction, (len(origins), 1)), multiple_hits=False
    )
    return points[np.argsort(ray_indices)]


@pytest.mark.parametrize("is_turned", [False, True])
def test_arm_posts_are_turned_like_the_legs(editor, is_turned):
    mesh = editor.edit(create_chair(is_turned), "add arms", steps=1, **POSE).mesh
    post = min(
        (body for body in mesh.split(only_watertight=False) if body.bounds[0, 2] > 0.4 and body.extents[2] > 0.15),
        key=lambda body: body.centroid[1],
    )
    x = post.bounds[:, 0].mean()
    hits = cast_rays(post, np.linspace((x, -1, SEAT_TOP + 0.01), (x, -1, SEAT_TOP + 0.15), 60), (0, 1, 0))
    assert len(hits) == 60
    assert (np.ptp(hits[:, 1]) > 0.004) == is_turned


def test_cushion_fills_the_seat_and_clears_the_back(editor):
    graft = editor.edit(create_chair(), "add a cushion", steps=1, **POSE).steps[-1].graft
    x, y, z = graft.vertices[graft.faces.ravel()].T
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((-0.22, 0.22, -0.22, 0.185), abs=0.015)
    assert (np.abs(x) - y).max() > 0.39 and z.min() == pytest.approx(SEAT_TOP, abs=0.01)


@pytest.mark.parametrize("damage", ["lost rail", "cut"])
def test_completion_restores_the_top_of_the_back(editor, damage):
    partial = create_chair(has_top_rail=False)
    if damage == "cut":
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(
            partial.vertices, partial.faces, np.array([0, 0, -1.0]), np.array([0, 0, 0.75])
        )
        partial = trimesh.Trimesh(vertices, faces)
    mesh = editor.complete(partial, **POSE).mesh
    rail_hits = cast_rays(mesh, np.linspace((-0.2, 0.2, 2), (0.2, 0.2, 2), 30), (0, 0, -1))
    assert rail_hits[:, 2] == pytest.approx(np.full(30, 0.89), abs=0.04)
    assert len(cast_rays(mesh, np.linspace((0.07, -1, 0.5), (0.07, -1, 0.86), 60), (0, 1, 0))) == 60


def test_back_with_a_top_rail_is_complete(editor):
    assert not editor.complete(create_chair(), **POSE).changed


def test_suggestions_have_distinct_titles(editor):
    assert len({suggestion.title for suggestion in editor.suggest(create_chair(), "arms", count=6, **POSE)}) == 6


@pytest.mark.parametrize("side_count", [6, 8])
def test_new_members_have_the_section_of_the_legs(editor, side_count):
    legs = [
        trimesh.creation.cylinder(0.025, segment=[(x, y, 0), (x, y, 0.43)], sections=side_count)
        for x in (-0.19, 0.19)
        for y in (-0.18, 0.18)
    ]
    boards = [[(-0.23, -0.22, 0.42), (0.23, 0.22, 0.46)], [(-0.22, 0.18, 0.45), (0.22, 0.21, 0.9)]]
    chair = trimesh.util.concatenate([*legs, *(trimesh.creation.box(bounds=bounds) for bounds in boards)])
    graft = editor.edit(chair, "add stretchers", steps=1, up="+Z", front="-Y").steps[-1].graft
    assert len(np.unique(graft.faces)) == 3 * 2 * side_count


@pytest.mark.parametrize("operation", ["add arms", "add stretchers", "suggest"])
def test_turned_members_are_closed_copies_of_the_front_leg_on_their_side(editor, operation):
    chair = create_chair(is_turned=True)
    if operation == "suggest":
        graft = next(
            item for item in editor.suggest(chair, "arms", count=8, **POSE) if item.title == "spindle arms"
        ).graft
    else:
        graft = editor.edit(chair, operation, steps=1, **POSE).steps[-1].graft
    copies = trimesh.Trimesh(graft.vertices, graft.faces[graft.is_copy], process=False)
    members = copies.split(only_watertight=False, repair=False)
    assert len(members) == {"add arms": 2, "add stretchers": 3, "suggest": 8}[operation]
    assert trimesh.Trimesh(graft.vertices, graft.faces, process=False).is_volume
    x, y, z = chair.triangles_center[graft.donors[graft.is_copy]].T
    assert (y < -0.15).all() and (z < 0.44).all()
    assert (x * copies.triangles_center[:, 0] > 0)[np.abs(copies.triangles_center[:, 0]) > 0.195].all()
