"""The index file, which stores the parts of a user's chairs and their embeddings.

Format 1 is a safetensors file. It has a tensor for each of `INDEX_COLUMNS`, and two for each part of each chair:
`{shape_index}.{part}.vertices`, (n, 3), and `{shape_index}.{part}.faces`, (m, 4), whose last column is the slot index.
The metadata has the format version (`ladis_library`), a checksum of the model (`weights`) and the file names (`files`).
"""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ladis_core.assembly.library.component_samples import sample_components
from ladis_core.assembly.library.embedding_index import EmbeddingIndex, embed_part_subsets, stack_index_rows
from ladis_core.assembly.library.fuzzy_sets import FUZZY_SET_SIZE
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.part_library import PartLibrary
from ladis_core.categories.chair import CHAIR
from ladis_core.errors import LadisError

INDEX_FORMAT_VERSION = "1"
INDEX_FILE_NAME = "ladis-library.safetensors"

IndexPath = str | os.PathLike[str]
IndexPaths = IndexPath | Sequence[IndexPath] | None


def embed_chair(library: PartLibrary, shape_index: int, parts: Mapping[str, LibraryPart]) -> list[dict[str, Tensor]]:
    """Return an index row for each proper subset of `parts`, the parts of the chair at `shape_index`."""
    return embed_part_subsets(library.model, shape_index, sample_components(parts), list(parts), len(parts) - 1)


def serialize_index(
    library: PartLibrary, chairs: Mapping[str, Mapping[str, LibraryPart]], rows: Sequence[Mapping[str, Tensor]]
) -> bytes:
    """Return the contents of an index file.

    Args:
        library: The library whose model computed `rows`.
        chairs: The parts of each chair, by file name, in the order of the shape indices.
        rows: The rows of all chairs, from `embed_chair`.
    """
    tensors = stack_index_rows(rows)
    for shape_index, parts in enumerate(chairs.values()):
        for name, part in parts.items():
            tensors[f"{shape_index}.{name}.vertices"] = torch.tensor(part.vertices, dtype=torch.float32)
            tensors[f"{shape_index}.{name}.faces"] = torch.tensor(
                np.column_stack([part.faces, part.slot_indices])
            ).int()
    metadata = {
        "ladis_library": INDEX_FORMAT_VERSION,
        "weights": _compute_checksums(library)[-1],
        "files": json.dumps(list(chairs)),
    }
    return save(tensors, metadata)


def open_indexes(library: PartLibrary, index_paths: IndexPaths) -> list[EmbeddingIndex]:
    """Load each distinct index in `index_paths`. A directory stands for the `INDEX_FILE_NAME` in it.

    An index that was built with weights other than those of `library` is embedded again, in memory.

    Raises:
        LadisError: A value is not a path, or its file is missing, damaged or of another format version.
    """
    if index_paths is None:
        return []
    values: Sequence[Any] = index_paths if isinstance(index_paths, list | tuple) else [index_paths]
    if not all(isinstance(value, str | os.PathLike) for value in values):
        raise LadisError(f"library must be the path of an index file or of an indexed folder, not {index_paths!r}.")
    file_paths = ((path / INDEX_FILE_NAME if path.is_dir() else path).resolve() for path in map(Path, values))
    indexes = []
    for path in dict.fromkeys(file_paths):
        if not path.is_file():
            raise LadisError(f"There is no index at {path}. Create one with: ladis index FOLDER")
        indexes.append(_load_index(library, path, path.stat().st_mtime_ns))
    return indexes


@lru_cache(maxsize=8)
def _load_index(library: PartLibrary, path: Path, modification_time: int) -> EmbeddingIndex:
    """`modification_time` is only part of the cache key."""
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dict)
        if (version := metadata["ladis_library"]) != INDEX_FORMAT_VERSION:
            raise LadisError(
                f"The index {path} has format {version}, and this release reads format {INDEX_FORMAT_VERSION}."
            )
        file_names = [str(name) for name in json.loads(metadata["files"])]
        chairs = [_parse_parts(tensors, shape_index, name) for shape_index, name in enumerate(file_names)]
        if metadata["weights"] not in _compute_checksums(library):
            tensors = stack_index_rows(
                [row for shape_index, parts in enumerate(chairs) for row in embed_chair(library, shape_index, parts)]
            )
        index = EmbeddingIndex(*library.move_to_device(tensors), chairs.__getitem__, file_names.__getitem__)
        _validate_rows(index)
    except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
        raise LadisError(f"{path} is damaged, or is not an index of chairs. Index its folder again.") from error
    return index


def _parse_parts(tensors: Mapping[str, Tensor], shape_index: int, file_name: str) -> dict[str, LibraryPart]:
    parts = {}
    for name in CHAIR.parts:
        if f"{shape_index}.{name}.faces" not in tensors:
            continue
        vertices = tensors[f"{shape_index}.{name}.vertices"].numpy()
        face_table = tensors[f"{shape_index}.{name}.faces"].numpy()
        column_limits = [len(vertices)] * 3 + [len(CHAIR.slots)]
        if not np.isfinite(vertices).all() or not ((face_table >= 0) & (face_table < column_limits)).all():
            raise ValueError(f"The {name} of {file_name} has a non-finite vertex or an index out of range.")
        title = f"{name} of {file_name}"
        parts[name] = LibraryPart.from_mesh(name, title, vertices.astype(float), face_table[:, :3], face_table[:, 3])
    return parts


def _validate_rows(index: EmbeddingIndex) -> None:
    rows = zip(index.shape_indices.tolist(), index.part_mask.tolist(), index.dual_embeddings, strict=True)
    for shape_index, part_mask, dual_embedding in rows:
        required_parts = {
            "seat",
            *(name for name, is_present in zip(CHAIR.parts, part_mask, strict=True) if is_present),
        }
        if not required_parts <= set(index.load_parts(shape_index)) or dual_embedding.shape != (2, FUZZY_SET_SIZE):
            raise ValueError(f"A row of shape {shape_index} names an absent part or has a malformed embedding.")


def _compute_checksums(library: PartLibrary) -> list[str]:
    """Return the checksums under which stored embeddings are valid: of one parameter (release 0.1), and of all."""
    tensor_lists = [next(library.model.dual.parameters())], library.model.state_dict().values()
    return [
        f"{zlib.crc32(b''.join(tensor.cpu().numpy().tobytes() for tensor in tensors)):08x}" for tensors in tensor_lists
    ]
