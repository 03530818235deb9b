"""The changes of generator parameters that make training pairs, from a category's `generator/changes.toml`.

Each table of that file is named after an attribute. Its entries, all optional, are keyed by generator parameter:

    ratios       the factor for one plain request
    increments   the addend for one plain request
    targets      the value that a style runs to, whatever the source's
    least, most  the value that a request for the attribute's limit runs to
    mix          the amounts of other attributes to apply first, keyed by attribute

A limit without an entry is learned as a plain request, whose amount is solved on the mesh. A taper needs that, since
its limit changes the thickness in proportion to the source's taper, which no gradient of the experts can express.

The table `ranges` has the [minimum, maximum] of parameters that must be clamped.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ladis_core.categories.schema import Category

LIMIT_KINDS = ("least", "most")


class Change(NamedTuple):
    """An increase of `attribute` if `kind` is "more", and otherwise one of its `LIMIT_KINDS`."""

    attribute: str
    kind: str = "more"


@dataclass(frozen=True)
class ParameterChanges:
    """The content of one `changes.toml`."""

    tables: Mapping[str, Mapping[str, Mapping[str, float]]]
    ranges: Mapping[str, tuple[float, float]]

    @classmethod
    def from_category(cls, category: Category) -> "ParameterChanges":
        """Load the changes of the generator of `category`."""
        tables = tomllib.loads((category.directory / "generator" / "changes.toml").read_text(encoding="utf-8"))
        ranges = tables.pop("ranges", {})
        return cls(tables, ranges)

    def list_changes(self) -> list[Change]:
        """List the increase of each attribute, and the limits that it defines."""
        return [
            Change(attribute, kind)
            for attribute, table in self.tables.items()
            for kind in ("more", *LIMIT_KINDS)
            if kind == "more" or kind in table
        ]

    def has_fixed_target(self, change: Change) -> bool:
        """Return whether `change` runs to fixed values, so that its size depends on the source."""
        return change.kind in LIMIT_KINDS or "targets" in self.tables[change.attribute]

    def apply_change(self, parameters: Any, change: Change, amount: float = 1.0) -> Any:
        """Return the dataclass `parameters` after `change`. `amount` does not affect fixed targets."""
        table = self.tables[change.attribute]
        if change.kind in LIMIT_KINDS:
            return replace(parameters, **table[change.kind])
        for attribute, weight in table.get("mix", {}).items():
            parameters = self.apply_change(parameters, Change(attribute), weight * amount)
        values = {name: getattr(parameters, name) * ratio**amount for name, ratio in table.get("ratios", {}).items()}
        for name, increment in table.get("increments", {}).items():
            values[name] = values.get(name, getattr(parameters, name)) + increment * amount
        values |= {name: float(np.clip(values[name], *self.ranges[name])) for name in values.keys() & self.ranges}
        return replace(parameters, **values, **table.get("targets", {}))
