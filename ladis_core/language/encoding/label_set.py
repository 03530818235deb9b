"""The text encoder's labels and vocabulary, stored beside its weights so that editing needs no data set."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ladis_core.errors import LadisError
from ladis_core.runtime.checksums import verify_checksum, write_with_checksum

# For each kind of label that is an edit.
SIGNS = {"more": 1, "less": -1, "most": 1, "least": -1, "target": 0, "add": 1, "drop": -1}
ADVERB_AMOUNTS = {"slightly": 0.55, "plainly": 1.0, "much": 1.7}
FORMAT_VERSION = 2  # Format 1 has no version, and one list of labels, which are the chair's.


class IntentLabel(NamedTuple):
    """One class of the text encoder.

    `kind` is "more", "less" or "target" to reshape along `attribute`, "most" or "least" to run to its limit, "add" or
    "drop" if `attribute` is a structure feature, and "keep" to hold `part` or one attribute of it. Any other kind is a
    reason to skip or refuse the clause.
    """

    kind: str
    attribute: str = ""
    part: str = ""
    example: str = ""  # the canonical prompt, for an edit that has a direction

    @property
    def is_edit(self) -> bool:
        """Whether the label reshapes or restructures."""
        return self.kind in SIGNS

    @property
    def is_limit(self) -> bool:
        """Whether the label runs an attribute to the end of its range, as "straight legs" does."""
        return self.kind in ("most", "least")

    @property
    def direction(self) -> str:
        """`kind`, with "more" or "less" in place of a limit."""
        return {"most": "more", "least": "less"}.get(self.kind, self.kind)

    @property
    def is_restructuring(self) -> bool:
        """Whether the label adds or removes members."""
        return self.kind in ("add", "drop")


@dataclass(frozen=True)
class LabelSet:
    """The content of `text.json` and `text_vocabulary.txt`."""

    category_labels: dict[str, list[IntentLabel]]  # by category name, in the order of the encoder's prototypes
    lexicon: list[str]  # the words of the training sentences, most frequent first
    word_pieces: list[str]  # the tokenizer's vocabulary

    @classmethod
    def from_directory(cls, directory: Path) -> "LabelSet":
        """Load both files from `directory`, raising LadisError if one is missing or damaged."""
        try:
            table = json.loads(_read_verified_text(directory / "text.json"))
            word_pieces = _read_verified_text(directory / "text_vocabulary.txt").split()
            if table.get("version", 1) > FORMAT_VERSION:
                raise LadisError(f"The text files in {directory} have format {table['version']}. Update the engine.")
            rows = table["categories"] if "version" in table else {"chair": table["meanings"]}
            labels = {name: [IntentLabel(*fields) for fields in rows[name]] for name in rows}
            return cls(labels, table["lexicon"], word_pieces)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise LadisError(f"The text files in {directory} are missing or damaged. Reinstall the engine.") from error

    @property
    def label_count(self) -> int:
        """The number of the encoder's prototypes."""
        return sum(map(len, self.category_labels.values()))

    def get_prototype_rows(self, category_name: str) -> slice:
        """Return the rows of the encoder's prototypes that belong to the labels of `category_name`."""
        names = list(self.category_labels)
        start = sum(len(self.category_labels[name]) for name in names[: names.index(category_name)])
        return slice(start, start + len(self.category_labels[category_name]))

    def save_to_directory(self, directory: Path) -> None:
        """Write both files to `directory`, with their checksums."""
        table = {"version": FORMAT_VERSION, "categories": self.category_labels, "lexicon": self.lexicon}
        write_with_checksum(directory / "text.json", (json.dumps(table) + "\n").encode())
        write_with_checksum(directory / "text_vocabulary.txt", ("\n".join(self.word_pieces) + "\n").encode())


def _read_verified_text(path: Path) -> str:
    """Read `path` and verify the checksum of its text with LF line endings, which Git converts on Windows."""
    text = path.read_text(encoding="utf-8")
    verify_checksum(path, text.encode())
    return text
