"""The option `repeat_members`: after a large resize, repeat members and texture strips instead of stretching them."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.assembly.landmarks.object_landmarks import Landmarks, UnsupportedChangeError, create_landmarks
from ladis_core.assembly.mesh_operations.texel_density import is_tiling, match_texel_density
from ladis_core.assembly.mesh_operations.texture_strips import repeat_texture_strips
from ladis_core.assembly.restructuring.members.legs import CORNER_COUNT, LegSet
from ladis_core.assembly.restructuring.members.row_detection import find_rows
from ladis_core.assembly.restructuring.members.shelves import find_shelf_rows
from ladis_core.assembly.restructuring.patch_interpolation import PatchInterpolation
from ladis_core.autoencoder.encoder import encode_mesh
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.editing.results.edit_result import Edit, merge_object_reports
from ladis_core.editing.results.step import Step
from ladis_core.editing.scene import SceneObject
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.pose import CANONICAL_AXES, Pose
from ladis_core.uv_packing import compute_uv_areas

MIN_RESIZE_RATIO = 1.29  # or its inverse; a plain "wider" is below it, and "30% wider" and "25% narrower" are not
MAX_UNSUPPORTED_SPAN = 1.6  # meters between two legs, unless the source had more
_MIN_TEXTURED_UV_AREA = 1e-9


def repeat_members(models: ModelBundle, edit: Edit, lock_weights: FloatArray) -> Edit:
    """Return the reshaping `edit` with the members and texture strips that its resize calls for, or else as it is."""
    scene, surface = edit.scene, edit.source.surface
    vertices = edit.steps[-1].vertices
    member_graft = final_graft = Graft.from_unchanged_mesh(vertices, surface.faces)
    options = edit.options
    reports: list[list[str]] = [[] for _ in scene.objects]
    for item, report in zip(scene.objects, reports, strict=True):
        encoding, world_vertices = item.context.encoding, vertices[item.vertex_indices]
        resized_vertices = item.pose.to_canonical_points(world_vertices)
        ratios = np.ptp(resized_vertices[encoding.used_vertex_indices], axis=0) / np.ptp(
            encoding.vertices[encoding.used_vertex_indices], axis=0
        ).clip(1e-9)
        # A part, such as a back, can be resized much more than the whole.
        if not (
            axes := tuple(np.flatnonzero(np.abs(np.log(ratios.clip(1e-9))) > 0.4 * np.log(MIN_RESIZE_RATIO)).tolist())
        ):
            continue
        is_locked = (lock_weights[item.vertex_indices] > 0)[encoding.faces].any(axis=1)
        graft = textured_graft = _respace_members(models, item, resized_vertices, axes, is_locked, options, report)
        if not edit.options.extend_uvs and ratios.max() > MIN_RESIZE_RATIO:
            if surface.uv is not None and is_tiling(surface.uv[surface.faces[item.face_indices]]):
                options = replace(options, extend_uvs=True)
                report.append("UVs extended")
            elif edit.source.corner_uvs is not None and not is_locked.any():
                is_textured = compute_uv_areas(edit.source.corner_uvs[item.face_indices]) > _MIN_TEXTURED_UV_AREA
                textured_graft = repeat_texture_strips(graft, encoding.vertices, encoding.faces, is_textured)
                report += ["texture strips repeated"] * (textured_graft is not graft)
        member_graft, final_graft = (
            union.merge_graft(
                part.to_world_frame(item.pose, resized_vertices, world_vertices), item.vertex_indices, item.face_indices
            )
            for union, part in ((member_graft, graft), (final_graft, textured_graft))
        )
    if not any(reports):
        return edit
    repetition = Repetition(edit, member_graft, match_texel_density(final_graft, edit.source))
    steps = [RepetitionStep(step, repetition, options) for step in edit.steps]
    lines = merge_object_reports(scene.category, [list(dict.fromkeys(report)) for report in reports])
    return Edit(scene, options, steps, lambda: [*lines, *edit.changes], edit.interpretation)


def _respace_members(
    models: ModelBundle,
    item: SceneObject,
    vertices: FloatArray,
    axes: tuple[int, ...],
    is_locked: BoolArray,
    options: EditOptions,
    report: list[str],
) -> Graft:
    """Return the patch to the resized (n, 3) canonical `vertices` of `item`, and append its lines to `report`.

    A row that is locked or cannot be changed is left as the resize made it.
    """
    encoding = replace(item.context.encoding, pose=Pose(CANONICAL_AXES, np.zeros(3), 1.0))
    landmarks = create_landmarks(encoding, options.scale.metres_per_unit, item.pose.size)
    pose = landmarks.encoding.pose
    centered_vertices = pose.to_canonical_points(vertices)
    graft = Graft.from_unchanged_mesh(centered_vertices, encoding.faces)
    has_shelves = 2 in axes and encoding.category.name == "storage"
    for row in find_rows(landmarks, axes) + (find_shelf_rows(landmarks) if has_shelves else []):
        resized_row, source_count = row.apply_deformation(centered_vertices), len(row.members)
        ratio = resized_row.span / row.span
        count = source_count + round(row.interval_count * (ratio - 1))
        if (
            _is_large(ratio)
            and max(1, row.loaded_count) <= count != source_count
            and not is_locked[row.face_indices].any()
        ):
            with suppress(UnsupportedChangeError):
                graft = resized_row.change_count(graft, count, row.widths.max())
                report.append(f"{row.noun} {source_count} to {count}")
    graft = graft.to_world_frame(pose, centered_vertices, vertices)
    if axes != (2,) and not is_locked.any() and encoding.category.name not in ("generic", "lamp"):
        with suppress(UnsupportedChangeError, LadisError):  # The resized shape may not be encodable.
            graft = _respace_legs(models, landmarks, graft, vertices, report)
    return graft


def _respace_legs(
    models: ModelBundle, landmarks: Landmarks, graft: Graft, vertices: FloatArray, report: list[str]
) -> Graft:
    """Return `graft` with the middle legs that keep the distance between legs, or a supportable one."""
    legs, source = LegSet(landmarks), landmarks.encoding
    if (source_count := len(legs.feet)) < CORNER_COUNT:
        return graft
    is_foot = source.vertices[:, 2] < source.vertices[source.used_vertex_indices, 2].min() + 0.02
    span = (
        np.ptp(legs.feet, axis=0) + np.ptp(vertices[is_foot, :2], axis=0) - np.ptp(source.vertices[is_foot, :2], axis=0)
    ).max()
    pair_count, has_center_leg = divmod(source_count - CORNER_COUNT, 2)
    spacing = legs.span / (pair_count + 1)
    bay_count = round(span / spacing)
    if not pair_count:
        bay_count = min(bay_count, int(np.ceil(span / (MAX_UNSUPPORTED_SPAN * landmarks.units_per_meter))))
    count = CORNER_COUNT + 2 * max(bay_count - 1, 0)
    if has_center_leg or count == source_count or not _is_large(span / legs.span):
        return graft
    faces = graft.get_result_faces(source.faces)
    encoding = encode_mesh(models.segmenter, graft.vertices, faces, CANONICAL_AXES, np.full(len(faces), -1))
    resized = create_landmarks(encoding, 1 / landmarks.units_per_meter)
    leg_graft = LegSet(resized).change_count(count)
    report.append(f"legs {source_count} to {count}")
    return graft.compose_with(
        leg_graft.to_world_frame(resized.encoding.pose, resized.encoding.vertices, graft.vertices)
    )


def _is_large(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > MIN_RESIZE_RATIO


class Repetition:
    """The patches to the last step of a reshaping, in the caller's frame.

    Attributes:
        member_graft: Changes only the members. The intermediate steps interpolate it.
        final_graft: Also repeats the texture strips.
    """

    def __init__(self, edit: Edit, member_graft: Graft, final_graft: Graft) -> None:
        self.edit = edit
        self.member_graft = member_graft
        self.final_graft = final_graft
        self.resized_vertices = edit.steps[-1].vertices

    @cached_property
    def interpolation(self) -> PatchInterpolation:
        """The interpolation of `member_graft`."""
        return PatchInterpolation(self.resized_vertices, self.edit.source.surface.faces, self.member_graft)


class RepetitionStep(Step):
    """A step of a reshaping, with the same fraction of a `repetition`."""

    def __init__(self, step: Step, repetition: Repetition, options: EditOptions) -> None:
        super().__init__(step.index, repetition.edit.scene, options)
        self._step = step
        self._repetition = repetition

    @property
    def score(self) -> float:
        """The score of the reshaping."""
        return self._step.score

    @property
    def latent(self) -> Tensor:
        """The latent of the reshaping."""
        return self._step.latent

    @property
    def vertices(self) -> FloatArray:
        """(n, 3) the positions of the source's vertices."""
        graft = self.graft
        return graft.vertices[: len(self._source.surface.vertices)] if graft else self._step.vertices

    @property
    def graft(self) -> Graft | None:
        """The change of topology, or None if this step has none."""
        repetition, progress = self._repetition, (self.index + 1) / self._options.steps
        graft = repetition.final_graft if progress == 1 else repetition.member_graft
        if graft.kept.all() and not len(graft.faces):
            return None
        if progress == 1:
            return graft
        # The patch is stated for the finished reshaping. New vertices lag behind it as much as their donors do.
        graft = repetition.interpolation.interpolate_graft(progress)
        lags = self._step.vertices - repetition.resized_vertices
        offsets = np.zeros_like(graft.vertices)
        offsets[graft.faces] = graft.weights @ lags[self._source.surface.faces[graft.donors]]
        offsets[: len(lags)] = lags
        return replace(graft, vertices=graft.vertices + offsets)

    def move(self, points: FloatArray) -> FloatArray:
        """Apply the reshaping to (k, 3) `points`."""
        return self._step.move(points)
