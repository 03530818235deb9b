"""The paper's binary and LADIS losses, and two additional losses that make the score suitable for gradient ascent."""

from torch import Tensor
from torch.nn.functional import cosine_similarity, smooth_l1_loss, softplus

_SMOOTHING_WIDTH = 0.03  # Below it the loss is quadratic. A pure L1 loss would leave rarely edited coordinates at zero.


def compute_binary_loss(scores: Tensor) -> Tensor:
    """Compute the cross-entropy of identifying the target (section 3.2) from the (n,) `scores` h.

    Swapping source and target negates h, so the two-way softmax reduces to softplus(-2h).
    """
    return softplus(-2 * scores).mean()


def compute_ladis_loss(directions: Tensor, is_independent: Tensor) -> Tensor:
    """Compute equation 3: the mean over u of Σᵥ |g(u) · g(v)|, for the utterances v that are independent of u.

    Args:
        directions: (n, d) unit vectors g(u).
        is_independent: (n, n) mask of the pairs of independent utterances.
    """
    return ((directions @ directions.T).abs() * is_independent).sum(-1).mean()


def compute_purity_loss(scores: Tensor, pair_offsets: Tensor, target_offsets: Tensor) -> Tensor:
    """Regress h on the cosine between the actual and the described change, so that additional changes lower it.

    Args:
        scores: (n,) scores h.
        pair_offsets: (n, latent_size) target latents minus source latents.
        target_offsets: (n, latent_size) offsets that the utterances describe.
    """
    return (scores - cosine_similarity(pair_offsets, target_offsets, dim=-1)).square().mean()


def compute_gradient_loss(gradients: Tensor, target_offsets: Tensor) -> Tensor:
    """Compute the relative L1 error of the (n, latent_size) `gradients` of g(u) · f(s) against `target_offsets`.

    Its minimum is at the median, so the occasional pair whose fit failed has no effect.
    """
    errors = smooth_l1_loss(gradients, target_offsets, reduction="sum", beta=_SMOOTHING_WIDTH)
    return errors / target_offsets.abs().sum().clamp_min(_SMOOTHING_WIDTH)
