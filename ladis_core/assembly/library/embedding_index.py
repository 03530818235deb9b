"""Precomputed embeddings of partial shapes, so that a search embeds only its query."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.component_samples import sample_partial_shape
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.retrieval_model import RetrievalModel
from ladis_core.categories.chair import CHAIR

INDEX_COLUMNS = ("chairs", "holds", "embeddings", "duals")  # the stored keys of the tensors of an `EmbeddingIndex`


@dataclass(frozen=True, eq=False)
class EmbeddingIndex:
    """A table with one row for each partial shape, which is a subset of the parts of one chair."""

    shape_indices: Tensor  # (row_count,) the chair of each row
    part_mask: Tensor  # (row_count, part_count)
    embeddings: Tensor  # (row_count, EMBEDDING_DIMENSION) ComplementMe's f; meaningful only for rows of one part
    dual_embeddings: Tensor  # (row_count, 2, FUZZY_SET_SIZE)
    load_parts: Callable[[int], Mapping[str, LibraryPart]]  # by shape index
    get_shape_name: Callable[[int], str]  # by shape index

    def find_rows(self, part_names: Collection[str]) -> Tensor:
        """Return the indices of the rows that consist of exactly the parts in `part_names`."""
        query_mask = torch.tensor([name in part_names for name in CHAIR.parts], device=self.part_mask.device)
        return (self.part_mask == query_mask).all(dim=1).nonzero()[:, 0]


def embed_part_subsets(
    model: RetrievalModel, shape_index: int, samples: FloatArray, part_names: Sequence[str], max_part_count: int
) -> list[dict[str, Tensor]]:
    """Embed the non-empty subsets of one chair's parts.

    Args:
        model: The networks.
        shape_index: The chair's index, which is stored in each row.
        samples: The chair's samples, from `sample_components`.
        part_names: The parts to combine.
        max_part_count: The size of the largest subset.

    Returns:
        A row for each subset, keyed by `INDEX_COLUMNS`.
    """
    rows = []
    for part_count in range(1, max_part_count + 1):
        for subset in combinations(part_names, part_count):
            part_mask = np.isin(CHAIR.parts, subset)
            shape_code = model.encode_shape(sample_partial_shape(samples, part_mask))
            embedding = model.embedding(shape_code)[0].half()
            dual_embedding = model.dual(shape_code)[0].half()
            values = torch.tensor(shape_index), torch.tensor(part_mask), embedding, dual_embedding
            rows.append(dict(zip(INDEX_COLUMNS, values, strict=True)))
    return rows


def stack_index_rows(rows: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Stack `rows` into one CPU tensor for each of `INDEX_COLUMNS`."""
    return {column: torch.stack([row[column].cpu() for row in rows]) for column in INDEX_COLUMNS}
