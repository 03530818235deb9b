"""Render contact sheets of the suggestions for real chairs, to be judged as ship, fix or delete.

Each sheet has one chair as modeled and its suggestions. A column has a whole view and two close-ups of the part.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ladis_core import Editor, LadisError
from ladis_core.assembly.suggestions.suggestion import Suggestions
from ladis_core.files import Document, open_mesh
from ladis_core.preview import render

READABLE_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")  # The others need Blender.
CAPTION_HEIGHT = 20
# The azimuth and the elevation of the two close-ups, in degrees.
CLOSE_UP_ANGLES = {"base": ((55, -8), (150, 8)), "": ((40, 20), (140, 15))}


def render_sheet(document: Document, suggestions: Suggestions, tile_size: int) -> Image.Image:
    """Render the input `document` in the first column, and each of `suggestions` in another."""
    axes = suggestions.axes
    columns = [("as modeled", [render(document, axes, size=tile_size, azimuth=azimuth) for azimuth in (35, 140)])]
    for number, suggestion in enumerate(suggestions, 1):
        graft = suggestion.graft
        points = graft.vertices[graft.faces.ravel()] @ axes.T
        bounds = np.array([points.min(axis=0), points.max(axis=0)])
        angles = CLOSE_UP_ANGLES.get(suggestion.parts[0], CLOSE_UP_ANGLES[""])
        close_ups = [render(suggestion.document, axes, bounds, tile_size, *angle) for angle in angles]
        columns.append((f"{number}. {suggestion.title}", [suggestion.thumbnail(tile_size), *close_ups]))
    sheet = Image.new("RGB", (len(columns) * tile_size, 3 * tile_size + CAPTION_HEIGHT), "white")
    for column_index, (caption, tiles) in enumerate(columns):
        ImageDraw.Draw(sheet).text((column_index * tile_size + 4, 3), caption, "black", ImageFont.load_default(13))
        for row_index, tile in enumerate(tiles):
            sheet.paste(tile, (column_index * tile_size, CAPTION_HEIGHT + row_index * tile_size))
    return sheet


def main() -> None:
    """Write a PNG sheet for each selected chair."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--shared", type=Path, default="../shared", help="directory with chairs/")
    parser.add_argument("--chairs", type=int, default=10, help="number of chairs, which are drawn at random")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--part", help="by default the engine chooses")
    parser.add_argument("--size", type=int, default=240, help="side of each render, in pixels")
    arguments = parser.parse_args()
    chairs_directory = arguments.shared / "chairs"
    with (chairs_directory / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["scored"] == "1"]
    rows = [row for row in rows if row["file"].lower().endswith(READABLE_SUFFIXES)]
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    editor = Editor("cpu")
    for index in np.random.default_rng(arguments.seed).choice(len(rows), arguments.chairs, replace=False):
        row = rows[index]
        path = chairs_directory / row["file"]
        try:
            suggestions = editor.suggest(path, arguments.part, count=6)
        except LadisError as error:
            print(f"{row['id']}: refused: {error}")
            continue
        render_sheet(open_mesh(path), suggestions, arguments.size).save(arguments.output_directory / f"{row['id']}.png")


if __name__ == "__main__":
    main()
