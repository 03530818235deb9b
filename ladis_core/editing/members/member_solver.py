"""Carry out one clause on some members of one shape, and refuse a result that is broken."""

import re
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.categories.member_vocabulary import MemberAttribute
from ladis_core.editing.members.member_graph import build_joint_graph
from ladis_core.editing.members.member_selection import describe_member
from ladis_core.editing.members.member_targets import compute_target, format_change, format_values
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.errors import LadisError
from ladis_core.language.members.member_clauses import MemberClause
from ladis_core.language.notes.clauses import MemberConstraint
from ladis_core.measurement.unit_scale import UnitScale
from ladis_core.transfer.members.anchors import find_anchor_parameter, level_feet
from ladis_core.transfer.members.attributes import MemberOperator
from ladis_core.transfer.members.edge_loops import count_member_cuts
from ladis_core.transfer.members.joint_graph import FLOOR_TOLERANCE
from ladis_core.transfer.members.propagation import Propagation
from ladis_core.transfer.members.sliding import find_shelf_rails
from ladis_core.transfer.members.validation import find_defect, find_overlap

BISECTION_COUNT = 5
MIN_PLAIN_FRACTION = 0.3  # a request without a figure is reduced to what works, but to no less than this
FIGURE_TOLERANCE = 0.12  # of the requested change
STOCK_TOLERANCE = 0.25  # the relative difference up to which two members are of the same stock
TARGET_TOLERANCE = 2e-4  # as a fraction of the longest side, like the next four
MIN_LENGTH_CHANGE = 1e-5
MAX_FOOT_HEIGHT = 0.002
MIN_LIFT = 0.001
MIN_LATERAL_OFFSET = 0.03  # of a member whose outward direction is to the side
MIN_FRACTION_CHANGE = 0.03  # of taper or roundness
MIN_LOCKED_WEIGHT = 0.9  # the mean over the vertices of a member that is skipped
MIN_AXIS_COSINE = 0.8  # between a member and the coordinate axis along which it runs
MIN_PLAIN_DELIVERY = 0.4  # the fraction of a change without a figure that the median member must reach
DELIVERY_TOLERANCE = 0.02  # within which no second pass corrects the delivered fraction
CORRECTABLE_DELIVERY_RANGE = (0.6, 1.6)


class _Result(NamedTuple):
    fraction: float  # of the requested change
    displacements: FloatArray
    values: FloatArray  # (k,) the attribute of each member
    follower_count: int
    defect: str | None


class MemberSolver:
    """One clause, the face indices of each of its `members`, and (n,) `lock_weights` for the vertices."""

    def __init__(
        self,
        context: ShapeContext,
        clause: MemberClause,
        members: list[IntArray],
        unit_scale: UnitScale,
        strength: float,
        lock_weights: FloatArray,
    ) -> None:
        self.context, self.clause, self._unit_scale = context, clause, unit_scale
        welded_indices = context.members.graph.welded_indices
        self._lock_weights = np.zeros(len(lock_weights))
        np.maximum.at(self._lock_weights, welded_indices, lock_weights)
        self._joints, indices = build_joint_graph(context, members)
        weights = {member: self._lock_weights[self._joints.get_vertex_indices(member)].mean() for member in indices}
        if not (indices := [member for member in indices if weights[member] < MIN_LOCKED_WEIGHT]):
            raise self._create_error("cannot be done while that region is locked")
        self._is_dependent = self._joints.find_dependents(indices)

        centers = [self._joints.get_shape(member).center for member in indices]
        if re.search(r"\b(?:apart|together)\b", clause.text) and np.ptp(centers, axis=0).argmax() == 2:
            raise self._create_error(
                "changes the spacing of a stack. Move one member up or down, or change their count"
            )

        operators = [self._create_operator(member) for member in indices]
        sources = np.array([operator.measure_value() for operator in operators])
        targets = np.array([compute_target(operator, clause, unit_scale, strength, context) for operator in operators])
        min_change = MIN_FRACTION_CHANGE if clause.action in ("taper", "roundness") else MIN_LENGTH_CHANGE
        is_changed = np.abs(targets - sources) > min_change
        if isinstance(clause, MemberConstraint) and clause.is_same_stock:
            is_changed &= np.abs(sources / context.dimensions[clause.reference] - 1) < STOCK_TOLERANCE
        if not is_changed.any():
            raise self._create_error(f"is true already ({format_values(operators[0], unit_scale, sources[0])})")
        self._operators = [operator for operator, is_used in zip(operators, is_changed, strict=True) if is_used]
        self._sources, self._changes = sources[is_changed], (targets - sources)[is_changed]
        self._targets = targets[is_changed]
        self._value_offsets = 0 * self._targets  # what the prompt's other clauses add to each value
        self._previous_trial: tuple[FloatArray, FloatArray] | None = None  # changes, and the values that they gave

    @cached_property
    def displacements(self) -> FloatArray:
        """(n, 3) of the shape's vertices, in its canonical frame, without `lift`."""
        return self._result.displacements[self.context.members.graph.welded_indices]

    @cached_property
    def lift(self) -> float:
        """How far the whole shape must rise to stay on the floor, if all of its feet move alike."""
        joints = self._joints
        feet = np.flatnonzero(joints.vertices[:, 2] < joints.floor_height + MAX_FOOT_HEIGHT)
        moved_heights = joints.vertices[:, 2] + self.displacements[:, 2]
        if self._lock_weights.any() or not self.displacements[feet, 2].all():
            return 0.0
        lift = joints.floor_height - moved_heights[joints.graph.faces].min()
        return float(lift) if abs(lift) > MIN_LIFT else 0.0

    @property
    def has_target_value(self) -> bool:
        """Whether the clause states a value that each member can reach by itself, and not a change."""
        quantity = self.clause.proxy_clause and self.clause.proxy_clause.quantity
        return bool(quantity and quantity.relation != "by" and not self._moves_all_feet)

    def compensate_targets(self, vertices: FloatArray, is_final: bool) -> bool:
        """Correct the changes for the effect of the other clauses, and return whether any needed it.

        `vertices` are the (n, 3) canonical positions after all the clauses, such as one that lengthens the legs.
        With `is_final`, they are only measured for the report.
        """
        values = np.array([operator.measure_value(vertices) for operator in self._operators])
        errors = self._targets - values
        self._value_offsets = values - self._result.values
        if is_final or np.abs(errors).max() < TARGET_TOLERANCE or self._result.fraction < 1:
            return False
        slopes = np.ones(len(values))
        if self._previous_trial:  # A secant step, because a longer leg also lengthens a slide along it.
            changes, previous_values = self._previous_trial
            steps = self._changes - changes
            slopes = np.divide(values - previous_values, steps, out=slopes, where=steps != 0).clip(0.5, 2)
        self._previous_trial = self._changes, values
        self._changes = self._changes + errors / slopes
        for name in ("_result", "displacements", "lift"):
            vars(self).pop(name, None)
        return True

    def validate_result(self, may_subdivide: bool) -> None:
        """Raise LadisError if the result is broken, or is not what the clause asks for."""
        result, has_figure = self._result, bool(self.clause.proxy_clause and self.clause.proxy_clause.quantity)
        is_reduced = result.fraction < (1 if has_figure else MIN_PLAIN_FRACTION)
        delivered = (result.values - self._sources) / (max(result.fraction, 1e-9) * self._changes)
        if self._moves_all_feet:
            delivered = np.median(delivered, keepdims=True)
        is_met = (
            np.abs(delivered - 1).max() < FIGURE_TOLERANCE if has_figure else np.median(delivered) > MIN_PLAIN_DELIVERY
        )
        if self._lock_weights.any() and (is_reduced or not is_met):
            raise self._create_error("cannot be done while that region is locked")
        if is_reduced:
            limit = format_change(
                self._operators[0], self._unit_scale, self._sources[0], result.fraction * self._changes[0]
            )
            remedy = f"The most that works is {limit}" if result.fraction else "Even a small amount does"
            raise self._create_error(f"would {result.defect}. {remedy}")
        if is_met:
            return
        if may_subdivide and self.clause.action in ("curve", "roundness"):
            raise self._create_error(
                "needs more vertices than this mesh has there. Allow Add Edge Loops (subdivide=True)"
            )
        worst = int(np.abs(delivered - 1).argmax())
        nearest = format_values(self._operators[worst], self._unit_scale, result.values[worst])
        raise self._create_error(f"is past the limit of this member ({nearest})")

    def find_combined_defect(self, displacements: FloatArray) -> str | None:
        """Return what the (n, 3) `displacements` of all the clauses together would break at these members."""
        members = [operator.member for operator in self._operators]
        return find_defect(self._joints, displacements, members, members, checks_collisions=False)

    def format_report(self) -> list[str]:
        """Return a line for each distinct change, with the members to which it applies."""
        names_by_change: dict[str, list[str]] = {}
        values = self._result.values + self._value_offsets
        for operator, before, after in zip(self._operators, self._sources, values, strict=True):
            name = describe_member(self.context, self._joints.get_face_indices(operator.member))
            names_by_change.setdefault(format_values(operator, self._unit_scale, before, after), []).append(name)
        lines, phrase = [], self.clause.selector.format_phrase()
        for change, names in names_by_change.items():
            counted_names = (
                name if names.count(name) == 1 else f"{names.count(name)} {name}s" for name in dict.fromkeys(names)
            )
            is_named = len(self._operators) == 1 and set(names[0].split()) <= set(phrase.split())
            detail = "" if is_named else f" ({', '.join(counted_names)})"
            lines.append(f"{phrase}{detail}: {change}")
        if count := self._result.follower_count:
            lines.append(f"{count} adjoining member{'s' * (count > 1)} moved to stay joined")
        return lines

    def count_cuts(self, segments: FloatArray, normals: FloatArray | None = None) -> IntArray:
        """Return how often to cut each of the canonical (k, 2, 3) `segments`."""
        growing = (operator for operator, change in zip(self._operators, self._changes, strict=True) if change > 0)
        return np.max(
            [np.zeros(len(segments), int), *(count_member_cuts(operator, segments) for operator in growing)], axis=0
        )

    def mark_edges(self, triangles: FloatArray) -> BoolArray:
        """Return the (k, 3) mask of the edges of the canonical (k, 3, 3) `triangles` that need halving."""
        segments = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2, 3)
        return self.count_cuts(segments).reshape(-1, 3) > 0

    def _create_error(self, cause: str) -> LadisError:
        return LadisError(f'"{self.clause.text}" {cause}.')

    def _create_operator(self, member: int) -> MemberOperator:
        shape, attribute = self._joints.get_shape(member), cast(MemberAttribute, self.clause.action)
        left = np.array([self.context.encoding.category.member_vocabulary.left_sign, 0.0, 0.0])
        is_lateral = abs(shape.center[0]) > MIN_LATERAL_OFFSET and abs(shape.axes[0, 0]) < MIN_AXIS_COSINE
        outward_axis = 0 if is_lateral else 1
        outward = np.eye(3)[outward_axis] * np.sign(shape.center[outward_axis] + 1e-9)
        if (noun := self.clause.selector.noun) and noun.facing and not noun.facing[2]:  # as for a drawer
            outward = np.array(noun.facing, float)
        directions = {"left": left, "forward": np.array([0.0, -1.0, 0.0]), "out": outward}
        directions |= {"right": -left, "back": -directions["forward"], "in": -outward}
        if self.clause.direction == "up" and shape.is_bar and abs(shape.axes[0, 2]) > MIN_AXIS_COSINE:
            # A post that stands on its support can be raised only by making it taller.
            anchor = find_anchor_parameter(self._joints, member, self._is_dependent) * shape.axes[0, 2]
            quantity = self.clause.proxy_clause and self.clause.proxy_clause.quantity
            attribute = "height" if anchor < -0.5 and not (quantity and quantity.relation != "by") else attribute
        if attribute in ("curve", "taper", "roundness") and not shape.is_swept:
            raise self._create_error("needs a member with one straight or gently curved axis")
        if attribute in ("taper", "roundness") and not shape.is_bar:
            raise self._create_error("needs a long member, such as a rail or a post")
        direction = directions.get(self.clause.direction, np.eye(3)[2])
        return MemberOperator(self._joints, member, attribute, self._is_dependent, direction)

    @cached_property
    def _rail_shelves(self) -> dict[int, int]:
        """For each rail that carries a shelf that moves vertically, that shelf."""
        is_vertical_move = self.clause.action == "position" and self.clause.direction == "up"
        if not is_vertical_move or "shelf" not in self.context.encoding.category.slot_indices:
            return {}
        members = [operator.member for operator in self._operators]
        return {rail: member for member in members for rail in find_shelf_rails(self._joints, member)}

    @cached_property
    def _moves_all_feet(self) -> bool:
        """Whether the members are all that the shape stands on, and grow or shrink toward the floor."""
        joints = self._joints
        is_foot = np.zeros(len(joints.vertices), bool)
        is_foot[joints.graph.faces] = True
        is_foot &= joints.vertices[:, 2] < joints.floor_height + FLOOR_TOLERANCE / 2
        for operator in self._operators:
            is_foot[joints.get_vertex_indices(operator.member)] = False
        return not is_foot.any() and all(
            0 in operator.scaled_axes and joints.is_on_floor(operator.member) for operator in self._operators
        )

    @cached_property
    def _result(self) -> _Result:
        """The whole change, or else the largest fraction of it without a defect, with the defect that limits it."""
        whole = self._compute_result(1.0)
        if not whole.defect:
            return whole
        best, upper = _Result(0.0, 0 * whole.displacements, self._sources, 0, None), 1.0
        for _ in range(BISECTION_COUNT):
            result = self._compute_result((best.fraction + upper) / 2)
            best, upper = (best, result.fraction) if result.defect else (result, upper)
        return best._replace(defect=whole.defect)

    def _compute_result(self, fraction: float) -> _Result:
        joints, operators, changes = self._joints, self._operators, fraction * self._changes
        gains = np.ones(len(operators))
        for _ in range(2):  # The second pass corrects for any nonlinearity of the measure.
            edited = {
                operator.member: operator.compute_displacements(before, before + change)
                for operator, before, change in zip(operators, self._sources, gains * changes, strict=True)
            }
            edited = level_feet(joints, edited, self.clause.action == "size") if self._moves_all_feet else edited
            edited = {
                rail: np.tile(edited[shelf].mean(axis=0), (len(joints.get_vertex_indices(rail)), 1))
                for rail, shelf in self._rail_shelves.items()
            } | edited
            moves_joints = any(operator.moves_joints for operator in operators)
            stretches = any(operator.scaled_axes == [0] for operator in operators)
            propagation = Propagation(joints, edited, self._is_dependent, moves_joints, stretches)
            displacements = (1 - self._lock_weights)[:, None] * propagation.displacements
            values = np.array([operator.measure_value(joints.vertices + displacements) for operator in operators])
            delivered = (values - self._sources) / changes
            is_exact = (np.abs(delivered - 1) < DELIVERY_TOLERANCE).all()
            if is_exact or self.clause.action in ("roundness", "taper") or self._moves_all_feet:
                break
            low, high = CORRECTABLE_DELIVERY_RANGE
            gains = np.where((delivered > low) & (delivered < high), 1 / np.maximum(delivered, low), 1)
        moved_members = propagation.moved_members
        # A member that only grows around its joints cannot open them, though it may swallow a small neighbor.
        is_growth = not moves_joints and all(operator.scaled_axes for operator in operators) and (changes > 0).all()
        checked_members = moved_members - set(edited) if is_growth else moved_members
        defect = find_defect(joints, displacements, edited, checked_members, self.clause.action == "position")
        if not defect and self.clause.action in ("length", "width", "height", "size") and (changes > 0).all():
            defect = find_overlap(joints, displacements, edited)
        return _Result(fraction, displacements, values, len(moved_members) - len(operators), defect)
