"""The mirror plane of a chair of which up to half is missing, and the canonical frame that follows from it."""

from collections.abc import Sequence

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.completion.cut_continuity import has_cut_evidence, score_cut_continuity
from ladis_core.assembly.completion.partial_shape import PartialShape
from ladis_core.assembly.completion.shape_model import PLANE_OFFSETS, ShapeModel
from ladis_core.assembly.completion.symmetry import Symmetry
from ladis_core.assembly.completion.tessellation import TessellationAnalyzer
from ladis_core.assembly.mesh_operations.welded_mesh import EXACT_MATCH_TOLERANCE
from ladis_core.geometry.directions import normalize_vector, orthogonalize_direction
from ladis_core.geometry.pose import Pose

_PROBE_COUNT = 300
_MIN_LOG_PRIOR = -10
_MIN_FLOOR_DISTANCE = 0.15  # A smaller predicted distance means that the shape stands on the floor.
_MIN_SUPPORT_FOR_ALIGNMENT = 0.2
_MIN_PLANE_DISTANCE = 0.012  # between two planes that give clearly different widths
_MIN_LOGIT_MARGIN = 3.2  # of the best plane over every such plane
_MIN_LOGIT = 0  # A plane with a lower logit is the best only for lack of a plausible one.
_MIN_CUT_ECCENTRICITY = 0.97  # of a plane that lies in the cut
_MIN_CUT_CONTINUITY = -0.15  # of such a plane; a lower one leaves a crease along the middle of the chair
_EXACT_CONTINUITY = 0.45
_MIN_EDGE_LOOP_ALIGNMENT = 0.85
_MIN_MATCH_COUNT = 20  # of mirrored vertices
_MIN_VOTE_COUNT = 20  # of the diagonals of severed quads
_MAX_UNMATCHED_FRACTION = 0.25  # of the vertices of an exactly symmetric mesh
_MIN_JAGGEDNESS = 0.2
_PROBABLE_OPEN_FRACTION = 0.75
_DOUBTFUL_OPEN_FRACTION = 0.27
_ORIGIN_LOGIT = 8  # Artists model a chair with its mirror plane through the origin.
_MIN_ORIGIN_OFFSET = 0.002  # An origin that is nearer to the center of the bounding box was set after the damage.
# Weights, in log odds, of the first three features: the prior, the support and the contradiction.
_SURFACE_FEATURE_WEIGHTS = (5, 15, -20)
_SCAN_FEATURE_WEIGHTS = (5, 10, -100)
# Columns of the features. Those from 5 on come from `TessellationAnalyzer.compute_plane_features`.
_SUPPORT_COLUMN = 1
_ECCENTRICITY_COLUMN = 3
_FACE_ALIGNMENT_COLUMN = 5
_MATCHED_VERTEX_COLUMN = 7
_UNMATCHED_VERTEX_COLUMN = 8
_MATCH_COUNT_COLUMN = 9
_MATCH_EXTENT_COLUMN = 10
_DIAGONAL_VOTE_COLUMN = 12
_BOUNDARY_COLUMN = 13
_JAGGEDNESS_COLUMN = 15


def center_on_symmetry_plane(model: ShapeModel, shape: PartialShape) -> tuple[PartialShape, float]:
    """Move the upright `shape` to the complete chair's frame: mirror at x = 0, floor at z = 0, longest side 1.

    Returns:
        The moved shape, and the largest fraction of its exposed boundary that a completion about this plane may keep.
    """
    _, (log_prior,), (floor_distance,) = model.predict_pose(shape.samples, np.eye(3)[None])
    origin_x = shape.pose.to_canonical_points(np.zeros(3))[0]
    has_origin_cue = shape.is_mesh and _MIN_ORIGIN_OFFSET < abs(origin_x) < PLANE_OFFSETS[-1] * shape.points[:, 0].max()
    offsets, features = compute_plane_candidates(shape, log_prior, [origin_x] if has_origin_cue else [])
    logits = _score_planes(model, shape, offsets, features)
    logits = logits + _ORIGIN_LOGIT * has_origin_cue * (offsets == origin_x)
    best_index = logits.argmax()
    is_supported = features[best_index, _SUPPORT_COLUMN] > _MIN_SUPPORT_FOR_ALIGNMENT
    is_certain = not shape.is_mesh or (has_origin_cue and offsets[best_index] == origin_x)
    max_open_fraction = np.inf if is_certain else _limit_open_fraction(shape, offsets, features, logits)
    reflection = Symmetry.from_reflection(0, offsets[best_index])
    if is_supported and not shape.viewpoint:
        reflection = reflection.refine_alignment(shape, allow_tilt=True)

    x_axis = normalize_vector(np.eye(3)[0] - reflection.linear[0])
    z_axis = orthogonalize_direction(np.eye(3)[2], x_axis)
    axes = np.array([x_axis, np.cross(z_axis, x_axis), z_axis])
    points = _get_distinct_vertices(shape) @ axes.T
    min_corner = points.min(axis=0)
    max_corner = points.max(axis=0)
    plane_x = reflection.translation @ x_axis / 2
    floor_z = min_corner[2] - floor_distance if floor_distance > _MIN_FLOOR_DISTANCE else min_corner[2]
    origin = np.array([plane_x, (min_corner[1] + max_corner[1]) / 2, floor_z]) @ axes
    size = max(2 * abs(points[:, 0] - plane_x).max(), max_corner[1] - min_corner[1], max_corner[2] - floor_z)
    return shape.change_frame(Pose(axes, origin, float(size))), max_open_fraction


def compute_plane_candidates(
    shape: PartialShape, log_prior: FloatArray, extra_offsets: Sequence[float] = ()
) -> tuple[FloatArray, FloatArray]:
    """Propose mirror planes that are perpendicular to x.

    Args:
        shape: The upright shape, centered in x.
        log_prior: The pose network's log probabilities over `PLANE_OFFSETS`.
        extra_offsets: The x of further planes to include.

    Returns:
        The (k,) x of the planes, and their features. A point cloud has three: the prior, the support and the
        contradiction. A mesh has `PLANE_FEATURE_COUNT`, which start with those three.
    """
    x = _get_distinct_vertices(shape)[:, 0]
    half_width = np.ptp(x) / 2 + EXACT_MATCH_TOLERANCE
    tessellation = TessellationAnalyzer(shape) if shape.is_mesh else None

    def evaluate_log_prior(offsets: FloatArray) -> FloatArray:
        return np.logaddexp(np.interp(offsets, PLANE_OFFSETS * half_width, log_prior), _MIN_LOG_PRIOR)

    # A mesh needs fewer grid candidates, because its tessellation proposes exact ones.
    grid = np.arange(-1.5 * half_width, 1.5 * half_width, 0.005 if tessellation else 0.003)
    grid_offsets = grid[np.argsort(-evaluate_log_prior(grid))[: 24 if tessellation else 70]]
    exact_offsets = tessellation.propose_plane_offsets(evaluate_log_prior) if tessellation else np.zeros(0)
    offsets = np.r_[grid_offsets, x.min(), 0, x.max(), exact_offsets, extra_offsets]
    columns = [evaluate_log_prior(offsets) / 5, *_compute_surface_agreement(shape, offsets)]
    if tessellation:
        eccentricities = abs(offsets) / half_width
        is_at_extreme = abs(eccentricities - 1) < 0.003
        columns += [eccentricities, is_at_extreme, tessellation.compute_plane_features(offsets)]
    return offsets, np.column_stack(columns)


def _limit_open_fraction(shape: PartialShape, offsets: FloatArray, features: FloatArray, logits: FloatArray) -> float:
    """Return how much of the cut may stay open after mirroring in the plane with the highest of `logits`.

    The weaker the evidence for the plane, the better it must close the cut. No result suffices if this is negative.
    """
    best_index = logits.argmax()
    best, logit = features[best_index], logits[best_index]
    match_counts = np.expm1(3 * features[:, _MATCH_COUNT_COLUMN])
    match_count, vote_count = match_counts[best_index], np.expm1(2 * best[_DIAGONAL_VOTE_COLUMN])
    # A rival plane that mirrors many more vertices must lose by twice the margin.
    rival_logits = logits + _MIN_LOGIT_MARGIN * (match_counts > 2 * match_count + _MIN_MATCH_COUNT)
    margin = logit - rival_logits[abs(offsets - offsets[best_index]) > _MIN_PLANE_DISTANCE].max(initial=-np.inf)
    support, eccentricity, unmatched_fraction = best[[_SUPPORT_COLUMN, _ECCENTRICITY_COLUMN, _UNMATCHED_VERTEX_COLUMN]]
    is_exact = unmatched_fraction <= _MAX_UNMATCHED_FRACTION
    probable_limit = np.inf if is_exact else _PROBABLE_OPEN_FRACTION
    if support > _MIN_SUPPORT_FOR_ALIGNMENT:  # A plane far from the center may be that of one arm alone.
        return np.inf if support > 1.5 * _MIN_SUPPORT_FOR_ALIGNMENT and eccentricity < 0.5 else probable_limit
    continuities = score_cut_continuity(shape.welded_mesh, offsets)
    continuity, is_in_cut = continuities[best_index], eccentricity > _MIN_CUT_ECCENTRICITY
    has_slivers = best[_JAGGEDNESS_COLUMN] > _MIN_JAGGEDNESS  # Their ends resemble a planar cut.
    is_unproven = match_count < 1 and vote_count < _MIN_VOTE_COUNT / 4 and has_slivers and not is_in_cut
    if is_unproven or continuities.max() > max(_EXACT_CONTINUITY, continuity + 0.1):
        return -1
    if match_count > _MIN_MATCH_COUNT and unmatched_fraction < _MAX_UNMATCHED_FRACTION / 2.5:
        return np.inf
    # Any cut is closed by a mirror in its own plane, so that alone is no evidence.
    is_smooth = continuity > _MIN_CUT_CONTINUITY
    has_cue = match_count >= 1 or vote_count >= 1 or (best[_FACE_ALIGNMENT_COLUMN] > 0.5 and is_exact)
    if margin > _MIN_LOGIT_MARGIN and logit > _MIN_LOGIT and (is_smooth or not is_in_cut):
        return probable_limit if has_cue or continuity > _EXACT_CONTINUITY else _DOUBTFUL_OPEN_FRACTION
    is_on_edge_loop = is_in_cut and best[_FACE_ALIGNMENT_COLUMN] > _MIN_EDGE_LOOP_ALIGNMENT
    if is_on_edge_loop or vote_count > _MIN_VOTE_COUNT:
        return _DOUBTFUL_OPEN_FRACTION / 2
    return _DOUBTFUL_OPEN_FRACTION if margin > _MIN_LOGIT_MARGIN and is_smooth else -1


def _get_distinct_vertices(shape: PartialShape) -> FloatArray:
    return shape.vertex_tree.data if shape.is_mesh else shape.vertices


def _score_planes(model: ShapeModel, shape: PartialShape, offsets: FloatArray, features: FloatArray) -> FloatArray:
    """Return logits. The scorer was trained only on generated meshes, so the cues of artists' meshes are added."""
    surface_logits = features[:, :3] @ (_SCAN_FEATURE_WEIGHTS if shape.viewpoint else _SURFACE_FEATURE_WEIGHTS)
    if not shape.is_mesh:
        return surface_logits
    diagonal_votes = features[:, _DIAGONAL_VOTE_COLUMN]
    # After faces are deleted, long remaining faces still reach mirrored vertices on the far side.
    surviving_extents = features[:, _MATCH_EXTENT_COLUMN] * features[:, _MATCHED_VERTEX_COLUMN]
    surviving_extents *= features[:, _JAGGEDNESS_COLUMN] > _MIN_JAGGEDNESS
    # A planar cut that severs no quad diagonal follows the seam between two mirrored halves.
    is_seam = (features[:, _BOUNDARY_COLUMN] > 0.6) & (diagonal_votes.max() < 0.6)
    # The plane is on an edge loop or bisects faces, and no vertex lacks a mirror image.
    edge_loop_scores = features[:, _FACE_ALIGNMENT_COLUMN] * (1 - features[:, _UNMATCHED_VERTEX_COLUMN])
    continuity_scores = score_cut_continuity(shape.welded_mesh, offsets)
    cue_logits = 10 * surviving_extents + 6 * is_seam + diagonal_votes + 6 * edge_loop_scores + 14 * continuity_scores
    cue_logits += 3 * features[:, _MATCH_COUNT_COLUMN]
    if not has_cut_evidence(shape.welded_mesh):
        cue_logits -= 10 * features[:, _ECCENTRICITY_COLUMN]
    return model.score_planes(features) + surface_logits / 3 + cue_logits


def _compute_surface_agreement(shape: PartialShape, offsets: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each plane's support by matching surface, and the fraction of images that contradict it."""
    samples = shape.samples[:_PROBE_COUNT]
    reflections = [Symmetry.from_reflection(0, offset) for offset in offsets]
    match_scores = np.array([reflection.score_samples(shape, samples) for reflection in reflections])
    # A surface that is parallel to x, or near the plane, matches itself for any offset.
    weights = samples[:, 3] ** 2 * np.minimum(abs(samples[:, 0] - offsets[:, None]) / 0.1, 1)
    if viewpoint := shape.viewpoint:
        contradictions = np.array(
            [viewpoint.compute_free_space_mask(reflection(shape.points)).mean() for reflection in reflections]
        )
    else:
        # An image beyond the shape's range in x can belong to the missing region.
        min_x, max_x = np.quantile(shape.points[:, 0], (0.03, 0.97))
        image_x = 2 * offsets[:, None] - samples[:, 0]
        contradictions = ((match_scores < 0.05) & (min_x < image_x) & (image_x < max_x)).mean(axis=1)
    return np.sqrt((match_scores * weights).mean(axis=1)), contradictions
