"""Scores how well a prompt describes the change between two independently encoded shapes."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ladis_core.autoencoder.encoder import Encoding, fit_latent
from ladis_core.autoencoder.latent import LatentLayout
from ladis_core.errors import LadisError
from ladis_core.joint_space.model import JointSpace
from ladis_core.language import Clause

MAX_SIZE_RATIO = 8  # a larger ratio between the two shapes indicates different units


def score_shape_pair(space: JointSpace, source: Encoding, target: Encoding, clauses: Sequence[Clause]) -> float:
    """Compute the score h(source, target, u) of equation 2, averaged over the `clauses` that have a direction.

    Raises:
        LadisError: No clause has a direction, or the sizes differ by a factor of `MAX_SIZE_RATIO` or more.
    """
    latents = align_latents(source.latent_layout, source.latent, compute_rescaled_latent(target, source.pose.size))
    clauses = [clause for clause in clauses if clause.sign]
    if not clauses:
        raise LadisError('To compute a score, prompt must state a direction of change, such as "higher seat".')
    text_embedding = space.embed_text(torch.stack([clause.feature for clause in clauses]))
    source_latents, target_latents = latents[:, None].expand(-1, len(clauses), -1)
    scores = space.compute_score(source_latents, target_latents, text_embedding)

    is_restructuring = [clause.is_restructuring for clause in clauses]
    if any(is_restructuring):
        # Imported on first use, to keep the restructuring package out of the start-up time.
        from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
        from ladis_core.assembly.restructuring.structure_features import compute_structure_features

        source_features, target_features = (
            compute_structure_features(ChairLandmarks(shape)).to(scores.device)[None] for shape in (source, target)
        )
        structure_scores = space.compute_structure_score(source_features, target_features, text_embedding)
        scores = torch.where(scores.new_tensor(is_restructuring) > 0, structure_scores, scores)
    return float(scores.mean())


def compute_rescaled_latent(target: Encoding, source_size: float) -> Tensor:
    """Fit the (latent_size,) latent of `target` at the scale of a source whose longest side is `source_size`.

    Each encoding is normalized by its own size, so without rescaling a longer member would shrink all the others.
    """
    size_ratio = target.pose.size / source_size
    if not 1 / MAX_SIZE_RATIO < size_ratio < MAX_SIZE_RATIO:
        raise LadisError(
            f"The target is {size_ratio:.3g} times the size of the source (limits 1/{MAX_SIZE_RATIO} and "
            f"{MAX_SIZE_RATIO}). Give both in the same units."
        )
    if size_ratio == 1:
        return target.latent
    samples = target.samples
    samples = replace(samples, points=size_ratio * samples.points, ray_distances=size_ratio * samples.ray_distances)
    return fit_latent(target.category, samples, target.slot_indices, target.latent.device)[0]


def align_latents(layout: LatentLayout, source: Tensor, target: Tensor) -> Tensor:
    """Stack `source` and `target` as (2, latent_size), with the source's values wherever they are not comparable.

    That is where either is not editable, and in a row of which the two fits count different numbers of copies.
    """
    shared_mask = layout.compute_editable_mask(source) & layout.compute_editable_mask(target)
    for index, name in enumerate(layout.names):
        if name.endswith(".copies") and source[index] != target[index]:
            shared_mask[layout.match_names(name.replace("copies", "*"))] = False
    return torch.stack([source, torch.where(shared_mask, target, source)])
