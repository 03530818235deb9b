"""The result of an edit, and the steps of a reshaping."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from torch import Tensor
from trimesh import Trimesh

from ladis_core.array_types import FloatArray
from ladis_core.categories.schema import Category
from ladis_core.editing.options import EditOptions
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.results.edit_call import EditCall
from ladis_core.editing.results.step import Step
from ladis_core.editing.scene import Scene
from ladis_core.files import MeshSource, open_mesh
from ladis_core.language.parts.interpretation import format_interpretation


class Edit:
    """The result of `Editor.edit`.

    Attributes:
        steps: One for each iteration of the search. The last is the result.
        source: The input document, with any edge loops that were added.
        scene: The edited objects of `source`, as they were before the edit.
        category: The name of the first object's category.
        axes: (3, 3) the canonical x, y and z axes of the first object, as rows. Z is up and the front faces -Y.
        interpretation: One canonical sentence for each clause of the prompt.
        options: The options of the edit, with its resolved scale.
        call: The arguments to which a follow-up refers. After an undo, they are those of the edit before.
    """

    call: EditCall

    def __init__(
        self,
        scene: Scene,
        options: EditOptions,
        steps: Sequence[Step],
        build_report: Callable[[], list[str]],
        interpretation: list[str],
    ) -> None:
        self.steps = list(steps)
        self.source = scene.document
        self.scene = scene
        self.category = scene.category.name
        self.axes = scene.objects[0].pose.axes
        self.interpretation = interpretation
        self.options = options
        self._build_report = build_report

    @cached_property
    def changes(self) -> list[str]:
        """One line for each dimension that changed, in real units."""
        return self._build_report()

    @cached_property
    def report(self) -> list[str]:
        """The interpretation, the lines of `changes`, and one line with the category and the pose of each object."""
        return [f"understood as: {'; '.join(self.interpretation)}", *self.changes, *self.scene.format_poses()]

    @property
    def mesh(self) -> Trimesh:
        """The mesh of the last step."""
        return self.steps[-1].mesh

    def apply_to(self, mesh: MeshSource) -> Trimesh:
        """Return a deformed copy of `mesh`, a level of detail or a collision hull in the frame of the source."""
        document = open_mesh(mesh)
        return document.moved(self.steps[-1].move(document.surface.vertices))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
        """Write the last step to `path`, and return a list of notices. See `Step.save`."""
        return self.steps[-1].save(path, overwrite)


def create_reshape_edit(scene: Scene, solvers: Sequence[ReshapeSolver]) -> Edit:
    """Create the edit of `scene` from `solvers`, which has one solver for each of its objects."""
    options = solvers[0].options
    models = solvers[0].models
    steps = [ReshapeStep(index, scene, solvers) for index in range(options.steps)]
    for joint in scene.floor_joints:
        joint.validate_feet(scene.document.surface.vertices, steps[-1].vertices)

    def build_report() -> list[str]:
        return merge_object_reports(scene.category, [solver.build_report() for solver in solvers])

    interpretation = format_interpretation(models.category, solvers[0].clauses, models.prompt_parser)
    return Edit(scene, options, steps, build_report, interpretation)


def merge_object_reports(category: Category, reports: Sequence[list[str]]) -> list[str]:
    """Concatenate the `reports` of a scene's objects. If there are several, each line gets its object's number."""
    if len(reports) == 1:
        return reports[0]
    return [f"{category.noun} {number}: {line}" for number, report in enumerate(reports, 1) for line in report]


class ReshapeStep(Step):
    """A step that moves vertices and keeps the topology. `solvers` has one solver for each object of `scene`."""

    def __init__(self, index: int, scene: Scene, solvers: Sequence[ReshapeSolver]) -> None:
        super().__init__(index, scene, solvers[0].options)
        self._solvers = solvers

    @property
    def score(self) -> float:
        """The mean score of the objects."""
        return float(np.mean([float(solver.trajectory.scores[self.index]) for solver in self._solvers]))

    @property
    def latent(self) -> Tensor:
        """The latent of the first object."""
        return self._solvers[0].trajectory.latents[self.index]

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the deformed vertices of the source, including those of followers and of a fused floor."""
        vertices = np.array(self._source.surface.vertices, float)
        for scene_object, solver in zip(self._scene.objects, self._solvers, strict=True):
            displacements = solver.compute_displacements(self.index)
            vertices[scene_object.vertex_indices] += scene_object.pose.to_world_vectors(displacements)
        return self._move_floor_and_followers(vertices)

    def move(self, points: FloatArray) -> FloatArray:
        """Return a copy of (k, 3) `points`, each displaced by the deformation of the object that it follows."""
        points = np.array(points, float)
        object_indices = self._scene.find_object_indices(points)
        for index, (scene_object, solver) in enumerate(zip(self._scene.objects, self._solvers, strict=True)):
            point_mask = object_indices == index
            canonical_points = scene_object.pose.to_canonical_points(points[point_mask])
            latent = solver.trajectory.latents[self.index]
            displacements = solver.deformer.compute_point_displacements(canonical_points, latent)
            points[point_mask] += scene_object.pose.to_world_vectors(displacements)
        return points
