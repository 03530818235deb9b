"""Ranks designs by how closely they would reproduce the part that a chair like this one was modeled with."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from torch import Tensor, nn

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.pointnet import create_mlp
from ladis_core.assembly.suggestions.designs.catalog import DESIGN_TITLES
from ladis_core.assembly.suggestions.designs.design import Construction
from ladis_core.assembly.suggestions.designs.site import Site
from ladis_core.categories.chair import CHAIR

RANKING_FILE_NAME = "design_ranking.safetensors"
FEATURE_COUNT = len(CHAIR.slots) + len(Construction) + 7
_HIDDEN_SIZE = 48
_SLOT_DISTANCE_WEIGHT = 0.03  # converts a difference in slots to a fraction of the chair's size
_PROBE_COUNT = 150


class DesignRanking(nn.Module):
    """Maps (n, FEATURE_COUNT) features of chairs to (n, design_count) logits, in the order of `DESIGN_TITLES`."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = create_mlp(FEATURE_COUNT, len(DESIGN_TITLES), _HIDDEN_SIZE)

    def forward(self, features: Tensor) -> Tensor:
        """Return the logits for `features`."""
        return self.layers(features)

    def predict_logits(self, site: Site, parts: Sequence[LibraryPart]) -> FloatArray:
        """Return the (k,) logits of the designs `parts` at `site`."""
        features = next(self.parameters()).new_tensor(extract_site_features(site))
        return self(features).cpu().numpy()[[DESIGN_TITLES.index(part.title) for part in parts]].astype(float)


def extract_site_features(site: Site) -> FloatArray:
    """Return (FEATURE_COUNT,) values of order 1: the slots that remain, the construction and the proportions."""
    seat, style = site.seat, site.style
    lengths = [seat.half_width, seat.depth, seat.top, seat.top - seat.underside, style.radius]
    return np.concatenate(
        [
            2 * np.sqrt(_compute_slot_fractions(site.region.state.slot_indices)),
            [site.construction is construction for construction in Construction],
            np.log(np.divide(lengths, (0.25, 0.45, 0.45, 0.06, 0.018)).clip(0.05)),
            [style.is_round, site.seat_roundness],
        ]
    )


def compute_part_distance(part: LibraryPart, points: FloatArray, slot_indices: IntArray) -> float:
    """Compute how unlike a design `part` is to the part that has the (n, 3) samples `points` with (n,) `slot_indices`.

    It is the larger of the two mean distances between the surfaces, plus a multiple of the total variation distance
    between their slots. The second term separates parts of equal outline, such as a panel and a row of slats.
    """
    distance = max(
        KDTree(reference).query(queries[:: len(queries) // _PROBE_COUNT + 1])[0].mean()
        for reference, queries in ((points, part.sample_points), (part.sample_points, points))
    )
    part_fractions = _compute_slot_fractions(part.slot_indices[part.sample_face_indices])
    return float(
        distance + _SLOT_DISTANCE_WEIGHT * abs(part_fractions - _compute_slot_fractions(slot_indices)).sum() / 2
    )


def _compute_slot_fractions(slot_indices: IntArray) -> FloatArray:
    return np.bincount(slot_indices, minlength=len(CHAIR.slots)) / len(slot_indices)
