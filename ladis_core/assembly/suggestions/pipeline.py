"""From a chair to ranked, fitted parts.

mesh -> query shape -+-> designs, built to measure and ranked -----------------------+-> selection -> suggestions
                     +-> add a part: ComplementMe -----------+-> matches -> fitting -+
                     +-> add all the rest: complementarity --+
                     +-> replace a part: interchangeability -+
"""

import re
from contextlib import suppress
from functools import partial

from ladis_core.assembly.library.index_file import IndexPaths, open_indexes
from ladis_core.assembly.library.part_library import PartLibrary
from ladis_core.assembly.library.pointnet import extract_sample_features
from ladis_core.assembly.suggestions.assembly_state import AssemblyState
from ladis_core.assembly.suggestions.candidate_search import CandidateSearch
from ladis_core.assembly.suggestions.candidate_selection import PartCandidate
from ladis_core.assembly.suggestions.designs.ranking import DesignRanking
from ladis_core.assembly.suggestions.query_shape import COMPLETENESS_THRESHOLD, QueryShape, analyze_query_shape
from ladis_core.assembly.suggestions.suggestion import PartSuggestion, Suggestions
from ladis_core.categories.chair import CHAIR
from ladis_core.editing.input_constraints import InputConstraints
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.errors import LadisError
from ladis_core.files import Document
from ladis_core.option_table import COUNT
from ladis_core.runtime.devices import limit_to_one_thread

ALL_MISSING_PARTS = "rest"
_GENERATED_NAME = re.compile(f"({'|'.join(CHAIR.parts)})-([0-9]{{1,9}})")  # a part and a seed
_PROBABILITY_SMOOTHING = 0.05  # added to the probability of each addable part
_REPLACEMENT_WEIGHT = 0.5  # of each part that a complete chair has; the weights of the addable parts sum to 1


class SuggestionPipeline:
    """Suggests parts for the one chair that `constraints` selects in `document`.

    Args:
        loader: Supplies the pose estimator and the segmenter.
        library: The generated parts.
        ranking: The network that ranks the designs.
        document: The input mesh.
        constraints: The caller's pose, selection and corrections.
        index_paths: User indexes that are searched in addition to the generated parts.
    """

    def __init__(
        self,
        loader: SceneLoader,
        library: PartLibrary,
        ranking: DesignRanking,
        document: Document,
        constraints: InputConstraints,
        index_paths: IndexPaths,
    ) -> None:
        self.models = loader.registry.load_bundle(CHAIR.name)
        self.ranking = ranking
        self.library = library.include_indexes(open_indexes(library, index_paths))
        self.document = document
        self.constraints = constraints
        self._create_suggestion = partial(PartSuggestion, loader, document)

    @limit_to_one_thread()
    def suggest_parts(self, part: str | None, count: int) -> Suggestions:
        """Return at most `count` suggestions, in order of decreasing score.

        Args:
            part: A part name, `ALL_MISSING_PARTS`, the `name` of a suggestion of one generated part, or None to
                choose the parts by their probability.
            count: The maximum number of suggestions, within the limits of `COUNT`.

        Raises:
            LadisError: An argument is invalid, the input is not a chair, or no part can be fitted.
        """
        seed_match = _GENERATED_NAME.fullmatch(part) if isinstance(part, str) else None
        if not seed_match and part not in (None, *CHAIR.parts, ALL_MISSING_PARTS):
            raise LadisError(f"part must be {', '.join(CHAIR.parts)} or {ALL_MISSING_PARTS}, not {part!r}.")
        COUNT.validate_value(count)
        search = self._create_search()
        query = search.query
        if part == ALL_MISSING_PARTS and not query.addable_parts:
            return Suggestions(query, [])

        if seed_match:
            candidates = search.rebuild_generated_part(seed_match[1], int(seed_match[2]))
            suggestions = [self._create_suggestion(query, candidate) for candidate in candidates]
        elif part:
            suggestions = self._suggest_named_part(search, part, count)
        else:
            suggestions = self._suggest_any_parts(search, count)
        if not suggestions:
            noun = part if part in CHAIR.parts else "part"
            raise LadisError(f"No {noun} in the library can be joined to this chair.")
        return Suggestions(query, sorted(suggestions, key=lambda suggestion: -suggestion.score))

    @limit_to_one_thread()
    def assemble_shape(self) -> Suggestions:
        """Add the most probable part until the chair is complete. Suggestion i has the first i + 1 parts."""
        search = self._create_search()
        query = search.query
        state = AssemblyState.from_encoding(query.encoding)
        addable_parts = list(query.addable_parts)
        required_parts = list(query.missing_parts)
        is_complete = query.is_whole
        steps: list[PartCandidate] = []
        while addable_parts and not is_complete:
            if required_parts:
                part_name = required_parts.pop(0)
            else:
                part_name = max(addable_parts, key=self.library.predict_next_parts(state.samples).__getitem__)
            addable_parts.remove(part_name)
            candidates = search.find_additions(state, part_name, 1)
            if not candidates:
                raise LadisError(f"No {part_name} in the library can be joined to this chair.")
            steps.append(candidates[0])
            state = candidates[0].assembly_state
            if not required_parts:
                is_complete = self.library.estimate_completeness(state.samples) > COMPLETENESS_THRESHOLD
        return Suggestions(query, (self._create_suggestion(query, *steps[: i + 1]) for i in range(len(steps))))

    def _create_search(self) -> CandidateSearch:
        query = analyze_query_shape(self.models, self.library, self.document, self.constraints)
        return CandidateSearch(self.library, self.ranking, query)

    def _suggest_any_parts(self, search: CandidateSearch, count: int) -> list[PartSuggestion]:
        """Divide `count` among the parts by the scores of their suggestions.

        A generated part is suggested only for a part that the chair needs, or if no design fits at all.
        """
        part_weights = self._compute_part_weights(search.query)
        quotients: dict[PartSuggestion, float] = {}
        for uses_generated_parts in (False, True):
            for name, weight in part_weights.items():
                # The Sainte-Laguë method: a part's i-th score has the divisor 2 i + 1, and is at most its weight.
                min_quotient = sorted([0.0] * count + list(quotients.values()))[-count]
                if not (part_count := sum(weight / (2 * rank + 1) > min_quotient for rank in range(count))):
                    break
                may_generate = uses_generated_parts or name in search.query.missing_parts
                with suppress(LadisError):  # For example, the part cannot be removed.
                    group = self._suggest_named_part(search, name, part_count, weight, may_generate)
                    quotients |= {item: item.score / (2 * rank + 1) for rank, item in enumerate(group)}
            if quotients:
                break
        return sorted(quotients, key=quotients.__getitem__, reverse=True)[:count]

    def _compute_part_weights(self, query: QueryShape) -> dict[str, float]:
        """Return the weights of the parts to add and, on a complete chair, to replace, in decreasing order."""
        if "seat" in query.missing_parts:
            return {"seat": 1.0}
        probabilities = self.library.predict_next_parts(extract_sample_features(query.encoding.samples))
        names = [name for name in query.addable_parts if name != "arms" or "back" in query.part_names]
        smoothed = {name: probabilities[name] + _PROBABILITY_SMOOTHING for name in names}
        weights = {name: probability / sum(smoothed.values()) for name, probability in smoothed.items()}
        if query.is_whole or not weights:
            weights |= {name: _REPLACEMENT_WEIGHT for name in ("back", "base", "arms") if name in query.part_names}
        return dict(sorted(weights.items(), key=lambda item: -item[1]))

    def _suggest_named_part(
        self,
        search: CandidateSearch,
        part_name: str,
        count: int,
        weight: float = 1.0,
        uses_generated_parts: bool = True,
    ) -> list[PartSuggestion]:
        query = search.query
        state = AssemblyState.from_encoding(query.encoding)
        seat_steps = []
        if part_name == ALL_MISSING_PARTS:
            candidates = search.find_completions(state, count)
        elif part_name in query.part_names:
            candidates = search.find_replacements(part_name, count, uses_generated_parts)
        elif "seat" in query.missing_parts and part_name != "seat":  # The part needs a seat to attach to.
            seat_steps = search.find_additions(state, "seat", 1)
            if not seat_steps:
                return []
            candidates = search.find_additions(seat_steps[0].assembly_state, part_name, count)
        else:
            candidates = search.find_additions(state, part_name, count, uses_generated_parts)
        return [self._create_suggestion(query, *seat_steps, candidate, weight=weight) for candidate in candidates]
