"""Compare the dimensions of a shape with and without the correction of `transfer.refinement`."""

from collections.abc import Collection
from dataclasses import dataclass

from ladis_core.categories.dimension import DimensionValues

MIN_RETAINED_FRACTION = 0.75  # of a requested change; a correction that keeps less straightens by undoing the edit
MIN_COMPLETION_RATIO = 1.15  # as where a leg that is flush with its seat can thicken only inward
MAX_KEPT_CHANGE = 2.0  # in noticeable changes; a dimension that changes by more follows the request
MAX_DRIFTS = {"size": 1.0, "offset": 2.0}  # in noticeable changes, for each kind of dimension that is checked


@dataclass(frozen=True)
class CorrectionCheck:
    """The dimensions of the `source`, of the `coarse` result and of the `refined` one, and the requested ones."""

    source: DimensionValues
    coarse: DimensionValues
    refined: DimensionValues
    requested_names: Collection[str]

    def keeps_request(self) -> bool:
        """Return whether the refined result keeps most of each requested change."""
        changes = map(self._compute_changes, self.requested_names)
        return all(refined / coarse > MIN_RETAINED_FRACTION for coarse, refined in changes if abs(coarse) > 1)

    def completes_request(self) -> bool:
        """Return whether the refined result has much more of a requested change than the coarse one."""
        changes = map(self._compute_changes, self.requested_names)
        return any(refined / coarse > MIN_COMPLETION_RATIO for coarse, refined in changes if abs(coarse) > 1)

    def has_drift(self) -> bool:
        """Return whether the refined result changes a length that the coarse one keeps."""
        for name, definition in self.source.definitions.items():
            is_checked = definition.kind in MAX_DRIFTS and not definition.is_derived
            if is_checked and name in self.source and name not in self.requested_names:
                coarse, refined = map(abs, self._compute_changes(name))
                if coarse < MAX_KEPT_CHANGE and refined > coarse + MAX_DRIFTS[definition.kind]:
                    return True
        return False

    def _compute_changes(self, name: str) -> tuple[float, float]:
        """Return the coarse and the refined change of a dimension, in noticeable changes."""
        before, compute_change = self.source[name], self.source.definitions[name].compute_change
        return compute_change(before, self.coarse.get(name, before)), compute_change(
            before, self.refined.get(name, before)
        )
