"""Selects, from the library's ranking, a few parts that fit the chair and differ from each other."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.library.part_library import RetrievalMatch
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.library.retrieval_model import RetrievalModel
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.assembly.suggestions.assembly_state import AssemblyState
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.part_fitting import fit_part
from ladis_core.assembly.suggestions.source_part import SourcePart
from ladis_core.geometry.surface_sampling import sample_surface

ASSEMBLY_ORDER = ("seat", "base", "back", "arms")  # each part attaches to earlier ones
_TEMPERATURE = 6.0  # The networks are sensitive to proportions, which fitting changes anyway.
_ATTEMPTS_PER_RESULT = 6
_CANDIDATES_PER_RESULT = 3
_PENALTY_PER_FACE = 2e-4
_MAX_PENALIZED_FACE_COUNT = 2000
_SIMILARITY_BANDWIDTH = 0.05  # of the Gaussian kernel on the mean distance between two parts
_SIMILARITY_PROBE_COUNT = 60
_DUPLICATE_TOLERANCE = 0.006  # mean distance between two parts, in addition to their sample spacing
_MAX_HEIGHT_RATIOS = {"back": 1.4, "arms": 0.55}  # height above the seat, over the seat's depth


@dataclass(frozen=True, eq=False)
class PartCandidate:
    """One design, or the parts of one library chair, fitted to the chair."""

    name: str  # is the same on every call
    parts: tuple[LibraryPart, ...]  # in `ASSEMBLY_ORDER`
    previous_state: AssemblyState  # the chair with all of `parts` except the last
    log_score: float  # at most 0
    title_suffix: str = ""  # distinguishes the candidates of one style
    create_copies: Callable[[], dict[int, Submesh]] = dict  # that replace members of the last part, by member index

    @cached_property
    def assembly_state(self) -> AssemblyState:
        """The chair with all of `parts`."""
        return self.previous_state.add_part(self.parts[-1], self.create_copies())

    @property
    def face_counts(self) -> list[int]:
        """The number of triangles of each of `parts`, after copies have replaced members."""
        last_count = len(self.assembly_state.graft.faces) - len(self.previous_state.graft.faces)
        return [*(len(part.faces) for part in self.parts[:-1]), last_count]

    @property
    def title(self) -> str:
        """The titles of `parts`, separated by commas."""
        return ", ".join(part.title for part in self.parts) + self.title_suffix

    @property
    def points(self) -> FloatArray:
        """(n, 3) surface samples of `parts`."""
        return np.concatenate([part.sample_points for part in self.parts])


def select_candidates(
    model: RetrievalModel, region: AttachmentRegion, matches: Sequence[RetrievalMatch], count: int
) -> list[PartCandidate]:
    """Fit the best matches and select a diverse subset.

    The log score is (log p - log p_best) / `_TEMPERATURE`, minus the mean over the parts of the fit penalty and the
    face penalty.

    Args:
        model: Predicts the height of an added back or arms.
        region: The region for the first part of each match, in `ASSEMBLY_ORDER`.
        matches: In order of decreasing probability.
        count: The maximum number of results.

    Returns:
        The candidates, in order of decreasing score. None duplicates another or the removed part.
    """
    selected: list[PartCandidate] = []
    excluded_shapes = [region.removed_samples[:, :3]] if region.is_replacement else []
    candidates = list(order_by_coverage(_fit_best_matches(model, region, matches, count)))
    # One candidate of each style precedes the second of any.
    ranks = _count_earlier_repeats([candidate.title for candidate in candidates])
    for candidate in (candidates[index] for index in np.argsort(ranks, kind="stable")):
        if len(selected) == count:
            break
        if not any(_is_duplicate(candidate.points, points) for points in excluded_shapes):
            selected.append(candidate)
            excluded_shapes.append(candidate.points)
    return _qualify_repeated_titles(sorted(selected, key=lambda candidate: -candidate.log_score))


def _count_earlier_repeats(titles: Sequence[str]) -> list[int]:
    """Return, for each of `titles`, how many equal ones precede it."""
    return [titles[:index].count(title) for index, title in enumerate(titles)]


def _qualify_repeated_titles(candidates: Sequence[PartCandidate]) -> list[PartCandidate]:
    """Append to each shared title its piece count, and a variant number where that is shared too."""
    title_counts = Counter(candidate.title for candidate in candidates)
    qualifiers = []
    for candidate in candidates:
        piece_count = sum(len(np.unique(part.member_indices)) for part in candidate.parts)
        qualifiers.append(f" in {piece_count} pieces" if title_counts[candidate.title] > 1 and piece_count > 1 else "")
    ranks = _count_earlier_repeats([item.title + text for item, text in zip(candidates, qualifiers, strict=True)])
    return [
        replace(candidate, title_suffix=qualifier + (f", variant {rank + 1}" if rank else ""))
        for candidate, qualifier, rank in zip(candidates, qualifiers, ranks, strict=True)
    ]


def _fit_best_matches(
    model: RetrievalModel, region: AttachmentRegion, matches: Sequence[RetrievalMatch], result_count: int
) -> list[PartCandidate]:
    candidates = []
    part_count = len(matches[0].part_names) if matches else 1  # The cost of a fit is proportional to it.
    for match in matches[: _ATTEMPTS_PER_RESULT * (result_count + 2) // part_count]:
        retrieval_log_score = (match.log_probability - matches[0].log_probability) / _TEMPERATURE
        if candidate := _fit_match(model, region, match, retrieval_log_score):
            candidates.append(candidate)
        if len(candidates) > max(_CANDIDATES_PER_RESULT // part_count, 1) * result_count:
            break
    return candidates


def order_by_coverage(candidates: Sequence[PartCandidate]) -> Iterator[PartCandidate]:
    """Greedily maximize the facility-location objective: sum over j of score_j * max over selected i of sim(i, j)."""
    if not candidates:
        return
    shapes = [candidate.points for candidate in candidates]
    probes = np.array(
        [points[np.linspace(0, len(points) - 1, _SIMILARITY_PROBE_COUNT, dtype=int)] for points in shapes]
    )
    distances = np.array([KDTree(points).query(probes)[0].mean(axis=1) for points in shapes])
    similarities = np.exp(-((np.maximum(distances, distances.T) / _SIMILARITY_BANDWIDTH) ** 2))
    scores = np.exp([candidate.log_score for candidate in candidates])
    coverage = np.zeros(len(candidates))
    remaining_indices = list(range(len(candidates)))
    while remaining_indices:
        gains = np.maximum(similarities[remaining_indices] - coverage, 0) @ scores
        best_index = remaining_indices.pop(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[best_index])
        yield candidates[best_index]


def _fit_match(
    model: RetrievalModel, region: AttachmentRegion, match: RetrievalMatch, log_score: float
) -> PartCandidate | None:
    parts: list[LibraryPart] = []
    for part_name in sorted(match.part_names, key=ASSEMBLY_ORDER.index):
        if parts:
            region = AttachmentRegion(part_name, region.state.add_part(parts[-1], {}))
        source = SourcePart(match.parts, part_name)
        fit = fit_part(source, region, _estimate_top_height(model, region, source.part))
        if fit is None:
            return None
        parts.append(fit.part)
        face_penalty = _PENALTY_PER_FACE * min(len(fit.part.faces), _MAX_PENALIZED_FACE_COUNT)
        log_score -= (fit.penalty + face_penalty) / len(match.part_names)
    return PartCandidate(match.name, tuple(parts), region.state, log_score)


def _estimate_top_height(model: RetrievalModel, region: AttachmentRegion, part: LibraryPart) -> float | None:
    """For a back or arms, return the height of the removed part, or else that from the placement network."""
    if part.name not in _MAX_HEIGHT_RATIOS:
        return None
    if region.is_replacement:
        return float(region.removed_samples[:, 2].max())
    part_samples = extract_sample_features(sample_surface(part.vertices, part.faces, 256))
    predicted_height = model.predict_placement_box(region.state.samples, part_samples)[1, 2]
    max_height = region.seat_frame.top + _MAX_HEIGHT_RATIOS[part.name] * region.seat_frame.depth
    return float(min(predicted_height, max_height))


def _is_duplicate(first_points: FloatArray, second_points: FloatArray) -> bool:
    """The threshold includes the sample spacing, which grows with a part's area."""
    first_tree = KDTree(first_points)
    second_tree = KDTree(second_points)
    spacing = max(tree.query(tree.data, 2)[0][:, 1].mean() for tree in (first_tree, second_tree))
    distance = max(first_tree.query(second_points)[0].mean(), second_tree.query(first_points)[0].mean())
    return bool(distance < np.hypot(spacing, _DUPLICATE_TOLERANCE))
