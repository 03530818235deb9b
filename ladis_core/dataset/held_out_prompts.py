"""Loads the model-written evaluation prompts in `data/`, which the text encoder must not be trained on.

The scope tagger is trained on the development splits.
"""

import csv
from pathlib import Path

SPLITS = ("development", "test")
REQUEST_SETS = ("requests", "restructurings", "direct_requests", "client_requests", "furniture_requests")
SUPPORTED_SET = "supported"  # requests and notes of every kind, without labels
UNSUPPORTED_SETS = ("unsupported", "furniture_unsupported", "unsupported_requests")
REFUSAL_SETS = ("refusals", *UNSUPPORTED_SETS)
_DATA_DIRECTORY = Path(__file__).with_name("data")


def load_prompt_rows(set_name: str, split: str) -> list[dict[str, str]]:
    """Return the rows of `data/<set_name>.csv` that belong to `split`, which is one of `SPLITS`."""
    with (_DATA_DIRECTORY / f"{set_name}.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["half"] == split]


def load_held_out_prompts() -> list[str]:
    """Return the prompts of every set and split."""
    return [
        row["prompt"]
        for set_name in (*REQUEST_SETS, SUPPORTED_SET, *REFUSAL_SETS)
        for split in SPLITS
        for row in load_prompt_rows(set_name, split)
    ]
