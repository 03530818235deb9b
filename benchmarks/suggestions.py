"""Measure how often suggestions restore a removed part, and how long they take. See docs/suggestions.md."""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import KDTree
from torch import Tensor
from trimesh import Trimesh
from trimesh.sample import sample_surface

from ladis_core import Editor, LadisError
from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.part_library import PartLibrary, RetrievalMatch
from ladis_core.assembly.suggestions.assembly_state import compute_part_removal
from ladis_core.assembly.suggestions.designs.ranking import DesignRanking
from ladis_core.assembly.suggestions.designs.site import Site
from ladis_core.assembly.suggestions.suggestion import PartSuggestion
from ladis_core.autoencoder.encoder import Encoding, encode_mesh
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.chair.generator import generate_mesh
from ladis_core.files import open_mesh
from ladis_core.preview import render
from ladis_core.training.design_ranking import (
    evaluate_design_ranking,
    generate_ranking_examples,
    measure_design_distances,
)

FIRST_HELD_OUT_SEED = 1_000_000
# Distances are fractions of the chair's longest side.
ERROR_THRESHOLDS = (0.025, 0.05, 0.075, 0.1)
CONTACT_TOLERANCE = 0.01
SUGGESTION_COUNT = 5
FIGURE_PATH = Path("docs/images/suggestions.jpg")
FIGURE_ROWS = (
    ("basemesh_dining-chair-02", "back"),
    ("polyhaven_dining-chair-02", "arms"),
    ("polyhaven_painted-wooden-stool", "base"),
)
TILE_SIZE = 200
CAPTION_HEIGHT = 20

# Captured before `report_accuracy` patches them.
_rank_matches = PartLibrary._rank_matches
_predict_logits = DesignRanking.predict_logits


@dataclass(frozen=True)
class SuggestionCase:
    """A chair, split into the part `part_name` (`removed_mesh`) and the remainder (`partial_mesh`)."""

    complete_mesh: Trimesh
    part_name: str
    partial_mesh: Trimesh
    removed_mesh: Trimesh


def generate_synthetic_cases() -> Iterator[SuggestionCase]:
    """Yield held-out generated chairs without end, cycling through the part that is removed."""
    chairs = map(generate_mesh, count(FIRST_HELD_OUT_SEED))
    for part_name in cycle(CHAIR.parts):
        selector = f"all {part_name}"
        chair = next(chair for chair in chairs if 0 < CHAIR.compute_slot_mask(chair.slots, selector).mean() < 1)
        removed_mask = CHAIR.compute_slot_mask(chair.slots, selector)
        partial_mesh = _create_compact_mesh(chair.vertices, chair.faces[~removed_mask])
        removed_mesh = _create_compact_mesh(chair.vertices, chair.faces[removed_mask])
        yield SuggestionCase(chair.to_trimesh(), part_name, partial_mesh, removed_mesh)


def generate_real_cases(editor: Editor, chairs_directory: Path) -> Iterator[SuggestionCase]:
    """Yield the scored real chairs. The engine removes from each the part that has been removed least often."""
    removal_counts = dict.fromkeys(reversed(CHAIR.parts), 0)
    rows = [row for row in _read_manifest(chairs_directory) if row["scored"] == "1"]
    for row_index in np.random.default_rng(0).permutation(len(rows)):
        row = rows[row_index]
        encoding = _encode_chair(editor, chairs_directory / row["id"])
        vertices, faces = encoding.pose.to_world_points(encoding.vertices), encoding.faces
        present_parts = [name for name in removal_counts if name in encoding.parts and row.get(f"has_{name}") != "0"]
        part_name = min(present_parts, key=removal_counts.__getitem__)
        removal = compute_part_removal(encoding, part_name)
        if 0.02 < removal.removed_mask.mean() < 0.98:
            removal_counts[part_name] += 1
            to_world = encoding.pose.to_world_points
            partial_mesh = _create_compact_mesh(to_world(removal.graft.vertices), removal.graft.get_result_faces(faces))
            submesh = removal.removed_submesh
            removed_mesh = _create_compact_mesh(to_world(submesh.vertices), submesh.faces)
            yield SuggestionCase(_create_compact_mesh(vertices, faces), part_name, partial_mesh, removed_mesh)


def compute_error(case: SuggestionCase, suggestion: PartSuggestion) -> float:
    """Compute the larger of the two mean distances between the part of `suggestion` and the one removed in `case`.

    The error is infinite if the suggestion is another type of part, removes faces, or does not touch the chair.
    """
    graft = suggestion.graft
    if suggestion.parts != (case.part_name,) or not graft.kept.all():
        return np.inf
    added_mesh = _create_compact_mesh(graft.vertices, graft.faces)
    retained_mesh = _create_compact_mesh(graft.vertices, np.asarray(case.partial_mesh.faces))
    added_points, removed_points, retained_points = (
        sample_surface(mesh, 6000, seed=0)[0] / case.complete_mesh.extents.max()
        for mesh in (added_mesh, case.removed_mesh, retained_mesh)
    )
    gaps, _ = KDTree(retained_points).query(added_points, distance_upper_bound=CONTACT_TOLERANCE)
    if gaps.min() > CONTACT_TOLERANCE:
        return np.inf
    return _compute_surface_error(added_points, removed_points, query_count=600)


def compute_errors(editor: Editor, case: SuggestionCase) -> list[float]:
    """Compute the error of each suggestion for `case`, best score first. A refusal has one infinite error."""
    try:
        suggestions = editor.suggest(case.partial_mesh, up="+Z", front="-Y")
        return [compute_error(case, suggestion) for suggestion in suggestions] or [np.inf]
    except LadisError:
        return [np.inf]


def compute_random_baseline_error(editor: Editor, case: SuggestionCase, rng: np.random.Generator) -> float:
    """Compute the smallest error among random library parts, each at its position in its own chair, only scaled."""
    index = editor.assembly_models.library.generated_index
    removed_points = sample_surface(case.removed_mesh, 800, seed=0)[0] / case.complete_mesh.extents.max()
    single_part_rows = np.flatnonzero(index.part_mask.sum(dim=1).cpu() == 1)
    errors = []
    for row_index in rng.choice(single_part_rows, SUGGESTION_COUNT):
        if index.part_mask[row_index, CHAIR.parts.index(case.part_name)]:
            parts = index.load_parts(int(index.shape_indices[row_index]))
            chair_size = np.ptp(np.vstack([part.bounds for part in parts.values()]), axis=0).max()
            errors.append(_compute_surface_error(parts[case.part_name].sample_points / chair_size, removed_points))
    return min(errors, default=np.inf)


def shuffle_matches(
    library: PartLibrary, energies: Sequence[Tensor], part_names: Sequence[str]
) -> list[RetrievalMatch]:
    """Return the matches of `PartLibrary._rank_matches` in a random order, with equal probabilities."""
    matches = _rank_matches(library, energies, part_names)
    order = np.random.default_rng(0).permutation(len(matches))
    return [replace(matches[index], log_probability=0.0) for index in order]


def shuffle_logits(ranking: DesignRanking, site: Site, parts: list[LibraryPart]) -> FloatArray:
    """Return the logits of `DesignRanking.predict_logits` in a random order, which differs between chairs."""
    return np.random.default_rng(len(site.region.state.faces)).permutation(_predict_logits(ranking, site, parts))


def report_accuracy(editor: Editor, title: str, cases: Iterator[SuggestionCase], ablate_ranking: bool) -> None:
    """Print the fraction of `cases` within each of `ERROR_THRESHOLDS`: in total, by part, and for the baselines."""
    errors_by_label = defaultdict(list)
    rng = np.random.default_rng(0)
    for case in cases:
        errors = compute_errors(editor, case)
        errors_by_label["suggest"].append(min(errors))
        errors_by_label["suggest, first"].append(errors[0])
        errors_by_label[f"  {case.part_name}"].append(min(errors))
        errors_by_label["random baseline"].append(compute_random_baseline_error(editor, case, rng))
        if ablate_ranking:
            with (
                patch.object(PartLibrary, _rank_matches.__name__, shuffle_matches),
                patch.object(DesignRanking, _predict_logits.__name__, shuffle_logits),
            ):
                errors = compute_errors(editor, case)
            errors_by_label["shuffled"].append(min(errors))
            errors_by_label["shuffled, first"].append(errors[0])
    print(f"{title:20} cases", *(f"{threshold:6.1%}" for threshold in ERROR_THRESHOLDS))
    for label, errors in sorted(errors_by_label.items()):
        rates = (np.mean(np.less(errors, threshold)) for threshold in ERROR_THRESHOLDS)
        print(f"{label:20} {len(errors):5}", *(f"{rate:6.0%}" for rate in rates))


def report_design_ranking(editor: Editor, title: str, examples: Iterable[FloatArray]) -> None:
    """Print how often the first designs include the nearest one to the removed part, and a shuffle's expected rate."""
    ranks, design_counts = evaluate_design_ranking(editor.assembly_models.design_ranking, examples)
    for top_count in (1, 3):
        learned, shuffled = (ranks < top_count).mean(), (top_count / design_counts).clip(max=1).mean()
        print(f"{title}, {len(ranks)} parts, top {top_count}: learned {learned:.0%}, shuffled {shuffled:.0%}")


def generate_real_examples(editor: Editor, chairs_directory: Path) -> Iterator[FloatArray]:
    """Yield `measure_design_distances` of each scored real chair. A face has the slot of the nearest sample."""
    for row in _read_manifest(chairs_directory):
        if row["scored"] == "1":
            encoding = _encode_chair(editor, chairs_directory / row["id"])
            nearest_indices = KDTree(encoding.samples.points).query(encoding.vertices[encoding.faces].mean(axis=1))[1]
            yield measure_design_distances(encoding, encoding.slot_indices[nearest_indices])


def report_timings(editor: Editor, cases: Sequence[SuggestionCase]) -> None:
    """Print the wall-clock and CPU seconds of each operation on `cases`, with the models already loaded."""
    operations: dict[str, Callable[[SuggestionCase], object]] = {
        "complete chair": lambda case: editor.suggest(case.complete_mesh),
        "replacing a part": lambda case: editor.suggest(case.complete_mesh, case.part_name),
        "partial chair": lambda case: editor.suggest(case.partial_mesh),
        "rest": lambda case: editor.suggest(case.partial_mesh, "rest"),
        "assemble": lambda case: editor.assemble(case.partial_mesh),
    }
    editor.suggest(generate_mesh(FIRST_HELD_OUT_SEED).to_trimesh())
    print(f"{'seconds':20} {'wall: median':>12} {'max':>6} {'CPU: median':>12} {'max':>6}")
    for name, operation in operations.items():
        durations = []
        for case in cases:
            start = _read_clocks()
            try:
                operation(case)
            except LadisError as error:
                print(f"  refused: {error}")
            durations.append(_read_clocks() - start)
        print(f"{name:20}", *(f"{np.median(times):12.2f} {times.max():6.2f}" for times in np.transpose(durations)))


def render_figure(editor: Editor, chairs_directory: Path) -> Image.Image:
    """Render each chair of `FIGURE_ROWS` beside the suggestions for its part."""
    paths_by_id = {row["id"]: chairs_directory / row["file"] for row in _read_manifest(chairs_directory)}
    row_height = TILE_SIZE + CAPTION_HEIGHT
    image = Image.new("RGB", ((1 + SUGGESTION_COUNT) * TILE_SIZE, len(FIGURE_ROWS) * row_height), (250, 250, 250))
    font = ImageFont.load_default(12)
    for row_index, (chair_id, part_name) in enumerate(FIGURE_ROWS):
        suggestions = editor.suggest(paths_by_id[chair_id], part_name)
        tiles = [(render(open_mesh(paths_by_id[chair_id]), suggestions.axes, size=TILE_SIZE), "as modelled")]
        tiles += [(suggestion.thumbnail(TILE_SIZE), suggestion.title) for suggestion in suggestions]
        for column_index, (tile, caption) in enumerate(tiles):
            left = column_index * TILE_SIZE
            top = row_index * row_height
            image.paste(tile, (left, top))
            ImageDraw.Draw(image).text((left + TILE_SIZE / 2, top + TILE_SIZE + 6), caption, "black", font, anchor="mm")
    return image


def _encode_chair(editor: Editor, chair_directory: Path) -> Encoding:
    with np.load(chair_directory / "canonical.npz") as arrays:
        vertices, faces = arrays["vertices"].astype(float), arrays["faces"]
    return encode_mesh(editor.models.segmenter, vertices, faces, np.eye(3), np.full(len(faces), -1))


def _compute_surface_error(first: FloatArray, second: FloatArray, query_count: int | None = None) -> float:
    """Return the larger directed mean distance between two point sets, querying `query_count` points of each."""
    return max(
        KDTree(reference).query(queries[:query_count])[0].mean()
        for reference, queries in ((first, second), (second, first))
    )


def _read_clocks() -> FloatArray:
    return np.array([time.perf_counter(), time.process_time()])


def _read_manifest(chairs_directory: Path) -> list[dict[str, str]]:
    with (chairs_directory / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _create_compact_mesh(vertices: FloatArray, faces: IntArray) -> Trimesh:
    used_indices, compact_faces = np.unique(faces, return_inverse=True)
    return Trimesh(vertices[used_indices], compact_faces.reshape(-1, 3), process=False)


def main() -> None:
    """Run the task that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("generated", "real", "ranking", "speed", "sheet"))
    parser.add_argument("--chairs", type=int, default=100, help="maximum number of cases")
    parser.add_argument("--ablate", action="store_true", help="also measure the fitting with a shuffled ranking")
    parser.add_argument("--shared", type=Path, default="../shared", help="directory with chairs/")
    arguments = parser.parse_args()
    editor = Editor("cpu")
    chairs_directory = arguments.shared / "chairs"
    if arguments.task == "sheet":
        render_figure(editor, chairs_directory).save(FIGURE_PATH, quality=88)
        return
    if arguments.task == "ranking":
        seeds = range(FIRST_HELD_OUT_SEED, FIRST_HELD_OUT_SEED + arguments.chairs)
        report_design_ranking(editor, "generated", map(generate_ranking_examples, seeds))
        report_design_ranking(editor, "real", generate_real_examples(editor, chairs_directory))
        return
    is_synthetic = arguments.task == "generated"
    cases = generate_synthetic_cases() if is_synthetic else generate_real_cases(editor, chairs_directory)
    if arguments.task == "speed":
        report_timings(editor, list(islice(cases, arguments.chairs)))
    else:
        report_accuracy(editor, arguments.task, islice(cases, arguments.chairs), arguments.ablate)


if __name__ == "__main__":
    main()
