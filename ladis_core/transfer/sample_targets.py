"""The displacement and the local deformation that a latent prescribes for each surface sample."""

from collections.abc import Collection

import numpy as np
from torch import Tensor

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.transfer.contact_constraints import ContactConstraints
from ladis_core.transfer.cross_sections import remove_cross_section_changes
from ladis_core.transfer.sample_binding import SampleBinding
from ladis_core.transfer.split_shafts import SplitShafts

FINITE_DIFFERENCE_STEP = 0.002
GRADIENT_LENGTH_SCALE = 0.05  # over shorter distances, a derivative outweighs a position
_STATIC_AXIS_THRESHOLD = 0.01  # an axis with targets below this fraction of the largest axis's is not solved
_CORNER_RADIUS = 0.05  # on a long face, a sample constrains the tangential motion of a corner within this distance


class SampleTargets:
    """Evaluates latents at the samples of one shape.

    A target array is (4, sample_count, 3): the displacement, then its derivatives along `SurfaceSamples.frames`.

    Attributes:
        probe_points: (4, sample_count, 3) each sample, then its offsets along its frame.
    """

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        samples = encoding.samples
        offset_points = samples.points + FINITE_DIFFERENCE_STEP * samples.frames
        self.probe_points = np.concatenate([samples.points[None], offset_points])
        self._contacts = ContactConstraints(encoding, self.probe_points)
        self._split_shafts = SplitShafts(encoding)

        sample_count = len(encoding.slot_indices)
        bound_indices = np.append(np.arange(sample_count), self._contacts.sample_indices)
        self.binding = SampleBinding(
            encoding.category,
            encoding.latent,
            self.probe_points.take(bound_indices, axis=1),
            samples.medial_points[bound_indices],
            np.append(encoding.slot_indices, self._contacts.slot_indices),
            carried_mask=np.arange(len(bound_indices)) >= sample_count,
        )

    def compute_targets(self, latent: Tensor, frozen_parts: Collection[str]) -> FloatArray:
        """Compute the target array for `latent`. Parts lean to stay in contact, except those in `frozen_parts`."""
        encoding = self._encoding
        coarse_latent = remove_cross_section_changes(encoding.category, latent, encoding.latent)
        displacements = self.binding.compute_displacements(coarse_latent)
        displacements, contact_displacements = np.split(displacements, [len(encoding.slot_indices)], axis=1)
        displacements = displacements + self._contacts.compute_corrections(contact_displacements[0], frozen_parts)
        return self._split_shafts.merge_targets(_differentiate_displacements(displacements))

    def compute_unconstrained_targets(self, latent: Tensor) -> FloatArray:
        """Compute the target array for `latent` with no regard to contacts, for a solver that has its own."""
        sample_count = len(self._encoding.slot_indices)
        displacements = self.binding.compute_displacements(latent)[:, :sample_count]
        return self._split_shafts.merge_targets(_differentiate_displacements(displacements))


def _differentiate_displacements(displacements: FloatArray) -> FloatArray:
    return np.concatenate([displacements[:1], (displacements[1:] - displacements[0]) / FINITE_DIFFERENCE_STEP])


def compute_axis_magnitudes(targets: FloatArray) -> FloatArray:
    """Compute the (3,) norm of a target array along each axis."""
    return np.sqrt(np.einsum("knd,knd->kd", targets, targets).T @ (GRADIENT_LENGTH_SCALE**-2, 1, 1, 1))


def find_moving_axes(targets: FloatArray) -> list[int]:
    """Return the axes along which a target array is not negligible."""
    magnitudes = compute_axis_magnitudes(targets)
    return np.flatnonzero(magnitudes > _STATIC_AXIS_THRESHOLD * magnitudes.max()).tolist()


def compute_visibility_weights(encoding: Encoding) -> FloatArray:
    """Estimate how visible an error at each sample is. Sliding along a long face or an underside barely shows.

    With uniform weights, the many samples on a support that is one long face would hold back its top and tear the
    joint there.

    Returns:
        (3, sample_count, 3) weights along each axis: of the position, a tangential derivative and the normal one.
    """
    samples = encoding.samples
    corners = encoding.vertices.take(encoding.faces[samples.face_indices].T, axis=0)  # (3, sample_count, 3)
    tangential = 1 - samples.normals**2
    exposure = 1 - 0.98 * (samples.normals[:, 2:] < -0.9)
    corner_proximity = np.exp(-((np.abs(corners - samples.points).min(axis=0) / _CORNER_RADIUS) ** 2))
    shortness = 1 / (1 + (np.ptp(corners, axis=0) / (3 * _CORNER_RADIUS)) ** 4)
    factors = 0.99 * corner_proximity + 0.01, 0.99 * shortness + 0.01, 1
    return np.stack([1 - tangential * (1 - exposure * factor) for factor in factors])
