"""Puts an object on legs or casters, whatever its footprint, and takes it off its legs."""

from contextlib import suppress

import numpy as np
from scipy.ndimage import distance_transform_edt

from ladis_core.array_types import FloatArray
from ladis_core.assembly.landmarks.object_landmarks import LEG_SLOTS, Landmarks, UnsupportedChangeError
from ladis_core.assembly.restructuring.members.legs import LegSet
from ladis_core.assembly.restructuring.removal_operations import remove_below, translate_vertically
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import create_swept_mesh

LEG_HEIGHT = 0.12  # meters, as are the next two
LEG_RADIUS = 0.022
_MAX_FOOT_HALF_SIZE = 0.09
_PROBE_COUNT = 160  # along each side of the footprint
_CORNER_SIGNS = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)])


def find_mount_points(landmarks: Landmarks) -> FloatArray:
    """Return (k, 3) points just inside the underside: one in each foot, or one in each corner of larger footprints."""
    meter = landmarks.units_per_meter
    centers, half_sizes = landmarks.footprints
    if len(centers) > 2 and half_sizes.max() < _MAX_FOOT_HALF_SIZE * meter:
        return centers * (1, 1, 0.5)
    low, high = (centers[:, :2] - half_sizes).min(axis=0), (centers[:, :2] + half_sizes).max(axis=0)
    inset = 1.5 * LEG_RADIUS * meter
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _PROBE_COUNT).T, indexing="ij"), axis=-1).reshape(-1, 2)
    hits = landmarks.intersect_rays(np.column_stack([grid, np.full(len(grid), -0.01)]), (0, 0, 1))
    is_low = hits[:, 2] < LEG_HEIGHT * meter
    if not is_low.any() or (high - low).min() < 5 * inset:
        raise UnsupportedChangeError(f"needs a low surface under each corner, and this {landmarks.noun} has none")
    # A point is better the further it is from an edge, up to `inset`, which centers it under a panel or a runner.
    padded_mask = np.pad(is_low.reshape(_PROBE_COUNT, -1), 1)
    margins = distance_transform_edt(padded_mask, (high - low) / (_PROBE_COUNT - 1))[1:-1, 1:-1].ravel()[is_low]
    hits, corners = hits[is_low], (low + high + _CORNER_SIGNS * (high - low)) / 2
    costs = np.linalg.norm(hits[:, :2] - corners[:, None], axis=2) - 3 * margins.clip(max=inset) + 0.7 * hits[:, 2]
    return np.asarray(hits[costs.argmin(axis=1)] + (0, 0, 0.002))


def add_legs(landmarks: Landmarks) -> Graft:
    """Raise the object, and add a tapered leg under each corner."""
    height, radius = landmarks.units_per_meter * np.array([LEG_HEIGHT, LEG_RADIUS])
    legs = []
    for point in find_mount_points(landmarks):
        # A leg stays within what it carries, so under a thin side panel it is as thin.
        directions = np.array([(-1.0, 0, 0), (0, -1, 0), (1, 0, 0), (0, 1, 0)])
        distances = landmarks.ray_caster.compute_hit_distances(np.tile(point, (4, 1)), directions)
        low, high = point[:2] - distances[:2], point[:2] + distances[2:]
        half_size = np.minimum((high - low) / 2, radius)
        x, y = point[:2].clip(low + half_size, high - half_size)
        path = [(x, y, 0), (x, y, point[2] + height)]
        legs.append(create_swept_mesh(path, half_size, False, scale_profile=(0.7, 1), initial_normal=(1, 0, 0)))
    reference_mask = landmarks.get_first_present_mask(("plinth",))
    return landmarks.add_solids(translate_vertically(landmarks.identity_graft, height), reference_mask, *legs)


def remove_legs(landmarks: Landmarks) -> Graft:
    """Remove the legs, and lower the rest to the floor. Posts, or a frame of legs, are cut off at the underside."""
    legs = LegSet(landmarks)
    if not landmarks.has_slots(*LEG_SLOTS) and not len(legs.feet):
        raise UnsupportedChangeError(f"finds no legs on this {landmarks.noun}")
    graft = landmarks.identity_graft
    with suppress(UnsupportedChangeError):
        graft = legs.remove_legs(np.arange(len(legs.feet)))
    if landmarks.compute_min_height(graft) < 0.6 * landmarks.clearance:
        graft = remove_below(landmarks, landmarks.clearance - 0.001)
    return translate_vertically(graft, -landmarks.compute_min_height(graft))
