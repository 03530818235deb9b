"""How short legs relate to the frame that they carry: as separate feet, as the ends of posts, or welded flush to it."""

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.sample_regions import X, Z
from ladis_core.geometry.surface_sampling import SurfaceSamples

_FLOOR_TOLERANCE = 0.005
_MAX_POST_WIDTH = 0.12
_MAX_LEG_WIDTH = 0.2
_MIN_POST_EXTENSION = 0.05  # above the leg
_MAX_FLUSH_GAP = 0.025


class LegComponents:
    """Relates (n, 3) `points` to the connected components that contain the samples `legs` and reach the floor.

    Attributes:
        is_attached: (n,) mask of the points on those components.
        is_on_post: (n,) mask of the points on those that are narrow and continue above `leg_length`.
        is_free: (n, 3) mask of the axes along which a point can move without warping a long face, such as a rail's.
        axis_offsets: (n, 3) horizontal offset of each point from the center of its component.
        is_flush: Whether the legs share the outer faces of a frame, which would warp if they grew outward.
    """

    def __init__(self, encoding: Encoding, legs: SurfaceSamples, points: FloatArray, leg_length: float) -> None:
        vertex_components, (low, high) = encoding.components.vertex_components, encoding.components.bounds
        sample_counts = np.bincount(vertex_components[encoding.faces[legs.face_indices, 0]], minlength=len(low))
        # A short leg has few samples, and may have them on one side only.
        mirrored_distances = KDTree(legs.points[:, :Z] * (-1, 1)).query((low + high)[:, :Z] / 2)[0]
        widths = (high - low)[:, :Z].max(axis=1)
        is_mirror_image = (widths < _MAX_POST_WIDTH) & (mirrored_distances < widths)
        has_leg = ((sample_counts > 0) | is_mirror_image) & (low[:, Z] < _FLOOR_TOLERANCE)
        is_post = has_leg & (widths < _MAX_POST_WIDTH) & (high[:, Z] > leg_length + _MIN_POST_EXTENSION)

        # A vertex finds itself, and a point within a large face finds a sample.
        used_indices, samples = encoding.used_vertex_indices, encoding.samples
        nearest_indices = KDTree(np.vstack([encoding.vertices[used_indices], samples.points])).query(points)[1]
        vertex_indices = np.append(used_indices, encoding.faces[samples.face_indices, 0])[nearest_indices]
        labels = vertex_components[vertex_indices]
        self.is_attached, self.is_on_post = has_leg[labels], is_post[labels]
        self.is_free = ~_compute_plane_mask(encoding)[vertex_indices]
        self.axis_offsets = (points - (low + high)[labels] / 2) * (1, 1, 0)

        left, right = low[sample_counts.argmax(), X], high[sample_counts.argmax(), X]
        self.is_flush = bool(left < 0 < right < np.abs(legs.points[:, X]).max() + _MAX_FLUSH_GAP)


def _compute_plane_mask(encoding: Encoding) -> BoolArray:
    """Return the (vertex_count, 3) mask of the vertices of long outward faces, along the axis of each one's normal."""
    corners, vectors = encoding.vertices[encoding.faces], encoding.area_vectors
    is_long = np.ptp(corners[..., :Z], axis=1).max(axis=1) > _MAX_LEG_WIDTH
    face_indices = np.flatnonzero(is_long & ((corners.mean(axis=1) * vectors)[:, :Z].sum(axis=1) > 0))
    welded_indices, mask = encoding.topology.welded_indices, np.zeros(encoding.vertices.shape, bool)
    mask[welded_indices[encoding.faces[face_indices]], np.abs(vectors[face_indices]).argmax(axis=1)[:, None]] = True
    return mask[welded_indices]
