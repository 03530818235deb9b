"""Caches generated data on disk in shards, so that an interrupted run loses at most one shard."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ladis_core.array_types import FloatArray

SHARD_SIZE = 250


def load_or_generate_shards(generate_example: Callable[[int], FloatArray], count: int, directory: Path) -> FloatArray:
    """Stack `generate_example(seed)` for each seed in `range(count)`, reusing the shards in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    shards = []
    for start in tqdm(range(0, count, SHARD_SIZE), directory.name, unit_scale=SHARD_SIZE, unit="shape", delay=1):
        stop = min(start + SHARD_SIZE, count)
        shard_path = directory / f"{start}-{stop}.npy"
        if not shard_path.exists():
            partial_path = directory / "partial.npy"
            np.save(partial_path, np.stack([generate_example(seed) for seed in range(start, stop)]))
            partial_path.replace(shard_path)
        shards.append(np.load(shard_path))
    return np.concatenate(shards)
