"""Operations on (3,) unit vectors. An axis-aligned input gives an exactly axis-aligned result."""

import numpy as np
from scipy.spatial.transform import Rotation

from ladis_core.array_types import FloatArray
from ladis_core.geometry.triangles import compute_cross_product
from ladis_core.geometry.vectors import compute_tangent_basis

CUBE_ROTATIONS = Rotation.create_group("O").as_matrix().round()  # (24, 3, 3) those that permute the signed axes
_SIGNED_AXES = np.concatenate([np.eye(3), -np.eye(3)]) + 0.0  # Adding 0.0 replaces -0.0.


def build_frame(up: FloatArray, front: FloatArray) -> FloatArray:
    """Build the (3, 3) canonical x, y and z axes, as rows: z is `up`, and -y is `front` made orthogonal to it."""
    y_axis = -orthogonalize_direction(front, up)
    return np.array([compute_cross_product(y_axis, up), y_axis, up]) + 0.0


def build_planar_directions(angles: FloatArray, normal: FloatArray) -> FloatArray:
    """Build the (n, 3) unit vectors orthogonal to `normal` at (n,) `angles`, in radians from its tangent."""
    return np.column_stack([np.cos(angles), np.sin(angles)]) @ build_plane_basis(normal)


def build_plane_basis(normal: FloatArray) -> FloatArray:
    """Build a (2, 3) orthonormal basis of the plane orthogonal to `normal`."""
    return np.concatenate(compute_tangent_basis(normal[None]))


def orthogonalize_direction(direction: FloatArray, normal: FloatArray) -> FloatArray:
    """Return the unit vector orthogonal to `normal` that is nearest to `direction`, or any if they are parallel."""
    projection: FloatArray = direction - (direction @ normal) * normal
    return normalize_vector(projection) if projection @ projection > 1e-12 else build_plane_basis(normal)[0]


def normalize_vector(vector: FloatArray) -> FloatArray:
    """Return `vector` scaled to unit length, or +Z if it is zero."""
    return vector / np.linalg.norm(vector) if vector.any() else _SIGNED_AXES[2]


def find_nearest_axis(direction: FloatArray) -> FloatArray:
    """Return the signed coordinate axis nearest to `direction`."""
    return _SIGNED_AXES[(_SIGNED_AXES @ direction).argmax()]


def snap_to_axis(direction: FloatArray, degrees: float) -> FloatArray:
    """Return the nearest signed axis if it is within `degrees` of `direction`, or else `direction`."""
    axis = find_nearest_axis(direction)
    return axis if is_within_angle(axis, direction, degrees) else direction


def is_within_angle(first: FloatArray, second: FloatArray, degrees: float) -> bool:
    """Return whether the unoriented lines along `first` and `second` are less than `degrees` apart."""
    return bool(abs(first @ second) > np.cos(np.radians(degrees)))


def is_axis_aligned(direction: FloatArray) -> bool:
    """Return whether `direction` has exactly one nonzero component."""
    return np.count_nonzero(direction) == 1
