"""The results of `Editor.suggest` and `Editor.assemble`. Meshes are built lazily, in the caller's frame and units."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image
from trimesh import Trimesh

from ladis_core.assembly.mesh_operations.result_saving import apply_graft_with_followers, save_result
from ladis_core.assembly.mesh_operations.texel_density import match_texel_density
from ladis_core.assembly.suggestions.candidate_selection import PartCandidate
from ladis_core.assembly.suggestions.query_shape import QueryShape
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.files import Document
from ladis_core.geometry.graft import Graft
from ladis_core.preview import render


class PartSuggestion:
    """The input mesh with new parts attached.

    Args:
        loader: Measures the result, if saving it needs its unit.
        source: The input.
        query: The chair in it.
        *steps: The candidates that were added, in order.
        weight: Multiplies the score of the last step.

    Attributes:
        parts: The names of the new parts.
        title: Their description for display.
        name: An identifier of the library parts, which is stable across calls.
        score: From 0 to 1. Scores are comparable only within one call.
    """

    def __init__(
        self, loader: SceneLoader, source: Document, query: QueryShape, *steps: PartCandidate, weight: float = 1.0
    ) -> None:
        self._loader = loader
        self._source = source
        self._query = query
        self._steps = steps
        self._last_step = steps[-1]
        self._fitted_parts = [part for step in steps for part in step.parts]
        self.parts = tuple(part.name for part in self._fitted_parts)
        self.title = ", ".join(step.title for step in steps)
        self.name = "+".join(step.name for step in steps)
        self.score = float(weight * np.exp(self._last_step.log_score))

    def __repr__(self) -> str:
        return f"<Suggestion {self.name}: {self.title}, {self.score:.2f}>"

    @cached_property
    def graft(self) -> Graft:
        """The topology change, relative to the whole input mesh."""
        query = self._query
        surface = self._source.surface
        graft = self._last_step.assembly_state.graft
        graft = replace(graft, vertices=graft.vertices + np.array([0, 0, self._vertical_offset]))
        world_vertices = surface.vertices[query.vertex_indices]
        graft = graft.to_world_frame(query.encoding.pose, query.encoding.vertices, world_vertices)
        unchanged = Graft.from_unchanged_mesh(surface.vertices, surface.faces)
        graft = unchanged.merge_graft(graft, query.vertex_indices, query.face_indices)
        return match_texel_density(graft, self._source)

    @cached_property
    def document(self) -> Document:
        """The input document with `graft` applied, also to its levels of detail and its collision hulls."""
        chair = self._query.face_indices, self._query.encoding.pose.axes
        return apply_graft_with_followers(self._loader, self._source, self.graft, [chair])

    @property
    def mesh(self) -> Trimesh:
        """The resulting mesh."""
        return self.document.mesh

    @property
    def report(self) -> list[str]:
        """A line for each new part, and one more if the chair was raised."""
        lines = []
        face_counts = (count for step in self._steps for count in step.face_counts)
        for part, face_count in zip(self._fitted_parts, face_counts, strict=True):
            verb = "replaced" if part.name in self._query.part_names else "added"
            lines.append(f"{part.name} {verb}: {part.title}, {face_count:,} triangles")
        if self._vertical_offset:
            distance = self._vertical_offset * self._query.encoding.pose.size
            lines.append(f"chair raised by {distance:.3g} to stand on its new base")
        return lines

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
        """Write the result to `path`. Return a message for each feature that the format cannot store."""
        return save_result(self._loader, self.document, self._query.encoding.pose.axes, path, overwrite)

    def thumbnail(self, size: int = 256) -> Image.Image:
        """Render an image of `size` by `size` pixels, framed on this chair even if the mesh has other objects."""
        pose = self._query.encoding.pose
        state = self._last_step.assembly_state
        corners = state.graft.vertices[state.faces.ravel()] + (0, 0, self._vertical_offset)
        points = pose.to_world_points(corners) @ pose.axes.T
        return render(self.document, pose.axes, np.array([points.min(axis=0), points.max(axis=0)]), size)

    @property
    def _vertical_offset(self) -> float:
        return self._query.vertical_offset if "base" in self.parts else 0.0


class Suggestions(list[PartSuggestion]):
    """The `suggestions` for one `query`.

    Attributes:
        is_whole: Whether the input was classified as a complete chair.
        axes: (3, 3) the chair's x, y and z axes, as rows.
    """

    def __init__(self, query: QueryShape, suggestions: Iterable[PartSuggestion]) -> None:
        super().__init__(suggestions)
        self.is_whole = query.is_whole
        self.axes = query.encoding.pose.axes
