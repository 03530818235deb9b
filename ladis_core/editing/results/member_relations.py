"""Solve the relations that have single members on either side: "as thick as the top rail", "level with the left arm".

No solver measures both sides of such a relation. Its reference is measured here and handed to the subject's solver as
a constant, which is iterated to a fixed point because the edit may change the reference.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.categories.dimension import DimensionValues
from ladis_core.editing.members.member_graph import build_joint_graph
from ladis_core.editing.members.member_selection import select_members
from ladis_core.editing.members.member_solver import TARGET_TOLERANCE
from ladis_core.editing.requests.edit_request import EditRequest
from ladis_core.editing.results.edit_result import Edit
from ladis_core.editing.scene import SceneObject
from ladis_core.errors import LadisError
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.notes.clauses import Constraint, MemberConstraint, MemberMeasure
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.transfer.members.attributes import MemberOperator

MAX_PASS_COUNT = 4
MAX_ERROR_RATIO = 0.5  # between consecutive passes that converge
OFFSET_TOLERANCE = 2 * TARGET_TOLERANCE

Relation = Constraint | MemberConstraint


def bind_member_relations(request: EditRequest, vertices: FloatArray | None = None) -> EditRequest:
    """Return `request` with the `offset` of each relation, measured at the edited (n, 3) `vertices`, if given.

    Raises:
        LadisError: An object lacks a side of a relation, or the objects need different offsets.
    """
    if not _list_relations(request):
        return request

    def compute_offset(clause: Relation) -> float:
        offsets = [_RelationMeasurer(request, item, clause).compute_offset(vertices) for item in request.scene.objects]
        if np.ptp(offsets) > OFFSET_TOLERANCE:
            raise LadisError(f'"{clause.text}" gives each of these objects another value. Edit them one at a time.')
        return offsets[0]

    def bind_part_clause(clause: Clause) -> Clause:
        if not isinstance(clause, Constraint) or not clause.needs_offset:
            return clause
        return replace(clause, offset=compute_offset(clause))

    def bind_member_clause(clause: MemberClause) -> MemberClause:
        if not isinstance(clause, MemberConstraint) or not clause.needs_offset:
            return clause
        offset, proxy_clause = compute_offset(clause), clause.proxy_clause
        if isinstance(proxy_clause, Constraint):
            proxy_clause = replace(proxy_clause, offset=offset)
        return replace(clause, offset=offset, proxy_clause=proxy_clause)

    parsed = replace(
        request.parsed,
        part_clauses=list(map(bind_part_clause, request.parsed.part_clauses)),
        member_clauses=list(map(bind_member_clause, request.parsed.member_clauses)),
    )
    return replace(request, parsed=parsed)


def solve_member_relations(request: EditRequest, run_request: Callable[[EditRequest], Edit]) -> Edit:
    """Call `run_request` until the offsets of `request`, a result of `bind_member_relations`, hold on its result.

    Raises:
        LadisError: A reference keeps changing with its subject.
    """
    if not (relations := _list_relations(request)):
        return run_request(request)
    parsed, previous_error = request.parsed, np.inf
    others = replace(
        parsed,
        part_clauses=[clause for clause in parsed.part_clauses if clause not in relations],
        member_clauses=[clause for clause in parsed.member_clauses if clause not in relations],
    )
    if others.member_clauses or any(not clause.is_hold for clause in others.part_clauses):
        with suppress(LadisError):  # The other clauses alone give a better first estimate than the source.
            request = bind_member_relations(request, run_request(replace(request, parsed=others)).steps[-1].vertices)
    for _ in range(MAX_PASS_COUNT):
        edit, relations = run_request(request), _list_relations(request)
        request = bind_member_relations(request, edit.steps[-1].vertices)
        errors = np.abs([new.offset - old.offset for old, new in zip(relations, _list_relations(request), strict=True)])
        if errors.max() < OFFSET_TOLERANCE:
            return edit
        if errors.max() > MAX_ERROR_RATIO * previous_error:
            break
        previous_error = errors.max()
    raise LadisError(
        f'"{relations[errors.argmax()].text}" cannot be met, because changing one side changes the other. '
        "Keep the other's part as it is, or give a figure."
    )


def _list_relations(request: EditRequest) -> list[Relation]:
    return [clause for clause in request.parsed.list_clauses() if isinstance(clause, Relation) and clause.needs_offset]


class _RelationMeasurer:
    """Measures both sides of `clause` on one object of `request`, in canonical units."""

    def __init__(self, request: EditRequest, scene_object: SceneObject, clause: Relation) -> None:
        self._request, self._scene_object, self._clause = request, scene_object, clause
        self._context = scene_object.context

    def compute_offset(self, edited_vertices: FloatArray | None) -> float:
        """Return what the subject's solver must add to its target, given the document's (n, 3) `edited_vertices`."""
        clause, source = self._clause, self._context.encoding.vertices
        vertices = source
        if edited_vertices is not None:
            vertices = self._scene_object.pose.to_canonical_points(edited_vertices[self._scene_object.vertex_indices])
        if clause.member_reference:
            offset = clause.factor * self._measure_members(clause.member_reference, vertices)
        else:
            offset = clause.factor * self._measure_dimension(clause.reference, vertices)
        if not isinstance(clause, MemberConstraint):
            return offset
        if isinstance(clause.proxy_clause, Constraint):  # Its solver measures the whole part, on both sides.
            assert clause.member_subject
            before, after = (self._measure_members(clause.member_subject, points) for points in (source, vertices))
            if abs(after - before) < OFFSET_TOLERANCE:
                return offset - before + self._measure_dimension(clause.proxy_clause.dimension, source)
            return clause.offset + self._compute_side_error(clause.proxy_clause, offset - before, after - before)
        if clause.reference:  # Its solver adds the source's value.
            offset -= clause.factor * self._measure_dimension(clause.reference, source)
        if clause.member_subject and clause.action == "position":  # Its solver measures the center, and not the top.
            center = self._measure_members(clause.member_subject._replace(attribute="position"), source)
            offset += center - self._measure_members(clause.member_subject, source)
        return offset

    def _compute_side_error(self, clause: Clause, distance: float, change: float) -> float:
        """Return what a one-sided subject still needs after `change`, from an initial `distance` to its reference."""
        quantity = clause.quantity
        assert quantity
        unit_scale = self._request.unit_scales[self._request.scene.objects.index(self._scene_object)]
        required_change = distance + (quantity.value and unit_scale.from_meters(quantity.value))
        error = required_change - change / (self._request.options.strength * clause.strength)
        return {"at most": min(error, 0), "at least": max(error, 0)}.get(quantity.relation, error)

    def _measure_dimension(self, name: str, vertices: FloatArray) -> float:
        encoding = self._context.encoding
        if name not in self._context.dimensions:
            raise LadisError(f'"{self._clause.text}" needs {encoding.category.dimensions[name].requirement}.')
        return DimensionValues(encoding.category.dimensions, DeformedSamples(encoding, vertices))[name]

    def _measure_members(self, measure: MemberMeasure, vertices: FloatArray) -> float:
        """Return the median of `measure` over its members, at the canonical (n, 3) `vertices`."""
        context, attribute = self._context, measure.attribute
        if measure.selector.noun:
            members = select_members(context, measure.selector, self._request.detect_part)
        else:
            targets = self._request.targets[self._request.scene.objects.index(self._scene_object)]
            members = next((faces for clause, faces in targets if not clause.selector.noun), [])
        if not members:
            raise LadisError(
                f'"{self._clause.text}" finds no {measure.selector.format_phrase()} on this '
                f"{context.encoding.category.noun}. Give a figure instead."
            )
        if attribute in ("top", "span"):
            corners = [vertices[context.encoding.faces[faces].ravel()] for faces in members]
            values = [points[:, 2].max() if attribute == "top" else np.ptp(points[:, 0]) for points in corners]
        else:
            joints, indices = build_joint_graph(context, members)
            is_dependent, up = joints.find_dependents(indices), np.eye(3)[2]
            values = [
                MemberOperator(joints, index, attribute, is_dependent, up).measure_value(vertices) for index in indices
            ]
        return float(np.median(values))
