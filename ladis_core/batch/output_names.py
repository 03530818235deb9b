"""Names for the outputs of a batch, which are distinct on every file system and stay inside the output directory."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath, PureWindowsPath

from ladis_core.errors import LadisError
from ladis_core.files.formats import MESH_SUFFIXES
from ladis_core.files.path_lookup import normalize_file_name

MAX_SLUG_BYTES = 80  # a generated name has one slug for the input and one for the prompt


class OutputNameAllocator:
    """Assigns each file name at most once. Generated names avoid `explicit_names`, even those of later rows."""

    def __init__(self, explicit_names: Iterable[str]) -> None:
        suffixes = ("", *MESH_SUFFIXES)
        self._explicit_keys = {
            normalize_file_name(name) + suffix for name in explicit_names if name for suffix in suffixes
        }
        self._assigned_keys: set[str] = set()
        self._attempt_counts: Counter[str] = Counter()

    def reserve_name(self, name: str, suffix: str) -> str:
        """Return `name`, with `suffix` unless it has a mesh format's. Raises LadisError if it is invalid or taken."""
        if re.search(r'^\.|[<>:"/\\|?*\x00-\x1f]', name):
            raise LadisError(f"The out column holds {name!r}, and needs a plain file name with no directory.")
        if PurePath(name).suffix.lower() not in MESH_SUFFIXES:
            name += suffix
        if (key := normalize_file_name(name)) in self._assigned_keys:
            raise LadisError(f"An earlier row also writes {name}.")
        self._assigned_keys.add(key)
        return name

    def generate_name(self, file: str, prompt: str, suffix: str) -> str:
        """Return an unused name such as oak-scene_thinner-legs.glb for the `file` oak/scene.glb.

        The name includes the parent directory, because downloaded models often have the same file name.
        """
        path = PureWindowsPath(file)  # accepts both separators
        input_slug = _create_slug(f"{path.parent.name} {path.stem}") or "chair"
        stem = f"{input_slug}_{_create_slug(prompt.lower())}"
        base_key = normalize_file_name(stem + suffix)
        while True:
            self._attempt_counts[base_key] += 1
            attempt_count = self._attempt_counts[base_key]
            name = f"{stem}_{attempt_count}{suffix}" if attempt_count > 1 else stem + suffix
            key = normalize_file_name(name)
            if key not in self._explicit_keys and key not in self._assigned_keys:
                self._assigned_keys.add(key)
                return name


def _create_slug(text: str) -> str:
    words = re.findall(r"\w+", unicodedata.normalize("NFC", text).replace("%", "pc"))
    return "-".join(words).encode()[:MAX_SLUG_BYTES].decode(errors="ignore")
