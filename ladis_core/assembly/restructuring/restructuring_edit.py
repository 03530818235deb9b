"""An edit that changes the topology of each chair in a scene, and optionally reshapes the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.assembly.mesh_operations.attribute_transfer import mirror_donors
from ladis_core.assembly.mesh_operations.texel_density import match_texel_density
from ladis_core.assembly.restructuring.operation_sequence import OperationSequence
from ladis_core.assembly.restructuring.patch_interpolation import PatchInterpolation
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.results.edit_result import Edit, merge_object_reports
from ladis_core.editing.results.step import Step
from ladis_core.editing.scene import Scene, SceneObject
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.language import Clause
from ladis_core.language.parts.interpretation import format_interpretation

MAX_KEPT_PART_LOSS = 0.25  # of a kept part's samples; faces that it shares with a removed part may be removed
_LOCK_THRESHOLD = 0.5


class RestructuringEdit:
    """Applies the restructuring `clauses` to every chair of `scene`.

    Attributes:
        graft: The union of the chairs' grafts, in the caller's frame.
        operation_sequences: The operations for each of `scene.objects`. Instances of one chair share theirs.
            A caller that has already applied the operations passes them to the constructor.
    """

    def __init__(
        self,
        models: ModelBundle,
        scene: Scene,
        clauses: Sequence[Clause],
        options: EditOptions,
        operation_sequences: Sequence[OperationSequence] = (),
    ) -> None:
        self.models = models
        self.scene = scene
        self.clauses = clauses
        self.options = options
        self.surface = scene.document.surface
        restructuring_clauses = [clause for clause in clauses if clause.is_restructuring]
        sequences_by_context = {
            context: OperationSequence(models, context.encoding, restructuring_clauses, options)
            for context in dict.fromkeys(chair.context for chair in scene.objects if not operation_sequences)
        }
        self.operation_sequences = list(operation_sequences) or [
            sequences_by_context[chair.context] for chair in scene.objects
        ]
        self.graft = Graft.from_unchanged_mesh(np.array(self.surface.vertices, float), self.surface.faces)
        for chair, sequence in zip(scene.objects, self.operation_sequences, strict=True):
            world_vertices = self.surface.vertices[chair.vertex_indices]
            graft = sequence.graft
            if self.surface.colors is not None and self.surface.uv is None:
                graft = mirror_donors(graft, chair.context.encoding)
            world_graft = graft.to_world_frame(chair.pose, chair.context.encoding.vertices, world_vertices)
            self.graft = self.graft.merge_graft(world_graft, chair.vertex_indices, chair.face_indices)
        self.graft = match_texel_density(self.graft, scene.document)

    def create_edit(self, lock_weights: FloatArray, reshape_scene: Callable[[Scene, FloatArray], Edit]) -> Edit:
        """Create the steps of the edit.

        Args:
            lock_weights: (n,) weight from 0 to 1 with which each source vertex is locked.
            reshape_scene: Applies the reshaping clauses to a scene, given the lock weights of its vertices.

        Raises:
            LadisError: The graft changes a locked region, a kept part or a joint with the floor.
        """
        self._validate_locks(lock_weights)
        self._validate_kept_parts()
        reshaping = None
        if any(clause.is_reshaping and not clause.is_hold for clause in self.clauses):
            patched_scene = self.encode_patched_scene(self.graft)
            patched_surface = patched_scene.document.surface
            retained_faces = self.surface.faces[self.graft.kept]
            patched_weights = np.zeros(len(patched_surface.vertices))
            patched_weights[patched_surface.faces[: len(retained_faces)]] = lock_weights[retained_faces]
            reshaping = reshape_scene(patched_scene, patched_weights)
        steps = [TopologyStep(index, self, reshaping) for index in range(self.options.steps)]
        report = merge_object_reports(self.scene.category, [sequence.report for sequence in self.operation_sequences])
        interpretation = format_interpretation(self.models.category, self.clauses, self.models.prompt_parser)
        return Edit(
            self.scene, self.options, steps, lambda: report + (reshaping.changes if reshaping else []), interpretation
        )

    def encode_patched_scene(self, graft: Graft) -> Scene:
        """Encode the scene with `graft` applied, keeping each chair's axes and the user's part corrections."""
        detections = [
            (np.flatnonzero(np.isin(graft.source_face_indices, chair.face_indices)), chair.pose.axes)
            for chair in self.scene.objects
        ]
        corrections = np.append(self.scene.corrections[graft.kept], np.full(len(graft.faces), -1))
        return Scene.from_detections(self.models, self.scene.document.grafted(graft), detections, corrections)

    @cached_property
    def interpolation(self) -> PatchInterpolation:
        """The interpolation of `graft` for the intermediate steps."""
        return PatchInterpolation(self.surface.vertices, self.surface.faces, self.graft)

    @cached_property
    def displacements(self) -> FloatArray:
        """(n, 3) the displacements of the source's vertices. Only moved members differ within an object."""
        return self.graft.vertices[: len(self.surface.vertices)] - self.surface.vertices

    def _validate_locks(self, lock_weights: FloatArray) -> None:
        removed_faces = self.surface.faces[~self.graft.kept]
        removes_locked_face = (lock_weights[removed_faces] > _LOCK_THRESHOLD).all(axis=1).any()
        if removes_locked_face or lock_weights[self.displacements.any(axis=1)].any():
            raise LadisError("This edit would remove or move a locked region. Unlock that region.")
        for joint in self.scene.floor_joints:
            if self.displacements[joint.foot_indices].any() or np.isin(removed_faces, joint.foot_indices).any():
                noun = self.scene.category.noun
                raise LadisError(
                    f"This edit would detach the {noun} from the floor that it is fused to. Separate them."
                )

    def _validate_kept_parts(self) -> None:
        for clause in self.clauses:
            if not clause.is_hold or clause.attribute:
                continue
            for chair in self.scene.objects:
                encoding = chair.context.encoding
                part_mask = encoding.compute_slot_mask(f"all {clause.part}")
                is_removed = ~self.graft.kept[chair.face_indices[encoding.samples.face_indices[part_mask]]]
                if is_removed.sum() > MAX_KEPT_PART_LOSS * len(is_removed):
                    raise LadisError(
                        f'This edit would remove {is_removed.mean():.0%} of the part that "{clause.text}" keeps '
                        f"(limit {MAX_KEPT_PART_LOSS:.0%}). Ask for one or the other."
                    )


class TopologyStep(Step):
    """One step of `restructuring`, composed with the same step of `reshaping`.

    Every step but the last contains both the added and the removed faces.
    """

    def __init__(self, index: int, restructuring: RestructuringEdit, reshaping: Edit | None) -> None:
        super().__init__(index, restructuring.scene, restructuring.options)
        self._restructuring = restructuring
        self._reshaping = reshaping

    @property
    def score(self) -> float:
        """The mean score of the operations, averaged with that of the reshaping if there is one."""
        sequences = self._restructuring.operation_sequences
        operations = [operation for sequence in sequences for operation in sequence.ranked_operations]
        score = np.mean([float(operation.scores[self.index]) for operation in operations])
        return float((score + self._reshaping.steps[self.index].score) / 2 if self._reshaping else score)

    @property
    def latent(self) -> Tensor:
        """(latent_size,) the latent that is fitted to this step's mesh."""
        return self._patched_object.context.encoding.latent

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the positions of the source's vertices."""
        return self._graft.vertices[: len(self._source.surface.vertices)]

    @property
    def graft(self) -> Graft | None:
        """The change of topology."""
        return self._graft

    def move(self, points: FloatArray) -> FloatArray:
        """Apply the translation of their chair, and then the reshaping, to (k, 3) `points`."""
        displacements = self._restructuring.displacements
        lowest_indices = [
            item.vertex_indices[item.context.encoding.vertices[:, 2].argmin()] for item in self._scene.objects
        ]
        translations = np.array([*displacements[lowest_indices], np.zeros(3)])  # The last row is for other points.
        points = np.asarray(points, float) + self._progress * translations[self._scene.find_object_indices(points)]
        return self._reshaping.steps[self.index].move(points) if self._reshaping else points

    @property
    def _progress(self) -> float:
        operations = self._restructuring.operation_sequences[0].ranked_operations
        return float(np.mean([float(operation.progress[self.index]) for operation in operations]))

    @property
    def _graft(self) -> Graft:
        restructuring = self._restructuring
        is_last = self.index == self._options.steps - 1
        graft = restructuring.graft if is_last else restructuring.interpolation.interpolate_graft(self._progress)
        if not self._reshaping:
            return graft
        # Vertices of the final mesh get their solved displacements, matched by face corner. Vertices of removed faces
        # are not in that mesh, so the deformation is interpolated for them.
        step = self._reshaping.steps[self.index]
        patched_surface = self._reshaping.source.surface
        faces = restructuring.graft.get_result_faces(restructuring.surface.faces)
        vertices = step.move(graft.vertices)
        vertices[faces] = graft.vertices[faces] + (step.vertices - patched_surface.vertices)[patched_surface.faces]
        return replace(graft, vertices=vertices)

    @cached_property
    def _patched_object(self) -> SceneObject:
        return self._restructuring.encode_patched_scene(self._graft).get_single_object()
