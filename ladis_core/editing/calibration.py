"""The gain that gives a request without a figure the same size on every mesh, and the inverse size for its opposite.

Two errors would otherwise make "longer legs" followed by "shorter legs" miss the source by several percent. The joint
space learns the offsets of the two directions separately. And a cage that the encoder fits too short, or a joint that
resists, passes only a part of an offset on to the mesh.
"""

from dataclasses import replace

import numpy as np
import torch

from ladis_core.autoencoder.latent_bounds import compute_bounds
from ladis_core.editing.reshape_solver import ReshapeSolver

GAIN_RANGE = (0.7, 1.2)  # A larger gain would amplify side effects.
# "Less tilt" is learned mostly as a move toward level, so it is too weak where it moves away, as "less flare" is.
MAX_NEGATIVE_GAIN = 2.5
MAX_POSITIVE_GAIN = 1.35  # of an angle or an offset that grows
TYPICAL_SHARE = 0.9  # of an offset that an uncalibrated mesh shows, so that calibration enlarges no edit on average
MAX_SNAPPED_ANGLE = 2.2  # degrees; a smaller remainder looks like an error, so the member ends plumb or level
MAX_SNAPPED_FRACTION = 0.3  # the same limit, relative to the source's angle
MIN_GAIN_ERROR = 0.01  # a gain that is closer to 1 is not worth a second measurement


def compute_calibration_gain(solver: ReshapeSolver) -> float:
    """Compute the factor on the displacements of `solver`, whose gain is 1. It is 1 unless the edit has one target."""
    target, *other_targets = solver.targets
    is_constrained = solver.frozen_parts or solver.deformer.lock_weights.any()
    if other_targets or is_constrained or not target.dimension or target.target_value is not None:
        return 1.0
    kind = solver.category.dimensions[target.dimension].kind
    source_value, value = solver.context.dimensions[target.dimension], solver.dimensions[target.dimension]
    moves_from_zero = kind != "size" and abs(value) > abs(source_value)
    # A fraction runs toward a bound, so it has no inverse.
    if kind == "fraction" or not (moves_from_zero or solver.is_target_met(target)):
        return 1.0
    if kind == "angle" and abs(value) < min(MAX_SNAPPED_ANGLE, MAX_SNAPPED_FRACTION * source_value):
        return source_value / (source_value - value)
    encoding = solver.context.encoding
    offset = (solver.final_latent - encoding.latent) * encoding.latent_layout.compute_active_mask(encoding.latent)
    index = int(offset.abs().argmax())
    gain = _compute_reciprocal_gain(solver, index)
    if moves_from_zero and gain > 1 + MIN_GAIN_ERROR:
        # The result must stay within the latent's bounds, beyond which it would no longer be segmented correctly.
        lower, upper = (
            bound[index] - encoding.latent[index] for bound in compute_bounds(solver.category, encoding.latent)
        )
        feasible_gain = float(max(lower / offset[index], upper / offset[index]))
        return min(gain, feasible_gain, MAX_NEGATIVE_GAIN if value < 0 else MAX_POSITIVE_GAIN)
    if kind == "offset":  # One that moves toward zero is meant to slow down.
        return 1.0
    if not GAIN_RANGE[0] < gain < GAIN_RANGE[1]:  # The two are unlike, as when a height was redirected to a thickness.
        gain = 1.0
    if kind == "size" and encoding.latent_layout.is_logarithmic[index]:
        expected_growth = np.expm1(TYPICAL_SHARE * gain * target.clause.sign * abs(float(offset[index])))
        gain = expected_growth / (value / source_value - 1)
    return 1.0 if abs(gain - 1) < MIN_GAIN_ERROR else float(np.clip(gain, *GAIN_RANGE))


def _compute_reciprocal_gain(solver: ReshapeSolver, index: int) -> float:
    """Return the mean size of two learned offsets of coordinate `index`, relative to the first.

    They are those of the request from the source, and of its opposite from the edited latent.
    """
    clause, parser, joint_space = solver.targets[0].clause, solver.models.prompt_parser, solver.models.joint_space
    opposite = parser.replace_attribute(replace(clause, sign=-clause.sign), clause.attribute)
    latents = torch.stack([solver.context.encoding.latent, solver.final_latent])
    text_embedding = joint_space.embed_text(torch.stack([clause.feature, opposite.feature]))
    forward, backward = joint_space.predict_offsets(latents, text_embedding)[:, index].tolist()
    return (forward - backward) / (2 * forward)
