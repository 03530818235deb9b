"""Linear blend skinning, and the interpolation of joint weights."""

from collections.abc import Mapping

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.files.corner_attributes import AttributeInterpolation


def compute_skin_matrices(joint_matrices: FloatArray, attributes: Mapping[str, FloatArray]) -> FloatArray:
    """Blend (joint_count, 4, 4) `joint_matrices` into (n, 4, 4) by the JOINTS and WEIGHTS sets of `attributes`."""
    joints, weights = _stack_influences(attributes)
    weights[weights.sum(axis=1) == 0, 0] = 1
    weights /= weights.sum(axis=1, keepdims=True)
    matrices = np.zeros((len(weights), 4, 4))
    for joint_column, weight_column in zip(joints.T, weights.T, strict=True):
        matrices += weight_column[:, None, None] * joint_matrices[joint_column]
    return matrices


def interpolate_skin_weights(
    attributes: Mapping[str, FloatArray], interpolation: AttributeInterpolation
) -> dict[str, FloatArray]:
    """Interpolate joint weights, keeping as many of the largest influences as the attribute sets can store.

    Args:
        attributes: The source's vertex arrays by name.
        interpolation: The map from source vertices to output vertices.

    Returns:
        The output's JOINTS and WEIGHTS arrays by name, which is empty if there is no skin.
    """
    if not (set_suffixes := _list_set_suffixes(attributes)):
        return {}
    old_joints, old_weights = _stack_influences(attributes)
    joints = old_joints[interpolation.dominant_indices]
    weights = old_weights[interpolation.dominant_indices]
    influence_count = joints.shape[1]
    blended_rows = np.flatnonzero(interpolation.weights.max(axis=1) != 1)
    source_indices = interpolation.source_indices[blended_rows]
    candidate_joints = old_joints[source_indices].reshape(-1, 3 * influence_count)
    candidate_weights = old_weights[source_indices] * interpolation.weights[blended_rows, :, None].clip(0)
    candidate_weights = candidate_weights.reshape(candidate_joints.shape)

    # The weights of a repeated joint are summed into its first occurrence.
    same_joint_mask = candidate_joints[:, :, None] == candidate_joints[:, None]
    first_occurrence_mask = same_joint_mask.argmax(axis=2) == np.arange(3 * influence_count)
    candidate_weights = (same_joint_mask * candidate_weights[:, None]).sum(axis=2) * first_occurrence_mask
    top_indices = np.argsort(-candidate_weights, axis=1, kind="stable")[:, :influence_count]
    top_weights = np.take_along_axis(candidate_weights, top_indices, axis=1)
    joints[blended_rows] = np.take_along_axis(candidate_joints, top_indices, axis=1) * (top_weights > 0)
    weights[blended_rows] = top_weights / np.maximum(top_weights.sum(axis=1, keepdims=True), 1e-30)
    return {
        f"{semantic}_{suffix}": set_values
        for semantic, values in (("JOINTS", joints), ("WEIGHTS", weights))
        for suffix, set_values in zip(set_suffixes, np.hsplit(values, len(set_suffixes)), strict=True)
    }


def _list_set_suffixes(attributes: Mapping[str, FloatArray]) -> list[str]:
    return sorted(name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_"))


def _stack_influences(attributes: Mapping[str, FloatArray]) -> tuple[IntArray, FloatArray]:
    """Return the (n, 4 * set_count) joint indices and weights of all sets."""
    set_suffixes = _list_set_suffixes(attributes)
    joints = np.hstack([attributes[f"JOINTS_{suffix}"] for suffix in set_suffixes])
    weights = np.hstack([attributes[f"WEIGHTS_{suffix}"] for suffix in set_suffixes])
    return joints.astype(int), weights
