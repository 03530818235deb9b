"""Members that come and go in every category, stated counts, and `repeat_members`."""

import numpy as np
import pytest
import trimesh

from ladis_core import LadisError
from ladis_core.assembly.restructuring.members.rows import MemberRow

SHELF_HEIGHTS = (0.45, 0.85, 1.25)


def build_boxes(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(box)) for box in bounds])


def list_legs(half_width, half_depth, height, size=0.05):
    centers = [(x, y) for x in (-half_width, half_width) for y in (-half_depth, half_depth)]
    return [((x - size / 2, y - size / 2, 0), (x + size / 2, y + size / 2, height)) for x, y in centers]


def create_bookcase(*contents, shelf_heights=SHELF_HEIGHTS):
    sides = [((x, -0.15, 0), (x + 0.02, 0.15, 1.66)) for x in (-0.42, 0.4)]
    boards = [((-0.4, -0.15, z - 0.01), (0.4, 0.14, z + 0.01)) for z in (0.05, *shelf_heights, 1.65)]
    return build_boxes(*sides, *boards, ((-0.4, 0.14, 0), (0.4, 0.15, 1.66)), *contents)


def create_table():
    return build_boxes(((-0.8, -0.45, 0.71), (0.8, 0.45, 0.75)), *list_legs(0.72, 0.38, 0.71))


def create_bed():
    frame, mattress = ((-0.75, -1, 0.15), (0.75, 1, 0.35)), ((-0.72, -0.97, 0.35), (0.72, 0.99, 0.55))
    return build_boxes(frame, mattress, ((-0.75, 1, 0.15), (0.75, 1.05, 1.1)), *list_legs(0.68, 0.92, 0.15))


def create_sofa():
    cushions = [((x, -0.42, 0.3), (x + 0.79, 0.25, 0.45)) for x in (-0.795, 0.005)]
    arms = [((x, -0.42, 0.12), (x + 0.15, 0.45, 0.62)) for x in (-0.95, 0.8)]
    body = [((-0.8, -0.42, 0.12), (0.8, 0.45, 0.3)), ((-0.8, 0.25, 0.3), (0.8, 0.45, 0.85))]
    return build_boxes(*cushions, *arms, *body, *list_legs(0.87, 0.36, 0.12))


def create_fence():
    rails = [((-0.95, 0.01, z), (0.95, 0.04, z + 0.08)) for z in (0.2, 0.7)]
    return build_boxes(*rails, *(((x - 0.04, -0.01, 0), (x + 0.04, 0.01, 1)) for x in np.linspace(-0.9, 0.9, 10)))


def run_edit(editor, mesh, category, prompt, **options):
    options = {"steps": 2, "up": "+Z", "front": "-Y", "units": "m", "any_shape": True} | options
    return editor.edit(mesh, prompt, category=category, **options)


def list_component_bounds(mesh):
    """Return the (k, 2, 3) bounding boxes of the connected components."""
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    groups = trimesh.graph.connected_components(mesh.edges)
    return np.array([(mesh.vertices[group].min(axis=0), mesh.vertices[group].max(axis=0)) for group in groups])


def list_board_heights(mesh):
    bounds = list_component_bounds(mesh)
    return np.sort(bounds[np.ptp(bounds[..., 2], axis=1) < 0.03, :, 2].mean(axis=1))


def list_feet(mesh):
    bounds = list_component_bounds(mesh)
    return sorted(map(tuple, bounds[bounds[:, 0, 2] < 1e-3, :, :2].mean(axis=1).round(3).tolist()))


@pytest.mark.parametrize(
    ("prompt", "count"), [("add a shelf", 4), ("remove a shelf", 2), ("six shelves", 6), ("no shelves", 0)]
)
def test_shelves_stay_evenly_spaced(editor, prompt, count):
    edit = run_edit(editor, create_bookcase(), "storage", prompt)
    assert edit.changes == [f"shelves 3 to {count}"]
    assert list_board_heights(edit.mesh) == pytest.approx(np.linspace(0.05, 1.65, count + 2), abs=1e-4)
    assert not np.array_equal(edit.steps[0].mesh.vertices, edit.mesh.vertices)


def test_first_shelves_divide_an_empty_bay(editor):
    edit = run_edit(editor, create_bookcase(shelf_heights=()), "storage", "three shelves")
    assert list_board_heights(edit.mesh) == pytest.approx([0.05, *SHELF_HEIGHTS, 1.65], abs=0.01)


def test_book_moves_with_its_shelf_and_must_fit(editor):
    bookcase = create_bookcase(((0, -0.1, 0.46), (0.04, 0.1, 0.72)))
    bounds = list_component_bounds(run_edit(editor, bookcase, "storage", "add a shelf").mesh)
    (book,) = bounds[np.isclose(np.ptp(bounds[..., 2], axis=1), 0.26)]
    assert book[0, 2] == pytest.approx(0.38, abs=1e-4)
    with pytest.raises(LadisError, match="too little room for what stands on the shelves"):
        run_edit(editor, bookcase, "storage", "eight shelves")
    changes = run_edit(editor, bookcase, "storage", "no shelves").changes
    assert changes == ["shelves 3 to 0, with what stood on the removed ones"]


def test_shelf_is_not_lowered_into_a_book_on_the_bottom_board(editor):
    bookcase = create_bookcase(((0, -0.1, 0.06), (0.04, 0.1, 0.41)))
    with pytest.raises(LadisError, match="too little room"):
        run_edit(editor, bookcase, "storage", "add a shelf")


def test_storage_is_put_on_legs_and_taken_off_them(editor):
    source = create_bookcase()
    raised = run_edit(editor, source, "storage", "add legs").mesh
    assert raised.extents == pytest.approx(source.extents + np.array([0, 0, 0.12]), abs=1e-4)
    assert len(list_feet(raised)) == 4
    assert run_edit(editor, raised, "storage", "no legs").mesh.bounds == pytest.approx(source.bounds, abs=0.003)


@pytest.mark.parametrize(
    ("prompt", "new_feet"), [("six legs", [(0, -0.38), (0, 0.38)]), ("add a middle leg", [(0, 0)])]
)
def test_middle_legs_are_copies_and_can_be_removed(editor, prompt, new_feet):
    source = create_table()
    result = run_edit(editor, source, "table", prompt).mesh
    assert list_feet(result) == sorted(list_feet(source) + new_feet)
    assert result.volume == pytest.approx(source.volume + len(new_feet) * 0.05**2 * 0.71, abs=1e-4)
    assert list_feet(run_edit(editor, result, "table", "four legs").mesh) == list_feet(source)


@pytest.mark.parametrize(
    ("prompt", "line", "component_count", "foot_count"),
    [
        ("add stretchers", "stretchers added", 8, 4),
        ("add a lower shelf", "shelves 0 to 1", 6, 4),
        ("pedestal base", "base changed to pedestal", 5, 2),
        ("sled base", "base changed to sled", 3, 2),
    ],
)
def test_table_parts_keep_its_size(editor, prompt, line, component_count, foot_count):
    edit = run_edit(editor, create_table(), "table", prompt)
    assert edit.changes == [line]
    assert edit.mesh.bounds == pytest.approx(create_table().bounds, abs=0.001)
    assert (len(list_component_bounds(edit.mesh)), len(list_feet(edit.mesh))) == (component_count, foot_count)


def test_footboard_is_the_top_of_the_removed_headboard(editor):
    result = run_edit(editor, create_bed(), "bed", "add a footboard").mesh
    bounds = list_component_bounds(result)
    assert bounds[bounds[:, 0, 1].argmin()] == pytest.approx(
        np.array([(-0.75, -1.05, 0.15), (0.75, -1, 0.67)]), abs=0.02
    )
    result = run_edit(editor, create_bed(), "bed", "no headboard").mesh
    assert result.bounds[1, 2] == pytest.approx(0.55)
    assert trimesh.Trimesh(result.vertices, result.faces, process=False).is_watertight


@pytest.mark.parametrize(
    ("create_mesh", "category", "prompt", "message"),
    [
        (create_table, "table", "no stretchers", "finds no stretchers on this table"),
        (create_table, "table", "three legs", "minimum 4"),
        (create_bed, "bed", "add a headboard", "true of this bed already"),
        (create_bookcase, "storage", "three shelves", "true of this storage unit already"),
    ],
)
def test_impossible_change_is_refused(editor, create_mesh, category, prompt, message):
    with pytest.raises(LadisError, match=message):
        run_edit(editor, create_mesh(), category, prompt)


def test_three_cushions_share_the_width_of_two(editor):
    bounds = list_component_bounds(run_edit(editor, create_sofa(), "chair", "three seat cushions instead of two").mesh)
    ranges = np.sort(bounds[np.isclose(bounds[:, 1, 2], 0.45), :, 0].ravel())
    assert ranges == pytest.approx([-0.795, -0.272, -0.262, 0.262, 0.272, 0.795], abs=0.001)


def test_taller_bookcase_keeps_its_spacing_only_with_the_option(editor):
    source = create_bookcase()
    assert np.array_equal(run_edit(editor, source, "storage", "50% taller").mesh.faces, source.faces)
    edit = run_edit(editor, source, "storage", "50% taller", repeat_members=True)
    assert edit.changes[0] == "shelves 3 to 5"
    assert np.diff(list_board_heights(edit.mesh)) == pytest.approx([0.4] * 6, abs=0.015)
    assert source.extents[2] < edit.steps[0].mesh.extents[2] < edit.mesh.extents[2]


@pytest.mark.parametrize(("prompt", "count"), [("twice as wide", 19), ("40% narrower", 6), ("10% wider", 10)])
def test_fence_keeps_its_pickets_width(editor, prompt, count):
    bounds = list_component_bounds(run_edit(editor, create_fence(), "generic", prompt, repeat_members=True).mesh)
    assert np.ptp(bounds[bounds[:, 1, 2] > 0.9, :, 0], axis=1) == pytest.approx([0.08] * count, abs=0.004)


def test_long_table_gets_middle_legs(editor):
    edit = run_edit(editor, create_table(), "table", "twice as long", repeat_members=True)
    assert edit.changes[0] == "legs 4 to 6"
    assert np.array(list_feet(edit.mesh))[2:4] == pytest.approx(np.array([(0, -0.38), (0, 0.38)]), abs=0.005)


def test_legs_that_would_touch_are_refused(editor):
    table = build_boxes(((-0.5, -0.45, 0.71), (0.5, 0.45, 0.75)), *list_legs(0.35, 0.3, 0.71, size=0.15))
    assert len(list_feet(run_edit(editor, table, "table", "six legs").mesh)) == 6
    with pytest.raises(LadisError, match="2 separate legs instead of 12"):
        run_edit(editor, table, "table", "twelve legs")


def test_row_count_is_measured_on_the_result(editor, monkeypatch):
    change_count = MemberRow.change_count
    monkeypatch.setattr(MemberRow, "change_count", lambda row, graft, count: change_count(row, graft, count - 1))
    with pytest.raises(LadisError, match="4 separate shelves instead of 5"):
        run_edit(editor, create_bookcase(), "storage", "five shelves")
