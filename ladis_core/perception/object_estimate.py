"""Estimates the category of one object, and its canonical axes as an object of each category.

The category classifier scores the 24 frames of a few oriented boxes. The box of the coordinate axes comes first, and
if the object is evidently aligned with it, no other is searched. Seats are confirmed and oriented by `PoseEstimator`.
"""

from functools import cached_property

import numpy as np
from scipy.special import logit, logsumexp, softmax

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.categories.chair.front_heuristics import estimate_backless_front
from ladis_core.categories.chair.poufs import is_pouf
from ladis_core.geometry.directions import (
    CUBE_ROTATIONS,
    build_frame,
    build_planar_directions,
    is_within_angle,
    orthogonalize_direction,
)
from ladis_core.geometry.symmetry_planes import SymmetryDetector
from ladis_core.perception.category_classifier import CATEGORY_NAMES, TILTED_CLASS
from ladis_core.perception.depth_cube import DepthCube
from ladis_core.perception.normalized_mesh import NormalizedMesh
from ladis_core.perception.pose_classifier import POSE_CORRECT, POSE_NOT_UPRIGHT
from ladis_core.perception.pose_estimator import SYMMETRY_PLANE_COUNT, PoseEstimator
from ladis_core.perception.pose_refinement import (
    UpEstimate,
    align_up_to_faces,
    find_dominant_directions,
    refine_axes,
    refine_axes_about_front,
)
from ladis_core.perception.support_planes import compute_balance_mask

_CHAIR_INDEX = CATEGORY_NAMES.index("chair")
_MAX_SUPPORT_BOX_COUNT = 4
_MIN_BOX_ANGLE = 5  # degrees; an up direction nearer to an axis of an earlier box adds no box
_MIN_EVIDENT_PROBABILITY = 0.8  # of an up direction
_MIN_SEAT_CHECK_PROBABILITY = 1e-4  # below it, the seat classifier could not change the category
_MAX_SQUARE_RATIO = 1.05  # between the sides of a table that has no longer one
# Terms of the log prior of a frame.
_STATED_UP_BONUS = 8.0
_STATED_FRONT_BONUS = 3.0
_DEFAULT_UP_BONUS = 3.0
_DEFAULT_FRONT_WEIGHT = 1.0
_LOG_AREA_WEIGHT = 0.7
_VERTICAL_SYMMETRY_PENALTY = 2.0  # Furniture that is the same upside down probably lies on its side.
# The seat classifier's log odds are clipped to this range, and added to those of the chair category.
_SEAT_EVIDENCE_RANGE = (-2.0, 8.0)
_SEAT_MIXTURE_WEIGHT = 0.05  # keeps a bench plausible as a seat, however much it resembles a table


class ObjectEstimate:
    """The category and the pose of `mesh`. Each result is computed on first use.

    Args:
        estimator: The networks.
        mesh: One object.
        up: (3,) unit vector that overrides the estimate.
        front: (3,) unit vector that overrides the estimate.
        default_pose: (2, 3) the file format's conventional up and front, which resolve ambiguous shapes.
    """

    def __init__(
        self,
        estimator: PoseEstimator,
        mesh: NormalizedMesh,
        up: FloatArray | None,
        front: FloatArray | None,
        default_pose: FloatArray,
    ) -> None:
        self.mesh = mesh
        self._estimator = estimator
        self._stated_up = up
        self._stated_front = front
        self._default_pose = default_pose
        self._axes_by_category: dict[str, FloatArray] = {}
        self._exact_up = up
        self._is_front_exact = front is not None
        self._frames = np.empty((0, 3, 3))
        self._scores = np.empty((0, TILTED_CLASS + 1))  # unnormalized log posterior of each frame and class
        if estimator.category_classifier:
            self._score_frames()

    @cached_property
    def probabilities(self) -> dict[str, float]:
        """The probability of each category."""
        if not len(self._frames):
            return {"chair": self.seat_probability, "generic": 1 - self.seat_probability}
        scores = self._scores[:, :TILTED_CLASS]
        if self._exact_up is None:  # A sum over all up directions would favor "generic", which fits each one a little.
            scores = np.log((self._compute_same_up_mask() @ softmax(scores)).max(axis=0) + 1e-300)
        else:
            scores = logsumexp(scores, axis=0)
        probabilities = softmax(scores)
        if self._is_box_exact or probabilities[_CHAIR_INDEX] > _MIN_SEAT_CHECK_PROBABILITY:
            scores[_CHAIR_INDEX] += np.clip(logit(self.seat_probability), *_SEAT_EVIDENCE_RANGE)
            seat_weight = _SEAT_MIXTURE_WEIGHT * self.seat_probability
            probabilities = (1 - seat_weight) * softmax(scores)
            probabilities[_CHAIR_INDEX] += seat_weight
        return dict(zip(CATEGORY_NAMES, probabilities.tolist(), strict=True))

    @property
    def category_name(self) -> str:
        """The most probable category."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @cached_property
    def seat_probability(self) -> float:
        """The seat classifier's probability, in the object's pose as a seat."""
        if self._is_box_exact:
            return self._box_seat_prediction[1]
        return float(self._estimator.classify_seat_poses(self.mesh.cloud, [self.find_axes("chair")])[1][0])

    @cached_property
    def is_pouf(self) -> bool:
        """Whether the object is a block or a drum with a seat's proportions, in its pose as a seat."""
        axes = self._select_frame("chair") if self._is_box_exact else self.find_axes("chair")
        return self._is_default_pouf or is_pouf(self.mesh.vertices, self.mesh.ray_caster, axes)

    def find_axes(self, category_name: str) -> FloatArray:
        """Return the (3, 3) canonical axes, as rows, that the object has if it is of the category `category_name`."""
        if self._stated_up is not None and self._stated_front is not None:
            return build_frame(self._stated_up, self._stated_front)
        if category_name not in self._axes_by_category:
            is_seat = category_name == "chair" or not len(self._frames)
            axes = self._find_seat_axes() if is_seat else self._find_furniture_axes(category_name)
            self._axes_by_category[category_name] = axes
        return self._axes_by_category[category_name]

    def find_box_axes(self) -> FloatArray:
        """Return the (3, 3) most probable frame of any category, without refinement. It needs the classifier."""
        return self._select_frame(self.category_name)

    @property
    def _is_box_exact(self) -> bool:
        """Whether the canonical axes are those of the first box, in some order."""
        return len(self._frames) > 0 and self._exact_up is not None and self._is_front_exact

    @cached_property
    def _is_default_pouf(self) -> bool:
        is_unstated = self._stated_up is None and self._stated_front is None
        return is_unstated and is_pouf(self.mesh.vertices, self.mesh.ray_caster, build_frame(*self._default_pose))

    @cached_property
    def _box_seat_prediction(self) -> tuple[int, float]:
        """The seat classifier's pose class and seat probability for the best frame of a chair."""
        logits, probabilities = self._estimator.classify_seat_poses(self.mesh.cloud, [self._select_frame("chair")])
        return int(logits.argmax()), float(probabilities[0])

    def _score_frames(self) -> None:
        """Score the frames of the stated or conventional box, and then those of as many other boxes as are needed."""
        default_up, default_front = self._default_pose
        front = default_front if self._stated_front is None else self._stated_front
        up = self._stated_up
        if up is None:
            up = default_up if self._stated_front is None else orthogonalize_direction(default_up, front)
        (cube,) = self._add_boxes([build_frame(up, front)])
        if self._is_box_exact:
            return

        alignment_mask = cube.compute_alignment_mask()
        if self._exact_up is None and alignment_mask.any():
            self._exact_up = self._find_evident_up()
        if self._exact_up is None:
            cubes = [cube, *self._add_boxes(self._find_candidate_boxes())]
            is_symmetric = np.concatenate([np.abs(CUBE_ROTATIONS[:, 2]) @ row.compute_symmetry_mask() for row in cubes])
            self._scores -= _VERTICAL_SYMMETRY_PENALTY * is_symmetric[:, None]
            _, areas = self._match_support_planes(self._frames[:, 2])
            self._scores += _LOG_AREA_WEIGHT * np.log(np.minimum(areas, 0.1) + 0.01)[:, None]
            return
        self._is_front_exact |= bool(alignment_mask[np.abs(cube.axes @ self._exact_up) < 0.5].any())
        if not self._is_front_exact:
            self._frames, self._scores = self._frames[:0], self._scores[:0]
            self._add_boxes([self._build_box(self._exact_up)])

    def _add_boxes(self, boxes: list[FloatArray]) -> list[DepthCube]:
        cubes = [DepthCube.from_mesh(self.mesh.vertices, self.mesh.ray_caster, axes) for axes in boxes]
        frames = np.concatenate([CUBE_ROTATIONS @ axes for axes in boxes]) + 0.0
        log_probabilities = self._estimator.classify_cubes(cubes)
        # At most one box is level, so the odds against a tilt are the evidence for a frame.
        log_odds = log_probabilities - logsumexp(log_probabilities[..., TILTED_CLASS], axis=1)[:, None, None]
        scores = np.concatenate(log_odds) + self._compute_log_priors(frames)[:, None]
        self._frames = np.concatenate([self._frames, frames])
        self._scores = np.concatenate([self._scores, scores])
        return cubes

    def _compute_log_priors(self, frames: FloatArray) -> FloatArray:
        ups, fronts = frames[:, 2], -frames[:, 1]
        default_up, default_front = self._default_pose
        if self._stated_up is None:
            log_priors = _DEFAULT_UP_BONUS * (ups @ default_up > 0.999)
        else:
            log_priors = _STATED_UP_BONUS * (ups @ self._stated_up > 0.999)
        if self._stated_front is None:
            return log_priors + _DEFAULT_FRONT_WEIGHT * fronts @ default_front
        return log_priors + _STATED_FRONT_BONUS * (fronts @ self._stated_front > 0.999)

    def _find_evident_up(self) -> FloatArray | None:
        """Return the axis of the first box on which the object stands, if the classifier is confident of it."""
        probabilities = softmax(self._scores)[:, :TILTED_CLASS].sum(axis=1)
        up = self._frames[probabilities.argmax(), 2]
        is_evident = (
            probabilities @ (self._frames[:, 2] @ up > 0.5) > _MIN_EVIDENT_PROBABILITY
            and (self._stated_front is None or abs(up @ self._stated_front) < 0.5)
            and compute_balance_mask(self.mesh.vertices, self.mesh.cloud, up[None])[0]
        )
        return up if is_evident else None

    def _find_candidate_boxes(self) -> list[FloatArray]:
        """Return boxes that rest on the largest support planes, and one along the principal axis, as of a lamp."""
        ups, areas = self.mesh.support_planes
        principal_axis = np.linalg.eigh(np.cov(self.mesh.cloud[:, :3].T))[1][:, 2]
        boxes: list[FloatArray] = []

        def add_box(up: FloatArray) -> None:
            if not any(is_within_angle(up, axis, _MIN_BOX_ANGLE) for box in boxes for axis in box):
                boxes.append(self._build_box(align_up_to_faces(up, self.mesh.cloud[:, 3:], _MIN_BOX_ANGLE)))

        for up in ups[np.argsort(-areas, kind="stable")]:
            if len(boxes) < _MAX_SUPPORT_BOX_COUNT:
                add_box(up)
        add_box(principal_axis)
        return boxes

    def _build_box(self, up: FloatArray) -> FloatArray:
        if self._stated_front is None:
            return build_frame(up, find_dominant_directions(self.mesh.cloud, up, self._default_pose[1])[0])
        return build_frame(orthogonalize_direction(up, self._stated_front), self._stated_front)

    def _match_support_planes(self, ups: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the index and the area of the largest support plane near each of (k, 3) `ups`; the area 0 if none."""
        plane_ups, areas = self.mesh.support_planes
        nearby_areas = areas * (ups @ plane_ups.T > np.cos(np.radians(_MIN_BOX_ANGLE)))
        return nearby_areas.argmax(axis=1), nearby_areas.max(axis=1)

    def _compute_same_up_mask(self) -> BoolArray:
        """Return the (frame_count, frame_count) mask of the pairs of frames that have one up direction."""
        return self._frames[:, 2] @ self._frames[:, 2].T > 0.999

    def _select_frame(self, category_name: str) -> FloatArray:
        """Return the most probable frame for `category_name` among those that agree with the known directions."""
        scores = self._scores[:, CATEGORY_NAMES.index(category_name)]
        if self._exact_up is not None:
            scores = np.where(self._frames[:, 2] @ self._exact_up > 0.999, scores, -np.inf)
        if self._stated_front is not None:
            scores = np.where(self._frames[:, 1] @ self._stated_front < -0.999, scores, -np.inf)
        # The equivalent frames of a symmetric shape share its probability, so up is chosen first.
        is_same_up = self._compute_same_up_mask()
        scores = np.where(is_same_up[(is_same_up @ softmax(scores)).argmax()], scores, -np.inf)
        if category_name == "table" and self._stated_front is None:
            widths, depths = np.ptp(self._frames[:, :2] @ self.mesh.outline_points.T, axis=2).T
            scores = np.where(depths < _MAX_SQUARE_RATIO * widths, scores, -np.inf)
        return self._frames[scores.argmax()]

    def _find_seat_axes(self) -> FloatArray:
        up = self._stated_up
        if self._is_default_pouf:  # It looks alike in several poses, so the format has priority over the networks.
            up = self._default_pose[0]
        elif len(self._frames) and self._exact_up is not None:
            pose_class, _ = self._box_seat_prediction
            if pose_class == POSE_CORRECT and self._is_box_exact:
                return self._select_frame("chair")
            if pose_class != POSE_NOT_UPRIGHT:
                up = self._exact_up
        return self._estimator.estimate_seat_axes(self.mesh, up, self._stated_front, self._default_pose)

    def _find_furniture_axes(self, category_name: str) -> FloatArray:
        frame = self._select_frame(category_name)
        if self._is_box_exact or category_name == "generic":
            return frame
        mesh = self.mesh
        up_estimate = UpEstimate(frame[2], is_exact=True) if self._exact_up is not None else self._level_up(frame[2])
        if self._stated_front is not None:
            return refine_axes_about_front(mesh, up_estimate, self._stated_front)

        up = up_estimate.direction
        detector = SymmetryDetector(mesh.cloud, mesh.vertices)
        if category_name in ("table", "lamp"):  # Their outlines may be round, like a stool's.
            planes = detector.find_vertical_planes(up, SYMMETRY_PLANE_COUNT)
            front = estimate_backless_front(mesh.outline_points, up, detector, planes, -frame[1])
        else:
            front = _align_front_to_outline(mesh.outline_points, up, -frame[1])
            planes = [detector.find_plane_near(np.cross(up, front))]
        return refine_axes(mesh, up_estimate, front, detector, planes, is_front_from_outline=True)

    def _level_up(self, up: FloatArray) -> UpEstimate:
        """Replace the axis `up` of a box by the normal of the support plane that it approximates, if there is one."""
        (index,), (area,) = self._match_support_planes(up[None])
        return UpEstimate.from_support_plane(self.mesh, self.mesh.support_planes[0][index] if area else up, area)


def _align_front_to_outline(points: FloatArray, up: FloatArray, front: FloatArray) -> FloatArray:
    """Return the direction within 45° of `front` along which the bounding rectangle of (n, 3) `points` is smallest."""
    directions = build_planar_directions(np.radians(np.arange(0, 180, 0.5)), up)
    widths = np.ptp(directions @ points.T, axis=1)
    frame = build_frame(up, directions[(widths * np.roll(widths, len(directions) // 2)).argmin()])
    fronts = np.concatenate([frame[:2], -frame[:2]])
    return fronts[(fronts @ front).argmax()]
