"""Applies the restructuring clauses of a prompt to one object, in dependency order."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from torch import Tensor

from ladis_core.assembly.landmarks.object_landmarks import (
    ChairLandmarks,
    Landmarks,
    UnsupportedChangeError,
    create_landmarks,
)
from ladis_core.assembly.restructuring.members.operations import (
    apply_member_clause,
    compute_target_count,
    create_satisfied_error,
    select_rows,
)
from ladis_core.assembly.restructuring.operation_ranking import (
    RankedOperation,
    create_linear_operation,
    select_best_operation,
)
from ladis_core.assembly.restructuring.operation_registry import OPERATION_REGISTRY
from ladis_core.assembly.restructuring.slats import SlatRow
from ladis_core.assembly.restructuring.structure_features import compute_structure_features
from ladis_core.assembly.restructuring.verification import validate_both_sides_removed, validate_graft
from ladis_core.autoencoder.encoder import Encoding, encode_mesh
from ladis_core.categories.chair.structure_features import BACK_TYPES, BASE_TYPES, OPTIONAL_PARTS, STRUCTURE_FEATURES
from ladis_core.editing.model_bundle import ModelBundle
from ladis_core.editing.options import EditOptions
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.pose import CANONICAL_AXES, Pose
from ladis_core.language import Clause

MIN_OPERATION_SCORE = 0.5
# A part follows the parts that support it.
_BUILD_ORDER = (
    *BASE_TYPES,
    "legs",
    "back",
    *BACK_TYPES,
    "headboard",
    "footboard",
    "slats",
    "cushions",
    *OPTIONAL_PARTS,
    "shelves",
)


class OperationSequence:
    """Selects an operation for each of `clauses`, and applies removals first and then additions.

    Attributes:
        graft: The composition of all operations, in the canonical frame of `encoding`.
        ranked_operations: The operation for each clause.
        report: One line for each operation, in the order of application.

    Raises:
        LadisError: Two clauses conflict, or an operation cannot be applied to this object.
    """

    def __init__(
        self, models: ModelBundle, encoding: Encoding, clauses: Sequence[Clause], options: EditOptions
    ) -> None:
        self.models = models
        self.options = options
        self.graft = Graft.from_unchanged_mesh(encoding.vertices, encoding.faces)
        self.report: list[str] = []
        self._source = encoding
        landmarks = self._create_landmarks(replace(encoding, pose=Pose(CANONICAL_AXES, np.zeros(3), 1.0)))
        self._is_chair = isinstance(landmarks, ChairLandmarks)
        if isinstance(landmarks, ChairLandmarks):
            self._source_features = compute_structure_features(landmarks)
        self.ranked_operations = [self._select_operation(clause) for clause in clauses]
        requests = list(zip(clauses, self.ranked_operations, strict=True))
        _validate_compatibility(requests)
        requests.sort(key=_get_build_rank)

        for index, (clause, operation) in enumerate(requests):
            if index:
                landmarks = self._encode_result()
            try:
                if isinstance(landmarks, ChairLandmarks) and clause.attribute in STRUCTURE_FEATURES:
                    features = compute_structure_features(landmarks) if index else self._source_features
                    graft, line = self._apply_operation(landmarks, features, clause, operation)
                else:
                    graft, line = apply_member_clause(landmarks, clause, options.strength)
                if operation.sign < 0 and operation.feature_name in OPTIONAL_PARTS:
                    validate_both_sides_removed(landmarks, graft, operation.feature_name)
                validate_graft(landmarks, graft)
            except UnsupportedChangeError as error:
                raise LadisError(f'"{clause.text}" {error}.{self._format_suggestion()}') from None
            self.report.append(line)
            graft = graft.to_world_frame(landmarks.encoding.pose, landmarks.encoding.vertices, self.graft.vertices)
            self.graft = self.graft.compose_with(graft)

    def _select_operation(self, clause: Clause) -> RankedOperation:
        """Rank a chair's structure operations in the joint space. Any other operation is the label of `clause`."""
        step_count = self.options.steps
        if not self._is_chair or clause.attribute not in STRUCTURE_FEATURES:
            return create_linear_operation(clause.attribute, clause.sign, step_count)
        return select_best_operation(self.models.joint_space, self._source_features, clause.feature, step_count)

    def _create_landmarks(self, encoding: Encoding) -> Landmarks:
        """Return the landmarks of `encoding`, whose world frame is the canonical frame of the source."""
        return create_landmarks(encoding, self.options.scale.metres_per_unit, self._source.pose.size)

    def _encode_result(self) -> Landmarks:
        faces = self.graft.get_result_faces(self._source.faces)
        corrections = np.full(len(faces), -1)
        return self._create_landmarks(
            encode_mesh(self.models.segmenter, self.graft.vertices, faces, CANONICAL_AXES, corrections)
        )

    def _apply_operation(
        self, landmarks: ChairLandmarks, features: Tensor, clause: Clause, operation: RankedOperation
    ) -> tuple[Graft, str]:
        """Return the graft of `operation` on the current chair, and its line of the report."""
        name, sign = operation.feature_name, operation.sign
        if (score := float(operation.scores[-1])) < MIN_OPERATION_SCORE:
            raise UnsupportedChangeError(
                f"matches no operation on parts (best score {score:.2f}, minimum {MIN_OPERATION_SCORE})"
            )
        if name == "slats":
            return _change_slat_count(landmarks, replace(clause, attribute=name, sign=sign), self.options.strength)

        is_satisfied = _has_feature(features, name) == (sign > 0)
        was_satisfied = _has_feature(self._source_features, name) == (sign > 0)
        if is_satisfied and was_satisfied and name == "four legs":  # It may have middle legs too.
            return apply_member_clause(landmarks, replace(clause, attribute=name), self.options.strength)
        if is_satisfied and was_satisfied and (name, sign) != ("cushion", 1):  # cushions can be stacked
            raise create_satisfied_error(landmarks, name, sign)
        if is_satisfied and sign < 0:  # An earlier operation has removed this part too.
            return landmarks.identity_graft, _format_report_line(name, sign)
        return OPERATION_REGISTRY[name, sign](landmarks), _format_report_line(name, sign)

    def _format_suggestion(self) -> str:
        if not self._is_chair:
            return ""
        height_attribute = "back height" if _has_feature(self._source_features, "back") else "seat height"
        width_prompt = self.models.prompt_parser.get_example_prompt("seat width", 1)
        height_prompt = self.models.prompt_parser.get_example_prompt(height_attribute, 1)
        return f' Try "{width_prompt}" or "{height_prompt}".'


def _get_build_rank(request: tuple[Clause, RankedOperation]) -> tuple[bool, int]:
    return request[1].sign > 0, _BUILD_ORDER.index(request[1].feature_name)


def _change_slat_count(landmarks: ChairLandmarks, clause: Clause, strength: float) -> tuple[Graft, str]:
    """Change the slats of a back that has a frame, or else every row of slats, such as those of a bench."""
    try:
        slat_row = SlatRow(landmarks)
    except UnsupportedChangeError:
        if not select_rows(landmarks, "slats"):
            raise
        return apply_member_clause(landmarks, clause, strength)
    source_count = len(slat_row.submeshes)
    if (count := compute_target_count(source_count, clause, strength)) == source_count:
        raise create_satisfied_error(landmarks)
    return slat_row.redistribute_slats(count), f"slats {source_count} to {count}"


def _has_feature(features: Tensor, name: str) -> bool:
    return bool(features[STRUCTURE_FEATURES.index(name)])


def _format_report_line(feature_name: str, sign: int) -> str:
    if feature_name in OPTIONAL_PARTS:
        return f"{feature_name} {'added' if sign > 0 else 'removed'}"
    part = "base" if feature_name in BASE_TYPES else "back"
    return f"{part} changed to {feature_name.removesuffix(f' {part}')}"


def _validate_compatibility(requests: Sequence[tuple[Clause, RankedOperation]]) -> None:
    """Reject two types for the same part, and a back type together with the back's removal."""
    for (first_clause, first), (second_clause, second) in combinations(requests, 2):
        names = {first.feature_name, second.feature_name}
        removes_back = any((operation.feature_name, operation.sign) == ("back", -1) for operation in (first, second))
        if names <= set(BACK_TYPES) or names <= set(BASE_TYPES) or (removes_back and names & set(BACK_TYPES)):
            raise LadisError(
                f'"{first_clause.text}" and "{second_clause.text}" contradict each other. Ask for one or the other.'
            )
