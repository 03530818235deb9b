"""Aligns approximate up and front directions with a mesh's planar faces, its symmetry plane and the coordinate axes."""

from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.geometry.directions import (
    build_frame,
    find_nearest_axis,
    is_axis_aligned,
    is_within_angle,
    normalize_vector,
    orthogonalize_direction,
    snap_to_axis,
)
from ladis_core.geometry.symmetry_planes import SymmetryDetector, SymmetryPlane
from ladis_core.perception.normalized_mesh import NormalizedMesh
from ladis_core.perception.support_planes import refine_up_direction

_PARALLEL_TOLERANCE = 0.002  # radians, between the normals of one planar face
_MIN_PLANAR_FRACTION = 0.04  # of the samples, on mutually parallel faces
_MIN_FRACTION_MARGIN = 0.01  # by which the planar faces must favor one of two directions
_MIN_STABLE_AREA = 0.03  # of the support polygon, relative to the longest side squared


class UpEstimate(NamedTuple):
    """An up direction, and how far refinement may change it."""

    direction: FloatArray  # (3,) unit vector
    is_exact: bool = False  # stated by the caller or verified, and never changed
    is_stable: bool = True  # the normal of a large support plane

    @classmethod
    def from_support_plane(cls, mesh: NormalizedMesh, direction: FloatArray, area: float) -> "UpEstimate":
        """Create the estimate for a `direction` and an `area` of `mesh.support_planes`."""
        if area > _MIN_STABLE_AREA:
            return cls(refine_up_direction(mesh.vertices, direction))
        return cls(direction, is_stable=False)


def find_dominant_directions(cloud: FloatArray, up: FloatArray, front: FloatArray) -> FloatArray:
    """Return (4, 3) orthogonal horizontal directions that align with the vertical faces of the (n, 6) `cloud`."""
    basis = build_frame(up, front)[:2]
    angles = np.angle(((cloud[:, 3:] @ basis.T @ (1, 1j)) ** 4).sum()) / 4 + np.arange(4) * np.pi / 2
    return np.column_stack([np.cos(angles), np.sin(angles)]) @ basis


def refine_axes_about_front(mesh: NormalizedMesh, up_estimate: UpEstimate, front: FloatArray) -> FloatArray:
    """Return the (3, 3) canonical axes whose front is exactly `front`."""
    plane = SymmetryPlane(np.cross(up_estimate.direction, front), 0, 0)
    return build_frame(orthogonalize_direction(_refine_up(up_estimate, plane, mesh.cloud[:, 3:]), front), front)


def refine_axes(
    mesh: NormalizedMesh,
    up_estimate: UpEstimate,
    front: FloatArray,
    detector: SymmetryDetector,
    planes: list[SymmetryPlane],
    is_front_from_outline: bool,
) -> FloatArray:
    """Return the (3, 3) canonical axes nearest to approximate directions.

    Args:
        mesh: The object.
        up_estimate: Its up direction.
        front: (3,) approximate unit vector.
        detector: Symmetry detector of `mesh`.
        planes: Vertical symmetry planes, by increasing residual.
        is_front_from_outline: Whether `front` is more accurate than a symmetry plane that is not exact.
    """
    up, normals = up_estimate.direction, mesh.cloud[:, 3:]
    lateral = np.cross(up, front)
    aligned_planes = [
        plane
        for plane in planes
        if is_within_angle(plane.normal, lateral, degrees=3 if is_front_from_outline else 10)
        or is_within_angle(plane.normal, front, degrees=3)
    ]
    plane = detector.refine_plane(aligned_planes[0], up) if aligned_planes else None
    is_exact = plane is not None and plane.is_exact
    up = _refine_up(up_estimate, plane, normals)
    if plane and (is_exact or not is_front_from_outline):
        is_sagittal = is_within_angle(plane.normal, lateral, degrees=45)
        front = orthogonalize_direction(front, plane.normal if is_sagittal else np.cross(up, plane.normal))
    front = orthogonalize_direction(front, up)
    if not is_exact:
        front = _align_front_to_faces(up, front, normals)
    return build_frame(up, snap_to_axis(front, degrees=1 if is_exact else 3) if is_axis_aligned(up) else front)


def _refine_up(up_estimate: UpEstimate, plane: SymmetryPlane | None, normals: FloatArray) -> FloatArray:
    """Project the up direction into the symmetry plane, and snap it to a nearby coordinate axis.

    The snapping angle depends on which of the two the planar faces and the symmetry plane agree with.

    Args:
        up_estimate: The approximate direction.
        plane: The mesh's vertical symmetry plane, if it has one.
        normals: (n, 3) unit normals of surface samples.
    """
    up, is_exact, is_stable = up_estimate
    if is_exact:
        return up
    up = align_up_to_faces(up, normals, degrees=0.9)
    if plane and (plane.is_exact or not is_stable):
        up = orthogonalize_direction(up, plane.normal)
    axis = find_nearest_axis(up)
    axis_fraction, up_fraction = (
        (np.abs(normals @ direction) > np.cos(_PARALLEL_TOLERANCE)).mean() for direction in (axis, up)
    )
    is_plane_tilted = plane is not None and abs(plane.normal @ axis) > (0.005 if plane.is_exact else 0.03)
    if is_plane_tilted or up_fraction > axis_fraction + _MIN_FRACTION_MARGIN:
        return snap_to_axis(up, degrees=1)
    favors_axis = axis_fraction > up_fraction + _MIN_FRACTION_MARGIN or (plane and not is_stable)
    return snap_to_axis(up, degrees=15 if favors_axis else 3)


def _align_front_to_faces(up: FloatArray, front: FloatArray, normals: FloatArray) -> FloatArray:
    """Rotate `front` about `up` by up to 2°, to the dominant yaw of the vertical faces among (n, 3) `normals`.

    A part that was positioned by eye skews the symmetry plane, so planar faces take precedence.
    """
    horizontal_normals = normals[np.abs(normals @ up) < 0.02]
    lateral = np.cross(up, front)
    yaws = np.angle((horizontal_normals @ front + 1j * horizontal_normals @ lateral) ** 4) / 4
    yaws = yaws[np.abs(yaws) < np.radians(2)]
    vote_counts = (np.abs(yaws[:, None] - yaws) < _PARALLEL_TOLERANCE).sum(axis=1)
    if vote_counts.max(initial=0) < _MIN_PLANAR_FRACTION * len(normals):
        return front
    yaw = yaws[vote_counts.argmax()]
    return np.cos(yaw) * front + np.sin(yaw) * lateral


def align_up_to_faces(up: FloatArray, normals: FloatArray, degrees: float) -> FloatArray:
    """Return the dominant one of (n, 3) `normals` within `degrees` of `up`. Boards are level, and feet less exactly."""
    upward_normals = normals * np.sign(normals @ up)[:, None]
    upward_normals = upward_normals[upward_normals @ up > np.cos(np.radians(degrees))]
    is_parallel = upward_normals @ upward_normals.T > np.cos(_PARALLEL_TOLERANCE)
    vote_counts = is_parallel.sum(axis=1)
    if vote_counts.max(initial=0) < _MIN_PLANAR_FRACTION * len(normals):
        return up
    face_normal = normalize_vector(upward_normals[is_parallel[vote_counts.argmax()]].mean(axis=0))
    return up if is_within_angle(face_normal, up, degrees=0.1) else face_normal
