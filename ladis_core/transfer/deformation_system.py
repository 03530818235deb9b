"""The parts of the transfer that depend only on the shape, and so are shared by all of its edits."""

from functools import cached_property

from ladis_core.autoencoder.encoder import Encoding
from ladis_core.background import prefetch_properties, synchronized_property
from ladis_core.transfer.carcass.deformer import CarcassDeformer
from ladis_core.transfer.lattice_system import LatticeSystem
from ladis_core.transfer.resizing.system import ResizeSystem
from ladis_core.transfer.sample_targets import SampleTargets
from ladis_core.transfer.symmetry import is_mirror_symmetric


class DeformationSystem:
    """Each linear system is built when an edit first needs it."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding

    def prefetch_lattice(self) -> None:
        """Start building `lattice_system` and its matrices on a second thread."""
        prefetch_properties(self, "lattice_system.mirrored_basis", "lattice_system.vertex_interpolation_matrix")

    @cached_property
    def sample_targets(self) -> SampleTargets:
        """The map from latents to the displacements of the samples."""
        return SampleTargets(self.encoding)

    @synchronized_property
    def lattice_system(self) -> LatticeSystem:
        """The system for changes of form."""
        return LatticeSystem(self.encoding)

    @cached_property
    def carcass_deformer(self) -> CarcassDeformer:
        """The fields that change boards and fittings."""
        return CarcassDeformer(self.encoding)

    @cached_property
    def resize_system(self) -> ResizeSystem:
        """The system for large changes of size, and for the refinement of the lattice's result."""
        return ResizeSystem(self.encoding, is_mirror_symmetric(self.encoding))

    @cached_property
    def asymmetric_resize_system(self) -> ResizeSystem:
        """The same system for the refinement of an edit with a lock, which need not be symmetric."""
        return ResizeSystem(self.encoding, is_symmetric=False)
