"""The result of `Editor.complete`."""

import os
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from trimesh import PointCloud, Trimesh
from trimesh.exchange.ply import export_ply

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.mesh_operations.result_saving import apply_graft_with_followers, save_result
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.files import Document, OutputFile
from ladis_core.files.colors import convert_color_space
from ladis_core.files.document import describe_lost_features
from ladis_core.geometry.graft import Graft


@dataclass(frozen=True, eq=False)
class Completion:
    """A completed mesh or point cloud, in the caller's frame and units."""

    _loader: SceneLoader = field(repr=False)
    source: Document = field(repr=False)
    graft: Graft = field(repr=False)  # It removes nothing, and for a point cloud it adds only vertices.
    report: list[str]
    _objects: list[tuple[IntArray, FloatArray]] = field(repr=False)  # the face indices and the axes of each chair
    # For a point cloud, the input point that gives each point its color. None for a mesh.
    _source_point_indices: IntArray | None = field(default=None, repr=False)

    @property
    def axes(self) -> FloatArray:
        """(3, 3) the first chair's x, y and z axes as rows: +Z up and -Y forward."""
        return self._objects[0][1]

    @property
    def changed(self) -> bool:
        """Whether any face or point was added."""
        return len(self.graft.faces) > 0 or len(self.graft.vertices) > len(self.source.surface.vertices)

    @cached_property
    def mesh(self) -> Trimesh | PointCloud:
        """The result, which is a `PointCloud` if the input was one. The input's faces or points come first."""
        if self._source_point_indices is None:
            return self._document.moved(self._document.surface.vertices)
        surface = self.source.surface
        colors = None
        if surface.colors is not None:
            srgb_colors = convert_color_space(surface.colors, surface.has_linear_colors, False)
            colors = (255 * srgb_colors[self._source_point_indices]).round().astype(np.uint8)
        return PointCloud(self.graft.vertices.copy(), colors)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
        """Write the result to `path`, as PLY for a point cloud. Return a message for each feature that is lost."""
        if self._source_point_indices is None:
            return save_result(self._loader, self._document, self.axes, path, overwrite)
        OutputFile.from_path(path, overwrite, ".ply").write(lambda: export_ply(self.mesh))
        return describe_lost_features("The completed point cloud", self.source.surface.get_features() - {"colours"})

    @cached_property
    def _document(self) -> Document:
        if not self.changed:
            return self.source
        return apply_graft_with_followers(self._loader, self.source, self.graft, self._objects)
