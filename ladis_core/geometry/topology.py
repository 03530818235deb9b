"""The connectivity of a mesh by position, which translating or deforming the mesh does not change."""

from dataclasses import dataclass

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.background import synchronized_property
from ladis_core.geometry.connectivity import label_face_components, weld_unit_mesh
from ladis_core.geometry.decimation import decimate_mesh
from ladis_core.geometry.t_junctions import TJunctions

MAX_UNDECIMATED_FACE_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class MeshTopology:
    """Each property is computed on first use, by any thread."""

    vertices: FloatArray  # (n, 3) with a longest side of 1
    faces: IntArray  # (m, 3)

    @property
    def is_dense(self) -> bool:
        """Whether systems with unknowns on the vertices are solved on `decimated_faces`."""
        return len(self.faces) > MAX_UNDECIMATED_FACE_COUNT

    @synchronized_property
    def welded_indices(self) -> IntArray:
        """(n,) the first vertex at each vertex's position."""
        return weld_unit_mesh(self.vertices)

    @synchronized_property
    def face_components(self) -> IntArray:
        """(m,) consecutive labels of the components that are connected after welding."""
        return label_face_components(self.welded_indices.take(self.faces))

    @synchronized_property
    def vertex_components(self) -> IntArray:
        """(n,) the component of each vertex, or 0 if no face uses its position."""
        components = np.zeros(len(self.vertices), np.int64)
        components[self.welded_indices.take(self.faces)] = self.face_components[:, None]
        return components.take(self.welded_indices)

    @synchronized_property
    def t_junctions(self) -> TJunctions:
        """The vertices that must stay on another face's edge."""
        return TJunctions(self.vertices, self.faces)

    @synchronized_property
    def decimated_faces(self) -> IntArray:
        """(k, 3) the faces of a coarser mesh with the same components, as indices into `vertices`."""
        return decimate_mesh(self.vertices, self.welded_indices.take(self.faces), self.vertex_components)
