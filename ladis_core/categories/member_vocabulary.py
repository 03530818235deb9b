"""The names of a category's members, as read from its `members.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

MemberAttribute = Literal[
    "thickness", "length", "width", "height", "depth", "size", "curve", "taper", "roundness", "position"
]


@dataclass(frozen=True, eq=False)
class MemberNoun:
    """One kind of member. `members.toml` documents the fields."""

    name: str
    pattern: str
    slots: Sequence[str] = ()
    fallback_slots: Sequence[str] = ()
    detector: str = ""
    qualifier: str = ""
    facing: Sequence[float] = ()
    aspect_ratios: Sequence[float] = ()
    top_fraction: float = 0.0
    joins_by_side: bool = False
    part_noun: str = ""
    part_qualifiers: Sequence[str] = ()
    part_labels: str = ""


@dataclass(frozen=True, eq=False)
class MemberVocabulary:
    """The nouns that select members, and the trained nouns and labels through which a request is read."""

    nouns: tuple[MemberNoun, ...]
    object_noun: str
    member_styles: Sequence[str]
    viewpoint: str
    left_sign: int
    proxy_nouns: Sequence[str]
    label_attributes: Mapping[str, Sequence[MemberAttribute]]
    label_actions: Mapping[str, Sequence[str]]
    removal_label: str

    @classmethod
    def from_toml(cls, path: Path) -> "MemberVocabulary":
        """Load the `members.toml` file at `path`, with this package's `members.toml` as its defaults."""
        paths = Path(__file__).with_name("members.toml"), path
        defaults, table = (tomllib.loads(path.read_text(encoding="utf-8")) for path in paths)
        default_nouns, nouns = defaults.pop("nouns"), table.pop("nouns")
        merged_nouns = tuple(MemberNoun(name, **default_nouns.get(name, {}) | row) for name, row in nouns.items())
        return cls(merged_nouns, **defaults | table)
