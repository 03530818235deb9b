"""Runs the workloads on held-out generated chairs, and compares them with the paper's configuration."""

import multiprocessing
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm
from trimesh import Trimesh

from ladis_core.autoencoder.occupancy import compute_occupancy
from ladis_core.categories.chair import CHAIR
from ladis_core.editor import Editor
from ladis_core.evaluation.paper.imnet import ImNetDecoder
from ladis_core.evaluation.speed.baseline import TIMED_POINT_COUNT, estimate_paper_seconds
from ladis_core.evaluation.speed.meshes import (
    connect_components,
    generate_armchairs,
    split_into_patches,
    subdivide_to_vertex_count,
)
from ladis_core.evaluation.speed.profiler import Profiler
from ladis_core.evaluation.speed.workloads import STEP_COUNT, time_batched_search, time_files
from ladis_core.files import open_mesh

DEFAULT_VERTEX_COUNT = 20_000
SHAPE_COUNTS = {2_000: 3, DEFAULT_VERTEX_COUNT: 5, 200_000: 1, 2_000_000: 1}  # by vertex count
MAX_FEATURE_VERTEX_COUNT = 200_000  # Above it, the features other than reshaping would dominate the run time.
TOPOLOGY_NAMES = ("one piece", "hundreds")  # Each shape is timed once with each topology, in this order.
_BATCHED_SHAPE_COUNT = 32
_BATCHED_PROMPT_COUNT = 32


def run_benchmark(device: str, shape_counts: Mapping[int, int] = SHAPE_COUNTS) -> str:
    """Run the benchmark, and return its report in Markdown.

    Args:
        device: Name of the torch device, or "auto".
        shape_counts: The number of shapes for each vertex count. It must include DEFAULT_VERTEX_COUNT.
    """
    editor = Editor(device)
    profilers = {
        vertex_count: _time_vertex_count(device, vertex_count, shape_count)
        for vertex_count, shape_count in tqdm(shape_counts.items(), "sizes", disable=None)
    }
    thread_count = torch.get_num_threads()
    lines = [f"{STEP_COUNT} iterations on {editor.device}, with {thread_count} threads. Wall seconds and peak MB."]
    for vertex_count, profiler in profilers.items():
        lines += ["", *_format_table(vertex_count, profiler)]
    lines += ["", *_report_speedup(editor, profilers[DEFAULT_VERTEX_COUNT]), _report_batched_search(editor)]
    return "\n".join(lines)


def save_mesh(mesh: Trimesh, path: Path) -> Path:
    """Write `mesh` with the engine's own writer, and return `path`."""
    document = open_mesh(mesh)
    document.save(document.surface.vertices, path)
    return path


def _time_vertex_count(device: str, vertex_count: int, shape_count: int) -> Profiler:
    warmup_chair, *chairs = islice(generate_armchairs(), shape_count + 1)
    # The topology is changed before most of the subdivision, while that is cheap.
    coarse_meshes = (
        mesh
        for chair in chairs
        for mesh in (
            connect_components(chair),
            split_into_patches(subdivide_to_vertex_count(chair, vertex_count // 100)),
        )
    )
    with tempfile.TemporaryDirectory() as directory:
        paths = [
            save_mesh(subdivide_to_vertex_count(mesh, vertex_count), Path(directory, f"{index}.glb"))
            for index, mesh in enumerate(coarse_meshes)
        ]
        warmup_path = save_mesh(warmup_chair, Path(directory, "warmup.glb"))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(
                time_files, device, warmup_path, paths, vertex_count <= MAX_FEATURE_VERTEX_COUNT
            ).result()


def _format_table(vertex_count: int, profiler: Profiler) -> list[str]:
    median_headers = " | ".join(f"Median: {name}" for name in TOPOLOGY_NAMES)
    lines = [
        f"| {vertex_count:,} vertices | {median_headers} | 95th percentile | Peak MB | Runs |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, runs in profiler.runs.items():
        seconds, peak_megabytes = np.array(runs).T
        is_completed = ~np.isnan(seconds)
        topology_indices = np.arange(len(runs)) % len(TOPOLOGY_NAMES)
        groups = (seconds[is_completed & (topology_indices == index)] for index in range(len(TOPOLOGY_NAMES)))
        cells = [f"{np.median(group):.3f}" if len(group) else "refused" for group in groups]
        if is_completed.any():
            cells += [f"{np.percentile(seconds[is_completed], 95):.3f}", f"{peak_megabytes[is_completed].max():.0f}"]
        else:
            cells += ["", ""]
        lines.append(f"| {name} | {' | '.join(cells)} | {is_completed.sum()} of {len(runs)} |")
    return lines


def _report_speedup(editor: Editor, profiler: Profiler) -> list[str]:
    edit_seconds = np.nanmedian(np.array(profiler.runs["reshape"])[:, 0])
    latent = editor.models.reference_latents[0]
    imnet_seconds = estimate_paper_seconds(ImNetDecoder().requires_grad_(False).to(editor.device), latent)
    primitive_seconds = estimate_paper_seconds(partial(compute_occupancy, CHAIR), latent)
    return [
        f"The paper's configuration, scaled up from {TIMED_POINT_COUNT:,} points: {imnet_seconds:.1f} s; "
        f"with our decoder {primitive_seconds:.1f} s",
        f"A new chair of {DEFAULT_VERTEX_COUNT:,} vertices: {edit_seconds:.3f} s, "
        f"which is {imnet_seconds / edit_seconds:.0f} times faster",
        f"Of that, the decoder gives {imnet_seconds / primitive_seconds:.1f} times, "
        f"and needing no grid {primitive_seconds / edit_seconds:.0f} times",
    ]


def _report_batched_search(editor: Editor) -> str:
    profiler = Profiler()
    for _ in range(1 if editor.device.type == "cpu" else 3):  # The first run on a GPU loads the kernels.
        time_batched_search(editor, _BATCHED_SHAPE_COUNT, _BATCHED_PROMPT_COUNT, profiler)
    seconds, _peak_megabytes = profiler.runs["searches"][-1]
    return f"{_BATCHED_SHAPE_COUNT * _BATCHED_PROMPT_COUNT:,} searches together: {seconds:.2f} s"
