"""Measure the add-on's latency. Linux only: `.venv-blender/bin/python benchmarks/addon_latency.py [TABLE ...]`.

    blocks     the UI blocks of enabling the add-on, and of each task on 200,000 vertices and on 300 objects
    sliders    the frame rate while a slider is dragged, on a 20,000-vertex chair
    dimensions the frame rate while a dimension is dragged, at 200,000 vertices and on 300 objects
    objects    the CPU time of an edit and of Revert, on a chair that is split into 300 and into 3,000 objects
    operator   `bpy.ops.ladis.edit`, warm, and as a whole process that starts Blender, opens, edits and saves

The script installs the built zip into the `bpy` module and calls the add-on's timer as Blender's event loop would.
A UI block is one such call. `blocks`, `dimensions` and `objects` give the CPU time of the main thread, and the time
slices use that clock too, so other processes affect them little. The other tables give wall-clock times, for which the
machine should be idle. Viewport drawing is not included.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "bl_ext.user_default.ladis"
MAX_BLOCK_SECONDS = 0.050
MIN_DRAG_RATES = {(200_000, 1): 60, (20_000, 300): 30}  # by vertex count and object count
MIN_FRAME_RATE = 30
RUN_COUNT = 5
OBJECT_COUNTS = (300, 3000)
MAX_GROWTH_FACTOR = 15  # in time, between those counts; 10 is linear
# The (vertex count, object count) of each scene. A vertex count of 0 keeps the example chair's own.
SCENE_SIZES = {"small": (0, 1), "medium": (20_000, 1), "medium, 300 objects": (20_000, 300), "large": (200_000, 1)}

bpy: Any = None  # Imported after BLENDER_USER_RESOURCES is set, so that the user's configuration is not touched.


@contextmanager
def record_duration(durations: list[float], clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
    """Append the seconds that the `with` block takes on `clock` to `durations`."""
    start = clock()
    yield
    durations.append(clock() - start)


def format_percentiles(durations: list[float], in_milliseconds: bool = True) -> list[str]:
    """Format the median and the 95th percentile of `durations`, which are in seconds."""
    percentiles = np.percentile(durations, [50, 95])
    return [f"{1000 * seconds:.0f}" if in_milliseconds else f"{seconds:.2f}" for seconds in percentiles]


def print_row(*cells: object) -> None:
    """Print `cells` as a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    """Start a Markdown table with the column headings `cells`."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def create_chair(vertex_count: int, object_count: int) -> list[int]:
    """Load the example chair, resampled to about `vertex_count` and split into `object_count` objects.

    Returns:
        The UIDs of the selected objects.
    """
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(ROOT / "examples/chair.glb"), merge_vertices=True)
    chair = next(obj for obj in bpy.data.objects if obj.type == "MESH")
    bpy.context.view_layer.objects.active = chair
    if len(bpy.data.meshes) > 1:
        bpy.ops.object.join()
    bpy.ops.mesh.customdata_custom_splitnormals_clear()
    while len(chair.data.vertices) < vertex_count:
        chair.modifiers.new("Subdivide", "SUBSURF").subdivision_type = "SIMPLE"
        bpy.ops.object.modifier_apply(modifier="Subdivide")
    if vertex_count:
        chair.modifiers.new("Decimate", "DECIMATE").ratio = 1.01 * vertex_count / len(chair.data.vertices)
        bpy.ops.object.modifier_apply(modifier="Decimate")
    locked_indices = [vertex.index for vertex in chair.data.vertices if vertex.co.z > 0.7]
    chair.vertex_groups.new(name="Lock").add(locked_indices, 1, "REPLACE")
    if object_count > 1:
        split_object(chair, object_count)
    bpy.ops.ed.undo_push(message="Create chair")
    return list(sys.modules[PACKAGE].ui.selection.get_selected_uids(bpy.context))


def split_object(obj: Any, object_count: int) -> None:
    """Replace `obj` with `object_count` selected objects that each have a consecutive range of its triangles."""
    vertices = np.array([obj.matrix_world @ vertex.co for vertex in obj.data.vertices])
    triangles = np.array([triangle.vertices[:] for triangle in obj.data.loop_triangles])
    bpy.data.meshes.remove(obj.data)
    pieces = []
    for index, piece_triangles in enumerate(np.array_split(triangles, object_count)):
        vertex_indices, faces = np.unique(piece_triangles, return_inverse=True)
        mesh = bpy.data.meshes.new(f"Piece {index}")
        mesh.from_pydata(vertices[vertex_indices], [], faces.reshape(-1, 3).tolist())
        pieces.append(bpy.data.objects.new(mesh.name, mesh))
        bpy.context.scene.collection.objects.link(pieces[-1])
    for piece in pieces:
        piece.select_set(True)
    bpy.context.view_layer.objects.active = pieces[0]


def advance_task() -> float:
    """Run a time slice whose length is in CPU time, so that preemption does not shorten it. Return the pause."""
    with mock.patch.object(time, "perf_counter", time.thread_time):
        return sys.modules[PACKAGE].ui.task_runner.advance_task() or 0


def run_event_loop(should_stop: Callable[[], bool] = lambda: False) -> list[float]:
    """Advance the running task until it ends or `should_stop` is true. Return the CPU seconds of each UI block."""
    status = sys.modules[PACKAGE].task_state.status
    durations: list[float] = []
    while status.running_task and not should_stop():
        with record_duration(durations, time.thread_time):
            delay = advance_task()
        bpy.context.view_layer.update()
        time.sleep(delay)
    assert not status.has_failed, status.message
    return durations


def wait_for_frame() -> None:
    """Advance a slider's task to its next progress update, of which it yields one per frame."""
    task = sys.modules[PACKAGE].task_state.status.running_task
    previous_progress = task.progress
    run_event_loop(should_stop=lambda: task.progress is not previous_progress)


def time_enabling() -> list[float]:
    """Return the CPU seconds of several cold imports and registrations of the add-on."""
    durations: list[float] = []
    for _ in range(2 * RUN_COUNT):
        bpy.ops.preferences.addon_disable(module=PACKAGE)
        for module_name in [name for name in sys.modules if name.startswith(PACKAGE)]:
            del sys.modules[module_name]
        with record_duration(durations, time.thread_time):
            importlib.import_module("addon_utils").enable(PACKAGE, default_set=True)
    return durations


def time_preloading() -> list[float]:
    """Return the CPU seconds of each increment of the imports that opening the panel starts."""
    increments = sys.modules[PACKAGE].lazy_imports.import_incrementally()
    durations: list[float] = []
    delay: float | None = 0
    while delay is not None:
        time.sleep(delay)
        with record_duration(durations, time.thread_time):
            delay = next(increments, None)
    return durations


def time_tasks(scene_name: str) -> Iterator[tuple[str, list[float]]]:
    """Run each kind of task on a scene of `SCENE_SIZES`. Yield its label and the CPU seconds of its UI blocks."""
    addon = sys.modules[PACKAGE]
    selection = create_chair(*SCENE_SIZES[scene_name])
    modules, actions = addon.lazy_imports, addon.lazy_imports.actions
    create_options = addon.options.AddonOptions

    def replace_edit(prompt: str, **options: Any) -> Any:
        return actions.replace_last_edit(selection, create_options(prompt, **options))

    def apply_suggestion() -> Any:
        suggestion_set = yield from modules.suggestions.find_suggestions(selection, "arms")
        yield from suggestion_set.apply_suggestion(0)

    def add_part_with_shape_keys() -> Any:
        for name in ("Basis", "Key"):
            bpy.context.object.shape_key_add(name=name)
        return actions.edit_objects(selection, create_options("add a headrest", steps=2))

    lock = "Lock" if bpy.context.object.vertex_groups else ""
    task_factories = {
        "Edit, starting the engine": lambda: actions.edit_objects(selection, create_options("thinner legs", steps=5)),
        "Scrub to a step": lambda: actions.preview_edit(selection, step=3),
        "Change the strength": lambda: actions.preview_edit(selection, strength=1.4),
        "Change the History": lambda: modules.history_replay.change_edit(selection, 0, strength=0.8),
        "Highlight": lambda: modules.highlight.find_changed_faces(selection, create_options("wider seat", steps=1)),
        "Show the parts": lambda: modules.segmentation.segment_objects(selection),
        "Try again, with a lock": lambda: replace_edit("thicker legs", steps=2, lock=lock),
        "Into a shape key": lambda: replace_edit("taller back", steps=2, shape_key=True),
        "Extend UVs": lambda: replace_edit("longer legs", steps=2, extend_uvs=True),
        "Add edge loops": lambda: replace_edit("curved back", steps=2, subdivide=True),
        "Decoded": lambda: replace_edit("wider seat", steps=2, result="DECODED"),
        "Add a part": lambda: replace_edit("add a headrest", steps=2),
        "Remove a part": lambda: replace_edit("no stretchers", steps=2),
        "Revert": lambda: actions.revert_last_edit(selection),
        "Suggest and apply": apply_suggestion,
        "Revert the suggestion": lambda: actions.revert_last_edit(selection),
        "Make parametric": lambda: modules.parametrization.make_parametric(selection),
        "Remove the parameters": lambda: modules.parametrization.remove_parametric(selection),
        "Add a part, with shape keys": add_part_with_shape_keys,
        "Edit a copy": lambda: actions.edit_objects(selection, create_options("thinner legs", steps=2), copy=True),
    }
    for label, create_task in task_factories.items():
        addon.ui.task_runner.start_task(create_task())
        yield label, run_event_loop()


def measure_blocks() -> bool:
    """Print the tables of UI blocks. Return whether all are within `MAX_BLOCK_SECONDS`."""
    tables = {
        "starting": [("Enable the add-on", time_enabling()), ("Open the panel", time_preloading())],
        **{scene_name: time_tasks(scene_name) for scene_name in ("large", "medium, 300 objects")},
    }
    longest_blocks = []
    for name, rows in tables.items():
        print_header(f"UI blocks, {name}, ms", "Median", "95th percentile", "Longest")
        for label, durations in rows:
            longest_blocks.append(max(durations))
            print_row(label, *format_percentiles(durations), f"{1000 * max(durations):.0f}")
    return max(longest_blocks) <= MAX_BLOCK_SECONDS


def read_first_vertices() -> list[tuple[float, ...]]:
    """Read the position of the first vertex of every mesh."""
    return [tuple(mesh.vertices[0].co) for mesh in bpy.data.meshes]


def measure_sliders() -> bool:
    """Print the table of slider frame times. Return whether all rates reach `MIN_FRAME_RATE`.

    A frame lasts from the change of the slider's value until Blender has evaluated the reshaped mesh.
    """
    print_header("Dragging", "Frame, median, ms", "95th percentile", "Frames a second", "Settles in, ms")
    drags: list[tuple[str, str, Any]] = [
        ("Step", "progress", [*range(95, 0, -5), *range(10, 101, 5)]),
        ("Strength", "live_strength", np.linspace(1.02, 1.6, 38)),
    ]
    frame_rates = []
    for scene_name in ("medium", "medium, 300 objects"):
        create_chair(*SCENE_SIZES[scene_name])
        bpy.ops.ladis.edit(prompt="wider seat")
        for label, property_name, values in drags:
            frame_durations: list[float] = []
            for value in values:
                previous_vertices = read_first_vertices()
                with record_duration(frame_durations):
                    setattr(bpy.context.window_manager.ladis, property_name, value)
                    wait_for_frame()
                assert read_first_vertices() != previous_vertices, f"{property_name} = {value} moved no vertex."
            settling_durations: list[float] = []
            with record_duration(settling_durations):
                run_event_loop()
            frame_rate = len(frame_durations) / sum(frame_durations)
            frame_rates.append(frame_rate)
            settling_time = format_percentiles(settling_durations)[0]
            print_row(
                f"{label}, {scene_name}", *format_percentiles(frame_durations), f"{frame_rate:.0f}", settling_time
            )
    return min(frame_rates) >= MIN_FRAME_RATE


def measure_dimensions() -> bool:
    """Print the CPU time of a frame of a dimension's drag. Return whether the rates reach `MIN_DRAG_RATES`."""
    print_header("Dragging the seat height", "Frame, median, ms", "95th percentile", "Frames a second", "Longest block")
    outcomes = []
    for scene_size, min_rate in MIN_DRAG_RATES.items():
        create_chair(*scene_size)
        bpy.ops.ladis.find_dimensions()
        field = bpy.context.window_manager.ladis_dimensions["seat height"]
        first_value, *values = field.length * np.linspace(1.01, 1.3, 41)
        field.length = first_value
        run_event_loop()  # The next values continue this edit.
        addon = sys.modules[PACKAGE]
        addon.editing.actions.SLIDER_IDLE_SECONDS, idle_seconds = np.inf, addon.editing.actions.SLIDER_IDLE_SECONDS
        durations: list[float] = []
        for value in values:
            field.length = value
            durations.append(sum(run_frame()))
        addon.editing.actions.SLIDER_IDLE_SECONDS = idle_seconds
        longest_block = format_percentiles([max(run_event_loop())])[0]
        frame_rate = len(durations[1:]) / sum(durations[1:])  # The first frame prepares the preview.
        outcomes.append(frame_rate >= min_rate)
        label = "{:,} vertices, {} objects".format(*scene_size)
        print_row(label, *format_percentiles(durations[1:]), f"{frame_rate:.0f}", longest_block)
    return all(outcomes)


def run_frame() -> list[float]:
    """Advance a drag until a frame has moved the mesh and is evaluated. Return the CPU seconds of each tick."""
    addon = sys.modules[PACKAGE]
    durations: list[float] = []
    task = addon.task_state.status.running_task
    previous_progress = task.progress
    while task.progress is previous_progress or task.progress.text:  # Only a frame's update has no text.
        assert addon.task_state.status.running_task, addon.task_state.status.message
        with record_duration(durations, time.thread_time):
            delay = advance_task()
            bpy.context.view_layer.update()
        time.sleep(delay)
    return durations


def measure_operator() -> bool:
    """Print the table of the edit operator's time and peak memory. It has no limits, so return True."""
    print_header(
        "Edit, s", "Warm, median", "95th percentile", "Whole process", "95th percentile", "Blender, MB", "Engine"
    )
    blend_path = f"{os.environ['BLENDER_USER_RESOURCES']}/chair.blend"
    for scene_name, scene_size in SCENE_SIZES.items():
        create_chair(*scene_size)
        bpy.ops.wm.save_as_mainfile(filepath=blend_path)
        edit_durations: list[float] = []
        for prompt in ("thicker seat", "thinner legs", "taller back", "wider seat", "longer legs", "deeper seat"):
            with record_duration(edit_durations):
                bpy.ops.ladis.edit(prompt=prompt)
            bpy.ops.ladis.revert()
        process_durations: list[float] = []
        peak_megabytes = []
        for _ in range(RUN_COUNT):
            with record_duration(process_durations):
                output = subprocess.check_output([sys.executable, __file__, "--edit", blend_path], text=True)
            peak_megabytes.append([int(token) for token in output.split()[-2:]])
        print_row(
            f"{scene_name.capitalize()}: {sum(len(mesh.vertices) for mesh in bpy.data.meshes):,} vertices",
            *format_percentiles(edit_durations[1:], in_milliseconds=False),
            *format_percentiles(process_durations, in_milliseconds=False),
            *np.max(peak_megabytes, axis=0),
        )
    return True


def measure_object_counts() -> bool:
    """Print the table of CPU times by object count. Return whether they grow no faster than `MAX_GROWTH_FACTOR`."""
    print_header("Objects; CPU seconds in Blender", "Edit, 20 undo steps", "5 undo steps", "1 undo step", "Revert")
    rows = []
    for object_count in OBJECT_COUNTS:
        create_chair(20_000, object_count)
        edit_durations: list[float] = []
        revert_durations: list[float] = []
        for step_count in (20, 5, 1):
            with record_duration(edit_durations, time.thread_time):
                bpy.ops.ladis.edit(prompt="thinner legs", steps=step_count)
            with record_duration(revert_durations, time.thread_time):
                bpy.ops.ladis.revert()
        rows.append([*edit_durations, float(np.median(revert_durations))])
        print_row(f"{object_count:,}", *(f"{seconds:.2f}" for seconds in rows[-1]))
    return bool((np.divide(rows[1], rows[0]) <= MAX_GROWTH_FACTOR).all())


def edit_file(blend_path: str) -> None:
    """Open `blend_path`, edit it and save a copy. Print the peak megabytes of this process and of the engine."""
    bpy.ops.preferences.addon_enable(module=PACKAGE)
    bpy.ops.wm.open_mainfile(filepath=blend_path)
    bpy.ops.ladis.edit(prompt="thinner legs")
    bpy.ops.wm.save_as_mainfile(filepath=blend_path + "2")
    engine_pid = sys.modules[PACKAGE].lazy_imports.process.start_engine().process.pid
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in ("self", engine_pid)]
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    print(*(int(status.split("VmHWM:")[1].split()[0]) // 1024 for status in statuses))


TABLES = {
    "blocks": measure_blocks,
    "sliders": measure_sliders,
    "dimensions": measure_dimensions,
    "objects": measure_object_counts,
    "operator": measure_operator,
}


def main() -> None:
    """Build and install the add-on, and print the selected tables. Exit with status 1 if a limit is exceeded."""
    global bpy
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(TABLES), metavar="TABLE")
    parser.add_argument("--edit", help=argparse.SUPPRESS)  # The child process of `measure_operator`.
    arguments = parser.parse_args()
    if arguments.edit:
        bpy = importlib.import_module("bpy")
        edit_file(arguments.edit)
        return
    with tempfile.TemporaryDirectory() as user_directory:
        python = os.environ.setdefault("LADIS_PYTHON", sys.executable)
        os.environ["BLENDER_USER_RESOURCES"] = user_directory
        sys.dont_write_bytecode = False  # An installed add-on is imported from cached bytecode.
        zip_path = subprocess.check_output([python, ROOT / "build_addon.py", "-o", user_directory], text=True).strip()
        bpy = importlib.import_module("bpy")
        bpy.context.preferences.filepaths.save_version = 0
        bpy.ops.extensions.package_install_files(filepath=zip_path, repo="user_default", enable_on_install=True)
        print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
        try:
            outcomes = [TABLES[name]() for name in arguments.tables]
        finally:
            bpy.ops.preferences.addon_disable(module=PACKAGE)
    if not all(outcomes):
        sys.exit(
            f"A UI block exceeds {1000 * MAX_BLOCK_SECONDS:.0f} ms, "
            "a drag is below its frame rate, or time grows faster than the object count."
        )


if __name__ == "__main__":
    main()
