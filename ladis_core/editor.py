"""The public interface of the engine.

mesh -> pose -> parts -> latent s -+-> search: s1..s50 -> decode -+-> transfer -> the input mesh, edited
prompt -> clauses -> g(u) ---------+                              +-> marching cubes -> the decoded mesh

`assembly` is imported inside the methods that need it, so that a reshaping does not pay for loading it.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import torch
from torch import Tensor

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.assembly_models import AssemblyModels
from ladis_core.assembly.pair_scoring import score_shape_pair
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.registry import DEFAULT_CATEGORY, load_category
from ladis_core.edit_pipeline import continue_edit, count_cuts, precompute_searches, run_call, validate_prompt
from ladis_core.editing.detected_scene import DetectedScene
from ladis_core.editing.input_constraints import InputConstraints, SelectionOptions, resolve_stated_category
from ladis_core.editing.model_bundle import ModelRegistry
from ladis_core.editing.options import EditOptions
from ladis_core.editing.requests.request_builder import resolve_common_scale
from ladis_core.editing.requests.routed_prompt import interpret_without_mesh
from ladis_core.editing.reshape_solver import PROBE_STEP_COUNT
from ladis_core.editing.results.edit_call import EditCall
from ladis_core.editing.results.edit_result import Edit
from ladis_core.editing.scale_resolution import create_unit_scale
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.editing.segmentation_result import SegmentationResult
from ladis_core.errors import LadisError
from ladis_core.files import MeshSource, open_mesh
from ladis_core.geometry.pose import Direction
from ladis_core.geometry.units import Scale
from ladis_core.option_table import COUNT, RESOLUTION, RESULT, STEPS, STRENGTH
from ladis_core.runtime.cpu_fallback import fall_back_to_cpu
from ladis_core.runtime.devices import limit_to_one_thread, select_device
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY

if TYPE_CHECKING:
    from ladis_core.assembly.completion import Completion, PartialShapeSource
    from ladis_core.assembly.library.index_file import IndexPath, IndexPaths
    from ladis_core.assembly.suggestions.index_builder import IndexingResult
    from ladis_core.assembly.suggestions.pipeline import SuggestionPipeline
    from ladis_core.assembly.suggestions.suggestion import Suggestions
    from ladis_core.parametric.model import ParametricModel


@fall_back_to_cpu
class Editor:
    """Edits, measures and completes meshes. Every invalid input or impossible request raises LadisError.

    The methods share these arguments. `mesh` is a Trimesh, a path or an opened document, and is never modified. `up`
    and `front` are axis names such as "+Z" or vectors, in the mesh's frame, and are detected if None. `selection` holds
    the keywords of `SelectionOptions`, such as `category`. In a mesh with several categories, a method uses those that
    its prompt names, or else the seats, or else the only other kind of furniture.

    Args:
        device: "auto", "cpu", "cuda" or "mps", with an optional index.
        weights: The directory of trained weights, or None for the shipped ones.
    """

    def __init__(self, device: str | torch.device = "auto", weights: str | os.PathLike[str] | None = None) -> None:
        self.device = select_device(device)
        self.model_registry = ModelRegistry(Path(weights or DEFAULT_WEIGHTS_DIRECTORY), self.device)
        self.models = self.model_registry.load_bundle()  # of the default category
        self.assembly_models = AssemblyModels(self.models)
        self._loader = SceneLoader(self.model_registry)

    @limit_to_one_thread()
    def edit(
        self,
        mesh: MeshSource | Edit,
        prompt: str,
        strength: float = STRENGTH.default,
        steps: int = STEPS.default,
        result: str = RESULT.default,
        up: Direction | None = None,
        front: Direction | None = None,
        *,
        resolution: int = RESOLUTION.default,
        locked: FloatArray | None = None,
        subdivide: bool = False,
        extend_uvs: bool = False,
        true_size: str | None = None,
        units: str | None = None,
        target_faces: BoolArray | None = None,
        repeat_members: bool = False,
        **selection: Unpack[SelectionOptions],
    ) -> Edit:
        """Reshape or restructure every detected object of `mesh` as `prompt` describes.

        `locked` has a weight in [0, 1] for each vertex, where 1 holds the vertex fixed. `target_faces` is a mask of
        the faces of the members that the prompt is about. `option_table` declares the other options, and
        docs/python.md explains them. An `Edit` as `mesh` gives its result, pose, unit and category, and is the previous
        edit to which a follow-up such as "a bit more" refers.
        """
        options = EditOptions(strength, steps, result, resolution, extend_uvs, true_size, units, repeat_members)
        source = mesh.source if isinstance(mesh, Edit) else mesh
        call = EditCall(source, prompt, options, up, front, selection, locked, target_faces, subdivide)
        return continue_edit(self._loader, mesh, call) if isinstance(mesh, Edit) else run_call(self._loader, call)

    @limit_to_one_thread()
    def interpret_prompt(self, prompt: str, *, category: str | None = None) -> list[str]:
        """Return the `interpretation` that an edit with `prompt` would have, without a mesh or a selection.

        Without `category`, the nouns of `prompt` choose it, and the chair is the default.
        """
        return interpret_without_mesh(self.model_registry, prompt, resolve_stated_category(category, False))

    @limit_to_one_thread()
    def rehearse(
        self,
        mesh: MeshSource,
        requests: Sequence[tuple[str, float]],
        steps: int = STEPS.default,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> None:
        """Run the searches for the (prompt, strength) `requests` as one batch, and cache them for edits of `mesh`."""
        scene = self._loader.load_scene(mesh, up, front, selection)
        precompute_searches(self.model_registry.load_bundle(scene.category.name), scene, requests, steps)

    @limit_to_one_thread()
    def cuts(
        self,
        mesh: MeshSource,
        prompt: str,
        segments: FloatArray,
        normals: FloatArray,
        strength: float = STRENGTH.default,
        up: Direction | None = None,
        front: Direction | None = None,
        true_size: str | None = None,
        *,
        units: str | None = None,
        target_faces: BoolArray | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> IntArray:
        """Return the (k,) cut counts that an edit needs, for a caller that adds edge loops itself.

        `segments` has (k, 2, 3) endpoints in the mesh's frame, and `normals` the (k, 3) unit normals of their faces.
        """
        options = EditOptions(strength, PROBE_STEP_COUNT, true_size=true_size, units=units)
        call = EditCall(mesh, prompt, options, up, front, selection, target_faces=target_faces)
        return count_cuts(self._loader, call, segments, normals)

    @limit_to_one_thread()
    def suggest(
        self,
        mesh: MeshSource,
        part: str | None = None,
        up: Direction | None = None,
        front: Direction | None = None,
        *,
        count: int = COUNT.default,
        library: "IndexPaths" = None,
        **selection: Unpack[SelectionOptions],
    ) -> "Suggestions":
        """Return up to `count` candidates for `part`, fitted to a whole or partial chair, best first.

        `library` names index files to search in addition to the generated parts. See docs/suggestions.md.
        """
        return self._create_suggestion_pipeline(mesh, up, front, library, selection).suggest_parts(part, count)

    @limit_to_one_thread()
    def assemble(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        *,
        library: "IndexPaths" = None,
        **selection: Unpack[SelectionOptions],
    ) -> "Suggestions":
        """Add missing parts to a chair one at a time, and return the result after each. Empty for a whole chair."""
        return self._create_suggestion_pipeline(mesh, up, front, library, selection).assemble_shape()

    def index(
        self,
        folder: "IndexPath",
        out: "IndexPath | None" = None,
        overwrite: bool = False,
        up: Direction | None = None,
        front: Direction | None = None,
    ) -> "IndexingResult":
        """Write an index of the chairs under `folder` to `out`, for the `library` argument of `suggest`."""
        from ladis_core.assembly.suggestions.index_builder import index_directory

        def encode_file(path: Path) -> Encoding:
            with limit_to_one_thread():
                return self.detect_objects(path, up, front).encode_seats().get_single_object().context.encoding

        return index_directory(self.assembly_models.library, encode_file, folder, out, overwrite)

    @limit_to_one_thread()
    def complete(
        self,
        mesh: "PartialShapeSource",
        up: Direction | None = None,
        front: Direction | None = None,
        *,
        objects: str | Sequence[str] | None = None,
        any_shape: bool = False,
        category: str | None = None,
    ) -> "Completion":
        """Complete the mesh or point cloud of a partial chair, first by symmetry and then from the part library."""
        from ladis_core.assembly.completion import complete_document, open_partial_shape

        _require_chair(category, "Completion")
        document = open_partial_shape(mesh)
        constraints = InputConstraints.from_arguments(document.surface, up, front, objects, any_shape)
        return complete_document(self._loader, self.assembly_models.completion_models, document, constraints)

    def encode(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> Tensor:
        """Return the latent of the only object in `mesh`. A chair's has 256 values."""
        return self._encode_single_object(mesh, up, front, selection).latent.clone()

    def parts(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> tuple[str, ...]:
        """Return the names of the parts that every object in `mesh` has."""
        return self._loader.load_scene(mesh, up, front, selection).common_parts

    def survey(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> SegmentationResult:
        """Return the pose of each object in `mesh`, and the part of each face."""
        return SegmentationResult.from_scene(self._loader.load_scene(mesh, up, front, selection))

    @limit_to_one_thread()
    def measure(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        true_size: str | None = None,
        *,
        units: str | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> dict[str, float]:
        """Return the dimensions of the only object in `mesh`, by name.

        Lengths are in mesh units, or in meters if `true_size` or `units` is given. Angles are in degrees.
        """
        options = EditOptions(true_size=true_size, units=units)
        detected = self.detect_objects(mesh, up, front, **selection)
        scene = detected.encode_default_scene()
        scene_object = scene.get_single_object()
        scale = resolve_common_scale(detected, [scene], options) if true_size or units else Scale()
        unit_scale = create_unit_scale(scene_object, scale)
        dimensions = scene_object.context.dimensions
        return {name: unit_scale.to_physical_units(name, value) for name, value in dimensions.items()}

    @limit_to_one_thread()
    def build_parametric_model(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        true_size: str | None = None,
        *,
        units: str | None = None,
        probe_points: FloatArray | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> "ParametricModel":
        """Return the only object in `mesh` with a parameter for each independent dimension, in the units of `measure`.

        The model's `fields` also displace the (p, 3) `probe_points`. See docs/parametric.md.
        """
        from ladis_core.parametric.builder import build_model

        detected = self.detect_objects(mesh, up, front, **selection)
        scene = detected.encode_default_scene()
        scale = resolve_common_scale(detected, [scene], EditOptions(true_size=true_size, units=units))
        models = self.model_registry.load_bundle(scene.category.name)
        return build_model(models, scene, scale, bool(true_size or units), probe_points)

    @limit_to_one_thread()
    def score(
        self,
        source: MeshSource,
        target: MeshSource,
        prompt: str,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> float:
        """Return the paper's h(s, t, u) in [-1, 1]: how well `prompt` describes `target` relative to `source`."""
        validate_prompt(self.model_registry, prompt, selection)
        source_encoding = self._encode_single_object(source, up, front, selection)
        models = self.model_registry.load_bundle(source_encoding.category.name)
        clauses = models.prompt_parser.parse_prompt(prompt)
        target_encoding = self._encode_single_object(target, up, front, {**selection, "category": models.category.name})
        return score_shape_pair(models.joint_space, source_encoding, target_encoding, clauses)

    def detect_objects(
        self,
        mesh: MeshSource,
        up: Direction | None = None,
        front: Direction | None = None,
        **selection: Unpack[SelectionOptions],
    ) -> DetectedScene:
        """Return the objects of `mesh`, of all categories. The last result is cached."""
        return self._loader.detect_objects(mesh, up, front, selection)

    def _create_suggestion_pipeline(
        self,
        mesh: MeshSource,
        up: Direction | None,
        front: Direction | None,
        index_paths: "IndexPaths",
        selection: SelectionOptions,
    ) -> "SuggestionPipeline":
        from ladis_core.assembly.suggestions.pipeline import SuggestionPipeline

        _require_chair(selection.get("category"), "A suggestion")
        document = open_mesh(mesh)
        constraints = InputConstraints.from_arguments(document.surface, up, front, **selection)
        library, ranking = self.assembly_models.library, self.assembly_models.design_ranking
        return SuggestionPipeline(self._loader, library, ranking, document, constraints, index_paths)

    def _encode_single_object(
        self, mesh: MeshSource, up: Direction | None, front: Direction | None, selection: SelectionOptions
    ) -> Encoding:
        return self._loader.load_scene(mesh, up, front, selection).get_single_object().context.encoding


def _require_chair(category_name: str | None, subject: str) -> None:
    """Raise LadisError if a category is given that is not the chair. `subject` starts the message."""
    if resolve_stated_category(category_name, any_shape=True) != DEFAULT_CATEGORY.name:
        noun = load_category(str(category_name)).noun
        raise LadisError(f"{subject} is available only for seats, and not for this {noun}.")
