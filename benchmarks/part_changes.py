"""Render contact sheets of part changes on real models, for judging them by eye, or time the changes.

    python -m benchmarks.part_changes sheets ../shared sheets --count 60 --seed 1
    python -m benchmarks.part_changes time ../shared/chairs/clvrai_chair-bertil-0148/canonical.npz --vertices 190000

A case shows the source, the result, and a close-up of the changed faces. The requests are drawn at random
from those that the manifests make applicable. A refused request is printed, and replaced by the next.
"""

import argparse
import csv
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from trimesh import Trimesh

from ladis_core import Editor, LadisError
from ladis_core.files import Document, open_mesh
from ladis_core.preview import compute_bounds, render

VIEW_SIZE = 230
COLUMN_COUNT, ROW_COUNT = 2, 5
MAX_FACE_COUNT = 60_000
CANONICAL_POSE = {"up": "+Z", "front": "-Y"}
FURNITURE_PROMPTS = {
    "table": ("add stretchers", "add a shelf", "pedestal base", "sled base", "add wheels", "six legs"),
    "bed": ("remove the headboard", "add a footboard", "remove the footboard", "six legs"),
    "storage": ("add a shelf", "remove a shelf", "add legs", "remove the legs", "add wheels"),
}
TIMED_PROMPTS = ("add arms", "add stretchers", "add a seat cushion", "remove the back", "pedestal base", "ladder back")


class Case(NamedTuple):
    """One request on one model."""

    name: str
    path: Path
    category: str
    prompt: str


def list_chair_prompts(row: dict[str, str]) -> list[str]:
    """Return the requests that suit the chair of a manifest `row`. Some are repeated, to be drawn more often."""
    has_back, has_legs = row["has_back"] == "1", row["base"] == "four-legs"
    prompts = ["no arms"] * 6 if row["has_arms"] == "1" else ["add arms"] * 3 * has_back
    prompts += ["remove the back"] * 2 if has_back else ["add a back"] * 2
    prompts += ["add a seat cushion"] + ["add stretchers", "no stretchers", "add wheels"] * has_legs
    if row["kind"] not in ("sofa", "bench"):
        prompts += ["pedestal base", "sled base"] if has_legs else ["four legs"]
    if row["kind"] == "dining":
        prompts += ["ladder back", "solid back", "more slats"]
    return prompts + ["add a headrest", "no wheels"] * (row["kind"] == "office")


def draw_cases(corpus: Path, seed: int) -> Iterator[Case]:
    """Yield a random request for each model under `corpus`, in random order."""
    rng, cases = random.Random(seed), []
    for directory in (corpus / "chairs", corpus / "furniture"):
        with (directory / "manifest.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                category = row.get("category", "chair")
                prompts = list_chair_prompts(row) if row.get("scored") == "1" else FURNITURE_PROMPTS.get(category)
                is_textured = row.get("file", "").endswith((".glb", ".gltf", ".obj"))
                path = directory / row["file"] if is_textured else directory / row["id"] / "canonical.npz"
                if prompts and int(row["faces"]) < MAX_FACE_COUNT:
                    cases.append(Case(row["id"], path, category, rng.choice(prompts)))
    rng.shuffle(cases)
    return iter(cases)


def load_model(path: Path) -> Document:
    """Open a mesh file, or the arrays of a corpus model in its canonical pose."""
    return open_mesh(Trimesh(**np.load(path), process=False) if path.suffix == ".npz" else path)


def render_cases(editor: Editor, cases: Iterator[Case]) -> Iterator[Image.Image]:
    """Yield a numbered row of views for each of `cases` that is not refused."""
    number = 0
    for name, path, category, prompt in cases:
        source = load_model(path)
        pose = CANONICAL_POSE if path.suffix == ".npz" else {}
        try:
            edit = editor.edit(source, prompt, steps=1, category=category, **pose)  # type: ignore[arg-type]
        except LadisError as error:
            print(f"refused  {name}: {error}", flush=True)
            continue
        graft, axes, number = edit.steps[-1].graft, edit.scene.objects[0].pose.axes, number + 1
        assert graft, f"{prompt!r} changed no faces of {name}"
        result = source.grafted(graft).surface
        bounds = np.concatenate([compute_bounds(surface, axes) for surface in (source.surface, result)])
        bounds = np.array([bounds.min(axis=0), bounds.max(axis=0)])
        changed_indices = np.append(graft.faces, source.surface.faces[~graft.kept])
        points = (graft.vertices[changed_indices] @ axes.T).clip(*compute_bounds(result, axes))
        margin = 0.03 * np.ptp(bounds, axis=0).max()
        detail_bounds = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
        views = [
            render(source, axes, bounds, VIEW_SIZE),
            render(result, axes, bounds, VIEW_SIZE),
            render(result, axes, detail_bounds, VIEW_SIZE, azimuth=25 if category == "storage" else 115, elevation=12),
        ]
        row = Image.fromarray(np.hstack([np.asarray(view) for view in views]))
        ImageDraw.Draw(row).text((2, 0), f"{number}. {name}: {prompt}", "black")
        print(f"{number:7}  {name}: {prompt}", flush=True)
        yield row


def write_sheets(arguments: argparse.Namespace) -> None:
    """Write the sheets of `arguments.count` cases to `arguments.output_directory`."""
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    rows = islice(render_cases(Editor("cpu"), draw_cases(arguments.corpus, arguments.seed)), arguments.count)
    for index, row in enumerate(rows):
        sheet_index, cell_index = divmod(index, COLUMN_COUNT * ROW_COUNT)
        if not cell_index:
            sheet = Image.new("RGB", (COLUMN_COUNT * row.width, ROW_COUNT * row.height), "white")
        sheet.paste(row, (cell_index % COLUMN_COUNT * row.width, cell_index // COLUMN_COUNT * row.height))
        sheet.save(arguments.output_directory / f"sheet-{sheet_index + 1}.png", compress_level=1)


def print_times(arguments: argparse.Namespace) -> None:
    """Print the CPU seconds of each request on a chair with `arguments.vertices` or more, detection included."""
    mesh = load_model(arguments.model).mesh
    mesh.merge_vertices()
    while len(mesh.vertices) < arguments.vertices:
        mesh = mesh.subdivide()
    editor = Editor("cpu")
    editor.edit(mesh, "add wheels", **CANONICAL_POSE)  # type: ignore[arg-type]
    for index, prompt in enumerate(TIMED_PROMPTS, 1):
        source, start = mesh.copy().apply_scale(1 + 0.01 * index), time.process_time()  # defeats the scene cache
        with suppress(LadisError):
            _ = editor.edit(source, prompt, **CANONICAL_POSE).mesh  # type: ignore[arg-type]
            print(f"{prompt:20}{len(mesh.vertices):8} vertices{time.process_time() - start:6.2f} s", flush=True)


def main() -> None:
    """Run a subcommand."""
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    sheets = subparsers.add_parser("sheets")
    sheets.add_argument("corpus", type=Path, help="the directory that contains chairs/ and furniture/")
    sheets.add_argument("output_directory", type=Path)
    sheets.add_argument("--count", type=int, default=60)
    sheets.add_argument("--seed", type=int, default=1)
    sheets.set_defaults(run=write_sheets)
    times = subparsers.add_parser("time")
    times.add_argument("model", type=Path, help="a chair without arms, in the canonical pose")
    times.add_argument("--vertices", type=int, default=20_000)
    times.set_defaults(run=print_times)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
