"""The trained networks that edits need: those that all categories share, and one bundle for each category."""

from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor

from ladis_core.categories.registry import DEFAULT_CATEGORY, list_category_names, load_category
from ladis_core.categories.schema import Category
from ladis_core.errors import LadisError
from ladis_core.joint_space.model import JointSpace, load_joint_space
from ladis_core.language import PromptParser
from ladis_core.language.members.member_prompt import MemberPromptParser
from ladis_core.language.notes.note_parser import NoteParser
from ladis_core.perception.pose_estimator import PoseEstimator
from ladis_core.perception.segmenter import Segmenter
from ladis_core.runtime.weight_files import get_category_weights_directory, load_network, load_weights


class ModelRegistry:
    """Loads the networks in `weights_directory` onto `device`: the shared ones at once, and others on first use.

    Attributes:
        prompt_parser: The default category's parser, whose text encoder the other parsers share.
        pose_estimator: Finds the category and the pose of an object.
    """

    def __init__(self, weights_directory: Path, device: torch.device) -> None:
        self.weights_directory = weights_directory
        self.device = device
        self.prompt_parser = PromptParser(weights_directory, device)
        self.pose_estimator = PoseEstimator(weights_directory, device)
        self._bundles: dict[str, ModelBundle] = {}

    @cached_property
    def trained_category_names(self) -> tuple[str, ...]:
        """The categories for which `weights_directory` has networks."""
        names = list_category_names()
        directories = {name: get_category_weights_directory(self.weights_directory, name) for name in names}
        # The joint space is trained last. A directory may hold only the segmenter until then.
        return tuple(name for name in names if name == names[0] or (directories[name] / "joint.safetensors").exists())

    def load_bundle(self, category_name: str = DEFAULT_CATEGORY.name) -> "ModelBundle":
        """Return the bundle of a category. Raises LadisError if there is no such category."""
        if category_name not in self._bundles:
            self._bundles[category_name] = ModelBundle(self, load_category(category_name))
        return self._bundles[category_name]


class ModelBundle:
    """The networks and the reference latents of `category`. Each is loaded on first access.

    An access raises LadisError if the weights directory of `registry` lacks the category, or a file is damaged.
    """

    def __init__(self, registry: ModelRegistry, category: Category) -> None:
        self.registry = registry
        self.category = category
        self.weights_directory = registry.weights_directory
        self.device = registry.device
        self.pose_estimator = registry.pose_estimator

    @cached_property
    def prompt_parser(self) -> PromptParser:
        """The parser of clauses about whole parts."""
        if self.category is DEFAULT_CATEGORY:
            return self.registry.prompt_parser
        self._require_weights()
        return self.registry.prompt_parser.create_for_category(self.category)

    @cached_property
    def member_prompt_parser(self) -> MemberPromptParser:
        """The parser of clauses about whole parts and single members."""
        return MemberPromptParser(self.prompt_parser, self.category, self.registry.prompt_parser)

    @cached_property
    def note_parser(self) -> NoteParser:
        """The parser of whole prompts, which may also state relations, clearances, scales and standard sizes."""
        return NoteParser(self.prompt_parser, self.member_prompt_parser, self.category)

    @cached_property
    def segmenter(self) -> Segmenter:
        """The network that assigns slots to surface samples."""
        if len(self.category.slots) == 1:  # A softmax over one class is 1, whatever the weights.
            with torch.random.fork_rng(devices=[]):
                return Segmenter(self.category).requires_grad_(False).eval().to(self.device)
        return load_network(partial(Segmenter, self.category), self._get_path("parts")).to(self.device)

    @cached_property
    def joint_space(self) -> JointSpace:
        """The network that scores a change of latent against a text."""
        return load_joint_space(self.category, self._get_path("joint")).to(self.device)

    @cached_property
    def reference_latents(self) -> Tensor:
        """(m, latent_size) the latents of generated shapes, from which a shape's neighbors are chosen."""
        return load_weights(self._get_path("neighbours"))["latents"].float().to(self.device)

    def _get_path(self, stem: str) -> Path:
        self._require_weights()
        return get_category_weights_directory(self.weights_directory, self.category.name) / f"{stem}.safetensors"

    def _require_weights(self) -> None:
        if self.category is not DEFAULT_CATEGORY and self.category.name not in self.registry.trained_category_names:
            raise LadisError(
                f"The weights in {self.weights_directory} cannot edit this {self.category.noun}: they cover only "
                f"{', '.join(self.registry.trained_category_names)}. Use the shipped weights, or set `category`."
            )
