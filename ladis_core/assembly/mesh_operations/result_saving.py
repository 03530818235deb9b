"""Builds and saves the document of a suggestion or a completion. It is measured, since the input may lack parts."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.chair import CHAIR
from ladis_core.editing.follower_assignment import include_followers
from ladis_core.editing.options import EditOptions
from ladis_core.editing.scale_resolution import resolve_scale
from ladis_core.editing.scene import Scene
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.errors import LadisError
from ladis_core.files import Document
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.units import Scale


def apply_graft_with_followers(
    loader: SceneLoader, source: Document, graft: Graft, objects: Sequence[tuple[IntArray, FloatArray]]
) -> Document:
    """Return `source` with `graft` applied to it, to its levels of detail and to its collision hulls.

    Args:
        loader: Supplies the segmenter.
        source: The input.
        graft: A change that translates each of `objects` as a whole, or not at all.
        objects: The (k,) face indices and the (3, 3) canonical axes of each changed chair.
    """
    result, surface = source.grafted(graft), source.surface
    if not source.followers and not source.attachments:
        return result
    detections = [(np.flatnonzero(np.isin(graft.source_face_indices, indices)), axes) for indices, axes in objects]
    corrections = np.full(len(result.surface.faces), -1)
    encoded = Scene.from_detections(loader.registry.load_bundle(CHAIR.name), result, detections, corrections).objects
    chairs = [
        replace(chair, vertex_indices=np.unique(surface.faces[indices]), face_indices=indices)
        for chair, (indices, _) in zip(encoded, objects, strict=True)
    ]
    scene = include_followers(Scene(source, chairs, np.full(len(surface.faces), -1)))
    first_indices = [chair.vertex_indices[0] for chair in chairs]
    translations = np.vstack([graft.vertices[first_indices] - surface.vertices[first_indices], np.zeros(3)])
    vertices, (follower_indices, object_indices) = graft.vertices.copy(), scene.follower_vertices
    vertices[follower_indices] = vertices[follower_indices] + translations[object_indices]
    graft = scene.patch_followers(
        replace(graft, vertices=vertices), lambda points: points + translations[scene.find_object_indices(points)]
    )
    attachments = zip(source.attachments, scene.attachment_object_indices, strict=True)
    return source.grafted(graft).move_attachments([item.points + translations[index] for item, index in attachments])


def save_result(
    loader: SceneLoader, document: Document, axes: FloatArray, path: str | os.PathLike[str], overwrite: bool
) -> list[str]:
    """Write `document`, which holds a chair with the (3, 3) canonical `axes`, and return the notes of its `save`."""

    def infer_scale() -> Scale | None:
        try:
            scene = loader.load_scene(document, axes[2], -axes[1], {"category": "chair"})
        except LadisError:
            return None
        scale = resolve_scale(scene, EditOptions(), loader.registry.prompt_parser)
        return scale if scale.metres_per_unit else None

    return document.save(document.surface.vertices, path, overwrite, infer_scale)
