"""Builds a mesh without slot labels from boxes, tubes, slabs and surfaces of revolution."""

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.mesh_builder import (
    ROUND_EXPONENT,
    SQUARE_EXPONENT,
    create_slab_rings,
    create_tube_rings,
    has_negative_volume,
    triangulate_rings,
)
from ladis_core.geometry.concatenation import concatenate_meshes
from ladis_core.geometry.primitives import SolidMesh, create_sphere_grid, revolve_profile, triangulate_grid

_CUBE = trimesh.creation.box((2, 2, 2))
_REVOLUTION_ANGLES = np.linspace(0, 2 * np.pi, 17)
_ELLIPSOID_ROW_COUNT = 9


class UnlabeledMeshBuilder:
    """Collects unwelded components. Z is up. In every method, `mirror` also adds the reflection in x = 0."""

    def __init__(self) -> None:
        self._meshes: list[SolidMesh] = []

    def add_mesh(self, vertices: FloatArray, faces: IntArray, mirror: bool = False) -> None:
        """Add (n, 3) `vertices` and (m, 3) `faces`. The winding of a reflected copy is not reversed."""
        for side in (1, -1) if mirror else (1,):
            self._meshes.append((vertices * (side, 1, 1), faces))

    def add_box(self, center: ArrayLike, half_size: ArrayLike, mirror: bool = False) -> None:
        """Add an axis-aligned box at `center` with the (3,) half extents `half_size`."""
        self.add_mesh(_CUBE.vertices * np.asarray(half_size) + np.asarray(center), _CUBE.faces, mirror)

    def add_slab(
        self, center: ArrayLike, half_size: ArrayLike, outline_exponent: float = SQUARE_EXPONENT, softness: float = 0.0
    ) -> None:
        """Add a horizontal slab. See `create_slab_rings` for the arguments."""
        self._add_rings(create_slab_rings(center, half_size, outline_exponent, softness))

    def add_tube(
        self,
        path: ArrayLike,
        half_size: ArrayLike,
        exponent: float = ROUND_EXPONENT,
        scale_profile: ArrayLike = 1.0,
        mirror: bool = False,
    ) -> None:
        """Add a tube. See `create_tube_rings` for the arguments."""
        self._add_rings(create_tube_rings(path, half_size, exponent, scale_profile), mirror)

    def add_grid_surface(self, grid: FloatArray, mirror: bool = False) -> None:
        """Add the surface through a (row_count, column_count, 3) `grid` of points."""
        indices = np.arange(grid[..., 0].size).reshape(grid.shape[:2])
        self.add_mesh(grid.reshape(-1, 3), triangulate_grid(indices, is_flipped=True), mirror)

    def add_revolved_surface(self, radii: ArrayLike, heights: ArrayLike, center: ArrayLike = (0, 0, 0)) -> None:
        """Add the profile of (k,) `radii` and `heights`, revolved about the vertical through `center`."""
        self.add_grid_surface(revolve_profile(radii, heights, _REVOLUTION_ANGLES) + np.asarray(center))

    def add_ellipsoid(self, center: ArrayLike, radii: ArrayLike, mirror: bool = False) -> None:
        """Add an axis-aligned ellipsoid at `center` with scalar or (3,) `radii`."""
        self.add_grid_surface(create_sphere_grid(_ELLIPSOID_ROW_COUNT) * np.asarray(radii) + np.asarray(center), mirror)

    def build_mesh(self) -> SolidMesh:
        """Return the (n, 3) vertices and (m, 3) faces of all components."""
        return concatenate_meshes(self._meshes)

    def _add_rings(self, rings: FloatArray, mirror: bool = False) -> None:
        self.add_mesh(rings.reshape(-1, 3), triangulate_rings(rings, has_negative_volume(rings)), mirror)
