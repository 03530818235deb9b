"""Finds the open shelves of an object, and creates the first ones. Lengths are relative to the longest side."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.landmarks.object_landmarks import MIN_SAMPLE_COUNT, Landmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.submesh import Submesh, label_mesh_components
from ladis_core.assembly.restructuring.members.pieces import Pieces
from ladis_core.assembly.restructuring.members.row_detection import create_row_limit
from ladis_core.assembly.restructuring.members.rows import MemberRow, RowMember
from ladis_core.geometry.boards import Board, find_boards
from ladis_core.geometry.connectivity import compute_label_bounds, label_connected_components, label_point_clusters
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import create_rounded_box
from ladis_core.geometry.ray_casting import RayCaster

MIN_BAY_HEIGHT = 0.04
_MIN_SHELF_DEPTH = 0.3  # of the object's depth
_FITTING_MARGIN = 0.035  # for the rails, lips and brackets of a shelf
_MAX_LOAD_WIDTH = 0.12
_MIN_DIVIDER_THICKNESS = 0.004
_TOLERANCE = 0.0015
_BOARD_THICKNESS = 0.02  # meters
_LOWER_SHELF_HEIGHT = 0.25  # of a table's clearance
_MIN_COPY_SCALE = 0.66  # of a tabletop's area; a smaller copy would have too high a texel density
_UP, _FRONT = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])


def find_shelf_rows(landmarks: Landmarks) -> list[MemberRow]:
    """Return a row for each stack of shelves. A shelf is a board with an open bay above it and below it."""
    encoding = landmarks.encoding
    pieces = Pieces(encoding.vertices, encoding.faces, landmarks.face_component_indices)
    # Rays pass through books and ornaments, so that only boards bound a bay.
    face_indices = pieces.find_faces(
        (pieces.extents[:, 0] > _MAX_LOAD_WIDTH) | (pieces.extents[:, 2] < _FITTING_MARGIN)
    )
    if not len(face_indices):
        return []
    ray_caster = replace(
        RayCaster.from_mesh(encoding.vertices, encoding.faces[face_indices]), face_indices=face_indices
    )
    rows: list[MemberRow] = []
    for board in find_boards(encoding.samples, ~landmarks.get_slot_mask("contents"), axis=2):
        for body in _split_board(landmarks, pieces, board):
            if not (shelf := _create_shelf(landmarks, pieces, ray_caster, body)):
                continue
            lower_row = next((row for row in rows if _is_stacked(row, shelf)), None)
            if lower_row:
                rows.remove(lower_row)
                members, limits = [*lower_row.members, *shelf.members], (lower_row.limits[0], shelf.limits[1])
                shelf = replace(lower_row, members=members, limits=limits, curve_degree=int(len(members) > 2))
            rows.append(shelf)
    return rows


def add_shelves(landmarks: Landmarks, count: int) -> Graft:
    """Add `count` boards across the largest open bay of a carcass that has no shelves, or one under a table."""
    if "top" in landmarks.category.parts:
        if count > 1:
            raise UnsupportedChangeError(f"asks for {count} shelves where there is none. Add one shelf first")
        return _add_lower_shelf(landmarks)
    heights = landmarks.encoding.samples.ray_distances[:, 2]
    mask = (landmarks.normals[:, 2] > 0.95) & (heights > (count + 2) * MIN_BAY_HEIGHT) & (heights < 1)
    centers = landmarks.points + heights[:, None] / 2 * _UP
    mask &= np.isnan(landmarks.intersect_rays(centers, _FRONT)[:, 0])
    labels = label_point_clusters(centers[mask] * (1, 0, 1), max_gap=0.03)
    if np.bincount(labels, minlength=1).max() >= 2 * MIN_SAMPLE_COUNT:
        mask[mask] = labels == np.bincount(labels).argmax()
        center = np.median(centers[mask], axis=0)
        left, right, rear = (landmarks.intersect_rays(center, axis)[0] for axis in ((-1, 0, 0), (1, 0, 0), -_FRONT))
        if np.isfinite([left, right]).all():
            half_thickness = _BOARD_THICKNESS * landmarks.units_per_meter / 2
            low = (left[0], centers[mask, 1].min() + half_thickness, center[2] - half_thickness)
            high = (right[0], np.fmax(rear[1], centers[mask, 1].max()), center[2] + half_thickness)
            offsets = np.linspace(-0.5, 0.5, count + 2)[1:-1] * np.median(heights[mask])
            return _add_boards(landmarks, [np.array([low, high]) + offset * _UP for offset in offsets], mask)
    raise UnsupportedChangeError(f"needs a tall enough open bay between two sides, and this {landmarks.noun} has none")


def _split_board(landmarks: Landmarks, pieces: Pieces, board: Board) -> list[IntArray]:
    """Return the face indices of each shelf at the level of `board`. Dividers may separate several."""
    encoding = landmarks.encoding
    sampled_faces = encoding.samples.face_indices[board.sample_indices]
    is_flat = (pieces.bounds[0, :, 2] > board.low - _FITTING_MARGIN) & (
        pieces.bounds[1, :, 2] < board.high + _FITTING_MARGIN
    )
    if is_flat[pieces.labels[sampled_faces]].mean() > 0.5:
        face_mask = (is_flat & np.isin(np.arange(len(is_flat)), pieces.labels[sampled_faces]))[pieces.labels]
    else:  # The board is welded to the carcass, whose sides and back also have faces at its level.
        triangles = encoding.vertices[encoding.faces]
        corners = triangles[sampled_faces].reshape(-1, 3)
        low = (corners[:, 0].min(), -np.inf, board.low)
        high = (*corners[:, :2].max(axis=0), board.high)
        face_mask = ((triangles > np.subtract(low, _TOLERANCE)) & (triangles < np.add(high, _TOLERANCE))).all(
            axis=(1, 2)
        )
    if not len(face_indices := np.flatnonzero(face_mask)):
        return []
    faces = encoding.faces[face_indices]
    labels = label_mesh_components(encoding.vertices, faces)
    starts, ends = compute_label_bounds(encoding.vertices[faces.ravel()], labels.repeat(3))[..., 0]
    first, second = np.nonzero((starts[:, None] < ends + _MIN_DIVIDER_THICKNESS) & (ends[:, None] > starts))
    groups = label_connected_components(first, second, len(ends))
    return [face_indices[groups[labels] == group] for group in np.unique(groups)]


def _create_shelf(landmarks: Landmarks, pieces: Pieces, ray_caster: RayCaster, body: IntArray) -> MemberRow | None:
    """Return the row that has only the board `body`, or None if that board is no shelf."""
    row = MemberRow("shelves", pieces.vertices, pieces.faces, [RowMember(body, body[:0], body[:0])], 2, 1)
    low, high = row.bounds[0]
    if high[1] - low[1] < _MIN_SHELF_DEPTH * np.ptp(landmarks.points[:, 1]) or high[0] - low[0] < 2 * MIN_BAY_HEIGHT:
        return None
    top_hits = landmarks.intersect_rays(_create_probes(low, high, 1), -_UP)
    if (
        low[2] < _FITTING_MARGIN or (top_hits[:, 2] > low[2] - _TOLERANCE).mean() < 0.45
    ):  # It is a foot, or a frame of bars.
        return None
    lower_bay, upper_bay = (_find_open_bay(ray_caster, low, high, sign) for sign in (-1, 1))
    if "top" in landmarks.category.parts and not lower_bay and high[2] < 0.7 * landmarks.clearance:
        lower_bay = (
            int(pieces.vertices[pieces.faces, 2].mean(axis=1).argmin()),
            0.0,
        )  # A table's lowest bay ends at the floor.
    if not lower_bay or not upper_bay:
        return None

    is_other = ~np.isin(np.arange(len(pieces.areas)), pieces.labels[body])
    is_load, is_base_load = (
        _select_load(pieces, low, high, *heights) for heights in ((high[2], upper_bay[1]), (lower_bay[1], low[2]))
    )
    margins = np.maximum(_FITTING_MARGIN, 0.3 * (upper_bay[1] - high[2]) * _UP)
    is_fitting = pieces.select_inside(low - margins, high + _FITTING_MARGIN) & is_other & ~is_load
    half_thickness = (high[2] - low[2]) / 2
    limits = (
        create_row_limit(row, lower_bay[0], lower_bay[1] - half_thickness),
        create_row_limit(row, upper_bay[0], upper_bay[1] + half_thickness),
    )
    member = RowMember(body, pieces.find_faces(is_fitting), pieces.find_faces(is_load & is_other))
    return replace(row, members=[member], limits=limits, base_load=pieces.find_faces(is_base_load & ~is_fitting))


def _select_load(pieces: Pieces, low: FloatArray, high: FloatArray, floor: float, ceiling: float) -> BoolArray:
    """Select what stands between the heights `floor` and `ceiling`, within the outline of a board's box."""
    is_inside = pieces.select_inside(
        np.append(low[:2] - _FITTING_MARGIN, floor - 0.01), np.append(high[:2] + _TOLERANCE, ceiling - _TOLERANCE)
    )
    # The brackets of the shelf above are in the same bay.
    return np.asarray(
        is_inside & (pieces.bounds[1, :, 2] > floor + 0.005) & (pieces.bounds[0, :, 2] < 0.7 * ceiling + 0.3 * floor)
    )


def _create_probes(low: FloatArray, high: FloatArray, sign: int) -> FloatArray:
    """Return a (k, 3) grid of points just above (`sign` 1) or below (-1) the box from `low` to `high`."""
    x, y = np.mgrid[0.07:0.93:11j, 0.15:0.85:3j].reshape(2, -1)
    return np.asarray(low + np.column_stack([x, y, 0 * x + (sign > 0)]) * (high - low) + sign * _TOLERANCE * _UP)


def _find_open_bay(ray_caster: RayCaster, low: FloatArray, high: FloatArray, sign: int) -> tuple[int, float] | None:
    """Return the face and the height at which the bay above (`sign` 1) or below (-1) a board's box ends."""
    origins = _create_probes(low, high, sign)
    _, face_indices, _, points = ray_caster.find_first_hits(origins, np.tile(sign * _UP, (len(origins), 1)))
    if 2 * len(points) < len(origins):
        return None
    index = np.argsort(points[:, 2])[len(points) // 2]
    offset = points[index, 2] - origins[0, 2]
    bay_points = np.concatenate([origins + fraction * offset * _UP for fraction in (0.3, 0.5, 0.7)])
    is_open = ray_caster.compute_visibility_mask(bay_points, np.tile(_FRONT, (len(bay_points), 1))).mean() > 0.2
    return (int(face_indices[index]), float(points[index, 2])) if is_open and abs(offset) > MIN_BAY_HEIGHT else None


def _is_stacked(row: MemberRow, shelf: MemberRow) -> bool:
    """Return whether `shelf` is the next board above `row`, in the same column."""
    limit = shelf.limits[0]
    is_aligned = np.abs(row.bounds[-1, :, 0] - shelf.bounds[0, :, 0]).max() < 2 * _FITTING_MARGIN
    return bool(is_aligned and limit and limit.face_index in np.concatenate(row.members[-1]))


def _add_lower_shelf(landmarks: Landmarks) -> Graft:
    """Add a board whose corners are inside the legs, on any stretchers. It is a smaller copy of a plain top."""
    thickness = _BOARD_THICKNESS * landmarks.units_per_meter
    stretcher_heights = landmarks.points[landmarks.get_slot_mask("side_stretcher", "front_stretcher"), 2]
    height = _LOWER_SHELF_HEIGHT * landmarks.clearance
    if len(stretcher_heights) > 2 * MIN_SAMPLE_COUNT and np.median(stretcher_heights) < 2 * height:
        height = float(np.quantile(stretcher_heights, 0.9))
    centers, half_sizes = landmarks.find_cross_sections(height + thickness)
    if len(centers) < 2 or landmarks.has_slots("drawer_unit", "column") or landmarks.clearance < 8 * thickness:
        raise UnsupportedChangeError(f"needs free space between separate legs, and this {landmarks.noun} has none")
    # An end panel carries the board over most of its depth.
    reaches = (half_sizes - half_sizes.min(axis=1, keepdims=True)) * 0.9
    low, high = (centers[:, :2] - reaches).min(axis=0), (centers[:, :2] + reaches).max(axis=0)
    top = _select_top(landmarks)
    top_low, top_high = top.vertices.min(axis=0), top.vertices.max(axis=0)
    top_hits = landmarks.intersect_rays(top_low + (0.07, 0.07, 2) * (top_high - top_low) + 0.01 * _UP, -_UP)
    is_round = not top_hits[0, 2] > top_low[2]
    if is_round:  # The outline passes through the legs.
        center, half_extents = (top_low + top_high)[:2] / 2, (top_high - top_low)[:2] / 2
        half_extents *= np.linalg.norm((centers[:, :2] - center) / half_extents, axis=1).max()
        low, high = center - half_extents, center + half_extents
    if high[1] - low[1] < 0.5 * landmarks.half_depth:
        raise UnsupportedChangeError(f"needs legs at the front and at the rear, and this {landmarks.noun} has one row")
    scales = np.append(high - low, thickness) / np.maximum(top_high - top_low, 1e-9)
    is_plain = top_high[2] - top_low[2] < 4 * thickness and top_high[2] > landmarks.platform_top - thickness
    if is_plain and scales[:2].max() < 1 and (is_round or scales[:2].prod() > _MIN_COPY_SCALE):
        scales[2] = np.clip(scales[2], 0.75, 1)
        vertices = (top.vertices - top_low) * scales + (*low, height)
        return replace(top, vertices=vertices).add_to_graft(landmarks.identity_graft)
    if is_round or len(centers) == 3:
        raise UnsupportedChangeError("needs legs in a rectangle, or a plain top that can be copied between them")
    bounds = np.array([(*low, height), (*high, height + thickness)])
    return _add_boards(landmarks, [bounds], landmarks.reference_mask & (landmarks.normals[:, 2] > 0.9))


def _select_top(landmarks: Landmarks) -> Submesh:
    """Return the connected components that form the upper surface of a tabletop."""
    is_upper = landmarks.reference_mask & (landmarks.normals[:, 2] > 0.9)
    counts = np.bincount(landmarks.sample_component_indices, is_upper, landmarks.face_component_indices.max() + 1)
    face_mask = (counts >= 0.1 * counts.max())[landmarks.face_component_indices]
    return Submesh.from_mesh(landmarks.encoding.vertices, landmarks.encoding.faces).select_faces(face_mask)


def _add_boards(landmarks: Landmarks, boxes: list[FloatArray], reference_mask: BoolArray) -> Graft:
    """Add (2, 3) `boxes` of equal size, with the material of the samples of `reference_mask`."""
    vertices, faces = create_rounded_box(np.ptp(boxes[0], axis=0) / 2)
    solids = [(vertices + box.mean(axis=0), faces) for box in boxes]
    return landmarks.add_solids(landmarks.identity_graft, reference_mask, *solids)
